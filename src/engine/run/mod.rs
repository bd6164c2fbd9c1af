//! Runs a program. Tables are committed, and files put in place, only after its last step.

mod embed;
mod summary;
mod survey;

pub(crate) use embed::staged_rows;
pub use summary::*;

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use serde_json::Value;

use super::duckdb::DuckDb;
use super::files::FileOutputs;
use super::server::{Fetched, Row};
use super::{Error, Result, Server, Session, interrupt};
use crate::catalog::Location;
use crate::ir::{Lineage, Program, Target};
use crate::sql::duckdb::write::FileRows;
use crate::sql::publish::{self, Existing, ExistingTable, Job};
use crate::sql::{self, Action, Delivery, Options, Script, Step, Tally};
use crate::text::Span;
use crate::types::Engine;

/// How many rows are shown of a result with no destination.
const SHOWN_ROWS: usize = 20;

/// An error, with the text that led to it where that is known.
#[derive(Debug)]
pub struct Failure {
    pub error: Box<Error>,
    pub span: Option<Span>,
    /// The comment of the step that failed.
    pub during: Option<String>,
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        // An engine that was stopped fails in its own words.
        let error = interrupt::check().err().unwrap_or_else(|| error.into());
        Self { error: Box::new(error), span: None, during: None }
    }
}

impl Failure {
    fn at(error: Error, span: Option<Span>) -> Self {
        Self { span, ..error.into() }
    }

    fn in_step(error: Error, step: &Step, script: &Script) -> Self {
        if let Some((_, span)) =
            script.passing_checks.iter().find(|(start, _)| error.message.starts_with(start))
        {
            return Self::at(error, Some(*span));
        }
        Self {
            during: Some(step.comment.clone()).filter(|comment| !comment.is_empty()),
            ..Self::at(error, step.span)
        }
    }
}

/// Fits `program` and `options` to the session's database, if it has one, and to the data.
pub(crate) fn fit(
    program: &mut Program,
    options: &mut Options,
    session: &mut Session,
) -> Result<Lineage, Failure> {
    let tables = program.destinations_mut().filter_map(|destination| match &mut destination.target {
        Target::Table { name, mode, .. } => Some((name, mode.is_none())),
        _ => None,
    });
    let (mut tables, is_made): (Vec<_>, Vec<_>) = tables.unzip();
    match (&session.server, options.engine) {
        (Some(server), _) => {
            options.work_schema.iter().try_for_each(|name| server.check_work_schema(name))?;
            let usual = server.locate(tables.iter_mut().map(|name| &mut **name).collect())?;
            options.work_schema = options.work_schema.take().or(usual);
        }
        // Whoever runs the script may create tables where it makes one.
        (None, Engine::Postgis) => {
            let made = tables.iter().zip(is_made).filter(|&(_, is_made)| is_made);
            let usual = made.filter_map(|(name, _)| name.0.iter().rev().nth(1).cloned()).next();
            options.work_schema = options.work_schema.take().or(usual);
        }
        (None, Engine::Duckdb) => tables
            .iter_mut()
            .filter(|name| name.0.len() > 1)
            .for_each(|name| **name = session.within_database(name)),
        (None, Engine::Trino) => {}
    }
    if session.engine().is_some() {
        program.aliases.clear();
    }
    let lineage = Lineage::of(program);
    sql::carried::pass_untouched(program, &lineage);
    survey::adopt_crss_of_tables(program, session);
    survey::gather_statistics(program, options, session);
    Ok(lineage)
}

/// Fits, plans and lowers `program`.
pub(crate) fn job(
    mut program: Program,
    options: &mut Options,
    session: &mut Session,
) -> Result<Job, Failure> {
    let lineage = fit(&mut program, options, session)?;
    // A script outlives what the database holds today, so only a run looks. PostGIS looks as it writes.
    let mut existing = (options.run_id.is_some() && options.engine != Engine::Postgis).then(Existing::new);
    for destination in program.destinations_mut() {
        let (Some(existing), Target::Table { name, .. }) = (&mut existing, &destination.target) else {
            continue;
        };
        let Some(query) = sql::dialect(options.engine).existing_columns(name) else { continue };
        let rows = match &session.server {
            Some(server) => server.rows(&query)?,
            None => text_rows(&mut session.duckdb, &query)?,
        };
        existing.extend(ExistingTable::from_rows(rows).map(|table| (name.clone(), table)));
    }
    let (mut script, crs_pairs) = sql::lower_with_crs_pairs(&options.plan(&program), options);
    options.shifts = survey::datum_shifts(&program, crs_pairs, session)?;
    if !options.shifts.is_empty() {
        options.rare_srids = survey::rare_srids(&options.shifts, session);
        script = sql::lower(&program, options);
    }
    sql::carried::restore(&mut script, &program, &lineage);
    publish::plan(script, &program, options, existing.as_ref())
        .map_err(|refusal| Failure::at(Error::data(refusal.message), refusal.span))
}

/// Those of a run in this session, on so many cores.
pub fn options(session: &Session, jobs: usize) -> Options {
    Options {
        tally: true,
        run_id: (session.server.as_ref().and_then(|server| server.run_id()))
            .or_else(|| Some(format!("{:08x}", RandomState::new().hash_one(std::process::id()) as u32))),
        jobs: Some(jobs),
        ..Options::new(session.engine().unwrap_or(Engine::Duckdb))
    }
}

/// Runs a program on `jobs` cores. `on_step` is told of each step before it runs, with its number and the number of steps.
pub fn run(
    program: Program,
    session: &mut Session,
    jobs: usize,
    on_step: impl FnMut(&Step, usize, usize),
) -> Result<Summary, Failure> {
    run_with(program, options(session, jobs), session, on_step)
}

/// [`run`], with [`options`] that the caller has changed.
pub fn run_with(
    mut program: Program,
    mut options: Options,
    session: &mut Session,
    mut on_step: impl FnMut(&Step, usize, usize),
) -> Result<Summary, Failure> {
    if session.engine().is_none() {
        refuse_tables(&mut program)?;
    }
    let plan = job(program, &mut options, session)?;
    let steps = &plan.script.steps;
    let mut run = Run::new(session);
    run.summary.shifts = std::mem::take(&mut options.shifts);
    if steps
        .iter()
        .any(|step| step.on == Engine::Duckdb || matches!(step.action, Action::Stage(_) | Action::Deliver(_)))
    {
        if plan.script.needs_spatial { run.duckdb.load_spatial() } else { run.duckdb.start() }?;
    }
    if let Some(server) = run.server {
        server.begin(&plan.tables)?;
    }
    let mut unattributed = Instant::now();
    for (index, step) in steps.iter().enumerate() {
        on_step(step, index + 1, steps.len());
        run.step(step).map_err(|error| Failure::in_step(error, step, &plan.script))?;
        if let Action::Tally { mapping, .. } | Action::Deliver(Delivery { mapping, .. }) = &step.action {
            run.summary.mapping(mapping).spent(unattributed.elapsed(), options.timings.then_some(step));
            unattributed = Instant::now();
        }
    }
    Ok(run.finish(&plan)?)
}

/// With no database, there is no table to read, and one that is written would vanish.
fn refuse_tables(program: &mut Program) -> Result<(), Failure> {
    let read = program.sources.iter().find(|source| matches!(source.location, Location::Table(_)));
    let read = read.map(|source| source.span);
    let written =
        program.destinations_mut().find(|destination| matches!(destination.target, Target::Table { .. }));
    let Some(span) = read.or(written.map(|destination| destination.span)) else { return Ok(()) };
    let error = Error::system("this is a table, and no database was given")
        .help("add `--db postgres://USER@HOST/DATABASE` or `--db FILE.duckdb`");
    Err(Failure::at(error, Some(span)))
}

struct Run<'a> {
    duckdb: &'a mut DuckDb,
    server: Option<&'a dyn Server>,
    files: FileOutputs,
    summary: Summary,
}

impl<'a> Run<'a> {
    fn new(session: &'a mut Session) -> Self {
        let Session { duckdb, server } = session;
        Self { duckdb, server: server.as_deref(), files: FileOutputs::default(), summary: Summary::default() }
    }

    fn finish(self, plan: &Job) -> Result<Summary> {
        let files = self.files.prepare()?;
        interrupt::check()?;
        match self.server {
            Some(server) => server.commit(&plan.swaps)?,
            None if plan.needs_commit => self.duckdb.execute("COMMIT")?,
            None => {}
        }
        files.commit()?;
        Ok(self.summary)
    }

    fn server_for(&self, step: &Step) -> Option<&'a dyn Server> {
        self.server.filter(|server| server.engine() == step.on)
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        interrupt::check()?;
        match &step.action {
            Action::Execute(statement) => match self.server_for(step) {
                Some(server) => server.execute(statement),
                None => Ok(self.duckdb.execute(statement)?),
            },
            Action::Guard(query) => {
                let Some(row) = self.first_row(step, query)? else { return Ok(()) };
                let problem =
                    row.into_iter().flatten().next().unwrap_or_else(|| "a row failed this check".into());
                Err(match problem.split_once('\n') {
                    Some((message, help)) => Error::data(message).help(help),
                    None => Error::data(problem),
                })
            }
            Action::Tally { tally: Tally::Emptying { table, old_rows }, query, .. } => {
                if self.first_row(step, query)?.is_some() && self.first_row(step, old_rows)?.is_some() {
                    self.summary.emptied.push((step.span, format!("table {table}")));
                }
                Ok(())
            }
            Action::Tally { mapping, tally, query } => {
                let mut values = self.first_row(step, query)?.into_iter().flatten();
                let rows = values.next().flatten().and_then(|number| number.parse().ok()).unwrap_or(0);
                let mapping = self.summary.mapping(mapping);
                match tally.clone() {
                    Tally::Published { output, table } => {
                        mapping.outputs.push(Output { name: output, rows, place: Place::Table(table) });
                    }
                    of => mapping.counts.push(Count {
                        of,
                        span: step.span,
                        rows,
                        sample: values.next().flatten(),
                    }),
                }
                Ok(())
            }
            Action::Stage(staging) => {
                self.server.expect("only a server's script stages").stage(staging, self.duckdb)
            }
            Action::Deliver(delivery) => self.deliver(step, delivery),
        }
    }

    fn first_row(&mut self, step: &Step, query: &str) -> Result<Option<Row>> {
        let query = format!("SELECT * FROM (\n{query}\n) AS found LIMIT 1");
        let rows = match self.server_for(step) {
            Some(server) => server.rows(&query)?,
            None => text_rows(self.duckdb, &query)?,
        };
        Ok(rows.into_iter().next())
    }

    fn deliver(&mut self, step: &Step, delivery: &Delivery) -> Result<()> {
        let mut delivery = delivery.clone();
        if let Some(server) = self.server_for(step) {
            let Fetched { query, columns } = server.fetch(&delivery, self.duckdb)?;
            (delivery.query, delivery.columns) = (query, Some(columns));
        }
        let (rows, place) = match FileRows::of(&delivery) {
            Some((rows, path)) => {
                let written = self.files.write(rows, path, self.duckdb)?;
                if written == 0 && !delivery.is_of_rejects() && FileOutputs::has_rows(rows, path, self.duckdb)
                {
                    self.summary.emptied.push((step.span, path.display().to_string()));
                }
                (written, Place::File(path.to_owned()))
            }
            None => self.first_rows(&delivery.query)?,
        };
        self.summary.mapping(&delivery.mapping).outputs.push(Output { name: delivery.output, rows, place });
        Ok(())
    }

    fn first_rows(&mut self, query: &str) -> Result<(u64, Place)> {
        self.duckdb.execute(&format!("CREATE OR REPLACE TEMP TABLE mapc_shown AS\n{query}"))?;
        let columns = "SELECT column_name, numeric_precision IS NOT NULL FROM duckdb_columns()
                       WHERE database_name = 'temp' AND table_name = 'mapc_shown' ORDER BY column_index";
        let column = |row: Row| (row[0].clone().unwrap_or_default(), row[1].as_deref() == Some("true"));
        let columns = text_rows(self.duckdb, columns)?.into_iter().map(column).collect();
        let rows = text_rows(self.duckdb, &format!("FROM mapc_shown LIMIT {SHOWN_ROWS}"))?;
        let total =
            text_rows(self.duckdb, "SELECT count(*) FROM mapc_shown")?.into_iter().flatten().flatten().next();
        let total = total.and_then(|total| total.parse().ok()).unwrap_or(0);
        Ok((total, Place::Screen(FirstRows { columns, rows })))
    }
}

fn text_rows(duckdb: &mut DuckDb, query: &str) -> Result<Vec<Row>> {
    let rows: Vec<super::duckdb::Row> =
        duckdb.query(&format!("SELECT COLUMNS(*)::text FROM (\n{query}\n)"))?;
    let text = |value: &Value| value.as_str().map(String::from);
    Ok(rows.iter().map(|row| row.values().map(text).collect()).collect())
}
