//! PostgreSQL's arithmetic, aggregates and functions.

use super::Postgis;
use crate::functions::AggregateFunction::*;
use crate::functions::Slot;
use crate::ir::{Aggregate, Expr, Operator};
use crate::sql::expr::{Call, Cast, Expressions, Group, Magnitude};
use crate::sql::lower::Lowering;
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Expressions for Postgis {
    fn operator(&self, _: Operator, _: &Expr, _: &Expr, _: &Type) -> Option<&'static str> {
        None
    }

    /// It notices overflow, but fails on a result that is merely tiny.
    fn may_leave_range(&self, operator: Operator, a: Magnitude, b: Magnitude) -> bool {
        match operator {
            Operator::Multiply => a.least * b.least == 0.0,
            Operator::Divide => a.least / b.most == 0.0,
            _ => false,
        }
    }

    fn convert(&self, _: &Cast, value: &Sql, from: &Type, to: &Type) -> Option<Sql> {
        match (from, to) {
            (Type::Unknown, Type::Geometry) => Some(value.clone()),
            (Type::Decimal { .. }, Type::Float) => Some(value.cast(to)),
            _ => None,
        }
    }

    fn aggregate(&self, group: &Group, lowering: &mut Lowering) -> Option<Sql> {
        let (Aggregate { function, distinct, ty, .. }, value) = (group.aggregate, &group.value);
        Some(match (function, ty) {
            (Min | Max, Type::Uuid) => {
                group.plain(function.name(), &sql!("$value::text COLLATE \"C\""; value)).cast(ty)
            }
            (Sum, Type::Float) | (Avg, _) => {
                group.plain(function.name(), &sql!("$value ORDER BY $value"; value))
            }
            (JsonbAgg, _) if !distinct => group.ordered("jsonb_agg", &group.as_json(lowering).value),
            (StringAgg, _) if !distinct => {
                group.ordered("string_agg", &Sql::list([value, &group.fixed_separator()?]))
            }
            // An array of arrays must be rectangular, and has no rows to pick.
            (ArgMin | ArgMax, Type::List(_)) => {
                sql!("($1)[1]::$ty"; group.ordered("array_agg", &value.cast(&Type::Text)), ty)
            }
            _ => return None,
        })
    }

    /// A SQL function where it can inline one, and otherwise PL/pgSQL: a SQL function that is called from
    /// another is planned afresh for every row.
    fn call(&self, call: &Call, arguments: &[Sql], lowering: &mut Lowering) -> Sql {
        let can_inline = !(call.has("SELECT") || call.has("BEGIN") || call.must_bind(arguments, false));
        if can_inline && !call.is_long() {
            return call.fill(arguments, lowering);
        }
        let names = call.parameters();
        let (language, body) = match call.fill(&names, lowering) {
            body if can_inline => ("sql", sql!("SELECT $body"; body)),
            body if call.has("BEGIN") => ("plpgsql", body),
            body => ("plpgsql", sql!("BEGIN RETURN $body; END"; body)),
        };
        let parameters = names
            .iter()
            .zip(&call.signature.parameters)
            .map(|(name, it)| sql!("$name $1"; type_of(&it.slot), name));
        // `STABLE`, because it will not inline an `IMMUTABLE` function that calls a stable one, such as `to_jsonb`,
        // and would run an immutable `fail` while planning.
        let definition = sql!("($1) RETURNS $2 LANGUAGE $language STABLE PARALLEL SAFE AS $3";
            Sql::list(parameters), type_of(&call.signature.result), body.quoted(), language);
        sql!("$1($2)"; call.define(if can_inline { "_inline" } else { "" }, &definition, lowering), Sql::list(arguments))
    }
}

fn type_of(slot: &Slot) -> Sql {
    match (slot, slot.fixed()) {
        (_, Some(ty)) => ty.into(),
        (Slot::ListOfSame, _) => "anycompatiblearray".into(),
        (Slot::Decimal, _) => "numeric".into(),
        (Slot::AsJson, _) => "jsonb".into(),
        _ => "anycompatible".into(),
    }
}
