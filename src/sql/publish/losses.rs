//! The conversions that an `INSERT` would make without a word, though they change a value. Rounding a
//! number to a column's scale is not among them: that is what the scale is for.

use super::{ExistingTable, Publication};
use crate::sql::{Action, quote};
use crate::types::{Engine, Type, same_name};

pub struct Loss {
    /// How the names of the value's type and of the column's start, in lower case and followed by `;`.
    pub from: &'static [&'static str],
    pub to: &'static [&'static str],
    /// Whether the value `v` would change.
    pub when: &'static str,
}

const TEXT: &[&str] = &["text", "character"];
const TIMES: &[&str] = &["timestamp", "text", "character"];
const EXACT: &[&str] = &["bigint", "integer", "decimal", "numeric"];
const WHOLE: &[&str] = &[
    "tinyint",
    "smallint",
    "integer",
    "bigint",
    "hugeint",
    "utinyint",
    "usmallint",
    "uinteger",
    "ubigint",
    "uhugeint",
];

pub const LOSSES: &[Loss] = &[
    Loss { from: TIMES, to: &["date"], when: "v::timestamp <> v::timestamp::date" },
    Loss { from: &["timestamp"], to: &["time;", "time ", "time("], when: "v IS NOT NULL" },
    Loss { from: TIMES, to: &["timestamp(0)", "timestamp_s"], when: "v::timestamp <> v::timestamp(0)" },
    Loss { from: TIMES, to: &["timestamp(3)", "timestamp_ms"], when: "v::timestamp <> v::timestamp(3)" },
    // An offset from UTC would be ignored.
    Loss {
        from: TEXT,
        to: &["timestamp;", "timestamp without", "timestamp(6) without"],
        when: "v::timestamp <> v::timestamptz",
    },
    Loss { from: TEXT, to: WHOLE, when: "v::float8 <> floor(v::float8)" },
    Loss { from: &["bigint", "float", "decimal"], to: &["boolean"], when: "v NOT IN (0, 1)" },
    Loss { from: EXACT, to: &["real", "float"], when: "abs(v) > 16777216 AND v::real::float8 <> v::float8" },
    Loss { from: EXACT, to: &["double"], when: "abs(v) > 9007199254740992" },
];

pub const HELP: &str = "round, cut or cast it in the mapping, or widen the table's column";

fn is_among(type_name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| format!("{};", type_name.to_lowercase()).starts_with(start))
}

/// SQL for [`is_among`].
fn is_among_sql(type_name: &str, starts: &[&str]) -> String {
    let each = starts.iter().map(|start| format!("starts_with(lower({type_name}) || ';', '{start}')"));
    format!("({})", each.collect::<Vec<_>>().join(" OR "))
}

/// For a table that keeps its columns. One that was not seen is looked at by the guard.
pub fn guard(publication: &Publication, engine: Engine) -> Option<(String, Action)> {
    let seen = publication.found;
    let mut problems = Vec::new();
    for (name, ty) in publication.columns() {
        let from = quote::type_name(ty, engine);
        let value = match (ty, engine) {
            (Type::List(element), Engine::Duckdb) if !matches!(**element, Type::List(_)) => {
                format!("unnest({})", quote::name(name))
            }
            (Type::List(_), _) => continue,
            _ if ty.is_open() => continue,
            _ => quote::name(name),
        };
        let column = seen.and_then(|table| table.columns.iter().find(|column| same_name(&column.name, name)));
        for loss in LOSSES.iter().filter(|loss| is_among(&from, loss.from)) {
            let applies = match column {
                Some(column) if is_among(&column.stored_as, loss.to) => "true".into(),
                _ if seen.is_some() => continue,
                _ => format!(
                    "EXISTS (SELECT 1 FROM existing WHERE lower(name) = lower({}) AND {})",
                    quote::text(name),
                    is_among_sql("stored_as", loss.to)
                ),
            };
            let before = quote::text(&format!("column `{name}` of `{}` cannot hold `", publication.title()));
            problems.push(format!(
                "SELECT {before} || v::text || {} AS problem\nFROM (SELECT {value} AS v FROM {}) AS result\n\
                 WHERE CASE WHEN {applies} THEN {} END",
                quote::text(&format!("` unchanged\n{HELP}")),
                publication.result,
                loss.when
            ));
        }
    }
    let existing = ExistingTable::query(publication.name, engine);
    let query = format!("WITH existing AS ({existing})\n{}", problems.join("\nUNION ALL\n"));
    let comment = format!("Check that the columns of {} can hold the values", publication.title());
    (!problems.is_empty()).then_some((comment, Action::Guard(query)))
}
