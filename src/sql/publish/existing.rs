//! What a target holds already, on the engines whose SQL cannot branch, and the comment by which mapc
//! knows its own tables and columns.

use std::collections::HashMap;

use super::{MARK, Publication, duckdb, trino};
use crate::catalog::TableName;
use crate::sql::{Action, quote};
use crate::types::{Engine, same_name};

/// Starts the line of the comment that lists mapc's columns, as JSON. A table may lack it, and then any
/// column may be someone else's.
pub const COLUMNS: &str = "Columns: ";

/// The targets that exist.
pub type Existing = HashMap<TableName, ExistingTable>;

#[derive(Clone, Debug, Default)]
pub struct ExistingTable {
    pub comment: String,
    pub columns: Vec<ExistingColumn>,
    /// The statements that made its indexes.
    pub indexes: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ExistingColumn {
    pub name: String,
    pub stored_as: String,
    pub default: Option<String>,
}

impl ExistingTable {
    /// A query for each column's `name`, `stored_as` and `fallback`, with the table's `remark` and `indexes`.
    pub fn query(table: &TableName, engine: Engine) -> String {
        if engine == Engine::Trino { trino::columns_of(table) } else { duckdb::columns_of(table) }
    }

    pub fn from_rows(rows: Vec<Vec<Option<String>>>) -> Option<Self> {
        let mut table = None;
        for row in rows {
            let [name, stored_as, default, comment, indexes] = row.try_into().ok()?;
            let table = table.get_or_insert(Self { comment: comment?, columns: Vec::new(), indexes });
            table.columns.push(ExistingColumn { name: name?, stored_as: stored_as?, default });
        }
        table
    }

    pub fn is_marked(&self) -> bool {
        self.comment.starts_with(MARK)
    }

    /// Its columns that mapc neither made nor is about to write.
    pub(super) fn added(&self, publication: &Publication) -> Vec<&ExistingColumn> {
        let listed =
            self.comment.lines().find_map(|line| serde_json::from_str(line.strip_prefix(COLUMNS)?).ok());
        let mut own: Vec<String> = listed.unwrap_or_default();
        own.extend(publication.columns().map(|(name, _)| name.clone()));
        self.columns.iter().filter(|column| !own.iter().any(|own| same_name(own, &column.name))).collect()
    }
}

impl Publication<'_> {
    /// The comment for a table that has the result's columns, as a literal.
    pub(super) fn comment(&self, more: &str) -> String {
        let mut comment = format!("{MARK}, which may replace its rows and columns.{more}");
        if self.delivery.columns.is_some() {
            let names: serde_json::Value = self.columns().map(|(name, _)| name.as_str()).collect();
            comment += &format!("\n{COLUMNS}{names}");
        }
        quote::text(&comment)
    }

    /// For a table that is about to be made afresh. `columns` is [`ExistingTable::query`].
    pub(super) fn refuse_added_columns(&self, columns: &str, help: &str) -> (String, Action) {
        let written = match &self.delivery.columns {
            Some(columns) => {
                let names = columns.iter().map(|(name, _)| format!("lower({})", quote::text(name)));
                names.collect::<Vec<_>>().join(", ")
            }
            None => format!("SELECT lower(column_name) FROM (DESCRIBE {})", self.result),
        };
        let [before, after] = [
            format!("`{}` would lose its column `", self.title()),
            format!("`, which mapc has no record of making\n{help}"),
        ]
        .map(|words| quote::text(&words));
        let guard = format!(
            "SELECT {before} || name || {after} AS problem\nFROM ({columns}) AS existing\nWHERE lower(name) NOT IN ({written})\n  \
             AND strpos(lower(coalesce(regexp_extract(remark, '{COLUMNS}.*'), '')), '\"' || lower(name) || '\"') = 0"
        );
        (format!("Check that {} has no columns to lose", self.title()), Action::Guard(guard))
    }
}
