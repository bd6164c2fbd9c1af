//! JSON, with the meaning of PostgreSQL's `jsonb`: an object's keys are unique, shorter ones first.

use super::{function, overload};
use crate::functions::template::{built, constant, portable, sql};
use crate::functions::{Argument, Function, Mismatch, Overload, Template};
use crate::types::Engine;

/// PostgreSQL's functions take 100 arguments.
const MOST_ARGUMENTS: usize = 100;

/// DuckDB has no recursion, so it puts keys in order with one helper for each level of nesting.
const LEVELS: [&str; 6] = [
    "canonical_json",
    "canonical_json_2",
    "canonical_json_3",
    "canonical_json_4",
    "canonical_json_5",
    "canonical_json_6",
];

#[rustfmt::skip]
pub fn functions() -> Vec<Function> {
    vec![
        function("json_get", "An object's member, or an array's item counted from 0; also written `j -> key`. JSON's `null` gives NULL.")
            .form("j: json_text, key: text -> json", "@json_member($j, $key)")
            .form("j: json_text, index: int -> json", "@json_item($j, $index)")
            .example(r#"json_get('{"a": [1, 2]}', 'a')"#, "[1, 2]"),
        function("json_get_text", "As `json_get`, but as text; also written `j ->> key`.")
            .form("j: json_text, key: text -> text", "@json_unquote(@json_member($j, $key))")
            .form("j: json_text, index: int -> text", "@json_unquote(@json_item($j, $index))")
            .example(r#"'{"gattung": "TILIA"}'::json ->> 'gattung'"#, r#""TILIA""#),
        function("json_extract", "What lies at a path such as `$.a.b[0]`.")
            .form("j: json_text, path: text -> json", built(|arguments, _| path(arguments)))
            .example(r#"json_extract('{"a": {"b": [5]}}', '$.a.b[0]')"#, "5"),
        function("json_extract_string", "As `json_extract`, but as text.")
            .form("j: json_text, path: text -> text", built(|arguments, _| {
                path(arguments).map(|it| Template { sql: format!("@json_unquote({})", it.sql), ..it })
            }))
            .example(r#"json_extract_string('{"a": ["x"]}', '$.a[0]')"#, r#""x""#),
        function("jsonb_build_object", "An object of constant keys and their values, in turn.").or(&["json_build_object", "json_object"])
            .form("-> json", portable("'{}'::$type"))
            .form("members: as_json... -> json", portable(built(object)))
            .example("jsonb_build_object('id', 7, 'tags', ['a'])", r#"{"id": 7, "tags": ["a"]}"#),
        function("jsonb_build_array", "An array of the values.").or(&["json_build_array", "json_array"])
            .form("-> json", sql("'[]'::$type").trino("'[]'::text"))
            .form("items: as_json... -> json", sql("to_jsonb(ARRAY[$items])").duckdb("json_array($items)")
                .trino("@json_array(ARRAY[$items])"))
            .example("jsonb_build_array(1, 'a', null)", r#"[1, "a", null]"#),
        function("to_json", "The value as JSON. Text becomes a string, and NaN and infinity become NULL.").or(&["to_jsonb", "array_to_json"])
            .form("x: as_json -> json", portable("$x"))
            .example("to_json([1.5, 2])", "[1.5, 2]"),
        function("jsonb_array_length", "The number of items in an array; NULL for anything else.").or(&["json_array_length"])
            .form("j: json_text -> int", sql("CASE WHEN jsonb_typeof($j) = 'array' THEN jsonb_array_length($j)::bigint END")
                .duckdb("CASE WHEN json_type($j) = 'ARRAY' THEN json_array_length($j)::bigint END"))
            .example("jsonb_array_length('[1, 2]')", "2"),
        function("jsonb_typeof", "`object`, `array`, `string`, `number`, `boolean` or `null`.").or(&["json_typeof"])
            .form("j: json_text -> text", sql("jsonb_typeof($j)")
                .duckdb("regexp_replace(replace(lower(json_type($j)), 'varchar', 'string'), 'u?bigint|double', 'number')"))
            .example("jsonb_typeof('1.5')", r#""number""#),
        function("json_keys", "An object's keys in ascending order; NULL for anything else.")
            .form("j: json_text -> text[]", sql(r#"CASE WHEN jsonb_typeof($j) = 'object' THEN ARRAY(SELECT _key FROM jsonb_object_keys($j) _key ORDER BY _key COLLATE "C") END"#)
                .duckdb("CASE WHEN json_type($j) = 'OBJECT' THEN list_sort(list_distinct(json_keys($j))) END"))
            .example(r#"json_keys('{"b": 1, "a": 2}')"#, r#"["a", "b"]"#),
        function("json_valid", "Whether the text is JSON.")
            .form("x: text -> bool", "CASE WHEN $x IS NOT NULL THEN @text_to_json($x) IS NOT NULL END")
            .example("json_valid('[1,]')", "false"),
    ]
}

#[rustfmt::skip]
pub fn helpers() -> Vec<Overload> {
    let is_int = "@matches($x, '^(0|-?[1-9][0-9]{0,18})$')";
    let mut helpers = vec![
        overload("json_member", "j: json, key: text -> json", sql("nullif($j -> $key, 'null')")
            // A pointer of digits would also index an array.
            .duckdb("CASE WHEN NOT @matches($key, '^[0-9]+$') OR json_type($j) = 'OBJECT' \
                THEN @unless_json_null(json_extract($j, '/' || replace(replace($key, '~', '~0'), '/', '~1'))) END")),
        overload("json_item", "j: json, index: int -> json",
            sql("CASE WHEN jsonb_typeof($j) = 'array' THEN nullif($j -> @small($index)::int, 'null') END")
                .duckdb("@unless_json_null(json_extract($j, '$[' || replace(@small($index)::text, '-', '#-') || ']'))")),
        overload("unless_json_null", "j: json -> json", "CASE WHEN $j::text <> 'null' THEN $j END"),
        overload("json_unquote", "j: json -> text",
            sql("CASE jsonb_typeof($j) WHEN 'object' THEN @json_to_text($j) WHEN 'array' THEN @json_to_text($j) \
                WHEN 'number' THEN @json_number($j::text) ELSE $j #>> '{}' END")
                .duckdb("CASE WHEN json_type($j) IN ('OBJECT', 'ARRAY') THEN @json_to_text($j) \
                WHEN json_type($j) IN ('DOUBLE', 'BIGINT', 'UBIGINT') THEN @json_number(json($j)::text) ELSE json_extract_string($j, '$') END")),
        overload("json_number", "x: text -> text",
            sql(format!("CASE WHEN {is_int} THEN $x ELSE @float_to_text($x::float8) END"))
                // PostgreSQL cannot tell 1e17 from the integer.
                .duckdb(format!("CASE WHEN {is_int} THEN $x WHEN abs($x::float8) >= 1e16 AND abs($x::float8) < 1e19 \
                THEN split_part(@without_exponent($x), '.', 1) ELSE @float_to_text($x::float8) END"))),
        overload("float_to_json", "x: float -> json", sql("CASE WHEN abs($x) < 1e16::float8 THEN to_jsonb($x + 0) WHEN abs($x) < 'Infinity'::float8 THEN @float_to_text($x)::jsonb END")
            .duckdb("CASE WHEN $x = trunc($x) AND abs($x) < 1e15 THEN to_json($x::bigint) WHEN isfinite($x) THEN to_json($x) END")
            .trino("CASE WHEN is_finite($x) THEN @float_to_text($x) END")),
        // Compact, and with numbers as a cast to text writes them.
        overload("json_to_text", "j: json -> text", sql(
            r#"(SELECT string_agg(CASE WHEN _token[1] ~ '^-?[0-9]' THEN @json_number(_token[1]) ELSE _token[1] END, '' ORDER BY _at) FROM regexp_matches($j::text, '"(?:[^"\\]|\\.)*"|[-0-9.]+|[^ "0-9-]+', 'g') WITH ORDINALITY _tokens(_token, _at))"#)
            .duckdb("@canonical_json($j)::text")),
        overload("json_entries", "j: json -> any",
            "CASE json_type($j) WHEN 'ARRAY' THEN list_transform(json_extract($j, '$[*]'), lambda _entry: row(0, '', _entry)) \
             ELSE list_sort(list_transform(list_zip(json_keys($j), json_extract($j, '$.*')), \
             lambda _entry: row(strlen(_entry[1]), _entry[1], _entry[2]))) END"),
    ];
    for (level, name) in LEVELS.into_iter().enumerate() {
        let inner = LEVELS.get(level + 1).map_or("json(_member[3])".into(), |inner| format!("@{inner}(_member[3]::json)"));
        let items = format!("list_transform(@json_entries($j), lambda _member: \
            CASE WHEN json_type($j) = 'OBJECT' THEN to_json(_member[2])::text || ':' ELSE '' END || coalesce({inner}::text, 'null'))");
        helpers.push(overload(name, "j: json -> json", format!(
            "(CASE WHEN json_type($j) IN ('OBJECT', 'ARRAY') THEN left(json($j)::text, 1) || coalesce(@join_texts({items}, ','), '') || right(json($j)::text, 1) \
             WHEN json_type($j) IN ('DOUBLE', 'BIGINT', 'UBIGINT') THEN @json_number(json($j)::text) ELSE json($j)::text END)::json")));
    }
    helpers
}

fn object(arguments: &[Argument], engine: Engine) -> Result<Template, Mismatch> {
    if arguments.len() % 2 == 1 {
        return Err(Mismatch::new("this key has no value").at(arguments.len() - 1));
    }
    let mut members = Vec::new();
    for at in (0..arguments.len()).step_by(2) {
        let key = constant(arguments, at, "key")?;
        if members.iter().any(|(known, _)| *known == key) {
            return Err(Mismatch::new(format!("the key `{key}` is given twice")).at(at));
        }
        members.push((key, at + 2));
    }
    members.sort_by_key(|(key, _)| (key.len(), *key));
    let pairs: Vec<_> =
        (1..).zip(&members).map(|(number, (_, value))| format!("$text{number}, ${value}")).collect();
    let sql = match engine {
        Engine::Duckdb => format!("json_object({})", pairs.join(", ")),
        Engine::Trino => {
            let member = |(number, (_, value)): (usize, &(&str, usize))| {
                format!("$text{number} || coalesce(${value}, 'null')")
            };
            let listed: Vec<_> = (1..).zip(&members).map(member).collect();
            let keys = members.iter().map(|(key, _)| format!("{}:", serde_json::Value::from(*key)));
            return Ok(Template::with_texts(
                format!("'{{' || array_join(ARRAY[{}], ',') || '}}'", listed.join(", ")),
                keys,
            ));
        }
        Engine::Postgis => {
            let objects = pairs
                .chunks(MOST_ARGUMENTS / 2)
                .map(|pairs| format!("jsonb_build_object({})", pairs.join(", ")));
            objects.collect::<Vec<_>>().join(" || ")
        }
    };
    Ok(Template::with_texts(sql, members.into_iter().map(|(key, _)| key.to_owned())))
}

fn path(arguments: &[Argument]) -> Result<Template, Mismatch> {
    let written = constant(arguments, 1, "path")?;
    let Some(mut rest) = written.strip_prefix('$') else {
        return Ok("@json_member($j, $path)".into());
    };
    let mut template = Template::from("$j");
    while !rest.is_empty() {
        let (step, after) = path_step(rest).ok_or_else(|| {
            Mismatch::new(format!("cannot read the path from `{rest}` on"))
                .at(1)
                .help(r#"a path is `$`, then steps such as `.name`, `."two words"` and `[0]`"#)
        })?;
        template.sql = match step {
            Step::Item(index) => format!("@json_item({}, {index})", template.sql),
            Step::Member(key) => {
                template.texts.push(key.to_owned());
                format!("@json_member({}, $text{})", template.sql, template.texts.len())
            }
        };
        rest = after;
    }
    Ok(template)
}

enum Step<'a> {
    Member(&'a str),
    Item(i32),
}

fn path_step(path: &str) -> Option<(Step<'_>, &str)> {
    if let Some(rest) = path.strip_prefix('[') {
        let (index, rest) = rest.split_once(']')?;
        return Some((Step::Item(index.parse().ok()?), rest));
    }
    let rest = path.strip_prefix('.')?;
    let (key, rest) = match rest.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => Some(rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())))
            .filter(|(key, _)| !["", "*"].contains(key))?,
    };
    Some((Step::Member(key), rest))
}
