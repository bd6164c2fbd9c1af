//! GeoPackage and SpatiaLite. SQLite itself says whether they are whole, and has their latest edits.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

use super::Layer;
use crate::catalog::SQLITE_LOGS;
use crate::engine::files::listing::with_suffix;
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::{Examined, Examiner};
use crate::sql::quote;

/// GeoPackage has a reader of its own, which needs no trial on an ordinary table.
pub fn geopackage(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let (mut layer, database) = open(path, "GPKG", examiner)?;
    let recorded = layer.header.feature_count;
    inspect(&mut layer, &database)?;
    let query = "SELECT 1 FROM gpkg_extensions WHERE table_name = ? AND extension_name LIKE 'gpkg_geom_%'";
    let has_curves =
        database.prepare(query).and_then(|mut query| query.exists([&layer.header.name])) == Ok(true);
    match has_curves || recorded != layer.header.feature_count || !layer.unusual_times.is_empty() {
        true => layer.tried(examiner),
        false => Ok(layer.unchanged()),
    }
}

pub fn spatialite(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let (mut layer, database) = open(path, "SQLite", examiner)?;
    inspect(&mut layer, &database)?;
    layer.tried(examiner)
}

/// Counts the layer's rows, and finds its times that are finer than milliseconds, or no times at all.
fn inspect(layer: &mut Layer, database: &Connection) -> Result<()> {
    layer.header.feature_count = count(database, &layer.header.name)?;
    // Only SpatiaLite's driver takes a number for a time.
    let kinds = if layer.driver == "GPKG" { "'text', 'integer', 'real'" } else { "'text'" };
    let unusual = |position: usize| {
        let (table, time) = (quote::name(&layer.header.name), quote::name(&layer.columns[position].name));
        let texts = |number: String| -> rusqlite::Result<Vec<(String, String)>> {
            let mut query = database.prepare(&format!(
                "SELECT t.{number} || '', t.{time} || '' FROM {table} AS t WHERE typeof({time}) IN ({kinds})
                 AND (julianday({time}) IS NULL OR {time} NOT GLOB '????-*' OR {time} GLOB '*.[0-9][0-9][0-9][0-9]*')"
            ))?;
            query.query_map([], |row| row.try_into())?.collect()
        };
        let texts = texts(quote::name(&layer.columns[0].name)).or_else(|_| texts("rowid".into())).ok()?;
        (!texts.is_empty()).then_some((position, texts))
    };
    layer.unusual_times = layer.times().filter_map(unusual).collect();
    Ok(())
}

fn open(path: &Path, driver: &str, examiner: &mut Examiner) -> Result<(Layer, Connection)> {
    let path = with_logs_applied(path, examiner)?;
    let layer = Layer::chosen(&path, driver, examiner)?;
    // An ordinary reader would leave files of its own beside this one.
    let address = url::Url::from_file_path(std::path::absolute(&path)?).expect("the path is absolute");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Ok((layer, Connection::open_with_flags(format!("{address}?immutable=1"), flags).map_err(damaged)?))
}

/// While a program has the file open, its saved edits lie in a log that DuckDB does not look at.
fn with_logs_applied(path: &Path, examiner: &mut Examiner) -> Result<PathBuf> {
    let original = fs::canonicalize(path)?;
    let is_in_use = |log: &&str| with_suffix(&original, log).metadata().is_ok_and(|log| log.len() > 0);
    let logs: Vec<_> = SQLITE_LOGS.into_iter().filter(is_in_use).collect();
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
