//! Describes CSV and its kin from every row, so that DuckDB has nothing left to guess.

mod layout;
mod rows;

pub use rows::{Cell, write_row};

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use super::problem::{Problem, Result};
use super::settings::{Header, ReadSettings};
use super::values::{Evidence, is_number};
use super::{Examined, Examiner, FoundColumn, MAX_COLUMNS, unique_name};
use crate::catalog::{DelimitedLayout, Format, Reader};
use rows::{Dialect, Fault, MAX_ROW_BYTES, Row, Rows};

const SAMPLE_BYTES: u64 = 1 << 20;
const TOTAL_WORDS: [&str; 8] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"];

/// Where the table is in a file.
struct Table<'a> {
    path: &'a Path,
    settings: &'a ReadSettings,
    dialect: Dialect,
    header: Option<Row>,
    /// The line on which the header, or else the first row, starts.
    first_line: u64,
    width: usize,
}

/// What one pass over the rows finds.
#[derive(Default)]
struct Survey {
    columns: Vec<Evidence>,
    rows: u64,
    skip: u64,
    has_blank_rows: bool,
    is_irregular: bool,
    longest: usize,
    first_row: Option<Row>,
    last_row: Row,
}

pub fn examine(path: &Path, format: Format, examiner: &mut Examiner) -> Result<Examined> {
    let settings = examiner.settings;
    let mut start = Vec::new();
    File::open(path)?.take(SAMPLE_BYTES).read_to_end(&mut start)?;
    let candidates: &[u8] = if format == Format::Xyz { b",; " } else { b",|;\t" };
    let delimiter = match (settings.delimiter.or(layout::announced_delimiter(&start)), format) {
        (_, Format::Xlsx) => b',',
        (Some(delimiter), _) => delimiter,
        (None, Format::Tsv) => {
            layout::delimiter(&start, b"\t").or(layout::delimiter(&start, candidates)).unwrap_or(b'\t')
        }
        (None, _) => layout::delimiter(&start, candidates).unwrap_or(b','),
    };
    let attempt = |quotes| {
        let table = Table::find(path, &start, Dialect { delimiter, quotes }, format, settings)?;
        table.survey(format).map(|survey| (table, survey))
    };
    // Tab-separated text often has no quoting, so that `"` may stand anywhere.
    let (table, survey) = match attempt(true) {
        Err(Problem::Unreadable(fault)) if delimiter == b'\t' && fault.message.contains("quote") => {
            attempt(false)
        }
        found => found,
    }?;
    table.refuse_stray_rows(&survey)?;
    table.finish(survey, format, examiner)
}

impl<'a> Table<'a> {
    fn find(
        path: &'a Path,
        start: &[u8],
        dialect: Dialect,
        format: Format,
        settings: &'a ReadSettings,
    ) -> Result<Self> {
        let first_line = match settings.header {
            Some(Header::OnLine(line)) => line,
            Some(_) => 1 + u64::from(layout::announced_delimiter(start).is_some()),
            None => {
                let mut sample = layout::sample(start, dialect);
                sample.drain(..sample.len().min(usize::from(layout::announced_delimiter(start).is_some())));
                layout::header(&sample).map_or(1, |index| sample[index].line)
            }
        };
        let mut table = Self { path, settings, dialect, header: None, first_line, width: 0 };
        let (mut rows, mut first) = (table.open()?, Row::default());
        while first.line < first_line || first.is_blank() {
            if !rows.read(&mut first)? {
                return Err(Problem::new("it is empty, or ends before its header"));
            }
        }
        if first.extent() > MAX_COLUMNS {
            return Err(Problem::too_wide());
        }
        let only_numbers = first.filled().all(|(_, text)| is_number(text));
        if only_numbers && settings.header.is_none() && format != Format::Xyz {
            return Err(Problem::new(format!(
                "line {} holds numbers, where column names are expected",
                first.line
            ))
            .help("add `header=false` if the file has no header, or `header=true` if these are the names"));
        }
        let has_header = settings.header != Some(Header::Absent) && !(format == Format::Xyz && only_numbers);
        (table.first_line, table.width) = (first.line, first.width());
        table.header = has_header.then_some(first);
        Ok(table)
    }

    fn open(&self) -> Result<Rows<BufReader<File>>> {
        Ok(Rows::new(BufReader::with_capacity(1 << 16, File::open(self.path)?), self.dialect))
    }

    /// Visits the rows below the header and above the footer. Returns the lines that come before
    /// them, and whether DuckDB would read the file differently.
    fn each_row(&self, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<(u64, bool)> {
        let (mut rows, mut row) = (self.open()?, Row::default());
        let (mut skip, mut rows_above) = (0, 0);
        let footer = self.settings.footer.unwrap_or(0);
        let mut held_back = std::collections::VecDeque::new();
        while rows.read(&mut row)? {
            if row.line < self.first_line + u64::from(self.header.is_some()) {
                (skip, rows_above) = (rows.lines, rows_above + 1);
            } else if footer == 0 {
                visit(&row)?;
            } else if !row.is_blank() {
                held_back.push_back(row.clone());
                if held_back.len() > footer {
                    visit(&held_back.pop_front().expect("not empty"))?;
                }
            }
        }
        Ok((skip, rows.is_irregular || skip != rows_above || footer > 0))
    }

    fn survey(&self, format: Format) -> Result<Survey> {
        let mut survey = Survey { columns: vec![Evidence::default(); self.width], ..Survey::default() };
        let named_width = self.header.as_ref().map_or(self.width, Row::extent);
        let always_quoted = self.is_always_quoted();
        let (skip, is_irregular) = self.each_row(|row| {
            survey.longest = survey.longest.max(row.bytes());
            if row.is_blank() {
                let is_empty_line = row.width() == 1 && row.bytes() == 1 && self.width > 1;
                survey.has_blank_rows |= !is_empty_line;
                survey.is_irregular |=
                    !is_empty_line && (row.width() != self.width || row.bytes() != row.width());
                survey.is_irregular |= !always_quoted && row.cells().any(|cell| cell.quoted);
                return Ok(());
            }
            if row.width() != self.width {
                if row.width() < named_width || row.extent() > self.width {
                    return Err(self.ragged(row));
                }
                survey.is_irregular = true;
            }
            for (evidence, cell) in survey.columns.iter_mut().zip(row.cells()) {
                evidence.see_cell(cell.text, cell.quoted && !always_quoted);
                if format == Format::Xlsx {
                    evidence.keep_spelling(cell.text);
                }
            }
            survey.rows += 1;
            survey.first_row.get_or_insert_with(|| row.clone());
            if row.filled().next().is_some_and(|(_, text)| is_total_word(text)) {
                survey.last_row = row.clone();
            } else {
                survey.last_row.line = 0;
            }
            Ok(())
        })?;
        Ok(Survey { skip, is_irregular: survey.is_irregular || is_irregular, ..survey })
    }

    fn is_always_quoted(&self) -> bool {
        self.header.as_ref().is_some_and(|header| header.cells().all(|cell| cell.quoted))
    }

    fn ragged(&self, row: &Row) -> Problem {
        let cells = |count| if count == 1 { "1 cell".into() } else { format!("{count} cells") };
        let (line, first) = (row.line, self.first_line);
        Problem::new(format!("line {line} has {}, but line {first} has {}", cells(row.width()), cells(self.width))).help(format!(
            "put quotes around values that hold `{}`; or say where the table is, with `header=LINE` or `footer=ROWS`",
            char::from(self.dialect.delimiter).escape_default()
        ))
    }

    /// Totals, units and second headers would pass for data, and make text of whole columns.
    fn refuse_stray_rows(&self, survey: &Survey) -> Result<()> {
        let last = &survey.last_row;
        if last.line > 0 && survey.rows > 1 && self.settings.footer.is_none() {
            let mut rest = last.filled().skip(1).peekable();
            if rest.peek().is_some() && rest.all(|(_, text)| is_number(text)) {
                return Err(Problem::new(format!("line {} looks like a row of totals", last.line))
                    .help("add `footer=1` to leave it out, or `footer=0` to read it as data"));
            }
        }
        let (Some(header), Some(first), None) = (&self.header, &survey.first_row, self.settings.header)
        else {
            return Ok(());
        };
        let is_placeholder =
            |text: &str| ["na", "n/a", "null", "none", "nan", "-"].contains(&text.to_lowercase().as_str());
        let labels =
            first.filled().filter(|&(position, _)| survey.columns[position].has_only_first_as_text());
        let labels: Vec<_> = labels.map(|(_, text)| text).collect();
        let is_label_row = labels.len() > 1
            && !labels.iter().all(|text| is_placeholder(text))
            && !first.filled().any(|(_, text)| is_number(text));
        let unnamed = header
            .cells()
            .zip(&survey.columns)
            .filter(|(name, values)| name.text.is_empty() && values.has_values());
        if (is_label_row && survey.rows > 2) || unnamed.count() * 2 > self.width {
            let (upper, lower) = (header.line, first.line);
            return Err(Problem::new(format!("the header seems to take two rows, on lines {upper} and {lower}")).help(format!(
                "delete a row of units; or add `header={lower}` to take the names from there, or `header={upper}` to read it as data"
            )));
        }
        Ok(())
    }

    fn finish(&self, survey: Survey, format: Format, examiner: &mut Examiner) -> Result<Examined> {
        let (mut columns, mut unused) = (Vec::<FoundColumn>::new(), Vec::new());
        let headings: Vec<_> = self.header.iter().flat_map(Row::cells).collect();
        for (position, evidence) in survey.columns.into_iter().enumerate() {
            let heading =
                headings.get(position).map(|cell| cell.text.split_whitespace().collect::<Vec<_>>().join(" "));
            let name = match heading.filter(|heading| !heading.is_empty()) {
                None if self.header.is_some() && !evidence.has_values() => {
                    unused.push(position);
                    continue;
                }
                heading => heading.unwrap_or(format!("field_{}", position + 1)),
            };
            if columns.len() == MAX_COLUMNS {
                return Err(Problem::too_wide());
            }
            let name = unique_name(&name, columns.iter().map(|column| column.stored.name.as_str()));
            columns.push(FoundColumn::text(name, evidence));
        }
        if format == Format::Xyz {
            if columns.len() != 3
                || !columns.iter().all(|column| column.text.as_ref().is_some_and(Evidence::is_plain_numbers))
            {
                return Err(Problem::new("its lines are not three numbers each, as in `x y z`"));
            }
            columns = FoundColumn::of_xyz();
        }
        let mut layout = DelimitedLayout {
            delimiter: self.dialect.delimiter.into(),
            quotes: self.dialect.quotes,
            skip: survey.skip,
            headings: headings.iter().map(|cell| cell.text.into()).collect(),
            unused,
            has_blank_rows: survey.has_blank_rows,
            always_quoted: self.is_always_quoted(),
            is_xyz: format == Format::Xyz,
            ..DelimitedLayout::regular(survey.longest)
        };
        let mut path = self.path.to_owned();
        if survey.is_irregular {
            path = examiner.copies.write("regular.csv", |out| self.write_regular(out))?;
            layout = DelimitedLayout {
                delimiter: ',',
                quotes: true,
                skip: 0,
                headings: Vec::new(),
                has_blank_rows: false,
                ..layout
            };
        }
        let prefers_decimal_comma = self.dialect.delimiter == b';';
        Ok(Examined {
            prefers_decimal_comma,
            ..Examined::new(&path, Reader::Delimited(layout), columns, Some(survey.rows))
        })
    }

    fn write_regular(&self, out: &mut impl std::io::Write) -> Result<()> {
        let padding = std::iter::repeat(Cell { text: "", quoted: false });
        let write = |row: &Row| match row.is_blank() {
            true => Ok(()),
            false => Ok(write_row(out, row.cells().chain(padding.clone()).take(self.width))?),
        };
        self.each_row(write).map(drop)
    }
}

fn is_total_word(text: &str) -> bool {
    TOTAL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text.trim_end_matches(':')))
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Io(error) => error.into(),
            Fault::NotUtf8 { line } => Problem::not_utf8(line),
            Fault::BrokenQuotes { line } => {
                Problem::new(format!("line {line} opens a quote that does not close at the end of a cell"))
                    .help("inside a quoted cell, write a quote as `\"\"`")
            }
            Fault::TooLong { line } => {
                Problem::new(format!("the row on line {line} is longer than {} MB", MAX_ROW_BYTES >> 20))
            }
        }
    }
}
