//! What each mapping reads and writes, known before any source is seen. A schedule works from this.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use super::declarations::{Body, Declared};
use crate::catalog::{Catalog, Location};
use crate::check::{Checker, Unit};
use crate::ir::Target;

pub struct Outline {
    pub name: String,
    /// Its own period, else the shortest among the mappings that it needs.
    pub every: Option<Duration>,
    /// Whether it is to run for its own sake, and not only as a step of others.
    pub is_goal: bool,
    /// All the mappings that must run before it.
    pub needs: Vec<String>,
    /// Those of them whose files or links it reads, and whose outputs are written along with its own.
    pub rewrites: Vec<String>,
    /// What it and those mappings read.
    pub inputs: Vec<Location>,
    /// The files that it writes.
    pub outputs: Vec<PathBuf>,
    /// The environment variables that params read.
    pub variables: Vec<String>,
}

/// The chosen mappings and all that they need, in running order.
pub fn outline(unit: Unit) -> Vec<Outline> {
    let catalog = Catalog::new();
    let mut checker = Checker::new(unit, &catalog);
    checker.declare();
    let order = checker.order_mappings();
    let mappings = &checker.declared.mappings;
    let mut needs: HashMap<usize, BTreeSet<usize>> = HashMap::new();
    for &mapping in &order {
        let direct = mappings[mapping].reads.iter().filter_map(|&(read, _)| checker.producer_of(read));
        let all = direct
            .flat_map(|needed| needs.get(&needed).into_iter().flatten().copied().chain([needed]))
            .collect();
        needs.insert(mapping, all);
    }
    let reads = order.iter().flat_map(|&mapping| &mappings[mapping].reads);
    let steps: BTreeSet<_> = reads
        .filter(|(read, _)| !matches!(read, Declared::Rejects(_)))
        .filter_map(|&(read, _)| checker.producer_of(read))
        .collect();
    let outline = |&index: &usize| {
        let (mapping, needs) = (&mappings[index], &needs[&index]);
        let sources = checker.wanted_sources(&needs.iter().copied().chain([index]).collect::<Vec<_>>());
        let writers = sources.iter().filter_map(|&source| checker.producer_of(Declared::Source(source)));
        let rewrites = writers.map(|writer| mappings[writer].name.text.clone()).collect();
        let sources = sources.into_iter().map(|source| &checker.declared.sources[source]);
        let files = mapping.into.iter().filter_map(|planned| match &planned.destination.target {
            Target::File { path, .. } => Some(path.clone()),
            _ => None,
        });
        let has_effect = matches!(mapping.body, Body::Sql(_))
            || (!mapping.into.is_empty() && unit.options.output.is_none());
        Outline {
            name: mapping.name.text.clone(),
            every: mapping.every.or(needs.iter().filter_map(|&needed| mappings[needed].every).min()),
            is_goal: match unit.options.mappings.is_empty() {
                true => has_effect || !steps.contains(&index),
                false => checker.declared.chosen.contains(&index),
            },
            needs: needs.iter().map(|&needed| mappings[needed].name.text.clone()).collect(),
            rewrites,
            inputs: sources
                .filter(|source| source.producer.is_none())
                .filter_map(|source| source.location.clone())
                .collect(),
            outputs: unit.options.output.clone().map_or_else(|| files.collect(), |output| vec![output]),
            variables: checker
                .declared
                .params
                .iter()
                .filter_map(|param| param.variable().map(String::from))
                .collect(),
        }
    };
    order.iter().map(outline).collect()
}
