//! Describes sources, runs scripts and publishes their output: the only code that touches a
//! database or the network.

pub mod cache;
pub mod duckdb;
mod error;
pub mod files;
pub mod interrupt;
pub mod postgres;
pub mod proj;
pub mod remote;
pub mod run;
pub mod schedule;
pub mod schema_file;
pub mod scratch;
mod server;
mod session;
mod table_names;
pub mod trino;

pub use error::{Context, Error, ErrorKind, Result};
pub use server::Server;
pub use session::{Database, Session};
