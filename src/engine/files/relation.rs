//! Describes tables and Parquet, which DuckDB reads with its own types.

use std::path::Path;

use serde::Deserialize;

use super::problem::{Problem, Result};
use super::{Examined, Examiner, FoundColumn};
use crate::catalog::{Description, GeometryFacts, Reader, Shape, StoredColumn, TableName};
use crate::diagnostics::closest;
use crate::engine::duckdb::{self, DuckDb};
use crate::engine::proj;
use crate::sql::duckdb::read;
use crate::sql::quote;
use crate::types::{Type, same_name};

type Answer<T> = std::result::Result<T, duckdb::Error>;

/// A column as DuckDB describes it.
#[derive(Deserialize)]
pub struct Described {
    pub column_name: String,
    pub column_type: String,
    key: Option<String>,
}

impl Described {
    pub fn all(from: &str, duckdb: &mut DuckDb) -> Answer<Vec<Self>> {
        duckdb.query(&format!("DESCRIBE SELECT * FROM {from}"))
    }

    pub fn is_geometry(&self) -> bool {
        language_type(&self.column_type) == Type::Geometry
    }

    /// The CRS in a geometry's type, which is only a code if DuckDB recognised it.
    pub fn crs(&self) -> Option<String> {
        Some(self.column_type.strip_prefix("GEOMETRY('")?.strip_suffix("')")?.replace("''", "'"))
    }

    /// `definition` is the CRS of a geometry column.
    pub fn stored(self, definition: Option<&str>, duckdb: &mut DuckDb) -> Answer<StoredColumn> {
        let stored_as = if self.crs().is_some() { "GEOMETRY(crs)".into() } else { self.column_type.clone() };
        let (name, ty) = (self.column_name, language_type(&self.column_type));
        let mut geometry = (ty == Type::Geometry).then(GeometryFacts::default);
        if let Some((facts, definition)) = geometry.as_mut().zip(definition) {
            facts.crs = proj::crs(definition, duckdb)?;
        }
        Ok(StoredColumn { name, ty, stored_as, geometry })
    }
}

/// The columns of a `FROM` item, and those of its primary key.
pub fn columns(from: &str, duckdb: &mut DuckDb) -> Answer<(Vec<StoredColumn>, Vec<String>)> {
    let described = Described::all(from, duckdb)?;
    let key = described.iter().filter(|column| column.key.as_deref() == Some("PRI"));
    let key = key.map(|column| column.column_name.clone()).collect();
    let stored = |column: Described| {
        let definition = column.crs();
        column.stored(definition.as_deref(), duckdb)
    };
    Ok((described.into_iter().map(stored).collect::<Answer<_>>()?, key))
}

/// The rows of a `FROM` item.
pub fn count(from: &str, duckdb: &mut DuckDb) -> Answer<i64> {
    #[derive(Deserialize)]
    struct Count {
        rows: i64,
    }
    let counts: Vec<Count> = duckdb.query(&format!("SELECT count(*) AS rows FROM {from}"))?;
    Ok(counts.iter().map(|count| count.rows).sum())
}

fn language_type(name: &str) -> Type {
    if let Some((element, _)) = name.strip_suffix(']').and_then(|open| open.rsplit_once('[')) {
        return match language_type(element) {
            Type::Json => Type::Json,
            Type::Other(_) | Type::Geometry => Type::Other(name.into()),
            element => Type::list(element),
        };
    }
    let (head, arguments) = name.split_once('(').unwrap_or((name, ""));
    match head {
        "BOOLEAN" => Type::Bool,
        "FLOAT" | "DOUBLE" => Type::Float,
        "VARCHAR" | "ENUM" => Type::Text,
        "DATE" => Type::Date,
        "UUID" => Type::Uuid,
        "JSON" | "STRUCT" | "MAP" | "VARIANT" => Type::Json,
        "GEOMETRY" => Type::Geometry,
        "DECIMAL" => {
            match arguments.trim_end_matches(')').split_once(',').map(|(p, s)| (p.parse(), s.parse())) {
                Some((Ok(precision), Ok(scale))) => Type::Decimal { precision, scale },
                _ => Type::Other(name.into()),
            }
        }
        "UBIGINT" => Type::Decimal { precision: 20, scale: 0 },
        _ if head.ends_with("INT") || head.ends_with("INTEGER") => Type::Int,
        _ if head.starts_with("TIMESTAMP") => Type::Timestamp,
        _ => Type::Other(name.into()),
    }
}

pub fn examined(path: &Path, reader: Reader, columns: Vec<StoredColumn>, rows: Option<u64>) -> Examined {
    let columns = columns.into_iter().map(|stored| FoundColumn { stored, text: None }).collect();
    Examined::new(path, reader, columns, rows)
}

/// Reads the names that GDAL, GeoJSON and GeoParquet have for a kind of geometry.
pub fn shape(name: &str) -> Option<Shape> {
    let name = name.to_lowercase();
    match name {
        _ if name.contains("point") => {
            Some(if name.contains("multi") { Shape::Points } else { Shape::Point })
        }
        _ if name.contains("line") => Some(Shape::Lines),
        _ if name.contains("polygon") => Some(Shape::Polygons),
        _ => None,
    }
}

pub fn common_shape<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<Shape> {
    names.into_iter().map(shape).reduce(|a, b| match (a?, b?) {
        (a, b) if a == b => Some(a),
        (Shape::Point | Shape::Points, Shape::Point | Shape::Points) => Some(Shape::Points),
        _ => None,
    })?
}

#[derive(Deserialize)]
struct Table {
    schema: String,
    name: String,
    rows: Option<u64>,
    is_plain: bool,
}

fn tables(database: &str, duckdb: &mut DuckDb) -> Result<Vec<Table>> {
    Ok(duckdb.query(&format!(
        "SELECT schema_name AS schema, table_name AS name, estimated_size AS rows, true AS is_plain
         FROM duckdb_tables() WHERE database_name = {database} UNION ALL
         SELECT schema_name, view_name, NULL, false FROM duckdb_views() WHERE database_name = {database} AND NOT internal
         ORDER BY ALL"
    ))?)
}

impl Table {
    fn label(&self) -> String {
        if self.schema == "main" { self.name.clone() } else { format!("{}.{}", self.schema, self.name) }
    }

    fn is_called(&self, name: &str) -> bool {
        same_name(&self.label(), name) || same_name(&format!("{}.{}", self.schema, self.name), name)
    }

    fn path(&self) -> TableName {
        TableName(vec![self.schema.clone(), self.name.clone()])
    }
}

pub fn table(name: &TableName, duckdb: &mut DuckDb) -> Result<Description> {
    let (written, tables) = (name.0.join("."), tables("current_database()", duckdb)?);
    let Some(table) = tables.iter().find(|table| table.is_called(&written)) else {
        let labels: Vec<_> = tables.iter().map(Table::label).collect();
        let problem = Problem::new(format!("the database has no table `{written}`"));
        return Err(match closest(&written, labels.iter().map(String::as_str)) {
            Some(similar) => problem.help(format!("did you mean `{similar}`?")),
            None => problem,
        });
    };
    let from = quote::table(&table.path());
    // A view or a generated column may call on the extension, whatever it gives.
    if !table.is_plain
        || !Described::all(&from, duckdb).is_ok_and(|all| !all.iter().any(Described::is_geometry))
    {
        duckdb.load_spatial()?;
    }
    let (columns, primary_key) = columns(&from, duckdb)?;
    let (rows, is_plain_table) = (table.rows, table.is_plain);
    Ok(Description {
        columns,
        primary_key,
        rows,
        table: Some(table.path()),
        is_plain_table,
        ..Description::default()
    })
}

pub fn database_file(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let (attach, database) = read::attach(path);
    let duckdb = &mut *examiner.duckdb;
    // Its views, indexes and log may all call on the extension.
    duckdb.load_spatial()?;
    duckdb.execute(&attach)?;
    let mut look = || {
        let tables = tables(&quote::text(&database), duckdb)?;
        let table = choose(&tables, examiner.settings.layer.as_deref(), Table::label, Table::is_called)?;
        let from = format!("{}.{}", quote::name(&database), quote::table(&table.path()));
        let (columns, _) = columns(&from, duckdb)?;
        // The catalog's estimate includes deleted rows.
        let rows = if table.is_plain { count(&from, duckdb)?.try_into().ok() } else { None };
        Ok(examined(path, Reader::Duckdb(table.path()), columns, rows))
    };
    let found = look();
    // An editor's long session must not keep others from writing to the file.
    duckdb.execute(&format!("DETACH {}", quote::name(&database)))?;
    found
}

/// The one that `layer=` names, or the only one.
pub fn choose<'a, T>(
    layers: &'a [T],
    wanted: Option<&str>,
    label: impl Fn(&T) -> String,
    is_called: impl Fn(&T, &str) -> bool,
) -> Result<&'a T> {
    let chosen = match (wanted.filter(|wanted| *wanted != "*"), layers) {
        (None, [only]) => Some(only),
        (None, _) => None,
        (Some(wanted), _) => layers.iter().find(|layer| is_called(layer, wanted)),
    };
    let labels: Vec<_> = layers.iter().map(label).collect();
    chosen.ok_or_else(|| Problem::no_layer(wanted, &labels.iter().map(String::as_str).collect::<Vec<_>>()))
}
