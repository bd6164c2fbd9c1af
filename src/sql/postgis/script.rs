//! Scripts for `psql`.

use super::{Postgis, transaction, transfer};
use crate::catalog::{FORMULA_STARTS, Format};
use crate::ir::Target;
use crate::sql::print::{Printed, STAGED};
use crate::sql::publish::formulas::{HARMLESS, defused};
use crate::sql::publish::{Job, create_work_table, work_table};
use crate::sql::tree::Syntax;
use crate::sql::{Action, Delivery, Options, Step, quote};
use crate::types::{Engine, Type};

/// A file is written under this name, and renamed after the commit. The shell gets the path from the
/// environment, so no path is ever read as a command.
const PART: &str = r#""$MAPC_FILE.part$PPID""#;

pub fn print(job: &Job, options: &Options, staged_rows: &[String], out: &mut Printed) {
    out.line("-- Run it with: psql DATABASE -X -f SCRIPT\n\\set ON_ERROR_STOP on\n\\set QUIET on\n\\encoding UTF8\n");
    out.statement(&transaction::begin_on_postgis(&job.tables));
    let mut staged_rows = staged_rows.iter();
    let mut files = Vec::new();
    let is_printed = |step: &&Step| step.on == Engine::Postgis || matches!(step.action, Action::Stage(_));
    for step in job.script.steps.iter().filter(is_printed) {
        out.heading(step);
        match &step.action {
            Action::Execute(statement) => out.statement(statement),
            Action::Guard(query) => out.statement(&quote::do_block(&format!(
                "DECLARE\n  hit record;\nBEGIN\n  FOR hit IN SELECT problem FROM (\n{query}\n  ) AS problems LIMIT 1 LOOP\n    \
                 RAISE data_exception USING MESSAGE = hit.problem;\n  END LOOP;\nEND"
            ))),
            Action::Tally { .. } => {}
            Action::Stage(staging) => {
                out.line(STAGED);
                out.statement(&transfer::copy_from_stdin(staging));
                out.text.extend(staged_rows.next().map(String::as_str));
                out.line("\\.");
            }
            Action::Deliver(delivery) => match (&delivery.target, file_rows(delivery)) {
                (Target::File { path, .. }, Some((query, copy_options))) => {
                    let table = work_table(&format!("file_{}", files.len() + 1), options);
                    out.statement(&create_work_table(&table, &query, options));
                    let choose_file =
                        format!("\\setenv MAPC_FILE {}", quote::psql_argument(&path.to_string_lossy()));
                    files.push((path, choose_file, table, copy_options));
                }
                _ => out.cannot_write(step, "psql", delivery),
            },
        }
    }
    for (path, choose_file, table, copy_options) in &files {
        out.comment(&format!("Write {} under another name", path.display()));
        // Starting from a copy keeps the old file's owner and permissions.
        let copy = format!(r#"{{ test ! -f "$MAPC_FILE" || cp -p -- "$MAPC_FILE" {PART}; }}"#);
        let program = format!(r#"mkdir -p -- "$(dirname -- "$MAPC_FILE")" && {copy} && cat > {PART}"#);
        out.line(&format!("{choose_file}\n\\copy {table} TO PROGRAM '{program}' ({copy_options})"));
        out.statement(&format!("DROP TABLE {table}"));
    }
    out.statement("\nCOMMIT");
    for (path, choose_file, ..) in &files {
        out.comment(&format!("Put {} in place", path.display()));
        out.line(&format!(
            "{choose_file}\n\\copy (SELECT WHERE false) TO PROGRAM 'mv -f -- {PART} \"$MAPC_FILE\"'"
        ));
    }
}

/// A query and `COPY` options that give the delivery's file, if `psql` can write its format.
fn file_rows(delivery: &Delivery) -> Option<(String, &'static str)> {
    let Target::File { format, .. } = delivery.target else { return None };
    let select = |value: fn(&str, &Type) -> String, heading: fn(&str) -> String| {
        let Some(columns) = &delivery.columns else { return Some(delivery.query.clone()) };
        let item = |(index, (name, ty)): (usize, &(String, Type))| {
            let heading =
                Some(heading(name)).filter(|heading| heading.len() <= quote::MAX_POSTGRES_NAME_BYTES)?;
            Some(format!("{} AS {}", value(&format!("c{index}"), ty), quote::name(&heading)))
        };
        let items: Vec<_> = columns.iter().enumerate().map(item).collect::<Option<_>>()?;
        Some(format!(
            "SELECT {}\nFROM {}",
            items.join(",\n  "),
            quote::numbered(&delivery.query, columns.len())
        ))
    };
    let heading =
        |name: &str| if name.starts_with(FORMULA_STARTS) { format!("'{name}") } else { name.into() };
    match format {
        Format::Csv => Some((select(spreadsheet_value, heading)?, "FORMAT csv, HEADER")),
        Format::Tsv => Some((select(spreadsheet_value, heading)?, r"FORMAT csv, HEADER, DELIMITER E'\t'")),
        // JSON holds no raw control characters, so with these for quote and delimiter it is written as it is.
        Format::JsonLines => Some((
            format!("SELECT row_to_json(line.*) FROM (\n{}\n) AS line", select(json_value, str::to_owned)?),
            r"FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02'",
        )),
        _ => None,
    }
}

fn json_value(value: &str, ty: &Type) -> String {
    match ty {
        Type::Geometry => format!("ST_AsText({value}, 17)"),
        Type::Float => format!("CASE WHEN abs({value}) < 'Infinity' THEN {value} END"),
        _ => value.into(),
    }
}

fn spreadsheet_value(value: &str, ty: &Type) -> String {
    match ty {
        Type::Text => Postgis.print(&defused(value, format!("{value} !~ '^({HARMLESS})$'"))),
        Type::Bool => format!("{value}::text"),
        Type::List(_) => format!("to_json({value})"),
        Type::Geometry => json_value(value, ty),
        _ => value.into(),
    }
}
