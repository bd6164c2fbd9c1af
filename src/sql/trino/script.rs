//! Scripts for the `trino` program.

use crate::sql::Action;
use crate::sql::print::{Printed, STAGED};
use crate::sql::publish::Job;
use crate::types::Engine;

const HEADING: &str = "\
-- Run it with: trino --server URL --catalog CATALOG --schema SCHEMA --file SCRIPT
-- It keeps tables named _mapc_work… in that schema. If it fails, drop them before running it again.";

pub fn print(job: &Job, staged_rows: &[String], out: &mut Printed) {
    out.line(HEADING);
    let mut staged_rows = staged_rows.iter();
    for step in job.script.steps.iter().filter(|step| step.on == Engine::Trino) {
        out.heading(step);
        match &step.action {
            Action::Execute(statement) => out.statement(statement),
            Action::Guard(query) => {
                out.statement(&format!("SELECT fail(problem) FROM (\n{query}\n) AS problems LIMIT 1"))
            }
            Action::Tally { .. } => {}
            Action::Stage(_) => {
                out.line(STAGED);
                out.text.extend(staged_rows.next().map(String::as_str));
            }
            Action::Deliver(delivery) => out.cannot_write(step, "Trino", delivery),
        }
    }
    for swap in &job.swaps {
        out.comment(&format!("Publish {}", swap.title));
        swap.statements.iter().for_each(|statement| out.statement(statement));
        out.statement(&format!("DROP TABLE {}", swap.result));
    }
}
