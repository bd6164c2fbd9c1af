//! Publishing on PostGIS. A script cannot know what it will find, so PL/pgSQL looks.
//!
//! Old rows are deleted, not truncated: readers are not blocked, and a transaction that began
//! earlier still sees them, where after `TRUNCATE` it would see an empty table.

mod columns;
mod rows;

use super::Postgis;
use crate::catalog::TableName;
use crate::ir::WriteMode;
use crate::sql::print::Printed;
use crate::sql::publish::{Job, MARK, Publication, Publishing, Steps, Swap, WorkTables, work_table};
use crate::sql::quote::MAX_POSTGRES_NAME_BYTES;
use crate::sql::tree::{Sql, sql};
use crate::sql::{Action, Delivery, Options, quote};
use crate::types::Type;

impl WorkTables for Postgis {
    fn work_name(&self, name: &str, options: &Options) -> Sql {
        let run = options.run_id.as_deref().unwrap_or("work");
        match &options.work_schema {
            None => sql!("pg_temp.$1"; Sql::name(name)),
            Some(schema) => sql!("$1.$2"; Sql::name(schema), Sql::name(format!("_mapc_{run}{name}"))),
        }
    }

    fn create_table(&self, options: &Options) -> Sql {
        if options.work_schema.is_some() { "CREATE UNLOGGED TABLE" } else { "CREATE TEMP TABLE" }.into()
    }
}

impl Publishing for Postgis {
    fn check_target(&self, publication: &Publication, inputs: &[&TableName]) -> Result<Steps, String> {
        let mut names = publication.name.0.iter().chain(publication.columns().map(|(name, _)| name));
        match names.find(|name| name.len() > MAX_POSTGRES_NAME_BYTES) {
            Some(long) => Err(format!(
                "PostgreSQL would cut the name `{long}` to {MAX_POSTGRES_NAME_BYTES} bytes; give it a shorter one"
            )),
            None => Ok(checks(publication, inputs)),
        }
    }

    fn gather_result(&self, publication: &Publication) -> [String; 2] {
        let query = publication.labelled("ST_SetSRID", own_srid(publication.delivery).map(Sql::raw));
        let result = &publication.result;
        match publication.delivery.is_stored {
            true => [format!("CREATE VIEW {result} AS\n{query}"), format!("DROP VIEW {result}")],
            false => publication.stored(&query),
        }
    }

    fn write_target(&self, publication: &Publication) -> (Steps, Option<Swap>) {
        (write(publication), None)
    }

    /// Whether two names are one table depends on the search path.
    fn check_alias(&self, read: &TableName, written: &TableName) -> Option<(String, Action)> {
        let names = format!("`{}` and `{}`", read.0.join("."), written.0.join("."));
        let problem = format!(
            "{names} are two tables here, but were compiled as one\ncompile with `--db`, or name their schemas"
        );
        let (read, written) = (oid(read), oid(written));
        let guard = format!(
            "SELECT {} AS problem\nWHERE {read} IS NOT NULL AND {read} IS DISTINCT FROM {written}",
            quote::text(&problem)
        );
        Some((format!("Check that {names} are one table"), Action::Guard(guard)))
    }

    fn existing_columns(&self, _: &TableName) -> Option<String> {
        None
    }

    fn is_readable(&self, table: &TableName) -> Sql {
        sql!("has_table_privilege($1, 'SELECT')"; Sql::raw(oid(table)))
    }

    fn print_script(&self, job: &Job, options: &Options, staged_rows: &[String], out: &mut Printed) {
        super::script::print(job, options, staged_rows, out);
    }
}

/// SQL for the table's OID, which is NULL if there is no such table.
fn oid(table: &TableName) -> String {
    format!("to_regclass({})", quote::text(&quote::table(table)))
}

/// A query for the SRIDs that a table's columns demand of rows that are written in `mode`.
pub fn demanded_srids(table: &TableName, mode: &WriteMode) -> String {
    let target = oid(table);
    let stays =
        if *mode == WriteMode::Replace { format!("NOT {}", is_marked(&target)) } else { "true".into() };
    format!(
        "SELECT DISTINCT postgis_typmod_srid(atttypmod) FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
         WHERE attrelid = {target} AND typname IN ('geometry', 'geography') AND NOT attisdropped AND {stays}"
    )
}

fn is_marked(oid: &str) -> String {
    format!("starts_with(concat(obj_description({oid}, 'pg_class')), '{MARK}')")
}

/// Whether mapc made `target`, and this role may alter it.
fn is_own() -> String {
    format!(
        "{} AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = target), 'USAGE')",
        is_marked("target")
    )
}

fn text_array(texts: &[String]) -> String {
    format!("ARRAY[{}]::text[]", texts.iter().map(|text| quote::text(text)).collect::<Vec<_>>().join(", "))
}

/// SQL for the SRID under which the server knows the delivery's CRS, if that has no EPSG code.
fn own_srid(delivery: &Delivery) -> Option<String> {
    let has_geometry = delivery.columns.iter().flatten().any(|(_, ty)| *ty == Type::Geometry);
    let crs = delivery.crs.as_ref().filter(|crs| crs.srid().is_none() && has_geometry)?;
    Some(format!(
        "(SELECT min(srid) FROM spatial_ref_sys\n  \
         WHERE {} IN (upper(auth_name) || ':' || auth_srid, trim(srtext), trim(proj4text)))",
        quote::text(&crs.definition)
    ))
}

fn checks(publication: &Publication, inputs: &[&TableName]) -> Steps {
    let target = oid(publication.name);
    let is_foreign = format!("{target} IS NOT NULL AND NOT {}", is_marked(&target));
    let seeds: String = inputs.iter().map(|input| format!(", ({}, false)", oid(input))).collect();
    let shares_rows = format!(
        "EXISTS (
  WITH RECURSIVE reached(relation, is_output) AS (
    SELECT seed::oid, is_output FROM (VALUES ({target}, true){seeds}) seeds(seed, is_output)
    UNION
    SELECT part, is_output FROM reached, LATERAL (
      SELECT inhrelid FROM pg_inherits WHERE inhparent = relation
      UNION ALL
      SELECT refobjid FROM pg_rewrite r JOIN pg_depend ON objid = r.oid AND classid = r.tableoid
      WHERE ev_class = relation AND ev_type = '1' AND refclassid = 'pg_class'::regclass) parts(part))
  SELECT FROM reached WHERE relation IS NOT NULL GROUP BY relation HAVING count(*) > 1)"
    );
    let cascades = format!(
        "EXISTS (SELECT FROM pg_constraint\n  \
         WHERE confrelid = {target} AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd'))"
    );
    let problem =
        "cannot be replaced: a foreign key's ON DELETE would change another table\nuse `mode=upsert`";
    let code = publication.delivery.crs.as_ref().and_then(|crs| crs.authority_and_srid());
    let steps = [
        (!inputs.is_empty()).then(|| publication.refuse_if_input(&shares_rows)),
        publication.refuse_if_foreign(&is_foreign),
        own_srid(publication.delivery).map(|srid| {
            let problem = "would lose its CRS, which has no SRID in this database\n\
                           choose one that has, with `crs=EPSG:…` after `into`, or add it to spatial_ref_sys";
            publication.refuse_if("can record its CRS", &format!("{srid} IS NULL"), problem)
        }),
        code.filter(|_| publication.has_geometry()).map(|(authority, code)| {
            // Without `proj4text`, ST_Transform to or from a definition gives NULL.
            let problem = format!(
                "would be in SRID {code}, which this database's spatial_ref_sys lacks\n\
                 have its owner run INSERT INTO spatial_ref_sys (srid, auth_name, auth_srid, proj4text) \
                 VALUES ({code}, '{authority}', {code}, '{authority}:{code}'), \
                 or choose another with `crs=` after `into`"
            );
            let is_unknown = format!("NOT EXISTS (SELECT FROM spatial_ref_sys WHERE srid = {code})");
            publication.refuse_if("can record its CRS", &is_unknown, &problem)
        }),
        publication.replaces().then(|| publication.refuse_if("can be emptied alone", &cascades, problem)),
    ];
    steps.into_iter().flatten().collect()
}

fn write(publication: &Publication) -> Steps {
    let (title, replaces) = (publication.title(), publication.replaces());
    let merged = work_table(&format!("merged_{}", publication.number), publication.options);
    let block = |comment: String, declarations: &str, body: String| {
        let (target, result) = (oid(publication.name), quote::text(&publication.result));
        let block = format!(
            "DECLARE\n  target regclass := {target};\n  result regclass := {result};\n  c record;\n\
             {declarations}BEGIN\n{body}\nEND"
        );
        (comment, Action::Execute(quote::do_block(&block)))
    };
    let keep_added = block(
        format!("Keep the values in columns that were added to {title}"),
        "  pairs text;\n  is_found bool;\n",
        columns::keep_added(publication, &merged),
    );
    let follow_key = block(format!("Drop an earlier key of {title}"), "", columns::follow_key(publication));
    let preparing = match replaces {
        true => format!("Create {title}, or empty it; a table that mapc made takes the result's columns"),
        false => format!("Create {title} if it is missing"),
    };
    let fill = block(
        format!("Write the rows to {title}, matching columns by name"),
        "  names text[];\n  items text[];\n  same_key text[];\n  updates text[];\n  changes text;\n  changed text;\n",
        format!(
            "  result := coalesce(to_regclass({}), result);\n{}",
            quote::text(&merged),
            rows::fill(publication)
        ),
    );
    let steps = [
        replaces.then_some(keep_added),
        (publication.mode != Some(&WriteMode::Append)).then_some(follow_key),
        Some(block(preparing, "  wanted text;\n  last_kept int := 0;\n", columns::prepare(publication))),
        Some(fill),
        replaces.then(|| (String::new(), Action::Execute(format!("DROP TABLE IF EXISTS {merged}")))),
        Some(block(format!("Index {title}, if mapc made it"), "", index(publication))),
    ];
    steps.into_iter().flatten().collect()
}

fn index(publication: &Publication) -> String {
    let table = quote::table(publication.name);
    let primary_key = match publication.has_unique_key() {
        true => format!(
            "
  IF NOT EXISTS (SELECT FROM pg_index WHERE indrelid = target AND indisprimary) THEN
    ALTER TABLE {table} ADD PRIMARY KEY ({});
    {}
  END IF;",
            publication.quoted_key().join(", "),
            columns::mark_key()
        ),
        false => String::new(),
    };
    format!(
        "  IF NOT ({}) THEN
    RETURN;
  END IF;{primary_key}
  FOR c IN SELECT attname FROM pg_attribute WHERE attrelid = target AND atttypid IN ('geometry'::regtype, 'geography'::regtype)
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = target AND indkey[0] = attnum)
  LOOP
    EXECUTE format('CREATE INDEX ON %s USING gist (%I)', target, c.attname);
  END LOOP;
  ANALYZE {table};",
        is_own()
    )
}
