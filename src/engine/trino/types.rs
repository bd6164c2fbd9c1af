//! Trino's types as the language's, and its values as the text that DuckDB reads them from.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::sql::duckdb::import;
use crate::types::Type;

pub fn language_type(stored: &str) -> Type {
    let (name, parameters) = stored.split_once('(').unwrap_or((stored, ")"));
    let parameters = parameters.strip_suffix(')').unwrap_or(parameters);
    let other = || Type::Other(stored.into());
    match name {
        "boolean" => Type::Bool,
        "tinyint" | "smallint" | "integer" | "bigint" => Type::Int,
        "real" | "double" => Type::Float,
        "decimal" => {
            let digits = parameters.split_once(',').and_then(|(precision, scale)| {
                Some(Type::Decimal { precision: precision.parse().ok()?, scale: scale.trim().parse().ok()? })
            });
            digits.unwrap_or_else(other)
        }
        "varchar" | "char" => Type::Text,
        "date" => Type::Date,
        "timestamp" | "timestamp with time zone" => Type::Timestamp,
        "uuid" => Type::Uuid,
        "json" => Type::Json,
        "Geometry" => Type::Geometry,
        "array" => match language_type(parameters) {
            Type::Other(_) => other(),
            element => Type::list(element),
        },
        _ => other(),
    }
}

/// The type that a column of a result has once it is in DuckDB.
pub fn type_in_duckdb(ty: &Type) -> Type {
    match ty {
        Type::Other(name) if name == "varbinary" => Type::Other("BLOB".into()),
        Type::List(element) => Type::list(type_in_duckdb(element)),
        _ => import::type_in_duckdb(ty),
    }
}

/// The value as [`import::import_to_duckdb`] takes it. `stored` is Trino's name for its type.
pub fn text(value: Value, ty: &Type, stored: &str) -> Option<String> {
    Some(match (value, ty) {
        (Value::Null, _) => return None,
        (Value::Array(items), Type::List(element)) => list(items, element, stored).to_string(),
        (Value::String(base64), _) if stored.contains("varbinary") => {
            let bytes = STANDARD.decode(base64).ok()?;
            let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
            let hex = digits.filter_map(|digit| char::from_digit(digit.into(), 16));
            (if *ty == Type::Geometry { "" } else { "\\x" }).chars().chain(hex).collect()
        }
        (Value::String(text), _) => text,
        (other, _) => other.to_string(),
    })
}

fn list(items: Vec<Value>, element: &Type, stored: &str) -> Value {
    let item = |item| match (item, element) {
        (Value::Array(items), Type::List(element)) => list(items, element, stored),
        (item, _) => text(item, element, stored).into(),
    };
    items.into_iter().map(item).collect()
}
