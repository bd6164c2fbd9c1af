//! Trino's HTTP protocol, against a stand-in on loopback, and what the checker keeps from its lowering.

use mapc::project::Options;
use mapc::sql;

use crate::checking::{SOURCES, check_with};
use crate::remote::{copying, mapc_command};
use crate::support::*;
use crate::web_server::{Answer, WebServer, status};

fn with_body(status: &str, body: &str) -> Answer {
    Answer::Raw(format!(
        "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    ))
}

/// Connecting asks for the catalog's schemas.
fn connect(server: &WebServer, variables: &[(&str, &str)]) -> Finished {
    let project = copying("file 'a.csv'");
    let url = format!("{}/lake/work", server.url.replace("http://", "trino://gis@"));
    let mut command = mapc_command(project.write("a.csv", "v\n1\n"), &["check", "m.map", "--db", &url]);
    command.envs(variables.iter().copied()).output().unwrap().into()
}

#[test]
fn a_busy_cluster_is_asked_until_it_answers() {
    let server = WebServer::start();
    let after_a_while = |body: &str| {
        [vec![status("503 Busy\r\nRetry-After: 0"); 8], vec![with_body("200 OK", body)]].concat()
    };
    server.script("/v1/statement", &after_a_while(&format!(r#"{{"nextUri": "{}/next"}}"#, server.url)));
    server.script("/next", &after_a_while(r#"{"data": [["work"]]}"#));
    connect(&server, &[]).ok();
    assert_eq!(server.requests().len(), 18);

    server.script("/v1/statement", &[with_body("503 Busy\r\nRetry-After: 0", "still starting")]);
    connect(&server, &[("MAPC_TRINO_RETRY_SECONDS", "0")]).exits(2).says("still starting (tried 4 times)");
}

#[test]
fn a_refusal_gives_its_reason() {
    let server = WebServer::start();
    for (status, body, words) in [
        (
            "403 Forbidden",
            "Access Denied:\n\u{1b}gis cannot impersonate",
            "Access Denied: gis cannot impersonate",
        ),
        (
            "400 Bad Request",
            "<html><title>Error 400 User must be set</title><body>…",
            "Error 400 User must be set\n",
        ),
    ] {
        server.script("/v1/statement", &[with_body(status, body)]);
        connect(&server, &[]).exits(2).says(words);
    }
}

#[test]
fn what_passes_the_check_can_be_lowered() {
    let firsts = [
        "limit 5 | into table m",
        "limit 5",
        "derive st_x(geom) as x | where x > 1",
        "match nearest trees | reduce first height",
        "where id > 1 rejects=r",
        "project id",
        "sort geom | project id",
        "project id, geom as shape | into table m",
        "where id > 1 rejects=r | into file 'm.csv'",
    ];
    let seconds = [
        "mapping n from m CRS { project id }",
        "mapping n from m CRS { group agg count(*) as rows }",
        "mapping n from m CRS { project id }\nmapping o from m { limit 1 }",
        "mapping n from m CRS { project id }\nmapping o from r { limit 1 }",
        "mapping n from r CRS { project id }\nmapping o from r { limit 1 }",
        "mapping n from r CRS { project id }",
        "mapping n from stops CRS { match key m on base.id = id | reduce agg count(*) as n | project n }",
        "mapping n from stops CRS { derive (select max(id) from m) as n | project n }",
        "mapping n from stops CRS { append m | project id }",
        "mapping n CRS { sql trino $$SELECT * FROM {m}$$ }",
        "crs EPSG:3035\nmapping n { sql trino $$SELECT * FROM {m}$$ }",
    ];
    let (mut lowered, mut refused) = (0, 0);
    for (first, second) in firsts.iter().flat_map(|first| seconds.map(|second| (first, second))) {
        for crs in ["", "crs=EPSG:3035", "crs=EPSG:25833"] {
            let text = format!(
                "{SOURCES}mapping m from ways crs=EPSG:25833 {{ {first} }}\n{}",
                second.replace("CRS", crs)
            );
            // Shown only if the test fails.
            println!("{first}; {second}; {crs}");
            let checked = check_with(&text, Options { target: Some(Engine::Trino), ..Options::default() });
            refused +=
                checked.diagnostics.iter().filter(|it| it.message.contains("cannot reproject `m`")).count();
            lowered += checked
                .program
                .map(|program| sql::lower(&program, &sql::Options::new(Engine::Trino)))
                .iter()
                .count();
        }
    }
    let unread = format!(
        "{SOURCES}mapping m from ways {{ limit 5 }}\nmapping n from m crs=EPSG:3035 {{ project id }}"
    );
    assert!(
        check_with(&unread, Options { target: Some(Engine::Trino), ..Options::default() }).program.is_some()
    );
    assert!(lowered > 30 && refused > 20, "{lowered} lowered, {refused} refused");
}
