//! Sources, with their declarations and descriptions merged.

use crate::catalog::{Description, GeometryFacts, Location, Reader};
use crate::crs::Crs;
use crate::text::Span;
use crate::types::Type;

#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub span: Span,
    pub location: Location,
    /// `None` where it could not be seen.
    pub description: Option<Description>,
    /// The known columns, under their stored names and with their declared types, less those that
    /// become `geom`.
    pub columns: Vec<(String, Type)>,
    pub geometry: Option<SourceGeometry>,
    /// `key=`, else the primary key; empty for the order of reading.
    pub key: Vec<String>,
}

impl Source {
    /// The CRS that its geometry is stored in.
    pub fn crs(&self) -> Option<&Crs> {
        self.geometry.as_ref()?.crs.as_ref()
    }

    /// Exact for a file, and an estimate for a table.
    pub fn rows(&self) -> Option<u64> {
        self.description.as_ref()?.rows
    }

    /// Whether some of its columns can be read without the others.
    pub fn is_columnar(&self) -> bool {
        let files = self.description.iter().flat_map(|description| &description.file);
        files.flat_map(|file| &file.parts).all(|part| matches!(part.reader, Reader::Parquet { .. }))
    }

    pub fn type_of(&self, column: &str) -> Type {
        self.columns.iter().find(|(name, _)| name == column).map_or(Type::Unknown, |(_, ty)| ty.clone())
    }

    /// The column that becomes `geom`, if that is one column.
    pub fn geometry_column(&self) -> Option<&str> {
        let GeometryColumns::One(name) = &self.geometry.as_ref()?.from else { return None };
        Some(name)
    }

    pub fn geometry_facts(&self, column: &str) -> Option<&GeometryFacts> {
        self.description.as_ref()?.columns.iter().find(|it| it.name == column)?.geometry.as_ref()
    }
}

#[derive(Clone, Debug)]
pub struct SourceGeometry {
    pub from: GeometryColumns,
    /// `crs=`, else the data's own. `None` only where it is not visible, or nothing needs it.
    pub crs: Option<Crs>,
}

#[derive(Clone, Debug)]
pub enum GeometryColumns {
    /// Geometry, WKT, WKB or GeoJSON.
    One(String),
    Coordinates {
        x: String,
        y: String,
    },
}
