//! Numbers. A result too large for its type stops the run; one too small for a float is 0.

use super::{function, overload};
use crate::functions::template::{Sql, built, portable, sql};
use crate::functions::{Argument, Function, Mismatch, Overload, Template};
use crate::types::{Engine, Type};

#[rustfmt::skip]
pub fn functions() -> Vec<Function> {
    let float = |name, doc, sql: Sql| function(name, doc).form("x: float -> float", sql);
    vec![
        float("abs", "The number without its sign.", portable("abs($x)"))
            .form("x: int -> int", portable("abs($x)"))
            .form("x: decimal -> decimal", portable("abs($x)::$type"))
            .example("abs(-3)", "3"),
        function("sign", "-1, 0 or 1.")
            .form("x: float -> int", portable("sign($x)::bigint"))
            .example("sign(-0.5)", "-1"),
        float("round", "Rounded to a whole number, or to `digits` after the point. Halves go away from zero.", portable("@round_half_away($x)"))
            .form("x: int -> int", portable("$x"))
            .form("x: decimal -> decimal", portable("round($x::$type)::$type"))
            .form("x: float, digits: int -> float", portable(built(round)))
            .form("x: decimal, digits: int -> decimal", portable(built(round)))
            .example("round(2.5)", "3.0")
            .example("round(41801.697, 1)", "41801.7")
            .example("round(1250, -2)", "1300.0"),
        float("floor", "The next whole number down.", portable("floor($x)"))
            .form("x: int -> int", portable("$x"))
            .example("floor(-1.5)", "-2.0"),
        float("ceil", "The next whole number up.", portable("ceil($x) + 0")).or(&["ceiling"])
            .form("x: int -> int", portable("$x"))
            .example("ceil(1.2)", "2.0"),
        float("trunc", "Cut towards zero, to a whole number or to `digits` after the point.", portable("trunc($x) + 0")).or(&["truncate"])
            .form("x: int -> int", portable("$x"))
            .form("x: float, digits: int -> float", portable("CASE WHEN $digits >= 0 THEN @trunc_scaled($x, @power_of_ten($digits)) \
                ELSE trunc(@float_divide($x, @power_of_ten(-$digits))) * @power_of_ten(-$digits) + 0 END"))
            .example("trunc(-1.7)", "-1.0")
            .example("trunc(0.29, 2)", "0.29"),
        function("to_int", "The nearest whole number, or NULL if there is none. In text, halves go away from zero; in a float, to the even one.")
            .form("x: text -> int", portable("coalesce(@text_to_int($x), @float_to_int(@round_half_away(@text_to_float($x))))"))
            .form("x: int -> int", portable("$x"))
            .form("x: float -> int", portable("@float_to_int($x)"))
            .form("x: bool -> int", portable("$x::int::bigint"))
            .example("to_int('2.5')", "3")
            .example("to_int('unknown')", "null"),
        function("mod", "The remainder, with the sign of `x`; NULL if `y` is 0.")
            .form("x: float, y: float -> float", portable("@float_remainder($x, @null_if($y, 0))"))
            .form("x: int, y: int -> int", portable("$x % nullif($y, 0)").duckdb("($x::hugeint % @null_if($y, 0))::bigint"))
            .example("mod(370.5, 360)", "10.5"),
        function("div", "Whole division, towards zero; NULL if `y` is 0.")
            .form("x: int, y: int -> int", portable("$x / nullif($y, 0)").duckdb("$x // $y"))
            .example("div(-7, 2)", "-3"),
        function("power", "`x` to the power `y`.").or(&["pow"])
            .form("x: float, y: float -> float", portable("CASE WHEN $x = 0 OR $y = 0 THEN @finite_power($x, $y) \
                WHEN @float_multiply(ln(abs($x)), $y) < -744 THEN 0 ELSE @finite_power($x, $y) END"))
            .example("power(2, 10)", "1024.0"),
        float("sqrt", "The square root. A negative number stops the run.", sql("sqrt($x)")
            .trino("sqrt(@in_domain($x, $x < 0, 'sqrt'))")).example("sqrt(6.25)", "2.5"),
        float("cbrt", "The cube root.", portable("cbrt($x)")).example("cbrt(-8)", "-2.0"),
        function("exp", "e to the power `x`.")
            .form("x: float -> float", sql("CASE WHEN $x < -745 THEN 0 ELSE exp($x) END")
                .duckdb("CASE WHEN $x < -745 THEN 0 ELSE @in_range(exp($x), isfinite($x)) END")
                .trino("CASE WHEN $x < -745 THEN 0 ELSE @in_range(exp($x), is_finite($x)) END"))
            .example("exp(0)", "1.0"),
        float("ln", "The natural logarithm. Zero or less stops the run.", sql("ln($x)").trino("@ln($x)")).example("ln(1)", "0.0"),
        float("log", "The logarithm to base 10, or to `base`.", sql("log10($x)").trino("log10(@in_domain($x, $x <= 0, 'log'))")).or(&["log10"])
            .form("base: float, x: float -> float", sql("ln($x) / @null_if(ln($base), 0)")
                .trino("@ln($x) / nullif(@ln($base), 0)"))
            .example("log(1000)", "3.0")
            .example("log(2, 8)", "3.0"),
        float("log2", "The logarithm to base 2.", sql("ln($x) / ln(2::float8)").trino("@ln($x) / ln(2e0)")).example("log2(1024)", "10.0"),
        function("pi", "π.").form("-> float", portable("pi()")).example("pi()", "3.141592653589793"),
        float("degrees", "Radians as degrees.", portable("@float_divide($x, pi() / 180)")).example("degrees(pi())", "180.0"),
        float("radians", "Degrees as radians.", portable("@float_multiply($x, pi() / 180)")).example("radians(180)", "3.141592653589793"),
        float("sin", "The sine of radians.", portable("sin($x)")).example("sin(pi() / 2)", "1.0"),
        float("cos", "The cosine of radians.", portable("cos($x)")).example("cos(0)", "1.0"),
        float("tan", "The tangent of radians.", portable("tan($x)")).example("tan(0)", "0.0"),
        float("asin", "The arcsine, in radians.", sql("asin($x)").trino("asin(@in_domain($x, abs($x) > 1, 'asin'))")).example("degrees(asin(1))", "90.0"),
        float("acos", "The arccosine, in radians.", sql("acos($x)").trino("acos(@in_domain($x, abs($x) > 1, 'acos'))")).example("acos(1)", "0.0"),
        float("atan", "The arctangent, in radians.", portable("atan($x)")).example("degrees(atan(1))", "45.0"),
        function("atan2", "The angle from the x axis to the point (x, y), in radians.")
            .form("y: float, x: float -> float", portable("atan2($y + 0, $x + 0)"))
            .example("degrees(atan2(1, -1))", "135.0"),
        function("isnan", "Whether the float is NaN.")
            .form("x: float -> bool", sql("$x = 'NaN'::float8").trino("is_nan($x)"))
            .example("isnan(1.5)", "false"),
        function("isfinite", "Whether the float is neither infinite nor NaN.")
            .form("x: float -> bool", sql("abs($x) < 'Infinity'::float8").trino("is_finite($x)"))
            .example("isfinite(1.5)", "true"),
    ]
}

#[rustfmt::skip]
pub fn helpers() -> Vec<Overload> {
    // PostgreSQL fails where a product rounds to 0. Scaled up by 2^1075, such a product is at most 1.
    let vanishes = "abs($x) * power(2::float8, 537) * (abs($y) * power(2::float8, 538)) <= 1";
    let shrinks = "abs($x) * power(2::float8, 1000) * power(2::float8, 75) <= abs($y)";
    let in_range = |symbol: &str| format!("@in_range($x {symbol} $y, is_finite($x) AND is_finite($y))");
    vec![
        overload("clamp", "x: int, low: int, high: int -> int", portable("CASE WHEN $x < $low THEN $low WHEN $x > $high THEN $high ELSE $x END")),
        // For the arguments that PostgreSQL takes as 32 bits.
        overload("small", "x: int -> int", portable("@clamp($x, -1000000000, 1000000000)")),
        overload("null_if", "x: T, y: T -> T", portable("nullif($x, $y)").duckdb("CASE WHEN $x = $y THEN NULL ELSE $x END")),
        overload("power_of_ten", "n: int -> float", portable("power(10::float8, @clamp($n, 0, 300)::float8)")),
        overload("round_half_away", "x: float -> float",
            sql("round($x) + 0").postgis("CASE WHEN abs($x - round($x)) = 0.5 THEN $x + sign($x) * 0.5 ELSE round($x) + 0 END")
                .trino("CASE WHEN abs($x - truncate($x)) >= 0.5 THEN truncate($x) + sign($x) ELSE truncate($x) + 0 END")),
        overload("round_to", "x: float, digits: int -> float", portable("CASE WHEN $digits >= 0 THEN @round_scaled($x, @power_of_ten($digits)) \
            ELSE @round_half_away(@float_divide($x, @power_of_ten(-$digits))) * @power_of_ten(-$digits) END")),
        overload("round_scaled", "x: float, scale: float -> float",
            portable("CASE WHEN abs($x) >= 4503599627370496::float8 / $scale THEN $x ELSE @round_half_away($x * $scale) / $scale END")),
        // 0.29 * 100 is just under 29.
        overload("trunc_scaled", "x: float, scale: float -> float",
            portable("CASE WHEN @round_scaled($x, $scale) = $x THEN $x ELSE trunc($x * $scale) / $scale + 0 END")),
        overload("in_range", "x: float, was_finite: bool -> float",
            sql("CASE WHEN isinf($x) AND $was_finite THEN @fail('value out of range: overflow') ELSE $x END")
                .trino("CASE WHEN is_infinite($x) AND $was_finite THEN fail('value out of range: overflow') ELSE $x END")),
        overload("float_add", "x: float, y: float -> float", sql("$x + $y").duckdb(overflow_checked("+")).trino(in_range("+"))),
        overload("float_subtract", "x: float, y: float -> float", sql("$x - $y").duckdb(overflow_checked("-"))
            .trino(in_range("-"))),
        overload("float_multiply", "x: float, y: float -> float",
            sql(format!("CASE WHEN abs($x) >= 1e-150::float8 AND abs($y) >= 1e-150::float8 THEN $x * $y \
                WHEN abs($x) < 1 AND abs($y) < 1 THEN CASE WHEN {vanishes} THEN 0 * $x * $y ELSE $x * $y END ELSE $x * $y END"))
                .duckdb(overflow_checked("*"))
                .trino(in_range("*"))),
        overload("float_divide", "x: float, y: float -> float",
            sql(format!("CASE WHEN abs($x) < 4.4e-16::float8 THEN CASE WHEN {shrinks} THEN 0 * $x / $y ELSE $x / $y END ELSE $x / $y END"))
                .duckdb(overflow_checked("/"))
                .trino(in_range("/"))),
        overload("float_remainder", "x: float, y: float -> float",
            portable("CASE WHEN abs($x) < abs($y) THEN $x ELSE $x - $y * trunc(@float_divide($x, $y)) END")),
        overload("finite_power", "x: float, y: float -> float", sql("power($x, $y)").duckdb(
            "CASE WHEN isfinite($x) AND isfinite($y) AND NOT isfinite(power($x, $y)) \
             THEN @fail('power(' || $x || ', ' || $y || ') is undefined or out of range') ELSE power($x, $y) END")
            .trino("CASE WHEN is_finite($x) AND is_finite($y) AND NOT is_finite(power($x, $y)) \
                THEN fail(format('power(%s, %s) is undefined or out of range', $x, $y)) ELSE power($x, $y) END")),
    ]
}

fn round(arguments: &[Argument], _: Engine) -> Result<Template, Mismatch> {
    let digits = arguments[1].text.and_then(|digits| digits.parse::<i8>().ok());
    Ok(Template::from(match (arguments[0].ty, digits) {
        (Type::Decimal { .. }, Some(digits)) => format!("round($x::$type, {digits})::$type"),
        // DuckDB rounds a decimal only to a constant number of digits.
        (Type::Decimal { .. }, None) => "@round_to($x::float8, $digits)::$type".into(),
        (_, Some(digits @ 0..=22)) => format!("@round_scaled($x, 1e{digits})"),
        _ => "@round_to($x, $digits)".into(),
    }))
}

fn overflow_checked(symbol: &str) -> String {
    format!(
        "CASE WHEN isinf($x {symbol} $y) AND isfinite($x) AND isfinite($y) \
         THEN @fail('value out of range: overflow') ELSE $x {symbol} $y END"
    )
}
