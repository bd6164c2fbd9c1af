//! Statements that stop a compiled script where its files are no longer what it was compiled for.

use std::path::Path;

use super::convert::{HAS_ZONE, is_too_long_for_float};
use super::file::{csv_options, list, parsed_by_reader, path_literal, plain_path};
use super::{stored, wanted_type};
use crate::catalog::{DelimitedLayout, FileFacts, FilePart, Reader, SQLITE_LOGS};
use crate::ir::Source;
use crate::sql::quote;
use crate::types::Type;

/// A variable that mapc sets in its own sessions, where no file needs a second look.
pub const JUST_DESCRIBED: &str = "mapc_just_described";

const CHANGED: &str = " has changed since this script was compiled; compile it again";

/// A script that names copies, or a pattern's files one by one, must not outlive them.
pub fn against_stale_files(facts: &FileFacts, keeps_pattern: bool) -> Vec<String> {
    let refusal =
        |path: &Path| format!("SELECT error({})", quote::text(&format!("{}{CHANGED}", path.display())));
    let mut guards = Vec::new();
    for file in &facts.copied {
        let (path, bytes, modified) = (path_literal(&file.path), file.bytes, file.modified);
        let unchanged = format!(
            "FROM read_blob({path}) WHERE size = {bytes} AND epoch_ms(last_modified) // 1000 = {modified}"
        );
        guards.push(format!("{} WHERE NOT EXISTS (SELECT 1 {unchanged})", refusal(&file.path)));
    }
    if let Some(pattern) = facts.pattern.as_ref().filter(|_| !keeps_pattern) {
        let files = format!("SELECT count(*) FROM glob({})", quote::text(&plain_path(&pattern.glob)));
        guards.push(format!("{} WHERE ({files}) > {}", refusal(&pattern.glob), pattern.matches));
    }
    let is_sqlite = |reader: &Reader| matches!(reader, Reader::Gdal(layer) if layer.is_sqlite());
    for path in facts.parts.iter().filter(|part| is_sqlite(&part.reader)).flat_map(|part| &part.paths) {
        let logs =
            list(SQLITE_LOGS.iter().map(|log| path_literal(Path::new(&format!("{}{log}", path.display())))));
        let message = format!(
            "{} has edits that DuckDB would miss; close the program that has it open",
            path.display()
        );
        guards
            .push(format!("SELECT error({}) FROM read_blob([{logs}]) WHERE size > 0", quote::text(&message)));
    }
    guards.iter().map(|guard| silent(guard)).collect()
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
