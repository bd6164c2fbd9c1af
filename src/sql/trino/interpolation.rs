//! Weighted means of lists, with Trino's lambdas.

use super::Trino;
use crate::sql::lower::matching::{Interpolation, weighted_mean};
use crate::sql::tree::{Sql, sql};

impl Interpolation for Trino {
    fn zipped_mean(&self, lists: &[Sql], weights: &[Sql], total_weight: &Sql) -> Sql {
        let samples: Vec<_> = lists.iter().map(|list| sql!("element_at($list, v_i)"; list)).collect();
        each_place(&sql!("ARRAY[$1]"; Sql::list(lists)), weighted_mean(&samples, weights, total_weight))
    }

    fn gathered_mean(&self, samples: &Sql, weights: &Sql, is_list: bool) -> Sql {
        let sample = if is_list { "element_at(v_sample, v_i)" } else { "v_sample" };
        let sum = |term: Sql| {
            let terms = sql!("zip_with($samples, $weights, (v_sample, v_weight) -> $term * v_weight)"; samples, weights, term);
            sql!("reduce($terms, 0e0, (v_sum, v_term) -> v_sum + coalesce(v_term, 0), v_sum -> v_sum)"; terms)
        };
        let mean = sql!("$1 / nullif($2, 0)"; sum(sample.into()), sum(sql!("CASE WHEN $sample IS NOT NULL THEN 1 END"; sample)));
        if is_list { each_place(samples, mean) } else { mean }
    }
}

/// The list of `item` for each place `v_i` of the longest of `lists`.
fn each_place(lists: &Sql, item: Sql) -> Sql {
    let longest = sql!("array_max(filter(transform($lists, v_list -> cardinality(v_list)), v_n -> v_n IS NOT NULL))"; lists);
    sql!("transform(slice(sequence(0, $longest), 2, 1000000000), v_i -> $item)"; longest, item)
}
