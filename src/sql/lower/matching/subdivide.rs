//! Distances to long lines and detailed polygons, which an engine measures vertex by vertex.
//!
//! Their edges are searched in short runs instead. The runs keep the shape's own vertices, so a pair's
//! distance is exactly its least to any run, or nothing where one lies inside the other.

use super::{Pairs, ROW, Search};
use crate::ir::ColumnId;
use crate::plan::liveness::Live;
use crate::plan::{Choice, Side};
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    /// The `k` nearest, or all in reach.
    pub(super) fn subdivided(
        &mut self,
        search: &mut Search,
        side: Side,
        k: Option<u32>,
        runs: &Choice,
        inside: Option<&Choice>,
    ) -> Pairs {
        let (space, owner) = (search.space(), search.rows.row_id());
        if side == Side::Candidates {
            self.number_candidates(search);
        }
        let wanted = search.with_overlap_inputs(search.wanted.clone());
        // The rows' columns, and those of a side that is cut, are fetched at the end.
        let keys: Vec<_> = search.candidates.order.iter().map(|key| key.id).chain([owner]).collect();
        let carried = wanted.iter().copied().filter(|id| side == Side::Rows && search.candidates.has(*id));
        let carried: Live = carried.chain(keys.clone()).chain([space.distance]).collect();
        let slim = Search { wanted: carried.clone(), ..search.clone() };

        let near = self.near_runs(slim.clone(), side, runs);
        let inside = inside.map(|choice| self.inside_cut_polygons(slim, side, choice));
        let aligned = [near].into_iter().chain(inside).map(|rows| {
            let mut query = Query::of(&rows, "r");
            query.keep(carried.iter().copied());
            query.order = search.candidates.order.clone();
            self.finish(query, "found")
        });
        let aligned: Vec<_> = aligned.collect();
        let mut pairs = self.union(&aligned, "all_runs");
        if k != Some(1) {
            pairs = self.first_of_each(&pairs, Sql::list(keys), space.distance.into(), 1, "least");
        }
        let mut pairs = search.owned(self.by_distance(&pairs, space));
        if let Some(k) = k {
            pairs = self.first_pairs(pairs, k, &carried);
        }
        let mut query = search.fetch(&pairs.rows, &wanted);
        self.define_overlap(&mut query, search);
        query.keep(search.wanted.iter().copied().chain(carried));
        search.owned(self.finish(query, "pairs"))
    }

    /// The pairs that the usual search finds with the runs in place of their side.
    fn near_runs(&mut self, mut search: Search, side: Side, choice: &Choice) -> Rows {
        let (mut space, run) = (search.space(), self.helper("run", Type::Geometry));
        let (whole, geometry) = search.side(side);
        *search.side_mut(side) = self.runs(whole, geometry, run, &search.needed());
        match side {
            Side::Rows => (space.row, space.own.0) = (run, run),
            Side::Candidates => (space.candidate, space.own.1) = (run, run),
        }
        (search.space, search.is_cut) = (Some(space), true);
        let (pairs, comment) = (self.find_pairs(&mut search, choice), "Find the pairs of the runs");
        if pairs.owner.is_some() {
            return self.store(pairs.rows, "near_runs", comment);
        }
        let mut query = Query::of(&search.asking(choice), ROW);
        query.join_lateral("JOIN", &pairs.rows, "p");
        query.keep(search.wanted.iter().copied());
        let rows = self.finish(query, "of_runs");
        self.store_in_slices(rows, choice, Some(search.rows.row_id()), "near_runs", comment)
    }

    /// One row for each `run` of `geometry`, numbered in the order of the rows that they come from.
    fn runs(&mut self, rows: &Rows, geometry: ColumnId, run: ColumnId, carried: &Live) -> Rows {
        let runs = self.routine("runs", &self.dialect.routines().runs(self.plan.settings.tuning.run_edges));
        let mut query = Query::of(rows, "r");
        query.keep(carried.iter().copied());
        query.add(run, sql!("unnest(CASE WHEN $1\n    THEN $runs($geometry) ELSE ARRAY[$geometry] END)"; self.is_cut(geometry), runs, geometry));
        let (cut, number) = (self.finish(query, "cut"), self.helper("run_number", Type::Int));
        let numbered = self.number_as(&cut, number, &cut.ids());
        self.store(numbered, "runs", "Cut long lines and outlines into short runs")
    }

    /// The pairs that meet, where the polygon was cut down to its outline.
    fn inside_cut_polygons(&mut self, mut search: Search, side: Side, choice: &Choice) -> Rows {
        let (whole, geometry) = search.side(side);
        let polygons = self.those_where(
            whole,
            sql!("ST_Dimension($geometry) = 2 AND $1"; self.is_cut(geometry), geometry),
            "outlined",
        );
        *search.side_mut(side) = self.store(polygons, "cut_polygons", "Find the polygons that were cut");
        let pairs = self.find_pairs(&mut search, choice).rows;
        self.store(pairs, "inside", "Find what lies inside them")
    }

    fn is_cut(&self, shape: ColumnId) -> Sql {
        let has_edges = self.is_kind(shape, &["LineString", "MultiLineString", "Polygon", "MultiPolygon"]);
        sql!("ST_NPoints($shape) > $1 AND $has_edges"; 2 * self.plan.settings.tuning.run_edges, shape, has_edges)
    }
}
