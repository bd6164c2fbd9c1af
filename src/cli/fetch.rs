//! Downloads a program's remote sources, running first the mappings that give their links.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;

use indicatif::{HumanBytes, ProgressBar};

use super::{Status, failure};
use crate::catalog::{FileLocation, Links, Location, Remote, Unreadable};
use crate::diagnostics::Diagnostic;
use crate::engine::remote::{self, Downloader, Progress};
use crate::engine::run::{self, Failure};
use crate::engine::{Error, Session};
use crate::ir::Program;
use crate::project::Project;
use crate::sql::duckdb::read;
use crate::types::Engine;

/// Why a program did not get as far as running.
pub enum Stop {
    /// At least one is an error.
    Mistakes(Vec<Diagnostic>),
    Failed(Box<Failure>),
}

impl Stop {
    pub fn diagnosed(self) -> Result<(Vec<Diagnostic>, Status), Error> {
        match self {
            Self::Mistakes(diagnostics) => Ok((diagnostics, Status::Errors)),
            Self::Failed(stopped) => {
                failure::diagnose(*stopped).map(|(diagnostic, status)| (vec![diagnostic], status))
            }
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(Box::new(error.into()))
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

pub fn remote_sources(project: &Project) -> Vec<FileLocation> {
    let remote = project.locations().into_iter().filter_map(|location| match location {
        Location::File(file) if file.remote.is_some() => Some(file),
        _ => None,
    });
    remote.collect()
}

/// Finds the mistakes that show without the remote sources, so that none costs a long download.
pub fn check_beforehand(project: &Project, session: &mut Session) -> Result<(), Stop> {
    let mut locations = project.locations();
    locations.retain(|location| !matches!(location, Location::File(file) if file.remote.is_some()));
    let catalog = session.describe(&locations, project.folder())?;
    let mut checked = project.clone().for_any_engine().check(&catalog);
    checked.diagnostics.retain(|diagnostic| !diagnostic.is_note());
    checked.program.map(drop).ok_or(Stop::Mistakes(checked.diagnostics))
}

/// The program, with its warnings and notes.
pub fn check(project: Project, session: &mut Session) -> Result<(Program, Vec<Diagnostic>), Stop> {
    let catalog = session.describe(&project.locations(), project.folder())?;
    for entry in &catalog {
        if let (Location::File(file), Err(Unreadable { message, setting: None, .. })) = entry {
            remote::distrust(file, |url| message.contains(url.as_str()));
        }
    }
    let checked = project.check(&catalog);
    match checked.program {
        Some(program) => Ok((program, checked.diagnostics)),
        None => Err(Stop::Mistakes(checked.diagnostics)),
    }
}

/// A line for each remote file of a compiled script, which downloads nothing itself.
pub fn expected_files(program: &Program, engine: Engine) -> Result<Vec<String>, Error> {
    let (mut lines, mut missing) = (Vec::new(), Vec::new());
    for source in &program.sources {
        let Location::File(file @ FileLocation { remote: Some(Remote { links, .. }), .. }) = &source.location
        else {
            continue;
        };
        let expects =
            |url: &dyn Display, path: &Path| format!("The script expects {url} at {}", path.display());
        match (remote::cached(file), read::stand_in(file), links) {
            (Some(downloads), ..) if engine == Engine::Duckdb => {
                lines.extend(downloads.iter().map(|it| expects(&it.url, &it.path)))
            }
            (Some(downloads), ..) => {
                lines.extend(downloads.iter().map(|it| format!("The script holds the rows of {}", it.url)))
            }
            (None, Some(path), _) if engine == Engine::Duckdb => {
                lines.push(expects(&file.path.display(), &path))
            }
            (.., Links::One(_)) => missing.push(file.path.display().to_string()),
            (.., Links::Listed) => missing.push(format!("the files that {} lists", file.path.display())),
            (.., Links::Produced { mapping, .. }) => {
                missing.push(format!("the files that `{mapping}` lists"))
            }
        }
    }
    if missing.is_empty() {
        return Ok(lines);
    }
    Err(Error::system(format!("the script needs files that are not downloaded yet: {}", missing.join("; ")))
        .help("add `--download`"))
}

pub struct Fetcher {
    downloader: Downloader,
    /// The sources whose links are known.
    listed: HashSet<FileLocation>,
    jobs: usize,
    bar: ProgressBar,
}

impl Fetcher {
    pub fn new(project: &Project, offline: bool, jobs: usize, bar: ProgressBar) -> Self {
        Self {
            downloader: Downloader::new(offline, remote_sources(project).iter()),
            listed: HashSet::new(),
            jobs,
            bar,
        }
    }

    pub fn progress(&self) -> Progress {
        self.downloader.progress
    }

    /// `project` has passed [`check_beforehand`], so it has no cycle. A mapping that gives links is run
    /// into a scratch file here, and its own output waits for the whole run.
    pub fn fetch(&mut self, project: &Project, session: &mut Session) -> Result<(), Stop> {
        let sources = remote_sources(project);
        for source in &sources {
            let Some(Links::Produced { mapping, column }) =
                source.remote.as_ref().map(|remote| &remote.links)
            else {
                continue;
            };
            if self.listed.insert(source.clone()) {
                let rows = session.duckdb.scratch().map_err(Error::from)?.join("links of a mapping.jsonl");
                let lister = project.clone().only(vec![mapping.clone()]).written_to(rows.clone());
                self.fetch(&lister, session)?;
                let (program, _) = check(lister, session)?;
                self.bar.set_message(format!("Find the links in {mapping}"));
                run::run(program, session, self.jobs, |_, _, _| {})?;

                remote::take_links(source, &rows, mapping, column.as_deref())?;
            }
        }
        let mut show = |Progress { files, downloaded, reused, bytes }| {
            self.bar.set_message(format!(
                "Download: {} of {files} files, {}",
                downloaded + reused,
                HumanBytes(bytes)
            ));
        };
        Ok(self.downloader.fetch(&sources.iter().collect::<Vec<_>>(), &mut show)?)
    }
}
