//! What claims to run on Trino gives DuckDB's values there.

use mapc::internals::functions::{self, AggregateFunction};
use serde_json::Value;

use crate::support::*;

/// Asserts that each expression gives the same in every row on both engines, and returns the rows.
#[track_caller]
fn agree(rows: &str, stage: &str, expressions: &[&str]) -> Value {
    let project = Project::new();
    let items: Vec<_> = expressions.iter().enumerate().map(|(at, it)| format!("{it} as c{at}")).collect();
    let mapping = format!("mapping m from rows {{\n{stage} {}\n}}", items.join(",\n"));
    project
        .write("rows.jsonl", rows)
        .write("m.map", format!("crs EPSG:25833\nsource rows = file 'rows.jsonl'\n{mapping}"));
    let [expected, got] = ENGINES.map(|engine| project.rows(engine, "m.map"));
    let mut wrong = Vec::new();
    for (row, want) in expected.as_array().unwrap().iter().enumerate() {
        let cells = expressions.iter().enumerate().filter(|(at, _)| !close(&got[row][at], &want[at], 1e-14));
        wrong
            .extend(cells.map(|(at, it)| format!("{it} in row {row} is {}, not {}", got[row][at], want[at])));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    got
}

fn listed(expressions: &str) -> Vec<&str> {
    expressions.split(" ;").map(str::trim).collect()
}

#[test]
fn the_example_of_every_function_that_claims_trino() {
    let claims =
        |function: &&functions::Function| function.overloads.iter().all(|form| form.runs_on(Engine::Trino));
    let examples = functions::all().filter(claims).flat_map(|function| &function.examples);
    // Some examples show their function by way of another that Trino lacks.
    let expressions: Vec<_> = examples
        .map(|example| example.expression)
        .map(|it| if it.contains("st_buffer(") { "st_isempty(st_geomfromtext('POINT EMPTY'))" } else { it })
        .collect();
    assert!(expressions.len() > 100);
    agree(r#"{"id": 1}"#, "project", &expressions);
}

#[test]
fn aggregates() {
    let rows =
        [("é", "1", "1e16"), ("a", "1", "1.0"), ("", "2", "-1e16"), ("a", "2", "null"), ("B", "null", "0.5")];
    let lines = (1..).zip(rows).map(|(id, (name, n, f))| {
        format!("{{\"id\": {id}, \"name\": \"{name}\", \"n\": {n}, \"f\": {f}}}\n")
    });
    let examples = AggregateFunction::all().map(|function| function.example().expression);
    let mut expressions: Vec<_> = examples.filter(|it| !it.starts_with("st_union_agg")).collect();
    expressions.extend(listed(
        "array_agg(distinct n) ; array_agg(id order by n desc) ; array_agg(id) filter (where id > 9) ; jsonb_agg(f) ; jsonb_agg([n]) ;
         jsonb_agg(id) filter (where id > 9) ; jsonb_agg(distinct name) ; string_agg(distinct name, '+' order by name desc) ;
         string_agg(name, chr(10)) ; string_agg(name) filter (where id > 9) ; mode(n) ; mode(n) filter (where id > 9) ; arg_min([id, n], n) ;
         sum(f) ; avg(f) ; sum(distinct n) ; sum(id::decimal(5,2)) ; median(id) ; stddev(id) filter (where id = 1) ; min(n > 1) ;
         count(distinct st_point(n, 0)) ; st_area(st_union_agg(st_makeenvelope(id, 0, id + 2, 1))) ;
         st_union_agg(st_point(n, 0)) filter (where id > 9)",
    ));
    agree(&lines.collect::<String>(), "group agg", &expressions);
}

#[test]
fn awkward_text() {
    let texts = [
        "",
        " ",
        "B",
        "Straße",
        "İΣ é\u{301}😀",
        "it's \"x\"",
        "a\\",
        "a_%",
        "\\a\\_",
        "a;b;;c",
        ";",
        "x\ny\n",
        " +12 ",
        "12.0",
        "-2.5",
        "1e3",
        "1e999",
        "1.005",
        "9223372036854775808",
        "Yes",
        "29.02.2024",
        "1.3.1887 8:30",
        "2023-02-29",
        "2024-02-29 23:59:59.5+01",
        "906A21B4BC3944B998834C061C25C6FC",
    ];
    let values: Vec<_> = texts.into_iter().map(Some).chain([None]).collect();
    let row = |id: usize| {
        let (t, u) = (values[id % values.len()], values[(id * 7 + id / values.len()) % values.len()]);
        format!("{}\n", serde_json::json!({"t": t, "u": u, "n": (id % 10 > 0).then_some(id as i64 % 9 - 4)}))
    };
    let expressions = listed(
        r"t || u ; t < u ; upper(t) ; lower(t) ; initcap(t) ; trim(t) ; rtrim(t, u) ; reverse(t) ; left(t, n) ; right(t, n) ; substring(t, n) ;
        substring(t, n, 3) ; lpad(t, n, u) ; rpad(t, n) ; replace(t, u, '-') ; translate(t, u, 'xy') ; split_part(t, ';', n) ; repeat(t, n) ;
        split_part(t, u, n) ; concat(t, n, u) ; concat_ws(u, t, n, t) ; md5(t) ; ascii(t) ; strpos(t, u) ; ends_with(t, u) ; t like u ; t ilike u ;
        t like 'a\_%' ; t ~ '(?i)^\w+\b|[é\s].$' ; t ~ 'y$' ; regexp_extract(t, '(\d+)(\D)?', 2) ; regexp_replace(t, '[^a-z]+', '<\0>1$', 'gi') ;
        regexp_replace(t, '([a-z])', '\1\1') ; regexp_replace(t, '\d', u) ; least(t, u) ; greatest(t, u) ; string_split(t, ';') ;
        array_to_string([t, u, t], '+') ; list_sort([t, u]) ; list_distinct([t, u, t]) ; list_slice([t, u, 'z'], n, 2) ; [t, u][n] ;
        list_position([t, null], u) ; list_contains([t, null], u) ; list_max([t, u]) ; [t] || string_split(u, ';') ; jsonb_build_object('bb', t, 'c', [n]) ;
        try_cast(t as int) ; try_cast(t as float) ; try_cast(t as bool) ; try_cast(t as date) ; try_cast(t as timestamp)::text ;
        try_cast(t as uuid) ; try_cast(t as decimal(6,2))::text ; to_int(t) ; null",
    );
    agree(&(0..130).map(row).collect::<String>(), "project", &expressions);
}

#[test]
fn awkward_numbers_and_times() {
    let floats = [
        "0.0",
        "0.5",
        "-0.5",
        "2.5",
        "-3.5",
        "1.005",
        "0.49999999999999994",
        "0.1",
        "1e15",
        "1e23",
        "1e-7",
        "0.00012",
        "123456.789",
        "null",
    ];
    let times = [
        "2024-02-29 23:59:59.999999",
        "1969-12-31 23:59:58.5",
        "2021-01-03 00:00:00",
        "2024-03-31 02:30:00",
        "2000-01-31 10:00:10",
    ];
    let row = |id: usize| {
        let (f, g, t) = (floats[id % 14], floats[(id * 3 + id / 14) % 14], times[id % 5]);
        format!("{{\"f\": {f}, \"g\": {g}, \"n\": {}, \"s\": \"{t}\"}}\n", id as i64 % 9 - 4)
    };
    let expressions = listed(
        "f + g ; f * g ; f / g ; f % g ; 7 / n ; 7 % n ; div(7, n) ; f < g ; f >= g ; round(f) ; round(f, 2) ; round(f, n) ; trunc(f, 1) ; ceil(f) ;
        sign(f) ; sqrt(abs(f)) ; power(abs(n) + 1, n) ; f::text ; (f / 3)::text ; try_cast(f as int) ; try_cast(f as decimal(8,3))::text ; least(f, n) ;
        to_json([f, g]) ; list_avg([f, g]) ; list_sum([n, 1]) ; (n::decimal(4,1) * 1.5::decimal(3,2) - n)::text ; round(n::decimal(4,1) / 8, 2) ;
        round(try_cast(f as decimal(8,3)), 2)::text ; try_cast(f as decimal(8,3))::int ; t ; t::text ; t::date + n ; t::date - n ;
        t::date - '2000-01-01'::date ; epoch(t) ; extract(epoch from t) ; week(t) ; second(t) ; dayofweek(t) ; extract(isoyear from t) ;
        date_add('month', n, t) ; date_trunc('week', t) ; date_diff('week', '2020-01-01', t) ; date_diff('hours', t, '2020-01-01') ;
        last_day(t) ; timezone('Europe/Berlin', t) ; jsonb_build_array(t, t::date, n > 0)",
    );
    agree(&(0..70).map(row).collect::<String>(), "derive s::timestamp as t | project", &expressions);
}

#[test]
fn awkward_shapes() {
    let shapes = [
        "POINT (1 1)",
        "POINT EMPTY",
        "LINESTRING (0 0, 3 4)",
        "LINESTRING (3 4, 0 0)",
        "MULTILINESTRING ((0 0, 1 0), (5 5, 5 9))",
        "POLYGON ((0 0, 0 4, 4 4, 4 0, 0 0), (1 1, 2 1, 2 2, 1 1))",
        "POLYGON ((4 4, 0 4, 0 0, 4 0, 4 4), (2 2, 2 1, 1 1, 2 2))",
        "MULTIPOLYGON (((0 0, 0 2, 2 2, 0 0)), ((4 0, 5 1, 5 0, 4 0)))",
        "MULTIPOINT (1 1, 9 9)",
    ];
    let row =
        |id: usize| format!("{}\n", serde_json::json!({"v": shapes.get(id % 10), "w": shapes.get(id / 10)}));
    let expressions = listed(
        "geom_type(a) ; area(a) ; length(a) ; st_length(a) ; st_perimeter(a) ; x(a) ; y(a) ; st_x(a) ; st_xmax(a) ; st_dimension(a) ;
        st_numgeometries(a) ; st_envelope(a) ; a = b ; st_intersects(a, b) ; st_disjoint(a, b) ; st_contains(a, b) ; st_within(a, b) ;
        st_touches(a, b) ; st_crosses(a, b) ; st_overlaps(a, b) ; st_distance(a, b) ; a is not null and b is not null and st_dwithin(a, b, 1)",
    );
    let stage = "derive st_geomfromtext(v) as a, st_geomfromtext(w) as b | project";
    agree(&(0..100).map(row).collect::<String>(), stage, &expressions);
}
