//! A CRS is what its definition says, and a run has one datum shift for a pair of them.

use mapc::crs::{Crs, CrsKind};
use serde_json::{Value, json};

use crate::gis_formats::gdal;
use crate::support::*;

const WGS84: &str = r#"GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137,298.257223563]],PRIMEM["Greenwich",0],UNIT["Degree",0.0174532925199433]]"#;

/// UTM zone 15N as ESRI writes it, with this easting and unit.
fn utm(easting: f64, unit: f64) -> String {
    format!(
        r#"PROJCS["WGS_1984_UTM_Zone_15N",{WGS84},PROJECTION["Transverse_Mercator"],PARAMETER["False_Easting",{easting}],PARAMETER["False_Northing",0],PARAMETER["Central_Meridian",-93],PARAMETER["Scale_Factor",0.9996],PARAMETER["Latitude_Of_Origin",0],UNIT["Unit",{unit}]]"#
    )
}

fn osgb(to_wgs84: &str) -> String {
    format!(
        r#"'GEOGCS["OSGB 1936",DATUM["OSGB_1936",SPHEROID["Airy 1830",6377563.396,299.3249646],TOWGS84[{to_wgs84}]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4277"]]'"#
    )
}

fn shapes(crs: &str, shapes: &[&str], pipeline: &str) -> Project {
    let rows: String = (1..).zip(shapes).map(|(id, wkt)| format!("{id},\"{wkt}\"\n")).collect();
    let rows = format!("id,wkt\n{rows}");
    Project::pair(crs, &rows, &rows, pipeline)
}

const PLACE: &str = "project lon() as lon, lat() as lat";

#[test]
fn codes_and_definitions_give_their_units() {
    let kind = |definition: &str| Crs::parse(definition).map(|crs| crs.kind);
    let plane = |metres_per_unit| Some(CrsKind::Projected { metres_per_unit });
    assert_eq!(kind("epsg:25833"), plane(1.0));
    assert_eq!(kind("urn:ogc:def:crs:EPSG::2263"), plane(1200.0 / 3937.0));
    assert_eq!(kind("+proj=utm +zone=33 +units=km"), plane(1000.0));
    assert_eq!(kind("http://www.opengis.net/def/crs/EPSG/0/4258"), Some(CrsKind::LonLat));
    for name in [
        "EPSG:3857",
        "EPSG:3395",
        "EPSG:4087",
        "ESRI:54009",
        "ESRI:54032",
        "EPSG:4807",
        "+proj=webmerc",
        "+proj=eck4",
    ] {
        assert_eq!(kind(name), Some(CrsKind::Distorted), "{name}");
    }
    for unusable in [
        "EPSG:1",
        "EPSG:4978",
        "ESRI:7",
        "25833",
        "",
        "]",
        "GEOGCS[",
        "{}",
        "+proj=none",
        r#"LOCAL_CS["x",UNIT["metre",1]]"#,
    ] {
        assert_eq!(kind(unusable), None, "{unusable}");
    }
}

#[test]
fn a_definition_has_a_code_only_if_it_says_the_same() {
    let code = |definition: &str| Crs::parse(definition).unwrap().epsg;
    for lon_lat in [
        WGS84,
        "urn:ogc:def:crs:OGC:1.3:CRS84",
        "http://www.opengis.net/gml/srs/epsg.xml#4326",
        "+init=epsg:4326",
    ] {
        assert_eq!(Crs::parse(lon_lat), Some(Crs::wgs84()), "{lon_lat}");
    }
    for alias in ["EPSG:900913", "ESRI:102100", "EPSG:3785"] {
        assert_eq!(code(alias), Some(3857));
    }
    assert_eq!(code(&utm(500_000.0, 1.0)), Some(32615));
    assert_eq!(code(&utm(500_001.0, 1.0)), None);
    assert_eq!(
        code(&utm(500_000.0, 0.3048).replace("0.3048]]", r#"0.3048],AUTHORITY["EPSG","32615"]]"#)),
        None
    );
    assert_eq!(code(&WGS84.replace("D_WGS_1984", "D_Hartebeesthoek_1994")), None);
}

#[test]
fn a_familiar_name_or_code_may_have_another_unit() {
    let feet = format!("'{}'", utm(1_640_416.667, 1200.0 / 3937.0));
    shapes(&feet, &["LINESTRING(1640416 0,1640516 0)"], "project length() as m")
        .gives(json!([[30.48006]]), 1e-6);
    shapes(
        "'+init=epsg:2263 +units=m'",
        &["LINESTRING(299950 60000,300050 60000)"],
        "project length() as m, lon() as lon",
    )
    .gives(json!([[100.0, -74.0]]), 1e-6);
}

#[test]
fn recent_and_esri_codes_work() {
    shapes("EPSG:9794", &["POINT(700000 6600000)"], PLACE).gives(json!([[3.0, 46.5]]), 1e-6);
    shapes("EPSG:9377", &["POINT(5000000 2000000)"], PLACE).gives(json!([[-73.0, 4.0]]), 1e-6);
    let project =
        shapes("ESRI:102003", &["POINT(0 0)"], "derive lon() as lon, lat() as lat | into table placed");
    project.mapc_on(Engine::Postgis, &["run", "m.map"]).ok();
    assert_eq!(project.sql("SELECT lon, lat, ST_SRID(geom) FROM placed"), "-96|37.5|102003");
}

#[test]
fn a_projection_of_the_world_is_measured_on_the_ground_however_it_is_named() {
    let eckert = format!(
        r#"'PROJCS["Mine",{WGS84},PROJECTION["Eckert_IV"],PARAMETER["Central_Meridian",0],UNIT["Meter",1]]'"#
    );
    for crs in [&eckert, "ESRI:54012", "'+proj=eck4 +datum=WGS84'"] {
        // Its equator is 2 × 2.65300085 × 6378137 m long.
        shapes(crs, &["LINESTRING(0 0,1000 0)"], "project length() as m").gives(json!([[1184.166]]), 1e-4);
    }
}

#[test]
fn a_stated_shift_is_used_beside_a_code() {
    // 100 m towards 90° east, from Greenwich at 51.5° north.
    let stated = [osgb("0,100,0,0,0,0,0"), "'+init=epsg:4277 +towgs84=0,100,0'".into()];
    for crs in stated {
        let project = shapes(&crs, &["POINT(0 51.5)"], "project lon() as lon");
        project.gives(json!([[0.0014402]]), 1e-3);
        project
            .mapc(&["run", "m.map"])
            .ok()
            .says("datum shift: the stated TOWGS84[0,100,0], of unknown accuracy");
    }
}

/// One point, which `ogr2ogr` writes to `file` with this definition, and a mapping that gives its place.
fn converted(file: &str, definition: &str, point: &str) -> Project {
    let project = Project::new();
    project
        .write("p.csv", format!("id,WKT\n1,POINT({point})\n"))
        .write("crs.wkt", definition.trim_matches('\''));
    gdal(&project, &format!("ogr2ogr -a_srs crs.wkt -nlt POINT -select id {file} p.csv"));
    project.write("m.map", format!("source s = file '{file}'\nmapping m from s crs=EPSG:4326 {{ {PLACE} }}"));
    project
}

#[test]
fn a_shift_that_a_file_states_beside_a_code_is_used() {
    for file in ["p.gpkg", "p.sqlite", "p.fgb"] {
        converted(file, &osgb("0,100,0,0,0,0,0"), "-1 52").gives(json!([[-0.998544, 52.000695]]), 1e-6);
    }
}

#[test]
fn files_that_are_read_in_a_batch_keep_their_stated_shift() {
    let project = converted("p.gpkg", &osgb("0,100,0,0,0,0,0"), "-1 52");
    for number in 0..24 {
        std::fs::copy(project.path("p.gpkg"), project.path(&format!("part{number}.gpkg"))).unwrap();
    }
    project.write("m.map", project.read("m.map").replace("p.gpkg", "part*.gpkg"));
    project.gives(json!(vec![[-0.998544, 52.000695]; 24]), 1e-6);
}

#[test]
fn a_files_definition_outranks_the_code_beside_it() {
    let moved = utm(400_000.0, 1.0).replace(",1]]", r#",1],AUTHORITY["EPSG","32615"]]"#);
    for file in ["p.gpkg", "p.sqlite", "p.fgb", "p.gdb"] {
        converted(file, &moved, "400000 0").gives(json!([[-93.0, 0.0]]), 1e-9);
    }
}

#[test]
fn the_shift_that_old_gdal_wrote_unasked_leaves_a_file_its_code() {
    let ed50 = r#"GEOGCS["ED50",DATUM["European_Datum_1950",SPHEROID["International 1924",6378388,297],TOWGS84[-87,-98,-121,0,0,0,0]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4230"]]"#;
    let by_code = shapes("EPSG:4230", &["POINT(-4 40)"], PLACE).rows(Engine::Duckdb, "m.map");
    let project = converted("p.gpkg", ed50, "-4 40");
    project.gives(by_code, 1e-9);
    project.mapc(&["run", "m.map"]).ok().says("datum shift: ED50 to WGS 84 (");
}

#[test]
fn the_shift_fits_the_data_and_is_reported() {
    for (place, name, accuracy) in
        [("POINT(-98 35)", "NAD27 to WGS 84 (6)", 7.0), ("POINT(-150 64)", "NAD27 to WGS 84 (7)", 12.0)]
    {
        let project = shapes("EPSG:4267", &[place], PLACE);
        let summary = project.mapc(&["run", "m.map", "--summary", "json"]).ok().stdout;
        let summary: Value = serde_json::from_str(&summary).unwrap();
        assert_eq!(
            summary["datum_shifts"],
            json!([{ "from": "EPSG:4267", "to": "EPSG:4326", "name": name, "accuracy_m": accuracy }])
        );
        assert_eq!(summary["diagnostics"], json!([]));
    }
}

#[test]
fn a_datum_measured_from_ferro_is_shifted_as_its_greenwich_twin_is() {
    let greenwich = shapes("EPSG:31254", &["POINT(80000 237000)"], PLACE).rows(Engine::Duckdb, "m.map");
    shapes("EPSG:31281", &["POINT(80000 5237000)"], PLACE).gives(greenwich, 1e-8);
}

#[test]
fn one_shift_serves_all_rows_and_those_beyond_its_area_get_a_warning() {
    let points = ["POINT(-2 49.6)", "POINT(-2 52)"];
    let official = shapes(&osgb("446.448,-125.157,542.06,0.15,0.247,0.842,-20.489"), &points, PLACE);
    let project = shapes("EPSG:4277", &points, PLACE);
    project.gives(official.rows(Engine::Duckdb, "m.map"), 1e-9);
    let run = project.mapc(&["run", "m.map"]).ok();
    run.says("datum shift: OSGB36 to WGS 84 (6), accurate to 2 m")
        .says("warning[W0805]")
        .says("where 1 row lies");

    let project = shapes("'+proj=longlat +ellps=intl'", &points, PLACE);
    project.gives(json!([[-2.0, 49.6], [-2.0, 52.0]]), 0.0);
    project.mapc(&["run", "m.map"]).ok().says("no datum shift is known");
}

#[test]
fn a_server_with_a_grid_takes_the_shift_that_duckdb_takes() {
    for (own, working, x, y) in [(27572, 2154, 600_000, 2_428_000), (31467, 25832, 3_500_000, 5_400_000)] {
        let project = Project::new();
        project.sql(&format!(
            "CREATE TABLE t AS SELECT ST_SetSRID(ST_Point({x}, {y}), {own})::geometry(Point, {own}) AS geom"
        ));
        project.write("f.csv", format!("x,y\n{x},{y}\n"));
        let head = format!("crs EPSG:{working}\nsource f = file 'f.csv' x=x y=y crs=EPSG:{own}\n");
        let place = "project st_x(geom) as x, st_y(geom) as y";
        project.write("file.map", format!("{head}mapping m from f {{ {place} }}"));
        project.write("table.map", format!("{head}source t = table t mapping m from t {{ {place} }}"));
        let (file, table) =
            (project.rows(Engine::Duckdb, "file.map"), project.rows(Engine::Postgis, "table.map"));
        assert!(close(&table, &file, 1e-9), "{table} {file}");
    }
}

#[test]
fn a_row_with_another_srid_is_refused() {
    let others = [
        "SRID=25833;POINT(1 2)",
        "0101000020E9640000000000000000F03F0000000000000040",
        "0020000001000064E93FF00000000000004000000000000000",
        r#"{""type"":""Point"",""crs"":{""type"":""name"",""properties"":{""name"":""EPSG:25833""}},""coordinates"":[1,2]}"#,
    ];
    for other in others {
        let project = shapes("EPSG:25832", &["SRID=25832;POINT(1 2)", "POINT(1 2)", other], "project geom");
        project.mapc(&["run", "m.map"]).exits(1).says("the row with id = 3 has the SRID 25833");
        let value = other.replace("\"\"", "\"");
        project.sql(&format!("CREATE TABLE t AS SELECT '{value}'::text AS g"));
        project
            .write("t.map", "source t = table t geometry=g crs=EPSG:25832 mapping m from t { project geom }");
        project.mapc_on(Engine::Postgis, &["run", "t.map"]).exits(1).says("has the SRID 25833");
    }
    for ty in ["geometry", "geometry(Point)"] {
        let project = Project::new();
        project.sql(&format!(
            "CREATE TABLE t (id int PRIMARY KEY, geom {ty});
             INSERT INTO t SELECT i, ST_SetSRID(ST_Point(1, 2), 25832 + i / 1200) FROM generate_series(1, 1200) i"
        ));
        project
            .write("t.map", "source t = table t mapping m from t { where id > 1199 | project lon() as lon }");
        project
            .mapc_on(Engine::Postgis, &["run", "t.map"])
            .exits(1)
            .says("the row with id = 1200 has the SRID 25833");
    }
}
