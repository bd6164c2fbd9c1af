//! Reading files, and DuckDB's tables.

mod convert;
mod file;
mod guards;

pub use crate::sql::read::convert::HAS_ZONE;
pub use file::{attach, gdal_call, parquet_call, parsed_by_reader, path_literal, scan, stand_in};
pub use guards::JUST_DESCRIBED;

use crate::catalog::{FilePart, Reader};
use crate::ir::Source;
use crate::sql::read::{spelling, stored, wanted_type};
use crate::sql::tree::{Sql, sql};

type Scan = crate::sql::read::Scan<String>;

/// The place of a row as its reader knows it. Counting rows as they come keeps DuckDB to one core.
pub fn stored_row_number(source: &Source, alias: &'static str) -> Option<Sql> {
    let facts = source.description.as_ref()?.file.as_ref()?;
    let [FilePart { reader: Reader::Parquet { partitions }, paths, .. }] = &facts.parts[..] else {
        return None;
    };
    let is_one_file = facts.pattern.is_none() && paths.len() == 1 && partitions.is_empty();
    (is_one_file && stored(source, "file_row_number").is_none())
        .then(|| sql!("$alias.file_row_number + 1"; alias))
}
