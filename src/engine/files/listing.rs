//! Which files a path stands for: itself, a pattern's matches, or a folder's parts.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::problem::{Problem, Result};
use crate::catalog::{FilePattern, Format, is_pattern};

/// Folders whose Parquet files include deleted rows, and which only their log can tell apart.
const TABLE_LOGS: [(&str, &str); 3] =
    [("_delta_log", "Delta Lake"), (".hoodie", "Hudi"), ("metadata/*.metadata.json", "Iceberg")];

#[derive(Default)]
pub struct Listing {
    /// In reading order.
    pub files: Vec<PathBuf>,
    /// The folder below which the names of folders may be partitions.
    pub root: Option<PathBuf>,
    pub pattern: Option<FilePattern>,
    /// Of parts whose names do not say.
    pub format: Option<Format>,
}

pub fn list(path: &Path, stated: Option<Format>) -> Result<Listing> {
    let format = stated.or(Format::of_path(path));
    let is_parts =
        |path: &Path| path.is_dir() && stated.or(Format::of_path(path)) != Some(Format::FileGeodatabase);
    if path.exists() && !is_parts(path) {
        return Ok(Listing { files: vec![path.to_owned()], ..Listing::default() });
    }
    if !path.exists() && !is_pattern(path) {
        return Err(missing(path));
    }
    // Folders that exist are taken literally, whatever their names hold.
    let root = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
    let below = path.strip_prefix(root).unwrap_or(path);
    let mut files = Vec::new();
    for found in
        if path.exists() { vec![path.to_owned()] } else { matches(&escaped(root).join(below), true)? }
    {
        match is_parts(&found) {
            true => {
                files.extend(parts(&found, format.or(Format::of_path(&found)).unwrap_or(Format::Parquet))?)
            }
            false if is_marker(&found) => {}
            false => files.push(found),
        }
    }
    // Spark keeps there what it has not finished.
    files.retain(|file| !file.strip_prefix(root).into_iter().flatten().any(|step| step == "_temporary"));
    refuse_tables_with_logs(&files, root)?;
    // As DuckDB orders them.
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files.dedup();
    let Some(first) = files.first() else {
        return Err(match path.exists() {
            true => Problem::new(format!("the folder {} has no parts to read", path.display()))
                .help("name a file in it, or several with a pattern such as `*.csv`"),
            false => Problem::new(format!("no file matches {}", path.display())),
        });
    };
    let every_part =
        format!("**/*{}", first.extension().map(|end| format!(".{}", end.display())).unwrap_or_default());
    let glob = escaped(root).join(if path.exists() { Path::new(&every_part) } else { below });
    // Unlike a shell, DuckDB matches hidden files, and no folders.
    let mut seen: Vec<_> = matches(&glob, false)?.into_iter().filter(|found| !found.is_dir()).collect();
    seen.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    let pattern = FilePattern { glob, matches: seen.len(), is_exact: seen == files };
    Ok(Listing {
        files,
        root: Some(root.to_owned()),
        pattern: Some(pattern),
        format: format.or(path.exists().then_some(Format::Parquet)),
    })
}

fn escaped(folder: &Path) -> PathBuf {
    glob::Pattern::escape(&folder.to_string_lossy()).replace("[]]", "]").into()
}

fn matches(pattern: &Path, skips_hidden: bool) -> Result<Vec<PathBuf>> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: skips_hidden, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&pattern.to_string_lossy(), options)
        .map_err(|error| Problem::new(error.to_string()))?;
    found.map(|path| path.map_err(|error| Problem::new(error.to_string()))).collect()
}

/// What Spark and its kin leave beside their parts, such as `_SUCCESS`.
fn is_marker(file: &Path) -> bool {
    file.extension().is_none()
        && file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"))
}

/// Looks in the folders from each Parquet file up to `root`, and beyond it where that is part of a table.
fn refuse_tables_with_logs(files: &[PathBuf], root: &Path) -> Result<()> {
    let is_inner = |folder: &Path| {
        folder.file_name().is_some_and(|name| name == "data" || name.to_string_lossy().contains('='))
    };
    let top = root.ancestors().find(|folder| !is_inner(folder)).unwrap_or(root);
    let parts = files.iter().filter(|file| Format::of_path(file).is_none_or(|own| own == Format::Parquet));
    let folders: BTreeSet<_> =
        parts.flat_map(|file| file.ancestors().skip(1)).filter(|folder| folder.starts_with(top)).collect();
    for folder in folders {
        for (log, kind) in TABLE_LOGS {
            if !matches(&escaped(folder).join(log), false)?.is_empty() {
                let folder = if folder == "" { Path::new(".") } else { folder }.display();
                return Err(Problem::new(format!(
                    "{folder} is a table of {kind}, whose files hold old rows too"
                ))
                .help("read it as a table on Trino, or export it to Parquet"));
            }
        }
    }
    Ok(())
}

pub fn starts_with(file: &Path, mark: &[u8]) -> bool {
    let mut start = vec![0; mark.len()];
    file.is_file()
        && File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start.eq_ignore_ascii_case(mark)
}

fn parts(folder: &Path, format: Format) -> Result<Vec<PathBuf>> {
    let is_part = |file: &PathBuf| {
        let is_unfinished = file
            .strip_prefix(folder)
            .into_iter()
            .flatten()
            .map(|step| step.to_string_lossy())
            .any(|step| step.starts_with('_') && !step.contains('='));
        let name = file.to_string_lossy();
        !is_unfinished
            && (file.extension().is_none()
                || Format::of_path(Path::new(name.trim_end_matches(".gz"))) == Some(format)
                || format == Format::Parquet && Format::of_path(file).is_none() && starts_with(file, b"PAR1"))
    };
    Ok(files_within(folder)?.into_iter().filter(is_part).collect())
}

/// At any depth, in name order, without hidden ones. A geodatabase counts as a file.
pub fn files_within(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    let mut files = Vec::new();
    for path in entries {
        match path.file_name().unwrap_or_default().to_string_lossy() {
            name if name.starts_with('.') || name == "__MACOSX" => {}
            _ if path.is_dir() && Format::of_path(&path) != Some(Format::FileGeodatabase) => {
                files.extend(files_within(&path)?)
            }
            _ => files.push(path),
        }
    }
    Ok(files)
}

fn missing(path: &Path) -> Problem {
    let siblings =
        path.parent().and_then(|folder| folder.join(".").read_dir().ok()).into_iter().flatten().flatten();
    let names: Vec<_> = siblings.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let help = match crate::diagnostics::closest(&name, names.iter().map(String::as_str)) {
        Some(similar) => format!("did you mean `{similar}`?"),
        None => "a path is relative to the file that holds it".into(),
    };
    Problem::new(format!("there is no file {}", path.display())).help(help)
}

/// What its extension says. MapInfo shares `.tab` with tab-separated text, but announces itself.
pub fn format_of(path: &Path) -> Option<Format> {
    let is_mapinfo = || starts_with(path, b"!table");
    Format::of_path(path)
        .map(|format| if format == Format::Tsv && is_mapinfo() { Format::MapInfo } else { format })
}

/// The file beside `path` that has this extension, in either case.
pub fn companion(path: &Path, extension: &str) -> Option<PathBuf> {
    let spellings = [extension.to_owned(), extension.to_uppercase()];
    spellings.into_iter().map(|extension| path.with_extension(extension)).find(|part| part.exists())
}

pub fn required_companion(path: &Path, extension: &str) -> Result<PathBuf> {
    companion(path, extension).ok_or_else(|| {
        Problem::new(format!("its .{extension} file is missing"))
            .help("the files that share its name must stay together")
    })
}

/// The file that a database keeps beside itself, such as `a.gpkg-wal`.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
