//! Descriptions kept in the cache, for as long as their files stay the same.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::listing::{format_of, with_suffix};
use super::problem::Result;
use crate::catalog::{Description, FileLocation, FileStamp, Format, SQLITE_LOGS};
use crate::engine::cache;

/// A file written within one tick of the file system's clock could change again unnoticed.
const CLOCK_TICK: Duration = Duration::from_millis(12);

pub fn remembered(
    location: &FileLocation,
    files: &[PathBuf],
    describe: impl FnOnce() -> Result<Description>,
) -> Result<Description> {
    // First, so that no copy goes after a description has named it.
    cache::tidy();
    let name = format!("{:?} {location:?}", std::env::current_dir().ok());
    let entry = cache::folder("descriptions").join(cache::digest(name));
    let state = state_of(files);
    let known =
        fs::read(&entry).ok().and_then(|json| serde_json::from_slice::<(String, Description)>(&json).ok());
    if let Some((_, description)) =
        known.filter(|(known, description)| *known == state && has_its_files(description))
    {
        return Ok(description);
    }
    let ages = files.iter().filter_map(|file| file.metadata().ok()?.modified().ok()?.elapsed().ok());
    std::thread::sleep(CLOCK_TICK.saturating_sub(ages.min().unwrap_or(CLOCK_TICK)));
    let description = describe()?;
    if state_of(files) == state {
        // Without a cache, mapc is only slower.
        let _ = cache::write(&entry, |out| {
            Ok::<_, io::Error>(serde_json::to_writer(out, &(state, &description))?)
        });
    }
    Ok(description)
}

/// Of a file, and of those that belong to it.
pub fn stamps(file: &Path) -> io::Result<Vec<FileStamp>> {
    let stamp = |path: PathBuf| {
        let metadata = path.metadata()?;
        let modified =
            metadata.modified()?.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        Ok(FileStamp { path, bytes: metadata.len(), modified })
    };
    with_companions(file).into_iter().filter(|path| path.is_file()).map(stamp).collect()
}

/// Changes whenever the files, those that belong to them, or mapc itself do.
pub fn state_of(files: &[PathBuf]) -> String {
    let program = std::env::current_exe().ok();
    let all = files.iter().flat_map(|file| with_companions(file)).chain(program);
    cache::digest(all.map(|path| cache::file_state(&path)).collect::<String>())
}

/// Very large files count by their size and time, since reading them would take as long as a run.
pub fn content_of(files: &[PathBuf]) -> String {
    const LARGEST_READ: u64 = 64 << 20;
    let content = |path: PathBuf| match path.metadata() {
        Ok(file) if file.len() > LARGEST_READ => format!("{} {:?}", file.len(), file.modified().ok()),
        _ => fs::read(path).map(cache::digest).unwrap_or_default(),
    };
    files.iter().flat_map(|file| with_companions(file)).map(content).collect()
}

fn with_companions(file: &Path) -> Vec<PathBuf> {
    let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let companions: &[&str] = match extension.as_str() {
        "shp" => &["dbf", "shx", "prj", "cpg", "DBF", "SHX", "PRJ", "CPG"],
        "tab" if format_of(file) == Some(Format::MapInfo) => {
            &["dat", "dbf", "map", "id", "DAT", "DBF", "MAP", "ID"]
        }
        "mif" => &["mid", "MID"],
        "gml" | "xml" => &["xsd", "gfs"],
        "duckdb" => &["duckdb.wal"],
        _ => &[],
    };
    // ArcGIS leaves locks in a geodatabase that it merely looks at.
    let within = file.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut all: Vec<_> = within.filter(|path| path.extension().is_none_or(|end| end != "lock")).collect();
    all.sort();
    all.push(file.to_owned());
    all.extend(companions.iter().map(|extension| file.with_extension(extension)));
    let database =
        if file.is_symlink() { fs::canonicalize(file).unwrap_or_default() } else { file.to_owned() };
    all.extend(
        SQLITE_LOGS
            .iter()
            .map(|log| with_suffix(&database, log))
            .filter(|log| log.metadata().is_ok_and(|log| log.len() > 0)),
    );
    all
}

fn has_its_files(description: &Description) -> bool {
    description
        .file
        .iter()
        .flat_map(|facts| &facts.parts)
        .flat_map(|part| &part.paths)
        .all(|path| path.exists())
}
