//! The `mapc` command. Each subcommand is a file with its `Args` and its `run`.

mod check;
mod compile;
mod completions;
mod console;
pub mod crash;
mod database;
mod explain;
mod failure;
mod fetch;
mod fitting;
mod fmt;
mod init;
pub mod input;
mod lsp;
mod man;
mod migrate;
mod plan;
mod preview;
mod run;
mod schema;
mod secrets;
mod shifts;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

pub use console::Console;

use crate::engine::{ErrorKind, Result};

/// Checks, compiles and runs .map files: spatial enrichment for PostGIS and DuckDB
#[derive(Debug, Parser)]
#[command(name = "mapc", version, max_term_width = 110)]
#[command(after_help = "Examples:
  mapc init town                                  make a project that runs at once
  mapc check shade.map                            report every mistake
  mapc preview shade.map                          see its matches on a map
  mapc plan shade.map                             see how it would run
  mapc run shade.map -o shade.gpkg                run it on DuckDB
  mapc run shade.map --db postgres://gis@db/city  run it on PostGIS
  mapc compile shade.map --target postgis         print a script for psql

Exit status: 0 success, 1 the input has errors, 2 bad usage or a failure of the file system, network
or database, 130 interrupted.")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    console: Console,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Init(init::Args),
    Check(check::Args),
    Preview(preview::Args),
    Plan(plan::Args),
    Run(run::Args),
    Compile(compile::Args),
    Schema(schema::Args),
    Migrate(migrate::Args),
    Explain(explain::Args),
    Fmt(fmt::Args),
    Lsp(lsp::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    fn run(self, console: &Console) -> Result<Status> {
        match self {
            Self::Check(args) => check::run(args, console),
            Self::Init(args) => init::run(args, console),
            Self::Preview(args) => preview::run(args, console),
            Self::Plan(args) => plan::run(args, console),
            Self::Run(args) => run::run(args, console),
            Self::Compile(args) => compile::run(args, console),
            Self::Schema(args) => schema::run(args, console),
            Self::Migrate(args) => migrate::run(args, console),
            Self::Explain(args) => explain::run(args, console),
            Self::Fmt(args) => fmt::run(args, console),
            Self::Lsp(args) => lsp::run(args),
            Self::Completions(args) => completions::run(args, console),
            Self::Man(args) => man::run(args, console),
        }
    }
}

/// How a command ended, once it has said why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success = 0,
    /// The input has errors.
    Errors = 1,
    /// Bad usage, or the file system, network or database failed.
    Failed = 2,
    /// What shells report for Ctrl-C.
    Interrupted = 130,
}

impl From<ErrorKind> for Status {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Data => Self::Errors,
            ErrorKind::System | ErrorKind::Statement => Self::Failed,
            ErrorKind::Interrupted => Self::Interrupted,
        }
    }
}

pub fn main() -> ExitCode {
    let matches = Cli::command().color(console::color_asked_for()).try_get_matches();
    let parsed = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    secrets::hide_from_process_list();
    let Cli { command, console } = match parsed {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() && secrets::are_present() => {
            eprint!("{}", secrets::redact(&usage.to_string()));
            return ExitCode::from(Status::Failed as u8);
        }
        Err(usage) => usage.exit(),
    };
    let status = match command {
        // An editor keeps a log of its own, and the server goes on after a fault.
        Command::Lsp(_) => command.run(&console),
        _ => crash::reported(|| command.run(&console)),
    }
    .unwrap_or_else(|error| {
        console.failure(&error);
        error.kind.into()
    });
    ExitCode::from(status as u8)
}
