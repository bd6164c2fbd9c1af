//! Units, axes, reprojection and repair: the mistakes that give believable wrong numbers.

use serde_json::json;

use crate::support::{ENGINES, Engine, Project};

const NEAREST: &str = "match nearest | project other.id as near, distance";

fn layer(shapes: &[&str]) -> String {
    let rows = shapes.iter().enumerate().map(|(index, shape)| format!("{},\"{shape}\"\n", index + 1));
    format!("id,wkt\n{}", rows.collect::<String>())
}

#[test]
fn degrees_are_measured_on_the_spheroid() {
    let ways =
        layer(&["POINT(0 60)", "POINT(0 0)", "POINT(179.999 10)", "POINT(10 50)", "POINT(-90 89.999)"]);
    let things = [
        "POINT(0 60.01)",
        "POINT(0.015 60)",
        "POINT(1 0)",
        "POINT(0 1.003)",
        "POINT(-179.999 10)",
        "POINT(179.99 10)",
        "POINT(11 50)",
        "POINT(90 89.999)",
        "POINT(-90 89.99)",
    ];
    let expected = json!([[2, 837.0], [4, 110906.0], [5, 219.279], [7, 71695.22], [8, 223.388]]);
    Project::pair("EPSG:4326", &ways, &layer(&things), NEAREST).gives(expected, 1e-5);
}

#[test]
fn feet_are_converted_and_planar_is_raw() {
    let (ways, things) =
        (layer(&["POINT(1000000 200000)"]), layer(&["POINT(1000300 200000)", "POINT(1000400 200000)"]));
    let stages = "match within max_distance=100m | reduce agg count(*) as n, max(distance) as metres
        | match nearest metric=planar | project n, metres, distance";
    Project::pair("EPSG:2263", &ways, &things, stages).gives(json!([[1, 91.440183, 300.0]]), 1e-7);
}

#[test]
fn planar_degrees_may_run_past_the_antimeridian() {
    let (ways, things) = (layer(&["POINT(178 0)"]), layer(&["POINT(181 4)"]));
    Project::pair("EPSG:4326", &ways, &things, "match nearest metric=planar | project distance")
        .gives(json!([[5.0]]), 0.0);
    Project::pair("EPSG:4326", &ways, &things, "match nearest | project distance")
        .gives(json!([[554058.92]]), 1e-6);
}

#[test]
fn web_mercator_is_not_ground_metres_and_sources_are_reprojected() {
    let ways = layer(&["POLYGON((0 60,0.01 60,0.01 60.01,0 60.01,0 60))"]);
    let project = Project::pair(
        "EPSG:4326",
        &ways,
        &layer(&["POINT(0.025 60)"]),
        "match nearest | project area() as a, distance",
    );
    project.write("m.map", format!("crs EPSG:3857\n{}", project.read("m.map")));
    project.gives(json!([[621587.0, 836.9]]), 2e-4);
}

#[test]
fn tables_in_different_crss_meet() {
    let project = Project::new();
    project.sql(
        "CREATE TABLE a AS SELECT 1 AS id, ST_Point(10, 50, 4326)::geography AS place;
         CREATE TABLE b AS SELECT 7 AS id, ST_Point(1113194.91, 6446275.84, 3857) AS geom",
    );
    project.write("m.map", "source a = table a\nsource b = table b\nmapping m from a { match within b max_distance=1m | project other.id }");
    assert_eq!(project.rows(Engine::Postgis, "m.map"), json!([[7]]));
}

#[test]
fn impossible_coordinates_name_the_row_and_the_cause() {
    let cases =
        [("POINT(52 113)", "", "swapped"), ("POINT(391000 5820000)", "crs EPSG:25833\n", "projected")];
    for (shape, working, cause) in cases {
        let project =
            Project::pair("EPSG:4326", &layer(&["POINT(13 52)", shape]), &layer(&["POINT(13 52)"]), NEAREST);
        project.write("m.map", format!("{working}{}", project.read("m.map")));
        project.mapc(&["run", "m.map"]).exits(1).says("id = 2").says(cause);

        project.sql(&format!("CREATE TABLE t (id int PRIMARY KEY, geom geometry(Point, 4326)); INSERT INTO t VALUES (2, 'SRID=4326;{shape}')"));
        project
            .write("t.map", format!("{working}source t = table t\nmapping m from t {{ project id, geom }}"));
        project.mapc_on(Engine::Postgis, &["run", "t.map"]).exits(1).says("id = 2").says(cause);
    }
}

#[test]
fn invalid_polygons_are_repaired_alike_and_counted() {
    let shapes = [
        "MULTIPOLYGON(((0 0,2 0,2 2,0 2,0 0)),((1 1,3 1,3 3,1 3,1 1)))",
        "POLYGON((0 0,2 2,2 0,0 2,0 0))",
        "POLYGON((0 0,1 0,1 1,5 5,1 1,0 1,0 0))",
    ];
    let stages =
        "match intersects | reduce agg count(*) as n | project n, area() as a, st_dimension(geom) as d";
    let project =
        Project::pair("EPSG:25833", &layer(&shapes), &layer(&["LINESTRING(1.2 1.3,1.7 1.8)"]), stages);
    let rows = shapes.iter().enumerate().map(|(id, shape)| format!("({id}, 'SRID=25833;{shape}'::geometry)"));
    project.sql(&format!(
        "CREATE TABLE ways AS SELECT * FROM (VALUES {}) v(id, geom)",
        rows.collect::<Vec<_>>().join(",")
    ));
    let text = project.read("m.map");
    project.write("t.map", format!("source ways = table ways\n{}", text.split_once('\n').unwrap().1));
    for (engine, file) in ENGINES.into_iter().zip(["m.map", "t.map"]) {
        project.mapc_on(engine, &["run", file, "-o", "out.jsonl"]).ok().says("3 ").says("repaired");
        assert_eq!(project.rows_in("out.jsonl"), json!([[0, 6.0, 2], [0, 2.0, 2], [0, 1.0, 2]]));
    }
}

#[test]
fn a_script_for_unseen_tables_checks_that_they_are_in_metres() {
    let project = Project::new();
    let line = "match nearest k=3 | reduce agg jsonb_agg(sensor_id) as nearest_3";
    let duckdb = mapc::internals::duckdb::program().unwrap();
    for (srid, runs) in [(25833, true), (4326, false), (3857, false), (2263, false)] {
        for engine in ENGINES {
            let point = |x| match engine {
                Engine::Duckdb => format!("ST_SetCRS(ST_Point({x}, 0), 'EPSG:{srid}')"),
                _ => format!("ST_Point({x}, 0, {srid})"),
            };
            let tables = format!(
                "DROP TABLE IF EXISTS base; DROP TABLE IF EXISTS enrichment; CREATE TABLE base AS SELECT {} AS geom, 'Main' AS name;
                 CREATE TABLE enrichment AS SELECT 'far' AS sensor_id, {} AS geom UNION ALL SELECT 'near', {};\n",
                point(0), point(9), point(1)
            );
            let script = project.mapc(&["compile", "-e", line, "--target", engine.name()]).ok().stdout;
            let load = if engine == Engine::Duckdb { "LOAD spatial;" } else { "" };
            project.write("s.sql", format!("{load}{tables}{script}{script}"));
            let mut command = match engine {
                Engine::Duckdb => project.command(&duckdb),
                _ => project.command("psql"),
            };
            match engine {
                Engine::Duckdb => command.args(["-no-init", "-list"]),
                _ => command.args([&project.database_url(), "-XAt"]),
            };
            let finished = crate::support::Finished::from(command.args(["-f", "s.sql"]).output().unwrap());
            if runs {
                let shown = finished.ok().stdout.replace(' ', "");
                assert_eq!(shown.matches("Main|[\"near\",\"far\"]|").count(), 2, "{shown}");
            } else {
                assert_ne!(finished.says("measures metres").code, Some(0));
            }
        }
    }
}
