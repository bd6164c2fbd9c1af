//! Nearest neighbours in [rounds](Lowering::in_rounds), on a Z-order curve and with no `ASOF` join.

use crate::ir::ColumnId;
use crate::plan::Nearest;
use crate::sql::lower::matching::{Anchor, Search, runs_for};
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    pub(super) fn nearest_on_z_curve(
        &mut self,
        search: &Search,
        Nearest { k, limit }: Nearest,
        on_boxes: bool,
    ) -> Rows {
        let space = search.space();
        let (mut candidates, anchor) = self.on_z_curve(&search.candidates, space.candidate, space.grain);
        // Of candidates with one geometry only the k first can match, and each would meet every row near it.
        if search.others.is_empty() {
            let spot = Sql::list(search.candidate_keys().into_iter().chain([space.candidate]));
            candidates = self.first_of_each(&candidates, spot, candidates.row_id().into(), k, "thinned");
        }
        let candidates = self.store(candidates, "on_curve", "Place the candidates on a Z-order curve");
        let (search, limit) =
            (&Search { candidates, ..search.clone() }, limit.map(|it| space.inclusive(it) / space.unit()));
        self.in_rounds(search, search.rows.clone(), k, |this, rows, neighbours| {
            let (mut query, reach) = (Query::all(rows), this.helper("reach", Type::Float));
            let bound = neighbours
                .map(|neighbours| this.bound_on_z_curve(search, &mut query, rows, anchor, neighbours));
            query.add(reach, bound.unwrap_or(sql!("NULL::float8")));
            let mut reaching = this.finish(query, "reaching");
            if neighbours.is_some() {
                reaching =
                    this.store(reaching, "reach", "Bound each row's distance by its neighbours on the curve");
            }
            let pairs = search.owned(this.pairs_in_reach(search, &reaching, reach, limit, on_boxes));
            this.first_pairs(
                pairs,
                k,
                &search.wanted.iter().copied().chain([search.candidates.row_id()]).collect(),
            )
            .rows
        })
    }

    /// The rows that have a geometry, each with its anchor.
    fn on_z_curve(&mut self, rows: &Rows, geometry: ColumnId, grain: f64) -> (Rows, Anchor) {
        let (anchor, point, mut query) =
            (self.new_anchor(), self.helper("point", Type::Unknown), Query::all(rows));
        let shape = sql!("@shape($geometry)"; geometry);
        query.add(
            point,
            if self.is_point(geometry) { shape } else { sql!("element_at(ST_Points($shape), 1)"; shape) },
        );
        let mut query = Query::of(&self.finish(query, "pointed"), "r");
        query.keep(rows.ids());
        query.filter(sql!("ST_X($point) IS NOT NULL"; point));
        // Cells of 10 cm, or a millionth of a degree: 31 bits of them span every possible place.
        let cell = Sql::float(grain * 1e5);
        query.add(anchor.place, sql!("@spread_cell(ST_X($point) / $cell)\n    * 2 + @spread_cell(ST_Y($point) / $cell)"; point, cell));
        query.add(anchor.x, sql!("ST_X($point)"; point));
        query.add(anchor.y, sql!("ST_Y($point)"; point));
        (self.finish(query, "anchored"), anchor)
    }

    /// Joins the curve to `query`, and returns a distance in CRS units within which the row has that many
    /// `neighbours`. It is NULL where the curve shows too few, or where comparing with all of its class costs less.
    fn bound_on_z_curve(
        &mut self,
        search: &Search,
        query: &mut Query,
        rows: &Rows,
        on: Anchor,
        neighbours: u32,
    ) -> Sql {
        let (space, candidates, equal) = (search.space(), &search.candidates, &search.equal);
        let (placed, own) = self.on_z_curve(rows, space.row, space.grain);
        query.depend_on(&placed);
        let classes = Sql::join((0..equal.len()).map(|at| sql!("class$at, "; at)), "");
        let by_class = (!equal.is_empty())
            .then(|| sql!("PARTITION BY $1 "; Sql::list((0..equal.len()).map(|at| sql!("class$at"; at)))));
        let select = |side: &Rows, keys: Vec<ColumnId>, Anchor { x, y, place }| {
            let keys = Sql::join(
                keys.iter().enumerate().map(|(at, id)| sql!("$1 AS class$at, "; side.columns[id], at)),
                "",
            );
            let [x, y, place, id] = [x, y, place, side.row_id()].map(|id| &side.columns[&id]);
            sql!("SELECT $keys$place AS place, $x AS x, $y AS y, $id AS id FROM $1"; side.from, keys, place, x, y, id)
        };
        let mut points = select(candidates, search.candidate_keys(), on);
        if !equal.is_empty() {
            points = sql!("SELECT * FROM (SELECT *, count(*) OVER ($by_class) AS size FROM ($points))\n\
                WHERE size * size > $neighbours * (SELECT count(*) FROM $1)"; candidates.from, by_class, points, neighbours);
        }
        let (run, runs) = runs_for(neighbours);
        let boxes = match run {
            1 => sql!("SELECT ${classes}place, ARRAY[x, x, y, y] AS box FROM $1"; points.nested(), classes),
            _ => sql!("SELECT ${classes}min(place) AS place, ARRAY[min(x), max(x), min(y), max(y)] AS box\n\
                FROM (SELECT *, (row_number() OVER (${by_class}ORDER BY place) - 1) / $run AS run FROM $1)\n\
                GROUP BY ${classes}run HAVING count(*) = $run"; points.nested(), classes, by_class, run),
        };
        // Sorted together, each row takes the boxes around the last place before its own.
        let marks = sql!("SELECT $classes CASE WHEN row_number() OVER along = 1 THEN -1 ELSE place END AS place,\n  \
            NULL AS x, NULL AS y, NULL AS id, array_agg(box) OVER (along ROWS BETWEEN $runs PRECEDING AND $1 FOLLOWING) AS near\n\
            FROM $2\nWINDOW along AS (${by_class}ORDER BY place)\nUNION ALL\nSELECT *, NULL FROM ($3)";
            runs + 1, boxes.nested(), select(&placed, equal.iter().map(|keys| keys.0).collect(), own), classes, runs, by_class);
        let bounds = sql!("SELECT id, sqrt(element_at(array_sort(transform(near, box ->\n  \
            power(greatest(x - box[1], box[2] - x), 2) + power(greatest(y - box[3], box[4] - y), 2))), $runs)) AS bound\n\
            FROM (\n  SELECT id, x, y, max_by(near, CASE WHEN id IS NULL THEN place END)\n    \
            OVER (${by_class}ORDER BY place, id NULLS FIRST ROWS UNBOUNDED PRECEDING) AS near\n  FROM $1\n)"; marks.nested(), runs, by_class);
        query.join_sql(sql!("JOIN $1 AS n ON n.id = $2"; bounds.nested(), rows.row_id()));
        // Generous with rounding: a candidate that ties with the k-th must be found.
        sql!("n.bound * 1.000000001e0 + $1"; self.number(2.0 * space.grain / space.unit()))
    }
}
