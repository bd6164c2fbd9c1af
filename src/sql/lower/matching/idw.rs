//! Inverse-distance weighting, of numbers and of lists element by element.
//!
//! A few neighbours are laid side by side, which adds them in one order on every engine and zips their lists
//! without making a row of each element. More are gathered in lists.

use super::Pairs;
use crate::ir::{ColumnId, Expr, Idw, Match, Pairing};
use crate::plan::liveness::Live;
use crate::sql::lower::{Lowering, Query, Rows, form};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

pub trait Interpolation {
    /// The [`weighted_mean`] at each place of `lists`, some of which is not NULL. As long as the longest.
    fn zipped_mean(&self, lists: &[Sql], weights: &[Sql], total_weight: &Sql) -> Sql;

    /// A list as an item of another.
    fn inner_list(&self, list: Sql) -> Sql {
        list
    }

    /// The same means, over `samples` and `weights` that hold an item for each neighbour.
    fn gathered_mean(&self, samples: &Sql, weights: &Sql, is_list: bool) -> Sql;
}

/// A NULL sample carries no weight.
pub fn weighted_mean(samples: &[Sql], weights: &[Sql], total_weight: &Sql) -> Sql {
    let sum = |term: &'static str| {
        Sql::join(
            samples
                .iter()
                .zip(weights)
                .map(|(sample, weight)| Sql::from(term).fill(&[sample.clone(), weight.clone()])),
            " + ",
        )
    };
    sql!("coalesce(($1) / $total_weight,\n    ($2)\n    / nullif($3, 0))";
        sum("$1 * $2"), sum("coalesce($1 * $2, 0)"), sum("CASE WHEN $1 IS NULL THEN 0 ELSE $2 END"), total_weight)
}

impl Lowering<'_> {
    pub(super) fn interpolate(
        &mut self,
        mut pairs: Pairs,
        candidates: &Rows,
        step: &Match,
        idw: &Idw,
        live: &Live,
    ) -> Pairs {
        let (&Pairing::Nearest { k, .. }, Some(geometry)) = (&step.pairing, &step.geometry) else {
            unreachable!("only `match nearest` holds an `idw`");
        };
        let (owner, is_wide) = (pairs.owner, u64::from(k) <= self.plan.settings.tuning.widest_idw);
        if owner.is_none() {
            let all = pairs.rows.ids();
            pairs = self.positions(pairs, &all);
        }
        let (mut query, weight) = (Query::all(&pairs.rows), self.helper("weight", Type::Float));
        query.add(weight, sql!("1 / power(greatest($1, $2), $3)"; geometry.distance, Sql::float(idw.epsilon), Sql::float(idw.power)));
        let is_fetched = |(_, value): &&(ColumnId, Expr)| {
            let is_candidates =
                matches!(value.ty, Type::List(_)) && value.columns().iter().all(|id| candidates.has(*id));
            self.dialect.forms().fetches_lists_late && is_wide && is_candidates
        };
        let (fetched, carried): (Vec<_>, Vec<_>) =
            idw.values.iter().filter(|(id, _)| live.contains(id)).partition(is_fetched);
        let values = carried.into_iter().map(|(id, value)| {
            let sample = self.helper("sample", value.ty.clone());
            query.add(sample, self.value(value));
            (*id, sample)
        });
        let values: Vec<_> = values.collect();
        let weighted = self.finish(query, "weighted");

        let (mut query, position) = (Query::of(&weighted, "r"), weighted.row_id());
        let mut gather = |id: ColumnId| -> Vec<Sql> {
            let item = if matches!(self.ty(id), Type::List(_)) {
                self.dialect.inner_list(id.into())
            } else {
                id.into()
            };
            let gathered: Vec<_> = match is_wide {
                true => (1..=k).map(|n| sql!("$1 FILTER (WHERE $position = $n)"; form!(self, only_value, id), position, n)).collect(),
                false => vec![sql!("array_agg($item ORDER BY $position)"; item, position)],
            };
            let column = |sql| {
                let column = self.new_column(&self.columns[id.0].name.clone(), Type::Unknown);
                query.add(column, sql);
                column.into()
            };
            gathered.into_iter().map(column).collect()
        };
        let weights = gather(weight);
        let neighbours = if fetched.is_empty() { Vec::new() } else { gather(candidates.row_id()) };
        let mut samples: Vec<_> = values.iter().map(|(id, sample)| (*id, gather(*sample))).collect();
        let (mut gathered, total) =
            (self.collapse(query, owner, &idw.aggregates, live), self.helper("total_weight", Type::Float));
        if is_wide {
            let mut query = Query::all(&gathered);
            query.add(total, Sql::join(&weights, " + "));
            gathered = self.finish(query, "totalled");
        }

        let mut query = Query::of(&gathered, "r");
        query.keep(owner.into_iter().chain(idw.aggregates.iter().map(|(id, _)| *id)));
        if !fetched.is_empty() {
            let lists = self.derive(candidates.clone(), &fetched, live);
            let of = |n: usize, id: ColumnId| sql!("c$n.$1"; lists.columns[&id], n);
            for (n, neighbour) in neighbours.iter().enumerate() {
                query.join(
                    "LEFT JOIN",
                    &lists,
                    &sql!("c$n"; n),
                    sql!("$1 = $neighbour"; of(n, lists.row_id()), neighbour),
                );
            }
            samples.extend(
                fetched.iter().map(|(id, _)| (*id, (0..neighbours.len()).map(|n| of(n, *id)).collect())),
            );
        }
        for (id, samples) in samples {
            let any = Sql::join(samples.iter().map(|list| sql!("$list IS NOT NULL"; list)), " OR ");
            let mean = match (is_wide, matches!(self.ty(id), Type::List(_))) {
                (true, false) => weighted_mean(&samples, &weights, &total.into()),
                (true, true) => {
                    sql!("CASE WHEN $any THEN\n    $1 END"; self.dialect.zipped_mean(&samples, &weights, &total.into()), any)
                }
                (false, is_list) => self.dialect.gathered_mean(&samples[0], &weights[0], is_list),
            };
            query.add(id, mean);
        }
        Pairs { rows: self.finish(query, "interpolated"), owner }
    }
}
