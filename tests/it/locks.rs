//! Waiting for another session's lock.

use std::io::Write;
use std::process::Stdio;

use crate::failures::{Running, finish, signal, wait_until};
use crate::support::*;

#[test]
fn a_wait_names_the_lock_and_a_signal_cancels_it() {
    let project = Project::new();
    project.sql("CREATE TABLE held AS SELECT 1 AS id, 'SRID=4326;POINT(0 0)'::geometry AS geom");
    project.write("m.map", "source held = table held\nmapping m from held { project id, geom }");
    let locks = |condition: &str| {
        project
            .sql(&format!("SELECT count(*) FROM pg_locks WHERE relation = 'held'::regclass AND {condition}"))
    };
    let mut psql = project.command("psql");
    let mut holder = Running(psql.args([&project.database_url(), "-Xq"]).stdin(Stdio::piped()).spawn().ok());
    writeln!(holder.0.as_mut().unwrap().stdin.as_mut().unwrap(), "BEGIN; LOCK held;").unwrap();
    wait_until(|| locks("granted") == "1");

    for command in ["check", "run", "schema"] {
        let log = std::fs::File::create(project.path("log")).unwrap();
        let mut mapc = project.mapc_command(&[command, "m.map", "--db", &project.database_url()]);
        let waiting = Running(mapc.stderr(log).spawn().ok());
        wait_until(|| project.read("log").contains("waiting for a lock on held, held by PostgreSQL process"));
        signal(&waiting, libc::SIGTERM);
        finish(waiting).exits(130);
        assert_eq!(locks("NOT granted"), "0", "{command}");
        assert_eq!(project.read("log").matches("waiting").count(), 1);
    }
}
