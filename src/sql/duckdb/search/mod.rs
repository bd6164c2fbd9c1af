//! DuckDB's strategies, all of which rest on its spatial join.

mod blocks;
mod bounds;
mod boxes;
mod hilbert_knn;
mod scanlines;

use crate::ir::Predicate;
use crate::plan::{Side, Strategy};
use crate::sql::lower::matching::Search;
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::sql;

impl Lowering<'_> {
    pub(super) fn joined_pairs(&mut self, search: &mut Search, strategy: &Strategy) -> Rows {
        let space = search.space();
        match *strategy {
            Strategy::HilbertKnn { nearest, levels, tightens } => {
                self.nearest_by_curve(search, nearest, levels, tightens)
            }
            Strategy::BoxJoin { ref radius, sorts } => {
                let radius = self.radius(search, radius);
                let sorted = self.in_spatial_order(search, sorts);
                let (rows, reach) = self.reaching(Query::all(&sorted.rows), space.row, radius);
                let pairs = self.within_reach(&sorted, &rows, reach, None);
                self.by_distance(&pairs, space)
            }
            Strategy::DistanceJoin { limit, sorts } => {
                let sorted = self.in_spatial_order(search, sorts);
                let is_near = sql!("ST_DWithin($1, $2, $3)"; space.row, space.candidate, self.number(space.inclusive(limit) / space.unit()));
                self.measured_pairs(Self::spatial_join(&sorted.rows, &sorted.candidates, is_near), search)
            }
            Strategy::SpatialJoin { predicate, sorts, drawn } => {
                let mut sorted = self.in_spatial_order(search, sorts);
                let drawn = drawn.map(|side| self.pairs_by_scanlines(&mut sorted, predicate, side));
                let queries = drawn.into_iter().chain([self.join_on(&sorted, predicate)]);
                let parts: Vec<_> = queries.map(|query| self.meeting_pairs(query, search)).collect();
                self.union(&parts, "all_pairs")
            }
            _ => unreachable!("the plan knows what DuckDB can do"),
        }
    }

    /// Its GEOS finds no line or polygon inside a collection that also has a point. So the join lets those pairs
    /// through, and a second condition decides.
    fn join_on(&mut self, search: &Search, predicate: Predicate) -> Query {
        let space = search.space();
        let (given, inner) = if predicate == Predicate::Inside {
            (space.candidate, space.row)
        } else {
            (space.row, space.candidate)
        };
        let Some(is_tidy) = self.is_tidy(given, given).filter(|_| predicate != Predicate::Intersects) else {
            return Self::spatial_join(&search.rows, &search.candidates, self.holds(predicate, space));
        };
        let (outer, inner) = (self.tidied(given, given), self.tidied(inner, inner));
        let solid =
            self.those("v_holding", &self.parts_of(&outer), |part| sql!("ST_Dimension($part) > 0"; part));
        let on = sql!("ST_Contains(CASE WHEN $is_tidy THEN $given ELSE ST_Expand($given, 1) END, $inner)"; is_tidy, given, inner);
        let mut query = Self::spatial_join(&search.rows, &search.candidates, on);
        query.filter(sql!("CASE WHEN $is_tidy THEN true ELSE ST_Contains($outer, $inner) OR ST_Contains(ST_Collect($solid), $inner) END";
            is_tidy, outer, inner, solid));
        query
    }

    /// The search with each side along a Hilbert curve, if it `sorts`. The join then finds its index and its rows
    /// in the processor's cache, and runs up to three times as fast.
    fn in_spatial_order(&mut self, search: &Search, sorts: bool) -> Search {
        let mut sorted = search.clone();
        for side in [Side::Rows, Side::Candidates].into_iter().filter(|_| sorts) {
            let (rows, shape) = search.side(side);
            let mut query = Query::of(rows, "r");
            query.keep(search.needed().into_iter().chain([shape]));
            query.filter(sql!("NOT ST_IsEmpty($shape)"; shape));
            query.clause(sql!("ORDER BY ST_Hilbert($shape, (SELECT ST_Extent(ST_Extent_Agg($1)) FROM $2))"; rows.columns[&shape], rows.from, shape));
            let in_order = self.finish(query, "in_order");
            *sorted.side_mut(side) = self.store(in_order, "sorted", "Put neighbours next to each other");
        }
        sorted
    }
}
