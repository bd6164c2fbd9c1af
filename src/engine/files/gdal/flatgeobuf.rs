//! FlatGeobuf, and enough of its header to tell which files are alike.

use std::path::Path;

use super::Layer;
use super::gather::SmallFile;
use crate::catalog::Format;
use crate::engine::files::problem::Result;
use crate::engine::files::settings::Settings;
use crate::engine::files::{Examined, Examiner};

pub const DRIVER: &str = "FlatGeobuf";

// The places of fields in the tables of the format's schema.
const NAME: usize = 0;
const GEOMETRY_TYPE: usize = 2;
const COLUMNS: usize = 7;
const FEATURE_COUNT: usize = 8;
const CRS: usize = 10;
const COLUMN_TYPE: usize = 1;
const CRS_CODE: usize = 1;
/// The authority, the WKT, and a code that is not a number.
const CRS_TEXTS: [usize; 3] = [0, 4, 5];

pub fn flatgeobuf(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    Layer::chosen(path, DRIVER, examiner)?.tried(examiner)
}

pub fn small(path: &Path, settings: &Settings) -> Option<SmallFile> {
    let content = std::fs::read(path).ok()?;
    let (length, rest) = content.strip_prefix(b"fgb\x03fgb")?.get(1..)?.split_first_chunk()?;
    let (bytes, features) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    let header = Table { bytes, at: follow(bytes, 0)? };
    let layer = header.text(NAME).unwrap_or("unknown");
    let rows = header.scalar(FEATURE_COUNT).map_or(0, i64::from_le_bytes);
    // A writer that streams states no count.
    if rows < 0 || rows == 0 && !features.is_empty() || !settings.allows_layer(layer) {
        return None;
    }
    let kind = match header.scalar(GEOMETRY_TYPE) {
        // Lines and polygons are one kind with their multi-geometries.
        Some([multi @ (5 | 6)]) => Some([multi - 3]),
        kind => kind,
    };
    let columns = header.tables(COLUMNS)?;
    let columns: Vec<_> = columns.iter().map(|it| (it.text(NAME), it.scalar::<1>(COLUMN_TYPE))).collect();
    let crs = header.table(CRS).map(|crs| (crs.scalar::<4>(CRS_CODE), CRS_TEXTS.map(|text| crs.text(text))));
    Some(SmallFile {
        path: path.to_owned(),
        format: Format::FlatGeobuf,
        layer: layer.into(),
        options: Vec::new(),
        rows,
        geometries: None,
        schema: format!("{kind:?} {columns:?} {crs:?}"),
        charset: None,
    })
}

/// A table of FlatBuffers, at a place in its buffer.
struct Table<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Table<'a> {
    /// Where a field's value is, if it has one.
    fn place(&self, field: usize) -> Option<usize> {
        let back = i32::from_le_bytes(read(self.bytes, self.at)?);
        let directory = self.at.checked_add_signed(-(back as isize))?;
        let entry = |at: usize| Some(usize::from(u16::from_le_bytes(read(self.bytes, directory + at)?)));
        let (size, own) = (entry(0)?, 4 + 2 * field);
        entry(own).filter(|&offset| own < size && offset > 0).map(|offset| self.at + offset)
    }

    fn scalar<const N: usize>(&self, field: usize) -> Option<[u8; N]> {
        read(self.bytes, self.place(field)?)
    }

    fn table(&self, field: usize) -> Option<Self> {
        Some(Self { bytes: self.bytes, at: follow(self.bytes, self.place(field)?)? })
    }

    /// Where a vector's items begin, and how many they are.
    fn vector(&self, field: usize) -> Option<(usize, usize)> {
        let at = follow(self.bytes, self.place(field)?)?;
        Some((at + 4, u32::from_le_bytes(read(self.bytes, at)?) as usize))
    }

    fn text(&self, field: usize) -> Option<&'a str> {
        let (at, length) = self.vector(field)?;
        str::from_utf8(self.bytes.get(at..)?.get(..length)?).ok()
    }

    fn tables(&self, field: usize) -> Option<Vec<Self>> {
        let (at, count) = self.vector(field).unwrap_or_default();
        let item = |index: usize| Some(Self { bytes: self.bytes, at: follow(self.bytes, at + 4 * index)? });
        (0..count).map(item).collect()
    }
}

fn read<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

/// Where the offset at this place leads.
fn follow(bytes: &[u8], at: usize) -> Option<usize> {
    at.checked_add(u32::from_le_bytes(read(bytes, at)?) as usize)
}
