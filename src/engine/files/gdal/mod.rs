//! Describes the formats that DuckDB reads through GDAL.
//!
//! That reader stops at damage without a word, moves dates before 1970 by a day, and knows neither
//! curves nor code pages. So each file is tried out, and copied by [`rework`] if it has to be.

mod curves;
mod rework;
mod shapefile;

pub use shapefile::shapefile;

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;

use super::problem::{Problem, Result};
use super::relation::{Described, choose, examined, shape};
use super::values::Evidence;
use super::{Examined, Examiner, unique_name, xml};
use crate::catalog::{GdalLayer, Reader, StoredColumn};
use crate::engine::duckdb::{self, DuckDb};
use crate::sql::{quote, read};
use crate::types::{Type, same_name};

/// A name for a virtual layer's row number that no field has.
const VIRTUAL_KEY: &str = "mapc row number";

/// What a file's header says of a layer.
#[derive(Clone, Default, Deserialize)]
struct Header {
    name: String,
    /// Negative where unknown.
    feature_count: i64,
    fields: Vec<String>,
    kind: Option<String>,
    crs: Option<String>,
}

struct Layer {
    path: PathBuf,
    call: GdalLayer,
    header: Header,
    /// As GDAL gives them: its row number, the fields, then the geometries.
    columns: Vec<StoredColumn>,
}

impl Layer {
    fn open(path: &Path, call: GdalLayer, header: Header, examiner: &mut Examiner) -> Result<Self> {
        let mut layer = Self { path: path.to_owned(), call, header, columns: Vec::new() };
        let describe = |layer: &Self, duckdb: &mut DuckDb| {
            Described::all(&read::gdal_call(&layer.path, &layer.call), duckdb)
        };
        let mut found = describe(&layer, examiner.duckdb);
        if found.as_ref().is_err_and(is_name_clash) {
            layer.rename_clashing_fields(examiner)?;
            found = describe(&layer, examiner.duckdb);
        }
        let mut own = layer.header.crs.clone().filter(|wkt| !wkt.trim().is_empty());
        for column in found.map_err(|error| unopened(error, &layer.call))? {
            let is_geometry = column.column_type.starts_with("GEOMETRY");
            let definition = own.take_if(|_| is_geometry).or(column.crs()).filter(|wkt| !is_undefined(wkt));
            layer.columns.push(column.stored(definition.as_deref(), examiner.duckdb)?);
        }
        Ok(layer)
    }

    /// DuckDB refuses a field with a name that it gives to the geometry or to the row number.
    fn rename_clashing_fields(&mut self, examiner: &mut Examiner) -> Result<()> {
        let mut taken = vec!["wkb_geometry".to_owned(), "geom".to_owned()];
        let items = self.header.fields.iter().map(|field| {
            let name = unique_name(field, taken.iter().map(String::as_str));
            taken.push(name.clone());
            format!("{} AS {}", quote::gdal_name(field), quote::gdal_name(&name))
        });
        let definition = self.virtual_layer(&items.collect::<Vec<_>>().join(", "))?;
        self.path = examiner.copies.write("renamed.vrt", |out| Ok(out.write_all(definition.as_bytes())?))?;
        (self.call, self.header.name) = (GdalLayer::new("OGR_VRT", None), "layer".into());
        Ok(())
    }

    /// A VRT file's text, for a layer named `layer` that selects `items` from this one.
    fn virtual_layer(&self, items: &str) -> Result<String> {
        let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
        let options = self.call.options.iter().filter_map(|option| option.split_once('='));
        let options: String =
            options.map(|(key, value)| format!("<OOI key=\"{key}\">{value}</OOI>")).collect();
        Ok(format!(
            "<OGRVRTDataSource><OGRVRTLayer name=\"layer\"><SrcDataSource>{}</SrcDataSource>\
             <FID name=\"{VIRTUAL_KEY}\"/><OpenOptions>{options}</OpenOptions>\
             <SrcSQL dialect=\"OGRSQL\">{}</SrcSQL></OGRVRTLayer></OGRVRTDataSource>",
            escaped(&std::path::absolute(&self.path)?.to_string_lossy()),
            escaped(&format!("SELECT {items} FROM {}", quote::gdal_name(&self.header.name))),
        ))
    }

    fn chosen(path: &Path, driver: &str, examiner: &mut Examiner) -> Result<Self> {
        let header = chosen_header(path, driver, examiner)?;
        Self::open(path, GdalLayer::new(driver, Some(&header.name)), header, examiner)
    }

    /// Reads every row, to see whether they all arrive, and arrive unharmed.
    fn reads_well(&mut self, duckdb: &mut DuckDb) -> Result<bool> {
        #[derive(Deserialize)]
        struct Trial {
            rows: i64,
            is_suspect: Option<bool>,
        }
        let suspicions = self.columns.iter().filter_map(|column| match column.ty {
            Type::Date => Some(format!(" OR {} <= DATE '1970-01-01'", quote::name(&column.name))),
            Type::Geometry => Some(format!(" OR ST_NPoints({}) < 0", quote::name(&column.name))),
            _ => None,
        });
        let (suspicions, from) = (suspicions.collect::<String>(), read::gdal_call(&self.path, &self.call));
        match duckdb.query::<Trial>(&format!(
            "SELECT count(*) AS rows, bool_or(false{suspicions}) AS is_suspect FROM {from}"
        )) {
            Ok(trial) => Ok(trial.iter().all(|trial| {
                if self.header.feature_count < 0 {
                    self.header.feature_count = trial.rows;
                }
                trial.is_suspect != Some(true) && trial.rows >= self.header.feature_count
            })),
            Err(duckdb::Error::Statement { .. }) => Ok(false),
            Err(other) => Err(other.into()),
        }
    }

    fn tried(mut self, examiner: &mut Examiner) -> Result<Examined> {
        if self.reads_well(examiner.duckdb)? {
            Ok(self.unchanged())
        } else {
            rework::copy(self, None, examiner)
        }
    }

    fn unchanged(self) -> Examined {
        let Self { path, call, header, mut columns } = self;
        // GDAL makes up a row number for formats that store none.
        if columns.first().is_some_and(|first| ["OGC_FID", VIRTUAL_KEY].contains(&first.name.as_str())) {
            columns.remove(0);
        }
        if let Some(facts) = columns.iter_mut().find_map(|column| column.geometry.as_mut()) {
            facts.shape = header.kind.as_deref().and_then(shape);
        }
        examined(&path, Reader::Gdal(call), columns, header.feature_count.try_into().ok())
    }
}

/// GeoPackage's stand-ins for a missing CRS, which also travel on into other formats.
fn is_undefined(wkt: &str) -> bool {
    wkt.split('"').nth(1).is_some_and(|name| name.contains("Undefined") && name.ends_with("SRS"))
}

fn is_name_clash(error: &duckdb::Error) -> bool {
    error.to_string().contains("duplicate column name")
}

fn unopened(error: duckdb::Error, call: &GdalLayer) -> Problem {
    match &error {
        duckdb::Error::Statement { kind, .. } if kind == "IO" => Problem::new(format!(
            "it is damaged, incomplete, or not in the format {}",
            call.driver.as_deref().unwrap_or_default()
        )),
        _ => error.into(),
    }
}

fn chosen_header(path: &Path, driver: &str, examiner: &mut Examiner) -> Result<Header> {
    // `ST_Read_Meta` offers a file to every driver, and crashes if none takes it.
    let call = GdalLayer::new(driver, None);
    match examiner.duckdb.execute(&format!("DESCRIBE FROM {}", read::gdal_call(path, &call))) {
        Err(error) if is_name_clash(&error) => {}
        opened => opened.map_err(|error| unopened(error, &call))?,
    }
    let mut headers: Vec<Header> = examiner.duckdb.query(&format!(
        "SELECT l.name, l.feature_count, [field.name FOR field IN l.fields] AS fields,
           l.geometry_fields[1].type AS kind, l.geometry_fields[1].crs.wkt AS crs
         FROM (SELECT unnest(layers) AS l FROM ST_Read_Meta({})) WHERE l.name <> 'layer_styles'",
        read::path_literal(path)
    ))?;
    // A new workbook comes with spare sheets.
    headers.retain(|sheet| driver != "XLSX" || !sheet.fields.is_empty());
    choose_header(&headers, examiner)
}

fn choose_header(headers: &[Header], examiner: &Examiner) -> Result<Header> {
    let is_called = |header: &Header, name: &str| same_name(&header.name, name);
    choose(headers, examiner.settings.layer.as_deref(), |header| header.name.clone(), is_called).cloned()
}

/// GeoPackage has a reader of its own, whose only trouble is curves, and those are declared.
pub fn geopackage(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let layer = Layer::chosen(path, "GPKG", examiner)?;
    let query = "SELECT 1 FROM gpkg_extensions WHERE table_name = ? AND extension_name LIKE 'gpkg_geom_%'";
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    let has_curves = database.and_then(|database| database.prepare(query)?.exists([&layer.header.name]));
    if has_curves == Ok(true) { layer.tried(examiner) } else { Ok(layer.unchanged()) }
}

pub fn flatgeobuf(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    Layer::chosen(path, "FlatGeobuf", examiner)?.tried(examiner)
}

pub fn geodatabase(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let call = GdalLayer::new("OpenFileGDB", None);
    let catalog = read::gdal_call(&path.join("a00000001.gdbtable"), &call);
    let query = format!(
        "SELECT Name AS name, -1 AS feature_count, [] AS fields FROM {catalog} WHERE NOT starts_with(Name, 'GDB_')"
    );
    let header =
        choose_header(&examiner.duckdb.query(&query).map_err(|error| unopened(error, &call))?, examiner)?;
    Layer::open(path, GdalLayer { layer: Some(header.name.clone()), ..call }, header, examiner)?
        .tried(examiner)
}

/// Without a usable schema GDAL writes one beside the file, so it first gets a link in the cache.
pub fn gml(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    xml::check_well_formed(path)?;
    let folder = examiner.copies.write_folder(|folder| {
        let (original, link) = (fs::canonicalize(path)?, folder.join("data.gml"));
        #[cfg(unix)]
        std::os::unix::fs::symlink(original, link)?;
        #[cfg(not(unix))]
        fs::copy(original, link)?;
        if path.with_extension("xsd").exists() {
            fs::copy(path.with_extension("xsd"), folder.join("data.xsd"))?;
        }
        Ok(())
    })?;
    let mut layer = Layer::chosen(&folder.join("data.gml"), "GML", examiner)?;
    if !folder.join("data.gfs").exists() {
        if !path.with_extension("gfs").exists() && path.with_extension("xsd").exists() {
            layer.path = path.to_owned();
        }
        return layer.tried(examiner);
    }
    // Lacking a schema, every field is text: GDAL's own guesses would lose leading zeros.
    let mut found = rework::copy(layer, None, examiner)?;
    let from = read::parquet_call(&read::path_literal(&found.path));
    for column in found.columns.iter_mut().filter(|column| column.stored.ty == Type::Text) {
        let mut evidence = Evidence::default();
        let values = rework::distinct_texts(&quote::name(&column.stored.name), &from, examiner.duckdb)?;
        values.iter().for_each(|value| evidence.see_cell(value, false));
        column.text = Some(evidence);
    }
    Ok(found)
}

/// A sheet's cells as text, so that they get the header and the types that a CSV file's would.
pub fn sheet_as_csv(path: &Path, examiner: &mut Examiner) -> Result<PathBuf> {
    let sheet = chosen_header(path, "XLSX", examiner)?;
    let options = vec!["HEADERS=DISABLE".into(), "FIELD_TYPES=STRING".into()];
    let cells = read::gdal_call(path, &GdalLayer { options, ..GdalLayer::new("XLSX", Some(&sheet.name)) });
    let duckdb = &mut *examiner.duckdb;
    let folder = examiner.copies.write_folder(|folder| {
        let target = quote::text(&folder.join("sheet.csv").to_string_lossy());
        let value = if counts_days_from_1904(path)? { FOUR_YEARS_LATER } else { "cell" };
        let query = format!(
            "SELECT list_transform([nullif(COLUMNS('^Field'), '')], lambda cell: {value})[1] FROM {cells}"
        );
        Ok(duckdb.execute(&format!("COPY ({query}) TO {target} (FORMAT csv, HEADER false)"))?)
    })?;
    Ok(folder.join("sheet.csv"))
}

/// GDAL takes every workbook to count days from 1900, which is 1,462 days before 1904.
const FOUR_YEARS_LATER: &str = "coalesce(strftime(try_strptime(cell[:10], '%Y/%m/%d') + INTERVAL 1462 DAY, '%Y/%m/%d') || cell[11:], cell)";

fn counts_days_from_1904(workbook: &Path) -> std::io::Result<bool> {
    let mut archive = zip::ZipArchive::new(fs::File::open(workbook)?)?;
    let settings =
        std::io::read_to_string(archive.by_name("xl/workbook.xml")?.take(1 << 20)).unwrap_or_default();
    Ok(settings.contains("date1904=\"1\"") || settings.contains("date1904=\"true\""))
}
