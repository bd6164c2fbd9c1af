//! Rows reach Trino as `INSERT` statements, each holding many rows in one JSON literal.

use super::Trino;
use crate::sql::tree::{Sql, Syntax, sql};
use crate::sql::{Staging, quote};
use crate::types::Type;

/// Trino refuses statements of over a million characters, unless it is set up otherwise.
const LONGEST_STATEMENT: usize = 990_000;

/// A DuckDB query for one column, `line`: each row as a JSON array of texts.
pub fn rows_to_stage(staging: &Staging) -> String {
    let fields = staging.columns.iter().enumerate().map(|(index, (_, ty))| spell(&format!("c{index}"), ty));
    format!(
        "SELECT to_json([{}])::text AS line FROM {}",
        fields.collect::<Vec<_>>().join(", "),
        quote::numbered(&staging.query, staging.columns.len())
    )
}

fn spell(value: &str, ty: &Type) -> String {
    match ty {
        Type::Geometry => format!("to_base64(ST_AsWKB({value}))"),
        Type::Float => {
            format!("CASE WHEN isnan({value}) THEN 'NaN' ELSE replace({value}::text, 'inf', 'Infinity') END")
        }
        Type::List(element) => {
            format!("to_json(list_transform({value}, lambda e: {}))::text", spell("e", element))
        }
        _ => format!("{value}::text"),
    }
}

/// Trino SQL for the value that [`spell`] gave as `text`.
fn parse(text: Sql, ty: &Type) -> Sql {
    match ty {
        Type::Geometry => sql!("from_base64($text)"; text),
        Type::List(element) => {
            sql!("transform(json_parse($text)::text[], e -> $1)"; parse("e".into(), element), text)
        }
        _ => text.cast(ty),
    }
}

/// Gathers the lines of [`rows_to_stage`] into statements.
pub struct Inserts {
    head: String,
    statements: Vec<String>,
    rows: String,
}

const TAIL: &str = "]') AS array(array(varchar)))) AS staged(r)";

impl Inserts {
    pub fn new(staging: &Staging) -> Self {
        let values = (1_usize..).zip(&staging.columns).map(|(at, (_, ty))| parse(sql!("r[$at]"; at), ty));
        let select = Trino.print(&Sql::list(values));
        let head = format!("INSERT INTO {}\nSELECT {select}\nFROM UNNEST(CAST(json_parse('[", staging.table);
        Self { head, statements: Vec::new(), rows: String::new() }
    }

    /// Says whether the row is short enough for a statement.
    pub fn push(&mut self, line: &str) -> bool {
        let (row, room) = (quote::inside_text(line), LONGEST_STATEMENT.saturating_sub(self.head.len()));
        if self.rows.len() + row.len() > room {
            self.close();
        }
        if !self.rows.is_empty() {
            self.rows += ",\n";
        }
        self.rows += &row;
        row.len() <= room
    }

    fn close(&mut self) {
        if !self.rows.is_empty() {
            self.statements.push(format!("{}{}{TAIL}", self.head, std::mem::take(&mut self.rows)));
        }
    }

    pub fn finish(mut self) -> Vec<String> {
        self.close();
        self.statements
    }
}
