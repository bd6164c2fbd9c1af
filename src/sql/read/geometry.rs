//! Stored values as geometry.

use super::convert::Value;
use super::{reading_engine, stored};
use crate::ir::{GeometryColumns, Source};
use crate::types::{Engine, Type};

/// SQL for the geometry of the scanned row `alias`, in the source's CRS and unrepaired: plain
/// `GEOMETRY` on DuckDB, `geometry` with the SRID of that CRS on PostGIS. A bare column where it
/// can be, so that its index applies.
pub fn geometry(source: &Source, alias: &str, engine: Engine) -> String {
    let Some(geometry) = &source.geometry else { return "NULL::geometry".into() };
    let engine = reading_engine(source, engine);
    let value = |name| Value::of(source, alias, name, engine);
    let (sql, stored_srid) = match &geometry.from {
        GeometryColumns::Coordinates { x, y } => {
            let [x, y] = [x, y].map(|name| value(name).to_type(&Type::Float));
            if engine == Engine::Trino {
                return format!("CASE WHEN NOT is_nan({x} + {y}) THEN ST_AsBinary(ST_Point({x}, {y})) END");
            }
            let [x, y] = [x, y].map(|axis| format!("nullif({axis}, 'NaN'::float8)"));
            let function = if engine == Engine::Duckdb { "ST_Point" } else { "ST_MakePoint" };
            (format!("{function}({x}, {y})"), None)
        }
        GeometryColumns::One(name) => {
            let facts = stored(source, name).and_then(|column| column.geometry.as_ref());
            let sql = value(name).to_type(&Type::Geometry);
            // An unseen table is trusted to have its declared SRID: relabelling would lose its index.
            if source.description.is_none() {
                return sql;
            }
            (sql, facts.and_then(|facts| facts.srid))
        }
    };
    let srid = geometry.crs.as_ref().map(|crs| crs.srid().unwrap_or(0));
    match srid {
        Some(srid) if engine == Engine::Postgis && Some(srid) != stored_srid => {
            format!("ST_SetSRID({sql}, {srid})")
        }
        _ => sql,
    }
}

/// SQL for the SRID that the scanned row `alias` states, unless no row can have one of its own.
pub fn stated_srid(source: &Source, alias: &str, engine: Engine) -> Option<String> {
    let GeometryColumns::One(name) = &source.geometry.as_ref()?.from else { return None };
    let Value { sql, engine, ty, stored_as, .. } = Value::of(source, alias, name, engine);
    let is_binary = matches!(stored_as.as_str(), "blob" | "bytea");
    let in_hex = |hex: &str| {
        let bytes = |places: [u8; 4]| places.map(|at| format!("substr({hex}, {at}, 2)")).join(" || ");
        let number = |digits: String| match engine {
            Engine::Duckdb => format!("try_cast('0x' || {digits} AS bigint)"),
            _ => format!("('x' || {digits})::bit(32)::bigint"),
        };
        // EWKB sets a bit of the type, and puts the SRID after it.
        let flagged = |at: u8| format!("upper(substr({hex}, {at}, 1)) IN ('2', '6', 'A', 'E')");
        format!(
            "CASE WHEN substr({hex}, 1, 2) = '01' AND {} THEN {}\n    WHEN substr({hex}, 1, 2) = '00' AND {} THEN {} END",
            flagged(9),
            number(bytes([17, 15, 13, 11])),
            flagged(3),
            number(format!("substr({hex}, 11, 8)"))
        )
    };
    Some(match (engine, ty) {
        // It refuses EWKT and EWKB by itself.
        (Engine::Trino, _) => return None,
        (Engine::Postgis, Type::Geometry) if stored_as.contains(',') => return None,
        (Engine::Postgis, Type::Geometry | Type::Unknown) => format!("ST_SRID({sql}::geometry)"),
        (_, Type::Geometry | Type::Unknown) => return None,
        (Engine::Postgis, _) if is_binary => in_hex(&format!("encode(substr({sql}, 1, 9), 'hex')")),
        (Engine::Duckdb, _) if is_binary => in_hex(&format!("hex({sql}[1:9])")),
        _ => {
            let text = format!("ltrim({sql}::text)");
            let found = |pattern: &str| match engine {
                Engine::Postgis => format!("substring({text} FROM '{pattern}')::bigint"),
                _ => format!("try_cast(regexp_extract({text}, '{pattern}', 1) AS bigint)"),
            };
            format!(
                "CASE substr({text}, 1, 1) WHEN '0' THEN {}\n    WHEN '{{' THEN {}\n    WHEN 'S' THEN {ewkt} WHEN 's' THEN {ewkt} END",
                in_hex(&text),
                found(r#""name"\s*:\s*"[^"]*EPSG[^"]*:([0-9]+)""#),
                ewkt = found("^[^;]*=([0-9]+)"),
            )
        }
    })
}

/// The SRID that every row must state, if it states one. Where it is not known, they must all agree.
pub fn expected_srid(source: &Source) -> Option<u32> {
    let geometry = source.geometry.as_ref().filter(|_| source.description.is_some())?;
    let GeometryColumns::One(name) = &geometry.from else { return None };
    let sampled = stored(source, name).and_then(|column| column.geometry.as_ref()?.srid);
    sampled.or_else(|| geometry.crs.as_ref()?.srid())
}

impl Value {
    pub fn geometry(&self, value: &str) -> String {
        let is_binary = matches!(self.stored_as.as_str(), "blob" | "bytea");
        match self.engine {
            Engine::Postgis if is_binary || self.ty == Type::Unknown => format!("{value}::geometry"),
            Engine::Postgis | Engine::Trino => {
                let text = format!("btrim({value}::text)");
                format!(
                    "CASE WHEN {text} LIKE '{{%' THEN ST_GeomFromGeoJSON({text}) ELSE nullif({text}, '')::geometry END"
                )
            }
            Engine::Duckdb if is_binary => {
                let refusal = self.refusal(&format!("hex({value})"), &Type::Geometry);
                format!("coalesce(try(ST_GeomFromWKB({value})), {refusal})")
            }
            Engine::Duckdb => {
                let text = if self.ty == Type::Text { value.to_owned() } else { format!("{value}::text") };
                let parsed = format!(
                    "CASE left(ltrim({text}), 1) WHEN '{{' THEN ST_GeomFromGeoJSON({text}) \
                     WHEN '0' THEN ST_GeomFromHEXWKB(trim({text})) ELSE ST_GeomFromText({text}) END"
                );
                let from_text = format!("coalesce(try({parsed}), {})", self.refusal(&text, &Type::Geometry));
                match self.ty {
                    Type::Unknown => format!(
                        "CASE WHEN typeof({value}) LIKE 'GEOMETRY%' THEN try_cast({value} AS geometry) \
                         WHEN typeof({value}) = 'BLOB' THEN ST_GeomFromWKB(try_cast({value} AS blob)) \
                         ELSE {from_text} END"
                    ),
                    _ => from_text,
                }
            }
        }
    }
}
