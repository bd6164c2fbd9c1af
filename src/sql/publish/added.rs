//! Keeps the values in columns that someone added to mapc's table, when its rows are replaced.
//!
//! An old row and a new one are the same row if their keys are equal or, with no key, all of mapc's
//! columns. The functions take SQL, so that PL/pgSQL can pass them its placeholders.

use crate::sql::tree::{Sql, sql};

/// A default that holds one of these outside quotes, as `now()` does, gives each run's rows values of their own.
pub const COMPUTED_DEFAULTS: [&str; 4] = ["()", "nextval", "current_", "localtime"];

/// Stands for the identity where the two have no column in common, and so no row.
pub const NO_IDENTITY: &str = "random()";

/// The new rows, `fresh`, beside the old ones, `held`.
pub fn pairs(result: &str, table: &str, identity: &str) -> Sql {
    let numbered = |rows: &str| {
        sql!("(SELECT *, row_number() OVER (PARTITION BY _mapc_row ORDER BY _mapc_place) AS _mapc_twin\n  \
            FROM (SELECT *, md5(ROW($1)::text) AS _mapc_row, row_number() OVER () AS _mapc_place FROM $2) AS hashed)";
            Sql::raw(identity), Sql::raw(rows))
    };
    sql!("$1 AS fresh\nFULL JOIN $2 AS held USING (_mapc_row, _mapc_twin)"; numbered(result), numbered(table))
}

/// Whether someone gave the old row a value in a column, which is given by its name, type and default.
pub fn is_filled(column: [&str; 3]) -> Sql {
    Sql::from("held.$1::text IS DISTINCT FROM CAST($3 AS $2)::text").fill(&column.map(Sql::raw))
}

/// A query for the old rows that `is_filled` picks, and that no new row would take the values of.
pub fn orphans(pairs: &Sql, is_filled: Sql) -> Sql {
    sql!("SELECT 1 FROM $pairs\nWHERE fresh._mapc_place IS NULL AND ($is_filled)"; pairs, is_filled)
}

/// An added column, as an item of [`merged`].
pub fn kept(column: [&str; 3]) -> Sql {
    Sql::from("CASE WHEN held._mapc_place IS NULL THEN CAST($3 AS $2) ELSE held.$1 END AS $1")
        .fill(&column.map(Sql::raw))
}

pub fn merged(pairs: &Sql, items: Sql) -> Sql {
    sql!("SELECT $items\nFROM $pairs\nWHERE fresh._mapc_place IS NOT NULL ORDER BY fresh._mapc_place"; items, pairs)
}

/// What follows the table's name in the refusal, and its help.
pub fn refusal(columns: &str) -> (String, &'static str) {
    (
        format!(
            "would lose values in {columns}, which mapc has no record of making, as their rows have changed or gone"
        ),
        "with `key=` a changed row keeps them; with `mode=replace` they may go; or drop the column from the table",
    )
}
