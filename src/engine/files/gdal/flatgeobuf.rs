//! FlatGeobuf, and enough of its header to tell its CRS and which files are alike.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::gather::SmallFile;
use super::{Layer, RecordedCrs};
use crate::catalog::Format;
use crate::engine::files::problem::Result;
use crate::engine::files::settings::ReadSettings;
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
const CRS_AUTHORITY: usize = 0;
const CRS_WKT: usize = 4;
/// The last is a code that is not a number.
const CRS_TEXTS: [usize; 3] = [CRS_AUTHORITY, CRS_WKT, 5];

pub fn flatgeobuf(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    Layer::chosen(path, DRIVER, examiner)?.tried(examiner)
}

pub(super) fn recorded_crs(path: &Path) -> Option<RecordedCrs> {
    // The format's mark, and then the header's length.
    let (mut file, mut start, mut bytes) = (File::open(path).ok()?, [0; 12], Vec::new());
    file.read_exact(&mut start).ok()?;
    file.take(u32::from_le_bytes(*start.last_chunk()?).into()).read_to_end(&mut bytes).ok()?;
    let crs = Table { bytes: &bytes, at: follow(&bytes, 0)? }.table(CRS)?;
    let (authority, code) =
        (crs.text(CRS_AUTHORITY).unwrap_or("EPSG"), crs.scalar(CRS_CODE).map_or(0, i32::from_le_bytes));
    Some(RecordedCrs { definition: crs.text(CRS_WKT)?.into(), code: format!("{authority}:{code}") })
}

pub fn small(path: &Path, settings: &ReadSettings) -> Option<SmallFile> {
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
