//! Rewrites a program for its preview. Its own mappings lose their destinations and raw statements, so
//! they run only where all their rows are read, as candidates are. Copies of them run on a sample.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::chain::{Builder, Chain, Counter, Fields, Layer};
use crate::check::GEOM;
use crate::functions::AggregateFunction;
use crate::ir::*;
use crate::text::Span;
use crate::types::{Type, same_name};

/// The most result rows, and the most pairs of one match, unless the sample itself is larger.
const MAX_SHOWN: u64 = 20_000;

/// Of a source with more candidates, only those that were matched are drawn.
pub const MAX_CANDIDATES: u64 = 20_000;

pub struct Plan {
    /// What to run. It writes nothing but files in the scratch folder.
    pub program: Program,
    pub(super) views: Vec<View>,
}

/// What is shown of one mapping.
pub struct View {
    pub mapping: usize,
    pub base: String,
    pub rows_in: Counter,
    /// Its own and those of the mappings that its rows come through.
    pub samples: Vec<Sample>,
    /// The stages that can change the number of rows, with the rows that leave them.
    pub stages: Vec<(Span, Counter)>,
    pub matches: Vec<MatchView>,
    pub result: Layer,
    /// The first match that the result's rows have a link to: `group` and `append` lose the earlier ones.
    pub linked_from: usize,
}

#[derive(Clone)]
pub struct Sample {
    pub mapping: usize,
    pub before: Counter,
    pub after: Counter,
}

pub struct MatchView {
    pub span: Span,
    pub source: String,
    pub drops_unmatched: bool,
    /// The unit of the distance that each pair has as its first value, if it has one.
    pub unit: Option<&'static str>,
    /// The rows that enter it.
    pub rows: Layer,
    /// How many pairs each matched row has.
    pub counts: Layer,
    pub pairs: Layer,
    /// All the candidates, and those of `pairs`, where the match is between geometries.
    pub candidates: Option<[Layer; 2]>,
}

impl Plan {
    /// `rows` is the size of the sample.
    pub fn of(original: &Program, rows: u64, scratch: &Path) -> Self {
        let mut program = original.clone();
        program.outputs_mut().for_each(|output| output.destinations.clear());
        for mapping in &mut program.mappings {
            if let Body::Sql(statements) = &mut mapping.body {
                statements.clear();
            }
        }
        let (mut views, mut opened) = (Vec::new(), 0);
        // What stands in for a mapping as another's base.
        let mut sampled: HashMap<Relation, (Relation, Vec<Sample>)> = HashMap::new();
        for (index, mapping) in original.mappings.iter().enumerate() {
            let Body::Pipeline { pipeline, output } = &mapping.body else { continue };
            let build =
                Builder { program: &mut program, original: mapping, folder: scratch, opened: &mut opened };
            let mut rewrite = Rewrite { build, rows, read: columns_read(pipeline, output) };
            let (view, relation) =
                rewrite.mapping(index, pipeline, output, sampled.get(&pipeline.input.relation));
            sampled.insert(Relation::Mapping(index), (relation, view.samples.clone()));
            views.push(view);
        }
        Self { program, views }
    }

    pub fn is_empty(&self) -> bool {
        self.views.is_empty()
    }
}

struct Rewrite<'a> {
    build: Builder<'a>,
    rows: u64,
    /// A source's other columns stay out of the page.
    read: BTreeSet<ColumnId>,
}

impl Rewrite<'_> {
    fn mapping(
        &mut self,
        index: usize,
        pipeline: &Pipeline,
        output: &Output,
        base: Option<&(Relation, Vec<Sample>)>,
    ) -> (View, Relation) {
        let input = &pipeline.input;
        let (relation, mut samples) = base.cloned().unwrap_or((input.relation.clone(), Vec::new()));
        let mut chain = self.build.open(Input { relation, ..input.clone() });
        let rows_in = chain.counter.clone();
        let mut row =
            Fields { shape: self.placed_geometry(input), values: self.key(input), links: Vec::new() };
        let (mut stages, mut matches) = (Vec::new(), Vec::new());
        let sample_at = sample_position(&pipeline.steps);
        for (position, step) in pipeline.steps.iter().enumerate() {
            if sample_at == Some(position) {
                let before = chain.counter.clone();
                chain = self.build.sample(chain, self.rows);
                samples.push(Sample { mapping: index, before, after: chain.counter.clone() });
            }
            match &step.kind {
                StepKind::Derive(_) | StepKind::Number(_) | StepKind::Sort(_) => {
                    chain.push(step.clone());
                    continue;
                }
                StepKind::Match(matching) => {
                    let link = self.build.number(&mut chain);
                    chain = self.build.then(chain, []);
                    row.shape = matching.geometry.as_ref().map(|pair| pair.row).or(row.shape);
                    row.links.push(link);
                    let entering = Fields { links: vec![link], ..row.clone() };
                    matches.push(self.matching(&chain, matching, step.span, entering));
                }
                StepKind::Group { .. } | StepKind::Append { .. } => row = Fields::default(),
                StepKind::Explode { part, .. } => row.shape = Some(*part),
                StepKind::Filter { .. } | StepKind::Limit(_) | StepKind::Distinct { .. } => {}
            }
            chain = self.build.then(chain, [without_rejects(step)]);
            stages.push((step.span, chain.counter.clone()));
        }

        let for_readers = self.build.branch(&chain);
        let relation = self.build.close(for_readers, output.columns.clone(), Vec::new());
        row.values.clear();
        for column in &output.columns {
            let OutputColumn::Named { name, id } = column else { continue };
            if same_name(name, GEOM) && self.build.program.column(*id).ty == Type::Geometry {
                row.shape = Some(*id);
            } else {
                row.values.push((name.clone(), *id));
            }
        }
        let total = chain.counter.clone();
        let shown = self.build.sample(chain, if matches.is_empty() { self.rows } else { self.most() });
        let linked_from = matches.len() - row.links.len();
        let (base, result) = (self.name_of(&input.relation), self.build.layer(shown, row, total));
        (View { mapping: index, base, rows_in, samples, stages, matches, result, linked_from }, relation)
    }

    /// Branches from `chain` to find the match's pairs, before its `reduce` collapses them.
    fn matching(&mut self, chain: &Chain, step: &Match, span: Span, entering: Fields) -> MatchView {
        let link = entering.links[0];
        let linked = |values, shape| Fields { links: vec![link], values, shape };
        let rows = self.build.branch(chain);
        let rows = self.build.layer(rows, entering, chain.counter.clone());

        let pairs = self.build.branch(chain);
        let paired =
            Match { pairing: uncollapsed(&step.pairing), unmatched: Unmatched::Drop, ..step.clone() };
        let pairs = self.build.then(pairs, [Step { kind: StepKind::Match(Box::new(paired)), span }]);
        let total = pairs.counter.clone();

        let (owner, count) = (self.build.column("row", Type::Int), self.build.column("pairs", Type::Int));
        let group = StepKind::Group {
            keys: vec![(owner, self.build.read(link))],
            aggregates: vec![(count, count_all())],
        };
        let counts = self.build.branch(&pairs);
        let counts = self.build.then(counts, [self.build.step(group)]);
        let fields = Fields { links: vec![owner], values: vec![("pairs".into(), count)], shape: None };
        let counts = self.build.layer(counts.clone(), fields, counts.counter);

        let first = [self.build.scatter(link), self.build.step(StepKind::Limit(self.most()))];
        let mut pairs = self.build.then(pairs, first);
        let mut values = self.key(&step.candidates);
        let read = step.candidates.columns.iter().filter(|(id, _)| self.read.contains(id));
        let read: Vec<_> = read.filter(|(id, _)| values.iter().all(|(_, key)| key != id)).cloned().collect();
        values.extend(read.into_iter().map(|(id, name)| (name, id)));

        let (mut candidates, mut line, mut unit) = (None, None, None);
        if let Some(pair) = &step.geometry {
            let fields = Fields { links: Vec::new(), values: values.clone(), shape: Some(pair.candidate) };
            candidates = Some(self.candidates(&pairs, step, fields));
            let id = *line.insert(self.build.column("line", Type::Geometry));
            pairs.push(self.build.step(StepKind::Derive(vec![(id, self.line(pair))])));
            if !matches!(step.pairing, Pairing::Spatial { .. }) {
                values.insert(0, ("distance".into(), pair.distance));
                unit = Some(self.unit(pair.metric));
            }
        }
        let pairs = self.build.layer(pairs, linked(values, line), total);
        let (source, drops_unmatched) =
            (self.name_of(&step.candidates.relation), step.unmatched != Unmatched::Keep);
        MatchView { span, source, drops_unmatched, unit, rows, counts, pairs, candidates }
    }

    fn candidates(&mut self, pairs: &Chain, step: &Match, fields: Fields) -> [Layer; 2] {
        let mut all = self.build.open(step.candidates.clone());
        let total = all.counter.clone();
        all = self.build.then(all, [self.build.step(StepKind::Limit(MAX_CANDIDATES))]);
        let all = self.build.layer(all, fields.clone(), total);

        let by = fields.shape.iter().map(|&id| self.build.read(id)).collect();
        let matched = self.build.branch(pairs);
        let matched = self.build.then(matched, [self.build.step(StepKind::Distinct { by, rejects: None })]);
        [all, self.build.layer(matched.clone(), fields, matched.counter)]
    }

    /// The shortest line between the two; where they meet, one from within each.
    fn line(&self, pair: &PairGeometry) -> Expr {
        let build = &self.build;
        let both = || vec![build.read(pair.row), build.read(pair.candidate)];
        let inner = both().into_iter().map(|side| build.call("st_pointonsurface", vec![side])).collect();
        let branches = vec![(build.call("st_intersects", both()), build.call("st_makeline", inner))];
        let otherwise = Some(Box::new(build.call("st_shortestline", both())));
        build.expr(ExprKind::Case { branches, otherwise }, Type::Geometry)
    }

    fn unit(&self, metric: Metric) -> &'static str {
        use crate::crs::CrsKind::Projected;
        match (metric, self.build.original.crs.as_ref().map(|crs| crs.kind)) {
            (Metric::Units, kind) if kind != Some(Projected { metres_per_unit: 1.0 }) => "CRS units",
            _ => "m",
        }
    }

    fn most(&self) -> u64 {
        self.rows.max(MAX_SHOWN)
    }

    fn source(&self, input: &Input) -> Option<&Source> {
        let Relation::Source(index) = input.relation else { return None };
        Some(&self.build.program.sources[index])
    }

    /// Its geometry, unless that has no CRS to be drawn in.
    fn placed_geometry(&self, input: &Input) -> Option<ColumnId> {
        let has_crs = |source: &Source| source.geometry.as_ref().is_some_and(|it| it.crs.is_some());
        input.geom.filter(|_| self.build.original.crs.is_some() && self.source(input).is_none_or(has_crs))
    }

    fn key(&self, input: &Input) -> Vec<(String, ColumnId)> {
        let key = self.source(input).map_or(&[][..], |source| &source.key);
        input
            .columns
            .iter()
            .filter(|(_, name)| key.contains(name))
            .map(|(id, name)| (name.clone(), *id))
            .collect()
    }

    fn name_of(&self, relation: &Relation) -> String {
        match relation {
            Relation::Source(index) => self.build.program.sources[*index].name.clone(),
            Relation::Mapping(index) => self.build.program.mappings[*index].name.clone(),
            Relation::Rejects { name, .. } => name.clone(),
        }
    }
}

/// After all that chooses rows for the first match, so that a narrow `where` leaves a whole sample.
fn sample_position(steps: &[Step]) -> Option<usize> {
    let first_match = steps.iter().position(|step| matches!(step.kind, StepKind::Match(_)))?;
    let chooses = |step: &Step| !matches!(step.kind, StepKind::Derive(_));
    Some(steps[..first_match].iter().rposition(chooses).map_or(0, |last| last + 1))
}

fn without_rejects(step: &Step) -> Step {
    let mut step = step.clone();
    match &mut step.kind {
        StepKind::Filter { rejects, .. } | StepKind::Distinct { rejects, .. } => *rejects = None,
        StepKind::Match(step) if step.unmatched != Unmatched::Keep => step.unmatched = Unmatched::Drop,
        _ => {}
    }
    step
}

/// The pairing that gives a row for each pair that this one's result is made of.
fn uncollapsed(pairing: &Pairing) -> Pairing {
    let reduce = match pairing.reduction() {
        Reduction::Plain(first @ Reduce::First { .. }) => first.clone(),
        _ => Reduce::None,
    };
    match pairing.clone() {
        Pairing::Nearest { k, max_distance, .. } => {
            Pairing::Nearest { k, max_distance, reduce: NearestReduce::Plain(reduce) }
        }
        Pairing::Within { max_distance, .. } => Pairing::Within { max_distance, reduce },
        Pairing::Spatial { predicate, .. } => Pairing::Spatial { predicate, reduce },
        Pairing::On { condition, .. } | Pairing::OnKeepingCandidates { condition } => {
            Pairing::On { condition, reduce }
        }
    }
}

fn count_all() -> Aggregate {
    Aggregate {
        function: AggregateFunction::Count,
        arguments: Vec::new(),
        distinct: false,
        order_by: Vec::new(),
        filter: None,
        ty: Type::Int,
    }
}

/// The columns that the matches, the items of their `reduce` and the output read.
fn columns_read(pipeline: &Pipeline, output: &Output) -> BTreeSet<ColumnId> {
    let steps =
        pipeline.steps.iter().filter(|step| matches!(step.kind, StepKind::Derive(_) | StepKind::Match(_)));
    let (expressions, written) =
        (steps.flat_map(|step| step.kind.expressions()), output.named().map(|(_, id)| id));
    expressions.flat_map(Expr::columns).chain(written).collect()
}
