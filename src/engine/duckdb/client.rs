//! Statements to the child process, and its answers.

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::process::{Process, Stopper};
use super::{Settings, install, program};
use crate::engine::scratch::Scratch;
use crate::sql::duckdb::read;
use crate::sql::quote;
use crate::types::Type;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// DuckDB refused a statement. `kind` is its own word: `Binder`, `Conversion`, `IO`, `Invalid Input`…
    #[error("{message}")]
    Statement { kind: String, message: String },
    /// The program could not be had or started, or it ended.
    #[error("{message}")]
    Program { message: String, help: Option<String> },
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Program { message: format!("could not work with DuckDB: {error}"), help: None }
    }
}

pub type Row = serde_json::Map<String, serde_json::Value>;

const LOAD_SPATIAL: &str = "LOAD spatial";

#[derive(Clone, Copy, Default, PartialEq)]
enum Spatial {
    #[default]
    Unloaded,
    /// The process has been told to load it, and its answer is yet to be read.
    Loading,
    Loaded,
}

/// How far a process has come.
#[derive(Default)]
struct Stage {
    /// Whether it has answered its opening statements.
    is_open: bool,
    spatial: Spatial,
}

/// A session, which has `spatial` only once that is asked for. The process starts when first needed,
/// survives a failed statement, and ends when this is dropped.
pub struct DuckDb {
    settings: Settings,
    stopper: Stopper,
    process: Option<Process>,
    stage: Stage,
    needs_spatial: bool,
    scratch: Option<Scratch>,
}

impl DuckDb {
    /// Starts nothing.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            stopper: Stopper::default(),
            process: None,
            stage: Stage::default(),
            needs_spatial: false,
            scratch: None,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Starts the process without waiting for it, so that it loads while the caller works.
    pub fn start(&mut self) -> Result<(), Error> {
        if self.process.is_none() {
            let scratch = self.scratch()?.to_owned();
            let program = if self.settings.offline {
                install::present().ok_or_else(install::absent)
            } else {
                program()
            };
            self.process = Some(Process::spawn(&program?, &self.settings, &scratch, &self.stopper)?);
        }
        Ok(())
    }

    /// As [`Self::start`], but installs nothing, and leaves any failure to the first use.
    pub fn start_if_installed(&mut self) {
        if install::present().is_some() {
            let _ = self.start();
        }
    }

    /// Gives every later statement the `spatial` extension. It loads while the caller works: the next
    /// statement waits for it, and installs it if it is missing.
    pub fn load_spatial(&mut self) -> Result<(), Error> {
        self.start()?;
        self.needs_spatial = true;
        self.preload_spatial();
        Ok(())
    }

    /// As [`Self::load_spatial`], if one of these columns holds geometry.
    pub fn load_spatial_for(&mut self, columns: &[(String, Type)]) -> Result<(), Error> {
        if columns.iter().any(|(_, ty)| *ty == Type::Geometry) { self.load_spatial() } else { Ok(()) }
    }

    /// Has a started process begin to load `spatial`, on a guess: this installs nothing and cannot fail.
    pub fn preload_spatial(&mut self) {
        if let Some(process) = &mut self.process
            && self.stage.spatial == Spatial::Unloaded
            && process.send(LOAD_SPATIAL).is_ok()
        {
            self.stage.spatial = Spatial::Loading;
        }
    }

    /// A folder for files that last as long as this session.
    pub fn scratch(&mut self) -> Result<&Path, Error> {
        let scratch = match self.scratch.take() {
            Some(scratch) => scratch,
            None => Scratch::within(&std::env::temp_dir())?,
        };
        Ok(self.scratch.insert(scratch).path())
    }

    /// Ends the process from another thread, such as a Ctrl-C handler's.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Runs statements, and drops any rows. The last needs no semicolon.
    pub fn execute(&mut self, sql: &str) -> Result<(), Error> {
        self.for_each_row(sql, |_| {})
    }

    /// Rows as [`Row`] or as a struct. Decimals and 128-bit integers arrive as text. NaN and
    /// infinity are not JSON, so cast floats that may hold them to text.
    pub fn query<T: DeserializeOwned>(&mut self, sql: &str) -> Result<Vec<T>, Error> {
        let mut rows = Vec::new();
        self.for_each_row(sql, |row| rows.push(serde_json::from_str(row)))?;
        Ok(rows.into_iter().collect::<Result<_, _>>().map_err(io::Error::from)?)
    }

    /// Hands over each row as it arrives, as the text of a JSON object.
    pub fn for_each_row(&mut self, sql: &str, mut visit: impl FnMut(&str)) -> Result<(), Error> {
        let process = self.ready()?;
        process.send(sql)?;
        process.receive(&mut visit)
    }

    /// Runs one `COPY` or `INSERT`, and returns how many rows it wrote.
    pub fn changes(&mut self, sql: &str) -> Result<u64, Error> {
        let process = self.ready()?;
        process.send(sql)?;
        process.receive(&mut |_| {})?;
        Ok(process.changes)
    }

    /// Lets DuckDB close its database file cleanly, which dropping does not wait for.
    pub fn close(mut self) {
        if let Some(process) = self.process.take().filter(|_| self.settings.database.is_some()) {
            process.close();
        }
    }

    fn ready(&mut self) -> Result<&mut Process, Error> {
        self.start()?;
        // One that fails here is dropped, and the next use starts another.
        let mut process = self.process.take().expect("just started");
        let mut stage = std::mem::take(&mut self.stage);
        if self.needs_spatial && stage.spatial == Spatial::Unloaded {
            process.send(LOAD_SPATIAL)?;
            stage.spatial = Spatial::Loading;
        }
        if stage.spatial == Spatial::Loading {
            stage.spatial = self.finish_loading(&mut process, stage.is_open)?;
        }
        if !stage.is_open {
            process.send(&self.opening_statements()?)?;
            process.receive(&mut |_| {}).map_err(|error| self.blame_database(error))?;
        }
        self.stage = Stage { is_open: true, ..stage };
        Ok(self.process.insert(process))
    }

    fn finish_loading(&self, process: &mut Process, is_open: bool) -> Result<Spatial, Error> {
        let answer = process.receive(&mut |_| {});
        match answer.map_err(|error| if is_open { error } else { self.blame_database(error) }) {
            Err(Error::Statement { .. }) if !self.needs_spatial => return Ok(Spatial::Unloaded),
            Err(Error::Statement { .. }) if self.settings.offline => return Err(install::absent()),
            Err(Error::Statement { .. }) => {
                install::spatial(&program()?)?;
                process.send(LOAD_SPATIAL)?;
                process.receive(&mut |_| {})?;
            }
            loaded => loaded?,
        }
        Ok(Spatial::Loaded)
    }

    /// What the program says of a database that it cannot open comes as its first answer.
    fn blame_database(&self, error: Error) -> Error {
        match error {
            Error::Statement { message, .. }
                if self.settings.database.is_some() && !message.to_lowercase().contains("extension") =>
            {
                Error::Program { message: format!("cannot open the database: {message}"), help: None }
            }
            other => other,
        }
    }

    fn opening_statements(&mut self) -> Result<String, Error> {
        let spill = self.scratch()?.join("spill");
        let mut statements = vec![format!("SET temp_directory = {}", quote::text(&spill.to_string_lossy()))];
        statements.push(format!("SET VARIABLE {} = true", read::JUST_DESCRIBED));
        let Settings { memory_limit, threads, .. } = &self.settings;
        statements
            .extend(memory_limit.iter().map(|limit| format!("SET memory_limit = {}", quote::text(limit))));
        statements.extend(threads.iter().map(|threads| format!("SET threads = {threads}")));
        if self.settings.offline {
            statements.push(
                "SET autoinstall_known_extensions = false; SET autoload_known_extensions = false".into(),
            );
        }
        Ok(statements.join("; "))
    }
}
