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
                return format!("ST_AsBinary(ST_Point({x}, {y}))");
            }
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
    let srid = geometry.crs.as_ref().map(|crs| crs.epsg.unwrap_or(0));
    match srid {
        Some(srid) if engine == Engine::Postgis && Some(srid) != stored_srid => {
            format!("ST_SetSRID({sql}, {srid})")
        }
        _ => sql,
    }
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
