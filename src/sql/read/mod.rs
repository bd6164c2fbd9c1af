//! SQL that reads a source. Files are always read on DuckDB.

pub(super) mod convert;
mod geometry;

pub use geometry::{expected_srid, geometry, stated_srid};
pub(super) use geometry::{srid_in_hex, srid_in_text};

use super::duckdb::read as files;
use super::tree::{Sql, sql};
use super::{Dialect, FILES};
use crate::catalog::{Location, Spelling, StoredColumn};
use crate::ir::Source;
use crate::types::{Type, same_name};

/// How an engine gives stored values the language's types.
pub trait Reading {
    /// A value that does not convert is an error that names it.
    fn read_as(&self, column: &Stored, wanted: &Type) -> Sql;

    /// NULL if either float is NaN.
    fn read_point(&self, x: &Sql, y: &Sql) -> Sql;

    /// The geometry with `srid`, on an engine where geometry has one.
    fn read_in_srid(&self, geometry: Sql, _srid: u32) -> Sql {
        geometry
    }

    /// The SRID that a value states, unless none can have one of its own.
    fn read_srid(&self, column: &Stored) -> Option<Sql>;
}

/// How to read a source's rows, in their stored order.
pub struct Scan<T = Sql> {
    /// Statements to run first, once; harmless to repeat.
    pub setup: Vec<T>,
    /// A `FROM` item, without an alias.
    pub from: T,
}

pub fn scan(source: &Source) -> Scan {
    match &source.location {
        Location::File(location) => {
            let Scan { setup, from } = files::scan(source, location);
            Scan { setup: setup.into_iter().map(Sql::raw).collect(), from: Sql::raw(from) }
        }
        Location::Table(written) => {
            let described = source.description.as_ref().and_then(|description| description.table.as_ref());
            Scan { setup: Vec::new(), from: Sql::table(described.unwrap_or(written)) }
        }
    }
}

/// The place of the scanned row `alias`, from 1.
pub fn row_number(source: &Source, alias: &'static str) -> Sql {
    files::stored_row_number(source, alias).unwrap_or_else(|| sql!("row_number() OVER ()"))
}

/// The column `name` of the scanned row `alias`, as the type that the source gives it.
pub fn column(source: &Source, alias: &'static str, name: &str, dialect: &'static dyn Dialect) -> Sql {
    let column = Stored::of(source, alias, name);
    match wanted_type(source, name) {
        Some(wanted) => reader(source, dialect).read_as(&column, &wanted),
        None => column.sql,
    }
}

/// A column of a scanned row.
pub struct Stored {
    pub sql: Sql,
    pub ty: Type,
    /// The engine's name for the type, in lower case.
    pub stored_as: String,
    pub spelling: Spelling,
    /// For messages.
    pub place: String,
}

impl Stored {
    fn of(source: &Source, alias: &'static str, name: &str) -> Self {
        let column = stored(source, name);
        let name = column.map_or(name, |column| &column.name);
        let spelling = spelling(source, name);
        let (ty, stored_as) = match (column, spelling, files::parsed_by_reader(source, name)) {
            (_, _, Some(ty)) => (ty.clone(), FILES.type_name(&ty)),
            (_, Some(_), _) => (Type::Text, "text".into()),
            (Some(column), ..) => (column.ty.clone(), column.stored_as.to_lowercase()),
            (None, ..) => (Type::Unknown, String::new()),
        };
        Self {
            sql: sql!("$alias.$1"; Sql::name(name), alias),
            ty,
            stored_as,
            spelling: spelling.cloned().unwrap_or_default(),
            place: format!("column `{name}` of `{}`", source.name),
        }
    }
}

fn reader(source: &Source, dialect: &'static dyn Dialect) -> &'static dyn Dialect {
    if matches!(source.location, Location::File(_)) { FILES } else { dialect }
}

pub(super) fn stored<'a>(source: &'a Source, name: &str) -> Option<&'a StoredColumn> {
    let columns = &source.description.as_ref()?.columns;
    let exact = columns.iter().find(|column| column.name == name);
    exact.or_else(|| columns.iter().find(|column| same_name(&column.name, name)))
}

pub(super) fn spelling<'a>(source: &'a Source, name: &str) -> Option<&'a Spelling> {
    source.description.as_ref()?.file.as_ref()?.spellings.get(name)
}

/// The declared type, else the described one.
pub(super) fn wanted_type(source: &Source, name: &str) -> Option<Type> {
    let listed = source.columns.iter().find(|(listed, _)| listed == name).map(|(_, ty)| ty);
    listed.or(stored(source, name).map(|column| &column.ty)).filter(|ty| !ty.is_open()).cloned()
}
