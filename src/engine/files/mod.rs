//! Files: finding out how to read them, and publishing them.

mod charset;
mod copies;
mod delimited;
mod excel;
mod gdal;
mod geopackage;
mod json;
mod listing;
mod members;
mod memory;
mod merge;
mod output;
mod pages;
mod parquet;
mod problem;
mod relation;
mod settings;
mod values;
mod xml;

pub use output::FileOutputs;

use std::path::{Path, PathBuf};

use super::duckdb::{self, DuckDb};
use super::remote::{self, Download};
use crate::catalog::{
    Description, FileLocation, Format, GeometryFacts, Reader, Shape, StoredColumn, TableName, Unreadable,
};
use crate::crs::Crs;
use crate::sql::FILES;
use crate::types::{Type, same_name};
use copies::Copies;
use listing::Listing;
use members::Findings;
use pages::Page;
use problem::{Problem, Result};
use settings::ReadSettings;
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
        None if ReadSettings::parse(&location.settings)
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

/// A source's files.
struct Inputs {
    listing: Listing,
    /// Of each file, where it was downloaded from.
    downloads: Vec<Download>,
}

impl Inputs {
    /// What messages call one of the files.
    fn name(&self, file: usize) -> String {
        let download = self.downloads.get(file);
        download.map_or_else(
            || self.listing.files[file].display().to_string(),
            |download| download.url.to_string(),
        )
    }
}

fn inputs(location: &FileLocation) -> Option<Result<Inputs>> {
    if location.remote.is_none() {
        let stated = location.settings.get("format").and_then(|name| Format::named(name));
        return Some(
            listing::list(&location.path, stated).map(|listing| Inputs { listing, downloads: Vec::new() }),
        );
    }
    let downloads = remote::cached(location)?;
    let files = downloads.iter().map(|download| download.path.clone()).collect();
    Some(Ok(Inputs { listing: Listing { files, ..Listing::default() }, downloads }))
}

fn paths(location: &FileLocation) -> Vec<PathBuf> {
    inputs(location).into_iter().flatten().flat_map(|inputs| inputs.listing.files).collect()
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

fn describe_all(location: &FileLocation, inputs: &Inputs, duckdb: &mut DuckDb) -> Result<Description> {
    let (settings, listing) = (&ReadSettings::parse(&location.settings)?, &inputs.listing);
    let mut description = memory::remembered(location, &listing.files, || {
        let Findings { examined, copied } = members::examine(location, inputs, settings, duckdb)?;
        let mut description = merge::merge(examined, settings)?;
        description.file.iter_mut().for_each(|facts| facts.copied.clone_from(&copied));
        Ok(description)
    })?;
    // A hidden file may have come or gone since.
    description.file.iter_mut().for_each(|facts| facts.pattern.clone_from(&listing.pattern));
    Ok(description)
}

/// What one file holds.
struct Examined {
    /// The file itself, or a copy that DuckDB can read.
    path: PathBuf,
    reader: Reader,
    columns: Vec<FoundColumn>,
    rows: Option<u64>,
    prefers_decimal_comma: bool,
    primary_geometry: Option<String>,
    page: Option<Page>,
}

impl Examined {
    fn new(path: &Path, reader: Reader, columns: Vec<FoundColumn>, rows: Option<u64>) -> Self {
        let path = path.to_owned();
        Self { path, reader, columns, rows, prefers_decimal_comma: false, primary_geometry: None, page: None }
    }
}

#[derive(Clone)]
struct FoundColumn {
    stored: StoredColumn,
    /// For a column held as text, whose type is decided once all files are seen.
    text: Option<Evidence>,
}

impl FoundColumn {
    fn typed(name: String, ty: Type) -> Self {
        let stored_as = FILES.type_name(&ty);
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
    settings: &'a ReadSettings,
    copies: &'a mut Copies,
    /// Where the file was downloaded from.
    address: Option<&'a url::Url>,
    /// The folder in which a pattern's matches, or a table's parts, were found.
    root: Option<&'a Path>,
}

impl Examiner<'_> {
    /// The part of a file's path that lies in its archive, or below the source's own folder.
    fn below_root<'p>(&self, path: &'p Path) -> &'p Path {
        let below = [Some(self.copies.folder()), self.root]
            .into_iter()
            .find_map(|root| path.strip_prefix(root?).ok());
        below.unwrap_or(Path::new(""))
    }

    fn examine(&mut self, path: &Path, format: Option<Format>) -> Result<Examined> {
        let format = format.ok_or_else(|| Problem::unknown_format(path))?;
        match format {
            Format::Csv | Format::Tsv | Format::Xyz => {
                let path = self.copies.as_utf8(path, self.settings.encoding)?;
                delimited::examine(&path, format, self)
            }
            Format::Json | Format::JsonLines | Format::GeoJson | Format::GeoJsonLines | Format::TopoJson => {
                let path = self.copies.as_utf8(path, self.settings.encoding)?;
                json::examine(&path, format, self)
            }
            Format::Xml => xml::examine(path, self),
            Format::Kml => xml::kml::examine(path, self),
            Format::Gpx => xml::gpx::examine(path, self),
            Format::Xlsx => {
                let cells = excel::sheet_as_csv(path, self)?;
                delimited::examine(&cells, format, self)
            }
            Format::Parquet => parquet::examine(path, self),
            Format::Duckdb => relation::database_file(path, self),
            Format::GeoPackage => gdal::geopackage(path, self),
            Format::SpatiaLite => gdal::spatialite(path, self),
            Format::MapInfo => gdal::mapinfo(path, self),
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
