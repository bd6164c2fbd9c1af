//! Downloads in the cache: a folder for each URL, with the file and a record of it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use ureq::Body;
use ureq::http::Response;
use url::Url;

use super::http::{self, Filled, Setback};
use super::inbox::Inbox;
use super::limits::Meter;
use super::retry::with_retries;
use crate::catalog::{Format, Header, public_address};
use crate::engine::cache;

/// For the formats of several files: the main one's extension, another's, and whether that must exist.
const OTHER_PARTS: [(&str, &str, bool); 5] = [
    ("shp", "shx", true),
    ("shp", "dbf", true),
    ("shp", "prj", false),
    ("shp", "cpg", false),
    ("mif", "mid", false),
];

/// The extensions that media types imply, for URLs that have none.
const MEDIA_TYPES: [(&str, &str); 10] = [
    ("geo+json", "geojson"),
    ("ndjson", "jsonl"),
    ("json", "json"),
    ("csv", "csv"),
    ("tab-separated", "tsv"),
    ("spreadsheetml", "xlsx"),
    ("gml", "gml"),
    ("xml", "xml"),
    ("geopackage", "gpkg"),
    ("parquet", "parquet"),
];

const SIGNING_PARAMETERS: [&str; 10] =
    ["signature", "expires", "policy", "key-pair-id", "sig", "st", "se", "skt", "ske", "jwt"];

/// One file of a URL's folder.
#[derive(Clone)]
pub struct Entry {
    pub url: Url,
    folder: PathBuf,
    /// The extension of a shapefile's part, or nothing for the URL's own file.
    part: &'static str,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    name: String,
    /// Where redirects led, which is what relative links start from.
    pub address: String,
    /// Of the content.
    pub digest: String,
    /// What the validators are of.
    #[serde(default)]
    resource: String,
    etag: Option<String>,
    last_modified: Option<String>,
    checked: SystemTime,
}

/// What a server says of a file.
pub enum Answer {
    Unchanged(Record),
    Sent(Record, NamedTempFile),
    Absent,
}

impl Entry {
    /// Headers count as written, so that a new secret does not empty the cache.
    pub fn new(url: &Url, headers: &[Header]) -> Self {
        let name = cache::digest(format!("{url} {headers:?}"));
        Self { url: url.clone(), folder: cache::folder("downloads").join(&name[..24]), part: "" }
    }

    /// Each with whether it must exist.
    pub fn other_parts(&self) -> Vec<(Self, bool)> {
        let Some((stem, extension)) = self.url.path().rsplit_once('.') else { return Vec::new() };
        let part = |&(main, part, is_required): &(&str, &'static str, bool)| {
            let mut url = self.url.clone();
            url.set_path(&format!(
                "{stem}.{}",
                if extension == main { part.into() } else { part.to_uppercase() }
            ));
            (Self { url, part, folder: self.folder.clone() }, is_required)
        };
        OTHER_PARTS.iter().filter(|(main, ..)| extension.eq_ignore_ascii_case(main)).map(part).collect()
    }

    fn record_path(&self) -> PathBuf {
        self.folder.join(format!(".record{}", self.part))
    }

    pub fn stored(&self) -> Option<(PathBuf, Record)> {
        let record: Record = serde_json::from_slice(&fs::read(self.record_path()).ok()?).ok()?;
        Some((self.folder.join(&record.name), record)).filter(|(path, _)| path.exists())
    }

    pub fn is_fresh(&self, refresh: Duration) -> bool {
        self.stored().is_some_and(|(_, record)| record.checked.elapsed().is_ok_and(|age| age < refresh))
    }

    /// Makes the next run download it whatever the server says of its age.
    pub fn distrust(&self) {
        if let Some((_, record)) = self.stored() {
            let _ = self.keep(&Record {
                etag: None,
                last_modified: None,
                checked: SystemTime::UNIX_EPOCH,
                ..record
            });
        }
    }

    fn keep(&self, record: &Record) -> io::Result<()> {
        cache::write(&self.record_path(), |out| Ok(serde_json::to_writer(out, record)?))
    }

    /// Makes other runs wait until the file that it returns is dropped.
    pub fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let turn = File::create(self.folder.join(".lock"))?;
        turn.lock().map(|()| turn)
    }

    /// Asks the server, and changes nothing in the cache.
    pub fn ask(&self, headers: &[Filled], inbox: &Inbox) -> Result<Answer, Setback> {
        let old = self.stored().map(|(_, record)| record);
        let attempt = || {
            let conditions_at =
                |url: &Url| old.as_ref().map(|old| old.conditions_at(url)).unwrap_or_default();
            let (mut address, mut response) = http::get(&self.url, headers, conditions_at)?;
            if let Some(old) = old.clone().filter(|_| response.status() == 304) {
                // A file that was put back to an older one is "not modified since", but has another date.
                if old.is_described_by(&response) {
                    return Ok(Answer::Unchanged(Record { checked: SystemTime::now(), ..old }));
                }
                (address, response) = http::get(&self.url, headers, |_| Vec::new())?;
            }
            let file = inbox.while_open(|folder| {
                tempfile::Builder::new().make_in(folder, |path| File::create_new(path))
            })?;
            let record = Record {
                name: file_name(&self.url, &response),
                address: public_address(&address).into(),
                resource: resource(&address),
                etag: http::text(&response, "etag"),
                last_modified: http::text(&response, "last-modified"),
                checked: SystemTime::now(),
                digest: receive(&mut response, file.as_file(), inbox)?,
            };
            Ok(Answer::Sent(record, file))
        };
        with_retries(|| Duration::ZERO, || inbox.is_closed(), attempt)
    }

    /// Brings the cache into line with the server's answer, and returns whether that was news.
    pub fn accept(&self, answer: Answer) -> io::Result<bool> {
        let old = self.stored();
        let kept = match answer {
            Answer::Unchanged(record) => return self.keep(&record).map(|()| false),
            Answer::Absent if old.is_none() => return Ok(false),
            Answer::Absent => fs::remove_file(self.record_path()).map(|()| None)?,
            Answer::Sent(record, file) => {
                // Left alone, an unchanged file keeps its description and its copies.
                if old
                    .as_ref()
                    .is_none_or(|(_, old)| (&old.name, &old.digest) != (&record.name, &record.digest))
                {
                    file.persist(self.folder.join(&record.name))?;
                }
                self.keep(&record)?;
                Some(record.name)
            }
        };
        if let Some((path, _)) = old.filter(|(_, old)| Some(&old.name) != kept.as_ref()) {
            fs::remove_file(path)?;
        }
        Ok(true)
    }
}

impl Record {
    /// Validators mean something only at the resource that gave them (RFC 9110, 15.4).
    fn conditions_at(&self, url: &Url) -> Vec<(&str, &str)> {
        let validators = [("if-none-match", &self.etag), ("if-modified-since", &self.last_modified)];
        let validators = validators.into_iter().filter(|_| self.resource == resource(url));
        validators.filter_map(|(name, value)| Some((name, value.as_deref()?))).collect()
    }

    fn is_described_by(&self, response: &Response<Body>) -> bool {
        let agrees = |header, own: &Option<String>| {
            let told = http::text(response, header)?;
            Some(told.trim_start_matches("W/") == own.as_deref()?.trim_start_matches("W/"))
        };
        agrees("etag", &self.etag).or_else(|| agrees("last-modified", &self.last_modified)).unwrap_or(true)
    }
}

/// Tells one resource from another, and holds no secret. A signed link is signed anew for each request.
fn resource(url: &Url) -> String {
    let pairs: Vec<_> = url.query_pairs().map(|(name, value)| (name.to_lowercase(), value)).collect();
    let is_signed = pairs.iter().any(|(name, _)| name == "sig" || name.ends_with("signature"));
    let signs = |name: &str| {
        name.starts_with("x-amz-") || name.starts_with("x-goog-") || SIGNING_PARAMETERS.contains(&name)
    };
    let query: Vec<_> = pairs.iter().filter(|(name, _)| !(is_signed && signs(name))).collect();
    cache::digest(format!("{} {query:?}", public_address(url)))
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::Lasting(format!("cannot write to the cache: {error}"))
    }
}

/// Saves a whole, plausible body, and returns its digest.
fn receive(response: &mut Response<Body>, mut file: &File, inbox: &Inbox) -> Result<String, Setback> {
    let broke_off =
        |cause: &dyn std::fmt::Display| Setback::Passing(format!("the download broke off: {cause}"), None);
    let mut meter = Meter::start(response.body().content_length())?;
    let (mut body, mut digest, mut buffer) =
        (response.body_mut().as_reader(), Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = body.read(&mut buffer).map_err(|error| broke_off(&error))? {
        meter.count(length, Instant::now())?;
        digest.update(&buffer[..length]);
        file.write_all(&buffer[..length])?;
        inbox.count(length);
        if inbox.is_closed() {
            return Err(Setback::Lasting("it was called off".into()));
        }
    }
    file.sync_all()?;
    file.rewind()?;
    let mut start = Vec::new();
    file.take(256).read_to_end(&mut start)?;
    let start = start.trim_ascii_start().to_ascii_lowercase();
    if start.is_empty() {
        return Err(Setback::Passing("the server sent an empty file".into(), None));
    }
    if start.starts_with(b"<!doctype html") || start.starts_with(b"<html") {
        return Err(Setback::Lasting("the server sent a web page, not data".into()));
    }
    // Where the server states no length, only the content shows that its end is missing.
    if start.starts_with(b"pk\x03\x04") {
        zip::ZipArchive::new(io::BufReader::new(file)).map_err(|error| broke_off(&error))?;
    }
    Ok(cache::hexadecimal(&digest.finalize()))
}

/// A harmless name, whose extension tells the format if anything does.
fn file_name(url: &Url, response: &Response<Body>) -> String {
    let harmless = |name: &str| {
        let kept = name
            .chars()
            .rev()
            .take(80)
            .map(|c| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' });
        kept.collect::<Vec<_>>().into_iter().rev().skip_while(|c| "-.".contains(*c)).collect::<String>()
    };
    let own = harmless(url.path().rsplit('/').next().unwrap_or_default());
    let offered = http::text(response, "content-disposition").and_then(|value| {
        Some(harmless(value.split_once("filename=")?.1.split(';').next()?.trim_matches([' ', '"'])))
    });
    let tells = |name: &String| {
        let is_part =
            OTHER_PARTS.iter().any(|(_, part, _)| name.to_lowercase().ends_with(&format!(".{part}")));
        is_part || Format::of_path(Path::new(name.trim_end_matches(".gz"))).is_some()
    };
    [Some(own), offered].into_iter().flatten().find(tells).unwrap_or_else(|| {
        let media = http::text(response, "content-type").unwrap_or_default().to_lowercase();
        let extension = MEDIA_TYPES.iter().find(|(word, _)| media.contains(word));
        extension.map_or("download".into(), |(_, extension)| format!("download.{extension}"))
    })
}
