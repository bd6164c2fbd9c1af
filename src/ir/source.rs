//! Sources, with their declarations and descriptions merged.

use crate::catalog::{Description, Location};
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
