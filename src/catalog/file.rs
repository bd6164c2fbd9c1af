//! What describing a file finds out about how to read it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::TableName;
use crate::types::Type;

/// How to read a file that has been described.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileFacts {
    /// In reading order. A column that a part lacks is NULL there.
    pub(crate) parts: Vec<FilePart>,
    /// By name, the columns that the files hold as text, whatever their type.
    pub(crate) spellings: BTreeMap<String, Spelling>,
    /// Files that DuckDB cannot read as they are, so that `parts` names copies in the cache.
    pub(crate) copied: Vec<FileStamp>,
    /// If the source is a pattern or a folder.
    pub(crate) pattern: Option<FilePattern>,
    /// Which of several geometry columns the files call their main one.
    pub(crate) primary_geometry: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FilePattern {
    /// As DuckDB takes it.
    pub glob: PathBuf,
    /// How many files DuckDB finds with it.
    pub matches: usize,
    /// Those are the source's files, and no others.
    pub is_exact: bool,
}

/// Files that are read the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FilePart {
    pub paths: Vec<PathBuf>,
    /// The reader's columns, under the description's spelling of their names.
    pub columns: Vec<(String, Type)>,
    pub reader: Reader,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    pub path: PathBuf,
    pub bytes: u64,
    /// Seconds since 1970.
    pub modified: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reader {
    Delimited(DelimitedLayout),
    Json(JsonLayout),
    Gdal(GdalLayer),
    Parquet {
        /// The columns whose values are in the names of folders, as in `year=2024`.
        partitions: Vec<String>,
    },
    Duckdb(TableName),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DelimitedLayout {
    pub delimiter: char,
    /// Whether `"` encloses cells, or is a character like any other.
    pub quotes: bool,
    /// Lines above the first row, the header included.
    pub skip: u64,
    /// The cells of the header as they are written, if there is one.
    pub headings: Vec<String>,
    /// Positions that have neither a name nor values.
    pub unused: Vec<usize>,
    pub has_blank_rows: bool,
    /// The writer quoted every cell, so `""` is just an empty one.
    pub always_quoted: bool,
    /// A bound on the bytes of a row, where DuckDB's own is too low.
    pub long_rows: Option<usize>,
    /// The cells are `x y z`, and the columns `z` and `geom`.
    pub is_xyz: bool,
}

impl DelimitedLayout {
    /// Commas and no header, as in mapc's own copies, with rows of up to `longest` bytes.
    pub fn regular(longest: usize) -> Self {
        Self {
            delimiter: ',',
            quotes: true,
            skip: 0,
            headings: Vec::new(),
            unused: Vec::new(),
            has_blank_rows: false,
            always_quoted: false,
            long_rows: (longest > 500_000).then(|| (longest * 3).next_power_of_two()),
            is_xyz: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GdalLayer {
    /// Naming it keeps a file from posing as a format that reads other files or URLs.
    pub driver: Option<String>,
    pub layer: Option<String>,
    /// The driver's open options, as `NAME=VALUE`.
    pub options: Vec<String>,
    pub keeps_wkb: bool,
}

impl GdalLayer {
    pub fn new(driver: &str, layer: Option<&str>) -> Self {
        Self { driver: Some(driver.into()), layer: layer.map(str::to_owned), ..Self::default() }
    }

    pub fn is_sqlite(&self) -> bool {
        matches!(self.driver.as_deref(), Some("GPKG" | "SQLite"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JsonLayout {
    pub nesting: JsonNesting,
    /// Records are GeoJSON features. The last column is their geometry, if they have any.
    pub features: bool,
    /// The first column is the features' own `id`.
    pub feature_ids: bool,
    /// A bound on the bytes of one top-level value, where DuckDB's own is too low.
    pub long_values: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JsonNesting {
    Lines,
    Array,
    /// An array that these keys lead to.
    Under(Vec<String>),
}

/// How a column's values are written as text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spelling {
    pub notation: Notation,
    /// Cells have spaces around them that are not part of the value.
    pub padded: bool,
    /// Cells start with a `'` that only keeps a spreadsheet from running them.
    pub defused: bool,
    /// The value that makes text of what is otherwise a column of numbers or dates.
    pub misfit: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Notation {
    /// As in SQL.
    #[default]
    Standard,
    /// Numbers with this decimal mark, and perhaps marks between thousands.
    Number(char),
    /// Such as `1.234`, where the mark may be either.
    AmbiguousNumber,
    /// Dates or timestamps in one of these `strptime` formats.
    Time(Vec<String>),
    /// ISO timestamps, some with a time zone.
    Zoned,
}

/// What makes a spreadsheet take a cell for a formula, when the cell starts with it.
pub const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// What the name of a partition's folder has in place of a missing value.
pub const NULL_PARTITION: [&str; 3] = ["__HIVE_DEFAULT_PARTITION__", "NULL", ""];

/// The stored type of a column whose files give it different ones.
pub const MIXED: &str = "mixed";

/// The stored type of a Parquet column whose values DuckDB would get wrong.
pub const WIDE_DECIMAL: &str = "a decimal of over 38 digits";

/// What follows a SQLite file's name in those of the files that hold its unfinished or latest changes.
pub const SQLITE_LOGS: [&str; 2] = ["-wal", "-journal"];

/// Whether `path` has wildcards.
pub fn is_pattern(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '['])
}

/// The column that partition folders named `key=…` make.
pub fn partition_column(key: &str) -> String {
    percent_encoding::percent_decode_str(key).decode_utf8_lossy().into()
}
