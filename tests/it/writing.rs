//! File outputs, as GDAL and mapc read them back.

use serde_json::{Value, json};

use crate::gis_formats::gdal;
use crate::reading::read_all;
use crate::support::*;

fn project() -> Project {
    let project = Project::new();
    let rows = "fid,day,at,note,wkt\n1,1969-12-31,1960-01-02 03:04:05.5,Köln,POINT(500000 0)\n1,,,,\n";
    project.write("s.csv", rows);
    project
}

fn run(project: &Project, engine: Engine, pipeline: &str) -> Finished {
    let program =
        format!("source s = file 's.csv' geometry=wkt crs=EPSG:32633\nmapping m from s {{ {pipeline} }}");
    project.mapc_on(engine, &["run", "-e", &program])
}

#[test]
fn every_format_keeps_values_and_crs_and_both_engines_write_the_same_text() {
    let project = project();
    let extensions = ["gpkg", "fgb", "parquet", "geojson", "csv", "tsv", "json", "jsonl"];
    for engine in ENGINES {
        let into = extensions.map(|extension| format!("into file 'new/{}/o.{extension}'", engine.name()));
        run(&project, engine, &into.join(" | ")).ok();
    }
    for extension in &extensions[3..] {
        let [duckdb, postgis] =
            ENGINES.map(|engine| project.read(&format!("new/{}/o.{extension}", engine.name())));
        assert_eq!(duckdb, postgis);
    }
    let info = |extension| gdal(&project, &format!("ogrinfo -al new/postgis/o.{extension}"));
    for (extension, words) in [
        (
            "gpkg",
            &[
                "\"EPSG\",32633",
                "Geometry: Point",
                "day (Date) = 1969/12/31",
                "at (DateTime) = 1960/01/02 03:04:05.5",
            ][..],
        ),
        ("fgb", &["\"EPSG\",32633", "= 1969/12/31", "POINT (500000 0)"]),
        ("geojson", &["\"EPSG\",4326", "day (Date) = 1969/12/31", "POINT (15"]),
    ] {
        let info = info(extension);
        assert!(words.iter().chain(&["Feature Count: 2", "Köln"]).all(|word| info.contains(word)), "{info}");
    }
    assert!(!project.read("new/duckdb/o.geojson").contains("crs"));

    let sources =
        ["parquet", "csv", "tsv", "json", "jsonl"].map(|extension| format!("'new/duckdb/o.{extension}'"));
    for rows in read_all(&project, Engine::Duckdb, &sources) {
        let first = json!([1, "1969-12-31", "1960-01-02T03:04:05.5", "Köln", "POINT (500000 0)"]);
        assert_eq!(rows, json!([first, [1, null, null, null, null]]));
    }
    project.write(
        "m.map",
        "source p = file 'new/duckdb/o.parquet'\nmapping m from p { limit 1 | project lon() as x }",
    );
    assert!(close(&project.rows(Engine::Duckdb, "m.map"), &json!([[15.0]]), 1e-9));
}

#[test]
fn no_rows_and_names_that_gdal_reserves_come_back() {
    let project = project();
    run(
        &project,
        Engine::Duckdb,
        "limit 1 | project 7 as \"OGC_FID\", geom | into file 'a.fgb' | into file 'a.gpkg'",
    )
    .ok();
    let empty = ["fgb", "gpkg", "parquet", "geojson", "csv"].map(|extension| format!("'b.{extension}'"));
    run(&project, Engine::Duckdb, &format!("where fid = 0 | into file {}", empty.join(" | into file "))).ok();
    assert!(gdal(&project, "ogrinfo -al b.fgb").contains("32633"));
    assert!(read_all(&project, Engine::Duckdb, &empty).iter().all(|rows| *rows == json!([])));
    read_all(&project, Engine::Duckdb, &["'a.fgb'", "'a.gpkg'"]);
    for file in ["out/0.jsonl", "out/1.jsonl"] {
        assert!(
            project.read(file).ends_with("\"ogc_fid\":7,\"geom\":\"POINT (500000 0)\"}\n"),
            "{}",
            project.read(file)
        );
    }
}

#[test]
fn json_is_always_valid_and_geojson_follows_the_right_hand_rule() {
    let project = project();
    project.write("s.csv", "n\nNaN\n");
    let program = "source s = file 's.csv' { n: float } mapping m from s crs=EPSG:32633 { project n, [n, 1] as list, jsonb_build_object('n', n, 't', 'NaN') as o, \
        st_geomfromtext('POLYGON((0 0,0 1,1 1,0 0))') as geom | into file 'o.geojson' crs=EPSG:32633 }";
    for engine in ENGINES {
        project.mapc_on(engine, &["run", "-e", program]).ok();
        let written: Value = serde_json::from_str(&project.read("o.geojson")).unwrap();
        assert_eq!(written["crs"]["properties"]["name"], "urn:ogc:def:crs:EPSG::32633");
        let feature = &written["features"][0];
        assert_eq!(
            feature["properties"],
            json!({"n": null, "list": [null, 1.0], "o": {"n": null, "t": "NaN"}})
        );
        assert_eq!(
            feature["geometry"]["coordinates"],
            json!([[[0.0, 0.0], [1.0, 1.0], [0.0, 1.0], [0.0, 0.0]]])
        );
    }
}

#[test]
fn text_stays_text_in_a_spreadsheet_and_comes_back_unchanged() {
    let project = Project::new();
    let rows = json!([{"t": "=1+1", "n": -1}, {"t": "-2.5", "n": -2}, {"t": "@x", "n": 3}, {"t": "'+a", "n": 4}, {"t": "", "n": 5}]);
    project.write("s.json", rows.to_string());
    project.mapc(&["run", "-e", "project t, n", "--base", "s.json", "-o", "o.csv"]).ok();
    assert_eq!(project.read("o.csv"), "t,n\n'=1+1,-1\n-2.5,-2\n'@x,3\n''+a,4\n\"\",5\n");
    let [original, again] = &read_all(&project, Engine::Duckdb, &["'s.json'", "'o.csv'"])[..] else {
        panic!()
    };
    assert_eq!(original, again);
}

#[test]
fn a_geopackage_keeps_its_other_layers_even_when_runs_overlap() {
    let project = project();
    gdal(&project, "ogr2ogr -nln theirs o.gpkg s.csv");
    run(&project, Engine::Duckdb, "into file 'o.gpkg' layer='one' | into file 'o.gpkg' layer='Two \"2\"'")
        .ok();
    std::thread::scope(|scope| {
        for pipeline in [
            "limit 1 | into file 'o.gpkg' layer='one' crs=EPSG:4326",
            "project note | into file 'o.gpkg' layer='plain'",
        ] {
            scope.spawn(|| run(&project, Engine::Duckdb, pipeline).ok());
        }
    });
    let layers = gdal(&project, "ogrinfo -q o.gpkg");
    let mut layers: Vec<_> = layers.lines().map(|line| &line[3..]).collect();
    layers.sort();
    assert_eq!(layers, ["Two \"2\" (Point)", "one (Point)", "plain (None)", "theirs"]);
    let by_index = gdal(&project, "ogrinfo -spat 14 -1 16 1 o.gpkg one");
    assert!(by_index.contains("Feature Count: 1") && by_index.contains("POINT (15"), "{by_index}");
    assert!(gdal(&project, "ogrinfo -so o.gpkg theirs").contains("Feature Count: 2"));

    let script =
        project.mapc(&["compile", "-e", "project note", "--base", "s.csv", "-o", "o.gpkg"]).ok().stdout;
    project.run_script(Engine::Duckdb, &script, &[]).exits(1).says("has other layers");
}

#[test]
fn no_file_changes_unless_all_can_be_written() {
    let project = project();
    project.write("a.csv", "old").write("notes.gpkg", "not a database, but somebody's file");
    let cases = [
        ("into file 'notes.gpkg'", 2, "not a readable GeoPackage"),
        ("derive '12345678901234567.89'::decimal(20,2) as d | into file 'b.gpkg'", 1, "12345678901234567.89"),
        ("derive '2024-01-02 03:04:05.000001'::timestamp as t | into file 'b.fgb'", 1, "milliseconds"),
    ];
    for (pipeline, code, words) in cases {
        let (stages, into) = pipeline.split_at(pipeline.find("into").unwrap());
        run(&project, Engine::Duckdb, &format!("{stages} into file 'a.csv' | {into}"))
            .exits(code)
            .says(words);
        assert_eq!(project.read("a.csv"), "old");
        assert_eq!(project.path("").read_dir().unwrap().count(), 3);
    }
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_link_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let project = project();
    project.write("real/o.csv", "old");
    std::fs::set_permissions(project.path("real/o.csv"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real/o.csv", project.path("o.csv")).unwrap();
    run(&project, Engine::Duckdb, "project fid | into file 'o.csv'").ok();
    assert_eq!(project.read("real/o.csv"), "fid\n1\n1\n");
    assert_eq!(project.path("o.csv").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn control_characters_in_names_and_paths_stay_as_they_are() {
    let names = ["a\nb", "c\r\nd;\n.quit\n\\q", "e\t\u{1}\u{18}\u{7f}'"];
    let row = Value::Object(names.iter().map(|name| (name.to_string(), json!(name))).collect());
    let expected = format!("{row}\n");
    let project = Project::new();
    project.write("in\nput/s\r\n.json", format!("[{row}]"));
    let arguments =
        |command, output| [command, "-e", "limit 1", "--base", "in\nput/s\r\n.json", "-o", output];
    for engine in ENGINES {
        for file in ["o\n/1.jsonl", "o\n/1.parquet", "o\n/1.gpkg", "o\n/1.geojson"] {
            project.mapc_on(engine, &arguments("run", file)).ok();
            project.mapc_on(engine, &["run", "-e", "limit 1", "--base", file, "-o", "back.jsonl"]).ok();
            let back = project.read("back.jsonl").replace("\"fid\":1,", "").replace(",\"geom\":null", "");
            assert_eq!(back, expected, "{file:?}");
        }
        let script = project.mapc_on(engine, &arguments("compile", "by\r\nscript/o.jsonl")).ok().stdout;
        project.run_script(engine, &script, &[]).ok();
        assert_eq!(project.read("by\r\nscript/o.jsonl"), expected);
        std::fs::remove_file(project.path("by\r\nscript/o.jsonl")).unwrap();
    }
    project.write("s.csv", "a\u{1}b\n1\n");
    project.mapc(&["run", "-e", "limit 1", "--base", "s.csv", "-o", "o.csv"]).ok();
    assert_eq!(project.read("o.csv"), "a\u{1}b\n1\n");
    project.write("s.json", r#"[{"a\n\u0003": 1}]"#);
    project.mapc(&["run", "-e", "limit 1", "--base", "s.json"]).exits(1).says("U+0003");
}
