//! Two names are one table only if the engine says so.

use serde_json::json;

use crate::publishing::Publisher;
use crate::support::{ENGINES, Engine, Finished, Project};

/// `reader` comes first, and so runs first unless it reads what `writer` writes.
fn write_map(project: &Project, read: &str, written: &str) {
    let text = format!(
        "source fresh = file 'fresh.csv'\nsource stored = table {read} {{ v: int }}
         mapping reader from stored {{ project v | into file 'o.jsonl' }}
         mapping writer from fresh {{ project v | into table {written} }}"
    );
    project.write("fresh.csv", "v\n2\n").write("m.map", text);
}

fn run(p: &Publisher) -> Finished {
    let db = if p.engine == Engine::Duckdb { "city.duckdb".into() } else { p.project.database_url() };
    p.project.mapc(&["run", "m.map", "--db", &db])
}

#[test]
fn spellings_of_one_table_are_linked_and_its_namesakes_are_not() {
    for p in ENGINES.map(|engine| Publisher::new(engine, false)) {
        let (schema, database) = (p.sql("SELECT current_schema()"), p.sql("SELECT current_database()"));
        let same = [
            ("a".to_owned(), format!("{schema}.a")),
            (format!("{schema}.B"), "b".into()),
            (format!("{database}.{schema}.c"), "C".into()),
            ("d".into(), format!("{database}.{schema}.d")),
        ];
        for (read, written) in same {
            write_map(&p.project, &read, &written);
            run(&p).ok();
            assert_eq!(p.project.rows_in("o.jsonl"), json!([[2]]), "{read} {written}");
        }
        // Each engine's default schema is an ordinary one on the other.
        let other = if p.engine == Engine::Duckdb { "public" } else { "main" };
        p.sql(&format!("CREATE SCHEMA {other}; CREATE TABLE {other}.e AS SELECT 1 AS v"));
        write_map(&p.project, &format!("{other}.e"), "e");
        let finished = run(&p);
        p.sql(&format!("DROP SCHEMA {other} CASCADE"));
        finished.ok();
        assert_eq!(p.project.rows_in("o.jsonl"), json!([[1]]));
    }
    let p = Publisher::new(Engine::Postgis, false);
    p.sql("CREATE TABLE \"Roads\" AS SELECT 1 AS v; CREATE TABLE roads AS SELECT 0 AS v");
    write_map(&p.project, "\"Roads\"", "roads mode=replace");
    run(&p).ok();
    assert_eq!(p.project.rows_in("o.jsonl"), json!([[1]]));
}

#[test]
fn a_script_compiled_with_no_connection_checks_what_it_assumed() {
    let p = Publisher::new(Engine::Postgis, true);
    let (schema, name) = (p.project.schema(), format!("named_{}", std::process::id()));
    let script = |read: &str, written: &str| {
        write_map(&p.project, read, written);
        p.project.run_script(
            p.engine,
            &p.project.mapc(&["compile", "m.map", "-t", "postgis"]).ok().stdout,
            &[],
        )
    };
    script(&name, &format!("public.{name}")).ok();
    assert_eq!(p.project.rows_in("o.jsonl"), json!([[2]]));
    p.sql(&format!("DROP TABLE public.{name}; CREATE TABLE {name} AS SELECT 1 AS v"));
    script(&name, &format!("public.{name}")).exits(3).says("are two tables here");
    script(&name, &format!("{schema}.{name} mode=replace")).exits(3).says("is also an input");

    p.project.mapc_on(p.engine, &["schema", "-e", "project v", "--base", &name]).ok();
    script(&name, &format!("{schema}.{name} mode=replace")).ok();
    assert_eq!(p.sql(&format!("SELECT v FROM {name}")), "2");
}
