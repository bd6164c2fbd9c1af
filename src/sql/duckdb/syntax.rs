//! DuckDB's types.

use super::Duckdb;
use crate::sql::tree::Syntax;
use crate::types::Type;

impl Syntax for Duckdb {
    fn type_name(&self, ty: &Type) -> String {
        match ty {
            Type::Bool => "boolean".into(),
            Type::Int => "bigint".into(),
            Type::Float => "float8".into(),
            Type::List(element) => format!("{}[]", self.type_name(element)),
            Type::Null | Type::Unknown | Type::Error => "text".into(),
            _ => ty.to_string(),
        }
    }
}
