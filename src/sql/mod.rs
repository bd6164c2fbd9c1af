//! IR to a script of SQL statements.

pub mod carried;
pub mod expr;
mod lower;
pub mod print;
pub mod publish;
pub mod quote;
pub mod read;
mod script;
pub mod transaction;
pub mod transfer;
pub mod trino;
pub mod write;

pub use lower::{crs_pairs, is_indexed, is_points, lower, may_be_invalid};
pub use script::*;

use crate::crs::DatumShift;
use crate::types::Engine;

/// What the lowering may use of the place where the script will run.
#[derive(Clone, Debug)]
pub struct Options {
    pub engine: Engine,
    /// Also count rows for the summary.
    pub tally: bool,
    /// A PostgreSQL schema for work tables, which parallel workers can then read. Without one they
    /// are temporary tables. Either way they never outlive the script's transaction.
    /// On Trino, `CATALOG.SCHEMA` for the partitionings of spatial joins alone.
    pub work_schema: Option<String>,
    /// Makes the names of work tables in `work_schema` unique to one run.
    pub run_id: Option<String>,
    /// How many processes a PostgreSQL query may use; `None` leaves the server's setting.
    pub jobs: Option<usize>,
    /// The sources whose shapes are likely to have hundreds of vertices.
    pub detailed_sources: Vec<String>,
    /// The tables with shapes that a match cannot take as they stand: broken ones, or longitudes beyond ±180.
    pub unsound_sources: Vec<String>,
    /// The datum shifts to use. Between other CRSs, each engine's PROJ chooses.
    pub shifts: Vec<DatumShift>,
    /// The SRIDs that the server is known to have, beyond the common ones.
    pub rare_srids: Vec<u32>,
}

impl Options {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            tally: false,
            work_schema: None,
            run_id: None,
            jobs: None,
            detailed_sources: Vec::new(),
            unsound_sources: Vec::new(),
            shifts: Vec::new(),
            rare_srids: Vec::new(),
        }
    }
}
