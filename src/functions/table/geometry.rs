//! `st_*` functions. Every geometry is in the working CRS, and they measure in its units.

use super::{function, overload};
use crate::crs::Crs;
use crate::functions::template::{Sql, built, constant, sql};
use crate::functions::{Argument, Function, Mismatch, Overload, Role, Template};
use crate::types::Engine;

pub fn functions() -> Vec<Function> {
    [constructors(), accessors(), relations(), operations()].into_iter().flatten().collect()
}

/// A template whose `@to_crs` and `@from_crs` mean the CRS that the argument `at` names.
pub fn in_crs(sql: impl Into<String>, arguments: &[Argument], at: usize) -> Result<Template, Mismatch> {
    let name = constant(arguments, at, "CRS")?;
    let unknown =
        || Mismatch::new(format!("`{name}` is not a known CRS")).at(at).help("write one such as 'EPSG:4326'");
    Ok(Template { crs: Some(Crs::parse(name).ok_or_else(unknown)?), ..Template::from(sql) })
}

/// A new geometry, which on PostGIS must be given the working SRID.
fn made(call: &str) -> Sql {
    sql(call).postgis(format!("ST_SetSRID({call}, $srid)"))
}

/// `call` where `$g` is of the type `kind`, else NULL; engines differ on the other types.
fn only(kind: &str, call: &str) -> String {
    format!("CASE WHEN @is_a($g, '{kind}') AND NOT ST_IsEmpty($g) THEN {call} END")
}

#[rustfmt::skip]
fn constructors() -> Vec<Function> {
    vec![
        function("st_point", "The point at x, y in the working CRS.").or(&["st_makepoint"])
            .form("x: float, y: float -> geometry", made("ST_Point($x, $y)").trino("ST_AsBinary(ST_Point($x, $y))"))
            .example("st_point(1, 2)", r#""POINT (1 2)""#),
        function("make_point", "The point at x, y in `crs`, or else in EPSG:4326, reprojected to the working CRS. NULL if that is not on Earth.").with_crs()
            .form("x: float, y: float -> geometry", "@from_crs(@lon_lat_point($x, $y))")
            .form("x: float, y: float, crs: text -> geometry", built(|arguments, _| {
                let template = in_crs("@from_crs(ST_Point($x, $y))", arguments, 2)?;
                let in_degrees = template.crs.as_ref().is_some_and(|crs| crs.kind == crate::crs::CrsKind::LonLat);
                Ok(if in_degrees { Template { sql: "@from_crs(@lon_lat_point($x, $y))".into(), ..template } } else { template })
            }))
            .example("x(make_point(15, 52, 'EPSG:4326'))", "500000.0"),
        function("st_makeline", "The 2D line through two points, or through the points in a list.")
            .form("a: geometry, b: geometry -> geometry",
                "CASE WHEN @is_flat_point($a) AND @is_flat_point($b) AND NOT (ST_IsEmpty($a) OR ST_IsEmpty($b)) THEN ST_MakeLine($a, $b) \
                 ELSE @line_through(@flat_points(ARRAY[$a, $b])) END")
            .form("points: geometry[] -> geometry", "@line_through(@flat_points($points))")
            .example("st_makeline(st_point(0, 0), st_point(3, 4))", r#""LINESTRING (0 0, 3 4)""#),
        function("st_makeenvelope", "The rectangle between two corners.")
            .form("xmin: float, ymin: float, xmax: float, ymax: float -> geometry", made("ST_MakeEnvelope($xmin, $ymin, $xmax, $ymax)")
                .trino("@rectangle($xmin, $ymin, $xmax, $ymax)"))
            .example("st_makeenvelope(0, 0, 2, 1)", r#""POLYGON ((0 0, 0 1, 2 1, 2 0, 0 0))""#),
        function("st_makepolygon", "The polygon inside a closed line; NULL for anything else.")
            .form("g: geometry -> geometry", only("LINESTRING", "CASE WHEN ST_IsClosed($g) AND ST_NPoints($g) >= 4 THEN ST_MakePolygon($g) END"))
            .example("st_area(st_makepolygon(st_geomfromtext('LINESTRING(0 0, 2 0, 2 2, 0 0)')))", "2.0"),
        function("st_collect", "The geometries as one, in 2D and not dissolved; NULL if there are none.")
            .form("parts: geometry[] -> geometry", "@unless_empty(ST_Collect(@flat_parts($parts)))")
            .example("st_collect([st_point(0, 0), st_point(1, 1)])", r#""MULTIPOINT (0 0, 1 1)""#),
        function("st_geomfromtext", "WKT in the working CRS, as a geometry.").or(&["st_geometryfromtext"])
            .form("wkt: text -> geometry", made("ST_GeomFromText($wkt)").trino("ST_AsBinary(ST_GeometryFromText($wkt))"))
            .example("st_geomfromtext('POINT(1 2)')", r#""POINT (1 2)""#),
        function("st_geomfromgeojson", "A GeoJSON geometry with coordinates in the working CRS, as a geometry.")
            .form("geojson: json_text -> geometry", made("ST_GeomFromGeoJSON($geojson)"))
            .example(r#"st_geomfromgeojson('{"type": "Point", "coordinates": [1, 2]}')"#, r#""POINT (1 2)""#),
        function("st_astext", "As WKT in the working CRS, with every digit.").or(&["st_aswkt"])
            .form("g: geometry -> text", "@geometry_to_text($g)")
            .role(Role::Describes)
            .example("st_astext(st_point(0.1 + 0.2, 0.00001))", r#""POINT (0.30000000000000004 1e-05)""#),
        function("st_ashexwkb", "As upper-case hexadecimal WKB in the working CRS.")
            .form("g: geometry -> text", "@geometry_to_hex($g)")
            .role(Role::Describes)
            .example("st_ashexwkb(st_point(1, 0))", r#""0101000000000000000000F03F0000000000000000""#),
        function("st_asgeojson", "As a GeoJSON geometry, with coordinates in the working CRS.")
            .form("g: geometry -> json", sql("ST_AsGeoJSON($g, 24, 0)::jsonb").duckdb("ST_AsGeoJSON($g)"))
            .role(Role::Describes)
            .example("st_asgeojson(st_point(1.5, 2.5))", r#"{"type": "Point", "coordinates": [1.5, 2.5]}"#),
    ]
}

#[rustfmt::skip]
fn accessors() -> Vec<Function> {
    let float = |name, doc, sql: Sql| function(name, doc).form("g: geometry -> float", sql);
    let int = |name, doc, sql: Sql| function(name, doc).form("g: geometry -> int", sql);
    let count = |call: &str| sql(format!("({call})::bigint"));
    let test = |name, doc, sql: Sql| function(name, doc).form("g: geometry -> bool", sql);
    let part = |name, doc, sql: String| function(name, doc).form("g: geometry -> geometry", sql);
    vec![
        float("st_x", "A point's x; NULL for anything else.", sql(only("POINT", "ST_X($g)"))
            .trino("CASE WHEN @is_a($g, 'Point') THEN ST_X(@shape($g)) END"))
            .example("st_x(st_point(1, 2))", "1.0"),
        float("st_y", "A point's y; NULL for anything else.", sql(only("POINT", "ST_Y($g)"))
            .trino("CASE WHEN @is_a($g, 'Point') THEN ST_Y(@shape($g)) END"))
            .example("st_y(st_point(1, 2))", "2.0"),
        float("st_z", "A point's z; NULL if it has none.", sql(only("POINT", "CASE WHEN ST_ZMFlag($g) >= 2 THEN ST_Z($g) END")))
            .example("st_z(st_geomfromtext('POINT Z (1 2 3)'))", "3.0"),
        float("st_xmin", "The lowest x.", sql("ST_XMin($g)").trino("ST_XMin(@shape($g))")).example("st_xmin(st_makeenvelope(1, 2, 3, 4))", "1.0"),
        float("st_ymin", "The lowest y.", sql("ST_YMin($g)").trino("ST_YMin(@shape($g))")).example("st_ymin(st_makeenvelope(1, 2, 3, 4))", "2.0"),
        float("st_xmax", "The highest x.", sql("ST_XMax($g)").trino("ST_XMax(@shape($g))")).example("st_xmax(st_makeenvelope(1, 2, 3, 4))", "3.0"),
        float("st_ymax", "The highest y.", sql("ST_YMax($g)").trino("ST_YMax(@shape($g))")).example("st_ymax(st_makeenvelope(1, 2, 3, 4))", "4.0"),
        float("st_area", "The area in CRS units; `area` gives square metres.", sql("ST_Area($g)").trino("ST_Area(@shape($g))"))
            .example("st_area(st_makeenvelope(0, 0, 2, 3))", "6.0"),
        float("st_length", "The length of lines in CRS units; `length` gives metres.", sql("ST_Length($g)")
            .trino("@line_length(@shape($g))"))
            .example("st_length(st_geomfromtext('LINESTRING(0 0, 3 4)'))", "5.0"),
        float("st_perimeter", "The perimeter of polygons in CRS units.", sql("ST_Perimeter($g)")
            .trino("@perimeter(@shape($g))"))
            .example("st_perimeter(st_makeenvelope(0, 0, 2, 3))", "10.0"),
        int("st_dimension", "0 for points, 1 for lines, 2 for polygons; NULL if empty.", count("ST_Dimension(@unless_empty($g))")
            .trino("ST_Dimension(@shape(@unless_empty($g)))::bigint"))
            .role(Role::Describes)
            .example("st_dimension(st_point(0, 0))", "0"),
        int("st_npoints", "The number of vertices.", count("ST_NPoints($g)")).or(&["st_numpoints"])
            .role(Role::Describes)
            .example("st_npoints(st_makeenvelope(0, 0, 1, 1))", "5"),
        int("st_numgeometries", "The number of parts; 0 if empty.", count("CASE WHEN ST_IsEmpty($g) THEN 0 ELSE ST_NumGeometries($g) END")
            .trino("ST_NumGeometries(@shape($g))::bigint")).or(&["st_ngeometries"])
            .role(Role::Describes)
            .example("st_numgeometries(st_geomfromtext('MULTIPOINT(0 0, 1 1)'))", "2"),
        int("st_numinteriorrings", "A polygon's number of holes; NULL for anything else.", count(&only("POLYGON", "ST_NumInteriorRings($g)"))).or(&["st_ninteriorrings"])
            .role(Role::Describes)
            .example("st_numinteriorrings(st_makeenvelope(0, 0, 1, 1))", "0"),
        test("st_isempty", "Whether it has no points.", sql("ST_IsEmpty($g)").trino("ST_IsEmpty(@shape($g))"))
            .role(Role::Describes)
            .example("st_isempty(st_buffer(st_point(0, 0), -1))", "true"),
        test("st_isvalid", "Whether it is valid by the OGC's rules.", sql("ST_IsValid($g)")).example("st_isvalid(st_point(0, 0))", "true"),
        test("st_issimple", "Whether it is free of self-crossings.", sql("ST_IsSimple($g)"))
            .example("st_issimple(st_geomfromtext('LINESTRING(0 0, 2 2, 2 0, 0 2)'))", "false"),
        test("st_isclosed", "Whether a line ends where it starts; NULL for anything else.", sql(only("LINESTRING", "ST_IsClosed($g)")))
            .role(Role::Describes)
            .example("st_isclosed(st_geomfromtext('LINESTRING(0 0, 1 1)'))", "false"),
        part("st_startpoint", "A line's first point; NULL for anything else.", "ST_StartPoint(@single_line($g))".into())
            .role(Role::Describes)
            .example("st_startpoint(st_geomfromtext('MULTILINESTRING((0 0, 3 4))'))", r#""POINT (0 0)""#),
        part("st_endpoint", "A line's last point; NULL for anything else.", "ST_EndPoint(@single_line($g))".into())
            .role(Role::Describes)
            .example("st_endpoint(st_geomfromtext('LINESTRING(0 0, 3 4)'))", r#""POINT (3 4)""#),
        function("st_pointn", "A line's `n`th point, from the end if negative.")
            .form("g: geometry, n: int -> geometry", "ST_PointN(@single_line($g), @null_if(@small($n), 0)::int)")
            .role(Role::Describes)
            .example("st_pointn(st_geomfromtext('LINESTRING(0 0, 1 1, 2 0)'), 2)", r#""POINT (1 1)""#),
        part("st_exteriorring", "A polygon's outer ring; NULL for anything else.", only("POLYGON", "ST_ExteriorRing($g)"))
            .example("st_length(st_exteriorring(st_makeenvelope(0, 0, 1, 1)))", "4.0"),
    ]
}

#[rustfmt::skip]
fn relations() -> Vec<Function> {
    let predicate = |name, doc, sql: Sql| function(name, doc).form("a: geometry, b: geometry -> bool", sql);
    let relation = |name, doc, sql| predicate(name, doc, sql).role(Role::Relates);
    vec![
        relation("st_intersects", "Whether they share any point.",
            sql("st_intersects($a, $b)").trino("ST_Intersects(@shape($a), @shape($b))"))
            .example("st_intersects(st_makeenvelope(0, 0, 2, 2), st_point(2, 2))", "true"),
        relation("st_disjoint", "Whether they share no point.",
            sql("st_disjoint($a, $b)").trino("NOT ST_Intersects(@shape($a), @shape($b))"))
            .example("st_disjoint(st_point(0, 0), st_point(2, 2))", "true"),
        relation("st_contains", "Whether `b` is in `a`, and not only on its edge.",
            sql("st_contains($a, $b)").trino("ST_Contains(@shape($a), @shape($b))"))
            .example("st_contains(st_makeenvelope(0, 0, 2, 2), st_point(2, 2))", "false"),
        relation("st_within", "Whether `a` is in `b`, and not only on its edge.",
            sql("st_within($a, $b)").trino("ST_Within(@shape($a), @shape($b))"))
            .example("st_within(st_point(1, 1), st_makeenvelope(0, 0, 2, 2))", "true"),
        relation("st_covers", "Whether `b` is in `a`, edge included.", sql("st_covers($a, $b)"))
            .example("st_covers(st_makeenvelope(0, 0, 2, 2), st_point(2, 2))", "true"),
        relation("st_coveredby", "Whether `a` is in `b`, edge included.", sql("st_coveredby($a, $b)"))
            .example("st_coveredby(st_point(2, 2), st_makeenvelope(0, 0, 2, 2))", "true"),
        relation("st_touches", "Whether they meet only at their edges.",
            sql("st_touches($a, $b)").trino("ST_Touches(@shape($a), @shape($b))"))
            .example("st_touches(st_makeenvelope(0, 0, 1, 1), st_makeenvelope(1, 0, 2, 1))", "true"),
        relation("st_crosses", "Whether one passes through the other.",
            sql("st_crosses($a, $b)").trino("ST_Crosses(@shape($a), @shape($b))"))
            .example("st_crosses(st_geomfromtext('LINESTRING(-1 1, 3 1)'), st_makeenvelope(0, 0, 2, 2))", "true"),
        relation("st_overlaps", "Whether they are of one dimension and share some, but not all, of it.",
            sql("st_overlaps($a, $b)").trino("ST_Overlaps(@shape($a), @shape($b))"))
            .example("st_overlaps(st_makeenvelope(0, 0, 2, 2), st_makeenvelope(1, 1, 3, 3))", "true"),
        predicate("st_equals", "Whether they cover the same points.", sql("st_equals($a, $b)"))
            .example("st_equals(st_geomfromtext('LINESTRING(0 0, 2 2)'), st_geomfromtext('LINESTRING(2 2, 1 1, 0 0)'))", "true"),
        function("st_distance", "The shortest distance in CRS units; NULL if either is empty.")
            .form("a: geometry, b: geometry -> float", sql("ST_Distance($a, $b)").duckdb("@plane_distance(@unless_empty($a), @unless_empty($b))")
                .trino("@plane_distance($a, $b)"))
            .example("st_distance(st_point(0, 0), st_point(3, 4))", "5.0"),
        function("st_dwithin", "Whether they are at most `distance` CRS units apart.")
            .form("a: geometry, b: geometry, distance: float -> bool", sql("ST_DWithin($a, $b, $distance)")
                .duckdb("CASE WHEN $a IS NULL OR $b IS NULL OR $distance IS NULL THEN NULL WHEN ST_IsEmpty($a) OR ST_IsEmpty($b) THEN false ELSE @plane_distance($a, $b) <= $distance END")
                .postgis("ST_DWithin($a, $b, abs($distance)) AND ($distance >= 0 OR $a IS NULL OR $b IS NULL)")
                .trino("CASE WHEN $a IS NOT NULL AND $b IS NOT NULL AND $distance IS NOT NULL \
                    THEN coalesce(@plane_distance($a, $b) <= $distance, false) END"))
            .example("st_dwithin(st_point(0, 0), st_point(3, 4), 5)", "true"),
        function("st_azimuth", "The bearing from point `a` to point `b`, in radians clockwise from grid north.")
            .form("a: geometry, b: geometry -> float", "CASE WHEN @is_a($a, 'POINT') AND @is_a($b, 'POINT') AND NOT ST_IsEmpty($a) AND NOT ST_IsEmpty($b) THEN ST_Azimuth($a, $b) END")
            .example("degrees(st_azimuth(st_point(0, 0), st_point(1, 0)))", "90.0"),
    ]
}

#[rustfmt::skip]
fn operations() -> Vec<Function> {
    let unary = |name: &'static str, doc| function(name, doc).form("g: geometry -> geometry", format!("{name}($g)"));
    // Takes the results for an empty `a` and an empty `b`, which the engines would not agree on.
    let overlay = |name: &'static str, [without_a, without_b]: [&str; 2], doc| {
        function(name, doc).form("a: geometry, b: geometry -> geometry", format!(
            "CASE WHEN $a IS NULL OR $b IS NULL THEN NULL WHEN ST_IsEmpty($a) THEN {without_a} WHEN ST_IsEmpty($b) THEN {without_b} \
             ELSE @settle_parts({name}($a, $b)) END")).role(Role::Overlays)
    };
    let between = |name: &'static str, doc| {
        function(name, doc).form("a: geometry, b: geometry -> geometry", format!("{name}(ST_Force2D(@unless_empty($a)), ST_Force2D(@unless_empty($b)))"))
    };
    vec![
        function("st_buffer", "All within `distance` CRS units. `segments` make a quarter circle (8); `style` is such as `endcap=flat join=mitre`.")
            .form("g: geometry, distance: float -> geometry", "ST_Buffer($g, $distance)")
            .form("g: geometry, distance: float, segments: int -> geometry", "ST_Buffer($g, $distance, $segments::int)")
            .form("g: geometry, distance: float, style: text -> geometry", built(styled_buffer))
            .example("st_npoints(st_buffer(st_point(0, 0), 10))", "33")
            .example("st_area(st_buffer(st_geomfromtext('LINESTRING(0 0, 10 0)'), 1, 'endcap=flat'))", "20.0"),
        function("st_centroid", "The centre of mass.")
            .form("g: geometry -> geometry", sql("@centroid($g)").trino("ST_AsBinary(@centre(@shape($g)))"))
            .role(Role::Centres)
            .example("st_centroid(st_makeenvelope(0, 0, 2, 4))", r#""POINT (1 2)""#),
        function("st_pointonsurface", "A point that is sure to lie on it.")
            .form("g: geometry -> geometry", "ST_PointOnSurface(ST_Force2D($g))")
            .example("st_pointonsurface(st_makeenvelope(0, 0, 2, 4))", r#""POINT (1 2)""#),
        function("st_envelope", "The bounding rectangle; NULL if empty.")
            .form("g: geometry -> geometry", made("ST_MakeEnvelope(ST_XMin($g), ST_YMin($g), ST_XMax($g), ST_YMax($g))")
                .trino("@grown(@shape($g), 0e0)"))
            .example("st_area(st_envelope(st_geomfromtext('LINESTRING(0 0, 3 4)')))", "12.0"),
        function("st_expand", "The bounding rectangle, grown by `distance` CRS units; NULL if empty.")
            .form("g: geometry, distance: float -> geometry",
                made("ST_MakeEnvelope(ST_XMin($g) - $distance, ST_YMin($g) - $distance, ST_XMax($g) + $distance, ST_YMax($g) + $distance)")
                    .trino("@grown(@shape($g), $distance)"))
            .example("st_area(st_expand(st_point(0, 0), 1))", "4.0"),
        function("st_convexhull", "The smallest convex shape around it; NULL if empty.")
            .form("g: geometry -> geometry", "ST_ConvexHull(@unless_empty($g))")
            .example("st_area(st_convexhull(st_geomfromtext('MULTIPOINT(0 0, 2 0, 0 2)')))", "2.0"),
        function("st_boundary", "A polygon's rings, or a line's ends; NULL for anything else.")
            .form("g: geometry -> geometry", "CASE WHEN NOT @is_a($g, 'GEOMETRYCOLLECTION') AND ST_Dimension($g) > 0 AND NOT ST_IsEmpty($g) THEN ST_Boundary($g) END")
            .example("st_length(st_boundary(st_makeenvelope(0, 0, 1, 1)))", "4.0"),
        overlay("st_intersection", ["$a", "$b"], "What they share.").example("st_area(st_intersection(st_makeenvelope(0, 0, 2, 2), st_makeenvelope(1, 1, 3, 3)))", "1.0"),
        function("st_clip", "What `g` has inside `mask`, without the points and lines where a larger shape only touches it.")
            .form("g: geometry, mask: geometry -> geometry", "CASE WHEN $g IS NULL OR $mask IS NULL THEN NULL WHEN ST_IsEmpty($g) THEN $g \
                WHEN ST_IsEmpty($mask) THEN $mask ELSE @settle_parts(@of_dimension(ST_Intersection($g, $mask), ST_Dimension($g))) END")
            .role(Role::Overlays)
            .example("st_isempty(st_clip(st_makeenvelope(0, 0, 1, 1), st_makeenvelope(1, 0, 2, 1)))", "true"),
        overlay("st_difference", ["$a", "$a"], "What `a` has outside `b`.").example("st_area(st_difference(st_makeenvelope(0, 0, 2, 2), st_makeenvelope(1, 1, 3, 3)))", "3.0"),
        overlay("st_symdifference", ["$b", "$a"], "What only one of them has.").example("st_area(st_symdifference(st_makeenvelope(0, 0, 2, 2), st_makeenvelope(1, 1, 3, 3)))", "6.0"),
        overlay("st_union", ["$b", "$a"], "Both, dissolved into one. `st_union_agg` dissolves many rows.")
            .example("st_area(st_union(st_makeenvelope(0, 0, 2, 2), st_makeenvelope(1, 1, 3, 3)))", "7.0"),
        between("st_closestpoint", "The point of `a` that is nearest to `b`.")
            .example("st_closestpoint(st_geomfromtext('LINESTRING(0 0, 4 0)'), st_point(1, 1))", r#""POINT (1 0)""#),
        between("st_shortestline", "The shortest line from `a` to `b`.")
            .example("st_shortestline(st_point(1, 1), st_geomfromtext('LINESTRING(0 0, 4 0)'))", r#""LINESTRING (1 1, 1 0)""#),
        function("st_simplify", "Without detail smaller than `tolerance` CRS units. It stays valid, and never vanishes.").or(&["st_simplifypreservetopology"])
            .form("g: geometry, tolerance: float -> geometry", "ST_SimplifyPreserveTopology($g, $tolerance)")
            .example("st_simplify(st_geomfromtext('LINESTRING(0 0, 5 0.1, 10 0)'), 1)", r#""LINESTRING (0 0, 10 0)""#),
        function("st_reduceprecision", "Snapped to a grid of `size` CRS units. It stays valid; what collapses is empty.").or(&["st_snaptogrid"])
            .form("g: geometry, size: float -> geometry", "CASE WHEN @is_a($g, 'MULTILINESTRING') OR @is_a($g, 'MULTIPOLYGON') OR @is_a($g, 'MULTIPOINT') \
                THEN ST_Multi(ST_ReducePrecision($g, $size)) ELSE ST_ReducePrecision($g, $size) END")
            .example("st_reduceprecision(st_point(12.4, 17.6), 5)", r#""POINT (10 20)""#),
        function("st_snap", "`a`, with what lies within `tolerance` CRS units of a vertex of `b` moved onto it.")
            .form("a: geometry, b: geometry, tolerance: float -> geometry", "CASE WHEN ST_IsEmpty($a) OR ST_IsEmpty($b) THEN $a ELSE ST_Snap($a, ST_Force2D($b), $tolerance) END")
            .example("st_snap(st_point(0.1, 0), st_point(0, 0), 1)", r#""POINT (0 0)""#),
        function("st_fillholes", "Polygons without their holes, or without those smaller than `max_area`, in CRS units. Other geometries pass.")
            .form("g: geometry -> geometry", "@fill_holes($g, 'Infinity'::float8)")
            .form("g: geometry, max_area: float -> geometry", "@fill_holes($g, $max_area)")
            .example("st_area(st_fillholes(st_difference(st_makeenvelope(0, 0, 4, 4), st_makeenvelope(1, 1, 2, 2))))", "16.0"),
        function("st_collectionextract", "Only the points (`kind` 1), lines (2) or polygons (3), as a multi-geometry.")
            .form("g: geometry, kind: int -> geometry", "ST_Multi(ST_CollectionExtract($g, CASE WHEN $kind BETWEEN 1 AND 3 THEN $kind::int END))")
            .example("st_collectionextract(st_geomfromtext('GEOMETRYCOLLECTION(POINT(0 0), LINESTRING(0 0, 1 1))'), 2)", r#""MULTILINESTRING ((0 0, 1 1))""#),
        unary("st_makevalid", "Repaired, if it is not valid.")
            .example("st_area(st_makevalid(st_geomfromtext('POLYGON((0 0, 2 2, 2 0, 0 2, 0 0))')))", "2.0"),
        unary("st_multi", "As a multi-geometry.").example("st_multi(st_point(1, 2))", r#""MULTIPOINT (1 2)""#),
        unary("st_force2d", "Without z and m.").example("st_force2d(st_geomfromtext('POINT Z (1 2 3)'))", r#""POINT (1 2)""#),
        unary("st_reverse", "With its vertices in the opposite order.").example("st_reverse(st_geomfromtext('LINESTRING(0 0, 1 1)'))", r#""LINESTRING (1 1, 0 0)""#),
        unary("st_normalize", "With its parts and vertices in a standard order.").example("st_normalize(st_geomfromtext('LINESTRING(1 1, 0 0)'))", r#""LINESTRING (0 0, 1 1)""#),
        unary("st_flipcoordinates", "With x and y swapped.").example("st_flipcoordinates(st_point(1, 2))", r#""POINT (2 1)""#),
        unary("st_points", "Its vertices, as a multipoint.").role(Role::Describes).example("st_points(st_geomfromtext('LINESTRING(0 0, 1 1)'))", r#""MULTIPOINT (0 0, 1 1)""#),
        function("st_linemerge", "With lines joined where just two ends meet; if `directed`, none is turned round. NULL if it has no lines.")
            .form("g: geometry -> geometry", "ST_LineMerge(@unless_empty(ST_CollectionExtract($g, 2)))")
            .form("g: geometry, directed: bool -> geometry", "ST_LineMerge(@unless_empty(ST_CollectionExtract($g, 2)), $directed)")
            .example("st_linemerge(st_geomfromtext('MULTILINESTRING((0 0, 1 0), (1 0, 2 1))'))", r#""LINESTRING (0 0, 1 0, 2 1)""#),
        function("st_translate", "Moved by `dx` and `dy` CRS units.")
            .form("g: geometry, dx: float, dy: float -> geometry", "ST_Affine($g, 1, 0, 0, 1, $dx, $dy)")
            .example("st_translate(st_point(1, 2), 10, 20)", r#""POINT (11 22)""#),
        function("st_lineinterpolatepoint", "The point a `fraction`, 0 to 1, of the way along a line.")
            .form("g: geometry, fraction: float -> geometry", "ST_LineInterpolatePoint(@single_line($g), @fraction($fraction))")
            .example("st_lineinterpolatepoint(st_geomfromtext('LINESTRING(0 0, 4 0)'), 0.25)", r#""POINT (1 0)""#),
        function("st_linelocatepoint", "How far along a line, 0 to 1, it comes nearest to a point.")
            .form("line: geometry, g: geometry -> float", only("POINT", "ST_LineLocatePoint(@single_line($line), $g)"))
            .example("st_linelocatepoint(st_geomfromtext('LINESTRING(0 0, 4 0)'), st_point(1, 5))", "0.25"),
        function("st_linesubstring", "The stretch of a line between two fractions of its length.")
            .form("g: geometry, start: float, end: float -> geometry",
                "CASE WHEN $start <= $end THEN ST_LineSubstring(@single_line($g), @fraction($start), @fraction($end)) END")
            .example("st_linesubstring(st_geomfromtext('LINESTRING(0 0, 4 0)'), 0.25, 0.5)", r#""LINESTRING (1 0, 2 0)""#),
    ]
}

#[rustfmt::skip]
pub fn helpers() -> Vec<Overload> {
    vec![
        overload("is_a", "g: geometry, kind: text -> bool", sql("rtrim(GeometryType($g), 'M') = $kind").duckdb("ST_GeometryType($g) = $kind")
            .trino("ST_GeometryType(@shape($g)) = 'ST_' || $kind")),
        overload("is_flat_point", "g: geometry -> bool", sql("GeometryType($g) = 'POINT' AND ST_Zmflag($g) = 0").duckdb("octet_length(ST_AsWKB($g)) = 21")),
        overload("of_dimension", "g: geometry, dimension: int -> geometry",
            "CASE WHEN ST_Dimension($g) = $dimension AND NOT @is_a($g, 'GEOMETRYCOLLECTION') THEN $g ELSE ST_CollectionExtract($g, ($dimension + 1)::int) END"),
        overload("unless_empty", "g: geometry -> geometry", sql("CASE WHEN NOT ST_IsEmpty($g) THEN $g END")
            .trino("CASE WHEN NOT ST_IsEmpty(@shape($g)) THEN $g END")),
        // DuckDB's own distance is right only from a point: it can find two polygons far apart to touch.
        // GEOS in turn finds a line of no length infinitely far away.
        overload("plane_distance", "a: geometry, b: geometry -> float", sql("ST_Distance($a, $b)")
            .duckdb("CASE WHEN @is_a($a, 'POINT') OR @is_a($b, 'POINT') THEN ST_Distance($a, $b) ELSE ST_Distance_GEOS(@with_extent($a), @with_extent($b)) END")
            .trino("ST_Distance(@shape($a), @shape($b))")),
        overload("with_extent", "g: geometry -> geometry", "CASE WHEN ST_Dimension($g) = 1 AND ST_Length($g) = 0 THEN ST_Points($g) ELSE $g END"),
        overload("flat_parts", "list: geometry[] -> geometry[]", flattened("NOT ST_IsEmpty(_shape)")),
        overload("flat_points", "list: geometry[] -> geometry[]", flattened("@is_a(_shape, 'POINT') AND NOT ST_IsEmpty(_shape)")),
        overload("line_through", "points: geometry[] -> geometry", "CASE WHEN @list_length($points) > 1 THEN ST_MakeLine($points) END"),
        overload("centroid", "g: geometry -> geometry", sql("ST_Centroid($g)").duckdb("ST_Force2D(ST_Centroid(@with_extent($g)))")),
        overload("lon_lat_point", "x: float, y: float -> geometry", "CASE WHEN abs($x) <= 360 AND abs($y) <= 90 THEN ST_Point($x, $y) END"),
        overload("fraction", "x: float -> float", "CASE WHEN $x < 0 THEN 0 WHEN $x > 1 THEN 1 ELSE $x END"),
        // Shapefiles and GeoPackages often hold each line as a multi-line of one part.
        overload("single_line", "g: geometry -> geometry", "CASE WHEN ST_IsEmpty($g) THEN NULL WHEN @is_a($g, 'LINESTRING') THEN $g \
            WHEN @is_a($g, 'MULTILINESTRING') AND ST_NumGeometries($g) = 1 THEN @first_part($g) END"),
        overload("first_part", "g: geometry -> geometry", sql("ST_GeometryN($g, 1)").duckdb("ST_Dump($g)[1]['geom']")),
        // The order of an overlay's parts and vertices depends on the version of GEOS. Lines keep their direction.
        overload("settle_parts", "g: geometry -> geometry", "CASE WHEN ST_IsEmpty($g) THEN ST_Force2D($g) WHEN ST_Dimension($g) = 1 THEN $g ELSE ST_Normalize($g) END"),
        overload("geometry_to_hex", "g: geometry -> text", sql("upper(encode(ST_AsBinary($g, 'NDR'), 'hex'))").duckdb("hex(ST_AsWKB($g))")),
        overload("geometry_to_text", "g: geometry -> text",
            sql(r"@respell_wkt(replace(regexp_replace(ST_AsText($g, 30), '([A-Z])\(', '\1 (', 'g'), ',', ', '))")
                .duckdb(r"regexp_replace(ST_AsText($g), '-0([ ,)])', '0\1', 'g')")),
        // PostGIS brackets each point of a multipoint, and begins exponents at other sizes.
        overload("respell_wkt", "x: text -> text", r"CASE WHEN $x ~ 'MULTIPOINT|e[+-]|0[.]0000' THEN @respell_wkt_tokens($x) ELSE $x END"),
        overload("respell_wkt_tokens", "x: text -> text",
            r"(SELECT string_agg(CASE WHEN _token[1] ~ '^-?[0-9]' THEN @float_to_text(_token[1]::float8) ELSE _token[1] END, '' ORDER BY _at)
  FROM regexp_matches(regexp_replace($x, '(?<!POINT [ZM ]*)\(([^(),]+)\)|(?<=MULTIPOINT [ZM ]*\()\(([^(),]+)\)', '\1\2', 'g'),
  '-?[0-9][-+0-9.e]*|[^-0-9]+', 'g') WITH ORDINALITY _tokens(_token, _at))"),
        overload("fill_holes", "g: geometry, max_area: float -> geometry",
            "CASE WHEN $max_area IS NULL THEN NULL WHEN ST_IsEmpty($g) THEN $g WHEN @is_a($g, 'POLYGON') THEN @fill_polygon($g, $max_area) \
             WHEN @is_a($g, 'MULTIPOLYGON') THEN ST_Multi(@dissolve_if_invalid(@fill_parts($g, $max_area))) ELSE $g END"),
        overload("fill_parts", "g: geometry, max_area: float -> geometry",
            sql("ST_Collect(ARRAY(SELECT @fill_polygon(_part.geom, $max_area) FROM ST_Dump($g) _part))")
                .duckdb("ST_Collect(list_transform(ST_Dump($g), lambda _part: @fill_polygon(_part['geom'], $max_area)))")),
        overload("fill_polygon", "g: geometry, max_area: float -> geometry",
            sql("ST_MakePolygon(ST_ExteriorRing($g), ARRAY(SELECT ST_ExteriorRing(_ring.geom) FROM ST_DumpRings($g) _ring \
                 WHERE _ring.path[1] > 0 AND ST_Area(_ring.geom) >= $max_area))")
                .duckdb("ST_MakePolygon(ST_ExteriorRing($g), list_filter(list_transform(ST_Dump(ST_Boundary($g))[2:], lambda _ring: _ring['geom']), \
                 lambda _hole: ST_Area(ST_MakePolygon(_hole)) >= $max_area))")),
        // An island in a filled hole now overlaps the polygon around it.
        overload("dissolve_if_invalid", "g: geometry -> geometry", "CASE WHEN ST_IsValid($g) THEN $g ELSE ST_Buffer($g, 0) END"),
    ]
}

/// The geometries in `$list` that meet `condition`, in 2D.
fn flattened(condition: &str) -> Sql {
    sql(format!("ARRAY(SELECT ST_Force2D(_shape) FROM unnest($list) _shape WHERE {condition})")).duckdb(format!(
        "list_transform(list_filter($list, lambda _shape: {condition}), lambda _shape: ST_Force2D(_shape))"
    ))
}

fn styled_buffer(arguments: &[Argument], engine: Engine) -> Result<Template, Mismatch> {
    let (mut cap, mut join, mut segments, mut limit) = ("round", "round", 8u16, 5.0f64);
    for setting in constant(arguments, 2, "style")?.split_whitespace() {
        let unknown = || {
            Mismatch::new(format!("`{setting}` is not a buffer style"))
                .at(2)
                .help("use endcap=round|flat|square, join=round|mitre|bevel, quad_segs=N and mitre_limit=N")
        };
        match setting.split_once('=').ok_or_else(unknown)? {
            ("endcap", style @ ("round" | "flat" | "square")) => cap = style,
            ("join", style @ ("round" | "mitre" | "bevel")) => join = style,
            ("join", "miter") => join = "mitre",
            ("quad_segs", count) => segments = count.parse().map_err(|_| unknown())?,
            ("mitre_limit" | "miter_limit", ratio) => {
                limit = ratio.parse().ok().filter(|ratio: &f64| ratio.is_finite()).ok_or_else(unknown)?;
            }
            _ => return Err(unknown()),
        }
    }
    Ok(Template::from(match engine {
        Engine::Duckdb => {
            let (cap, join) = (cap.to_uppercase(), join.to_uppercase());
            format!("ST_Buffer($g, $distance, {segments}, 'CAP_{cap}', 'JOIN_{join}', {limit})")
        }
        Engine::Postgis | Engine::Trino => {
            format!(
                "ST_Buffer($g, $distance, 'quad_segs={segments} endcap={cap} join={join} mitre_limit={limit}'::text)"
            )
        }
    }))
}
