//! The built-in values of a row, and functions that choose between values.

use super::function;
use super::geometry::in_crs;
use crate::functions::operators::has_order;
use crate::functions::template::{built, portable, sql};
use crate::functions::{Argument, Function, Mismatch, Role, Template};
use crate::types::{Engine, Type};

/// Spelt the same wherever it is used, so that DuckDB reprojects once a row.
const POSITION: &str = "@point_to_crs(@centroid($g))";

#[rustfmt::skip]
pub fn built_ins() -> Vec<Function> {
    vec![
        function("lon", "The longitude of the centroid, to 7 decimals.").of_geom().with_crs()
            .form("g: geometry -> float", format!("@round_scaled(ST_X({POSITION}), 1e7)"))
            .role(Role::Centres)
            .example("lon(st_point(392000, 5820000))", "13.4082754"),
        function("lat", "The latitude of the centroid, to 7 decimals.").of_geom().with_crs()
            .form("g: geometry -> float", format!("@round_scaled(ST_Y({POSITION}), 1e7)"))
            .role(Role::Centres)
            .example("lat(st_point(392000, 5820000))", "52.5193953"),
        function("x", "The centroid's x in the working CRS, to 3 decimals.").of_geom()
            .form("g: geometry -> float", sql("@round_scaled(ST_X(@centroid($g)), 1e3)")
                .trino("@round_scaled(ST_X(@centre(@shape($g))), 1e3)"))
            .role(Role::Centres)
            .example("x(st_point(1.23456, 2))", "1.235"),
        function("y", "The centroid's y in the working CRS, to 3 decimals.").of_geom()
            .form("g: geometry -> float", sql("@round_scaled(ST_Y(@centroid($g)), 1e3)")
                .trino("@round_scaled(ST_Y(@centre(@shape($g))), 1e3)"))
            .role(Role::Centres)
            .example("y(st_geomfromtext('LINESTRING(0 0, 0 5)'))", "2.5"),
        function("x_in", "The centroid's x in another CRS, unrounded.").with_crs()
            .form("g: geometry, crs: text -> float", built(|arguments, _| in_crs(format!("ST_X({POSITION})"), arguments, 1)))
            .role(Role::Centres)
            .example("round(x_in(st_point(500000, 0), 'EPSG:3857'))", "1669792.0"),
        function("y_in", "The centroid's y in another CRS, unrounded.").with_crs()
            .form("g: geometry, crs: text -> float", built(|arguments, _| in_crs(format!("ST_Y({POSITION})"), arguments, 1)))
            .role(Role::Centres)
            .example("round(y_in(st_point(500000, 100), 'EPSG:32733'))", "10000100.0"),
        function("mgrs", "The centroid's MGRS grid reference to 1 m, anywhere on Earth.").of_geom().with_crs()
            .form("g: geometry -> text", format!("@mgrs_of_point({POSITION})"))
            .role(Role::Centres)
            .example("mgrs(st_point(392000.5, 5820000.5))", r#""33UUU9200020000""#),
        function("geohash", "The centroid's geohash, of 12 characters or of `length`.").of_geom().with_crs()
            .form("g: geometry -> text", format!("@geohash_of_point({POSITION})"))
            .form("g: geometry, length: int -> text", format!("left(@geohash_of_point({POSITION}), @clamp($length, 1, 12)::int)"))
            .role(Role::Centres)
            .example("geohash(st_point(392000, 5820000), 6)", r#""u33dc0""#),
        function("wkt", "The geometry as WKT, in EPSG:4326.").of_geom().with_crs()
            .form("g: geometry -> text", "@geometry_to_text(@to_crs($g))")
            .example("left(wkt(st_point(392000, 5820000)), 13)", r#""POINT (13.408""#),
        function("wkb", "The geometry as upper-case hexadecimal WKB, in EPSG:4326.").of_geom().with_crs()
            .form("g: geometry -> text", "@geometry_to_hex(@to_crs($g))")
            .example("left(wkb(st_point(392000, 5820000)), 10)", r#""0101000000""#),
        function("geom_type", "The geometry's type in upper case.").or(&["st_geometrytype", "geometrytype"]).of_geom()
            .form("g: geometry -> text", sql("upper(substr(ST_GeometryType($g), 4))").duckdb("ST_GeometryType($g)::text")
                .trino("replace(upper(substr(ST_GeometryType(@shape($g)), 4)), 'GEOMCOLL', 'GEOMETRYCOLL')"))
            .role(Role::Describes)
            .example("geom_type(st_point(1, 2))", r#""POINT""#),
        function("area", "The area in square metres; 0 for points and lines.").of_geom()
            .form("g: geometry -> float", portable("ST_Area($g)"))
            .example("area(st_makeenvelope(0, 0, 30, 20))", "600.0"),
        function("length", "The characters in text, or the items in a list. Of a geometry, the length of its lines and the perimeter of its polygons, in metres.")
            .or(&["len", "char_length", "character_length"]).of_geom()
            .form("x: text -> int", portable("length($x)::bigint"))
            .form("g: geometry -> float", portable("ST_Length($g) + ST_Perimeter($g)"))
            .form("list: T[] -> int", portable("@list_length($list)"))
            .example("length('café')", "4")
            .example("length(st_makeenvelope(0, 0, 30, 20))", "100.0"),
        function("seq", "The row's position, from 1, in the order that the rows have at this stage.")
            .form("-> int", portable("row_number() OVER ()"))
            .example("seq()", "1"),
        function("uuid", "A random UUID, new for each row and run.").or(&["gen_random_uuid", "uuidv4"])
            .form("-> uuid", sql("gen_random_uuid()").trino("uuid()::text"))
            .role(Role::Volatile)
            .example("length(uuid()::text)", "36"),
        function("now", "When the run began, in UTC: one value for the whole run.").or(&["current_timestamp"])
            .form("-> timestamp", portable("$now"))
            .example("now() > '2025-01-01'::timestamp", "true"),
        function("today", "The date on which the run began, in UTC.").or(&["current_date"])
            .form("-> date", portable("$now::date"))
            .example("today() = now()::date", "true"),
    ]
}

#[rustfmt::skip]
pub fn choices() -> Vec<Function> {
    vec![
        function("coalesce", "The first value that is not NULL.").or(&["ifnull", "nvl"])
            .form("values: T... -> T", portable("coalesce($values)"))
            .example("coalesce(null, 'outside')", r#""outside""#),
        function("nullif", "NULL if the two are equal, else the first.")
            .form("x: T, y: T -> T", portable(built(nullif)))
            .comparing().ordering()
            .example("nullif('', '')", "null"),
        function("if", "`then` if the condition is true, else `otherwise`.").or(&["iif"])
            .form("condition: bool, then: T, otherwise: T -> T", portable("CASE WHEN $condition THEN $then ELSE $otherwise END"))
            .example("if(2 > 1, 'yes', 'no')", r#""yes""#),
        function("greatest", "The highest value, skipping NULLs.")
            .form("values: T... -> T", built(|arguments, engine| extreme("greatest", arguments, engine))
                .trino("array_max(@without_nulls(ARRAY[$values]))"))
            .ordering()
            .example("greatest(1, null, 2.5)", "2.5"),
        function("least", "The lowest value, skipping NULLs.")
            .form("values: T... -> T", built(|arguments, engine| extreme("least", arguments, engine))
                .trino("element_at(array_sort(ARRAY[$values]), 1)"))
            .ordering()
            .example("least('a', 'Z')", r#""Z""#),
    ]
}

fn nullif(arguments: &[Argument], engine: Engine) -> Result<Template, Mismatch> {
    Ok(Template::from(match (arguments[0].ty, engine) {
        (Type::Geometry, _) => "CASE WHEN ST_Normalize($x) = ST_Normalize($y) THEN NULL ELSE $x END",
        (Type::Json, Engine::Duckdb) => {
            "CASE WHEN @canonical_json($x) = @canonical_json($y) THEN NULL ELSE $x END"
        }
        _ => "@null_if($x, $y)",
    }))
}

fn extreme(name: &str, arguments: &[Argument], engine: Engine) -> Result<Template, Mismatch> {
    let ty = arguments[0].ty;
    if !has_order(ty) {
        return Err(
            Mismatch::new(format!("`{name}` needs values that have an order, but this is {ty}")).at(0)
        );
    }
    if engine == Engine::Postgis && (*ty == Type::Text || *ty == Type::list(Type::Text)) {
        let values: Vec<_> = (1..=arguments.len()).map(|at| format!(r#"${at} COLLATE "C""#)).collect();
        return Ok(format!(r#"{name}({}) COLLATE "default""#, values.join(", ")).into());
    }
    Ok(format!("{name}($values)").into())
}
