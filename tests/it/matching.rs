//! What MATCH, REDUCE and the stages around them give in the cases that other tools get wrong.

use serde_json::{Value, json};

use crate::support::{ENGINES, Engine, Project, close};

/// Runs each pipeline from `ways` with `things`, in one run an engine.
#[track_caller]
fn check(ways: &str, things: &str, cases: &[(&str, Value)]) {
    let project = Project::pair("EPSG:25833", ways, things, "limit 0");
    let mut text: String = project.read("m.map").lines().take(2).map(|line| format!("{line}\n")).collect();
    for (n, (stages, _)) in cases.iter().enumerate() {
        text += &format!("mapping m{n} from ways with things {{ {stages} | into file '{n}.jsonl' }}\n");
    }
    project.write("m.map", text);
    for engine in ENGINES {
        project.mapc_on(engine, &["run", "m.map"]).ok();
        for (n, (stages, expected)) in cases.iter().enumerate() {
            let rows = project.rows_in(&format!("{n}.jsonl"));
            assert!(close(&rows, expected, 1e-9), "{engine:?}: {stages}\ngave {rows}\nnot  {expected}");
        }
    }
}

#[test]
fn limits_ties_and_weights() {
    let ways = "id,wkt\n1,POINT(0 0)\n2,POINT(900 0)\n3,POINT EMPTY\n";
    let things = "id,v,wkt\n9,10,POINT(-1 0)\n4,,POINT(0 1)\n6,10,POINT(1 0)\n7,1,POINT(99.4 9.8)\n8,7,POINT(900 0)\n2,5,POINT EMPTY\n";
    check(
        ways,
        things,
        &[
            ("match nearest | project id, other.id as near", json!([[1, 4], [2, 8]])),
            (
                "match nearest max_distance=0m | reduce first id as near | project near",
                json!([[null], [8], [null]]),
            ),
            (
                "match within max_distance=100m | reduce agg count(*) as n, jsonb_agg(id) as ids | project n, ids",
                json!([[4, [4, 6, 9, 7]], [1, [8]], [0, []]]),
            ),
            ("match nearest k=3 max_distance=5m | reduce idw v | project v", json!([[10.0], [7.0], [null]])),
            (
                "match nearest things where distance > 0 and v < 10 | project id, other.id as near",
                json!([[1, 7], [2, 7]]),
            ),
            (
                "match within max_distance=1m | project id, geom | match nearest | reduce agg count(*) as n | project id, n",
                json!([[1, 1], [1, 1], [1, 1], [2, 1]]),
            ),
        ],
    );
}

#[test]
fn a_row_is_not_its_own_neighbour_but_its_twin_is() {
    let ways = "id,wkt\n1,POINT(0 0)\n2,POINT(0 0)\n3,POINT(5 0)\n";
    let stages = "match nearest ways where id <> base.id | project id, other.id as near";
    check(ways, ways, &[(stages, json!([[1, 2], [2, 1], [3, 1]]))]);
}

#[test]
fn lines_drawn_both_ways_tie() {
    let line = |id, a: &str, b: &str| format!("{id},\"LINESTRING({a},{b})\"\n");
    let (a, b) = ("400001.37 5800003.11", "400090.73 5800051.93");
    let things: String = (2..9).map(|id| line(id, a, b)).chain([line(1, b, a)]).collect();
    let ways: String =
        (1..=20).map(|n| format!("{n},POINT({} 5800070.7)\n", 400010.3 + f64::from(n))).collect();
    let stages = "match nearest | reduce first id as near | group agg max(near) as highest";
    check(&format!("id,wkt\n{ways}"), &format!("id,wkt\n{things}"), &[(stages, json!([[1]]))]);
}

#[test]
fn polygons_with_edges_in_line_are_apart() {
    let ways = "id,wkt\n1,\"POLYGON((0 0,1 0,1 3,0 3,0 0))\"\n";
    let things = "id,wkt\n1,\"POLYGON((0 10,1 10,1 13,0 13,0 10))\"\n2,\"LINESTRING(9 0,9 0)\"\n";
    check(
        ways,
        things,
        &[
            (
                "match nearest k=2 | project distance, st_distance(geom, other.geom) as d",
                json!([[7.0, 7.0], [8.0, 8.0]]),
            ),
            ("match within max_distance=6m | reduce agg count(*) as n | project n", json!([[0]])),
            ("match custom on st_dwithin(base.geom, geom, 7) | project other.id", json!([[1]])),
        ],
    );
}

#[test]
fn borders_and_overlaps() {
    let ways = "id,wkt\n1,POINT(10 5)\n2,\"LINESTRING(8 1,16 1)\"\n3,\"POLYGON((8 0,16 0,16 5,8 5,8 0))\"\n";
    let things =
        "id,wkt\n8,\"POLYGON((10 0,20 0,20 10,10 10,10 0))\"\n7,\"POLYGON((0 0,10 0,10 10,0 10,0 0))\"\n";
    check(
        ways,
        things,
        &[
            (
                "match intersects | reduce first id as zone, overlap as shared by overlap desc | project zone, shared",
                json!([[7, 0.0], [8, 6.0], [8, 30.0]]),
            ),
            ("match inside | reduce agg count(*) as n | project n", json!([[0], [0], [0]])),
            (
                "match nearest k=2 where overlap > 5 | project id, other.id as zone, overlap",
                json!([[2, 8, 6.0], [3, 7, 10.0], [3, 8, 30.0]]),
            ),
        ],
    );
}

#[test]
fn key_joins_of_every_kind() {
    let ways = "id,zip,wkt\n1,01001,POINT(0 0)\n2,09999,POINT(0 0)\n3,,POINT(0 0)\n";
    let things = "id,code,wkt\n5,01001,POINT(0 0)\n6,1001,POINT(0 0)\n7,,POINT(0 0)\n";
    let join = |kind| {
        format!("match key join={kind} on base.zip = code | reduce none id as found | project id, found")
    };
    check(
        ways,
        things,
        &[
            (&join("inner"), json!([[1, 5]])),
            (&join("left"), json!([[1, 5], [2, null], [3, null]])),
            (&join("right"), json!([[1, 5], [null, 6], [null, 7]])),
            (&join("full"), json!([[1, 5], [2, null], [3, null], [null, 6], [null, 7]])),
            (
                "match key on right(base.zip, 4) = lower(code) | project id, other.id as found",
                json!([[1, 6]]),
            ),
        ],
    );
}

#[test]
fn stages_keep_a_defined_order() {
    let ways = "id,k,xmin,wkt\n3,a,n/a,\"MULTIPOINT(1 1,2 2)\"\n1,b,7,POINT(0 0)\n2,a,5,\n";
    check(
        ways,
        "id,extra,wkt\n0,x,POINT(9 9)\n",
        &[
            ("where xmin <> 'n/a' | where xmin::int > 5 | project id, xmin", json!([[1, "7"]])),
            ("sort k | limit 2 | project seq() as n, id", json!([[1, 2], [2, 3]])),
            ("distinct by k | project id", json!([[1], [2]])),
            ("group by k agg array_agg(id) as ids", json!([["b", [1]], ["a", [2, 3]]])),
            ("where false | group agg count(*) as n", json!([[0]])),
            ("append things | project id, extra", json!([[1, null], [2, null], [3, null], [0, "x"]])),
            (
                "explode part=part | project id, part, x() as x",
                json!([[1, 1, 0.0], [2, 1, null], [3, 1, 1.0], [3, 2, 2.0]]),
            ),
        ],
    );
}

#[test]
fn the_summary_counts_what_was_lost_and_rejects_keep_it() {
    let ways = "id,v,wkt\n1,12,POINT(0 0)\n2,twelve,POINT(1 0)\n3,,POINT(500 0)\n";
    let stages =
        "derive try_cast(v as int) as n | match within max_distance=5m rejects=lonely | project id, n";
    let project = Project::pair("EPSG:25833", ways, "id,wkt\n1,POINT(0 0)\n", stages);
    for engine in ENGINES {
        project
            .mapc_on(engine, &["run", "m.map", "-o", "out.jsonl"])
            .ok()
            .says("1 unmatched")
            .says("'twelve'");
        assert_eq!(project.rows_in("out.jsonl"), json!([[1, 12], [2, null]]));
        assert_eq!(project.rows_in("lonely.jsonl")[0][0], 3);
    }
}

/// Enough rows that PostGIS shares them between workers.
#[test]
fn slices_give_each_row_once() {
    let ways: String = (0..2500).map(|id| format!("{},POINT({id} 0)\n", id - 1000)).collect();
    let stages = "match nearest | reduce first id as near | group by near agg count(*) as n";
    let project = Project::pair(
        "EPSG:25833",
        &format!("id,wkt\n{ways}"),
        "id,wkt\n1,POINT(0 5)\n2,POINT(2000 5)\n",
        stages,
    );
    project.mapc_on(Engine::Postgis, &["run", "m.map", "-o", "out.jsonl", "--jobs", "3"]).ok();
    assert_eq!(project.rows_in("out.jsonl"), json!([[1, 1001], [2, 1499]]));

    let script = project.mapc_on(Engine::Postgis, &["compile", "m.map"]).ok().stdout;
    let (before, sliced) = script.split_once("side by side\n").unwrap();
    project.write("s.sql", format!("{before}\nEXPLAIN {};", sliced.split_once(';').unwrap().0));
    let plan = project.command("psql").args([&project.database_url(), "-Xf", "s.sql"]).output().unwrap();
    assert!(String::from_utf8_lossy(&plan.stdout).contains("Parallel Append"), "{plan:?}");
}

#[test]
fn every_example_gives_the_same_rows_on_both_engines() {
    let project = Project::new();
    let examples = crate::support::repository().join("examples");
    let mut compared = 0;
    for path in std::fs::read_dir(&examples).unwrap().map(|entry| entry.unwrap().path()) {
        let file = path.to_str().unwrap();
        if file.ends_with("raw_sql.map") {
            project.mapc_on(Engine::Postgis, &["run", file]).ok();
            assert_eq!(project.sql("SELECT count(*), min(rank) FROM sensor_ranks"), "12|1");
        } else if file.ends_with(".map") {
            let [first, second] = ENGINES.map(|engine| project.rows(engine, file));
            assert!(
                first.as_array().unwrap().len() > 5 && close(&first, &second, 1e-6),
                "{file}:\n{first}\n{second}"
            );
            compared += 1;
        }
    }
    assert!(compared >= 10);
}

#[test]
fn a_condition_that_implies_nearness_finds_what_all_pairs_do() {
    let layer = |shapes: u32, step: u32| {
        let line = |id: u32| {
            format!("{id},\"LINESTRING({0} {1},{2} {1})\"\n", id * step % 40, id % 7 * 3, id * step % 40 + 4)
        };
        format!("id,wkt\n{}", (1..=shapes).map(line).collect::<String>())
    };
    for (crs, condition) in [
        ("EPSG:25833", "st_distance(base.geom, geom) < 3.5"),
        ("EPSG:2263", "st_touches(geom, base.geom) or st_overlaps(base.geom, geom)"),
        (
            "EPSG:4326",
            "st_intersects(base.geom, geom) or id > 9 and st_distance(geom, base.geom) <= base.id % 4 + 0.5",
        ),
        ("EPSG:25833", "distance < nullif(id % 3, 0) + 2 or st_covers(base.geom, geom)"),
        ("'+proj=eqc +lat_ts=60 +datum=WGS84'", "st_dwithin(base.geom, geom, 2.5)"),
    ] {
        let pairs = |on: &str| {
            Project::pair(
                crs,
                &layer(20, 3),
                &layer(30, 7),
                &format!("match custom on {on} | project id, other.id as e | sort id, e"),
            )
        };
        let expected = pairs(&format!("coalesce({condition}, false)")).rows(Engine::Duckdb, "m.map");
        assert!(expected.as_array().unwrap().len() > 5, "{condition}");
        pairs(condition).gives(expected, 0.0);
    }
}

#[test]
fn nested_divisions_are_each_worked_out_once() {
    let nested = (0..40).fold("id".to_owned(), |divisor, _| format!("2 / ({divisor})"));
    let rows = "id,wkt\n0,\n4,\n";
    Project::pair("EPSG:25833", rows, rows, &format!("project {nested} as v"))
        .gives(json!([[null], [4.0]]), 0.0);
}
