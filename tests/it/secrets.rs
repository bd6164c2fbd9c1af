//! A secret in a URL or a header is shown nowhere.

use mapc::diagnostics::{self, Style};
use mapc::project::Options;
use serde_json::json;

use crate::checking::check_with;
use crate::remote::{copying, mapc};
use crate::support::*;
use crate::web_server::{WebServer, status};

#[track_caller]
fn keeps_quiet(finished: Finished) -> Finished {
    assert!(!(finished.stdout.clone() + &finished.stderr).contains("hush"), "{finished:#?}");
    finished
}

#[test]
fn no_slip_in_a_declaration_shows_its_secrets() {
    let text = "param token = 'hush1'\n\
        source s = file 'http://me:hush2@127.0.0.1/a.csv?k=hush3' nope=1 headers=('X-Key: hush4', 'Key: Bearer hush5')\n\
        mapping m from s { limit token }";
    let marks = text.match_indices(['\'', '(', ')', ',', ' ']).map(|(at, _)| at);
    let slips = marks
        .flat_map(|at| ["", "\"", "''"].map(|typed| format!("{}{typed}{}", &text[..at], &text[at + 1..])));
    let requoted = ["\"", "`", "’"].map(|quote| text.replace('\'', quote));
    let mut shown = Vec::new();
    for text in slips.chain(requoted) {
        let checked = check_with(&text, Options::default());
        for style in [Style::Human { color: false }, Style::Short, Style::Json, Style::Github] {
            let said = diagnostics::render(&checked.diagnostics, &checked.texts, style);
            assert!(said.contains("m.map"));
            shown.extend(said.lines().filter(|line| line.contains("hush")).map(String::from));
        }
    }
    assert!(shown.is_empty(), "{}", shown.join("\n"));
}

#[test]
fn no_command_shows_or_stores_a_secret() {
    let server = WebServer::start();
    let url = format!("{}/a.csv?token=hush", server.url.replace("//", "//me:hush@"));
    let project = copying(&format!("file  '{url}' geometry=wkt crs=EPSG:25833 headers='Key: hush'"));
    let run = |arguments: &[&str]| keeps_quiet(mapc(&project, arguments));
    run(&["check", "m.map"]).ok().says("/a.csv?token=****'");
    run(&["fmt", "--check", "m.map"]).exits(1);
    run(&["compile", "m.map"]);
    run(&["check", "m.map", "--param", &format!("url={url}")]).exits(1).says("token=****");
    run(&["check", &url]).exits(2);

    server.script("/a.csv?token=hush", &[status("302 Found\r\nLocation: /b.csv?sig=hush")]);
    run(&["run", "m.map", "--summary", "json"]).exits(2).says("404");
    server.serve("/b.csv?sig=hush", "id,wkt\n1,POINT(1 2)\n");
    run(&["run", "m.map", "--due", "--summary", "json"]).ok();
    assert_eq!(project.rows_in("o.jsonl"), json!([[1, "POINT (1 2)"]]));
    run(&["compile", "m.map"]).ok();
    run(&["compile", "m.map", "--target", "postgis"]).ok();
    run(&["preview", "m.map"]).ok();
    let holders = Finished::from(project.command("grep").args(["-rl", "hush", "."]).output().unwrap());
    assert_eq!(holders.stdout, "./m.map\n");

    let elsewhere = url.replace("http", "ftp");
    run(&["run", "-e", "limit 1", "--base", &elsewhere, "--summary", "json"]).exits(1);
    project.write("m.map", project.read("m.map").replace(&url, &elsewhere));
    run(&["run", "m.map", "--summary", "json"]).exits(1);
}

#[test]
fn a_fix_keeps_the_secret_in_the_file() {
    let project = copying("file \"http://127.0.0.1/a.csv?token=hush\"");
    keeps_quiet(mapc(&project, &["check", "m.map", "--fix"]));
    assert!(project.read("m.map").contains("'http://127.0.0.1/a.csv?token=hush'"));
}

#[test]
fn the_report_of_a_migration_shows_no_secret() {
    let project = Project::new();
    project.write(
        "town.yml",
        "name: town\noutput: town.gpkg\npipelines:\n- name: served
  sources: [{id: paths, format: oapif, uri: 'https://me:hush@127.0.0.1/a?key=hush'}]
  base: paths\n  layers: [{layer: served}]\n",
    );
    keeps_quiet(project.mapc(&["migrate", "town.yml"])).exits(1).says("?key=****");
    project.write("feed.yaml", "name: feed\nsource:\n  headers:\n    Key: hush: a\n");
    keeps_quiet(project.mapc(&["migrate", "feed.yaml"])).exits(1).says("Key: ****");
}
