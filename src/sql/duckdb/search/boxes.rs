//! Finds the candidates within each row's own reach, with one join on boxes.

use crate::crs::SHORTEST_DEGREE;
use crate::ir::ColumnId;
use crate::sql::lower::matching::{Search, Space};
use crate::sql::lower::{Lowering, Query, Routine, Rows, wrapped};
use crate::sql::tree::{Sql, sql};
use crate::types::Type::{Bool, Float, Geometry};

/// Moves each class of rows and candidates to a strip of its own, so that a box meets no other class.
#[derive(Clone, Copy)]
pub struct Strips {
    /// How far the row's strip lies to the east.
    pub shift: ColumnId,
    /// The candidate's box, moved to its strip.
    pub candidate_box: ColumnId,
}

impl Lowering<'_> {
    /// The pairs of `rows` that meet the search's conditions, and are no farther than the row's `reach`.
    pub(super) fn within_reach(
        &mut self,
        search: &Search,
        rows: &Rows,
        reach: ColumnId,
        strips: Option<Strips>,
    ) -> Rows {
        let space @ Space { row, candidate, .. } = search.space();
        let (mut query, area, searched) =
            (Query::all(rows), self.helper("box", Geometry), self.helper("searched", Geometry));
        query.add(area, self.search_box(space.metric, row, reach.into()));
        if space.is_spheroid() {
            query.add(searched, "NULL::geometry");
        }
        let mut boxes = self.finish(query, "boxes");
        if space.is_spheroid() {
            let mut query = Query::all(&boxes);
            query.filter(sql!("ST_XMin($area) < -180 OR ST_XMax($area) > 180"; area));
            query.add(area, wrapped(area));
            query.add(searched, area);
            let across = self.finish(query, "boxes_across_180");
            boxes = self.union(&[boxes, across], "all_boxes");
        }
        let on = match strips {
            None => sql!("ST_Intersects_Extent($area, $candidate)"; area, candidate),
            Some(Strips { shift, candidate_box }) => {
                sql!("ST_Intersects_Extent(ST_Translate($area, $shift, 0), $1)"; candidate_box, area, shift)
            }
        };
        let mut query = Self::spatial_join(&boxes, &search.candidates, on);
        if space.is_spheroid() {
            // A wide candidate lies in the boxes on both sides of the antimeridian, but is one pair.
            query
                .filter(sql!("ST_Intersects_Extent($searched, $candidate) IS NOT TRUE"; searched, candidate));
            if self.is_point(row) != self.is_point(candidate) {
                query.filter(sql!("$1($2)"; self.may_reach(), Sql::list([row, candidate, area, reach])));
            }
        }
        self.no_farther(query, search, reach)
    }

    /// A routine that rules out most pairs in a box for a fraction of the cost of measuring them. No
    /// degree in the box is shorter than those at its poleward side.
    fn may_reach(&mut self) -> Sql {
        let squeeze = sql!("cos(radians(least(greatest(-ST_YMin(v_box), ST_YMax(v_box)), 90)))");
        self.define(Routine {
            name: "may_reach",
            parameters: &[("v_a", Geometry), ("v_b", Geometry), ("v_area", Geometry), ("v_metres", Float)],
            shortcut: None,
            locals: vec![self.box_of("v_box", "v_area"), ("v_squeeze", Float, squeeze)],
            returns: Bool,
            result: sql!("ST_XMin(v_box) <= -180 OR ST_XMax(v_box) >= 180 OR ST_XMax(v_box) - ST_XMin(v_box) >= 180\n    \
                OR ST_Distance(ST_Scale(v_a, v_squeeze, 1), ST_Scale(v_b, v_squeeze, 1)) * $SHORTEST_DEGREE <= v_metres * 1.001"; SHORTEST_DEGREE),
        })
    }
}
