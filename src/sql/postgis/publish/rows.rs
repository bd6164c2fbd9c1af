//! Writes the result's rows, binding columns by name and converting values to their types.

use super::text_array;
use crate::ir::WriteMode;
use crate::sql::publish::Publication;
use crate::sql::publish::losses::{HELP, LOSSES};
use crate::sql::quote;

/// Refuses a value of the column `c` that its conversion would change.
fn refuse_losses() -> String {
    let patterns = |starts: &[&str]| {
        let each: Vec<_> = starts.iter().map(|start| format!("{}%", start.replace('"', "\\\""))).collect();
        quote::text(&format!("{{{}}}", each.join(",")))
    };
    let row = |from: &[&str], to: &[&str], when: &str| {
        format!("({}, {}, {})", patterns(from), patterns(to), quote::text(when))
    };
    let mut rows: Vec<_> = LOSSES.iter().map(|loss| row(loss.from, loss.to, loss.when)).collect();
    // PostgreSQL alone has a type of one byte, and times of any precision.
    rows.push(row(&[""], &["\"char\""], "octet_length(v::text) > 1"));
    for (ty, digits) in
        ["timestamp", "time"].into_iter().flat_map(|ty| (0..6).map(move |digits| (ty, digits)))
    {
        let narrow = format!("{ty}({digits})");
        if !LOSSES.iter().any(|loss| loss.to.contains(&narrow.as_str())) {
            rows.push(row(&[ty, "text", "character"], &[&narrow], &format!("v::{ty} <> v::{narrow}")));
        }
    }
    format!(
        "FOR changes IN SELECT test FROM (VALUES\n      {}) losses(sources, targets, test)
      WHERE c.from_type || ';' LIKE ANY (sources::text[]) AND c.to_type || ';' LIKE ANY (targets::text[])
    LOOP
      EXECUTE format('SELECT v::text FROM (SELECT %s(%I) AS v FROM %s) r WHERE %s LIMIT 1',
        CASE WHEN c.from_type LIKE '%[]' THEN 'unnest' END, c.attname, result, changes) INTO changed;
      IF changed IS NOT NULL THEN
        RAISE EXCEPTION 'column `%` of `%` cannot hold `%` unchanged', c.bound, target, changed USING HINT = {};
      END IF;
    END LOOP;",
        rows.join(",\n      "),
        quote::text(HELP)
    )
}

pub fn fill(publication: &Publication) -> String {
    let insert = "format('INSERT INTO %s (%s) SELECT %s FROM %s r',\n    \
                  target, array_to_string(names, ', '), array_to_string(items, ', '), result)";
    let (collect, finish) = match publication.mode {
        Some(WriteMode::Upsert { update }) => {
            let collect = format!(
                "
    IF c.attname = ANY ({}) THEN
      same_key := same_key || format('t.%I = %s', c.bound, c.item);
    ELSIF c.attname = ANY ({}) THEN
      updates := updates || format('%I = %s', c.bound, c.item);
    END IF;",
                text_array(publication.key),
                text_array(update)
            );
            let finish = format!(
                "IF updates IS NOT NULL THEN
    EXECUTE format('UPDATE %s t SET %s FROM %s r WHERE %s',
      target, array_to_string(updates, ', '), result, array_to_string(same_key, ' AND '));
  END IF;
  EXECUTE {insert}
    || format(' WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)', target, array_to_string(same_key, ' AND '));"
            );
            (collect, finish)
        }
        _ => (String::new(), format!("EXECUTE {insert};")),
    };
    format!(
        "  FOR c IN SELECT r.attname, t.attname AS bound, format(CASE
      WHEN t.typname IN ('geometry', 'geography') THEN format(
        CASE WHEN postgis_typmod_type(t.atttypmod) LIKE 'Multi%' THEN 'ST_Multi(%s)' ELSE '%s' END,
        CASE WHEN t.srid > 0 THEN 'ST_Transform(r.%I::geometry, ' || t.srid || ')' ELSE 'r.%I::geometry' END)
      -- A cast to a text type would cut long values; assignment refuses them.
      WHEN t.atttypid = r.atttypid OR t.typcategory = 'S' THEN 'r.%I'
      WHEN t.typname IN ('json', 'jsonb') AND r.atttypid <> 'text'::regtype THEN 'to_jsonb(r.%I)'
      ELSE 'r.%I::%s' END, r.attname, format_type(t.atttypid, -1)) AS item,
      format_type(r.atttypid, NULL) AS from_type, t.base AS to_type
    FROM pg_attribute r LEFT JOIN LATERAL (
      SELECT attname, atttypid, atttypmod, typname, typcategory,
        format_type(coalesce(nullif(typbasetype, 0), atttypid), greatest(typtypmod, atttypmod)) AS base,
        coalesce(nullif(postgis_typmod_srid(atttypmod), 0), CASE typname WHEN 'geography' THEN 4326 END) AS srid
      FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
      WHERE attrelid = target AND attnum > 0 AND lower(attname) = lower(r.attname)
      ORDER BY attname = r.attname DESC LIMIT 1) t ON true
    WHERE r.attrelid = result AND r.attnum > 0 ORDER BY r.attnum
  LOOP
    IF c.bound IS NULL THEN
      RAISE EXCEPTION '`%` has no column `%`', target, c.attname USING HINT = 'drop or rename it; the table has ' || (
        SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = target AND attnum > 0 AND NOT attisdropped);
    END IF;
    {refuse_losses}
    names := names || quote_ident(c.bound);
    items := items || c.item;{collect}
  END LOOP;
  {finish}",
        refuse_losses = refuse_losses()
    )
}
