//! Takes geometry from one CRS to another.

use super::super::Lowering;
use super::super::routine::Routine;
use super::super::spheroid::LONGEST_DEGREE;
use super::Edges;
use super::lists::shapes;
use crate::crs::{Crs, CrsKind};
use crate::sql::quote;
use crate::types::Engine;
use crate::types::Type::{Bool, Float, Geometry};

/// The most metres by which a straight edge may stray from its course, and a great circle from its own.
const STRAIGHT_TOLERANCE: f64 = 0.5;
const SPHERICAL_TOLERANCE: f64 = 0.1;

/// An edge that spans `s` metres on both maps strays by less than s² over this.
const LEAST_RADIUS: f64 = 12_500_000.0;

/// One step from a CRS to another, between which edges are followed.
pub struct Leg {
    pub from: Crs,
    pub to: Crs,
    pub edges: Edges,
    /// In metres.
    pub tolerance: f64,
    /// Tells its routines from those of other legs.
    tag: String,
}

impl Leg {
    pub fn routine(&self, name: &str) -> String {
        format!("{name}_{}", self.tag)
    }

    /// The most metres in a unit of each CRS.
    pub fn units(&self) -> [f64; 2] {
        [&self.from, &self.to].map(|crs| match crs.kind {
            CrsKind::Projected { metres_per_unit } => metres_per_unit,
            _ if crs.is_angular => LONGEST_DEGREE,
            _ => 1.0,
        })
    }

    /// No shorter edge can stray, in metres.
    pub fn shortest(&self) -> f64 {
        (self.tolerance * LEAST_RADIUS).sqrt().round()
    }
}

impl Lowering<'_> {
    /// The same places in `to`, with straight edges; axes are x, y. On PostGIS the result has its SRID, or 0.
    pub fn transform(&mut self, geometry: &str, from: &Crs, to: &Crs, edges: Edges) -> String {
        if edges == Edges::None || from.is_same_as(to) && edges == Edges::Straight {
            return self.project(geometry, from, to);
        }
        let tolerance = if edges == Edges::GreatCircles { SPHERICAL_TOLERANCE } else { STRAIGHT_TOLERANCE };
        let whole = self.leg(from, to, edges, tolerance);
        let careful = match to.kind {
            CrsKind::Projected { .. } => self.carried("v_shape", &whole, None),
            CrsKind::LonLat => self.carried("v_shape", &whole, Some(0.0)),
            // A map of the world has an edge of its own, and shapes are cut there in longitude and latitude.
            CrsKind::Distorted if from.kind == CrsKind::LonLat && edges == Edges::Straight => {
                let cut = self.within_longitudes("v_shape", to.central_meridian, edges);
                self.carried(&cut, &whole, None)
            }
            CrsKind::Distorted => {
                let first = self.leg(from, &Crs::wgs84(), edges, tolerance / 2.0);
                let second = self.leg(&Crs::wgs84(), to, Edges::Straight, tolerance / 2.0);
                let cut = self.carried("v_shape", &first, Some(to.central_meridian));
                self.carried(&cut, &second, None)
            }
        };
        let [before, after] = whole.units().map(|unit| whole.shortest() / unit);
        let is_fine = self.is_fine();
        let kept = self.define(Routine {
            name: "unless_bent",
            parameters: &[("v_projected", Geometry), ("v_was_fine", Bool), ("v_most_units", Float)],
            shortcut: None,
            locals: vec![("v_moved", Geometry, "v_projected".into())],
            returns: Geometry,
            result: format!("CASE WHEN v_was_fine AND {is_fine}(v_moved, v_most_units) THEN v_moved END"),
        });
        // Inside a lambda, DuckDB would set PROJ up anew for each batch of rows.
        let (moved, careful) = (self.vertices_moved("v_shape", &whole), self.with_srid(&careful, to));
        let routine = self.define(Routine {
            name: &whole.routine("reprojected"),
            parameters: &[("v_shape", Geometry)],
            shortcut: None,
            locals: Vec::new(),
            returns: Geometry,
            result: format!(
                "coalesce({kept}({moved},\n    {is_fine}(v_shape, {before}), {after}), {careful})"
            ),
        });
        format!("{routine}({geometry})")
    }

    /// A routine for whether no edge of a shape spans more than so many units.
    fn is_fine(&mut self) -> String {
        let has_long_edge = self.has_long_edge("v_sized", "v_units");
        self.define(Routine {
            name: "is_fine",
            parameters: &[("v_any", Geometry), ("v_units", Float)],
            shortcut: None,
            locals: vec![("v_sized", Geometry, "v_any".into())],
            returns: Bool,
            result: format!("CASE WHEN ST_Length(v_sized) + ST_Perimeter(v_sized) <= v_units THEN true ELSE NOT {has_long_edge} END"),
        })
    }

    fn leg(&mut self, from: &Crs, to: &Crs, edges: Edges, tolerance: f64) -> Leg {
        let tag = format!("{}_{}mm", self.pair_number(from, to), (tolerance * 1000.0).round());
        Leg { from: from.clone(), to: to.clone(), edges, tolerance, tag }
    }

    pub(super) fn pair_number(&mut self, from: &Crs, to: &Crs) -> usize {
        let known = self.crs_pairs.iter().position(|(a, b)| a == from && b == to);
        1 + known.unwrap_or_else(|| {
            self.crs_pairs.push((from.clone(), to.clone()));
            self.crs_pairs.len() - 1
        })
    }

    /// Follows each line and ring of `geometry`. In longitude and latitude, the map has a `centre`.
    fn carried(&mut self, geometry: &str, leg: &Leg, centre: Option<f64>) -> String {
        let followed = self.followed(leg);
        let lines =
            self.each("v_own_line", [&self.lines_of("v_part")], |[line]| format!("{followed}({line})"));
        let point = self.vertices_moved("v_part", leg);
        let (line, polygon) = match centre {
            None => ("ARRAY[v_lines[1]]".to_owned(), format!("ARRAY[{}]", self.right_side_out(leg))),
            Some(_) => (
                format!("{}(v_lines[1], v_centre)", self.line_on_globe()),
                format!("{}(v_lines, v_centre)", self.polygon_on_globe()),
            ),
        };
        let name = leg.routine(if centre.is_some() { "on_globe" } else { "on_plane" });
        let part = self.define(Routine {
            name: &format!("part_{name}"),
            parameters: &[("v_part", Geometry), ("v_centre", Float)],
            shortcut: Some((
                "ST_IsEmpty(v_part) OR ST_Dimension(v_part) = 0".into(),
                format!("ARRAY[{point}]"),
            )),
            locals: vec![("v_lines", shapes(), lines)],
            returns: shapes(),
            result: format!("CASE WHEN ST_Dimension(v_part) = 1 THEN {line} ELSE {polygon} END"),
        });
        let centre = quote::float(centre.unwrap_or(0.0), self.engine);
        let parts = self.each_flat("v_own_part", [&self.parts_of("v_whole")], |[own]| {
            format!("{part}({own}, v_whole_centre)")
        });
        let assembled = self.assembled(&parts, "v_whole");
        let result = format!("{}({assembled})", self.rejoined());
        let routine = self.define(Routine {
            name: &name,
            parameters: &[("v_given_whole", Geometry), ("v_whole_centre", Float)],
            shortcut: None,
            locals: vec![("v_whole", Geometry, "v_given_whole".into())],
            returns: Geometry,
            result,
        });
        format!("{routine}({geometry}, {centre})")
    }

    /// The polygon of the rings `v_lines`, which were those of `v_part`. One that holds the far side of the
    /// Earth comes out as all that it does not hold.
    fn right_side_out(&mut self, leg: &Leg) -> String {
        let polygon = self.polygon_of("v_lines");
        let is_of_world = !matches!(leg.from.kind, CrsKind::Projected { .. });
        if !is_of_world || leg.edges != Edges::Straight || !matches!(leg.to.kind, CrsKind::Projected { .. }) {
            return polygon;
        }
        let inner = self.project("ST_PointOnSurface(v_flat)", &leg.from, &leg.to);
        let refusal = self.out_of_reach("v_flat", leg);
        let routine = self.define(Routine {
            name: &leg.routine("right_side_out"),
            parameters: &[("v_flat", Geometry), ("v_drawing", Geometry)],
            shortcut: None,
            locals: vec![("v_drawn", Geometry, "v_drawing".into())],
            returns: Geometry,
            result: format!(
                "CASE WHEN NOT ST_IsValid(v_flat) THEN v_drawn\n    \
                 WHEN ST_Distance({inner}, v_drawn) > 1 THEN {refusal}::geometry ELSE v_drawn END"
            ),
        });
        format!("{routine}(v_part, {polygon})")
    }

    /// Stops the run at a vertex that has no place in the leg's second CRS.
    pub(super) fn vertices_moved(&mut self, geometry: &str, leg: &Leg) -> String {
        let moved = self.project(geometry, &leg.from, &leg.to);
        // DuckDB answers with infinities where PostGIS fails.
        let (is_possible, refusal) =
            (self.is_possible("v_arrived", &leg.to, true), self.out_of_reach("v_sent", leg));
        let routine = self.define(Routine {
            name: &leg.routine("arrived"),
            parameters: &[("v_sent", Geometry), ("v_arriving", Geometry)],
            shortcut: None,
            locals: vec![("v_arrived", Geometry, "v_arriving".into())],
            returns: Geometry,
            result: format!("CASE WHEN NOT {is_possible} THEN {refusal}::geometry ELSE v_arrived END"),
        });
        format!("{routine}({geometry}, {moved})")
    }

    /// SQL that stops the run, since the leg's second CRS tears `shape` apart or has no place for it.
    pub(super) fn out_of_reach(&mut self, shape: &str, leg: &Leg) -> String {
        let near = |axis: &str| format!("round(ST_{axis}Min({shape})::decimal(18, 2), 2)");
        let end = quote::text(&format!(
            ") in {} reaches where {} does not: leave it out in an earlier mapping, or work in EPSG:4326",
            leg.from.name(),
            leg.to.name()
        ));
        let message = format!("concat('a shape near (', {}, ', ', {}, {end})", near("X"), near("Y"));
        self.call_helper("fail", &[&message])
    }

    fn with_srid(&self, geometry: &str, crs: &Crs) -> String {
        match self.engine {
            Engine::Postgis => format!("ST_SetSRID({geometry}, {})", crs.srid().unwrap_or(0)),
            _ => geometry.to_owned(),
        }
    }

    /// Moves each vertex, by the run's one datum shift for the two CRSs.
    pub fn project(&mut self, geometry: &str, from: &Crs, to: &Crs) -> String {
        if from.is_same_as(to) {
            return self.with_srid(geometry, to);
        }
        let number = self.pair_number(from, to);
        let shift =
            self.options.shifts.iter().find(|it| [(from, to), (to, from)].contains(&(&it.from, &it.to)));
        let pinned = shift
            .and_then(|it| it.pinned.as_ref().map(|[a, b]| if it.from == *from { [a, b] } else { [b, a] }));
        let [source, target] = pinned.unwrap_or([&from.definition, &to.definition]).map(|it| quote::text(it));
        if self.engine == Engine::Duckdb {
            return format!("ST_Transform({geometry}, {source}, {target}, true)");
        }
        let by_text = |geometry: &str| {
            self.with_srid(&format!("ST_Transform({geometry}, {source}::text, {target}::text)"), to)
        };
        let srid =
            |crs: &Crs| crs.srid().filter(|srid| crs.is_common() || self.options.rare_srids.contains(srid));
        let Some((own, other)) = srid(from).zip(srid(to)) else { return by_text(geometry) };
        let by_srid = |geometry: &str| format!("ST_Transform(ST_SetSRID({geometry}, {own}), {other})");
        let Some(shift) = shift.filter(|_| pinned.is_some()) else {
            return if from.is_code() && to.is_code() { by_srid(geometry) } else { by_text(geometry) };
        };
        // PostGIS reads text anew for each row, so it keeps its own shift where that is the same one.
        let probes: Vec<_> = shift.probes.iter().map(|(x, y)| format!("{x:.4} {y:.4}")).collect();
        let probes = format!("ST_Transform('SRID=4326;MULTIPOINT({})'::geometry, {own})", probes.join(", "));
        let millimetre = if to.is_angular { "1e-8" } else { "1e-3" };
        let result = format!(
            "CASE WHEN ST_HausdorffDistance({},\n    {}) < {millimetre}\n    THEN {} ELSE {} END",
            by_srid(&probes),
            by_text(&probes),
            by_srid("v_unshifted"),
            by_text("v_unshifted")
        );
        let routine = self.define(Routine {
            name: &format!("shifted_{number}"),
            parameters: &[("v_unshifted", Geometry)],
            shortcut: None,
            locals: Vec::new(),
            returns: Geometry,
            result,
        });
        format!("{routine}({geometry})")
    }
}
