//! `mapc plan`

use super::database::DatabaseArgs;
use super::fetch::{self, Stop};
use super::fitting::{MachineArgs, ServerArgs};
use super::input::Input;
use super::run::printable;
use super::{Console, Status};
use crate::engine::{Result, run};
use crate::sql::Options;
use crate::types::Engine;

/// Say what a run would read, which strategy each match would take, and why
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  mapc plan shade.map
  mapc plan shade.map --db postgres://gis@db/city    with the tables' sizes and indexes")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    /// The engine to plan for [default: that of --db, else duckdb]
    #[arg(short, long, value_name = "ENGINE", value_parser = super::input::engine_parser())]
    target: Option<Engine>,

    #[command(flatten)]
    database: DatabaseArgs,

    #[command(flatten)]
    machine: MachineArgs,

    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, console: &Console) -> Result<Status> {
    let engine = args.database.engine_for(args.target)?;
    let mut session = args.database.read_only_session()?;
    let project = args.input.load(Some(engine), None, &session)?;
    let texts = project.texts.clone();
    let mut options = Options {
        engine,
        memory_limit: args.machine.memory_limit,
        ..run::options(&session, args.machine.jobs())
    };
    args.server.apply(&mut options)?;
    let explained = fetch::check(project, &mut session).and_then(|(mut program, diagnostics)| {
        console.diagnostics(&diagnostics, &texts);
        run::fit(&mut program, &mut options, &mut session).map_err(Stop::from)?;
        Ok(options.plan(&program).explain(&texts))
    });
    match explained {
        Ok(lines) => {
            let heading = format!("{}, on {}", args.input.name(), engine.title());
            console.print(
                [heading].iter().chain(&lines).map(|line| printable(line) + "\n").collect::<String>(),
            )?;
            Ok(Status::Success)
        }
        Err(stop) => {
            let (diagnostics, status) = stop.diagnosed()?;
            console.diagnostics(&diagnostics, &texts);
            Ok(status)
        }
    }
}
