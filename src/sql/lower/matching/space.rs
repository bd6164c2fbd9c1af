//! How a pair is measured.

use super::super::Lowering;
use super::super::query::{Key, Query, Rows};
use super::super::shapes::Edges;
use super::super::spheroid::unit_of;
use super::Search;
use crate::catalog::Shape;
use crate::crs::CrsKind;
use crate::ir::{ColumnId, Measure, Metric, PairGeometry, Pairing};
use crate::sql::quote;
use crate::types::{Engine, Type};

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
        unit_of(self.metric)
    }

    /// The greatest distance that counts as at most `limit`.
    pub fn inclusive(&self, limit: f64) -> f64 {
        limit + self.grain / 2.0
    }
}

impl Lowering<'_> {
    pub(super) fn enter_space(&mut self, search: &mut Search, pair: &PairGeometry, pairing: &Pairing) {
        let crs = self.mapping.crs.as_ref().map(|crs| crs.kind);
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
        match self.mapping.crs.as_ref().filter(|_| self.needs_placing(geometry)) {
            Some(crs) => {
                self.add_form(rows, geometry, "placed", |this, sql, edges| this.placed(sql, crs, edges))
            }
            None => geometry,
        }
    }

    fn add_degrees(&mut self, rows: &mut Rows, geometry: ColumnId) -> ColumnId {
        self.add_form(rows, geometry, "in_degrees", Self::in_degrees)
    }

    /// Adds a column for another form of `geometry`, whose edges are straight.
    fn add_form(
        &mut self,
        rows: &mut Rows,
        geometry: ColumnId,
        label: &str,
        form: impl FnOnce(&mut Self, &str, Edges) -> String,
    ) -> ColumnId {
        let id = self.helper(label, Type::Geometry);
        let mut query = Query::of(rows, "r");
        query.keep(rows.ids());
        query.add(id, form(self, &query.sql(geometry), self.edges_of(geometry)));
        self.fence(&mut query);
        *rows = self.finish(query, label);
        self.inherit(id, geometry);
        self.spherical.remove(&id);
        self.in_range.insert(id);
        id
    }

    pub(super) fn is_point(&self, geometry: ColumnId) -> bool {
        self.shapes.get(&geometry) == Some(&Shape::Point)
    }

    pub(super) fn has_points(&self, space: Space) -> bool {
        self.is_point(space.row) || self.is_point(space.candidate)
    }

    pub fn number(&self, value: f64) -> String {
        if value.fract() == 0.0 && value < 1e15 {
            value.to_string()
        } else {
            quote::float(value, self.engine)
        }
    }

    /// The distance between the two geometries of `query`, which are not empty.
    pub(super) fn distance(&mut self, query: &Query, space: Space) -> String {
        let (row, candidate) = (query.sql(space.row), query.sql(space.candidate));
        if !space.is_spheroid() {
            let distance = self.plane_distance(&row, &candidate, self.has_points(space));
            self.scaled(distance, space.unit())
        } else if self.is_point(space.row) && self.is_point(space.candidate) {
            self.point_distance(&row, &candidate)
        } else {
            format!("{}({row}, {candidate})", self.ground_distance())
        }
    }

    /// Makes `overlap` readable in a query that has both sides, if anything reads it.
    pub(super) fn define_overlap(&mut self, query: &mut Query, search: &Search) {
        let Some(space) = search.space.filter(|space| search.needed().contains(&space.overlap)) else {
            return;
        };
        let (row, candidate) = (query.sql(space.own.0), query.sql(space.own.1));
        if self.engine == Engine::Trino {
            let unit = quote::float(space.unit(), self.engine);
            return query.define(space.overlap, self.call_helper("overlap", &[&row, &candidate, &unit]));
        }
        let [tidy_row, tidy_candidate] = [(&row, space.own.0), (&candidate, space.own.1)]
            .map(|(sql, id)| if self.shapes.contains_key(&id) { sql.clone() } else { self.tidied(sql, id) });
        let shared = format!("ST_Intersection({tidy_row}, {tidy_candidate})");
        let area = self.measure(Measure::Area, space.metric, &shared);
        let length =
            self.measure(Measure::Length, space.metric, &format!("ST_CollectionExtract({shared}, 2)"));
        let both_polygons = format!("ST_Dimension({row}) = 2 AND ST_Dimension({candidate}) = 2");
        query.define(space.overlap, format!("CASE WHEN {both_polygons} THEN {area} ELSE {length} END"));
    }

    /// Puts the nearer pairs first.
    pub(super) fn by_distance(&mut self, pairs: &Rows, space: Space) -> Rows {
        let mut query = Query::of(pairs, "r");
        query.keep(pairs.ids());
        let rank = self.helper("nearness", Type::Float);
        let grains = format!("{:e}", (1.0 / space.grain).round());
        query.add(rank, format!("floor({} * {grains} + 0.5)", query.sql(space.distance)));
        query.order.insert(0, Key::from(rank));
        self.finish(query, "by_distance")
    }
}
