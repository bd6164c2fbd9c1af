//! Keeps a shape's meaning: mends it, follows its edges into another CRS, and cuts it at the antimeridian.
//!
//! Each is a routine that takes the shape apart into lists of parts, rings and points, written once for
//! DuckDB and PostGIS. A quick test lets ordinary shapes pass it by. DuckDB pastes one macro into another,
//! so no two routines give a local the same name.

mod antimeridian;
mod distortion;
mod edges;
mod lists;
mod mend;
mod relate;
mod reproject;

use super::Lowering;
use crate::catalog::Shape;
use crate::crs::{Crs, CrsKind};
use crate::ir::ColumnId;
use crate::types::{Engine, Type};

/// What runs between a shape's vertices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edges {
    /// It is a single point.
    None,
    /// Lines that are straight in its CRS.
    Straight,
    GreatCircles,
}

impl Lowering<'_> {
    pub fn edges_of(&self, geometry: ColumnId) -> Edges {
        match self.shapes.get(&geometry) {
            Some(Shape::Point) => Edges::None,
            _ if self.spherical.contains(&geometry) => Edges::GreatCircles,
            _ => Edges::Straight,
        }
    }

    /// `value`, of type `ty`, with `change` made to its geometry or to each in its list. `None` for other types.
    pub fn with_each_geometry(
        &mut self,
        value: &str,
        ty: &Type,
        change: impl FnOnce(&mut Self, &str) -> String,
    ) -> Option<String> {
        if *ty != lists::shapes() {
            return (*ty == Type::Geometry).then(|| change(self, value));
        }
        let item = self.item_of("v_listed_shape");
        let changed = Some(change(self, &item)).filter(|changed| *changed != item)?;
        Some(format!(
            "CASE WHEN {value} IS NOT NULL THEN {} END",
            self.each("v_listed_shape", [value], |_| changed)
        ))
    }

    /// Gives `copy` all that is known of the geometry in `original`.
    pub fn inherit(&mut self, copy: ColumnId, original: ColumnId) {
        if let Some(&shape) = self.shapes.get(&original) {
            self.shapes.insert(copy, shape);
        }
        for set in [&mut self.detailed, &mut self.spherical, &mut self.in_range, &mut self.reprojected] {
            if set.contains(&original) {
                set.insert(copy);
            }
        }
    }

    /// Whether a match must first bring the geometry into [`Self::placed`]'s form.
    pub fn needs_placing(&self, geometry: ColumnId) -> bool {
        let may_wrap = self.wraps() && !self.in_range.contains(&geometry);
        self.engine != Engine::Trino && (may_wrap || self.spherical.contains(&geometry))
    }

    /// Whether the mapping's longitudes go round. In the plane they do not, so data that runs on past the
    /// antimeridian stays as it is.
    pub fn wraps(&self) -> bool {
        let is_lon_lat = self.mapping.crs.as_ref().is_some_and(|crs| crs.kind == CrsKind::LonLat);
        is_lon_lat && !self.liveness.is_planar() && self.engine != Engine::Trino
    }

    /// The same places, with edges that are straight in `crs`, and longitudes between -180 and 180.
    pub fn placed(&mut self, geometry: &str, crs: &Crs, edges: Edges) -> String {
        match edges {
            Edges::GreatCircles => self.transform(geometry, crs, crs, edges),
            _ if crs.kind == CrsKind::LonLat => self.within_longitudes(geometry, 0.0, edges),
            _ => geometry.to_owned(),
        }
    }
}
