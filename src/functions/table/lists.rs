//! Lists, and the helpers that aggregates finish their lists with.

use super::{function, overload};
use crate::functions::operators::has_order;
use crate::functions::template::{built, portable, sql};
use crate::functions::{Argument, Function, Mismatch, Overload, Template};
use crate::types::{Engine, Type};

#[rustfmt::skip]
pub fn functions() -> Vec<Function> {
    vec![
        function("array_length", "The number of items; 0 for an empty list. A list has one dimension.").or(&["cardinality", "list_length"])
            .form("list: T[] -> int", portable("@list_length($list)"))
            .form("list: T[], dimension: int -> int", portable("CASE WHEN $dimension = 1 THEN @list_length($list) END"))
            .example("array_length([4, 5, 6], 1)", "3"),
        function("list_contains", "Whether the list holds the item.").or(&["array_contains", "list_has", "array_has"])
            .form("list: T[], item: T -> bool", sql("CASE WHEN $list IS NOT NULL AND $item IS NOT NULL THEN array_position($list, $item) IS NOT NULL END")
                .duckdb("list_contains($list, $item)")
                .trino("CASE WHEN $list IS NOT NULL AND $item IS NOT NULL THEN coalesce(contains($list, $item), false) END"))
            .comparing()
            .example("list_contains(['a', 'b'], 'b')", "true"),
        function("list_position", "The item's first position, or NULL.").or(&["array_position", "list_indexof"])
            .form("list: T[], item: T -> int", sql("array_position($list, $item)::bigint")
                .trino("nullif(array_position(transform($list, _held -> _held IS NOT DISTINCT FROM $item), true), 0)"))
            .comparing()
            .example("list_position([7, 8], 8)", "2"),
        function("list_slice", "The items from position `first` to `last`.").or(&["array_slice"])
            .form("list: T[], first: int, last: int -> T[]", sql("($list)[(@clamp($first, 1, 1000000000)):(@clamp($last, 0, 1000000000))]")
                .trino("slice($list, @clamp($first, 1, 1000000000), greatest(@small($last) - @clamp($first, 1, 1000000000) + 1, 0))"))
            .example("list_slice([1, 2, 3, 4], 2, 3)", "[2, 3]"),
        function("list_append", "With the item added at the end. A NULL list counts as empty.").or(&["array_append"])
            .form("list: T[], item: T -> T[]", sql("array_append($list, $item)").trino("@list_concat($list, ARRAY[$item])"))
            .example("list_append([1], 2)", "[1, 2]"),
        function("list_concat", "One list after the other, also written `a || b`. A NULL list counts as empty.").or(&["array_cat", "array_concat", "list_cat"])
            .form("a: T[], b: T[] -> T[]", portable("@list_concat($a, $b)"))
            .example("list_concat([1], [2, 3])", "[1, 2, 3]"),
        function("list_reverse", "The items, last first.").or(&["array_reverse"])
            .form("list: T[] -> T[]", sql(relisted("ORDER BY _at DESC")).duckdb("list_reverse($list)").trino("reverse($list)"))
            .example("list_reverse([1, 2])", "[2, 1]"),
        function("list_sort", "The items in ascending order, NULLs last.").or(&["array_sort"])
            .form("list: T[] -> T[]", built(sort).trino("array_sort($list)"))
            .example("list_sort(['b', null, 'Z'])", r#"["Z", "b", null]"#),
        function("list_distinct", "The first of each item, without NULLs.").or(&["array_distinct"])
            .form("list: T[] -> T[]", portable("@first_of_each(@without_nulls($list))"))
            .comparing()
            .example("list_distinct([2, 1, null, 2])", "[2, 1]"),
        function("list_min", "The lowest item.")
            .form("list: T[] -> T", built(|arguments, engine| extreme("list_min", "", arguments, engine))
                .trino("element_at(array_sort($list), 1)"))
            .example("list_min([3, 1])", "1"),
        function("list_max", "The highest item.")
            .form("list: T[] -> T", built(|arguments, engine| extreme("list_max", " DESC", arguments, engine))
                .trino("element_at(array_sort(@without_nulls($list)), -1)"))
            .example("list_max([3, null, 1])", "3"),
        function("list_sum", "The total of the items; NULL if there are none.")
            .form("list: float[] -> float", portable("@total($list)"))
            .form("list: int[] -> int", sql("(SELECT sum(_item) FROM unnest($list) _item)::bigint").duckdb("list_sum($list)::bigint")
                .trino("reduce(@without_nulls($list), NULL::bigint, (_sum, _term) -> coalesce(_sum, 0) + _term, _sum -> _sum)"))
            .example("list_sum([1.5, null, 2])", "3.5"),
        function("list_avg", "The mean of the items; NULL if there are none.")
            .form("list: float[] -> float", portable("@mean($list)"))
            .example("list_avg([1, 2])", "1.5"),
        function("array_to_string", "The items as text, joined by `separator`; NULLs are skipped.").or(&["list_join", "array_join"])
            .form("list: printable[], separator: text -> text", portable("@join_with(@without_nulls($list), $separator)"))
            .example("array_to_string([1, null, 2], '+')", r#""1+2""#),
    ]
}

#[rustfmt::skip]
pub fn helpers() -> Vec<Overload> {
    vec![
        overload("list_length", "list: T[] -> int", portable("cardinality($list)::bigint").duckdb("len($list)")),
        overload("list_index", "at: int -> int", portable("CASE WHEN $at BETWEEN 1 AND 1000000000 THEN $at END")),
        overload("list_concat", "a: T[], b: T[] -> T[]", sql("coalesce(array_cat($a, $b), '{}')").duckdb("list_concat($a, $b, [])")
            .trino("concat(coalesce($a, ARRAY[]), coalesce($b, ARRAY[]))")),
        overload("without_nulls", "list: T[] -> T[]", sql("array_remove($list, NULL)").duckdb("list_filter($list, lambda _kept: _kept IS NOT NULL)")
            .trino("filter($list, _kept -> _kept IS NOT NULL)")),
        overload("join_with", "list: text[], separator: text -> text", sql("array_to_string($list, $separator)").duckdb(
            "CASE WHEN $list IS NOT NULL AND $separator IS NOT NULL THEN coalesce(@join_texts(list_transform($list, \
             lambda _piece, _place: CASE WHEN _place > 1 THEN $separator || _piece ELSE _piece END), ''), '') END")
            // `array_join` leaves out the separators after empty text.
            .trino("CASE WHEN $list IS NOT NULL THEN concat_ws($separator, $list) END")),
        // Takes a constant separator.
        overload("join_texts", "list: text[], separator: text -> text",
            sql("array_to_string($list, $separator)").duckdb("list_aggregate($list, 'string_agg', $separator)")
                .trino("CASE WHEN $list IS NOT NULL THEN concat_ws($separator, $list) END")),
        overload("first_of_each", "list: T[] -> T[]", sql(relisted("GROUP BY _item ORDER BY min(_at)"))
            .duckdb("list_transform(list_sort(@first_places(list_sort(list_transform($list, lambda _value, _at: row(_value, _at))))), lambda _pair: _pair[2])")
            .trino("array_distinct($list)")),
        // Takes sorted (value, place) pairs. Each is zipped with the one before: a lambda that read
        // the whole list would copy it for every item.
        overload("first_places", "pairs: T[] -> T[]",
            "CASE WHEN $pairs IS NOT NULL THEN list_transform(list_filter(list_zip($pairs, list_prepend(NULL, $pairs), true), \
             lambda _two: _two[2] IS NULL OR _two[1][1] IS DISTINCT FROM _two[2][1]), lambda _two: row(_two[1][2], _two[1][1])) END"),
        overload("commonest", "list: T[] -> T",
            sql("(SELECT _item FROM unnest($list) WITH ORDINALITY _items(_item, _at) GROUP BY _item ORDER BY count(*) DESC, min(_at) LIMIT 1)")
                .duckdb("list_mode($list)")
                .trino("@first_with_count($list, array_histogram($list))")),
        overload("total", "list: float[] -> float", sql("(SELECT sum(_item) FROM unnest($list) _item)").duckdb("@in_range(list_sum($list), isfinite(list_min($list)) AND isfinite(list_max($list)))")
            .trino("@in_range(reduce(@without_nulls($list), NULL::float8, (_total, _addend) -> coalesce(_total, 0) + _addend, _total -> _total), \
                NOT any_match($list, _large -> coalesce(is_infinite(_large), false)))")),
        overload("mean", "list: float[] -> float", sql("(SELECT sum(_item) / count(_item) FROM unnest($list) _item)").duckdb("list_avg($list)")
            .trino("@total($list) / nullif(cardinality(@without_nulls($list)), 0)")),
        // Takes a sorted list.
        overload("middle", "list: float[] -> float", sql("CASE WHEN @list_length($list) % 2 = 1 THEN ($list)[((@list_length($list) + 1) >> 1)] \
            ELSE @float_multiply(($list)[(@list_length($list) >> 1)] + ($list)[((@list_length($list) >> 1) + 1)], 0.5::float8) END")
            .trino("CASE WHEN cardinality($list) % 2 = 1 THEN $list[cardinality($list) / 2 + 1] \
                ELSE ($list[cardinality($list) / 2] + $list[cardinality($list) / 2 + 1]) / 2 END")),
        overload("deviation", "list: float[] -> float", portable("sqrt(@squares_around($list, @mean($list)) / @null_if(@list_length($list) - 1, 0))")),
        overload("squares_around", "list: float[], mean: float -> float",
            sql("(SELECT sum((_item - $mean) * (_item - $mean)) FROM unnest($list) _item)")
                .duckdb("list_sum(list_transform($list, lambda _each: (_each - $mean) * (_each - $mean)))")
                .trino("@total(transform($list, _each -> (_each - $mean) * (_each - $mean)))")),
    ]
}

/// PostgreSQL for the list's items, chosen and ordered by `clauses` over `_item` and `_at`.
fn relisted(clauses: &str) -> String {
    format!(
        "CASE WHEN $list IS NOT NULL THEN \
         ARRAY(SELECT _item FROM unnest($list) WITH ORDINALITY _items(_item, _at) {clauses}) END"
    )
}

/// The items' sort key on PostgreSQL.
fn key(arguments: &[Argument]) -> Result<&'static str, Mismatch> {
    match arguments[0].ty {
        ty if !has_order(ty) => Err(Mismatch::new(format!("the items of {ty} have no order")).at(0)),
        Type::List(item) if **item == Type::Text => Ok(r#"_item COLLATE "C""#),
        _ => Ok("_item"),
    }
}

fn sort(arguments: &[Argument], engine: Engine) -> Result<Template, Mismatch> {
    let key = key(arguments)?;
    Ok(match engine {
        Engine::Duckdb | Engine::Trino => "list_sort($list)".into(),
        Engine::Postgis => relisted(&format!("ORDER BY {key}")).into(),
    })
}

fn extreme(
    name: &str,
    direction: &str,
    arguments: &[Argument],
    engine: Engine,
) -> Result<Template, Mismatch> {
    let key = key(arguments)?;
    Ok(Template::from(match engine {
        Engine::Duckdb | Engine::Trino => format!("{name}($list)"),
        Engine::Postgis => {
            format!("(SELECT _item FROM unnest($list) _item ORDER BY {key}{direction} NULLS LAST LIMIT 1)")
        }
    }))
}
