//! Describes sources, runs scripts and publishes their output: the only code that touches a
//! database or the network.

pub(crate) mod cache;
pub mod duckdb;
mod error;
pub(crate) mod files;
pub(crate) mod interrupt;
pub(crate) mod postgres;
pub(crate) mod proj;
pub(crate) mod remote;
pub mod run;
pub(crate) mod schedule;
pub(crate) mod schema_file;
pub(crate) mod scratch;
pub(crate) mod server;
mod session;
mod table_names;
pub(crate) mod trino;

pub(crate) use error::Context;
pub use error::{Error, ErrorKind, Result};
pub(crate) use server::Server;
pub use session::{Database, Session};
