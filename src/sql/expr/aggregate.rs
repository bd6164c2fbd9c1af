//! Aggregates, with the same result whatever order an engine meets the rows in.

use super::Ordering;
use crate::functions::AggregateFunction::*;
use crate::ir::{Aggregate, Expr, ExprKind, SortKey};
use crate::sql::lower::{Lowering, form};
use crate::sql::tree::{Sql, Term, sql};
use crate::types::Type;

/// An aggregate, with the SQL of its parts.
#[derive(Clone)]
pub struct Group<'a> {
    pub aggregate: &'a Aggregate,
    pub value: Sql,
    /// Of the value.
    pub ty: &'a Type,
    pub order: Vec<Ordering>,
    conditions: Vec<Sql>,
}

impl Lowering<'_> {
    /// `row_order` is the rows' own order. Over no rows, it gives [`Self::over_nothing`].
    pub fn aggregate(&mut self, aggregate: &Aggregate, row_order: &[Ordering]) -> Sql {
        let conditions = aggregate.filter.iter().map(|filter| self.value(filter)).collect();
        let mut order: Vec<_> = aggregate.order_by.iter().map(|key| self.sort_key(key)).collect();
        order.extend_from_slice(row_order);
        let (value, ty) = match aggregate.arguments.first() {
            None => (sql!("*"), &Type::Int),
            Some(argument) if argument.ty == Type::Null => {
                (self.value(argument).cast(&Type::Text), &argument.ty)
            }
            Some(argument) => (self.value(argument), &argument.ty),
        };
        let mut group = Group { aggregate, value, ty, order, conditions };
        if matches!(aggregate.function, Median | Stddev | Mode | StringAgg | StUnionAgg | ArgMin | ArgMax) {
            group = group.without_nulls();
        }
        if let (ArgMin | ArgMax, [_, by]) = (aggregate.function, &aggregate.arguments[..]) {
            group.conditions.push(sql!("$1 IS NOT NULL"; self.value(by)));
            group.order.insert(
                0,
                self.sort_key(&SortKey { expr: by.clone(), descending: aggregate.function == ArgMax }),
            );
        }
        let reduced = self.dialect.aggregate(&group, self).unwrap_or_else(|| group.reduced(self));
        match self.over_nothing(aggregate) {
            Some(nothing) if aggregate.function != Count => {
                sql!("coalesce($reduced, $nothing)"; reduced, nothing)
            }
            _ => reduced.enclosed(),
        }
    }

    /// The aggregate's value for a row with no candidates, unless that is NULL.
    pub fn over_nothing(&self, aggregate: &Aggregate) -> Option<Sql> {
        match aggregate.function {
            Count => Some(sql!("0::bigint")),
            JsonbAgg => Some(sql!("'[]'").cast(&aggregate.ty)),
            ArrayAgg => Some(self.dialect.forms().no_items.into()),
            _ => None,
        }
    }
}

impl Group<'_> {
    fn reduced(&self, lowering: &mut Lowering) -> Sql {
        let (Aggregate { function, distinct, ty, .. }, value) = (self.aggregate, &self.value);
        let sorted = |lowering: &Lowering| {
            form!(lowering, sorted_values, self.distinct(), value, self.clone().without_nulls().filter())
        };
        match function {
            Count if *distinct => self.plain("count", &lowering.comparable(value.clone(), self.ty)),
            Count | BoolAnd | BoolOr => self.plain(function.name(), value),
            Min if *ty == Type::Bool => self.plain("bool_and", value),
            Max if *ty == Type::Bool => self.plain("bool_or", value),
            Min | Max => self.extreme(function.name(), value, ty, lowering),
            Sum if *ty == Type::Unknown => self.plain("sum", value),
            Sum if *ty != Type::Float => self.plain("sum", value).cast(ty),
            // Floats are added from the lowest up: any other order would change the last digits.
            Sum => sql!("@total($1)"; sorted(lowering)),
            Avg => sql!("@mean($1)"; sorted(lowering)),
            Median => sql!("@middle($1)"; sorted(lowering)),
            Stddev => sql!("@deviation($1)"; sorted(lowering)),
            Mode => sql!("@commonest($1)"; self.list(lowering)),
            ArgMin | ArgMax => sql!("($1)[1]"; self.ordered("array_agg", value)),
            ArrayAgg => self.list(lowering),
            JsonbAgg => {
                let list = self.as_json(lowering).list(lowering);
                lowering.json_of(list, &Type::Unknown)
            }
            StringAgg => match self.fixed_separator() {
                Some(separator) => sql!("@join_texts($1, $separator)"; self.list(lowering), separator),
                // A group has one separator.
                None => {
                    let separators = lowering.value(&self.aggregate.arguments[1]);
                    sql!("@join_with($1, $2)"; self.list(lowering), self.extreme("min", &separators, &Type::Text, lowering))
                }
            },
            StUnionAgg => form!(lowering, union_of_group, value, Sql::list(&self.order), self.filter()),
        }
    }

    pub fn filter(&self) -> Sql {
        let conditions = Sql::join(&self.conditions, " AND ");
        (!self.conditions.is_empty()).then(|| sql!(" FILTER (WHERE $conditions)"; conditions)).into()
    }

    fn without_nulls(mut self) -> Self {
        let condition = sql!("$1 IS NOT NULL"; self.value);
        self.conditions.retain(|known| *known != condition);
        self.conditions.push(condition);
        self
    }

    fn distinct(&self) -> &'static str {
        if self.aggregate.distinct { "DISTINCT " } else { "" }
    }

    pub fn plain(&self, function: &'static str, arguments: impl Term) -> Sql {
        sql!("$function($1$arguments)$2"; self.distinct(), self.filter(), function, arguments)
    }

    pub fn ordered(&self, function: &'static str, arguments: impl Term) -> Sql {
        sql!("$function($arguments ORDER BY $1)$2"; Sql::list(&self.order), self.filter(), function, arguments)
    }

    fn extreme(&self, function: &'static str, value: &Sql, ty: &Type, lowering: &Lowering) -> Sql {
        let extreme = self.plain(function, &lowering.collated(value, ty));
        if *ty.innermost() == Type::Text { form!(lowering, uncollated, extreme) } else { extreme }
    }

    /// The values in order. `DISTINCT` keeps the first of each.
    pub fn list(&self, lowering: &Lowering) -> Sql {
        if !self.aggregate.distinct {
            return lowering.dialect.list(self, &self.value);
        }
        sql!("@first_of_each($1)"; lowering.dialect.list(self, &lowering.comparable(self.value.clone(), self.ty)))
    }

    /// With values that an engine writes as JSON as the language does.
    pub fn as_json(&self, lowering: &mut Lowering) -> Self {
        let is_native = matches!(self.ty, Type::Bool | Type::Int | Type::Text | Type::Json | Type::Unknown);
        if is_native { self.clone() } else { self.converted_to_json(lowering) }
    }

    pub fn converted_to_json(&self, lowering: &mut Lowering) -> Self {
        Self { value: lowering.json_of(self.value.clone(), self.ty), ty: &Type::Json, ..self.clone() }
    }

    pub fn fixed_separator(&self) -> Option<Sql> {
        match self.aggregate.arguments.get(1) {
            None => Some(Sql::text(",")),
            Some(Expr { kind: ExprKind::Text(text), .. }) if !text.contains(char::is_control) => {
                Some(Sql::text(text))
            }
            Some(_) => None,
        }
    }
}
