//! A table that mapc made takes the result's columns and key. What others added to it stays.

use super::{is_marked, is_own, oid, text_array};
use crate::ir::WriteMode;
use crate::sql::postgis::Postgis;
use crate::sql::publish::existing::COLUMNS;
use crate::sql::publish::{MARK, Publication, added, create_work_table};
use crate::sql::quote;
use crate::sql::tree::{Sql, Syntax};

/// SQL for the names of the columns that mapc made, as `jsonb`; NULL if the comment does not list them.
fn made() -> String {
    format!("substring(obj_description(target, 'pg_class') FROM '(?n)^{COLUMNS}([[].*])')::jsonb")
}

/// Whether the column `a` is one that the result writes, whatever the case of its name.
const IS_WRITTEN: &str =
    "lower(a.attname) IN (SELECT lower(attname) FROM pg_attribute WHERE attrelid = result AND attnum > 0)";

/// Marks the table's primary key as mapc's.
pub fn mark_key() -> String {
    format!(
        "EXECUTE (SELECT concat(max(format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, target, '{MARK}')))
      FROM pg_constraint WHERE conrelid = target AND contype = 'p' AND obj_description(oid, 'pg_constraint') IS NULL);"
    )
}

/// Drops a primary key that mapc made, unless it is still the key. An upsert keeps rows, which may not
/// fit the new key; then the old one stays.
pub fn follow_key(publication: &Publication) -> String {
    let (table, key, mark_key) = (quote::table(publication.name), text_array(publication.key), mark_key());
    let upsert = match publication.replaces() {
        true => String::new(),
        false => format!(
            "\n  ALTER TABLE {table} ADD PRIMARY KEY ({});\n  {mark_key}
EXCEPTION WHEN unique_violation OR not_null_violation OR dependent_objects_still_exist OR undefined_column THEN",
            publication.quoted_key().join(", ")
        ),
    };
    format!(
        "  SELECT conname, array_agg(attname::text) AS names INTO c
  FROM pg_constraint k JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
  WHERE conrelid = target AND contype = 'p' AND {is_own} GROUP BY k.oid, conname
  -- Where the comment lists no columns, mapc did not mark its key either.
  HAVING obj_description(k.oid, 'pg_constraint') = '{MARK}'
    OR {made} IS NULL AND cardinality({key}) > 0 AND NOT bool_or(atthasdef OR attidentity <> '');
  IF NOT FOUND THEN
    RETURN;
  ELSIF c.names @> {key} AND c.names <@ {key} THEN
    {mark_key}
    RETURN;
  END IF;
  EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I, %s', target, c.conname,
    (SELECT string_agg(format('ALTER %I DROP NOT NULL', name), ', ') FROM unnest(c.names) name));{upsert}",
        is_own = is_own(),
        made = made(),
    )
}

/// If someone has put values in columns of their own, makes the work table `merged`: the result with those.
pub fn keep_added(publication: &Publication, merged: &str) -> String {
    let template = |sql: Sql| quote::text(&Postgis.print(&sql));
    let [is_filled, kept] = [added::is_filled, added::kept].map(|sql| {
        format!("format({}, attname, stored_as, fallback)", template(sql(["%1$I", "%2$s", "%3$s"])))
    });
    let (pairs, any) = (template(added::pairs("%1$s", "%2$s", "%3$s")), Sql::raw("%s"));
    let unquoted = "regexp_replace(lower(fallback), '''[^'']*''', '?', 'g')";
    let is_computed =
        added::COMPUTED_DEFAULTS.map(|part| format!("strpos({unquoted}, '{part}') > 0")).join(" OR ");
    let (problem, help) = added::refusal("%");
    let refuse = match publication.mode {
        Some(_) => String::new(),
        None => format!(
            "\n  EXECUTE format({}, pairs, c.is_filled) INTO is_found;
  IF is_found THEN
    RAISE EXCEPTION '`%` {problem}', target, c.names USING HINT = '{help}';
  END IF;",
            quote::text(&format!("SELECT EXISTS ({})", Postgis.print(&added::orphans(&any, any.clone()))))
        ),
    };
    format!(
        "  SELECT string_agg('`' || attname || '`', ', ') AS names, string_agg({is_filled}, ' OR ') AS is_filled,
    string_agg({kept}, ', ') AS items INTO c
  FROM (SELECT a.*, format_type(atttypid, atttypmod) AS stored_as, coalesce(pg_get_expr(adbin, adrelid), 'NULL') AS fallback
    FROM pg_attribute a LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum WHERE attrelid = target) a
  WHERE {is_marked} AND attnum > 0 AND NOT attisdropped
    AND attidentity = '' AND attgenerated = '' AND NOT ({is_computed})
    AND NOT {IS_WRITTEN}
    AND (atthasdef OR ({made} ? attname) IS NOT TRUE);
  IF c.names IS NULL THEN RETURN; END IF;
  EXECUTE format('SELECT EXISTS (SELECT FROM %s held WHERE %s)', target, c.is_filled) INTO is_found;
  IF NOT is_found THEN RETURN; END IF;
  SELECT format({pairs}, result, target, CASE
      WHEN cardinality({key}) > 0 AND array_agg(attname::text) @> {key} THEN {quoted_key}
      ELSE coalesce(string_agg(quote_ident(attname), ', '), '{no_identity}') END) INTO pairs
  FROM pg_attribute r JOIN pg_attribute t USING (attname) WHERE r.attrelid = result AND t.attrelid = target AND r.attnum > 0;{refuse}
  EXECUTE {create} || format({select},
    (SELECT string_agg('fresh.' || quote_ident(attname), ', ') FROM pg_attribute WHERE attrelid = result AND attnum > 0)
      || ', ' || c.items, pairs);",
        is_marked = is_marked("target"),
        made = made(),
        key = text_array(publication.key),
        quoted_key = quote::text(&publication.quoted_key().join(", ")),
        no_identity = added::NO_IDENTITY,
        create = quote::text(&create_work_table(merged, "", publication.options)),
        select = template(added::merged(&any, any.clone())),
    )
}

pub fn prepare(publication: &Publication) -> String {
    let (table, is_marked) = (quote::table(publication.name), is_marked("target"));
    let existing = match publication.mode {
        None => format!(
            "ELSIF NOT {is_marked} THEN\n    RAISE EXCEPTION 'another session has just made %', target;\n  \
             ELSE\n    DELETE FROM {table};"
        ),
        Some(WriteMode::Replace) => {
            format!("ELSE\n    DELETE FROM {table};\n    IF NOT {is_marked} THEN RETURN; END IF;")
        }
        Some(WriteMode::Append | WriteMode::Upsert { .. }) => "ELSE\n    RETURN;".into(),
    };
    let srid = publication.delivery.crs.as_ref().and_then(|crs| crs.srid());
    let without_rows = match srid {
        Some(srid) => format!(
            "CASE WHEN c.old_type ~ '^geometry.*,{srid}[)]' THEN c.old_type ELSE 'geometry(Geometry,{srid})' END"
        ),
        None => "CASE WHEN c.old_type ~ '^geometry' THEN c.old_type ELSE 'geometry' END".into(),
    };
    format!(
        "  IF target IS NULL THEN
    CREATE TABLE {table} ();
    COMMENT ON TABLE {table} IS {comment};
    target := {oid};
  {existing}
  END IF;
  -- A column that someone has given a default has become theirs.
  FOR c IN SELECT attname FROM pg_attribute a
    WHERE attrelid = target AND attnum > 0 AND NOT attisdropped AND NOT atthasdef AND attidentity = ''
      AND attname NOT IN (SELECT attname FROM pg_attribute WHERE attrelid = result)
      AND ({made} ? attname
        OR {IS_WRITTEN})
  LOOP
    EXECUTE format('ALTER TABLE %s DROP %I', target, c.attname);
  END LOOP;
  FOR c IN SELECT r.attname, format_type(r.atttypid, r.atttypmod) AS new_type,
      t.attnum, format_type(t.atttypid, t.atttypmod) AS old_type,
      t.attacl IS NULL AND NOT t.attnotnull AND col_description(target, t.attnum) IS NULL AND NOT EXISTS (
        SELECT FROM pg_depend WHERE refobjid = target AND refobjsubid = t.attnum AND NOT (
          t.atttypid IN ('geometry'::regtype, 'geography'::regtype) AND deptype = 'a' AND classid = refclassid)) AS may_move
    FROM pg_attribute r LEFT JOIN pg_attribute t ON t.attrelid = target AND t.attname = r.attname
    WHERE r.attrelid = result AND r.attnum > 0 ORDER BY r.attnum
  LOOP
    wanted := c.new_type;
    IF c.new_type ~ '^geometry($|[(])' THEN
      EXECUTE format('SELECT CASE WHEN min(zm) = max(zm) AND min(srid) = max(srid)
          THEN format(''geometry(Geometry%%s,%%s)'', (''{{\"\",M,Z,ZM}}''::text[])[min(zm) + 1], min(srid))
          WHEN count(zm) > 0 THEN ''geometry'' END
        FROM (SELECT ST_Zmflag(%1$I) AS zm, ST_SRID(%1$I) AS srid FROM %2$s) g', c.attname, result) INTO wanted;
      wanted := coalesce(replace(wanted, 'geometry(Geometry,0)', 'geometry'),
        {without_rows});
    END IF;
    IF c.attnum IS NULL OR c.attnum < last_kept AND c.may_move THEN
      EXECUTE format('ALTER TABLE %1$s DROP IF EXISTS %2$I, ADD %2$I %3$s', target, c.attname, wanted);
      last_kept := 32767;
    ELSIF wanted NOT IN (c.old_type, regexp_replace(c.old_type, '(Multi)?(Point|LineString|Polygon)', 'Geometry')) THEN
      EXECUTE format('ALTER TABLE %s ALTER %I TYPE %s USING NULL', target, c.attname, wanted);
    END IF;
    last_kept := greatest(last_kept, c.attnum);
  END LOOP;
  SELECT to_json(array_agg(attname ORDER BY attnum)) INTO wanted FROM pg_attribute WHERE attrelid = result AND attnum > 0;
  IF {made} IS DISTINCT FROM wanted::jsonb
    AND {is_own} THEN
    EXECUTE format('COMMENT ON TABLE %s IS %L', target,
      regexp_replace(obj_description(target, 'pg_class'), '(?n)\\n{COLUMNS}.*', '') || chr(10) || '{COLUMNS}' || wanted);
  END IF;
EXCEPTION WHEN dependent_objects_still_exist OR feature_not_supported THEN
  GET STACKED DIAGNOSTICS wanted := PG_EXCEPTION_DETAIL;
  RAISE EXCEPTION 'cannot change the columns of %: %', target, coalesce(nullif(wanted, ''), SQLERRM)
    USING HINT = 'keep the column and its type in the mapping, or change what depends on it first';",
        comment = publication.comment(""),
        made = made(),
        is_own = is_own(),
        oid = oid(publication.name),
    )
}
