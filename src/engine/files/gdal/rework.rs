//! Copies a layer to Parquet by a slower way through GDAL, mending what DuckDB's reader gets wrong.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{Layer, curves, distinct_texts};
use crate::catalog::{GdalLayer, Reader};
use crate::engine::duckdb::DuckDb;
use crate::engine::files::charset::Charset;
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::relation::count;
use crate::engine::files::values::Evidence;
use crate::engine::files::{Examined, Examiner};
use crate::sql::duckdb::read;
use crate::sql::quote;
use crate::types::Type;

pub fn copy(mut layer: Layer, examiner: &mut Examiner) -> Result<Examined> {
    let duckdb = &mut *examiner.duckdb;
    let names = layer
        .columns
        .iter()
        .map(|column| layer.charset.map_or(Ok(column.name.clone()), |charset| decode(&column.name, charset)));
    let names = names.collect::<Result<Vec<_>>>()?;
    let folder = examiner.copies.write_folder(|folder| {
        load(&layer, folder, duckdb)?;
        for (position, texts) in &layer.misfits {
            let column = format!("{}{position}", if layer.untyped.contains(position) { "c" } else { "text_" });
            duckdb.execute(&format!("ALTER TABLE mapc_rework ALTER {column} TYPE text"))?;
            update(&format!("{column} = change.new"), "c0 = change.old::bigint", texts, folder, duckdb)?;
        }
        let mut selection = Vec::new();
        for (position, name) in names.iter().enumerate() {
            selection.push(format!("{} AS {}", mended(&layer, position, folder, duckdb)?, quote::name(name)));
        }
        let target = quote::text(&folder.join("layer.parquet").to_string_lossy());
        Ok(duckdb.execute(&format!(
            "COPY (SELECT {} FROM mapc_rework) TO {target} (GEOPARQUET_VERSION 'NONE'); DROP TABLE mapc_rework",
            selection.join(", ")
        ))?)
    })?;
    for (column, name) in layer.columns.iter_mut().zip(&names) {
        column.name.clone_from(name);
        if column.ty == Type::Timestamp {
            column.stored_as = "TIMESTAMP".into();
        }
    }
    let (path, untyped) = (folder.join("layer.parquet"), std::mem::take(&mut layer.untyped));
    let (mut found, from) = (layer.unchanged(), read::parquet_call(&read::path_literal(&path)));
    let is_untyped = |name: &String| untyped.iter().any(|&position| names.get(position) == Some(name));
    for column in found.columns.iter_mut().filter(|column| is_untyped(&column.stored.name)) {
        let mut evidence = Evidence::default();
        let values = distinct_texts(&quote::name(&column.stored.name), &from, duckdb)?;
        values.iter().for_each(|value| evidence.see_cell(value, false));
        column.text = Some(evidence);
    }
    let rows = count(&from, duckdb)?.try_into().ok();
    Ok(Examined { path, rows, reader: Reader::Parquet { partitions: Vec::new() }, ..found })
}

/// SQL for the true values of a column of `mapc_rework`.
fn mended(layer: &Layer, position: usize, folder: &Path, duckdb: &mut DuckDb) -> Result<String> {
    let stored = format!("c{position}");
    match (&layer.columns[position].ty, layer.charset) {
        (Type::Date | Type::Timestamp, _) => Ok(true_time(layer, position)),
        // In a dBASE field of numbers, stars stand for none.
        _ if layer.driver == "ESRI Shapefile" && layer.untyped.contains(&position) => {
            Ok(format!("nullif(trim({stored}, '* '), '')"))
        }
        (Type::Text, Some(charset)) => {
            let is_foreign = format!("strlen({stored}) <> length({stored})");
            replace(&stored, &is_foreign, ["{}", "{}"], |text| decode(text, charset), folder, duckdb)?;
            Ok(stored)
        }
        (Type::Geometry, _) => {
            let is_curved = format!("try(ST_GeomFromWKB({stored})) IS NULL");
            replace(&stored, &is_curved, ["hex({})", "unhex({})"], curves::straightened, folder, duckdb)?;
            Ok(format!("ST_GeomFromWKB({stored})"))
        }
        _ => Ok(stored),
    }
}

/// Decodes text whose characters each stand for a byte.
fn decode(bytes: &str, charset: Charset) -> Result<String> {
    charset.decode(&bytes.chars().map(|byte| byte as u8).collect::<Vec<_>>())
}

/// A `FROM` item with the layer's columns as `c0`, `c1`…, and the text of each date or timestamp as
/// `text_1` or the like. It is a virtual layer, which this writes to `definition`.
pub fn with_times_as_text(layer: &Layer, definition: &Path, keeps_wkb: bool) -> Result<String> {
    let as_text = |at: usize| {
        format!(", CAST({} AS character(40)) AS mapc_text_{at}", quote::gdal_name(&layer.columns[at].name))
    };
    fs::write(
        definition,
        layer.virtual_layer(&format!("*{}", layer.times().map(as_text).collect::<String>()))?,
    )?;
    let fields = layer.columns.iter().take_while(|column| column.ty != Type::Geometry).count();
    let mut aliases: Vec<_> = (0..layer.columns.len()).map(|position| format!("c{position}")).collect();
    aliases.splice(fields..fields, layer.times().map(|position| format!("text_{position}")));
    let from = read::gdal_call(definition, &GdalLayer { keeps_wkb, ..GdalLayer::new("OGR_VRT", None) });
    Ok(format!("{from} AS layer({})", aliases.join(", ")))
}

/// SQL for a date, or a timestamp in UTC, from its text in [`with_times_as_text`].
pub fn true_time(layer: &Layer, position: usize) -> String {
    let (column, text) = (&layer.columns[position], format!("nullif(trim(text_{position}), '')"));
    let mut time = match column.ty {
        Type::Date => format!("try_cast({text} AS date)"),
        _ => format!(
            "CASE WHEN regexp_matches({text}, '{}') THEN timezone('UTC', try_cast({text} AS timestamptz)) \
             ELSE try_cast({text} AS timestamp) END",
            read::HAS_ZONE
        ),
    };
    if layer.driver == "OpenFileGDB" && column.ty == Type::Timestamp {
        // This driver rounds a time before 1970 to the next second, even a whole one.
        time = format!("({time} - to_seconds(({time} < TIMESTAMP '1970-01-01')::int))");
    }
    let (before, after) =
        (quote::text(&format!("`{}` holds `", column.name)), format!("'`, which is not a {}'", column.ty));
    format!(
        "coalesce({time}, CASE WHEN {text} NOT LIKE '0000%' THEN error(concat({before}, {text}, {after})) END)"
    )
}

/// Fills the table `mapc_rework`, with every row or not at all.
fn load(layer: &Layer, folder: &Path, duckdb: &mut DuckDb) -> Result<()> {
    let from = with_times_as_text(layer, &folder.join("layer.vrt"), true)?;
    duckdb.execute(&format!("CREATE OR REPLACE TEMP TABLE mapc_rework AS FROM {from}"))?;
    let rows = count("mapc_rework", duckdb)?;
    match layer.header.feature_count {
        promised if rows < promised => Err(Problem::new(format!(
            "it is damaged or incomplete: only {rows} of its {promised} features can be read"
        ))),
        _ => Ok(()),
    }
}

/// Passes the values of `column` that meet `condition` through `mend`. The templates turn the
/// column into text and back.
fn replace(
    column: &str,
    condition: &str,
    [as_text, from_text]: [&str; 2],
    mend: impl Fn(&str) -> Result<String>,
    folder: &Path,
    duckdb: &mut DuckDb,
) -> Result<()> {
    let old =
        distinct_texts(&as_text.replace("{}", column), &format!("mapc_rework WHERE {condition}"), duckdb)?;
    let changes = old.into_iter().map(|old| mend(&old).map(|new| (old, new))).collect::<Result<Vec<_>>>()?;
    let [old, new] = ["old", "new"].map(|side| from_text.replace("{}", &format!("change.{side}")));
    update(&format!("{column} = {new}"), &format!("{column} = {old}"), &changes, folder, duckdb)
}

/// Updates `mapc_rework` from pairs of texts, which the SQL knows as `change.old` and `change.new`.
fn update(
    assignment: &str,
    condition: &str,
    changes: &[(String, String)],
    folder: &Path,
    duckdb: &mut DuckDb,
) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let lines: Vec<_> =
        changes.iter().map(|(old, new)| format!("{}\n", json!({"old": old, "new": new}))).collect();
    let (file, longest) =
        (folder.join("changes.jsonl"), lines.iter().map(String::len).fold(16 << 20, usize::max));
    fs::write(&file, lines.concat())?;
    let changes = format!(
        "read_ndjson({}, columns = {{old: 'text', new: 'text'}}, maximum_object_size = {longest})",
        read::path_literal(&file)
    );
    duckdb.execute(&format!(
        "UPDATE mapc_rework SET {assignment} FROM {changes} AS change WHERE {condition}"
    ))?;
    Ok(fs::remove_file(file)?)
}
