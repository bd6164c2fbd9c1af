//! Which names are one table. The engine says so; where there is none to ask, its usual defaults do.

use super::destinations::Site;
use crate::catalog::{Catalog, Location, TableName};
use crate::check::{Checker, Unit, fold};
use crate::ir::Target;
use crate::types::{Engine, same_name};

/// The tables that are read and those that are written, where another spelling may mean the same one.
pub fn doubtful_tables(unit: Unit) -> (Vec<TableName>, Vec<TableName>) {
    let catalog = Catalog::new();
    let mut checker = Checker::new(unit, &catalog);
    checker.declare();
    let read = checker.declared.sources.iter().filter_map(|source| match &source.location {
        Some(Location::Table(name)) => Some(name),
        _ => None,
    });
    let into = checker.declared.mappings.iter().flat_map(|mapping| &mapping.into);
    let written = into.filter_map(|planned| match &planned.destination.target {
        Target::Table { name, .. } => Some(name),
        _ => None,
    });
    let (read, written): (Vec<_>, Vec<_>) = (read.collect(), written.collect());
    let is_doubtful = |name: &&TableName| {
        let is_alike =
            |other: &TableName| name.0.last().zip(other.0.last()).is_some_and(|(a, b)| same_name(a, b));
        read.iter().chain(&written).any(|other| other != name && is_alike(other))
    };
    let doubtful = |names: &[&TableName]| names.iter().copied().filter(is_doubtful).cloned().collect();
    (doubtful(&read), doubtful(&written))
}

impl Checker<'_> {
    pub fn site_of_table(&self, name: &TableName) -> Site {
        if let Some(full) = self.options.tables.get(name) {
            return Site::Table(full.0.clone());
        }
        let mut parts: Vec<_> = name.0.iter().map(|part| fold(part)).collect();
        match (self.options.target, parts.len()) {
            (Some(Engine::Duckdb), 1) => parts.insert(0, "main".into()),
            (Some(Engine::Postgis) | None, 1) => parts.insert(0, "public".into()),
            // PostgreSQL can name no database but its own.
            (Some(Engine::Postgis), 3) => _ = parts.remove(0),
            _ => {}
        }
        Site::Table(parts)
    }
}
