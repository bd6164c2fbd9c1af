//! Encodes the lines that `sql::postgis::transfer` has DuckDB write as the rows of a binary `COPY`.

use std::borrow::Cow;
use std::io::BufRead;

use serde_json::Value;

use crate::engine::{Context, Error, Result};
use crate::sql::{Staging, dialect};
use crate::types::{Engine, Type};

const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const CHUNK_BYTES: usize = 128 << 10;
const NULL: i32 = -1;

struct Column {
    name: String,
    /// PostgreSQL's name and OID for the type of the value, or of a list's elements.
    scalar: String,
    oid: u32,
    dimensions: usize,
}

/// Gives the `COPY` data in chunks.
pub struct Encoder<R> {
    lines: R,
    columns: Vec<Column>,
    srid: u32,
    /// `None` once the trailer is out.
    chunk: Option<Vec<u8>>,
}

/// The type of a list's innermost elements, and how deep they lie.
pub fn unwrap_lists(ty: &Type) -> (String, usize) {
    let name = dialect(Engine::Postgis).type_name(ty);
    let scalar = name.trim_end_matches("[]");
    (scalar.split('(').next().unwrap_or(scalar).to_owned(), (name.len() - scalar.len()) / 2)
}

impl<R: BufRead> Encoder<R> {
    /// `oids` has the OID of each column's [`unwrap_lists`] type.
    pub fn new(lines: R, staging: &Staging, oids: &[u32]) -> Self {
        let column = |((name, ty), &oid): (&(String, Type), &u32)| {
            let (scalar, dimensions) = unwrap_lists(ty);
            Column { name: name.clone(), scalar, oid, dimensions }
        };
        let columns = staging.columns.iter().zip(oids).map(column).collect();
        Self { lines, columns, srid: staging.srid, chunk: Some(HEADER.to_vec()) }
    }

    fn fill(&mut self, mut out: Vec<u8>) -> Result<Vec<u8>> {
        let mut line = String::new();
        while out.len() < CHUNK_BYTES {
            line.clear();
            if self.lines.read_line(&mut line).context(|| "cannot read the rows to stage")? == 0 {
                out.extend((-1i16).to_be_bytes());
                return Ok(out);
            }
            out.extend((self.columns.len() as i16).to_be_bytes());
            for (column, field) in self.columns.iter().zip(line.trim_end_matches(['\n', '\r']).split('\t')) {
                self.field(column, field, &mut out).ok_or_else(|| {
                    let shown: String = field.chars().take(60).collect();
                    let error =
                        Error::data(format!("PostgreSQL cannot hold `{shown}` in column `{}`", column.name));
                    if column.dimensions > 1 {
                        error.help("its lists of lists must be rectangular")
                    } else {
                        error
                    }
                })?;
            }
        }
        self.chunk = Some(Vec::with_capacity(2 * CHUNK_BYTES));
        Ok(out)
    }

    fn field(&self, column: &Column, field: &str, out: &mut Vec<u8>) -> Option<()> {
        if field == r"\N" {
            out.extend(NULL.to_be_bytes());
            return Some(());
        }
        let text = unescape(field);
        sized(out, |out| match column.dimensions {
            0 => scalar(&column.scalar, &text, self.srid, out),
            _ => self.array(column, serde_json::from_str(&text).ok()?, out),
        })
    }

    fn array(&self, column: &Column, list: Value, out: &mut Vec<u8>) -> Option<()> {
        let (mut elements, mut lengths) = (vec![&list], Vec::new());
        for _ in 0..column.dimensions {
            let lists: Vec<_> = elements.iter().map(|list| list.as_array()).collect::<Option<_>>()?;
            let length = lists.first().map_or(0, |list| list.len());
            lists.iter().all(|list| list.len() == length).then(|| lengths.push(length as u32))?;
            elements = lists.into_iter().flatten().collect();
        }
        let has_nulls = elements.iter().any(|element| element.is_null());
        let bounds = lengths.iter().flat_map(|&length| [length, 1]);
        let head = [lengths.len() as u32, has_nulls.into(), column.oid].into_iter().chain(bounds);
        out.extend(head.flat_map(u32::to_be_bytes));
        for element in elements {
            match element.as_str() {
                Some(text) => sized(out, |out| scalar(&column.scalar, text, self.srid, out))?,
                None => out.extend(NULL.to_be_bytes()),
            }
        }
        Some(())
    }
}

impl<R: BufRead> Iterator for Encoder<R> {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let chunk = self.chunk.take()?;
        Some(self.fill(chunk))
    }
}

fn unescape(field: &str) -> Cow<'_, str> {
    if !field.contains('\\') {
        return field.into();
    }
    let piece = |piece: &str| piece.replace(r"\t", "\t").replace(r"\n", "\n").replace(r"\r", "\r");
    field.split(r"\\").map(piece).collect::<Vec<_>>().join(r"\").into()
}

/// Puts the length of what `write` writes before it.
fn sized(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Option<()>) -> Option<()> {
    let start = out.len() + 4;
    out.resize(start, 0);
    write(out)?;
    let length = i32::try_from(out.len() - start).ok()?;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    Some(())
}

fn scalar(ty: &str, text: &str, srid: u32, out: &mut Vec<u8>) -> Option<()> {
    match (ty, text) {
        ("boolean", _) => out.push((text == "true").into()),
        ("date", "infinity") => out.extend(i32::MAX.to_be_bytes()),
        ("date", "-infinity") => out.extend(i32::MIN.to_be_bytes()),
        ("date", _) => out.extend(text.parse::<i32>().ok()?.to_be_bytes()),
        ("timestamp" | "timestamptz", "infinity") => out.extend(i64::MAX.to_be_bytes()),
        ("timestamp" | "timestamptz", "-infinity") => out.extend(i64::MIN.to_be_bytes()),
        ("bigint" | "timestamp" | "timestamptz" | "time", _) => {
            out.extend(text.parse::<i64>().ok()?.to_be_bytes())
        }
        ("float8", _) => out.extend(text.parse::<f64>().ok()?.to_be_bytes()),
        ("decimal", _) => numeric(text, out)?,
        ("interval", _) => {
            let mut parts = text.split(' ');
            out.extend(parts.next()?.parse::<i64>().ok()?.to_be_bytes());
            for days_or_months in parts {
                out.extend(days_or_months.parse::<i32>().ok()?.to_be_bytes());
            }
        }
        ("uuid", _) => hex(&text.replace('-', ""), out)?,
        ("bytea", _) => hex(text, out)?,
        ("geometry", _) => {
            // WKB's byte order and type, then what makes it PostGIS's EWKB: a flag and the SRID.
            let (head, rest) = text.split_at_checked(10)?;
            let start = out.len();
            hex(head, out)?;
            let is_little_endian = out[start] == 1;
            out[start + if is_little_endian { 4 } else { 1 }] |= 0x20;
            out.extend(if is_little_endian { srid.to_le_bytes() } else { srid.to_be_bytes() });
            hex(rest, out)?;
        }
        ("jsonb", _) => out.extend([b"\x01", text.as_bytes()].concat()),
        _ => out.extend_from_slice(text.as_bytes()),
    }
    Some(())
}

fn hex(text: &str, out: &mut Vec<u8>) -> Option<()> {
    for pair in text.as_bytes().as_chunks::<2>().0 {
        let digit = |byte: u8| char::from(byte).to_digit(16);
        out.push((digit(pair[0])? << 4 | digit(pair[1])?) as u8);
    }
    Some(())
}

/// Digits in base 10,000, after their count, the first one's weight, the sign and the scale.
fn numeric(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let (sign, digits) = text.strip_prefix('-').map_or((0, text), |digits| (0x4000, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (before, after) = (whole.len().div_ceil(4), fraction.len().div_ceil(4));
    let padded = format!("{whole:0>0$}{fraction:0<1$}", before * 4, after * 4);
    let head = [(before + after) as i16, before as i16 - 1, sign, fraction.len() as i16];
    out.extend(head.into_iter().flat_map(i16::to_be_bytes));
    for start in (0..padded.len()).step_by(4) {
        out.extend(padded.get(start..start + 4)?.parse::<i16>().ok()?.to_be_bytes());
    }
    Some(())
}
