//! Columns, constants, codelists and built-ins.

use serde_json::json;

use crate::functions::over;
use crate::support::*;

fn shapes(declarations: &str, crs: &str, rows: &str, pipeline: &str) -> Project {
    let project = Project::pair(crs, rows, "id,wkt\n1,POINT(0 0)\n", pipeline);
    project.write("m.map", format!("{declarations}\n{}", project.read("m.map")));
    project
}

#[test]
fn awkward_names_and_text_stay_what_they_are() {
    let text = "'); DROP TABLE rows; -- $$ $1 @fail(1) \\\n.exit\t\n";
    let literal = format!("'{}'", text.replace('\'', "''"));
    let pipeline = format!(
        r#"project "Built In" as "say ""when""", "order" || null as b, {literal} as c,
           jsonb_build_object({literal}, 1) ->> {literal} as d, replace("order", 'é', {literal}) as e,
           strftime('2024-01-01', {literal}) as f, regexp_replace("order", 'é|\t', chr(10)) as g"#
    );
    over("Built In,order\n1902,é\n", &pipeline)
        .gives(json!([[1902, null, text, "1", text, text, "\n"]]), 0.0);
}

#[test]
fn text_that_is_always_null_is_still_text() {
    let project = Project::pair(
        "EPSG:25833",
        "id,wkt\n1,POINT(0 0)\n",
        "id,wkt\n",
        "project id, null || null || 'a' as x",
    );
    project.mapc(&["run", "m.map", "-o", "out.csv"]).ok();
    assert_eq!(project.read("out.csv"), "id,x\n1,\n");
}

#[test]
fn a_codelist_takes_the_first_rule_or_row_that_fits() {
    let declarations = r"
        codelist genus { 'TIL' => 'Lime'  like 'qu%' => 'Oak'  regex '^(ÄH|PL)\d$' => 'Maple'  blank => 'None'  else => 'Other' }
        codelist exact case_sensitive=true { 'TIL' => 'Lime' }
        codelist keeper = file 'keepers.csv' key=code value=name default='Nobody'";
    let rows = "id,code,wkt\n1,til,\n2,QUERCUS,\n3,äh2,\n4,,\n5,PL22,\n6,TIL,\n";
    let project = shapes(
        declarations,
        "EPSG:25833",
        rows,
        "project genus(code) as a, exact(code) as b, keeper(code) as c",
    );
    project.write("keepers.csv", "code,name\nTil,Parks\nTIL,Roads\nÄH2,Forestry\n");
    let expected = json!([
        ["Lime", null, "Parks"],
        ["Oak", null, "Nobody"],
        ["Maple", null, "Forestry"],
        ["None", null, "Nobody"],
        ["Other", null, "Nobody"],
        ["Lime", "Lime", "Parks"]
    ]);
    project.gives(expected, 0.0);
}

#[test]
fn positions_are_those_of_the_centroid() {
    let rows = "id,wkt\n1,\"LINESTRING(391000.5 5820000.5,393000.5 5820000.5)\"\n2,\n3,POINT EMPTY\n";
    let pipeline = "project round(lon(), 4) as a, round(lat(), 4) as b, x() as c, y() as d, mgrs() as e,
        left(geohash(), 6) as f, geom_type() as g, area() as h, length() as i";
    let expected = json!([
        [13.4083, 52.5194, 392_000.5, 5_820_000.5, "33UUU9200020000", "u33dc0", "LINESTRING", 0.0, 2000.0],
        [null, null, null, null, null, null, null, null, null],
        [null, null, null, null, null, null, "POINT", 0.0, 0.0]
    ]);
    shapes("", "EPSG:25833", rows, pipeline).gives(expected, 1e-12);
}

#[test]
fn wkt_and_wkb_are_in_longitude_and_latitude() {
    let expected =
        json!([["MULTIPOINT (1 2)", "0104000000010000000101000000000000000000F03F0000000000000040"]]);
    shapes("", "EPSG:4326", "id,wkt\n1,MULTIPOINT((1 2))\n", "project wkt() as a, wkb() as b")
        .gives(expected, 0.0);
}

#[test]
fn seq_follows_the_order_and_nulls_sort_last() {
    over("id,v\n1,\n2,a\n3,B\n4,a\n", "sort v desc | project seq() as n, id")
        .gives(json!([[1, 2], [2, 4], [3, 3], [4, 1]]), 0.0);
}

#[test]
fn a_run_has_one_time_and_each_row_its_own_uuid() {
    let project = over("id\n1\n2\n3\n", "derive now() as first, uuid() as u | into file 'first.jsonl'");
    let second = "mapping later from m {
        group agg bool_and(first = now()) as same, count(distinct u) as ids, max(epoch(first)) as seconds | into file 'later.jsonl' }";
    project.write("m.map", project.read("m.map") + second);
    for engine in ENGINES {
        project.mapc_on(engine, &["run", "m.map"]).ok();
        let row = &project.rows_in("later.jsonl")[0];
        assert_eq!((&row[0], &row[1]), (&json!(true), &json!(3)), "{engine:?}");
        let clock = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        assert!((clock - row[2].as_f64().unwrap()).abs() < 900.0, "not UTC on {engine:?}");
    }
}

#[test]
fn rows_are_appended_made_distinct_dissolved_and_exploded() {
    let square = |x: u8| format!("\"POLYGON(({x} 0,{0} 0,{0} 2,{x} 2,{x} 0))\"", x + 2);
    let ways = format!("id,use,wkt\n1,park,{}\n2,park,{}\n", square(0), square(2));
    let things = format!("id,use,note,wkt\n3,park,twin,{}\n4,park,apart,{}\n", square(2), square(8));
    let pipeline =
        "append things | distinct by geom | group by use agg array_agg(id) as ids, st_union_agg(geom) as geom
        | explode part=part | project ids, part, area() as a";
    Project::pair("EPSG:25833", &ways, &things, pipeline)
        .gives(json!([[[1, 2, 4], 1, 8.0], [[1, 2, 4], 2, 4.0]]), 0.0);
}

#[test]
fn the_quoted_items_of_a_list_param_keep_their_commas_and_quotes() {
    let rows = "id,name,wkt\n1,\"Oak, red\",POINT(0 0)\n2,Oak,POINT(0 0)\n3,Adam's,POINT(0 0)\n";
    let project = shapes("param names = ['Elm']", "EPSG:25833", rows, "where name in (names) | project id");
    for (given, expected) in
        [("names=['Oak, red', 'Adam''s']", json!([[1], [3]])), ("names=Oak, Adam's", json!([[2], [3]]))]
    {
        project.mapc(&["run", "m.map", "--param", given, "-o", "out.jsonl"]).ok();
        assert_eq!(project.rows_in("out.jsonl"), expected, "{given}");
    }
}
