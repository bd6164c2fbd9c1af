//! DuckDB statements that write a file. Whatever a format cannot hold is an error, never cut.

use std::path::Path;

use crate::catalog::{FORMULA_STARTS, Format};
use crate::crs::Crs;
use crate::ir::Target;
use crate::sql::publish::formulas::{HARMLESS, defused};
use crate::sql::{Delivery, FILES, quote};
use crate::types::{Type, same_name};

/// The empty column that DuckDB gives a GeoPackage layer without geometry.
pub const NO_GEOMETRY: &str = "no_geometry";

/// Rows for a file.
#[derive(Clone, Copy)]
pub struct FileRows<'a> {
    /// A `SELECT` for DuckDB.
    pub query: &'a str,
    /// `None` where some were not visible.
    pub columns: Option<&'a [(String, Type)]>,
    pub crs: Option<&'a Crs>,
    /// The columns whose edges are great circles.
    pub spherical: &'a [String],
    pub format: Format,
    pub layer: &'a str,
    /// Whether the query is known to give no rows.
    pub is_empty: bool,
}

impl<'a> FileRows<'a> {
    /// The rows of a delivery to a file, with that file's path.
    pub fn of(delivery: &'a Delivery) -> Option<(Self, &'a Path)> {
        let Target::File { path, format, layer } = &delivery.target else { return None };
        let Delivery { query, columns, crs, spherical, .. } = delivery;
        Some((
            Self {
                query,
                columns: columns.as_deref(),
                crs: crs.as_ref(),
                spherical,
                format: *format,
                layer,
                is_empty: false,
            },
            path,
        ))
    }

    /// Whether writing them takes GDAL, even with no geometry.
    pub fn needs_gdal(&self) -> bool {
        matches!(self.format, Format::GeoPackage | Format::FlatGeobuf) || !self.setup().is_empty()
    }

    /// For a standalone script, which may run again and again. DuckDB can only replace a whole
    /// GeoPackage, so the script stops at one that has other layers.
    pub fn script_statements(&self, path: &Path) -> Vec<String> {
        let mut statements = Vec::new();
        if self.format == Format::GeoPackage {
            let message =
                format!("{} has other layers, which `mapc run` keeps but DuckDB would not", path.display());
            statements.push(format!(
                "SELECT error({}) FROM (SELECT unnest(layers) AS layer FROM ST_Read_Meta({})) \
                 WHERE lower(layer.name) <> lower({})",
                quote::text(&message),
                super::read::path_literal(path),
                quote::text(self.layer),
            ));
        }
        statements.extend(self.setup());
        statements.push(self.copy_to(path));
        statements
    }

    /// What [`Self::copy_to`] needs first. GeoParquet holds a CRS as PROJJSON, which DuckDB has only for
    /// EPSG's codes; its GDAL gives that of any other, from a file in memory.
    pub fn setup(&self) -> Vec<String> {
        let Some(crs) = self.crs.filter(|crs| self.format == Format::Parquet && crs.epsg.is_none()) else {
            return Vec::new();
        };
        let (file, definition) = ("'/vsimem/crs.fgb'", quote::text(&crs.definition));
        vec![
            format!(
                "COPY (SELECT ST_Point(0, 0)) TO {file} (FORMAT gdal, DRIVER 'FlatGeobuf', SRS {definition})"
            ),
            format!(
                "SET VARIABLE projjson = (SELECT json(layers[1].geometry_fields[1].crs.projjson)::text FROM ST_Read_Meta({file}))"
            ),
        ]
    }

    pub fn copy_to(&self, path: &Path) -> String {
        let (query, options) = match self.format {
            Format::Csv => (self.select(spreadsheet_value), "FORMAT csv, HEADER".into()),
            Format::Tsv => (self.select(spreadsheet_value), "FORMAT csv, HEADER, DELIMITER '\\t'".into()),
            Format::Json => (self.select(json_value), "FORMAT json, ARRAY true".into()),
            Format::GeoJson if self.columns.is_some() => self.feature_collection(),
            Format::GeoJson => self.through_gdal("GeoJSON", &[]),
            Format::GeoPackage => self.through_gdal("GPKG", &[format!("FID={}", self.key_column())]),
            // The index would reorder the rows, and cannot hold a missing geometry.
            Format::FlatGeobuf if !self.is_empty => {
                self.through_gdal("FlatGeobuf", &["SPATIAL_INDEX=NO".into()])
            }
            // With neither rows nor an index, GDAL writes no header either.
            Format::FlatGeobuf => self.through_gdal("FlatGeobuf", &[]),
            Format::Parquet if !self.spherical.is_empty() => self.spherical_parquet(),
            Format::Parquet => self.parquet(),
            _ => (self.select(json_value), "FORMAT json".into()),
        };
        format!("COPY (\n{query}\n) TO {} ({options})", quote::text(&path.to_string_lossy()))
    }

    /// The column that a format with one geometry takes for it.
    pub fn main_geometry(&self) -> Option<&'a str> {
        let geometries = || self.columns.into_iter().flatten().filter(|(_, ty)| *ty == Type::Geometry);
        geometries().find(|(name, _)| name == "geom").or(geometries().next()).map(|(name, _)| name.as_str())
    }

    fn select(&self, value: impl Fn(&str, &Type) -> String) -> String {
        self.select_named(|_, column, ty| value(column, ty))
    }

    fn select_named(&self, value: impl Fn(&str, &str, &Type) -> String) -> String {
        let Some(columns) = self.columns else { return self.query.into() };
        let item = |(name, ty): &(String, Type)| {
            let column = format!("result.{}", quote::name(name));
            let heading = match self.format {
                Format::Csv | Format::Tsv if name.starts_with(FORMULA_STARTS) => &format!("'{name}"),
                // GDAL takes this very spelling for its own row number, and drops the column.
                Format::GeoPackage | Format::FlatGeobuf if name == "OGC_FID" => &name.to_lowercase(),
                _ => name,
            };
            match value(name, &column, ty) {
                same if same == column && heading == name => column,
                changed => format!("{changed} AS {}", quote::name(heading)),
            }
        };
        let items: Vec<_> = columns.iter().map(item).collect();
        format!("SELECT {}\nFROM (\n{}\n) AS result", items.join(",\n  "), self.query)
    }

    /// Written directly: GDAL is several times slower, and spoils early dates.
    fn feature_collection(&self) -> (String, String) {
        let column = |name| format!("result.{}", quote::name(name));
        let geometry = self.main_geometry();
        let properties =
            self.columns.into_iter().flatten().filter(|(name, _)| Some(name.as_str()) != geometry);
        let properties: Vec<_> = properties
            .map(|(name, ty)| format!("{}: {}", quote::text(name), json_value(&column(name), ty)))
            .collect();
        let properties = if properties.is_empty() {
            "'{}'::json".into()
        } else {
            format!("{{{}}}", properties.join(",\n  "))
        };
        // RFC 7946 has longitude and latitude only, but GDAL and QGIS read the older `crs` member.
        let other_crs = self.crs.filter(|crs| crs.epsg != Some(4326));
        let member = other_crs.filter(|_| geometry.is_some()).map(|crs| {
            let name =
                crs.epsg.map_or(crs.definition.clone(), |code| format!("urn:ogc:def:crs:EPSG::{code}"));
            format!("\"crs\":{},", serde_json::json!({"type": "name", "properties": {"name": name}}))
        });
        let geometry =
            geometry.map_or("NULL".into(), |name| format!("ST_AsGeoJSON({})", right_handed(&column(name))));
        let query = format!(
            "SELECT to_json({{'type': 'Feature', 'properties': {properties},\n  'geometry': {geometry}}})\nFROM (\n{}\n) AS result",
            self.query
        );
        let prefix = quote::text(&format!(
            "{{\"type\":\"FeatureCollection\",{}\"features\":[\n",
            member.unwrap_or_default()
        ));
        let options = r"FORMAT csv, HEADER false, QUOTE '', ESCAPE '', NEW_LINE E',\n', SUFFIX E'\n]}\n'";
        (query, format!("{options},\n  PREFIX ({prefix})"))
    }

    /// DuckDB cannot say that edges are spherical, so here it writes WKB, and is given GeoParquet's metadata.
    fn spherical_parquet(&self) -> (String, String) {
        let geometries = self.columns.into_iter().flatten().filter(|(_, ty)| *ty == Type::Geometry);
        let about = geometries.map(|(name, _)| {
            let edges = if self.spherical.contains(name) { "spherical" } else { "planar" };
            (name.clone(), serde_json::json!({ "encoding": "WKB", "geometry_types": [], "edges": edges }))
        });
        let columns: serde_json::Map<_, _> = about.collect();
        let geo = serde_json::json!({ "version": "1.1.0", "primary_column": self.main_geometry(), "columns": columns });
        let query =
            self.select(
                |column, ty| {
                    if *ty == Type::Geometry { format!("ST_AsWKB({column})") } else { column.into() }
                },
            );
        (query, format!("FORMAT parquet, KV_METADATA {{geo: {}}}", quote::text(&geo.to_string())))
    }

    fn parquet(&self) -> (String, String) {
        let query = self.select(|column, ty| match (ty, self.crs) {
            (Type::Geometry, Some(Crs { epsg: Some(code), .. })) => {
                format!("ST_SetCRS({column}, 'EPSG:{code}')")
            }
            (Type::Geometry, Some(_)) => format!("ST_SetCRS({column}, getvariable('projjson'))"),
            _ => column.into(),
        });
        (query, "FORMAT parquet, GEOPARQUET_VERSION 'BOTH'".into())
    }

    fn through_gdal(&self, driver: &str, layer_options: &[String]) -> (String, String) {
        let query = self.select_named(|name, column, ty| self.gdal_value(name, column, ty));
        let mut options = format!("FORMAT gdal, DRIVER '{driver}', LAYER_NAME {}", quote::text(self.layer));
        options.extend(self.crs.map(|crs| format!(", SRS {}", quote::text(&crs.definition))));
        let mut layer_options = layer_options.to_vec();
        if self.format == Format::GeoPackage {
            match self.main_geometry() {
                Some(name) => layer_options.push(format!("GEOMETRY_NAME={name}")),
                None if self.columns.is_some() => {
                    layer_options.extend(["SPATIAL_INDEX=NO".into(), format!("GEOMETRY_NAME={NO_GEOMETRY}")])
                }
                None => {}
            }
        }
        if !layer_options.is_empty() {
            let quoted: Vec<_> = layer_options.iter().map(|option| quote::text(option)).collect();
            options += &format!(", LAYER_CREATION_OPTIONS ({})", quoted.join(", "));
        }
        (query, options)
    }

    /// A name for the GeoPackage's own row numbers that no column has.
    fn key_column(&self) -> String {
        let Some(columns) = self.columns else { return "gpkg_fid".into() };
        let mut names = std::iter::once("fid".to_owned()).chain((1..).map(|number| format!("fid_{number}")));
        names
            .find(|name| !columns.iter().any(|(taken, _)| same_name(taken, name)))
            .expect("the names never end")
    }

    fn gdal_value(&self, name: &str, column: &str, ty: &Type) -> String {
        let refused_if = |condition: String, value: &str, why: &str| {
            let [before, after] = [format!("column `{name}` holds `"), format!("`, which {why}")]
                .map(|text| quote::text(&text));
            format!("CASE WHEN {condition} THEN error(concat({before}, {column}, {after})) ELSE {value} END")
        };
        let is_flatgeobuf = self.format == Format::FlatGeobuf;
        match ty {
            Type::Geometry if self.main_geometry() != Some(name) => format!("ST_AsText({column})"),
            // Written as it is, an empty geometry makes the whole file unreadable.
            Type::Geometry if is_flatgeobuf => {
                format!("CASE WHEN NOT ST_IsEmpty({column}) THEN {column} END")
            }
            // GDAL is handed dates before 1970 wrongly, and drops microseconds.
            Type::Date if is_flatgeobuf => format!("{column}::timestamp"),
            Type::Timestamp if is_flatgeobuf => {
                let why = "is finer than the milliseconds that FlatGeobuf holds; cast it to text";
                refused_if(format!("microsecond({column}) % 1000 <> 0"), column, why)
            }
            Type::Date => format!("{column}::text"),
            Type::Timestamp => {
                format!("regexp_replace(strftime({column}, '%Y-%m-%dT%H:%M:%S.%fZ'), '000Z$', 'Z')")
            }
            Type::Decimal { precision: 16.., .. } => {
                let why = "has more digits than this format's numbers; cast it to text or float";
                let changes = format!("try_cast({column}::float8::text AS {ty}) IS DISTINCT FROM {column}");
                refused_if(changes, &format!("{column}::float8"), why)
            }
            Type::Decimal { .. } => format!("{column}::float8"),
            Type::Text => refused_if(
                format!("contains({column}, chr(0))"),
                column,
                "has a NUL character, at which GDAL would cut it",
            ),
            Type::Json | Type::List(_) => json_text(column, ty),
            Type::Other(other) if !matches!(other.to_lowercase().as_str(), "blob" | "bytea") => {
                format!("{column}::text")
            }
            _ => column.into(),
        }
    }
}

/// Outer rings anticlockwise and holes clockwise. Normalising gives just the opposite.
fn right_handed(geometry: &str) -> String {
    format!(
        "CASE WHEN ST_Dimension({geometry}) = 2 AND ST_GeometryType({geometry}) <> 'GEOMETRYCOLLECTION' \
             THEN ST_Reverse(ST_Normalize({geometry})) ELSE {geometry} END"
    )
}

fn json_value(value: &str, ty: &Type) -> String {
    match ty {
        Type::Float => format!("CASE WHEN isfinite({value}) THEN {value} END"),
        Type::Timestamp => format!("replace({value}::text, ' ', 'T')"),
        Type::Geometry => format!("ST_AsText({value})"),
        Type::Json => {
            // Marks every string and every bare NaN or Infinity, then unmarks the strings.
            let marked = format!(
                r#"regexp_replace({value}, '("(?:[^"\\]|\\.)*")|NaN|-?Infinity', '\1' || chr(1), 'g')"#
            );
            let finite = format!(r#"replace(replace({marked}, '"' || chr(1), '"'), chr(1), 'null')::json"#);
            format!("CASE WHEN regexp_matches({value}, 'NaN|Infinity') THEN {finite} ELSE {value} END")
        }
        Type::List(element) => match json_value("item", element) {
            same if same == "item" => value.into(),
            changed => format!("list_transform({value}, lambda item: {changed})"),
        },
        _ => value.into(),
    }
}

fn json_text(value: &str, ty: &Type) -> String {
    format!("json(to_json({}))::text", json_value(value, ty))
}

fn spreadsheet_value(value: &str, ty: &Type) -> String {
    match ty {
        Type::Text => FILES.print(&defused(value, format!("NOT regexp_full_match({value}, '{HARMLESS}')"))),
        Type::Geometry => format!("ST_AsText({value})"),
        Type::Json | Type::List(_) => json_text(value, ty),
        _ => value.into(),
    }
}
