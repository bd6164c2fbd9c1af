//! What a run needs of a database server. DuckDB stays beside it, to read and write files.

use super::Result;
use super::duckdb::DuckDb;
use crate::catalog::{Description, TableName, Unreadable};
use crate::sql::publish::Swap;
use crate::sql::{Delivery, Staging};
use crate::types::{Engine, Type};

/// A row's values as text.
pub type Row = Vec<Option<String>>;

/// A result that has reached DuckDB.
pub struct Fetched {
    /// A DuckDB query for its rows, in order.
    pub query: String,
    pub columns: Vec<(String, Type)>,
}

pub trait Server {
    fn engine(&self) -> Engine;

    /// The id that the run's work tables must carry, if the server tidies up by it.
    fn run_id(&self) -> Option<String> {
        None
    }

    /// Fails unless work tables can be made in the schema that the user asked for.
    fn check_work_schema(&self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// Has `report` told what percentage of each statement is done, if the server says.
    fn report_progress(&mut self, _report: Box<dyn Fn(Option<f64>)>) {}

    /// A description for each name, in order. Changes nothing.
    fn describe(&self, names: &[&TableName]) -> Result<Vec<Result<Description, Unreadable>>>;

    /// Respells each target in full as the server knows it, and returns a schema for work tables.
    fn locate(&self, targets: Vec<&mut TableName>) -> Result<Option<String>>;

    /// Starts a run that will write `targets`. If it is never committed, nothing has changed.
    fn begin(&self, targets: &[TableName]) -> Result<()>;

    fn execute(&self, statement: &str) -> Result<()>;

    fn rows(&self, query: &str) -> Result<Vec<Row>>;

    fn stage(&self, staging: &Staging, duckdb: &mut DuckDb) -> Result<()>;

    fn fetch(&self, delivery: &Delivery, duckdb: &mut DuckDb) -> Result<Fetched>;

    /// `swaps` are the plan's, which a server that has transactions has none of.
    fn commit(&self, swaps: &[Swap]) -> Result<()>;
}
