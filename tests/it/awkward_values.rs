//! One seeded layer of awkward values, written in every format that mapc reads.

use chrono::{DateTime, FixedOffset};
use serde_json::{Value, json};

use crate::gis_formats::{gdal, zipped};
use crate::support::*;

const COLUMNS: [&str; 8] = ["n", "name", "zip", "big", "day", "seen", "open", "share"];
const NAMES: [&str; 6] = ["Köln €", "東京", "Łódź, \"PL\"", "Москва", "O'Neill & <Co>", "São Tomé"];

struct Feature {
    /// In the order of `COLUMNS`, as mapc should give them.
    values: [Value; 8],
    seen: DateTime<FixedOffset>,
    /// Nothing, an empty line, or two positions.
    line: Option<Vec<[f64; 2]>>,
}

fn features() -> Vec<Feature> {
    let mut random = fastrand::Rng::with_seed(14);
    let feature = |n: usize| {
        // From 1811 to 2096, with the edge of 1970 among them.
        let mut time = || {
            DateTime::from_timestamp([0, -86_400, random.i64(-5_000_000_000..4_000_000_000)][n.min(2)], 0)
                .unwrap()
        };
        let (day, utc) = (time().date_naive(), time());
        let zone = FixedOffset::east_opt(900 * random.i32(-44..=52)).unwrap();
        let values = [
            json!(n),
            json!(NAMES[n % NAMES.len()]),
            json!(format!("{:05}", random.u32(..20_000))),
            json!(random.i64(1 << 62..)),
            json!(day.to_string()),
            json!(utc.naive_utc().to_string().replace(' ', "T")),
            json!(random.bool()),
            json!(f64::from(random.i32(-999..999)) / 64.0),
        ];
        let position =
            |_| [random.i32(-700..700), random.i32(-340..340)].map(|quarters| f64::from(quarters) / 4.0);
        let line =
            (!n.is_multiple_of(10)).then(|| (0..if n % 10 == 9 { 0 } else { 2 }).map(position).collect());
        Feature { values, seen: utc.with_timezone(&zone), line }
    };
    (0..40).map(feature).collect()
}

impl Feature {
    fn properties(&self) -> Value {
        let mut properties: Value = COLUMNS.into_iter().zip(self.values.clone()).collect();
        properties["seen"] = self.seen.to_rfc3339().into();
        properties
    }

    fn has_place(&self) -> bool {
        self.line.as_ref().is_some_and(|line| !line.is_empty())
    }
}

/// GDAL reads these two, but cannot write them.
fn write_esri_and_topojson(project: &Project, features: &[Feature]) {
    let esri = |feature: &Feature| {
        let mut attributes = feature.properties();
        attributes["seen"] = feature.seen.timestamp_millis().into();
        json!({"attributes": attributes, "geometry": feature.line.as_ref().map(|line| json!({"paths": [line]}))})
    };
    let document = json!({
        "spatialReference": {"wkid": 4326},
        "fields": [{"name": "seen", "type": "esriFieldTypeDate"}, {"name": "big", "type": "esriFieldTypeBigInteger"}],
        "features": features.iter().map(esri).collect::<Value>(),
    });
    project.write("esri.json", document.to_string());

    let geometry = |(n, feature): (usize, &Feature)| json!({"type": feature.line.as_ref().map(|_| "LineString"), "arcs": [n], "properties": feature.properties()});
    let document = json!({
        "type": "Topology",
        "arcs": features.iter().map(|feature| feature.line.clone().unwrap_or_default()).collect::<Value>(),
        "objects": {"a": {"type": "GeometryCollection", "geometries": features.iter().enumerate().map(geometry).collect::<Value>()}},
    });
    project.write("a.topojson", document.to_string());
}

#[test]
fn every_format_gives_back_what_was_written() {
    let (project, features) = (Project::new(), features());
    let geojson = |feature: &Feature| {
        let geometry = feature.line.as_ref().map(|line| json!({"type": "LineString", "coordinates": line}));
        json!({"type": "Feature", "properties": feature.properties(), "geometry": geometry})
    };
    let collection = |features: Value| json!({"type": "FeatureCollection", "features": features}).to_string();
    project.write("all.geojson", collection(features.iter().map(geojson).collect()));
    project.write(
        "placed.geojson",
        collection(features.iter().filter(|it| it.has_place()).map(geojson).collect()),
    );
    write_esri_and_topojson(&project, &features);

    // A file, how `ogr2ogr` makes it, and the columns whose values GDAL's writer does not keep there.
    let formats = [
        ("all.geojson", "", ""),
        ("a.geojsonl", "-f GeoJSONSeq all.geojson", ""),
        ("a.geojsons", "-f GeoJSONSeq all.geojson", ""),
        ("a.gpkg", "all.geojson", ""),
        ("a.sqlite", "-dsco SPATIALITE=YES all.geojson", ""),
        ("plain.sqlite", "all.geojson", ""),
        ("a.gml", "all.geojson", ""),
        ("bare.gml", "-dsco XSISCHEMA=OFF all.geojson", ""),
        ("a.shp", "-lco ENCODING=UTF-8 all.geojson", "seen"),
        ("a.gdb", "-f OpenFileGDB all.geojson", "big"),
        ("a.csv", "-lco GEOMETRY=AS_WKT -mapFieldType DateTime=String all.geojson", "seen"),
        ("a.xlsx", "-mapFieldType Date=DateTime all.geojson", "seen geom"),
        ("a.kml", "-f KML all.geojson", "big day seen"),
        ("a.fgb", "-lco SPATIAL_INDEX=NO placed.geojson", ""),
        ("a.gpx", "-dsco GPX_USE_EXTENSIONS=YES placed.geojson", "big seen"),
        ("a.tab", "placed.geojson", "big seen"),
        ("a.mif", "placed.geojson", "big seen"),
        ("a.kmz", "", "big day seen"),
        ("a.parquet", "", ""),
        ("a.duckdb", "", ""),
        ("esri.json", "", ""),
        ("a.topojson", "", ""),
    ];
    for (name, conversion, _) in formats.iter().filter(|(_, conversion, _)| !conversion.is_empty()) {
        gdal(&project, &format!("ogr2ogr {name} {conversion}"));
    }
    project.write("a.kmz", zipped(&[("doc.kml", project.read("a.kml").as_bytes())]));
    let copy = "LOAD spatial; ATTACH 'a.duckdb'; CREATE TABLE a.t AS FROM ST_Read('a.gpkg'); COPY a.t TO 'a.parquet';";
    project.run_script(Engine::Duckdb, copy, &[]).ok();

    let mut program = String::new();
    for (index, (name, _, lost)) in formats.iter().enumerate() {
        let settings = match *name {
            "a.csv" => "geometry=wkt crs=EPSG:4326",
            "a.duckdb" | "a.mif" => "crs=EPSG:4326",
            _ => "",
        };
        let mut kept: Vec<_> =
            COLUMNS.into_iter().filter(|column| !lost.split(' ').any(|lost| lost == *column)).collect();
        kept.extend((!lost.contains("geom")).then_some("st_xmin(geom) as west, st_ymax(geom) as north"));
        // Some formats have no truth values, or no dates without a time.
        let (declared, kept) = ("{ open: bool }", kept.join(", ").replace("day", "day::date as day"));
        program += &format!(
            "source s{index} = file '{name}' {settings} {declared}\n\
             mapping m{index} from s{index} {{ project {kept} | into file 'out/{index}.jsonl' }}\n"
        );
    }
    project.write("m.map", program);
    for engine in ENGINES {
        project.mapc_on(engine, &["run", "m.map"]).ok();
        for (index, (name, conversion, lost)) in formats.iter().enumerate() {
            let row = |feature: &Feature| -> Value {
                let values = COLUMNS
                    .iter()
                    .zip(&feature.values)
                    .filter(|(column, _)| !lost.split(' ').any(|lost| lost == **column));
                let positions = || feature.line.iter().flatten();
                let edges = [
                    positions().map(|at| at[0]).reduce(f64::min),
                    positions().map(|at| at[1]).reduce(f64::max),
                ];
                let edges = edges.into_iter().filter(|_| !lost.contains("geom")).map(Value::from);
                values.map(|(_, value)| value.clone()).chain(edges).collect()
            };
            let expected: Vec<_> = features
                .iter()
                .filter(|it| it.has_place() || !conversion.contains("placed"))
                .map(row)
                .collect();
            let rows = project.rows_in(&format!("out/{index}.jsonl"));
            assert_eq!(rows.as_array().unwrap().len(), expected.len(), "{name} on {engine:?}");
            for (row, expected) in rows.as_array().unwrap().iter().zip(&expected) {
                let is_exact = lost.contains("big") || row[3] == expected[3];
                assert!(
                    is_exact && close(row, expected, 1e-5),
                    "{name} on {engine:?} gave\n{row}\nnot\n{expected}"
                );
            }
        }
    }
}
