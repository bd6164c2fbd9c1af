//! Shapes keep their place on Trino, which can neither reproject nor cut them.

use serde_json::json;

use crate::support::*;

#[test]
fn a_file_s_shapes_are_mended_and_wrapped_on_their_way_in() {
    let ways = "id,wkt\n1,POINT(350 10)\n2,\"LINESTRING(5 5,5 5)\"\n3,\"POLYGON((1 1,2 1,2 2))\"\n4,POINT(50 50)\n\
                5,\"GEOMETRYCOLLECTION(POLYGON((5 5,40 5,40 40,5 5)),POLYGON((6 5,41 5,41 40,6 5)))\"\n";
    let things = "id,wkt\n1,\"POLYGON((-11 9,-9 9,-9 11,-11 11,-11 9))\"\n2,\"MULTIPOLYGON(EMPTY,((0 0,8 0,8 9,0 8,0 0)))\"\n";
    Project::pair("EPSG:4326", ways, things, "match intersects | project id, other.id as e")
        .gives(json!([[1, 1], [2, 2], [3, 2], [5, 2]]), 0.0);
    Project::pair("EPSG:25833", ways, things, "match inside | project id, other.id as e")
        .gives(json!([[2, 2], [3, 2]]), 0.0);
}

#[test]
fn a_line_of_no_length_is_its_point_and_a_mixed_collection_is_refused() {
    let (dot, point) = ("id,wkt\n1,\"LINESTRING(5 5,5 5)\"\n", "id,wkt\n1,POINT(5 5)\n");
    Project::pair("EPSG:25833", point, dot, "match contains | project id").gives(json!([[1]]), 0.0);
    let mixed = "id,wkt\n1,\"GEOMETRYCOLLECTION(POINT(5 5),LINESTRING(0 0,1 1))\"\n";
    let project = Project::pair("EPSG:25833", mixed, mixed, "match intersects | project id");
    project.mapc_on(Engine::Trino, &["run", "m.map"]).exits(1).says("cannot match a geometry collection");
}

#[test]
fn geojson_is_cut_on_its_way_out() {
    let line = "id,wkt\n1,\"LINESTRING(2113220 4001706,2153220 4001706)\"\n";
    let project = Project::pair("EPSG:3460", line, line, "project geom");
    project.mapc_on(Engine::Trino, &["run", "m.map", "-o", "out.geojson"]).ok();
    project.write(
        "back.map",
        "source s = file 'out.geojson' mapping m from s { project st_numgeometries(geom) as n }",
    );
    assert_eq!(project.rows(Engine::Duckdb, "back.map"), json!([[2]]));
}

#[test]
fn a_table_s_nan_is_no_coordinate_and_another_srid_is_refused() {
    let project = Project::on_iceberg();
    project.sql("CREATE TABLE t AS SELECT 1 AS id, nan() AS x, 2e0 AS y, X'0101000020E9640000000000000000F03F0000000000000040' AS wkb");
    project
        .write("m.map", "source t = table t key=id x=x y=y crs=EPSG:25832 mapping m from t { project geom }");
    assert_eq!(project.rows(Engine::Trino, "m.map"), json!([[null]]));
    project.write(
        "m.map",
        "source t = table t key=id geometry=wkb crs=EPSG:25832 mapping m from t { project geom }",
    );
    project.mapc_on(Engine::Trino, &["run", "m.map"]).exits(1).says("not ISO WKB");
}

#[test]
fn a_reprojected_file_is_measured_only_where_the_working_crs_is_true() {
    let measured = |line: &str| {
        let rows = format!("id,wkt\n1,\"LINESTRING({line})\"\n");
        let project = Project::pair(
            "EPSG:4326",
            &rows,
            &rows,
            "match nearest | project round(length()) as m, distance",
        );
        project.write("m.map", format!("crs EPSG:25833\n{}", project.read("m.map")));
        project
    };
    measured("13 52,13.01 52").gives(json!([[687.0, 0.0]]), 0.0);
    measured("-74 40.7,-74.01 40.7")
        .mapc_on(Engine::Trino, &["run", "m.map"])
        .exits(1)
        .says("where EPSG:25833 distorts");
}
