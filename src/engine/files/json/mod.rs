//! Describes JSON, JSON Lines and the kinds of JSON that hold features, from every record.

mod document;
mod esri;
mod keys;
mod lenient;
mod topology;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::problem::{Problem, Result};
use super::relation::common_shape;
use super::{Examined, Examiner, FoundColumn, MAX_COLUMNS, unique_name};
use crate::catalog::{Format, JsonLayout, JsonNesting, Reader};
use crate::crs::Crs;
use crate::engine::proj;
use crate::types::Type;
use document::{Content, DEFAULT_CRS, Document, Feature, several_crss, stated_crs};
use keys::Keys;

/// DuckDB holds a document several times over in memory, so larger ones are copied as lines.
const WHOLE_DOCUMENT_BYTES: usize = 128 << 20;
/// Values near DuckDB's limit of 16 MB need a higher one.
const LONG_VALUE_BYTES: usize = 8 << 20;

type Object = Map<String, Value>;

/// A feature or a geometry, without coordinates.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a GeoJSON object")]
struct Outline {
    #[serde(rename = "type")]
    kind: Value,
    crs: Value,
    id: Option<Value>,
    properties: Option<Value>,
    geometry: Option<Box<Outline>>,
    /// Where JSON-FG puts geometry in another CRS.
    place: Value,
}

/// What one pass over the records finds.
#[derive(Default)]
struct Survey {
    keys: Keys,
    /// The features' own ids.
    ids: Keys,
    /// Some feature's id is not what its property `id` says.
    has_own_ids: bool,
    kinds: BTreeSet<String>,
    /// What the geometries or their features state, if anything.
    crss: BTreeSet<Option<String>>,
    rows: u64,
    /// DuckDB cannot read the file as it is.
    is_irregular: bool,
}

pub fn examine(path: &Path, format: Format, examiner: &mut Examiner) -> Result<Examined> {
    let bytes = std::fs::read(path)?;
    let text = Problem::utf8(&bytes)?;
    let strict = examine_text(path, text, format, examiner);
    let is_sound = strict.as_ref().is_ok_and(|(_, has_huge_numbers)| !has_huge_numbers);
    let found = match (!is_sound).then(|| lenient::mended(text)).flatten() {
        Some(text) => {
            let copy = examiner.copies.write("mended.json", |out| Ok(out.write_all(text.as_bytes())?))?;
            examine_text(&copy, &text, format, examiner)
        }
        None => strict,
    };
    Ok(found?.0)
}

/// Also says whether numbers may have been rounded.
fn examine_text(
    path: &Path,
    whole: &str,
    format: Format,
    examiner: &mut Examiner,
) -> Result<(Examined, bool)> {
    let text = whole.trim_start_matches('\u{feff}');
    let mut document = Document::open(text, format, examiner.settings.records.as_deref())?;
    let (mut survey, mut path) = (Survey::default(), path.to_owned());
    let is_esri = document.content == Content::EsriFeatures;
    if is_esri {
        esri::complete_head(&mut document)?;
    }
    let definition = match document.content {
        Content::EsriFeatures => esri::crs(&document.head.spatial_reference),
        // The head is only the first of these features.
        Content::Features if document.nesting == JsonNesting::Lines => Some(DEFAULT_CRS.into()),
        _ => Some(document.head.crs()),
    };
    let translation;
    if is_esri || document.content == Content::Topology {
        let layer = examiner.settings.layer.as_deref();
        path = examiner.copies.write("features.jsonl", |out| write_as_geojson(&document, layer, out))?;
        translation = std::fs::read_to_string(&path)?;
        esri::fields(&document.head).into_iter().for_each(|(name, ty)| survey.keys.declare(name, ty));
        document = Document {
            text: &translation,
            nesting: JsonNesting::Lines,
            content: Content::Features,
            ..document
        };
    }
    survey.see(&document)?;
    let features = document.content == Content::Features;
    let feature_ids = !survey.ids.columns.is_empty() && survey.has_own_ids;
    let mut columns = survey.columns(feature_ids)?;
    if features {
        let (name, shape) =
            (unique_name("geom", survey.keys.names()), common_shape(survey.kinds.iter().map(String::as_str)));
        let crs = survey.crs(definition, examiner)?;
        columns.extend(
            (!is_esri || !document.head.is_esri_table()).then(|| FoundColumn::geometry(name, crs, shape)),
        );
    }
    if columns.is_empty() {
        return Err(Problem::new("it has no records, so its columns are unknown"));
    }
    let is_whole = matches!(document.nesting, JsonNesting::Under(_));
    let is_irregular = survey.is_irregular
        || survey.keys.has_renamed
        || text.len() < whole.len()
        || (is_whole && text.len() > WHOLE_DOCUMENT_BYTES)
        || matches!(&document.nesting, JsonNesting::Under(keys) if keys.iter().any(|key| key.parse::<usize>().is_ok()));
    let (path, nesting, longest) = match is_irregular {
        true => {
            let copy =
                examiner.copies.write("records.jsonl", |out| write_lines(&document, &survey.keys, out))?;
            let lines = std::io::BufRead::split(std::io::BufReader::new(std::fs::File::open(&copy)?), b'\n');
            (copy, JsonNesting::Lines, lines.map_while(|line| Some(line.ok()?.len())).max().unwrap_or(0))
        }
        false if document.nesting == JsonNesting::Lines => {
            (path, JsonNesting::Lines, document.text.lines().map(str::len).max().unwrap_or(0))
        }
        false => (path, document.nesting, if is_whole { text.len() } else { 0 }),
    };
    let long_values = (longest > LONG_VALUE_BYTES).then(|| longest + longest / 4);
    let reader = Reader::Json(JsonLayout { nesting, features, feature_ids, long_values });
    let found = Examined {
        page: document.head.page(survey.rows),
        ..Examined::new(&path, reader, columns, Some(survey.rows))
    };
    Ok((found, survey.keys.has_huge_numbers || survey.ids.has_huge_numbers))
}

impl Survey {
    fn see(&mut self, document: &Document) -> Result<()> {
        let mut stray = None;
        let is_in_place = match document.content {
            Content::Records => document.each(|record: Value| {
                self.rows += 1;
                self.is_irregular |= !record.is_object();
                as_record(record).iter().for_each(|(key, value)| self.keys.see(key, value));
            }),
            _ => document.each(|feature: Outline| {
                self.rows += 1;
                if let Some(kind) = feature.kind.as_str().filter(|kind| !kind.eq_ignore_ascii_case("Feature"))
                {
                    stray.get_or_insert_with(|| format!("record {} is a {kind}, not a Feature", self.rows));
                }
                if feature.geometry.is_none() && feature.place.get("coordinates").is_some() {
                    stray.get_or_insert_with(|| {
                        "it is JSON-FG, whose `place` mapc does not read; convert it to GeoJSON".into()
                    });
                }
                if let Some(geometry) = feature.geometry {
                    self.kinds.insert(geometry.kind.as_str().unwrap_or_default().to_owned());
                    self.crss.insert(stated_crs(&geometry.crs).or(stated_crs(&feature.crs)));
                }
                self.is_irregular |= feature.properties.as_ref().is_some_and(|other| !other.is_object());
                let properties =
                    feature.properties.filter(Value::is_object).map(as_record).unwrap_or_default();
                properties.iter().for_each(|(key, value)| self.keys.see(key, value));
                if let Some(id) = feature.id {
                    self.ids.see("id", &id);
                    let repeats_it =
                        |(key, value): (&String, &Value)| key.eq_ignore_ascii_case("id") && *value == id;
                    self.has_own_ids = self.has_own_ids || !properties.iter().any(repeats_it);
                }
            }),
        }?;
        self.is_irregular |= !is_in_place;
        stray.map_or(Ok(()), |stray| Err(Problem::new(stray)))
    }

    /// The one that all geometries have. `outer` is that of those which state none.
    fn crs(&self, outer: Option<String>, examiner: &mut Examiner) -> Result<Option<Crs>> {
        let mut resolve = |own: Option<&String>| {
            own.or(outer.as_ref()).map_or(Ok(None), |definition| proj::crs(definition, examiner.duckdb))
        };
        let mut stated = self.crss.iter().map(Option::as_ref);
        let first = resolve(stated.next().flatten())?;
        for other in stated {
            if !resolve(other)?.zip(first.as_ref()).is_some_and(|(other, first)| other.is_same_as(first)) {
                return Err(several_crss());
            }
        }
        Ok(first)
    }

    /// All but the geometry.
    fn columns(&self, feature_ids: bool) -> Result<Vec<FoundColumn>> {
        if self.keys.columns.len() > MAX_COLUMNS {
            return Err(Problem::too_wide());
        }
        let settled = |name: String, FoundColumn { stored, text }: &FoundColumn| FoundColumn {
            text: text.clone().filter(|_| stored.ty == Type::Text),
            ..FoundColumn::typed(name, stored.ty.clone())
        };
        let is_taken = self.keys.names().any(|name| name.eq_ignore_ascii_case("id"));
        let name = unique_name(if is_taken { "feature_id" } else { "id" }, self.keys.names());
        let id = self.ids.columns.first().filter(|_| feature_ids).map(|column| settled(name, column));
        Ok(id
            .into_iter()
            .chain(self.keys.columns.iter().map(|column| settled(column.stored.name.clone(), column)))
            .collect())
    }
}

fn write_as_geojson(document: &Document, layer: Option<&str>, out: &mut impl Write) -> Result<()> {
    let mut write = |feature: Feature| Ok(writeln!(out, "{}", json!(feature))?);
    match document.content {
        Content::Topology => topology::each_feature(document.text, layer, write),
        _ => document.try_each(|feature: esri::EsriFeature| write(feature.translated(&document.head)?)),
    }
}

fn write_lines(document: &Document, keys: &Keys, out: &mut impl Write) -> Result<()> {
    let renamed = |record: Value| -> Value {
        as_record(record).into_iter().map(|(key, value)| (keys.name_of(&key).to_owned(), value)).collect()
    };
    let mut write = |record: Value| Ok(writeln!(out, "{record}")?);
    match document.content {
        Content::Records => document.try_each(|record| write(renamed(record))),
        _ => document.try_each(|feature: Feature| {
            write(json!(Feature {
                properties: feature.properties.filter(Value::is_object).map(renamed),
                ..feature
            }))
        }),
    }
}

/// A value that is no object is a record with one column.
fn as_record(value: Value) -> Object {
    match value {
        Value::Object(record) => record,
        other => Object::from_iter([("value".into(), other)]),
    }
}
