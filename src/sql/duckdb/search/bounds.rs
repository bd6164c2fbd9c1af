//! Upper bounds on a row's distance to its k-th nearest candidate, from the candidates' anchors.

use super::hilbert_knn::Layout;
use crate::catalog::Shape;
use crate::crs::LONGEST_DEGREE;
use crate::ir::ColumnId;
use crate::sql::lower::matching::{Anchor, Space, runs_for};
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    /// Joins the curve to `query`, and returns a distance within which the row has that many `neighbours`. It is
    /// NULL where the curve shows too few.
    pub(super) fn bound(&mut self, layout: &Layout, query: &mut Query, rows: &Rows, neighbours: u32) -> Sql {
        let (run, runs) = runs_for(neighbours);
        let offsets: Vec<i32> = (-runs..=runs + 1).collect();
        let (curve, strip) = (
            self.curve(layout, rows, run, &offsets),
            layout.strips.map(|it| sql!("n.strip = $1 AND "; it.shift)),
        );
        query.join_sql(
            sql!("ASOF LEFT JOIN $curve AS n ON $strip$1 >= n.place"; layout.row.place, curve, strip),
        );
        self.row_to_anchors(layout, offsets.len(), (run, runs))
    }

    /// The rows, with their `reach` cut back to the nearest anchor in their box. The curve bounds a row
    /// poorly where candidates lie along lines, and this pass costs far less than measuring them all.
    pub(super) fn tightened(&mut self, layout: &Layout, rows: &Rows, reach: ColumnId) -> Rows {
        let (space, candidates) = (layout.search.space(), &layout.search.candidates);
        let [x, y] = [layout.candidate.x, layout.candidate.y].map(|id| &candidates.columns[&id]);
        let (mut query, nearest) = (Query::of(rows, "r"), self.helper("nearest", Type::Float));
        query.join_sql(sql!("JOIN (SELECT $x AS x0, $y AS y0 FROM $1) AS n\n  ON ST_Intersects_Extent($2, ST_Point(n.x0, n.y0))";
            candidates.from, self.search_box(space.metric, space.row, reach.into()), x, y));
        query.hazards.spatial_join = true;
        let bound = sql!("min($1)"; self.row_to_anchors(layout, 1, (1, 1)));
        query.add(nearest, self.with_slack(bound, space));
        query.clause(sql!("GROUP BY $1"; rows.row_id()));
        let anchors = self.finish(query, "to_anchors");
        let anchors = self.store(anchors, "nearest_anchor", "Find the nearest anchor in each row's box");

        let mut query = Query::all(rows);
        query.join_by("LEFT JOIN", &anchors, "a", rows.row_id());
        query.add(reach, sql!("least($reach, $nearest)"; reach, nearest));
        let tightened = self.finish(query, "tightened");
        self.store(tightened, "reach", "")
    }

    /// Generous with rounding: a candidate that ties with the k-th must be found.
    pub(super) fn with_slack(&self, bound: Sql, space: Space) -> Sql {
        sql!("$bound * 1.000000001 + $1"; self.number(2.0 * space.grain), bound)
    }

    /// A distance within which `runs` of the `count` runs of candidates in `n` lie.
    fn row_to_anchors(&mut self, layout: &Layout, count: usize, (run, runs): (u32, i32)) -> Sql {
        let (space @ Space { row, .. }, Anchor { x, y, .. }) = (layout.search.space(), layout.row);
        let square = match space.is_spheroid() {
            // The length of the straight line in degrees, with each degree at its longest.
            true => self.routine("ground_square", &sql!("(v_dx, v_dy, v_y) AS power(v_dx * cos(radians(greatest(abs(v_y) - v_dy, 0))), 2) + v_dy * v_dy")),
            false => self.routine("square", &sql!("(v_dx, v_dy) AS v_dx * v_dx + v_dy * v_dy")),
        };
        let squares = (0..count).map(|index| {
            let apart = [(x, "x"), (y, "y")].map(|(own, axis)| {
                sql!("abs($own - n.$axis$index)$1"; (run > 1).then(|| sql!(" + n.half_$axis$index"; axis, index)), own, axis, index)
            });
            sql!("$square($1)"; Sql::list(apart.into_iter().chain(space.is_spheroid().then(|| y.into()))), square)
        });
        let unit = if space.is_spheroid() { LONGEST_DEGREE } else { space.unit() };
        let from_anchor = self.scaled(sql!("sqrt($1)"; kth(squares, runs)), unit);
        let from_shape = self.shape_to_anchors(space, count, runs);
        match self.geometry(row).shape {
            _ if run > 1 || self.is_point(row) => from_anchor,
            Some(Shape::Lines | Shape::Polygons) => from_shape,
            _ => {
                sql!("CASE WHEN ST_NPoints($row) = 1 THEN $from_anchor\n  ELSE $from_shape END"; row, from_anchor, from_shape)
            }
        }
    }

    /// The same from a line or polygon, which can be much nearer to a neighbour than its anchor is.
    fn shape_to_anchors(&self, space @ Space { row, .. }: Space, count: usize, k: i32) -> Sql {
        let nearest = |row: Sql, squeeze: &'static str| {
            kth(
                (0..count)
                    .map(|n| sql!("ST_Distance($row, ST_Point(n.x$n$squeeze, n.y$n))"; row, n, squeeze)),
                k,
            )
        };
        if !space.is_spheroid() {
            return self.scaled(nearest(row.into(), ""), space.unit());
        }
        // Degrees are flattened at the row's side nearest the equator, and grow on the way from there.
        let flat = sql!("[$1\n    FOR v_row IN [ST_Scale($row, v_squeeze, 1)]]"; nearest(sql!("v_row"), " * v_squeeze"), row);
        let low = sql!("greatest(ST_YMin($row), -ST_YMax($row), 0)"; row);
        sql!("[[v_flat * $LONGEST_DEGREE * greatest(1, cos(radians(greatest($low - v_flat, 0))) / v_squeeze)\n    \
            FOR v_flat IN $flat][1]\n    FOR v_squeeze IN [greatest(cos(radians($low)), 0.01)]][1]"; LONGEST_DEGREE, low, flat)
    }

    /// A table of the places on the curve, each with the runs of candidates at `offsets` from it.
    fn curve(&mut self, layout: &Layout, rows: &Rows, run: u32, offsets: &[i32]) -> Sql {
        let (candidates, Anchor { x, y, place }) = (&layout.search.candidates, layout.candidate);
        let [x, y, place] = [x, y, place].map(|id| &candidates.columns[&id]);
        let strip = layout.strips.map_or(sql!("0"), |strips| candidates.columns[&strips.shift].clone());
        let partition = if layout.strips.is_some() { "PARTITION BY strip " } else { "" };
        let if_needed = rows.with.is_empty().then(|| sql!(" WHERE EXISTS (FROM $1)"; rows.from));
        let mut points = sql!("SELECT $strip AS strip, $place AS place, $x AS x, $y AS y FROM $1$if_needed"; candidates.from, strip, place, x, y, if_needed);
        let mut fields = vec!["x", "y"];
        if run > 1 {
            fields.extend(["half_x", "half_y"]);
            let middles = ["x", "y"].map(
                |it| sql!("(min($it) + max($it)) / 2 AS $it, (max($it) - min($it)) / 2 AS half_$it"; it),
            );
            points = sql!("SELECT strip, min(place) AS place, $1\n  \
                FROM (SELECT *, (row_number() OVER (${partition}ORDER BY place) - 1) // $run AS run FROM ($points))\n  \
                GROUP BY strip, run HAVING count(*) = $run"; Sql::list(&middles), partition, run, points);
        }
        let around = offsets.iter().enumerate().map(|(index, offset)| {
            Sql::list(fields.iter().map(|field| match offset {
                0 => sql!("$field AS $field$index"; field, index),
                ..0 => sql!("lag($field, $1) OVER along AS $field$index"; -offset, field, index),
                _ => sql!("lead($field, $offset) OVER along AS $field$index"; field, offset, index),
            }))
        });
        // The candidates are stored in order, and the bound holds in any order: no need to sort again.
        let along =
            (run > 1 || layout.strips.is_some()).then(|| sql!("${partition}ORDER BY place"; partition));
        let select = sql!("SELECT\n  strip, CASE WHEN row_number() OVER along = 1 THEN 0 ELSE place END AS place,\n  $1\n\
            FROM $2\nWINDOW along AS ($along)"; Sql::join(around, ",\n  "), points.nested(), along);
        self.table_of(select, "curve", "Note the candidates on either side of each place on the curve")
    }
}

/// The k-th smallest of `values`.
fn kth(values: impl Iterator<Item = Sql>, k: i32) -> Sql {
    let values = Sql::join(values, ",\n    ");
    if k == 1 {
        sql!("least(\n    $values)"; values)
    } else {
        sql!("list_sort([\n    $values])[$k]"; values, k)
    }
}
