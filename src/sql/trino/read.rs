//! A Trino table's values as the language's types. Trino's own error names a value that does not convert.

use super::Trino;
use crate::sql::read::{Reading, Stored};
use crate::sql::tree::{Sql, Syntax, sql};
use crate::types::Type;

impl Reading for Trino {
    fn read_as(&self, Stored { sql, ty, stored_as, .. }: &Stored, wanted: &Type) -> Sql {
        let value = normalised(sql, ty, stored_as);
        let trimmed = sql!("nullif(trim($value), '')"; value);
        match (ty, wanted) {
            _ if ty == wanted => value,
            (_, Type::Other(_)) => value,
            (Type::Other(_), Type::Geometry) => sql!("nullif($value::varbinary, X'')"; value),
            (Type::Unknown, Type::Geometry) => {
                sql!("CASE WHEN substr($value::varbinary, 1, 1) IN (X'00', X'01') THEN $value::varbinary ELSE $1 END";
                    geometry(&sql!("nullif(trim(from_utf8($value::varbinary)), '')"; value)), value)
            }
            (_, Type::Geometry) => geometry(&trimmed),
            (Type::Text, Type::Int) => sql!("regexp_replace($trimmed, '[.]0*$')"; trimmed).cast(wanted),
            (Type::Text, Type::Json) => sql!("json_format(json_parse($trimmed))"; trimmed),
            (Type::Text, Type::List(_)) => sql!("json_parse($trimmed)"; trimmed).cast(wanted),
            (Type::Text, Type::Timestamp) => {
                sql!("at_timezone(replace($trimmed, 'T', ' ')::timestamp(6) with time zone, 'UTC')::timestamp"; trimmed)
            }
            (Type::Text, Type::Uuid) => sql!("$trimmed::uuid::text"; trimmed),
            (Type::Text, _) => trimmed.cast(wanted),
            (Type::Float | Type::Decimal { .. }, Type::Int) => {
                sql!("CASE WHEN $value <> floor($value) THEN fail(format('%s is not a whole number', $value)) \
                    ELSE $value::bigint END"; value)
            }
            (Type::Float, Type::Text) => {
                sql!("CASE WHEN $value = floor($value) AND abs($value) < 1e16 THEN $value::bigint::text \
                    WHEN $value IS NOT NULL THEN format('%s', $value) END"; value)
            }
            (Type::Timestamp, Type::Text) => sql!("regexp_replace($value::text, '[.]?0{0,6}$')"; value),
            (Type::Json, Type::Text) => {
                sql!("coalesce(json_extract_scalar($value, '$'), nullif($value, 'null'))"; value)
            }
            (Type::Json, _) => sql!("json_parse($value)"; value).cast(wanted),
            (_, Type::Json) if *ty != Type::Unknown => sql!("json_format($value::json)"; value),
            _ => value.cast(wanted),
        }
    }

    fn read_point(&self, x: &Sql, y: &Sql) -> Sql {
        sql!("CASE WHEN NOT is_nan($x + $y) THEN ST_AsBinary(ST_Point($x, $y)) END"; x, y)
    }

    /// It refuses EWKT and EWKB by itself.
    fn read_srid(&self, _: &Stored) -> Option<Sql> {
        None
    }
}

/// The value as the SQL type that holds its own type.
fn normalised(value: &Sql, ty: &Type, stored_as: &str) -> Sql {
    match ty {
        Type::Unknown | Type::Other(_) => value.clone(),
        _ if stored_as == Trino.type_name(ty) => value.clone(),
        Type::List(element) => {
            let stored_as = stored_as.strip_prefix("array(").and_then(|rest| rest.strip_suffix(')'));
            sql!("transform($value, e -> $1)"; normalised(&"e".into(), element, stored_as.unwrap_or_default()), value)
        }
        Type::Geometry => sql!("ST_AsBinary($value)"; value),
        Type::Json => sql!("json_format($value)"; value),
        Type::Timestamp if stored_as.ends_with("with time zone") => {
            sql!("at_timezone($value, 'UTC')"; value).cast(ty)
        }
        // By way of text, a four-byte 0.1 stays 0.1.
        Type::Float => sql!("$value::text::float8"; value),
        Type::Text if stored_as.starts_with("char") => sql!("rtrim($value::text, ' ')"; value),
        _ => value.cast(ty),
    }
}

/// WKB from GeoJSON, hexadecimal WKB or WKT.
fn geometry(text: &Sql) -> Sql {
    sql!("CASE substr($text, 1, 1) WHEN '0' THEN from_hex($text) \
        WHEN '{' THEN ST_AsBinary(to_geometry(from_geojson_geometry($text))) \
        ELSE ST_AsBinary(ST_GeometryFromText($text)) END"; text)
}
