//! A plan to a script of SQL statements.

pub(crate) mod carried;
mod dialect;
pub(crate) mod duckdb;
mod expr;
mod lower;
pub(crate) mod postgis;
pub mod print;
pub mod publish;
pub(crate) mod quote;
pub(crate) mod read;
pub(crate) mod script;
pub(crate) mod tree;
pub(crate) mod trino;

pub(crate) use dialect::{Dialect, FILES, dialect};
pub(crate) use script::{Action, Delivery, Staging};
pub use script::{Script, Step, Tally};

use crate::crs::{Crs, DatumShift};
use crate::ir::Program;
use crate::plan::{self, Plan, Settings, Statistics, Tuning};
use crate::types::Engine;

/// Plans the outputs that have a destination and all that they need, and lowers them.
pub fn lower(program: &Program, options: &Options) -> Script {
    lower_with_crs_pairs(&options.plan(program), options).0
}

/// The script, and each pair of CRSs that it reprojects between.
pub(crate) fn lower_with_crs_pairs(plan: &Plan, options: &Options) -> (Script, Vec<(Crs, Crs)>) {
    let lowering = lower::Lowering::of(plan, options);
    let streamed = plan.scans.iter().filter(|scan| scan.access == plan::Access::Streamed);
    let passing_checks = streamed.map(|scan| (lower::problem_in(scan.source), scan.source.span)).collect();
    (
        Script {
            engine: options.engine,
            steps: lowering.steps,
            needs_spatial: plan.is_spatial(),
            passing_checks,
        },
        lowering.crs_pairs,
    )
}

/// What the plan and the lowering may use of the place where the script will run.
#[derive(Clone, Debug)]
pub struct Options {
    pub engine: Engine,
    /// Also count rows for the summary.
    pub tally: bool,
    /// Also store and count the rows of each stage.
    pub timings: bool,
    /// A PostgreSQL schema for work tables, which parallel workers can then read. Without one they
    /// are temporary tables. Either way they never outlive the script's transaction.
    /// On Trino, `CATALOG.SCHEMA` for the partitionings of spatial joins alone.
    pub work_schema: Option<String>,
    /// Makes the names of work tables in `work_schema` unique to one run.
    pub run_id: Option<String>,
    /// How many processes a PostgreSQL query may use; `None` leaves the server's setting.
    pub jobs: Option<usize>,
    /// In bytes.
    pub memory_limit: Option<u64>,
    /// PostgreSQL settings for the script's transaction, in place of mapc's own.
    pub settings: Vec<(String, String)>,
    pub statistics: Statistics,
    pub tuning: Tuning,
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
            timings: false,
            work_schema: None,
            run_id: None,
            jobs: None,
            memory_limit: None,
            settings: Vec::new(),
            statistics: Statistics::new(),
            tuning: Tuning::default(),
            shifts: Vec::new(),
            rare_srids: Vec::new(),
        }
    }

    pub fn plan<'a>(&'a self, program: &'a Program) -> Plan<'a> {
        let settings = Settings {
            can: dialect(self.engine).capabilities(),
            tuning: &self.tuning,
            jobs: self.jobs,
            shares_work_tables: self.work_schema.is_some(),
            memory_limit: self.memory_limit,
            times_stages: self.timings,
        };
        plan::plan(program, &self.statistics, settings)
    }
}
