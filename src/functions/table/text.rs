//! Text. Positions count characters from 1, and text compares by code point.

use super::{function, overload};
use crate::functions::regex;
use crate::functions::template::{built, portable, sql};
use crate::functions::{Function, Overload};

#[rustfmt::skip]
pub fn functions() -> Vec<Function> {
    let trim = |name: &'static str, doc| {
        let native = if name == "trim" { "btrim" } else { name };
        let (spaces, characters) = (format!("{name}($x, ' ')"), format!("{name}($x, $characters)"));
        function(name, doc)
            .form("x: text -> text", sql(format!("{native}($x)")).duckdb(&spaces).trino(&spaces))
            .form("x: text, characters: text -> text", sql(format!("{native}($x, $characters)")).duckdb(&characters).trino(&characters))
    };
    let pad = |name: &'static str, doc| {
        function(name, doc)
            .form("x: printable, length: int -> text", sql(format!("{name}($x, @small($length)::int, ' ')"))
                .trino(format!("{name}($x, greatest($length, 0), ' ')")))
            .form("x: printable, length: int, fill: text -> text", sql(format!("{name}($x, @small($length)::int, $fill)")).duckdb(format!(
                "CASE WHEN $fill = '' THEN left($x, @clamp($length, 0, 1000000000)) ELSE {name}($x, @small($length)::int, $fill) END"))
                .trino(format!("CASE WHEN $fill = '' THEN substr($x, 1, greatest($length, 0)) ELSE {name}($x, greatest($length, 0), $fill) END")))
    };
    vec![
        function("lower", "In lower case.").or(&["lcase"])
            .form("x: text -> text", portable("@lower_case($x)"))
            .example("lower('ÄRGER')", r#""ärger""#),
        function("upper", "In upper case. A letter with no capital of its own, such as ß, stays.").or(&["ucase"])
            .form("x: text -> text", portable("@upper_case($x)"))
            .example("upper('Café Straße')", r#""CAFÉ STRAßE""#),
        function("initcap", "With a capital at the start and after each space or hyphen, and the rest in lower case.")
            .form("x: text -> text", sql("CASE WHEN $x IS NOT NULL THEN array_to_string(ARRAY(SELECT @capitalise(_word[1]) \
                    FROM regexp_matches($x, '[^ -]+|[ -]+', 'g') _word), '') END")
                .duckdb("CASE WHEN $x IS NOT NULL THEN coalesce(@join_texts(list_transform(regexp_extract_all($x, '[^ -]+|[ -]+'), lambda _word: @capitalise(_word)), ''), '') END")
                .trino("regexp_replace($x, '([^ -]+)', _word -> @capitalise(_word[1]))"))
            .example("initcap('KARL-MARX allee')", r#""Karl-Marx Allee""#),
        trim("trim", "Without spaces, or any of `characters`, at either end.").or(&["btrim"]).example("trim('  a b ')", r#""a b""#),
        trim("ltrim", "Without spaces, or any of `characters`, at the start.").example("ltrim('0042', '0')", r#""42""#),
        trim("rtrim", "Without spaces, or any of `characters`, at the end.").example("rtrim('a.;', ';.')", r#""a""#),
        pad("lpad", "Filled on the left, or cut, to `length` characters.").example("lpad(42, 5, '0')", r#""00042""#),
        pad("rpad", "Filled on the right, or cut, to `length` characters.").example("rpad('ab', 4, '.')", r#""ab..""#),
        function("left", "The first `n` characters; if `n` is negative, all but that many at the end.")
            .form("x: text, n: int -> text", sql("left($x, @small($n)::int)")
                .trino("substr($x, 1, CASE WHEN $n < 0 THEN length($x) + @small($n) ELSE @small($n) END)"))
            .example("left('Müller', 2)", r#""Mü""#),
        function("right", "The last `n` characters; if `n` is negative, all but that many at the start.")
            .form("x: text, n: int -> text", sql("right($x, @small($n)::int)")
                .trino("substr($x, CASE WHEN $n < 0 THEN 1 - @small($n) ELSE greatest(length($x) - @small($n), 0) + 1 END)"))
            .example("right('Müller', 3)", r#""ler""#),
        function("substring", "The characters from `start`, or `length` of them. A negative `start` counts from the end.").or(&["substr"])
            .form("x: text, start: int -> text", portable("substr($x, @clamp(@from_start($x, $start), 1, 1000000000)::int)"))
            .form("x: text, start: int, length: int -> text", portable("@window($x, @from_start($x, $start), @small($length))"))
            .example("substring('hello', 2, 3)", r#""ell""#)
            .example("substring('hello', -2)", r#""lo""#),
        function("concat", "The values as text, joined; NULLs are skipped.")
            .form("values: printable... -> text", sql("concat($values)").trino("array_join(ARRAY[$values], '')"))
            .example("concat('a', null, 1.0, true)", r#""a1true""#),
        function("concat_ws", "The values as text, joined by `separator`; NULLs are skipped.")
            .form("separator: text, values: printable... -> text", sql("concat_ws($separator, $values)")
                .trino("@join_with(@without_nulls(ARRAY[$values]), $separator)"))
            .example("concat_ws(', ', 'a', null, 2)", r#""a, 2""#),
        function("replace", "With every `old` replaced by `new`.")
            .form("x: text, old: text, new: text -> text", sql("replace($x, $old, $new)")
                .trino("CASE WHEN $old = '' AND $new IS NOT NULL THEN $x ELSE replace($x, $old, $new) END"))
            .example("replace('12,5', ',', '.')", r#""12.5""#),
        function("translate", "With each character of `old` replaced by the one at its place in `new`, or removed.")
            .form("x: text, old: text, new: text -> text", sql("translate($x, $old, $new)").trino("translate($x, $old, $new)"))
            .example("translate('Köln-Süd', 'öü-', 'ou')", r#""KolnSud""#),
        function("repeat", "The text `n` times over.")
            .form("x: text, n: int -> text", sql("repeat($x, @small($n)::int)")
                .trino("rpad('', length($x) * greatest($n, 0), $x || CASE WHEN $x = '' THEN ' ' ELSE '' END)"))
            .example("repeat('ab', 2)", r#""abab""#),
        function("reverse", "The characters, last first.")
            .form("x: text -> text", sql("reverse($x)").duckdb("@join_texts(list_reverse(string_split($x, '')), '')")
                .trino("reverse($x)"))
            .example("reverse('añb')", r#""bña""#),
        function("strpos", "The position of the first `part`, or 0.").or(&["instr"])
            .form("x: text, part: text -> int", portable("strpos($x, $part)::bigint"))
            .example("strpos('café noir', 'n')", "6"),
        function("contains", "Whether `part` is in the text.")
            .form("x: text, part: text -> bool", portable("strpos($x, $part) > 0"))
            .example("contains('Old Puddleton', 'Pud')", "true"),
        function("starts_with", "Whether the text begins with `part`.").or(&["prefix"])
            .form("x: text, part: text -> bool", portable("starts_with($x, $part)"))
            .example("starts_with('A100', 'A')", "true"),
        function("ends_with", "Whether the text ends with `part`.").or(&["suffix"])
            .form("x: text, part: text -> bool", sql("right($x, length($part)) = $part").duckdb("ends_with($x, $part)")
                .trino("starts_with(reverse($x), reverse($part))"))
            .example("ends_with('tile.zip', '.zip')", "true"),
        function("split_part", "The `n`th piece between separators, from the end if negative; empty text if there is none.")
            .form("x: text, separator: text, n: int -> text", sql("CASE WHEN $x IS NULL OR $separator IS NULL OR $n IS NULL THEN NULL \
                WHEN $separator = '' AND $n IN (1, -1) THEN $x WHEN $separator = '' OR $n = 0 THEN '' \
                ELSE split_part($x, $separator, @clamp($n, -1000000000, 1000000000)::int + CASE WHEN $n = 0 THEN 1 ELSE 0 END) END")
                .trino("CASE WHEN $x IS NULL OR $separator IS NULL OR $n IS NULL THEN NULL WHEN $n = 0 THEN '' \
                    ELSE coalesce(element_at(@pieces($x, $separator), @small($n)), '') END"))
            .example("split_part('a;b;c', ';', 2)", r#""b""#),
        function("string_split", "The pieces between separators; none for empty text.").or(&["string_to_array", "split", "str_split"])
            .form("x: text, separator: text -> text[]", sql("CASE WHEN $separator IS NOT NULL THEN string_to_array($x, $separator) END")
                .duckdb("CASE WHEN $x IS NULL OR $separator IS NULL THEN NULL WHEN $x = '' THEN []::text[] WHEN $separator = '' THEN [$x] ELSE string_split($x, $separator) END")
                .trino("CASE WHEN $x = '' AND $separator IS NOT NULL THEN ARRAY[]::text[] ELSE @pieces($x, $separator) END"))
            .example("string_split('a;b', ';')", r#"["a", "b"]"#),
        function("regexp_matches", "Whether the regex is found anywhere in the text; also written `x ~ regex`.").or(&["regexp_like"])
            .form("x: text, regex: text -> bool", portable(built(regex::matches)))
            .form("x: text, regex: text, flags: text -> bool", portable(built(regex::matches)))
            .example(r"regexp_matches('B96a', '^[AB]\d+')", "true")
            .example("regexp_matches('ÉCOLE', 'école', 'i')", "true"),
        function("regexp_full_match", "Whether the regex matches the whole text.")
            .form("x: text, regex: text -> bool", portable(built(regex::full_match)))
            .example(r"regexp_full_match('12a', '\d+')", "false"),
        function("regexp_extract", "The first match, or its numbered group; NULL if there is none, or it is empty.").or(&["regexp_substr"])
            .form("x: text, regex: text -> text", portable(built(regex::extract)))
            .form("x: text, regex: text, group: int -> text", portable(built(regex::extract)))
            .example(r"regexp_extract('50 mph', '\d+')", r#""50""#)
            .example(r"regexp_extract('dgm1_392_5820', '_(\d+)_(\d+)', 2)", r#""5820""#),
        function("regexp_replace", r"With the first match replaced, or with flag `g` every match. `\1` is a group and `\0` the match.")
            .form("x: text, regex: text, replacement: text -> text", portable(built(regex::replace)))
            .form("x: text, regex: text, replacement: text, flags: text -> text", portable(built(regex::replace)))
            .example(r"regexp_replace('a  b   c', '\s+', ' ', 'g')", r#""a b c""#)
            .example(r"regexp_replace('Smith, Ann', '(.*), (.*)', '\2 \1')", r#""Ann Smith""#),
        function("ascii", "The code point of the first character; 0 for empty text.").or(&["unicode"])
            .form("x: text -> int", sql("ascii($x)::bigint")
                .trino("CASE WHEN $x = '' THEN 0 ELSE codepoint(CAST(substr($x, 1, 1) AS varchar(1))) END::bigint"))
            .example("ascii('é')", "233"),
        function("chr", "The character with this code point; NULL if there is none.")
            .form("code: int -> text", portable("chr(CASE WHEN $code BETWEEN 1 AND 55295 OR $code BETWEEN 57344 AND 1114111 THEN $code END::int)"))
            .example("chr(65)", r#""A""#),
        function("md5", "The MD5 hash, in hexadecimal.")
            .form("x: text -> text", sql("md5($x)").trino("lower(to_hex(md5(to_utf8($x))))"))
            .example("md5('a')", r#""0cc175b9c0f1b6a831c399e269772661""#),
        function("sha256", "The SHA-256 hash, in hexadecimal.")
            .form("x: text -> text", sql("sha256($x)").postgis("encode(sha256(convert_to($x, 'UTF8')), 'hex')")
                .trino("lower(to_hex(sha256(to_utf8($x))))"))
            .example("left(sha256('a'), 8)", r#""ca978112""#),
    ]
}

#[rustfmt::skip]
pub fn helpers() -> Vec<Overload> {
    // The one collation that knows all of Unicode and has the same name on every system.
    const ICU: &str = r#"COLLATE "und-x-icu""#;
    vec![
        overload("matches", "x: text, regex: text -> bool", sql("$x ~ $regex").duckdb("regexp_matches($x, $regex)")
            .trino("regexp_like($x, $regex)")),
        overload("first_match", "x: text, regex: text -> text", sql("substring($x, $regex)").duckdb("@null_if(regexp_extract($x, $regex), '')")
            .trino("nullif(regexp_extract($x, $regex), '')")),
        overload("like_pattern", "x: text -> text", sql(r"regexp_replace($x, '^((?:[^\\]|\\[^\n]|\\\n)*)\\$', '\1\\\\')")
            .trino(r"regexp_replace(regexp_replace($x, '\A((?:[^\\]|\\[\s\S])*+)\\\z', '$1\\\\'), '(\\[\\%_])|\\', '$1')")),
        // ICU would look at the letters around these two.
        overload("lower_case", "x: text -> text",
            portable("lower($x)").postgis(format!(r#"(lower(translate($x, 'İΣ', 'iσ') {ICU}) COLLATE "default")"#))),
        overload("upper_case", "x: text -> text", portable("replace(upper($x), 'ẞ', 'ß')").postgis(format!(
            r#"CASE WHEN octet_length($x) = length($x) THEN upper($x COLLATE "C") COLLATE "default" WHEN length(upper($x {ICU})) = length($x) THEN replace(upper($x {ICU}), 'ẞ', 'ß') COLLATE "default" ELSE @upper_by_letter($x) END"#))),
        overload("upper_by_letter", "x: text -> text", format!(
            r#"(SELECT string_agg(CASE WHEN length(_big) = 1 THEN replace(_big, 'ẞ', 'ß') ELSE _small END, '' ORDER BY _at) FROM unnest(string_to_array($x, NULL)) WITH ORDINALITY _letter(_small, _at), LATERAL (SELECT upper(_small {ICU}) COLLATE "default") _upper(_big))"#)),
        overload("capitalise", "x: text -> text", sql("@upper_case(left($x, 1)) || @lower_case(substr($x, 2))")
            .trino("@upper_case(substr($x, 1, 1)) || lower(substr($x, 2))")),
        overload("from_start", "x: text, at: int -> int", portable("CASE WHEN $at < 0 THEN length($x) + 1 + @small($at) ELSE @small($at) END")),
        // The places before the first character count towards the length.
        overload("window", "x: text, start: int, length: int -> text",
            portable("substr($x, @clamp($start, 1, 1000000000)::int, @clamp($length + least($start, 1) - 1, 0, 1000000000)::int)")),
    ]
}
