//! Compiled scripts, run by `psql` and `duckdb` alone.

use mapc::catalog::Catalog;
use mapc::project::{Entry, Loader};
use mapc::sql;
use serde_json::json;

use crate::support::{ENGINES, Engine, Project};

const WAYS: &str = "id,name,wkt\n1,\"two\n\\.\n:lines\",POINT(0 0)\n2,=1+1,POINT(10 0)\n";
const THINGS: &str = "id,wkt\n7,POINT(3 4)\n8,POINT(10 1)\n";

fn compile(project: &Project, engine: Engine) -> String {
    project.mapc(&["compile", "m.map", "--target", engine.name()]).ok().stdout
}

#[test]
fn a_script_writes_its_file_twice_in_a_row() {
    for engine in ENGINES {
        let pipeline = "match nearest k=2 | reduce agg jsonb_agg(id) as near, min(distance) as d
                        | project name, near, d | into file 'new/it''s $(here)/out.jsonl'";
        let project = Project::pair("EPSG:25833", WAYS, THINGS, pipeline);
        let script = compile(&project, engine);
        assert_eq!(script, compile(&project, engine));
        for _ in 0..2 {
            project.run_script(engine, &script, &[]).ok();
            let rows = project.rows_in("new/it's $(here)/out.jsonl");
            let expected = json!([["two\n\\.\n:lines", [7, 8], 5.0], ["=1+1", [8, 7], 1.0]]);
            assert!(crate::support::close(&rows, &expected, 1e-12), "{engine:?}: {rows}");
        }
    }
}

#[test]
fn a_script_and_a_run_write_the_same_csv() {
    let project =
        Project::pair("EPSG:25833", WAYS, THINGS, "project id, name, id = 1 as first | into file 'out.csv'");
    project.mapc(&["run", "m.map"]).ok();
    let by_run = project.read("out.csv");
    for engine in ENGINES {
        project.write("out.csv", "old").run_script(engine, &compile(&project, engine), &[]).ok();
        assert_eq!(project.read("out.csv"), by_run, "{engine:?}");
    }
}

#[test]
fn a_script_stops_at_an_error_and_changes_nothing() {
    for engine in ENGINES {
        let project = Project::new();
        project.write("ways.csv", "id,width\n1,4\n2,wide\n").write("a.csv", "old").write("b.csv", "old");
        project.write(
            "m.map",
            "source ways = file 'ways.csv'
             mapping a from ways { into file 'a.csv' }
             mapping b from ways { derive width::int as width | into file 'b.csv' }",
        );
        let finished = project.run_script(engine, &compile(&project, engine), &[]).says("wide");
        assert_ne!(finished.code, Some(0));
        assert_eq!((project.read("a.csv"), project.read("b.csv")), ("old".into(), "old".into()));
    }
}

#[test]
fn psql_selects_what_it_cannot_write() {
    let project = Project::pair("EPSG:25833", WAYS, THINGS, "project id * 111 as n | into file 'out.gpkg'");
    let compiled = project.mapc(&["compile", "m.map", "--target", "postgis"]).ok().says("W0803");
    assert!(project.run_script(Engine::Postgis, &compiled.stdout, &[]).ok().stdout.contains("222"));
}

#[test]
fn a_table_is_not_written_to_a_database_in_memory() {
    let project = Project::pair("EPSG:25833", WAYS, THINGS, "into table out");
    project.run_script(Engine::Duckdb, &compile(&project, Engine::Duckdb), &[]).exits(1).says("in-memory");
    project.mapc(&["run", "m.map"]).exits(2).says("--db");
}

#[test]
fn every_example_that_checks_for_an_engine_compiles_for_it() {
    let project = crate::support::Project::new();
    let files =
        crate::support::repository().join("examples").read_dir().unwrap().flatten().map(|file| file.path());
    let mut for_trino = 0;
    for file in files.filter(|path| path.extension().is_some_and(|it| it == "map")) {
        for engine in ["duckdb", "postgis", "trino"] {
            let run = |command| project.mapc(&[command, file.to_str().unwrap(), "--target", engine]);
            if run("check").code == Some(0) {
                run("compile").ok();
                for_trino += usize::from(engine == "trino");
            }
        }
    }
    assert!(for_trino >= 2);
}

#[test]
fn a_script_loads_spatial_to_write_geometry_or_to_use_gdal() {
    let cases = [
        ("project id | into file 'out.csv'", false),
        ("project id | into table out", false),
        ("project id | into file 'out.gpkg'", true),
        ("project id | into table out mode=append", true),
        ("into file 'out.csv'", true),
    ];
    for (pipeline, is_needed) in cases {
        let content = format!(
            "source ways = table ways crs=EPSG:25833 {{ id: int, geom: geometry }}
             mapping m from ways {{ project id, geom | {pipeline} }}"
        );
        let project =
            Loader::default().load(Entry::Text { name: "m.map".into(), content }, Default::default());
        let program = project.unwrap().check(&Catalog::new()).program.unwrap();
        let options = sql::Options::new(Engine::Duckdb);
        let steps = sql::Script { needs_spatial: false, ..sql::lower(&program, &options) };
        let job = sql::publish::plan(steps, &program, &options, None).unwrap();
        let text = sql::print::script(&job, &options, "m.map", &[]).text;
        assert_eq!(text.contains("LOAD spatial"), is_needed, "{pipeline}");
    }
}

#[test]
fn the_library_compiles_a_file_source_only_for_the_engine_that_reads_it() {
    let project = Project::pair("EPSG:25833", WAYS, THINGS, "project id | into file 'out.csv'");
    let compile = |engine| {
        let options = mapc::project::Options { target: Some(engine), ..Default::default() };
        let loaded = Loader::default().load(Entry::Path(project.path("m.map")), options).unwrap();
        let mut session = mapc::engine::Session::open(None, Default::default()).unwrap();
        let catalog = session.describe(&loaded.locations(), loaded.folder()).unwrap();
        mapc::compile(&loaded.check(&catalog).program.unwrap(), &sql::Options::new(engine), "m.map")
    };
    project.run_script(Engine::Duckdb, &compile(Engine::Duckdb).unwrap().text, &[]).ok();
    assert_eq!(project.read("out.csv"), "id\n1\n2\n");
    assert!(compile(Engine::Postgis).err().unwrap().message.contains("PostGIS cannot read this file"));
}
