//! The helpers behind casts. A pattern decides what converts, so that engines cannot differ, and
//! PostgreSQL 15 never sees a value that would fail.

use super::overload;
use crate::functions::Overload;
use crate::functions::template::{Sql, portable, sql};
use crate::types::Engine;

const SPACE: &str = r"[ \t\r\n]*";
const NUMBER: &str = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,3})?";
const MONTH: &str = "(0?[1-9]|1[0-2])";
const DAY: &str = "(0?[1-9]|[12][0-9]|3[01])";
const YEAR: &str = "([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])";
const CLOCK: &str = "([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?";
const ZONE: &str = "(Z|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)";
/// Without `\u0000` and halves of surrogate pairs, which PostgreSQL refuses.
const JSON_STRING: &str = r#""([^"\\\x01-\x1f]|\\["\\/bfnrt]|\\u(000[1-9a-fA-F]|00[1-9a-fA-F][0-9a-fA-F]|0[1-9a-fA-F][0-9a-fA-F]{2}|[1-9a-cefA-CEF][0-9a-fA-F]{3}|[dD][0-7][0-9a-fA-F]{2}|[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}))*""#;
const JSON_SCALAR: &str = "true|false|null|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][+-]?[0-9]{1,2})?";

/// `$x` is `pattern` and nothing else, but for space around it.
fn is(pattern: &str) -> String {
    format!("@matches($x, '^{SPACE}({pattern}){SPACE}$')")
}

/// A helper that gives NULL for a bad value, and its twin that stops the run and names the value.
macro_rules! conversion {
    ($name:literal, $signature:literal, $shown:literal as $target:literal, $sql:expr) => {{
        let lenient = overload($name, $signature, $sql);
        let strict =
            concat!("coalesce(@", $name, "($x), @refuse_cast(", $shown, ", '", $target, "')::$type)");
        let strict = if lenient.runs_on(Engine::Trino) { portable(strict) } else { sql(strict) };
        [lenient, overload(concat!($name, "_or_fail"), $signature, strict)]
    }};
}

pub fn helpers() -> Vec<Overload> {
    let conversions = [
        conversion!("text_to_bool", "x: text -> bool", "$x" as "bool", portable(text_to_bool())),
        conversion!("text_to_int", "x: text -> int", "$x" as "int", text_to_int()),
        conversion!("text_to_float", "x: text -> float", "$x" as "float", text_to_float()),
        conversion!("text_to_date", "x: text -> date", "$x" as "date", portable(text_to_date())),
        conversion!("text_to_timestamp", "x: text -> timestamp", "$x" as "timestamp", portable(text_to_timestamp())),
        conversion!("text_to_uuid", "x: text -> uuid", "$x" as "uuid", text_to_uuid()),
        conversion!("text_to_json", "x: text -> json", "$x" as "json", text_to_json()),
        conversion!("float_to_int", "x: float -> int", "@float_to_text($x)" as "int",
            sql("CASE WHEN $x >= -9223372036854775808::float8 AND $x < 9223372036854775808::float8 THEN $x::bigint END")
                // Halves go to the even number.
                .trino("CASE WHEN $x >= -9223372036854775808e0 AND $x < 9223372036854775808e0 \
                    THEN CASE WHEN abs($x - truncate($x)) = 0.5 THEN 2 * @round_half_away($x / 2) ELSE @round_half_away($x) END::bigint END")),
        conversion!("json_to_list", "x: json -> text[]", "@json_to_text($x)" as "a list",
            sql("CASE WHEN jsonb_typeof($x) = 'array' THEN ARRAY(SELECT @json_unquote(_item) FROM jsonb_array_elements($x) _item) END")
                .duckdb("CASE WHEN json_type($x) = 'ARRAY' THEN list_transform(json_extract($x, '$[*]'), lambda _item: @json_unquote(_item)) END")),
    ];
    let others = [
        overload(
            "fail",
            "message: text -> text",
            sql("error($message)").postgis("BEGIN RAISE data_exception USING MESSAGE = $message; END").trino("fail($message)"),
        ),
        overload(
            "refuse_cast",
            "x: text, target: text -> text",
            sql("CASE WHEN $x IS NOT NULL THEN @fail('cannot convert ''' || left($x, 100) || ''' to ' || $target \
             || '; try_cast gives NULL for such values') END")
                .trino("CASE WHEN $x IS NOT NULL THEN fail('cannot convert ''' || substr($x, 1, 100) || ''' to ' || $target \
                    || '; try_cast gives NULL for such values')::text END"),
        ),
        overload("text_to_decimal", "x: text, digits: int, places: int -> text", text_to_decimal()),
        overload(
            "text_to_decimal_or_fail",
            "x: text, digits: int, places: int -> text",
            portable("coalesce(@text_to_decimal($x, $digits, $places), \
             @refuse_cast($x, 'decimal(' || $digits::text || ',' || $places::text || ')'))"),
        ),
        // DuckDB misreads exponents in decimals: 5e-30 becomes 0.01.
        overload(
            "without_exponent",
            "x: text -> text",
            "CASE WHEN @matches($x, '[eE]') THEN regexp_extract($x, '^-?') || @place_point(\
             replace(regexp_extract($x, '[0-9.]+'), '.', ''), \
             length(regexp_extract($x, '^[+-]?([0-9]*)', 1)) + regexp_extract($x, '[+-]?[0-9]+$')::int) ELSE $x END",
        ),
        overload(
            "place_point",
            "digits: text, at: int -> text",
            "CASE WHEN $at <= 0 THEN '0.' || repeat('0', -$at) || $digits \
             ELSE rpad($digits, $at::int, '0') || '.' || substr($digits, $at + 1) END",
        ),
        overload("float_to_text", "x: float -> text", float_to_text()),
        // PostgreSQL prints 1e23 as 9.999999999999999e+22.
        overload(
            "shortest_digits",
            "x: float, fewer: text, more: text -> text",
            "regexp_replace(CASE WHEN $fewer::float8 = $x THEN $fewer WHEN $more::float8 = $x THEN $more \
             ELSE $x::text END, '^ |[.]?0*(e)', '\\1', 'g')",
        ),
        overload(
            "year_first",
            "x: text -> text",
            sql(r"regexp_replace(@trim_space($x), '^([0-9]+)[.]([0-9]+)[.]([0-9]{4})', '\3-\2-\1')")
                .trino("regexp_replace(@trim_space($x), '^([0-9]+)[.]([0-9]+)[.]([0-9]{4})', '$3-$2-$1')"),
        ),
        overload("trim_space", "x: text -> text", portable("trim($x, ' ' || chr(9) || chr(10) || chr(13))")),
        overload(
            "iso_to_date",
            "x: text -> date",
            sql("CASE WHEN split_part($x, '-', 3)::int <= 28 OR split_part($x, '-', 3)::int <= date_part('day', \
                 make_date(split_part($x, '-', 1)::int, split_part($x, '-', 2)::int, 1) + interval '1 month -1 day') \
                 THEN $x::date END")
            .duckdb("try_cast($x AS date)")
                .trino("try_cast($x AS date)"),
        ),
        overload(
            "iso_to_timestamp",
            "x: text -> timestamp",
            sql("@iso_to_date(@first_match($x, '^[0-9-]+')) \
             + coalesce(@first_match($x, '[0-9]+:[0-9:]+(?:[.][0-9]{1,6})?'), '0:00')::interval \
             - CASE WHEN @matches($x, ':.*[+-]') THEN @zone_minutes(replace(@first_match($x, '[+-][0-9:]+$'), ':', '')) \
             ELSE 0 END * interval '1 minute'")
                .trino("date_add('minute', CASE WHEN regexp_like($x, ':.*[+-]') THEN -@zone_minutes(replace(regexp_extract($x, '[+-][0-9:]+$'), ':', '')) ELSE 0 END, \
                    (@iso_to_date(regexp_extract($x, '^[0-9-]+'))::text || ' ' || coalesce(regexp_extract($x, '[0-9]+:[0-9:]+(?:[.][0-9]{1,6})?'), '0:00'))::timestamp)"),
        ),
        overload(
            "zone_minutes",
            "zone: text -> int",
            portable("(substr($zone, 1, 3)::bigint * 60 + (substr($zone, 1, 1) || '0' || substr($zone, 4))::bigint)"),
        ),
        // Takes tokens, and folds the innermost arrays and objects into values until one is left.
        overload(
            "is_one_json_value",
            "tokens: text -> bool",
            r"(WITH RECURSIVE _step(_rest) AS (SELECT $tokens UNION SELECT regexp_replace(_rest,
  '\[([\x01\x02](,[\x01\x02])*)?\]|\{(\x01:[\x01\x02](,\x01:[\x01\x02])*)?\}', chr(2), 'g') FROM _step)
  SELECT bool_or(_rest IN (chr(1), chr(2))) FROM _step)",
        ),
    ];
    conversions.into_iter().flatten().chain(others).collect()
}

fn text_to_bool() -> &'static str {
    "CASE translate(@trim_space($x), 'AEFLNORSTUY', 'aeflnorstuy') \
     WHEN 'true' THEN true WHEN 't' THEN true WHEN 'yes' THEN true WHEN 'y' THEN true WHEN 'on' THEN true \
     WHEN '1' THEN true WHEN 'false' THEN false WHEN 'f' THEN false WHEN 'no' THEN false WHEN 'n' THEN false \
     WHEN 'off' THEN false WHEN '0' THEN false END"
}

/// `12.0` is a whole number too: spreadsheets and pandas write them so.
fn text_to_int() -> Sql {
    let whole = format!("length($x) <= 400 AND {}", is("[+-]?[0-9]+([.]0*)?"));
    sql(format!(
        "CASE WHEN length($x) <= 18 AND @matches($x, '^-?[0-9]+$') THEN $x::bigint WHEN {whole} THEN \
         CASE WHEN $x::numeric BETWEEN -9223372036854775808 AND 9223372036854775807 THEN $x::numeric::bigint END END"
    ))
    .duckdb(format!("CASE WHEN {whole} THEN try_cast(split_part($x, '.', 1) AS bigint) END"))
    .trino(format!("CASE WHEN {whole} THEN try_cast(split_part(@trim_space($x), '.', 1) AS bigint) END"))
}

fn text_to_float() -> Sql {
    let number = format!("length($x) <= 400 AND {}", is(NUMBER));
    sql(format!(
        "CASE WHEN length($x) <= 30 AND @matches($x, '^-?[0-9]+([.][0-9]+)?$') THEN $x::float8 WHEN {number} THEN \
         CASE WHEN abs($x::numeric) <= 2.4703282292062327e-324 THEN 0 \
         WHEN abs($x::numeric) <= 1.7976931348623158e308 THEN $x::float8 END END"
    ))
    .duckdb(format!("CASE WHEN {number} AND isfinite(try_cast($x AS float8)) THEN try_cast($x AS float8) END"))
    .trino(format!("CASE WHEN {number} THEN @if_finite(@trim_space($x)::float8) END"))
}

/// Gives text for the engine's own cast. PostgreSQL's must not see a number that is too big.
fn text_to_decimal() -> Sql {
    let number = format!("length($x) <= 400 AND {}", is(NUMBER));
    sql(format!(
        "CASE WHEN {number} THEN CASE WHEN abs(round($x::numeric, $places::int)) < 10::numeric ^ ($digits - $places) \
         THEN $x END END"
    ))
    .duckdb(format!("CASE WHEN {number} THEN @without_exponent(@trim_space($x)) END"))
    .trino(format!("CASE WHEN {number} THEN @trim_space($x) END"))
}

fn date_and_time() -> String {
    is(&format!("({YEAR}-{MONTH}-{DAY}|{DAY}[.]{MONTH}[.]{YEAR})([ T]{CLOCK}( ?{ZONE})?)?"))
}

fn text_to_date() -> String {
    format!("CASE WHEN {} THEN @iso_to_date(@first_match(@year_first($x), '^[0-9-]+')) END", date_and_time())
}

fn text_to_timestamp() -> String {
    format!("CASE WHEN {} THEN @iso_to_timestamp(@year_first($x)) END", date_and_time())
}

fn text_to_uuid() -> Sql {
    let digits = "[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}";
    let is_uuid = is(&format!("{digits}|[{{]{digits}[}}]"));
    sql(format!("CASE WHEN {is_uuid} THEN @trim_space($x)::uuid END")).trino(format!(
        "CASE WHEN {is_uuid} THEN regexp_replace(lower(regexp_replace($x, '[^0-9a-fA-F]')), \
         '(.{{8}})(.{{4}})(.{{4}})(.{{4}})', '$1-$2-$3-$4-') END"
    ))
}

fn text_to_json() -> Sql {
    let tokens = format!(
        r"regexp_replace(regexp_replace(regexp_replace($x, '{JSON_STRING}', chr(1), 'g'), '{JSON_SCALAR}', chr(2), 'g'), '[ \t\r\n]+', '', 'g')"
    );
    sql(format!(r"CASE WHEN NOT @matches($x, '[\x01\x02]') AND @is_one_json_value({tokens}) THEN $x END::jsonb"))
        // DuckDB's own test lets NaN and trailing commas through.
        .duckdb(format!(
            r"CASE WHEN json_valid($x) AND NOT @matches({tokens}, '[^\[\]{{}}:,\x01\x02]|,[\]}}]|\x02\x02') THEN json($x) END"
        ))
}

/// The shortest digits that read back the same, with an exponent below 0.0001 and from 1e16.
fn float_to_text() -> Sql {
    sql("CASE WHEN abs($x) < 1e15::float8 OR abs($x) > 1e60::float8 THEN ($x + 0)::text \
         WHEN abs($x) < 1e16::float8 THEN $x::text::numeric::text \
         ELSE @shortest_digits($x, to_char($x, '9.99999999999999EEEE'), to_char($x, '9.999999999999999EEEE')) END")
    .duckdb(
        "CASE WHEN $x = trunc($x) AND abs($x) < 1e16 THEN $x::bigint::text WHEN isfinite($x) THEN $x::text \
         WHEN isnan($x) THEN 'NaN' ELSE replace($x::text, 'inf', 'Infinity') END",
    )
    // Java's own digits are not always the fewest that read back the same.
    .trino(
        "CASE WHEN $x IS NULL OR NOT is_finite($x) THEN $x::text \
         WHEN $x = truncate($x) AND abs($x) < 1e16 THEN $x::bigint::text \
         ELSE @respell_float(regexp_replace(filter(transform(ARRAY['%.14e', '%.15e', '%.16e'], _form -> format(_form, $x)), \
         _tried -> _tried::float8 = $x)[1], '[.]?0*e', 'e'), abs($x)) END",
    )
}
