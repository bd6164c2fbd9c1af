//! Collapses each row's pairs.

use super::super::Lowering;
use super::super::liveness::Live;
use super::super::query::{Query, Rows};
use super::Pairs;
use crate::ir::{Aggregate, ColumnId, Match, Pairing, Reduce, Reduction};
use crate::types::Type;

impl Lowering<'_> {
    /// The last key of the result's order is never NULL, so it shows whether a row found a match.
    pub(super) fn reduce(&mut self, pairs: Pairs, candidates: &Rows, step: &Match, live: &Live) -> Pairs {
        match step.pairing.reduction() {
            Reduction::Plain(Reduce::None) => pairs,
            Reduction::Plain(Reduce::First { .. })
                if matches!(step.pairing, Pairing::Nearest { k: 1, .. }) =>
            {
                pairs
            }
            Reduction::Plain(Reduce::First { by }) => {
                let carried = live.iter().copied().chain(pairs.owner).collect();
                let rows = if by.is_empty() { pairs.rows } else { self.sort(&pairs.rows, by, &carried) };
                self.first_pairs(Pairs { rows, owner: pairs.owner }, 1, live)
            }
            Reduction::Plain(Reduce::Agg(aggregates)) => {
                let query = Query::of(&pairs.rows, "r");
                self.collapse(query, &pairs, aggregates, live)
            }
            Reduction::Idw(idw) => self.interpolate(pairs, candidates, step, idw, live),
        }
    }

    /// Makes `query`, which reads the pairs, give one row for each row that has any.
    pub(super) fn collapse(
        &mut self,
        mut query: Query,
        pairs: &Pairs,
        aggregates: &[(ColumnId, Aggregate)],
        live: &Live,
    ) -> Pairs {
        query.keep(pairs.owner);
        self.aggregate(&mut query, aggregates, &pairs.rows.order, live);
        let count = self.helper("pairs", Type::Int);
        query.add(count, "count(*)");
        query.order = vec![count.into()];
        query.clause(match pairs.owner {
            Some(owner) => format!("GROUP BY {}", query.sql(owner)),
            None => "HAVING count(*) > 0".to_owned(),
        });
        Pairs { rows: self.finish(query, "reduced"), owner: pairs.owner }
    }
}
