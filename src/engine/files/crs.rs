//! The CRS that a file records.

use crate::crs::Crs;
use crate::engine::duckdb::{DuckDb, Error};

/// `definition` is the fullest that the file has: WKT, PROJJSON, a URN or a code.
pub fn recorded(definition: &str, duckdb: &mut DuckDb) -> Result<Option<Crs>, Error> {
    crate::engine::proj::crs(definition, duckdb)
}
