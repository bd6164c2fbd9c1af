//! What mapc tells of its plan, and the options that bear on it.

use serde_json::{Value, json};

use crate::support::{ENGINES, Engine, Finished, Project};

const WAYS: &str = "id,kind,wkt\n1,path,POINT(0 0)\n2,road,POINT(5 0)\n3,road,POINT(90 0)\n";
const THINGS: &str = "id,kind,wkt\n7,road,POINT(5 1)\n8,path,POINT(6 0)\n";

fn pair(pipeline: &str) -> Project {
    Project::pair("EPSG:25833", WAYS, THINGS, pipeline)
}

const FILES: [&str; 3] = [
    "mapping shade from ways {
       where kind = 'road'
       | match within things max_distance=25m where id > 1
       | reduce agg count(*) as n
       | match nearest things k=2 where kind = base.kind
       | reduce idw id as mean
       | into file 'shade.csv'
     }",
    "mapping known from ways {
       match key things on base.kind = kind rejects=unknown
       | reduce first id as thing
     }
     mapping placed from unknown {
       match inside things
       | reduce none id as zone
       | match custom things on distance < base.id
       | reduce agg max(id) as near
     }",
    "mapping first_few from ways {
       where id > 1
       | limit 2
       | derive id / (select max(id) from things) as share
       | group by kind agg sum(share) as share
     }",
];

fn plans_of_files(engine: Engine) -> String {
    let project = pair("");
    let sources: String = project.read("m.map").split_inclusive('\n').take(2).collect();
    let plan = |file| {
        project.write("m.map", format!("{sources}{file}"));
        project.mapc(&["plan", "m.map", "--jobs=2", "--target", engine.name()]).ok().stdout
    };
    FILES.map(plan).join("\n")
}

#[test]
fn on_duckdb() {
    insta::assert_snapshot!(plans_of_files(Engine::Duckdb));
}

#[test]
fn on_postgis() {
    insta::assert_snapshot!(plans_of_files(Engine::Postgis));
}

#[test]
fn on_trino() {
    insta::assert_snapshot!(plans_of_files(Engine::Trino));
}

#[test]
fn with_the_sizes_and_indexes_of_tables() {
    let project = pair("");
    project.sql(
        "CREATE TABLE trees AS SELECT id, ST_SetSRID(ST_Point(id, 0), 25833)::geometry(Point, 25833) AS geom
         FROM generate_series(1, 5000) AS id;
         ALTER TABLE trees ADD PRIMARY KEY (id); CREATE INDEX ON trees USING gist (geom); ANALYZE trees",
    );
    project.write(
        "m.map",
        "source ways = file 'ways.csv' key=id geometry=wkt crs=EPSG:25833
         source trees = table trees
         mapping few from ways { match nearest trees | reduce first id as tree }
         mapping many from trees { match within trees max_distance=2m | reduce agg count(*) as n }",
    );
    insta::assert_snapshot!(project.mapc_on(Engine::Postgis, &["plan", "m.map", "--jobs=2"]).ok().stdout);
}

#[test]
fn an_unknown_threshold_is_refused() {
    let mut project = pair("project id");
    project.tuning = Some(json!({"many_roads": 1}));
    project.mapc(&["plan", "m.map"]).exits(2).says("MAPC_TUNING").says("many_roads");
}

#[test]
fn timings_give_the_rows_and_seconds_of_each_stage() {
    let project = pair("where length() < id - 1\n| match within max_distance=2m\n| project id\n| limit 1");
    let stages = json!([
        ["read ways", 3],
        ["where length() < id - 1", 2],
        ["read things", 2],
        ["match within max_distance=2m", 2],
        ["limit 1", 1],
        ["write m", 1]
    ]);
    for engine in ENGINES {
        let run = |options: &[&str]| {
            project.mapc_on(engine, &[&["run", "m.map", "-o", "out.csv"], options].concat()).ok()
        };
        let reported = |options: &[&str]| {
            let summary: Value = serde_json::from_str(&run(options).stdout).unwrap();
            summary["mappings"][0]["stages"].as_array().unwrap().clone()
        };
        let timed = reported(&["--summary=json", "--timings"]);
        assert_eq!(
            Value::from_iter(timed.iter().map(|it| json!([it["stage"], it["rows"]]))),
            stages,
            "{engine:?}"
        );
        assert!(timed.iter().all(|it| it["seconds"].is_number()));
        assert_eq!(timed[3]["at"], "m.map:5");
        assert_eq!(project.read("out.csv"), "id\n2\n");
        assert_eq!(reported(&["--summary=json"]).len(), 0);

        let text = run(&["--timings"]).stderr;
        let line = |line: &str| {
            let (seconds, rest) = line.trim().split_once(" s ")?;
            let (rows, stage) = seconds.parse::<f64>().ok().and(rest.trim().split_once(' '))?;
            Some(json!([stage.split_once(' ')?.1.trim(), rows.parse::<u64>().ok()?]))
        };
        assert_eq!(Value::from_iter(text.lines().filter_map(line)), stages, "{text}");
    }
}

#[test]
fn a_setting_replaces_mapcs_own() {
    let project = pair("limit 1 | project postgis.current_setting('work_mem')::text as memory");
    let run =
        |engine, setting| project.mapc_on(engine, &["run", "m.map", "-o", "out.jsonl", "--set", setting]);
    assert_ne!(project.rows(Engine::Postgis, "m.map"), json!([["7MB"]]));
    run(Engine::Postgis, "work_mem=7MB").ok();
    assert_eq!(project.rows_in("out.jsonl"), json!([["7MB"]]));
    let script = project.mapc_on(Engine::Postgis, &["compile", "m.map", "--set", "WORK_MEM=9MB"]).ok().stdout;
    assert!(project.run_script(Engine::Postgis, &script, &[]).ok().stdout.contains("9MB"));

    run(Engine::Postgis, "work_mem=it's much").exits(1).says("it's much");
    for setting in
        ["timezone=CET", "client_encoding=LATIN1", "search_path=public", "transform_null_equals=on"]
    {
        run(Engine::Postgis, setting).exits(2).says("could change the rows");
    }
    run(Engine::Postgis, "work_mem").exits(2).says("NAME=VALUE");
    pair("project id").mapc(&["run", "m.map", "--set", "work_mem=7MB"]).exits(2).says("is for PostGIS");
}

#[test]
fn work_tables_go_to_the_schema_that_is_asked_for() {
    let (project, elsewhere) = (pair(""), Project::new());
    let tables =
        |schema: &str| format!("SELECT count(*) FROM pg_class WHERE relnamespace = '{schema}'::regnamespace");
    let [own, other] = [project.schema(), elsewhere.schema()].map(tables);
    let pipeline = format!(
        "limit 1 | project sql(postgis $$({own}) > 0$$)::bool as own, sql(postgis $$({other}) > 0$$)::bool as other"
    );
    project.write("m.map", pair(&pipeline).read("m.map"));
    let run = |schema| {
        project.mapc_on(Engine::Postgis, &["run", "m.map", "-o", "out.jsonl", "--work-schema", schema])
    };
    assert_eq!(project.rows(Engine::Postgis, "m.map"), json!([[true, false]]));
    run(elsewhere.schema()).ok();
    assert_eq!(project.rows_in("out.jsonl"), json!([[false, true]]));
    assert_eq!(project.sql(&other), "0");
    run("").ok();
    assert_eq!(project.rows_in("out.jsonl"), json!([[true, false]]));
    run("absent").exits(2).says("no schema `absent`").says("--work-schema");
}

#[test]
fn only_a_match_that_compares_all_pairs_is_warned_of() {
    for (condition, is_warned) in [
        ("id > base.id", true),
        ("distance > 5m", true),
        ("kind = base.kind or id > base.id", true),
        ("distance < 5m or id > base.id", true),
        ("st_disjoint(geom, base.geom)", true),
        ("st_dwithin(st_centroid(base.geom), geom, 5)", true),
        ("st_dwithin(base.geom, geom, id + base.id)", true),
        ("overlap >= 0", true),
        ("overlap > 0", false),
        ("distance = 0", false),
        ("not distance > 5m", false),
        ("id > base.id and upper(kind) = base.kind", false),
        ("id > base.id and distance < 5m", false),
        ("id > base.id where kind = base.kind", false),
        ("base.id >= st_distance(geom, base.geom)", false),
        ("st_dwithin(geom, base.geom, id) or st_touches(geom, base.geom)", false),
        ("st_intersects(geom, base.geom) and id > base.id", false),
    ] {
        let project = pair(&format!("match custom on {condition} | reduce agg count(*) as n"));
        let planned = project.mapc(&["plan", "m.map"]).ok();
        assert_eq!(planned.stderr.contains("W0212"), is_warned, "{condition}");
        assert_eq!(planned.stdout.contains("compare all pairs"), is_warned, "{condition}");
    }
    pair("match custom on id > base.id").mapc(&["check", "m.map"]).ok().says("warning[W0212]");
}

#[test]
fn a_sum_of_400_columns() {
    let names: Vec<_> = (0..400).map(|at| format!("c{at}")).collect();
    for (fraction, sum) in [("", json!(79_800)), (".5", json!(80_000.0))] {
        let values: Vec<_> = (0..400).map(|at| format!("{at}{fraction}")).collect();
        let project = Project::new();
        project.write("wide.csv", format!("{}\n{}\n", names.join(","), values.join(",")));
        project.write(
            "m.map",
            format!(
                "source wide = file 'wide.csv'\nmapping m from wide {{ project {} as sum }}",
                names.join(" + ")
            ),
        );
        project.gives(json!([[sum]]), 0.0);
    }
}

/// The program between mapc and DuckDB keeps a copy of all that mapc says.
#[cfg(unix)]
#[test]
fn only_a_job_with_geometry_loads_spatial() {
    let project = pair("match nearest | reduce first id as near");
    project.write("plain.map", "source ways = file 'ways.csv'\nsource things = file 'things.csv'
        mapping m from ways { match key things on base.kind = kind | reduce agg count(*) as n | sort n | project id, n }");
    project.write(
        "duckdb",
        r#"#!/bin/bash
exec "$REAL" "$@" < <(while read -r line; do
    echo "$* $line" >> "$SAID"
    [[ $line =~ ^\.read\ \"(.*)\" ]] && cat "${BASH_REMATCH[1]}" >> "$SAID"
    echo "$line"
done)"#,
    );
    std::fs::set_permissions(project.path("duckdb"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    for (file, is_spatial) in [("plain.map", false), ("m.map", true)] {
        let mut run = project.write("said", "").mapc_command(&["run", file, "-o", "out.parquet"]);
        run.env("REAL", mapc::internals::duckdb::program().unwrap())
            .env("MAPC_DUCKDB", project.path("duckdb"));
        Finished::from(run.env("SAID", project.path("said")).output().unwrap()).ok();
        for sql in [project.read("said"), project.mapc(&["compile", file]).ok().stdout] {
            assert!(sql.contains("things.csv"), "{sql}");
            assert_eq!(sql.contains("LOAD spatial"), is_spatial, "{file}");
        }
    }
}
