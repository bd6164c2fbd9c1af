//! Stops a run whose sources are not where their CRS says.

use super::Lowering;
use super::query::{Query, Rows, nested};
use crate::crs::{Crs, CrsKind, WEB_MERCATOR_ALIASES};
use crate::ir::{ColumnId, GeometryColumns, Source};
use crate::sql::{Action, quote, read};
use crate::types::Engine;

/// No projection puts a place on Earth this many metres from its origin.
const FARTHEST_METRES: f64 = 1e8;

impl Lowering<'_> {
    /// The rows are tested one by one only if their extent, which is quick to find, is impossible.
    pub fn impossible_rows(&self, rows: &Rows, geom: ColumnId, crs: &Crs) -> Query {
        let extent = if self.engine == Engine::Duckdb { "ST_Extent_Agg" } else { "ST_Extent" };
        let extent =
            format!("SELECT {extent}({})::geometry AS box FROM {} AS r", rows.columns[&geom], rows.from);
        let may_wrap = !self.in_range.contains(&geom);
        let is_suspect =
            format!("(SELECT NOT {}\n  FROM ({extent}) AS whole)", self.is_possible("box", crs, may_wrap));
        let mut query = Query::of(rows, "r");
        query.filter(format!(
            "CASE WHEN {is_suspect}\n  THEN NOT {} END",
            self.is_possible(&query.sql(geom), crs, may_wrap)
        ));
        query
    }

    /// True for empty geometry, and NULL for NULL. Longitudes that `may_wrap` run on to ±360.
    pub fn is_possible(&self, geometry: &str, crs: &Crs, may_wrap: bool) -> String {
        let (x, y) = match crs.kind {
            // Rounding leaves whole-world data a hair outside.
            CrsKind::LonLat if may_wrap || self.liveness.is_planar() => (360.000001, 90.000001),
            CrsKind::LonLat => (180.000001, 90.000001),
            CrsKind::Projected { metres_per_unit } => {
                let farthest = (FARTHEST_METRES / metres_per_unit).round();
                (farthest, farthest)
            }
            CrsKind::Distorted => (FARTHEST_METRES, FARTHEST_METRES * 10.0),
        };
        let reach = |axis| format!("greatest(-ST_{axis}Min({geometry}), ST_{axis}Max({geometry}))");
        format!("(ST_IsEmpty({geometry}) OR {} <= {x} AND {} <= {y})", reach("X"), reach("Y"))
    }

    /// Stops the run at the first row that `query` finds.
    pub fn guard_coordinates(&mut self, source: &Source, mut query: Query, geom: ColumnId, crs: &Crs) {
        let keys = query.order.clone();
        let (is_in_range, geom) = (self.in_range.contains(&geom), query.sql(geom));
        let far = |axis| {
            let (low, high) = (format!("ST_{axis}Min({geom})"), format!("ST_{axis}Max({geom})"));
            format!("CASE WHEN -{low} > {high} THEN {low} ELSE {high} END")
        };
        let (x, y) = (far("X"), far("Y"));
        let name = crs.epsg.map_or("its CRS".to_owned(), |code| format!("EPSG:{code}"));
        let cause = |cause: &str| quote::text(&format!("), which is impossible in {name}: {cause}"));
        let cause = match crs.kind {
            CrsKind::LonLat => format!(
                "CASE\n    WHEN {} THEN {}\n    WHEN abs({x}) <= 90 AND abs({y}) <= 180 THEN {}\n    \
                 WHEN abs({x}) <= 360 AND abs({y}) <= 90 THEN {}\n    ELSE {} END",
                self.is_possible(&geom, crs, self.engine != Engine::Trino && !is_in_range),
                quote::text("), where the working CRS does not reach: choose one that covers all the data"),
                cause("longitude and latitude are probably swapped"),
                quote::text(match self.engine {
                    Engine::Trino => "), and on Trino a table's longitudes must lie between -180 and 180",
                    _ =>
                        "), and this script was made for longitudes between -180 and 180: compile it again with --db",
                }),
                cause("these look like projected coordinates, so `crs=` is probably wrong"),
            ),
            _ => cause("`crs=` is probably wrong, or the working CRS does not reach that far"),
        };
        let pieces = [&row_name(source), &query.sql(keys[0].id), "' lies at ('", &x, "', '", &y, &cause];
        let problem = format!("{} AS problem", self.message(&pieces));
        let ordering = self.ordering(&mut query, &keys);
        query.clause(format!("ORDER BY {ordering} LIMIT 1"));
        let comment = format!("Stop if {} has impossible coordinates", source.name);
        self.push(comment, Action::Guard(query.statement(&[problem])));
    }

    /// Stops the run at the first row that states another SRID than `expected`, in the column `stated`.
    pub fn guard_srids(&mut self, source: &Source, mut query: Query, stated: ColumnId, expected: &str) {
        let (keys, srid) = (query.order.clone(), query.sql(stated));
        let aliases =
            WEB_MERCATOR_ALIASES.iter().filter(|_| expected == "3857").map(|alias| format!(", {alias}"));
        query.filter(format!("{srid} NOT IN (0, {expected}{})", aliases.collect::<String>()));
        let help = quote::text("\nmake a source for each CRS, or bring every row to one with ST_Transform");
        let pieces = [
            &row_name(source),
            &query.sql(keys[0].id),
            "' has the SRID '",
            &srid,
            "', but the source has '",
            expected,
            &help,
        ];
        let problem = format!("{} AS problem", self.message(&pieces));
        let ordering = self.ordering(&mut query, &keys);
        query.clause(format!("ORDER BY {ordering} LIMIT 1"));
        self.push(format!("Stop if {} mixes CRSs", source.name), Action::Guard(query.statement(&[problem])));
    }

    /// Values of any type, as one text.
    fn message(&self, pieces: &[&str]) -> String {
        match self.engine {
            Engine::Trino => format!("format('{}', {})", "%s".repeat(pieces.len()), pieces.join(",\n  ")),
            _ => format!("concat({})", pieces.join(",\n  ")),
        }
    }

    /// Where the mapping's CRS is not visible, stops the script unless its sources share one in metres.
    pub fn guard_assumed_metres(&mut self) {
        let Some(sources) = self.liveness.assumed_metres.get(&self.mapping_index) else { return };
        let engine = self.engine;
        let recorded = sources.iter().map(|index| {
            let source = &self.program.sources[*index];
            format!("SELECT {} AS name, {} AS crs", quote::text(&source.name), recorded_crs(source, engine))
        });
        let recorded = nested(&recorded.collect::<Vec<_>>().join("\nUNION ALL\n"));
        let (known, definition) = match engine {
            Engine::Postgis | Engine::Trino => {
                ("spatial_ref_sys AS k ON k.srid::text = s.crs", "k.proj4text")
            }
            Engine::Duckdb => ("duckdb_coordinate_systems() AS k ON k.crs_name = s.crs", "k.wkt2_2019"),
        };
        let (in_metres, distorted) = match engine {
            Engine::Postgis | Engine::Trino => ("%+units=m %", ["%+proj=merc %", "%+proj=eqc %"]),
            Engine::Duckdb => {
                ("%PROJCRS%ORDER[2],LENGTHUNIT[\"metre\"%", ["%METHOD[\"Mercator%", "%Pseudo-Mercator%"])
            }
        };
        let is_ground = format!(
            "{definition} || ' ' LIKE '{in_metres}' AND {definition} NOT LIKE '{}' AND {definition} NOT LIKE '{}'",
            distorted[0], distorted[1]
        );
        let advice = "Compile with --db, or add crs= to the source.";
        let query = format!(
            "WITH recorded AS {recorded}\n\
             SELECT concat('This script measures metres in the plane, in one CRS, but the CRS of ', s.name, ' is ',\n  \
             coalesce(nullif(s.crs, '0'), 'not recorded'), '. {advice}') AS problem\n\
             FROM recorded AS s\nLEFT JOIN {known}\n\
             WHERE s.crs <> 'empty' AND (({is_ground}) IS NOT TRUE\n  OR s.crs <> (SELECT min(crs) FROM recorded))\n  \
             OR s.crs IS NULL"
        );
        self.push("Stop unless the sources share one CRS, in metres", Action::Guard(query));
    }
}

/// SQL for the CRS that a source's data records, as text; `empty` if it has no geometry at all.
pub fn recorded_crs(source: &Source, engine: Engine) -> String {
    let geometry = source.geometry.as_ref();
    if let Some(crs) = geometry.and_then(|geometry| geometry.crs.as_ref()) {
        return quote::text(&match engine {
            Engine::Postgis | Engine::Trino => crs.srid().unwrap_or(0).to_string(),
            Engine::Duckdb => crs.definition.clone(),
        });
    }
    let Some(GeometryColumns::One(column)) = geometry.map(|geometry| &geometry.from) else {
        return "NULL::text".into();
    };
    let (column, from) = (quote::name(column), read::scan(source).from);
    let crs = match engine {
        Engine::Postgis | Engine::Trino => format!("ST_SRID({column})::text"),
        Engine::Duckdb => format!("ST_CRS({column})"),
    };
    let first = format!("SELECT {crs} AS crs FROM {from} AS t WHERE {column} IS NOT NULL LIMIT 1");
    format!("(SELECT CASE WHEN count(*) = 0 THEN 'empty' ELSE min(crs) END FROM ({first}) AS t)")
}

/// What comes before a row's first key, in a message.
fn row_name(source: &Source) -> String {
    let row = source.key.first().map_or("row ".to_owned(), |key| format!("the row with {key} = "));
    quote::text(&format!("in `{}`, {row}", source.name))
}
