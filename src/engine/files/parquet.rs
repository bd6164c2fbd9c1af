//! Describes Parquet: its geometry, as GeoParquet or Parquet's own types record it, and its partitions.

use std::collections::HashMap;
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use super::problem::{Problem, Result};
use super::relation::{Described, common_shape};
use super::values::Evidence;
use super::{Examined, Examiner, FoundColumn};
use crate::catalog::{NULL_PARTITION, Reader, StoredColumn, WIDE_DECIMAL, partition_column};
use crate::engine::duckdb::{self, DuckDb};
use crate::sql::duckdb::read;
use crate::sql::quote;
use crate::types::same_name;

/// What both specifications mean by no CRS at all.
const DEFAULT_CRS: &str = "OGC:CRS84";

#[derive(Deserialize)]
struct Footer {
    rows: u64,
    entries: HashMap<String, Option<String>>,
    /// By column, such as `GeometryType(crs=srid:5070)`.
    geometry_types: HashMap<String, String>,
    /// The schema, depth first: each field's name, number of children and decimal digits.
    fields: Vec<(String, Option<usize>, Option<u32>)>,
}

pub fn examine(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let (file, from) = (read::path_literal(path), read::parquet_call(&read::path_literal(path)));
    let footer = Footer::read(&file, examiner.duckdb)?;
    let geo: Value = match footer.entries.get("geo").and_then(Option::as_deref) {
        Some(json) => {
            serde_json::from_str(json).map_err(|_| Problem::new("its GeoParquet metadata is damaged"))?
        }
        None => Value::Null,
    };
    if !geo.is_null() || !footer.geometry_types.is_empty() {
        examiner.duckdb.load_spatial()?;
    }
    // DuckDB refuses the metadata of early versions, and reads no encoding but WKB.
    let is_read_well =
        |column: &Described| geo["columns"][&column.column_name].is_null() || column.is_geometry();
    let (copy, described) = match Described::all(&from, examiner.duckdb) {
        Ok(described) if described.iter().all(is_read_well) => (path.to_owned(), described),
        Err(error) if geo.is_null() => return Err(error.into()),
        _ => {
            let copy = with_geometry_decoded(path, &geo, examiner)?;
            let described = Described::all(&read::parquet_call(&read::path_literal(&copy)), examiner.duckdb)?;
            (copy, described)
        }
    };
    let (mut columns, wide_decimals) = (Vec::new(), footer.wide_decimals());
    let boxes: Vec<_> = described.iter().filter(|it| is_box(it)).map(|it| it.column_name.clone()).collect();
    for column in described {
        let (about, own_type) =
            (&geo["columns"][&column.column_name], footer.geometry_types.get(&column.column_name));
        let definition = match (about.get("crs"), own_type) {
            (Some(Value::Null), _) => None,
            (Some(Value::String(wkt)), _) => Some(wkt.clone()),
            (Some(projjson), _) => Some(projjson.to_string()),
            (None, Some(own_type)) => footer.crs(own_type),
            (None, None) => Some(DEFAULT_CRS.into()),
        };
        // One call cannot read files whose types spell their CRS differently.
        let is_wide = wide_decimals.contains(&column.column_name.as_str());
        let stored_as = if is_wide { WIDE_DECIMAL.into() } else { column.column_type.clone() };
        let mut stored = StoredColumn { stored_as, ..column.stored(definition.as_deref(), examiner.duckdb)? };
        if let Some(facts) = &mut stored.geometry {
            facts.shape = common_shape(kinds(about));
            facts.geography = about["edges"].as_str().is_some_and(|edges| edges != "planar")
                || own_type.is_some_and(|own_type| own_type.starts_with("Geography"));
            // DuckDB writes no `covering`, so the usual names count too.
            let is_main = geo["primary_column"].as_str().is_none_or(|main| main == stored.name);
            let is_own = |name: &&str| {
                same_name(name, &format!("{}_bbox", stored.name))
                    || is_main && (same_name(name, "bbox") || same_name(name, "geometry_bbox"))
            };
            let stated = about["covering"]["bbox"]["xmin"][0].as_str();
            facts.is_covering_declared = boxes.iter().any(|name| Some(name.as_str()) == stated);
            facts.covering = stated.or(boxes.iter().map(String::as_str).find(is_own)).map(str::to_owned);
        }
        columns.push(FoundColumn { stored, text: None });
    }
    let mut partitions = Vec::new();
    for (key, value) in partitions_of(examiner.below_root(path)) {
        let name = partition_column(key);
        if !columns.iter().any(|column| same_name(&column.stored.name, &name)) {
            let mut evidence = Evidence::default();
            if !NULL_PARTITION.contains(&value) {
                let value = percent_decode_str(value).decode_utf8_lossy();
                evidence.see_cell(&value, true);
                evidence.keep_spelling(&value);
            }
            columns.push(FoundColumn::text(name, evidence));
            partitions.push(key.to_owned());
        }
    }
    let geometries: Vec<_> = columns
        .iter()
        .filter(|column| column.stored.geometry.is_some())
        .map(|column| &column.stored.name)
        .collect();
    let primary_geometry = geometries
        .iter()
        .find(|&&name| geometries.len() > 1 && geo["primary_column"] == *name)
        .map(ToString::to_string);
    let found = Examined::new(&copy, Reader::Parquet { partitions }, columns, Some(footer.rows));
    Ok(Examined { primary_geometry, ..found })
}

impl Footer {
    fn read(file: &str, duckdb: &mut DuckDb) -> Result<Self> {
        let query = format!(
            "SELECT num_rows AS rows,
               (SELECT coalesce(json_group_object(decode(key), try(decode(value))), '{{}}')
                FROM parquet_kv_metadata({file}) WHERE key <> 'ARROW:schema') AS entries,
               (SELECT coalesce(json_group_object(name, logical_type), '{{}}')
                FROM parquet_schema({file}) WHERE logical_type LIKE 'Geo%') AS geometry_types,
               (SELECT to_json(list(json_array(name, num_children, precision))) FROM parquet_schema({file})) AS fields
             FROM parquet_file_metadata({file})"
        );
        let mut footers =
            duckdb.query(&query).or_else(|_| without_geoparquet(duckdb, |duckdb| duckdb.query(&query)))?;
        footers.pop().ok_or_else(|| Problem::new("it has no footer"))
    }

    /// The columns that hold a decimal too wide for DuckDB, at any depth.
    fn wide_decimals(&self) -> Vec<&str> {
        let (mut wide, mut column, mut within) = (Vec::new(), "", 0);
        for (name, children, digits) in self.fields.iter().skip(1) {
            match within {
                0 => column = name,
                _ => within -= 1,
            }
            within += children.unwrap_or(0);
            wide.extend((*digits > Some(38)).then_some(column));
        }
        wide
    }

    fn crs(&self, geometry_type: &str) -> Option<String> {
        let arguments = geometry_type.split_once("crs=")?.1.strip_suffix(')')?;
        let crs = arguments.rsplit_once(", algorithm=").map_or(arguments, |(crs, _)| crs);
        match crs.split_once(':') {
            _ if matches!(crs, "<null>" | "") => Some(DEFAULT_CRS.into()),
            Some(("srid", "0")) => None,
            Some(("srid", code)) => Some(format!("EPSG:{code}")),
            Some(("projjson", key)) => self.entries.get(key)?.clone(),
            _ => Some(crs.into()),
        }
    }
}

fn is_box(column: &Described) -> bool {
    let has =
        |side| ["FLOAT", "DOUBLE"].iter().any(|ty| column.column_type.contains(&format!("{side} {ty}")));
    column.column_type.starts_with("STRUCT(")
        && column.column_type.ends_with(')')
        && ["xmin", "ymin", "xmax", "ymax"].into_iter().all(has)
}

fn without_geoparquet<T>(
    duckdb: &mut DuckDb,
    work: impl FnOnce(&mut DuckDb) -> std::result::Result<T, duckdb::Error>,
) -> Result<T> {
    duckdb.execute("SET enable_geoparquet_conversion = false")?;
    let result = work(duckdb);
    duckdb.execute("SET enable_geoparquet_conversion = true")?;
    Ok(result?)
}

/// Before 1.0 they were `geometry_type`, which could be one name.
fn kinds(about: &Value) -> impl Iterator<Item = &str> {
    let names = about.get("geometry_types").unwrap_or(&about["geometry_type"]);
    names.as_array().map_or(std::slice::from_ref(names), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// The folders named `key=value` on the way to a file.
fn partitions_of(file: &Path) -> impl Iterator<Item = (&str, &str)> {
    let folders = file.parent().into_iter().flatten();
    folders.filter_map(|folder| folder.to_str()?.split_once('=')).filter(|(key, _)| !key.is_empty())
}

/// A copy whose geometry has Parquet's own type. It lies in the same partition folders.
fn with_geometry_decoded(path: &Path, geo: &Value, examiner: &mut Examiner) -> Result<std::path::PathBuf> {
    let from = read::parquet_call(&read::path_literal(path));
    let folders = partitions_of(examiner.below_root(path)).map(|(key, value)| format!("{key}={value}"));
    let name: std::path::PathBuf = folders.chain(["decoded.parquet".into()]).collect();
    let mut selection = Vec::new();
    for column in without_geoparquet(examiner.duckdb, |duckdb| Described::all(&from, duckdb))? {
        let (about, name) = (&geo["columns"][&column.column_name], quote::name(&column.column_name));
        selection.push(match about.is_null() || column.is_geometry() {
            true => name,
            false => format!("{} AS {name}", decoded(&column, about)?),
        });
    }
    let duckdb = &mut *examiner.duckdb;
    let folder = examiner.copies.write_folder(|folder| {
        let target = folder.join(&name);
        std::fs::create_dir_all(target.parent().unwrap_or(folder))?;
        let (selection, target) = (selection.join(", "), quote::text(&target.to_string_lossy()));
        let copy = format!("COPY (SELECT {selection} FROM {from}) TO {target} (GEOPARQUET_VERSION 'NONE')");
        without_geoparquet(duckdb, |duckdb| duckdb.execute(&copy))
    })?;
    Ok(folder.join(name))
}

/// SQL for a column's geometry. GeoArrow's lists of coordinates nest just as WKT's brackets do.
fn decoded(column: &Described, about: &Value) -> Result<String> {
    let (value, ty) = (quote::name(&column.column_name), column.column_type.to_lowercase());
    let encoding = about["encoding"].as_str().unwrap_or("WKB").to_lowercase();
    let kind = encoding.trim_start_matches("geoarrow.");
    let depth = match kind {
        "wkb" => return Ok(format!("ST_GeomFromWKB({value})")),
        "wkt" => return Ok(format!("ST_GeomFromText({value})")),
        "point" => 0,
        "linestring" | "multipoint" => 1,
        "polygon" | "multilinestring" => 2,
        "multipolygon" => 3,
        _ => {
            return Err(Problem::new(format!(
                "`{}` has the unknown encoding `{encoding}`",
                column.column_name
            )));
        }
    };
    let is_struct = ty.starts_with("struct");
    let dimensions = match is_struct {
        true => ["z", "m"].into_iter().filter(|axis| ty.contains(&format!(" {axis} double"))).collect(),
        false => {
            kinds(about).find_map(|kind| Some(kind.split_once(' ')?.1.to_lowercase())).unwrap_or_default()
        }
    };
    let item = |level: usize| if level == 0 { value.clone() } else { format!("item_{level}") };
    let innermost = item(depth);
    let (x, mut text) = match is_struct {
        true => {
            let axes: Vec<_> =
                format!("xy{dimensions}").chars().map(|axis| format!("{innermost}['{axis}']")).collect();
            (axes[0].clone(), axes.join(" || ' ' || "))
        }
        false => (format!("{innermost}[1]"), format!("array_to_string({innermost}, ' ')")),
    };
    if kind.ends_with("point") {
        text = format!("CASE WHEN isnan({x}) THEN 'EMPTY' ELSE '(' || {text} || ')' END");
    }
    for level in (0..depth).rev() {
        let (list, inner) = (item(level), item(level + 1));
        let joined = format!("array_to_string(list_transform({list}, lambda {inner}: {text}), ',')");
        text = format!("CASE WHEN len({list}) = 0 THEN 'EMPTY' ELSE '(' || {joined} || ')' END");
    }
    Ok(format!("ST_GeomFromText('{} ' || {text})", format!("{kind} {dimensions}").to_uppercase()))
}
