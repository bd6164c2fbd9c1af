//! Asks the PROJ that DuckDB carries what a CRS is, and how to go from one to another. Its answers are
//! kept in the cache, so that DuckDB starts only for a definition that is new.

mod database;
mod facts;
mod shifts;

pub use shifts::{Place, shift_between};

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cache;
use super::duckdb::{self, DuckDb, Error, Settings};
use crate::crs::{Crs, ProjString, authority_and_code};
use crate::sql::quote;
use database::Database;
use facts::Facts;

type Result<T> = std::result::Result<T, Error>;

/// No definition comes near this many bytes.
const LONGEST_DEFINITION: usize = 64 << 10;

static IS_OFFLINE: AtomicBool = AtomicBool::new(false);

/// Keeps [`crs_alone`] from installing DuckDB.
pub fn stay_offline() {
    IS_OFFLINE.store(true, Ordering::Relaxed);
}

/// As [`crs`], for a caller that has no DuckDB. Where none can be had, it knows just the common codes.
pub fn crs_alone(definition: &str) -> Option<Crs> {
    let settings = Settings { offline: IS_OFFLINE.load(Ordering::Relaxed), ..Settings::default() };
    crs(definition, &mut DuckDb::new(settings)).ok()?
}

/// `None` for what is no CRS, or none that has an x and a y on the Earth.
pub fn crs(definition: &str, duckdb: &mut DuckDb) -> Result<Option<Crs>> {
    let definition = definition.trim_start_matches('\u{feff}').trim();
    match authority_and_code(definition) {
        Some((authority, code)) => of_code(&authority, &code, duckdb),
        None if definition.len() <= LONGEST_DEFINITION && definition.contains(['[', '{', '=']) => {
            remembered(&format!("crs {definition}"), || of_definition(definition, None, duckdb))
        }
        None => Ok(None),
    }
}

/// As [`crs`], for a file that records a code beside the definition. That is one more code that it claims.
pub fn crs_beside_code(definition: &str, code: &str, duckdb: &mut DuckDb) -> Result<Option<Crs>> {
    if definition.len() > LONGEST_DEFINITION || !definition.contains('[') {
        return Ok(None);
    }
    remembered(&format!("crs beside {code} {definition}"), || {
        of_definition(definition.trim(), Some(code), duckdb)
    })
}

fn of_code(authority: &str, code: &str, duckdb: &mut DuckDb) -> Result<Option<Crs>> {
    if let Some(crs) = code.parse().ok().filter(|_| authority == "EPSG").and_then(Crs::built_in) {
        return Ok(Some(crs));
    }
    if !Database::open(duckdb)?.has_crs(authority, code)? {
        return Ok(None);
    }
    let facts = Facts::of(&format!("{authority}:{code}"), duckdb)?;
    Ok(facts.and_then(|facts| Some(Crs::coded(authority, code, facts.kind?, ProjString(&facts.proj_string)))))
}

/// A definition is known by the code or the name that it gives itself only if it says what that code says.
fn of_definition(definition: &str, beside: Option<&str>, duckdb: &mut DuckDb) -> Result<Option<Crs>> {
    let Some(facts) = Facts::of(definition, duckdb)? else { return Ok(None) };
    let Some(kind) = facts.kind else { return Ok(None) };
    // Only GDAL reads `+init=`.
    let definition = if definition.contains("+init=") { &facts.wkt } else { definition };
    let title = Some(facts.name.clone()).filter(|name| name != "unknown").or(Some(facts.proj_string.clone()));
    let own = Crs { title, ..Crs::defined(definition.into(), kind, ProjString(&facts.proj_string)) };
    let database = Database::open(duckdb)?;
    let mut codes = Vec::from_iter(facts.code.clone());
    codes.extend(database.crss_named(&facts.name)?);
    // Last, since it may be that of a compound CRS, of which only the horizontal part counts.
    codes.extend(beside.map(str::to_owned));
    for code in codes {
        let Some(coded) = crs(&code, duckdb)? else { continue };
        let Some(official) = Facts::of(&coded.definition, duckdb)? else { continue };
        if !is_equivalent(&facts, &official, &database, duckdb)? {
            continue;
        }
        let usual = ProjString(&official.proj_string);
        let usual =
            usual.to_wgs84().or(usual.value("datum").filter(|it| *it != "NAD27").map(|_| Default::default()));
        // Given only a code, GDAL before version 3 wrote a shift of its own choice beside it.
        let unasked = beside.and_then(|_| coded.customary_shift());
        let adds_nothing = [None, usual, unasked].contains(&facts.stated_shift);
        return Ok(Some(if adds_nothing {
            coded
        } else {
            Crs { epsg: coded.epsg, kind: coded.kind, ..own }
        }));
    }
    Ok(Some(own))
}

/// Whether they have one datum, and give the same coordinates across the official one's area.
fn is_equivalent(own: &Facts, official: &Facts, database: &Database, duckdb: &mut DuckDb) -> Result<bool> {
    let datum = database.datum_of(own)?;
    let has_same_ellipsoid = (0..2).all(|at| (own.ellipsoid[at] - official.ellipsoid[at]).abs() < 0.01);
    if !has_same_ellipsoid || datum.is_some() && datum != database.datum_of(official)? {
        return Ok(false);
    }
    let points = official.area.inner_points().into_iter().map(|(x, y)| format!("ST_Point({x}, {y})"));
    let [own_text, official_text] = [own, official].map(|facts| quote::text(&facts.horizontal));
    let query = format!(
        "SELECT 1 AS differs FROM (SELECT ST_Transform(unnest([{}]), 'EPSG:4326', {official_text}, true) AS p)
         WHERE NOT ST_Distance(p, ST_Transform(p, {official_text}, {own_text}, true)) < {}",
        points.collect::<Vec<_>>().join(", "),
        if official.is_geographic { 1e-7 } else { 0.01 }
    );
    duckdb.load_spatial()?;
    match duckdb.query::<duckdb::Row>(&query) {
        Ok(rows) => Ok(rows.is_empty()),
        // PROJ cannot compute with this projection, so only its code can be compared.
        Err(Error::Statement { .. }) => Ok(own.code == official.code),
        Err(error) => Err(error),
    }
}

/// The answer that PROJ gave before, or the one that it gives now.
fn remembered<T: Serialize + DeserializeOwned>(question: &str, ask: impl FnOnce() -> Result<T>) -> Result<T> {
    let program = std::env::current_exe().map(|path| cache::file_state(&path)).unwrap_or_default();
    let entry = cache::folder("descriptions").join(cache::digest(program + question));
    if let Some(answer) = std::fs::read(&entry).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
        return Ok(answer);
    }
    let answer = ask()?;
    // Without a cache, mapc is only slower.
    let _ = cache::write(&entry, |out| Ok::<_, io::Error>(serde_json::to_writer(out, &answer)?));
    Ok(answer)
}
