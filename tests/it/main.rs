//! Tests by feature, driving the real binary on real engines. One crate, so it links once.

mod advice;
mod agreement;
mod brute_force;
mod check_command;
mod checking;
mod command;
mod compiling;
mod connections;
mod cookbook;
mod docs;
mod downloads;
mod duckdb_process;
mod existing_tables;
mod failures;
mod file_safety;
mod first_project;
mod format;
mod functions;
mod gis_formats;
mod import;
mod locks;
mod lsp;
mod matching;
mod metres;
mod plans;
mod preview;
mod publishing;
mod random_layers;
mod reading;
mod remote;
mod schedules;
mod secrets;
mod shortcuts;
mod spheroid;
mod support;
mod syntax;
mod table_names;
mod tables;
mod transfer;
mod trino_client;
mod values;
mod web_server;
mod writing;

/// The engine that tests of rows run on beside DuckDB.
const SERVER: mapc::types::Engine = mapc::types::Engine::Postgis;
