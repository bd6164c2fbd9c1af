//! Where the records of a JSON document are, and what it says of them.

use std::fmt;

use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalog::{Format, JsonNesting};
use crate::engine::files::pages::Page;
use crate::engine::files::problem::{Problem, Result};

pub const DEFAULT_CRS: &str = "EPSG:4326";

#[derive(Deserialize, Serialize)]
#[serde(expecting = "a GeoJSON feature")]
pub struct Feature {
    pub id: Option<Value>,
    pub properties: Option<Value>,
    pub geometry: Option<Value>,
}

/// The first object of a document, without its records.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object", rename_all = "camelCase")]
pub struct Head {
    #[serde(rename = "type")]
    kind: Value,
    crs: Value,
    geometry: Option<IgnoredAny>,
    features: Option<IgnoredAny>,
    properties: Value,
    links: Value,
    number_matched: Value,
    number_returned: Value,
    total_features: Value,
    exceeded_transfer_limit: Value,
    pub fields: Value,
    pub spatial_reference: Value,
    pub transform: Value,
    pub has_z: Value,
    pub has_m: Value,
    pub geometry_type: Value,
    error: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Records,
    Features,
    EsriFeatures,
    Topology,
}

pub struct Document<'a> {
    pub text: &'a str,
    pub nesting: JsonNesting,
    pub content: Content,
    pub head: Head,
}

/// What a `crs` member says.
pub fn stated_crs(crs: &Value) -> Option<String> {
    match crs["properties"]["name"].as_str().or(crs.as_str()) {
        Some(name) => Some(name.into()),
        None => (!crs.is_null()).then(|| format!("EPSG:{}", crs["properties"]["code"])),
    }
}

impl Head {
    /// GeoJSON's, which is longitude and latitude unless it says otherwise.
    pub fn crs(&self) -> String {
        stated_crs(&self.crs).unwrap_or(DEFAULT_CRS.into())
    }

    pub fn is_esri_table(&self) -> bool {
        self.geometry_type.is_null() && self.spatial_reference.is_null()
    }

    /// In the words of OGC API, GeoServer and ArcGIS.
    pub fn page(&self, rows: u64) -> Option<Page> {
        let has_next = [&self.exceeded_transfer_limit, &self.properties["exceededTransferLimit"]]
            .contains(&&Value::Bool(true))
            || self.links.as_array().is_some_and(|links| links.iter().any(|link| link["rel"] == "next"));
        let total = self.number_matched.as_u64().or(self.total_features.as_u64());
        let total = total.or(self.number_returned.as_u64().filter(|&returned| returned > rows));
        self.features.map(|_| Page { rows, total, has_next })
    }
}

impl<'a> Document<'a> {
    pub fn open(text: &'a str, format: Format, records: Option<&[String]>) -> Result<Self> {
        let is_geojson = matches!(format, Format::GeoJson | Format::GeoJsonLines);
        let stated = if is_geojson { Content::Features } else { Content::Records };
        let keys = records.filter(|keys| !keys.is_empty());
        let (head, is_alone) = match text.trim_start().starts_with('[') {
            true if keys.is_none() => {
                return Ok(Self {
                    text,
                    nesting: JsonNesting::Array,
                    content: stated,
                    head: Head::default(),
                });
            }
            true => (Head::default(), true),
            false => {
                let mut heads = serde_json::Deserializer::from_str(text).into_iter::<Head>();
                let head = heads.next().ok_or_else(|| Problem::new("it is empty"))?.map_err(invalid)?;
                (head, text[heads.byte_offset()..].trim().is_empty())
            }
        };
        if let (Some(code), Some(message)) = (head.error["code"].as_i64(), head.error["message"].as_str())
            && is_alone
            && format != Format::JsonLines
            && records != Some(&[])
        {
            return Err(Problem::new(format!("it is a server's error {code}: {message}")));
        }
        let is_esri = head.features.is_some()
            && (head.fields[0]["type"].as_str().is_some_and(|ty| ty.starts_with("esri"))
                || !head.is_esri_table());
        let features = || JsonNesting::Under(vec!["features".into()]);
        let (nesting, content) = match (keys, head.kind.as_str()) {
            (Some(keys), _) => (JsonNesting::Under(keys.to_vec()), stated),
            (_, Some("FeatureCollection")) => (features(), Content::Features),
            (_, Some("Feature")) if is_geojson || head.geometry.is_some() => {
                (JsonNesting::Lines, Content::Features)
            }
            (_, Some("Topology")) if records.is_none() => (JsonNesting::Lines, Content::Topology),
            _ if is_esri && records.is_none() => (features(), Content::EsriFeatures),
            _ if is_geojson => {
                return Err(Problem::new("it is neither a GeoJSON FeatureCollection nor a Feature"));
            }
            _ => {
                let may_be_wrapper = is_alone && format == Format::Json && records.is_none();
                if may_be_wrapper
                    && let Some(path) = path_to_records(&serde_json::from_str(text).map_err(invalid)?)
                {
                    return Err(Problem::new("it is one object, with records somewhere inside")
                        .help(format!(
                            "say where, as in `records='{path}'`; or add `records='$'` to read it as one row"
                        ))
                        .setting("records"));
                }
                (JsonNesting::Lines, Content::Records)
            }
        };
        if !is_alone && content != Content::Records && nesting != JsonNesting::Lines {
            for later in serde_json::Deserializer::from_str(text).into_iter::<Head>().skip(1) {
                let later = later.map_err(invalid)?;
                if later.features.is_some() != head.features.is_some() {
                    return Err(Problem::new("its collection is followed by something that is not one"));
                }
                if later.crs() != head.crs() || later.spatial_reference != head.spatial_reference {
                    return Err(several_crss());
                }
            }
        }
        Ok(Self { text, nesting, content, head })
    }

    /// Visits the records. Returns whether DuckDB would find them where `nesting` says.
    pub fn each<T: DeserializeOwned>(&self, mut visit: impl FnMut(T)) -> Result<bool> {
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

    /// As [`Self::each`], up to the first failure.
    pub fn try_each<T: DeserializeOwned>(&self, mut visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        let mut outcome = Ok(());
        self.each(|record| {
            if outcome.is_ok() {
                outcome = visit(record);
            }
        })?;
        outcome
    }
}

fn path_to_records(value: &Value) -> Option<String> {
    value.as_object()?.iter().find_map(|(key, inner)| match inner {
        Value::Array(items) => items.first()?.is_object().then(|| key.clone()),
        _ => Some(format!("{key}.{}", path_to_records(inner)?)),
    })
}

pub fn several_crss() -> Problem {
    Problem::new("it states more than one CRS")
        .help("make a file and a source for each CRS, and `append` them")
}

pub fn invalid(error: serde_json::Error) -> Problem {
    Problem::new(if error.is_data() { error.to_string() } else { format!("it is not valid JSON: {error}") })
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
