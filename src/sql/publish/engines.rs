//! What each engine decides about work tables, results and scripts.

use super::{Job, Publication, Steps, Swap};
use crate::catalog::TableName;
use crate::sql::print::Printed;
use crate::sql::tree::{Sql, Syntax, sql};
use crate::sql::{Action, Options};
use crate::types::Type;

pub trait WorkTables: Syntax {
    /// The qualified name for one of the script's own tables or routines. `name` starts with `_`.
    fn work_name(&self, name: &str, options: &Options) -> Sql;

    /// The words before a new work table's name.
    fn create_table(&self, options: &Options) -> Sql;
}

pub trait Publishing: WorkTables {
    /// Guards that need no result. An error says why the target cannot be written at all.
    fn check_target(&self, publication: &Publication, inputs: &[&TableName]) -> Result<Steps, String>;

    /// The statements that make the publication's `result`, and that drop it.
    fn gather_result(&self, publication: &Publication) -> [String; 2] {
        publication.stored(&publication.delivery.query)
    }

    /// What guards and writes the target, and what must wait until after the last step.
    fn write_target(&self, publication: &Publication) -> (Steps, Option<Swap>);

    /// Whether a step opens the transaction, as late as it can.
    fn begins_late(&self) -> bool {
        false
    }

    /// For the end of a script, which took `read` for the table `written`.
    fn check_alias(&self, _read: &TableName, _written: &TableName) -> Option<(String, Action)> {
        None
    }

    /// A query for each column's `name`, `stored_as` and `fallback`, with the table's `remark` and `indexes`.
    /// An engine that looks as it writes has none.
    fn existing_columns(&self, table: &TableName) -> Option<String>;

    /// Whether a target can be read, unless a look beforehand has found it missing.
    fn is_readable(&self, _table: &TableName) -> Sql {
        sql!("true")
    }

    /// A time in UTC, or a list of them, as `zoned`.
    fn with_utc_zone(&self, value: &Sql, zoned: &Type) -> Sql {
        value.cast(zoned)
    }

    /// Whether zones and structs survive the way to a Parquet file.
    fn delivers_rich_types(&self) -> bool {
        true
    }

    /// JSON that is to reach a Parquet file as `structure`.
    fn delivered_struct(&self, json: &Sql, _structure: &Type) -> Sql {
        json.clone()
    }

    /// A delivery's geometry column, as spatial functions take it.
    fn delivered_shape(&self, column: Sql) -> Sql {
        column
    }

    /// All of a standalone script but its first line.
    fn print_script(&self, job: &Job, options: &Options, staged_rows: &[String], out: &mut Printed);
}
