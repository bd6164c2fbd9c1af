//! TopoJSON as GeoJSON features. GDAL would drop those with no shape or several, and times' zones.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Object;
use super::document::{Feature, invalid};
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::relation::choose;
use crate::types::same_name;

type Position = Vec<f64>;

#[derive(Deserialize)]
struct Document {
    objects: Object,
    #[serde(default)]
    arcs: Vec<Vec<Position>>,
    transform: Option<Transform>,
}

#[derive(Deserialize)]
struct Transform {
    scale: [f64; 2],
    translate: [f64; 2],
}

/// The features of one of the file's objects.
pub fn each_feature(
    text: &str,
    layer: Option<&str>,
    mut visit: impl FnMut(Feature) -> Result<()>,
) -> Result<()> {
    let mut topology: Document = serde_json::from_str(text).map_err(invalid)?;
    if let Some(transform) = &topology.transform {
        // Each position is then the step from the one before it.
        for arc in &mut topology.arcs {
            let mut sum = [0.0; 2];
            for position in arc {
                for (sum, step) in sum.iter_mut().zip(&mut *position) {
                    *sum += *step;
                    *step = *sum;
                }
                transform.apply(position);
            }
        }
    }
    let names: Vec<_> = topology.objects.keys().collect();
    let object =
        &topology.objects[*choose(&names, layer, ToString::to_string, |own, name| same_name(own, name))?];
    for item in object["geometries"].as_array().map_or(std::slice::from_ref(object), Vec::as_slice) {
        let geometry = topology
            .geometry(item)
            .ok_or_else(|| Problem::new("it is damaged: a shape cannot be put together from its arcs"))?;
        visit(Feature {
            id: item.get("id").cloned(),
            properties: item.get("properties").cloned(),
            geometry: Some(geometry),
        })?;
    }
    Ok(())
}

impl Transform {
    fn apply(&self, position: &mut [f64]) {
        for (axis, value) in position.iter_mut().take(2).enumerate() {
            *value = *value * self.scale[axis] + self.translate[axis];
        }
    }
}

impl Document {
    fn geometry(&self, item: &Value) -> Option<Value> {
        let Some(kind) = item["type"].as_str() else { return Some(Value::Null) };
        let point = |value: &Value| {
            let mut position = Position::deserialize(value).ok()?;
            self.transform.iter().for_each(|transform| transform.apply(&mut position));
            Some(position.into())
        };
        let line = |value: &Value| self.line(value);
        let coordinates = match kind {
            "Point" => point(&item["coordinates"]),
            "MultiPoint" => each(&item["coordinates"], point),
            "LineString" => line(&item["arcs"]),
            "MultiLineString" | "Polygon" => each(&item["arcs"], line),
            "MultiPolygon" => each(&item["arcs"], |rings| each(rings, line)),
            _ => {
                return Some(
                    json!({"type": kind, "geometries": each(&item["geometries"], |part| self.geometry(part))?}),
                );
            }
        };
        Some(json!({"type": kind, "coordinates": coordinates?}))
    }

    /// A negative index is the complement of an arc that is walked backwards.
    fn line(&self, indexes: &Value) -> Option<Value> {
        let mut line = Vec::new();
        for index in indexes.as_array()? {
            let index = index.as_i64()?;
            let arc = self.arcs.get(usize::try_from(index.max(!index)).ok()?)?;
            // Each arc starts where the last one ended.
            line.pop();
            if index < 0 { line.extend(arc.iter().rev()) } else { line.extend(arc) }
        }
        Some(json!(line))
    }
}

fn each(list: &Value, translate: impl Fn(&Value) -> Option<Value>) -> Option<Value> {
    list.as_array()?.iter().map(translate).collect()
}
