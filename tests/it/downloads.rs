//! What the cache may reuse, the limits of a download, and proxies.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::failures::{Running, finish, signal, wait_until};
use crate::gis_formats::gdal;
use crate::remote::{copying, mapc, mapc_command};
use crate::support::*;
use crate::web_server::{Answer, WebServer, status};

fn redirect(to: &str) -> [Answer; 1] {
    [status(&format!("302 Found\r\nLocation: {to}"))]
}

fn dated(year: u32, content: &str) -> Answer {
    Answer::Raw(format!("HTTP/1.1 200 OK\r\nLast-Modified: Mon, 01 Jan {year} 00:00:00 GMT\r\n\r\n{content}"))
}

fn run_with(project: &Project, variables: &[(&str, &str)]) -> Finished {
    mapc_command(project, &["run", "m.map"]).envs(variables.iter().copied()).output().unwrap().into()
}

/// The files in the cache that hold anything.
fn downloaded(project: &Project) -> String {
    let mut find = Command::new("find");
    find.arg(project.path("cache/downloads")).args(["-type", "f", "-size", "+0"]);
    Finished::from(find.output().unwrap()).stdout
}

#[test]
fn validators_go_only_to_the_resource_that_gave_them() {
    let server = WebServer::start();
    let project = copying(&format!("file '{}/latest.csv'", server.url));
    let targets = [
        ("/b.csv", false),
        ("/b.csv", true),
        ("/a.csv", false),
        ("/a.csv?v=2", false),
        ("/a.csv?v=2&sig=1", true),
    ];
    for (number, (target, is_conditional)) in targets.into_iter().enumerate() {
        server
            .script("/latest.csv", &redirect(target))
            .script(target, &[dated(2024, &format!("v\n{number}\n"))]);
        mapc(&project, &["run", "m.map"]).ok();
        assert_eq!(project.rows_in("o.jsonl"), json!([[number]]));
        let asked: Vec<_> =
            server.requests().iter().map(|it| it.head.contains("if-modified-since")).collect();
        assert_eq!(asked, [false, is_conditional], "{target}");
    }
}

#[test]
fn a_file_that_is_put_back_is_downloaded() {
    let server = WebServer::start();
    let project = copying(&format!("file '{}/a.csv'", server.url));
    let older = status("304 Not Modified\r\nLast-Modified: Mon, 01 Jan 2018 00:00:00 GMT");
    server.script("/a.csv", &[dated(2024, "v\n2\n"), older, dated(2018, "v\n1\n")]);
    for value in [2, 1] {
        mapc(&project, &["run", "m.map"]).ok();
        assert_eq!(project.rows_in("o.jsonl"), json!([[value]]));
    }
}

#[test]
fn the_parts_of_a_shapefile_change_together() {
    let server = WebServer::start();
    let project = copying(&format!("file '{}/p.shp'", server.url));
    let publish = |row: &str| {
        project.write("p.csv", format!("name,WKT\n{row}\n"));
        gdal(&project, "ogr2ogr -overwrite -a_srs EPSG:25833 -select name p.shp p.csv");
        for name in ["p.shp", "p.shx", "p.dbf", "p.prj"] {
            server.serve(&format!("/{name}"), std::fs::read(project.path(name)).unwrap());
        }
    };
    publish("old,POINT(1 2)");
    mapc(&project, &["run", "m.map"]).ok();

    publish("new,POINT(3 4)");
    server.script("/p.shp", &[status("404 Not Found")]);
    mapc(&project, &["run", "m.map"]).exits(2);
    mapc(&project, &["run", "m.map", "--offline"]).ok();
    assert_eq!(project.rows_in("o.jsonl"), json!([["old", "POINT (1 2)"]]));

    publish("new,POINT(3 4)");
    server.script("/p.prj", &[status("410 Gone")]);
    project.write("m.map", project.read("m.map").replace("into", "derive lon() as x | into"));
    mapc(&project, &["run", "m.map"]).exits(1).says("no CRS");
    assert!(!downloaded(&project).contains("prj"));
}

#[test]
fn a_download_has_limits_and_leaves_nothing() {
    let server = WebServer::start();
    let project = copying(&format!("file '{}/a.csv'", server.url));
    let cases = [
        (Answer::Endless(1 << 20), ("MAPC_HTTP_MAX_MB", "2"), "larger than 2 MB"),
        (
            Answer::Raw("HTTP/1.1 200 OK\r\nContent-Length: 999000000000\r\n\r\n".into()),
            ("A", ""),
            "larger than 100000 MB",
        ),
        (Answer::Endless(2), ("MAPC_HTTP_TIMEOUT", "2"), "under 1000 bytes a second"),
    ];
    for (answer, limit, words) in cases {
        server.script("/a.csv", &[answer]);
        run_with(&project, &[limit]).exits(2).says(words);
        assert_eq!(downloaded(&project), "");
    }
}

#[test]
fn a_signal_during_a_download_leaves_nothing() {
    let server = WebServer::start();
    server.script("/a.csv", &[Answer::Stalled]);
    let project = copying(&format!("file '{}/a.csv'", server.url));
    for arguments in [&["run", "m.map"][..], &["compile", "m.map", "--download"], &["preview", "m.map"]] {
        let child = Running(mapc_command(&project, arguments).stderr(Stdio::piped()).spawn().ok());
        wait_until(|| !downloaded(&project).is_empty());
        signal(&child, libc::SIGTERM);
        finish(child).exits(130).says("interrupted");
        assert_eq!(downloaded(&project), "");
    }
}

#[test]
fn a_proxy_serves_only_its_scheme() {
    let (origin, proxy) = (WebServer::start(), WebServer::start());
    let url = format!("{}/a.csv", origin.url);
    origin.serve("/a.csv", "via\norigin\n");
    proxy.serve(&url, "via\nproxy\n");
    let project = copying(&format!("file '{url}'"));
    for (variable, exempt, via) in [
        ("HTTPS_PROXY", "", "origin"),
        ("http_proxy", "", "proxy"),
        ("ALL_PROXY", "127.0.0.2", "proxy"),
        ("HTTP_PROXY", "127.0.0.0/8", "origin"),
    ] {
        run_with(&project, &[(variable, &proxy.url), ("no_proxy", exempt)]).ok();
        assert_eq!(project.rows_in("o.jsonl"), json!([[via]]), "{variable}");
    }
    origin.requests();
    let socks = proxy.url.replace("http", "socks5");
    run_with(&project, &[("ALL_PROXY", &socks)]).exits(2).says("ALL_PROXY is not");
    assert!(origin.requests().is_empty());
}
