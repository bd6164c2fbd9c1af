//! Weighted means of lists, with PostgreSQL's subqueries.

use super::Postgis;
use crate::sql::lower::matching::{Interpolation, weighted_mean};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Interpolation for Postgis {
    fn zipped_mean(&self, lists: &[Sql], weights: &[Sql], total_weight: &Sql) -> Sql {
        let samples: Vec<_> = (1..=lists.len()).map(|n| sql!("v_$n"; n)).collect();
        let zipped = Sql::list(
            lists.iter().zip(&samples).map(|(list, sample)| sql!("unnest($list) AS $sample"; list, sample)),
        );
        sql!("ARRAY(SELECT $1\n    FROM (SELECT $zipped) AS zipped)"; weighted_mean(&samples, weights, total_weight), zipped)
    }

    /// It has no lists of lists.
    fn inner_list(&self, list: Sql) -> Sql {
        list.cast(&Type::Text)
    }

    fn gathered_mean(&self, samples: &Sql, weights: &Sql, is_list: bool) -> Sql {
        let mean = "sum(v * w ORDER BY n) / sum(w ORDER BY n) FILTER (WHERE v IS NOT NULL)";
        let neighbours = sql!("unnest($samples, $weights) WITH ORDINALITY"; samples, weights);
        if !is_list {
            return sql!("(SELECT $mean FROM $neighbours AS neighbour(v, w, n))"; mean, neighbours);
        }
        sql!("CASE WHEN cardinality(array_remove($samples, NULL)) > 0\n    THEN ARRAY(SELECT $mean FROM $neighbours AS neighbour(list, w, n), \
            unnest(list::float8[]) WITH ORDINALITY AS element(v, i) GROUP BY i ORDER BY i) END"; samples, mean, neighbours)
    }
}
