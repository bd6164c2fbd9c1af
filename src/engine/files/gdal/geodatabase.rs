//! Esri's File Geodatabase: a folder of tables, of which the first lists the others.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Header, Layer, RecordedCrs, unopened};
use crate::catalog::GdalLayer;
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::relation::choose;
use crate::engine::files::{Examined, Examiner};
use crate::sql::duckdb::read;
use crate::sql::quote;
use crate::types::same_name;

/// ArcGIS Pro 3.2 added these. DuckDB's GDAL finds no rows in a table that has one.
const NEWER_TYPES: [&str; 4] = ["BigInteger", "DateOnly", "TimeOnly", "TimestampOffset"];

/// Lower numbers are EPSG's.
const FIRST_ESRI_CODE: u32 = 32_768;

#[derive(Deserialize)]
struct Table {
    number: u32,
    name: String,
}

pub fn geodatabase(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    examiner.duckdb.load_spatial()?;
    let call = GdalLayer::new("OpenFileGDB", None);
    let catalog = read::gdal_call(&table_file(path, 1), &call);
    let query = format!("SELECT ID AS number, Name AS name FROM {catalog}");
    let (system, tables): (Vec<Table>, Vec<Table>) = examiner
        .duckdb
        .query(&query)
        .map_err(|error| unopened(error, &call))?
        .into_iter()
        .partition(|table: &Table| table.name.starts_with("GDB_"));
    let table = choose(
        &tables,
        examiner.settings.layer.as_deref(),
        |table| table.name.clone(),
        |table, name| same_name(&table.name, name),
    )?;
    let mut recorded_crs = None;
    if let Some(items) = system.iter().find(|table| table.name == "GDB_Items") {
        let (items, name) =
            (read::gdal_call(&table_file(path, items.number), &call), quote::text(&table.name));
        let definitions =
            super::distinct_texts("Definition", &format!("{items} WHERE Name = {name}"), examiner.duckdb)?
                .concat();
        if let Some(ty) = NEWER_TYPES.iter().find(|ty| definitions.contains(&format!(">esriFieldType{ty}<")))
        {
            return Err(too_new(&format!("a field of the type {ty}")));
        }
        recorded_crs = crs_in(&definitions);
    }
    let header = Header {
        name: table.name.clone(),
        feature_count: rows(&table_file(path, table.number))?,
        recorded_crs,
        ..Header::default()
    };
    Layer::open(path, GdalLayer { layer: Some(table.name.clone()), ..call }, header, examiner)?
        .tried(examiner)
}

/// The CRS in the XML that defines a layer.
fn crs_in(xml: &str) -> Option<RecordedCrs> {
    let text = |tag: &str| Some(xml.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0);
    let number: u32 = text("LatestWKID").or(text("WKID"))?.parse().ok()?;
    let authority = if number < FIRST_ESRI_CODE { "EPSG" } else { "ESRI" };
    let definition = quick_xml::escape::unescape(text("WKT")?).ok()?.into_owned();
    Some(RecordedCrs { definition, code: format!("{authority}:{number}") })
}

fn table_file(folder: &Path, number: u32) -> PathBuf {
    folder.join(format!("a{number:08x}.gdbtable"))
}

/// How many rows the table says that it has.
fn rows(table: &Path) -> Result<i64> {
    if table.with_extension("gdbtable.cdf").exists() {
        return Err(Problem::new("the layer is compressed").help("uncompress it in ArcGIS"));
    }
    let mut start = [0; 8];
    match File::open(table).and_then(|mut file| file.read_exact(&mut start)).map(|()| start) {
        Ok([4, ..]) => Err(too_new("a field of 64-bit object ids")),
        Ok([3, _, _, _, rows @ ..]) => Ok(u32::from_le_bytes(rows).into()),
        _ => Err(Problem::new(format!("{} is missing or damaged", table.display()))),
    }
}

fn too_new(what: &str) -> Problem {
    Problem::new(format!("the layer has {what}, from ArcGIS Pro 3.2, which DuckDB's GDAL cannot read"))
        .help("export it as a GeoPackage, with ArcGIS or with `ogr2ogr` of GDAL 3.9 or later")
}
