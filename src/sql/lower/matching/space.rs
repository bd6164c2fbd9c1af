//! How a pair is measured.

use super::Search;
use crate::crs::CrsKind;
use crate::ir::{ColumnId, Measure, Metric, PairGeometry, Pairing};
use crate::plan::Geometry;
use crate::sql::lower::{Edges, Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

#[derive(Clone, Copy)]
pub struct Space {
    pub metric: Metric,
    /// The geometries to search and measure: in degrees on the spheroid, else the pair's own.
    pub row: ColumnId,
    pub candidate: ColumnId,
    /// The geometries in the working CRS, with straight edges and within ±180°.
    pub own: (ColumnId, ColumnId),
    /// The geometries as the mapping has them.
    pub given: (ColumnId, ColumnId),
    pub distance: ColumnId,
    pub overlap: ColumnId,
    /// Distances that round to the same multiple of this are equal. Without it, the last bit of each
    /// engine's arithmetic would decide ties, and whether a limit is met.
    pub grain: f64,
}

impl Space {
    pub fn is_spheroid(&self) -> bool {
        self.metric == Metric::Spheroid
    }

    pub fn unit(&self) -> f64 {
        self.metric.unit()
    }

    /// The greatest distance that counts as at most `limit`.
    pub fn inclusive(&self, limit: f64) -> f64 {
        limit + self.grain / 2.0
    }
}

impl Lowering<'_> {
    pub(super) fn enter_space(&mut self, search: &mut Search, pair: &PairGeometry, pairing: &Pairing) {
        let crs = self.crs().map(|crs| crs.kind);
        let is_in_degrees = pair.metric != Metric::Spheroid && crs == Some(CrsKind::LonLat);
        let row = self.add_placed(&mut search.rows, pair.row);
        let candidate = self.add_placed(&mut search.candidates, pair.candidate);
        let mut space = Space {
            metric: pair.metric,
            row,
            candidate,
            own: (row, candidate),
            given: (pair.row, pair.candidate),
            distance: pair.distance,
            overlap: pair.overlap,
            grain: if is_in_degrees { 1e-11 } else { 1e-6 },
        };
        if space.is_spheroid() && crs != Some(CrsKind::LonLat) && !matches!(pairing, Pairing::Spatial { .. })
        {
            space.row = self.add_degrees(&mut search.rows, row);
            space.candidate = self.add_degrees(&mut search.candidates, candidate);
        }
        search.space = Some(space);
    }

    fn add_placed(&mut self, rows: &mut Rows, geometry: ColumnId) -> ColumnId {
        match self.crs().filter(|_| self.needs_placing(geometry)) {
            Some(crs) => {
                self.add_form(rows, geometry, "placed", |this, sql, edges| this.placed(sql, crs, edges))
            }
            None => geometry,
        }
    }

    fn add_degrees(&mut self, rows: &mut Rows, geometry: ColumnId) -> ColumnId {
        self.add_form(rows, geometry, "in_degrees", |this, sql, edges| this.in_degrees(sql, edges))
    }

    /// Adds a column for another form of `geometry`, whose edges are straight.
    fn add_form(
        &mut self,
        rows: &mut Rows,
        geometry: ColumnId,
        label: &str,
        form: impl FnOnce(&mut Self, &Sql, Edges) -> Sql,
    ) -> ColumnId {
        let (mut query, id) = (Query::all(rows), self.helper(label, Type::Geometry));
        query.add(id, form(self, &geometry.into(), self.edges_of(geometry)));
        *rows = self.fenced(query, label);
        *self.geometry_mut(id) =
            Geometry { is_spherical: false, is_in_range: true, ..self.geometry(geometry) };
        id
    }

    pub fn is_point(&self, geometry: ColumnId) -> bool {
        self.geometry(geometry).is_point()
    }

    pub fn has_points(&self, space: Space) -> bool {
        self.is_point(space.row) || self.is_point(space.candidate)
    }

    /// The distance between the two geometries, which are not empty.
    pub fn distance(&mut self, space: Space) -> Sql {
        let Space { row, candidate, .. } = space;
        if !space.is_spheroid() {
            self.scaled(self.plane_distance(row, candidate, self.has_points(space)), space.unit())
        } else if self.is_point(row) && self.is_point(candidate) {
            self.point_distance(row, candidate)
        } else {
            sql!("$1($row, $candidate)"; self.ground_distance(), row, candidate)
        }
    }

    /// Makes `overlap` readable in a query that has both sides, if anything reads it.
    pub fn define_overlap(&mut self, query: &mut Query, search: &Search) {
        let Some(space) = search.space.filter(|space| search.needed().contains(&space.overlap)) else {
            return;
        };
        let (row, candidate) = space.own;
        if !self.can().has_routines {
            return query.define(
                space.overlap,
                sql!("@overlap($row, $candidate, $1)"; Sql::float(space.unit()), row, candidate),
            );
        }
        let tidy = [row, candidate]
            .map(|id| if self.geometry(id).shape.is_some() { id.into() } else { self.tidied(id, id) });
        let shared = sql!("ST_Intersection($1)"; Sql::list(&tidy));
        let area = self.measure(Measure::Area, space.metric, &shared);
        let length =
            self.measure(Measure::Length, space.metric, &sql!("ST_CollectionExtract($shared, 2)"; shared));
        let overlap = sql!("CASE WHEN ST_Dimension($row) = 2 AND ST_Dimension($candidate) = 2 THEN $area ELSE $length END";
            row, candidate, area, length);
        query.define(space.overlap, overlap);
    }

    /// Puts the nearer pairs first.
    pub fn by_distance(&mut self, pairs: &Rows, space: Space) -> Rows {
        let (mut query, rank) = (Query::all(pairs), self.helper("nearness", Type::Float));
        query
            .add(rank, sql!("floor($1 * $2 + 0.5)"; space.distance, Sql::float((1.0 / space.grain).round())));
        query.order.insert(0, rank.into());
        self.finish(query, "by_distance")
    }
}
