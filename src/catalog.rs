//! What is known of sources: plain data, which engines fill in and the checker reads.

mod file;
mod format;
mod remote;

pub use file::FileFacts;
pub(crate) use file::*;
pub(crate) use format::*;
pub use remote::Remote;
pub(crate) use remote::*;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::crs::Crs;
use crate::types::Type;

/// Everything that decides what a source's description is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    File(FileLocation),
    Table(TableName),
}

/// A file, with the settings that it is read by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileLocation {
    /// Usable from the current folder. May be a glob. For a remote source: its URL without secrets,
    /// or its list of links.
    pub path: PathBuf,
    /// The reader's settings, such as `layer`, `format` and `encoding`, by lower-case name.
    pub settings: BTreeMap<String, String>,
    pub remote: Option<Remote>,
}

impl FileLocation {
    /// What `format=` says, else the extension.
    pub(crate) fn format(&self) -> Option<Format> {
        self.settings.get("format").map_or_else(|| Format::of_path(&self.path), |name| Format::named(name))
    }
}

/// The parts as the user wrote them. Letter case is resolved when the table is described.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableName(pub Vec<String>);

/// A source's columns, and what else was seen of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub columns: Vec<StoredColumn>,
    pub primary_key: Vec<String>,
    /// An estimate, for choosing a strategy.
    pub rows: Option<u64>,
    /// A table's name as the database spells it.
    pub table: Option<TableName>,
    /// A plain table, whose rows have a physical address; not a view or a partitioned table.
    pub is_plain_table: bool,
    /// Other tables inherit from it, and their rows may repeat its primary key.
    #[serde(default)]
    pub has_children: bool,
    /// How to read a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<FileFacts>,
}

/// A column of a file or a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredColumn {
    pub name: String,
    pub ty: Type,
    /// The engine's own name for the type, such as `integer` where `ty` is `int`.
    pub stored_as: String,
    pub geometry: Option<GeometryFacts>,
}

/// What is known of a geometry column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GeometryFacts {
    pub crs: Option<Crs>,
    /// What every value is, where the source promises it.
    pub shape: Option<Shape>,
    /// The SRID that a PostGIS column's values carry. It need not be an EPSG code.
    pub srid: Option<u32>,
    /// Its edges are great circles, as in PostGIS's `geography` and GeoParquet's `spherical`.
    pub geography: bool,
    /// The GeoParquet column that holds each value's bounding box.
    pub covering: Option<String>,
    /// The metadata of every file names that column. One that only has the usual name may be stale.
    pub is_covering_declared: bool,
    /// Has a valid, non-partial GiST index on the column itself, or on the one behind a view's.
    pub indexed: bool,
}

/// `Points`, `Lines` and `Polygons` allow several parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    Point,
    Points,
    Lines,
    Polygons,
}

/// Why a source that should be readable is not. The checker reports it at the source.
#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable {
    pub message: String,
    pub help: Option<String>,
    /// The setting at fault, such as `layer`.
    pub setting: Option<String>,
}

/// A location that is absent was not looked at, and its columns are unknown.
pub type Catalog = HashMap<Location, Result<Description, Unreadable>>;
