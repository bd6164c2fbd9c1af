//! A program to a script, in one call.

use crate::ir::Program;
use crate::sql::print::{self, Printed};
use crate::sql::publish::{self, Remark};
use crate::sql::{self, Action, Options};

/// A standalone script for `psql`, `duckdb` or `trino`, made with no database. `title` names it in its
/// first line. The program must have been checked with the engine of `options` as its target.
///
/// It is [`sql::lower`], [`sql::publish::plan`] and [`sql::print::script`] in turn.
///
/// # Errors
///
/// If a destination cannot be written, or if a server would need the rows of a file, which this does not read.
pub fn compile(program: &Program, options: &Options, title: &str) -> Result<Printed, Remark> {
    let script = sql::lower(program, options);
    if let Some(step) = script.steps.iter().find(|step| matches!(step.action, Action::Stage(_))) {
        let message = format!(
            "{} cannot read this file; load it into a table, run the program, or use `mapc compile`",
            options.engine.title()
        );
        return Err(Remark { span: step.span, message });
    }
    let job = publish::plan(script, program, options, None)?;
    Ok(print::script(&job, options, title, &[]))
}
