//! The type of a column of text, from all its values. In doubt it stays text.

mod number;
mod time;

use super::settings::ReadSettings;
use crate::catalog::{FORMULA_STARTS, Notation, Spelling};
use crate::types::Type;
use number::Numbers;
use time::Times;

pub fn is_number(text: &str) -> bool {
    Numbers::read(text, '.').or_else(|| Numbers::read(text, ',')).is_some()
}

/// The readings that fit every value so far.
#[derive(Clone, Debug)]
struct Readings {
    truth: bool,
    with_point: Option<Numbers>,
    with_comma: Option<Numbers>,
    times: Option<Times>,
}

impl Readings {
    const ANY: Self = Self {
        truth: true,
        with_point: Some(Numbers::NONE),
        with_comma: Some(Numbers::NONE),
        times: Some(Times::ANY),
    };
    const NONE: Self = Self { truth: false, with_point: None, with_comma: None, times: None };

    fn any(&self) -> bool {
        self.truth || self.with_point.is_some() || self.with_comma.is_some() || self.times.is_some()
    }

    fn see(&mut self, text: &str) {
        self.truth = self.truth && (text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false"));
        self.with_point = self.with_point.and_then(|seen| Some(seen.with(Numbers::read(text, '.')?)));
        self.with_comma = self.with_comma.and_then(|seen| Some(seen.with(Numbers::read(text, ',')?)));
        self.times = self.times.and_then(|seen| seen.and(text));
    }

    fn with(&self, other: &Self) -> Self {
        let both = |a: Option<Numbers>, b: Option<Numbers>| Some(a?.with(b?));
        Self {
            truth: self.truth && other.truth,
            with_point: both(self.with_point, other.with_point),
            with_comma: both(self.with_comma, other.with_comma),
            times: self.times.zip(other.times).and_then(|(a, b)| a.with(b)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Evidence {
    values: u64,
    /// The first value's readings are kept apart, because it may be a unit or a second header.
    first: Readings,
    rest: Readings,
    first_text: String,
    spelling: Spelling,
    /// Has `""`, or spaces in quotes, which DuckDB's reader cannot take for a missing number.
    has_quoted_blanks: bool,
    /// Has a text that would be written otherwise as a number, and whose spelling counts.
    is_respelled: bool,
}

impl Default for Evidence {
    fn default() -> Self {
        Self::limited_to(Readings::ANY)
    }
}

/// What all the files of a source say about their decimal mark.
#[derive(Clone, Copy)]
pub struct Marks {
    point: bool,
    comma: bool,
    /// Semicolons stand between the cells, as where spreadsheets write decimal commas.
    semicolons: bool,
}

impl Marks {
    pub fn of<'a>(columns: impl Iterator<Item = &'a Evidence>, semicolons: bool) -> Self {
        let mut marks = Self { point: false, comma: false, semicolons };
        for readings in columns.map(Evidence::readings) {
            let shows = |own: Option<Numbers>, other: Option<Numbers>| {
                other.is_none() && own.is_some_and(|own| own.fraction && !own.code)
            };
            marks.point |= shows(readings.with_point, readings.with_comma);
            marks.comma |= shows(readings.with_comma, readings.with_point);
        }
        marks
    }
}

impl Evidence {
    fn limited_to(readings: Readings) -> Self {
        let (first, rest) = (readings.clone(), readings);
        Self {
            values: 0,
            first,
            rest,
            first_text: String::new(),
            spelling: Spelling::default(),
            has_quoted_blanks: false,
            is_respelled: false,
        }
    }

    /// For JSON strings, which are text unless they are ISO dates.
    pub fn for_strings() -> Self {
        Self::limited_to(Readings { times: Some(Times::ISO), ..Readings::NONE })
    }

    pub fn see_cell(&mut self, cell: &str, quoted: bool) {
        let text = cell.trim_matches(' ');
        self.spelling.padded |= !quoted && text.len() < cell.len();
        self.has_quoted_blanks |= quoted && (text.is_empty() || text.len() < cell.len());
        self.spelling.defused |=
            text.starts_with('\'') && text.trim_start_matches('\'').starts_with(FORMULA_STARTS);
        if !text.is_empty() {
            self.see(text);
        }
    }

    /// Where numbers are written in their shortest form, a `1.10` is a label, and not `1.1`.
    pub fn keep_spelling(&mut self, text: &str) {
        let is_shortest = |text: String| {
            text.is_empty()
                || text.parse().is_ok_and(|whole: i64| whole.to_string() == text)
                || text
                    .parse()
                    .is_ok_and(|n: f64| n.to_string() == text || format!("{n:e}").replace('e', "e+") == text)
        };
        self.is_respelled = self.is_respelled || !is_shortest(text.trim().replace(',', "."));
    }

    pub fn see(&mut self, text: &str) {
        self.values += 1;
        let shown = || text.chars().take(40).collect();
        if self.values == 1 {
            self.first.see(text);
            self.first_text = shown();
        } else if self.rest.any() {
            self.rest.see(text);
            if !self.rest.any() && self.first.any() {
                self.spelling.misfit = Some(shown());
            }
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.values += other.values;
        self.rest = self.rest.with(&other.readings());
        self.spelling.padded |= other.spelling.padded;
        self.spelling.defused |= other.spelling.defused;
        self.spelling.misfit = self.spelling.misfit.take().or(other.spelling.misfit.clone());
        self.has_quoted_blanks |= other.has_quoted_blanks;
        self.is_respelled |= other.is_respelled;
    }

    pub fn has_values(&self) -> bool {
        self.values > 0
    }

    pub fn has_only_first_as_text(&self) -> bool {
        self.values > 1 && !self.first.any() && self.rest.any()
    }

    pub fn is_plain_numbers(&self) -> bool {
        self.readings().with_point.is_some_and(|numbers| !numbers.grouped && !numbers.typeset)
    }

    fn readings(&self) -> Readings {
        self.first.with(&self.rest)
    }

    pub fn decide(&self, marks: Marks, settings: &ReadSettings) -> (Type, Spelling) {
        if settings.all_text {
            return (Type::Text, Spelling::default());
        }
        let readings = if self.has_values() { self.readings() } else { Readings::NONE };
        let truth = readings.truth.then_some((Type::Bool, Notation::Standard));
        let time = || readings.times?.decide(settings.dates);
        let found = truth.or_else(|| numbers(&readings, marks, settings.decimal)).or_else(time);
        let (ty, notation) = found.unwrap_or((Type::Text, Notation::Standard));
        let ty = if ty.is_number() && self.is_respelled { Type::Text } else { ty };
        let mut spelling = Spelling { notation, ..self.spelling.clone() };
        spelling.padded |= self.has_quoted_blanks && ty != Type::Text;
        if ty == Type::Text && (readings.any() || self.has_only_first_as_text()) {
            spelling.misfit = Some(self.first_text.clone());
        }
        (ty, spelling)
    }
}

fn numbers(readings: &Readings, marks: Marks, stated: Option<char>) -> Option<(Type, Notation)> {
    let (mark, numbers) = match (stated, readings.with_point, readings.with_comma) {
        (Some('.'), point, _) => ('.', point?),
        (Some(_), _, comma) => (',', comma?),
        (None, Some(point), Some(comma)) if point != comma => {
            let is_point = point.fraction && !marks.comma && (marks.point || !marks.semicolons);
            let is_comma = comma.fraction && !marks.point && (marks.comma || marks.semicolons);
            match (is_point, is_comma, point.fraction && comma.fraction) {
                (true, _, false) => ('.', point),
                (_, true, false) => (',', comma),
                _ => return Some((Type::Text, Notation::AmbiguousNumber)),
            }
        }
        (None, Some(point), _) => ('.', point),
        (None, None, comma) => (',', comma?),
    };
    let is_standard = !numbers.grouped && !numbers.typeset && (mark == '.' || !numbers.fraction);
    // Without more to go on, `101,102,103` and a `1,2` among decimal points may well be lists.
    let may_be_lists =
        (numbers.grouped && !numbers.fraction) || (mark == ',' && marks.point && !marks.semicolons);
    let ty = match numbers.are_quantities() && (stated.is_some() || !may_be_lists) {
        false => Type::Text,
        true if numbers.fraction => Type::Float,
        true => Type::Int,
    };
    Some((ty, if is_standard { Notation::Standard } else { Notation::Number(mark) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_typed_only_where_nothing_is_lost_or_guessed() {
        let cases = [
            ("1|-20|9007199254740993", Type::Int),
            ("1|2.5|-.5|1e-3|+4", Type::Float),
            ("1.234|12.500", Type::Float),
            ("1.340E+01|1.341E+01", Type::Float),
            ("1,234.5|12", Type::Float),
            ("1.234,5|0,25", Type::Float),
            ("1\u{a0}234,5|\u{2212}3", Type::Float),
            ("TRUE|false", Type::Bool),
            ("1969-12-31|2024-02-29", Type::Date),
            ("01.02.2024", Type::Date),
            ("01/02/2024|13/02/2024", Type::Date),
            ("2 Jan 2024", Type::Date),
            ("2024-01-02|2024-01-02T03:04:05.5+02:00", Type::Timestamp),
            ("1/31/2024 8:05 PM", Type::Timestamp),
        ];
        let texts = [
            "01001|12345",
            "12345678901234567890",
            "9007199254740993|0.5",
            "+4930123456",
            "12E3|15E2",
            "1,234|12,500",
            "101,102,103",
            "192.168.100.200",
            "1,5|2.5",
            "01/02/2024",
            "2023-02-29",
            "5|n/a",
            "1e+999",
            "-",
            ".",
        ];
        for (values, expected) in cases.into_iter().chain(texts.map(|values| (values, Type::Text))) {
            let mut evidence = Evidence::default();
            values.split('|').for_each(|value| evidence.see_cell(value, false));
            let marks = Marks::of([&evidence].into_iter(), false);
            assert_eq!(evidence.decide(marks, &ReadSettings::default()).0, expected, "{values}");
        }
    }
}
