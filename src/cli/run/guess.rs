//! Whether a run will need DuckDB's spatial extension, before any file is looked at. A wrong guess only costs time.

use std::path::Path;

use crate::catalog::{Format, Location};
use crate::project::Project;
use crate::syntax::ast::{ItemKind, Setting};

pub fn is_spatial(project: &Project, locations: &[Location], output: Option<&Path>) -> bool {
    let read = locations.iter().filter_map(|location| match location {
        Location::File(file) => file.format(),
        Location::Table(_) => None,
    });
    let mut items = project.files.iter().flat_map(|(_, file)| &file.items);
    read.chain(output.and_then(Format::of_path)).any(is_for_shapes)
        || items.any(|item| tells_of_shapes(&item.kind))
}

fn is_for_shapes(format: Format) -> bool {
    use Format::*;
    !matches!(format, Csv | Tsv | Xlsx | Json | JsonLines | Xml | Parquet | Duckdb)
}

fn tells_of_shapes(item: &ItemKind) -> bool {
    let is_spatial = |setting: &Setting| ["crs", "geometry", "x"].iter().any(|name| setting.name.is(name));
    match item {
        ItemKind::Crs(_) => true,
        ItemKind::Source(source) => {
            source.settings.iter().any(is_spatial)
                || source.columns.iter().any(|it| it.ty.name.is("geometry"))
        }
        ItemKind::Mapping(mapping) => mapping.settings.iter().any(is_spatial),
        _ => false,
    }
}
