//! Publishing on Trino, which has no transaction across statements. A table's rows change in one
//! statement, after every result has been computed and checked.

use super::{Trino, bare_work_name};
use crate::catalog::TableName;
use crate::ir::WriteMode;
use crate::sql::print::Printed;
use crate::sql::publish::{
    Job, MARK, Publication, Publishing, Steps, Swap, WorkTables, losses, when_matched,
};
use crate::sql::tree::{Sql, Syntax, sql};
use crate::sql::{Options, quote};
use crate::types::Type;

/// Starts the sentence of a table's comment that gives its CRS.
const GEOMETRY: &str = " Geometry is WKB in ";

impl WorkTables for Trino {
    fn work_name(&self, name: &str, options: &Options) -> Sql {
        Sql::name(bare_work_name(name, options))
    }

    fn create_table(&self, _: &Options) -> Sql {
        sql!("CREATE TABLE")
    }
}

impl Publishing for Trino {
    fn check_target(&self, publication: &Publication, inputs: &[&TableName]) -> Result<Steps, String> {
        let [catalog, schema, name] = parts(publication.name);
        let is_foreign = format!(
            "EXISTS (SELECT 1 FROM system.metadata.table_comments\n  \
         WHERE catalog_name = {catalog} AND schema_name = {schema} AND table_name = {name}\n    \
         AND NOT starts_with(coalesce(comment, ''), '{MARK}'))"
        );
        let read: Vec<_> = inputs.iter().map(|input| format!("({})", parts(input).join(", "))).collect();
        let is_read = format!("({catalog}, {schema}, {name}) IN ({})", read.join(", "));
        let checks = [
            (!inputs.is_empty()).then(|| publication.refuse_if_input(&is_read)),
            publication.refuse_if_foreign(&is_foreign),
        ];
        Ok(checks.into_iter().flatten().collect())
    }

    fn write_target(&self, publication: &Publication) -> (Steps, Option<Swap>) {
        let (table, result) = (quote::table(publication.name), &publication.result);
        let crs = publication.delivery.crs.as_ref().filter(|_| publication.has_geometry());
        let geometry = crs.map(|crs| format!("{GEOMETRY}{}.", crs.definition)).unwrap_or_default();
        let definition =
            format!("{table}\nCOMMENT {}\nAS SELECT * FROM {result}", publication.comment(&geometry));
        let create = format!("CREATE TABLE IF NOT EXISTS {definition} WITH NO DATA");
        let names: Vec<_> = publication.columns().map(|(name, _)| quote::name(name)).collect();
        let each = |names: &[String], spell: fn(&String) -> String, between| {
            names.iter().map(spell).collect::<Vec<_>>().join(between)
        };
        let insert = format!(
            "INSERT ({}) VALUES ({})",
            names.join(", "),
            each(&names, |name| format!("r.{name}"), ", ")
        );
        let is_all_own = publication.is_missing()
            || publication
                .found
                .is_some_and(|found| found.is_marked() && found.added(publication).is_empty());
        let is_remade = publication.mode.is_none() || publication.replaces() && is_all_own;

        let (mut guards, columns) = (Vec::new(), columns_of(publication.name));
        if is_remade && !is_all_own {
            let help =
                "drop it from the table; `mode=replace` keeps it, empty, and `mode=upsert` keeps its values";
            guards.push(publication.refuse_added_columns(&columns, help));
        } else if !is_remade && !publication.is_missing() {
            guards.extend(losses::guard(publication, false));
            let is_in_other_crs = format!(
                "EXISTS (SELECT 1 FROM ({columns}) AS existing\n  WHERE strpos(remark, '{GEOMETRY}') > 0 AND strpos(remark, {}) = 0)",
                Trino.print(&Sql::text(&geometry))
            );
            let problem = "holds geometry in another CRS, which its comment names\nwrite to another table, or drop this one";
            guards
                .extend(crs.map(|_| publication.refuse_if("is in the same CRS", &is_in_other_crs, problem)));
        }
        let statements = match publication.mode {
            _ if is_remade => vec![format!("CREATE OR REPLACE TABLE {definition}")],
            // One statement swaps the rows: each old one meets one of two extra rows, in a hash join.
            None | Some(WriteMode::Replace) => {
                let merge = format!(
                    "MERGE INTO {table} AS t USING (\n  SELECT CAST(NULL AS boolean) AS _mapc_old, * FROM {result}\n  \
                 UNION ALL SELECT old{} FROM (VALUES true, false) AS sweep(old)) AS r\nON (t.{} IS NULL) = r._mapc_old\n\
                 WHEN MATCHED THEN DELETE\nWHEN NOT MATCHED AND r._mapc_old IS NULL THEN {insert}",
                    ", NULL".repeat(names.len()),
                    names[0]
                );
                vec![create, merge]
            }
            Some(WriteMode::Append) => {
                vec![create, format!("INSERT INTO {table} ({})\nSELECT * FROM {result}", names.join(", "))]
            }
            Some(WriteMode::Upsert { update }) => {
                let same_key =
                    each(&publication.quoted_key(), |name| format!("t.{name} = r.{name}"), " AND ");
                let when_matched = when_matched(update);
                let merge = format!(
                    "MERGE INTO {table} AS t USING {result} AS r ON {same_key}\n\
                 {when_matched}WHEN NOT MATCHED THEN {insert}"
                );
                vec![create, merge]
            }
        };
        (guards, Some(Swap { title: publication.title(), statements, result: result.clone() }))
    }

    fn existing_columns(&self, table: &TableName) -> Option<String> {
        Some(columns_of(table))
    }

    fn with_utc_zone(&self, value: &Sql, zoned: &Type) -> Sql {
        let own = Type::Other("timestamp(6) with time zone".into());
        value.cast(&if matches!(zoned, Type::List(_)) { Type::list(own) } else { own })
    }

    fn delivers_rich_types(&self) -> bool {
        false
    }

    fn delivered_shape(&self, column: Sql) -> Sql {
        sql!("ST_GeomFromBinary($column)"; column)
    }

    fn print_script(&self, job: &Job, _: &Options, staged_rows: &[String], out: &mut Printed) {
        super::script::print(job, staged_rows, out);
    }
}

/// SQL for the table's catalog, schema and name.
fn parts(table: &TableName) -> [String; 3] {
    let mut written = table.0.iter().rev().map(|part| Trino.print(&Sql::text(part.to_lowercase())));
    let [name, schema, catalog] =
        ["", "current_schema", "current_catalog"].map(|session| written.next().unwrap_or(session.into()));
    [catalog, schema, name]
}

fn columns_of(table: &TableName) -> String {
    let [catalog, schema, name] = parts(table);
    let within: String = table.0.iter().rev().skip(2).map(|catalog| quote::name(catalog) + ".").collect();
    format!(
        "SELECT column_name AS name, data_type AS stored_as, NULL AS fallback, remark, NULL AS indexes
  FROM {within}information_schema.columns, (SELECT coalesce(comment, '') AS remark FROM system.metadata.table_comments
    WHERE catalog_name = {catalog} AND schema_name = {schema} AND table_name = {name}) AS comments
  WHERE table_schema = {schema} AND table_name = {name}"
    )
}
