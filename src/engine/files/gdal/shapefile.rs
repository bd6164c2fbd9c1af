//! Shapefiles: whether all their parts are there and whole, and what GDAL would misread in them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use super::dbase::{self, Field};
use super::gather::SmallFile;
use super::{Header, Layer, link, rework};
use crate::catalog::{Format, GdalLayer};
use crate::engine::files::charset::Charset;
use crate::engine::files::listing::{companion, required_companion, starts_with};
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::settings::ReadSettings;
use crate::engine::files::{Examined, Examiner};

/// How a `.shp` starts.
const FILE_CODE: [u8; 4] = 9994u32.to_be_bytes();
/// Of a `.shp` and of a `.shx`.
const HEADER_BYTES: usize = 100;
/// GDAL takes a wider field of whole numbers for floats, unless it is asked to look at them.
const WIDEST_INTEGER: usize = 18;

/// What the rows of a `.dbf` hold.
#[derive(Default)]
struct Attributes {
    rows: u32,
    has_foreign_text: bool,
    is_not_utf8: bool,
    /// Some byte is one of those in which Windows-1252 differs from Latin-1.
    is_not_latin1: bool,
    has_early_dates: bool,
    /// The fields of whole numbers that hold something else, such as an id beyond 64 bits.
    misfits: BTreeSet<usize>,
    /// The fields of whole numbers that need 64 bits.
    beyond_32_bits: BTreeSet<usize>,
}

/// A shapefile whose parts are whole.
struct Checked {
    shx: PathBuf,
    dbf: PathBuf,
    fields: Vec<Field>,
    attributes: Attributes,
    has_deleted_rows: bool,
    header: Header,
    options: Vec<String>,
    /// As [`Layer::charset`].
    charset: Option<Charset>,
}

pub fn shapefile(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let checked = Checked::of(path, examiner.settings)?;
    let is_misread = checked.attributes.has_early_dates || checked.header.kind.as_deref() == Some("patches");
    let layer = checked.open(path, examiner)?;
    match is_misread || layer.charset.is_some() || !layer.untyped.is_empty() {
        true => rework::copy(layer, examiner),
        false => Ok(layer.unchanged()),
    }
}

pub(super) fn layer(path: &Path, examiner: &mut Examiner) -> Result<Layer> {
    Checked::of(path, examiner.settings)?.open(path, examiner)
}

pub fn small(path: &Path, settings: &ReadSettings) -> Option<SmallFile> {
    let Checked { fields, attributes, has_deleted_rows, header, options, charset, .. } =
        Checked::of(path, settings).ok()?;
    // Then GDAL chooses types by the values, even those of deleted rows.
    let is_adjusted = fields.iter().any(is_wide);
    if !starts_with(path, &FILE_CODE) || !attributes.misfits.is_empty() || is_adjusted && has_deleted_rows {
        return None;
    }
    // Writers fit the width of text to each file's rows.
    let width = |field: &Field| (field.kind != b'C').then_some((field.place.len(), field.decimals));
    let types: Vec<_> = fields.iter().map(|field| (field.kind, width(field))).collect();
    let large = is_adjusted.then_some(&attributes.beyond_32_bits);
    Some(SmallFile {
        path: path.to_owned(),
        format: Format::Shapefile,
        schema: format!("{:?} {:?} {types:?} {large:?} {:?}", header.kind, header.fields, header.crs),
        layer: header.name,
        options,
        rows: header.feature_count,
        geometries: None,
        charset: attributes.has_foreign_text.then_some(charset),
    })
}

/// Links all but the `.prj` under a new name. GDAL takes longer to look up a CRS than to read a small file.
pub fn without_crs(path: &Path, name: &Path) -> Result<PathBuf> {
    link(path, &name.with_extension("shp"))?;
    for extension in ["shx", "dbf"] {
        link(&required_companion(path, extension)?, &name.with_extension(extension))?;
    }
    Ok(name.with_extension("shp"))
}

impl Checked {
    fn of(path: &Path, settings: &ReadSettings) -> Result<Self> {
        let (shx, dbf) = (required_companion(path, "shx")?, required_companion(path, "dbf")?);
        let (kind, shapes) =
            shapes(path, &shx).map_err(|_| Problem::new("its .shp or .shx file is damaged or incomplete"))?;
        let damaged = |_| Problem::new("its .dbf file is damaged or incomplete");
        let mut table = dbase::Table::open(&dbf).map_err(damaged)?;
        let attributes = Attributes::of(&mut table).map_err(damaged)?;
        if shapes != table.records {
            return Err(Problem::new(format!(
                "it has {shapes} shapes, but its .dbf file has {} rows",
                table.records
            )));
        }
        let charset = match settings.encoding {
            _ if !attributes.has_foreign_text => Charset::UTF_8,
            Some(stated) => stated,
            None => recorded_charset(companion(path, "cpg"), table.language, &attributes)?,
        };
        let is_utf8 = charset == Charset::UTF_8 && !attributes.is_not_utf8;
        let mut options = vec![format!("ENCODING={}", if is_utf8 { "UTF-8" } else { "ISO-8859-1" })];
        if table.fields.iter().any(is_wide) {
            options.push("ADJUST_TYPE=YES".into());
        }
        let name = |field: &Field| match is_utf8 {
            true => String::from_utf8_lossy(&field.name).into(),
            false => field.name.iter().map(|&byte| char::from(byte)).collect(),
        };
        let header = Header {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into(),
            feature_count: attributes.rows.into(),
            fields: table.fields.iter().map(name).collect(),
            kind: Some(kind.into()),
            recorded_crs: None,
            crs: companion(path, "prj")
                .map(fs::read)
                .transpose()?
                .map(|wkt| String::from_utf8_lossy(&wkt).into()),
        };

        let is_read_well = is_utf8 || (charset == Charset::WINDOWS_1252 && !attributes.is_not_latin1);
        let (charset, has_deleted_rows) =
            ((!is_read_well).then_some(charset), attributes.rows < table.records);
        Ok(Self { shx, dbf, fields: table.fields, attributes, has_deleted_rows, header, options, charset })
    }

    fn open(self, path: &Path, examiner: &mut Examiner) -> Result<Layer> {
        let Self { shx, dbf, fields, attributes, header, options, charset, .. } = self;
        let mut readable = path.to_owned();
        if !attributes.misfits.is_empty() {
            let name = |part: &Path| PathBuf::from(part.file_name().unwrap_or_default());
            let folder = examiner.copies.write_folder(|folder| {
                [path, &shx].into_iter().try_for_each(|part| link(part, &folder.join(name(part))))?;
                Ok(dbase::copy_with_text_fields(
                    &dbf,
                    &folder.join(name(&dbf)),
                    attributes.misfits.iter().copied(),
                )?)
            })?;
            readable = folder.join(name(path));
        }
        let call = GdalLayer { options, ..GdalLayer::new("ESRI Shapefile", None) };
        let mut layer = Layer::open(&readable, call, header, examiner)?;
        layer.mark_logical(fields.iter().map(|field| field.kind == b'L'));
        layer.untyped = attributes.misfits.iter().map(|field| field + 1).collect();
        Ok(Layer { charset, ..layer })
    }
}

fn recorded_charset(cpg: Option<PathBuf>, language: u8, attributes: &Attributes) -> Result<Charset> {
    let of_language = |language| {
        dbase::code_page(language).map_or(format!("dBASE language {language}"), |page| format!("cp{page}"))
    };
    let name = match (cpg, language) {
        (Some(file), _) => {
            let name =
                String::from_utf8_lossy(&fs::read(file)?).trim_start_matches('\u{feff}').trim().to_owned();
            name.strip_prefix("LDID/").and_then(|language| language.parse().ok()).map_or(name, of_language)
        }
        (None, 0) if attributes.is_not_utf8 => {
            return Err(Problem::wrong_encoding(
                "its text is not UTF-8, and it has no .cpg file to say what it is",
            ));
        }
        (None, 0) => "utf-8".into(),
        (None, language) => of_language(language),
    };
    Charset::named(&name)
        .ok_or_else(|| Problem::wrong_encoding(format!("mapc cannot decode its encoding, {name}")))
}

/// The kind of geometry and the number of shapes, if each is where the index says.
fn shapes(shp: &Path, shx: &Path) -> io::Result<(&'static str, u32)> {
    // Lengths and offsets count words of two bytes.
    let bytes = |words: &[u8]| 2 * i64::from(u32::from_be_bytes([words[0], words[1], words[2], words[3]]));
    let open = |path: &Path| -> io::Result<_> {
        let (mut input, mut header) =
            (BufReader::with_capacity(1 << 16, File::open(path)?), [0; HEADER_BYTES]);
        input.read_exact(&mut header)?;
        Ok((input, header, path.metadata()?.len() as i64))
    };
    let ((mut shapes, header, size), (mut index, index_header, _)) = (open(shp)?, open(shx)?);
    let count = (bytes(&index_header[24..]) - HEADER_BYTES as i64) / 8;
    let (mut entry, mut record, mut at) = ([0; 8], [0; 8], HEADER_BYTES as i64);
    for _ in 0..count {
        index.read_exact(&mut entry)?;
        let offset = bytes(&entry);
        shapes.seek_relative(offset - at)?;
        shapes.read_exact(&mut record)?;
        at = offset + 8;
        let is_blanked = bytes(&record[4..]) == 0 && bytes(&entry[4..]) > 0;
        if offset < HEADER_BYTES as i64 || is_blanked || offset + bytes(&record[4..]) > size {
            return Err(io::ErrorKind::InvalidData.into());
        }
    }
    if size < bytes(&header[24..]) {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let kind = match header[32] {
        1 | 11 | 21 => "point",
        8 | 18 | 28 => "multipoint",
        3 | 13 | 23 => "line",
        5 | 15 | 25 => "polygon",
        31 => "patches",
        _ => "none",
    };
    Ok((kind, count as u32))
}

fn is_whole_numbers(field: &Field) -> bool {
    matches!(field.kind, b'N' | b'F') && field.decimals == 0
}

fn is_wide(field: &Field) -> bool {
    is_whole_numbers(field) && field.place.len() > WIDEST_INTEGER
}

impl Attributes {
    fn of(table: &mut dbase::Table) -> io::Result<Self> {
        let mut found = Self::default();
        table.fields.iter().for_each(|field| found.see_text(&field.name));
        found.rows = table.each_row(|fields, row| {
            found.see_text(row);
            for (position, field) in fields.iter().enumerate() {
                let value = &row[field.place.clone()];
                if field.kind == b'D' {
                    found.has_early_dates |= (&b"00010101"[..]..b"19700101").contains(&value);
                } else if is_whole_numbers(field) {
                    match integer(value) {
                        None => found.misfits.extend([position]),
                        Some(number) => {
                            found.beyond_32_bits.extend(i32::try_from(number).is_err().then_some(position))
                        }
                    }
                }
            }
        })?;
        Ok(found)
    }

    fn see_text(&mut self, text: &[u8]) {
        if !text.is_ascii() {
            self.has_foreign_text = true;
            self.is_not_utf8 |= str::from_utf8(text).is_err();
            self.is_not_latin1 |= text.iter().any(|byte| (0x80..0xa0).contains(byte));
        }
    }
}

/// The value of a field of whole numbers, where 0 stands for NULL too.
fn integer(value: &[u8]) -> Option<i64> {
    let value = value.split(|&byte| byte == 0).next().unwrap_or_default().trim_ascii();
    if matches!(value, [] | [b'*', ..]) { Some(0) } else { str::from_utf8(value).ok()?.parse().ok() }
}
