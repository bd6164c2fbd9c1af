//! Which mappings must run and which columns they read, so that no other column is carried.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::ir::*;
use crate::types::Type;

pub type Live = BTreeSet<ColumnId>;

#[derive(Default)]
pub struct Liveness<'a> {
    /// Each mapping that must run, with all that it reads.
    pub mappings: BTreeMap<usize, Vec<&'a Input>>,
    pub used: Live,
    pub relations: HashMap<Relation, Wanted>,
    /// For each mapping that takes an invisible CRS for metres, the sources that it reads.
    pub assumed_metres: HashMap<usize, BTreeSet<usize>>,
    /// Whether some match compares geometry.
    pub matches_by_place: bool,
    /// Whether something is measured in a projected CRS's metres.
    pub measures_in_plane: bool,
    /// Whether some value is geometry, or is left to raw SQL.
    pub may_use_geometry: bool,
    /// Every way that a mapping measures.
    metrics: Vec<Metric>,
}

/// What all the readers of one relation want of it.
#[derive(Clone, Default)]
pub struct Wanted {
    pub names: BTreeSet<String>,
    pub geom: bool,
    pub unseen: bool,
    pub readers: usize,
}

impl<'a> Liveness<'a> {
    pub fn of(program: &'a Program) -> Self {
        let mut liveness = Self::default();
        for (index, mapping) in program.mappings.iter().enumerate().rev() {
            let mut survey = Survey {
                liveness: &mut liveness,
                inputs: Vec::new(),
                assumes_metres: mapping.assumes_metres,
            };
            match &mapping.body {
                Body::Sql(variants) => {
                    for input in variants.iter().flat_map(RawSql::placeholders) {
                        survey.inputs.push(input);
                        survey.liveness.used.extend(columns_of(input));
                    }
                    survey.liveness.may_use_geometry = true;
                }
                Body::Pipeline { pipeline, output } => {
                    let is_delivered = mapping.outputs().iter().any(|out| !out.destinations.is_empty());
                    if !is_delivered && !survey.liveness.mappings.contains_key(&index) {
                        continue;
                    }
                    survey.pipeline(pipeline, survey.liveness.of_output(index, output));
                }
            }
            let Survey { inputs, assumes_metres, .. } = survey;
            liveness.record(index, inputs, assumes_metres);
        }
        let may_be_geometry =
            |id: &ColumnId| matches!(program.column(*id).ty.innermost(), Type::Geometry | Type::Unknown);
        liveness.may_use_geometry |= liveness.used.iter().any(may_be_geometry);
        liveness
    }

    /// Whether the program measures, and only ever in raw coordinates.
    pub fn is_planar(&self) -> bool {
        self.metrics.contains(&Metric::Units) && !self.metrics.contains(&Metric::Spheroid)
    }

    /// The columns of a mapping's output that are written or read.
    pub fn of_output(&self, mapping: usize, output: &Output) -> Live {
        let is_open = output.columns.iter().any(|column| matches!(column, OutputColumn::Unseen { .. }));
        if is_open || !output.destinations.is_empty() {
            return output.columns.iter().map(id_of).collect();
        }
        let Some(wanted) = self.relations.get(&Relation::Mapping(mapping)) else { return Live::new() };
        let is_wanted = |column: &&OutputColumn| match column {
            OutputColumn::Named { name, .. } => {
                wanted.names.contains(name) || (wanted.geom && name.eq_ignore_ascii_case("geom"))
            }
            OutputColumn::Unseen { .. } => true,
        };
        output.columns.iter().filter(is_wanted).map(id_of).collect()
    }

    fn record(&mut self, mapping: usize, inputs: Vec<&'a Input>, assumes_metres: bool) {
        for input in &inputs {
            let is_used = |id: ColumnId| self.used.contains(&id);
            let wanted = self.relations.entry(input.relation.clone()).or_default();
            let names = input.columns.iter().filter(|(id, _)| is_used(*id));
            wanted.names.extend(names.map(|(_, name)| name.clone()));
            wanted.geom |= input.geom.is_some_and(is_used);
            wanted.unseen |= input.unseen.is_some_and(is_used);
            wanted.readers += 1;
            match input.relation {
                Relation::Mapping(producer) | Relation::Rejects { mapping: producer, .. } => {
                    self.mappings.entry(producer).or_default();
                    if assumes_metres {
                        self.assumed_metres.entry(producer).or_default();
                    }
                }
                Relation::Source(source) => {
                    let is_assumed = assumes_metres || self.assumed_metres.contains_key(&mapping);
                    if is_assumed && input.geom.is_some_and(is_used) {
                        self.assumed_metres.entry(mapping).or_default().insert(source);
                    }
                }
            }
        }
        self.mappings.insert(mapping, inputs);
    }
}

/// All that one mapping touches, subqueries and codelists included.
struct Survey<'a, 'l> {
    liveness: &'l mut Liveness<'a>,
    inputs: Vec<&'a Input>,
    assumes_metres: bool,
}

impl<'a> Survey<'a, '_> {
    fn pipeline(&mut self, pipeline: &'a Pipeline, mut live: Live) {
        self.inputs.push(&pipeline.input);
        self.liveness.used.extend(&live);
        for step in pipeline.steps.iter().rev() {
            let reads = reads(step, &live);
            self.liveness.used.extend(&reads.columns);
            for expr in reads.expressions {
                expr.walk(&mut |expr| self.expression(expr));
            }
            match &step.kind {
                StepKind::Append { input, .. } => self.inputs.push(input),
                StepKind::Match(step) => {
                    self.inputs.push(&step.candidates);
                    if let Some(pair) = &step.geometry {
                        self.liveness.matches_by_place = true;
                        self.metric(pair.metric, measures(step, &self.liveness.used));
                    }
                }
                _ => {}
            }
            live = live_before(step, &live);
        }
    }

    fn expression(&mut self, expr: &'a Expr) {
        self.liveness.may_use_geometry |= matches!(expr.ty.innermost(), Type::Geometry | Type::Unknown);
        match &expr.kind {
            ExprKind::Scalar { pipeline, value } => self.pipeline(pipeline, Live::from([*value])),
            ExprKind::Lookup { table, .. } => {
                self.inputs.push(&table.input);
                self.liveness.used.extend([table.key, table.value]);
            }
            ExprKind::Measure { metric, .. } => self.metric(*metric, true),
            _ => {}
        }
    }

    fn metric(&mut self, metric: Metric, is_measured: bool) {
        self.liveness.metrics.push(metric);
        self.liveness.measures_in_plane |= is_measured && matches!(metric, Metric::Plane { .. });
        self.assumes_metres |= is_measured && metric == Metric::AssumedMetres;
    }
}

pub fn measures(step: &Match, used: &Live) -> bool {
    matches!(step.pairing, Pairing::Nearest { .. } | Pairing::Within { .. })
        || step.geometry.iter().any(|pair| used.contains(&pair.distance) || used.contains(&pair.overlap))
}

pub fn columns_of(input: &Input) -> impl Iterator<Item = ColumnId> {
    input.columns.iter().map(|(id, _)| *id).chain(input.geom).chain(input.unseen)
}

pub fn id_of(column: &OutputColumn) -> ColumnId {
    match column {
        OutputColumn::Named { id, .. } | OutputColumn::Unseen { row: id, .. } => *id,
    }
}

/// The columns that must reach `step` for those in `after` to leave it. Ids are never reused, so it
/// does no harm that some of them do not exist yet.
pub fn live_before(step: &Step, after: &Live) -> Live {
    let mut live = reads(step, after).columns;
    let defined: Vec<ColumnId> = match &step.kind {
        StepKind::Group { .. } | StepKind::Append { .. } => return live,
        StepKind::Derive(columns) => columns.iter().map(|(id, _)| *id).collect(),
        StepKind::Match(step) => columns_of(&step.candidates).collect(),
        _ => Vec::new(),
    };
    live.extend(after);
    for id in defined {
        live.remove(&id);
    }
    live
}

/// What a step itself reads.
pub struct Reads<'a> {
    pub expressions: Vec<&'a Expr>,
    pub columns: Live,
}

pub fn reads<'a>(step: &'a Step, after: &Live) -> Reads<'a> {
    let mut columns: Live =
        step.kind.rejects().iter().flat_map(|output| &output.columns).map(id_of).collect();
    let expressions: Vec<&Expr> = match &step.kind {
        StepKind::Derive(derived) => live_items(derived, after).into_iter().map(|(_, expr)| expr).collect(),
        StepKind::Filter { condition, .. } => vec![condition],
        StepKind::Sort(keys) => keys.iter().map(|key| &key.expr).collect(),
        StepKind::Distinct { by, .. } => by.iter().collect(),
        StepKind::Group { keys, aggregates } => {
            keys.iter().map(|(_, expr)| expr).chain(aggregate_inputs(aggregates, after)).collect()
        }
        StepKind::Append { columns, .. } => {
            let live = columns.iter().filter(|column| after.contains(&column.id));
            live.flat_map(|column| [&column.own, &column.appended]).collect()
        }
        StepKind::Explode { whole, .. } => {
            columns.insert(*whole);
            Vec::new()
        }
        StepKind::Match(step) => {
            columns.extend(step.geometry.iter().flat_map(|pair| [pair.row, pair.candidate]));
            match_inputs(step, after)
        }
        StepKind::Number(_) | StepKind::Limit(_) => Vec::new(),
    };
    columns.extend(expressions.iter().flat_map(|expr| expr.columns()));
    Reads { expressions, columns }
}

/// The expressions that a match evaluates for each pair.
pub fn match_inputs<'a>(step: &'a Match, after: &Live) -> Vec<&'a Expr> {
    step.filter.iter().chain(step.pairing.condition()).chain(reduce_inputs(step, after)).collect()
}

/// The expressions that a match's `reduce` evaluates for each pair.
pub fn reduce_inputs<'a>(step: &'a Match, after: &Live) -> Vec<&'a Expr> {
    match step.pairing.reduction() {
        Reduction::Plain(Reduce::None) => Vec::new(),
        Reduction::Plain(Reduce::First { by }) => by.iter().map(|key| &key.expr).collect(),
        Reduction::Plain(Reduce::Agg(aggregates)) => aggregate_inputs(aggregates, after),
        Reduction::Idw(idw) => {
            let values = idw.values.iter().filter(|(id, _)| after.contains(id)).map(|(_, expr)| expr);
            values.chain(aggregate_inputs(&idw.aggregates, after)).collect()
        }
    }
}

fn aggregate_inputs<'a>(aggregates: &'a [(ColumnId, Aggregate)], after: &Live) -> Vec<&'a Expr> {
    let live = aggregates.iter().filter(|(id, _)| after.contains(id));
    live.flat_map(|(_, aggregate)| aggregate.inputs()).collect()
}

/// The derived columns that are in `after`, or that one of those reads.
pub fn live_items<'a>(derived: &'a [(ColumnId, Expr)], after: &Live) -> Vec<&'a (ColumnId, Expr)> {
    let mut read = Live::new();
    let mut items = Vec::new();
    for item in derived.iter().rev() {
        if after.contains(&item.0) || read.contains(&item.0) {
            read.extend(item.1.columns());
            items.push(item);
        }
    }
    items.reverse();
    items
}
