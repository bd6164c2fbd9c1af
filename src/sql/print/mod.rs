//! A plan as a standalone script for `psql`, `duckdb` or `trino`. It stops at the first error, and writes
//! files only once every result is known.

mod duckdb;
mod psql;
mod trino;

use super::publish::{Plan, Remark};
use super::{Options, quote};
use crate::types::Engine;

pub struct Printed {
    pub text: String,
    /// Destinations that the script cannot write. It selects their rows instead.
    pub unwritten: Vec<Remark>,
}

/// `title` names what was compiled. `staged_rows` has what goes into the script for each step that
/// stages a file, in order.
pub fn script(plan: &Plan, options: &Options, title: &str, staged_rows: &[String]) -> Printed {
    let mut printed = Printed { text: String::new(), unwritten: Vec::new() };
    let version = env!("CARGO_PKG_VERSION");
    printed.line(&quote::comment(&format!(
        "{title}, compiled for {} by mapc {version}",
        options.engine.title()
    )));
    match options.engine {
        Engine::Duckdb => duckdb::print(plan, options, &mut printed),
        Engine::Postgis => psql::print(plan, options, staged_rows, &mut printed),
        Engine::Trino => trino::print(plan, staged_rows, &mut printed),
    }
    printed
}

impl Printed {
    fn line(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }

    /// Starts a paragraph, unless there is nothing to say.
    fn comment(&mut self, comment: &str) {
        if !comment.is_empty() {
            self.line(&format!("\n{}", quote::comment(comment)));
        }
    }

    fn statement(&mut self, statement: &str) {
        let statement = statement.trim_end();
        let may_end_in_comment = statement.lines().last().is_some_and(|line| line.contains("--"));
        self.text.extend([statement, if may_end_in_comment { "\n;\n" } else { ";\n" }]);
    }
}
