//! A Trino cluster's part in a run.
//!
//! There is no transaction to roll back, so a run's work tables carry its id and are dropped when it
//! ends, however it ends. Those of a run that was killed outright are dropped by a later one.

mod address;
mod client;
mod types;

pub use address::Address;

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufWriter, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::duckdb::DuckDb;
use super::server::{Fetched, Row};
use super::{Context, Error, ErrorKind, Result, Server};
use crate::catalog::{Description, StoredColumn, TableName, Unreadable};
use crate::sql::duckdb::import;
use crate::sql::publish::Swap;
use crate::sql::trino::{Inserts, rows_to_stage};
use crate::sql::{Delivery, Staging, quote};
use crate::types::{Engine, Type};
use client::{Client, OnInterrupt};

/// The most that one file source may come to, as the text that is sent.
const MOST_STAGED_MEGABYTES: usize = 64;

/// Nothing shows whether another run is alive, so its work tables are left until they are this old.
const ABANDONED_SECONDS: u64 = 2 * 24 * 3600;

pub struct Trino {
    client: Client,
    /// Eight hexadecimal digits of the time in seconds, and eight random ones.
    run_id: String,
    has_work_tables: Cell<bool>,
}

fn seconds_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}

fn text(value: Value) -> Option<String> {
    types::text(value, &Type::Text, "")
}

impl Trino {
    pub fn connect(address: &str) -> Result<Self> {
        let run_id = format!("{:08x}{:08x}", seconds_now(), RandomState::new().hash_one(0) as u32);
        let trino =
            Self { client: Client::new(Address::parse(address)?), run_id, has_work_tables: false.into() };
        let Address { catalog, schema, .. } = &trino.client.address;
        trino.require_schema(catalog, schema).map_err(|mut error| {
            error.kind = ErrorKind::System;
            error
        })?;
        Ok(trino)
    }

    fn require_schema(&self, catalog: &str, schema: &str) -> Result<()> {
        let schemas = self.rows(&format!("SHOW SCHEMAS FROM {}", quote::name(catalog)))?;
        if schemas.iter().flatten().flatten().any(|known| known == schema) {
            return Ok(());
        }
        Err(Error::data(format!("Trino's catalog `{catalog}` has no schema `{schema}`"))
            .help("create the schema first, or correct its name"))
    }

    /// With its catalog and schema, in lower case as Trino has all names.
    fn in_full(&self, name: &TableName) -> TableName {
        let Address { catalog, schema, .. } = &self.client.address;
        let implied = [catalog, schema].into_iter().take(3_usize.saturating_sub(name.0.len()));
        TableName(implied.chain(&name.0).map(|part| part.to_lowercase()).collect())
    }

    fn describe_table(&self, name: &TableName) -> Result<Description> {
        let table = self.in_full(name);
        let nothing = format!("SELECT * FROM {} LIMIT 0", quote::table(&table));
        let column = |client::Column { name, ty }| StoredColumn {
            name,
            ty: types::language_type(&ty),
            stored_as: ty,
            geometry: None,
        };
        let columns =
            self.client.run(&nothing, OnInterrupt::Cancel, |_, _| Ok(()))?.into_iter().map(column).collect();
        // The last row of the statistics is the table's own, and its fifth value the number of rows.
        let statistics =
            self.client.rows(&format!("SHOW STATS FOR {}", quote::table(&table)), OnInterrupt::Cancel)?;
        let rows = statistics.last().and_then(|summary| summary.get(4)?.as_f64()).map(|rows| rows as u64);
        Ok(Description { columns, rows, table: Some(table), ..Description::default() })
    }

    /// Drops the work tables of the runs whose ids pass `is_over`.
    fn drop_work_tables(&self, is_over: impl Fn(&str) -> bool) -> Result<()> {
        let Address { catalog, schema, partitions, .. } = &self.client.address;
        let other = partitions.iter().map(|place| place.split('.').map(String::from).collect());
        for schema in [vec![catalog.clone(), schema.clone()]].into_iter().chain(other) {
            let schema = quote::table(&TableName(schema));
            let listing = format!(r"SHOW TABLES FROM {schema} LIKE '\_mapc\_%' ESCAPE '\'");
            for name in
                self.client.rows(&listing, OnInterrupt::Finish)?.into_iter().flatten().filter_map(text)
            {
                let id = name.split('_').nth(2).filter(|id| id.len() == self.run_id.len());
                if id.is_some_and(|id| id.bytes().all(|digit| digit.is_ascii_hexdigit()) && is_over(id)) {
                    let drop = format!("DROP TABLE IF EXISTS {schema}.{}", quote::name(&name));
                    self.client.rows(&drop, OnInterrupt::Finish)?;
                }
            }
        }
        Ok(())
    }
}

/// The statements that copy a file's rows to the cluster.
pub fn inserts(staging: &Staging, duckdb: &mut DuckDb) -> Result<Vec<String>> {
    duckdb.load_spatial_for(&staging.columns)?;
    let lines = rows_to_stage(staging);
    let instead = "load it into a table of the cluster, and read that with `table`";
    let size: Vec<super::duckdb::Row> =
        duckdb.query(&format!("SELECT coalesce(sum(strlen(line)), 0)::bigint AS bytes FROM ({lines})"))?;
    if size[0]["bytes"].as_u64().is_none_or(|bytes| bytes > (MOST_STAGED_MEGABYTES as u64) << 20) {
        let message =
            format!("this file comes to over {MOST_STAGED_MEGABYTES} MB, the most that is copied to Trino");
        return Err(Error::data(message).help(instead));
    }
    let mut inserts = Inserts::new(staging);
    for row in duckdb.query::<super::duckdb::Row>(&lines)? {
        if !inserts.push(row["line"].as_str().unwrap_or_default()) {
            let message = "a row of this file comes to over 1 MB, which is too long for a Trino statement";
            return Err(Error::data(message).help(instead));
        }
    }
    Ok(inserts.finish())
}

impl Server for Trino {
    fn engine(&self) -> Engine {
        Engine::Trino
    }

    fn run_id(&self) -> Option<String> {
        Some(self.run_id.clone())
    }

    fn report_progress(&mut self, report: Box<dyn Fn(Option<f64>)>) {
        self.client.on_progress = report;
    }

    fn describe(&self, names: &[&TableName]) -> Result<Vec<Result<Description, Unreadable>>> {
        let describe = |name: &&TableName| match self.describe_table(name) {
            Err(error) if matches!(error.kind, ErrorKind::System | ErrorKind::Interrupted) => Err(error),
            described => Ok(described.map_err(|Error { message, help, .. }| Unreadable {
                message,
                help,
                setting: None,
            })),
        };
        names.iter().map(describe).collect()
    }

    fn locate(&self, targets: Vec<&mut TableName>) -> Result<Option<String>> {
        for target in targets {
            *target = self.in_full(target);
            self.require_schema(&target.0[0], &target.0[1])?;
        }
        Ok(self.client.address.partitions.clone())
    }

    fn begin(&self, _: &[TableName]) -> Result<()> {
        self.has_work_tables.set(true);
        let began = |id: &str| u64::from_str_radix(&id[..8], 16).unwrap_or(u64::MAX);
        // They may be another user's, and not ours to drop.
        self.drop_work_tables(|id| seconds_now().saturating_sub(began(id)) > ABANDONED_SECONDS).ok();
        Ok(())
    }

    fn execute(&self, statement: &str) -> Result<()> {
        self.client.run(statement, OnInterrupt::Cancel, |_, _| Ok(())).map(drop)
    }

    fn rows(&self, query: &str) -> Result<Vec<Row>> {
        let rows = self.client.rows(query, OnInterrupt::Cancel)?;
        Ok(rows.into_iter().map(|row| row.into_iter().map(text).collect()).collect())
    }

    fn stage(&self, staging: &Staging, duckdb: &mut DuckDb) -> Result<()> {
        inserts(staging, duckdb)?.iter().try_for_each(|insert| self.execute(insert))
    }

    fn fetch(&self, delivery: &Delivery, duckdb: &mut DuckDb) -> Result<Fetched> {
        let checked = delivery.columns.as_deref().expect("the checker saw every column");
        // The server knows the types of raw SQL, which the checker could not see.
        let typed = |stored: &[client::Column]| -> Vec<_> {
            let column = |((name, ty), stored): (&(String, Type), &client::Column)| {
                let ty = if ty.is_open() { &types::language_type(&stored.ty) } else { ty };
                (name.clone(), types::type_in_duckdb(ty))
            };
            checked.iter().zip(stored).map(column).collect()
        };
        let unwritable = || "cannot write the result to a temporary file";
        let file =
            tempfile::Builder::new().suffix(".csv").tempfile_in(duckdb.scratch()?).context(unwritable)?;
        let (file, path) = file.keep().context(unwritable)?;
        let (mut file, mut longest_row) = (BufWriter::new(file), 0);
        let stored = self.client.run(&delivery.query, OnInterrupt::Cancel, |stored, rows| {
            let columns = typed(stored);
            for row in rows {
                let values = row.into_iter().zip(columns.iter().zip(stored));
                let line = import::csv_line(
                    values.map(|(value, ((_, ty), stored))| types::text(value, ty, &stored.ty)),
                );
                longest_row = longest_row.max(line.len());
                file.write_all(line.as_bytes()).context(unwritable)?;
            }
            Ok(())
        })?;
        file.flush().context(unwritable)?;
        let columns = typed(&stored);
        duckdb.load_spatial_for(&columns)?;
        let mut query = import::import_to_duckdb(&path, &columns, longest_row);
        if let Some(reprojected) = &delivery.reprojection {
            let item = |(name, ty): &(String, Type)| match (quote::name(name), ty) {
                (name, Type::Geometry) => {
                    format!("{reprojected}({name})::GEOMETRY AS {name}")
                }
                (name, _) => name,
            };
            query =
                format!("SELECT {} FROM ({query})", columns.iter().map(item).collect::<Vec<_>>().join(", "));
        }
        Ok(Fetched { query, columns })
    }

    fn commit(&self, swaps: &[Swap]) -> Result<()> {
        for (index, swap) in swaps.iter().enumerate() {
            for statement in &swap.statements {
                self.client.rows(statement, OnInterrupt::Finish).map_err(|cause| {
                    let written =
                        swaps[..index].iter().map(|swap| format!("; `{}` is already written", swap.title));
                    let message = format!("cannot write `{}`{}", swap.title, written.collect::<String>());
                    let mut error = Error::system(message);
                    error.help = cause.help.clone();
                    error.caused_by(cause)
                })?;
            }
        }
        Ok(())
    }
}

impl Drop for Trino {
    fn drop(&mut self) {
        if self.has_work_tables.get() {
            self.drop_work_tables(|id| id == self.run_id).ok();
        }
    }
}
