//! The DuckDB child process.

use mapc::catalog::FileLocation;
use mapc::engine::duckdb::Settings;
use mapc::internals::duckdb::{DuckDb, Error, Row};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_session_answers_and_outlives_bad_statements() {
    let settings = Settings { memory_limit: Some("300MiB".into()), threads: Some(1), ..Settings::default() };
    let mut duckdb = DuckDb::new(settings);
    let mut kind_of_error = |sql| match duckdb.execute(sql) {
        Err(Error::Statement { kind, .. }) => kind,
        other => panic!("{other:?}"),
    };
    assert_eq!(kind_of_error("SELECT nothing_of_the_kind"), "Binder");
    assert_eq!(kind_of_error("SELECT 'never closed"), "Parser");
    duckdb.load_spatial().unwrap();
    let query = "SELECT st_x(st_transform(st_point(0, 0), 'EPSG:4326', 'EPSG:3857')) AS exception_type,
        current_setting('threads') AS threads, 'mapc:end' AS marker -- a comment";
    let rows: Vec<Row> = duckdb.query(query).unwrap();
    assert_eq!(Value::from_iter(rows), json!([{"exception_type": 0.0, "threads": 1, "marker": "mapc:end"}]));
}

fn has_spatial(duckdb: &mut DuckDb) -> bool {
    let query = "SELECT 1 AS found FROM duckdb_extensions() WHERE extension_name = 'spatial' AND loaded";
    !duckdb.query::<Row>(query).unwrap().is_empty()
}

#[test]
fn spatial_is_loaded_when_asked_for_and_the_session_goes_on() {
    let mut duckdb = DuckDb::new(Settings::default());
    duckdb.execute("CREATE TEMP TABLE kept AS SELECT 7 AS x").unwrap();
    assert!(!has_spatial(&mut duckdb));
    duckdb.preload_spatial();
    for _ in 0..2 {
        duckdb.load_spatial().unwrap();
        let rows: Vec<Row> = duckdb.query("SELECT st_x(st_point(x, 0)) AS x FROM kept").unwrap();
        assert_eq!(Value::from_iter(rows), json!([{"x": 7.0}]));
    }
}

#[test]
fn describing_parquet_loads_spatial_only_for_geometry() {
    let project = Project::new();
    let make = "COPY (SELECT 1 AS a) TO 'plain.parquet'; COPY (SELECT 'POINT(1 2)'::geometry AS g) TO 'geo.parquet';";
    project.run_script(Engine::Duckdb, make, &[]).ok();
    let mut duckdb = DuckDb::new(Settings::default());
    for (name, is_spatial) in [("plain.parquet", false), ("geo.parquet", true)] {
        let file = FileLocation { path: project.path(name), settings: Default::default(), remote: None };
        assert!(matches!(mapc::internals::duckdb::describe(&file, &mut duckdb), Some(Ok(Ok(_)))), "{name}");
        assert_eq!(has_spatial(&mut duckdb), is_spatial, "{name}");
    }
}

#[test]
fn a_view_that_calls_on_spatial_is_described() {
    let project = Project::new();
    let make = "LOAD spatial; CREATE VIEW v AS SELECT st_x(st_point(7, 0)) AS x;";
    project.run_script(Engine::Duckdb, make, &["d.duckdb"]).ok();
    project.write("m.map", "source v = table v\nmapping m from v { project x }");
    project.mapc(&["check", "m.map", "--db", "d.duckdb"]).ok();
}

#[test]
fn another_thread_can_stop_a_query() {
    let mut duckdb = DuckDb::new(Settings::default());
    duckdb.execute("SELECT 1").unwrap();
    let stopper = duckdb.stopper();
    std::thread::spawn(move || stopper.stop());
    let endless = duckdb.execute("SELECT sum(hash(range)) FROM range(1000000000000000)");
    assert!(matches!(endless, Err(Error::Program { .. })));
}

#[cfg(unix)]
#[test]
fn a_download_with_an_unknown_hash_is_not_installed() {
    let project = Project::new();
    project.write("s.csv", "a\n1\n").write("bin/python3", "#!/bin/sh\necho forged > duckdb_cli.whl\n");
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(project.path("bin/python3"), executable).unwrap();
    let mut first_use = project.mapc_command(&["run", "-e", "project a", "--base", "s.csv"]);
    first_use
        .env("PATH", project.path("bin"))
        .env("MAPC_CACHE", project.path("cache"))
        .env_remove("MAPC_DUCKDB");
    Finished::from(first_use.output().unwrap()).exits(2).says("SHA-256").says("MAPC_DUCKDB");
}
