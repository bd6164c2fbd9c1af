//! Downloads sources into the cache, from where they are read like any file.

pub(super) mod http;
mod inbox;
pub(super) mod limits;
mod links;
mod proxy;
pub(super) mod retry;
mod store;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use ureq::http::StatusCode;
use url::Url;

use super::{Context, Error, Result, interrupt};
use crate::catalog::{FileLocation, Links, Remote, public_address};
use http::{Filled, Setback};
use inbox::Inbox;
use store::{Answer, Entry};

const AT_ONCE: usize = 4;

/// A file in the cache.
pub struct Download {
    pub path: PathBuf,
    /// As it was asked for, less its secrets.
    pub url: Url,
    /// Where redirects led.
    pub address: Option<Url>,
    /// Changes with its content.
    pub digest: String,
}

/// All the files of a remote source, if the cache has them all. Uses no network.
pub fn cached(location: &FileLocation) -> Option<Vec<Download>> {
    let download = |entry: Entry| {
        let (path, record) = entry.stored()?;
        let parts = entry.other_parts().into_iter().filter_map(|(part, _)| Some(part.stored()?.1.digest));
        let digest = parts.fold(record.digest, |all, part| all + &part);
        Some(Download { path, url: public_address(&entry.url), address: record.address.parse().ok(), digest })
    };
    entries(location).ok()?.into_iter().map(download).collect()
}

/// What is wrong with the list file of a `files from` source, if anything is.
pub fn fault_in_list(location: &FileLocation) -> Option<Error> {
    location
        .remote
        .as_ref()
        .filter(|remote| remote.links == Links::Listed)
        .and_then(|_| entries(location).err())
}

/// For files that turned out unreadable, which the server may yet call unchanged.
pub fn distrust(location: &FileLocation, is_at_fault: impl Fn(&Url) -> bool) {
    entries(location)
        .iter()
        .flatten()
        .filter(|entry| is_at_fault(&public_address(&entry.url)))
        .for_each(Entry::distrust);
}

/// Takes the links of `location` from `rows`, a JSON Lines file that its mapping wrote.
pub fn take_links(location: &FileLocation, rows: &Path, mapping: &str, column: Option<&str>) -> Result<()> {
    links::remember(location, &links::read(rows, column, &format!("`{mapping}`"))?)
}

fn entries(location: &FileLocation) -> Result<Vec<Entry>> {
    let Some(remote) = &location.remote else { return Ok(Vec::new()) };
    let urls = match &remote.links {
        Links::One(url) => vec![url.clone()],
        Links::Listed => links::read(&location.path, None, &location.path.display().to_string())?,
        Links::Produced { mapping, .. } => links::recall(location, &format!("`{mapping}`"))?,
    };
    Ok(urls.iter().map(|url| Entry::new(url, &remote.headers)).collect())
}

/// What a run's downloads have come to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub files: u64,
    /// Sent by their server.
    pub downloaded: u64,
    /// Taken from the cache.
    pub reused: u64,
    pub bytes: u64,
}

/// Asks for each file at most once.
#[derive(Default)]
pub struct Downloader {
    offline: bool,
    /// The URLs that the program itself names.
    named: Vec<Url>,
    settled: HashSet<(Url, Remote)>,
    pub progress: Progress,
}

struct Job {
    entry: Entry,
    headers: Vec<Filled>,
    withholds_headers: bool,
}

impl Downloader {
    pub fn new<'a>(offline: bool, locations: impl Iterator<Item = &'a FileLocation>) -> Self {
        let named = locations.filter_map(|location| match &location.remote.as_ref()?.links {
            Links::One(url) => Some(url.clone()),
            _ => None,
        });
        Self { offline, named: named.collect(), ..Self::default() }
    }

    /// Brings the cache up to date for all of `locations`, or fails.
    pub fn fetch(&mut self, locations: &[&FileLocation], report: &mut dyn FnMut(Progress)) -> Result<()> {
        let mut jobs = Vec::new();
        for (location, remote) in
            locations.iter().filter_map(|location| Some((location, location.remote.as_ref()?)))
        {
            for entry in entries(location)? {
                if !self.settled.insert((entry.url.clone(), remote.clone())) {
                    continue;
                }
                self.progress.files += 1;
                if self.offline && entry.stored().is_none() {
                    return Err(Error::system(format!("{} is not in the cache", public_address(&entry.url)))
                        .help("run once without `--offline`"));
                }
                if self.offline || remote.refresh.is_some_and(|refresh| entry.is_fresh(refresh)) {
                    self.progress.reused += 1;
                    continue;
                }
                let allowed = remote
                    .headers
                    .iter()
                    .filter(|header| header.is_harmless() || self.trusts(&entry.url, remote));
                let headers = allowed.map(Filled::new).collect::<Result<Vec<_>>>()?;
                jobs.push(Job { entry, withholds_headers: headers.len() < remote.headers.len(), headers });
            }
        }
        if jobs.is_empty() { Ok(()) } else { self.work_through(jobs, report) }
    }

    /// A feed must not be able to send credentials elsewhere by listing another host. A program
    /// that names no URL has no feed, and its links are the user's own.
    fn trusts(&self, url: &Url, remote: &Remote) -> bool {
        let is_like = |named: &Url| {
            named.origin() == url.origin() || (named.host() == url.host() && url.scheme() == "https")
        };
        let is_listed = remote
            .header_hosts
            .iter()
            .any(|host| url.host_str().is_some_and(|own| own.eq_ignore_ascii_case(host)));
        is_listed || self.named.is_empty() || self.named.iter().any(is_like)
    }

    /// The workers are not waited for, so that a stalled server cannot hold up an error or Ctrl-C.
    fn work_through(&mut self, jobs: Vec<Job>, report: &mut dyn FnMut(Progress)) -> Result<()> {
        let (workers, queue) = (jobs.len().min(AT_ONCE), Arc::new(Mutex::new(jobs.into_iter())));
        let _deferral = interrupt::defer()?;
        let inbox = Arc::new(Inbox::open().context(|| "cannot write to the cache")?);
        let (sender, outcomes) = mpsc::channel();
        for _ in 0..workers {
            let (queue, inbox, sender) = (queue.clone(), inbox.clone(), sender.clone());
            std::thread::spawn(move || {
                while let Some(job) = queue.lock().ok().and_then(|mut jobs| jobs.next())
                    && sender.send(job.run(&inbox)).is_ok()
                {}
            });
        }
        drop(sender);
        let outcome = loop {
            let received = interrupt::check().map(|()| outcomes.recv_timeout(Duration::from_millis(50)));
            self.progress.bytes += inbox.take_count();
            match received {
                Err(error) | Ok(Ok(Err(error))) => break Err(error),
                Ok(Ok(Ok(true))) => self.progress.downloaded += 1,
                Ok(Ok(Ok(false))) => self.progress.reused += 1,
                Ok(Err(mpsc::RecvTimeoutError::Timeout)) => {}
                Ok(Err(mpsc::RecvTimeoutError::Disconnected)) => break Ok(()),
            }
            report(self.progress);
        };
        inbox.close();
        outcome
    }
}

impl Job {
    /// Returns whether the server had anything new. A shapefile's parts change together or not at all.
    fn run(&self, inbox: &Inbox) -> Result<bool> {
        let unwritable = |error: std::io::Error| self.failure(&self.entry, error.into());
        let _turn = self.entry.lock().map_err(unwritable)?;
        let mut answers = Vec::new();
        // The URL's own file comes last, so that its record vouches for all the parts.
        for (entry, is_required) in self.entry.other_parts().into_iter().chain([(self.entry.clone(), true)]) {
            let answer =
                match entry.ask(&self.headers, inbox) {
                    Err(Setback::Status(
                        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND | StatusCode::GONE,
                    )) if !is_required => Answer::Absent,
                    answer => answer.map_err(|setback| self.failure(&entry, setback))?,
                };
            answers.push((entry, answer));
        }
        let accept = |is_new: bool, (entry, answer): (Entry, Answer)| Ok(entry.accept(answer)? || is_new);
        inbox.while_open(|_| answers.into_iter().try_fold(false, accept)).map_err(unwritable)
    }

    fn failure(&self, entry: &Entry, setback: Setback) -> Error {
        let is_refusal = matches!(setback, Setback::Status(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN));
        let error = Error::system(format!("could not download {}: {setback}", public_address(&entry.url)));
        let host = entry.url.host_str().unwrap_or_default();
        match (is_refusal, self.withholds_headers) {
            (true, true) => error.help(format!("credentials go only to hosts that the file names; add `header_hosts='{host}'` if this one may have them")),
            (true, false) => error.help("send credentials with `headers='Authorization: Bearer ${TOKEN}'`; they do not follow redirects to another host"),
            _ if entry.stored().is_some() => error.help("the last good copy is still in the cache, and `--offline` uses it"),
            _ => error,
        }
    }
}
