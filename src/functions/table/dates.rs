//! Dates and timestamps. A timestamp has no zone; where one matters, it is UTC.

use super::{function, overload};
use crate::functions::date_format::{self, Style};
use crate::functions::template::{Sql, built, constant, portable, sql};
use crate::functions::{Argument, Function, Mismatch, Overload, Template};
use crate::types::Engine;

const PARTS: [&str; 13] = [
    "year", "quarter", "month", "week", "day", "hour", "minute", "second", "dow", "isodow", "doy", "isoyear",
    "epoch",
];

/// The parts that are also lengths of time.
const UNITS: &[&str] = PARTS.split_at(8).0;

#[rustfmt::skip]
pub fn functions() -> Vec<Function> {
    let part = |name, doc, sql: Sql| function(name, doc).form("t: timestamp -> int", sql);
    let whole = |part| sql(whole_part(part, "$t"));
    vec![
        part("year", "The year.", portable(whole("year"))).example("year('2024-02-29')", "2024"),
        part("quarter", "The quarter, 1 to 4.", portable(whole("quarter"))).example("quarter('2024-05-01')", "2"),
        part("month", "The month, 1 to 12.", portable(whole("month"))).example("month('2024-02-29')", "2"),
        part("week", "The ISO week, 1 to 53.", portable(whole("week"))).or(&["weekofyear"]).example("week('2021-01-03')", "53"),
        part("day", "The day of the month.", portable(whole("day"))).or(&["dayofmonth"]).example("day('2024-02-29')", "29"),
        part("dayofweek", "The weekday, from Sunday, 0, to Saturday, 6.", whole("dow").trino("day_of_week($t) % 7"))
            .example("dayofweek('2024-03-17')", "0"),
        part("isodow", "The weekday, from Monday, 1, to Sunday, 7.", whole("isodow").trino("day_of_week($t)"))
            .example("isodow('2024-03-17')", "7"),
        part("dayofyear", "The day of the year, from 1.", whole("doy").trino("day_of_year($t)"))
            .example("dayofyear('2024-12-31')", "366"),
        part("hour", "The hour, 0 to 23.", portable(whole("hour"))).example("hour('2024-03-14 08:30')", "8"),
        part("minute", "The minute.", portable(whole("minute"))).example("minute('2024-03-14 08:30')", "30"),
        part("second", "The whole seconds.", portable(whole("second"))).example("second('2024-03-14 08:30:01.9')", "1"),
        function("epoch", "The seconds since 1970 began, with their fraction.")
            .form("t: timestamp -> float", portable("@microseconds($t)::float8 / 1000000"))
            .example("epoch('1970-01-01 00:01:00.5')", "60.5"),
        function("extract", "A whole `year`, `quarter`, `month`, `week`, `day`, `hour`, `minute`, `second`, `dow`, `isodow`, `doy`, `isoyear` or `epoch`; also written `extract(year from t)`.")
            .or(&["date_part", "datepart"])
            .form("part: text, t: timestamp -> int", built(|arguments, _| Ok(whole_part(choice(arguments, &PARTS)?, "$t").into()))
                .trino("CASE @unit($part) WHEN 'year' THEN year($t) WHEN 'quarter' THEN quarter($t) WHEN 'month' THEN month($t) \
                    WHEN 'week' THEN week($t) WHEN 'day' THEN day($t) WHEN 'hour' THEN hour($t) WHEN 'minute' THEN minute($t) \
                    WHEN 'second' THEN second($t) WHEN 'dow' THEN day_of_week($t) % 7 WHEN 'isodow' THEN day_of_week($t) \
                    WHEN 'doy' THEN day_of_year($t) WHEN 'isoyear' THEN year_of_week($t) ELSE @whole_seconds($t) END"))
            .example("extract(doy from '2024-03-01'::date)", "61"),
        function("date_trunc", "The start of the `year`, `quarter`, `month`, `week`, `day`, `hour`, `minute` or `second`.").or(&["datetrunc"])
            .form("unit: text, t: timestamp -> timestamp", built(|arguments, _| {
                Ok(format!("date_trunc('{}', $t)::timestamp", choice(arguments, UNITS)?).into())
            }).trino("date_trunc(@unit($unit), $t)"))
            .example("date_trunc('hour', '2024-03-14 08:30')::text", r#""2024-03-14 08:00:00""#),
        function("date_add", "`n` of one of `date_trunc`'s units later. A day that the month lacks becomes its last.").or(&["dateadd"])
            .form("unit: text, n: int, t: timestamp -> timestamp", built(add).trino("date_add(@unit($unit), $n, $t)"))
            .example("date_add('month', 1, '2024-01-31')::text", r#""2024-02-29 00:00:00""#),
        function("date_diff", "How many starts of one of `date_trunc`'s units lie after `start`, up to `end`.").or(&["datediff"])
            .form("unit: text, start: timestamp, end: timestamp -> int", built(difference)
                .trino("date_diff(@unit($unit), date_trunc(@unit($unit), $start), date_trunc(@unit($unit), $end))"))
            .example("date_diff('day', '2024-02-28 23:00', '2024-03-01')", "2"),
        function("make_date", "The date; an impossible one stops the run.")
            .form("year: int, month: int, day: int -> date", portable("@text_to_date_or_fail(@date_text($year, $month, $day))"))
            .example("make_date(2024, 2, 29)", r#""2024-02-29""#),
        function("make_timestamp", "The timestamp; an impossible one stops the run.")
            .form("year: int, month: int, day: int, hour: int, minute: int, second: float -> timestamp",
                "@text_to_timestamp_or_fail(@date_text($year, $month, $day) || ' ' || $hour::text || ':' || @digits($minute, 2)) + @as_interval($second)")
            .example("make_timestamp(2024, 3, 14, 8, 30, 1.5)::text", r#""2024-03-14 08:30:01.5""#),
        function("last_day", "The last day of the month.")
            .form("t: timestamp -> date", sql("(date_trunc('month', $t) + interval '1 month' - interval '1 day')::date")
                .trino("last_day_of_month($t)"))
            .example("last_day('2024-02-10')", r#""2024-02-29""#),
        function("timezone", "The clock time in a zone, such as `Europe/Berlin`, at the UTC time `t`.")
            .form("zone: text, t: timestamp -> timestamp", built(|arguments, _| in_zone("timezone($zone, timezone('UTC', $t))", arguments))
                .trino("at_timezone(with_timezone($t, 'UTC'), $zone)::timestamp"))
            .example("hour(timezone('Europe/Berlin', '2024-07-01 10:00'))", "12"),
        function("to_utc", "The UTC time at which clocks in a zone show `t`.")
            .form("zone: text, t: timestamp -> timestamp", built(|arguments, _| in_zone("timezone('UTC', timezone($zone, $t))", arguments)))
            .example("hour(to_utc('Europe/Berlin', '2024-01-01 10:00'))", "9"),
        function("strftime", "As text, in a [format](#date-formats) such as `%d.%m.%Y`.")
            .form("t: timestamp, format: text -> text", built(|arguments, engine| date_format::print(Style::Percent, arguments, engine)))
            .example("strftime('2024-03-04 08:30', '%a %-d %B %Y, %H:%M')", r#""Mon 4 March 2024, 08:30""#),
        function("to_char", "As text, in a [format](#date-formats) such as `DD.MM.YYYY`.")
            .form("t: timestamp, format: text -> text", built(|arguments, engine| date_format::print(Style::Letters, arguments, engine)))
            .example("to_char('2024-03-04 08:30', 'YYYY-MM-DD\"T\"HH24:MI')", r#""2024-03-04T08:30""#),
        function("strptime", "Text read in a [format](#date-formats) such as `%m/%d/%Y`; text that does not fit stops the run.")
            .form("x: text, format: text -> timestamp", built(|arguments, engine| date_format::read(Style::Percent, arguments, engine, true)))
            .example("strptime('3/14/2024 8:30', '%m/%d/%Y %H:%M')::text", r#""2024-03-14 08:30:00""#),
        function("try_strptime", "As `strptime`, but NULL for text that does not fit.")
            .form("x: text, format: text -> timestamp", built(|arguments, engine| date_format::read(Style::Percent, arguments, engine, false)))
            .example("try_strptime('30 Feb 2024', '%d %b %Y')", "null"),
        function("to_date", "Text read in a [format](#date-formats) such as `YYYYMMDD`; text that does not fit stops the run.")
            .form("x: text, format: text -> date", built(|arguments, engine| {
                date_format::read(Style::Letters, arguments, engine, true).map(|it| Template { sql: format!("({})::date", it.sql), ..it })
            }))
            .example("to_date('20240314', 'YYYYMMDD')", r#""2024-03-14""#),
        function("to_timestamp", "The UTC time so many seconds after 1970 began, or text read as by `to_date`.")
            .form("seconds: float -> timestamp", "'1970-01-01'::timestamp + @as_interval($seconds)")
            .form("x: text, format: text -> timestamp", built(|arguments, engine| date_format::read(Style::Letters, arguments, engine, true)))
            .example("to_timestamp(86400.25)::text", r#""1970-01-02 00:00:00.25""#),
    ]
}

#[rustfmt::skip]
pub fn helpers() -> Vec<Overload> {
    vec![
        overload("microseconds", "t: timestamp -> int", sql("(extract(epoch FROM $t) * 1000000)::bigint").duckdb("epoch_us($t)")
            .trino("@whole_seconds($t) * 1000000 + substr($t::text, -6)::bigint")),
        // Its result is an interval, which the language lacks, so it must stay short enough to be inlined.
        overload("as_interval", "seconds: float -> any",
            sql("round($seconds * 1000000) * interval '1 microsecond'").duckdb("to_microseconds(($seconds * 1000000)::bigint)")),
        overload("digits", "n: int, least: int -> text", portable("lpad($n::text, greatest(length($n::text), $least)::int, '0')")),
        overload("date_text", "year: int, month: int, day: int -> text", portable("@digits($year, 4) || '-' || $month::text || '-' || $day::text")),
        overload("month_as_number", "x: text -> text",
            "regexp_replace($x, '[A-Za-z]+', coalesce(((strpos('janfebmaraprmayjunjulaugsepoctnovdec', \
             translate(left(@first_match($x, '[A-Za-z]+'), 3), 'ABCDEFGJLMNOPRSTUVY', 'abcdefgjlmnoprstuvy')) + 2)::float8 / 3)::int::text, ''))"),
    ]
}

fn whole_part(part: &str, time: &str) -> String {
    match part {
        "second" | "epoch" => format!("extract({part} FROM date_trunc('second', {time}))::bigint"),
        _ => format!("extract({part} FROM {time})::bigint"),
    }
}

/// The first argument, which must name one of `known`, in the singular or the plural.
fn choice(arguments: &[Argument], known: &[&'static str]) -> Result<&'static str, Mismatch> {
    let given = constant(arguments, 0, "unit")?;
    let lower = given.to_lowercase();
    let found = known.iter().find(|name| **name == lower.strip_suffix('s').unwrap_or(&lower));
    found.copied().ok_or_else(|| {
        Mismatch::new(format!("`{given}` is not a unit here"))
            .at(0)
            .help(format!("use one of {}", known.join(", ")))
    })
}

fn add(arguments: &[Argument], _: Engine) -> Result<Template, Mismatch> {
    let step = match choice(arguments, UNITS)? {
        "quarter" => "3 month".into(),
        unit => format!("1 {unit}"),
    };
    Ok(format!("$t + $n * interval '{step}'").into())
}

fn difference(arguments: &[Argument], _: Engine) -> Result<Template, Mismatch> {
    let unit = choice(arguments, UNITS)?;
    let count = |time: &str| {
        let seconds = match unit {
            "year" => return whole_part(unit, time),
            "quarter" => return format!("({} * 4 + {})", whole_part("year", time), whole_part(unit, time)),
            "month" => return format!("({} * 12 + {})", whole_part("year", time), whole_part(unit, time)),
            "week" => 604_800,
            "day" => 86_400,
            "hour" => 3600,
            "minute" => 60,
            _ => 1,
        };
        format!(
            "floor(extract(epoch FROM date_trunc('{unit}', {time})::timestamp)::float8 / {seconds})::bigint"
        )
    };
    Ok(format!("{} - {}", count("$end"), count("$start")).into())
}

/// Engines read abbreviations and offsets differently, even in sign.
fn in_zone(sql: &str, arguments: &[Argument]) -> Result<Template, Mismatch> {
    let zone = constant(arguments, 0, "time zone")?;
    let areas = [
        "Africa",
        "America",
        "Antarctica",
        "Arctic",
        "Asia",
        "Atlantic",
        "Australia",
        "Etc",
        "Europe",
        "Indian",
        "Pacific",
    ];
    let is_named = zone
        .split_once('/')
        .is_some_and(|(area, _)| areas.iter().any(|known| known.eq_ignore_ascii_case(area)));
    if is_named || zone.eq_ignore_ascii_case("UTC") {
        return Ok(sql.into());
    }
    Err(Mismatch::new(format!("`{zone}` is not the name of a time zone"))
        .at(0)
        .help("write one such as 'Europe/Berlin', or 'UTC'"))
}
