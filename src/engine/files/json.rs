//! Describes JSON, JSON Lines and GeoJSON from every record.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::io::Write;
use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};

use super::merge::common_type;
use super::problem::{Problem, Result};
use super::relation::common_shape;
use super::values::Evidence;
use super::{Examined, Examiner, FoundColumn, MAX_COLUMNS, crs, unique_name};
use crate::catalog::{Format, JsonLayout, JsonNesting, Reader};
use crate::types::Type;

/// DuckDB holds a document several times over in memory, so larger ones are copied as lines.
const WHOLE_DOCUMENT_BYTES: usize = 128 << 20;
/// Values near DuckDB's limit of 16 MB need a higher one.
const LONG_VALUE_BYTES: usize = 8 << 20;

const LON_LAT: &str = "EPSG:4326";

type Object = Map<String, Value>;

/// `G` is the whole geometry, or just its kind.
#[derive(Deserialize)]
#[serde(expecting = "a GeoJSON feature")]
struct Feature<G> {
    id: Option<Value>,
    properties: Option<Value>,
    geometry: Option<G>,
}

/// Enough of a value to tell GeoJSON from other JSON.
#[derive(Default, Deserialize)]
#[serde(expecting = "an object")]
struct Head {
    #[serde(rename = "type", default)]
    kind: Value,
    #[serde(default)]
    crs: Value,
    geometry: Option<IgnoredAny>,
}

struct Document<'a> {
    text: &'a str,
    nesting: JsonNesting,
    features: bool,
}

pub fn examine(path: &Path, format: Format, examiner: &mut Examiner) -> Result<Examined> {
    let bytes = std::fs::read(path)?;
    let whole = Problem::utf8(&bytes)?;
    let text = whole.trim_start_matches('\u{feff}');
    let (document, definition) = Document::open(text, format, examiner.settings.records.as_deref())?;
    let (mut keys, mut ids, mut kinds, mut rows) = (Keys::default(), Keys::default(), BTreeSet::new(), 0);
    let mut is_irregular = text.len() < whole.len();
    let is_in_lines = match document.features {
        true => document.each(|feature: Feature<Head>| {
            rows += 1;
            kinds.extend(
                feature.geometry.map(|geometry| geometry.kind.as_str().unwrap_or_default().to_owned()),
            );
            feature.id.into_iter().for_each(|id| ids.see("id", &id));
            match feature.properties {
                Some(Value::Object(properties)) => {
                    properties.iter().for_each(|(key, value)| keys.see(key, value))
                }
                other => is_irregular |= other.is_some(),
            }
        }),
        false => document.each(|record: Value| {
            rows += 1;
            is_irregular |= !record.is_object();
            as_record(record).iter().for_each(|(key, value)| keys.see(key, value));
        }),
    }?;
    if keys.columns.len() > MAX_COLUMNS {
        return Err(Problem::too_wide());
    }
    let feature_ids = !ids.columns.is_empty() && !keys.names().any(|name| name.eq_ignore_ascii_case("id"));
    let mut columns: Vec<_> =
        ids.columns.into_iter().filter(|_| feature_ids).chain(keys.columns.clone()).collect();
    for column in &mut columns {
        let (name, ty) = (column.stored.name.clone(), column.stored.ty.clone());
        let text = column.text.take().filter(|_| ty == Type::Text);
        *column = FoundColumn { text, ..FoundColumn::typed(name, ty) };
    }
    if document.features {
        let name = unique_name("geom", keys.names());
        let crs = crs::recorded(&definition, examiner.duckdb)?;
        columns.push(FoundColumn::geometry(name, crs, common_shape(kinds.iter().map(String::as_str))));
    } else if columns.is_empty() {
        return Err(Problem::new("it has no records, so its columns are unknown"));
    }
    let is_whole = matches!(document.nesting, JsonNesting::Under(_));
    is_irregular |= keys.has_renamed || !is_in_lines || (is_whole && text.len() > WHOLE_DOCUMENT_BYTES);
    is_irregular |= matches!(&document.nesting, JsonNesting::Under(keys) if keys.iter().any(|key| key.parse::<usize>().is_ok()));
    let (path, nesting, longest) = match is_irregular {
        true => {
            let copy = examiner.copies.write("records.jsonl", |out| document.write_lines(&keys, out))?;
            let lines = std::io::BufRead::split(std::io::BufReader::new(std::fs::File::open(&copy)?), b'\n');
            (copy, JsonNesting::Lines, lines.map_while(|line| Some(line.ok()?.len())).max().unwrap_or(0))
        }
        false if document.nesting == JsonNesting::Lines => {
            (path.to_owned(), JsonNesting::Lines, text.lines().map(str::len).max().unwrap_or(0))
        }
        false => (path.to_owned(), document.nesting, if is_whole { text.len() } else { 0 }),
    };
    let long_values = (longest > LONG_VALUE_BYTES).then(|| longest + longest / 4);
    let reader = Reader::Json(JsonLayout { nesting, features: document.features, feature_ids, long_values });
    Ok(Examined { path, reader, columns, rows: Some(rows), prefers_decimal_comma: false })
}

impl<'a> Document<'a> {
    /// Finds the records, and the CRS if they are features.
    fn open(text: &'a str, format: Format, records: Option<&[String]>) -> Result<(Self, String)> {
        let is_array = text.trim_start().starts_with('[');
        let document = |nesting, features| Self { text, nesting, features };
        if let Some(keys) = records.filter(|keys| !keys.is_empty()) {
            return Ok((
                document(JsonNesting::Under(keys.to_vec()), format == Format::GeoJson),
                LON_LAT.into(),
            ));
        }
        if is_array {
            return Ok((document(JsonNesting::Array, format == Format::GeoJson), LON_LAT.into()));
        }
        let mut heads = serde_json::Deserializer::from_str(text).into_iter::<Head>();
        let head = heads.next().ok_or_else(|| Problem::new("it is empty"))?.map_err(invalid)?;
        let is_alone = text[heads.byte_offset()..].trim().is_empty();
        let crs = match head.crs["properties"]["name"].as_str() {
            Some(name) => name.into(),
            None if head.crs.is_null() => LON_LAT.into(),
            None => format!("EPSG:{}", head.crs["properties"]["code"]),
        };
        match head.kind.as_str() {
            Some("FeatureCollection") => {
                Ok((document(JsonNesting::Under(vec!["features".into()]), true), crs))
            }
            Some("Feature") if format == Format::GeoJson || head.geometry.is_some() => {
                Ok((document(JsonNesting::Lines, true), crs))
            }
            _ if format == Format::GeoJson => {
                Err(Problem::new("it is neither a GeoJSON FeatureCollection nor a Feature"))
            }
            _ if is_alone && format == Format::Json && records.is_none() => {
                match path_to_records(&serde_json::from_str(text).map_err(invalid)?) {
                    Some(path) => Err(Problem::new("it is one object, with records somewhere inside")
                        .help(format!(
                            "say where, as in `records='{path}'`; or add `records='$'` to read it as one row"
                        ))
                        .setting("records")),
                    None => Ok((document(JsonNesting::Lines, false), crs)),
                }
            }
            _ => Ok((document(JsonNesting::Lines, false), crs)),
        }
    }

    /// Visits the records. Returns whether DuckDB would find them where `nesting` says.
    fn each<T: DeserializeOwned>(&self, mut visit: impl FnMut(T)) -> Result<bool> {
        let mut input = serde_json::Deserializer::from_str(self.text);
        let keys = match &self.nesting {
            JsonNesting::Under(keys) => &keys[..],
            JsonNesting::Array => &[],
            JsonNesting::Lines => {
                let mut records = 0;
                for record in input.into_iter() {
                    visit(record.map_err(invalid)?);
                    records += 1;
                }
                return Ok(records == self.text.lines().filter(|line| !line.trim().is_empty()).count());
            }
        };
        let mut is_found = false;
        while input.end().is_err() {
            is_found |= Descent { keys, visit: &mut visit }.deserialize(&mut input).map_err(invalid)?;
        }
        match is_found {
            true => Ok(true),
            false => Err(Problem::new(format!("it has no list at `{}`", keys.join("."))).setting("records")),
        }
    }

    fn write_lines(&self, keys: &Keys, out: &mut impl Write) -> Result<()> {
        let renamed = |record: Object| -> Object {
            record.into_iter().map(|(key, value)| (keys.name_of(&key).to_owned(), value)).collect()
        };
        let mut written = Ok(());
        let mut write = |record: Value| {
            if written.is_ok() {
                written = writeln!(out, "{record}");
            }
        };
        match self.features {
            true => self.each(|Feature::<Value> { id, properties, geometry }| {
                let properties = properties.filter(Value::is_object).map(as_record).map(renamed);
                write(json!({"id": id, "properties": properties, "geometry": geometry}));
            }),
            false => self.each(|record| write(renamed(as_record(record)).into())),
        }?;
        Ok(written?)
    }
}

/// A value that is no object is a record with one column.
fn as_record(value: Value) -> Object {
    match value {
        Value::Object(record) => record,
        other => Object::from_iter([("value".into(), other)]),
    }
}

fn path_to_records(value: &Value) -> Option<String> {
    value.as_object()?.iter().find_map(|(key, inner)| match inner {
        Value::Array(items) => items.first()?.is_object().then(|| key.clone()),
        _ => Some(format!("{key}.{}", path_to_records(inner)?)),
    })
}

fn invalid(error: serde_json::Error) -> Problem {
    Problem::new(if error.is_data() { error.to_string() } else { format!("it is not valid JSON: {error}") })
}

/// The columns so far, in the order of their first appearance.
#[derive(Default)]
struct Keys {
    columns: Vec<FoundColumn>,
    positions: HashMap<String, usize>,
    /// Some keys are empty, or differ only in case.
    has_renamed: bool,
}

impl Keys {
    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.stored.name.as_str())
    }

    fn name_of(&self, key: &str) -> &str {
        &self.columns[self.positions[key]].stored.name
    }

    fn see(&mut self, key: &str, value: &Value) {
        if self.columns.len() > MAX_COLUMNS {
            return;
        }
        let position = self.positions.get(key).copied().unwrap_or_else(|| {
            let name = unique_name(if key.is_empty() { "field" } else { key }, self.names());
            self.has_renamed |= name != key;
            self.positions.insert(key.into(), self.columns.len());
            self.columns.push(FoundColumn {
                text: Some(Evidence::for_strings()),
                ..FoundColumn::typed(name, Type::Null)
            });
            self.columns.len() - 1
        });
        let column = &mut self.columns[position];
        column.stored.ty = common_type(&column.stored.ty, &type_of(value));
        match (value, &mut column.text) {
            (Value::Null, _) => {}
            (Value::String(text), Some(evidence)) if text.is_empty() => evidence.see_cell(text, true),
            (Value::String(text), Some(evidence)) => evidence.see(text),
            _ => column.text = None,
        }
    }
}

fn type_of(value: &Value) -> Type {
    match value {
        Value::Null => Type::Null,
        Value::Bool(_) => Type::Bool,
        Value::Number(number) if number.is_i64() => Type::Int,
        Value::Number(number) if number.is_f64() => Type::Float,
        Value::Number(_) | Value::String(_) => Type::Text,
        Value::Array(items) if !items.iter().any(|item| item.is_array() || item.is_object()) => items
            .iter()
            .fold(Type::list(Type::Null), |all, item| common_type(&all, &Type::list(type_of(item)))),
        Value::Array(_) | Value::Object(_) => Type::Json,
    }
}

/// Follows keys and indexes to a list, and visits its items one at a time. Yields whether it was there.
struct Descent<'a, T> {
    keys: &'a [String],
    visit: &'a mut dyn FnMut(T),
}

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Descent<'_, T> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> std::result::Result<bool, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de, T: DeserializeOwned> Visitor<'de> for Descent<'_, T> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of records")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> std::result::Result<bool, A::Error> {
        let mut is_found = false;
        while let Some(key) = entries.next_key::<String>()? {
            match self.keys.split_first() {
                Some((wanted, keys)) if *wanted == key => {
                    is_found = entries.next_value_seed(Descent { keys, visit: self.visit })?
                }
                _ => _ = entries.next_value::<IgnoredAny>()?,
            }
        }
        Ok(is_found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<bool, A::Error> {
        let Some((wanted, keys)) = self.keys.split_first() else {
            while let Some(record) = items.next_element()? {
                (self.visit)(record);
            }
            return Ok(true);
        };
        let mut is_found = false;
        if let Ok(mut index) = wanted.parse::<usize>() {
            while index > 0 && items.next_element::<IgnoredAny>()?.is_some() {
                index -= 1;
            }
            is_found =
                index == 0 && items.next_element_seed(Descent { keys, visit: self.visit })? == Some(true);
        }
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(is_found)
    }
}
