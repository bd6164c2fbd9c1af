//! Patterns of many small files, which are read in batches.

use serde_json::{Value, json};

use crate::gis_formats::{bytes, gdal, zipped};
use crate::reading::{read_all, refused};
use crate::support::*;

const FILES: usize = 24;
const SHAPEFILE: [&str; 4] = ["shp", "shx", "dbf", "prj"];

/// Converts CSV rows of a geometry, a whole number, a name and a date.
fn convert(project: &Project, rows: &str, conversion: &str) {
    project.write("t.csv", format!("WKT,n,name,day\n{rows}")).write("t.csvt", "WKT,Integer,String,Date\n");
    gdal(project, &format!("ogr2ogr -nlt POINT -select n,name,day -a_srs EPSG:4326 {conversion} t.csv"));
}

fn copy(project: &Project, from: &str, to: &str, extension: &str) {
    for part in if extension == "shp" { &SHAPEFILE[..] } else { std::slice::from_ref(&extension) } {
        project.write(&format!("{to}.{part}"), bytes(project, &format!("{from}.{part}")));
    }
}

/// Fills `in/` with files that take turns at three contents.
fn tiles(extension: &str) -> Project {
    let project = Project::new();
    let contents = ["POINT(1 2),1,Köln,1969-12-31\nPOINT(1 2),2,,\n", "POINT(3 4),3,Gera,2024-02-29\n", ""];
    for (at, rows) in contents.into_iter().enumerate() {
        convert(&project, rows, &format!("kind{at}.{extension}"));
    }
    for at in 0..FILES {
        copy(&project, &format!("kind{}", at % 3), &format!("in/{at:02}"), extension);
    }
    project
}

fn compiled(project: &Project, source: &str) -> String {
    project.write("one.map", format!("source s = file {source}\nmapping m from s {{ into file 'm.csv' }}"));
    project.mapc(&["compile", "one.map"]).ok().stdout
}

/// The rows of a pattern, which must be those of its files when each is a source of its own.
fn rows_as_if_alone(project: &Project, extension: &str) -> Vec<Value> {
    let mut sources: Vec<_> = (0..FILES).map(|at| format!("'in/{at:02}.{extension}'")).collect();
    sources.push(format!("'in/*.{extension}'"));
    let mut each = read_all(project, Engine::Duckdb, &sources);
    let together = each.pop().unwrap().as_array().unwrap().clone();
    assert_eq!(together, each.iter().flat_map(|rows| rows.as_array().unwrap().clone()).collect::<Vec<_>>());
    together
}

#[test]
fn alike_files_are_one_copy_with_the_rows_that_each_has_alone() {
    for extension in ["shp", "gpkg", "fgb"] {
        let project = tiles(extension);
        assert_eq!(rows_as_if_alone(&project, extension).len(), FILES);
        let script = compiled(&project, &format!("'in/*.{extension}'"));
        assert_eq!((script.matches("read_parquet(").count(), script.matches("ST_Read(").count()), (1, 0));
    }
}

#[test]
fn a_few_files_are_read_as_they_are() {
    let script = compiled(&tiles("shp"), "'in/0[147].shp'");
    assert_eq!((script.matches("read_parquet(").count(), script.matches("ST_Read(").count()), (0, 3));
}

#[test]
fn archives_and_code_pages_are_read_in_batches_too() {
    let project = Project::new();
    let names = ["Tula", "Тула", "Gera", "Омск"];
    for (at, name) in names.into_iter().enumerate() {
        convert(&project, &format!("POINT(1 2),1,{name},\n"), &format!("-lco ENCODING=CP1251 {at}.shp"));
    }
    for at in 0..FILES {
        let parts = SHAPEFILE.iter().chain(&["cpg"]).map(|part| format!("{}.{part}", at % 4));
        let parts: Vec<_> = parts.map(|name| (bytes(&project, &name), name)).collect();
        let parts: Vec<_> = parts.iter().map(|(content, name)| (name.as_str(), &content[..])).collect();
        project.write(&format!("in/{at:02}.zip"), zipped(&parts));
    }
    let rows = (0..FILES).map(|at| json!([1, names[at % 4], null, "POINT (1 2)"])).collect::<Value>();
    assert_eq!(read_all(&project, Engine::Duckdb, &["'in/*.zip'"]), [rows]);
    assert_eq!(compiled(&project, "'in/*.zip'").matches("layer.parquet").count(), 1);
}

#[test]
fn a_file_that_differs_keeps_its_place_and_its_values() {
    let project = tiles("gpkg");
    let database = rusqlite::Connection::open(project.path("in/10.gpkg")).unwrap();
    database.execute_batch("ALTER TABLE t ADD extra TEXT DEFAULT 'more'").unwrap();
    convert(&project, "POINT(5 6),4,odd,\n", "-lco SPATIAL_INDEX=NO odd.gpkg");
    let database = rusqlite::Connection::open(project.path("odd.gpkg")).unwrap();
    database.execute_batch("UPDATE t SET n = 2.5").unwrap();
    copy(&project, "odd", "in/16", "gpkg");
    let rows = &read_all(&project, Engine::Duckdb, &["'in/*.gpkg'"])[0];
    assert_eq!(rows.as_array().unwrap().len(), FILES);
    assert_eq!(rows[11], json!([1, "3", "Gera", "2024-02-29", "more", "POINT (3 4)"]));
    assert_eq!(rows[17], json!([1, "2.5", "odd", null, null, "POINT (5 6)"]));
}

#[test]
fn the_file_at_fault_is_named() {
    for extension in ["shp", "gpkg", "fgb"] {
        let (project, source) = (tiles(extension), format!("'in/*.{extension}'"));
        let name = format!("in/15.{extension}");
        let whole = bytes(&project, &name);
        let lost = if extension == "gpkg" { whole.len() / 2 } else { 10 };
        project.write(&name, &whole[..whole.len() - lost]);
        refused(&project, &source, &[&name, "damaged"]);

        gdal(&project, &format!("ogr2ogr -t_srs EPSG:3857 moved.{extension} kind0.{extension}"));
        copy(&project, "moved", "in/15", extension);
        refused(&project, &source, &[&name, "EPSG:3857"]);
    }
    let project = tiles("gpkg");
    gdal(&project, "ogr2ogr -update -nln second in/07.gpkg kind1.gpkg");
    refused(&project, "'in/*.gpkg'", &["in/07.gpkg", "layer="]);
}

#[test]
fn a_damaged_geometry_does_not_become_null() {
    let project = tiles("gpkg");
    convert(&project, "POINT(5 6),4,cut,\n", "-lco SPATIAL_INDEX=NO cut.gpkg");
    let database = rusqlite::Connection::open(project.path("cut.gpkg")).unwrap();
    let query = "SELECT column_name FROM gpkg_geometry_columns";
    let geom: String = database.query_row(query, [], |row| row.get(0)).unwrap();
    database.execute_batch(&format!("UPDATE t SET {geom} = substr({geom}, 1, length({geom}) - 4)")).unwrap();
    copy(&project, "cut", "in/16", "gpkg");
    compiled(&project, "'in/*.gpkg'");
    project.mapc(&["run", "one.map"]).exits(1).says("end of binary data");
}

#[test]
fn a_run_sees_a_changed_file_and_a_compiled_script_stops_at_it() {
    let project = tiles("shp");
    let script = compiled(&project, "'in/*.shp'");
    project.run_script(Engine::Duckdb, &script, &[]).ok();
    std::fs::remove_file(project.path("in/13.shp")).unwrap();
    project.run_script(Engine::Duckdb, &script, &[]).exits(1).says("in/13.shp has changed");
    copy(&project, "kind0", "in/13", "shp");
    project.run_script(Engine::Duckdb, &script, &[]).exits(1).says("in/13.shp has changed");
    assert_eq!(rows_as_if_alone(&project, "shp").len(), FILES + 1);
}

#[test]
fn edits_in_a_log_are_read_by_a_run_and_stop_a_compiled_script() {
    let project = tiles("gpkg");
    let database = rusqlite::Connection::open(project.path("in/09.gpkg")).unwrap();
    database.pragma_update(None, "journal_mode", "WAL").unwrap();
    let script = compiled(&project, "'in/*.gpkg'");
    database.execute_batch("DELETE FROM t").unwrap();
    project.run_script(Engine::Duckdb, &script, &[]).exits(1).says("in/09.gpkg has edits");
    assert_eq!(rows_as_if_alone(&project, "gpkg").len(), FILES - 2);
}
