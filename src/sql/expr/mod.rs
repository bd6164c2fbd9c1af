//! Expressions and aggregates as SQL that means the same on every engine. Every value is safe to use as an operand.

mod aggregate;
mod cast;
mod expand;
mod operator;
mod scalar;

pub use aggregate::Group;
pub use cast::Cast;
pub use expand::Call;
pub use operator::{Magnitude, constant};

use super::lower::{Lowering, form};
use super::tree::{Sql, sql};
use crate::ir::{Expr, Operator, SortKey};
use crate::types::Type;

/// Where an engine needs more than a [form](super::lower::Forms). `None` leaves it to the shared SQL.
pub trait Expressions {
    /// A template over `$1` and `$2`.
    fn operator(&self, operator: Operator, left: &Expr, right: &Expr, result: &Type) -> Option<&'static str>;

    /// Whether arithmetic on floats could leave their range in a way that needs care: by default, unnoticed.
    fn may_leave_range(&self, operator: Operator, a: Magnitude, b: Magnitude) -> bool {
        match operator {
            Operator::Multiply => (a.most * b.most).is_infinite(),
            Operator::Divide => (a.most / b.least).is_infinite(),
            _ => (a.most + b.most).is_infinite(),
        }
    }

    fn convert(&self, cast: &Cast, value: &Sql, from: &Type, to: &Type) -> Option<Sql>;

    fn to_json(&self, _cast: &Cast, _value: &Sql, _ty: &Type) -> Option<Sql> {
        None
    }

    fn aggregate(&self, group: &Group, lowering: &mut Lowering) -> Option<Sql>;

    /// The group's `value`s, in its order.
    fn list(&self, group: &Group, value: &Sql) -> Sql {
        group.ordered("array_agg", value)
    }

    /// A call of the function table's, with each argument evaluated once.
    fn call(&self, call: &Call, arguments: &[Sql], lowering: &mut Lowering) -> Sql;
}

/// An item of an `ORDER BY`. NULLs come last.
#[derive(Clone)]
pub struct Ordering {
    pub value: Sql,
    pub descending: bool,
}

impl From<Ordering> for Sql {
    fn from(Ordering { value, descending }: Ordering) -> Self {
        if descending { sql!("$value DESC NULLS LAST"; value) } else { value }
    }
}

impl Lowering<'_> {
    pub fn sort_key(&mut self, key: &SortKey) -> Ordering {
        let value = self.grouping_key(&key.expr);
        Ordering { value: self.collated(&value, &key.expr.ty), descending: key.descending }
    }

    /// Text sorts by code point, whatever the server's locale.
    pub fn collated(&self, value: &Sql, ty: &Type) -> Sql {
        if *ty.innermost() == Type::Text { form!(self, collated, value) } else { value.clone() }
    }

    /// For `GROUP BY` and `PARTITION BY`: equal where the language calls the values equal. Geometries
    /// are equal whatever their direction and first vertex. The key has the expression's own type.
    pub fn grouping_key(&mut self, expr: &Expr) -> Sql {
        let value = self.value(expr);
        self.comparable(value, &expr.ty)
    }

    fn comparable(&self, value: Sql, ty: &Type) -> Sql {
        match ty {
            Type::Geometry => form!(self, geometry_key, value),
            Type::Json => form!(self, json_key, value),
            _ => value,
        }
    }
}
