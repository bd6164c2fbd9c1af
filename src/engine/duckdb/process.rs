//! The conversation with a `duckdb` program.
//!
//! Each request is a file that the program is told to read, so that an unclosed quote is an error
//! and not an endless wait. A marker line ends the answer. Errors go to a file, which cannot fill
//! up and block as a pipe can.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use serde::Deserialize;

use super::{Error, Settings};
use crate::sql::quote;

const END_OF_ANSWER: &str = "mapc:end";
const JSON_ERROR: &str = "{\"exception_type\"";

/// Kills the child, if there is one.
#[derive(Clone, Debug, Default)]
pub struct Stopper(Arc<Mutex<Option<Child>>>);

impl Stopper {
    pub fn stop(&self) {
        if let Some(child) = self.child().as_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    fn child(&self) -> MutexGuard<'_, Option<Child>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Process {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    errors: File,
    request: PathBuf,
    /// The rows that the last statement wrote.
    pub changes: u64,
    stopper: Stopper,
    _parent_thread: mpsc::Sender<()>,
}

impl Process {
    pub fn spawn(
        program: &Path,
        settings: &Settings,
        scratch: &Path,
        stopper: &Stopper,
    ) -> Result<Self, Error> {
        let errors = scratch.join("errors");
        let mut command = Command::new(program);
        command.args(["-no-init", "-batch", "-jsonlines"]);
        // For GML without a schema, GDAL is neither to guess types nor to fetch one.
        command.envs([("GML_FIELDTYPES", "ALWAYS_STRING"), ("GML_DOWNLOAD_WFS_SCHEMA", "NO")]);
        // Looking must not make a database that a run is yet to make.
        if let Some(database) = settings.database.as_ref().filter(|path| path.exists() || !settings.read_only)
        {
            if !database.exists() {
                // Earlier formats cannot record a geometry's CRS.
                command.args(["-storage-version", "v1.5.0"]);
            }
            command.args(settings.read_only.then_some("-readonly")).arg(std::path::absolute(database)?);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&errors)?);
        let (child, parent_thread) = spawn_tied(command);
        let mut child = child.map_err(|error| Error::Program {
            message: format!("could not start {}: {error}", program.display()),
            help: Some("set MAPC_DUCKDB to a `duckdb` program, or unset it to let mapc install one".into()),
        })?;
        let mut input = child.stdin.take().expect("piped");
        let output = BufReader::with_capacity(1 << 16, child.stdout.take().expect("piped"));
        *stopper.child() = Some(child);
        let _ = writeln!(input, "SET errors_as_json = true; SET enable_logging = false;\n.changes on");
        Ok(Self {
            input,
            output,
            errors: File::open(errors)?,
            request: scratch.join("request.sql"),
            changes: 0,
            stopper: stopper.clone(),
            _parent_thread: parent_thread,
        })
    }

    /// Must be followed by [`Self::receive`].
    pub fn send(&mut self, sql: &str) -> Result<(), Error> {
        if quote::UNSPEAKABLE.iter().any(|part| sql.contains(part)) {
            let message = "DuckDB cannot take a name that holds U+0000, or U+0003 after a line break".into();
            return Err(Error::Statement { kind: "Invalid Input".into(), message });
        }
        fs::write(&self.request, format!("{}\n;\n", quote::duckdb_input(sql)))?;
        // The program goes on to the next line's statement after an error, unless it may end.
        let has_several = sql.trim_end().lines().rev().skip(1).any(|line| line.trim_end().ends_with(';'));
        let bail = if has_several { "on" } else { "off" };
        let path = self.request.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        let path = path.replace('\n', "\\n");
        let request = format!(".bail {bail}\n.read \"{path}\"\n.print {END_OF_ANSWER}\n");
        // If the program has ended, `receive` says why.
        let _ = self.input.write_all(request.as_bytes());
        Ok(())
    }

    pub fn receive(&mut self, visit: &mut dyn FnMut(&str)) -> Result<(), Error> {
        let mut line = Vec::new();
        let has_ended = loop {
            line.clear();
            if self.output.read_until(b'\n', &mut line)? == 0 {
                break true;
            }
            match String::from_utf8_lossy(&line).trim_end() {
                row if row.starts_with('{') => visit(row),
                other if other.ends_with(END_OF_ANSWER) => break false,
                other => {
                    let count =
                        other.strip_prefix("changes:").and_then(|rest| rest.split_whitespace().next());
                    self.changes = count.and_then(|count| count.parse().ok()).unwrap_or(self.changes);
                }
            }
        };
        let mut complaints = Vec::new();
        self.errors.read_to_end(&mut complaints)?;
        let complaints = String::from_utf8_lossy(&complaints);
        match statement_error(&complaints) {
            Some(error) => Err(error),
            None if has_ended => Err(self.ended(complaints.trim())),
            None => Ok(()),
        }
    }

    pub fn close(mut self) {
        let _ = writeln!(self.input, ".quit");
        let _ = io::copy(&mut self.output, &mut io::sink());
    }

    fn ended(&self, last_words: &str) -> Error {
        let status = self.stopper.child().as_mut().and_then(|child| child.wait().ok());
        let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
        match last_words {
            "" => Error::Program {
                message: format!("DuckDB ended unexpectedly{status}"),
                help: Some("if the system ran out of memory, give DuckDB a lower memory limit".into()),
            },
            _ => Error::Program { message: format!("DuckDB ended{status}: {last_words}"), help: None },
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stopper.stop();
    }
}

/// The first error among what the program wrote to stderr, where libraries also write warnings.
fn statement_error(complaints: &str) -> Option<Error> {
    #[derive(Deserialize)]
    struct Exception {
        exception_type: String,
        exception_message: String,
    }
    let json = complaints.find(JSON_ERROR).map(|start| &complaints[start..]);
    match json.and_then(|json| serde_json::Deserializer::from_str(json).into_iter().next()) {
        Some(Ok(Exception { exception_type: kind, exception_message: message })) => {
            Some(Error::Statement { kind, message })
        }
        _ => {
            let (kind, message) = complaints.split_once("Error: ").or(json.map(|json| ("", json)))?;
            let kind = kind.rsplit('\n').next().unwrap_or_default().trim().to_owned();
            Some(Error::Statement { kind, message: message.trim().to_owned() })
        }
    }
}

/// Starts a child that Linux kills when mapc dies; elsewhere it ends at the end of its input. The
/// kernel watches the starting thread, so that thread lives until the sender is dropped.
pub fn spawn_tied(mut command: Command) -> (io::Result<Child>, mpsc::Sender<()>) {
    #[cfg(target_os = "linux")]
    {
        let ask_for_signal = || {
            // SAFETY: a plain system call with integer arguments.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
            Ok(())
        };
        // SAFETY: the closure neither allocates nor locks.
        unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, ask_for_signal) };
    }
    let (started, child) = mpsc::channel();
    let (keep_alive, released) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = started.send(command.spawn());
        drop(command);
        let _ = released.recv();
    });
    (child.recv().expect("the thread sends before it ends"), keep_alive)
}
