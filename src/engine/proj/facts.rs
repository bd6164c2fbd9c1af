//! What PROJ makes of one definition.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Result, remembered};
use crate::crs::{CrsKind, Helmert, ProjString};
use crate::engine::duckdb::{DuckDb, Error};
use crate::sql::quote;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    pub name: String,
    /// The code that it claims, such as `EPSG:25833`.
    pub code: Option<String>,
    /// `None` for a CRS with no x and y on the Earth.
    pub kind: Option<CrsKind>,
    pub is_geographic: bool,
    /// PROJJSON, without heights or a stated shift.
    pub horizontal: String,
    pub wkt: String,
    /// Empty if PROJ cannot compute with it.
    pub proj_string: String,
    /// Whether that string says all but the datum.
    pub is_proj_string_whole: bool,
    pub stated_shift: Option<Helmert>,
    pub datum_name: String,
    /// The two semi-axes.
    pub ellipsoid: [f64; 2],
    pub area: Area,
}

/// In degrees. It crosses the antimeridian if `west` is the greater.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Area {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Area {
    pub const WORLD: Self = Self { west: -180.0, south: -90.0, east: 180.0, north: 90.0 };

    fn width(self) -> f64 {
        self.east - self.west + if self.west > self.east { 360.0 } else { 0.0 }
    }

    pub fn size(self) -> f64 {
        self.width() * (self.north - self.south)
    }

    pub fn holds(self, (x, y): (f64, f64)) -> bool {
        (x - self.west).rem_euclid(360.0) <= self.width() && (self.south..=self.north).contains(&y)
    }

    pub fn meets(self, other: Self) -> bool {
        let south = self.south.max(other.south);
        [self.west, other.west]
            .into_iter()
            .any(|west| self.holds((west, south)) && other.holds((west, south)))
    }

    /// Nine longitudes and latitudes, spread over it.
    pub fn inner_points(self) -> Vec<(f64, f64)> {
        let parts = [0.2, 0.5, 0.8];
        let x = |part: f64| (self.west + part * self.width() + 180.0).rem_euclid(360.0) - 180.0;
        parts
            .iter()
            .flat_map(|&a| parts.map(|b| (x(a), self.south + b * (self.north - self.south))))
            .collect()
    }
}

#[derive(Deserialize)]
struct Answer {
    wkt: Option<String>,
    proj4: Option<String>,
    projjson: Option<String>,
}

impl Facts {
    pub fn of(definition: &str, duckdb: &mut DuckDb) -> Result<Option<Self>> {
        remembered(&format!("facts {definition}"), || Ok(ask(definition, duckdb)?.and_then(Self::read)))
    }

    fn read(answer: Answer) -> Option<Self> {
        let whole: Value = serde_json::from_str(&answer.projjson?).ok()?;
        let proj_string = answer.proj4.unwrap_or_default();
        let (mut crs, mut stated_shift) = (&whole, None);
        loop {
            crs = match crs["type"].as_str()? {
                "CompoundCRS" => &crs["components"][0],
                "BoundCRS" => {
                    stated_shift = ProjString(&proj_string).to_wgs84();
                    &crs["source_crs"]
                }
                _ => break,
            };
        }
        let geodetic = crs.get("base_crs").unwrap_or(crs);
        let datum = geodetic.get("datum").unwrap_or(&geodetic["datum_ensemble"]);
        let area = area(crs).or(area(&whole));
        let id = crs.get("id").unwrap_or(&crs["ids"][0]);
        let code = id["code"].as_str().map_or_else(|| id["code"].to_string(), str::to_owned);
        let is_geographic = crs["type"] == "GeographicCRS";
        let unit = crs["coordinate_system"]["axis"][0]["unit"]["conversion_factor"].as_f64();
        let is_in_degrees = unit.is_none_or(|radians| (radians.to_degrees() - 1.0).abs() < 1e-6);
        let is_for_world = area.is_some_and(|area| area.size() > 0.95 * Area::WORLD.size());
        let is_regional = proj_string.is_empty() || ProjString(&proj_string).is_regional();
        let kind = match crs["type"].as_str()? {
            "GeographicCRS" if is_in_degrees => ProjString(&proj_string).kind(),
            "ProjectedCRS" if is_regional && !is_for_world => {
                let metres_per_unit = match ProjString(&proj_string).kind() {
                    Some(CrsKind::Projected { metres_per_unit }) => metres_per_unit,
                    _ => unit.unwrap_or(1.0),
                };
                (metres_per_unit > 0.0).then_some(CrsKind::Projected { metres_per_unit })
            }
            "GeographicCRS" | "DerivedGeographicCRS" | "ProjectedCRS" => Some(CrsKind::Distorted),
            _ => None,
        };
        let is_spherical = ["+R=", "+R_A", "+nadgrids="].iter().any(|word| proj_string.contains(word));
        let axes = crs["coordinate_system"]["axis"].as_array()?;
        let loses_axes =
            axes.iter().any(|axis| axis["direction"] == "west") && !proj_string.contains("+axis=");
        Some(Self {
            name: crs["name"].as_str()?.into(),
            code: id["authority"].as_str().map(|authority| format!("{authority}:{code}")),
            kind,
            is_geographic,
            horizontal: crs.to_string(),
            wkt: answer.wkt.unwrap_or_default(),
            is_proj_string_whole: !proj_string.is_empty()
                && !is_spherical
                && !loses_axes
                && (is_in_degrees || !is_geographic),
            proj_string,
            stated_shift,
            datum_name: datum["name"].as_str()?.into(),
            ellipsoid: semi_axes(&datum["ellipsoid"])?,
            area: area.unwrap_or(Area::WORLD),
        })
    }
}

fn area(crs: &Value) -> Option<Area> {
    let bbox = crs.get("bbox").unwrap_or(&crs["usages"][0]["bbox"]);
    let side = |name: &str| bbox[name].as_f64();
    Some(Area {
        west: side("west_longitude")?,
        south: side("south_latitude")?,
        east: side("east_longitude")?,
        north: side("north_latitude")?,
    })
}

fn semi_axes(ellipsoid: &Value) -> Option<[f64; 2]> {
    let metres = |name: &str| {
        let length = &ellipsoid[name];
        length.as_f64().or(length["value"]
            .as_f64()
            .map(|it| it * length["unit"]["conversion_factor"].as_f64().unwrap_or(1.0)))
    };
    let major = metres("semi_major_axis").or(metres("radius"))?;
    let flattened = ellipsoid["inverse_flattening"].as_f64().map(|inverse| major - major / inverse);
    Some([major, metres("semi_minor_axis").or(flattened).unwrap_or(major)])
}

/// GDAL hands the `crs` member of a GeoJSON file to PROJ, and will not take it for a path or a URL.
fn ask(definition: &str, duckdb: &mut DuckDb) -> Result<Option<Answer>> {
    duckdb.load_spatial()?;
    let path = duckdb.scratch()?.join("crs.geojson");
    let crs = json!({ "type": "name", "properties": { "name": definition } });
    std::fs::write(&path, json!({ "type": "FeatureCollection", "crs": crs, "features": [] }).to_string())?;
    let path = crate::sql::duckdb::read::path_literal(&path);
    let query = format!("SELECT unnest(layers[1].geometry_fields[1].crs) FROM ST_Read_Meta({path})");
    let mut ask = || {
        let answer = duckdb.query::<Answer>(&query)?.pop();
        // That is also the answer for what it cannot read.
        if answer
            .as_ref()
            .and_then(|it| it.wkt.as_ref())
            .is_some_and(|wkt| wkt.ends_with(r#"["EPSG","4326"]]"#))
        {
            let text = quote::text(definition);
            duckdb.execute(&format!("SELECT ST_Transform(ST_Point(0, 0), {text}, 'EPSG:4326', true)"))?;
        }
        Ok(answer)
    };
    match ask() {
        Err(Error::Statement { .. }) => Ok(None),
        answer => answer,
    }
}
