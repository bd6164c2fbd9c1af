//! Turns deliveries to tables into plain steps, which `run` executes and `compile` prints.
//!
//! What can be refused is refused before any work. Each result is then gathered in a work table,
//! checked, and written; the script's transaction keeps all of it unseen until the end.

mod added;
mod duckdb;
mod existing;
mod losses;
mod postgis;
mod trino;

pub use existing::{Existing, ExistingTable};
pub use postgis::demanded_srids;
pub use trino::Swap;

use super::quote::MAX_POSTGRES_NAME_BYTES;
use super::{Action, Delivery, Options, Script, Step, Tally, quote};
use crate::catalog::{Location, TableName};
use crate::ir::{Body, Program, Target, WriteMode};
use crate::text::Span;
use crate::types::{Engine, Type};

/// How the comment on a table that mapc made starts.
const MARK: &str = "Made by mapc";

/// A script with no deliveries to tables.
#[derive(Clone, Debug)]
pub struct Plan {
    pub script: Script,
    /// The tables that it writes.
    pub tables: Vec<TableName>,
    /// Whether one of its steps opens a DuckDB transaction, for its caller to commit.
    pub needs_commit: bool,
    /// What writes the tables after the last step, on an engine that has no transaction to hide the steps.
    pub swaps: Vec<Swap>,
}

/// Why a destination cannot be written.
#[derive(Clone, Debug)]
pub struct Remark {
    pub span: Option<Span>,
    pub message: String,
}

/// One delivery to a table.
struct Publication<'a> {
    delivery: &'a Delivery,
    name: &'a TableName,
    mode: Option<&'a WriteMode>,
    key: &'a [String],
    /// The work table that holds the result, or a view of one, quoted.
    result: String,
    /// Whether the target was looked at, which a script cannot do beforehand.
    is_seen: bool,
    found: Option<&'a ExistingTable>,
}

type Steps = Vec<(String, Action)>;

/// `existing` is `None` where the targets were not looked at.
pub fn plan(
    script: Script,
    program: &Program,
    options: &Options,
    existing: Option<&Existing>,
) -> Result<Plan, Remark> {
    let inputs: Vec<&TableName> = (program.sources.iter())
        .filter_map(|source| match &source.location {
            Location::Table(name) => {
                source.description.as_ref().and_then(|d| d.table.as_ref()).or(Some(name))
            }
            Location::File(_) => None,
        })
        .collect();
    // DuckDB plans blind for tables made in an open transaction, so one opens as late as it can. A raw
    // statement may change anything, and read what an earlier mapping wrote.
    let is_duckdb = script.engine == Engine::Duckdb;
    let has_raw = program.mappings.iter().any(|mapping| matches!(mapping.body, Body::Sql(_)));
    let (mut first, mut steps, mut last) = (Vec::new(), Vec::new(), Vec::new());
    let (mut tables, mut swaps): (Vec<TableName>, _) = (Vec::new(), Vec::new());
    for step in &script.steps {
        let Action::Deliver(delivery @ Delivery { target: Target::Table { name, mode, key }, .. }) =
            &step.action
        else {
            steps.push(step.clone());
            continue;
        };
        let result = work_table(&format!("result_{}", tables.len() + 1), options);
        let (is_seen, found) = (existing.is_some(), existing.and_then(|tables| tables.get(name)));
        let publication = Publication { delivery, name, mode: mode.as_ref(), key, result, is_seen, found };
        if let Some(message) = publication.refusal(script.engine) {
            return Err(Remark { span: step.span, message });
        }
        let (checks, query, write) = match script.engine {
            Engine::Postgis => (
                postgis::checks(&publication, &inputs),
                postgis::with_srid(delivery),
                postgis::write(&publication, options, tables.len() + 1),
            ),
            Engine::Trino => {
                let (guards, swap) = trino::write(&publication);
                swaps.push(swap);
                (trino::checks(&publication, &inputs), delivery.query.clone(), guards)
            }
            Engine::Duckdb => (
                duckdb::checks(&publication, &inputs),
                duckdb::with_crs(delivery),
                duckdb::write(&publication),
            ),
        };
        let at_step = |(comment, action)| Step { comment, on: script.engine, span: step.span, action };
        first.extend(checks.into_iter().map(at_step));
        let result = &publication.result;
        let (gather, tidy) = match script.engine == Engine::Postgis && delivery.is_stored {
            true => {
                let kind = if options.work_schema.is_some() { "" } else { "TEMP " };
                (format!("CREATE {kind}VIEW {result} AS\n{query}"), format!("DROP VIEW {result}"))
            }
            false => (create_work_table(result, &query, options), format!("DROP TABLE {result}")),
        };
        let (gather, tidy) =
            ((step.comment.clone(), Action::Execute(gather)), (String::new(), Action::Execute(tidy)));
        let before = [gather].into_iter().chain(publication.key_check()).chain(publication.emptying());
        steps.extend(before.map(at_step));
        let writing = if is_duckdb && !has_raw { &mut last } else { &mut steps };
        // A swap reads its result after the last step.
        let after = [publication.tally()].into_iter().chain(swaps.is_empty().then_some(tidy));
        writing.extend(write.into_iter().chain(after).map(at_step));
        tables.push(name.clone());
    }
    for (read, written) in program.aliases.iter().filter(|_| script.engine == Engine::Postgis) {
        let (comment, action) = postgis::alias_check(read, written);
        last.push(Step { comment, on: script.engine, span: None, action });
    }
    let needs_commit = is_duckdb && (has_raw || !tables.is_empty());
    if needs_commit {
        let comment = "Change the database all at once, or not at all".into();
        let begin = Step { comment, on: script.engine, span: None, action: Action::Execute("BEGIN".into()) };
        (if has_raw { &mut steps } else { &mut last }).insert(0, begin);
    }
    let mut steps = [first, steps, last].concat();
    for step in steps.iter_mut().filter(|step| step.on == Engine::Trino) {
        super::trino::respell_step(&mut step.action);
    }
    Ok(Plan { script: Script { steps, ..script }, tables, needs_commit, swaps })
}

/// The quoted name of a table that lasts no longer than the script.
pub fn work_table(purpose: &str, options: &Options) -> String {
    if options.engine == Engine::Trino {
        return super::trino::work_name(&format!("__{purpose}"), options);
    }
    let run = options.run_id.as_ref().map(|id| format!("_{id}")).unwrap_or_default();
    let name = format!("_mapc_{purpose}{run}");
    quote::table(&TableName(options.work_schema.iter().cloned().chain([name]).collect()))
}

pub fn create_work_table(table: &str, query: &str, options: &Options) -> String {
    let kind = match (options.engine, &options.work_schema) {
        (Engine::Trino, _) => "",
        (_, Some(_)) => "UNLOGGED ",
        (_, None) => "TEMP ",
    };
    format!("CREATE {kind}TABLE {table} AS\n{query}")
}

impl Publication<'_> {
    /// The target as messages call it.
    fn title(&self) -> String {
        self.name.0.join(".")
    }

    fn replaces(&self) -> bool {
        matches!(self.mode, None | Some(WriteMode::Replace))
    }

    /// Those that were visible.
    fn columns(&self) -> impl Iterator<Item = &(String, Type)> {
        self.delivery.columns.iter().flatten()
    }

    fn has_geometry(&self) -> bool {
        self.delivery.columns.is_none() || self.columns().any(|(_, ty)| *ty == Type::Geometry)
    }

    fn is_missing(&self) -> bool {
        self.is_seen && self.found.is_none()
    }

    fn refusal(&self, engine: Engine) -> Option<String> {
        let columns = self.columns().map(|(name, _)| name);
        let long = self.name.0.iter().chain(columns).find(|name| name.len() > MAX_POSTGRES_NAME_BYTES);
        let long = long.filter(|_| engine == Engine::Postgis)?;
        Some(format!(
            "PostgreSQL would cut the name `{long}` to {MAX_POSTGRES_NAME_BYTES} bytes; give it a shorter one"
        ))
    }

    /// A guard that stops the run with `problem` if `condition` holds.
    fn refuse_if(&self, check: &str, condition: &str, problem: &str) -> (String, Action) {
        let problem = quote::text(&format!("`{}` {problem}", self.title().replace('\n', " ")));
        let guard = format!("SELECT {problem} AS problem\nWHERE {condition}");
        (format!("Check that {} {check}", self.title()), Action::Guard(guard))
    }

    fn refuse_if_foreign(&self, condition: &str) -> Option<(String, Action)> {
        let problem = "exists and mapc did not make it\nto write to it, say how: `mode=replace`, `mode=append` or `mode=upsert`";
        self.mode.is_none().then(|| self.refuse_if("is mapc's to replace", condition, problem))
    }

    fn refuse_if_input(&self, condition: &str) -> (String, Action) {
        let problem = "is also an input, directly or through a view\nwrite to another table";
        self.refuse_if("is not also an input", condition, problem)
    }

    fn quoted_key(&self) -> Vec<String> {
        self.key.iter().map(|name| quote::name(name)).collect()
    }

    /// Whether the key must tell the rows apart, and is the primary key of a new table.
    fn has_unique_key(&self) -> bool {
        !self.key.is_empty() && self.mode != Some(&WriteMode::Append)
    }

    fn key_check(&self) -> Option<(String, Action)> {
        let key = self.quoted_key();
        let each = |spell: &dyn Fn(&String) -> String, between| {
            key.iter().map(spell).collect::<Vec<_>>().join(between)
        };
        let value = each(&|column| format!("coalesce({column}::text, 'NULL')"), " || ', ' || ");
        let is_null = each(&|column| format!("{column} IS NULL"), " OR ");
        let (columns, names) = (key.join(", "), self.key.join(", "));
        let start = quote::text(&format!(
            "the key of `{}` must be unique and not NULL, but `{names}` is ",
            self.title()
        ));
        let guard = format!(
            "SELECT {start}\n  || {value} || ' in ' || count(*)::text || ' of the rows' AS problem\nFROM {}\n\
             GROUP BY {columns} HAVING count(*) > 1 OR {is_null}",
            self.result
        );
        self.has_unique_key()
            .then(|| (format!("Check that {names} tells the rows apart"), Action::Guard(guard)))
    }

    fn emptying(&self) -> Option<(String, Action)> {
        // Only a run counts, and of runs only PostGIS's have not looked.
        let exists = if self.is_seen { "true".into() } else { postgis::is_readable(self.name) };
        let old_rows = format!("SELECT 1 AS n FROM {}", quote::table(self.name));
        let tally = Tally::Emptying { table: self.title(), old_rows };
        let query = format!("SELECT 1 AS n WHERE {exists} AND NOT EXISTS (SELECT 1 FROM {})", self.result);
        let action = Action::Tally { mapping: self.delivery.mapping.clone(), tally, query };
        (self.replaces() && !self.is_missing() && !self.delivery.is_of_rejects())
            .then_some((String::new(), action))
    }

    fn tally(&self) -> (String, Action) {
        let tally = Tally::Published { output: self.delivery.output.clone(), table: self.title() };
        let query = format!("SELECT count(*) AS n FROM {}", self.result);
        ("Count the result".into(), Action::Tally { mapping: self.delivery.mapping.clone(), tally, query })
    }
}
