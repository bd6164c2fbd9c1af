//! What a target holds already, on the engines whose SQL cannot branch, and the comment by which mapc
//! knows its own tables and columns.

use std::collections::HashMap;

use super::{MARK, Publication};
use crate::catalog::TableName;
use crate::sql::Action;
use crate::sql::tree::{Sql, sql};
use crate::types::same_name;

/// Starts the line of the comment that lists mapc's columns, as JSON. A table may lack it, and then any
/// column may be someone else's.
pub const COLUMNS: &str = "Columns: ";

/// The targets that exist.
pub type Existing = HashMap<TableName, ExistingTable>;

/// A target's columns, indexes and comment.
#[derive(Clone, Debug, Default)]
pub struct ExistingTable {
    pub(crate) comment: String,
    pub(crate) columns: Vec<ExistingColumn>,
    /// The statements that made its indexes.
    pub(crate) indexes: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ExistingColumn {
    pub name: String,
    pub stored_as: String,
    pub default: Option<String>,
}

impl ExistingTable {
    /// From those of [`super::Publishing::existing_columns`].
    pub(crate) fn from_rows(rows: Vec<Vec<Option<String>>>) -> Option<Self> {
        let mut table = None;
        for row in rows {
            let [name, stored_as, default, comment, indexes] = row.try_into().ok()?;
            let table = table.get_or_insert(Self { comment: comment?, columns: Vec::new(), indexes });
            table.columns.push(ExistingColumn { name: name?, stored_as: stored_as?, default });
        }
        table
    }

    pub(crate) fn is_marked(&self) -> bool {
        self.comment.starts_with(MARK)
    }

    /// Its columns that mapc neither made nor is about to write.
    pub(crate) fn added(&self, publication: &Publication) -> Vec<&ExistingColumn> {
        let listed =
            self.comment.lines().find_map(|line| serde_json::from_str(line.strip_prefix(COLUMNS)?).ok());
        let mut own: Vec<String> = listed.unwrap_or_default();
        own.extend(publication.columns().map(|(name, _)| name.clone()));
        self.columns.iter().filter(|column| !own.iter().any(|own| same_name(own, &column.name))).collect()
    }
}

impl Publication<'_> {
    /// The comment for a table that has the result's columns, as a literal.
    pub fn comment(&self, more: &str) -> String {
        let mut comment = format!("{MARK}, which may replace its rows and columns.{more}");
        if self.delivery.columns.is_some() {
            let names: serde_json::Value = self.columns().map(|(name, _)| name.as_str()).collect();
            comment += &format!("\n{COLUMNS}{names}");
        }
        self.dialect().print(&Sql::text(comment))
    }

    /// For a table that is about to be made afresh. `columns` is the query for those that it has.
    pub fn refuse_added_columns(&self, columns: &str, help: &str) -> (String, Action) {
        let written = match &self.delivery.columns {
            Some(columns) => Sql::list(columns.iter().map(|(name, _)| sql!("lower($1)"; Sql::text(name)))),
            None => sql!("SELECT lower(column_name) FROM (DESCRIBE $1)"; Sql::raw(&self.result)),
        };
        let [before, after] = [
            format!("`{}` would lose its column `", self.title()),
            format!("`, which mapc has no record of making\n{help}"),
        ]
        .map(Sql::text);
        let query = sql!("SELECT $before || name || $after AS problem\nFROM ($1) AS existing\nWHERE lower(name) NOT IN ($written)\n  \
             AND strpos(lower(coalesce(regexp_extract(remark, $2), '')), '\"' || lower(name) || '\"') = 0";
             Sql::raw(columns), Sql::text(format!("{COLUMNS}.*")), before, after, written);
        self.guard(&format!("{} has no columns to lose", self.title()), query)
    }
}
