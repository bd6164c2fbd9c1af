//! A scratch folder and a scratch database to run `mapc` in.

#![allow(dead_code)]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use mapc::internals::Server;
use mapc::internals::Trino;
pub use mapc::types::Engine;
use serde_json::Value;

/// The engines that every test of rows runs on.
pub const ENGINES: [Engine; 2] = [Engine::Duckdb, crate::SERVER];

/// A superuser's URL for the throw-away server, whose own database has PostGIS.
pub fn postgres_url() -> String {
    std::env::var("MAPC_TEST_POSTGRES").expect("no test server: run the tests with scripts/test")
}

/// The throw-away cluster's URL, without a catalog.
pub fn trino_url() -> String {
    std::env::var("MAPC_TEST_TRINO").expect("no test cluster: run these tests with scripts/test-trino")
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// What a finished command printed.
#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} in stderr:\n{}", self.stderr);
        self
    }
}

/// A folder, and on demand a schema on the server, where names without one are found.
pub struct Project {
    folder: tempfile::TempDir,
    schema: OnceLock<String>,
    /// Where the schema is on Trino.
    catalog: &'static str,
    /// The thresholds that mapc plans by, in place of its own.
    pub tuning: Option<Value>,
}

impl Project {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), schema: OnceLock::new(), catalog: "hive", tuning: None }
    }

    /// On Trino, in the catalog that can replace a table's rows.
    pub fn on_iceberg() -> Self {
        let mut project = Self::new();
        project.catalog = "lake";
        project
    }

    /// `m.map` is `mapping m from ways with things { PIPELINE }` over two CSV files that have `id`
    /// and `wkt` columns.
    pub fn pair(crs: &str, ways: &str, things: &str, pipeline: &str) -> Self {
        let source = |name| format!("source {name} = file '{name}.csv' key=id geometry=wkt crs={crs}\n");
        let (first, second) = (source("ways"), source("things"));
        let project = Self::new();
        project.write("ways.csv", ways).write("things.csv", things);
        project
            .write("m.map", format!("{first}{second}mapping m from ways with things {{\n{pipeline}\n}}\n"));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Any program, to be run in the folder.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path());
        command
    }

    pub fn mapc_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_mapc"));
        command.args(arguments).envs(self.tuning.iter().map(|it| ("MAPC_TUNING", it.to_string())));
        command
    }

    pub fn mapc(&self, arguments: &[&str]) -> Finished {
        self.mapc_command(arguments).output().unwrap().into()
    }

    /// `mapc ARGUMENTS`, with the `--db` that selects `engine`.
    pub fn mapc_on(&self, engine: Engine, arguments: &[&str]) -> Finished {
        match engine {
            Engine::Duckdb => self.mapc(arguments),
            Engine::Postgis | Engine::Trino => {
                self.mapc(&[arguments, &["--db", &self.database_url()]].concat())
            }
        }
    }

    /// Asserts that the plan of `m.map` has the `words`.
    #[track_caller]
    pub fn plans(&self, engine: Engine, words: &str) {
        let plan = self.mapc_on(engine, &["plan", "m.map"]).ok().stdout;
        assert!(plan.contains(words), "no {words:?} in\n{plan}");
    }

    /// Runs `file`, and returns its rows in order as an array of arrays.
    #[track_caller]
    pub fn rows(&self, engine: Engine, file: &str) -> Value {
        self.mapc_on(engine, &["run", file, "-o", "out.jsonl"]).ok();
        self.rows_in("out.jsonl")
    }

    pub fn rows_in(&self, name: &str) -> Value {
        let row = |line| match serde_json::from_str(line).unwrap() {
            Value::Object(row) => Value::from_iter(row.into_iter().map(|(_, value)| value)),
            other => panic!("not a row: {other}"),
        };
        self.read(name).lines().map(row).collect()
    }

    /// Asserts that `m.map` gives `expected` on every engine, numbers within a relative `tolerance`.
    #[track_caller]
    pub fn gives(&self, expected: Value, tolerance: f64) {
        for engine in ENGINES {
            let rows = self.rows(engine, "m.map");
            assert!(close(&rows, &expected, tolerance), "{engine:?} gave\n{rows}\nnot\n{expected}");
        }
    }

    /// Runs a compiled script in `psql`, or in `duckdb` with these arguments.
    pub fn run_script(&self, engine: Engine, script: &str, duckdb_arguments: &[&str]) -> Finished {
        let (program, arguments) = match engine {
            Engine::Duckdb => {
                (mapc::internals::duckdb::program().unwrap(), duckdb_arguments.join(" ") + " -no-init")
            }
            Engine::Postgis => ("psql".into(), self.database_url() + " -X"),
            Engine::Trino => panic!("conda-forge has no client for Trino"),
        };
        let script = std::fs::File::open(self.write("script.sql", script).path("script.sql")).unwrap();
        self.command(program).args(arguments.split_whitespace()).stdin(script).output().unwrap().into()
    }

    pub fn schema(&self) -> &str {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        self.schema.get_or_init(|| {
            let name = format!("test_{}_{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
            let create = format!("CREATE SCHEMA {name}");
            match crate::SERVER {
                Engine::Trino => _ = trino(&format!("{}/information_schema", self.catalog), &create),
                _ => _ = psql(&postgres_url(), &create).ok(),
            }
            name
        })
    }

    pub fn database_url(&self) -> String {
        if crate::SERVER == Engine::Trino {
            return format!("{}/{}/{}", trino_url(), self.catalog, self.schema());
        }
        format!("{}?options=-csearch_path%3D{},public", postgres_url(), self.schema())
    }

    /// Runs SQL in the project's schema, and returns its rows as `a|b` lines.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        if crate::SERVER == Engine::Trino {
            return trino(&format!("{}/{}", self.catalog, self.schema()), sql);
        }
        psql(&self.database_url(), sql).ok().stdout.trim_end().to_owned()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if let Some(schema) = self.schema.get().filter(|_| crate::SERVER == Engine::Postgis) {
            psql(&postgres_url(), &format!("DROP SCHEMA IF EXISTS {schema} CASCADE"));
        }
    }
}

#[track_caller]
fn trino(schema: &str, sql: &str) -> String {
    let rows = Trino::connect(&format!("{}/{schema}", trino_url())).unwrap().rows(sql).unwrap();
    let line = |row: Vec<Option<String>>| {
        row.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join("|")
    };
    rows.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn psql(url: &str, sql: &str) -> Finished {
    let arguments = [url, "-X", "-qAt", "-v", "ON_ERROR_STOP=1", "-c", sql];
    Command::new("psql").args(arguments).output().unwrap().into()
}

/// Equal, but for floats that differ by less than the relative `tolerance`.
pub fn close(got: &Value, want: &Value, tolerance: f64) -> bool {
    match (got, want) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= tolerance * b.abs().max(1e-3)
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| close(a, b, tolerance))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| close(a, b, tolerance)))
        }
        _ => got == want,
    }
}

/// Asserts that what follows the page's first comment is `generated`; with `UPDATE_DOCS`, makes it so.
pub fn generated_page_is_current(name: &str, generated: &str) {
    let path = repository().join(name);
    let page = std::fs::read_to_string(&path).unwrap();
    let (written, _) = page.split_once("-->\n").unwrap();
    let current = format!("{written}-->\n\n{generated}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(page == current, "{name} is out of date: run this test with UPDATE_DOCS=1");
    }
}
