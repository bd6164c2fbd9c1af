//! What GDAL alone would misread, and files that are not whole.

use serde_json::json;

use crate::gis_formats::{bytes, gdal};
use crate::reading::{read_all, refused};
use crate::support::*;

/// `t.csv` has these fields and rows, each with a point. `ogr2ogr` converts it as `conversion` says.
fn convert(project: &Project, fields: &str, types: &str, rows: &[&str], conversion: &str) {
    let rows: String = rows.iter().map(|row| format!("POINT(1 2),{row}\n")).collect();
    project.write("t.csv", format!("WKT,{fields}\n{rows}")).write("t.csvt", format!("WKT,{types}\n"));
    gdal(project, &format!("ogr2ogr -a_srs EPSG:4326 -nlt POINT -select {fields} {conversion} t.csv"));
}

fn many_rows(project: &Project, conversion: &str) {
    let rows: Vec<_> = (0..3000).map(|n| format!("{n},{}", "x".repeat(50))).collect();
    convert(
        project,
        "n,note",
        "Integer,String",
        &rows.iter().map(String::as_str).collect::<Vec<_>>(),
        conversion,
    );
}

fn edit(project: &Project, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut content = bytes(project, name);
    change(&mut content);
    project.write(name, content);
}

fn replace(project: &Project, name: &str, old: &[u8], new: &[u8]) {
    edit(project, name, |content| {
        let at = content.windows(old.len()).position(|found| found == old).unwrap();
        content.splice(at..at + old.len(), new.iter().copied());
    });
}

const AT: &str = "POINT (1 2)";

#[test]
fn text_is_decoded_from_the_code_page_that_the_file_names() {
    let project = Project::new();
    let pages = [
        ("850", 2, "Müller"),
        ("852", 0x64, "Łódź"),
        ("866", 0x26, "Тула"),
        ("932", 0x13, "東京表"),
        ("936", 0x4d, "北京"),
        ("1253", 0xcb, "Αθήνα"),
        ("737", 0x6a, "Αθήνα"),
    ];
    let (mut sources, mut expected) = (Vec::new(), Vec::new());
    for (page, language, text) in pages {
        for name in [format!("cpg{page}"), format!("byte{page}")] {
            convert(&project, "name", "String", &[text], &format!("-lco ENCODING=CP{page} {name}.shp"));
            sources.push(format!("'{name}.shp'"));
            expected.push(json!([[text, AT]]));
        }
        project.write(
            &format!("cpg{page}.cpg"),
            if page.len() == 3 { format!("OEM {page}\r\n") } else { format!("ANSI {page}") },
        );
        std::fs::remove_file(project.path(&format!("byte{page}.cpg"))).unwrap();
        edit(&project, &format!("byte{page}.dbf"), |dbf| dbf[29] = language);
    }
    for name in ["a.tab", "a.mif"] {
        convert(&project, "имя", "String", &["Тула"], &format!("-lco ENCODING=CP1251 {name}"));
    }
    project.write("dos.csv", b"name\r\nM\x81ller\r\n");
    sources.extend(["'a.tab' key=имя", "'a.mif' key=имя", "'dos.csv' encoding='cp850'"].map(str::to_owned));
    expected.extend([json!([["Тула", AT]]), json!([["Тула", AT]]), json!([["Müller"]])]);
    assert_eq!(read_all(&project, Engine::Duckdb, &sources), expected);

    edit(&project, "byte850.dbf", |dbf| dbf[29] = 0x69);
    refused(&project, "'byte850.shp'", &["cannot decode", "cp620"]);
}

#[test]
fn dbase_fields_keep_long_numbers_and_truth_values() {
    let project = Project::new();
    let rows = ["5152934812345678901,18446744073709551615,T", "-7,1,n", ",,?"];
    convert(&project, "long,longer,flag", "String(20),String(20),String(1)", &rows, "a.shp");
    edit(&project, "a.dbf", |dbf| (1..).zip(b"NNL").for_each(|(field, kind)| dbf[32 * field + 11] = *kind));
    convert(&project, "flag", "String(1)", &["Y", "F", "?"], "b.shp");
    edit(&project, "b.dbf", |dbf| dbf[32 + 11] = b'L');
    let expected = [
        json!([
            [5152934812345678901_i64, "18446744073709551615", true, AT],
            [-7, "1", false, AT],
            [null, null, null, AT]
        ]),
        json!([[true, AT], [false, AT], [null, AT]]),
    ];
    assert_eq!(read_all(&project, Engine::Duckdb, &["'a.shp'", "'b.shp'"]), expected);
}

#[test]
fn a_database_is_read_with_the_edits_in_its_log_and_with_microseconds() {
    for conversion in ["-nln t a.gpkg", "-nln t a.sqlite"] {
        let (project, name) = (Project::new(), &conversion[7..]);
        convert(
            &project,
            "n,seen",
            "Integer,DateTime",
            &["1,2024-01-01T00:00:00Z"],
            &format!("-lco SPATIAL_INDEX=NO {conversion}"),
        );
        let program =
            format!("source s = file '{name}'\nmapping m from s {{ project n, seen | into file 'o.jsonl' }}");
        let script = project.mapc(&["compile", "-e", &program]).ok().stdout;

        let editor = rusqlite::Connection::open(project.path(name)).unwrap();
        editor.pragma_update(None, "journal_mode", "WAL").unwrap();
        editor.execute("INSERT INTO t (n, seen) VALUES (2, '1955-06-01T12:00:00.123456+02:00')", []).unwrap();
        project.mapc(&["run", "-e", &program]).ok();
        assert_eq!(
            project.rows_in("o.jsonl"),
            json!([[1, "2024-01-01T00:00:00"], [2, "1955-06-01T10:00:00.123456"]])
        );
        project.run_script(Engine::Duckdb, &script, &[]).exits(1).says("has edits");

        editor.execute("UPDATE t SET seen = 'soon'", []).unwrap();
        refused(&project, &format!("'{name}'"), &["`seen` holds `soon`"]);
    }
}

#[test]
fn a_database_column_may_hold_more_than_its_type_says() {
    for name in ["a.gpkg", "a.sqlite"] {
        let project = Project::new();
        convert(
            &project,
            "id,n,v",
            "Integer,Integer,Real",
            &["1,1,1.5", "2,2,2"],
            &format!("-nln t -lco SPATIAL_INDEX=NO {name}"),
        );
        let edit = "UPDATE t SET id = 5152934812345678901, n = 2.5, v = 'n/a' WHERE id = 2";
        rusqlite::Connection::open(project.path(name)).unwrap().execute(edit, []).unwrap();
        let expected = json!([[1, 1, 1.0, "1.5", AT], [2, 5152934812345678901_i64, 2.5, "n/a", AT]]);
        assert_eq!(read_all(&project, Engine::Duckdb, &[format!("'{name}'")]), [expected], "{name}");
    }
}

#[test]
fn a_file_with_rows_missing_is_refused() {
    let cut: fn(&mut Vec<u8>) = |content| content.truncate(content.len() / 2);
    let blank: fn(&mut Vec<u8>) = |content| {
        let middle = content.len() / 2 / 4096 * 4096;
        content[middle..middle + 4096].fill(0);
    };
    let fewer_rows: fn(&mut Vec<u8>) = |dbf| dbf[5] = 1;
    let stray_entity: fn(&mut Vec<u8>) = |gml| {
        let at = gml.windows(6).rposition(|found| found == b"xxxxxx").unwrap();
        gml[at..at + 6].copy_from_slice(b"&nbsp;");
    };
    let cases = [
        ("-lco SPATIAL_INDEX=NO a.gpkg", "a.gpkg", blank),
        ("a.sqlite", "a.sqlite", blank),
        ("-f OpenFileGDB a.gdb", "a.gdb/a00000009.gdbtable", cut),
        ("a.shp", "a.shp", blank),
        ("a.shp", "a.dbf", blank),
        ("a.shp", "a.dbf", fewer_rows),
        ("a.fgb", "a.fgb", cut),
        ("a.tab", "a.dat", cut),
        ("a.tab", "a.map", cut),
        ("a.mif", "a.mif", cut),
        ("a.mif", "a.mid", cut),
        ("a.gml", "a.gml", stray_entity),
        ("-f KML a.kml", "a.kml", cut),
        ("a.xlsx", "a.xlsx", cut),
    ];
    for (conversion, part, damage) in cases {
        let (project, name) = (Project::new(), conversion.rsplit(' ').next().unwrap());
        many_rows(&project, conversion);
        edit(&project, part, damage);
        refused(&project, &format!("'{name}'"), &[&format!("cannot read {name}")]);
    }
}

#[test]
fn a_geodatabase_with_newer_field_types_is_refused_by_name() {
    let project = Project::new();
    convert(&project, "day", "DateTime", &["2020-02-29"], "-f OpenFileGDB a.gdb");
    replace(&project, "a.gdb/a00000004.gdbtable", b">esriFieldTypeGeometry<", b">esriFieldTypeDateOnly<");
    refused(&project, "'a.gdb'", &["DateOnly", "GeoPackage"]);
}

#[test]
fn a_wfs_answer_must_have_all_its_pages() {
    let project = Project::new();
    for page in [1, 2] {
        let member = format!("<wfs:member><a:t gml:id='t.{page}'><a:n>{page}</a:n></a:t></wfs:member>");
        let spaces = "xmlns:wfs='http://www.opengis.net/wfs/2.0' xmlns:gml='http://www.opengis.net/gml/3.2' xmlns:a='a'";
        project.write(&format!("{page}.gml"), format!("<wfs:FeatureCollection {spaces} numberMatched='2' numberReturned='1'>{member}</wfs:FeatureCollection>").replace('\'', "\""));
    }
    refused(&project, "'1.gml'", &["only 1 of its 2 features"]);
    assert_eq!(read_all(&project, Engine::Duckdb, &["'*.gml'"]), [json!([["t.1", 1], ["t.2", 2]])]);
}

#[test]
fn a_tab_file_is_mapinfo_only_if_it_says_so() {
    let project = Project::new();
    convert(&project, "n,flag", "Integer,String(1)", &["1,T", "2,F", "3,T"], "-nln t t.tab");
    // The first row is deleted.
    edit(&project, "t.dat", |dat| {
        let header_bytes = usize::from(dat[8]);
        dat[header_bytes] = b'*';
    });
    edit(&project, "t.id", |offsets| offsets[..4].fill(0));
    convert(&project, "n,flag", "Integer,String(1)", &["1,T"], "m.mif");
    replace(&project, "m.mif", b"flag Char(1)", b"flag Logical");
    project
        .write("text.tab", "a\tb\n1\t2\n")
        .write("image.tab", "!table\n!version 300\nDefinition Table\n  Type \"RASTER\"\n");
    let expected = [json!([[2, "F", AT], [3, "T", AT]]), json!([[1, true, AT]]), json!([[1, 2]])];
    assert_eq!(read_all(&project, Engine::Duckdb, &["'t.tab'", "'m.mif'", "'text.tab'"]), expected);
    refused(&project, "'image.tab'", &["raster"]);
}

#[test]
fn rasters_and_osm_extracts_are_told_what_to_do() {
    let project = Project::new();
    refused(project.write("dem.tif", "II*"), "'dem.tif'", &["does not read rasters", "gdal_translate"]);
    refused(
        project.write("city.osm.pbf", "x"),
        "'city.osm.pbf'",
        &["does not read OpenStreetMap", "ogr2ogr"],
    );
}
