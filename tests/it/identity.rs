//! Each row keeps an identity of its own, and users' names never meet the compiler's.

use serde_json::json;

use crate::support::*;

const ENDS: &str = "id,wkt\n1,POINT(0 1)\n2,POINT(300 1)\n";

#[test]
fn rows_that_raw_sql_multiplies_are_matched_one_by_one() {
    let copies = "sql(postgis $$generate_series(0, 1)$$, duckdb $$unnest([0, 1])$$)::int";
    let ways = "id,wkt\n1,\"LINESTRING(0 0,300 0)\"\n";
    let place = "derive st_lineinterpolatepoint(geom, i) as geom | match nearest | project i, other.id as e";
    for first in
        [format!("derive {copies} as i"), format!("group by {copies} as i agg st_union_agg(geom) as geom")]
    {
        Project::pair("EPSG:25833", ways, ENDS, &format!("{first} | {place}"))
            .gives(json!([[0, 1], [1, 2]]), 0.0);
    }
    Project::pair(
        "EPSG:25833",
        ways,
        ENDS,
        &format!("sort {copies} | match nearest k=2 | reduce agg count(*) as n | project n"),
    )
    .gives(json!([[2], [2]]), 0.0);
}

#[test]
fn a_primary_key_is_no_identity_where_it_repeats() {
    let project = Project::new();
    project.sql(
        "CREATE TABLE parent (id int PRIMARY KEY, c int); CREATE TABLE child () INHERITS (parent);
         INSERT INTO parent VALUES (1, 10); INSERT INTO child VALUES (1, 20);
         CREATE TABLE padded (id text PRIMARY KEY, c int); INSERT INTO padded VALUES ('1', 10), ('01', 20);
         CREATE TABLE codes AS SELECT * FROM (VALUES (10), (20)) AS v(c)",
    );
    for table in ["parent", "padded { id: int }"] {
        let mapping =
            "mapping m from p { match key codes on base.c = c | reduce agg count(*) as n | project c, n }";
        project.write("m.map", format!("source p = table {table}\nsource codes = table codes\n{mapping}"));
        assert_eq!(project.rows(Engine::Postgis, "m.map"), json!([[10, 1], [20, 1]]));
    }
}

#[test]
fn columns_may_be_named_as_the_lowering_names_its_own() {
    let names = [
        "block", "members", "e", "box", "polygon", "height", "band", "x", "y", "n", "r", "b", "c", "p", "s",
        "size", "part", "ring", "rowid", "_row", "_source", "v_part", "row_",
    ];
    let layer = |rows: u32, shape: &dyn Fn(u32) -> String| {
        let row = |id: u32| format!("{id},\"{}\"{}\n", shape(id), format!(",{id}").repeat(names.len()));
        format!("id,wkt,{}\n{}", names.join(","), (1..=rows).map(row).collect::<String>())
    };
    let circle = |_| {
        let vertex = |at: u32| (f64::from(at % 200) * std::f64::consts::TAU / 200.0).sin_cos();
        let vertices: Vec<_> =
            (0..=200).map(vertex).map(|(y, x)| format!("{} {}", 3.5 * x, 3.5 * y)).collect();
        format!("POLYGON(({}))", vertices.join(","))
    };
    let (ways, things) = (layer(1, &circle), layer(2500, &|id| format!("POINT({id} 0)")));
    let differ = names.map(|name| format!("{name} <> base.{name}")).join(" and ");
    for (kind, found) in [
        ("nearest", json!([[2]])),
        ("intersects", json!([[2], [3]])),
        ("within max_distance=1m", json!([[2], [3], [4]])),
    ] {
        Project::pair(
            "EPSG:25833",
            &ways,
            &things,
            &format!("match {kind} where {differ} | project other.id as found"),
        )
        .gives(found, 0.0);
    }
}

#[test]
fn a_table_may_be_named_as_a_work_table_is() {
    let project = Project::new();
    project.write("a.csv", "v\n1\n").write("b.csv", "v\n2\n");
    project.write("make.map", "source b = file 'b.csv' mapping m from b { into table _a }");
    project.write("m.map", "source a = file 'a.csv' source t = table _a mapping m from a { append t }");
    project.mapc(&["run", "make.map", "--db", "x.duckdb"]).ok();
    project.mapc(&["run", "m.map", "--db", "x.duckdb", "-o", "out.jsonl"]).ok();
    assert_eq!(project.rows_in("out.jsonl"), json!([[1], [2]]));
}

#[test]
fn a_line_break_in_raw_sql_stays_as_it_is() {
    let raw = "$x$ /* it's */ $$a\nb$$ || 'c\nd' $x$";
    let pipeline = format!("limit 1 | derive sql(duckdb {raw}, postgis {raw})::text as t | project t");
    Project::pair("EPSG:25833", ENDS, ENDS, &pipeline).gives(json!([["a\nbc\nd"]]), 0.0);
}

#[test]
fn the_largest_k_finds_every_candidate() {
    for (condition, count) in [("", 2), ("where id <> base.id", 1)] {
        let pipeline =
            format!("match nearest k={} {condition} | reduce agg count(*) as n | project n", u32::MAX);
        Project::pair("EPSG:25833", ENDS, ENDS, &pipeline).gives(json!([[count], [count]]), 0.0);
    }
}

#[test]
fn each_mapping_sees_a_table_as_raw_sql_has_left_it() {
    let project = Project::new();
    project.sql("CREATE TABLE keyed (v int PRIMARY KEY); INSERT INTO keyed VALUES (1); CREATE VIEW viewed AS TABLE keyed");
    for (table, first) in [("keyed", 1), ("viewed", 2)] {
        project.write(
            "m.map",
            format!(
                "source t = table {table}
                 mapping before from t {{ project v }}
                 mapping change {{ sql postgis $$UPDATE {{t}} SET v = v + 1$$ }}
                 mapping after from t {{ append before | into file 'out.jsonl' }}"
            ),
        );
        project.mapc_on(Engine::Postgis, &["run", "m.map"]).ok();
        assert_eq!(project.rows_in("out.jsonl"), json!([[first + 1], [first]]));
    }
}
