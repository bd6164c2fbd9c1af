//! Binary operators.

use crate::ir::{Expr, ExprKind, Operator};
use crate::sql::lower::{Lowering, form};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

/// A sum of more floats is checked for overflow as a whole: a check of each step would nest too deep.
const MOST_CHECKED_TERMS: usize = 8;

impl Lowering<'_> {
    pub(super) fn binary(&mut self, operator: Operator, left: &Expr, right: &Expr, ty: &Type) -> Sql {
        use Operator::*;
        let [a, b] = match operator {
            And | Or => {
                let terms = [left, right]
                    .into_iter()
                    .flat_map(|side| side.terms(operator))
                    .map(|term| self.value(term));
                return Sql::join(terms, if operator == And { " AND " } else { " OR " }).enclosed();
            }
            Add | Subtract if let Some(sum) = self.long_sum(operator, left, right, ty) => return sum,
            Equal | NotEqual | IsDistinctFrom | IsNotDistinctFrom => {
                [left, right].map(|side| self.compared(side))
            }
            Less | LessOrEqual | Greater | GreaterOrEqual => [left, right].map(|side| {
                let value = self.untyped(side);
                self.collated(&value, &side.ty)
            }),
            Concat if !matches!(ty, Type::List(_)) => [self.value(left), self.untyped(right)],
            Divide | Remainder if constant(right).is_none_or(|divisor| divisor == 0.0) => {
                // An engine's `nullif` may paste its argument twice, which doubles with each level of nesting.
                let nests =
                    right.any(|it| matches!(it.kind, ExprKind::Binary { operator: Divide | Remainder, .. }));
                let divisor = Sql::from(if nests { "@null_if($1, 0)" } else { "nullif($1, 0)" });
                [self.value(left), divisor.fill(&[self.value(right)])]
            }
            _ => [left, right].map(|side| self.value(side)),
        };
        let is_guarded =
            *ty == Type::Float && self.dialect.may_leave_range(operator, magnitude(left), magnitude(right));
        let template = match (operator, ty, &left.ty) {
            _ if let Some(own) = self.dialect.operator(operator, left, right, ty) => own,
            (Concat, Type::List(_), _) => "@list_concat($1, $2)",
            // An engine may fold a constant NULL into one that has no type.
            (Concat, ..) if [left, right].into_iter().any(may_be_constant_null) => "($1 || $2)::$4",
            (Remainder, Type::Float, _) => "@float_remainder($1, $2)",
            (Add, ..) if is_guarded => "@float_add($1, $2)",
            (Subtract, ..) if is_guarded => "@float_subtract($1, $2)",
            (Multiply, ..) if is_guarded => "@float_multiply($1, $2)",
            (Divide, ..) if is_guarded => "@float_divide($1, $2)",
            (_, Type::Date, Type::Int) => "($1::int + $2)",
            (_, Type::Date, _) => "($1 $3 $2::int)",
            (_, Type::Decimal { .. }, _) | (_, Type::Int, Type::Date) => "($1 $3 $2)::$4",
            _ => "($1 $3 $2)",
        };
        Sql::from(template).fill(&[a, b, Sql::parse(&operator.symbol().to_uppercase()), ty.into()])
    }

    fn long_sum(&mut self, operator: Operator, mut first: &Expr, right: &Expr, ty: &Type) -> Option<Sql> {
        let mut terms = vec![(operator, right)];
        while let ExprKind::Binary { operator: operator @ (Operator::Add | Operator::Subtract), left, right } =
            &first.kind
            && first.ty == *ty
        {
            terms.push((*operator, right));
            first = left;
        }
        if !matches!(ty, Type::Int | Type::Float) || first.ty != *ty || terms.len() < MOST_CHECKED_TERMS {
            return None;
        }
        let terms = terms.into_iter().chain([(Operator::Add, first)]).rev().map(|(operator, term)| {
            (if operator == Operator::Add { " + " } else { " - " }, self.value(term))
        });
        let (signs, values): (Vec<_>, Vec<_>) = terms.unzip();
        let sum = Sql::join(
            signs.iter().zip(&values).flat_map(|(sign, value)| [sign.into(), value.clone()]).skip(1),
            "",
        );
        if *ty == Type::Int {
            return Some(sum.enclosed());
        }
        // Adding the negative is exact, so the list is summed as the terms were written.
        let signed =
            signs.iter().zip(values).map(|(sign, it)| if *sign == " + " { it } else { sql!("- $it"; it) });
        Some(form!(self, float_sum, sum, Sql::list(signed)))
    }
}

pub fn constant(expr: &Expr) -> Option<f64> {
    match &expr.kind {
        ExprKind::Int(value) => Some(*value as f64),
        ExprKind::Float(value) => Some(*value),
        ExprKind::Negate(value) => constant(value).map(|value| -value),
        ExprKind::Cast { value, .. } if expr.ty == Type::Float => constant(value),
        _ => None,
    }
}

/// Bounds on the size of a float's finite values, other than zero.
pub struct Magnitude {
    pub least: f64,
    pub most: f64,
}

fn magnitude(expr: &Expr) -> Magnitude {
    let (least, most) = match (constant(expr), &expr.kind) {
        (Some(0.0), _) => (1.0, 1.0),
        (Some(value), _) => (value.abs(), value.abs()),
        (_, ExprKind::Cast { value, .. }) if value.ty == Type::Int => (1.0, 1e19),
        (_, ExprKind::Cast { value, .. }) if matches!(value.ty, Type::Decimal { .. }) => (1e-38, 1e38),
        (_, ExprKind::Measure { .. }) => (1e-100, 1e100),
        _ => (f64::from_bits(1), f64::MAX),
    };
    Magnitude { least, most }
}

fn may_be_constant_null(expr: &Expr) -> bool {
    expr.any(|it| it.kind == ExprKind::Null) && expr.columns().is_empty()
}
