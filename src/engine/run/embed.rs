//! Reads files at compile time, for a script that runs where they cannot be read.

use super::{Failure, Run};
use crate::engine::duckdb::DuckDb;
use crate::engine::{Context, Error, Result, Session, trino};
use crate::sql::postgis::transfer::{self, Reader};
use crate::sql::{Action, Script, Staging};
use crate::types::Engine;

/// The most that one script embeds.
const MAX_MEGABYTES: u64 = 256;

/// The lines of a text `COPY`, or on Trino the statements, for each step that stages a file.
pub fn staged_rows(script: &Script, session: &mut Session) -> Result<Vec<String>, Failure> {
    let mut run = Run::new(session);
    let mut staged: Vec<String> = Vec::new();
    for step in script.steps.iter().filter(|_| script.engine != Engine::Duckdb) {
        if step.on == Engine::Duckdb || matches!(step.action, Action::Stage(_)) {
            run.duckdb.load_spatial()?;
        }
        let done = match &step.action {
            Action::Stage(staging) if script.engine == Engine::Trino => trino::inserts(staging, run.duckdb)
                .map(|inserts| staged.push(inserts.into_iter().map(|insert| insert + ";\n").collect())),
            Action::Stage(staging) => {
                let used = staged.iter().map(|rows| rows.len() as u64).sum();
                lines(staging, used, run.duckdb).map(|rows| staged.push(rows))
            }
            _ if step.on == Engine::Duckdb => run.step(step),
            _ => Ok(()),
        };
        done.map_err(|error| Failure::in_step(error, step, script))?;
    }
    Ok(staged)
}

fn lines(staging: &Staging, bytes_used: u64, duckdb: &mut DuckDb) -> Result<String> {
    let path = duckdb.scratch()?.join("embedded.tsv");
    duckdb.execute(&transfer::export_from_duckdb(staging, Reader::Server, &path))?;
    let unreadable = || "cannot read the rows to embed";
    if bytes_used + path.metadata().context(unreadable)?.len() > MAX_MEGABYTES << 20 {
        return Err(Error::data(format!("a script embeds at most {MAX_MEGABYTES} MB of rows from files"))
            .help("use `mapc run --db`, which has no limit, or load the file into a table"));
    }
    let lines = std::fs::read_to_string(&path).context(unreadable)?;
    // psql would cut the line at it, and read on as if nothing were wrong.
    if lines.contains('\0') {
        return Err(Error::data("this file has a NUL character, which PostgreSQL's text cannot hold"));
    }
    Ok(lines)
}
