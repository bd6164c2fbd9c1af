//! Stored values as geometry.

use super::{Stored, reader, stored};
use crate::ir::{GeometryColumns, Source};
use crate::sql::Dialect;
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

/// The geometry of the scanned row `alias`, in the source's CRS and unrepaired. A bare column where it
/// can be, so that its index applies.
pub fn geometry(source: &Source, alias: &'static str, dialect: &'static dyn Dialect) -> Sql {
    let Some(geometry) = &source.geometry else { return sql!("NULL::geometry") };
    let reader = reader(source, dialect);
    let read = |name, ty| reader.read_as(&Stored::of(source, alias, name), &ty);
    let (sql, stored_srid) = match &geometry.from {
        GeometryColumns::Coordinates { x, y } => {
            (reader.read_point(&read(x, Type::Float), &read(y, Type::Float)), None)
        }
        // An unseen table is trusted to have its declared SRID: relabelling would lose its index.
        GeometryColumns::One(name) if source.description.is_none() => return read(name, Type::Geometry),
        GeometryColumns::One(name) => (read(name, Type::Geometry), sampled_srid(source, name)),
    };
    match geometry.crs.as_ref().map(|crs| crs.srid().unwrap_or(0)) {
        Some(srid) if Some(srid) != stored_srid => reader.read_in_srid(sql, srid),
        _ => sql,
    }
}

/// The SRID that the scanned row `alias` states, unless no row can have one of its own.
pub fn stated_srid(source: &Source, alias: &'static str, dialect: &'static dyn Dialect) -> Option<Sql> {
    let GeometryColumns::One(name) = &source.geometry.as_ref()?.from else { return None };
    reader(source, dialect).read_srid(&Stored::of(source, alias, name))
}

/// The SRID that every row must state, if it states one. Where it is not known, they must all agree.
pub fn expected_srid(source: &Source) -> Option<u32> {
    let geometry = source.geometry.as_ref().filter(|_| source.description.is_some())?;
    let GeometryColumns::One(name) = &geometry.from else { return None };
    sampled_srid(source, name).or_else(|| geometry.crs.as_ref()?.srid())
}

fn sampled_srid(source: &Source, name: &str) -> Option<u32> {
    stored(source, name)?.geometry.as_ref()?.srid
}

/// The SRID in hexadecimal EWKB. `number` is a template that reads eight digits.
pub fn srid_in_hex(hex: &Sql, number: &'static str) -> Sql {
    let number = |digits| Sql::from(number).fill(&[digits]);
    let reversed = Sql::join([17, 15, 13, 11].map(|at| sql!("substr($hex, $at, 2)"; hex, at)), " || ");
    // EWKB sets a bit of the type, and puts the SRID after it.
    let flagged = |at: u32| sql!("upper(substr($hex, $at, 1)) IN ('2', '6', 'A', 'E')"; hex, at);
    sql!("CASE WHEN substr($hex, 1, 2) = '01' AND $1 THEN $2\n    WHEN substr($hex, 1, 2) = '00' AND $3 THEN $4 END";
        flagged(9), number(reversed), flagged(3), number(sql!("substr($hex, 11, 8)"; hex)), hex)
}

/// The SRID in EWKB, GeoJSON or EWKT. `captured` is a template for the number that a pattern, `$2`, finds in `$1`.
pub fn srid_in_text(value: &Sql, number: &'static str, captured: &'static str) -> Sql {
    let text = sql!("ltrim($value::text)"; value);
    let [json, ewkt] = [r#""name"\s*:\s*"[^"]*EPSG[^"]*:([0-9]+)""#, "^[^;]*=([0-9]+)"]
        .map(|pattern| Sql::from(captured).fill(&[text.clone(), Sql::text(pattern)]));
    sql!("CASE substr($text, 1, 1) WHEN '0' THEN $1\n    WHEN '{' THEN $json\n    WHEN 'S' THEN $ewkt WHEN 's' THEN $ewkt END";
        srid_in_hex(&text, number), text, json, ewkt)
}
