//! Files that GDAL and DuckDB wrote.

use serde_json::{Value, json};

use crate::reading::{read_all, refused};
use crate::support::*;

const PLACES: &str = r#"{"type":"FeatureCollection","features":[
  {"type":"Feature","properties":{"zip":"01001","name":"Köln €","day":"1969-12-31"},"geometry":{"type":"Point","coordinates":[10,50]}},
  {"type":"Feature","properties":{"zip":"01002","name":"Gera","day":"1970-01-01"},"geometry":{"type":"Point","coordinates":[11,51]}}]}"#;

pub fn gdal(project: &Project, command: &str) -> String {
    let mut words = command.split(' ');
    Finished::from(project.command(words.next().unwrap()).args(words).output().unwrap()).ok().stdout
}

pub fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn places() -> Project {
    let project = Project::new();
    project.write("p.geojson", PLACES);
    project
}

pub fn bytes(project: &Project, name: &str) -> Vec<u8> {
    std::fs::read(project.path(name)).unwrap()
}

#[test]
fn every_format_gives_the_same_places() {
    let project = places();
    let conversions = [
        "p.gpkg",
        "p.shp -lco ENCODING=UTF-8",
        "ansi.shp -lco ENCODING=CP1252",
        "p.fgb -lco SPATIAL_INDEX=NO",
        "p.gml -f GML",
        "p.gdb -f OpenFileGDB",
        "p.xlsx -lco GEOMETRY=NO",
        "feet.shp -lco ENCODING=UTF-8 -t_srs EPSG:2263",
        "utm.geojson -t_srs EPSG:25832",
    ];
    for conversion in conversions {
        let (name, options) = conversion.split_once(' ').unwrap_or((conversion, "-q"));
        gdal(&project, &format!("ogr2ogr {options} {name} p.geojson"));
    }
    project.write("alone/p.gml", bytes(&project, "p.gml"));
    let parts = ["p.shp", "p.shx", "p.dbf", "p.prj", "p.cpg"]
        .map(|name| (format!("folder/{name}"), bytes(&project, name)));
    let mut members: Vec<_> = parts.iter().map(|(name, content)| (name.as_str(), &content[..])).collect();
    members.extend([("readme.txt", &b"hello"[..]), ("__MACOSX/._p.shp", b"")]);
    project.write("p.zip", zipped(&members));
    let make = "LOAD spatial; ATTACH 'p.duckdb'; CREATE TABLE p.t AS FROM ST_Read('p.gpkg'); COPY (FROM ST_Read('p.gpkg')) TO 'p.parquet';
        COPY (SELECT * REPLACE (ST_AsWKB(geom)::blob AS geom) FROM p.t) TO 'wkb.parquet';";
    project.run_script(Engine::Duckdb, make, &[]).ok();

    let files = [
        "'p.geojson'",
        "'utm.geojson'",
        "'p.gpkg'",
        "'p.shp'",
        "'ansi.shp'",
        "'feet.shp'",
        "'p.zip'",
        "'p.fgb'",
        "'p.gml'",
        "'alone/p.gml'",
        "'p.gdb'",
        "'p.parquet'",
        "'wkb.parquet' geometry=geom crs=EPSG:4326",
        "'p.duckdb' crs=EPSG:4326",
    ];
    let declare = |(n, file)| {
        format!(
            "source s{n} = file {file}\nmapping m{n} from s{n} {{ project zip, name, day::date as day, lon() as x, lat() as y | into file '{n}.jsonl' }}\n"
        )
    };
    project
        .write("m.map", files.iter().enumerate().map(declare).collect::<String>())
        .mapc(&["run", "m.map"])
        .ok();
    let expected =
        json!([["01001", "Köln €", "1969-12-31", 10.0, 50.0], ["01002", "Gera", "1970-01-01", 11.0, 51.0]]);
    for (n, file) in files.iter().enumerate() {
        let rows = project.rows_in(&format!("{n}.jsonl"));
        assert!(close(&rows, &expected, 1e-6), "{file} gave {rows}");
    }
    assert_eq!(project.path("alone").read_dir().unwrap().count(), 1, "a .gfs was left");

    let whole = read_all(&project, Engine::Duckdb, &["'p.xlsx'", "'p.shp'"]);
    assert_eq!(whole[0][0], json!(["01001", "Köln €", "1969-12-31"]));
    assert_eq!(whole[1][1], json!(["01002", "Gera", "1970-01-01", "POINT (11 51)"]));
}

#[test]
fn a_workbook_may_count_days_from_1904() {
    let project = places();
    gdal(&project, "ogr2ogr p.xlsx p.geojson");
    let mut workbook = zip::ZipArchive::new(std::fs::File::open(project.path("p.xlsx")).unwrap()).unwrap();
    let count = workbook.len();
    let part = |index| {
        let member = workbook.by_index(index).unwrap();
        let name = member.enclosed_name().unwrap().to_string_lossy().into_owned();
        (
            name,
            std::io::read_to_string(member)
                .unwrap()
                .replace("<sheets>", "<workbookPr date1904=\"1\"/><sheets>"),
        )
    };
    let parts: Vec<_> = (0..count).map(part).collect();
    project.write(
        "mac.xlsx",
        zipped(&parts.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect::<Vec<_>>()),
    );
    assert_eq!(
        read_all(&project, Engine::Duckdb, &["'mac.xlsx'"])[0][1],
        json!(["01002", "Gera", "1974-01-02"])
    );
}

#[test]
fn arcs_become_segments() {
    let project = Project::new();
    let shapes = "id,WKT\n1,\"COMPOUNDCURVE((0 -1,0 0),CIRCULARSTRING(0 0,1 1,2 0))\"\n\
        2,\"MULTISURFACE(CURVEPOLYGON(CIRCULARSTRING(0 0,2 0,0 0)))\"\n3,\"CIRCULARSTRING Z(2 0 1,1 1 1,0 0 1)\"\n";
    gdal(project.write("c.csv", shapes), "ogr2ogr -a_srs EPSG:25833 -select id c.gpkg c.csv");
    project.write(
        "m.map",
        "source c = file 'c.gpkg'\nmapping m from c { project st_length(geom) + st_area(geom) as size }",
    );
    let (rows, pi) = (project.rows(Engine::Duckdb, "m.map"), std::f64::consts::PI);
    assert!(close(&rows, &json!([[1.0 + pi], [pi], [pi]]), 1e-4), "{rows}");
}

#[test]
fn damaged_files_are_refused_and_not_read_in_part() {
    let project = places();
    for name in ["p.shp", "p.fgb", "p.gml", "p.gpkg"] {
        gdal(&project, &format!("ogr2ogr {name} p.geojson"));
        let whole = bytes(&project, name);
        let kept = if name == "p.gpkg" { whole.len() / 2 } else { whole.len() - 30 };
        refused(project.write(name, &whole[..kept]), &format!("'{name}'"), &["cannot read", name]);
    }
    refused(
        project.write("out.zip", zipped(&[("../x.csv", b"a\n1\n")])),
        "'out.zip'",
        &["leads out of the archive"],
    );
}

#[test]
fn several_layers_need_a_choice() {
    let project = places();
    gdal(&project, "ogr2ogr -nln parks p.gpkg p.geojson");
    gdal(&project, "ogr2ogr -update -nln trees -limit 1 p.gpkg p.geojson");
    refused(&project, "'p.gpkg'", &["several layers: `parks`, `trees`"]);
    refused(&project, "'p.gpkg' layer='tres'", &["layer='trees'"]);
    assert_eq!(
        read_all(&project, Engine::Duckdb, &["'p.gpkg' layer='Trees'"])
            .iter()
            .filter_map(Value::as_array)
            .flatten()
            .count(),
        1
    );
}

#[test]
fn a_description_is_reused_until_its_file_changes() {
    let project = places();
    gdal(&project, "ogr2ogr p.gpkg p.geojson");
    project.write("m.map", "source p = file 'p.gpkg'\nmapping m from p { project zip }");
    let without_duckdb = || {
        Finished::from(
            project.mapc_command(&["check", "m.map"]).env("MAPC_DUCKDB", "missing").output().unwrap(),
        )
    };
    project.mapc(&["check", "m.map"]).ok();
    without_duckdb().ok();
    gdal(&project, "ogr2ogr -overwrite -select name p.gpkg p.geojson");
    without_duckdb().exits(2).says("MAPC_DUCKDB");
    project.mapc(&["check", "m.map"]).exits(1).says("zip");
}
