//! `mapc.schema.json`: what tables look like, for checking with no database.
//!
//! People commit these files, so the structs here are the format, and are apart from `catalog`'s.
//! A later release may add fields, which this one ignores, and raises `version` only for a change
//! that this one would misread. Row counts are left out, since they would change every diff.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Context, Error, Result};
use crate::catalog::{Description, GeometryFacts, Shape, StoredColumn, TableName};
use crate::crs::Crs;
use crate::types::{Type, same_name};

const VERSION: u64 = 1;

const SHAPES: [(&str, Shape); 4] = [
    ("point", Shape::Point),
    ("points", Shape::Points),
    ("lines", Shape::Lines),
    ("polygons", Shape::Polygons),
];

const TYPES: [(&str, Type); 9] = [
    ("bool", Type::Bool),
    ("int", Type::Int),
    ("float", Type::Float),
    ("text", Type::Text),
    ("date", Type::Date),
    ("timestamp", Type::Timestamp),
    ("uuid", Type::Uuid),
    ("json", Type::Json),
    ("geometry", Type::Geometry),
];

#[derive(Debug, Serialize, Deserialize)]
pub struct SchemaFile {
    version: u64,
    /// Sorted by name.
    tables: Vec<Table>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Table {
    /// On Trino.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    catalog: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    name: String,
    /// Whether its name alone finds it.
    #[serde(default, skip_serializing_if = "is_false")]
    on_search_path: bool,
    /// Not a view, nor a table of partitions.
    #[serde(default, skip_serializing_if = "is_false")]
    plain: bool,
    /// Not plain, but its primary key holds across all of its rows.
    #[serde(default, skip_serializing_if = "is_false")]
    partitioned: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    primary_key: Vec<String>,
    columns: Vec<Column>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Column {
    name: String,
    /// The language's name for it, or `other`.
    #[serde(rename = "type")]
    ty: String,
    stored_as: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    crs: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    srid: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shape: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    geography: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    indexed: bool,
}

fn is_false(value: &bool) -> bool {
    !value
}

impl Default for SchemaFile {
    fn default() -> Self {
        Self { version: VERSION, tables: Vec::new() }
    }
}

impl SchemaFile {
    pub const NAME: &str = "mapc.schema.json";

    /// The nearest one in `folder` or above it.
    pub fn find(folder: &Path) -> Option<PathBuf> {
        let folder = Path::new(".").join(folder).canonicalize().ok()?;
        folder.ancestors().map(|folder| folder.join(Self::NAME)).find(|path| path.is_file())
    }

    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        let text = std::fs::read_to_string(path).context(unreadable)?;
        let parse = || {
            let json: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
            let is_newer = json["version"].as_u64().is_some_and(|version| version > VERSION);
            (!is_newer).then(|| serde_json::from_value(json)).transpose()
        };
        let parsed = parse().context(unreadable);
        parsed.map_err(|error| error.help("delete it, and run `mapc schema` to record it again"))?.ok_or_else(
            || Error::system(format!("{} was written by a newer mapc", path.display())).help("upgrade mapc"),
        )
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("plain data") + "\n"
    }

    fn position(&self, written: &TableName) -> Option<usize> {
        let fits = |table: &Table, same: fn(&str, &str) -> bool| match written.0.as_slice() {
            [name] => table.on_search_path && same(&table.name, name),
            [catalog, _, _] if table.catalog.as_ref().is_some_and(|own| !same(own, catalog)) => false,
            [.., schema, name] => {
                table.schema.as_ref().is_some_and(|own| same(own, schema)) && same(&table.name, name)
            }
            [] => false,
        };
        let find = |same| self.tables.iter().position(|table| fits(table, same));
        find(|a, b| a == b).or_else(|| find(|a, b| a == b.to_ascii_lowercase())).or_else(|| find(same_name))
    }

    pub fn describe(&self, written: &TableName) -> Option<Description> {
        let table = &self.tables[self.position(written)?];
        let catalog = table.catalog.as_ref().or(written.0.iter().rev().nth(2));
        Some(Description {
            columns: table.columns.iter().map(Column::describe).collect(),
            primary_key: table.primary_key.clone(),
            table: Some(TableName(
                catalog.into_iter().chain(&table.schema).chain([&table.name]).cloned().collect(),
            )),
            is_plain_table: table.plain,
            has_children: !table.plain && !table.partitioned,
            ..Description::default()
        })
    }

    /// Adds the table that `written` finds, in place of any earlier record of it.
    pub fn record(&mut self, written: &TableName, description: &Description) {
        let mut parts = description.table.as_ref().unwrap_or(written).0.clone();
        let (name, schema, catalog) = (parts.pop().unwrap_or_default(), parts.pop(), parts.pop());
        let is_bare = written.0.len() == 1;
        let mut on_search_path = is_bare;
        self.tables.retain_mut(|table| {
            let is_same = table.name == name
                && table.schema == schema
                && (table.catalog.is_none() || table.catalog == catalog);
            on_search_path |= is_same && table.on_search_path;
            table.on_search_path &= !(is_bare && table.name == name);
            !is_same
        });
        self.tables.push(Table {
            catalog,
            schema,
            name,
            on_search_path,
            plain: description.is_plain_table,
            partitioned: !description.is_plain_table
                && !description.has_children
                && !description.primary_key.is_empty(),
            primary_key: description.primary_key.clone(),
            columns: description.columns.iter().map(Column::record).collect(),
        });
        self.tables.sort_by(|a, b| (&a.catalog, &a.schema, &a.name).cmp(&(&b.catalog, &b.schema, &b.name)));
    }
}

impl Column {
    fn record(column: &StoredColumn) -> Self {
        let facts = column.geometry.clone().unwrap_or_default();
        Self {
            name: column.name.clone(),
            ty: type_name(&column.ty).unwrap_or_else(|| "other".into()),
            stored_as: column.stored_as.clone(),
            crs: facts.crs.map(|crs| crs.definition),
            srid: facts.srid,
            shape: SHAPES
                .iter()
                .find(|(_, shape)| Some(*shape) == facts.shape)
                .map(|(name, _)| name.to_string()),
            geography: facts.geography,
            indexed: facts.indexed,
        }
    }

    fn describe(&self) -> StoredColumn {
        let ty = named_type(&self.ty).unwrap_or_else(|| Type::Other(self.stored_as.clone()));
        let geometry = (ty == Type::Geometry).then(|| GeometryFacts {
            crs: self.crs.as_deref().and_then(Crs::parse),
            srid: self.srid,
            shape: SHAPES
                .iter()
                .find(|(name, _)| Some(*name) == self.shape.as_deref())
                .map(|&(_, shape)| shape),
            geography: self.geography,
            covering: None,
            is_covering_declared: false,
            indexed: self.indexed,
        });
        StoredColumn { name: self.name.clone(), ty, stored_as: self.stored_as.clone(), geometry }
    }
}

fn type_name(ty: &Type) -> Option<String> {
    match ty {
        Type::List(element) => Some(type_name(element)? + "[]"),
        Type::Decimal { precision, scale } => Some(format!("decimal({precision},{scale})")),
        _ => TYPES.iter().find(|(_, known)| known == ty).map(|(name, _)| name.to_string()),
    }
}

fn named_type(name: &str) -> Option<Type> {
    const MAX_DIMENSIONS: usize = 6;
    let scalar = name.trim_end_matches("[]");
    let ty = match scalar.strip_prefix("decimal(").and_then(|rest| rest.strip_suffix(')')?.split_once(',')) {
        Some((precision, scale)) => {
            Type::Decimal { precision: precision.parse().ok()?, scale: scale.parse().ok()? }
        }
        None => TYPES.iter().find(|(known, _)| *known == scalar)?.1.clone(),
    };
    let dimensions = (name.len() - scalar.len()) / 2;
    (dimensions <= MAX_DIMENSIONS).then(|| (0..dimensions).fold(ty, |ty, _| Type::list(ty)))
}
