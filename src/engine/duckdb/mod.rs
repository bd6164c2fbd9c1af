//! DuckDB, as one child process that describing and running share.

pub(crate) mod client;
pub(crate) mod install;
mod process;

pub(crate) use client::{DuckDb, Error, Row};
pub(crate) use install::{VERSION, present, program};

use std::path::PathBuf;

/// How a [`Session`](super::Session) starts DuckDB.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// A `.duckdb` file to use instead of an empty database in memory.
    pub database: Option<PathBuf>,
    pub read_only: bool,
    /// As DuckDB spells it, such as `4GB`. Work beyond it spills to the scratch folder.
    pub memory_limit: Option<String>,
    pub threads: Option<usize>,
    /// Uses DuckDB and its extensions only if they are there already.
    pub offline: bool,
}
