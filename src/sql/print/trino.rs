//! Scripts for the `trino` program.

use super::Printed;
use crate::ir::Target;
use crate::sql::Action;
use crate::sql::publish::{Plan, Remark};
use crate::types::Engine;

const HEADING: &str = "\
-- Run it with: trino --server URL --catalog CATALOG --schema SCHEMA --file SCRIPT
-- It keeps tables named _mapc_work… in that schema. If it fails, drop them before running it again.";

pub fn print(plan: &Plan, staged_rows: &[String], out: &mut Printed) {
    out.line(HEADING);
    let mut staged_rows = staged_rows.iter();
    for step in plan.script.steps.iter().filter(|step| step.on == Engine::Trino) {
        if !matches!(step.action, Action::Tally { .. }) {
            out.comment(&step.comment);
        }
        match &step.action {
            Action::Execute(statement) => out.statement(statement),
            Action::Guard(query) => {
                out.statement(&format!("SELECT fail(problem) FROM (\n{query}\n) AS problems LIMIT 1"))
            }
            Action::Tally { .. } => {}
            Action::Stage(_) => {
                out.line("-- These are the file's rows as they were when this was compiled; compile again when it changes.");
                out.text.extend(staged_rows.next().map(String::as_str));
            }
            Action::Deliver(delivery) => {
                if let Target::File { path, .. } = &delivery.target {
                    let message = format!(
                        "Trino cannot write {}, so this script only selects its rows",
                        path.display()
                    );
                    out.unwritten.push(Remark { span: step.span, message });
                }
                out.statement(&delivery.query);
            }
        }
    }
    for swap in &plan.swaps {
        out.comment(&format!("Publish {}", swap.title));
        swap.statements.iter().for_each(|statement| out.statement(statement));
        out.statement(&format!("DROP TABLE {}", swap.result));
    }
}
