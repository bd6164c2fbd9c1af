//! `mapc compile`

use std::path::PathBuf;

use super::database::DatabaseArgs;
use super::fetch::{self, Fetcher};
use super::fitting::ServerArgs;
use super::input::Input;
use super::{Console, Status, failure};
use crate::diagnostics::{Code, Diagnostic};
use crate::engine::{Result, Session, run};
use crate::sql::{Options, print, quote};
use crate::types::Engine;

/// Print a standalone SQL script, for psql, duckdb or trino
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  mapc compile shade.map | duckdb
  mapc compile shade.map --target postgis > shade.sql && psql city -f shade.sql
  mapc compile shade.map --db postgres://gis@db/city    fitted to the tables' columns and indexes")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    /// The engine to write SQL for [default: that of --db, else duckdb]
    #[arg(short, long, value_name = "ENGINE", value_parser = super::input::engine_parser())]
    target: Option<Engine>,

    #[command(flatten)]
    database: DatabaseArgs,

    #[command(flatten)]
    server: ServerArgs,

    /// Have the script write to this file instead of the mappings' `into`
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,

    /// First download the remote sources, which the script then reads from the cache
    #[arg(long)]
    download: bool,
}

pub fn run(args: Args, console: &Console) -> Result<Status> {
    let engine = args.database.engine_for(args.target)?;
    let mut session = args.database.read_only_session()?;
    let project = args.input.load(Some(engine), args.output.as_deref(), &session)?;
    let texts = project.texts.clone();
    let download = |session: &mut Session| {
        fetch::check_beforehand(&project, session)?;
        Fetcher::new(&project, false, 1, super::run::progress(console)).fetch(&project, session)
    };
    let downloaded = if args.download { download(&mut session) } else { Ok(()) };
    let program = match downloaded.and_then(|()| fetch::check(project, &mut session)) {
        Ok((program, diagnostics)) => {
            console.diagnostics(&diagnostics, &texts);
            program
        }
        Err(stop) => {
            let (diagnostics, status) = stop.diagnosed()?;
            console.diagnostics(&diagnostics, &texts);
            return Ok(status);
        }
    };
    let expected = fetch::expected_files(&program, engine)?;

    let mut options = Options::new(engine);
    args.server.apply(&mut options)?;
    let printed = run::job(program.clone(), &mut options, &mut session).and_then(|plan| {
        let staged_rows = run::staged_rows(&plan.script, &mut session)?;
        Ok(print::script(&plan, &options, &args.input.name(), &staged_rows))
    });
    let (diagnostics, status) = match printed {
        Ok(printed) => {
            let shifts = super::shifts::lines(&options.shifts);
            let heading: String =
                expected.iter().chain(&shifts).map(|line| quote::comment(line) + "\n").collect();
            console.print(heading + &printed.text)?;
            expected.iter().take(10).for_each(|line| console.note(line));
            let warn = |remark: crate::sql::publish::Remark| {
                let warning = Diagnostic::new(
                    Code::NOT_WRITTEN_BY_SCRIPT,
                    remark.span.unwrap_or_default(),
                    remark.message,
                );
                warning.help("`mapc run` writes it")
            };
            let mut warnings = super::shifts::warnings(&options.shifts, &program);
            warnings.extend(printed.unwritten.into_iter().map(warn));
            (warnings, Status::Success)
        }
        Err(stopped) => failure::diagnose(stopped).map(|(diagnostic, status)| (vec![diagnostic], status))?,
    };
    console.diagnostics(&diagnostics, &texts);
    Ok(status)
}
