//! A job as a standalone script for `psql`, `duckdb` or `trino`. It stops at the first error, and writes
//! files only once every result is known.

use super::publish::{Job, Remark};
use super::{Action, Delivery, Options, Step, dialect, quote};
use crate::ir::Target;

pub(super) const STAGED: &str =
    "-- These are the file's rows as they were when this was compiled; compile again when it changes.";

/// A script as text.
pub struct Printed {
    pub text: String,
    /// Destinations that the script cannot write. It selects their rows instead.
    pub unwritten: Vec<Remark>,
}

/// Prints a job. `title` names what was compiled. `staged_rows` has what goes into the script for each step that
/// stages a file, in order.
pub fn script(job: &Job, options: &Options, title: &str, staged_rows: &[String]) -> Printed {
    let mut printed = Printed { text: String::new(), unwritten: Vec::new() };
    let version = env!("CARGO_PKG_VERSION");
    printed.line(&quote::comment(&format!(
        "{title}, compiled for {} by mapc {version}",
        options.engine.title()
    )));
    dialect(options.engine).print_script(job, options, staged_rows, &mut printed);
    printed
}

impl Printed {
    pub(super) fn line(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }

    /// Starts a step, unless it only counts.
    pub(super) fn heading(&mut self, step: &Step) {
        self.comment(if matches!(step.action, Action::Tally { .. }) { "" } else { &step.comment });
    }

    /// Starts a paragraph, unless there is nothing to say.
    pub(super) fn comment(&mut self, comment: &str) {
        if !comment.is_empty() {
            self.line(&format!("\n{}", quote::comment(comment)));
        }
    }

    /// Gives up a destination, and selects its rows instead.
    pub(super) fn cannot_write(&mut self, step: &Step, program: &str, delivery: &Delivery) {
        if let Target::File { path, .. } = &delivery.target {
            let message =
                format!("{program} cannot write {}, so this script only selects its rows", path.display());
            self.unwritten.push(Remark { span: step.span, message });
        }
        self.statement(&delivery.query);
    }

    pub(super) fn statement(&mut self, statement: &str) {
        let statement = statement.trim_end();
        let may_end_in_comment = statement.lines().last().is_some_and(|line| line.contains("--"));
        self.text.extend([statement, if may_end_in_comment { "\n;\n" } else { ";\n" }]);
    }
}
