//! How a match finds its pairs, and why.

use super::conditions::number;
use super::liveness::Live;
use super::{Bound, Conditions, Geometry, Searching, Settings};
use crate::crs::Crs;
use crate::ir::*;

pub struct Choice<'a> {
    pub strategy: Strategy<'a>,
    pub reason: &'static str,
    /// How many processes share the search, where the engine must be shown how.
    pub slices: Option<usize>,
    /// Rows that look their pairs up do so in order of place, and find the index's pages in the processor's cache.
    pub in_order_of_place: bool,
}

/// Those that have an [`Index`] are for engines that look rows up, and those that can be `shared_out` for clusters.
pub enum Strategy<'a> {
    HashJoin,
    /// A join on the conditions, of which the `spatial` one can use an index. With none, it meets all pairs.
    ConditionJoin {
        spatial: Option<usize>,
        index: Option<Index>,
    },
    /// Searches the edges of a `side` in short runs, and then looks `inside` its polygons.
    Subdivide {
        side: Side,
        k: Option<u32>,
        runs: Box<Choice<'a>>,
        inside: Option<Box<Choice<'a>>>,
    },
    /// The index holds longitudes that are `squeezed` to scale, and a tile for each class if `tiled`.
    IndexKnn {
        nearest: Nearest,
        index: Index,
        drops_twins: bool,
        squeezed: bool,
        tiled: bool,
    },
    IndexRadius {
        radius: Radius<'a>,
        index: Index,
    },
    /// The `leader` looks the other side up.
    IndexJoin {
        predicate: Predicate,
        leader: Side,
        index: Index,
    },
    /// Rows in a crowd walk down so many `levels` of blocks. A second pass `tightens` bounds along lines.
    HilbertKnn {
        nearest: Nearest,
        levels: u32,
        tightens: bool,
    },
    BoxJoin {
        radius: Radius<'a>,
        sorts: bool,
    },
    DistanceJoin {
        limit: f64,
        sorts: bool,
    },
    /// The big polygons of the side that is `drawn` are drawn in bands.
    SpatialJoin {
        predicate: Predicate,
        sorts: bool,
        drawn: Option<Side>,
    },
    /// A join that is shared out goes by distance only if points probe it, and otherwise `on_boxes`.
    ZOrderKnn {
        nearest: Nearest,
        shared_out: bool,
        on_boxes: bool,
    },
    ClusterRadius {
        radius: Radius<'a>,
        indexed: Side,
        shared_out: bool,
        on_boxes: bool,
    },
    ClusterJoin {
        predicate: Predicate,
        indexed: Side,
        shared_out: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Rows,
    Candidates,
}

#[derive(Clone, Copy)]
pub struct Nearest {
    pub k: u32,
    pub limit: Option<f64>,
}

pub enum Radius<'a> {
    Fixed(f64),
    /// The greatest of some values of one side.
    Of(Side, Vec<Bound<'a>>),
}

impl Radius<'_> {
    /// Its value, if that is the same for all pairs.
    pub(super) fn constant(&self) -> Option<f64> {
        match self {
            Self::Fixed(limit) => Some(*limit),
            Self::Of(_, bounds) => bounds
                .iter()
                .try_fold(0.0, |widest: f64, (bound, factor)| Some(widest.max(number(bound)? * factor))),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Index {
    /// The table's own.
    Own,
    /// On a copy. Small pages halve a search's time, and take four times as long to build.
    Built { small_pages: bool },
    /// A B-tree on a copy of points, by level bands.
    Bands,
}

/// One side of a match.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub count: Option<u64>,
    pub is_indexed: bool,
    pub geometry: Geometry,
}

#[derive(Clone, Copy)]
pub(super) struct Problem<'a, 'p> {
    pub step: &'a Match,
    pub conditions: &'p Conditions<'a>,
    pub rows: Operand,
    pub candidates: Operand,
    /// The scan of the candidates leaves some out.
    pub are_narrowed: bool,
    /// The compiler cannot know that such SQL is safe to run in parallel.
    pub holds_raw_sql: bool,
    pub crs: Option<&'a Crs>,
    pub settings: Settings<'a>,
}

impl<'a> Problem<'a, '_> {
    pub fn choose(mut self) -> Choice<'a> {
        let Some(side) = self.side_to_cut() else { return self.whole(None) };
        let mut cut = self;
        let runs = cut.side(side);
        *runs = Operand {
            count: runs.count.map(|count| count * self.settings.tuning.runs_per_shape),
            is_indexed: false,
            geometry: Geometry::default(),
        };
        self.side(side).is_indexed = false;
        let inside =
            self.side(side).geometry.may_be_polygons().then(|| Box::new(self.related(Predicate::Intersects)));
        let k = if let Pairing::Nearest { k, .. } = self.step.pairing { Some(k) } else { None };
        let strategy = Strategy::Subdivide { side, k, runs: Box::new(cut.whole(Some(side))), inside };
        self.because(strategy, "they are detailed, and a distance is measured vertex by vertex")
    }

    fn side(&mut self, side: Side) -> &mut Operand {
        if side == Side::Rows { &mut self.rows } else { &mut self.candidates }
    }

    /// What `test` says of the numbers of rows and of candidates, if both are known.
    fn sizes(&self, test: impl FnOnce(u64, u64) -> bool) -> Option<bool> {
        Some(test(self.rows.count?, self.candidates.count?))
    }

    fn has_candidates_per_row(&self, most: u64) -> bool {
        self.sizes(|rows, all| all <= most.saturating_mul(rows)) != Some(false)
    }

    fn is_spheroid(&self) -> bool {
        self.step.geometry.as_ref().is_some_and(|pair| pair.metric == Metric::Spheroid)
    }

    fn has_points(&self) -> bool {
        self.rows.geometry.is_point() || self.candidates.geometry.is_point()
    }

    fn because(&self, strategy: Strategy<'a>, reason: &'static str) -> Choice<'a> {
        let Settings { can, tuning, jobs, shares_work_tables, .. } = self.settings;
        let is_worth = self.rows.count.is_none_or(|count| count >= tuning.many_rows);
        let is_possible =
            can.searching == Searching::IndexLookups && shares_work_tables && !self.holds_raw_sql;
        let slices = Some(jobs.unwrap_or(tuning.usual_slices as usize))
            .filter(|&slices| slices > 1 && is_worth && is_possible);
        let in_order_of_place = self.candidates.count.is_none_or(|count| count > tuning.one_page);
        Choice { strategy, reason, slices, in_order_of_place }
    }

    fn side_to_cut(&self) -> Option<Side> {
        let pair = self.step.geometry.as_ref().filter(|_| self.settings.can.has_routines)?;
        let keys = self.conditions.equal.iter().flat_map(|(row, candidate)| [row, candidate]);
        let read: Live = self.conditions.others.iter().chain(keys).flat_map(|it| it.columns()).collect();
        let is_worth = |id: ColumnId, own: Operand, other: Operand| {
            let times = self.settings.tuning.rows_per_detailed_shape;
            own.geometry.is_detailed
                && ![id, pair.distance, pair.overlap].iter().any(|id| read.contains(id))
                && own.count.zip(other.count).is_none_or(|(own, other)| own * times <= other)
        };
        match self.step.pairing {
            // A row's k nearest runs may all be of one candidate.
            Pairing::Nearest { k: 1, .. } | Pairing::Within { .. }
                if is_worth(pair.candidate, self.candidates, self.rows) =>
            {
                Some(Side::Candidates)
            }
            Pairing::Nearest { .. } | Pairing::Within { .. } => {
                is_worth(pair.row, self.rows, self.candidates).then_some(Side::Rows)
            }
            _ => None,
        }
    }

    fn whole(&self, cut: Option<Side>) -> Choice<'a> {
        match self.step.pairing {
            // No row can have more pairs, and one more still fits an engine's array.
            Pairing::Nearest { k, max_distance: limit, .. } => {
                self.nearest(Nearest { k: k.min(i32::MAX as u32 - 1), limit }, cut)
            }
            Pairing::Within { max_distance, .. } => self.within(Radius::Fixed(max_distance)),
            Pairing::Spatial { predicate, .. } => self.related(predicate),
            _ if !self.conditions.equal.is_empty() => {
                self.because(Strategy::HashJoin, "values of the two sides must be equal")
            }
            _ if let Some(radius) = self.conditions.radius(self.step, self.crs) => {
                Choice { reason: "the condition holds only for pairs that are near", ..self.within(radius) }
            }
            _ => {
                let spatial = self.conditions.spatial(self.step);
                let has_index =
                    self.settings.can.searching == Searching::IndexLookups && self.step.geometry.is_some();
                let reason = match spatial {
                    Some(_) => "the condition relates the two shapes",
                    None => "the condition has no equality, and does not imply nearness",
                };
                self.because(
                    Strategy::ConditionJoin { spatial, index: has_index.then(|| self.index().0) },
                    reason,
                )
            }
        }
    }

    /// Whether to index a copy of the candidates, of which there may be `each` a row to repay it.
    fn copies(&self, each: u64) -> Option<&'static str> {
        let tuning = self.settings.tuning;
        let repays = |rows, all| rows >= tuning.many_rows && all > tuning.one_page && all <= each * rows;
        if self.are_narrowed {
            Some("only some of the candidates are read")
        } else if !self.candidates.is_indexed {
            Some("no index of a table serves the candidates as they are searched")
        } else if !self.conditions.equal.is_empty() {
            Some("the table's own index knows nothing of the equality")
        } else {
            self.sizes(repays)?.then_some("so many rows repay a better index than the table's own")
        }
    }

    fn index(&self) -> (Index, &'static str) {
        let built = Index::Built { small_pages: self.has_candidates_per_row(1) };
        self.copies(1).map_or((Index::Own, "the rows are too few to repay a copy"), |reason| (built, reason))
    }

    fn sorts(&self) -> bool {
        [self.rows, self.candidates]
            .iter()
            .all(|side| side.count.is_none_or(|it| it >= self.settings.tuning.worth_sorting))
    }

    /// Which side a cluster indexes, unless that `must` be the rows; whether it is shared out; and why.
    fn on_cluster(&self, must: bool) -> (Side, bool, &'static str) {
        let count = |side: Operand| side.count.unwrap_or(u64::MAX);
        let is_rows = must || count(self.rows) < count(self.candidates);
        let (side, indexed) =
            if is_rows { (Side::Rows, self.rows) } else { (Side::Candidates, self.candidates) };
        // Not every catalog can hold a partitioning, so an unknown size asks for one only where it has a home.
        match indexed
            .count
            .map_or(self.settings.shares_work_tables, |it| it > self.settings.tuning.most_broadcast)
        {
            true => (side, true, "the indexed side may be too large to send to every worker"),
            false => (side, false, "the indexed side is small enough to send to every worker"),
        }
    }

    fn nearest(&self, nearest: Nearest, cut: Option<Side>) -> Choice<'a> {
        let tuning = self.settings.tuning;
        let has_classes = !self.conditions.equal.is_empty();
        match self.settings.can.searching {
            Searching::IndexLookups => {
                // An indexed table that outnumbers the rows is not worth copying for its twins.
                let is_kept = self.candidates.is_indexed && self.sizes(|rows, all| rows < all) != Some(false);
                let drops_twins = !is_kept && self.conditions.others.is_empty();
                let mut this = *self;
                this.candidates.is_indexed &= !drops_twins;
                let is_dwarfed = self.sizes(|rows, all| rows * tuning.outnumbered < all) == Some(true);
                let squeezed = self.is_spheroid() && !(this.candidates.is_indexed && is_dwarfed);
                let tiled = has_classes && self.has_candidates_per_row(tuning.candidates_per_row);
                this.candidates.is_indexed &= !squeezed && !tiled;
                let (index, reason) = this.index();
                self.because(Strategy::IndexKnn { nearest, index, drops_twins, squeezed, tiled }, reason)
            }
            Searching::SpatialJoins => {
                let levels = match self.candidates.count.unwrap_or(u64::MAX) {
                    count if has_classes || count < tuning.many_rows => 0,
                    count => 3 + u32::from(count >= tuning.many_candidates),
                };
                let tightens = cut == Some(Side::Candidates)
                    && !has_classes
                    && (self.is_spheroid() || !self.has_points());
                self.because(
                    Strategy::HilbertKnn { nearest, levels, tightens },
                    "the engine has no search in order of distance",
                )
            }
            Searching::DistributedJoins => {
                let (_, shared_out, reason) = self.on_cluster(true);
                let on_boxes = shared_out && !self.candidates.geometry.is_point();
                self.because(Strategy::ZOrderKnn { nearest, shared_out, on_boxes }, reason)
            }
        }
    }

    fn within(&self, radius: Radius<'a>) -> Choice<'a> {
        let fixed = if let Radius::Fixed(limit) = radius {
            Some(limit).filter(|_| !self.is_spheroid())
        } else {
            None
        };
        match self.settings.can.searching {
            Searching::IndexLookups => {
                let is_banded = fixed.is_some() && self.candidates.geometry.is_point();
                let bands = self.copies(self.settings.tuning.points_per_row).filter(|_| is_banded);
                let (index, reason) = bands.map_or_else(|| self.index(), |reason| (Index::Bands, reason));
                self.because(Strategy::IndexRadius { radius, index }, reason)
            }
            Searching::SpatialJoins => match fixed.filter(|_| self.has_points()) {
                Some(limit) => self.because(
                    Strategy::DistanceJoin { limit, sorts: self.sorts() },
                    "one side is points, in the plane",
                ),
                None => self.because(
                    Strategy::BoxJoin { radius, sorts: self.sorts() },
                    "the engine's own test is right only from a point, in the plane",
                ),
            },
            Searching::DistributedJoins => {
                // Only the indexed side's radius may vary by row.
                let (indexed, shared_out, reason) = self.on_cluster(fixed.is_none());
                let probing = if indexed == Side::Rows { self.candidates } else { self.rows };
                let on_boxes = shared_out && !probing.geometry.is_point();
                self.because(Strategy::ClusterRadius { radius, indexed, shared_out, on_boxes }, reason)
            }
        }
    }

    fn related(&self, predicate: Predicate) -> Choice<'a> {
        let tuning = self.settings.tuning;
        let [rows_may_hold, candidates_may_hold] =
            [self.rows, self.candidates].map(|it| it.geometry.may_be_polygons());
        match self.settings.can.searching {
            Searching::IndexLookups => {
                let are_few = |rows, all| rows >= tuning.many_rows && all * tuning.rows_per_polygon <= rows;
                let (leader, (index, reason)) =
                    if self.rows.is_indexed && self.sizes(|rows, all| all < rows) == Some(true) {
                        (Side::Candidates, (Index::Own, "they are fewer than the rows"))
                    } else if predicate != Predicate::Contains
                        && candidates_may_hold
                        && self.sizes(are_few) == Some(true)
                    {
                        (
                            Side::Candidates,
                            (
                                Index::Built { small_pages: false },
                                "a few polygons stay prepared only if they lead",
                            ),
                        )
                    } else {
                        (Side::Rows, self.index())
                    };
                self.because(Strategy::IndexJoin { predicate, leader, index }, reason)
            }
            Searching::SpatialJoins => {
                let rows_hold = match predicate {
                    Predicate::Intersects => {
                        !candidates_may_hold || rows_may_hold && self.sizes(|a, b| a < b) == Some(true)
                    }
                    _ => predicate == Predicate::Contains,
                };
                let (side, may_hold, shapes) = match rows_hold {
                    true => (Side::Rows, rows_may_hold, self.candidates),
                    false => (Side::Candidates, candidates_may_hold, self.rows),
                };
                let drawn =
                    (may_hold && shapes.count.is_none_or(|count| count >= tuning.many_rows)).then_some(side);
                let reason = drawn.map_or(
                    "the shapes are few, or meet no polygons",
                    |_| "many shapes may meet each polygon",
                );
                self.because(Strategy::SpatialJoin { predicate, sorts: self.sorts(), drawn }, reason)
            }
            Searching::DistributedJoins => {
                let (indexed, shared_out, reason) = self.on_cluster(false);
                self.because(Strategy::ClusterJoin { predicate, indexed, shared_out }, reason)
            }
        }
    }
}
