//! Publishing in a `.duckdb` database. Its SQL cannot branch, so a script that has not seen the
//! database refuses the few cases that `run` can tell apart.

use super::existing::ExistingColumn;
use super::{ExistingTable, MARK, Publication, Steps, added, losses};
use crate::catalog::TableName;
use crate::ir::WriteMode;
use crate::sql::{Action, Delivery, quote};
use crate::types::{Engine, Type, same_name};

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

pub fn columns_of(table: &TableName) -> String {
    let is_target = is_about(table);
    format!(
        "SELECT column_name AS name, data_type AS stored_as, column_default AS fallback, remark,
    (SELECT string_agg(sql, ' ') FROM duckdb_indexes() WHERE {is_target}) AS indexes
  FROM duckdb_columns(), (SELECT coalesce(comment, '') AS remark FROM duckdb_tables() WHERE {is_target})
  WHERE {is_target} ORDER BY column_index"
    )
}

/// The delivery's query, with geometry that says which CRS it is in.
pub fn with_crs(delivery: &Delivery) -> String {
    let Some(crs) = &delivery.crs else { return delivery.query.clone() };
    let geometries = delivery.columns.iter().flatten().filter(|(_, ty)| *ty == Type::Geometry);
    let labelled: Vec<_> = geometries
        .map(|(name, _)| {
            format!("ST_SetCRS({0}, {1}) AS {0}", quote::name(name), quote::text(&crs.definition))
        })
        .collect();
    match labelled.is_empty() {
        true => delivery.query.clone(),
        false => format!("SELECT * REPLACE ({}) FROM (\n{}\n)", labelled.join(", "), delivery.query),
    }
}

pub fn checks(publication: &Publication, inputs: &[&TableName]) -> Steps {
    let (schema, name) = schema_and_name(publication.name);
    let is_target = is_about(publication.name);
    let is_foreign = format!(
        "EXISTS (SELECT 1 FROM duckdb_tables()\n  WHERE {is_target}\n    \
         AND NOT starts_with(coalesce(comment, ''), '{MARK}'))"
    );
    let seeds = inputs.iter().map(|input| schema_and_name(input));
    let seeds: Vec<_> = seeds.map(|(schema, name)| format!("({}, {})", lower(schema), lower(name))).collect();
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
    [
        is_unseen.then(|| publication.refuse_if("will outlast this script", is_in_memory, lost)),
        (!inputs.is_empty()).then(|| publication.refuse_if_input(&is_read)),
        publication.refuse_if_foreign(&is_foreign),
        (is_unseen && publication.mode.is_none())
            .then(|| publication.refuse_if("has no indexes to lose", &has_indexes, indexed)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn write(publication: &Publication) -> Steps {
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
        guards.extend(losses::guard(publication, Engine::Duckdb));
        statements.push(format!("CREATE TABLE IF NOT EXISTS {table} AS FROM {result} LIMIT 0"));
        statements.extend(publication.replaces().then(|| format!("DELETE FROM {table}")));
        statements.push(match publication.mode {
            Some(WriteMode::Upsert { update }) => merge(publication, update),
            _ => format!("INSERT INTO {table} BY NAME FROM {result}"),
        });
    }
    let in_utc = ("Times have no zone but UTC".into(), Action::Execute("SET TimeZone = 'UTC'".into()));
    let comments =
        std::iter::once(format!("Publish {}", publication.title())).chain(std::iter::repeat(String::new()));
    [in_utc]
        .into_iter()
        .chain(guards)
        .chain(comments.zip(statements.into_iter().map(Action::Execute)))
        .collect()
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
    let mut items: Vec<_> = written().map(|name| format!("fresh.{}", quote::name(name))).collect();
    let (mut names, mut is_filled) = (Vec::new(), Vec::new());
    for ExistingColumn { name, stored_as, default } in columns {
        let (column, default) = (quote::name(name), default.as_deref().unwrap_or("NULL"));
        let unquoted = default.to_lowercase().split('\'').step_by(2).collect::<Vec<_>>().join("'");
        if added::COMPUTED_DEFAULTS.iter().any(|part| unquoted.contains(part)) {
            items.push(format!("CAST({default} AS {stored_as}) AS {column}"));
        } else {
            items.push(added::kept(&column, stored_as, default));
            is_filled.push(added::is_filled(&column, stored_as, default));
            names.push(format!("`{name}`"));
        }
    }
    if publication.mode.is_none() && !names.is_empty() {
        let (problem, help) = added::refusal(&names.join(", "));
        let orphans = format!("EXISTS ({})", added::orphans(&pairs, &is_filled.join(" OR ")));
        guards.push(publication.refuse_if("has no values to lose", &orphans, &format!("{problem}\n{help}")));
    }
    added::merged(&pairs, &items.join(", "))
}

fn merge(publication: &Publication, update: &[String]) -> String {
    let assignments: Vec<_> = update.iter().map(|name| format!("{0} = r.{0}", quote::name(name))).collect();
    let when_matched = match update {
        [] => "DO NOTHING".into(),
        _ => format!("UPDATE SET {}", assignments.join(", ")),
    };
    format!(
        "MERGE INTO {} USING {} r USING ({})\nWHEN MATCHED THEN {when_matched}\nWHEN NOT MATCHED THEN INSERT BY NAME",
        quote::table(publication.name),
        publication.result,
        publication.quoted_key().join(", ")
    )
}
