//! The helpers that only Trino needs. Each lambda has a variable of its own, so that none captures another's.
//!
//! On Trino a `geometry` is WKB, and JSON and UUIDs are text, because its tables can hold those.
//! A `shape` is Trino's own geometry.

use super::overload;
use crate::functions::Overload;
use crate::functions::template::{Sql, portable};

fn helper(name: &'static str, signature: &'static str, sql: impl Into<Sql>) -> Overload {
    overload(name, signature, portable(sql))
}

#[rustfmt::skip]
pub fn helpers() -> Vec<Overload> {
    vec![
        helper("if_finite", "x: float -> float", "CASE WHEN is_finite($x) THEN $x END"),
        helper("in_domain", "x: float, outside: bool, name: text -> float",
            "CASE WHEN $outside THEN fail(format('%s(%s) is out of range', $name, $x)) ELSE $x END"),
        helper("ln", "x: float -> float", "ln(@in_domain($x, $x <= 0, 'ln'))"),
        helper("respell_float", "x: text, size: float -> text",
            "CASE WHEN $size < 1e-4 OR $size >= 1e16 THEN $x ELSE regexp_replace(CAST($x AS decimal(38,21))::text, '[.]?0*$') END"),
        // NaN is above every other number.
        helper("float_below", "x: float, y: float -> bool", "$x < $y OR is_nan($y) AND NOT is_nan($x)"),
        helper("float_at_most", "x: float, y: float -> bool", "$x <= $y OR is_nan($y) AND $x IS NOT NULL"),
        helper("pieces", "x: text, separator: text -> text[]",
            "CASE WHEN $x IS NOT NULL AND $separator = '' THEN ARRAY[$x] ELSE split($x, nullif($separator, '')) END"),
        helper("first_with_count", "list: T[], counts: any -> T", "@first_counted($list, $counts, array_max(map_values($counts)))"),
        helper("first_counted", "list: T[], counts: any, most: int -> T", "element_at(filter($list, _common -> $counts[_common] = $most), 1)"),

        helper("unit", "x: text -> text", "rtrim(lower($x), 's')"),
        helper("whole_seconds", "t: timestamp -> int", "date_diff('second', TIMESTAMP '1970-01-01 00:00:00', date_trunc('second', $t))"),
        helper("timestamp_to_text", "t: timestamp -> text", "regexp_replace($t::text, '[.]?0{0,6}$')"),
        helper("json_array", "items: text[] -> json", "'[' || array_join($items, ',', 'null') || ']'"),

        helper("shape", "g: geometry -> any", "ST_GeomFromBinary($g)"),
        // 31 bits of a coordinate, moved to every other place.
        helper("spread_cell", "x: float -> int", "reduce(ARRAY[(65536, 281470681808895), (256, 71777214294589695), \
            (16, 1085102592571150095), (4, 3689348814741910323), (2, 6148914691236517205)], \
            least(greatest(floor($x) + 1073741824, 0), 2147483647)::bigint, \
            (_bits, _step) -> bitwise_and(bitwise_or(_bits, _bits * _step[1]), _step[2]), _bits -> _bits)"),
        helper("centre", "shape: any -> any",
            "CASE WHEN ST_IsEmpty($shape) OR NOT ST_IsEmpty(ST_Centroid($shape)) THEN ST_Centroid($shape) ELSE ST_Points($shape)[1] END"),
        // The points, lines and polygons that are not empty, from collections nested up to three deep.
        helper("leaves", "shape: any -> any", "filter(@members(@members(@members(@members(ARRAY[$shape])))), _leaf -> NOT ST_IsEmpty(_leaf))"),
        helper("members", "shapes: any -> any", "flatten(transform($shapes, _whole -> ST_Geometries(_whole)))"),
        helper("line_length", "shape: any -> float", measured(1, "_measured")),
        helper("perimeter", "shape: any -> float", measured(2, "ST_Boundary(_measured)")),
        helper("outline_length", "shape: any -> float", "@line_length($shape) + @perimeter($shape)"),
        helper("plane_length", "g: geometry -> float", "@outline_length(@shape($g))"),
        helper("plane_area", "g: geometry -> float", "ST_Area(@shape($g))"),
        helper("overlap", "a: geometry, b: geometry, unit: float -> float", "@overlap_of(@shape($a), @shape($b), $unit)"),
        helper("overlap_of", "a: any, b: any, unit: float -> float", "CASE WHEN ST_Dimension($a) = 2 AND ST_Dimension($b) = 2 \
            THEN ST_Area(ST_Intersection($a, $b)) * ($unit * $unit) ELSE @line_length(ST_Intersection($a, $b)) * $unit END"),
        // A geometry that is one part already stays exactly as it is.
        helper("parts", "g: geometry -> geometry[]", "CASE WHEN ST_GeometryType(@shape($g)) IN ('ST_Point', 'ST_LineString', 'ST_Polygon') \
            OR coalesce(ST_IsEmpty(@shape($g)), true) THEN ARRAY[$g] ELSE transform(@leaves(@shape($g)), _single -> ST_AsBinary(_single)) END"),
        helper("grown", "shape: any, by: float -> geometry",
            "@rectangle(ST_XMin($shape) - $by, ST_YMin($shape) - $by, ST_XMax($shape) + $by, ST_YMax($shape) + $by)"),
        // Written as WKB, since Trino would turn the ring round.
        helper("rectangle", "west: float, south: float, east: float, north: float -> geometry",
            "X'01030000000100000005000000' || reverse(reduce(ARRAY[$west, $south, $west, $north, $east, $north, $east, $south, $west, $south], \
             X'', (_bytes, _ordinate) -> to_ieee754_64(_ordinate) || _bytes, _bytes -> _bytes))"),
        // Trino calls a polygon with a repeated vertex invalid, where the other engines do not.
        helper("is_sound", "shape: any -> bool", "CASE WHEN ST_Dimension($shape) < 2 OR ST_IsValid($shape) THEN true \
            ELSE ST_IsValid(ST_GeometryFromText(@without_repeats(ST_AsText($shape)))) END"),
        helper("without_repeats", "wkt: text -> text", r"regexp_replace($wkt, '(\(|, )([^,()]+)(?:, \2(?=[,)]))+', '$1$2')"),
        // The same whatever the order of the parts, their direction, and a ring's first vertex.
        helper("geometry_key", "g: geometry -> geometry",
            "to_utf8(ST_GeometryType(@shape($g)) || array_join(array_sort(transform(@leaves(@shape($g)), _part -> @part_key(_part))), '|'))"),
        helper("part_key", "shape: any -> text",
            "CASE WHEN ST_Dimension($shape) = 0 THEN ST_AsText($shape) ELSE ST_Dimension($shape)::text || array_join(array_sort(flatten(transform(\
             ST_Geometries(CASE WHEN ST_Dimension($shape) = 2 THEN ST_Boundary($shape) ELSE $shape END), \
             _line -> transform(ngrams(transform(ST_Points(_line), _vertex -> ST_AsText(_vertex)), 2), _ends -> array_join(array_sort(_ends), ''))))), ';') END"),
    ]
}

/// The total length of `line` over the parts of `$shape` that have this dimension.
fn measured(dimension: u8, line: &str) -> String {
    format!(
        "CASE WHEN $shape IS NOT NULL THEN reduce(@leaves($shape), 0e0, (_length, _measured) -> _length \
         + CASE WHEN ST_Dimension(_measured) = {dimension} THEN ST_Length({line}) ELSE 0 END, _length -> _length) END"
    )
}
