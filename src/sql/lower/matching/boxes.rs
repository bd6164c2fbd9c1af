//! Finds the candidates within each row's own reach, with one join on boxes.

use super::super::Lowering;
use super::super::query::{Query, Rows};
use super::super::routine::Routine;
use super::super::spheroid::{SHORTEST_DEGREE, wrapped};
use super::space::Space;
use super::{CANDIDATE, ROW, Search};
use crate::ir::ColumnId;
use crate::types::Type;

/// Moves each class of rows and candidates to a strip of its own, so that a box meets no other class.
#[derive(Clone, Copy)]
pub struct Strips {
    /// How far the row's strip lies to the east.
    pub shift: ColumnId,
    /// The candidate's box, moved to its strip.
    pub candidate_box: ColumnId,
}

impl Lowering<'_> {
    /// A box that holds all within `reach` of `row`.
    pub(super) fn search_box(&mut self, space: Space, row: &str, reach: String) -> String {
        match space.is_spheroid() {
            true => self.ground_box(row, &reach),
            false => format!("ST_Expand({row}, {})", self.scaled(reach, 1.0 / space.unit())),
        }
    }

    /// The pairs of `rows` that meet the search's conditions, and are no farther than the row's `reach`.
    pub(super) fn within_reach(
        &mut self,
        search: &Search,
        rows: &Rows,
        reach: ColumnId,
        strips: Option<Strips>,
    ) -> Rows {
        let space = search.space();
        let (area, searched) = (self.helper("box", Type::Geometry), self.helper("searched", Type::Geometry));
        let mut query = Query::of(rows, "r");
        query.keep(rows.ids());
        let search_box = self.search_box(space, &query.sql(space.row), query.sql(reach));
        query.add(area, search_box);
        let boxes = if space.is_spheroid() {
            query.add(searched, "NULL::GEOMETRY");
            let plain = self.finish(query, "boxes");
            let mut query = Query::of(&plain, "r");
            query.filter(format!("ST_XMin({0}) < -180 OR ST_XMax({0}) > 180", query.sql(area)));
            query.add(area, wrapped(&query.sql(area)));
            query.add(searched, query.sql(area));
            query.keep(plain.ids());
            let across = self.finish(query, "boxes_across_180");
            self.union(&[plain, across], "all_boxes")
        } else {
            self.finish(query, "boxes")
        };

        let mut query = Query::of(&boxes, ROW);
        query.join("JOIN", &search.candidates, CANDIDATE, |query| {
            let (area, candidate) = match strips {
                None => (query.sql(area), query.sql(space.candidate)),
                Some(Strips { shift, candidate_box }) => (
                    format!("ST_Translate({}, {}, 0)", query.sql(area), query.sql(shift)),
                    query.sql(candidate_box),
                ),
            };
            format!("ST_Intersects_Extent({area}, {candidate})")
        });
        query.hazards.spatial_join = true;
        if space.is_spheroid() {
            // A wide candidate lies in the boxes on both sides of the antimeridian, but is one pair.
            query.filter(format!(
                "ST_Intersects_Extent({}, {}) IS NOT TRUE",
                query.sql(searched),
                query.sql(space.candidate)
            ));
            if self.is_point(space.row) != self.is_point(space.candidate) {
                let sql = [space.row, space.candidate, area, reach].map(|id| query.sql(id));
                query.filter(format!("{}({})", self.may_reach(), sql.join(", ")));
            }
        }
        self.no_farther(query, search, reach)
    }

    /// A routine that rules out most pairs in a box for a fraction of the cost of measuring them. No
    /// degree in the box is shorter than those at its poleward side.
    fn may_reach(&mut self) -> String {
        let squeeze = "cos(radians(least(greatest(-ST_YMin(v_box), ST_YMax(v_box)), 90)))";
        let apart = self.plane_distance("ST_Scale(v_a, v_squeeze, 1)", "ST_Scale(v_b, v_squeeze, 1)", true);
        self.define(Routine {
            name: "may_reach",
            parameters: &[("v_a", Type::Geometry), ("v_b", Type::Geometry), ("v_area", Type::Geometry), ("v_metres", Type::Float)],
            shortcut: None,
            locals: vec![self.box_of("v_box", "v_area"), ("v_squeeze", Type::Float, squeeze.into())],
            returns: Type::Bool,
            result: format!(
                "ST_XMin(v_box) <= -180 OR ST_XMax(v_box) >= 180 OR ST_XMax(v_box) - ST_XMin(v_box) >= 180\n    \
                 OR {apart} * {SHORTEST_DEGREE} <= v_metres * 1.001"
            ),
        })
    }

    /// The pairs of a query that has both sides, where they are no farther than `reach`.
    pub(super) fn no_farther(&mut self, mut query: Query, search: &Search, reach: ColumnId) -> Rows {
        let space = search.space();
        let distance = self.distance(&query, space);
        query.add(space.distance, distance);
        let overlapping = search.needed().contains(&space.overlap).then_some([space.own.0, space.own.1]);
        query.order = search.candidates.order.clone();
        query.keep(
            search
                .needed()
                .into_iter()
                .chain(overlapping.into_iter().flatten())
                .chain([search.rows.row_id(), reach]),
        );
        self.fence(&mut query);
        let measured = self.finish(query, "measured");
        let mut query = Query::of(&measured, "r");
        query.filter(format!("{} <= {}", query.sql(space.distance), query.sql(reach)));
        self.pairs_of(query, search, &search.conditions.all())
    }
}
