//! What users stored with a release still opens. Release 0.1 wrote the schema and the state in `tests/released/0.1`.

use serde_json::json;

use crate::support::*;

fn stored() -> Project {
    let project = Project::new();
    for file in repository().join("tests/released/0.1").read_dir().unwrap().flatten() {
        project.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    project
}

#[test]
fn its_program_runs_and_its_state_is_trusted() {
    let project = stored();
    project
        .write("served.jsonl", "")
        .mapc(&["run", "files.map", "--due"])
        .ok()
        .says("its inputs and text are unchanged");
    for engine in ENGINES {
        assert_eq!(project.rows(engine, "files.map"), json!([[1, ["Mill"], 10.0], [2, [], 20.0]]));
    }
}

#[test]
fn its_schema_file_compiles_a_script_with_no_connection() {
    let project = stored();
    project.sql(&project.read("tables.sql"));
    project.write("mapc.schema.json", project.read("mapc.schema.json").replace("released", project.schema()));
    let script = project.mapc(&["compile", "tables.map", "--target", "postgis"]).ok().stdout;
    project.run_script(Engine::Postgis, &script, &[]).ok();
    assert_eq!(project.sql("TABLE zoned"), "1|east|15");
}
