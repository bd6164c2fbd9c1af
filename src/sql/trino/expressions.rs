//! Trino's operators and conversions. There, geometry is WKB and JSON is its text.

use super::Trino;
use crate::functions::AggregateFunction::JsonbAgg;
use crate::ir::{Expr, Operator};
use crate::sql::expr::{Call, Cast, Expressions, Group};
use crate::sql::lower::{Lowering, form};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Expressions for Trino {
    fn operator(&self, operator: Operator, left: &Expr, _: &Expr, result: &Type) -> Option<&'static str> {
        Some(match (operator, &left.ty, result) {
            (Operator::Less, Type::Float, _) => "@float_below($1, $2)",
            (Operator::LessOrEqual, Type::Float, _) => "@float_at_most($1, $2)",
            (Operator::Greater, Type::Float, _) => "@float_below($2, $1)",
            (Operator::GreaterOrEqual, Type::Float, _) => "@float_at_most($2, $1)",
            (_, Type::Int, Type::Date) => "date_add('day', $1, $2)",
            (_, _, Type::Date) => "date_add('day', $3 $2, $1)",
            (_, Type::Date, Type::Int) => "date_diff('day', $2, $1)",
            _ => return None,
        })
    }

    fn convert(&self, cast: &Cast, value: &Sql, from: &Type, to: &Type) -> Option<Sql> {
        match (from, to) {
            (Type::Unknown, Type::Geometry) => Some(sql!("ST_AsBinary($value)"; value)),
            (Type::Unknown, Type::Json) => Some(cast.to_json(value, from)),
            (Type::Timestamp, Type::Text) => Some(sql!("@timestamp_to_text($value)"; value)),
            _ => None,
        }
    }

    fn to_json(&self, cast: &Cast, value: &Sql, ty: &Type) -> Option<Sql> {
        Some(match ty {
            Type::Bool | Type::Int | Type::Null => value.cast(&Type::Text),
            Type::Date => form!(cast, to_json, value.cast(&Type::Text)),
            Type::Timestamp => {
                form!(cast, to_json, sql!("replace(@timestamp_to_text($value), ' ', 'T')"; value))
            }
            Type::List(element) => {
                sql!("@json_array($1)"; cast.each(value, |item| cast.to_json(item, element)))
            }
            _ => return None,
        })
    }

    fn aggregate(&self, group: &Group, lowering: &mut Lowering) -> Option<Sql> {
        (group.aggregate.function == JsonbAgg)
            .then(|| sql!("@json_array($1)"; group.converted_to_json(lowering).list(lowering)))
    }

    /// It has no routines, so all is written in place.
    fn call(&self, call: &Call, arguments: &[Sql], lowering: &mut Lowering) -> Sql {
        let mut body = |arguments: &[Sql]| call.fill(arguments, lowering).enclosed();
        match call.must_bind(arguments, call.has("->") || call.has("SELECT")) {
            true => call.bound(arguments, ["transform(ARRAY[$1], $2 -> $3)[1]", "ROW($1)", "$1[$2]"], body),
            false => body(arguments),
        }
    }
}
