//! Samples the sources that distances are measured between, to see whether their shapes are detailed.

use crate::catalog::Location;
use crate::engine::Session;
use crate::ir::{Body, Pairing, Program, Relation, Source, StepKind};
use crate::sql::{is_points, read, transaction};
use crate::types::Engine;

const SAMPLED_ROWS: usize = 5_000;

/// Shapes are detailed if a vertex belongs, on average, to one that has more than this.
const PLAIN_VERTICES: u32 = 128;

pub fn detailed_sources(program: &Program, session: &mut Session) -> Vec<String> {
    let mut measured = Vec::new();
    for mapping in &program.mappings {
        let Body::Pipeline { pipeline, .. } = &mapping.body else { continue };
        for step in &pipeline.steps {
            if let StepKind::Match(step) = &step.kind
                && matches!(step.pairing, Pairing::Nearest { .. } | Pairing::Within { .. })
            {
                measured.extend([&pipeline.input.relation, &step.candidates.relation]);
            }
        }
    }
    let sources = program.sources.iter().enumerate();
    let sources =
        sources.filter(|(index, source)| measured.contains(&&Relation::Source(*index)) && !is_points(source));
    // A source that cannot be sampled fails the run later, with its own message.
    let detailed = sources.filter(|(_, source)| is_detailed(source, session) == Some(true));
    detailed.map(|(_, source)| source.name.clone()).collect()
}

fn is_detailed(source: &Source, session: &mut Session) -> Option<bool> {
    let description = source.description.as_ref().filter(|_| source.geometry.is_some())?;
    let engine = match source.location {
        Location::File(_) => Engine::Duckdb,
        // The first rows of a view may cost as much as all of them.
        Location::Table(_) => session.engine().filter(|_| description.is_plain_table)?,
    };
    let (scan, geometry) = (read::scan(source), read::geometry(source, "s", engine));
    let query = format!(
        "SELECT 1 AS detailed FROM (SELECT ST_NPoints({geometry})::float8 AS n FROM {} AS s LIMIT {SAMPLED_ROWS}) AS sample
         HAVING sum(n * n) > {PLAIN_VERTICES} * sum(n)",
        scan.from
    );
    let found = match engine {
        Engine::Duckdb => {
            let statements = [scan.setup, vec![query]].concat();
            let rows =
                statements.iter().map(|statement| session.duckdb.query::<serde_json::Value>(statement));
            rows.collect::<Result<Vec<_>, _>>().ok()?.pop()?.len()
        }
        Engine::Postgis => {
            let server = session.server.as_ref()?;
            let begun = server.execute(&format!("BEGIN READ ONLY; {}", transaction::postgis_preamble()));
            let rows = begun.and_then(|()| server.rows(&query));
            server.execute("ROLLBACK").and(rows).ok()?.len()
        }
        Engine::Trino => 0,
    };
    Some(found > 0)
}
