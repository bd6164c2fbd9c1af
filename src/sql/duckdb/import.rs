//! Reads a server's result from the CSV that PostgreSQL's `COPY` gives.

use std::path::Path;

use super::Duckdb;
use crate::sql::postgis::Postgis;
use crate::sql::quote;
use crate::sql::tree::Syntax;
use crate::types::Type;

/// The type that a column of a PostgreSQL result has once it is in DuckDB.
pub fn type_in_duckdb(ty: &Type) -> Type {
    match ty {
        Type::List(element) => Type::list(type_in_duckdb(element)),
        Type::Other(name) if quote::is_duckdb_type(name) => ty.clone(),
        Type::Other(name) => match name.as_str() {
            "bytea" => Type::Other("BLOB".into()),
            "time without time zone" => Type::Other("TIME".into()),
            _ => Type::Text,
        },
        _ if ty.is_open() => Type::Text,
        _ => ty.clone(),
    }
}

/// One row, as PostgreSQL would send it.
pub fn csv_line(values: impl Iterator<Item = Option<String>>) -> String {
    let field = |value: Option<String>| {
        value.map_or(",".into(), |text| format!(",\"{}\"", text.replace('"', "\"\"")))
    };
    format!("0{}\n", values.map(field).collect::<String>())
}

/// A DuckDB query for the rows that a server sent, of which the longest is given.
pub fn import_to_duckdb(path: &Path, columns: &[(String, Type)], longest_row: usize) -> String {
    let item = |(index, (name, ty)): (usize, &(String, Type))| {
        let field = format!("c{index}");
        let text = match ty {
            Type::List(_) => format!("{field}::JSON::{}", Duckdb.type_name(&as_texts(ty))),
            _ => field,
        };
        format!("{} AS {}", parse(&text, ty), quote::name(name))
    };
    let fields: String = (0..columns.len()).map(|index| format!(", c{index}: 'VARCHAR'")).collect();
    format!(
        r#"SELECT {} FROM read_csv({}, columns = {{filler: 'VARCHAR'{fields}}}, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', new_line = '\n', allow_quoted_nulls = false, hive_partitioning = false, max_line_size = {})"#,
        columns.iter().enumerate().map(item).collect::<Vec<_>>().join(", "),
        quote::text(&path.to_string_lossy()),
        longest_row + 2_000_000,
    )
}

fn as_texts(ty: &Type) -> Type {
    match ty {
        Type::List(element) => Type::list(as_texts(element)),
        _ => Type::Text,
    }
}

/// DuckDB SQL for the value that PostgreSQL printed as `text`.
fn parse(text: &str, ty: &Type) -> String {
    let name = Duckdb.type_name(ty);
    match (ty, Postgis.type_name(ty).as_str()) {
        (Type::List(element), _) => format!("list_transform({text}, lambda e: {})", parse("e", element)),
        (Type::Geometry, _) => format!("ST_GeomFromHEXWKB({text})"),
        (Type::Json, _) => format!("json({text})"),
        (_, "jsonb") => format!("{text}::JSON::{name}"),
        (_, "interval") => format!("replace({text}, '+', '')::{name}"),
        (_, "bytea") => format!("unhex({text}[3:])"),
        (_, "date" | "timestamp" | "timestamptz") => format!(
            r"CASE WHEN suffix({text}, 'BC') THEN regexp_replace({text}, '^(\S+)(.*) BC$', '\1 (BC)\2') ELSE {text} END::{name}"
        ),
        _ => format!("{text}::{name}"),
    }
}
