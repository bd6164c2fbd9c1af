//! PROJ's own database. DuckDB's spatial extension holds it and has no function that lists its datum
//! shifts, so it is copied out once, into the cache.

use std::io::{self, Write};
use std::path::Path;

use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, params};
use serde::Deserialize;

use super::Result;
use super::facts::{Area, Facts};
use crate::crs::Helmert;
use crate::engine::cache;
use crate::engine::duckdb::{DuckDb, Error, VERSION};

/// As `AUTHORITY:CODE`.
pub type Datum = String;

pub const WGS84: &str = "EPSG:6326";

/// A published way from one datum to another.
#[derive(Clone)]
pub struct Operation {
    pub name: String,
    pub from: Datum,
    pub to: Datum,
    pub accuracy: Option<f64>,
    pub area: Area,
    pub is_epsg: bool,
    pub needs_grid: bool,
    /// `None` for a method that has more to it than these seven numbers.
    pub helmert: Option<Helmert>,
}

pub struct Database(Connection);

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Program { message: format!("cannot read PROJ's database: {error}"), help: None }
    }
}

impl Database {
    pub fn open(duckdb: &mut DuckDb) -> Result<Self> {
        let mut path = cache::folder(&format!("proj-{VERSION}.db"));
        if !path.exists() && copy_out(&path, duckdb).is_err() {
            path = duckdb.scratch()?.join("proj.db");
            if !path.exists() {
                copy_out(&path, duckdb)?;
            }
        }
        Ok(Self(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?))
    }

    pub fn has_crs(&self, authority: &str, code: &str) -> Result<bool> {
        let mut query = self.0.prepare("SELECT 1 FROM crs_view WHERE auth_name = ?1 AND code = ?2")?;
        Ok(query.exists(params![authority, code])?)
    }

    /// The codes of the CRSs that go by this name, the likeliest first.
    pub fn crss_named(&self, name: &str) -> Result<Vec<String>> {
        let mut query = self.0.prepare(
            "SELECT auth_name || ':' || code FROM crs_view
             WHERE type IN ('projected', 'geographic 2D') AND auth_name IN ('EPSG', 'ESRI', 'OGC')
               AND (name = ?1 OR (auth_name, code) IN
                 (SELECT auth_name, code FROM alias_name WHERE alt_name = ?1 AND table_name LIKE '%crs'))
             ORDER BY deprecated, auth_name, code LIMIT 3",
        )?;
        Ok(query.query_map([name], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    /// A datum that differs from another only in its prime meridian is that other one.
    pub fn datum_of(&self, crs: &Facts) -> Result<Option<Datum>> {
        let query = "
            WITH named AS (
              SELECT auth_name, code FROM geodetic_datum
              WHERE name IN (?1, ?1 || ' ensemble') OR (auth_name, code) IN
                (SELECT auth_name, code FROM alias_name WHERE alt_name = ?1 AND table_name = 'geodetic_datum')
              ORDER BY deprecated, name <> ?1, auth_name LIMIT 1)
            SELECT coalesce((
              SELECT b.datum_auth_name || ':' || b.datum_code FROM other_transformation o
              JOIN geodetic_crs a ON (a.auth_name, a.code) = (o.source_crs_auth_name, o.source_crs_code)
              JOIN geodetic_crs b ON (b.auth_name, b.code) = (o.target_crs_auth_name, o.target_crs_code)
              WHERE o.method_code = 9601 AND NOT o.deprecated AND o.auth_name = 'EPSG'
                AND (a.datum_auth_name, a.datum_code) = (named.auth_name, named.code)
              ORDER BY a.name LIKE b.name || ' (%' DESC, o.code), auth_name || ':' || code)
            FROM named";
        Ok(self.0.query_row(query, [&crs.datum_name], |row| row.get(0)).optional()?)
    }

    /// The current operations that start or end at `datum`.
    pub fn operations_at(&self, datum: &str) -> Result<Vec<Operation>> {
        let (authority, code) = datum.split_once(':').unwrap_or_default();
        let unit = |name: &str| {
            format!(
                "(SELECT conv_factor FROM unit_of_measure WHERE (auth_name, code) = ({name}_uom_auth_name, {name}_uom_code))"
            )
        };
        let (length, angle, scale) = (unit("translation"), unit("rotation"), unit("scale_difference"));
        let shared = "auth_name, code, name, method_code, accuracy, deprecated,
            source_crs_auth_name, source_crs_code, target_crs_auth_name, target_crs_code";
        let mut query = self.0.prepare(&format!(
            "WITH own AS MATERIALIZED (SELECT auth_name, code FROM geodetic_crs WHERE (datum_auth_name, datum_code) = (?1, ?2))
             SELECT o.name, a.datum_auth_name || ':' || a.datum_code, b.datum_auth_name || ':' || b.datum_code,
               accuracy, west_lon, south_lat, east_lon, north_lat, o.auth_name = 'EPSG', kind = 'grid_transformation',
               CAST(method_code AS integer), tx, ty, tz, rx, ry, rz, s
             FROM (
               SELECT 'helmert_transformation' AS kind, {shared}, tx * {length} AS tx, ty * {length} AS ty, tz * {length} AS tz,
                 rx * {angle} AS rx, ry * {angle} AS ry, rz * {angle} AS rz, scale_difference * {scale} AS s
               FROM helmert_transformation_table
               UNION ALL SELECT 'grid_transformation', {shared}, 0, 0, 0, 0, 0, 0, 0 FROM grid_transformation) o
             CROSS JOIN geodetic_crs a ON (a.auth_name, a.code) = (source_crs_auth_name, source_crs_code)
             CROSS JOIN geodetic_crs b ON (b.auth_name, b.code) = (target_crs_auth_name, target_crs_code)
             CROSS JOIN usage u ON (object_table_name, object_auth_name, object_code) = (kind, o.auth_name, o.code)
             CROSS JOIN extent e ON (e.auth_name, e.code) = (extent_auth_name, extent_code)
             WHERE NOT o.deprecated AND o.auth_name IN ('EPSG', 'ESRI', 'PROJ') AND west_lon IS NOT NULL
               AND ((source_crs_auth_name, source_crs_code) IN own OR (target_crs_auth_name, target_crs_code) IN own)
               AND NOT EXISTS (SELECT 1 FROM supersession WHERE same_source_target_crs
                 AND (superseded_table_name, superseded_auth_name, superseded_code) = (kind, o.auth_name, o.code)
                 AND replacement_table_name = kind)
             ORDER BY o.name DESC"
        ))?;
        Ok(query.query_map([authority, code], operation)?.collect::<rusqlite::Result<_>>()?)
    }
}

fn operation(row: &Row) -> rusqlite::Result<Operation> {
    // EPSG's methods turn either the position vector or, the other way, the coordinate frame.
    let turn = match row.get::<_, u32>(10)? {
        1031 | 1033 | 1035 | 1037 | 9603 | 9606 => Some(1.0_f64),
        1032 | 1038 | 9607 => Some(-1.0),
        _ => None,
    };
    let number = |at: usize| row.get::<_, Option<f64>>(11 + at).ok().flatten().unwrap_or(0.0);
    let helmert = |turn: f64| {
        let seconds = turn.to_degrees() * 3600.0;
        let units = [1.0, 1.0, 1.0, seconds, seconds, seconds, 1e6];
        Helmert(std::array::from_fn(|at| number(at) * units[at]))
    };
    Ok(Operation {
        name: row.get(0)?,
        from: row.get(1)?,
        to: row.get(2)?,
        accuracy: row.get(3)?,
        area: Area { west: row.get(4)?, south: row.get(5)?, east: row.get(6)?, north: row.get(7)? },
        is_epsg: row.get(8)?,
        needs_grid: row.get(9)?,
        helmert: turn.map(helmert),
    })
}

fn copy_out(path: &Path, duckdb: &mut DuckDb) -> Result<()> {
    /// SQLite's header, for pages of 4,096 bytes. Their number is at byte 28.
    const HEADER: &[u8] = b"SQLite format 3\0\x10\0\x01\x01";
    #[derive(Deserialize)]
    struct Extension {
        install_path: String,
    }
    duckdb.load_spatial()?;
    let query = "SELECT install_path FROM duckdb_extensions() WHERE extension_name = 'spatial'";
    let extension = duckdb.query::<Extension>(query)?.pop().map(|it| it.install_path).unwrap_or_default();
    let bytes = std::fs::read(extension)?;
    let database = || {
        let rest = &bytes[bytes.windows(HEADER.len()).position(|it| it[0] == HEADER[0] && it == HEADER)?..];
        rest.get(..u32::from_be_bytes(rest.get(28..32)?.try_into().ok()?) as usize * 4096)
    };
    let database =
        database().ok_or_else(|| io::Error::other("its spatial extension holds no database of PROJ's"))?;
    Ok(cache::write(path, |out| out.write_all(database))?)
}
