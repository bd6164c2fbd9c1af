//! SQL that reads a source.

mod convert;
mod file;
mod trino;

pub use file::{attach, gdal_call, parquet_call, path_literal, stand_in};

use crate::catalog::{FilePart, Location, Reader, Spelling, StoredColumn};
use crate::ir::{GeometryColumns, Source};
use crate::sql::quote;
use crate::types::{Engine, Type, same_name};
use convert::Value;

/// How to read a source's rows, in their stored order.
pub struct Scan {
    /// Statements to run first, once; harmless to repeat.
    pub setup: Vec<String>,
    /// A `FROM` item, without an alias.
    pub from: String,
}

/// Files are always read on DuckDB.
pub fn scan(source: &Source) -> Scan {
    match &source.location {
        Location::File(location) => file::scan(source, location),
        Location::Table(written) => {
            let described = source.description.as_ref().and_then(|description| description.table.as_ref());
            Scan { setup: Vec::new(), from: quote::table(described.unwrap_or(written)) }
        }
    }
}

/// SQL for the place of the scanned row `alias`, from 1.
pub fn row_number(source: &Source, alias: &str) -> String {
    let facts = source.description.as_ref().and_then(|description| description.file.as_ref());
    let is_one_parquet = facts.is_some_and(|facts| {
        facts.matches.is_none()
            && matches!(&facts.parts[..], [FilePart { reader: Reader::Parquet, paths, .. }] if paths.len() == 1)
    });
    // Counting rows as they come keeps DuckDB to one core.
    match is_one_parquet && stored(source, "file_row_number").is_none() {
        true => format!("{alias}.file_row_number + 1"),
        false => "row_number() OVER ()".into(),
    }
}

/// SQL for the column `name` of the scanned row `alias`, as the type that the source gives it.
pub fn column(source: &Source, alias: &str, name: &str, engine: Engine) -> String {
    let value = Value::of(source, alias, name, engine);
    match wanted_type(source, name) {
        Some(wanted) => value.to_type(&wanted),
        None => value.sql,
    }
}

/// SQL for the geometry of the scanned row `alias`, in the source's CRS and unrepaired: plain
/// `GEOMETRY` on DuckDB, `geometry` with the SRID of that CRS on PostGIS. A bare column where it
/// can be, so that its index applies.
pub fn geometry(source: &Source, alias: &str, engine: Engine) -> String {
    let Some(geometry) = &source.geometry else { return "NULL::geometry".into() };
    let engine = reading_engine(source, engine);
    let value = |name| Value::of(source, alias, name, engine);
    let (sql, stored_srid) = match &geometry.from {
        GeometryColumns::Coordinates { x, y } => {
            let [x, y] = [x, y].map(|name| value(name).to_type(&Type::Float));
            if engine == Engine::Trino {
                return format!("ST_AsBinary(ST_Point({x}, {y}))");
            }
            let function = if engine == Engine::Duckdb { "ST_Point" } else { "ST_MakePoint" };
            (format!("{function}({x}, {y})"), None)
        }
        GeometryColumns::One(name) => {
            let facts = stored(source, name).and_then(|column| column.geometry.as_ref());
            let sql = value(name).to_type(&Type::Geometry);
            // An unseen table is trusted to have its declared SRID: relabelling would lose its index.
            if source.description.is_none() {
                return sql;
            }
            (sql, facts.and_then(|facts| facts.srid))
        }
    };
    let srid = geometry.crs.as_ref().map(|crs| crs.epsg.unwrap_or(0));
    match srid {
        Some(srid) if engine == Engine::Postgis && Some(srid) != stored_srid => {
            format!("ST_SetSRID({sql}, {srid})")
        }
        _ => sql,
    }
}

fn reading_engine(source: &Source, engine: Engine) -> Engine {
    if matches!(source.location, Location::File(_)) { Engine::Duckdb } else { engine }
}

fn stored<'a>(source: &'a Source, name: &str) -> Option<&'a StoredColumn> {
    let columns = &source.description.as_ref()?.columns;
    let exact = columns.iter().find(|column| column.name == name);
    exact.or_else(|| columns.iter().find(|column| same_name(&column.name, name)))
}

fn spelling<'a>(source: &'a Source, name: &str) -> Option<&'a Spelling> {
    source.description.as_ref()?.file.as_ref()?.spellings.get(name)
}

/// The declared type, else the described one.
fn wanted_type(source: &Source, name: &str) -> Option<Type> {
    let listed = source.columns.iter().find(|(listed, _)| listed == name).map(|(_, ty)| ty);
    listed.or(stored(source, name).map(|column| &column.ty)).filter(|ty| !ty.is_open()).cloned()
}
