//! A lowered program: what `mapc run` executes and `mapc compile` prints.

use crate::crs::Crs;
use crate::ir::Target;
use crate::text::Span;
use crate::types::{Engine, Type};

/// Its steps run in order; on a server, inside one transaction that whoever runs or prints the
/// script opens and commits.
#[derive(Clone, Debug)]
pub struct Script {
    pub engine: Engine,
    pub steps: Vec<Step>,
    /// Whether DuckDB must load `spatial` first.
    pub needs_spatial: bool,
    /// For each source that is checked as its rows pass to some later step: how a failure's message starts, and
    /// what it points at.
    pub passing_checks: Vec<(String, Span)>,
}

/// One piece of work in a script.
#[derive(Clone, Debug)]
pub struct Step {
    /// One short line, for the printed script and for progress. May hold users' names.
    pub comment: String,
    /// The script's engine, or DuckDB for a step that reads a file on a server's behalf.
    pub on: Engine,
    /// What an error here points at.
    pub span: Option<Span>,
    pub(crate) action: Action,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a script has few steps")]
pub enum Action {
    /// One statement, without its semicolon.
    Execute(String),
    /// A query for one text column, `problem`. A row is a mistake in the data, and stops the run.
    /// What follows a line break in it is shown as help.
    Guard(String),
    /// A query for one row: a bigint `n`, and for lost casts a text `sample`.
    Tally {
        mapping: String,
        tally: Tally,
        query: String,
    },
    /// Copies the rows of a DuckDB query into a table that an earlier step made on the server.
    Stage(Staging),
    Deliver(Delivery),
}

/// What a run counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Tally {
    RowsIn,
    /// Rows that the match at the step's span found no candidate for.
    Unmatched {
        /// `kept`, `dropped` or `rejected`.
        fate: &'static str,
    },
    Repaired {
        source: String,
    },
    /// The rows that leave the stage at the step's span, or that were read of a `source`.
    Stage {
        source: Option<String>,
    },
    /// Values that the `try_cast` at the step's span turned to NULL.
    LostInCast,
    /// Gives a row if a table that exists is about to be left with none. `old_rows` is a query for those it has.
    Emptying {
        table: String,
        old_rows: String,
    },
    /// Rows for a table, which `publish` counts.
    Published {
        output: String,
        table: String,
    },
}

#[derive(Clone, Debug)]
pub struct Staging {
    pub query: String,
    /// Quoted.
    pub table: String,
    /// The query's columns and the table's, in order. The table's types are the dialect's.
    pub columns: Vec<(String, Type)>,
    /// The SRID to give geometry.
    pub srid: u32,
}

/// Rows to publish. No target may change until every step has succeeded.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub mapping: String,
    /// The mapping's name, or that of its rejects.
    pub output: String,
    /// A `SELECT` of the final columns in the final order, for the step's engine. Geometry is in
    /// `crs`: with that SRID on PostGIS, as plain `GEOMETRY` on DuckDB, as WKB on Trino.
    pub query: String,
    /// Whether the query only picks columns from a work table, and so is not worth storing again.
    pub is_stored: bool,
    /// `None` where some columns were not visible.
    pub columns: Option<Vec<(String, Type)>>,
    pub crs: Option<Crs>,
    /// The columns whose edges are great circles.
    pub spherical: Vec<String>,
    /// The DuckDB macro that brings geometry into `crs`, after an engine that cannot reproject.
    pub reprojection: Option<String>,
    pub target: Target,
}

impl Delivery {
    pub fn is_of_rejects(&self) -> bool {
        self.output != self.mapping
    }
}
