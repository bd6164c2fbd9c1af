//! Files: finding out how to read them, and publishing them.

mod copies;
mod crs;
mod delimited;
mod gdal;
mod geopackage;
mod json;
mod memory;
mod merge;
mod output;
mod problem;
mod relation;
mod settings;
mod values;
mod xml;

pub use output::{FileOutputs, ReadyFiles};

use std::path::{Path, PathBuf};

use super::duckdb::{self, DuckDb};
use super::remote::{self, Download};
use crate::catalog::{
    Description, FileLocation, Format, GeometryFacts, Reader, Shape, StoredColumn, TableName, Unreadable,
    is_pattern,
};
use crate::crs::Crs;
use crate::sql::quote;
use crate::types::{Engine, Type, same_name};
use copies::Copies;
use problem::{Problem, Result};
use settings::Settings;
use values::Evidence;

/// The most that PostgreSQL holds in a table.
const MAX_COLUMNS: usize = 1600;

/// The outer error is DuckDB's own failure; the inner one is the source's.
pub type Described = std::result::Result<std::result::Result<Description, Unreadable>, duckdb::Error>;

/// Starts DuckDB only for GDAL's formats and Parquet, and only if the file has changed. Of a remote
/// source it looks at what the cache has, and without all of it knows only the columns of `x y z`.
pub fn describe(location: &FileLocation, duckdb: &mut DuckDb) -> Option<Described> {
    if let Some(fault) = remote::fault_in_list(location) {
        return Some(Ok(Err(Unreadable { message: fault.with_causes(), help: fault.help, setting: None })));
    }
    match inputs(location) {
        Some(files) => Some(outcome(files.and_then(|files| describe_all(location, &files, duckdb)))),
        None if Settings::parse(&location.settings)
            .is_ok_and(|settings| settings.format == Some(Format::Xyz)) =>
        {
            let columns = FoundColumn::of_xyz().into_iter().map(|column| column.stored).collect();
            Some(Ok(Ok(Description { columns, ..Description::default() })))
        }
        None => None,
    }
}

/// Changes whenever what [`describe`] would say may have.
pub fn state(location: &FileLocation) -> String {
    memory::state_of(&paths(location))
}

/// Changes with the files' content, and not when they are merely saved or downloaded again.
pub fn content_digest(location: &FileLocation) -> String {
    match location.remote {
        Some(_) => remote::cached(location).into_iter().flatten().map(|download| download.digest).collect(),
        None => memory::content_of(&paths(location)),
    }
}

/// One of a source's files.
struct Input {
    path: PathBuf,
    /// For messages.
    name: String,
    address: Option<url::Url>,
}

fn inputs(location: &FileLocation) -> Option<Result<Vec<Input>>> {
    let local = |path: PathBuf| Input { name: path.display().to_string(), path, address: None };
    let downloaded = |Download { path, url, address, .. }| Input { path, name: url.into(), address };
    Some(match location.remote {
        None => matching_files(&location.path).map(|files| files.into_iter().map(local).collect()),
        Some(_) => Ok(remote::cached(location)?.into_iter().map(downloaded).collect()),
    })
}

fn paths(location: &FileLocation) -> Vec<PathBuf> {
    inputs(location).into_iter().flatten().flatten().map(|input| input.path).collect()
}

/// A table or view of the session's own database.
pub fn describe_table(table: &TableName, duckdb: &mut DuckDb) -> Described {
    outcome(relation::table(table, duckdb))
}

fn outcome(result: Result<Description>) -> Described {
    match result {
        Ok(description) => Ok(Ok(description)),
        Err(Problem::Unreadable(unreadable)) => Ok(Err(unreadable)),
        Err(Problem::Engine(error)) => Err(error),
    }
}

fn matching_files(path: &Path) -> Result<Vec<PathBuf>> {
    if path.exists() {
        return Ok(vec![path.to_owned()]);
    }
    if !is_pattern(path) {
        let siblings =
            path.parent().and_then(|folder| folder.join(".").read_dir().ok()).into_iter().flatten().flatten();
        let names: Vec<_> = siblings.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let help = match crate::diagnostics::closest(&name, names.iter().map(String::as_str)) {
            Some(similar) => format!("did you mean `{similar}`?"),
            None => "a path is relative to the file that holds it".into(),
        };
        return Err(Problem::new(format!("there is no file {}", path.display())).help(help));
    }
    // Folders that exist are taken literally, whatever their names hold.
    let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy()))
        .join(path.strip_prefix(folder).unwrap_or(path));
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(&pattern.to_string_lossy(), options)
        .map_err(|error| Problem::new(error.to_string()))?;
    let files = matches
        .collect::<std::result::Result<Vec<_>, _>>()
        .map_err(|error| Problem::new(error.to_string()))?;
    if files.is_empty() {
        Err(Problem::new(format!("no file matches {}", path.display())))
    } else {
        Ok(files)
    }
}

fn describe_all(location: &FileLocation, files: &[Input], duckdb: &mut DuckDb) -> Result<Description> {
    let settings = Settings::parse(&location.settings)?;
    let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
    memory::remembered(location, &paths, || {
        let (mut examined, mut copied) = (Vec::new(), Vec::new());
        for Input { path, name, address } in files {
            let copies = Copies::of(path, &location.settings);
            let mut examiner = Examiner { duckdb, address: address.as_ref(), settings: &settings, copies };
            let found = examiner.examine(path, settings.format).map_err(|problem| problem.in_file(name))?;
            if found.iter().any(|found| found.path != *path) {
                copied.push(memory::stamp(path)?);
            }
            examined.extend(found.into_iter().map(|found| (name.as_str(), found)));
        }
        let mut description = merge::merge(examined, &settings)?;
        if let Some(facts) = &mut description.file {
            (facts.copied, facts.matches) =
                (copied, (location.remote.is_none() && !location.path.exists()).then_some(files.len()));
        }
        Ok(description)
    })
}

/// What one file holds.
struct Examined {
    /// The file itself, or a copy that DuckDB can read.
    path: PathBuf,
    reader: Reader,
    columns: Vec<FoundColumn>,
    rows: Option<u64>,
    prefers_decimal_comma: bool,
}

#[derive(Clone)]
struct FoundColumn {
    stored: StoredColumn,
    /// For a column held as text, whose type is decided once all files are seen.
    text: Option<Evidence>,
}

impl FoundColumn {
    fn typed(name: String, ty: Type) -> Self {
        let stored_as = quote::type_name(&ty, Engine::Duckdb);
        Self { stored: StoredColumn { name, ty, stored_as, geometry: None }, text: None }
    }

    fn of_xyz() -> Vec<Self> {
        vec![Self::typed("z".into(), Type::Float), Self::geometry("geom".into(), None, Some(Shape::Point))]
    }

    fn text(name: String, evidence: Evidence) -> Self {
        Self { text: Some(evidence), ..Self::typed(name, Type::Text) }
    }

    fn geometry(name: String, crs: Option<Crs>, shape: Option<Shape>) -> Self {
        let mut column = Self::typed(name, Type::Geometry);
        column.stored.geometry = Some(GeometryFacts { crs, shape, ..GeometryFacts::default() });
        column
    }
}

/// Looks into one file.
struct Examiner<'a> {
    duckdb: &'a mut DuckDb,
    settings: &'a Settings,
    copies: Copies,
    /// Where the file was downloaded from.
    address: Option<&'a url::Url>,
}

impl Examiner<'_> {
    /// An archive may hold several files.
    fn examine(&mut self, path: &Path, format: Option<Format>) -> Result<Vec<Examined>> {
        if !path.is_file() && !path.is_dir() {
            return Err(Problem::new("it is a pipe or a device, which can be read only once")
                .help("save it to a file first"));
        }
        let members = self.copies.unpacked(path, format, self.settings.layer.as_deref())?;
        members.iter().map(|member| self.examine_plain(member, format)).collect()
    }

    fn examine_plain(&mut self, path: &Path, format: Option<Format>) -> Result<Examined> {
        let format = format.or(Format::of_path(path)).ok_or_else(|| {
            let names: Vec<_> = Format::NAMES.iter().map(|(_, names)| names[0]).collect();
            Problem::new("its name does not say what format it has")
                .help(format!("add `format=` with one of {}", names.join(", ")))
                .setting("format")
        })?;
        match format {
            Format::Csv | Format::Tsv | Format::Xyz => {
                let path = self.copies.as_utf8(path, self.settings.encoding)?;
                delimited::examine(&path, format, self)
            }
            Format::Json | Format::JsonLines | Format::GeoJson => {
                let path = self.copies.as_utf8(path, self.settings.encoding)?;
                json::examine(&path, format, self)
            }
            Format::Xml => xml::examine(path, self),
            Format::Xlsx => {
                let cells = gdal::sheet_as_csv(path, self)?;
                delimited::examine(&cells, format, self)
            }
            Format::Parquet => relation::parquet(path, self.duckdb),
            Format::Duckdb => relation::database_file(path, self),
            Format::GeoPackage => gdal::geopackage(path, self),
            Format::Shapefile => gdal::shapefile(path, self),
            Format::FlatGeobuf => gdal::flatgeobuf(path, self),
            Format::Gml => gdal::gml(path, self),
            Format::FileGeodatabase => gdal::geodatabase(path, self),
        }
    }
}

/// `wanted`, or with a number after it if it is taken. Names ignore case.
fn unique_name<'a>(wanted: &str, taken: impl Iterator<Item = &'a str> + Clone) -> String {
    let mut names =
        std::iter::once(wanted.to_owned()).chain((2..).map(|number| format!("{wanted}_{number}")));
    names.find(|name| !taken.clone().any(|taken| same_name(taken, name))).expect("the names never end")
}
