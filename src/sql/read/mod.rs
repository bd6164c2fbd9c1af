//! SQL that reads a source.

mod convert;
mod file;
mod geometry;
mod guards;
mod trino;

pub use convert::HAS_ZONE;
pub use file::{attach, gdal_call, parquet_call, path_literal, stand_in};
pub use geometry::{expected_srid, geometry, stated_srid};
pub use guards::JUST_DESCRIBED;

use crate::catalog::{FilePart, Location, Reader, Spelling, StoredColumn};
use crate::ir::Source;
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
        facts.pattern.is_none()
            && matches!(&facts.parts[..], [FilePart { reader: Reader::Parquet { partitions }, paths, .. }] if paths.len() == 1 && partitions.is_empty())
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
