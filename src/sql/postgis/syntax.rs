//! PostgreSQL's types.

use super::Postgis;
use crate::sql::tree::Syntax;
use crate::sql::{FILES, quote};
use crate::types::Type;

impl Syntax for Postgis {
    fn type_name(&self, ty: &Type) -> String {
        match ty {
            Type::Json => "jsonb".into(),
            Type::List(element) => format!("{}[]", self.type_name(element)),
            Type::Other(name) if quote::is_duckdb_type(name) => match name.as_str() {
                "BLOB" => "bytea".into(),
                "TIME" => "time".into(),
                "INTERVAL" => "interval".into(),
                "TIMESTAMP WITH TIME ZONE" => "timestamptz".into(),
                "UBIGINT" | "HUGEINT" | "UHUGEINT" | "BIGNUM" => "decimal".into(),
                _ if name.ends_with(']') || name.starts_with("STRUCT") || name.starts_with("MAP") => {
                    "jsonb".into()
                }
                _ => "text".into(),
            },
            _ => FILES.type_name(ty),
        }
    }
}
