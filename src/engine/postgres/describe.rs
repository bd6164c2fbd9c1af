//! Describes tables and views, in a read-only transaction.

use std::collections::HashMap;

use serde::Deserialize;

use super::Postgres;
use super::tables::Tables;
use super::types::StoredType;
use crate::catalog::{Description, GeometryFacts, StoredColumn, TableName, Unreadable};
use crate::crs::Crs;
use crate::engine::{Error, ErrorKind, Result, Server};
use crate::sql::postgis::transaction;
use crate::sql::quote;
use crate::types::Type;

/// How many values are asked for their SRID where the column's type has none.
const SAMPLE_ROWS: usize = 1000;

#[derive(Deserialize)]
struct Facts {
    columns: Vec<Column>,
    primary_key: Vec<String>,
    is_plain_table: bool,
    has_children: bool,
    is_view: bool,
    may_read: bool,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    stored: StoredType,
    indexed: bool,
}

impl Postgres {
    pub(super) fn describe_table(
        &self,
        tables: &Tables,
        name: &TableName,
    ) -> Result<Result<Description, Unreadable>> {
        self.execute(&format!("BEGIN READ ONLY; SET LOCAL jit = off; {}", transaction::postgis_preamble()))?;
        match self.describe_one(tables, name) {
            Err(error) if matches!(error.kind, ErrorKind::System | ErrorKind::Interrupted) => Err(error),
            described => {
                self.execute("ROLLBACK")?;
                Ok(described.map_err(|Error { message, help, .. }| Unreadable {
                    message,
                    help,
                    setting: None,
                }))
            }
        }
    }

    fn describe_one(&self, tables: &Tables, name: &TableName) -> Result<Description> {
        let written = name.0.join(".");
        let Some((schema, found)) = tables.find(name) else {
            let mut missing = Error::data(format!("database `{}` has no table `{written}`", tables.database));
            missing.help = tables.suggestion(name).map(|meant| format!("did you mean `{meant}`?"));
            return Err(missing);
        };
        let table = TableName(vec![schema.name.clone(), found.name.clone()]);
        let facts: Facts = self.json(&facts_query(found.oid))?;
        if !facts.may_read {
            return Err(Error::data(format!("this role may not read `{written}`"))
                .help("it needs SELECT on the table and USAGE on its schema"));
        }
        refuse_case_twins(&facts.columns, &written)?;
        let column = |mut column: Column| {
            let ty = column.stored.language_type();
            if facts.is_view && ty == Type::Geometry {
                column.indexed = self.is_indexed_through(&table, &column.name)?;
            }
            let geometry =
                (ty == Type::Geometry).then(|| self.geometry_facts(&table, &column)).transpose()?;
            Ok(StoredColumn { name: column.name, ty, stored_as: column.stored.declared, geometry })
        };
        let columns = facts.columns.into_iter().map(column).collect::<Result<_>>()?;
        // The planner's estimate covers views, partitions and tables that were never analysed.
        let plan: serde_json::Value =
            self.json(&format!("EXPLAIN (FORMAT JSON) SELECT FROM {}", quote::table(&table)))?;
        Ok(Description {
            columns,
            primary_key: facts.primary_key,
            rows: plan[0]["Plan"]["Plan Rows"].as_f64().map(|rows| rows as u64),
            table: Some(table),
            is_plain_table: facts.is_plain_table,
            has_children: facts.has_children,
            ..Description::default()
        })
    }

    fn geometry_facts(&self, table: &TableName, column: &Column) -> Result<GeometryFacts> {
        let geography = column.stored.is_geography();
        let srid = match column.stored.srid() {
            Some(srid) => Some(srid),
            None => self.srid_of_values(table, &column.name)?.or(geography.then_some(4326)),
        };
        let crs = srid.map(|srid| self.crs_of(srid)).transpose()?.flatten();
        Ok(GeometryFacts {
            crs,
            srid,
            shape: column.stored.shape(),
            geography,
            covering: None,
            is_covering_declared: false,
            indexed: column.indexed,
        })
    }

    /// Whether the planner finds an index behind a view's column.
    fn is_indexed_through(&self, view: &TableName, column: &str) -> Result<bool> {
        let nearest = format!(
            "SELECT FROM {} ORDER BY {} <-> 'POINT(0 0)' LIMIT 1",
            quote::table(view),
            quote::name(column)
        );
        self.execute("SET LOCAL enable_sort = off")?;
        let plan: serde_json::Value = self.json(&format!("EXPLAIN (FORMAT JSON) {nearest}"))?;
        self.execute("SET LOCAL enable_sort = on")?;
        let root = &plan[0]["Plan"];
        Ok(has_node(root, |it| it["Order By"].is_string()) && !has_node(root, |it| it["Node Type"] == "Sort"))
    }

    fn srid_of_values(&self, table: &TableName, column: &str) -> Result<Option<u32>> {
        let (quoted, from) = (quote::name(column), quote::table(table));
        let srids: Vec<u32> = self.json(&format!(
            "SELECT to_json(ARRAY(SELECT DISTINCT ST_SRID(g) FROM (SELECT {quoted}::geometry AS g FROM {from}
               WHERE NOT ST_IsEmpty({quoted}::geometry) LIMIT {SAMPLE_ROWS}) sample ORDER BY 1))"
        ))?;
        match srids[..] {
            [] | [0] => Ok(None),
            [srid] => Ok(Some(srid)),
            [first, second, ..] => Err(Error::data(format!(
                "column `{column}` of `{}` mixes SRIDs, such as {first} and {second}",
                table.0.join(".")
            ))
            .help("read it through a view that brings every row to one SRID with ST_Transform")),
        }
    }

    /// What the server means by `srid`, which its owners may have defined themselves.
    fn crs_of(&self, srid: u32) -> Result<Option<Crs>> {
        let spellings = self.rows(&format!(
            "SELECT auth_name || ':' || auth_srid, srtext, proj4text FROM spatial_ref_sys WHERE srid = {srid}"
        ))?;
        Ok(match spellings.first() {
            Some(spellings) => spellings.iter().flatten().find_map(|spelling| Crs::parse(spelling)),
            None => Crs::from_epsg(srid),
        })
    }
}

/// Whether some node of an explained plan is such.
fn has_node(node: &serde_json::Value, is_such: fn(&serde_json::Value) -> bool) -> bool {
    is_such(node)
        || node["Plans"].as_array().is_some_and(|inner| inner.iter().any(|it| has_node(it, is_such)))
}

fn facts_query(oid: u32) -> String {
    let stored = StoredType::query("a.atttypid", "a.atttypmod");
    format!(
        "SELECT json_build_object(
           'columns', ARRAY(
             SELECT json_build_object('name', attname, 'stored', {stored}, 'indexed', EXISTS (
               SELECT FROM pg_index JOIN pg_opclass o ON o.oid = indclass[0]
               WHERE indrelid = c.oid AND indkey[0] = attnum AND indisvalid AND indpred IS NULL
                 AND opcname IN ('gist_geometry_ops_2d', 'gist_geography_ops')))
             FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
               AND has_column_privilege(c.oid, attnum, 'SELECT') ORDER BY attnum),
           'primary_key', ARRAY(
             SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY k(number, place), pg_attribute
             WHERE conrelid = c.oid AND contype = 'p' AND attrelid = c.oid AND attnum = number
               AND has_table_privilege(c.oid, 'SELECT') ORDER BY place),
           'is_plain_table', relkind = 'r' AND NOT relhassubclass AND has_table_privilege(c.oid, 'SELECT'),
           'has_children', relkind = 'r' AND relhassubclass,
           'is_view', relkind = 'v',
           'may_read', has_any_column_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE'))
         FROM pg_class c WHERE c.oid = {oid}"
    )
}

fn refuse_case_twins(columns: &[Column], table: &str) -> Result<()> {
    let mut seen = HashMap::new();
    for Column { name, .. } in columns {
        if let Some(twin) = seen.insert(name.to_lowercase(), name) {
            let message = format!("columns `{twin}` and `{name}` of `{table}` differ only by case");
            return Err(
                Error::data(message).help("names ignore case; read it through a view that renames one")
            );
        }
    }
    Ok(())
}
