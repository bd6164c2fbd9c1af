//! Whatever stops a run, the old output is whole and nothing is left behind.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::support::{ENGINES, Engine, Finished, Project};

/// The patience of a wait that should end in a moment; no test measures time.
const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// A run that does not outlive a failed test.
pub struct Running(pub Option<Child>);

impl Running {
    fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }
}

pub fn signal(child: &Running, signal: i32) {
    // SAFETY: a plain system call, aimed at a child that has not been waited for.
    unsafe { libc::kill(child.id() as i32, signal) };
}

fn start(project: &Project, arguments: &[&str]) -> Running {
    std::fs::create_dir_all(project.path("tmp")).unwrap();
    let mut command = project.mapc_command(&[&["run"], arguments].concat());
    command.env("TMPDIR", project.path("tmp")).stdout(Stdio::piped()).stderr(Stdio::piped());
    Running(Some(command.spawn().unwrap()))
}

pub fn finish(mut child: Running) -> Finished {
    child.0.take().unwrap().wait_with_output().unwrap().into()
}

fn files_in(project: &Project, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(project.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// A run that writes a file and a table, and stalls between emptying the table and filling it.
struct Stalled(Project);

impl Stalled {
    fn new() -> Self {
        let project = Project::new();
        project.sql(
            "CREATE TABLE out AS SELECT 0 AS id;
             CREATE TABLE gate AS SELECT 'SELECT pg_sleep(600)' AS action;
             CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $$
               BEGIN EXECUTE (SELECT action FROM gate); RETURN NULL; END $$;
             CREATE TRIGGER stall BEFORE INSERT ON out EXECUTE FUNCTION pass()",
        );
        project.write("ways.csv", "id\n1\n2\n").write("out/old.csv", "old");
        project.write(
            "m.map",
            "source ways = file 'ways.csv'
             mapping a from ways { into file 'out/old.csv' }
             mapping b from ways { into table out mode=replace }",
        );
        Self(project)
    }

    fn start(&self) -> Running {
        let url = format!("{}&application_name={}&password=s3cr", self.0.database_url(), self.0.schema());
        start(&self.0, &["m.map", "--db", &url])
    }

    fn sessions(&self, item: &str, condition: &str) -> String {
        self.0.sql(&format!(
            "SELECT {item} FROM pg_stat_activity WHERE application_name = current_schema() AND {condition}"
        ))
    }

    fn start_and_stall(&self) -> Running {
        let child = self.start();
        wait_until(|| self.sessions("count(*)", "wait_event = 'PgSleep'") == "1");
        child
    }

    fn set_gate(&self, action: &str) {
        self.0.sql(&format!("UPDATE gate SET action = $${action}$$"));
    }

    #[track_caller]
    fn assert_whole_and_recovers(&self) {
        wait_until(|| self.sessions("count(*)", "true") == "0");
        assert_eq!((self.0.sql("TABLE out"), self.0.read("out/old.csv")), ("0".into(), "old".into()));
        self.set_gate("SELECT");
        finish(self.start()).ok();
        assert_eq!(
            (self.0.sql("TABLE out"), self.0.read("out/old.csv")),
            ("1\n2".into(), "id\n1\n2\n".into())
        );
        assert_eq!(
            self.0.sql("SELECT count(*) FROM pg_class WHERE relnamespace = current_schema()::regnamespace"),
            "2"
        );
        assert_eq!((files_in(&self.0, "out"), files_in(&self.0, "tmp")), (vec!["old.csv".into()], vec![]));
    }
}

#[test]
fn ctrl_c_cancels_the_statement_on_the_server() {
    let run = Stalled::new();
    let child = run.start_and_stall();
    assert_eq!(run.0.sql("TABLE out"), "0", "readers see the old rows meanwhile");
    #[cfg(target_os = "linux")]
    assert!(!std::fs::read_to_string(format!("/proc/{}/cmdline", child.id())).unwrap().contains("s3cr"));
    signal(&child, libc::SIGINT);
    finish(child).exits(130).says("interrupted");
    assert_eq!(run.sessions("count(*)", "wait_event = 'PgSleep'"), "0");
    run.assert_whole_and_recovers();
}

#[test]
fn two_signals_at_once_are_one_request() {
    let run = Stalled::new();
    let child = run.start_and_stall();
    signal(&child, libc::SIGTERM);
    signal(&child, libc::SIGINT);
    finish(child).exits(130).says("interrupted");
    run.assert_whole_and_recovers();
}

#[test]
fn the_server_stops_after_kill_9() {
    let run = Stalled::new();
    let child = run.start_and_stall();
    signal(&child, libc::SIGKILL);
    finish(child);
    run.assert_whole_and_recovers();
}

#[test]
fn a_dropped_connection_changes_nothing() {
    let run = Stalled::new();
    let child = run.start_and_stall();
    run.sessions("pg_terminate_backend(pid)", "true");
    finish(child).exits(2).says("connection to PostgreSQL was lost");
    run.assert_whole_and_recovers();
}

#[test]
fn a_full_disk_on_the_server_changes_nothing() {
    let run = Stalled::new();
    run.set_gate("DO 'BEGIN RAISE disk_full; END'");
    finish(run.start()).exits(2).says("disk_full").says("m.map:3");
    run.assert_whole_and_recovers();
}

#[test]
fn runs_that_write_one_table_take_turns() {
    let run = Stalled::new();
    run.set_gate("SELECT pg_sleep(1)");
    let children = [run.start_and_stall(), run.start(), run.start()];
    run.set_gate("SELECT");
    children.into_iter().for_each(|child| drop(finish(child).ok()));
    assert_eq!((run.0.sql("TABLE out"), run.0.read("out/old.csv")), ("1\n2".into(), "id\n1\n2\n".into()));

    run.0.write("m.map", "source ways = file 'ways.csv'\nmapping m from ways { into table fresh }");
    [run.start(), run.start(), run.start()].into_iter().for_each(|child| drop(finish(child).ok()));
    assert_eq!(run.0.sql("TABLE fresh"), "1\n2");
}

#[test]
fn bad_data_stops_the_run_at_its_stage() {
    for engine in ENGINES {
        let project = Project::new();
        project.write("ways.csv", "id,width\n1,4\n2,wide\n").write("a.csv", "old").write("b.csv", "old");
        project.write(
            "m.map",
            "source ways = file 'ways.csv'
             mapping a from ways { into file 'a.csv' }
             mapping b from ways { derive width::int as width | into file 'b.csv' }",
        );
        project.mapc_on(engine, &["run", "m.map"]).exits(1).says("wide").says("m.map:3");
        assert_eq!((project.read("a.csv"), project.read("b.csv")), ("old".into(), "old".into()));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn duckdb_stops_with_mapc() {
    let project = Project::new();
    project.write("ways.csv", "id\n1\n").write("out/old.csv", "old");
    project.write(
        "m.map",
        "source ways = file 'ways.csv'
         mapping quick from ways { into file 'out/old.csv' }
         mapping endless from ways {
           derive sql(duckdb $$(SELECT max(hash(n)) % 2 FROM range(10000000000000) r(n))$$)::int as n
         }",
    );
    for (stop, code) in [(libc::SIGINT, Some(130)), (libc::SIGTERM, Some(130)), (libc::SIGKILL, None)] {
        let child = start(&project, &["m.map", "--jobs", "1"]);
        wait_until(|| files_in(&project, "out").len() > 1);
        let children = project.command("pgrep").args(["-P", &child.id().to_string()]).output().unwrap();
        let duckdb: u32 = Finished::from(children).ok().stdout.trim().parse().unwrap();
        signal(&child, stop);
        assert_eq!(finish(child).code, code);
        wait_until(|| std::fs::read(format!("/proc/{duckdb}/cmdline")).unwrap_or_default().is_empty());
        assert_eq!(project.read("out/old.csv"), "old");
    }
    finish(start(&project, &["m.map", "--mapping", "quick"])).ok();
    assert_eq!((files_in(&project, "out"), files_in(&project, "tmp")), (vec!["old.csv".into()], vec![]));
}

#[test]
fn a_full_disk_leaves_the_old_file() {
    for engine in ENGINES {
        let project = Project::new();
        let rows: String = (0..20_000).map(|id| format!("{id}\n")).collect();
        project.write("ways.csv", format!("id\n{rows}")).write("out/old.csv", "old");
        project.write("m.map", format!("derive '{}' as filler | into file 'out/old.csv'", "x".repeat(200)));
        let mut limited = project.command("sh");
        limited.args(["-c", "trap '' XFSZ; ulimit -f 1000; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_mapc")]);
        limited.args(["run", "m.map", "--base", "ways.csv"]);
        if engine == Engine::Postgis {
            limited.args(["--db", &project.database_url()]);
        }
        Finished::from(limited.output().unwrap()).exits(2).says("too large");
        assert_eq!(
            (project.read("out/old.csv"), files_in(&project, "out")),
            ("old".into(), vec!["old.csv".into()])
        );
    }
}
