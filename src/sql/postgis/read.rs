//! A PostgreSQL table's values as the language's types.

use super::Postgis;
use crate::sql::read::convert::Converting;
use crate::sql::read::{Reading, Stored, srid_in_hex, srid_in_text};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Reading for Postgis {
    fn read_as(&self, column: &Stored, wanted: &Type) -> Sql {
        let Stored { sql, ty, stored_as, place, .. } = column;
        // The widest numbers are floats only until the source declares something exact.
        let is_numeric = *ty == Type::Float && stored_as.starts_with("numeric");
        let is_geometry = *ty == Type::Geometry && stored_as.starts_with("geometry");
        let value = if is_numeric || is_geometry { sql.clone() } else { self.normalised(column) };
        match (ty, wanted) {
            (_, Type::Float) if is_numeric => {
                let hint =
                    ", a whole number too long for a float; declare the column as decimal(38,0) or text";
                sql!("CASE WHEN abs($value) > $1 AND scale($value) = 0 \
                    THEN concat($2, $value, $3)::float8 ELSE $value::float8 END";
                    1_u64 << f64::MANTISSA_DIGITS, Sql::text(format!("{place} holds ")), Sql::text(hint), value)
            }
            _ if ty == wanted || matches!(wanted, Type::Other(_)) => value,
            (Type::Unknown, _) => value.cast(wanted),
            (_, Type::Geometry) if stored_as == "bytea" => value.cast(wanted),
            (_, Type::Geometry) => {
                sql!("CASE WHEN $1 LIKE '{%' THEN ST_GeomFromGeoJSON($1) ELSE nullif($1, '')::geometry END";
                    sql!("btrim($value::text)"; value))
            }
            (Type::Json, Type::Text) => sql!("($value #>> '{}')"; value),
            (Type::Json, Type::List(_)) => self.parse_or_refuse(column, &value.cast(&Type::Text), wanted),
            (_, Type::Json) if *ty != Type::Text => sql!("to_jsonb($value)"; value),
            _ => self.convert(column, &value, wanted),
        }
    }

    fn read_point(&self, x: &Sql, y: &Sql) -> Sql {
        sql!("ST_MakePoint(nullif($x, 'NaN'::float8), nullif($y, 'NaN'::float8))"; x, y)
    }

    fn read_in_srid(&self, geometry: Sql, srid: u32) -> Sql {
        sql!("ST_SetSRID($geometry, $srid)"; geometry, srid)
    }

    fn read_srid(&self, Stored { sql, ty, stored_as, .. }: &Stored) -> Option<Sql> {
        let number = "('x' || $1)::bit(32)::bigint";
        Some(match ty {
            Type::Geometry if stored_as.contains(',') => return None,
            Type::Geometry | Type::Unknown => sql!("ST_SRID($sql::geometry)"; sql),
            _ if stored_as == "bytea" => srid_in_hex(&sql!("encode(substr($sql, 1, 9), 'hex')"; sql), number),
            _ => srid_in_text(sql, number, "substring($1 FROM $2)::bigint"),
        })
    }
}

impl Converting for Postgis {
    fn fits(&self, text: &Sql, pattern: &str) -> Sql {
        sql!("$text ~ $1"; Sql::text(pattern), text)
    }

    fn attempt(&self, text: &Sql, wanted: &Type) -> Sql {
        match wanted {
            Type::Int => sql!("$text::numeric::bigint"; text),
            Type::List(_) => {
                sql!(r"nullif(regexp_replace($text, '^\[(.*)\]$', '{\1}'), '')"; text).cast(wanted)
            }
            _ => sql!("nullif($text, '')"; text).cast(wanted),
        }
    }

    /// PostgreSQL has no function for it, but a failed cast shows its text.
    fn failure(&self, message: Sql, wanted: &Type) -> Sql {
        sql!("$message::bigint::text"; message).cast(wanted)
    }
}
