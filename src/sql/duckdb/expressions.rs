//! DuckDB's operators, aggregates and macros.

use super::Duckdb;
use crate::functions::AggregateFunction::{ArgMax, ArgMin};
use crate::ir::{Expr, Operator};
use crate::sql::expr::{Call, Cast, Expressions, Group, Ordering, constant};
use crate::sql::lower::Lowering;
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Expressions for Duckdb {
    fn operator(&self, operator: Operator, _: &Expr, right: &Expr, result: &Type) -> Option<&'static str> {
        // It overflows on the lowest int modulo -1.
        (operator == Operator::Remainder
            && *result == Type::Int
            && constant(right).is_none_or(|it| it == -1.0))
        .then_some("($1::hugeint % $2)::bigint")
    }

    fn convert(&self, _: &Cast, _: &Sql, _: &Type, _: &Type) -> Option<Sql> {
        None
    }

    fn aggregate(&self, group: &Group, _: &mut Lowering) -> Option<Sql> {
        matches!(group.aggregate.function, ArgMin | ArgMax).then(|| group.ordered("first", &group.value))
    }

    /// Twice as fast as `list(… ORDER BY …)` over many small groups. A struct sorts ascending, with NULLs last.
    fn list(&self, group: &Group, value: &Sql) -> Sql {
        let field = |Ordering { value, descending }: &Ordering| match descending {
            true => sql!("create_sort_key($value, 'DESC NULLS LAST')"; value),
            false => value.clone(),
        };
        let rows =
            sql!("list(row($1, $value))$2"; Sql::list(group.order.iter().map(field)), group.filter(), value);
        sql!("list_transform(list_sort($rows), lambda _row: _row[$1])"; group.order.len() + 1, rows)
    }

    /// A macro only substitutes, so an argument that is used twice is first bound by a lambda.
    fn call(&self, call: &Call, arguments: &[Sql], lowering: &mut Lowering) -> Sql {
        let loops = call.has("lambda") || call.has("SELECT");
        let name = call.is_long().then(|| {
            let (names, shared) = (call.parameters(), call.shared(arguments.len(), loops));
            let given = names
                .iter()
                .zip(shared)
                .map(|(it, is_bound)| if is_bound { it.clone() } else { sql!("($it)"; it) });
            let body = call.fill(&given.collect::<Vec<_>>(), lowering);
            call.define("", &sql!("($1) AS $body"; Sql::list(names), body), lowering)
        });
        let mut body = |arguments: &[Sql]| match &name {
            Some(name) => sql!("$name($1)"; Sql::list(arguments), name),
            None => call.fill(arguments, lowering).enclosed(),
        };
        match call.must_bind(arguments, loops) {
            true => {
                call.bound(arguments, ["list_transform([$1], lambda $2: $3)[1]", "row($1)", "$1[$2]"], body)
            }
            false => body(arguments),
        }
    }
}
