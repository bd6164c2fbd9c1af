//! Trino's types, casts and numbers.

use super::Trino;
use crate::sql::tree::Syntax;
use crate::sql::{FILES, quote};
use crate::types::Type;

impl Syntax for Trino {
    fn type_name(&self, ty: &Type) -> String {
        match ty {
            // Its tables hold neither geometry nor JSON, and not all of them UUIDs.
            Type::Geometry => "varbinary".into(),
            Type::Text | Type::Json | Type::Uuid | Type::Null | Type::Unknown => "varchar".into(),
            Type::Other(name) if quote::is_duckdb_type(name) => "varchar".into(),
            Type::Float => "double".into(),
            Type::Timestamp => "timestamp(6)".into(),
            Type::List(element) => format!("array({})", self.type_name(element)),
            _ => FILES.type_name(ty),
        }
    }

    fn float(&self, value: f64) -> String {
        format!("({value:e})").replace("inf", "infinity()").replace("NaN", "nan()")
    }

    fn cast(&self, value: &str, ty: &str) -> String {
        format!("CAST({value} AS {ty})")
    }

    fn function<'a>(&self, name: &'a str) -> &'a str {
        match name {
            "array_to_string" => "array_join",
            "trunc" => "truncate",
            _ => name,
        }
    }
}
