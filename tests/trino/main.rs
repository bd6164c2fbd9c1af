//! Tests on a real Trino cluster, which `scripts/test-trino` starts. They run one at a time, by name.

#[path = "../it/brute_force.rs"]
mod brute_force;
mod connections;
mod functions;
mod places;
mod random_layers;
#[path = "../it/random_pipelines.rs"]
mod random_pipelines;
mod stages;
#[path = "../it/support.rs"]
mod support;
mod tables;
mod workers;

/// The engine that tests of rows run on beside DuckDB.
const SERVER: support::Engine = support::Engine::Trino;
