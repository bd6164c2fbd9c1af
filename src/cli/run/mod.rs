//! `mapc run`

mod due;
mod guess;
mod summary;
mod table;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use self::due::Due;
pub use self::table::printable;
use super::database::DatabaseArgs;
use super::fetch::{self, Fetcher, Stop};
use super::fitting::{MachineArgs, ServerArgs};
use super::input::Input;
use super::{Console, Status, shifts};
use crate::catalog::Location;
use crate::diagnostics::{self, Code, Diagnostic, Style};
use crate::engine::run::{self, Place, Summary};
use crate::engine::schedule::Verdict;
use crate::engine::{Error, Result, Session, duckdb, interrupt, remote};
use crate::project::Project;
use crate::text::{Span, Texts};
use crate::types::Engine;

/// Run a file's mappings, on DuckDB or on the database that --db names
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  mapc run shade.map
  mapc run shade.map --param radius=75m -o shade.gpkg
  mapc run shade.map --db postgres://gis@db/city --summary json
  mapc run -e 'match nearest | reduce first name' --base roads.gpkg --with stops.csv")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    database: DatabaseArgs,

    /// Write to this file instead of the mappings' `into`; its extension gives the format
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,

    /// Run only the mappings whose `every=` has passed and whose inputs or text have changed
    #[arg(long)]
    due: bool,

    /// Where --due remembers its runs [default: FILE.state.json]
    #[arg(long, value_name = "PATH", requires = "due")]
    state: Option<PathBuf>,

    /// Use only what has been downloaded before
    #[arg(long)]
    offline: bool,

    #[command(flatten)]
    machine: MachineArgs,

    #[command(flatten)]
    server: ServerArgs,

    /// Report the rows and seconds of each stage, which is then stored and so takes a little longer
    #[arg(long)]
    timings: bool,

    /// How to report the run: as text on stderr, or as one JSON object on stdout
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    summary: SummaryFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum SummaryFormat {
    Text,
    Json,
}

/// What is known of a run, however far it got.
#[derive(Default)]
struct Report {
    engine: Option<Engine>,
    texts: Texts,
    diagnostics: Vec<Diagnostic>,
    summary: Summary,
    verdicts: Vec<Verdict>,
    downloads: remote::Progress,
}

pub fn run(args: Args, console: &Console) -> Result<Status> {
    let start = Instant::now();
    let mut report = Report::default();
    let outcome =
        execute(&args, console, &mut report).map_err(|error| interrupt::check().err().unwrap_or(error));
    let Report { engine, texts, summary, .. } = &report;
    match (args.summary, &outcome, engine) {
        (SummaryFormat::Json, ..) => {
            console.print(format!("{}\n", as_json(&report, &outcome, start.elapsed())))?
        }
        (SummaryFormat::Text, Ok(Status::Success), Some(engine)) => {
            console.print(first_rows(summary))?;
            summary::preamble(&report.verdicts, report.downloads)
                .into_iter()
                .for_each(|line| console.note(line));
            console.note(summary::text(summary, *engine, start.elapsed(), texts));
        }
        _ => {}
    }
    outcome
}

fn execute(args: &Args, console: &Console, report: &mut Report) -> Result<Status> {
    let jobs = args.machine.jobs();
    if args.offline {
        crate::engine::proj::stay_offline();
    }
    let settings = duckdb::Settings {
        memory_limit: args.machine.memory_limit.map(|bytes| format!("{bytes}B")),
        threads: Some(jobs),
        offline: args.offline,
        ..Default::default()
    };
    let mut session = Session::open(args.database.database()?, settings)?;
    let engine = *report.engine.insert(session.engine().unwrap_or(Engine::Duckdb));
    let project = args.input.load(Some(engine), args.output.as_deref(), &session)?;
    report.texts = project.texts.clone();
    let stopper = session.duckdb.stopper();
    interrupt::watch(move || stopper.stop())?;
    let outcome = run_project(project, args, jobs, &mut session, console, report);
    let (diagnostics, status) = match outcome {
        Ok(()) => {
            session.duckdb.close();
            return Ok(Status::Success);
        }
        Err(stop) => stop.diagnosed()?,
    };
    console.diagnostics(&diagnostics, &report.texts);
    report.diagnostics.extend(diagnostics);
    Ok(status)
}

fn run_project(
    mut project: Project,
    args: &Args,
    jobs: usize,
    session: &mut Session,
    console: &Console,
    report: &mut Report,
) -> Result<(), Stop> {
    let mut options = run::options(session, jobs);
    (options.timings, options.memory_limit) = (args.timings, args.machine.memory_limit);
    args.server.apply(&mut options)?;
    let mut due = None;
    if args.due || !fetch::remote_sources(&project).is_empty() {
        fetch::check_beforehand(&project, session)?;
        let mut fetcher = Fetcher::new(&project, args.offline, jobs, progress(console));
        if args.due {
            let file = project.texts.get(project.entry).path.as_ref();
            let state = args.state.clone().or(file.map(|path| path.with_added_extension("state.json")));
            let state = state.ok_or_else(|| Error::system("`--due` needs a file, or `--state PATH`"))?;
            due = Some(Due::decide(&project, &state, &args.database.identity(), &mut fetcher, session)?);
        } else {
            fetcher.fetch(&project, session)?;
        }
        report.downloads = fetcher.progress();
    } else if session.duckdb.settings().database.is_none()
        && let locations = project.locations()
        && locations.iter().any(|location| matches!(location, Location::File(_)))
    {
        // It loads while the files are looked at.
        session.duckdb.start_if_installed();
        if guess::is_spatial(&project, &locations, args.output.as_deref()) {
            session.duckdb.preload_spatial();
        }
    }
    if let Some(due) = &due {
        report.verdicts = due.verdicts.clone();
        let Some(narrowed) = due.narrow(project) else { return Ok(()) };
        project = narrowed;
    }
    let program;
    (program, report.diagnostics) = fetch::check(project, session)?;
    console.diagnostics(&report.diagnostics, &report.texts);
    let progress = progress(console);
    if let Some(server) = &mut session.server {
        let bar = progress.downgrade();
        server.report_progress(Box::new(move |percent| {
            let done = percent.map(|percent| format!("{percent:.0}% ")).unwrap_or_default();
            bar.upgrade().inspect(|bar| bar.set_prefix(done));
        }));
    }
    report.summary = run::run_with(program.clone(), options, session, |step, number, steps| {
        if !step.comment.is_empty() {
            progress.set_message(format!("[{number}/{steps}] {}", table::printable(&step.comment)));
        }
    })?;
    progress.finish_and_clear();
    let mut warnings = shifts::warnings(&report.summary.shifts, &program);
    warnings.extend(report.summary.emptied.iter().map(emptied));
    console.diagnostics(&warnings, &report.texts);
    report.diagnostics.extend(warnings);
    Ok(due.map_or(Ok(()), Due::record)?)
}

fn emptied((span, place): &(Option<Span>, String)) -> Diagnostic {
    let message = format!("{} had rows, and now has none", printable(place));
    Diagnostic::new(Code::OUTPUT_EMPTIED, span.unwrap_or_default(), message)
        .help("if that is a surprise, `mapc preview` shows how many rows leave each stage")
}

/// Draws only on a terminal.
pub(super) fn progress(console: &Console) -> ProgressBar {
    let bar = if console.quiet { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    let style =
        ProgressStyle::with_template("{spinner} {elapsed:>3} {prefix}{wide_msg}").expect("a fixed template");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

fn first_rows(summary: &Summary) -> String {
    let outputs = summary.mappings.iter().flat_map(|mapping| &mapping.outputs);
    let shown: Vec<_> = outputs
        .filter_map(|output| match &output.place {
            Place::Screen(first) => Some((&output.name, table::render(first, output.rows))),
            _ => None,
        })
        .collect();
    match shown.as_slice() {
        [(_, only)] => only.clone(),
        _ => shown
            .iter()
            .map(|(name, rows)| format!("{}:\n{rows}", table::printable(name)))
            .collect::<Vec<_>>()
            .join("\n"),
    }
}

fn as_json(report: &Report, outcome: &Result<Status>, time: Duration) -> Value {
    let first_error =
        || report.diagnostics.iter().find(|found| found.is_error()).map(|found| found.message.clone());
    let (status, error) = match outcome {
        Ok(status) => (*status, first_error()),
        Err(error) => (error.kind.into(), Some(super::secrets::redact(&error.with_causes()))),
    };
    let remote::Progress { files, downloaded, reused, bytes } = report.downloads;
    let verdict = |it: &Verdict| json!({ "name": it.mapping, "runs": it.runs, "reason": it.reason });
    let diagnostics = diagnostics::render(&report.diagnostics, &report.texts, Style::Json);
    json!({
        "ok": status == Status::Success,
        "exit_code": status as u8,
        "error": error,
        "engine": report.engine.map(Engine::name),
        "seconds": summary::seconds(time),
        "mappings": summary::json(&report.summary, &report.texts),
        "datum_shifts": shifts::as_json(&report.summary.shifts),
        "downloads": { "files": files, "downloaded": downloaded, "from_cache": reused, "bytes": bytes },
        "schedule": report.verdicts.iter().map(verdict).collect::<Value>(),
        "diagnostics": serde_json::from_str::<Value>(&diagnostics).ok(),
    })
}
