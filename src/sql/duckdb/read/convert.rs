//! A file's or a DuckDB table's values as the language's types.

use crate::catalog::{FORMULA_STARTS, Notation, WIDE_DECIMAL};
use crate::sql::duckdb::Duckdb;
use crate::sql::read::convert::Converting;
pub use crate::sql::read::convert::HAS_ZONE;
use crate::sql::read::{Reading, Stored, srid_in_hex, srid_in_text};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

/// SQL for whether `text` is a whole number that a float would round.
pub fn is_too_long_for_float(text: &str) -> String {
    format!(
        "regexp_full_match({text}, '-?[0-9]{{16,}}') AND try_cast({text} AS hugeint) <> try_cast(try_cast({text} AS float8) AS hugeint)"
    )
}

impl Reading for Duckdb {
    fn read_as(&self, column: &Stored, wanted: &Type) -> Sql {
        if column.stored_as == WIDE_DECIMAL {
            let help = "leave it out, or export it with fewer digits or as text";
            let message = format!("{} is {WIDE_DECIMAL}, which DuckDB misreads; {help}", column.place);
            return self.failure(Sql::text(message), wanted).cast(wanted);
        }
        let value = match column.ty {
            Type::Text if column.spelling.padded || column.spelling.defused => cell_text(column),
            // A dBASE field has `?` for neither.
            Type::Bool if !self.is_normal(column) => self.attempt(&column.sql, &Type::Bool),
            Type::Json if !self.is_normal(column) => sql!("to_json($1)"; column.sql),
            _ => self.normalised(column),
        };
        match (&column.ty, wanted) {
            (ty, _) if ty == wanted || matches!(wanted, Type::Other(_)) => value,
            (_, Type::Geometry) => geometry(column, &value),
            (Type::Unknown, Type::Text) => value.cast(wanted),
            (Type::Unknown, _) => self.parse_or_refuse(column, &value.cast(&Type::Text), wanted),
            (Type::Json, Type::Text) => sql!("($value ->> '$')"; value),
            (ty, Type::Json) if *ty != Type::Text => sql!("to_json($value)"; value),
            (Type::Float, Type::Text) => sql!("regexp_replace($value::text, '[.]0$', '')"; value),
            _ => self.convert(column, &value, wanted),
        }
    }

    fn read_point(&self, x: &Sql, y: &Sql) -> Sql {
        sql!("ST_Point(nullif($x, 'NaN'::float8), nullif($y, 'NaN'::float8))"; x, y)
    }

    fn read_srid(&self, Stored { sql, ty, stored_as, .. }: &Stored) -> Option<Sql> {
        let number = "try_cast('0x' || $1 AS bigint)";
        match ty {
            Type::Geometry | Type::Unknown => None,
            _ if stored_as == "blob" => Some(
                sql!("CASE WHEN NOT $1 THEN $2 END"; is_point(sql), srid_in_hex(&sql!("hex($sql[1:9])"; sql), number)),
            ),
            _ => Some(srid_in_text(sql, number, "try_cast(regexp_extract($1, $2, 1) AS bigint)")),
        }
    }
}

impl Converting for Duckdb {
    fn fits(&self, text: &Sql, pattern: &str) -> Sql {
        sql!("regexp_matches($text, $1)"; Sql::text(pattern), text)
    }

    fn attempt(&self, text: &Sql, wanted: &Type) -> Sql {
        match wanted {
            Type::List(_) => {
                sql!(r"try_cast(regexp_replace($text, '(?s)^\{(.*)\}$', '[\1]') AS $wanted)"; text, wanted)
            }
            _ => sql!("try_cast($text AS $wanted)"; text, wanted),
        }
    }

    fn failure(&self, message: Sql, _: &Type) -> Sql {
        sql!("error($message)"; message)
    }

    fn parse(&self, column: &Stored, text: &Sql, wanted: &Type) -> Sql {
        match (&column.spelling.notation, wanted) {
            (Notation::AmbiguousNumber, _) if wanted.is_number() => {
                sql!("CASE WHEN NOT $1 THEN $2 END"; self.fits(text, "[.,]"), self.attempt(text, wanted))
            }
            (&Notation::Number(mark), _) if wanted.is_number() => {
                let grouping = if mark == ',' { '.' } else { ',' };
                let marks = Sql::text(format!("{mark}\u{2212}{grouping} '\u{a0}\u{202f}"));
                self.parse_standard(&sql!("translate($text, $marks, '.-')"; text, marks), wanted)
            }
            (Notation::Time(formats), Type::Date | Type::Timestamp) => {
                sql!("try_strptime(trim($text), [$1])"; Sql::list(formats.iter().map(Sql::text)), text)
                    .cast(wanted)
            }
            (Notation::Zoned, Type::Date) => {
                self.parse_or_refuse(column, text, &Type::Timestamp).cast(wanted)
            }
            _ => self.parse_standard(&sql!("trim($text)"; text), wanted),
        }
    }
}

fn cell_text(Stored { sql, spelling, .. }: &Stored) -> Sql {
    let text = if spelling.padded { sql!("nullif(trim($sql, ' '), '')"; sql) } else { sql.clone() };
    let starts: String = FORMULA_STARTS.iter().map(|&start| format!("\\x{:02x}", start as u32)).collect();
    let defused = Sql::text(format!("^'('*[{starts}])"));
    if spelling.defused { sql!(r"regexp_replace($text, $defused, '\1')"; text, defused) } else { text }
}

fn geometry(column: &Stored, value: &Sql) -> Sql {
    let or_refuse = |parsed: Sql, text: &Sql| sql!("coalesce(try($parsed), $1)"; Duckdb.refusal(column, text, &Type::Geometry), parsed);
    if column.stored_as == "blob" {
        // Catching a failure takes as long as reading a point.
        let any = or_refuse(sql!("ST_GeomFromWKB($value)"; value), &sql!("hex($value)"; value));
        return sql!("CASE WHEN $1 THEN ST_GeomFromWKB($value) ELSE $any END"; is_point(value), value, any);
    }
    let text = if column.ty == Type::Text { value.clone() } else { value.cast(&Type::Text) };
    let parsed = sql!("CASE left(ltrim($text), 1) WHEN '{' THEN ST_GeomFromGeoJSON($text) \
        WHEN '0' THEN ST_GeomFromHEXWKB(trim($text)) ELSE ST_GeomFromText($text) END"; text);
    match column.ty {
        Type::Unknown => sql!("CASE WHEN typeof($value) LIKE 'GEOMETRY%' THEN try_cast($value AS geometry) \
            WHEN typeof($value) = 'BLOB' THEN ST_GeomFromWKB(try_cast($value AS blob)) ELSE $1 END";
            or_refuse(parsed, &text), value),
        _ => or_refuse(parsed, &text),
    }
}

/// Whether WKB is as long as a 2D point with no SRID, as nothing else with a vertex is.
fn is_point(wkb: &Sql) -> Sql {
    sql!("octet_length($wkb) = 21"; wkb)
}
