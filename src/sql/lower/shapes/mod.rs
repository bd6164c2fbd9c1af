//! Keeps a shape's meaning: mends it, follows its edges into another CRS, and cuts it at the antimeridian.
//!
//! Each is a routine that takes the shape apart into lists of parts, rings and points, written once for
//! all engines. A quick test lets ordinary shapes pass it by. One macro may be pasted into another,
//! so no two routines give a local the same name.

mod antimeridian;
mod distortion;
mod edges;
mod lists;
mod mend;
mod relate;
mod reproject;
mod routine;

pub use routine::{ListForms, Routine, Routines};

use super::Lowering;
use crate::crs::{Crs, CrsKind};
use crate::ir::ColumnId;
use crate::sql::tree::{Sql, Term, sql};
use crate::types::Type;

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
        match self.geometry(geometry) {
            facts if facts.is_point() => Edges::None,
            facts if facts.is_spherical => Edges::GreatCircles,
            _ => Edges::Straight,
        }
    }

    /// The column with `change` made to its geometry or to each in its list. `None` where that changes nothing.
    pub fn with_each_geometry(
        &mut self,
        id: ColumnId,
        change: impl FnOnce(&mut Self, &Sql) -> Sql,
    ) -> Option<Sql> {
        if *self.ty(id) == Type::Geometry {
            return Some(change(self, &id.into())).filter(|changed| *changed != id.into());
        }
        let routines =
            (*self.ty(id) == lists::shapes() && self.can().has_routines).then(|| self.dialect.routines())?;
        let item = routines.side_by_side("v_listed_shape", &[id.into()]).0.remove(0);
        let changed = Some(change(self, &item)).filter(|changed| *changed != item)?;
        Some(
            sql!("CASE WHEN $id IS NOT NULL THEN $1 END"; self.each("v_listed_shape", [id], |_| changed), id),
        )
    }

    /// Whether a match must first bring the geometry into [`Self::placed`]'s form.
    pub fn needs_placing(&self, geometry: ColumnId) -> bool {
        self.can().has_routines && self.geometry(geometry).needs_placing(self.plan.wraps(self.crs()))
    }

    /// `geometry`, which may be the column `id`, with its longitudes within ±180.
    pub fn wrapped(&mut self, geometry: &Sql, id: Option<ColumnId>) -> Sql {
        let is_placed = |id| {
            self.geometry(id).is_in_range
                || self.geometry(id).is_spherical
                || self.stand_ins.contains_key(&id)
        };
        match self.crs().filter(|_| self.wraps() && !id.is_some_and(is_placed)) {
            Some(crs) => self.placed(geometry, crs, id.map_or(Edges::Straight, |id| self.edges_of(id))),
            None => geometry.clone(),
        }
    }

    fn wraps(&self) -> bool {
        self.can().has_routines && self.plan.wraps(self.crs())
    }

    /// The same places, with edges that are straight in `crs`, and longitudes between -180 and 180.
    pub fn placed(&mut self, geometry: impl Term, crs: &Crs, edges: Edges) -> Sql {
        match edges {
            Edges::GreatCircles => self.transform(geometry, crs, crs, edges),
            _ if crs.kind == CrsKind::LonLat => self.within_longitudes(geometry, 0.0, edges),
            _ => geometry.into(),
        }
    }
}
