//! What `mapc run` prints, and the command's habits.

use std::process::Stdio;

use mapc::diagnostics::Code;
use serde_json::{Value, json};

use crate::support::{ENGINES, Engine, Finished, Project};

fn town(ending: &str) -> Project {
    let ways = "id,width,wkt\n1,4,POINT(0 0)\n2,wide,\"POLYGON((0 0,2 2,2 0,0 2,0 0))\"\n3,5,POINT(900 0)\n";
    let pipeline =
        "derive try_cast(width as int) as width\n| match within max_distance=9m | reduce none id as thing";
    Project::pair("EPSG:25833", ways, "id,wkt\n7,POINT(3 4)\n", &format!("{pipeline}\n| {ending}"))
}

#[test]
fn a_run_ends_with_a_summary() {
    for engine in ENGINES {
        let finished = town("into file 'out.csv'").mapc_on(engine, &["run", "m.map"]).ok();
        assert_eq!(finished.stdout, "");
        assert!(!finished.stderr.contains(['\x1b', '\r']), "no colour or progress in a pipe");
        (finished.says("m: 3 rows in, 2 out, 1 unmatched, "))
            .says("dropped 1 unmatched row at m.map:5")
            .says("repaired 1 invalid geometry in ways")
            .says("try_cast at m.map:4 turned 1 value to NULL, such as 'wide'")
            .says("wrote 2 rows to out.csv");
    }
}

#[test]
fn schedulers_get_json_whatever_happens() {
    let summary = |finished: Finished| serde_json::from_str::<Value>(&finished.stdout).unwrap();
    let project = town("into table out");
    let done = summary(project.mapc_on(Engine::Postgis, &["run", "m.map", "--summary", "json"]).ok());
    let mapping = &done["mappings"][0];
    let figures =
        json!([done["ok"], done["engine"], mapping["rows_in"], mapping["rows_out"], mapping["unmatched"]]);
    assert_eq!(figures, json!([true, "postgis", 3, 2, 1]));
    assert_eq!(
        mapping["outputs"],
        json!([{"name": "m", "rows": 2, "table": format!("{}.out", project.schema())}])
    );

    let wrong = summary(town("project widht").mapc(&["run", "m.map", "--summary", "json"]).exits(1));
    assert_eq!(
        json!([wrong["ok"], wrong["exit_code"], wrong["diagnostics"][0]["line"]]),
        json!([false, 1, 6])
    );
    let missing = summary(project.mapc(&["run", "none.map", "--summary", "json"]).exits(2));
    assert!(missing["error"].as_str().unwrap().contains("none.map"));
}

#[test]
fn with_no_destination_the_first_rows_are_shown() {
    let project = Project::new();
    let rows: String = (3..=1030).map(|id| format!("{id},x\n")).collect();
    project.write("ways.csv", format!("id,name\n1,\"東京\x1b[2J\"\n2,\n{rows}"));
    for engine in ENGINES {
        let finished =
            project.mapc_on(engine, &["run", "-q", "-e", "project id, name", "--base", "ways.csv"]).ok();
        let lines: Vec<_> = finished.stdout.lines().collect();
        assert_eq!(lines[..4], ["id  name", "──  ─────────────", r" 1  東京\u{1b}[2J", " 2  NULL"]);
        assert_eq!((lines[22], finished.stderr.as_str()), ("… and 1,010 more", ""));
    }
}

#[test]
fn colour_is_there_only_when_asked_for() {
    let project = Project::new();
    let is_coloured = |arguments: &[&str]| project.mapc(arguments).exits(2).stderr.contains('\x1b');
    assert!(is_coloured(&["run", "none.map", "--color", "always"]));
    assert!(!is_coloured(&["run", "none.map"]));
    assert!(is_coloured(&["run", "--color=always", "--no-such-option"]));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let project = Project::new();
    let mut mapc = project.mapc_command(&["completions", "bash"]);
    let finished = Finished::from(mapc.stdout(writer).stderr(Stdio::piped()).output().unwrap());
    assert_eq!(finished.ok().stderr, "");
}

#[test]
fn help_completions_and_manual_know_the_options() {
    let project = Project::new();
    assert!(project.mapc(&["run", "--help"]).ok().stdout.contains("Examples:"));
    assert!(project.mapc(&["completions", "zsh"]).ok().stdout.contains("--memory-limit"));
    assert!(project.mapc(&["man"]).ok().stdout.contains(".TH mapc 1"));
    project.mapc(&["man", "-o", "man1"]).ok();
    assert!(project.read("man1/mapc-run.1").contains(r"memory\-limit"));
    project.mapc(&["run", "m.map", "--memory-limit", "lots"]).exits(2).says("4GB");
    project.mapc(&["run", "m.map", "--db", "city"]).exits(2).says("postgres://");
}

#[test]
fn the_examples_of_run_time_codes_give_them() {
    let project = Project::new();
    project.sql("CREATE TABLE ways AS SELECT 1 AS id, 'wide' AS width; CREATE TABLE stops AS SELECT ST_Point(1, 2) AS geom");
    project.write("widths.csv", "id\n1\n");
    for (code, command) in [
        (Code::DATA_REFUSED, "run"),
        (Code::OUTPUT_EMPTIED, "run"),
        (Code::NO_DATUM_SHIFT, "run"),
        (Code::STEP_FAILED, "run"),
        (Code::NOT_WRITTEN_BY_SCRIPT, "compile"),
    ] {
        project.write("m.map", code.0.failing).mapc_on(Engine::Postgis, &[command, "m.map"]).says(code.id());
        let corrected =
            project.write("m.map", code.0.corrected).mapc_on(Engine::Postgis, &[command, "m.map"]);
        assert!(!corrected.ok().stderr.contains(code.id()));
    }
}
