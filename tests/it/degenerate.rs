//! Shapes that are barely shapes match as the sound ones that cover the same places do.

use serde_json::json;

use crate::support::*;

const SQUARE: &str = "POLYGON((0 0,10 0,10 10,0 10,0 0))";

/// Each shape, and a sound one that covers the same places.
const TWINS: &[(&str, &str)] = &[
    ("LINESTRING(5 5,5 5)", "POINT(5 5)"),
    ("LINESTRING(5 0)", "POINT(5 0)"),
    ("MULTILINESTRING((5 0,5 0),(5 0,5 0))", "POINT(5 0)"),
    ("MULTILINESTRING(EMPTY,(0 0,10 0))", "LINESTRING(0 0,10 0)"),
    ("MULTIPOINT(EMPTY,(5 0))", "POINT(5 0)"),
    ("MULTIPOLYGON(EMPTY,((0 0,10 0,10 10,0 10,0 0)))", SQUARE),
    ("POLYGON((0 0,10 0,10 10,0 10))", SQUARE),
    ("POLYGON((0 0,10 0,10 10,0 10,0 0),EMPTY)", SQUARE),
    ("GEOMETRYCOLLECTION(POLYGON((0 0,7 0,7 10,0 10,0 0)),POLYGON((3 0,10 0,10 10,3 10,3 0)))", SQUARE),
    ("GEOMETRYCOLLECTION(POINT(7 7),LINESTRING(1 1,2 2),POLYGON((0 0,10 0,10 10,0 10,0 0)))", SQUARE),
    ("GEOMETRYCOLLECTION(GEOMETRYCOLLECTION(POINT(5 5)),POINT EMPTY)", "POINT(5 5)"),
    ("POLYGON((0 0,10 0,5 0,0 0))", "POLYGON EMPTY"),
    // LINESTRING(0 0,NaN 1,10 0)
    (
        "01020000000300000000000000000000000000000000000000000000000000F87F000000000000F03F00000000000024400000000000000000",
        "LINESTRING(0 0,10 0)",
    ),
    // POINT(NaN 1)
    ("0101000000000000000000F87F000000000000F03F", "POINT EMPTY"),
];

fn layer<'a>(shapes: impl Iterator<Item = &'a str>) -> String {
    let rows = (1..).zip(shapes).map(|(id, wkt)| format!("{id},\"{wkt}\"\n"));
    format!("id,wkt\n{}", rows.collect::<String>())
}

#[test]
fn each_matches_as_its_sound_twin_does() {
    let others = ["POLYGON((-5 -5,30 -5,30 12,-5 30,-5 -5))", "LINESTRING(5 -3,5 20)", "POINT(12 5)"];
    let odd = layer(TWINS.iter().map(|(odd, _)| *odd).chain(others));
    let sound = layer(TWINS.iter().map(|(_, sound)| *sound).chain(others));
    for matching in [
        "intersects | project id, other.id as e, overlap",
        "contains | project id, other.id as e",
        "inside | project id, other.id as e",
        "within max_distance=3m | project id, other.id as e, distance",
        "nearest k=3 | project id, other.id as e, distance",
        "custom on st_covers(base.geom, geom) | project id, other.id as e",
    ] {
        let pipeline = format!("match {matching}");
        let expected = Project::pair("EPSG:25833", &sound, &sound, &pipeline).rows(Engine::Duckdb, "m.map");
        assert!(expected.as_array().unwrap().len() > 20);
        Project::pair("EPSG:25833", &odd, &odd, &pipeline).gives(expected, 1e-9);
    }
}

#[test]
fn a_point_in_a_collection_meets_every_line_through_it() {
    let ways = layer(["LINESTRING(0 0,10 0)"; 3].into_iter());
    let things = layer(["GEOMETRYCOLLECTION(POINT(5 0),POLYGON((0 5,9 5,0 9,0 5)))"].into_iter());
    Project::pair("EPSG:25833", &ways, &things, "match intersects | project id")
        .gives(json!([[1], [2], [3]]), 0.0);
}

#[test]
fn lines_of_no_length_match_where_they_lie_in_a_table() {
    let project = Project::new();
    project.sql(
        "CREATE TABLE dots (id int PRIMARY KEY, geom geometry(LineString, 25833)); CREATE INDEX ON dots USING gist (geom);
         INSERT INTO dots SELECT i, 'LINESTRING(5 5,5 5)' FROM generate_series(1, 4) i;
         CREATE TABLE zones AS SELECT 1 AS id, 'SRID=25833;POLYGON((0 0,10 0,10 12,0 10,0 0))'::geometry(Polygon, 25833) AS geom",
    );
    let mapping = "mapping m from dots { match intersects zones | project id, geom_type() as kind }";
    project.write("m.map", format!("source dots = table dots\nsource zones = table zones\n{mapping}"));
    assert_eq!(
        project.rows(Engine::Postgis, "m.map"),
        json!([1, 2, 3, 4].map(|id| json!([id, "LINESTRING"])))
    );
}

#[test]
fn what_is_mended_is_counted_and_a_polygon_stays_one() {
    let ways = layer(
        ["POLYGON Z((0 0 1,4 0 2,4 4 3))", "POLYGON((0 0,10 0,5 0,0 0))", "POLYGON((0 0,1 1))", SQUARE]
            .into_iter(),
    );
    let project = Project::pair("EPSG:25833", &ways, &ways, "limit 3 | project geom");
    project.gives(
        json!([["POLYGON Z ((0 0 1, 4 0 2, 4 4 3, 0 0 1))"], ["POLYGON EMPTY"], ["POLYGON EMPTY"]]),
        0.0,
    );
    project.mapc(&["run", "m.map"]).ok().says("repaired 3 invalid geometries in ways");
}

#[test]
fn nan_is_no_coordinate() {
    let project = Project::new();
    project.write("s.csv", "lon,lat\nNaN,52.5\n13.4,nan\n13.4,52.5\n");
    project.write(
        "m.map",
        "source s = file 's.csv' x=lon y=lat crs=EPSG:4326 mapping m from s { project geom }",
    );
    project.gives(json!([[null], [null], ["POINT (13.4 52.5)"]]), 0.0);
}

#[test]
fn a_collection_relates_by_each_of_its_parts() {
    let ways = layer(
        [
            "GEOMETRYCOLLECTION(POLYGON((4 0,7 0,7 3,4 3,4 0)),POINT(0 5))",
            "MULTILINESTRING((4 1,3 2,4 6),(3 4,3 0,3 1))",
        ]
        .into_iter(),
    );
    let things = [
        "POLYGON((4 2,5 2,5 3,4 3,4 2))",
        "POINT(0 5)",
        "POINT(1 4)",
        "MULTILINESTRING((3 1,3 1),(13 6,10 4))",
    ];
    let things = layer(things.into_iter());
    let pairs = |kind| {
        Project::pair("EPSG:25833", &ways, &things, &format!("match {kind} | project id, other.id as e"))
    };
    pairs("contains").gives(json!([[1, 1], [1, 2]]), 0.0);
    pairs("intersects").gives(json!([[1, 1], [1, 2], [2, 4]]), 0.0);
}

#[test]
fn an_indexed_table_with_a_broken_shape_is_mended_too() {
    let tables = [
        (
            "MultiLineString",
            "'MULTILINESTRING(EMPTY,(0 0,10 0))'",
            "'MULTILINESTRING((5 5,6 5))'",
            json!([[1, 0.0], [2, 5.0]]),
        ),
        ("Point", "ST_MakePoint('NaN', 'NaN')", "'POINT(5 5)'", json!([[2, 5.0]])),
    ];
    for (kind, broken, sound, expected) in tables {
        let project = Project::new();
        project.sql(&format!(
            "CREATE TABLE t (id int PRIMARY KEY, geom geometry({kind}, 25833)); CREATE INDEX ON t USING gist (geom);
             INSERT INTO t VALUES (1, {broken}), (2, {sound})"
        ));
        project.write("p.csv", "x,y\n5,0\n").write(
            "m.map",
            "source p = file 'p.csv' x=x y=y crs=EPSG:25833 source t = table t
             mapping m from p { match nearest t k=2 | project other.id as e, distance }",
        );
        let rows = project.rows(Engine::Postgis, "m.map");
        assert!(close(&rows, &expected, 0.0), "{rows}");
    }
}
