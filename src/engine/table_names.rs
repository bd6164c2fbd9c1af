//! Asks the engine which spellings of a table's name mean the same table.

use std::collections::HashMap;
use std::path::Path;

use super::postgres::Tables;
use super::schema_file::SchemaFile;
use super::{Result, Session};
use crate::catalog::TableName;
use crate::types::Engine;

impl Session {
    /// Each name in full, as it is found once the `written` tables exist. With no database, only the
    /// schema file in or above `folder` can say, and only of names without a schema.
    pub(crate) fn full_names(
        &self,
        read: &[TableName],
        written: &[TableName],
        folder: &Path,
    ) -> Result<HashMap<TableName, TableName>> {
        let names = || read.iter().chain(written).cloned();
        if written.is_empty() {
            return Ok(HashMap::new());
        }
        Ok(match (&self.server, &self.duckdb.settings().database) {
            (Some(server), _) if server.engine() == Engine::Postgis => {
                Tables::list(&**server)?.full_names(read, written)
            }
            (Some(server), _) => {
                let in_full = |name: TableName| {
                    let mut full = name.clone();
                    // A missing schema is reported where its table is read or written.
                    server.locate(vec![&mut full]).ok().map(|_| (name, full))
                };
                names().filter_map(in_full).collect()
            }
            (None, Some(_)) => {
                let in_full = |name: TableName| {
                    let parts =
                        self.within_database(&name).0.iter().map(|part| part.to_ascii_lowercase()).collect();
                    (name, TableName(parts))
                };
                names().map(in_full).collect()
            }
            (None, None) => {
                let recorded = SchemaFile::find(folder).map(|path| SchemaFile::read(&path)).transpose()?;
                let in_full = |name: TableName| {
                    let full = recorded.as_ref()?.describe(&name)?.table?;
                    Some((name, TableName(full.0.iter().map(|part| part.to_lowercase()).collect())))
                };
                names().filter(|name| name.0.len() == 1).filter_map(in_full).collect()
            }
        })
    }

    /// A name in the DuckDB database, as schema and table. The database is called after its file.
    pub(super) fn within_database(&self, name: &TableName) -> TableName {
        let file = self.duckdb.settings().database.as_ref().and_then(|path| path.file_name()?.to_str());
        let database = file.and_then(|file| file.split('.').find(|part| !part.is_empty()));
        let is_database =
            |part: &String| database.is_some_and(|database| database.eq_ignore_ascii_case(part));
        TableName(match &name.0[..] {
            [first, schema, table] if is_database(first) => vec![schema.clone(), table.clone()],
            [first, table] if is_database(first) => vec!["main".into(), table.clone()],
            [table] => vec!["main".into(), table.clone()],
            parts => parts.to_vec(),
        })
    }
}
