//! Reads many small files in one call, and keeps their rows as one copy.
//!
//! DuckDB takes 5 to 15 ms to open a file through GDAL, and opens each several times to describe and to
//! read it. GDAL itself takes about 1 ms to go on to the next file of a virtual layer. So mapc finds the
//! files whose headers agree, asks GDAL about the first, and has it read them all as one layer.
//!
//! Nothing here refuses a file. One that is in doubt is left to be examined alone, which says what is wrong.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Layer, flatgeobuf, rework, shapefile, sqlite, virtual_source, xml_text};
use crate::catalog::{Format, GdalLayer};
use crate::engine::files::charset::Charset;
use crate::engine::files::listing::companion;
use crate::engine::files::problem::Result;
use crate::engine::files::relation::count;
use crate::engine::files::settings::ReadSettings;
use crate::engine::files::{Examined, Examiner};
use crate::engine::scratch::Scratch;
use crate::sql::duckdb::read;
use crate::sql::quote;

/// A source with fewer files is quick enough, and its compiled script can do without the cache.
pub const FEWEST_IN_SOURCE: usize = 20;
/// A batch costs about as much as this many files do alone.
pub const FEWEST_IN_BATCH: usize = 3;
/// Bounds what is copied again when one file changes.
const MOST_IN_BATCH: usize = 250;
/// Beyond this, copying a file's rows costs more than opening it.
const LARGEST_BYTES: u64 = 1 << 20;

/// What a small file says of itself, without GDAL.
pub struct SmallFile {
    pub(super) path: PathBuf,
    pub(super) format: Format,
    pub(super) layer: String,
    pub(super) options: Vec<String>,
    pub(super) rows: i64,
    /// How many rows have a geometry, where the format tells.
    pub(super) geometries: Option<i64>,
    /// All that decides the columns and the CRS that GDAL finds.
    pub(super) schema: String,
    /// As [`Layer::charset`]. The outer `None` is for ASCII, which reads the same in any.
    pub(super) charset: Option<Option<Charset>>,
}

impl SmallFile {
    pub fn of(path: &Path, format: Format, settings: &ReadSettings) -> Option<Self> {
        let look = match format {
            Format::Shapefile => shapefile::small,
            Format::GeoPackage => sqlite::small,
            Format::FlatGeobuf => flatgeobuf::small,
            _ => return None,
        };
        let attributes = companion(path, "dbf").filter(|_| format == Format::Shapefile);
        let parts = attributes.iter().map(PathBuf::as_path).chain([path]);
        let bytes: u64 = parts.map(|part| Some(part.metadata().ok()?.len())).sum::<Option<_>>()?;
        // A virtual layer cannot name its files' driver, so their names and first bytes must leave no doubt.
        (bytes <= LARGEST_BYTES && Format::of_path(path) == Some(format)).then(|| look(path, settings))?
    }
}

/// The files at the start that can be read as one layer.
pub fn alike(files: &[Option<SmallFile>]) -> Vec<&SmallFile> {
    let Some(Some(first)) = files.first() else { return Vec::new() };
    let mut charset = None;
    let is_alike = |file: &&SmallFile| {
        (file.format, &file.schema) == (first.format, &first.schema)
            && file.charset.is_none_or(|own| *charset.get_or_insert(own) == own)
    };
    files.iter().map_while(Option::as_ref).take(MOST_IN_BATCH).take_while(is_alike).collect()
}

/// The files as one, unless some of them need mending of their own.
pub fn gathered(files: &[&SmallFile], examiner: &mut Examiner) -> Result<Option<Examined>> {
    let first = files[0];
    let mut layer = match first.format {
        Format::Shapefile => shapefile::layer(&first.path, examiner)?,
        Format::GeoPackage => Layer::chosen(&first.path, "GPKG", examiner)?,
        _ => Layer::chosen(&first.path, flatgeobuf::DRIVER, examiner)?,
    };
    let is_renamed = layer.path != first.path;
    let has_misfits = |file: &&SmallFile| file.format == Format::GeoPackage && !sqlite::fits(file, &layer);
    if is_renamed || layer.header.name != first.layer || files.iter().any(has_misfits) {
        return Ok(None);
    }
    let rows = files.iter().map(|file| file.rows).sum();
    let scratch = Scratch::within(examiner.duckdb.scratch()?)?;
    layer.path = scratch.path().join("files.vrt");
    fs::write(&layer.path, union(files, rows, scratch.path())?)?;
    layer.call = GdalLayer::new("OGR_VRT", None);
    (layer.header.name, layer.header.feature_count) = ("layer".into(), rows);
    layer.charset = files.iter().find_map(|file| file.charset).flatten();
    let found = rework::copy(layer, examiner)?;
    Ok(is_complete(&found, files, examiner)?.then_some(found))
}

/// No file gives more than it promises, so the totals show whether all of each arrived.
fn is_complete(copy: &Examined, files: &[&SmallFile], examiner: &mut Examiner) -> Result<bool> {
    if copy.rows != Some(files.iter().map(|file| file.rows.unsigned_abs()).sum()) {
        return Ok(false);
    }
    // A virtual layer gives NULL for a geometry that is damaged.
    let column = copy.columns.iter().find(|column| column.stored.geometry.is_some());
    let promised: Option<i64> = files.iter().map(|file| file.geometries).sum();
    let Some((column, promised)) = column.zip(promised) else { return Ok(true) };
    let (from, name) =
        (read::parquet_call(&read::path_literal(&copy.path)), quote::name(&column.stored.name));
    Ok(count(&format!("{from} WHERE {name} IS NOT NULL"), examiner.duckdb)? == promised)
}

/// A VRT file's text. With the fields and the count stated, GDAL opens each file only to read it.
fn union(files: &[&SmallFile], rows: i64, scratch: &Path) -> Result<String> {
    let mut layers = String::new();
    for (number, file) in files.iter().enumerate() {
        let (path, name) = match file.format {
            Format::Shapefile => {
                (shapefile::without_crs(&file.path, &scratch.join(number.to_string()))?, number.to_string())
            }
            _ => (file.path.clone(), xml_text(&file.layer)),
        };
        let source = virtual_source(&path, &file.options)?;
        layers += &format!("<OGRVRTLayer name=\"part\">{source}<SrcLayer>{name}</SrcLayer></OGRVRTLayer>\n");
    }
    Ok(format!(
        "<OGRVRTDataSource><OGRVRTUnionLayer name=\"layer\"><FieldStrategy>FirstLayer</FieldStrategy>\
         <PreserveSrcFID>ON</PreserveSrcFID><FeatureCount>{rows}</FeatureCount>\n\
         {layers}</OGRVRTUnionLayer></OGRVRTDataSource>"
    ))
}
