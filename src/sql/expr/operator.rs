//! Binary operators.

use super::expand::{Operand, helper};
use super::scalar::{operand, untyped};
use super::{Context, collated, comparable};
use crate::ir::{Expr, ExprKind, Operator};
use crate::sql::quote;
use crate::types::{Engine, Type};

pub fn binary(operator: Operator, left: &Expr, right: &Expr, ty: &Type, context: &mut dyn Context) -> String {
    use Operator::*;
    let engine = context.engine();
    let symbol = operator.symbol().to_uppercase();
    let [left, right] = match operator {
        And | Or => {
            let mut terms = Vec::new();
            [left, right].into_iter().for_each(|side| flatten(operator, side, &mut terms));
            let terms: Vec<_> = terms.into_iter().map(|term| operand(term, context).sql).collect();
            return format!("({})", terms.join(&format!(" {symbol} ")));
        }
        Equal | NotEqual | IsDistinctFrom | IsNotDistinctFrom => {
            [left, right].map(|side| comparable(untyped(side, context), &side.ty, context).sql)
        }
        Less | LessOrEqual | Greater | GreaterOrEqual
            if engine == Engine::Trino && left.ty == Type::Float =>
        {
            let sides = if matches!(operator, Less | LessOrEqual) { [left, right] } else { [right, left] };
            let name = if matches!(operator, Less | Greater) { "float_below" } else { "float_at_most" };
            return helper(name, sides.map(|side| operand(side, context)).into(), context);
        }
        Less | LessOrEqual | Greater | GreaterOrEqual => {
            [left, right].map(|side| collated(&untyped(side, context).sql, &side.ty, engine))
        }
        Concat if matches!(ty, Type::List(_)) => {
            return helper("list_concat", vec![operand(left, context), operand(right, context)], context);
        }
        Concat => [operand(left, context).sql, untyped(right, context).sql],
        Add | Subtract | Multiply | Divide | Remainder => {
            return arithmetic(operator, left, right, ty, context);
        }
    };
    format!("({left} {symbol} {right})")
}

fn flatten<'a>(joiner: Operator, expr: &'a Expr, terms: &mut Vec<&'a Expr>) {
    match &expr.kind {
        ExprKind::Binary { operator, left, right } if *operator == joiner => {
            flatten(joiner, left, terms);
            flatten(joiner, right, terms);
        }
        _ => terms.push(expr),
    }
}

fn arithmetic(operator: Operator, left: &Expr, right: &Expr, ty: &Type, context: &mut dyn Context) -> String {
    let engine = context.engine();
    let divides = matches!(operator, Operator::Divide | Operator::Remainder);
    let needs_guard = *ty == Type::Float && may_leave_range(operator, left, right, engine);
    let (a, mut b) = (operand(left, context), operand(right, context));
    if divides && constant(right).is_none_or(|divisor| divisor == 0.0) {
        // DuckDB's `nullif` pastes its argument twice, which doubles with each level of nesting.
        let is_division = |expr: &Expr| {
            matches!(expr.kind, ExprKind::Binary { operator: Operator::Divide | Operator::Remainder, .. })
        };
        b = match engine == Engine::Duckdb && right.any(is_division) {
            true => Operand::costly(helper("null_if", vec![b, Operand::cheap("0".into())], context)),
            false => Operand { sql: format!("nullif({}, 0)", b.sql), ..b },
        };
    }
    match (operator, ty, &left.ty, &right.ty) {
        (Operator::Remainder, Type::Float, ..) => return helper("float_remainder", vec![a, b], context),
        (Operator::Add, ..) if needs_guard => return helper("float_add", vec![a, b], context),
        (Operator::Subtract, ..) if needs_guard => return helper("float_subtract", vec![a, b], context),
        (Operator::Multiply, ..) if needs_guard => return helper("float_multiply", vec![a, b], context),
        (Operator::Divide, ..) if needs_guard => return helper("float_divide", vec![a, b], context),
        // DuckDB overflows on the lowest int modulo -1.
        (Operator::Remainder, Type::Int, ..)
            if engine == Engine::Duckdb && constant(right).is_none_or(|it| it == -1.0) =>
        {
            return format!("({}::hugeint % {})::bigint", a.sql, b.sql);
        }
        (_, Type::Date, Type::Int, _) if engine == Engine::Trino => {
            return format!("date_add('day', {}, {})", a.sql, b.sql);
        }
        (_, Type::Date, ..) if engine == Engine::Trino => {
            return format!("date_add('day', {} {}, {})", operator.symbol(), b.sql, a.sql);
        }
        (_, Type::Int, Type::Date, _) if engine == Engine::Trino => {
            return format!("date_diff('day', {}, {})", b.sql, a.sql);
        }
        (_, Type::Date, Type::Int, _) => return format!("({}::int + {})", a.sql, b.sql),
        (_, Type::Date, ..) => b.sql += "::int",
        _ => {}
    }
    let sql = format!("({} {} {})", a.sql, operator.symbol(), b.sql);
    let needs_type = matches!(ty, Type::Decimal { .. }) || (*ty == Type::Int && left.ty == Type::Date);
    if needs_type { format!("{sql}::{}", quote::type_name(ty, engine)) } else { sql }
}

fn constant(expr: &Expr) -> Option<f64> {
    match &expr.kind {
        ExprKind::Int(value) => Some(*value as f64),
        ExprKind::Float(value) => Some(*value),
        ExprKind::Negate(value) => constant(value).map(|value| -value),
        ExprKind::Cast { value, .. } if expr.ty == Type::Float => constant(value),
        _ => None,
    }
}

/// Whether the operation could overflow unnoticed, which DuckDB allows, or fail on a result that
/// is merely tiny, which PostgreSQL does.
fn may_leave_range(operator: Operator, left: &Expr, right: &Expr, engine: Engine) -> bool {
    let ((a_low, a_high), (b_low, b_high)) = (magnitude(left), magnitude(right));
    match (engine, operator) {
        (Engine::Duckdb | Engine::Trino, Operator::Multiply) => (a_high * b_high).is_infinite(),
        (Engine::Duckdb | Engine::Trino, Operator::Divide) => (a_high / b_low).is_infinite(),
        (Engine::Duckdb | Engine::Trino, _) => (a_high + b_high).is_infinite(),
        (Engine::Postgis, Operator::Multiply) => a_low * b_low == 0.0,
        (Engine::Postgis, Operator::Divide) => a_low / b_high == 0.0,
        (Engine::Postgis, _) => false,
    }
}

/// Bounds on the size of a float's finite values, other than zero.
fn magnitude(expr: &Expr) -> (f64, f64) {
    match (constant(expr), &expr.kind) {
        (Some(0.0), _) => (1.0, 1.0),
        (Some(value), _) => (value.abs(), value.abs()),
        (_, ExprKind::Cast { value, .. }) if value.ty == Type::Int => (1.0, 1e19),
        (_, ExprKind::Cast { value, .. }) if matches!(value.ty, Type::Decimal { .. }) => (1e-38, 1e38),
        (_, ExprKind::Measure { .. }) => (1e-100, 1e100),
        _ => (f64::from_bits(1), f64::MAX),
    }
}
