//! The engines' own plans for compiled scripts: a search must never compare all pairs.

use crate::pushdown::{TABLES, TOWN, mappings};
use crate::support::{Engine, Finished, Project};

const SEARCHES: [(&str, &str); 15] = [
    ("EPSG:25833", "match within max_distance=2m | reduce none id as found"),
    ("EPSG:25833", "match within max_distance=2m keep_unmatched=true | reduce none id as found"),
    ("EPSG:25833", "match within max_distance=2m keep_unmatched=false | reduce agg min(id) as found"),
    ("EPSG:25833", "match nearest k=3"),
    ("EPSG:25833", "match nearest where id <> base.id"),
    ("EPSG:25833", "match nearest max_distance=9m where id % 7 = base.id % 7"),
    ("EPSG:25833", "match nearest k=3 where id % 2000 = base.id"),
    ("EPSG:25833", "match within max_distance=2m where id <> base.id"),
    ("EPSG:25833", "match intersects keep_unmatched=true where id <> base.id"),
    ("EPSG:25833", "match custom on distance < 2m and id > base.id"),
    ("EPSG:25833", "match custom on st_dwithin(base.geom, geom, 2) and id > base.id"),
    ("EPSG:25833", "match custom on st_distance(base.geom, geom) < 2"),
    (
        "EPSG:25833",
        "match custom on st_touches(base.geom, geom) or id > 9 and st_dwithin(geom, base.geom, 1)",
    ),
    ("EPSG:4326", "match nearest"),
    ("EPSG:4326", "match within max_distance=2km"),
];

const ROWS: u64 = 3000;

fn script(engine: Engine, crs: &str, stage: &str) -> Project {
    let reduce = if stage.contains("reduce") { "" } else { "| reduce first id as found" };
    let step = if crs == "EPSG:4326" { 0.01 } else { 1.0 };
    let place = |id: u64| format!("{id},POINT({} {})\n", (id % 60) as f64 * step, (id / 60) as f64 * step);
    let rows = format!("id,wkt\n{}", (0..ROWS).map(place).collect::<String>());
    let project = Project::pair(crs, &rows, &rows, &format!("{stage} {reduce} | group agg max(found) as m"));
    project.write("s.sql", project.mapc(&["compile", "m.map", "--target", engine.name()]).ok().stdout);
    project
}

/// Calls `visit` on every object in a plan.
fn nodes(plan: &serde_json::Value, visit: &mut impl FnMut(&serde_json::Value)) {
    match plan {
        serde_json::Value::Array(items) => items.iter().for_each(|item| nodes(item, visit)),
        serde_json::Value::Object(fields) => {
            visit(plan);
            fields.values().for_each(|field| nodes(field, visit));
        }
        _ => {}
    }
}

/// Runs the script with `explain` before each statement that fills a table, and returns those plans.
fn plans(project: &Project, explain: &str, mut command: std::process::Command) -> serde_json::Value {
    let explained = project
        .read("s.sql")
        .lines()
        .map(|line| match line.starts_with("CREATE") && line.ends_with(" AS") && line.contains(" TABLE ") {
            true => format!("{explain} {line}\n"),
            false => format!("{line}\n"),
        })
        .collect::<String>();
    project.write("s.sql", explained);
    let stdout =
        Finished::from(command.args(["-f", "s.sql"]).output().unwrap()).ok().stdout.replace("\n}", "\n}\n");
    let starts = stdout
        .match_indices('\n')
        .map(|(at, _)| at + 1)
        .chain([0])
        .filter(|at| stdout[*at..].starts_with(['[', '{']));
    let plan = |at: usize| {
        let mut reader = serde_json::Deserializer::from_str(&stdout[at..]);
        reader.disable_recursion_limit();
        reader.into_iter::<serde_json::Value>().next()?.ok()
    };
    starts.filter_map(plan).collect()
}

#[test]
fn duckdb_keeps_its_spatial_join() {
    for (crs, stage) in SEARCHES {
        let project = script(Engine::Duckdb, crs, stage);
        let mut command = project.command(mapc::internals::duckdb::program().unwrap());
        command.args(["-no-init", "-list"]);
        let mut spatial_joins = 0;
        nodes(&plans(&project, "EXPLAIN (ANALYZE, FORMAT json)", command), &mut |node| {
            let name = node["operator_name"].as_str().unwrap_or_default();
            spatial_joins += usize::from(name == "SPATIAL_JOIN");
            if name.contains("NESTED_LOOP") || name.contains("BLOCKWISE") || name.contains("CROSS") {
                let sides = node["children"].as_array().unwrap().iter();
                let pairs: u64 = sides.map(|side| side["operator_cardinality"].as_u64().unwrap()).product();
                assert!(pairs <= 10 * ROWS, "{stage}: {name} of {pairs} pairs");
            }
        });
        assert!(spatial_joins > 0, "{stage}");
    }
}

#[test]
fn postgis_searches_its_index() {
    for (crs, stage) in SEARCHES {
        let project = script(Engine::Postgis, crs, stage);
        let mut command = project.command("psql");
        command.args([&project.database_url(), "-XqAt"]);
        let mut index_scans = 0;
        nodes(&plans(&project, "EXPLAIN (ANALYZE, TIMING off, FORMAT json)", command), &mut |node| {
            let number = |field: &str| node[field].as_u64().unwrap_or(0);
            index_scans += usize::from(node["Index Name"].is_string() && number("Actual Loops") >= ROWS);
            let handled = number("Actual Rows")
                + number("Rows Removed by Filter")
                + number("Rows Removed by Join Filter");
            assert!(handled * number("Actual Loops") < ROWS * ROWS / 5, "{stage}: {node}");
        });
        assert!(index_scans > 0, "{stage}");
    }
}

#[test]
fn postgis_searches_points_by_band() {
    let rows: String = (0..ROWS).map(|id| format!("{id},{},{}\n", id % 60, id / 60)).collect();
    let rows = format!("id,x,y\n{rows}");
    let stages = "match within max_distance=2m | reduce agg count(*) as n | group agg max(n) as m";
    let project = Project::pair("EPSG:25833", &rows, &rows, stages);
    project.write("m.map", project.read("m.map").replace("geometry=wkt", "x=x y=y"));
    project.write("s.sql", project.mapc(&["compile", "m.map", "--target", "postgis"]).ok().stdout);
    let mut command = project.command("psql");
    command.args([&project.database_url(), "-XqAt"]);
    let mut searches = 0;
    nodes(&plans(&project, "EXPLAIN (ANALYZE, TIMING off, FORMAT json)", command), &mut |node| {
        let condition = node["Index Cond"].as_str().unwrap_or_default();
        if ["_band", "_x", "_y"].iter().all(|column| condition.contains(column)) {
            searches += node["Actual Loops"].as_u64().unwrap();
        }
    });
    assert_eq!(searches, ROWS);
}

#[test]
fn postgis_lets_few_polygons_lead_the_join() {
    let place = |id: u64| format!("{id},POINT({} {})\n", id % 60, id / 60);
    let rows = format!("id,wkt\n{}", (0..ROWS).map(place).collect::<String>());
    let zone = |id: u64| format!("{id},\"POLYGON(({id}0 0,{id}2 0,{id}2 2,{id}0 2,{id}0 0))\"\n");
    let zones = format!("id,wkt\n{}", (1..=4).map(zone).collect::<String>());
    let project = Project::pair("EPSG:25833", &rows, &zones, "match intersects | group agg count(*) as n");
    project.gives(serde_json::json!([[36]]), 0.0);
    project.write("s.sql", project.mapc(&["compile", "m.map", "--target", "postgis"]).ok().stdout);
    let mut command = project.command("psql");
    command.args([&project.database_url(), "-XqAt"]);
    let mut searches = 0;
    nodes(&plans(&project, "EXPLAIN (ANALYZE, TIMING off, FORMAT json)", command), &mut |node| {
        searches += node["Actual Loops"].as_u64().filter(|_| node["Index Name"].is_string()).unwrap_or(0);
    });
    assert_eq!(searches, 4);
}

#[test]
fn postgis_reads_little_of_an_indexed_table() {
    let shape = "st_makeenvelope(400100, 5800100, 400300, 5800300)";
    let pipelines = [
        "ways { match intersects things | reduce agg count(*) as n }".into(),
        "ways { match within things max_distance=150m | reduce agg count(*) as n }".into(),
        "ways { match nearest things k=3 | reduce agg max(id) as n }".into(),
        format!("things {{ where st_intersects(geom, {shape}) | project id }}"),
        format!("things {{ where st_dwithin(geom, {shape}, 50) | project id }}"),
    ];
    let grid = format!(
        "SELECT id, 0 AS class, ST_AsText(ST_Point(400000 + id % 100 * 100, 5800000 + id / 100 * 100)) AS wkt
         FROM generate_series(0, {}) AS id",
        2 * ROWS
    );
    for table in TABLES {
        let project = Project::new();
        let things = table.create(&project, &TOWN, &grid);
        project.write("ways.csv", "id,wkt\n1,POINT(400200 5800200)\n2,POINT(409000 5805000)\n");
        let ways = "source ways = file 'ways.csv' key=id geometry=wkt crs=EPSG:25833";
        project.write("m.map", format!("crs EPSG:25833\n{ways}\n{}", mappings(&things, &pipelines)));
        project.write("s.sql", project.mapc_on(Engine::Postgis, &["compile", "m.map"]).ok().stdout);
        let mut command = project.command("psql");
        command.args([&project.database_url(), "-XqAt"]);
        let (mut searches, mut read) = (0, 0);
        nodes(&plans(&project, "EXPLAIN (ANALYZE, TIMING off, FORMAT json)", command), &mut |node| {
            let number = |field: &str| node[field].as_u64().unwrap_or(0);
            searches += usize::from(node["Index Name"] == "own_index");
            if ["things", "hidden"].iter().any(|name| node["Relation Name"] == *name) {
                read += (number("Actual Rows") + number("Rows Removed by Filter")) * number("Actual Loops");
            }
        });
        assert!(
            searches >= pipelines.len() && read < ROWS / 5,
            "{table:?}: {searches} searches, {read} rows"
        );
    }
}
