//! The conversions that an `INSERT` would make without a word, though they change a value. Rounding a
//! number to a column's scale is not among them: that is what the scale is for.

use super::Publication;
use crate::sql::Action;
use crate::sql::tree::{Sql, sql};
use crate::types::{Type, same_name};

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
fn is_stored_among(starts: &[&str]) -> Sql {
    let each = starts.iter().map(|&start| sql!("starts_with(lower(stored_as) || ';', $1)"; Sql::text(start)));
    Sql::join(each, " OR ")
}

/// For a table that keeps its columns. One that was not seen is looked at by the guard. `unnests` is whether
/// the engine can spread a list in a `SELECT`'s items.
pub fn guard(publication: &Publication, unnests: bool) -> Option<(String, Action)> {
    let (seen, dialect) = (publication.found, publication.dialect());
    let mut problems = Vec::new();
    for (name, ty) in publication.columns() {
        let from = dialect.type_name(ty);
        let value = match ty {
            Type::List(element) if unnests && !matches!(**element, Type::List(_)) => {
                sql!("unnest($1)"; Sql::name(name))
            }
            Type::List(_) => continue,
            _ if ty.is_open() => continue,
            _ => Sql::name(name),
        };
        let column = seen.and_then(|table| table.columns.iter().find(|column| same_name(&column.name, name)));
        for loss in LOSSES.iter().filter(|loss| is_among(&from, loss.from)) {
            let applies = match column {
                Some(column) if is_among(&column.stored_as, loss.to) => "true".into(),
                _ if seen.is_some() => continue,
                _ => sql!("EXISTS (SELECT 1 FROM existing WHERE lower(name) = lower($1) AND ($2))";
                    Sql::text(name), is_stored_among(loss.to)),
            };
            let before = Sql::text(format!("column `{name}` of `{}` cannot hold `", publication.title()));
            problems.push(sql!("SELECT $before || v::text || $1 AS problem\nFROM (SELECT $value AS v FROM $2) AS result\n\
                WHERE CASE WHEN $applies THEN $3 END";
                Sql::text(format!("` unchanged\n{HELP}")), Sql::raw(&publication.result), loss.when, before, value, applies));
        }
    }
    let existing = dialect.existing_columns(publication.name).filter(|_| !problems.is_empty())?;
    let query = sql!("WITH existing AS ($1)\n$2"; Sql::raw(existing), Sql::join(problems, "\nUNION ALL\n"));
    Some(publication.guard(&format!("the columns of {} can hold the values", publication.title()), query))
}
