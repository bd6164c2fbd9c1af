//! SQL that moves rows between DuckDB and PostgreSQL through a file, exactly and in order.

use std::path::Path;

use super::Postgis;
use crate::sql::quote::numbered;
use crate::sql::tree::Syntax;
use crate::sql::{Staging, quote};
use crate::types::Type;

/// Who reads the rows that DuckDB writes for PostgreSQL. Both get the lines of a text `COPY`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reader {
    /// The server itself.
    Server,
    /// The encoder of binary `COPY`: times are counted from 2000, and lists are JSON lists of text.
    Encoder,
}

/// The head of the `COPY` that takes staged rows.
pub fn copy_from_stdin(staging: &Staging) -> String {
    let names: Vec<_> = staging.columns.iter().map(|(name, _)| quote::name(name)).collect();
    format!("COPY {} ({}) FROM stdin", staging.table, names.join(", "))
}

/// A DuckDB statement that writes the staged rows to `path`.
pub fn export_from_duckdb(staging: &Staging, reader: Reader, path: &Path) -> String {
    let field = |(index, (_, ty)): (usize, &(String, Type))| {
        let text = spell(&format!("c{index}"), ty, reader, staging.srid);
        if ty.is_number() || (*ty == Type::Geometry) {
            return text;
        }
        let escapes = [(r"'\'", r"'\\'"), ("chr(9)", r"'\t'"), ("chr(10)", r"'\n'"), ("chr(13)", r"'\r'")];
        escapes.iter().fold(text, |text, (from, to)| format!("replace({text}, {from}, {to})"))
    };
    format!(
        r"COPY (SELECT {} FROM {}) TO {} (FORMAT csv, HEADER false, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N')",
        staging.columns.iter().enumerate().map(field).collect::<Vec<_>>().join(", "),
        numbered(&staging.query, staging.columns.len()),
        quote::text(&path.to_string_lossy()),
    )
}

/// DuckDB SQL for `value` as text.
fn spell(value: &str, ty: &Type, reader: Reader, srid: u32) -> String {
    if let Type::List(element) = ty {
        return match reader {
            Reader::Encoder => format!("to_json({})::text", spell_elements(value, ty, srid)),
            Reader::Server => {
                let item = match (spell("e", element, reader, srid), &**element) {
                    (list, Type::List(_)) => list,
                    (text, _) => format!(r#"'"' || replace(replace({text}, '\', '\\'), '"', '\"') || '"'"#),
                };
                let items = format!("list_transform({value}, lambda e: coalesce({item}, 'NULL'))");
                format!(
                    "CASE WHEN {value} IS NOT NULL THEN concat('{{', array_to_string({items}, ','), '}}') END"
                )
            }
        };
    }
    let if_finite =
        |count| format!("CASE WHEN isfinite({value}) THEN ({count})::text ELSE {value}::text END");
    match (Postgis.type_name(ty).as_str(), reader) {
        ("geometry", Reader::Server) => format!("'SRID={srid};' || hex(ST_AsWKB({value}))"),
        ("geometry", Reader::Encoder) => format!("hex(ST_AsWKB({value}))"),
        ("bytea", Reader::Server) => format!(r"'\x' || hex({value})"),
        ("bytea", Reader::Encoder) => format!("hex({value})"),
        ("jsonb", _) if *ty != Type::Json => format!("to_json({value})::text"),
        ("date" | "timestamp" | "timestamptz", Reader::Server) => {
            format!("replace({value}::text, '(BC)', 'BC')")
        }
        ("date", Reader::Encoder) => if_finite(format!("{value}::date - DATE '2000-01-01'")),
        ("timestamp" | "timestamptz", Reader::Encoder) => {
            if_finite(format!("epoch_us({value}) - 946684800000000"))
        }
        ("time", Reader::Encoder) => format!("epoch_us({value})::text"),
        ("interval", Reader::Encoder) => format!(
            "(hour({value}) * 3600000000 + minute({value}) * 60000000 + microsecond({value})) \
             || ' ' || day({value}) || ' ' || (year({value}) * 12 + month({value}))"
        ),
        _ => format!("{value}::text"),
    }
}

/// `value` with text in place of its innermost elements.
fn spell_elements(value: &str, ty: &Type, srid: u32) -> String {
    match ty {
        Type::List(element) => {
            format!("list_transform({value}, lambda e: {})", spell_elements("e", element, srid))
        }
        _ => spell(value, ty, Reader::Encoder, srid),
    }
}

/// A PostgreSQL statement that sends the rows of `query` as CSV. A first, constant field keeps a
/// row of one NULL from being a blank line.
pub fn export_from_postgis(query: &str, columns: &[(String, Type)]) -> String {
    let field = |(index, (_, ty)): (usize, &(String, Type))| match ty {
        // DuckDB has no curves; a segment for each degree is how those in files are read.
        Type::Geometry => format!(", encode(ST_AsBinary(ST_CurveToLine(c{index}::geometry, 90)), 'hex')"),
        Type::List(_) => format!(", to_json(c{index}::text[])"),
        _ => format!(", c{index}"),
    };
    let fields: String = columns.iter().enumerate().map(field).collect();
    format!(
        "COPY (SELECT 0{fields} FROM {}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)",
        numbered(query, columns.len())
    )
}
