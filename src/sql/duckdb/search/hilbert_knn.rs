//! Nearest neighbours in [rounds](Lowering::in_rounds), on a Hilbert curve.

use super::boxes::Strips;
use crate::ir::ColumnId;
use crate::plan::Nearest;
use crate::plan::liveness::Live;
use crate::sql::lower::matching::{Anchor, CANDIDATE, ROW, Search};
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

/// The two sides, ready for any number of rounds.
pub(super) struct Layout {
    /// Asks for the ids of the pairs alone; their other columns are fetched for the k that remain.
    pub search: Search,
    pub row: Anchor,
    pub candidate: Anchor,
    pub strips: Option<Strips>,
}

impl Lowering<'_> {
    pub(super) fn nearest_by_curve(
        &mut self,
        search: &Search,
        nearest: Nearest,
        levels: u32,
        tightens: bool,
    ) -> Rows {
        let (layout, rows) = self.lay_out(search, nearest.k);
        let pairs = self.in_rounds(search, rows, nearest.k, |this, rows, neighbours| {
            let (reaching, reach) =
                this.bounded(&layout, rows, nearest, neighbours, tightens && neighbours == Some(1));
            this.round(
                &layout,
                &reaching,
                reach,
                nearest,
                neighbours.filter(|_| levels > 0).map(|it| (it, levels)),
            )
        });
        let pairs =
            self.store(pairs, "nearest", &format!("Keep each row's {} nearest within its reach", nearest.k));
        let wanted = Search { equalities: Vec::new(), others: Vec::new(), ..search.clone() };
        let mut query = search.fetch(&pairs, &wanted.needed());
        self.define_overlap(&mut query, &wanted);
        query.keep(search.wanted.iter().copied().chain([search.rows.row_id(), search.candidates.row_id()]));
        self.finish(query, "pairs")
    }

    fn lay_out(&mut self, search: &Search, k: u32) -> (Layout, Rows) {
        let space = search.space();
        let extent = sql!("SELECT ST_XMin(box) AS x, ST_YMin(box) AS y, \
            greatest(ST_XMax(box) - ST_XMin(box), ST_YMax(box) - ST_YMin(box), 1e-9) AS size\n\
            FROM (SELECT ST_Extent_Agg($1) AS box FROM $2)"; search.candidates.columns[&space.candidate], search.candidates.from);
        let extent = self.table_of(extent, "extent", "Find the square that holds the candidates");
        let mut slim = Search { wanted: Live::from([search.candidates.row_id()]), ..search.clone() };
        let (mut candidates, candidate) =
            self.anchored(&search.candidates, space.candidate, &extent, &slim.needed());
        let (mut rows, row) = self.anchored(&search.rows, space.row, &extent, &slim.needed());
        let strips =
            (!search.equal.is_empty()).then(|| self.strips(search, &extent, &mut rows, &mut candidates));
        let along: Vec<_> = strips.map(|strips| strips.shift).into_iter().chain([candidate.place]).collect();
        let mut query = Query::all(&candidates);
        query.clause(sql!("ORDER BY $1"; Sql::list(&along)));
        let candidates = self.finish(query, "in_order");
        slim.candidates = self.store(candidates, "on_curve", "Sort the candidates along a Hilbert curve");
        if search.others.is_empty() {
            self.thin_crowds(&slim.candidates, &along, space.candidate, k);
        } else {
            rows = self.store(rows, "placed", "Place the rows on the curve");
        }
        (Layout { search: slim, row, candidate, strips }, rows)
    }

    /// `extent` has the corner `x`, `y` and the `size` of a square around the candidates.
    fn anchored(&mut self, rows: &Rows, shape: ColumnId, extent: &Sql, carried: &Live) -> (Rows, Anchor) {
        let (anchor, point) = (self.new_anchor(), self.helper("point", Type::Geometry));
        let mut query = Query::of(rows, "r");
        query.keep(carried.iter().copied().chain([shape]));
        query.filter(sql!("NOT ST_IsEmpty($shape)"; shape));
        let on_shape = sql!("CASE WHEN ST_GeometryType($shape) = 'POINT' THEN $shape ELSE ST_PointOnSurface($shape) END"; shape);
        query.add(point, if self.is_point(shape) { shape.into() } else { on_shape });
        let pointed = self.finish(query, "pointed");

        // Two levels of curve, so that far outliers cannot squeeze a dense cluster into one cell.
        let cell = |place: &'static str| sql!("ST_Hilbert($place, ST_Extent(ST_MakeEnvelope(0, 0, 65535, 65535)))::ubigint"; place);
        let (coarse, fine) =
            (cell("floor(v_u), floor(v_v)"), cell("(v_u - floor(v_u)) * 65535, (v_v - floor(v_v)) * 65535"));
        let curve =
            self.routine("curve_place", &sql!("(v_u, v_v) AS\n  $coarse << 32\n  | $fine"; coarse, fine));
        let mut query = Query::of(&pointed, "r");
        query.join_sql(sql!("CROSS JOIN $extent AS e"; extent));
        query.keep(pointed.ids().into_iter().filter(|id| *id != point));
        let across = ["X", "Y"].map(
            |axis| sql!("least(greatest((ST_$axis($point) - e.$axis) / e.size, 0), 1) * 65535"; axis, point),
        );
        query.add(anchor.place, sql!("$curve($1)"; Sql::list(&across), curve));
        query.add(anchor.x, sql!("ST_X($point)"; point));
        query.add(anchor.y, sql!("ST_Y($point)"; point));
        (self.finish(query, "anchored"), anchor)
    }

    /// Gives both sides the strip of their class. A row whose class has no candidate is left out.
    fn strips(&mut self, search: &Search, extent: &Sql, rows: &mut Rows, candidates: &mut Rows) -> Strips {
        let (shift, candidate_box) = (self.helper("strip", Type::Float), self.helper("box", Type::Geometry));
        let mut query = Query::of(&search.candidates, "r");
        query.keep(search.candidate_keys());
        query.add(shift, sql!("row_number() OVER () * 3 * (SELECT size FROM $extent)"; extent));
        query.clause(sql!("GROUP BY $1"; Sql::list(search.candidate_keys())));
        query.order.clear();
        let classes = self.finish(query, "distinct_keys");
        let classes = self.store(classes, "classes", "Give each value of the equality a strip of its own");
        for (side, is_candidate) in [(rows, false), (candidates, true)] {
            let same = search.equal.iter().map(
                |(row, key)| sql!("s.$1 = $2"; classes.columns[key], if is_candidate { key } else { row }),
            );
            let mut query = Query::all(side);
            query.join("JOIN", &classes, "s", Sql::join(same, " AND "));
            query.keep([shift]);
            if is_candidate {
                query.add(
                    candidate_box,
                    sql!("ST_Translate(ST_Expand($1, 0), $shift, 0)"; search.space().candidate, shift),
                );
            }
            *side = self.finish(query, "in_strips");
        }
        Strips { shift, candidate_box }
    }

    /// Of candidates with one geometry only the k first can match, and each would meet every row near it.
    fn thin_crowds(&mut self, candidates: &Rows, keys: &[ColumnId], geometry: ColumnId, k: u32) {
        let (table, columns) = (&candidates.from, &candidates.columns);
        let (keys, row, shape) = (
            Sql::list(keys.iter().map(|id| &columns[id])),
            &columns[&candidates.row_id()],
            &columns[&geometry],
        );
        let statement = sql!("DELETE FROM $table WHERE $row IN (\n  SELECT $row FROM $table\n  \
            SEMI JOIN (SELECT $keys FROM $table GROUP BY ALL HAVING count(*) > $k) USING ($keys)\n  \
            QUALIFY row_number() OVER (PARTITION BY $keys, $shape ORDER BY $row) > $k\n)"; table, row, keys, k, shape);
        self.execute(format!("Of candidates at one spot, only the first {k} can match"), statement);
    }

    /// The rows, with a column for a distance that holds at least their `neighbours` nearest, or all.
    fn bounded(
        &mut self,
        layout: &Layout,
        rows: &Rows,
        nearest: Nearest,
        neighbours: Option<u32>,
        tightens: bool,
    ) -> (Rows, ColumnId) {
        let (space, reach, mut query) =
            (layout.search.space(), self.helper("reach", Type::Float), Query::of(rows, "r"));
        let ceiling = self.number(nearest.limit.map_or(f64::INFINITY, |limit| space.inclusive(limit)));
        let bound = neighbours.map(|neighbours| self.bound(layout, &mut query, rows, neighbours));
        query.add(
            reach,
            bound.map_or(
                ceiling.clone(),
                |bound| sql!("least($1, $ceiling)"; self.with_slack(bound, space), ceiling),
            ),
        );
        let anchor = [layout.row.x, layout.row.y, layout.row.place];
        query.keep(rows.ids().into_iter().filter(|id| tightens || !anchor.contains(id)));
        let reaching = self.finish(query, "reaching");
        let reaching =
            self.store(reaching, "reach", "Bound each row's distance by its neighbours on the curve");
        (if tightens { self.tightened(layout, &reaching, reach) } else { reaching }, reach)
    }

    /// Each row's k nearest within its reach that meet the conditions. Those in a crowd `walk` for so many
    /// neighbours, down so many levels.
    fn round(
        &mut self,
        layout: &Layout,
        rows: &Rows,
        reach: ColumnId,
        nearest: Nearest,
        walk: Option<(u32, u32)>,
    ) -> Rows {
        let Layout { search, strips, .. } = layout;
        let mut bounded = self.those_where(rows, sql!("$reach < 'infinity'::float8"; reach), "bounded");
        let crowded = walk
            .map(|(neighbours, levels)| self.crowded_pairs(search, &mut bounded, reach, neighbours, levels));
        let mut parts = vec![self.within_reach(search, &bounded, reach, *strips)];
        parts.extend(crowded);
        if nearest.limit.is_none() {
            // Rows that have too few candidates for a bound meet all of them.
            let unbounded = self.those_where(rows, sql!("$reach = 'infinity'::float8"; reach), "unbounded");
            let mut query =
                Query::of(&self.store(unbounded, "far", "Find the rows that the curve gives no bound"), ROW);
            match strips {
                Some(strips) => query.join_by("JOIN", &search.candidates, CANDIDATE, strips.shift),
                None => query.join("CROSS JOIN", &search.candidates, CANDIDATE, None),
            }
            parts.push(self.no_farther(query, search, reach));
        }
        let (pairs, space) = (self.union(&parts, "in_reach"), search.space());
        let pairs = search.owned(self.by_distance(&pairs, space));
        self.first_pairs(pairs, nearest.k, &Live::from([search.candidates.row_id(), space.distance])).rows
    }
}
