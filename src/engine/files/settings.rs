//! A file source's `name=value` settings.

use std::collections::BTreeMap;

use super::charset::Charset;
use super::problem::{Problem, Result};
use crate::catalog::Format;
use crate::types::same_name;

#[derive(Clone, Debug, Default)]
pub struct ReadSettings {
    pub format: Option<Format>,
    pub layer: Option<String>,
    pub encoding: Option<Charset>,
    pub delimiter: Option<u8>,
    pub header: Option<Header>,
    /// Rows at the end that are not data.
    pub footer: Option<usize>,
    pub decimal: Option<char>,
    pub dates: Option<DateOrder>,
    /// The keys or elements that lead to the records.
    pub records: Option<Vec<String>>,
    pub all_text: bool,
    /// Some pages of a web service's answer are enough.
    pub is_partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Header {
    Absent,
    First,
    OnLine(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl ReadSettings {
    /// Whether `layer=` lets this be the one layer of its file.
    pub fn allows_layer(&self, name: &str) -> bool {
        self.layer.as_deref().is_none_or(|wanted| wanted == "*" || same_name(wanted, name))
    }

    pub fn parse(written: &BTreeMap<String, String>) -> Result<Self> {
        let path = |text: &str| {
            let separator = if text.contains('/') { '/' } else { '.' };
            Some(text.split(separator).filter(|step| !matches!(*step, "" | "$")).map(str::to_owned).collect())
        };
        Ok(Self {
            format: one(written, "format", "a format such as `csv` or `gpkg`", Format::named)?,
            layer: written.get("layer").cloned(),
            encoding: one(written, "encoding", "an encoding such as 'windows-1252'", Charset::named)?,
            delimiter: one(written, "delimiter", "one character, such as ';', or 'tab'", |text| match text
                .as_bytes()
            {
                b"tab" | b"\\t" => Some(b'\t'),
                &[byte] => (!b"\"\r\n\0".contains(&byte)).then_some(byte),
                _ => None,
            })?,
            header: one(written, "header", "`true`, `false` or a line number", |text| match text {
                "true" => Some(Header::First),
                "false" | "0" => Some(Header::Absent),
                line => line.parse().ok().map(Header::OnLine),
            })?,
            footer: one(written, "footer", "a number of rows", |text| text.parse().ok())?,
            decimal: one(written, "decimal", "'.' or ','", |text| {
                text.parse().ok().filter(|mark| ".,".contains(*mark))
            })?,
            dates: one(written, "dates", "`dmy` or `mdy`", |text| match text {
                "dmy" => Some(DateOrder::DayFirst),
                "mdy" => Some(DateOrder::MonthFirst),
                _ => None,
            })?,
            records: written.get("records").and_then(|text| path(text)),
            all_text: one(written, "types", "`text`", |text| (text == "text").then_some(()))?.is_some(),
            is_partial: one(written, "partial", "`true` or `false`", |text| text.parse().ok())? == Some(true),
        })
    }
}

fn one<T>(
    written: &BTreeMap<String, String>,
    name: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let refusal = |text| Problem::new(format!("`{name}` takes {expected}, not `{text}`")).setting(name);
    written.get(name).map(|text| parse(&text.to_lowercase()).ok_or_else(|| refusal(text))).transpose()
}
