//! Output files in awkward places: a full disk, another's GeoPackage, another's file.

use crate::gis_formats::gdal;
use crate::support::*;

fn run(project: &Project, engine: Engine, pipeline: &str) -> Finished {
    let program = format!("source s = file 's.csv' x=x y=y crs=EPSG:4326\nmapping m from s {{ {pipeline} }}");
    project.mapc_on(engine, &["run", "-e", &program])
}

fn project() -> Project {
    let project = Project::new();
    project.write("s.csv", "id,x,y\n1,15,52\n");
    project
}

#[cfg(unix)]
#[test]
fn a_file_that_does_not_fit_is_an_error_and_the_old_one_stays() {
    let project = Project::new();
    let rows: String = (0..8000).map(|id| format!("{id},{},{}\n", id % 170, id % 79)).collect();
    project.write("s.csv", format!("id,x,y\n{rows}"));
    let program = "source s = file 's.csv' x=x y=y crs=EPSG:4326 mapping m from s { limit 8000 }";
    for file in ["o.gpkg", "o.fgb", "o.parquet", "o.geojson", "o.csv"] {
        project.mapc(&["run", "-e", program, "-o", file]).ok();
        let old = std::fs::read(project.path(file)).unwrap();
        for percent in [70, 98] {
            // Writes past the limit, in blocks of 512 bytes, fail as they would on a full disk.
            let limited = format!("trap '' XFSZ; ulimit -f {}; exec \"$@\"", old.len() * percent / 51_200);
            let mut command = project.command("sh");
            command.args([
                "-c",
                &limited,
                "sh",
                env!("CARGO_BIN_EXE_mapc"),
                "run",
                "-e",
                program,
                "-o",
                file,
            ]);
            Finished::from(command.output().unwrap()).exits(2);
            assert!(std::fs::read(project.path(file)).unwrap() == old, "{file}");
        }
    }
}

#[test]
fn a_layer_keeps_its_crs_whichever_kind_of_crs_table_the_geopackage_has() {
    let project = project();
    for (file, theirs, ours) in [("a.gpkg", 4979, 25833), ("b.gpkg", 25833, 4979), ("c.gpkg", 4979, 4937)] {
        gdal(&project, &format!("ogr2ogr -nln theirs -nlt POINT -a_srs EPSG:{theirs} {file} s.csv"));
        run(&project, Engine::Duckdb, &format!("into file '{file}' crs=EPSG:{ours}")).ok();
        for (layer, code) in [("theirs", theirs), ("m", ours)] {
            let info = gdal(&project, &format!("ogrinfo -so {file} {layer}"));
            assert!(info.contains(&format!("ID[\"EPSG\",{code}]]")), "{file} {layer}: {info}");
        }
    }
}

#[test]
fn geoparquet_is_written_in_a_crs_with_no_epsg_code() {
    let project = project();
    let laea = "+proj=laea +lat_0=52 +lon_0=10 +ellps=GRS80 +units=m";
    let wkt = gdal(&project, "gdalsrsinfo --single-line -o wkt1 ESRI:102003");
    let wkt = wkt.trim().replace(",AUTHORITY[\"ESRI\",\"102003\"]", "");
    for crs in ["ESRI:54009".into(), format!("'{laea}'"), format!("'{wkt}'")] {
        let read_back = |file: &str| {
            let program =
                format!("source p = file '{file}'\nmapping m from p {{ project lon() as x, lat() as y }}");
            let rows = project.write("m.map", program).rows(Engine::Duckdb, "m.map");
            assert!(close(&rows, &serde_json::json!([[15.0, 52.0]]), 1e-6), "{crs}: {rows}");
        };
        for engine in ENGINES {
            run(&project, engine, &format!("into file 'o.parquet' crs={crs}")).ok();
            read_back("o.parquet");
        }
        let program = format!(
            "source s = file 's.csv' x=x y=y crs=EPSG:4326 mapping m from s {{ into file 'p.parquet' crs={crs} }}"
        );
        project.run_script(Engine::Duckdb, &project.mapc(&["compile", "-e", &program]).ok().stdout, &[]).ok();
        read_back("p.parquet");
    }
}

#[test]
fn a_bounding_box_column_follows_its_geometry() {
    let project = Project::new();
    let geo = r#"{"version":"1.1.0","primary_column":"geom","columns":{"geom":{"encoding":"WKB","geometry_types":[],
        "covering":{"bbox":{"xmin":["bbox","xmin"],"ymin":["bbox","ymin"],"xmax":["bbox","xmax"],"ymax":["bbox","ymax"]}}}}}"#;
    let make = format!(
        "LOAD spatial; COPY (SELECT {{xmin: 14.5, ymin: 0.0, xmax: 15.5, ymax: 0.0}}::STRUCT(xmin float, ymin float, xmax float, ymax float) AS bbox,
           ST_AsWKB(ST_Point(15, 0))::blob AS geom) TO 's.parquet' (KV_METADATA {{geo: '{geo}'}});"
    );
    project.run_script(Engine::Duckdb, &make, &[]).ok();
    let cases = [
        ("mapping m from s { into file 'o.jsonl' }", 14.5),
        ("mapping m from s { into file 'o.jsonl' crs=EPSG:32633 }", 500_000.0),
        ("mapping a from s crs=EPSG:32633 { limit 1 }\nmapping m from a { into file 'o.jsonl' }", 500_000.0),
        ("mapping m from s { derive st_geomfromtext('POINT(3 4)') as geom | into file 'o.jsonl' }", 3.0),
    ];
    for engine in ENGINES {
        for (mappings, xmin) in cases {
            project.mapc_on(engine, &["run", "-e", &format!("source s = file 's.parquet'\n{mappings}")]).ok();
            let rows = project.rows_in("o.jsonl");
            assert!(close(&rows[0][0]["xmin"], &xmin.into(), 1e-9), "{mappings}: {rows}");
        }
        for (from, to, crs) in [("s", "a", 4326), ("a", "b", 32632), ("b", "c", 32633)] {
            let copy = format!(
                "source s = file '{from}.parquet' mapping m from s {{ into file '{to}.parquet' crs=EPSG:{crs} }}"
            );
            project.mapc_on(engine, &["run", "-e", &copy]).ok();
        }
        let query = "SELECT typeof(bbox)[:6], round(bbox.xmin) FROM 'c.parquet'";
        let found = project.run_script(Engine::Duckdb, query, &["-csv", "-noheader"]).ok().stdout;
        assert_eq!(found.trim(), "STRUCT,500000.0");
    }
}

#[test]
fn a_file_that_is_emptied_gets_a_warning() {
    let project = project();
    for file in ["o.csv", "o.gpkg", "o.parquet", "o.geojson", "o.fgb", "o.jsonl", "o.json"] {
        let is_warned = |id| {
            let finished =
                run(&project, Engine::Duckdb, &format!("where id = {id} | into file '{file}'")).ok();
            finished.stderr.contains(&format!("{file} had rows, and now has none"))
        };
        assert_eq!([0, 0, 1, 0].map(is_warned), [false, false, false, true], "{file}");
    }
}

/// Root gives the file to another user; anyone else, to the last of their own groups.
#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_owner() {
    use std::os::unix::fs::{MetadataExt, chown};
    let project = project();
    let path = project.write("o.csv", "old").path("o.csv");
    let groups = Finished::from(project.command("id").arg("-G").output().unwrap()).stdout;
    let group = groups.split_whitespace().last().unwrap().parse().ok();
    chown(&path, Some(1234), Some(5678)).or_else(|_| chown(&path, None, group)).unwrap();
    let owner = || path.metadata().map(|file| (file.uid(), file.gid())).unwrap();
    let before = owner();
    run(&project, Engine::Duckdb, "project id | into file 'o.csv'").ok();
    assert_eq!((owner(), project.read("o.csv")), (before, "id\n1\n".into()));
    let compile = ["compile", "-e", "project x", "--base", "s.csv", "-o", "o.csv", "-t", "postgis"];
    project.run_script(Engine::Postgis, &project.mapc(&compile).ok().stdout, &[]).ok();
    assert_eq!((owner(), project.read("o.csv")), (before, "x\n15\n".into()));
}

#[test]
fn microseconds_come_back_from_a_geopackage() {
    let project = project();
    let time = "2024-01-02T03:04:05.123456";
    run(&project, Engine::Duckdb, &format!("project '{time}'::timestamp as t, geom | into file 'o.gpkg'"))
        .ok();
    project.write("m.map", "source g = file 'o.gpkg'\nmapping m from g { project t }");
    project.gives(serde_json::json!([[time]]), 0.0);
}
