//! Lowers a program to a script, one mapping at a time.
//!
//! Each step of a pipeline turns [`Rows`] into new [`Rows`]. They stay a chain of `WITH` queries
//! until something reads them twice, and are then stored in a work table.

mod cast_losses;
mod cluster_tables;
mod guards;
mod inputs;
mod liveness;
mod matching;
mod outputs;
mod parallel;
mod pushdown;
mod query;
mod routine;
mod scope;
mod shapes;
mod sources;
mod spheroid;
mod stages;
mod work_tables;

use std::collections::{HashMap, HashSet};

pub use self::sources::{is_indexed, is_points, may_be_invalid};

use self::inputs::Layer;
use self::liveness::Liveness;
use self::query::Rows;
use super::{Action, Options, Script, Step, Tally};
use crate::catalog::{Location, Shape};
use crate::crs::Crs;
use crate::ir::{Body, Column, ColumnId, Expr, Mapping, Program, Relation, Target};
use crate::text::Span;
use crate::types::{Engine, Type};

/// Lowers the outputs that have a destination, and all that they need.
pub fn lower(program: &Program, options: &Options) -> Script {
    Script { engine: options.engine, steps: steps_and_crs_pairs(program, options).0 }
}

/// Each pair of CRSs that the script would reproject between.
pub fn crs_pairs(program: &Program, options: &Options) -> Vec<(Crs, Crs)> {
    steps_and_crs_pairs(program, options).1
}

fn steps_and_crs_pairs(program: &Program, options: &Options) -> (Vec<Step>, Vec<(Crs, Crs)>) {
    let liveness = Liveness::of(program);
    let Some(first) = program.mappings.first() else { return Default::default() };
    let mut lowering = Lowering {
        program,
        options,
        liveness: &liveness,
        engine: options.engine,
        mapping: first,
        mapping_index: 0,
        span: None,
        steps: Vec::new(),
        columns: program.columns.clone(),
        shapes: HashMap::new(),
        detailed: HashSet::new(),
        spherical: HashSet::new(),
        in_range: HashSet::new(),
        reprojected: HashSet::new(),
        stand_ins: HashMap::new(),
        crs_pairs: Vec::new(),
        names: table_names(program),
        routines: HashSet::new(),
        layers: HashMap::new(),
        results: HashMap::new(),
        side_tables: HashMap::new(),
        visible_srid: None,
        drops: Vec::new(),
    };
    lowering.set_up();
    for (index, mapping) in program.mappings.iter().enumerate() {
        if liveness.mappings.contains(&index) {
            lowering.mapping(index, mapping);
        }
    }
    lowering.clean_up();
    (lowering.steps, lowering.crs_pairs)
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

struct Lowering<'a> {
    program: &'a Program,
    options: &'a Options,
    liveness: &'a Liveness,
    /// The script's engine, except while DuckDB reads a file for a server.
    engine: Engine,
    mapping: &'a Mapping,
    mapping_index: usize,
    /// What the steps now being written come from.
    span: Option<Span>,
    steps: Vec<Step>,
    /// The program's columns, then those that the lowering adds.
    columns: Vec<Column>,
    shapes: HashMap<ColumnId, Shape>,
    /// Geometry that is likely to have hundreds of vertices.
    detailed: HashSet<ColumnId>,
    /// Geometry whose edges are great circles.
    spherical: HashSet<ColumnId>,
    /// Geometry that has no longitude beyond ±180.
    in_range: HashSet<ColumnId>,
    /// Geometry that came from another CRS, and may lie where the working one distorts lengths.
    reprojected: HashSet<ColumnId>,
    /// Columns that expressions read in place of others, for the moment.
    stand_ins: HashMap<ColumnId, ColumnId>,
    crs_pairs: Vec<(Crs, Crs)>,
    /// Of work tables and `WITH` queries.
    names: HashSet<String>,
    routines: HashSet<(Engine, String)>,
    /// Relations already read, by the definition of the CRS that they were read into.
    layers: HashMap<(Relation, Option<String>), Layer>,
    /// The outputs that later mappings read.
    results: HashMap<Relation, Layer>,
    /// Codelists and subqueries, by their value column.
    side_tables: HashMap<ColumnId, Rows>,
    /// SQL for the SRID of a mapping whose CRS is not visible.
    visible_srid: Option<String>,
    /// What to drop from the work schema before committing.
    drops: Vec<String>,
}

impl<'a> Lowering<'a> {
    fn mapping(&mut self, index: usize, mapping: &'a Mapping) {
        (self.mapping_index, self.mapping, self.span) = (index, mapping, Some(mapping.span));
        self.visible_srid = None;
        match &mapping.body {
            Body::Pipeline { pipeline, output } => {
                self.guard_assumed_metres();
                let rows = self.first_rows(pipeline);
                let rows = self.steps(rows, &pipeline.steps, self.liveness.of_output(index, output));
                self.span = Some(mapping.span);
                self.output(rows, output, Relation::Mapping(index));
            }
            Body::Sql(variants) => self.raw_statement(variants),
        }
    }

    fn push(&mut self, comment: impl Into<String>, action: Action) {
        self.steps.push(Step { comment: comment.into(), on: self.engine, span: self.span, action });
    }

    fn execute(&mut self, comment: impl Into<String>, statement: impl Into<String>) {
        self.push(comment, Action::Execute(statement.into()));
    }

    fn tally(&mut self, tally: Tally, query: String) {
        if self.options.tally {
            self.push("Count rows", Action::Tally { mapping: self.mapping.name.clone(), tally, query });
        }
    }

    /// A column of the lowering's own. Its name starts with `_`.
    fn helper(&mut self, name: &str, ty: Type) -> ColumnId {
        self.new_column(&format!("_{name}"), ty)
    }

    fn new_column(&mut self, name: &str, ty: Type) -> ColumnId {
        self.columns.push(Column { name: name.to_owned(), ty, origin: self.span.unwrap_or_default() });
        ColumnId(self.columns.len() - 1)
    }

    fn ty(&self, id: ColumnId) -> &Type {
        &self.columns[id.0].ty
    }

    fn read(&self, id: ColumnId) -> Expr {
        Expr::column(id, self.ty(id).clone(), self.columns[id.0].origin)
    }
}
