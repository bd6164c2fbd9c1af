//! Weighted means of lists, with DuckDB's lambdas.

use super::Duckdb;
use crate::sql::lower::matching::{Interpolation, weighted_mean};
use crate::sql::tree::{Sql, sql};

impl Interpolation for Duckdb {
    fn zipped_mean(&self, lists: &[Sql], weights: &[Sql], total_weight: &Sql) -> Sql {
        let samples: Vec<_> = (1..=lists.len()).map(|n| sql!("v_zip[$n]"; n)).collect();
        // Allowing for NULLs takes twice as long. Lists that each have as many values as the next has places
        // are all of one length, and hold none.
        let full = lists
            .iter()
            .zip(lists.iter().cycle().skip(1))
            .map(|(list, next)| sql!("list_count($list) = len($next)"; list, next));
        let scaled = lists
            .iter()
            .zip(weights)
            .map(|(list, weight)| sql!("[v_x * $weight FOR v_x IN $list]"; list, weight));
        sql!("CASE WHEN $1 THEN\n    [($2) / $total_weight FOR v_zip IN list_zip(\n    $3)]\n    \
            ELSE list_transform(list_zip($4), lambda v_zip: $5) END";
            Sql::join(full, " AND "), Sql::join(&samples, " + "), Sql::list(scaled), Sql::list(lists),
            weighted_mean(&samples, weights, total_weight), total_weight)
    }

    fn gathered_mean(&self, samples: &Sql, weights: &Sql, is_list: bool) -> Sql {
        let sample = if is_list { "v_sample[v_i]" } else { "v_sample" };
        let sum = |term: Sql| sql!("list_sum(list_transform($samples, lambda v_sample, v_n: $term * $weights[v_n]))"; samples, term, weights);
        let mean = sql!("$1 / $2"; sum(sample.into()), sum(sql!("CASE WHEN $sample IS NOT NULL THEN 1 END"; sample)));
        let longest = sql!("list_max([len(v_sample) FOR v_sample IN $samples])"; samples);
        if is_list {
            sql!("list_transform(generate_series(1, $longest), lambda v_i: $mean)"; longest, mean)
        } else {
            mean
        }
    }
}
