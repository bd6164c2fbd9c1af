//! Statements that stop a compiled script where its files are no longer what it was compiled for.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::convert::{HAS_ZONE, is_too_long_for_float};
use super::file::{csv_options, list, parsed_by_reader, path_literal, plain_path};
use super::{stored, wanted_type};
use crate::catalog::{DelimitedLayout, FileFacts, FilePart, FileStamp, Format, Reader, SQLITE_LOGS};
use crate::ir::Source;
use crate::sql::quote;
use crate::types::Type;

/// A variable that mapc sets in its own sessions, where no file needs a second look.
pub const JUST_DESCRIBED: &str = "mapc_just_described";

const CHANGED: &str = " has changed since this script was compiled; compile it again";

/// A script that names copies, or a pattern's files one by one, must not outlive them.
pub fn against_stale_files(facts: &FileFacts, keeps_pattern: bool) -> Vec<String> {
    let mut guards = Vec::from_iter(against_changed_originals(&facts.copied));
    if let Some(pattern) = facts.pattern.as_ref().filter(|_| !keeps_pattern) {
        let files = format!("SELECT count(*) FROM glob({})", quote::text(&plain_path(&pattern.glob)));
        let message = quote::text(&format!("{}{CHANGED}", pattern.glob.display()));
        guards.push(format!("SELECT error({message}) WHERE ({files}) > {}", pattern.matches));
    }
    guards.extend(against_open_databases(facts));
    guards.iter().map(|guard| silent(guard)).collect()
}

/// A file that has gone puts those after it out of place, so the first difference is the one to name.
fn against_changed_originals(files: &[FileStamp]) -> Option<String> {
    let listed = |item: fn(&FileStamp) -> String| list(files.iter().map(item));
    (!files.is_empty()).then(|| {
        format!(
            "SELECT error(path || '{CHANGED}') FROM (SELECT path\n  \
             FROM (SELECT unnest([{}]) AS path,\n    unnest([{}]) AS bytes,\n    unnest([{}]) AS modified)\n  \
             POSITIONAL JOIN read_blob([{}])\n  \
             WHERE size IS DISTINCT FROM bytes OR epoch_ms(last_modified) // 1000 <> modified LIMIT 1)",
            listed(|file| quote::text(&file.path.to_string_lossy())),
            listed(|file| file.bytes.to_string()),
            listed(|file| file.modified.to_string()),
            listed(|file| path_literal(&file.path)),
        )
    })
}

/// DuckDB does not look at a SQLite file's log, and a copy has only what the log held when it was made.
fn against_open_databases(facts: &FileFacts) -> Option<String> {
    let is_sqlite = |reader: &Reader| matches!(reader, Reader::Gdal(layer) if layer.is_sqlite());
    let read = facts.parts.iter().filter(|part| is_sqlite(&part.reader)).flat_map(|part| &part.paths);
    let stamped: BTreeSet<_> = facts.copied.iter().map(|file| &file.path).collect();
    let is_database =
        |path: &&PathBuf| matches!(Format::of_path(path), Some(Format::GeoPackage | Format::SpatiaLite));
    let databases = read.chain(stamped.iter().copied().filter(is_database));
    let logs =
        databases.flat_map(|path| SQLITE_LOGS.map(|log| PathBuf::from(format!("{}{log}", path.display()))));
    let logs = list(logs.filter(|log| !stamped.contains(log)).map(|log| path_literal(&log)));
    (!logs.is_empty()).then(|| {
        format!(
            "SELECT error(regexp_replace(filename, '-[a-z]+$', '')\n  \
             || ' has edits that DuckDB would miss; close the program that has it open')\n  \
             FROM read_blob([{logs}]) WHERE size > 0"
        )
    })
}

/// Cells are read by position, so each file must still have the same header.
pub fn against_other_header(layout: &DelimitedLayout, paths: &str, is_one_file: bool) -> Option<String> {
    if layout.headings.is_empty() {
        return None;
    }
    let columns = list((0..layout.headings.len()).map(|position| format!("c{position}: 'text'")));
    let is_expected = |(position, heading): (usize, &String)| {
        format!("coalesce(c{position}, '') = {}", quote::text(heading))
    };
    let is_header = layout.headings.iter().enumerate().map(is_expected).collect::<Vec<_>>().join(" AND ");
    // DuckDB cannot stop after the first row of each of several files.
    let (options, limit) = (csv_options(layout, layout.skip - 1), if is_one_file { " LIMIT 1" } else { "" });
    Some(silent(&format!(
        "SELECT error('the header of ' || filename || '{CHANGED}')\n  \
         FROM (FROM read_csv({paths}, {options}, filename = true,\n    columns = {{{columns}}}){limit})\n  \
         WHERE getvariable('{JUST_DESCRIBED}') IS NULL GROUP BY filename HAVING NOT bool_or({is_header})"
    )))
}

/// DuckDB's readers round and cut values to fit a type. `texts` is the part, read as text.
pub fn against_other_values(source: &Source, part: &FilePart, texts: &str) -> Option<String> {
    let misfit = |(name, own): &(String, Type)| {
        let value = format!("trim({})", quote::name(name));
        let has = |pattern: &str| format!("regexp_matches({value}, '{pattern}')");
        let parsed = parsed_by_reader(source, name).unwrap_or(own.clone());
        let is_cut = match &parsed {
            Type::Int => Some(has("[.][0-9]*[1-9]|[+_a-zA-Z]")),
            Type::List(element) if **element == Type::Int => Some(has("[.][0-9]*[1-9]")),
            Type::Float => Some(is_too_long_for_float(&value)),
            Type::Date => Some(has("[T ][0-9:.]*[1-9]")),
            Type::Timestamp => Some(has(HAS_ZONE)),
            _ => None,
        };
        let is_number = stored(source, name)?.ty.is_number() && wanted_type(source, name)?.is_number();
        let tests: Vec<_> = is_cut.into_iter().chain(is_number.then(|| has("^[+-]?0[0-9]"))).collect();
        let before = quote::text(&format!("column `{name}` of `{}` holds `", source.name));
        (!tests.is_empty()).then(|| format!("WHEN {} THEN {before} || {value}", tests.join(" OR ")))
    };
    let cases: Vec<_> = part.columns.iter().filter_map(misfit).collect();
    (!cases.is_empty()).then(|| {
        silent(&format!(
            "SELECT error(misfit || '`, so its type{CHANGED}')\n  FROM (SELECT CASE\n    {} END AS misfit\n  \
             FROM {texts})\n  WHERE getvariable('{JUST_DESCRIBED}') IS NULL AND misfit IS NOT NULL LIMIT 1",
            cases.join("\n    ")
        ))
    })
}

/// A bare query would print an empty table among the script's results.
fn silent(query: &str) -> String {
    format!("SET VARIABLE mapc_guard = ({query})")
}
