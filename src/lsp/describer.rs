//! Describes sources on a thread of its own, so that no keystroke waits for a file.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use lsp_types::Uri;

use crate::catalog::{Catalog, Location};
use crate::engine::duckdb::{DuckDb, Settings};
use crate::engine::schema_file::SchemaFile;
use crate::engine::{Session, cache, files};
use crate::secrets::mask;

/// How soon to look again when it was not the source that failed: DuckDB may have been installed since.
const RETRY: Duration = Duration::from_secs(5);

pub struct Job {
    pub document: Uri,
    /// Tells a document from an earlier one with its URI.
    pub opened: Instant,
    pub folder: PathBuf,
    pub locations: Vec<Location>,
}

/// A document's sources, sent when something about them has changed.
pub struct Described {
    pub document: Uri,
    pub catalog: Catalog,
    /// Why some could not be looked at. Each reason is given once.
    pub trouble: Option<String>,
}

pub struct Describer(Sender<Job>);

impl Describer {
    pub fn start(deliver: impl Fn(Described) + Send + 'static) -> Self {
        let (sender, jobs) = mpsc::channel::<Job>();
        std::thread::spawn(move || {
            let mut worker = Worker::default();
            while let Ok(first) = jobs.recv() {
                let latest: HashMap<_, _> = [first]
                    .into_iter()
                    .chain(jobs.try_iter())
                    .map(|job| (job.document.to_string(), job))
                    .collect();
                for job in latest.into_values() {
                    _ = super::guarded(|| Ok(worker.describe(job).map(&deliver)));
                }
            }
        });
        Self(sender)
    }

    pub fn ask(&self, job: Job) {
        _ = self.0.send(job);
    }
}

/// What a document's sources were like when they were last described.
struct Seen {
    opened: Instant,
    states: Vec<(Location, String)>,
    failed: Option<Instant>,
}

#[derive(Default)]
struct Worker {
    seen: HashMap<String, Seen>,
    troubles: HashSet<String>,
}

impl Worker {
    fn describe(&mut self, Job { document, opened, folder, locations }: Job) -> Option<Described> {
        let schema = SchemaFile::find(&folder).map(|path| cache::file_state(&path)).unwrap_or_default();
        let state = |location: &Location| match location {
            Location::File(file) => (location.clone(), files::state(file)),
            Location::Table(_) => (location.clone(), schema.clone()),
        };
        let states: Vec<_> = locations.iter().map(state).collect();
        let is_current = |seen: &Seen| {
            seen.opened == opened
                && seen.states == states
                && seen.failed.is_none_or(|at| at.elapsed() < RETRY)
        };
        if self.seen.get(document.as_str()).is_some_and(is_current) {
            return None;
        }
        let seen = self
            .seen
            .entry(document.to_string())
            .insert_entry(Seen { opened, states, failed: None })
            .into_mut();
        // DuckDB starts only if a file needs it, and ends with the job, so that it holds no file open.
        let settings = Settings { read_only: true, offline: true, ..Settings::default() };
        let mut session = Session { duckdb: DuckDb::new(settings), server: None };
        let (tables, files): (Vec<_>, Vec<_>) =
            locations.into_iter().partition(|it| matches!(it, Location::Table(_)));
        let mut described = Described { document, catalog: Catalog::new(), trouble: None };
        for batch in files.chunks(1).chain([&tables[..]]) {
            match session.describe(batch, &folder) {
                Ok(catalog) => described.catalog.extend(catalog),
                Err(error) => {
                    seen.failed = Some(Instant::now());
                    let help = error.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
                    let trouble = mask(&format!("Some columns are unknown: {}{help}", error.with_causes()));
                    if self.troubles.insert(trouble.clone()) {
                        described.trouble = Some(trouble);
                    }
                }
            }
        }
        Some(described)
    }
}
