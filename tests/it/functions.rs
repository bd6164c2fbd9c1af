//! The function table: its examples, its reference page, and the places where engines would disagree.

use std::collections::HashSet;

use mapc::internals::functions::{self, AggregateFunction};
use serde_json::{Value, json};

use crate::support::*;

/// A mapping over `rows`, a CSV file with no geometry.
pub fn over(rows: &str, pipeline: &str) -> Project {
    let project = Project::new();
    project.write("rows.csv", rows);
    project.write(
        "m.map",
        format!("crs EPSG:25833\nsource rows = file 'rows.csv'\nmapping m from rows {{\n{pipeline}\n}}\n"),
    );
    project
}

/// `expressions`, named `c0`, `c1` and so on.
pub fn items(expressions: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items = expressions.into_iter().enumerate().map(|(at, it)| format!("{} as c{at}", it.as_ref()));
    items.collect::<Vec<_>>().join(",\n")
}

/// Asserts the value, given as JSON, of each expression, in one run on each engine.
#[track_caller]
fn evaluates(rows: &str, stage: &str, cases: &[(&str, &str)]) {
    let project = over(rows, &format!("{stage} {}", items(cases.iter().map(|case| case.0))));
    for engine in ENGINES {
        let row = &project.rows(engine, "m.map")[0];
        let is_wrong = |(at, (_, value)): &(usize, &(&str, &str))| {
            !close(&row[at], &serde_json::from_str(value).unwrap(), 1e-14)
        };
        let wrong = cases.iter().enumerate().filter(is_wrong);
        let wrong: Vec<_> = wrong
            .map(|(at, (expression, value))| format!("{expression} is {}, not {value}", row[at]))
            .collect();
        assert!(wrong.is_empty(), "on {engine:?}:\n{}", wrong.join("\n"));
    }
}

/// Lines of `expression => value`.
fn cases(table: &str) -> Vec<(&str, &str)> {
    table.trim().lines().map(|line| line.trim().split_once(" => ").unwrap()).collect()
}

#[test]
fn every_example_gives_its_value() {
    let examples = functions::all().flat_map(|function| &function.examples);
    evaluates("id\n1\n", "project", &examples.map(|it| (it.expression, it.value)).collect::<Vec<_>>());
}

#[test]
fn every_aggregate_example_gives_its_value() {
    let examples = AggregateFunction::all().map(AggregateFunction::example);
    evaluates(
        AggregateFunction::EXAMPLE_ROWS,
        "group agg",
        &examples.map(|it| (it.expression, it.value)).collect::<Vec<_>>(),
    );
}

#[test]
fn every_function_has_an_example_and_names_of_its_own() {
    let mut names = HashSet::new();
    for function in functions::all() {
        assert!(!function.examples.is_empty(), "{} has no example", function.name);
        for name in function.aliases.iter().chain([&function.name]) {
            assert!(
                names.insert(*name) && AggregateFunction::find(name).is_none(),
                "two functions are called {name}"
            );
        }
    }
}

#[test]
fn the_reference_is_current() {
    generated_page_is_current("docs/functions.md", &functions::reference());
}

/// `one` is a column, so that no engine can settle these while it plans.
#[test]
fn each_difference_between_engines_has_one_meaning() {
    let table = r#"
        -7 * one / 2 => -3.5
        one / 0 => null
        one % (one - 1) => null
        -7.5 * one % 2 => -1.5
        100000 * 100000 * one => 10000000000
        (-9223372036854775807 - one) % -one => 0
        round(-2.5 * one) => -3.0
        round(0.49999999999999994 * one) => 0.0
        round(1.005 * one, 2) => 1.0
        round((1.005 * one)::decimal(6,3), 2)::text => "1.010"
        round(1234.5, -one) => 1230.0
        (2.5 * one)::int => 2
        (2.5 * one)::decimal(3,1)::int => 3
        (0.5 * one)::decimal(2,2)::text => "0.50"
        (99999999.99::decimal(10,2) * 99999999.99::decimal(10,2) + one)::text => "9999999998000001.0001"
        (1e-200 * one) * (1e-200 * one) => 0.0
        exp(-800 * one) => 0.0
        power(0.1, 400 * one) => 0.0
        [1.0 * one, 1e15, 1e16, 1e23, 0.00001, round(-0.2)]::text[] => ["1", "1000000000000000", "1e+16", "1e+23", "1e-05", "0"]
        concat(one = 1, '|', 0.1 + 0.2 * one) => "true|0.30000000000000004"
        'B' || one < 'a' => true
        lower('İ ΟΔΟΣ' || one) => "i οδοσ1"
        'É' || one ilike 'é_' => true
        'a_b' || one like 'a\_b_' => true
        'axb' || one like 'a\_b_' => false
        'a\' like 'a' || repeat('\', one) => true
        repeat('é', one) ~ '\w' => false
        repeat('é', one) ~ '^\p{L}$' => true
        'a' || chr(9 + one) || 'b' ~ 'a.b' => false
        'a b' || one ~ 'a\b' => true
        regexp_extract('abc' || one, 'x') => null
        regexp_extract('Strasse ' || one, 'Strasse|Str') => "Strasse"
        regexp_replace(' a b ' || one, '\b[a-z]', '<\0>', 'g') => " <a> <b> 1"
        substring('hello', one - 1, 3) => "he"
        substring('hello', 2, -one) => ""
        split_part('ab', '', one) => "ab"
        split_part('a;b', ';', one - 1) => ""
        length(trim(chr(159 + one) || 'a ')) => 2
        string_split(repeat('a', one - 1), ';') => []
        [1, 2][-one] => null
        array_length(list_slice([1], 2, one)) => 0
        jsonb_build_object('bb', 1.0 * one, 'c', '2024-03-14 08:30'::timestamp, 'a', null)::text => "{\"a\":null,\"c\":\"2024-03-14T08:30:00\",\"bb\":1}"
        ('{"b": {"y": 1.50, "x": [1e2]}, "a": ' || one || '}')::json::text => "{\"a\":1,\"b\":{\"x\":[100],\"y\":1.5}}"
        ('{"b": 2, "a": ' || one || '}')::json = '{"a": 1.0, "b": 2}'::json => true
        jsonb_build_object('$.a/b', one) ->> '$.a/b' => "1"
        jsonb_build_array(one, 2) ->> '0' => null
        jsonb_build_array(one, 2) ->> -1 => "2"
        st_distance(st_point(one, 0), st_geomfromtext('POINT EMPTY')) => null
        st_clip(st_collect([st_point(one, 0), st_makeenvelope(2, 2, 3, 3)]), st_geomfromtext('POINT EMPTY')) => "POINT EMPTY"
        st_dwithin(st_point(one, 0), st_point(1, 0), -1) => false
        st_centroid(st_geomfromtext('POINT Z (1 2 ' || one || ')')) => "POINT (1 2)"
        st_x(st_makeenvelope(0, 0, one, 1)) => null
        st_makeline(st_point(0, 0), st_point(one, 1)) = st_geomfromtext('LINESTRING(1 1, 0 0)') => true
        '28.02.2024'::date + one + one - '2024-01-01'::date => 60
    "#;
    evaluates("one\n1\n", "project", &cases(table));
}

#[test]
fn aggregates_follow_the_order_of_the_rows() {
    let table = r#"
        array_agg(distinct t) => ["é", "a", null, "B"]
        array_agg(id order by n desc) => [3, 4, 1, 2, 5, 6]
        array_agg(id) filter (where id > 9) => []
        jsonb_agg(f) filter (where id < 4) => [1e16, 1, -1e16]
        jsonb_agg(id) filter (where id > 9) => []
        string_agg(distinct t, '' order by t desc) => "éaB"
        string_agg(t, '') filter (where id > 9) => null
        string_agg(distinct t, chr(10)) => "é\na\nB"
        string_agg(t, chr(10)) filter (where id > 9) => null
        min(t) => "B"
        mode(t) => "é"
        arg_max(id, n) => 3
        arg_max(t, n) => "a"
        arg_min([id, n], n) => [1, 1]
        sum(f) => 0.0
        sum(distinct n) => 3
        median(id) => 3.5
        stddev(id) filter (where id = 1) => null
        count(distinct st_point(n, 0)) => 2
        st_union_agg(st_point(n, 0)) filter (where id > 9) => null
    "#;
    evaluates(
        "id,t,n,f\n1,é,1,1e16\n2,a,1,1.0\n3,,2,-1e16\n4,a,2,\n5,é,1,\n6,B,,\n",
        "group agg",
        &cases(table),
    );
}

#[test]
fn try_cast_reads_only_what_is_unmistakable() {
    let targets = [
        (
            "int",
            json!({" +12 ": 12, "12.0": 12, "-9223372036854775808": i64::MIN, "9223372036854775808": null, "1.5": null, "1e3": null, "1_000": null, "0x1F": null, "": null}),
        ),
        ("float", json!({".5": 0.5, "1e-3": 0.001, "1e-999": 0.0, "1e999": null, "12,5": null, "NaN": null})),
        ("decimal(4,2)", json!({"1.005": 1.01, "5e-30": 0.0, "1234e-2": 12.34, "99.995": null, "x": null})),
        ("bool", json!({" Yes": true, "OFF": false, "2": null})),
        (
            "date",
            json!({"14.03.2024": "2024-03-14", "1.3.1887 8:30": "1887-03-01", "2024-02-29": "2024-02-29", "2023-02-29": null, "31.04.2024": null, "01/02/2020": null, "today": null}),
        ),
        (
            "timestamp",
            json!({"14.03.2024 08:30": "2024-03-14 08:30:00", "2024-03-14T00:30:01.5+02:00": "2024-03-13 22:30:01.5", "2024-03-14 24:00": null}),
        ),
        (
            "uuid",
            json!({"906A21B4BC3944B998834C061C25C6FC": "906a21b4-bc39-44b9-9883-4c061c25c6fc", "906a": null}),
        ),
        (
            "json",
            json!({"{\"a\": [1, \"]\"]}": {"a": [1, "]"]}, "[1,]": null, "{\"a\" 1}": null, "NaN": null, "\"\\u0000\"": null}),
        ),
        ("int[]", json!({"[1, \"2\", \"x\"]": [1, 2, null], "5": null})),
    ];
    let mut all = Vec::new();
    for (ty, values) in &targets {
        let shown = if *ty == "timestamp" { "::text" } else { "" };
        for (text, value) in values.as_object().unwrap() {
            all.push((format!("try_cast(repeat('{text}', one) as {ty}){shown}"), value.to_string()));
            all.push((format!("try_cast('{text}' as {ty}){shown}"), value.to_string()));
        }
    }
    evaluates("one\n1\n", "project", &all.iter().map(|(a, b)| (a.as_str(), b.as_str())).collect::<Vec<_>>());
}

#[test]
fn a_value_with_no_result_stops_the_run() {
    let failures = [
        ("v::int", "cannot convert 'March 2024' to int"),
        ("v::date", "cannot convert 'March 2024' to date"),
        ("big * 1e300", "overflow"),
        ("power(-big, 0.5)", "power"),
    ];
    for (expression, message) in failures {
        let project = over("v,big\nMarch 2024,10000000000.5\n", &format!("project {expression} as x"));
        for engine in ENGINES {
            let finished = project.mapc_on(engine, &["run", "m.map", "-o", "out.jsonl"]).says(message);
            assert!(finished.code != Some(0) && !project.path("out.jsonl").exists());
        }
    }
}

#[test]
fn a_branch_that_is_not_taken_cannot_fail() {
    let pipeline = r"project case when v ~ '^\d+$' then v::int + v::int end as a, coalesce(try_cast(v as int), length(v)) as b,
        case when v <> 'x' then v::int end as c, coalesce(nullif(v, '4'), v::int::text, v::int::text) as d";
    over("v\n4\nx\n", pipeline).gives(json!([[8, 4, 4, "4"], [null, 1, null, "x"]]), 0.0);
}

#[test]
fn what_cannot_agree_is_refused_before_the_run() {
    let table = r"
        v ~ '(a)\1' => backreferences
        v ~ 'a(?=b)' => look-around
        v ~ 'a{300}' => over 255
        v ~ v => must be constant
        regexp_extract(v, 'a|ab') => choices that can match the same text
        regexp_extract(v, 'a?(ab)?') => choices that can match the same text
        regexp_extract(v, '<.*?>') => lazy repeat
        regexp_replace(v, 'b*', '', 'g') => may match empty text
        regexp_replace(v, 'b', '\2') => is not a group
        strftime(now(), '%c') => no field that every engine knows
        strptime(v, '%d.%m.') => has no year
        date_trunc('fortnight', now()) => is not a unit
        timezone('+02', now()) => not the name of a time zone
        jsonb_build_object('a', 1, 'a', 2) => given twice
        round(v) => needs float
        upper() => takes 1 argument
        v + 1 => does not work on text and int
        to_json(v) < to_json(v) => have no order
    ";
    let cases = cases(table);
    let project = over("v\nx\n", &format!("project {}", items(cases.iter().map(|case| case.0))));
    let report = project.mapc(&["check", "m.map", "--format", "json"]).exits(1).stdout;
    let report: Vec<Value> = serde_json::from_str(&report).unwrap();
    let errors: Vec<_> = report.iter().filter(|it| it["severity"] == "error").collect();
    assert_eq!(errors.len(), cases.len(), "{errors:#?}");
    for (error, (expression, words)) in errors.iter().zip(cases) {
        assert!(error["message"].as_str().unwrap().contains(words), "{expression} gave {error}");
    }
}

#[test]
fn an_argument_is_evaluated_once_however_deep() {
    let nested = (0..12).fold("f".to_owned(), |inner, _| format!("round({inner} * f / f, 1)::text::float"));
    // The pattern test and the conversion would each see another random number.
    let once = "try_cast(left(uuid()::text, 1) as int)";
    let rows = format!("f\n{}", "2.5\n".repeat(200));
    let project =
        over(&rows, &format!("derive {nested} as n, {once} as digit | group by n agg max(digit) as most"));
    project.gives(json!([[2.5, 9]]), 0.0);
    for engine in ENGINES {
        let script = project.mapc(&["compile", "m.map", "--target", engine.name()]).ok().stdout;
        assert!(script.len() < 40_000, "{} bytes", script.len());
    }
}

/// The references in the file are those of PyPI's `mgrs` and `pygeohash`.
#[test]
fn grid_references_are_right_all_over_the_earth() {
    let project = Project::new();
    project.write("places.csv", std::fs::read(repository().join("tests/data/grid_references.csv")).unwrap());
    let map = "source places = file 'places.csv' x=lon y=lat crs=EPSG:4326 { mgrs: text, geohash: text }
        mapping m from places {
          group agg count(*) as n, array_agg(mgrs) filter (where mgrs() is distinct from mgrs) as wrong_mgrs,
            array_agg(geohash) filter (where geohash() is distinct from geohash) as wrong_geohash
        }";
    project.write("m.map", map).gives(json!([[1000, [], []]]), 0.0);
}

#[test]
fn a_script_for_a_table_that_was_not_seen_runs() {
    let project = Project::new();
    project.sql(
        r#"CREATE TABLE t (id int PRIMARY KEY, n int, f real, s varchar(9), d date, j jsonb, l float8[]);
           INSERT INTO t VALUES (1, 7, 2.5, '12', '2024-02-29', NULL, '{1.5,2}')"#,
    );
    let expressions = [
        "n / 2",
        "n + 1",
        "round(f)",
        "n * f",
        "try_cast(s as int)",
        "upper(s) || n",
        "year(d)",
        "d > '2024-01-01'",
        "coalesce(j, '[]')",
        "l[2]",
        "array_length(l)",
        "list_max(l)",
        "nullif(s, '12')",
        "to_json(n)",
        "s < 'a'",
    ];
    project.write(
        "m.map",
        format!("source t = table t key=id\nmapping m from t {{ project {} }}", items(expressions)),
    );
    project.write("m.sql", project.mapc(&["compile", "m.map", "--target", "postgis"]).ok().stdout);
    let run =
        project.command("psql").args([&project.database_url(), "-XqAt", "-f", "m.sql"]).output().unwrap();
    assert_eq!(Finished::from(run).ok().stdout.trim(), "3.5|8|3|17.5|12|127|2024|t|[]|2|2|2||7|t");
}

#[test]
fn text_has_one_order_whatever_the_columns_collation() {
    let project = Project::new();
    project.sql(r#"CREATE TABLE t (id int PRIMARY KEY, s text COLLATE "en-x-icu"); INSERT INTO t VALUES (1, 'a'), (2, 'é'), (3, 'Z')"#);
    let map = "source t = table t\nmapping m from t {
        sort s | group agg array_agg(s) as sorted, min(s) as low, count(*) filter (where s < 'a') as n, max(greatest(s, 'b')) as high }";
    assert_eq!(
        project.write("m.map", map).rows(Engine::Postgis, "m.map"),
        json!([[["Z", "a", "é"], "Z", 1, "é"]])
    );
}
