//! Describes the formats that DuckDB reads through GDAL.
//!
//! That reader stops at damage without a word, moves dates before 1970, drops times' zones, and knows
//! neither curves nor code pages. So each file is tried out, and copied by [`rework`] if it has to be.

mod curves;
mod dbase;
mod flatgeobuf;
pub mod gather;
mod geodatabase;
mod gml;
mod mapinfo;
mod rework;
mod shapefile;
mod sqlite;

pub use flatgeobuf::flatgeobuf;
pub use geodatabase::geodatabase;
pub use gml::gml;
pub use mapinfo::mapinfo;
pub use shapefile::shapefile;
pub use sqlite::{geopackage, spatialite};

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::charset::Charset;
use super::problem::{Problem, Result};
use super::relation::{Described, choose, examined, shape};
use super::{Examined, Examiner, unique_name};
use crate::catalog::{GdalLayer, Reader, StoredColumn};
use crate::engine::duckdb::{self, DuckDb};
use crate::engine::proj;
use crate::sql::duckdb::read;
use crate::sql::quote;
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
    #[serde(skip)]
    recorded_crs: Option<RecordedCrs>,
}

/// A CRS as the file itself has it. GDAL goes by the code alone, or drops the definition's datum shift.
#[derive(Clone)]
struct RecordedCrs {
    definition: String,
    code: String,
}

struct Layer {
    path: PathBuf,
    call: GdalLayer,
    header: Header,
    /// As GDAL gives them: its row number, the fields, then the geometries.
    columns: Vec<StoredColumn>,
    /// That of text which GDAL was told is Latin-1, so as to pass its bytes through.
    charset: Option<Charset>,
    /// The positions of text columns whose values decide their type, as in a CSV file.
    untyped: Vec<usize>,
    /// By position, the values that GDAL would misread: each row's number, and the stored text.
    misfits: Vec<(usize, Vec<(String, String)>)>,
    /// The driver of the file itself, which `call` may reach through a virtual layer.
    driver: String,
}

impl Layer {
    fn open(path: &Path, call: GdalLayer, header: Header, examiner: &mut Examiner) -> Result<Self> {
        let (path, driver) = (path.to_owned(), call.driver.clone().unwrap_or_default());
        let mut layer = Self {
            path,
            call,
            header,
            driver,
            columns: Vec::new(),
            charset: None,
            untyped: Vec::new(),
            misfits: Vec::new(),
        };
        examiner.duckdb.load_spatial()?;
        let describe = |layer: &Self, duckdb: &mut DuckDb| {
            Described::all(&read::gdal_call(&layer.path, &layer.call), duckdb)
        };
        let mut found = describe(&layer, examiner.duckdb);
        if found.as_ref().is_err_and(is_name_clash) {
            layer.rename_clashing_fields(examiner)?;
            found = describe(&layer, examiner.duckdb);
        }
        let mut own = layer.header.crs.clone().filter(|wkt| !wkt.trim().is_empty());
        let mut recorded = layer.header.recorded_crs.take().filter(|it| !is_undefined(&it.definition));
        for column in found.map_err(|error| unopened(error, &layer.call))? {
            let is_geometry = column.is_geometry();
            let crs = match recorded.take_if(|_| is_geometry) {
                Some(it) => proj::crs_beside_code(&it.definition, &it.code, examiner.duckdb)?,
                None => None,
            };
            let definition = own.take_if(|_| is_geometry).or(column.crs());
            let definition = definition.filter(|wkt| crs.is_none() && !is_undefined(wkt));
            let mut stored = column.stored(definition.as_deref(), examiner.duckdb)?;
            if let Some((facts, crs)) = stored.geometry.as_mut().zip(crs) {
                facts.crs = Some(crs);
            }
            layer.columns.push(stored);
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
        Ok(format!(
            "<OGRVRTDataSource><OGRVRTLayer name=\"layer\">{}<FID name=\"{VIRTUAL_KEY}\"/>\
             <SrcSQL dialect=\"OGRSQL\">{}</SrcSQL></OGRVRTLayer></OGRVRTDataSource>",
            virtual_source(&self.path, &self.call.options)?,
            xml_text(&format!("SELECT {items} FROM {}", quote::gdal_name(&self.header.name))),
        ))
    }

    fn chosen(path: &Path, driver: &str, examiner: &mut Examiner) -> Result<Self> {
        let mut header = chosen_header(path, driver, examiner)?;
        header.recorded_crs = match driver {
            "GPKG" | "SQLite" => sqlite::recorded_crs(path, driver, &header.name),
            flatgeobuf::DRIVER => flatgeobuf::recorded_crs(path),
            _ => None,
        };
        Self::open(path, GdalLayer::new(driver, Some(&header.name)), header, examiner)
    }

    /// The positions of its dates and timestamps.
    fn times(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len())
            .filter(|&position| matches!(self.columns[position].ty, Type::Date | Type::Timestamp))
    }

    /// GDAL gives the letter of a logical field. There is one item for each field.
    fn mark_logical(&mut self, are_logical: impl Iterator<Item = bool>) {
        for (column, is_logical) in self.columns.iter_mut().skip(1).zip(are_logical) {
            if is_logical && column.ty == Type::Text {
                column.ty = Type::Bool;
            }
        }
    }

    /// Reads every row, to see whether they all arrive, and arrive unharmed.
    fn reads_well(&mut self, duckdb: &mut DuckDb) -> Result<bool> {
        #[derive(Deserialize)]
        struct Trial {
            rows: i64,
            is_suspect: Option<bool>,
        }
        // Only its text shows whether a timestamp is right, and getting that is slower.
        let has_timestamps = self.columns.iter().any(|column| column.ty == Type::Timestamp);
        let from = match has_timestamps {
            true => rework::with_times_as_text(self, &duckdb.scratch()?.join("trial.vrt"), false)?,
            false => {
                let aliases: Vec<_> =
                    (0..self.columns.len()).map(|position| format!("c{position}")).collect();
                format!("{} AS layer({})", read::gdal_call(&self.path, &self.call), aliases.join(", "))
            }
        };
        let suspicions = self.columns.iter().enumerate().filter_map(|(position, column)| match column.ty {
            Type::Date | Type::Timestamp if has_timestamps => {
                Some(format!(" OR c{position} IS DISTINCT FROM {}", rework::true_time(self, position)))
            }
            Type::Date => Some(format!(" OR c{position} <= DATE '1970-01-01'")),
            Type::Geometry => Some(format!(" OR ST_NPoints(c{position}) < 0")),
            _ => None,
        });
        let suspicions = suspicions.collect::<String>();
        match duckdb.query::<Trial>(&format!(
            "SELECT count(*) AS rows, bool_or(false{suspicions}) AS is_suspect FROM {from}"
        )) {
            Ok(trial) => Ok(trial.iter().all(|trial| {
                self.header.feature_count = self.header.feature_count.max(trial.rows);
                trial.is_suspect != Some(true) && trial.rows == self.header.feature_count
            })),
            Err(duckdb::Error::Statement { .. }) => Ok(false),
            Err(other) => Err(other.into()),
        }
    }

    fn tried(mut self, examiner: &mut Examiner) -> Result<Examined> {
        if self.misfits.is_empty() && self.reads_well(examiner.duckdb)? {
            Ok(self.unchanged())
        } else {
            rework::copy(self, examiner)
        }
    }

    fn unchanged(self) -> Examined {
        let Self { path, call, header, mut columns, .. } = self;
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

/// The elements of a VRT file that name a file, and its driver's options.
fn virtual_source(path: &Path, options: &[String]) -> io::Result<String> {
    let options = options.iter().filter_map(|option| option.split_once('='));
    let options: String = options.map(|(key, value)| format!("<OOI key=\"{key}\">{value}</OOI>")).collect();
    let path = xml_text(&std::path::absolute(path)?.to_string_lossy());
    Ok(format!("<SrcDataSource>{path}</SrcDataSource><OpenOptions>{options}</OpenOptions>"))
}

fn xml_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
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
    examiner.duckdb.load_spatial()?;
    // `ST_Read_Meta` offers a file to every driver, and crashes if none takes it.
    let call = GdalLayer::new(driver, None);
    match examiner.duckdb.execute(&format!("DESCRIBE FROM {}", read::gdal_call(path, &call))) {
        Err(error) if is_name_clash(&error) => {}
        opened => opened.map_err(|error| unopened(error, &call))?,
    }
    let headers: Vec<Header> = examiner.duckdb.query(&format!(
        "SELECT l.name, l.feature_count, [field.name FOR field IN l.fields] AS fields,
           l.geometry_fields[1].type AS kind, l.geometry_fields[1].crs.wkt AS crs
         FROM (SELECT unnest(layers) AS l FROM ST_Read_Meta({})) WHERE l.name <> 'layer_styles'",
        read::path_literal(path)
    ))?;
    let is_called = |header: &Header, name: &str| same_name(&header.name, name);
    choose(&headers, examiner.settings.layer.as_deref(), |header| header.name.clone(), is_called).cloned()
}

fn distinct_texts(value: &str, from: &str, duckdb: &mut DuckDb) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Row {
        value: Option<String>,
    }
    let rows: Vec<Row> = duckdb.query(&format!("SELECT DISTINCT {value} AS value FROM {from}"))?;
    Ok(rows.into_iter().filter_map(|row| row.value).collect())
}

/// Gives a file a second name, beside which GDAL finds other companions.
fn link(original: &Path, name: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(fs::canonicalize(original)?, name);
    #[cfg(not(unix))]
    fs::copy(original, name).map(drop)
}
