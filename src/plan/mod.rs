//! The physical plan: what is read, what is carried, and how each match finds its pairs.
//!
//! Planning is a pure function, and holds no SQL. It knows an engine only by its capabilities.

mod conditions;
mod explain;
pub(crate) mod liveness;
mod pushdown;
mod scan;
mod settings;
mod stages;
mod statistics;
mod strategy;

pub(crate) use conditions::{Bound, Conditions, compares_all_pairs};
pub(crate) use pushdown::{Area, Pushdown, Reach};
pub(crate) use scan::{Access, Identity, Scan};
pub use settings::Tuning;
pub(crate) use settings::{Capabilities, Searching, Settings, Tables};
pub(crate) use stages::{Matching, Stage, Stages};
pub(crate) use statistics::{Geometry, geometry_facts};
pub use statistics::{Statistics, Survey};
pub(crate) use strategy::*;

use std::collections::HashMap;

use self::liveness::{Live, Liveness};
use crate::crs::{Crs, CrsKind};
use crate::ir::*;

/// How a program would run on one engine. [`Options::plan`](crate::sql::Options::plan) makes it.
pub struct Plan<'a> {
    pub(crate) program: &'a Program,
    pub(crate) settings: Settings<'a>,
    pub(crate) liveness: Liveness<'a>,
    /// Those that must run, in order, by their index in the program. Raw statements have no stages.
    pub(crate) mappings: Vec<(usize, Option<Stages<'a>>)>,
    /// Codelists and subqueries, by their value column.
    pub(crate) side_tables: HashMap<ColumnId, Stages<'a>>,
    pub(crate) scans: Vec<Scan<'a>>,
    /// The scan that serves each reading of a source.
    scan_of: Vec<(&'a Input, usize)>,
    pub(crate) geometry: HashMap<ColumnId, Geometry>,
}

pub(crate) fn plan<'a>(program: &'a Program, statistics: &'a Statistics, settings: Settings<'a>) -> Plan<'a> {
    let (mappings, side_tables, scans, scan_of, geometry) = Default::default();
    let liveness = Liveness::of(program);
    let plan = Plan { program, settings, liveness, mappings, side_tables, scans, scan_of, geometry };
    let mut planner = Planner { plan, statistics, crs: None, stale_scans: None, results: HashMap::new() };
    for (index, mapping) in program.mappings.iter().enumerate() {
        if planner.plan.liveness.mappings.contains_key(&index) {
            planner.mapping(index, mapping);
        }
    }
    planner.plan
}

impl Plan<'_> {
    /// Indexes [`Self::scans`]; `None` for the rows of an earlier mapping.
    pub(crate) fn scan_of(&self, input: &Input) -> Option<usize> {
        self.scan_of.iter().find(|(read, _)| *read == input).map(|(_, scan)| *scan)
    }

    pub(crate) fn geometry(&self, id: ColumnId) -> Geometry {
        self.geometry.get(&id).copied().unwrap_or_default()
    }

    /// Whether longitudes go round in `crs`. In the plane they do not, so data that runs on past the
    /// antimeridian stays as it is.
    pub(crate) fn wraps(&self, crs: Option<&Crs>) -> bool {
        crs.is_some_and(|crs| crs.kind == CrsKind::LonLat) && !self.liveness.is_planar()
    }

    /// Whether some step needs an engine's functions for geometry.
    pub(crate) fn is_spatial(&self) -> bool {
        self.liveness.may_use_geometry || self.scans.iter().any(Scan::has_spatial_reader)
    }
}

struct Planner<'a> {
    plan: Plan<'a>,
    statistics: &'a Statistics,
    /// The working CRS of the mapping in hand.
    crs: Option<&'a Crs>,
    /// How many scans precede the last raw statement, which may have changed any source.
    stale_scans: Option<usize>,
    /// Each output so far, with a guess at its rows.
    results: HashMap<Relation, (&'a Output, Option<u64>)>,
}

impl<'a> Planner<'a> {
    fn mapping(&mut self, index: usize, mapping: &'a Mapping) {
        self.crs = mapping.crs.as_ref();
        let stages = match &mapping.body {
            Body::Pipeline { pipeline, output } => {
                let wanted = self.plan.liveness.of_output(index, output);
                let stages = self.stages(&pipeline.input, &pipeline.steps, wanted);
                for stage in &stages.stages {
                    let Some(rejects) = stage.step.kind.rejects() else { continue };
                    let relation = Relation::Rejects { mapping: index, name: rejects.name.clone() };
                    self.results.insert(relation, (rejects, stage.rows));
                }
                self.results.insert(Relation::Mapping(index), (output, stages.rows()));
                Some(stages)
            }
            Body::Sql(variants) => {
                let inputs = variants.iter().flat_map(RawSql::placeholders);
                for input in inputs.filter(|input| self.plan.program.table_of(input).is_none()) {
                    self.read(input, Pushdown::default(), false);
                }
                self.stale_scans = Some(self.plan.scans.len());
                None
            }
        };
        self.plan.mappings.push((index, stages));
    }

    /// Plans the codelists and subqueries of `expr`.
    fn side_tables(&mut self, expr: &'a Expr) {
        expr.walk(&mut |expr| {
            let (value, input, steps, key) = match &expr.kind {
                ExprKind::Scalar { pipeline, value } => (*value, &pipeline.input, &pipeline.steps[..], None),
                ExprKind::Lookup { table, .. } => (table.value, &table.input, &[][..], Some(table.key)),
                _ => return,
            };
            if !self.plan.side_tables.contains_key(&value) {
                let stages = self.stages(input, steps, Live::from_iter(key.into_iter().chain([value])));
                self.plan.side_tables.insert(value, stages);
            }
        });
    }
}
