//! What a table keeps when it is written again, and what its columns refuse.

use crate::publishing::Publisher;
use crate::support::{ENGINES, Engine};

/// Those that can see the table that they write. A DuckDB script cannot.
fn seeing() -> impl Iterator<Item = Publisher> {
    Publisher::all().filter(|p| !p.by_script || p.engine == Engine::Postgis)
}

fn columns(p: &Publisher) -> String {
    p.sql(
        "SELECT string_agg(column_name, ' ' ORDER BY column_name) FROM information_schema.columns
         WHERE table_name = 'out' AND table_schema = current_schema()",
    )
}

#[test]
fn only_columns_that_mapc_made_are_dropped_and_the_others_keep_their_values() {
    for p in seeing() {
        let rows = || p.sql("SELECT id, name, \"My Note\", state FROM out ORDER BY id").replace('\n', " ");
        p.publish("derive 1 as extra | into table out").ok();
        p.sql(
            "ALTER TABLE out ADD \"My Note\" text; ALTER TABLE out ADD state text DEFAULT 'new()';
             ALTER TABLE out ADD loaded timestamp DEFAULT now();
             UPDATE out SET \"My Note\" = 'seen', state = 'done' WHERE id = 2; INSERT INTO ways (id, name) VALUES (0, 'z')",
        );
        p.publish("into table out").ok();
        assert_eq!(columns(&p).to_lowercase().split(' ').count(), 7);
        assert!(!columns(&p).contains("extra"));
        assert_eq!(rows(), "0|z||new() 1|a||new() 2|b|seen|done");

        p.refuses("derive upper(name) as name | into table out", "would lose values in `My Note`, `state`");
        p.refuses("where id < 2 | into table out key=id", "would lose values");
        p.publish("where id > 0 | derive upper(name) as name | into table out key=id").ok();
        assert_eq!(rows(), "1|A||new() 2|B|seen|done");
        p.publish("where id < 2 | into table out key=id mode=replace").ok();
        assert_eq!(rows(), "0|z||new() 1|a||new()");
        assert_eq!(p.sql("SELECT count(loaded) FROM out"), "2");
    }
    let p = Publisher::new(Engine::Duckdb, true);
    p.publish("derive 1 as extra | into table out").ok();
    p.publish("into table out").ok();
    p.sql("ALTER TABLE out ADD note text");
    p.refuses("into table out", "would lose its column `note`");
}

#[test]
fn a_table_whose_comment_lists_no_columns_loses_none() {
    for p in seeing() {
        p.sql(
            "CREATE TABLE out (id bigint PRIMARY KEY, name text, note text); INSERT INTO out VALUES (1, 'a', 'mine');
             COMMENT ON TABLE out IS 'Made by mapc, which may replace its rows and columns.'",
        );
        p.publish("project id, name, 1 as extra | into table out key=id").ok();
        p.publish("project 7 as id, name | into table out key=name").ok();
        assert_eq!(p.sql("SELECT id, name, note FROM out ORDER BY name"), "7|a|mine\n7|b|");
        assert_eq!(columns(&p), "id name note");
    }
}

#[test]
fn the_primary_key_follows_the_mapping_unless_someone_else_made_it() {
    for p in [false, true].map(|by_script| Publisher::new(Engine::Postgis, by_script)) {
        let key = || {
            p.sql("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'out'::regclass AND contype = 'p'")
        };
        p.publish("project id, name | into table out key=id").ok();
        p.publish("project id, name | into table out key=name mode=upsert").ok();
        assert_eq!(key(), "PRIMARY KEY (name)");
        p.publish("project id, nullif(name, name) as name | into table out key=id").ok();
        assert_eq!(key(), "PRIMARY KEY (id)");
        p.publish("project 3 as id, name | limit 1 | into table out key=name mode=upsert").ok();
        assert_eq!(key(), "PRIMARY KEY (id)");
        p.publish("project 1 as id, name | into table out").ok();
        assert_eq!(key(), "");
        p.sql("ALTER TABLE out ADD PRIMARY KEY (name)");
        p.publish("project id, name | into table out key=id").ok();
        assert_eq!(key(), "PRIMARY KEY (name)");
    }
}

#[test]
fn a_value_that_a_column_would_change_is_refused() {
    let noon = "'2024-03-14 12:00:00.5'::timestamp";
    let cases = [
        ("date", noon, "'2024-03-14'::timestamp"),
        ("date", "'2024-03-14 12:00'", "'2024-03-14'"),
        ("time", noon, "'12:00:00'"),
        ("timestamp(0)", noon, "'2024-03-14 12:00'::timestamp"),
        ("real", "'16777217'::decimal(9,1)", "2.0"),
        ("real[]", "[1, 16777217]", "[1, 2]"),
        ("real", "16777217", "16777218"),
        ("timestamp", "'2024-03-14 12:00:00+02'", "'2024-03-14 12:00:00'"),
        ("float8", "9007199254740993", "16777217"),
    ];
    for p in Publisher::all() {
        let declared = cases.iter().enumerate().map(|(index, (ty, ..))| format!("c{index} {ty}"));
        p.sql(&format!("CREATE TABLE out ({}, price decimal(4,1))", declared.collect::<Vec<_>>().join(", ")));
        let mut fitting = String::from("project 1.26 as price");
        for (index, (_, lossy, exact)) in cases.iter().enumerate() {
            let pipeline = format!("project {lossy} as c{index} | into table out mode=append");
            p.refuses(&pipeline, "cannot hold");
            fitting += &format!(", {exact} as c{index}");
        }
        p.publish(&format!("{fitting} | limit 1 | into table out mode=append")).ok();
        assert_eq!(p.sql("SELECT c0, c4::int, price FROM out"), "2024-03-14|2|1.3");
    }
}

#[test]
fn narrow_types_of_postgresql_cut_nothing() {
    let p = Publisher::new(Engine::Postgis, false);
    p.sql("CREATE TABLE out (a timestamp(2), b time(0), c \"char\")");
    let pipeline = |items: &str| format!("project {items} | limit 1 | into table out mode=append");
    for lossy in ["'2024-03-14 12:00:00.125'::timestamp as a", "'12:00:00.5' as b", "'ab' as c"] {
        p.refuses(&pipeline(lossy), "cannot hold");
    }
    p.publish(&pipeline("'2024-03-14 12:00:00.12'::timestamp as a, '12:00:01' as b, 'a' as c")).ok();
    assert_eq!(p.sql("TABLE out"), "2024-03-14 12:00:00.12|12:00:01|a");
}

#[test]
fn carried_columns_keep_their_zone_and_their_digits() {
    for p in Publisher::all() {
        let (wide, value) = match p.engine {
            Engine::Postgis => ("numeric", "0.12345678901234567890123"),
            _ => ("timestamp_ns", "2024-03-14 01:02:03.123456789"),
        };
        p.sql(&format!(
            "CREATE TABLE t (seen timestamptz, times timestamptz[], wide {wide}, geom geometry);
             INSERT INTO t VALUES ('2024-03-14 12:00:00+02', ARRAY['2024-03-14 12:00:00+02'::timestamptz], '{value}', NULL)"
        ));
        let pipeline = "where seen is not null | project seen as renamed, times, wide | into table out";
        p.publish_from("t", pipeline).ok();
        assert_eq!(
            p.sql("SET TimeZone = 'Asia/Tokyo'; SELECT renamed::text, times[1]::text, wide::text FROM out"),
            format!("2024-03-14 19:00:00+09|2024-03-14 19:00:00+09|{value}")
        );
    }
    for p in ENGINES.map(|engine| Publisher::new(engine, false)) {
        p.sql(
            "CREATE TABLE t AS SELECT '2024-03-14 12:00:00+02'::timestamptz AS seen, geom FROM ways LIMIT 1",
        );
        p.publish_from("t", "project seen | into file 'o.parquet'").ok();
        let types = Publisher::new(Engine::Duckdb, false).sql(&format!(
            "SELECT typeof(seen), hour(timezone('UTC', seen)) FROM '{}'",
            p.project.path("o.parquet").display()
        ));
        assert_eq!(types, "TIMESTAMP WITH TIME ZONE|10");
    }
}

#[test]
fn a_time_is_in_utc_whatever_the_zone_of_the_machine() {
    let p = Publisher::new(Engine::Duckdb, false);
    p.sql("CREATE TABLE out (seen timestamptz)");
    let pipeline = "limit 1 | project '2024-03-14 10:00'::timestamp as seen | into table out mode=append";
    let mut run = p.project.mapc_command(&["run", "-e", pipeline, "--base", "ways", "--db", "city.duckdb"]);
    crate::support::Finished::from(run.env("TZ", "Asia/Tokyo").output().unwrap()).ok();
    assert_eq!(p.sql("SELECT timezone('UTC', seen) FROM out"), "2024-03-14 10:00:00");
}

#[test]
fn geography_with_edges_stays_geography() {
    let p = Publisher::new(Engine::Postgis, false);
    p.sql("CREATE TABLE routes AS SELECT 'LINESTRING(0 60, 90 60)'::geography AS geom");
    for _ in 0..2 {
        p.project.mapc_on(p.engine, &["run", "-e", "into table out", "--base", "routes"]).ok();
    }
    assert_eq!(
        p.sql(
            "SELECT pg_typeof(o.geom), abs(ST_Length(o.geom) - ST_Length(r.geom)) < 500 FROM out o, routes r"
        ),
        "geography|t"
    );
}

#[test]
fn an_srid_that_the_server_lacks_is_refused_until_it_is_added() {
    let p = Publisher::new(Engine::Postgis, false);
    // It is first on the search path, and so stands in for PostGIS's own.
    p.sql("CREATE TABLE spatial_ref_sys AS SELECT * FROM public.spatial_ref_sys WHERE srid = 4326");
    for (authority, srid) in [("EPSG", 25833), ("ESRI", 102_003)] {
        let pipeline = format!("into table out_{srid} crs={authority}:{srid}");
        let refusal = p.publish(&pipeline).exits(1).says(&format!("SRID {srid}")).stderr;
        let advice = &refusal[refusal.find("INSERT").unwrap()..];
        p.sql(&advice[..advice.find(", or").unwrap()]);
        p.publish(&pipeline).ok();
        // Between two SRIDs, ST_Transform may read PostGIS's own table, so it is given the new row's code.
        let moved = format!(
            "SELECT round(ST_X(ST_Transform(geom, auth_name || ':' || auth_srid, 'EPSG:25833'))),
               round(ST_X(ST_Transform(geom, 'EPSG:25833'::text)))
             FROM out_{srid} JOIN spatial_ref_sys ON srid = ST_SRID(geom) WHERE id = 2"
        );
        assert_eq!(p.sql(&moved), "2|2", "{authority}");
    }
}

#[test]
fn a_table_that_is_emptied_gets_a_warning() {
    for p in ENGINES.map(|engine| Publisher::new(engine, false)) {
        let is_warned = |pipeline| p.publish(pipeline).ok().stderr.contains("out had rows, and now has none");
        assert!(!is_warned("where name = 'A' | into table out"));
        assert!(!is_warned("where name = 'a' | into table out"));
        assert!(!is_warned("where name = 'A' | into table out mode=append"));
        assert!(is_warned("where name = 'A' | into table out"));
        assert!(!is_warned("where name = 'A' | into table out"));
    }
}
