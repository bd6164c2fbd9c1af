//! Reading and writing the cluster's tables.

use mapc::internals::Server;
use mapc::internals::Trino;
use serde_json::json;

use crate::support::*;

fn run(project: &Project, text: &str) -> Finished {
    project.write("m.map", text).mapc_on(Engine::Trino, &["run", "m.map"])
}

#[test]
fn values_and_geometry_in_every_spelling() {
    let project = Project::on_iceberg();
    project.sql(
        "CREATE TABLE t AS SELECT 'k' AS code, 7 AS n, REAL '0.1' AS f, DECIMAL '1.50' AS d, ARRAY[1, NULL] AS l, nan() AS odd,
           TIMESTAMP '2024-03-14 08:30:00.123456 +02:00' AS at, UUID '906a21b4-bc39-44b9-9883-4c061c25c6fc' AS u, ' 12 ' AS digits,
           1.5e0 AS x, 2 AS y, 'POLYGON ((0 0, 1 0, 1 0, 1 1, 0 0))' AS wkt, ST_AsBinary(ST_Point(3, 4)) AS wkb",
    );
    let source =
        |name, settings| format!("source {name} = table T {settings} crs=EPSG:25833 {{ digits: int }}\n");
    let text =
        source("a", "key=code x=x y=y") + &source("b", "geometry=wkt") + &source("c", "key=n geometry=wkb");
    let mapping = "mapping m from a {
        match nearest b | reduce first area(geom) as size | match nearest c | reduce first geom as place
        | project n, f, d, l, odd > 1 as above, at, u, digits, size, place, geom }";
    assert_eq!(
        project.write("m.map", text + mapping).rows(Engine::Trino, "m.map"),
        json!([[
            7,
            0.1,
            1.5,
            [1, null],
            true,
            "2024-03-14T06:30:00.123456",
            "906a21b4-bc39-44b9-9883-4c061c25c6fc",
            12,
            0.5,
            "POINT (3 4)",
            "POINT (1.5 2)"
        ]])
    );
}

#[test]
fn bad_rows_stop_the_run_and_leave_nothing() {
    let project = Project::on_iceberg();
    project.sql(
        "CREATE TABLE t AS SELECT * FROM (VALUES (1, 5, 'POINT (0 0)', 'POINT (0 0)'),
           (2, 5, 'POLYGON ((0 0, 4 4, 4 0, 0 2, 0 0))', 'POINT (1e12 0)')) AS t(id, twin, crossed, far)",
    );
    let cases = [
        ("key=twin geometry=far", "the key `twin` is 5 in 2 of the rows"),
        ("key=id geometry=crossed", "invalid polygon"),
        ("key=id geometry=far", "id = 2 lies at"),
    ];
    for (settings, message) in cases {
        run(
            &project,
            &format!("source t = table t {settings} crs=EPSG:25833\nmapping m from t {{ project geom }}"),
        )
        .exits(1)
        .says(message);
    }
    run(&project, "source t = table absent\nmapping m from t { limit 1 }").exits(1).says("does not exist");
    assert_eq!(project.sql("SHOW TABLES"), "t");
}

#[test]
fn each_mode_writes_and_a_failure_changes_nothing() {
    let project = Project::on_iceberg();
    let write = |rows: &str, into: &str| {
        project.write("rows.csv", format!("id,v,wkt\n{rows}"));
        let source = "source rows = file 'rows.csv' geometry=wkt crs=EPSG:25833 { v: text }";
        run(
            &project,
            &format!("{source}\nmapping m from rows {{ project id, v::int as v, geom | into table {into} }}"),
        )
    };
    let held = || project.sql("SELECT id, v, ST_AsText(ST_GeomFromBinary(geom)) FROM result ORDER BY id");
    write("9,0,\n", "result").ok();
    write("1,10,POINT(1 2)\n", "result").ok();
    write("2,20,\n", "result mode=append").ok();
    write("2,21,\n3,30,\n", "result mode=upsert key=id").ok();
    write("4,oops,\n", "result").exits(1).says("cannot convert 'oops' to int");
    write("4,1,\n4,2,\n", "result key=id").exits(1).says("must be unique");
    assert_eq!(held(), "1|10|POINT (1 2)\n2|21|\n3|30|");

    project.sql("CREATE TABLE theirs AS SELECT 1 AS id");
    write("5,5,\n", "theirs").exits(1).says("mapc did not make it");
    run(&project, "source r = table result key=id\nmapping m from r { project id | into table RESULT }")
        .exits(1)
        .says("input");
    assert_eq!(project.sql("SHOW TABLES"), "result\ntheirs");
}

#[test]
fn a_run_drops_only_work_tables_that_were_abandoned() {
    let project = Project::on_iceberg();
    for name in ["_mapc_5f00000012345678_old", "_mapc_ffffffff12345678_running", "_mapc_notes"] {
        project.sql(&format!("CREATE TABLE {name} (id int)"));
    }
    project.write("rows.csv", "id\n1\n");
    run(&project, "source rows = file 'rows.csv'\nmapping m from rows { limit 1 }").ok();
    assert_eq!(project.sql("SHOW TABLES"), "_mapc_ffffffff12345678_running\n_mapc_notes");
}

#[test]
fn a_script_compiled_with_no_connection_runs() {
    let project = Project::on_iceberg();
    project.sql("CREATE TABLE ways AS SELECT 1 AS id, ST_AsBinary(ST_Point(0, 0)) AS geom");
    project.write("stops.csv", "name,x,y\nit's;,3,4\nfar,30,40\n").write(
        "m.map",
        "source ways = table ways key=id crs=EPSG:25833 { id: int, geom: geometry }
         source stops = file 'stops.csv' x=x y=y crs=EPSG:25833
         mapping m from ways with stops { match nearest | project id, other.name, distance | into table result }",
    );
    let script = project.mapc(&["compile", "m.map", "--target", "trino"]).ok().stdout;
    let session = Trino::connect(&project.database_url()).unwrap();
    script.split_terminator(";\n").for_each(|statement| session.execute(statement).unwrap());
    assert_eq!(project.sql("SELECT * FROM result"), "1|it's;|5.0");
    assert_eq!(project.sql("SHOW TABLES"), "result\nways");
}

#[test]
fn a_file_is_staged_in_many_statements_up_to_a_limit() {
    let project = Project::on_iceberg();
    let lines = |count| (0..count).map(|id| format!("{id},{}\n", "é'".repeat(500))).collect::<String>();
    project.write("rows.csv", format!("id,t\n{}", lines(1500)));
    project.write("m.map", "source rows = file 'rows.csv'\nmapping m from rows { group agg sum(id) as ids, sum(length(t)) as n }");
    project.gives(json!([[1_124_250, 1_500_000]]), 0.0);
    project.write("rows.csv", format!("id,t\n{}", lines(45_000)));
    project.mapc_on(Engine::Trino, &["run", "m.map"]).exits(1).says("over 64 MB");
}

#[test]
fn written_again_a_table_of_someone_else_stays_theirs_and_added_columns_stay() {
    let project = Project::on_iceberg();
    project.write("rows.csv", "id,day\n1,2024-03-14 00:00\n2,2024-03-14 12:00\n");
    let write = |pipeline: &str| {
        run(&project, &format!("source rows = file 'rows.csv'\nmapping m from rows {{ {pipeline} }}"))
    };
    project.sql("CREATE TABLE theirs (id integer, day date, note varchar) COMMENT 'ours'");
    project.sql("INSERT INTO theirs VALUES (7, NULL, 'old'), (NULL, NULL, 'older')");
    write("into table theirs mode=replace").exits(1).says("cannot hold `2024-03-14 12:00");
    write("limit 1 | into table theirs mode=replace").ok();
    assert_eq!(project.sql("SELECT * FROM theirs"), "1|2024-03-14|");
    write("into table theirs").exits(1).says("mapc did not make it");

    write("into table own").ok();
    write("project id | into table own").ok();
    project.sql("ALTER TABLE own ADD COLUMN note varchar");
    write("project id | into table own").exits(1).says("would lose its column `note`");
    write("where id = 0 | project id | into table own mode=replace").ok().says("had rows, and now has none");
    assert_eq!(project.sql("SELECT count(*), count(note) FROM own"), "0|0");

    let text = "source rows = file 'rows.csv'\nmapping m from rows { project id | into table theirs mode=replace | into table new }";
    let script = project.write("m.map", text).mapc(&["compile", "m.map", "--target", "trino"]).ok().stdout;
    let session = Trino::connect(&project.database_url()).unwrap();
    script.split_terminator(";\n").for_each(|statement| session.execute(statement).unwrap());
    assert_eq!(project.sql("SELECT sum(id), count(note) FROM theirs"), "3|0");
}

#[test]
fn written_again_in_another_catalog_is_another_table_and_times_keep_their_zone() {
    let project = Project::on_iceberg();
    let schema = project.schema();
    project.sql(&format!("CREATE SCHEMA hive.{schema}"));
    project.sql(&format!("CREATE TABLE hive.{schema}.roads AS SELECT 1 AS v"));
    project.write("fresh.csv", "v\n2\n");
    for (read, value) in [(format!("hive.{schema}.roads"), 1), ("ROADS".into(), 2)] {
        let text = format!(
            "source fresh = file 'fresh.csv'\nsource stored = table {read}
             mapping reader from stored {{ into file 'o.jsonl' }}
             mapping writer from fresh {{ into table lake.{schema}.roads }}"
        );
        run(&project, &text).ok();
        assert_eq!(project.rows_in("o.jsonl"), json!([[value]]));
    }
    project.sql("CREATE TABLE t AS SELECT TIMESTAMP '2024-03-14 12:00:00.000000 +02:00' AS seen");
    run(
        &project,
        "source t = table t\nmapping m from t { project seen, 'a\nb' as words | into table zoned }",
    )
    .ok();
    assert_eq!(project.sql("SELECT seen, words FROM zoned"), "2024-03-14 10:00:00.000000 UTC|a\nb");
}
