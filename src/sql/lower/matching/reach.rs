//! How far a row reaches, and the box that holds all within that.

use super::Search;
use crate::ir::{ColumnId, Metric};
use crate::plan::{Radius, Side};
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, Term, sql};
use crate::types::Type;

impl Lowering<'_> {
    /// A row's greatest distance to a candidate.
    pub fn radius(&mut self, search: &mut Search, radius: &Radius) -> Sql {
        let space = search.space();
        let (side, bounds) = match radius {
            Radius::Fixed(limit) => return self.number(space.inclusive(*limit)),
            Radius::Of(side, bounds) => (side, bounds),
        };
        let scaled = bounds.iter().map(|(bound, factor)| {
            let bound = self.value(bound);
            sql!("coalesce($1, 0)"; self.scaled(bound, *factor))
        });
        let mut widest = sql!("greatest(0, $1)"; Sql::list(scaled.chain([sql!("0")])));
        // Where each candidate has its own radius, every row searches as far as the greatest.
        if *side == Side::Candidates {
            self.store_candidates(search);
            let greatest = Query::of(&search.candidates, "r").single(sql!("max($widest)"; widest), "radius");
            widest = sql!("(SELECT radius FROM $1)"; self.table_of(greatest, "radius", "Find the greatest radius"));
        }
        sql!("$widest + $1"; self.number(space.grain), widest)
    }

    /// The rows of `query` that have a shape, and a column for their `radius`.
    pub fn reaching(&mut self, mut query: Query, shape: ColumnId, radius: Sql) -> (Rows, ColumnId) {
        let reach = self.helper("reach", Type::Float);
        query.add(reach, radius);
        query.filter(sql!("NOT ST_IsEmpty($shape)"; shape));
        (self.finish(query, "reaching"), reach)
    }

    /// A box that holds all within `reach` of `row`.
    pub fn search_box(&mut self, metric: Metric, row: impl Term, reach: Sql) -> Sql {
        match metric {
            Metric::Spheroid => self.ground_box(row, &reach),
            _ => sql!("ST_Expand($row, $1)"; self.scaled(reach, 1.0 / metric.unit()), row),
        }
    }

    /// The pairs of a query that has both sides, where they are no farther than `reach`.
    pub fn no_farther(&mut self, mut query: Query, search: &Search, reach: ColumnId) -> Rows {
        let space = search.space();
        query.add(space.distance, self.distance(space));
        query.order = search.candidates.order.clone();
        query.keep(search.needed().into_iter().chain([search.rows.row_id(), reach]));
        let mut query = Query::of(&self.fenced(query, "measured"), "r");
        query.filter(sql!("$1 <= $reach"; space.distance, reach));
        self.pairs_of(query, search, &search.conditions())
    }
}
