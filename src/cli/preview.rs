//! `mapc preview`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::database::DatabaseArgs;
use super::fetch::{self, Fetcher, Stop};
use super::input::Input;
use super::run::{printable, progress};
use super::{Console, Status};
use crate::engine::{Context, Error, Result, Session, interrupt, run};
use crate::preview::{Page, Plan};
use crate::project::{Project, write_file};
use crate::types::Engine;

/// Show the rows, their candidates and their matches on a map, in one page that works offline
///
/// None of the file's own outputs is written, and none of its raw statements is run.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  mapc preview shade.map                            writes shade.preview.html
  mapc preview shade.map --param radius=75m -o wide.html
  mapc preview shade.map --db postgres://gis@db/city --rows 500")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    database: DatabaseArgs,

    /// The page to write [default: FILE's name with .preview.html, in the current folder]
    #[arg(short, long, value_name = "PATH", value_parser = html_path)]
    output: Option<PathBuf>,

    /// Of a larger base, match this many rows, each against all the candidates
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    rows: u64,
}

/// No source or output ends so, and none can be overwritten by a slip.
fn html_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_html = [".html", ".htm"].iter().any(|end| text.to_lowercase().ends_with(end));
    is_html.then(|| text.into()).ok_or("a preview is a page, so its name ends in .html")
}

pub fn run(args: Args, console: &Console) -> Result<Status> {
    let mut session = args.database.read_only_session()?;
    let project = args.input.load(Some(session.engine().unwrap_or(Engine::Duckdb)), None, &session)?;
    let stopper = session.duckdb.stopper();
    interrupt::watch(move || stopper.stop())?;
    let Err(stop) = write_page(&project, &args, &mut session, console) else { return Ok(Status::Success) };
    let (diagnostics, status) = stop.diagnosed()?;
    console.diagnostics(&diagnostics, &project.texts);
    Ok(status)
}

fn write_page(project: &Project, args: &Args, session: &mut Session, console: &Console) -> Result<(), Stop> {
    let jobs = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    if !fetch::remote_sources(project).is_empty() {
        fetch::check_beforehand(project, session)?;
        Fetcher::new(project, false, jobs, progress(console)).fetch(project, session)?;
    }
    let (original, diagnostics) = fetch::check(project.clone(), session)?;
    console.diagnostics(&diagnostics, &project.texts);

    let scratch = session.duckdb.scratch().map_err(Error::from)?.join("preview");
    let plan = Plan::of(&original, args.rows, &scratch);
    if plan.is_empty() {
        let error = Error::data("no mapping here has rows to show");
        return Err(error.help("a preview never runs raw statements").into());
    }
    let bar = progress(console);
    let summary = run::run(plan.program.clone(), session, jobs, |_, number, steps| {
        bar.set_message(format!("[{number}/{steps}] Prepare the preview"));
    })?;
    drop(bar);

    let engine = session.engine().unwrap_or(Engine::Duckdb);
    let page = Page { engine, project, original: &original, plan: &plan, summary: &summary };
    let html = page.html().context(|| "cannot read the rows of the preview")?;
    let stem = project.texts.get(project.entry).path.as_deref().and_then(Path::file_stem);
    let own = stem.map_or("preview.html".into(), |stem| Path::new(stem).with_added_extension("preview.html"));
    let path = args.output.as_ref().unwrap_or(&own);
    write_file(path, &html).context(|| format!("could not write {}", path.display()))?;
    page.outline().iter().for_each(|line| console.note(printable(line)));
    console.note(format!("wrote {}; open it in a browser", path.display()));
    Ok(())
}
