//! Finds tables by name, ignoring case.

use std::collections::HashMap;

use serde::Deserialize;

use crate::catalog::TableName;
use crate::diagnostics::closest;
use crate::engine::{Context, Result, Server};
use crate::types::same_name;

#[derive(Debug, Deserialize)]
pub struct Table {
    pub oid: u32,
    pub name: String,
}

#[derive(Debug, Deserialize)]
pub struct Schema {
    pub name: String,
    /// Its place on the search path.
    position: Option<usize>,
    may_create: bool,
    /// Views too.
    tables: Vec<Table>,
}

#[derive(Debug, Deserialize)]
pub struct Tables {
    pub database: String,
    has_temporary_tables: bool,
    /// Those on the search path come first, in its order.
    schemas: Vec<Schema>,
}

/// The item spelt as `wanted`, else as PostgreSQL folds it, else the only one that differs by case.
fn named<'a, T>(items: &'a [T], name: impl Fn(&T) -> &str, wanted: &str) -> Option<&'a T> {
    let alike: Vec<&T> = items.iter().filter(|item| same_name(name(item), wanted)).collect();
    let spelt = |spelling: &str| alike.iter().copied().find(|item| name(item) == spelling);
    spelt(wanted).or_else(|| spelt(&wanted.to_ascii_lowercase())).or((alike.len() == 1).then(|| alike[0]))
}

impl Tables {
    pub fn list(server: &dyn Server) -> Result<Self> {
        // A schema that is being dropped is still listed, and its privileges are NULL.
        let rows = server.rows(
            "SELECT json_build_object('database', current_database(),
                      'has_temporary_tables', has_database_privilege(current_database(), 'TEMP'),
                      'schemas', coalesce(json_agg(s ORDER BY position, name), '[]'))
             FROM (SELECT nspname AS name, array_position(current_schemas(false), nspname) AS position,
                     (has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE')) IS TRUE AS may_create,
                     ARRAY(SELECT json_build_object('oid', c.oid::bigint, 'name', relname) FROM pg_class c
                           WHERE relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'm', 'f')
                           ORDER BY relname) AS tables
                   FROM pg_namespace n WHERE nspname !~ '^pg_' AND nspname <> 'information_schema') s",
        )?;
        let json = rows.into_iter().flatten().flatten().next().unwrap_or_default();
        serde_json::from_str(&json).context(|| "cannot read PostgreSQL's catalog")
    }

    /// Where work tables go: beside a target, else on the search path. Any other schema is a last
    /// resort, for a role that may not make temporary tables.
    pub fn work_schema<'a>(&'a self, of_targets: Vec<&'a Schema>) -> Option<&'a Schema> {
        let others = self.schemas.iter().filter(|_| !self.has_temporary_tables);
        of_targets.into_iter().chain(self.search_path()).chain(others).find(|schema| schema.may_create)
    }

    pub fn may_create_in(&self, name: &str) -> bool {
        self.schemas.iter().any(|schema| schema.name == name && schema.may_create)
    }

    fn search_path(&self) -> impl Iterator<Item = &Schema> {
        self.schemas.iter().filter(|schema| schema.position.is_some())
    }

    /// The schemas that `name` may be in, and its last part.
    fn schemas_for<'a>(&self, name: &'a TableName) -> (Vec<&Schema>, &'a str) {
        let schema = |wanted| named(&self.schemas, |schema| &schema.name, wanted).into_iter().collect();
        match name.0.as_slice() {
            [table] => (self.search_path().collect(), table),
            [wanted, table] => (schema(wanted), table),
            [database, wanted, table] if same_name(database, &self.database) => (schema(wanted), table),
            parts => (Vec::new(), parts.last().map_or("", String::as_str)),
        }
    }

    pub fn find(&self, name: &TableName) -> Option<(&Schema, &Table)> {
        let (schemas, wanted) = self.schemas_for(name);
        schemas
            .into_iter()
            .find_map(|schema| Some((schema, named(&schema.tables, |table| &table.name, wanted)?)))
    }

    /// The schema that holds a target, or will, and the target's name in it.
    pub fn place(&self, name: &TableName) -> Option<(&Schema, String)> {
        if let Some((schema, table)) = self.find(name) {
            return Some((schema, table.name.clone()));
        }
        let (schemas, table) = self.schemas_for(name);
        Some((schemas.first()?, table.to_owned()))
    }

    /// The schema and table that each name finds, once the `written` ones exist.
    pub fn full_names(mut self, read: &[TableName], written: &[TableName]) -> HashMap<TableName, TableName> {
        let placed = |tables: &Self, name: &TableName| {
            let (schema, table) = tables.place(name)?;
            Some((name.clone(), TableName(vec![schema.name.clone(), table])))
        };
        let written: Vec<_> = written.iter().filter_map(|name| placed(&self, name)).collect();
        for (_, TableName(full)) in &written {
            let schema =
                self.schemas.iter_mut().find(|schema| schema.name == full[0]).expect("it was placed");
            if !schema.tables.iter().any(|table| table.name == full[1]) {
                schema.tables.push(Table { oid: 0, name: full[1].clone() });
            }
        }
        read.iter().filter_map(|name| placed(&self, name)).chain(written).collect()
    }

    /// The table that a missing `name` most likely means.
    pub fn suggestion(&self, name: &TableName) -> Option<String> {
        let (near, wanted) = self.schemas_for(name);
        let in_schema = |schema: &Schema, exactly: bool| {
            let found = closest(wanted, schema.tables.iter().map(|table| table.name.as_str()))?;
            (!exactly || same_name(found, wanted)).then(|| format!("{}.{found}", schema.name))
        };
        (near.into_iter().find_map(|schema| in_schema(schema, false)))
            .or_else(|| self.schemas.iter().find_map(|schema| in_schema(schema, true)))
            .or_else(|| self.schemas.iter().find_map(|schema| in_schema(schema, false)))
    }
}
