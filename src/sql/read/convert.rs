//! The conversions of an engine whose own errors would not name the column that holds a bad value.

use super::Stored;
use crate::catalog::Notation;
use crate::sql::tree::{Sql, Syntax, sql};
use crate::types::Type;

const WHOLE_NUMBER: &str = r"^[+-]?[0-9]+([.]0*)?$";
const ISO_DATE: &str = r"^[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([T ]00:00(:00([.]0+)?)?)?$";
const ISO_TIMESTAMP: &str = r"^[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([T ][0-9]{1,2}:[0-9:.]+ ?(Z|[+-][0-9:]+)?)?$";
pub const HAS_ZONE: &str = r":[0-9.]+ ?(Z|[+-][0-9:]+)$";

pub trait Converting: Syntax {
    fn fits(&self, text: &Sql, pattern: &str) -> Sql;

    /// The engine's own reading of `text`, and NULL where that is empty.
    fn attempt(&self, text: &Sql, wanted: &Type) -> Sql;

    /// Stops the statement, in a place that wants this type.
    fn failure(&self, message: Sql, wanted: &Type) -> Sql;

    /// A column's text as `wanted`, or NULL.
    fn parse(&self, _column: &Stored, text: &Sql, wanted: &Type) -> Sql {
        self.parse_standard(&sql!("trim($text)"; text), wanted)
    }

    fn parse_standard(&self, text: &Sql, wanted: &Type) -> Sql {
        let value = self.attempt(text, wanted);
        let (pattern, value) = match wanted {
            Type::Int => (WHOLE_NUMBER, value),
            Type::Date => (ISO_DATE, value),
            Type::Timestamp => (
                ISO_TIMESTAMP,
                sql!("CASE WHEN $1 THEN timezone('UTC', $text::timestamptz) ELSE $value END";
                    self.fits(text, HAS_ZONE), text, value),
            ),
            _ => return value,
        };
        sql!("CASE WHEN $1 THEN $value END"; self.fits(text, pattern), value)
    }

    fn parse_or_refuse(&self, column: &Stored, text: &Sql, wanted: &Type) -> Sql {
        sql!("coalesce($1, $2)"; self.parse(column, text, wanted), self.refusal(column, text, wanted))
    }

    /// Whether the column has the very SQL type that holds its own type.
    fn is_normal(&self, Stored { ty, stored_as, .. }: &Stored) -> bool {
        let stored_as = match stored_as.as_str() {
            "varchar" => "text".into(),
            "double" | "double precision" => "float8".into(),
            "timestamp without time zone" => "timestamp".into(),
            other => other.replace("numeric(", "decimal("),
        };
        matches!(ty, Type::Unknown | Type::Other(_)) || stored_as == self.type_name(ty)
    }

    /// The value as that SQL type.
    fn normalised(&self, column: &Stored) -> Sql {
        let Stored { sql, ty, stored_as, .. } = column;
        match ty {
            _ if self.is_normal(column) => sql.clone(),
            Type::Timestamp if stored_as.ends_with("with time zone") => sql!("timezone('UTC', $sql)"; sql),
            // By way of text, a four-byte 0.1 stays 0.1.
            Type::Float if matches!(stored_as.as_str(), "real" | "float") => sql!("$sql::text::float8"; sql),
            _ => sql.cast(ty),
        }
    }

    /// A normalised value as another type, where the engine has no way of its own.
    fn convert(&self, column: &Stored, value: &Sql, wanted: &Type) -> Sql {
        let text = value.cast(&Type::Text);
        match (&column.ty, wanted) {
            (Type::Text, _) => self.parse_or_refuse(column, value, wanted),
            (Type::Geometry, Type::Text) => sql!("ST_AsText($value)"; value),
            (Type::Float | Type::Decimal { .. }, Type::Int) => {
                sql!("CASE WHEN $value = trunc($value) THEN $value::bigint ELSE $1 END";
                    self.refusal(column, &text, wanted), value)
            }
            (Type::Int, Type::Bool) => self.parse_or_refuse(column, &text, wanted),
            _ => value.cast(wanted),
        }
    }

    /// NULL for blank `text`, and otherwise an error.
    fn refusal(&self, column: &Stored, text: &Sql, wanted: &Type) -> Sql {
        let expected = match (wanted, &column.spelling.notation) {
            (_, Notation::AmbiguousNumber) if wanted.is_number() => {
                "may have a decimal mark or a thousands mark; add decimal='.' or decimal=',' to the source"
            }
            (Type::Int, _) => "is not a whole number",
            (Type::Float, _) => "is not a number",
            (Type::Date | Type::Timestamp, _) => &format!(
                "is not a {wanted} that can be read one way only; for 01/02/2024 in a file, add dates=dmy or dates=mdy"
            ),
            (Type::Geometry, _) => "is not geometry as WKT, WKB or GeoJSON",
            _ => &format!("is not a {wanted}"),
        };
        let [before, after] =
            [format!("{} holds `", column.place), format!("`, which {expected}")].map(Sql::text);
        let message = sql!("concat($before, left($text, 80), $after)"; before, text, after);
        sql!("CASE WHEN trim($text) <> '' THEN $1 END"; self.failure(message, wanted), text)
    }
}
