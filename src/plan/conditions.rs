//! Sorts a match's conditions by which side they read, and finds those that keep its pairs near.

use super::liveness::columns_of;
use super::{Radius, Side};
use crate::crs::{Crs, LONGEST_DEGREE};
use crate::ir::*;
use crate::types::Type;

#[derive(Default)]
pub struct Conditions<'a> {
    /// On the candidate alone, and so applied once, first.
    pub own: Vec<&'a Expr>,
    /// A value of the row and a value of the candidate that must be equal.
    pub equal: Vec<(&'a Expr, &'a Expr)>,
    pub others: Vec<&'a Expr>,
}

/// A value that a distance stays under, and the factor that brings it to the distance's unit.
pub type Bound<'a> = (&'a Expr, f64);

/// Whether no equality and no nearness narrows the pairs that the match's conditions must be tried on.
pub fn compares_all_pairs(step: &Match, crs: Option<&Crs>) -> bool {
    let conditions = Conditions::of(step);
    let is_on_pair =
        |it: &&Expr| !reads_only(it, Side::Rows, step) && !reads_only(it, Side::Candidates, step);
    step.pairing.condition().is_some()
        && conditions.equal.is_empty()
        && conditions.others.iter().any(is_on_pair)
        // An engine may do better with SQL of its own.
        && !conditions.others.iter().any(|it| it.holds_raw_sql() || is_joinable(it, step))
        && conditions.radius(step, crs).is_none()
}

impl<'a> Conditions<'a> {
    pub(super) fn of(step: &'a Match) -> Self {
        let filters: Vec<_> = step.filter.iter().flat_map(Expr::conjuncts).collect();
        // A candidate that fails `on` must still come out of a right or full join.
        let keeps_all = matches!(step.pairing, Pairing::OnKeepingCandidates { .. });
        let on = step.pairing.condition().into_iter().flat_map(Expr::conjuncts).map(|it| (it, !keeps_all));
        let mut sorted = Self::default();
        for (condition, removes) in filters.into_iter().map(|it| (it, true)).chain(on) {
            if removes && reads_only(condition, Side::Candidates, step) {
                sorted.own.push(condition);
            } else if let Some(sides) = equal_sides(condition, step) {
                sorted.equal.push(sides);
            } else {
                sorted.others.push(condition);
            }
        }
        sorted
    }

    /// Which of the other conditions an engine can plan as a spatial join.
    pub(super) fn spatial(&self, step: &Match) -> Option<usize> {
        self.others.iter().position(|condition| is_joinable(condition, step))
    }

    /// How far apart a pair can be, if a condition bounds that by values of one side.
    pub(super) fn radius(&self, step: &Match, crs: Option<&Crs>) -> Option<Radius<'a>> {
        let pair = step.geometry.as_ref()?;
        // Mercator's unit is never longer than a metre, and a degree has its longest length.
        let crs_unit = match crs.filter(|_| pair.metric == Metric::Spheroid) {
            None => Some(pair.metric.unit()),
            Some(crs) if crs.is_angular => Some(LONGEST_DEGREE),
            Some(crs) => matches!(crs.epsg, Some(3857 | 3395)).then_some(1.01),
        };
        // A spatial predicate that stands alone is better served by a join on it.
        self.others.iter().filter(|condition| !condition.needs_contact()).find_map(|condition| {
            let bounds = bounds_in(condition, pair, crs_unit)?;
            let is_of = |side: &Side| bounds.iter().all(|(bound, _)| reads_only(bound, *side, step));
            Some(Radius::Of([Side::Rows, Side::Candidates].into_iter().find(is_of)?, bounds))
        })
    }
}

fn reads_only(expr: &Expr, side: Side, step: &Match) -> bool {
    expr.columns().into_iter().all(|id| {
        let is_of_pair =
            step.geometry.as_ref().is_some_and(|pair| [pair.distance, pair.overlap].contains(&id));
        !is_of_pair && columns_of(&step.candidates).any(|own| own == id) == (side == Side::Candidates)
    })
}

/// The row's side and the candidate's side of an equality between the two.
fn equal_sides<'a>(condition: &'a Expr, step: &Match) -> Option<(&'a Expr, &'a Expr)> {
    let ExprKind::Binary { operator: Operator::Equal, left, right } = &condition.kind else { return None };
    let is_key = |expr: &Expr, side| {
        let is_plain =
            !expr.holds_raw_sql() && !matches!(expr.ty, Type::Geometry | Type::Json | Type::List(_));
        is_plain && !expr.columns().is_empty() && reads_only(expr, side, step)
    };
    let sides = [(&**left, &**right), (&**right, &**left)];
    sides.into_iter().find(|(row, candidate)| is_key(row, Side::Rows) && is_key(candidate, Side::Candidates))
}

/// Whether it is a function of a geometry of each side that holds only where they are near.
fn is_joinable(condition: &Expr, step: &Match) -> bool {
    let shapes: Vec<_> =
        condition.children().into_iter().filter(|child| child.ty == Type::Geometry).collect();
    let has = |side| shapes.iter().any(|shape| !shape.columns().is_empty() && reads_only(shape, side, step));
    let is_near =
        condition.needs_contact() || matches!(condition.kind, ExprKind::EngineCall { .. } | ExprKind::Sql(_));
    is_near && has(Side::Rows) && has(Side::Candidates) && !condition.looks_up()
}

pub(super) fn number(expr: &Expr) -> Option<f64> {
    match &expr.kind {
        ExprKind::Int(value) => Some(*value as f64),
        ExprKind::Float(value) => Some(*value),
        ExprKind::Cast { value, .. } if expr.ty == Type::Float => number(value),
        _ => None,
    }
}

/// The lesser and the greater side of a comparison.
pub(super) fn below(condition: &Expr) -> Option<(&Expr, &Expr)> {
    match &condition.kind {
        ExprKind::Binary { operator: Operator::Less | Operator::LessOrEqual, left, right } => {
            Some((left, right))
        }
        ExprKind::Binary { operator: Operator::Greater | Operator::GreaterOrEqual, left, right } => {
            Some((right, left))
        }
        ExprKind::Not(inner) => below(inner).map(|(lesser, greater)| (greater, lesser)),
        _ => None,
    }
}

/// If the condition holds only for pairs that are near: values whose greatest, or else zero, bounds their distance.
fn bounds_in<'a>(condition: &'a Expr, pair: &PairGeometry, crs_unit: Option<f64>) -> Option<Vec<Bound<'a>>> {
    let of_pair = |expr: &'a Expr| {
        let ExprKind::Call { overload, arguments } = &expr.kind else { return None };
        let has = |id| arguments.iter().take(2).any(|argument| argument.kind == ExprKind::Column(id));
        (has(pair.row) && has(pair.candidate)).then_some((overload.name, arguments))
    };
    let inner = |condition| bounds_in(condition, pair, crs_unit);
    match (&condition.kind, below(condition)) {
        (_, Some((lesser, greater))) if lesser.kind == ExprKind::Column(pair.distance) => {
            Some(vec![(greater, 1.0)])
        }
        (_, Some((lesser, greater))) if greater.kind == ExprKind::Column(pair.overlap) => {
            let is_strict = matches!(
                condition.kind,
                ExprKind::Binary { operator: Operator::Less | Operator::Greater, .. }
            );
            number(lesser).filter(|&least| least > 0.0 || least == 0.0 && is_strict).map(|_| Vec::new())
        }
        (ExprKind::Binary { operator: Operator::Equal, left, right }, _)
            if left.kind == ExprKind::Column(pair.distance) =>
        {
            Some(vec![(right, 1.0)])
        }
        (_, Some((lesser, greater))) => {
            (of_pair(lesser)?.0 == "st_distance").then_some(vec![(greater, crs_unit?)])
        }
        (ExprKind::Binary { operator: Operator::Or, left, right }, _) => {
            Some([inner(left)?, inner(right)?].concat())
        }
        (ExprKind::Binary { operator: Operator::And, left, right }, _) => {
            inner(left).or_else(|| inner(right))
        }
        _ => match of_pair(condition)? {
            ("st_dwithin", arguments) => Some(vec![(&arguments[2], crs_unit?)]),
            _ => condition.needs_contact().then(Vec::new),
        },
    }
}
