//! Collapses each row's pairs.

use super::Pairs;
use crate::ir::{Aggregate, ColumnId, Match, Pairing, Reduce, Reduction};
use crate::plan::Stage;
use crate::plan::liveness::Live;
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    /// The last key of the result's order is never NULL, so it shows whether a row found a match.
    pub(super) fn reduce(&mut self, pairs: Pairs, candidates: &Rows, step: &Match, stage: &Stage) -> Pairs {
        let (live, owner) = (&stage.after, pairs.owner);
        match step.pairing.reduction() {
            Reduction::Plain(Reduce::None) => pairs,
            Reduction::Plain(Reduce::First { .. })
                if matches!(step.pairing, Pairing::Nearest { k: 1, .. }) =>
            {
                pairs
            }
            Reduction::Plain(Reduce::First { by }) => {
                let carried = live.iter().copied().chain(owner).collect();
                let rows = if by.is_empty() { pairs.rows } else { self.sort(&pairs.rows, by, &carried) };
                self.first_pairs(Pairs { rows, owner }, 1, live)
            }
            Reduction::Plain(Reduce::Agg(aggregates)) => {
                let rows =
                    self.in_batches(pairs.rows, stage.batches, owner.map(Sql::from).into(), |this, rows| {
                        this.collapse(Query::of(&rows, "r"), owner, aggregates, live)
                    });
                Pairs { rows, owner }
            }
            Reduction::Idw(idw) => self.interpolate(pairs, candidates, step, idw, live),
        }
    }

    /// Makes `query`, which reads the pairs, give one row for each row that has any.
    pub(super) fn collapse(
        &mut self,
        mut query: Query,
        owner: Option<ColumnId>,
        aggregates: &[(ColumnId, Aggregate)],
        live: &Live,
    ) -> Rows {
        let count = self.helper("pairs", Type::Int);
        let order = std::mem::replace(&mut query.order, vec![count.into()]);
        query.keep(owner);
        self.select_aggregates(&mut query, aggregates, &order, live);
        query.add(count, "count(*)");
        query.clause(owner.map_or(sql!("HAVING count(*) > 0"), |owner| sql!("GROUP BY $owner"; owner)));
        self.finish(query, "reduced")
    }
}
