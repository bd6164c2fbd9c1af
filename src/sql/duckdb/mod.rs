//! SQL that only DuckDB needs.

mod area;
mod expressions;
pub mod import;
mod interpolation;
mod lowering;
mod publish;
pub mod read;
mod routines;
mod script;
mod search;
mod syntax;
pub mod write;

use super::Dialect;
use crate::types::Engine;

pub struct Duckdb;

impl Dialect for Duckdb {
    fn engine(&self) -> Engine {
        Engine::Duckdb
    }
}
