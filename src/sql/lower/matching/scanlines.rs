//! Spatial predicates against big polygons, for an engine that reads a whole polygon for every test.
//!
//! Each polygon is drawn in level bands. Along a band, stretches near an edge alternate with gaps, which
//! lie wholly inside or outside. Only a shape whose box meets such a stretch is tested against the polygon.

use super::super::Lowering;
use super::super::query::{Query, Rows};
use super::{CANDIDATE, ROW, Search};
use crate::catalog::Shape;
use crate::ir::{ColumnId, Predicate};
use crate::types::Type;

/// A polygon with no more vertices is tested as it is.
const MOST_VERTICES: u32 = 100;

/// Drawing a polygon costs about as much as testing this many shapes against it.
const SHAPES_PER_POLYGON: u64 = 100;

/// With fewer shapes than this, a plain join is over before the drawing would be.
const FEWEST_SHAPES: u64 = 2_000;

/// In the units of any CRS, more than rounding can move an edge.
const MARGIN: &str = "1e-6";

/// One side of the search, and its geometry.
type Located<'r> = (&'r Rows, ColumnId);

impl Lowering<'_> {
    /// Takes the big polygons out of `search`, and returns a query over both sides of their pairs.
    pub(super) fn pairs_by_scanlines(&mut self, search: &mut Search, predicate: Predicate) -> Option<Query> {
        let space = search.space();
        let may_be_polygons = |id| matches!(self.shapes.get(&id), None | Some(Shape::Polygons));
        let rows_hold = match predicate {
            Predicate::Contains => true,
            Predicate::Inside => false,
            Predicate::Intersects if !may_be_polygons(space.candidate) => true,
            Predicate::Intersects => {
                may_be_polygons(space.row)
                    && search.rows.estimate.zip(search.candidates.estimate).is_some_and(|(a, b)| a < b)
            }
        };
        let (rows, candidates) = (search.rows.clone(), search.candidates.clone());
        let (polygons, shapes): (Located, Located) = match rows_hold {
            true => ((&rows, space.row), (&candidates, space.candidate)),
            false => ((&candidates, space.candidate), (&rows, space.row)),
        };
        if !may_be_polygons(polygons.1) || shapes.0.estimate.is_some_and(|count| count < FEWEST_SHAPES) {
            return None;
        }

        let frames = self.frames(polygons, shapes);
        let stretches = self.stretches(polygons, &frames);
        let small = format!("NOT IN (SELECT polygon FROM {frames})");
        let small = self.where_row(polygons.0, polygons.0.row_id(), &small, "small");
        let small = self.store(small, "small_polygons", "Leave the others whole");
        *(if rows_hold { &mut search.rows } else { &mut search.candidates }) = small;

        let is_clear = self.helper("clear", Type::Bool);
        let touching = self.touching(shapes, polygons.0.row_id(), &frames, &stretches, is_clear);
        let ids = [rows.row_id(), candidates.row_id()];
        // A join may copy a polygon for each of its pairs, so polygons are joined last, and to few pairs.
        let parts = [true, false].map(|clear| {
            let mut query = Query::of(&touching, "p");
            query.keep(ids);
            if clear {
                query.filter(query.sql(is_clear));
                return self.finish(query, "clear");
            }
            query.filter(format!("NOT {}", query.sql(is_clear)));
            query.join_by("JOIN", shapes.0, "s", shapes.0.row_id());
            query.keep([shapes.1]);
            let unclear = self.finish(query, "with_shapes");
            query = Query::of(&self.store(unclear, "unclear", "Fetch the shapes that are near an edge"), "p");
            query.keep(ids);
            query.join_by("JOIN", polygons.0, "g", polygons.0.row_id());
            query.filter(self.holds(predicate, &query, space));
            self.finish(query, "retested")
        });
        let mut query = Query::of(&self.union(&parts, "passing"), "p");
        let mut needed = search.needed();
        if needed.contains(&space.overlap) {
            needed.extend([space.own.0, space.own.1]);
        }
        for (side, alias) in [(&rows, ROW), (&candidates, CANDIDATE)] {
            if needed.iter().any(|id| side.has(*id)) {
                query.join_by("JOIN", side, alias, side.row_id());
            }
        }
        Some(query)
    }

    /// A table of each big `polygon`, with its `box` and the `height` of its bands. That is at least twice
    /// its mean edge and half the mean shape, so that neither edges nor shapes meet many bands.
    fn frames(&mut self, (polygons, polygon): Located, (shapes, shape): Located) -> String {
        let (id, whole) = (&polygons.columns[&polygons.row_id()], &polygons.columns[&polygon]);
        let mut heights = vec![format!("2 * ST_Perimeter({whole}) / ST_NPoints({whole})"), MARGIN.to_owned()];
        if !self.is_point(shape) {
            let shape = &shapes.columns[&shape];
            heights
                .push(format!("(SELECT avg(ST_YMax({shape}) - ST_YMin({shape})) / 2 FROM {})", shapes.from));
        }
        let (table, create) = self.new_table("frames");
        let statement = format!(
            "{create} AS
SELECT {id} AS polygon, ST_Expand({whole}, {MARGIN}) AS box,
  greatest({heights}) AS height
FROM {polygons}
WHERE ST_NPoints({whole}) > {MOST_VERTICES} AND ST_GeometryType({whole}) IN ('POLYGON', 'MULTIPOLYGON')
QUALIFY (SELECT count(*) FROM {shapes}) > {SHAPES_PER_POLYGON} * count(*) OVER ()",
            heights = heights.join(",\n    "),
            polygons = polygons.from,
            shapes = shapes.from,
        );
        self.execute("Find the big polygons", statement);
        table
    }

    /// A table of the stretches of each `polygon` and `band`, from `west` to `east`. The gap after one
    /// is inside if an odd number of edges so far cross the band's middle, and then it runs on to `until`.
    fn stretches(&mut self, (polygons, polygon): Located, frames: &str) -> String {
        let (id, whole) = (&polygons.columns[&polygons.row_id()], &polygons.columns[&polygon]);
        let x_at = |y: &str| format!("a.x + (b.x - a.x) * greatest(0, least(1, ({y} - a.y) / (b.y - a.y)))");
        let (table, create) = self.new_table("stretches");
        let statement = format!(
            "{create} AS
WITH rings AS (
  SELECT polygon, height, unnest(ST_Force2D(part.geom)::POLYGON_2D) AS ring
  FROM (
    SELECT f.polygon, f.height, unnest(ST_Dump(r.{whole})) AS part
    FROM {frames} AS f JOIN {polygons} AS r ON r.{id} = f.polygon)
), edges AS (
  SELECT polygon, height, unnest(ring[:-2]) AS a, unnest(ring[2:]) AS b FROM rings
), in_bands AS (
  SELECT *, unnest(generate_series(
    floor((least(a.y, b.y) - {MARGIN}) / height)::bigint, floor((greatest(a.y, b.y) + {MARGIN}) / height)::bigint)) AS band
  FROM edges
), clipped AS (
  SELECT polygon, height, band,
    {low} AS x1,
    {high} AS x2,
    (a.y > (band + 0.5) * height) <> (b.y > (band + 0.5) * height) AS crosses
  FROM in_bands
), merged AS (
  SELECT polygon, band, min(least(x1, x2)) - {MARGIN} AS low, max(greatest(x1, x2)) + {MARGIN} AS high,
    bit_xor(crosses::int) AS crossings
  FROM clipped GROUP BY polygon, band, floor(least(x1, x2) / height / 8)
)
SELECT polygon, band, low AS west, max(high) OVER so_far AS east,
  least(lead(low) OVER so_far, CASE WHEN bit_xor(crossings) OVER so_far = 0 THEN east END) AS until
FROM merged
WINDOW so_far AS (PARTITION BY polygon, band ORDER BY low ROWS UNBOUNDED PRECEDING)",
            polygons = polygons.from,
            low = x_at(&format!("band * height - {MARGIN}")),
            high = x_at(&format!("(band + 1) * height + {MARGIN}")),
        );
        self.execute(
            "Find where each band of a big polygon is near an edge, and where it is inside",
            statement,
        );
        table
    }

    /// The shapes and polygons that may meet. A shape `is_clear` if all of its box lies inside.
    fn touching(
        &mut self,
        (shapes, shape): Located,
        polygon: ColumnId,
        frames: &str,
        stretches: &str,
        is_clear: ColumnId,
    ) -> Rows {
        let [band, west, east] = [("band", Type::Int), ("west", Type::Float), ("east", Type::Float)]
            .map(|(name, ty)| self.helper(name, ty));
        let mut query = Query::of(shapes, "s");
        let geometry = query.sql(shape);
        query.join_text(format!("JOIN {frames} AS f ON ST_Intersects_Extent({geometry}, f.box)"));
        query.hazards.spatial_join = true;
        query.add(polygon, "f.polygon");
        let band_of = |y: String| format!("floor({y} / f.height)::bigint");
        let is_point = self.is_point(shape);
        if is_point {
            query.add(band, band_of(format!("ST_Y({geometry})")));
            query.add(west, format!("ST_X({geometry})"));
        } else {
            let south = band_of(format!("greatest(ST_YMin({geometry}), ST_YMin(f.box))"));
            let north = band_of(format!("least(ST_YMax({geometry}), ST_YMax(f.box))"));
            query.add(band, format!("unnest(generate_series({south},\n    {north}))"));
            query.add(west, format!("ST_XMin({geometry})"));
            query.add(east, format!("ST_XMax({geometry})"));
        }
        let mut query = Query::of(&self.finish(query, "in_frames"), "r");
        let [owner, band, west, east] =
            [polygon, band, west, if is_point { west } else { east }].map(|id| query.sql(id));
        query.join_text(format!(
            "JOIN {stretches} AS t ON t.polygon = {owner} AND t.band = {band}\n  \
             AND {east} >= t.west AND {west} < t.until"
        ));
        query.keep([polygon]);
        // A point meets one stretch at most. A box that meets no edge is all on one side.
        let in_gap = format!("{west} > t.east");
        if is_point {
            query.add(is_clear, in_gap);
        } else {
            query.add(is_clear, format!("bool_and({in_gap})"));
            query.clause(format!("GROUP BY {}, {owner}", query.sql(shapes.row_id())));
        }
        let touching = self.finish(query, "touching");
        self.store(touching, "touching", "Place each shape inside a big polygon, or near its edge")
    }
}
