//! Lowers a plan to a script, one mapping at a time.
//!
//! Each stage of a pipeline turns [`Rows`] into new [`Rows`]. They stay a chain of `WITH` queries
//! until something reads them twice, and are then stored in a work table.

mod areas;
mod cast_losses;
mod checks;
mod dialect;
mod inputs;
pub mod matching;
mod outputs;
mod query;
mod repair;
mod rows;
mod shapes;
mod side_tables;
mod sources;
mod spheroid;
mod stages;
mod work_tables;

pub use checks::{Check, problem_in};
pub(crate) use dialect::form;
pub use dialect::{Forms, Lower, RecordedCrs};
pub use query::Query;
pub use rows::{Key, Rows};
pub use shapes::{Edges, ListForms, Routine, Routines};
pub use spheroid::wrapped;

use std::collections::{HashMap, HashSet};

use self::inputs::Layer;
use super::tree::Sql;
use super::{Action, Dialect, Options, Step, Tally};
use crate::catalog::Location;
use crate::crs::Crs;
use crate::ir::{Body, Column, ColumnId, Mapping, Program, Relation, Target};
use crate::plan::{Capabilities, Geometry, Plan, Stages};
use crate::text::Span;
use crate::types::{Engine, Type};

pub struct Lowering<'a> {
    pub plan: &'a Plan<'a>,
    pub options: &'a Options,
    /// The script's, except while a file is read for a server.
    pub dialect: &'static dyn Dialect,
    mapping_index: usize,
    /// What the steps now being written come from.
    span: Option<Span>,
    pub steps: Vec<Step>,
    /// Each pair of CRSs that the steps reproject between.
    pub crs_pairs: Vec<(Crs, Crs)>,
    /// The program's columns, then those that the lowering adds.
    columns: Vec<Column>,
    geometry: HashMap<ColumnId, Geometry>,
    /// Columns that expressions read in place of others, for the moment.
    pub stand_ins: HashMap<ColumnId, ColumnId>,
    /// Of work tables and `WITH` queries.
    names: HashSet<String>,
    /// The routines and settings that a step has seen to.
    defined: HashSet<(Engine, String)>,
    /// The scans that have been read, by their index in the plan.
    scanned: HashMap<usize, Layer>,
    /// The outputs that later mappings read.
    results: HashMap<Relation, Layer>,
    /// Codelists and subqueries, by their value column.
    side_tables: HashMap<ColumnId, Rows>,
    /// The SRID of a mapping whose CRS is not visible.
    visible_srid: Option<Sql>,
    /// Counts that are known only once the mapping's rows have all passed.
    late_tallies: Vec<(Tally, Sql)>,
    /// What to drop before committing: the kind of each object, and its name.
    pub drops: Vec<(&'static str, Sql)>,
}

impl<'a> Lowering<'a> {
    pub fn of(plan: &'a Plan, options: &'a Options) -> Self {
        let (steps, crs_pairs, stand_ins, defined, scanned, results, side_tables, late_tallies, drops) =
            Default::default();
        let mut lowering = Self {
            plan,
            options,
            dialect: super::dialect(options.engine),
            mapping_index: 0,
            span: None,
            columns: plan.program.columns.clone(),
            geometry: plan.geometry.clone(),
            names: table_names(plan.program),
            visible_srid: None,
            steps,
            crs_pairs,
            stand_ins,
            defined,
            scanned,
            results,
            side_tables,
            late_tallies,
            drops,
        };
        lowering.dialect.set_up(&mut lowering);
        plan.mappings.iter().for_each(|(index, stages)| lowering.lower_mapping(*index, stages.as_ref()));
        lowering.clean_up();
        lowering
    }

    fn lower_mapping(&mut self, index: usize, stages: Option<&'a Stages>) {
        let mapping = &self.plan.program.mappings[index];
        (self.mapping_index, self.span, self.visible_srid) = (index, Some(mapping.span), None);
        match (&mapping.body, stages) {
            (Body::Pipeline { output, .. }, Some(stages)) => {
                self.guard_assumed_metres();
                let rows = self.first_rows(stages);
                self.tally(Tally::RowsIn, &self.count_of_all(stages.input).unwrap_or(rows.count()));
                let rows = self.stages(rows, stages);
                self.span = Some(mapping.span);
                self.output(rows, output, Relation::Mapping(index));
            }
            (Body::Sql(variants), _) => self.raw_statement(variants),
            (Body::Pipeline { .. }, None) => unreachable!("a pipeline's plan has its stages"),
        }
        std::mem::take(&mut self.late_tallies)
            .into_iter()
            .for_each(|(tally, query)| self.tally(tally, &query));
    }

    pub fn mapping(&self) -> &'a Mapping {
        &self.plan.program.mappings[self.mapping_index]
    }

    /// The working CRS, where it is known.
    pub fn crs(&self) -> Option<&'a Crs> {
        self.mapping().crs.as_ref()
    }

    /// The SRID that the mapping's geometry has, where geometry has one.
    pub fn srid(&self) -> Sql {
        self.visible_srid.clone().unwrap_or_else(|| self.crs().and_then(Crs::srid).unwrap_or(0).into())
    }

    pub fn can(&self) -> Capabilities {
        self.dialect.capabilities()
    }

    /// Also defines the routines that its helpers need.
    pub fn print(&mut self, sql: &Sql) -> String {
        let whole = self.with_helpers(sql);
        self.dialect.print(&whole)
    }

    pub fn push(&mut self, comment: impl Into<String>, action: Action) {
        self.steps.push(Step { comment: comment.into(), on: self.dialect.engine(), span: self.span, action });
    }

    pub fn execute(&mut self, comment: impl Into<String>, statement: impl Into<Sql>) {
        let statement = self.print(&statement.into());
        self.push(comment, Action::Execute(statement));
    }

    pub fn guard(&mut self, comment: impl Into<String>, query: &Sql) {
        let query = self.print(query);
        self.push(comment, Action::Guard(query));
    }

    fn tally(&mut self, tally: Tally, query: &Sql) {
        if self.options.tally {
            let query = self.print(query);
            self.push("Count rows", Action::Tally { mapping: self.mapping().name.clone(), tally, query });
        }
    }

    /// Whether this is the script's first need of `what`.
    pub fn first_needs(&mut self, what: &str) -> bool {
        self.defined.insert((self.dialect.engine(), what.to_owned()))
    }

    /// Runs `write` with the steps pointing at `span`.
    fn at<T>(&mut self, span: Span, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.span.replace(span);
        let written = write(self);
        self.span = outer;
        written
    }

    /// A column of the lowering's own. Its name starts with `_`.
    pub fn helper(&mut self, name: &str, ty: Type) -> ColumnId {
        self.new_column(&format!("_{name}"), ty)
    }

    fn new_column(&mut self, name: &str, ty: Type) -> ColumnId {
        self.columns.push(Column { name: name.to_owned(), ty, origin: self.span.unwrap_or_default() });
        ColumnId(self.columns.len() - 1)
    }

    pub fn ty(&self, id: ColumnId) -> &Type {
        &self.columns[id.0].ty
    }

    pub fn geometry(&self, id: ColumnId) -> Geometry {
        self.geometry.get(&id).copied().unwrap_or_default()
    }

    fn geometry_mut(&mut self, id: ColumnId) -> &mut Geometry {
        self.geometry.entry(id).or_default()
    }
}

/// The names of the user's tables, which a work table or a `WITH` query would hide.
fn table_names(program: &Program) -> HashSet<String> {
    let read = program.sources.iter().filter_map(|source| match &source.location {
        Location::Table(name) => Some(name),
        Location::File(_) => None,
    });
    let outputs = program.mappings.iter().flat_map(Mapping::outputs);
    let written = outputs.flat_map(|output| &output.destinations).filter_map(|it| match &it.target {
        Target::Table { name, .. } => Some(name),
        _ => None,
    });
    read.chain(written).filter_map(|name| Some(name.0.last()?.to_lowercase())).collect()
}
