//! All that differs between engines. Each engine's folder implements it, with a file for each part.

use super::duckdb::Duckdb;
use super::expr::Expressions;
use super::lower::Lower;
use super::postgis::Postgis;
use super::publish::Publishing;
use super::read::Reading;
use super::tree::Syntax;
use super::trino::Trino;
use crate::types::Engine;

pub trait Dialect: Syntax + Reading + Expressions + Lower + Publishing {
    fn engine(&self) -> Engine;
}

/// Reads and writes the files of every run, whichever engine runs the mapping.
pub const FILES: &dyn Dialect = &Duckdb;

pub fn dialect(engine: Engine) -> &'static dyn Dialect {
    match engine {
        Engine::Duckdb => &Duckdb,
        Engine::Postgis => &Postgis,
        Engine::Trino => &Trino,
    }
}
