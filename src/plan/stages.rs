//! Plans a pipeline: which columns each stage carries, and how many rows it may give.

use super::liveness::{self, Live};
use super::scan::Extent;
use super::strategy::{Operand, Problem};
use super::{Choice, Conditions, Geometry, Identity, Planner, Pushdown};
use crate::crs::CrsKind;
use crate::ir::*;
use crate::types::Type;

/// A greater guess says nothing.
const MOST_ROWS: u64 = 1 << 40;

pub struct Stages<'a> {
    pub input: &'a Input,
    pub rows_read: Option<u64>,
    pub stages: Vec<Stage<'a>>,
}

pub struct Stage<'a> {
    pub step: &'a Step,
    /// The columns that must reach it, and those that must leave it.
    pub before: Live,
    pub after: Live,
    /// A guess at the rows that leave it, which is seldom too low.
    pub rows: Option<u64>,
    /// What of a `where` the scan has not applied.
    pub conditions: Vec<&'a Expr>,
    pub matching: Option<Matching<'a>>,
    /// How many turns its groups take, so that each turn's lists fit in memory.
    pub batches: u64,
    /// Its rows are stored although they are read once: an error then points at this stage.
    pub is_stored: bool,
}

pub struct Matching<'a> {
    pub candidates: Option<u64>,
    pub conditions: Conditions<'a>,
    pub choice: Choice<'a>,
    /// Neither its rows nor its result are stored.
    pub streams: bool,
    /// The reader of its rows, if their scan has left out some that it would drop.
    pub narrowed: Option<&'a Input>,
}

impl Stages<'_> {
    pub fn rows(&self) -> Option<u64> {
        self.stages.last().map_or(self.rows_read, |stage| stage.rows)
    }
}

impl<'a> Planner<'a> {
    /// Carries only the columns that lead to `wanted`.
    pub(super) fn stages(&mut self, input: &'a Input, steps: &'a [Step], wanted: Live) -> Stages<'a> {
        let mut live = vec![wanted];
        for step in steps.iter().rev() {
            live.push(liveness::live_before(step, &live[live.len() - 1]));
        }
        live.reverse();
        let mut extent = self.read(input, self.push_steps(input, steps), self.reads_once(input, steps));
        let (rows_read, scan) = (extent.rows, self.plan.scan_of(input));
        // Other rows are copied, to number them.
        extent.is_indexed &= scan.map(|at| &self.plan.scans[at]).is_some_and(|scan| {
            scan.identity == Identity::Key
                && matches!(&scan.source.key[..], [key] if scan.source.type_of(key) == Type::Int)
        });
        let stages = steps.iter().zip(live.windows(2)).map(|(step, live)| {
            let mut stage = self.stage(step, &live[0], &live[1], extent);
            scan.inspect(|&at| self.plan.scans[at].pushed.relieve(&mut stage.conditions));
            extent =
                Extent { rows: stage.rows, ..if only_renames(step) { extent } else { Extent::default() } };
            stage
        });
        Stages { input, rows_read, stages: stages.collect() }
    }

    /// Whether the first of `steps` reads the input's rows just once. A match does not, but of a join on keys
    /// only the keys are read again, which costs little in a file of columns.
    fn reads_once(&self, input: &Input, steps: &[Step]) -> bool {
        let Some(StepKind::Match(step)) =
            steps.iter().find(|step| !only_renames(step)).map(|step| &step.kind)
        else {
            return true;
        };
        let (conditions, Relation::Source(index)) = (Conditions::of(step), &input.relation) else {
            return false;
        };
        let source = &self.plan.program.sources[*index];
        let are_columns = conditions.equal.iter().all(|(key, _)| matches!(key.kind, ExprKind::Column(_)));
        let is_on_keys =
            step.geometry.is_none() && !conditions.equal.is_empty() && conditions.others.is_empty();
        step.is_inner_join() && is_on_keys && are_columns && source.key.is_empty() && source.is_columnar()
    }

    fn stage(&mut self, step: &'a Step, before: &Live, after: &Live, given: Extent<'a>) -> Stage<'a> {
        let expressions = liveness::reads(step, after).expressions;
        expressions.iter().for_each(|expr| self.side_tables(expr));
        let is_stored = self.plan.settings.times_stages || expressions.iter().any(|expr| expr.can_fail());
        let (before, after, rows) = (before.clone(), after.clone(), given.rows);
        let mut stage = Stage {
            step,
            before,
            after,
            rows,
            conditions: Vec::new(),
            matching: None,
            batches: 1,
            is_stored,
        };
        match &step.kind {
            StepKind::Match(step) => {
                let matching = self.matching(step, &stage.after, given);
                let pairs = match step.pairing {
                    Pairing::Nearest { k, .. } => Some(k.into()),
                    _ => matching.candidates,
                };
                stage.batches = self
                    .batches(step.pairing.aggregates(), rows.zip(pairs).map(|(a, b)| a.saturating_mul(b)));
                stage.rows = match step.pairing {
                    _ if !step.pairing.repeats_rows() => rows,
                    Pairing::Nearest { k, .. } => rows.map(|rows| rows.saturating_mul(k.into())),
                    _ => None,
                };
                stage.matching = Some(matching);
            }
            StepKind::Derive(items) => self.rename(items),
            StepKind::Filter { condition, .. } => stage.conditions = condition.conjuncts(),
            StepKind::Limit(count) => stage.rows = Some(rows.map_or(*count, |rows| rows.min(*count))),
            StepKind::Group { keys, .. } if keys.is_empty() => stage.rows = Some(1),
            StepKind::Group { keys, aggregates } => {
                self.rename(keys);
                stage.batches = self.batches(aggregates, rows);
            }
            StepKind::Append { input, .. } => {
                stage.rows = rows.zip(self.read(input, Pushdown::default(), true).rows).map(|(a, b)| a + b);
            }
            StepKind::Explode { whole, part, .. } => {
                let is_spherical = self.plan.geometry(*whole).is_spherical;
                self.plan.geometry.insert(*part, Geometry { is_spherical, ..Geometry::default() });
            }
            StepKind::Number(_) | StepKind::Sort(_) | StepKind::Distinct { .. } => {}
        }
        stage.rows = stage.rows.filter(|&rows| rows <= MOST_ROWS);
        stage
    }

    /// What holds of a geometry holds under another name.
    fn rename(&mut self, items: &[(ColumnId, Expr)]) {
        for (id, expr) in items {
            let ExprKind::Column(original) = expr.kind else { continue };
            self.plan.geometry.insert(*id, self.plan.geometry(original));
        }
    }

    fn batches(&self, aggregates: &[(ColumnId, Aggregate)], values: Option<u64>) -> u64 {
        let settings = self.plan.settings;
        let has_lists = settings.can.holds_all_groups && aggregates.iter().any(|(_, it)| it.holds_values());
        let tuning = settings.tuning;
        let bytes = values.unwrap_or(u64::MAX).saturating_mul(tuning.listed_bytes).min(tuning.list_bytes);
        settings
            .memory_limit
            .filter(|_| has_lists)
            .map_or(1, |limit| bytes.div_ceil(limit).clamp(1, tuning.most_batches))
    }

    fn matching(&mut self, step: &'a Match, after: &Live, mut rows: Extent<'a>) -> Matching<'a> {
        let mut conditions = Conditions::of(step);
        let pushed = self.push_match(step, &conditions, rows);
        pushed.relieve(&mut conditions.own);
        let are_narrowed = !pushed.is_empty();
        let mut candidates = self.read(&step.candidates, pushed, false);

        // An index serves only a table's own columns and rows.
        let is_column = |expr: &Expr| matches!(expr.kind, ExprKind::Column(_));
        let is_in_other_crs = self.crs.is_some_and(|crs| crs.kind != CrsKind::LonLat)
            && step.geometry.as_ref().is_some_and(|pair| pair.metric == Metric::Spheroid)
            && !matches!(step.pairing, Pairing::Spatial { .. });
        rows.is_indexed &= conditions.equal.iter().all(|(key, _)| is_column(key));
        candidates.is_indexed &=
            conditions.own.is_empty() && conditions.equal.iter().all(|(_, key)| is_column(key));
        let operand = |extent: Extent, id: Option<ColumnId>| {
            let geometry = id.map(|id| self.plan.geometry(id)).unwrap_or_default();
            let is_moved = is_in_other_crs || geometry.needs_placing(self.plan.wraps(self.crs));
            Operand { count: extent.rows, is_indexed: extent.is_indexed && !is_moved, geometry }
        };
        let problem = Problem {
            step,
            conditions: &conditions,
            rows: operand(rows, step.geometry.as_ref().map(|pair| pair.row)),
            candidates: operand(candidates, step.geometry.as_ref().map(|pair| pair.candidate)),
            are_narrowed,
            holds_raw_sql: liveness::match_inputs(step, after).into_iter().any(Expr::holds_raw_sql),
            crs: self.crs,
            settings: self.plan.settings,
        };
        Matching {
            candidates: candidates.rows,
            choice: problem.choose(),
            conditions,
            streams: rows.is_streamed,
            narrowed: rows.narrowed,
        }
    }
}

fn only_renames(step: &Step) -> bool {
    matches!(&step.kind, StepKind::Derive(items) if items.iter().all(|(_, it)| matches!(it.kind, ExprKind::Column(_))))
}
