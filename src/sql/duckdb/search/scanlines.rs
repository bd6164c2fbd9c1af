//! Spatial predicates against big polygons, each of which DuckDB reads whole for every test.
//!
//! Each polygon is drawn in level bands. Along a band, stretches near an edge alternate with gaps, which
//! lie wholly inside or outside. Only a shape whose box meets such a stretch is tested against the polygon.

use crate::ir::{ColumnId, Predicate};
use crate::plan::Side;
use crate::sql::lower::matching::Search;
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

/// In the units of any CRS, more than rounding can move an edge.
const MARGIN: &str = "1e-6";

/// One side of the search, and its geometry.
type Located<'r> = (&'r Rows, ColumnId);

impl Lowering<'_> {
    /// Takes the big polygons out of the side that is `drawn`, and returns a query over both sides of their pairs.
    pub(super) fn pairs_by_scanlines(
        &mut self,
        search: &mut Search,
        predicate: Predicate,
        drawn: Side,
    ) -> Query {
        let whole = search.clone();
        let (polygons, shapes) =
            (whole.side(drawn), whole.side(if drawn == Side::Rows { Side::Candidates } else { Side::Rows }));
        let (frames, polygon) = (self.frames(polygons, shapes), polygons.0.row_id());
        let stretches = self.stretches(polygons, &frames);
        let small = self.those_where(
            polygons.0,
            sql!("$polygon NOT IN (SELECT polygon FROM $frames)"; polygon, frames),
            "small",
        );
        *search.side_mut(drawn) = self.store(small, "small_polygons", "Leave the others whole");

        let (touching, is_clear) = self.touching(shapes, polygon, &frames, &stretches);
        let [clear, mut unclear] = ["", "NOT "].map(|not| {
            let mut query = Query::of(&touching, "p");
            query.keep([polygon, shapes.0.row_id()]);
            query.filter(sql!("$not$is_clear"; not, is_clear));
            query
        });
        // A join may copy a polygon for each of its pairs, so polygons are joined last, and to few pairs.
        unclear.join_by("JOIN", shapes.0, "s", shapes.0.row_id());
        unclear.keep([shapes.1]);
        let unclear = self.finish(unclear, "with_shapes");
        let mut query =
            Query::of(&self.store(unclear, "unclear", "Fetch the shapes that are near an edge"), "p");
        query.keep([polygon]);
        query.join_by("JOIN", polygons.0, "g", polygon);
        query.filter(self.holds(predicate, whole.space()));
        let parts = [self.finish(clear, "clear"), self.finish(query, "retested")];
        whole.fetch(&self.union(&parts, "passing"), &whole.needed())
    }

    /// A table of each big `polygon`, with its `box` and the `height` of its bands. That is at least twice
    /// its mean edge and half the mean shape, so that neither edges nor shapes meet many bands.
    fn frames(&mut self, (polygons, polygon): Located, (shapes, shape): Located) -> Sql {
        let (id, whole, tuning) =
            (&polygons.columns[&polygons.row_id()], &polygons.columns[&polygon], self.plan.settings.tuning);
        let half_shape = (!self.is_point(shape))
            .then(|| sql!(",\n    (SELECT avg(ST_YMax($1) - ST_YMin($1)) / 2 FROM $2)"; shapes.columns[&shape], shapes.from));
        let select = sql!(
            "SELECT $id AS polygon, ST_Expand($whole, $MARGIN) AS box,
  greatest(2 * ST_Perimeter($whole) / ST_NPoints($whole), $MARGIN$half_shape) AS height
FROM $1
WHERE ST_NPoints($whole) > $3 AND ST_GeometryType($whole) IN ('POLYGON', 'MULTIPOLYGON')
QUALIFY (SELECT count(*) FROM $2) > $4 * count(*) OVER ()";
            polygons.from, shapes.from, tuning.plain_polygon, tuning.shapes_per_polygon, id, whole, MARGIN, half_shape);
        self.table_of(select, "frames", "Find the big polygons")
    }

    /// A table of the stretches of each `polygon` and `band`, from `west` to `east`. The gap after one
    /// is inside if an odd number of edges so far cross the band's middle, and then it runs on to `until`.
    fn stretches(&mut self, (polygons, polygon): Located, frames: &Sql) -> Sql {
        let (id, whole) = (&polygons.columns[&polygons.row_id()], &polygons.columns[&polygon]);
        let [low, high] = ["band * height -", "(band + 1) * height +"]
            .map(|y| sql!("a.x + (b.x - a.x) * greatest(0, least(1, ($y $MARGIN - a.y) / (b.y - a.y)))"; y, MARGIN));
        let select = sql!(
            "WITH rings AS (
  SELECT polygon, height, unnest(ST_Force2D(part.geom)::POLYGON_2D) AS ring
  FROM (
    SELECT f.polygon, f.height, unnest(ST_Dump(r.$whole)) AS part
    FROM $frames AS f JOIN $1 AS r ON r.$id = f.polygon)
), edges AS (
  SELECT polygon, height, unnest(ring[:-2]) AS a, unnest(ring[2:]) AS b FROM rings
), in_bands AS (
  SELECT *, unnest(generate_series(
    floor((least(a.y, b.y) - $MARGIN) / height)::bigint, floor((greatest(a.y, b.y) + $MARGIN) / height)::bigint)) AS band
  FROM edges
), clipped AS (
  SELECT polygon, height, band,
    $low AS x1,
    $high AS x2,
    (a.y > (band + 0.5) * height) <> (b.y > (band + 0.5) * height) AS crosses
  FROM in_bands
), merged AS (
  SELECT polygon, band, min(least(x1, x2)) - $MARGIN AS low, max(greatest(x1, x2)) + $MARGIN AS high,
    bit_xor(crosses::int) AS crossings
  FROM clipped GROUP BY polygon, band, floor(least(x1, x2) / height / 8)
)
SELECT polygon, band, low AS west, max(high) OVER so_far AS east,
  least(lead(low) OVER so_far, CASE WHEN bit_xor(crossings) OVER so_far = 0 THEN east END) AS until
FROM merged
WINDOW so_far AS (PARTITION BY polygon, band ORDER BY low ROWS UNBOUNDED PRECEDING)";
            polygons.from, whole, frames, id, MARGIN, low, high);
        self.table_of(
            select,
            "stretches",
            "Find where each band of a big polygon is near an edge, and where it is inside",
        )
    }

    /// The shapes and polygons that may meet, and a column for whether all of the shape's box lies inside.
    fn touching(
        &mut self,
        (shapes, shape): Located,
        polygon: ColumnId,
        frames: &Sql,
        stretches: &Sql,
    ) -> (Rows, ColumnId) {
        let [band, west, east, is_clear] =
            [("band", Type::Int), ("west", Type::Float), ("east", Type::Float), ("clear", Type::Bool)]
                .map(|(name, ty)| self.helper(name, ty));
        let (mut query, is_point) = (Query::of(shapes, "s"), self.is_point(shape));
        query.join_sql(sql!("JOIN $frames AS f ON ST_Intersects_Extent($shape, f.box)"; frames, shape));
        query.hazards.spatial_join = true;
        query.add(polygon, "f.polygon");
        if is_point {
            query.add(band, sql!("floor(ST_Y($shape) / f.height)::bigint"; shape));
            query.add(west, sql!("ST_X($shape)"; shape));
        } else {
            query.add(band, sql!("unnest(generate_series(floor(greatest(ST_YMin($shape), ST_YMin(f.box)) / f.height)::bigint,\n    \
                floor(least(ST_YMax($shape), ST_YMax(f.box)) / f.height)::bigint))"; shape));
            query.add(west, sql!("ST_XMin($shape)"; shape));
            query.add(east, sql!("ST_XMax($shape)"; shape));
        }
        let mut query = Query::of(&self.finish(query, "in_frames"), "r");
        query.join_sql(sql!("JOIN $stretches AS t ON t.polygon = $polygon AND t.band = $band\n  AND $1 >= t.west AND $west < t.until";
            if is_point { west } else { east }, stretches, polygon, band, west));
        query.keep([polygon]);
        // A point meets one stretch at most. A box that meets no edge is all on one side.
        if is_point {
            query.add(is_clear, sql!("$west > t.east"; west));
        } else {
            query.add(is_clear, sql!("bool_and($west > t.east)"; west));
            query.clause(sql!("GROUP BY $1, $polygon"; shapes.row_id(), polygon));
        }
        let touching = self.finish(query, "touching");
        (
            self.store(touching, "touching", "Place each shape inside a big polygon, or near its edge"),
            is_clear,
        )
    }
}
