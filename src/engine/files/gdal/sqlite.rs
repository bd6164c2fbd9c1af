//! GeoPackage and SpatiaLite. SQLite itself says whether they are whole, and has their latest edits.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags};

use super::gather::SmallFile;
use super::{Layer, RecordedCrs};
use crate::catalog::{Format, SQLITE_LOGS, StoredColumn};
use crate::engine::files::listing::with_suffix;
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::relation::shape;
use crate::engine::files::settings::ReadSettings;
use crate::engine::files::{Examined, Examiner};
use crate::sql::quote;
use crate::types::Type;

/// GeoPackage has a reader of its own, which needs no trial on an ordinary table.
pub fn geopackage(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let (mut layer, database) = open(path, "GPKG", examiner)?;
    let recorded = layer.header.feature_count;
    inspect(&mut layer, &database)?;
    let query = "SELECT 1 FROM gpkg_extensions WHERE table_name = ? AND extension_name LIKE 'gpkg_geom_%'";
    let has_curves =
        database.prepare(query).and_then(|mut query| query.exists([&layer.header.name])) == Ok(true);
    match has_curves || recorded != layer.header.feature_count || !layer.misfits.is_empty() {
        true => layer.tried(examiner),
        false => Ok(layer.unchanged()),
    }
}

pub fn spatialite(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let (mut layer, database) = open(path, "SQLite", examiner)?;
    inspect(&mut layer, &database)?;
    layer.tried(examiner)
}

/// A GeoPackage that is whole and closed, and whose layer is a table that it lists.
pub fn small(path: &Path, settings: &ReadSettings) -> Option<SmallFile> {
    if !logs_in_use(&fs::canonicalize(path).ok()?).is_empty() {
        return None;
    }
    let database = connect(path).ok()?;
    let layer = only_table(&database, settings).ok()??;
    let rows = count(&database, &layer).ok().filter(|rows| *rows >= 0)?;
    Some(SmallFile {
        path: path.to_owned(),
        format: Format::GeoPackage,
        options: Vec::new(),
        rows,
        geometries: geometries(&database, &layer).ok(),
        schema: schema(&database, &layer)?,
        layer,
        charset: None,
    })
}

fn geometries(database: &Connection, table: &str) -> rusqlite::Result<i64> {
    let query = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ? COLLATE NOCASE";
    let column: String = database.query_row(query, [table], |row| row.get(0))?;
    let query = format!("SELECT count({}) FROM {}", quote::name(&column), quote::name(table));
    database.query_row(&query, [], |row| row.get(0))
}

/// Whether GDAL reads every value of the file as it is, given that its columns are those of `model`.
pub fn fits(file: &SmallFile, model: &Layer) -> bool {
    connect(&file.path).is_ok_and(|database| meets_none(&misfit_conditions(model), &file.layer, &database))
}

/// The table that GDAL is sure to choose.
fn only_table(database: &Connection, settings: &ReadSettings) -> rusqlite::Result<Option<String>> {
    let mut query = database.prepare(
        "SELECT name, type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%' AND name IN
           (SELECT table_name FROM gpkg_contents WHERE data_type IN ('features', 'attributes'))
         FROM sqlite_master WHERE type IN ('table', 'view') AND name <> 'layer_styles'
           AND (name IN (SELECT table_name FROM gpkg_contents)
             OR name NOT GLOB 'gpkg_*' AND name NOT GLOB 'rtree_*' AND name NOT GLOB 'sqlite_*')",
    )?;
    let mut tables: Vec<(String, bool)> =
        query.query_map([], |row| row.try_into())?.collect::<rusqlite::Result<_>>()?;
    tables.retain(|(name, _)| settings.allows_layer(name));
    Ok(tables.pop().filter(|(_, is_listed)| *is_listed && tables.is_empty()).map(|(name, _)| name))
}

/// See [`SmallFile::schema`].
fn schema(database: &Connection, table: &str) -> Option<String> {
    let rows = |query: &str| -> Option<Vec<Vec<Value>>> {
        let mut query = database.prepare(query).ok()?;
        let width = query.column_count();
        let rows = query.query_map([table], |row| (0..width).map(|at| row.get(at)).collect()).ok()?;
        rows.collect::<rusqlite::Result<_>>().ok()
    };
    let mark: i32 = database.pragma_query_value(None, "application_id", |row| row.get(0)).ok()?;
    let mut columns = rows("SELECT type, name, pk, hidden FROM pragma_table_xinfo(?)")?;
    let mut geometry = rows(
        "SELECT geometry_type_name, column_name, s.* FROM gpkg_geometry_columns
         LEFT JOIN gpkg_spatial_ref_sys AS s USING (srs_id) WHERE table_name = ? COLLATE NOCASE",
    );
    // Writers fit the width of text, and the choice of single or multi-geometry, to each file's rows.
    for row in columns.iter_mut().chain(geometry.iter_mut().flatten()) {
        if let Value::Text(ty) = &mut row[0] {
            let plain = if ty.starts_with("TEXT(") { "TEXT" } else { ty.as_str() };
            *ty = shape(plain).map_or(plain.to_owned(), |shape| format!("{shape:?}"));
        }
    }
    let notes =
        rows("SELECT column_name, mime_type, constraint_name FROM gpkg_data_columns WHERE table_name = ?");
    let kind = rows("SELECT data_type FROM gpkg_contents WHERE table_name = ?");
    mark.to_be_bytes().starts_with(b"GP").then(|| format!("{kind:?} {columns:?} {geometry:?} {notes:?}"))
}

/// Counts the layer's rows, and finds the values that GDAL would round, cut or drop: SQLite lets any
/// column hold anything.
fn inspect(layer: &mut Layer, database: &Connection) -> Result<()> {
    layer.header.feature_count = count(database, &layer.header.name)?;
    let table = quote::name(&layer.header.name);
    let conditions = misfit_conditions(layer);
    if meets_none(&conditions, &layer.header.name, database) {
        return Ok(());
    }
    for (position, condition) in conditions {
        let value = quote::name(&layer.columns[position].name);
        let texts = |number: &str| -> rusqlite::Result<Vec<(String, String)>> {
            let query = format!("SELECT t.{number} || '', {value} || '' FROM {table} AS t WHERE {condition}");
            database.prepare(&query)?.query_map([], |row| row.try_into())?.collect()
        };
        let texts =
            texts(&quote::name(&layer.columns[0].name)).or_else(|_| texts("rowid")).unwrap_or_default();
        if texts.is_empty() {
            continue;
        }
        if layer.columns[position].ty.is_number() {
            layer.columns[position].ty = Type::Text;
            layer.untyped.push(position);
        }
        layer.misfits.push((position, texts));
    }
    Ok(())
}

/// By the column's position.
fn misfit_conditions(layer: &Layer) -> Vec<(usize, String)> {
    let misfit = |(position, column)| Some((position, is_misfit(column, &layer.driver)?));
    layer.columns.iter().enumerate().skip(1).filter_map(misfit).collect()
}

fn meets_none(conditions: &[(usize, String)], table: &str, database: &Connection) -> bool {
    let any: String = conditions.iter().map(|(_, condition)| format!(" OR {condition}")).collect();
    let query = format!("SELECT 1 FROM {} WHERE 0{any}", quote::name(table));
    database.prepare(&query).and_then(|mut query| query.exists([])) == Ok(false)
}

/// A condition in SQLite's SQL.
fn is_misfit(column: &StoredColumn, driver: &str) -> Option<String> {
    let value = quote::name(&column.name);
    // Only SpatiaLite's driver takes a number for a time.
    let kinds = if driver == "GPKG" { "'text', 'integer', 'real'" } else { "'text'" };
    let is_not_whole = format!("typeof({value}) IN ('text', 'real')");
    Some(match (&column.ty, column.stored_as.as_str()) {
        (Type::Date | Type::Timestamp, _) => format!(
            "(typeof({value}) IN ({kinds}) AND (julianday({value}) IS NULL OR {value} NOT GLOB '????-*' \
             OR {value} GLOB '*.[0-9][0-9][0-9][0-9]*'))"
        ),
        (Type::Int, "SMALLINT") => {
            format!("({is_not_whole} OR {value} NOT BETWEEN {} AND {})", i16::MIN, i16::MAX)
        }
        (Type::Int, "INTEGER") => {
            format!("({is_not_whole} OR {value} NOT BETWEEN {} AND {})", i32::MIN, i32::MAX)
        }
        (Type::Int, _) => is_not_whole,
        (Type::Float, _) => format!("typeof({value}) = 'text'"),
        _ => return None,
    })
}

fn open(path: &Path, driver: &str, examiner: &mut Examiner) -> Result<(Layer, Connection)> {
    let path = with_logs_applied(path, examiner)?;
    let layer = Layer::chosen(&path, driver, examiner)?;
    Ok((layer, connect(&path)?))
}

/// That of the table's geometry. Which column holds it depends on the format's version.
pub(super) fn recorded_crs(path: &Path, driver: &str, table: &str) -> Option<RecordedCrs> {
    let database = connect(path).ok()?;
    let (definitions, code, from) = match driver {
        "GPKG" => (
            ["definition_12_063", "definition"],
            "organization || ':' || organization_coordsys_id",
            "gpkg_geometry_columns JOIN gpkg_spatial_ref_sys USING (srs_id) WHERE table_name",
        ),
        _ => (
            ["srtext", "srs_wkt"],
            "auth_name || ':' || auth_srid",
            "geometry_columns JOIN spatial_ref_sys USING (srid) WHERE f_table_name",
        ),
    };
    let held_in = |column: &str| {
        let query = format!("SELECT {column}, coalesce({code}, '') FROM {from} = ? COLLATE NOCASE");
        let read = |row: &rusqlite::Row| Ok(RecordedCrs { definition: row.get(0)?, code: row.get(1)? });
        let mut query = database.prepare(&query).ok()?;
        let mut all = query.query_map([table], read).ok()?.collect::<rusqlite::Result<Vec<_>>>().ok()?;
        // Of several geometries with different CRSs, only GDAL knows which comes first.
        all.dedup_by(|a, b| a.definition == b.definition);
        all.pop().filter(|only| all.is_empty() && only.definition.contains('['))
    };
    definitions.into_iter().find_map(held_in)
}

fn connect(path: &Path) -> Result<Connection> {
    // An ordinary reader would leave files of its own beside this one.
    let address = url::Url::from_file_path(std::path::absolute(path)?).expect("the path is absolute");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("{address}?immutable=1"), flags).map_err(damaged)
}

fn logs_in_use(original: &Path) -> Vec<&'static str> {
    let is_in_use = |log: &&str| with_suffix(original, log).metadata().is_ok_and(|log| log.len() > 0);
    SQLITE_LOGS.into_iter().filter(is_in_use).collect()
}

/// While a program has the file open, its saved edits lie in a log that DuckDB does not look at.
fn with_logs_applied(path: &Path, examiner: &mut Examiner) -> Result<PathBuf> {
    let original = fs::canonicalize(path)?;
    let logs = logs_in_use(&original);
    if logs.is_empty() {
        return Ok(path.to_owned());
    }
    let name = path.file_name().unwrap_or_default();
    let folder = examiner.copies.write_folder(|folder| {
        let state = || crate::engine::files::memory::state_of(std::slice::from_ref(&original));
        let (before, copy) = (state(), folder.join(name));
        for suffix in logs.into_iter().chain([""]) {
            let mut part = fs::File::open(with_suffix(&original, suffix))?;
            std::io::copy(&mut part, &mut fs::File::create(with_suffix(&copy, suffix))?)?;
        }
        if state() != before {
            return Err(
                Problem::new("another program is writing to it").help("try again when that has finished")
            );
        }
        Connection::open(copy)
            .and_then(|copy| copy.pragma_update(None, "journal_mode", "DELETE"))
            .map_err(damaged)
    })?;
    Ok(folder.join(name))
}

/// The rows of a table whose every page is in order, or of a view. Negative if only GDAL can count them.
fn count(database: &Connection, table: &str) -> Result<i64> {
    let counted = || -> rusqlite::Result<_> {
        let mut check = database.prepare(&format!("PRAGMA quick_check({})", quote::text(table)))?;
        // It also reports values that break a constraint, which can still be read.
        let faults =
            check.query_map([], |row| row.get::<_, String>(0))?.collect::<rusqlite::Result<Vec<_>>>()?;
        let rows =
            database
                .query_row(&format!("SELECT count(*) FROM {}", quote::name(table)), [], |row| row.get(0))?;
        Ok((rows, faults.iter().any(|fault| fault.starts_with("***"))))
    };
    match counted() {
        Ok((rows, false)) => Ok(rows),
        Ok(_) => Err(damaged(format!("pages of `{table}` are missing or out of place"))),
        Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseCorrupt) => {
            Err(damaged(error))
        }
        // A view or a constraint may call functions that only GDAL has.
        Err(_) => Ok(-1),
    }
}

fn damaged(cause: impl std::fmt::Display) -> Problem {
    Problem::new(format!("it is damaged or incomplete: {cause}"))
}
