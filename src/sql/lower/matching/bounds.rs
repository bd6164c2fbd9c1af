//! Upper bounds on a row's distance to its k-th nearest candidate, from the candidates' anchors.

use super::super::Lowering;
use super::super::query::{Query, Rows};
use super::super::spheroid::LONGEST_DEGREE;
use super::hilbert_knn::{Anchor, Layout};
use super::space::Space;
use crate::catalog::Shape;
use crate::ir::ColumnId;
use crate::types::Type;

/// For a greater k, a row looks at the boxes of runs of candidates, so that its work stays constant.
const MOST_RUNS: u32 = 6;

/// How many candidates make a run, and how many runs hold that many `neighbours`.
pub fn runs_for(neighbours: u32) -> (u32, i32) {
    let run = neighbours.div_ceil(MOST_RUNS);
    (run, neighbours.div_ceil(run) as i32)
}

impl Lowering<'_> {
    /// Joins the curve to `query`, and returns SQL for a distance within which the row has that many
    /// `neighbours`. It is NULL where the curve shows too few.
    pub(super) fn bound(
        &mut self,
        layout: &Layout,
        query: &mut Query,
        rows: &Rows,
        neighbours: u32,
    ) -> String {
        let (run, runs) = runs_for(neighbours);
        let offsets: Vec<i32> = (-runs..=runs + 1).collect();
        let curve = self.curve(layout, rows, run, &offsets);
        let strip = layout
            .strips
            .map_or(String::new(), |strips| format!("n.strip = {} AND ", query.sql(strips.shift)));
        query.join_text(format!(
            "ASOF LEFT JOIN {curve} AS n ON {strip}{} >= n.place",
            query.sql(layout.row.place)
        ));

        self.row_to_anchors(layout, query, offsets.len(), (run, runs))
    }

    /// The rows, with their `reach` cut back to the nearest anchor in their box. The curve bounds a row
    /// poorly where candidates lie along lines, and this pass costs far less than measuring them all.
    pub(super) fn tightened(&mut self, layout: &Layout, rows: &Rows, reach: ColumnId) -> Rows {
        let (space, candidates) = (layout.search.space(), &layout.search.candidates);
        let [x, y] = [layout.candidate.x, layout.candidate.y].map(|id| &candidates.columns[&id]);
        let mut query = Query::of(rows, "r");
        let area = self.search_box(space, &query.sql(space.row), query.sql(reach));
        query.join_text(format!(
            "JOIN (SELECT {x} AS x0, {y} AS y0 FROM {}) AS n\n  ON ST_Intersects_Extent({area}, ST_Point(n.x0, n.y0))",
            candidates.from
        ));
        query.hazards.spatial_join = true;
        let nearest = self.helper("nearest", Type::Float);
        let bound = format!("min({})", self.row_to_anchors(layout, &query, 1, (1, 1)));
        query.add(nearest, self.with_slack(&bound, space));
        query.clause(format!("GROUP BY {}", query.sql(rows.row_id())));
        let anchors = self.finish(query, "to_anchors");
        let anchors = self.store(anchors, "nearest_anchor", "Find the nearest anchor in each row's box");

        let mut query = Query::of(rows, "r");
        query.join_by("LEFT JOIN", &anchors, "a", rows.row_id());
        query.add(reach, format!("least({}, {})", query.sql(reach), query.sql(nearest)));
        query.keep(rows.ids());
        let tightened = self.finish(query, "tightened");
        self.store(tightened, "reach", "")
    }

    /// Generous with rounding: a candidate that ties with the k-th must be found.
    pub(super) fn with_slack(&self, bound: &str, space: Space) -> String {
        format!("{bound} * 1.000000001 + {}", self.number(2.0 * space.grain))
    }

    /// SQL for a distance within which `runs` of the `count` runs of candidates in `n` lie.
    fn row_to_anchors(
        &mut self,
        layout: &Layout,
        query: &Query,
        count: usize,
        (run, runs): (u32, i32),
    ) -> String {
        let space = layout.search.space();
        let (x, y) = (query.sql(layout.row.x), query.sql(layout.row.y));
        let square = match space.is_spheroid() {
            // The length of the straight line in degrees, with each degree at its longest.
            true => self.routine(
                "ground_square",
                "(v_dx, v_dy, v_y) AS power(v_dx * cos(radians(greatest(abs(v_y) - v_dy, 0))), 2) + v_dy * v_dy",
            ),
            false => self.routine("square", "(v_dx, v_dy) AS v_dx * v_dx + v_dy * v_dy"),
        };
        let latitude = if space.is_spheroid() { format!(", {y}") } else { String::new() };
        let squares = (0..count).map(|index| {
            let apart = |own: &str, axis: &str| match run {
                1 => format!("abs({own} - n.{axis}{index})"),
                _ => format!("abs({own} - n.{axis}{index}) + n.half_{axis}{index}"),
            };
            format!("{square}({}, {}{latitude})", apart(&x, "x"), apart(&y, "y"))
        });
        let unit = if space.is_spheroid() { LONGEST_DEGREE } else { space.unit() };
        let from_anchor = self.scaled(format!("sqrt({})", kth(squares.collect(), runs)), unit);
        if run > 1 || self.is_point(space.row) {
            return from_anchor;
        }
        let row = query.sql(space.row);
        let from_shape = self.shape_to_anchors(&row, space, count, runs);
        match self.shapes.get(&space.row) {
            Some(Shape::Lines | Shape::Polygons) => from_shape,
            _ => format!("CASE WHEN ST_NPoints({row}) = 1 THEN {from_anchor}\n  ELSE {from_shape} END"),
        }
    }

    /// The same from a line or polygon, which can be much nearer to a neighbour than its anchor is.
    fn shape_to_anchors(&self, row: &str, space: Space, count: usize, k: i32) -> String {
        let nearest = |row: &str, squeeze: &str| {
            let distance = |n| format!("ST_Distance({row}, ST_Point(n.x{n}{squeeze}, n.y{n}))");
            kth((0..count).map(distance).collect(), k)
        };
        if !space.is_spheroid() {
            return self.scaled(nearest(row, ""), space.unit());
        }
        // Degrees are flattened at the row's side nearest the equator, and grow on the way from there.
        let flat = nearest("v_row", " * v_squeeze");
        let flat = format!("[{flat}\n    FOR v_row IN [ST_Scale({row}, v_squeeze, 1)]]");
        let low = format!("greatest(ST_YMin({row}), -ST_YMax({row}), 0)");
        let metres = format!(
            "[v_flat * {LONGEST_DEGREE} * greatest(1, cos(radians(greatest({low} - v_flat, 0))) / v_squeeze)\n    \
             FOR v_flat IN {flat}][1]"
        );
        format!("[{metres}\n    FOR v_squeeze IN [greatest(cos(radians({low})), 0.01)]][1]")
    }

    /// A table of the places on the curve, each with the runs of candidates at `offsets` from it.
    fn curve(&mut self, layout: &Layout, rows: &Rows, run: u32, offsets: &[i32]) -> String {
        let candidates = &layout.search.candidates;
        let Anchor { x, y, place } = layout.candidate;
        let [x, y, place] = [x, y, place].map(|id| &candidates.columns[&id]);
        let strip = layout.strips.map_or("0", |strips| &candidates.columns[&strips.shift]);
        let partition = if layout.strips.is_some() { "PARTITION BY strip " } else { "" };
        let mut points =
            format!("SELECT {strip} AS strip, {place} AS place, {x} AS x, {y} AS y FROM {}", candidates.from);
        if rows.with.is_empty() {
            points += &format!(" WHERE EXISTS (FROM {})", rows.from);
        }
        let mut fields = vec!["x", "y"];
        if run > 1 {
            fields.extend(["half_x", "half_y"]);
            let middle = |axis: &str| {
                format!(
                    "(min({axis}) + max({axis})) / 2 AS {axis}, (max({axis}) - min({axis})) / 2 AS half_{axis}"
                )
            };
            points = format!(
                "SELECT strip, min(place) AS place, {}, {}\n  \
                 FROM (SELECT *, (row_number() OVER ({partition}ORDER BY place) - 1) // {run} AS run FROM ({points}))\n  \
                 GROUP BY strip, run HAVING count(*) = {run}",
                middle("x"),
                middle("y")
            );
        }
        let around = offsets.iter().enumerate().map(|(index, offset)| {
            let field = |field: &&str| match offset {
                0 => format!("{field} AS {field}{index}"),
                ..0 => format!("lag({field}, {}) OVER along AS {field}{index}", -offset),
                _ => format!("lead({field}, {offset}) OVER along AS {field}{index}"),
            };
            fields.iter().map(field).collect::<Vec<_>>().join(", ")
        });
        // The candidates are stored in order, and the bound holds in any order: no need to sort again.
        let along = if run == 1 && partition.is_empty() {
            String::new()
        } else {
            format!("{partition}ORDER BY place")
        };
        let (table, create) = self.new_table("curve");
        let statement = format!(
            "{create} AS\nSELECT\n  strip, CASE WHEN row_number() OVER along = 1 THEN 0 ELSE place END AS place,\n  {}\n\
             FROM (\n  {points}\n)\nWINDOW along AS ({along})",
            around.collect::<Vec<_>>().join(",\n  ")
        );
        self.execute("Note the candidates on either side of each place on the curve", statement);
        table
    }
}

/// SQL for the k-th smallest of `values`.
fn kth(values: Vec<String>, k: i32) -> String {
    match values.join(",\n    ") {
        values if k == 1 => format!("least(\n    {values})"),
        values => format!("list_sort([\n    {values}])[{k}]"),
    }
}
