//! dBASE files, which hold the attributes of shapefiles and of MapInfo's tables.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::Path;

/// The size of the header's first part, and of each field's entry after it.
const ENTRY_BYTES: usize = 32;
const KIND_AT: usize = 11;

/// The code pages that the language byte stands for.
const LANGUAGES: &[(u16, &[u8])] = &[
    (437, &[0x01, 0x09, 0x0b, 0x0d, 0x0f, 0x11, 0x15, 0x18, 0x19, 0x1b]),
    (620, &[0x69]),
    (737, &[0x6a, 0x86]),
    (850, &[0x02, 0x0a, 0x0e, 0x10, 0x12, 0x14, 0x16, 0x1a, 0x1d, 0x25, 0x37]),
    (852, &[0x1f, 0x22, 0x23, 0x40, 0x64, 0x87]),
    (857, &[0x6b, 0x88]),
    (860, &[0x24]),
    (861, &[0x67]),
    (863, &[0x1c, 0x6c]),
    (865, &[0x08, 0x17, 0x66]),
    (866, &[0x26, 0x65]),
    (874, &[0x50, 0x7c]),
    (895, &[0x68]),
    (932, &[0x13, 0x7b]),
    (936, &[0x4d, 0x7a]),
    (949, &[0x4e, 0x79]),
    (950, &[0x4f, 0x78]),
    (1250, &[0xc8]),
    (1251, &[0xc9]),
    (1252, &[0x03, 0x57, 0x58, 0x59]),
    (1253, &[0xcb]),
    (1254, &[0xca]),
    (1255, &[0x7d]),
    (1256, &[0x7e]),
    (1257, &[0xcc]),
    (10000, &[0x04]),
    (10006, &[0x98]),
    (10007, &[0x96]),
    (10029, &[0x97]),
];

pub fn code_page(language: u8) -> Option<u16> {
    LANGUAGES.iter().find(|(_, languages)| languages.contains(&language)).map(|&(page, _)| page)
}

pub struct Field {
    pub name: Vec<u8>,
    /// `C` for text, `N` or `F` for numbers, `D` for dates and `L` for truth values.
    pub kind: u8,
    /// Within a row.
    pub place: Range<usize>,
    pub decimals: u8,
}

pub struct Table {
    pub fields: Vec<Field>,
    pub language: u8,
    /// Deleted ones included.
    pub records: u32,
    row: Vec<u8>,
    input: BufReader<File>,
}

impl Table {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut input, mut start) = (BufReader::with_capacity(1 << 16, File::open(path)?), [0; ENTRY_BYTES]);
        input.read_exact(&mut start)?;
        let length = |at: usize| usize::from(u16::from_le_bytes([start[at], start[at + 1]]));
        let (mut entries, row) = (vec![0; length(8).saturating_sub(ENTRY_BYTES)], vec![0; length(10).max(1)]);
        input.read_exact(&mut entries)?;
        let (mut fields, mut end) = (Vec::new(), 1);
        for entry in entries.chunks_exact(ENTRY_BYTES).take_while(|entry| entry[0] != b'\r') {
            let name =
                entry[..KIND_AT].split(|&byte| byte == 0).next().unwrap_or_default().trim_ascii_end().into();
            let place = end..end + usize::from(entry[16]);
            end = place.end;
            fields.push(Field { name, kind: entry[KIND_AT], place, decimals: entry[17] });
        }
        if end > row.len() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let records = u32::from_le_bytes([start[4], start[5], start[6], start[7]]);
        Ok(Self { fields, language: start[29], records, row, input })
    }

    /// Visits the rows that are not deleted, and counts them.
    pub fn each_row(&mut self, mut visit: impl FnMut(&[Field], &[u8])) -> io::Result<u32> {
        let mut rows = 0;
        for _ in 0..self.records {
            self.input.read_exact(&mut self.row)?;
            if self.row.len() > 1 && self.row.iter().all(|&byte| byte == 0) {
                return Err(io::ErrorKind::InvalidData.into());
            }
            if self.row[0] != b'*' {
                rows += 1;
                visit(&self.fields, &self.row);
            }
        }
        Ok(rows)
    }
}

/// Copies a file, declaring the fields at these positions to be text. Their values already are.
pub fn copy_with_text_fields(
    from: &Path,
    to: &Path,
    positions: impl Iterator<Item = usize>,
) -> io::Result<()> {
    use io::{Seek, Write};
    let mut copy = File::create(to)?;
    io::copy(&mut File::open(from)?, &mut copy)?;
    for position in positions {
        copy.seek(io::SeekFrom::Start((ENTRY_BYTES * (position + 1) + KIND_AT) as u64))?;
        copy.write_all(b"C")?;
    }
    Ok(())
}
