//! PostgreSQL's part in a run.

use std::fs::File;
use std::io::{BufReader, BufWriter};

use super::Postgres;
use super::binary::{Encoder, unwrap_lists};
use super::tables::Tables;
use super::types::StoredType;
use crate::catalog::{Description, TableName, Unreadable};
use crate::engine::duckdb::DuckDb;
use crate::engine::server::{Fetched, Row};
use crate::engine::{Context, Error, Result, Server};
use crate::sql::duckdb::import;
use crate::sql::postgis::transaction;
use crate::sql::postgis::transfer::{self, Reader};
use crate::sql::publish::Swap;
use crate::sql::{Delivery, Staging, quote};
use crate::types::{Engine, Type};

const BUFFER_BYTES: usize = 256 << 10;

/// Has the server notice within a second that mapc was killed. Not every server can.
const WATCH_CLIENT: &str = "DO $$ BEGIN SET LOCAL client_connection_check_interval = 1000;
    EXCEPTION WHEN undefined_object OR invalid_parameter_value THEN END $$";

impl Server for Postgres {
    fn engine(&self) -> Engine {
        Engine::Postgis
    }

    fn describe(&self, names: &[&TableName]) -> Result<Vec<Result<Description, Unreadable>>> {
        let tables = Tables::list(self)?;
        names.iter().map(|name| self.describe_table(&tables, name)).collect()
    }

    fn check_work_schema(&self, name: &str) -> Result<()> {
        let tables = Tables::list(self)?;
        if tables.may_create_in(name) {
            return Ok(());
        }
        let message = format!(
            "database `{}` has no schema `{name}` in which this role may create tables",
            tables.database
        );
        Err(Error::system(message).help("give another with `--work-schema` or MAPC_WORK_SCHEMA"))
    }

    fn locate(&self, targets: Vec<&mut TableName>) -> Result<Option<String>> {
        let tables = Tables::list(self)?;
        let mut schemas = Vec::new();
        for target in targets {
            let Some((schema, name)) = tables.place(target) else {
                let message =
                    format!("database `{}` has no schema for `{}`", tables.database, target.0.join("."));
                return Err(Error::data(message).help("create the schema first, or correct its name"));
            };
            *target = TableName(vec![schema.name.clone(), name]);
            schemas.push(schema);
        }
        Ok(tables.work_schema(schemas).map(|schema| schema.name.clone()))
    }

    fn begin(&self, targets: &[TableName]) -> Result<()> {
        self.execute(&format!("{};\n{WATCH_CLIENT}", transaction::begin_on_postgis(targets)))
    }

    fn execute(&self, statement: &str) -> Result<()> {
        self.wait(async { Ok(self.client.batch_execute(statement).await?) })
    }

    fn rows(&self, query: &str) -> Result<Vec<Row>> {
        self.text_rows(query)
    }

    fn stage(&self, staging: &Staging, duckdb: &mut DuckDb) -> Result<()> {
        duckdb.load_spatial_for(&staging.columns)?;
        let path = duckdb.scratch()?.join("staged.tsv");
        duckdb.execute(&transfer::export_from_duckdb(staging, Reader::Encoder, &path))?;
        let oid =
            |(_, ty): &(String, Type)| format!("{}::regtype::oid::bigint", quote::text(&unwrap_lists(ty).0));
        let oids: Vec<_> = staging.columns.iter().map(oid).collect();
        let oids: Vec<u32> = self.json(&format!("SELECT to_json(ARRAY[{}])", oids.join(", ")))?;
        let lines = File::open(&path).context(|| "cannot read the rows to stage")?;
        let rows = Encoder::new(BufReader::with_capacity(BUFFER_BYTES, lines), staging, &oids);
        self.copy_in(&format!("{} (FORMAT binary)", transfer::copy_from_stdin(staging)), rows)
    }

    fn fetch(&self, delivery: &Delivery, duckdb: &mut DuckDb) -> Result<Fetched> {
        let columns = self.columns_of(delivery)?;
        duckdb.load_spatial_for(&columns)?;
        let unwritable = || "cannot write the result to a temporary file";
        let file =
            tempfile::Builder::new().suffix(".csv").tempfile_in(duckdb.scratch()?).context(unwritable)?;
        let (file, path) = file.keep().context(unwritable)?;
        let export = transfer::export_from_postgis(&delivery.query, &columns);
        let longest_row = self.copy_out(&export, &mut BufWriter::with_capacity(BUFFER_BYTES, file))?;
        Ok(Fetched { query: import::import_to_duckdb(&path, &columns, longest_row), columns })
    }

    fn commit(&self, _: &[Swap]) -> Result<()> {
        self.commit_whatever_happens()
    }
}

impl Postgres {
    /// The result's columns as DuckDB will hold them. The server knows what the checker could not see.
    fn columns_of(&self, delivery: &Delivery) -> Result<Vec<(String, Type)>> {
        let mut checked = delivery.columns.iter().flatten();
        let column = |(name, oid, modifier): (String, u32, i32)| {
            let (name, ty) = match checked.next() {
                Some((name, ty)) if !ty.is_open() => (name.clone(), ty.clone()),
                checked => {
                    let query = StoredType::query(&format!("{oid}::oid"), &modifier.to_string());
                    let stored: StoredType = self.json(&format!("SELECT {query}"))?;
                    (checked.map_or(name, |(name, _)| name.clone()), stored.language_type())
                }
            };
            Ok((name, import::type_in_duckdb(&ty)))
        };
        self.result_columns(&delivery.query)?.into_iter().map(column).collect()
    }
}
