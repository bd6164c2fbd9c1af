//! Downloads, feeds and chains, against servers on loopback.

use serde_json::json;

use crate::gis_formats::{gdal, zipped};
use crate::support::*;
use crate::web_server::{Answer, WebServer, status};

/// With no proxy, and a cache of its own, since another test's server may have had the same port.
pub fn mapc_command(project: &Project, arguments: &[&str]) -> std::process::Command {
    let mut command = project.mapc_command(arguments);
    command
        .env("MAPC_CACHE", project.path("cache"))
        .env("MAPC_DUCKDB", mapc::internals::duckdb::program().unwrap());
    for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
    command.envs([("TEST_KEY", "s3cret"), ("MAPC_HTTP_TIMEOUT", "20")]);
    command
}

pub fn mapc(project: &Project, arguments: &[&str]) -> Finished {
    mapc_command(project, arguments).output().unwrap().into()
}

pub fn copying(source: &str) -> Project {
    let project = Project::new();
    project.write("m.map", format!("source s = {source}\nmapping m from s {{ into file 'o.jsonl' }}"));
    project
}

fn example(path: &str) -> Vec<u8> {
    std::fs::read(repository().join("examples").join(path)).unwrap()
}

#[test]
fn a_feed_becomes_heights_on_ways() {
    for engine in ENGINES {
        let (project, server) = (Project::new(), WebServer::start());
        let files = ["/tiles.atom", "/tiles/east.zip", "/tiles/west.zip"];
        for file in files {
            server.serve(file, example(&format!("feed/portal{file}")));
        }
        project
            .write("feed/m.map", example("feed/heights.map"))
            .write("town/ways.geojson", example("town/ways.geojson"));
        let portal = format!("portal={}", server.url);
        let database = if engine == Engine::Postgis { project.database_url() } else { String::new() };
        let call = |words: &[&str]| {
            mapc(&project, &[words, &["feed/m.map", "-p", &portal, "--db", &database]].concat())
        };
        let heights = || {
            let query = "SELECT height_m, 40 + (ST_MinX(geom) - 444700) / 100 + (ST_MinY(geom) - 5794300) / 200, \
                40 + (ST_MaxX(geom) - 444700) / 100 + (ST_MaxY(geom) - 5794300) / 200 FROM way_heights";
            let rows = numbers_in_output(&project, query);
            assert_eq!(rows.len(), 58);
            rows
        };
        let is_on_the_plane = |row: &Vec<f64>| (row[1] - 0.6..row[2] + 0.6).contains(&row[0]);

        call(&["check"]).ok().says("could not see `feed`");
        call(&["compile"]).exits(2).says("tiles.atom").says("--download");
        assert!(server.requests().is_empty());

        call(&["run"]).ok().says("downloaded 3 files");
        assert_eq!(server.downloads(), files);
        assert!(project.read("feed/out/tile_links.json").contains(&format!("{}/tiles/west.zip", server.url)));
        assert!(heights().iter().all(is_on_the_plane));

        call(&["run"]).ok().says("downloaded 0 files");
        assert_eq!(server.downloads(), [""; 0]);
        assert!(call(&["compile"]).ok().stdout.contains("/tiles/east.zip"));

        let outputs = || {
            ["tile_links.json", "way_heights.gpkg"]
                .map(|name| std::fs::read(project.path("feed/out").join(name)).unwrap())
        };
        let (before, feed) = (outputs(), String::from_utf8(example("feed/portal/tiles.atom")).unwrap());
        let tile = zipped(&[("east.txt", b"X  Y  Z\r\n445800\t5794700   500\r\n")]);
        server
            .serve(files[0], feed.replace("tiles/east", "tiles/./new"))
            .script("/tiles/new.zip", &[Answer::Half(tile.clone())]);
        call(&["run"]).exits(2).says("new.zip").says("broke off");
        assert!(outputs() == before);

        server.serve(files[0], feed);
        call(&["check"]).ok();
        server.serve(files[1], &tile).requests();
        call(&["run", "--mapping", "way_heights"]).ok();
        assert_eq!(server.downloads(), [files[0], files[1]]);
        assert!(heights().iter().any(|row| row[0] == 500.0));
    }
}

/// The numbers that `query` selects from the example's output. NULL is NaN.
fn numbers_in_output(project: &Project, query: &str) -> Vec<Vec<f64>> {
    let arguments = ["-f", "CSV", "/vsistdout/", "feed/out/way_heights.gpkg", "-sql", query];
    let csv = Finished::from(project.command("ogr2ogr").args(arguments).output().unwrap()).ok().stdout;
    csv.lines()
        .skip(1)
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap_or(f64::NAN)).collect())
        .collect()
}

#[test]
fn the_cache_spares_the_server_and_outlives_its_failures() {
    let server = WebServer::start();
    let project = copying(&format!("file '{}/a.csv?key=hush'", server.url));
    let (path, run) =
        ("/a.csv?key=hush", |extra: &[&str]| mapc(&project, &[&["run", "m.map"], extra].concat()));
    run(&["--offline"]).exits(2).says("not in the cache");
    assert!(mapc(&project, &["compile", "m.map"]).ok().says("expects").stdout.contains("/a.csv'"));

    let busy = [
        status("503 Busy\r\nRetry-After: 0"),
        Answer::Half(b"v\n1\n2\n".into()),
        Answer::File(b"v\n1\n".into()),
    ];
    server.script(path, &busy);
    run(&[]).ok();
    assert_eq!(server.requests().len(), 3);

    let page = Answer::Raw("HTTP/1.1 200 OK\r\n\r\n<!DOCTYPE html><p>Log in".into());
    let failures = [
        (page, "a web page", 1),
        (status("404 Gone"), "404", 1),
        (status("429 Slow\r\nRetry-After: 3600"), "pause of 3600 s", 1),
        (status("500 Oops\r\nRetry-After: 0"), "tried 4 times", 4),
        (status("302 Found\r\nLocation: file:///a.csv"), "other than an http", 1),
    ];
    for (answer, words, requests) in failures {
        server.script(path, &[answer]);
        assert!(!run(&[]).exits(2).says(words).stderr.contains("hush"));
        assert_eq!(server.requests().len(), requests, "{words}");
    }
    project.write("o.jsonl", "");
    run(&["--offline"]).ok();
    assert_eq!(project.rows_in("o.jsonl"), json!([[1]]));

    project.write("m.map", project.read("m.map").replacen('\n', " refresh=1h\n", 1));
    run(&[]).ok();
    assert!(server.requests().is_empty());
}

#[test]
fn a_silent_server_times_out() {
    let server = WebServer::start();
    server.script("/a.csv", &[Answer::Silence, Answer::File(b"v\n1\n".into())]);
    let project = copying(&format!("file '{}/a.csv'", server.url));
    let mut impatient = mapc_command(&project, &["compile", "m.map", "--download"]);
    impatient.env("MAPC_HTTP_TIMEOUT", "2");
    Finished::from(impatient.output().unwrap()).ok();
    assert_eq!(server.downloads(), ["/a.csv"]);
}

#[test]
fn secrets_reach_only_the_host_that_they_are_for() {
    let (own, other) = (WebServer::start(), WebServer::start());
    own.script("/a", &[status("302 Found\r\nLocation: /b")])
        .script("/b", &[status(&format!("307 Moved\r\nLocation: {}/list", other.url))]);
    let list = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n";
    other.script(
        "/list",
        &[Answer::Raw(format!(r#"{list}[{{"url":"{}/t.csv"}},{{"url":"{}/t.csv"}}]"#, own.url, other.url))],
    );
    own.serve("/t.csv", "v\n1\n");
    other.serve("/t.csv", "v\n2\n");
    let headers = "headers=('Accept: text/csv', 'X-Key: a ${TEST_KEY}')";
    let project = copying(&format!(
        "files from 'links.json' {headers}\nsource list = file '{}/a' {headers}\nmapping l from list {{ into file 'links.json' }}",
        own.url
    ));
    let finished = mapc(&project, &["run", "m.map", "--summary", "json"]).ok();
    assert_eq!(project.rows_in("o.jsonl"), json!([[1], [2]]));
    assert!(own.requests().iter().all(|request| request.head.contains("x-key: a s3cret")));
    let elsewhere = other.requests();
    assert_eq!(elsewhere.len(), 2);
    assert!(
        elsewhere
            .iter()
            .all(|request| request.head.contains("accept: text/csv") && !request.head.contains("x-key"))
    );
    assert!(
        !(finished.stdout + &finished.stderr + &mapc(&project, &["compile", "m.map"]).ok().stdout)
            .contains("s3cret")
    );

    project.write("m.map", project.read("m.map").replacen('\n', " header_hosts='127.0.0.1'\n", 1));
    mapc(&project, &["run", "m.map"]).ok();
    assert!(
        other.requests().iter().any(|request| request.path == "/t.csv" && request.head.contains("x-key"))
    );
    project.write("m.map", project.read("m.map").replace("TEST_KEY", "TEST_UNSET"));
    mapc(&project, &["run", "m.map"]).exits(2).says("TEST_UNSET");
}

#[test]
fn a_list_gives_only_web_links() {
    let server = WebServer::start();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packed, b"1 2 3.5\n").unwrap();
    server.serve("/a.xyz.gz", packed.finish().unwrap()).serve("/b.xyz", "4;5;6\n");
    let project = copying("files from 'list.json' format=xyz crs=EPSG:25833");
    let links = ["a.xyz.gz", "b.xyz", "b.xyz"].map(|name| format!("{}/{name}", server.url));
    mapc(project.write("list.json", json!(links).to_string()), &["run", "m.map"]).ok();
    assert_eq!(project.rows_in("o.jsonl"), json!([[3.5, "POINT (1 2)"], [6.0, "POINT (4 5)"]]));
    for link in ["m.map".into(), format!("file://{}", project.path("m.map").display())] {
        project.write("list.json", json!([link]).to_string());
        for command in ["check", "run"] {
            mapc(&project, &[command, "m.map"]).exits(1).says("not an http or https URL");
        }
    }
}

#[test]
fn a_remote_shapefile_comes_with_its_parts() {
    let server = WebServer::start();
    let project = copying(&format!("file '{}/p.shp'", server.url));
    gdal(
        project.write("p.csv", "name,WKT\nx,POINT(1 2)\n"),
        "ogr2ogr -a_srs EPSG:25833 -select name p.shp p.csv",
    );
    for name in ["p.shp", "p.shx", "p.dbf", "p.prj"] {
        server.serve(&format!("/{name}"), std::fs::read(project.path(name)).unwrap());
    }
    mapc(&project, &["run", "m.map"]).ok();
    assert_eq!(project.rows_in("o.jsonl"), json!([["x", "POINT (1 2)"]]));
}

#[test]
fn mistakes_show_before_anything_is_downloaded() {
    let server = WebServer::start();
    let feed = format!(
        "source feed = file '{}/f.xml' records='f/link'\nmapping links from feed {{ project href }}",
        server.url
    );
    let cases = [
        ("files from links.hreff", "did you mean `href`?"),
        ("files from lniks.href", "did you mean `links`?"),
        ("files from m.href", "reads itself"),
        ("files from links.href headers='no colon'", "not a request header"),
        ("file 'local.csv' refresh=1h", "only for sources that are downloaded"),
    ];
    for (source, words) in cases {
        mapc(&copying(&format!("{source}\n{feed}")), &["run", "m.map"]).exits(1).says(words);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn xml_links_are_resolved_and_namespaces_ignored() {
    let server = WebServer::start();
    let feed = b"<?xml version='1.0' encoding='ISO-8859-1'?><a:feed xmlns:a='urn:a' xml:base='/data/'>\
        <a:entry xml:base='one/'><a:title>K\xf6ln</a:title><a:link href='t.zip'/><a:link href='../u.zip'/></a:entry></a:feed>";
    server.serve("/feeds/0.atom", feed);
    let project = copying(&format!("file '{}/feeds/0.atom' records='feed/entry'", server.url));
    mapc(&project, &["run", "m.map"]).ok();
    let row: serde_json::Value = serde_json::from_str(&project.read("o.jsonl")).unwrap();
    let at = |path| format!("{}/data/{path}", server.url);
    assert_eq!(
        row,
        json!({"base": "one/", "title": "Köln", "link_href": at("one/t.zip"), "link_2_href": at("u.zip")})
    );
}
