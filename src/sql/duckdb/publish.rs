//! Publishing in a `.duckdb` database. Its SQL cannot branch, so a script that has not seen the
//! database refuses the few cases that `run` can tell apart.

use super::Duckdb;
use crate::catalog::TableName;
use crate::ir::WriteMode;
use crate::sql::print::Printed;
use crate::sql::publish::existing::ExistingColumn;
use crate::sql::publish::{
    ExistingTable, Job, MARK, Publication, Publishing, Steps, Swap, WorkTables, added, losses, when_matched,
};
use crate::sql::tree::{Sql, Syntax, sql};
use crate::sql::{Action, Options, quote};
use crate::types::{Type, same_name};

impl WorkTables for Duckdb {
    fn work_name(&self, name: &str, _: &Options) -> Sql {
        Sql::name(name)
    }

    fn create_table(&self, _: &Options) -> Sql {
        sql!("CREATE OR REPLACE TEMP TABLE")
    }
}

impl Publishing for Duckdb {
    fn check_target(&self, publication: &Publication, inputs: &[&TableName]) -> Result<Steps, String> {
        let (schema, name) = schema_and_name(publication.name);
        let is_target = is_about(publication.name);
        let is_foreign = format!(
            "EXISTS (SELECT 1 FROM duckdb_tables()\n  WHERE {is_target}\n    \
         AND NOT starts_with(coalesce(comment, ''), '{MARK}'))"
        );
        let seeds = inputs.iter().map(|input| schema_and_name(input));
        let seeds: Vec<_> =
            seeds.map(|(schema, name)| format!("({}, {})", lower(schema), lower(name))).collect();
        // DuckDB records no dependencies of views, but it will parse one.
        let is_read = format!(
            "EXISTS (
  WITH RECURSIVE reached(in_schema, name) AS (
    VALUES {}
    UNION
    SELECT coalesce(nullif(lower(value ->> 'schema_name'), ''), in_schema), lower(value ->> 'table_name')
    FROM reached JOIN duckdb_views() ON lower(schema_name) = in_schema AND lower(view_name) = name,
      json_tree(json_serialize_sql(regexp_replace(sql, '^.*? AS ', '')))
    WHERE (value ->> 'type') = 'BASE_TABLE')
  SELECT 1 FROM reached WHERE in_schema = {} AND name = {})",
            seeds.join(", "),
            lower(schema),
            lower(name)
        );
        let is_in_memory =
            "(SELECT path IS NULL FROM duckdb_databases() WHERE database_name = current_database())";
        let has_indexes = format!("EXISTS (SELECT 1 FROM duckdb_indexes() WHERE {is_target})");
        let lost =
            "would be lost with this in-memory database\nname a database file: `duckdb FILE.duckdb < SCRIPT`";
        let indexed = "has indexes that a script cannot make again\nadd `mode=replace`, or use `mapc run`";
        let is_unseen = !publication.is_seen;
        let checks = [
            is_unseen.then(|| publication.refuse_if("will outlast this script", is_in_memory, lost)),
            (!inputs.is_empty()).then(|| publication.refuse_if_input(&is_read)),
            publication.refuse_if_foreign(&is_foreign),
            (is_unseen && publication.mode.is_none())
                .then(|| publication.refuse_if("has no indexes to lose", &has_indexes, indexed)),
        ];
        Ok(checks.into_iter().flatten().collect())
    }

    fn gather_result(&self, publication: &Publication) -> [String; 2] {
        let crs = publication.delivery.crs.as_ref().map(|crs| Sql::text(&crs.definition));
        publication.stored(&publication.labelled("ST_SetCRS", crs))
    }

    fn write_target(&self, publication: &Publication) -> (Steps, Option<Swap>) {
        (write(publication), None)
    }

    /// DuckDB plans blind for tables made in an open transaction.
    fn begins_late(&self) -> bool {
        true
    }

    fn existing_columns(&self, table: &TableName) -> Option<String> {
        Some(columns_of(table))
    }

    /// A server's session is in UTC, and DuckDB's need not be.
    fn with_utc_zone(&self, value: &Sql, zoned: &Type) -> Sql {
        match zoned {
            Type::List(_) => sql!("list_transform($value, lambda e: timezone('UTC', e))"; value),
            _ => sql!("timezone('UTC', $value)"; value),
        }
    }

    fn delivered_struct(&self, json: &Sql, structure: &Type) -> Sql {
        json.cast(structure)
    }

    fn print_script(&self, job: &Job, options: &Options, _: &[String], out: &mut Printed) {
        super::script::print(job, options, out);
    }
}

fn schema_and_name(table: &TableName) -> (&str, &str) {
    match table.0.as_slice() {
        [.., schema, name] => (schema, name),
        parts => ("main", parts.last().map_or("", String::as_str)),
    }
}

fn lower(name: &str) -> String {
    quote::text(&name.to_lowercase())
}

/// A condition on one of DuckDB's catalog functions.
fn is_about(table: &TableName) -> String {
    let (schema, name) = schema_and_name(table);
    format!(
        "database_name = current_database() AND lower(schema_name) = {} AND lower(table_name) = {}",
        lower(schema),
        lower(name)
    )
}

fn columns_of(table: &TableName) -> String {
    let is_target = is_about(table);
    format!(
        "SELECT column_name AS name, data_type AS stored_as, column_default AS fallback, remark,
    (SELECT string_agg(sql, ' ') FROM duckdb_indexes() WHERE {is_target}) AS indexes
  FROM duckdb_columns(), (SELECT coalesce(comment, '') AS remark FROM duckdb_tables() WHERE {is_target})
  WHERE {is_target} ORDER BY column_index"
    )
}

fn write(publication: &Publication) -> Steps {
    let (schema, _) = schema_and_name(publication.name);
    let (table, result, found) = (quote::table(publication.name), &publication.result, publication.found);
    let is_own = publication.mode.is_none() || found.is_some_and(ExistingTable::is_marked);

    let (mut guards, mut statements) = (Vec::new(), Vec::new());
    if schema != "main" && found.is_none() {
        statements.push(format!("CREATE SCHEMA IF NOT EXISTS {}", quote::name(schema)));
    }
    if publication.is_missing() || is_own && publication.replaces() {
        let (mut rows, mut defaults) = (format!("FROM {result}"), Vec::new());
        if let Some(found) = found.filter(|_| publication.delivery.columns.is_some()) {
            let added = found.added(publication);
            if !added.is_empty() {
                rows = with_added(publication, found, &added, &mut guards);
            }
            defaults.extend(added.iter().filter_map(|column| {
                let (name, default) = (quote::name(&column.name), column.default.as_ref()?);
                Some(format!("ALTER TABLE {table} ALTER {name} SET DEFAULT {default}"))
            }));
        } else if !publication.is_missing() {
            let help = "drop it from the table, add `mode=replace`, or use `mapc run`";
            guards.push(publication.refuse_added_columns(&columns_of(publication.name), help));
        }
        statements.push(format!("CREATE OR REPLACE TABLE {table} AS {rows}"));
        statements.push(format!("COMMENT ON TABLE {table} IS {}", publication.comment("")));
        statements.extend(defaults.into_iter().chain(found.and_then(|table| table.indexes.clone())));
    } else {
        guards.extend(losses::guard(publication, true));
        statements.push(format!("CREATE TABLE IF NOT EXISTS {table} AS FROM {result} LIMIT 0"));
        statements.extend(publication.replaces().then(|| format!("DELETE FROM {table}")));
        statements.push(match publication.mode {
            Some(WriteMode::Upsert { update }) => {
 let (key, matched) = (publication.quoted_key().join(", "), when_matched(update));
 format!("MERGE INTO {table} USING {result} r USING ({key})\n{matched}WHEN NOT MATCHED THEN INSERT BY NAME") }
            _ => format!("INSERT INTO {table} BY NAME FROM {result}"),
        });
    }
    guards.insert(0, ("Times have no zone but UTC".into(), Action::Execute("SET TimeZone = 'UTC'".into())));
    let mut comment = format!("Publish {}", publication.title());
    guards.extend(statements.into_iter().map(|sql| (std::mem::take(&mut comment), Action::Execute(sql))));
    guards
}

/// A query for the result with the table's `columns` that someone added.
fn with_added(
    publication: &Publication,
    found: &ExistingTable,
    columns: &[&ExistingColumn],
    guards: &mut Steps,
) -> String {
    let is_held = |name: &&String| found.columns.iter().any(|column| same_name(&column.name, name));
    let written = || publication.columns().map(|(name, _)| name);
    let identity: Vec<_> = match publication.key {
        key @ [_, ..] if key.iter().all(|name| is_held(&name)) => publication.quoted_key(),
        _ => written().filter(is_held).map(|name| quote::name(name)).collect(),
    };
    let identity = if identity.is_empty() { added::NO_IDENTITY.into() } else { identity.join(", ") };
    let pairs = added::pairs(&publication.result, &quote::table(publication.name), &identity);
    let mut items: Vec<_> = written().map(|name| sql!("fresh.$1"; Sql::name(name))).collect();
    let (mut names, mut is_filled) = (Vec::new(), Vec::new());
    for ExistingColumn { name, stored_as, default } in columns {
        let (column, default) = (quote::name(name), default.as_deref().unwrap_or("NULL"));
        let unquoted = default.to_lowercase().split('\'').step_by(2).collect::<Vec<_>>().join("'");
        if added::COMPUTED_DEFAULTS.iter().any(|part| unquoted.contains(part)) {
            items.push(Sql::raw(format!("CAST({default} AS {stored_as}) AS {column}")));
        } else {
            items.push(added::kept([&column, stored_as, default]));
            is_filled.push(added::is_filled([&column, stored_as, default]));
            names.push(format!("`{name}`"));
        }
    }
    if publication.mode.is_none() && !names.is_empty() {
        let (problem, help) = added::refusal(&names.join(", "));
        let orphans =
            format!("EXISTS ({})", Duckdb.print(&added::orphans(&pairs, Sql::join(is_filled, " OR "))));
        guards.push(publication.refuse_if("has no values to lose", &orphans, &format!("{problem}\n{help}")));
    }
    Duckdb.print(&added::merged(&pairs, Sql::list(items)))
}
