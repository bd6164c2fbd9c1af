//! Exact nearest neighbours for an engine that has a box join and no index-ordered search.
//!
//! Candidates are sorted along a Hilbert curve. A row's neighbours on that curve are near it, so the
//! k-th nearest of them bounds its true k-th distance, and one box join finds all within that reach.

use super::super::Lowering;
use super::super::liveness::Live;
use super::super::query::{Query, Rows};
use super::boxes::Strips;
use super::{CANDIDATE, Pairs, ROW, Search, Side};
use crate::ir::ColumnId;
use crate::types::Type;

/// A condition on the pair may rule out any neighbour, so the search widens by these factors.
const WIDENINGS: [u32; 2] = [16, 256];

/// A point on each geometry, and its place on the curve.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub x: ColumnId,
    pub y: ColumnId,
    pub place: ColumnId,
}

/// The two sides, ready for any number of rounds.
pub(super) struct Layout {
    /// Asks for the ids of the pairs alone; their other columns are fetched for the k that remain.
    pub search: Search,
    pub row: Anchor,
    pub candidate: Anchor,
    pub strips: Option<Strips>,
    limit: Option<f64>,
}

impl Lowering<'_> {
    pub(super) fn nearest_by_curve(&mut self, search: &Search, k: u32, max_distance: Option<f64>) -> Pairs {
        let (layout, rows) = self.lay_out(search, k, max_distance);
        let owner = search.rows.row_id();
        let pairs = self
            .in_rounds(search, rows, k, |this, rows, neighbours| this.round(&layout, rows, k, neighbours));
        let pairs = self.store(pairs, "nearest", &format!("Keep each row's {k} nearest within its reach"));

        let space = search.space();
        let mut query = Query::of(&pairs, "p");
        let mut wanted = search.wanted.clone();
        if wanted.contains(&space.overlap) {
            wanted.extend([space.own.0, space.own.1]);
        }
        for (side, alias) in [(&search.rows, ROW), (&search.candidates, CANDIDATE)] {
            if wanted.iter().any(|id| side.has(*id)) {
                query.join_by("JOIN", side, alias, side.row_id());
            }
        }
        if wanted.contains(&space.overlap) {
            self.define_overlap(&mut query, search);
        }
        query.keep(search.wanted.iter().copied().chain([owner, search.candidates.row_id()]));
        Pairs { rows: self.finish(query, "pairs"), owner: Some(owner) }
    }

    /// Each row's k nearest that meet the conditions. A `round` finds them among at least so many of its
    /// rows' nearest, or among all, ordered by position.
    pub(super) fn in_rounds(
        &mut self,
        search: &Search,
        mut rows: Rows,
        k: u32,
        mut round: impl FnMut(&mut Self, &Rows, Option<u32>) -> Rows,
    ) -> Rows {
        let owner = search.rows.row_id();
        let mut found = Vec::new();
        if search.conditions.others.is_empty() {
            found.push(round(self, &rows, Some(k)));
        } else {
            // One spare neighbour settles the commonest condition, that a row is not its own match.
            for neighbours in [k + 1].into_iter().chain(WIDENINGS.map(|factor| k.saturating_mul(factor))) {
                let pairs = round(self, &rows, Some(neighbours));
                let pairs = self.store(pairs, "found", &format!("Match among the {neighbours} nearest"));
                let (row, position) = (&pairs.columns[&owner], &pairs.columns[&pairs.row_id()]);
                let settled = format!("(SELECT {row} FROM {} WHERE {position} = {k})", pairs.from);
                found.push(self.where_row(&pairs, owner, &format!("IN {settled}"), "settled"));
                let rest = self.where_row(&rows, owner, &format!("NOT IN {settled}"), "rest");
                rows = self.store(rest, "unsettled", "Widen the search for the rows that have too few");
            }
            found.push(round(self, &rows, None));
        }
        self.same_columns(found, "all_rounds")
    }

    /// The union of rows that differ only in the id of their order's one key.
    fn same_columns(&mut self, mut parts: Vec<Rows>, label: &str) -> Rows {
        let position = parts[0].row_id();
        for part in &mut parts {
            part.columns.insert(position, part.columns[&part.row_id()].clone());
        }
        self.union(&parts, label)
    }

    fn lay_out(&mut self, search: &Search, k: u32, max_distance: Option<f64>) -> (Layout, Rows) {
        let space = search.space();
        let extent = self.extent(&search.candidates, space.candidate);
        let mut slim = Search { wanted: Live::from([search.candidates.row_id()]), ..search.clone() };
        let mut carried = slim.needed();
        if carried.contains(&space.overlap) {
            carried.extend([space.own.0, space.own.1]);
        }

        let (mut candidates, candidate) =
            self.anchored(&search.candidates, space.candidate, &extent, &carried);
        let (mut rows, row) = self.anchored(&search.rows, space.row, &extent, &carried);
        let strips = (!search.conditions.equal.is_empty())
            .then(|| self.strips(search, &extent, &mut rows, &mut candidates));
        let mut query = Query::of(&candidates, "r");
        query.keep(candidates.ids());
        let strip = strips.map(|strips| strips.shift);
        let along: Vec<_> = strip.into_iter().chain([candidate.place]).map(|id| query.sql(id)).collect();
        query.clause(format!("ORDER BY {}", along.join(", ")));
        let candidates = self.finish(query, "in_order");
        slim.candidates = self.store(candidates, "on_curve", "Sort the candidates along a Hilbert curve");
        if search.conditions.others.is_empty() {
            let keys = strip.into_iter().chain([candidate.place]).collect::<Vec<_>>();
            self.thin_crowds(&slim.candidates, &keys, space.candidate, k);
        } else {
            rows = self.store(rows, "placed", "Place the rows on the curve");
        }
        let limit = max_distance.map(|limit| space.inclusive(limit));
        (Layout { search: slim, row, candidate, strips, limit }, rows)
    }

    /// A table of one row: the corner `x`, `y` and the `size` of a square around the candidates.
    fn extent(&mut self, candidates: &Rows, geometry: ColumnId) -> String {
        let (table, create) = self.new_table("extent");
        let all = format!(
            "SELECT ST_Extent_Agg({}) AS box FROM {}",
            candidates.columns[&geometry], candidates.from
        );
        let size = "greatest(ST_XMax(box) - ST_XMin(box), ST_YMax(box) - ST_YMin(box), 1e-9) AS size";
        let select = format!("SELECT ST_XMin(box) AS x, ST_YMin(box) AS y, {size}\nFROM ({all})");
        self.execute("Find the square that holds the candidates", format!("{create} AS\n{select}"));
        table
    }

    pub(super) fn new_anchor(&mut self) -> Anchor {
        Anchor {
            x: self.helper("x", Type::Float),
            y: self.helper("y", Type::Float),
            place: self.helper("place", Type::Int),
        }
    }

    fn anchored(&mut self, rows: &Rows, geometry: ColumnId, extent: &str, carried: &Live) -> (Rows, Anchor) {
        let anchor = self.new_anchor();
        let mut query = Query::of(rows, "r");
        query.keep(carried.iter().copied().chain([geometry]));
        let shape = query.sql(geometry);
        query.filter(format!("NOT ST_IsEmpty({shape})"));
        let point = if self.is_point(geometry) {
            shape
        } else {
            format!(
                "CASE WHEN ST_GeometryType({shape}) = 'POINT' THEN {shape} ELSE ST_PointOnSurface({shape}) END"
            )
        };
        let on_shape = self.helper("point", Type::Geometry);
        query.add(on_shape, point);
        let pointed = self.finish(query, "pointed");

        // Two levels of curve, so that far outliers cannot squeeze a dense cluster into one cell.
        let cell = |u: &str, v: &str| {
            format!("ST_Hilbert({u}, {v}, ST_Extent(ST_MakeEnvelope(0, 0, 65535, 65535)))::ubigint")
        };
        let (coarse, fine) = (
            cell("floor(v_u)", "floor(v_v)"),
            cell("(v_u - floor(v_u)) * 65535", "(v_v - floor(v_v)) * 65535"),
        );
        let curve = self.routine("curve_place", &format!("(v_u, v_v) AS\n  {coarse} << 32\n  | {fine}"));
        let mut query = Query::of(&pointed, "r");
        query.join_text(format!("CROSS JOIN {extent} AS e"));
        query.keep(pointed.ids().into_iter().filter(|id| *id != on_shape));
        let (x, y) = (format!("ST_X({})", query.sql(on_shape)), format!("ST_Y({})", query.sql(on_shape)));
        let across =
            |value: &str, axis: &str| format!("least(greatest(({value} - e.{axis}) / e.size, 0), 1) * 65535");
        query.add(anchor.place, format!("{curve}({}, {})", across(&x, "x"), across(&y, "y")));
        query.add(anchor.x, x);
        query.add(anchor.y, y);
        (self.finish(query, "anchored"), anchor)
    }

    /// Gives both sides the strip of their class. A row whose class has no candidate is left out.
    fn strips(&mut self, search: &Search, extent: &str, rows: &mut Rows, candidates: &mut Rows) -> Strips {
        let strips = Strips {
            shift: self.helper("strip", Type::Float),
            candidate_box: self.helper("box", Type::Geometry),
        };
        let equal = &search.conditions.equal;
        let mut query = Query::of(&search.candidates, "r");
        query.keep(equal.iter().map(|(_, key)| *key));
        query.add(strips.shift, format!("row_number() OVER () * 3 * (SELECT size FROM {extent})"));
        query.clause(format!(
            "GROUP BY {}",
            equal.iter().map(|(_, key)| query.sql(*key)).collect::<Vec<_>>().join(", ")
        ));
        query.order.clear();
        let classes = self.finish(query, "distinct_keys");
        let classes = self.store(classes, "classes", "Give each value of the equality a strip of its own");

        for (side, is_candidate) in [(rows, false), (candidates, true)] {
            let mut query = Query::of(side, "r");
            query.join("JOIN", &classes, "s", |query| {
                let same = equal.iter().map(|(row, candidate)| {
                    format!(
                        "s.{} = {}",
                        classes.columns[candidate],
                        query.sql(if is_candidate { *candidate } else { *row })
                    )
                });
                same.collect::<Vec<_>>().join(" AND ")
            });
            query.keep(side.ids().into_iter().chain([strips.shift]));
            if is_candidate {
                let (shape, shift) = (query.sql(search.space().candidate), query.sql(strips.shift));
                query.add(strips.candidate_box, format!("ST_Translate(ST_Expand({shape}, 0), {shift}, 0)"));
            }
            *side = self.finish(query, "in_strips");
        }
        strips
    }

    /// Of candidates with one geometry only the k first can match, and each would meet every row near it.
    pub(super) fn thin_crowds(&mut self, candidates: &Rows, keys: &[ColumnId], geometry: ColumnId, k: u32) {
        let (table, columns) = (&candidates.from, &candidates.columns);
        let keys = keys.iter().map(|id| columns[id].as_str()).collect::<Vec<_>>().join(", ");
        let (row, shape) = (&columns[&candidates.row_id()], &columns[&geometry]);
        let statement = format!(
            "DELETE FROM {table} WHERE {row} IN (\n  SELECT {row} FROM {table}\n  \
             SEMI JOIN (SELECT {keys} FROM {table} GROUP BY ALL HAVING count(*) > {k}) USING ({keys})\n  \
             QUALIFY row_number() OVER (PARTITION BY {keys}, {shape} ORDER BY {row}) > {k}\n)"
        );
        self.execute(format!("Of candidates at one spot, only the first {k} can match"), statement);
    }

    /// Each row's k nearest that meet the conditions, among at least its `neighbours` nearest, or all.
    fn round(&mut self, layout: &Layout, rows: &Rows, k: u32, neighbours: Option<u32>) -> Rows {
        let Layout { search, strips, limit, .. } = layout;
        let space = search.space();
        let reach = self.helper("reach", Type::Float);
        let mut query = Query::of(rows, "r");
        let bound = neighbours.map(|neighbours| self.bound(layout, &mut query, rows, neighbours));
        let bound = bound.map(|bound| self.with_slack(&bound, space));
        let ceiling = limit.map_or("'infinity'::float8".to_owned(), |limit| self.number(limit));
        query.add(reach, bound.map_or(ceiling.clone(), |bound| format!("least({bound}, {ceiling})")));
        let is_costly = space.is_spheroid() || !self.has_points(space);
        let is_tightened =
            search.cut == Some(Side::Candidates) && is_costly && neighbours == Some(1) && strips.is_none();
        let anchor = [layout.row.x, layout.row.y, layout.row.place];
        query.keep(rows.ids().into_iter().filter(|id| is_tightened || !anchor.contains(id)));
        let reaching = self.finish(query, "reaching");
        let mut reaching =
            self.store(reaching, "reach", "Bound each row's distance by its neighbours on the curve");
        if is_tightened {
            reaching = self.tightened(layout, &reaching, reach);
        }

        let mut bounded = self.where_row(&reaching, reach, "< 'infinity'::float8", "bounded");
        let crowded = neighbours
            .filter(|_| strips.is_none())
            .and_then(|n| self.crowded_pairs(search, &mut bounded, reach, n));
        let mut parts = vec![self.within_reach(search, &bounded, reach, *strips)];
        parts.extend(crowded);
        if limit.is_none() {
            // Rows that have too few candidates for a bound meet all of them.
            let unbounded = self.where_row(&reaching, reach, "= 'infinity'::float8", "unbounded");
            let unbounded = self.store(unbounded, "far", "Find the rows that the curve gives no bound");
            let mut query = Query::of(&unbounded, ROW);
            match strips {
                Some(strips) => query.join_by("JOIN", &search.candidates, CANDIDATE, strips.shift),
                None => query.join("CROSS JOIN", &search.candidates, CANDIDATE, |_| String::new()),
            }
            parts.push(self.no_farther(query, search, reach));
        }
        let pairs = self.union(&parts, "in_reach");
        let pairs = Pairs { rows: self.by_distance(&pairs, space), owner: Some(search.rows.row_id()) };
        self.first_pairs(pairs, k, &Live::from([search.candidates.row_id(), space.distance])).rows
    }
}
