//! A sheet's cells as CSV, so that they get the header and the types that a CSV file's would.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, Xlsx, XlsxError};
use chrono::DateTime;
use quick_xml::events::Event;

use super::copies::{allowance, too_much_unpacked};
use super::delimited::{Cell, write_row};
use super::problem::{Problem, Result};
use super::relation::choose;
use super::{Examiner, MAX_COLUMNS};
use crate::types::same_name;

/// From here on, a float no longer holds every whole number.
const INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
const DAY_MILLISECONDS: i64 = 86_400_000;
/// Excel's own limit.
const MAX_ROWS: u32 = 1 << 20;

type Workbook = Xlsx<BufReader<File>>;

pub fn sheet_as_csv(path: &Path, examiner: &mut Examiner) -> Result<PathBuf> {
    let mut package = Package::open(path)?;
    let mut workbook: Workbook = calamine::open_workbook(path)?;
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet {
            sheets.extend(has_cells(&mut workbook, &sheet.name)?.then_some(sheet.name));
        }
    }
    let sheet =
        choose(&sheets, examiner.settings.layer.as_deref(), String::clone, |own, name| same_name(own, name))?;
    let decimal = examiner.settings.decimal.unwrap_or('.').to_string();
    let counts_from_1904 = workbook.has_1904_epoch();
    examiner.copies.write("sheet.csv", |out| {
        let mut cells = workbook.worksheet_cells_reader(sheet)?;
        let mut grid = Grid::default();
        // By column, its first formula and whether any has a result.
        let (mut long_numbers, mut formulas) = (None, BTreeMap::new());
        while let Some(cell) = cells.next_cell_with_formula()? {
            if cell.formula.is_some() {
                formulas.entry(cell.pos.1).or_insert((cell.pos, false)).1 |=
                    cell.value != DataRef::Float(0.0);
            }
            let text = match cell.value {
                DataRef::Empty if cell.formula.is_some() => return Err(uncalculated(cell.pos)),
                DataRef::Empty => continue,
                DataRef::Float(number) if number.abs() >= INEXACT => {
                    if long_numbers.is_none() {
                        long_numbers = Some(package.long_numbers(sheet)?);
                    }
                    let written = long_numbers.as_mut().and_then(VecDeque::pop_front);
                    let is_whole =
                        |text: &String| !text.contains(['.', 'e', 'E']) && text.parse() == Ok(number);
                    written
                        .filter(is_whole)
                        .unwrap_or(format!("{number:e}").replace('e', "e+").replace('.', &decimal))
                }
                DataRef::Float(number) => number.to_string().replace('.', &decimal),
                DataRef::Int(number) => number.to_string(),
                DataRef::Bool(truth) => truth.to_string(),
                DataRef::SharedString(text) => text.to_owned(),
                DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
                DataRef::DateTime(time) => time_text(time, counts_from_1904),
                DataRef::Error(error) => error.to_string(),
            };
            grid.set(cell.pos, text)?;
        }
        // Some libraries store 0 for every formula, and ask Excel to work them out on opening.
        match formulas.into_values().find(|(_, has_results)| !has_results) {
            Some((place, _)) if package.awaits_calculation()? => Err(uncalculated(place)),
            _ => Ok(grid.write(out)?),
        }
    })
}

/// A new workbook comes with spare sheets.
fn has_cells(workbook: &mut Workbook, sheet: &str) -> Result<bool> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    while let Some(cell) = cells.next_cell_with_formula()? {
        if cell.value != DataRef::Empty || cell.formula.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn uncalculated((row, column): (u32, u32)) -> Problem {
    Problem::new(format!("the formula in row {}, column {} has no stored result", row + 1, column + 1))
        .help("open the workbook in a spreadsheet program, recalculate it and save it")
}

/// A date or a timestamp in ISO form; a time of day or a duration as `30:00:00`.
fn time_text(time: ExcelDateTime, counts_from_1904: bool) -> String {
    let days = time.as_f64();
    let milliseconds = (days * DAY_MILLISECONDS as f64).round() as i64;
    if time.is_duration() || (0.0..1.0).contains(&days) {
        let (sign, span) = (if days < 0.0 { "-" } else { "" }, milliseconds.unsigned_abs());
        let clock = format!(
            "{sign}{:02}:{:02}:{:02}.{:03}",
            span / 3_600_000,
            span / 60_000 % 60,
            span / 1000 % 60,
            span % 1000
        );
        return clock.trim_end_matches(".000").into();
    }
    // Excel counts a 29 February 1900. Other programs also write the days before 1900, below zero.
    let days_before_1970 = match counts_from_1904 {
        true => 24_107,
        false => 25_569 - i64::from((1.0..60.0).contains(&days)),
    };
    match DateTime::from_timestamp_millis(milliseconds.saturating_sub(days_before_1970 * DAY_MILLISECONDS)) {
        Some(time) => time.naive_utc().to_string().trim_end_matches(" 00:00:00").into(),
        None => days.to_string(),
    }
}

/// Cells as rows of text. Each is filled up to the longest at the end.
#[derive(Default)]
struct Grid {
    /// Without their line ends, and with how many cells they have.
    rows: Vec<(Vec<u8>, usize)>,
    cells: Vec<String>,
}

impl Grid {
    fn set(&mut self, (row, column): (u32, u32), text: String) -> Result<()> {
        if (row as usize) < self.rows.len() || row >= MAX_ROWS {
            return Err(Problem::new(format!("it is damaged: row {} is out of place", row + 1)));
        }
        if column as usize >= MAX_COLUMNS {
            return Err(Problem::too_wide());
        }
        while self.rows.len() < row as usize {
            self.end_row()?;
        }
        self.cells.resize(self.cells.len().max(column as usize + 1), String::new());
        self.cells[column as usize] = text;
        Ok(())
    }

    fn end_row(&mut self) -> io::Result<()> {
        let mut line = Vec::new();
        write_row(&mut line, self.cells.iter().map(|text| Cell { text, quoted: false }))?;
        line.pop();
        self.rows.push((line, self.cells.drain(..).count()));
        Ok(())
    }

    fn write(mut self, out: &mut impl Write) -> io::Result<()> {
        self.end_row()?;
        let width = self.rows.iter().map(|(_, cells)| *cells).max().unwrap_or(0);
        self.rows.iter().try_for_each(|(line, cells)| {
            out.write_all(line)?;
            writeln!(out, "{}", ",".repeat(if *cells == 0 { 0 } else { width - cells }))
        })
    }
}

/// The workbook's XML, for the little that `calamine` does not pass on.
struct Package(zip::ZipArchive<BufReader<File>>);

impl Package {
    fn open(path: &Path) -> Result<Self> {
        let archive = zip::ZipArchive::new(BufReader::new(File::open(path)?)).map_err(|_| {
            Problem::new("it is damaged, incomplete, protected by a password, or no .xlsx workbook")
        })?;
        match archive.decompressed_size() {
            Some(bytes) if bytes > allowance(path)?.into() => Err(too_much_unpacked()),
            _ => Ok(Self(archive)),
        }
    }

    /// The attribute `wanted` of the first element in `part` whose attribute `key` is `value`.
    fn look_up(&mut self, part: &str, (key, value): (&str, &str), wanted: &str) -> Result<Option<String>> {
        let mut text = String::new();
        self.0.by_name(part).map_err(io::Error::from)?.read_to_string(&mut text)?;
        let document = super::xml::parse(&text)?;
        let element = document.descendants().find(|node| node.attribute(key) == Some(value));
        let attribute = element.and_then(|element| element.attributes().find(|own| own.name() == wanted));
        Ok(attribute.map(|attribute| attribute.value().to_owned()))
    }

    fn awaits_calculation(&mut self) -> Result<bool> {
        Ok(self.look_up("xl/workbook.xml", ("fullCalcOnLoad", "1"), "fullCalcOnLoad")?.is_some())
    }

    /// In order, the sheet's numbers that a float may round, as written. Libraries write ids in full.
    fn long_numbers(&mut self, sheet: &str) -> Result<VecDeque<String>> {
        let id = self.look_up("xl/workbook.xml", ("name", sheet), "id")?.unwrap_or_default();
        let target = self.look_up("xl/_rels/workbook.xml.rels", ("Id", &id), "Target")?.unwrap_or_default();
        let part = target.strip_prefix('/').map_or(format!("xl/{target}"), str::to_owned);
        let mut input =
            quick_xml::Reader::from_reader(BufReader::new(self.0.by_name(&part).map_err(io::Error::from)?));
        let (mut numbers, mut buffer, mut is_number, mut is_value) =
            (VecDeque::new(), Vec::new(), false, false);
        loop {
            match input.read_event_into(&mut buffer).map_err(io::Error::other)? {
                Event::Start(tag) if tag.local_name().as_ref() == "c" => {
                    is_number =
                        tag.try_get_attribute("t").ok().flatten().is_none_or(|kind| kind.value == "n");
                }
                Event::Start(tag) => is_value = tag.local_name().as_ref() == "v",
                Event::Text(text) if is_number && is_value => {
                    let text = text.trim();
                    numbers.extend(
                        text.parse()
                            .is_ok_and(|number: f64| number.abs() >= INEXACT)
                            .then(|| text.to_owned()),
                    );
                }
                Event::Eof => return Ok(numbers),
                _ => {}
            }
            buffer.clear();
        }
    }
}

impl From<XlsxError> for Problem {
    fn from(error: XlsxError) -> Self {
        Problem::new(format!("it is damaged, or no .xlsx workbook: {error}"))
    }
}
