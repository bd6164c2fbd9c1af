//! Why a file could not be described.

use std::path::Path;

use crate::catalog::{Format, Unreadable};
use crate::diagnostics::closest;
use crate::engine::duckdb;

/// Files that people are likely to try: their extensions, what they are, and what to do instead.
const UNREAD_FORMATS: [(&[&str], &str, &str); 3] = [
    (
        &["tif", "tiff", "geotiff", "cog", "jp2", "asc", "img", "nc", "hgt", "ecw"],
        "rasters",
        "turn its cells into points with `gdal_translate -of XYZ FILE cells.xyz`, and read those",
    ),
    (
        &["pbf", "osm", "o5m"],
        "OpenStreetMap extracts",
        "convert it with `ogr2ogr osm.gpkg FILE`, and read `points`, `lines` or `multipolygons` from that with `layer=`",
    ),
    (&["xls", "xlsb", "ods", "numbers"], "this kind of workbook", "save it as .xlsx or as CSV"),
];

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Debug)]
pub enum Problem {
    /// The file or its settings are at fault. The message follows "cannot read PATH: ".
    Unreadable(Unreadable),
    /// DuckDB itself is.
    Engine(duckdb::Error),
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Unreadable(Unreadable { message: message.into(), help: None, setting: None })
    }

    pub fn not_utf8(line: u64) -> Self {
        Self::wrong_encoding(format!("line {line} is not UTF-8 text"))
    }

    pub fn wrong_encoding(message: impl Into<String>) -> Self {
        Self::new(message)
            .help("name the file's encoding, such as `encoding='windows-1252'` or `encoding='utf-16'`")
            .setting("encoding")
    }

    pub fn unknown_format(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if let Some((_, kind, help)) =
            UNREAD_FORMATS.iter().find(|(known, ..)| known.contains(&extension.as_str()))
        {
            return Self::new(format!("mapc does not read {kind}"))
                .help(help.replace("FILE", &path.file_name().unwrap_or_default().to_string_lossy()));
        }
        let names: Vec<_> = Format::NAMES.iter().map(|(_, names)| names[0]).collect();
        Self::new("its name does not say what format it has")
            .help(format!("add `format=` with one of {}", names.join(", ")))
            .setting("format")
    }

    pub fn too_wide() -> Self {
        Self::new(format!("it has more than {} columns", super::MAX_COLUMNS))
    }

    /// `bytes` as text.
    pub fn utf8(bytes: &[u8]) -> Result<&str> {
        let line = |offset| 1 + bytes[..offset].iter().filter(|&&byte| byte == b'\n').count() as u64;
        str::from_utf8(bytes).map_err(|error| Self::not_utf8(line(error.valid_up_to())))
    }

    /// `layer=` is missing, or names none of `layers`.
    pub fn no_layer(wanted: Option<&str>, layers: &[&str]) -> Self {
        let Some(first) = layers.first() else { return Self::new("it has no layers") };
        let listed = layers.iter().map(|layer| format!("`{layer}`")).collect::<Vec<_>>().join(", ");
        let problem = match wanted {
            Some(wanted) => Self::new(format!("it has no layer `{wanted}`, only {listed}")),
            None => Self::new(format!("it has several layers: {listed}")),
        };
        let example = wanted.and_then(|wanted| closest(wanted, layers.iter().copied())).unwrap_or(first);
        problem.help(format!("choose one, as in `layer='{example}'`")).setting("layer")
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        self.change(|unreadable| unreadable.help = Some(help.into()))
    }

    pub fn setting(self, name: &str) -> Self {
        self.change(|unreadable| unreadable.setting = Some(name.into()))
    }

    pub fn in_file(self, name: impl std::fmt::Display) -> Self {
        self.change(|unreadable| unreadable.message = format!("cannot read {name}: {}", unreadable.message))
    }

    fn change(mut self, change: impl FnOnce(&mut Unreadable)) -> Self {
        if let Self::Unreadable(unreadable) = &mut self {
            change(unreadable);
        }
        self
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<duckdb::Error> for Problem {
    fn from(error: duckdb::Error) -> Self {
        match error {
            duckdb::Error::Statement { message, .. } => Self::new(message.lines().next().unwrap_or_default()),
            other => Self::Engine(other),
        }
    }
}
