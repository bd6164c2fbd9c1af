//! What is known of the data.

use std::collections::HashMap;

use crate::catalog::{GeometryFacts, Shape};
use crate::crs::{Crs, CrsKind};
use crate::ir::{GeometryColumns, Source};

/// What a look at the rows adds to the sources' descriptions, by the name of the source.
pub type Statistics = HashMap<String, Survey>;

/// What a look at one source's rows found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Survey {
    /// Its shapes are likely to have hundreds of vertices.
    pub(crate) is_detailed: bool,
    /// A match cannot take its shapes as they stand: some are broken, beyond ±180, or of several kinds.
    pub(crate) must_be_copied: bool,
    /// What every shape turned out to be, where the column's type does not say.
    pub(crate) shape: Option<Shape>,
}

/// What holds of all the values of a geometry column.
#[derive(Clone, Copy, Debug, Default)]
pub struct Geometry {
    pub shape: Option<Shape>,
    pub is_detailed: bool,
    /// Its edges are great circles.
    pub is_spherical: bool,
    /// It has no longitude beyond ±180.
    pub is_in_range: bool,
    /// It came from another CRS, and may lie where the working one distorts lengths.
    pub is_reprojected: bool,
}

impl Geometry {
    pub fn of_column(facts: &GeometryFacts) -> Self {
        let is_spherical = facts.geography && !matches!(facts.shape, Some(Shape::Point | Shape::Points));
        Self { is_spherical, ..Self::default() }
    }

    /// The source's `geom`, as it is stored.
    pub fn of_source(source: &Source, survey: Survey) -> Self {
        let facts = geometry_facts(source);
        let is_point =
            matches!(source.geometry.as_ref().map(|it| &it.from), Some(GeometryColumns::Coordinates { .. }));
        let is_angular = source.crs().is_some_and(|crs| crs.is_angular);
        Self {
            shape: if is_point { Some(Shape::Point) } else { facts.and_then(|it| it.shape).or(survey.shape) },
            is_detailed: survey.is_detailed,
            ..facts.filter(|_| is_angular).map(Self::of_column).unwrap_or_default()
        }
    }

    pub fn moved(self, from: Option<&Crs>, to: Option<&Crs>) -> Self {
        let Some((from, to)) = from.zip(to).filter(|(from, to)| !from.is_same_as(to)) else { return self };
        let is_in_range = self.is_in_range || from.kind != CrsKind::LonLat && to.kind == CrsKind::LonLat;
        Self { is_spherical: false, is_reprojected: true, is_in_range, ..self }
    }

    pub fn is_point(self) -> bool {
        self.shape == Some(Shape::Point)
    }

    pub fn may_be_polygons(self) -> bool {
        matches!(self.shape, None | Some(Shape::Polygons))
    }

    /// Whether a match must first straighten its edges, or bring it within ±180 where longitudes wrap.
    pub fn needs_placing(self, wraps: bool) -> bool {
        self.is_spherical || wraps && !self.is_in_range
    }
}

/// Of the column that becomes the source's `geom`, if that is stored as geometry.
pub fn geometry_facts(source: &Source) -> Option<&GeometryFacts> {
    source.geometry_facts(source.geometry_column()?)
}
