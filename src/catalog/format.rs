//! File formats, by name and extension.

use serde::{Deserialize, Serialize};

/// The kinds of file that mapc reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Format {
    Csv,
    Tsv,
    Xlsx,
    Json,
    JsonLines,
    GeoJson,
    /// One feature after another.
    GeoJsonLines,
    TopoJson,
    GeoPackage,
    SpatiaLite,
    Shapefile,
    FlatGeobuf,
    Gml,
    FileGeodatabase,
    MapInfo,
    Kml,
    Gpx,
    Parquet,
    Duckdb,
    Xml,
    /// Lines of `x y z`.
    Xyz,
}

impl Format {
    /// Each format with its names: its `format=` values and its file extensions.
    pub const NAMES: &[(Format, &[&str])] = &[
        (Self::Csv, &["csv", "txt"]),
        (Self::Tsv, &["tsv", "tab"]),
        (Self::Xlsx, &["xlsx", "xlsm"]),
        (Self::Json, &["json"]),
        (Self::JsonLines, &["jsonl", "ndjson"]),
        (Self::GeoJson, &["geojson"]),
        (Self::GeoJsonLines, &["geojsonl", "geojsons", "geojsonseq"]),
        (Self::TopoJson, &["topojson"]),
        (Self::GeoPackage, &["gpkg"]),
        (Self::SpatiaLite, &["sqlite", "spatialite", "sqlite3"]),
        (Self::Shapefile, &["shp", "zip"]),
        (Self::FlatGeobuf, &["fgb", "flatgeobuf"]),
        (Self::Gml, &["gml"]),
        (Self::FileGeodatabase, &["gdb", "fgdb"]),
        (Self::MapInfo, &["mif", "mapinfo"]),
        (Self::Kml, &["kml", "kmz"]),
        (Self::Gpx, &["gpx"]),
        (Self::Parquet, &["parquet", "geoparquet"]),
        (Self::Duckdb, &["duckdb"]),
        (Self::Xml, &["xml", "atom", "rss"]),
        (Self::Xyz, &["xyz"]),
    ];

    pub fn named(name: &str) -> Option<Self> {
        let has_name = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        Self::NAMES.iter().find(|(_, names)| has_name(names)).map(|&(format, _)| format)
    }

    pub fn of_path(path: &std::path::Path) -> Option<Self> {
        Self::named(path.extension()?.to_str()?)
    }

    pub fn is_writable(self) -> bool {
        use Format::*;
        matches!(self, Csv | Tsv | Json | JsonLines | GeoJson | GeoPackage | FlatGeobuf | Parquet)
    }
}
