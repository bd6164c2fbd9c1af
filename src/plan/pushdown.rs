//! What a scan can leave out, before it checks, repairs or stores anything.

use super::conditions::below;
use super::scan::Extent;
use super::{Conditions, Geometry, Planner, Tables, geometry_facts};
use crate::catalog::Shape;
use crate::crs::CrsKind;
use crate::functions::Role;
use crate::ir::*;
use crate::types::Type;

#[derive(Default)]
pub struct Pushdown<'a> {
    /// The reader, whose columns the conditions read.
    pub input: Option<&'a Input>,
    /// No later stage applies these again.
    pub conditions: Vec<&'a Expr>,
    pub area: Option<Area<'a>>,
    pub limit: Option<u64>,
}

/// Where the rows lie that can matter. The scan goes by boxes, and may give more.
#[derive(Clone, Copy)]
pub enum Area<'a> {
    /// A distance is in CRS units.
    Around { shape: &'a Expr, distance: Option<&'a Expr> },
    /// Within reach of each `shape` of a match's other side, which has so many `rows`.
    Near { shape: ColumnId, metric: Metric, reach: Reach, rows: u64 },
}

#[derive(Clone, Copy)]
pub enum Reach {
    Touching,
    Within(f64),
    Nearest(u32),
}

impl Pushdown<'_> {
    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty() && self.area.is_none() && self.limit.is_none()
    }

    /// A guess at how many of a source's rows are left.
    pub(super) fn rows_of(&self, all: Option<u64>) -> Option<u64> {
        let nearest = match self.area {
            Some(Area::Near { reach: Reach::Nearest(k), rows, .. }) => Some(rows * 10 * u64::from(k)),
            _ => None,
        };
        [all, self.limit, nearest].into_iter().flatten().min()
    }

    /// Takes its conditions out of `conditions`.
    pub(super) fn relieve(&self, conditions: &mut Vec<&Expr>) {
        conditions
            .retain(|condition| !self.conditions.iter().any(|pushed| std::ptr::eq(*pushed, *condition)));
    }
}

impl<'a> Planner<'a> {
    /// The first `where` and then a `limit`, where the steps before them do not mind; or what a first match drops.
    pub(super) fn push_steps(&self, input: &'a Input, steps: &'a [Step]) -> Pushdown<'a> {
        let Some(source) = self.narrowable(input) else { return Pushdown::default() };
        if let Some(StepKind::Match(step)) = steps.first().map(|step| &step.kind) {
            return Pushdown { area: self.near_candidates(step, input, source), ..Pushdown::default() };
        }
        let (mut pushed, mut is_sorted) = (Pushdown::default(), false);
        for step in steps {
            match &step.kind {
                StepKind::Derive(items) if !items.iter().any(|(_, expr)| expr.any(is_noticed)) => {}
                StepKind::Sort(keys) if !keys.iter().any(|key| key.expr.any(is_noticed)) => is_sorted = true,
                StepKind::Filter { condition, rejects: None } if pushed.is_empty() => {
                    pushed = self.push_conditions(input, source, &condition.conjuncts());
                    if pushed.conditions.len() < condition.conjuncts().len() {
                        break;
                    }
                }
                StepKind::Limit(count) if !is_sorted && self.has_order(source) => {
                    return Pushdown { limit: Some(*count), ..pushed };
                }
                _ => break,
            }
        }
        pushed
    }

    /// The conditions on the candidate alone, and how far the match reaches from few `rows`.
    pub(super) fn push_match(
        &self,
        step: &'a Match,
        conditions: &Conditions<'a>,
        rows: Extent,
    ) -> Pushdown<'a> {
        let Some(source) = self.narrowable(&step.candidates) else { return Pushdown::default() };
        let pushed = self.push_conditions(&step.candidates, source, &conditions.own);
        let near = step.geometry.as_ref().zip(rows.rows).filter(|_| rows.narrowed.is_none());
        let near = near.and_then(|(pair, count)| {
            self.near(step, source, (pair.row, self.plan.geometry(pair.row)), count)
        });
        Pushdown { area: near.or(pushed.area), ..pushed }
    }

    fn near_candidates(&self, step: &'a Match, input: &Input, source: &Source) -> Option<Area<'a>> {
        let (pair, Relation::Source(index)) = (step.geometry.as_ref()?, &step.candidates.relation) else {
            return None;
        };
        let candidates = &self.plan.program.sources[*index];
        let is_dropped =
            step.unmatched == Unmatched::Drop && !matches!(step.pairing, Pairing::Nearest { .. });
        let count = candidates
            .rows()
            .filter(|&count| is_dropped && input.geom == Some(pair.row) && Some(count) < source.rows())?;
        self.near(step, source, (pair.candidate, Geometry::of_source(candidates, Default::default())), count)
    }

    /// The input's source, unless another reader has all of it, or would have to parse it again.
    fn narrowable(&self, input: &Input) -> Option<&'a Source> {
        let Relation::Source(index) = input.relation else { return None };
        let source = &self.plan.program.sources[index];
        let is_cheap = source.is_columnar() && !self.is_staged(source);
        let wanted = &self.plan.liveness.relations[&input.relation];
        // Two scans for one mapping would count some repairs twice.
        let reads_twice = |inputs: &Vec<&Input>| {
            inputs.contains(&input) && inputs.iter().filter(|it| it.relation == input.relation).count() > 1
        };
        let is_counted_twice = wanted.geom && self.plan.liveness.mappings.values().any(reads_twice);
        let may_scan_again = is_cheap && !is_counted_twice && self.whole_scan(source).is_none();
        (source.rows().is_some() && (wanted.readers == 1 || may_scan_again)).then_some(source)
    }

    fn has_order(&self, source: &Source) -> bool {
        self.is_staged(source) || self.plan.settings.can.tables != Tables::Unordered
    }

    fn push_conditions(&self, input: &'a Input, source: &Source, conditions: &[&'a Expr]) -> Pushdown<'a> {
        // Another engine reads a staged file, and perhaps long before: it has no side table, and no clock.
        let has_side_table = |it: &Expr| matches!(it.kind, ExprKind::Scalar { .. } | ExprKind::Lookup { .. });
        let is_elsewhere = |it: &Expr| {
            has_side_table(it) || matches!(&it.kind, ExprKind::Call { arguments, .. } if arguments.is_empty())
        };
        let can_move =
            |expr: &Expr| !expr.any(|it| is_noticed(it) || self.is_staged(source) && is_elsewhere(it));
        let is_own = |id: &ColumnId| input.columns.iter().any(|(own, _)| own == id);
        let is_plain = |expr: &&Expr| {
            // A join with a side table could change the order in which rows are read.
            let is_involved = |it: &Expr| it.ty == Type::Geometry || has_side_table(it);
            can_move(expr) && !expr.can_fail() && expr.columns().iter().all(is_own) && !expr.any(is_involved)
        };
        let is_fixed = |expr: &Expr| can_move(expr) && expr.columns().is_empty() && !expr.looks_up();
        let around = |condition: &&'a Expr| {
            let (arguments, distance) = nearness(condition)?;
            let [a, b] = arguments else { return None };
            let geom = ExprKind::Column(input.geom?);
            let (_, shape) =
                [(a, b), (b, a)].into_iter().find(|(own, it)| own.kind == geom && is_fixed(it))?;
            distance.is_none_or(is_fixed).then_some(Area::Around { shape, distance })
        };
        Pushdown {
            input: Some(input),
            conditions: conditions.iter().copied().filter(is_plain).collect(),
            area: conditions.iter().find_map(around).filter(|_| self.has_boxes(source)),
            limit: None,
        }
    }

    /// Whether the scan can tell a row's place from the box of its stored geometry.
    fn has_boxes(&self, source: &Source) -> bool {
        let Some((own, working)) = source.crs().zip(self.crs) else { return false };
        match self.plan.settings.can.tables {
            Tables::Addressed if !self.is_staged(source) => geometry_facts(source).is_some(),
            Tables::Unordered if !self.is_staged(source) => false,
            _ => own.is_same_as(working) && !Geometry::of_source(source, Default::default()).is_spherical,
        }
    }

    /// Whether nothing that is known so far keeps a table from being searched where it stands.
    fn can_stay(&self, source: &Source) -> bool {
        let survey = self.statistics.get(&source.name).copied().unwrap_or_default();
        source.description.as_ref().is_some_and(|it| it.is_plain_table)
            && source.crs().zip(self.crs).is_some_and(|(own, working)| own.is_same_as(working))
            && !geometry_facts(source).is_some_and(|facts| facts.geography)
            && !survey.must_be_copied
            && Geometry::of_source(source, survey).shape != Some(Shape::Polygons)
    }

    /// The part of `source` that the other side's shapes reach, if that is worth finding for so many `rows`.
    fn near(
        &self,
        step: &Match,
        source: &Source,
        (shape, other): (ColumnId, Geometry),
        rows: u64,
    ) -> Option<Area<'a>> {
        let (tuning, metric) = (self.plan.settings.tuning, step.geometry.as_ref()?.metric);
        let facts = geometry_facts(source).cloned().unwrap_or_default();
        let has_indexes = self.plan.settings.can.tables == Tables::Addressed;
        let reach = match step.pairing {
            Pairing::Spatial { .. } => Reach::Touching,
            // A rare condition would have each row read the whole index, and a detailed row measure much of it.
            Pairing::Nearest { k, .. }
                if has_indexes && step.filter.is_none() && rows <= tuning.few_rows && !other.is_detailed =>
            {
                Reach::Nearest(k)
            }
            Pairing::Nearest { max_distance: Some(limit), .. } if !has_indexes => Reach::Within(limit),
            Pairing::Within { max_distance, .. } => Reach::Within(max_distance),
            Pairing::Nearest { .. } | Pairing::OnKeepingCandidates { .. } => return None,
            _ => Reach::Within(Conditions::of(step).radius(step, self.crs)?.constant()?),
        };
        // On the spheroid, boxes are in degrees.
        let is_in_reach = matches!(reach, Reach::Touching)
            || metric != Metric::Spheroid
            || self.crs?.kind == CrsKind::LonLat;
        let (table, are_many) = (source.description.as_ref()?, has_indexes && rows > tuning.few_rows);
        let is_dear = are_many && (facts.geography || !table.is_plain_table);
        let times = if is_dear { tuning.far_outnumbered } else { tuning.outnumbered };
        // A child may lack the index, and then each of its rows is tried on every box.
        let is_worth = rows.saturating_mul(times) <= source.rows()? && !(are_many && table.has_children)
            || facts.is_covering_declared;
        // Many rows, or large shapes, would find much of a table. But to learn what an untyped column holds takes a
        // reading of it all, which a few rows do not repay.
        let is_base = step.geometry.as_ref()?.candidate == shape;
        let may_cover = other.may_be_polygons()
            && !matches!(reach, Reach::Nearest(_))
            && (is_base || facts.shape.is_some());
        let is_better_in_place =
            has_indexes && (are_many || other.is_detailed || may_cover) && self.can_stay(source);
        let is_served = self.has_boxes(source) && !self.is_staged(source) && (facts.indexed || !has_indexes);
        (is_in_reach && is_worth && is_served && !is_better_in_place).then_some(Area::Near {
            shape,
            metric,
            reach,
            rows,
        })
    }
}

/// The two shapes that a condition needs near each other, and how near if they need not touch.
fn nearness(condition: &Expr) -> Option<(&[Expr], Option<&Expr>)> {
    let (call, limit) =
        below(condition).map_or((condition, None), |(lesser, greater)| (lesser, Some(greater)));
    let ExprKind::Call { overload, arguments } = &call.kind else { return None };
    match (overload.name, limit) {
        ("st_distance", Some(_)) => Some((arguments, limit)),
        ("st_dwithin", None) => Some((&arguments[..2], arguments.get(2))),
        _ => condition.needs_contact().then_some((arguments, None)),
    }
}

/// Whether it matters how often the expression is evaluated.
fn is_noticed(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Call { overload, .. } => overload.role == Role::Volatile,
        kind => matches!(
            kind,
            ExprKind::Cast { lenient: true, .. } | ExprKind::Sql(_) | ExprKind::EngineCall { .. }
        ),
    }
}
