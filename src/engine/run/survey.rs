//! Looks at the sources before a run, for what its SQL depends on. One that cannot be looked at fails
//! the run later, with its own message.

use super::text_rows;
use crate::catalog::{Location, Shape};
use crate::crs::{Crs, CrsKind, DatumShift};
use crate::engine::duckdb::{self, DuckDb};
use crate::engine::proj::{self, Place};
use crate::engine::server::Row;
use crate::engine::{Result, Server, Session};
use crate::ir::{Body, Mapping, Pairing, Program, Relation, Source, StepKind, Target};
use crate::plan::{Statistics, geometry_facts};
use crate::sql::postgis::{self, transaction};
use crate::sql::{self, Options, quote, read};
use crate::types::Engine;

/// The rows whose places decide a datum shift.
const PLACED_ROWS: usize = 1_000_000;

/// A larger table is not read whole for the sake of a rare broken shape.
const MOST_SEARCHED_ROWS: u64 = 2_000_000;

const SAMPLED_ROWS: usize = 5_000;

/// Adds to `options` what their plan would like to know.
pub fn gather_statistics(program: &Program, options: &mut Options, session: &mut Session) {
    if !sql::dialect(options.engine).capabilities().has_routines {
        return;
    }
    // Detail decides which tables stay in place, so it is found first.
    options.statistics = detail(program, options, session);
    if session.server.is_none() {
        return;
    }
    let mut statistics = options.statistics.clone();
    for scan in options.plan(program).scans.iter().filter(|scan| scan.may_stay) {
        let (source, Some(geometry)) = (scan.source, scan.geometry) else { continue };
        // A script outlives the rows of today, so it relies on the column's type alone.
        let guess = (geometry.shape.is_none() && options.run_id.is_some())
            .then(|| first_shape(source, session))
            .flatten();
        let survey = statistics.entry(source.name.clone()).or_default();
        survey.must_be_copied = must_be_copied(source, geometry.shape, guess, session);
        survey.shape = guess.filter(|_| !survey.must_be_copied);
    }
    options.statistics = statistics;
}

fn detail(program: &Program, options: &Options, session: &mut Session) -> Statistics {
    let measured: Vec<_> = program.mappings.iter().flat_map(measured_relations).collect();
    let mut statistics = Statistics::new();
    for scan in options.plan(program).scans.iter().filter(|scan| scan.pushed.area.is_none()) {
        let (source, Some(geometry)) = (scan.source, scan.geometry) else { continue };
        let is_measured = measured
            .iter()
            .any(|it| matches!(it, Relation::Source(at) if program.sources[*at].name == source.name));
        if is_measured && !matches!(geometry.shape, Some(Shape::Point | Shape::Points)) {
            statistics.entry(source.name.clone()).or_default().is_detailed =
                is_detailed(source, options.tuning.plain_vertices, session) == Some(true);
        }
    }
    statistics
}

fn measured_relations(mapping: &Mapping) -> Vec<&Relation> {
    let Body::Pipeline { pipeline, .. } = &mapping.body else { return Vec::new() };
    let sides = pipeline.steps.iter().filter_map(|step| match &step.kind {
        StepKind::Match(step) if matches!(step.pairing, Pairing::Nearest { .. } | Pairing::Within { .. }) => {
            Some([&pipeline.input.relation, &step.candidates.relation])
        }
        _ => None,
    });
    sides.flatten().collect()
}

fn is_detailed(source: &Source, plain_vertices: u64, session: &mut Session) -> Option<bool> {
    // The first rows of a view may cost as much as all of them.
    source.description.as_ref().filter(|it| it.is_plain_table || it.file.is_some())?;
    let found = ask(source, &mut session.duckdb, session.server.as_deref(), |geometry, from| {
        format!(
            "SELECT 1 AS detailed FROM (SELECT ST_NPoints({geometry})::float8 AS n FROM {from} LIMIT {SAMPLED_ROWS}) AS sample
             HAVING sum(n * n) > {plain_vertices} * sum(n)"
        )
    });
    Some(!found?.is_empty())
}

/// Each kind of shape, with PostGIS's names for its members.
const KINDS: [(Shape, &str); 4] = [
    (Shape::Point, "'ST_Point'"),
    (Shape::Points, "'ST_Point', 'ST_MultiPoint'"),
    (Shape::Lines, "'ST_LineString', 'ST_MultiLineString'"),
    (Shape::Polygons, "'ST_Polygon', 'ST_MultiPolygon'"),
];

fn first_shape(source: &Source, session: &mut Session) -> Option<Shape> {
    let first = |g: &str, from: &str| {
        format!("SELECT quote_literal(ST_GeometryType({g})) FROM {from} WHERE {g} IS NOT NULL LIMIT 1")
    };
    let name = ask(source, &mut session.duckdb, session.server.as_deref(), first)?.pop()?.pop()??;
    KINDS.iter().find(|(_, names)| names.contains(&name)).map(|(shape, _)| *shape)
}

/// Whether a PostGIS table of the `declared` shape has some that must first be mended or cut, or one that
/// is not of the shape that was guessed.
fn must_be_copied(
    source: &Source,
    declared: Option<Shape>,
    guess: Option<Shape>,
    session: &mut Session,
) -> bool {
    let mut has = |condition: &dyn Fn(&str) -> String| {
        let count = |g: &str, from: &str| {
            format!("SELECT count(*) FROM {from} WHERE {} HAVING count(*) > 0", condition(g))
        };
        ask(source, &mut session.duckdb, session.server.as_deref(), count).is_none_or(|rows| !rows.is_empty())
    };
    let wraps = |g: &str| {
        let beyond = |x: i32| format!("{g} && ST_MakeEnvelope({x}, -90, 2 * {x}, 90)");
        format!(
            "({} OR {}) AND greatest(-ST_XMin({g}), ST_XMax({g})) > 180.000001",
            beyond(180),
            beyond(-180)
        )
    };
    let is_broken = |g: &str| {
        let has_nan = |g: &str| format!("ST_Length({g}) + ST_XMin({g}) + ST_YMin({g}) = 'NaN'");
        format!(
            "CASE WHEN ST_NumGeometries({g}) = 1 THEN {} ELSE EXISTS (
               SELECT FROM ST_Dump({g}) AS part WHERE ST_IsEmpty(part.geom) OR {}) END",
            has_nan(g),
            has_nan("part.geom")
        )
    };
    let names = KINDS.iter().find(|(shape, _)| Some(*shape) == guess).map(|(_, names)| names);
    let is_other =
        |g: &str| names.map_or("false".into(), |names| format!("ST_GeometryType({g}) NOT IN ({names})"));
    // Polygons are copied in any case, to repair them.
    if matches!(declared.or(guess), None | Some(Shape::Polygons)) {
        return guess.is_none() || has(&is_other);
    }
    let is_indexed = geometry_facts(source).is_some_and(|facts| facts.indexed && !facts.geography);
    let is_searched = guess.is_some() || source.rows().is_none_or(|rows| rows <= MOST_SEARCHED_ROWS);
    is_indexed && source.crs().is_some_and(|crs| crs.kind == CrsKind::LonLat) && has(&wraps)
        || is_searched && has(&|g| format!("{} OR {}", is_other(g), is_broken(g)))
}

/// Has the mappings reproject into the CRSs of the tables that they add to. The server would only move vertices.
pub fn adopt_crss_of_tables(program: &mut Program, session: &Session) {
    let Some(server) = session.server.as_deref() else { return };
    let unknown: Vec<_> = program
        .mappings
        .iter()
        .filter(|it| it.crs.is_none())
        .flat_map(Mapping::outputs)
        .map(|it| it.name.clone())
        .collect();
    let outputs = program.outputs_mut().filter(|output| !unknown.contains(&output.name));
    for destination in outputs.flat_map(|output| &mut output.destinations) {
        let Target::Table { name, mode: Some(mode), .. } = &destination.target else { continue };
        if let Some([only]) = read_only(server, &postgis::demanded_srids(name, mode)).as_deref()
            && let Some(crs) = only[0].as_ref().and_then(|srid| Crs::built_in(srid.parse().ok()?))
        {
            destination.crs = Some(crs);
        }
    }
}

/// One shift for each of the `pairs` of CRSs that the program goes between.
pub fn datum_shifts(
    program: &Program,
    pairs: Vec<(Crs, Crs)>,
    session: &mut Session,
) -> Result<Vec<DatumShift>> {
    let mut shifts: Vec<DatumShift> = Vec::new();
    let (server, mut places) = (session.server.as_deref(), None);
    for (from, to) in pairs {
        if from.is_same_as(&to) || shifts.iter().any(|shift| shift.from == to && shift.to == from) {
            continue;
        }
        let survey =
            |duckdb: &mut DuckDb| places.get_or_insert_with(|| places_of(program, duckdb, server)).clone();
        match proj::shift_between(&from, &to, &mut session.duckdb, survey) {
            // A server can do without DuckDB, and is then the only one that reprojects.
            Err(duckdb::Error::Program { .. }) if duckdb::present().is_none() => break,
            shift => shifts.push(shift?),
        }
    }
    Ok(shifts)
}

/// Which of the uncommon codes in `shifts` a PostGIS server has.
pub fn rare_srids(shifts: &[DatumShift], session: &Session) -> Vec<u32> {
    let Some(server) = session.server.as_deref() else { return Vec::new() };
    let rare = shifts.iter().flat_map(|shift| [&shift.from, &shift.to]).filter(|crs| !crs.is_common());
    let is_there = |srid: &u32| {
        let query = format!("SELECT 1 FROM spatial_ref_sys WHERE srid = {srid} AND auth_srid = srid");
        read_only(server, &query).is_some_and(|rows| !rows.is_empty())
    };
    rare.filter_map(Crs::srid).filter(is_there).collect()
}

/// Where the mappings' own rows lie. Candidates that lie far from them matter little.
fn places_of(program: &Program, duckdb: &mut DuckDb, server: Option<&dyn Server>) -> Vec<Place> {
    let is_base = |index: &usize| {
        let reads = |body: &Body| matches!(body, Body::Pipeline { pipeline, .. } if pipeline.input.relation == Relation::Source(*index));
        program.mappings.iter().any(|mapping| reads(&mapping.body))
    };
    let (bases, others): (Vec<_>, Vec<_>) = (0..program.sources.len()).partition(is_base);
    let mut among = |sources: Vec<usize>| -> Vec<Place> {
        sources
            .into_iter()
            .filter_map(|index| places_in(&program.sources[index], duckdb, server))
            .flatten()
            .collect()
    };
    Some(among(bases)).filter(|places| !places.is_empty()).unwrap_or_else(|| among(others))
}

/// The mean place of the rows in each square of about 25 km.
fn places_in(source: &Source, duckdb: &mut DuckDb, server: Option<&dyn Server>) -> Option<Vec<Place>> {
    let crs = source.crs()?;
    let cell = if crs.is_angular { 0.25 } else { 25_000.0 };
    let cells = ask(source, duckdb, server, |geometry, from| {
        format!(
            "SELECT avg(x), avg(y), count(*) FROM (
               SELECT ST_XMin(g) AS x, ST_YMin(g) AS y FROM (SELECT {geometry} AS g FROM {from} LIMIT {PLACED_ROWS}) AS sample) AS corners
             WHERE abs(x) + abs(y) < 1e9 GROUP BY floor(x / {cell}), floor(y / {cell}) ORDER BY 1, 2"
        )
    })?;
    // DuckDB reads a long list from text much faster than from SQL.
    let cells: Vec<_> = cells
        .into_iter()
        .map(|cell| format!("[{}]", cell.into_iter().flatten().collect::<Vec<_>>().join(",")))
        .collect();
    let query = format!(
        "SELECT ST_X(p) AS x, ST_Y(p) AS y, rows FROM (
           SELECT ST_Transform(ST_Point(cell[1], cell[2]), {}, 'EPSG:4326', true) AS p, cell[3]::bigint AS rows
           FROM (SELECT unnest('[{}]'::double[][]) AS cell))
         WHERE abs(ST_Y(p)) <= 90",
        quote::text(&crs.definition),
        cells.join(",")
    );
    let place = |row: duckdb::Row| {
        Some(Place { at: (row["x"].as_f64()?, row["y"].as_f64()?), rows: row["rows"].as_u64()? })
    };
    duckdb.load_spatial().ok()?;
    duckdb.query(&query).ok()?.into_iter().map(place).collect()
}

/// The rows of a query over a source, which `query` makes from SQL for its geometry and a `FROM` item.
fn ask(
    source: &Source,
    duckdb: &mut DuckDb,
    server: Option<&dyn Server>,
    query: impl FnOnce(&str, &str) -> String,
) -> Option<Vec<Row>> {
    source.description.as_ref().and(source.geometry.as_ref())?;
    let server = server.filter(|_| matches!(source.location, Location::Table(_)));
    let has_table = server.is_some() || duckdb.settings().database.is_some();
    let engine = server.map_or(Engine::Duckdb, |server| server.engine());
    if matches!(source.location, Location::Table(_)) && !has_table {
        return None;
    }
    let (scan, dialect) = (read::scan(source), sql::dialect(engine));
    let query = query(
        &dialect.print(&read::geometry(source, "s", dialect)),
        &format!("{} AS s", dialect.print(&scan.from)),
    );
    let Some(server) = server else {
        duckdb.load_spatial().ok()?;
        scan.setup.iter().try_for_each(|statement| duckdb.execute(&dialect.print(statement))).ok()?;
        return text_rows(duckdb, &query).ok();
    };
    read_only(server, &query)
}

fn read_only(server: &dyn Server, query: &str) -> Option<Vec<Row>> {
    if server.engine() != Engine::Postgis {
        return None;
    }
    let begun = server.execute(&format!("BEGIN READ ONLY; {}", transaction::postgis_preamble()));
    let rows = begun.and_then(|()| server.rows(query));
    server.execute("ROLLBACK").and(rows).ok()
}
