//! The help for a function that mapc lacks works when it is followed.

use serde_json::{Value, json};

use crate::support::*;

fn project_with(pipeline: &str) -> Project {
    Project::pair(
        "EPSG:25833",
        "id,wkt\n1,POINT(10 10)\n2,POINT(20 20)\n",
        "id,wkt\n1,POINT(0 0)\n",
        pipeline,
    )
}

fn help(call: &str) -> String {
    let said =
        project_with(&format!("derive {call} as v")).mapc(&["check", "m.map", "--format", "json"]).exits(1);
    serde_json::from_str::<Value>(&said.stdout).unwrap()[0]["help"].as_str().unwrap().into()
}

#[test]
fn the_code_in_the_help_runs() {
    let both = &ENGINES[..];
    for (call, engines, pipeline, rows) in [
        ("unnest([7, 8])", both, "CODE | where id = 1 | project item | sort item", json!([[7], [8]])),
        ("lag(id)", both, "derive CODE as v | project v", json!([[null], [1]])),
        ("rank()", both, "derive CODE as v | project v", json!([[1], [2]])),
        ("st_concavehull(geom)", both, "derive x(CODE) as v | project v", json!([[10.0], [20.0]])),
        (
            "st_hexagongrid(100, geom)",
            &[Engine::Postgis],
            "CODE | project round(area()) as v",
            json!([[25981.0], [25981.0]]),
        ),
        ("st_dumppoints(geom)", &[Engine::Postgis], "CODE | project x() as v", json!([[10.0], [20.0]])),
    ] {
        let help = help(call);
        let code = help.split('`').max_by_key(|piece| (piece.contains("::"), piece.len())).unwrap();
        let blanks = [("TYPE", "int"), ("list", "[7, 8]"), ("…", "{id}"), ("column", "id")];
        let code = blanks.iter().fold(code.to_owned(), |code, (blank, filled)| code.replace(blank, filled));
        for &engine in engines {
            let project = project_with(&pipeline.replace("CODE", &code.replace("duckdb", engine.name())));
            assert_eq!(project.rows(engine, "m.map"), rows, "{call} on {engine:?}");
        }
    }
}

#[test]
fn another_function_is_not_taken_for_a_slip() {
    for name in ["lead", "cosh", "st_zmax", "st_3ddistance", "st_force3d", "st_minimumboundingcircle"] {
        assert!(!help(&format!("{name}(geom)")).contains("did you mean"), "{name}");
    }
    assert_eq!(help("st_centriod(geom)"), "did you mean `st_centroid`?");
}

#[test]
fn a_raw_mapping_is_read_after_it_has_run() {
    let project = Project::new();
    let raw = "mapping made { sql postgis $$CREATE TABLE made AS SELECT 1 AS n$$ }";
    project.write("m.map", format!("{raw}\nmapping m from made {{ project n }}"));
    project.mapc(&["check", "m.map"]).exits(1).says("run it first, from a file of its own");
    project.write("raw.map", raw).mapc_on(Engine::Postgis, &["run", "raw.map"]).ok();
    project.write("m.map", "source made = table made\nmapping m from made { project n }");
    assert_eq!(project.rows(Engine::Postgis, "m.map"), json!([[1]]));
}
