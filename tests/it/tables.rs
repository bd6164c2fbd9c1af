//! PostGIS tables and views as sources, and the schema file that stands in for them.

use serde_json::{Value, json};

use crate::support::{Engine, Project};

const POSTGIS: Engine = Engine::Postgis;

#[test]
fn the_schema_file_records_tables_and_checks_without_them() {
    let project = Project::new();
    project.sql(
        "CREATE DOMAIN price AS numeric(6, 2);
         CREATE TABLE \"Ways\" (b int, a text, cost price, tags varchar(9)[], host inet,
                                geom geometry(MultiLineString, 25833), PRIMARY KEY (a, b));
         CREATE INDEX ON \"Ways\" USING gist (geom);
         CREATE VIEW spots AS SELECT ST_Point(1, 2)::geography AS place",
    );
    project.write(
        "maps/m.map",
        "source ways = table WAYS\nsource spots = table spots\nmapping m from ways { project cots }",
    );
    project.mapc_on(POSTGIS, &["schema"]).ok();
    let recorded = project.read("mapc.schema.json");
    let column = |name, ty, stored_as| json!({"name": name, "type": ty, "stored_as": stored_as});
    let expected = json!({"version": 1, "tables": [
        {"schema": project.schema(), "name": "Ways", "on_search_path": true, "plain": true, "primary_key": ["a", "b"], "columns": [
            column("b", "int", "integer"), column("a", "text", "text"), column("cost", "decimal(6,2)", "price"),
            column("tags", "text[]", "character varying(9)[]"), column("host", "other", "inet"),
            {"name": "geom", "type": "geometry", "stored_as": "geometry(MultiLineString,25833)",
             "crs": "EPSG:25833", "srid": 25833, "shape": "lines", "indexed": true}]},
        {"schema": project.schema(), "name": "spots", "on_search_path": true, "columns": [
            {"name": "place", "type": "geometry", "stored_as": "geography", "crs": "EPSG:4326", "srid": 4326, "geography": true}]},
    ]});
    assert_eq!(serde_json::from_str::<Value>(&recorded).unwrap(), expected);
    project.mapc(&["check", "maps/m.map"]).exits(1).says("did you mean `cost`?");

    project.sql("INSERT INTO \"Ways\" VALUES (1, 'a'); ANALYZE \"Ways\"");
    project.mapc_on(POSTGIS, &["schema", "maps/m.map", "--check"]).ok();
    project.sql("ALTER TABLE \"Ways\" ADD cots int");
    project.mapc_on(POSTGIS, &["schema", "--check"]).exits(1).says("cots");
    assert_eq!(project.read("mapc.schema.json"), recorded);
}

#[test]
fn a_schema_file_of_another_release_opens_or_says_why_not() {
    let project = Project::new();
    let table = json!({"name": "base", "on_search_path": true, "later": 1, "columns": [
        {"name": "width", "type": "later", "stored_as": "vector(3)"}]});
    let check = || project.mapc(&["check", "-e", "project widht"]);
    project.write("mapc.schema.json", json!({"version": 1, "later": [], "tables": [table]}).to_string());
    check().exits(1).says("did you mean `width`?");
    project.write("mapc.schema.json", r#"{"version": 2}"#);
    check().exits(2).says("newer mapc");
    project.write("mapc.schema.json", "<<<<<<< ours");
    check().exits(2).says("mapc schema");
}

#[test]
fn tables_that_cannot_be_read_are_explained() {
    let project = Project::new();
    project.sql(
        "CREATE TABLE sensor_readings (id int); CREATE TABLE twins (\"A\" int, a int);
         CREATE TABLE mixed AS SELECT ST_SetSRID(ST_Point(1, 1), srid) AS geom FROM unnest('{4326, 3857}'::int[]) srid",
    );
    let check = |table| project.mapc_on(POSTGIS, &["check", "-e", "limit 1", "--base", table]).exits(1);
    check("sensor_reading").says(&format!("did you mean `{}.sensor_readings`?", project.schema()));
    check("twins").says("differ only by case");
    check("mixed").says("3857 and 4326");
}

#[test]
fn checking_changes_nothing() {
    let project = Project::new();
    project.sql(
        "CREATE TABLE log (n int);
         CREATE FUNCTION noisy() RETURNS geometry LANGUAGE sql AS 'INSERT INTO log VALUES (1); SELECT ST_Point(0, 0)';
         CREATE VIEW ways AS SELECT noisy() AS geom",
    );
    project.write("m.map", "source ways = table ways\nmapping a from ways { limit 1 }\nmapping b { sql postgis $$ DROP TABLE log $$ }");
    project.mapc_on(POSTGIS, &["check", "m.map"]).says("read-only");
    assert_eq!(project.sql("SELECT count(*) FROM log"), "0");
}

#[test]
fn a_servers_own_srid_is_measured_in_its_unit() {
    let project = Project::new();
    let srid = 900_000 + std::process::id() % 900;
    project.sql(&format!(
        "INSERT INTO spatial_ref_sys VALUES ({srid}, 'local', 1, NULL, '+proj=tmerc +lon_0=10 +datum=WGS84 +units=ft')
           ON CONFLICT DO NOTHING;
         CREATE TABLE ways AS SELECT ST_GeomFromText('LINESTRING(0 0, 100 0)', {srid}) AS geom"
    ));
    project.write(
        "m.map",
        "source ways = table ways\nmapping m from ways { derive length() as metres | into table out }",
    );
    let finished = project.mapc_on(POSTGIS, &["run", "m.map"]);
    project.sql(&format!("DELETE FROM spatial_ref_sys WHERE srid = {srid}"));
    finished.ok();
    assert_eq!(
        project.sql("SELECT round(metres::numeric, 6), ST_SRID(geom) FROM out"),
        format!("30.480000|{srid}")
    );
}

#[test]
fn long_numbers_and_curves_reach_a_file() {
    let project = Project::new();
    project.sql(
        "CREATE TABLE ways AS SELECT 12345678901234567891::numeric AS id, 2.5::numeric AS width,
           'SRID=25833;MULTICURVE((0 0, 1 1))'::geometry AS geom",
    );
    let declare = |columns| {
        project.write("m.map", format!("source s = table ways {columns}\nmapping m from s {{ limit 1 }}"))
    };
    declare("").mapc_on(POSTGIS, &["run", "m.map"]).exits(1).says("too long for a float");
    let rows = declare("{ id: text }").rows(POSTGIS, "m.map");
    assert_eq!(rows, json!([["12345678901234567891", 2.5, "MULTILINESTRING ((0 0, 1 1))"]]));
}

/// Plots 7 and 900 cross themselves, and the rows lie by the first.
#[test]
fn only_the_polygons_that_can_matter_are_read_and_repaired() {
    for (srid, unit, key) in [(25833, 1.0, ", ADD PRIMARY KEY (id)"), (4326, 1e-5, "")] {
        let project = Project::new();
        project.sql(&format!(
            "CREATE TABLE plots AS SELECT id, id % 2 AS side, ST_Scale(ST_Translate(ST_GeomFromText(
               CASE WHEN id IN (7, 900) THEN 'POLYGON((0 0,8 8,8 0,0 8,0 0))' ELSE 'POLYGON((0 0,8 0,8 8,0 8,0 0))' END,
               {srid}), id * 10, 0), {unit}, {unit}) AS geom FROM generate_series(1, 1000) AS id;
             ALTER TABLE plots ALTER geom TYPE geometry(Polygon, {srid}) {key};
             CREATE INDEX ON plots USING gist (geom);
             CREATE TABLE wells AS SELECT id, ST_Point(x * {unit}, 4 * {unit}, {srid}) AS geom
             FROM (VALUES (1, 71), (2, 71), (3, 83), (4, NULL)) AS well(id, x);
             ANALYZE plots, wells"
        ));
        let found = "| reduce agg array_agg(id) as found | project found";
        let cases = [
            (format!("wells {{ match inside plots {found}"), json!([[[7]], [[7]], [[8]], [[]]])),
            (
                format!("wells {{ match within plots max_distance=4m {found}"),
                json!([[[7, 6]], [[7, 6]], [[8]], [[]]]),
            ),
            (
                format!("wells {{ match nearest plots where side = 1 and id <> 9 {found}"),
                json!([[[7]], [[7]], [[7]], [[]]]),
            ),
            (
                format!("wells {{ match nearest plots k=2 {found}"),
                json!([[[7, 6]], [[7, 6]], [[8, 7]], [[]]]),
            ),
            (
                format!("wells {{ match nearest plots k=2 where id = 7 {found}"),
                json!([[[7]], [[7]], [[7]], [[]]]),
            ),
            ("plots { where id in (8, 7) and st_isvalid(geom) | project id".into(), json!([[7], [8]])),
        ];
        for (mapping, expected) in cases {
            let sources = "source plots = table plots\nsource wells = table wells";
            project.write("m.map", format!("{sources}\nmapping m from {mapping} }}"));
            project.mapc_on(POSTGIS, &["run", "m.map", "-o", "out.jsonl"]).ok().says("repaired 1 invalid");
            assert_eq!(project.rows_in("out.jsonl"), expected, "{srid}: {mapping}");
        }
    }
}

/// The four trees at each distance from the road tie, and were written from the highest id down.
#[test]
fn ties_in_an_indexed_table_with_no_key_go_to_the_earlier_row() {
    let project = Project::new();
    project.sql(
        "CREATE TABLE trees AS SELECT id, ST_Point(id % 4 * 20 + id / 4, id % 4 * 20 - id / 4, 25833) AS geom
           FROM generate_series(4003, 4, -1) AS id;
         ALTER TABLE trees ALTER geom TYPE geometry(Point, 25833);
         CREATE INDEX ON trees USING gist (geom);
         CREATE TABLE roads AS SELECT 'SRID=25833;LINESTRING(-9 -9,99 99)'::geometry AS geom;
         ANALYZE trees, roads",
    );
    project.write(
        "m.map",
        "source trees = table trees\nsource roads = table roads
         mapping m from roads { match nearest trees k=8 | reduce agg array_agg(id) as found | project found }",
    );
    assert_eq!(project.rows(POSTGIS, "m.map"), json!([[[7, 6, 5, 4, 11, 10, 9, 8]]]));
}
