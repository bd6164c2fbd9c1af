//! Exact nearest neighbours for an engine that has no search in order of distance.
//!
//! Candidates are sorted along a curve that fills the plane. A row's neighbours on that curve are near it, so
//! the k-th nearest of them bounds its true k-th distance, and one join finds all within that reach.

use super::Search;
use crate::ir::ColumnId;
use crate::sql::lower::{Lowering, Rows};
use crate::sql::tree::sql;
use crate::types::Type;

/// A condition on the pair may rule out any neighbour, so the search widens by these factors.
const WIDENINGS: [u32; 2] = [16, 256];

/// For a greater k, a row looks at the boxes of runs of candidates, so that its work stays constant.
const MOST_RUNS: u32 = 6;

/// A point on each geometry, and its place on the curve.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub x: ColumnId,
    pub y: ColumnId,
    pub place: ColumnId,
}

/// How many candidates make a run, and how many runs hold that many `neighbours`.
pub fn runs_for(neighbours: u32) -> (u32, i32) {
    let run = neighbours.div_ceil(MOST_RUNS);
    (run, neighbours.div_ceil(run) as i32)
}

impl Lowering<'_> {
    pub fn new_anchor(&mut self) -> Anchor {
        Anchor {
            x: self.helper("x", Type::Float),
            y: self.helper("y", Type::Float),
            place: self.helper("place", Type::Int),
        }
    }

    /// Each row's k nearest that meet the conditions. A `round` finds them among at least so many of its
    /// rows' nearest, or among all, ordered by position.
    pub fn in_rounds(
        &mut self,
        search: &Search,
        mut rows: Rows,
        k: u32,
        mut round: impl FnMut(&mut Self, &Rows, Option<u32>) -> Rows,
    ) -> Rows {
        if search.others.is_empty() {
            return round(self, &rows, Some(k));
        }
        let (owner, mut found) = (search.rows.row_id(), Vec::new());
        // One spare neighbour settles the commonest condition, that a row is not its own match.
        for neighbours in [k + 1].into_iter().chain(WIDENINGS.map(|factor| k.saturating_mul(factor))) {
            let pairs = round(self, &rows, Some(neighbours));
            let pairs = self.store(pairs, "found", &format!("Match among the {neighbours} nearest"));
            let settled = sql!("(SELECT $1 FROM $2 WHERE $3 = $k)"; pairs.columns[&owner], pairs.from, pairs.columns[&pairs.row_id()], k);
            found.push(self.those_where(&pairs, sql!("$owner IN $settled"; owner, settled), "settled"));
            let rest = self.those_where(&rows, sql!("$owner NOT IN $settled"; owner, settled), "rest");
            rows = self.store(rest, "unsettled", "Widen the search for the rows that have too few");
        }
        found.push(round(self, &rows, None));
        self.union(&found, "all_rounds")
    }
}
