//! Scripts for the `duckdb` program.

use std::path::Path;

use super::write::FileRows;
use crate::ir::Target;
use crate::sql::print::Printed;
use crate::sql::publish::{Job, Remark, create_work_table, work_table};
use crate::sql::{Action, Options, quote};

pub fn print(job: &Job, options: &Options, out: &mut Printed) {
    let database = if job.tables.is_empty() { "" } else { "DATABASE.duckdb " };
    out.line(&format!("-- Run it with: duckdb {database}< SCRIPT\n.bail on"));
    let steps = &job.script.steps;
    if steps.iter().any(|step| matches!(&step.action, Action::Deliver(to) if to.target == Target::Screen)) {
        out.line(".maxrows -1");
    }
    if job.script.needs_spatial {
        out.statement("INSTALL spatial;\nLOAD spatial");
    }
    let last_delivery =
        steps.iter().rposition(|step| matches!(step.action, Action::Deliver(_) | Action::Guard(_)));
    let (mut paths, mut deferred) = (Vec::new(), Vec::new());
    for (index, step) in steps.iter().enumerate() {
        out.heading(step);
        match &step.action {
            Action::Execute(statement) => out.statement(statement),
            Action::Guard(query) => {
                out.statement(&format!(
                    "SET VARIABLE checked = (SELECT error(problem) FROM (\n{query}\n) LIMIT 1)"
                ));
            }
            Action::Tally { .. } | Action::Stage(_) => {}
            Action::Deliver(delivery) => match FileRows::of(delivery) {
                None => out.statement(&delivery.query),
                Some((rows, path)) if paths.contains(&path) => {
                    let message = format!(
                        "DuckDB writes one layer to a file, so this script only selects `{}`",
                        rows.layer
                    );
                    out.unwritten.push(Remark { span: step.span, message });
                    out.statement(&delivery.query);
                }
                Some((rows, path)) if Some(index) == last_delivery && job.tables.is_empty() => {
                    write(rows, path, out)
                }
                Some((rows, path)) => {
                    let table = work_table(&format!("file_{}", paths.len() + 1), options);
                    out.statement(&create_work_table(&table, &delivery.query, options));
                    paths.push(path);
                    deferred.push((rows, path, table));
                }
            },
        }
    }
    for (rows, path, table) in deferred {
        out.comment(&format!("Write {}", path.display()));
        write(FileRows { query: &format!("FROM {table}"), ..rows }, path, out);
        out.statement(&format!("DROP TABLE {table}"));
    }
    if job.needs_commit {
        out.statement("\nCOMMIT");
    }
    out.text = quote::duckdb_input(&out.text);
}

fn write(rows: FileRows, path: &Path, out: &mut Printed) {
    // A partitioned copy of no rows makes a folder, which nothing else in DuckDB does.
    let folders = path.ancestors().skip(1).filter(|folder| folder.file_name().is_some());
    let folders: Vec<_> = folders.take(if path.is_absolute() { 1 } else { usize::MAX }).collect();
    for folder in folders.into_iter().rev() {
        let folder = quote::text(&folder.to_string_lossy());
        out.line(&format!(
            "COPY (SELECT 0 AS a, 0 AS b LIMIT 0) TO {folder} (PARTITION_BY a, APPEND); -- makes the folder"
        ));
    }
    rows.script_statements(path).iter().for_each(|statement| out.statement(statement));
}
