//! The transaction that a script runs in, whether mapc or `psql` runs it.

use crate::catalog::TableName;
use crate::sql::quote;

/// Settings that results depend on. They end with the transaction, so a pooler never sees them.
const SETTINGS: &[&str] = &[
    "standard_conforming_strings = on",
    "TimeZone = 'UTC'",
    "DateStyle = 'ISO, YMD'",
    "IntervalStyle = postgres",
    "bytea_output = hex",
    "extra_float_digits = 1",
    "client_min_messages = warning",
];

/// Whether the setting is one of memory, planning, workers, storage or time limits, on which no row depends.
pub fn is_tunable(name: &str) -> bool {
    const STARTS: &str = "enable_ jit geqo effective_ parallel_ max_parallel_ min_parallel_ temp_ log_ auto_explain. \
        hash_mem_ plan_cache_ synchron default_statistics_ default_toast_ default_tablespace application_name";
    const ENDS: &str = "_mem _cost _timeout _collapse_limit";
    let name = name.to_ascii_lowercase();
    STARTS.split(' ').any(|start| name.starts_with(start)) || ENDS.split(' ').any(|end| name.ends_with(end))
}

/// Statements that fix the settings and put PostGIS in reach, without the last semicolon.
pub fn postgis_preamble() -> String {
    let settings: String = SETTINGS.iter().map(|setting| format!("SET LOCAL {setting};\n")).collect();
    settings
        + &quote::do_block(
            "BEGIN
  PERFORM set_config('search_path',
    concat_ws(', ', nullif(trim(current_setting('search_path')), ''), extnamespace::regnamespace), true)
  FROM pg_extension WHERE extname = 'postgis';
  IF NOT FOUND THEN
    RAISE EXCEPTION 'database \"%\" does not have PostGIS', current_database()
      USING ERRCODE = 'undefined_object', HINT = 'have its owner run CREATE EXTENSION postgis';
  END IF;
END",
        )
}

/// Opens a transaction in which every statement sees the sources as they were at one moment.
pub fn begin_on_postgis(targets: &[TableName]) -> String {
    let turns = take_turns(targets).map(|statements| statements + ";\n").unwrap_or_default();
    format!("BEGIN ISOLATION LEVEL REPEATABLE READ;\n{turns}{}", postgis_preamble())
}

/// Makes runs that write the same table take turns.
///
/// The moment that a transaction sees is fixed before it can wait, so one transaction waits and the
/// next, chained to it, takes over the locks and sees what the earlier run published.
fn take_turns(targets: &[TableName]) -> Option<String> {
    let key = |target: &TableName| {
        let name = target.0[target.0.len().saturating_sub(2)..].join(".").to_lowercase();
        // How a backslash in a literal is read is not settled until the preamble.
        let name = name.replace('\\', "/");
        let schema = if target.0.len() == 1 { "lower(current_schema()) || '.' || " } else { "" };
        format!("hashtextextended({schema}{}, 0)", quote::text(&name))
    };
    let keys = targets.iter().map(key).collect::<Vec<_>>().join(", ");
    let each = |calls| {
        quote::do_block(&format!(
            "BEGIN\n  PERFORM {calls}\n  FROM (SELECT unnest(ARRAY[{keys}]) AS key ORDER BY 1) keys;\nEND"
        ))
    };
    let (wait, keep) = ("pg_advisory_lock(key)", "pg_advisory_xact_lock(key), pg_advisory_unlock(key)");
    let comment = quote::comment("Wait for other runs that write the same tables, then start afresh.");
    (!targets.is_empty()).then(|| format!("{comment}\n{};\nCOMMIT AND CHAIN;\n{}", each(wait), each(keep)))
}
