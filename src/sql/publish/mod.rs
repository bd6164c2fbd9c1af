//! Turns deliveries to tables into plain steps, which `run` executes and `compile` prints.
//!
//! What can be refused is refused before any work. Each result is then gathered in a work table,
//! checked, and written; the script's transaction keeps all of it unseen until the end.

pub(super) mod added;
mod engines;
pub(super) mod existing;
pub(super) mod formulas;
pub(super) mod losses;
mod swap;

pub(crate) use engines::{Publishing, WorkTables};
pub use existing::{Existing, ExistingTable};
pub(crate) use swap::Swap;

use super::duckdb::write::FileRows;
use super::tree::{Sql, sql};
use super::{Action, Delivery, Dialect, Options, Script, Step, Tally, dialect, quote};
use crate::catalog::{Location, TableName};
use crate::ir::{Body, Program, Target, WriteMode};
use crate::text::Span;
use crate::types::Type;

/// How the comment on a table that mapc made starts.
pub(super) const MARK: &str = "Made by mapc";

/// A script with no deliveries to tables.
#[derive(Clone, Debug)]
pub struct Job {
    pub script: Script,
    /// The tables that it writes.
    pub tables: Vec<TableName>,
    /// Whether one of its steps opens a transaction, for its caller to commit.
    pub(crate) needs_commit: bool,
    /// What writes the tables after the last step, on an engine that has no transaction to hide the steps.
    pub(crate) swaps: Vec<Swap>,
}

/// The name that [`Job`] had in 0.1.0.
#[deprecated = "it is now `Job`"]
pub type Plan = Job;

/// Why a destination cannot be written.
#[derive(Clone, Debug)]
pub struct Remark {
    pub span: Option<Span>,
    pub message: String,
}

/// One delivery to a table.
pub(crate) struct Publication<'a> {
    pub delivery: &'a Delivery,
    pub name: &'a TableName,
    pub mode: Option<&'a WriteMode>,
    pub key: &'a [String],
    pub options: &'a Options,
    /// Tells the run's publications apart.
    pub number: usize,
    /// The work table that holds the result, or a view of one, quoted.
    pub result: String,
    /// Whether the target was looked at, which a script cannot do beforehand.
    pub is_seen: bool,
    pub found: Option<&'a ExistingTable>,
}

/// Each with its comment.
pub(crate) type Steps = Vec<(String, Action)>;

/// Adds the steps that write tables. `existing` is `None` where the targets were not looked at.
pub fn plan(
    script: Script,
    program: &Program,
    options: &Options,
    existing: Option<&Existing>,
) -> Result<Job, Remark> {
    let inputs: Vec<&TableName> = (program.sources.iter())
        .filter_map(|source| match &source.location {
            Location::Table(name) => {
                source.description.as_ref().and_then(|d| d.table.as_ref()).or(Some(name))
            }
            Location::File(_) => None,
        })
        .collect();
    let (engine, mut needs_spatial) = (dialect(script.engine), script.needs_spatial);
    // A raw statement may change anything, and read what an earlier mapping wrote.
    let has_raw = program.mappings.iter().any(|mapping| matches!(mapping.body, Body::Sql(_)));
    let (mut first, mut steps, mut last) = (Vec::new(), Vec::new(), Vec::new());
    let (mut tables, mut swaps): (Vec<TableName>, _) = (Vec::new(), Vec::new());
    for step in &script.steps {
        needs_spatial |= is_spatial(&step.action);
        let Action::Deliver(delivery @ Delivery { target: Target::Table { name, mode, key }, .. }) =
            &step.action
        else {
            steps.push(step.clone());
            continue;
        };
        let (number, mode) = (tables.len() + 1, mode.as_ref());
        let result = work_table(&format!("result_{number}"), options);
        let (is_seen, found) = (existing.is_some(), existing.and_then(|tables| tables.get(name)));
        let publication = Publication { delivery, name, mode, key, options, number, result, is_seen, found };
        // A table that stays may have geometry, and an index on it, that the result lacks.
        // A table that is there may have a spatial index or default.
        needs_spatial |= found.is_some() || !is_seen && mode.is_some();
        let checks = engine
            .check_target(&publication, &inputs)
            .map_err(|message| Remark { span: step.span, message })?;
        let (write, swap) = engine.write_target(&publication);
        swaps.extend(swap);
        let at_step = |(comment, action)| Step { comment, on: script.engine, span: step.span, action };
        first.extend(checks.into_iter().map(at_step));
        let [gather, tidy] = engine.gather_result(&publication).map(Action::Execute);
        let (gather, tidy) = ((step.comment.clone(), gather), (String::new(), tidy));
        let before = [gather].into_iter().chain(publication.key_check()).chain(publication.emptying());
        steps.extend(before.map(at_step));
        let writing = if engine.begins_late() && !has_raw { &mut last } else { &mut steps };
        // A swap reads its result after the last step.
        let after = [publication.tally()].into_iter().chain(swaps.is_empty().then_some(tidy));
        writing.extend(write.into_iter().chain(after).map(at_step));
        tables.push(name.clone());
    }
    let aliases = program.aliases.iter().filter_map(|(read, written)| engine.check_alias(read, written));
    last.extend(aliases.map(|(comment, action)| Step { comment, on: script.engine, span: None, action }));
    let needs_commit = engine.begins_late() && (has_raw || !tables.is_empty());
    if needs_commit {
        let comment = "Change the database all at once, or not at all".into();
        let begin = Step { comment, on: script.engine, span: None, action: Action::Execute("BEGIN".into()) };
        (if has_raw { &mut steps } else { &mut last }).insert(0, begin);
    }
    let script = Script { steps: [first, steps, last].concat(), needs_spatial, ..script };
    Ok(Job { script, tables, needs_commit, swaps })
}

/// Whether DuckDB may need `spatial` to move or write the step's rows.
fn is_spatial(action: &Action) -> bool {
    fn may_be_geometry(ty: &Type) -> bool {
        if let Type::List(element) = ty {
            may_be_geometry(element)
        } else {
            matches!(ty, Type::Geometry | Type::Unknown)
        }
    }
    let any = |columns: &[(String, Type)]| columns.iter().any(|(_, ty)| may_be_geometry(ty));
    match action {
        Action::Stage(staging) => any(&staging.columns),
        Action::Deliver(to) => {
            to.columns.as_deref().is_none_or(any)
                || FileRows::of(to).is_some_and(|(rows, _)| rows.needs_gdal())
        }
        _ => false,
    }
}

/// The quoted name of a table that lasts no longer than the script.
pub(crate) fn work_table(purpose: &str, options: &Options) -> String {
    let engine = dialect(options.engine);
    engine.print(&engine.work_name(&format!("__{purpose}"), options))
}

pub(crate) fn create_work_table(table: &str, query: &str, options: &Options) -> String {
    let engine = dialect(options.engine);
    engine.print(&sql!("$1 $2 AS\n$3"; engine.create_table(options), Sql::raw(table), Sql::raw(query)))
}

/// The line of a `MERGE` that takes these columns from the row `r`.
pub(super) fn when_matched(update: &[String]) -> String {
    let each: Vec<_> = update.iter().map(|name| format!("{0} = r.{0}", quote::name(name))).collect();
    if each.is_empty() {
        String::new()
    } else {
        format!("WHEN MATCHED THEN UPDATE SET {}\n", each.join(", "))
    }
}

impl Publication<'_> {
    /// The target as messages call it.
    pub fn title(&self) -> String {
        self.name.0.join(".")
    }

    pub fn replaces(&self) -> bool {
        matches!(self.mode, None | Some(WriteMode::Replace))
    }

    /// Those that were visible.
    pub fn columns(&self) -> impl Iterator<Item = &(String, Type)> {
        self.delivery.columns.iter().flatten()
    }

    pub fn has_geometry(&self) -> bool {
        self.delivery.columns.is_none() || self.columns().any(|(_, ty)| *ty == Type::Geometry)
    }

    pub fn is_missing(&self) -> bool {
        self.is_seen && self.found.is_none()
    }

    fn dialect(&self) -> &'static dyn Dialect {
        dialect(self.options.engine)
    }

    /// The delivery's query, with geometry that `function` has marked as being in `crs`.
    pub fn labelled(&self, function: &'static str, crs: Option<Sql>) -> String {
        let Some(crs) = crs.filter(|_| self.columns().any(|(_, ty)| *ty == Type::Geometry)) else {
            return self.delivery.query.clone();
        };
        let items = self.columns().map(|(name, ty)| match ty {
            Type::Geometry => sql!("$function($1, $crs) AS $1"; Sql::name(name), function, crs),
            _ => Sql::name(name),
        });
        let query = Sql::raw(&self.delivery.query);
        self.dialect().print(&sql!("SELECT $1 FROM (\n$query\n) AS result"; Sql::list(items), query))
    }

    /// The statements that keep the rows of `query` as the result, and that drop them.
    pub fn stored(&self, query: &str) -> [String; 2] {
        [create_work_table(&self.result, query, self.options), format!("DROP TABLE {}", self.result)]
    }

    fn guard(&self, check: &str, query: Sql) -> (String, Action) {
        (format!("Check that {check}"), Action::Guard(self.dialect().print(&query)))
    }

    /// A guard that stops the run with `problem` if `condition` holds.
    pub fn refuse_if(&self, check: &str, condition: &str, problem: &str) -> (String, Action) {
        let problem = Sql::text(format!("`{}` {problem}", self.title().replace('\n', " ")));
        let query = sql!("SELECT $problem AS problem\nWHERE $1"; Sql::raw(condition), problem);
        self.guard(&format!("{} {check}", self.title()), query)
    }

    pub fn refuse_if_foreign(&self, condition: &str) -> Option<(String, Action)> {
        let problem = "exists and mapc did not make it\nto write to it, say how: `mode=replace`, `mode=append` or `mode=upsert`";
        self.mode.is_none().then(|| self.refuse_if("is mapc's to replace", condition, problem))
    }

    pub fn refuse_if_input(&self, condition: &str) -> (String, Action) {
        let problem = "is also an input, directly or through a view\nwrite to another table";
        self.refuse_if("is not also an input", condition, problem)
    }

    pub fn quoted_key(&self) -> Vec<String> {
        self.key.iter().map(|name| quote::name(name)).collect()
    }

    /// Whether the key must tell the rows apart, and is the primary key of a new table.
    pub fn has_unique_key(&self) -> bool {
        !self.key.is_empty() && self.mode != Some(&WriteMode::Append)
    }

    fn key_check(&self) -> Option<(String, Action)> {
        let (key, names) = (|| self.key.iter().map(Sql::name), self.key.join(", "));
        let value = Sql::join(key().map(|it| sql!("coalesce($it::text, 'NULL')"; it)), " || ', ' || ");
        let is_null = Sql::join(key().map(|it| sql!("$it IS NULL"; it)), " OR ");
        let start = format!("the key of `{}` must be unique and not NULL, but `{names}` is ", self.title());
        let query = sql!("SELECT $1\n  || $value || ' in ' || count(*)::text || ' of the rows' AS problem\nFROM $2\n\
            GROUP BY $3 HAVING count(*) > 1 OR $is_null";
            Sql::text(start), Sql::raw(&self.result), Sql::list(key()), value, is_null);
        self.has_unique_key().then(|| self.guard(&format!("{names} tells the rows apart"), query))
    }

    fn emptying(&self) -> Option<(String, Action)> {
        let old_rows = self.dialect().print(&sql!("SELECT 1 AS n FROM $1"; Sql::table(self.name)));
        let query = sql!("SELECT 1 AS n WHERE $1 AND NOT EXISTS (SELECT 1 FROM $2)";
            self.dialect().is_readable(self.name), Sql::raw(&self.result));
        (self.replaces() && !self.is_missing() && !self.delivery.is_of_rejects())
            .then(|| (String::new(), self.count(Tally::Emptying { table: self.title(), old_rows }, query)))
    }

    fn tally(&self) -> (String, Action) {
        let tally = Tally::Published { output: self.delivery.output.clone(), table: self.title() };
        (
            "Count the result".into(),
            self.count(tally, sql!("SELECT count(*) AS n FROM $1"; Sql::raw(&self.result))),
        )
    }

    fn count(&self, tally: Tally, query: Sql) -> Action {
        Action::Tally { mapping: self.delivery.mapping.clone(), tally, query: self.dialect().print(&query) }
    }
}
