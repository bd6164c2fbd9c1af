//! Esri's JSON as GeoJSON features. GDAL would reorder them, cut long ids and drop curved shapes.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Object;
use super::document::{Document, Feature, Head, several_crss};
use crate::engine::files::problem::{Problem, Result};
use crate::types::Type;

type Position = Vec<Option<f64>>;
type Ring = Vec<Vec<f64>>;

#[derive(Deserialize)]
#[serde(expecting = "an Esri feature")]
pub struct EsriFeature {
    attributes: Option<Object>,
    geometry: Option<Geometry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Geometry {
    #[serde(default)]
    x: Value,
    #[serde(default)]
    y: Value,
    z: Option<f64>,
    #[serde(default)]
    xmin: Value,
    ymin: Option<f64>,
    xmax: Option<f64>,
    ymax: Option<f64>,
    #[serde(default)]
    spatial_reference: Value,
    has_z: Option<bool>,
    has_m: Option<bool>,
    points: Option<Vec<Position>>,
    paths: Option<Vec<Vec<Position>>>,
    rings: Option<Vec<Vec<Position>>>,
    #[serde(alias = "curveRings")]
    curve_paths: Option<serde::de::IgnoredAny>,
}

/// The declared fields, in order. Where the type is `Null`, the values decide.
pub fn fields(head: &Head) -> Vec<(&str, Type)> {
    let ty = |kind| match kind {
        "OID" | "SmallInteger" | "Integer" | "BigInteger" => Type::Int,
        "Single" | "Double" => Type::Float,
        _ => Type::Null,
    };
    declared(head).map(|(name, kind)| (name, ty(kind))).collect()
}

fn declared(head: &Head) -> impl Iterator<Item = (&str, &str)> {
    head.fields.as_array().into_iter().flatten().filter_map(|field| {
        Some((field["name"].as_str()?, field["type"].as_str()?.trim_start_matches("esriFieldType")))
    })
}

/// Where the head has no spatial reference, the geometries may have theirs.
pub fn complete_head(document: &mut Document) -> Result<()> {
    let mut found = None;
    if document.head.spatial_reference.is_null() {
        document.each(|feature: EsriFeature| {
            if let Some(geometry) = feature.geometry.filter(|_| found.as_ref().is_none_or(Value::is_null)) {
                found = Some(geometry.spatial_reference);
            }
        })?;
    }
    if let Some(reference) = found {
        (document.head.spatial_reference, document.head.geometry_type) =
            (reference, "esriGeometryAny".into());
    }
    Ok(())
}

pub fn crs(reference: &Value) -> Option<String> {
    let code = reference["latestWkid"].as_u64().or(reference["wkid"].as_u64());
    // Esri numbers its own systems above EPSG's.
    let coded = code.map(|code| format!("{}:{code}", if code < 32_768 { "EPSG" } else { "ESRI" }));
    coded.or_else(|| Some(reference["wkt2"].as_str().or(reference["wkt"].as_str())?.to_owned()))
}

impl EsriFeature {
    pub fn translated(self, head: &Head) -> Result<Feature> {
        let mut attributes = self.attributes.unwrap_or_default();
        for (name, _) in declared(head).filter(|(_, kind)| *kind == "Date") {
            let time = attributes.get(name).and_then(Value::as_f64).and_then(|milliseconds| {
                chrono::DateTime::from_timestamp_millis(milliseconds.round() as i64)
            });
            if let Some(time) = time {
                attributes[name] = time.naive_utc().to_string().into();
            }
        }
        let geometry = self.geometry.map(|geometry| geometry.translated(head)).transpose()?.flatten();
        Ok(Feature { id: None, properties: Some(attributes.into()), geometry })
    }
}

impl Geometry {
    fn translated(self, head: &Head) -> Result<Option<Value>> {
        if self.curve_paths.is_some() {
            return Err(Problem::new("it has curves, which mapc does not read in Esri JSON")
                .help("ask the server with `returnTrueCurves=false`"));
        }
        if !head.transform.is_null() {
            return Err(Problem::new("its coordinates are quantized")
                .help("ask the server without `quantizationParameters`"));
        }
        let (own, all) = (&self.spatial_reference, &head.spatial_reference);
        let has_same_id = own["wkid"].is_u64() && own["wkid"] == all["wkid"];
        if !has_same_id && crs(own).is_some_and(|own| Some(own) != crs(all)) {
            return Err(several_crss());
        }
        let [has_z, has_m] = [(self.has_z, &head.has_z), (self.has_m, &head.has_m)]
            .map(|(own, all)| own.unwrap_or(*all == true));
        let axes = if has_m && !has_z { 2 } else { 3 };
        let line = |positions: Vec<Position>| -> Ring {
            positions
                .into_iter()
                .map(|position| position.into_iter().take(axes).map_while(|value| value).collect())
                .collect()
        };
        let lines = |lines: Vec<Vec<Position>>| lines.into_iter().map(line).collect::<Vec<_>>();
        let shape = |kind: &str, coordinates: Value| Some(json!({"type": kind, "coordinates": coordinates}));
        let one_or_many = |kind: &str, parts: Vec<Value>| match <[Value; 1]>::try_from(parts) {
            Ok([only]) => shape(kind, only),
            Err(parts) => shape(&format!("Multi{kind}"), parts.into()),
        };
        Ok(match (coordinate(&self.x)?.zip(coordinate(&self.y)?), self.points, self.paths, self.rings) {
            (Some((x, y)), ..) => shape("Point", [x, y].into_iter().chain(self.z).collect()),
            (_, Some(points), ..) => shape("MultiPoint", line(points).into()),
            (_, _, Some(paths), _) => {
                one_or_many("LineString", lines(paths).into_iter().map(Value::from).collect())
            }
            (.., Some(rings)) => {
                one_or_many("Polygon", polygons(lines(rings))?.into_iter().map(Value::from).collect())
            }
            _ => match (coordinate(&self.xmin)?, self.ymin, self.xmax, self.ymax) {
                (Some(w), Some(s), Some(e), Some(n)) => {
                    shape("Polygon", json!([[[w, s], [e, s], [e, n], [w, n], [w, s]]]))
                }
                _ => None,
            },
        })
    }
}

/// An empty point has none.
fn coordinate(value: &Value) -> Result<Option<f64>> {
    match value.as_f64() {
        None if !value.is_null() && value != "NaN" => {
            Err(Problem::new(format!("a point has the coordinate {value}, which is not a number")))
        }
        number => Ok(number),
    }
}

/// Outer rings run clockwise. A hole belongs to the smallest one around it, or else is land itself.
fn polygons(rings: Vec<Ring>) -> Result<Vec<Vec<Ring>>> {
    if rings.iter().flatten().any(|position| position.len() < 2) {
        return Err(Problem::new("a ring has a position without both x and y"));
    }
    let (outer, holes): (Vec<_>, Vec<_>) = rings.into_iter().partition(|ring| area(ring) <= 0.0);
    let mut polygons: Vec<_> = outer.into_iter().map(|ring| vec![ring]).collect();
    let sizes: Vec<_> = polygons.iter().map(|polygon| -area(&polygon[0])).collect();
    for hole in holes {
        // A hole may touch its outer ring at one point.
        let is_around =
            |ring: &Ring| hole.iter().take(3).filter(|position| encloses(ring, position)).count() > 1;
        let size = area(&hole);
        let around = (0..sizes.len()).filter(|&index| sizes[index] >= size && is_around(&polygons[index][0]));
        match around.min_by(|&a, &b| sizes[a].total_cmp(&sizes[b])) {
            Some(index) => polygons[index].push(hole),
            None => polygons.push(vec![hole]),
        }
    }
    Ok(polygons)
}

/// Positive for a ring that runs counterclockwise.
fn area(ring: &Ring) -> f64 {
    let strip = |edge: &[Vec<f64>]| (edge[0][0] - edge[1][0]) * (edge[0][1] + edge[1][1] - 2.0 * ring[0][1]);
    ring.windows(2).map(strip).sum::<f64>() / 2.0
}

fn encloses(ring: &Ring, point: &[f64]) -> bool {
    let crosses = |edge: &&[Vec<f64>]| {
        let (a, b) = (&edge[0], &edge[1]);
        (a[1] > point[1]) != (b[1] > point[1])
            && point[0] < a[0] + (point[1] - a[1]) / (b[1] - a[1]) * (b[0] - a[0])
    };
    ring.windows(2).filter(crosses).count() % 2 == 1
}
