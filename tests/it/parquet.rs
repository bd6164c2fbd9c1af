//! Parquet's ways to store geometry, and tables that are folders.

use mapc::catalog::{FileLocation, GeometryFacts, Location};
use mapc::engine::Session;
use serde_json::{Value, json};

use crate::gis_formats::bytes;
use crate::reading::{read_all, refused};
use crate::support::*;

/// Each file with its query, and the GeoParquet metadata that it gets instead of DuckDB's own.
fn written(files: &[(&str, &str, Value)]) -> Project {
    let project = Project::new();
    let copy = |(name, query, geo): &(&str, &str, Value)| {
        project.write(name, "");
        let metadata = if geo.is_null() { String::new() } else { format!(", KV_METADATA {{geo: '{geo}'}}") };
        format!("COPY (SELECT {query}) TO '{name}' (FORMAT parquet, GEOPARQUET_VERSION 'NONE'{metadata});\n")
    };
    project
        .run_script(
            Engine::Duckdb,
            &format!("LOAD spatial;\n{}", files.iter().map(copy).collect::<String>()),
            &[],
        )
        .ok();
    project
}

fn geo(mut about: Value) -> Value {
    about["geometry_types"] = json!([]);
    json!({"version": "1.1.0", "primary_column": "g", "columns": {"g": about}})
}

pub fn facts(project: &Project, name: &str) -> GeometryFacts {
    let file = FileLocation { path: project.path(name), settings: Default::default(), remote: None };
    let mut session = Session::open(None, Default::default()).unwrap();
    let catalog = session.describe(&[Location::File(file)], &project.path("")).unwrap();
    catalog
        .into_values()
        .next()
        .unwrap()
        .unwrap()
        .columns
        .into_iter()
        .find_map(|column| column.geometry)
        .unwrap()
}

const WKB: &str = "ST_AsWKB(ST_Point(1, 2))::blob AS g";

#[test]
fn every_encoding_gives_the_same_shapes() {
    let at = |x: f64, y: f64| format!("{{x: {x}::double, y: {y}::double}}");
    let ring = format!("[{}, {}, {}, {}]", at(0.0, 0.0), at(1.0, 0.0), at(0.1, 1.0), at(0.0, 0.0));
    let cases = [
        ("point", at(1.0, 2.0), json!("POINT (1 2)")),
        ("point", "{x: 'nan'::double, y: 'nan'::double}".into(), json!("POINT EMPTY")),
        ("point", "NULL::struct(x double, y double)".into(), json!(null)),
        ("point", "{x: 1::double, y: 2::double, z: 3::double}".into(), json!("POINT Z (1 2 3)")),
        ("multipoint", format!("[{}, {}]", at(1.0, 2.0), at(3.0, 4.0)), json!("MULTIPOINT (1 2, 3 4)")),
        ("linestring", "[]::struct(x double, y double)[]".into(), json!("LINESTRING EMPTY")),
        ("geoarrow.linestring", "[[1, 2], [3, 4]]::double[][]".into(), json!("LINESTRING (1 2, 3 4)")),
        ("multilinestring", format!("[{ring}]"), json!("MULTILINESTRING ((0 0, 1 0, 0.1 1, 0 0))")),
        ("polygon", format!("[{ring}]"), json!("POLYGON ((0 0, 1 0, 0.1 1, 0 0))")),
        ("multipolygon", format!("[[{ring}]]"), json!("MULTIPOLYGON (((0 0, 1 0, 0.1 1, 0 0)))")),
    ];
    let texts: Vec<_> = cases
        .iter()
        .enumerate()
        .map(|(n, (_, value, _))| (format!("{n}.parquet"), format!("{value} AS g")))
        .collect();
    let files = texts.iter().zip(&cases).map(|((name, query), (encoding, ..))| {
        (name.as_str(), query.as_str(), geo(json!({"encoding": encoding})))
    });
    let project = written(&files.collect::<Vec<_>>());
    let sources: Vec<_> = texts.iter().map(|(name, _)| format!("'{name}'")).collect();
    assert_eq!(read_all(&project, Engine::Duckdb, &sources), cases.map(|(.., wkt)| json!([[wkt]])));
}

#[test]
fn the_crs_the_edges_and_the_main_column_are_what_the_file_says() {
    let wkt = crate::gis_formats::gdal(&Project::new(), "gdalsrsinfo --single-line -o wkt2 EPSG:25833");
    let early = json!({"version": "0.1.0", "primary_column": "g", "columns": {"g": {"encoding": "WKB", "crs": wkt.trim().replace('\'', ""), "geometry_type": "Point"}}});
    let covering = json!({"bbox": {"xmin": ["box", "xmin"], "ymin": ["box", "ymin"], "xmax": ["box", "xmax"], "ymax": ["box", "ymax"]}});
    let mut two = geo(json!({"encoding": "WKB"}));
    two["columns"]["centre"] = two["columns"]["g"].clone();
    let project = written(&[
        ("early.parquet", WKB, early),
        ("own.parquet", "ST_Point(1, 2) AS g", Value::Null),
        ("coded.parquet", "ST_Point(1, 2)::geometry('EPSG:25833') AS g", Value::Null),
        ("unknown.parquet", WKB, geo(json!({"encoding": "WKB", "crs": null}))),
        ("edges/flat.parquet", WKB, geo(json!({"encoding": "WKB", "covering": covering}))),
        ("edges/round.parquet", WKB, geo(json!({"encoding": "WKB", "edges": "spherical"}))),
        ("two.parquet", &format!("ST_AsWKB(ST_Point(7, 7))::blob AS centre, {WKB}"), two),
        ("labels/1.parquet", "ST_Point(1, 2)::geometry('EPSG:4326') AS g", Value::Null),
        ("labels/2.parquet", WKB, geo(json!({"encoding": "WKB"}))),
        ("labels/3.parquet", "ST_Point(1, 2)::geometry('EPSG:4326') AS g, 1 AS n", Value::Null),
    ]);
    // In the footer, the number of the type's field makes GEOMETRY into GEOGRAPHY.
    let mut geography = bytes(&project, "own.parquet");
    let at = geography.windows(2).rposition(|found| found == [0x0c, 17 * 2]).unwrap();
    geography[at + 1] = 18 * 2;
    project.write("geography.parquet", geography);

    let found = |name| {
        let facts = facts(&project, name);
        (facts.crs.and_then(|crs| crs.epsg), facts.geography, facts.covering)
    };
    assert_eq!(found("early.parquet"), (Some(25833), false, None));
    assert_eq!(found("own.parquet"), (Some(4326), false, None));
    assert_eq!(found("coded.parquet"), (Some(25833), false, None));
    assert_eq!(found("unknown.parquet"), (None, false, None));
    assert_eq!(found("edges/flat.parquet"), (Some(4326), false, Some("box".into())));
    assert_eq!(found("edges/round.parquet"), (Some(4326), true, None));
    assert_eq!(found("geography.parquet"), (Some(4326), true, None));
    refused(&project, "'edges/*.parquet'", &["spherical in only some"]);

    let cases = [
        ("'early.parquet'", json!([[1.0]])),
        ("'geography.parquet'", json!([[1.0]])),
        ("'two.parquet'", json!([[1.0]])),
        ("'two.parquet' geometry=centre", json!([[7.0]])),
        ("'labels'", json!([[1.0], [1.0], [1.0]])),
    ];
    for (source, expected) in cases {
        project.write(
            "m.map",
            format!("source s = file {source}\nmapping m from s {{ project st_x(geom) as x }}"),
        );
        assert_eq!(project.rows(Engine::Duckdb, "m.map"), expected, "{source}");
    }
}

#[test]
fn every_row_of_every_part_is_matched_by_itself() {
    let part = |first: usize, extra: &str| {
        format!("i AS id, i * 100 AS x, 0 AS y{extra} FROM range({first}, {first} + 2) AS r(i)")
    };
    let clashing = ", 0 AS File_Row_Number, 'a' AS filename, 0 AS file_index";
    let project = written(&[
        ("parts.parquet/part-0.parquet", &part(0, ""), Value::Null),
        ("parts.parquet/part-1.parquet", &part(2, ""), Value::Null),
        ("parts.parquet/_temporary/part-1.parquet", &part(2, ""), Value::Null),
        ("parts.parquet/.part-1.parquet", &part(2, ""), Value::Null),
        ("unlike/k=1/000000_0", &part(0, ""), Value::Null),
        ("unlike/k=2/000000_0", &part(2, clashing), Value::Null),
        ("one.parquet", &part(0, clashing).replace("+ 2", "+ 4"), Value::Null),
    ]);
    let members = ["part-0.parquet", "part-1.parquet"]
        .map(|name| (name, bytes(&project, &format!("parts.parquet/{name}"))));
    project.write(
        "parts.zip",
        crate::gis_formats::zipped(&members.each_ref().map(|(name, content)| (*name, &content[..]))),
    );
    project
        .write("parts.parquet/_SUCCESS", "")
        .write("stops.csv", "name,x,y\nA,0,1\nB,100,1\nC,200,1\nD,300,1\n");
    project
        .write("text.csv/part-0.csv", "id,x,y\n0,0,0\n1,100,0\n")
        .write("text.csv/part-1.csv", "id,x,y\n2,200,0\n3,300,0\n");
    for source in [
        "'parts.parquet'",
        "'p*.parquet'",
        "'parts.parquet/*.parquet'",
        "'unlike'",
        "'one.parquet'",
        "'parts.zip' layer='*'",
        "'text.csv'",
    ] {
        let program = format!(
            "source s = file {source} x=x y=y crs=EPSG:25833\nsource stops = file 'stops.csv' x=x y=y crs=EPSG:25833\n\
             mapping m from s {{ match nearest stops | reduce first name | project id, name }}"
        );
        project.write("m.map", program).gives(json!([[0, "A"], [1, "B"], [2, "C"], [3, "D"]]), 0.0);
    }
}

#[test]
fn a_table_has_its_finished_parts_whatever_their_names() {
    let names = ["t/a.parquet", "t/b.pq", "t/k=1/0.snappy", "t/_temporary/0/a.parquet"];
    let project = written(&names.map(|name| (name, "1 AS v", Value::Null)));
    project.write("t/notes.md", "about");
    let expected = [json!([[1, null], [1, null], [1, 1]]), json!([[1]])];
    assert_eq!(read_all(&project, Engine::Duckdb, &["'t'", "'t/**/*.parquet'"]), expected);
    project.write("t/_delta_log/0.json", "{}");
    for source in ["'t'", "'.'", "'t/*.parquet'", "'*/*.parquet'", "'t/k=1'"] {
        refused(&project, source, &["Delta Lake"]);
    }
}

#[test]
fn a_number_that_would_change_is_refused_where_it_is_read() {
    let project = written(&[
        ("wide.parquet", "[1.5::decimal(38,10)] AS v, 1 AS n", Value::Null),
        ("mixed/a.parquet", "9007199254740993 AS v, 16777217 AS n", Value::Null),
        ("mixed/b.parquet", "0.5::double AS v, 0.1::float AS n", Value::Null),
    ]);
    project.write("a.jsonl", r#"{"v":9007199254740993,"n":1}"#).write("b.jsonl", r#"{"v":0.5,"n":0.5}"#);
    // The footer has the scale and the precision twice.
    let mut wide = bytes(&project, "wide.parquet");
    while let Some(at) = wide.windows(4).position(|found| found == [0x15, 10 * 2, 0x15, 38 * 2]) {
        wide[at + 3] = 50 * 2;
    }
    project.write("wide.parquet", wide);
    for (path, words, others) in [
        ("wide.parquet", "over 38 digits", json!([[1]])),
        ("mixed", "9007199254740993, a whole number", json!([[16777217.0], [0.1]])),
        ("[ab].jsonl", "9007199254740993, a whole number", json!([[1.0], [0.5]])),
    ] {
        let program = |column| format!("source s = file '{path}' mapping m from s {{ project {column} }}");
        project.write("m.map", program("n")).gives(others, 0.0);
        project.mapc(&["run", "-e", &program("v")]).exits(1).says(words);
    }
}

#[test]
fn partition_folders_below_the_source_are_columns() {
    let point = |n| format!("{n} AS v, {{x: 1::double, y: 2::double}} AS g");
    let project = written(&[
        ("v=9/lake/year=2023/zip=01001/0.parquet", "1 AS v", Value::Null),
        ("v=9/lake/year=2024/zip=a%2Fb/0.parquet", "2 AS v", Value::Null),
        ("v=9/lake/year=__HIVE_DEFAULT_PARTITION__/zip=16051/0.parquet", "3 AS v", Value::Null),
        ("labels/my%20key=1.1/0.parquet", "1 AS v", Value::Null),
        ("labels/my%20key=1.10/0.parquet", "2 AS v", Value::Null),
        ("arrow/day=2024-03-01/0.parquet", &point(1), geo(json!({"encoding": "point"}))),
    ]);
    let all = json!([[1, 2023, "01001"], [2, 2024, "a/b"], [3, null, "16051"]]);
    let sources =
        ["'v=9/lake'", "'v=9/lake/*/*/*.parquet'", "'v=9/lake/year=2023/zip=01001/0.parquet'", "'arrow'"];
    let expected = [all.clone(), all, json!([[1]]), json!([[1, "2024-03-01", "POINT (1 2)"]])];
    assert_eq!(read_all(&project, Engine::Duckdb, &sources), expected);
    assert_eq!(read_all(&project, Engine::Duckdb, &["'labels'"]), [json!([[1, "1.1"], [2, "1.10"]])]);
    assert!(project.read("out/0.jsonl").contains("\"my key\""));
}

#[test]
fn an_output_cannot_go_into_a_folder_that_is_read() {
    let project = written(&[("lake/0.parquet", "1 AS v", Value::Null)]);
    project.write("m.map", "source s = file 'lake' mapping m from s { into file 'lake/new/1.parquet' }");
    project.mapc(&["run", "m.map"]).exits(1).says("is also an input");
}
