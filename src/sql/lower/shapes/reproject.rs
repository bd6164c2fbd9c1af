//! Takes geometry from one CRS to another.

use super::Edges;
use super::lists::shapes;
use crate::crs::{Crs, CrsKind, DatumShift};
use crate::sql::lower::{Lowering, Routine, form};
use crate::sql::tree::{Sql, Term, sql};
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
        [self.from.longest_unit(), self.to.longest_unit()]
    }

    /// No shorter edge can stray, in metres.
    pub fn shortest(&self) -> f64 {
        (self.tolerance * LEAST_RADIUS).sqrt().round()
    }
}

impl<'a> Lowering<'a> {
    /// The same places in `to`, with straight edges; axes are x, y. Where geometry has an SRID, it is that of `to`, or 0.
    pub fn transform(&mut self, geometry: impl Term, from: &Crs, to: &Crs, edges: Edges) -> Sql {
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
            result: sql!("CASE WHEN v_was_fine AND $is_fine(v_moved, v_most_units) THEN v_moved END"; is_fine),
        });
        // Inside a lambda, PROJ would be set up anew for each batch of rows.
        let (moved, careful) = (self.vertices_moved("v_shape", &whole), self.project(&careful, to, to));
        let routine = self.define(Routine {
            name: &whole.routine("reprojected"),
            parameters: &[("v_shape", Geometry)],
            shortcut: None,
            locals: Vec::new(),
            returns: Geometry,
            result: sql!("coalesce($kept($moved,\n    $is_fine(v_shape, $before), $after), $careful)";
                kept, moved, is_fine, before, after, careful),
        });
        sql!("$routine($geometry)"; routine, geometry)
    }

    /// A routine for whether no edge of a shape spans more than so many units.
    fn is_fine(&mut self) -> Sql {
        let has_long_edge = self.has_long_edge("v_sized", "v_units");
        self.define(Routine {
            name: "is_fine",
            parameters: &[("v_any", Geometry), ("v_units", Float)],
            shortcut: None,
            locals: vec![("v_sized", Geometry, "v_any".into())],
            returns: Bool,
            result: sql!(
                "CASE WHEN ST_Length(v_sized) + ST_Perimeter(v_sized) <= v_units THEN true ELSE NOT $has_long_edge END";
                has_long_edge),
        })
    }

    fn leg(&mut self, from: &Crs, to: &Crs, edges: Edges, tolerance: f64) -> Leg {
        let tag = format!("{}_{}mm", self.pair_number(from, to), (tolerance * 1000.0).round());
        Leg { from: from.clone(), to: to.clone(), edges, tolerance, tag }
    }

    pub fn pair_number(&mut self, from: &Crs, to: &Crs) -> usize {
        let known = self.crs_pairs.iter().position(|(a, b)| a == from && b == to);
        1 + known.unwrap_or_else(|| {
            self.crs_pairs.push((from.clone(), to.clone()));
            self.crs_pairs.len() - 1
        })
    }

    /// Follows each line and ring of `geometry`. In longitude and latitude, the map has a `centre`.
    fn carried(&mut self, geometry: impl Term, leg: &Leg, centre: Option<f64>) -> Sql {
        let followed = self.followed(leg);
        let lines = self.each("v_own_line", [&self.lines_of("v_part")], |[line]| {
            sql!("$followed($line)";
                followed, line)
        });
        let point = self.vertices_moved("v_part", leg);
        let (line, polygon) = match centre {
            None => ("ARRAY[v_lines[1]]".into(), sql!("ARRAY[$1]"; self.right_side_out(leg))),
            Some(_) => (
                sql!("$1(v_lines[1], v_centre)"; self.line_on_globe()),
                sql!("$1(v_lines, v_centre)"; self.polygon_on_globe()),
            ),
        };
        let name = leg.routine(if centre.is_some() { "on_globe" } else { "on_plane" });
        let part = self.define(Routine {
            name: &format!("part_{name}"),
            parameters: &[("v_part", Geometry), ("v_centre", Float)],
            shortcut: Some((
                "ST_IsEmpty(v_part) OR ST_Dimension(v_part) = 0".into(),
                sql!("ARRAY[$point]"; point),
            )),
            locals: vec![("v_lines", shapes(), lines)],
            returns: shapes(),
            result: sql!("CASE WHEN ST_Dimension(v_part) = 1 THEN $line ELSE $polygon END"; line, polygon),
        });
        let centre = Sql::float(centre.unwrap_or(0.0));
        let parts = self.each_flat(
            "v_own_part",
            [&self.parts_of("v_whole")],
            |[own]| sql!("$part($own, v_whole_centre)"; part, own),
        );
        let assembled = self.assembled(&parts, "v_whole");
        let result = sql!("$1($assembled)"; self.rejoined(), assembled);
        let routine = self.define(Routine {
            name: &name,
            parameters: &[("v_given_whole", Geometry), ("v_whole_centre", Float)],
            shortcut: None,
            locals: vec![("v_whole", Geometry, "v_given_whole".into())],
            returns: Geometry,
            result,
        });
        sql!("$routine($geometry, $centre)"; routine, geometry, centre)
    }

    /// The polygon of the rings `v_lines`, which were those of `v_part`. One that holds the far side of the
    /// Earth comes out as all that it does not hold.
    fn right_side_out(&mut self, leg: &Leg) -> Sql {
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
            result: sql!(
                "CASE WHEN NOT ST_IsValid(v_flat) THEN v_drawn\n    \
                 WHEN ST_Distance($inner, v_drawn) > 1 THEN $refusal::geometry ELSE v_drawn END";
                inner, refusal),
        });
        sql!("$routine(v_part, $polygon)"; routine, polygon)
    }

    /// Stops the run at a vertex that has no place in the leg's second CRS.
    pub(super) fn vertices_moved(&mut self, geometry: impl Term, leg: &Leg) -> Sql {
        let moved = self.project(geometry, &leg.from, &leg.to);
        // One engine answers with infinities where another fails.
        let (is_possible, refusal) =
            (self.is_possible("v_arrived", &leg.to, true), self.out_of_reach("v_sent", leg));
        let routine = self.define(Routine {
            name: &leg.routine("arrived"),
            parameters: &[("v_sent", Geometry), ("v_arriving", Geometry)],
            shortcut: None,
            locals: vec![("v_arrived", Geometry, "v_arriving".into())],
            returns: Geometry,
            result: sql!("CASE WHEN NOT $is_possible THEN $refusal::geometry ELSE v_arrived END";
                is_possible, refusal),
        });
        sql!("$routine($geometry, $moved)"; routine, geometry, moved)
    }

    /// SQL that stops the run, since the leg's second CRS tears `shape` apart or has no place for it.
    pub(super) fn out_of_reach(&mut self, shape: impl Term, leg: &Leg) -> Sql {
        let near = |axis: &'static str| sql!("round(ST_${axis}Min($shape)::decimal(18, 2), 2)"; axis, shape);
        let (from, to) = (leg.from.name(), leg.to.name());
        let end = Sql::text(format!(
            ") in {from} reaches where {to} does not: leave it out in an earlier mapping, or work in EPSG:4326"
        ));
        let message = sql!("concat('a shape near (', $1, ', ', $2, $end)"; near("X"), near("Y"), end);
        sql!("@fail($message)"; message)
    }

    /// The run's one datum shift for the two CRSs, in either direction.
    pub fn shift_between(&self, from: &Crs, to: &Crs) -> Option<&'a DatumShift> {
        self.options.shifts.iter().find(|it| [(from, to), (to, from)].contains(&(&it.from, &it.to)))
    }

    /// Moves each vertex.
    pub fn project(&mut self, geometry: impl Term, from: &Crs, to: &Crs) -> Sql {
        if from.is_same_as(to) {
            return form!(self, labelled, geometry, to.srid().unwrap_or(0));
        }
        self.pair_number(from, to);
        let pinned = |it: &'a DatumShift| {
            it.pinned.as_ref().map(|[a, b]| if it.from == *from { [a, b] } else { [b, a] })
        };
        self.dialect.routines().project(
            self,
            &geometry.into(),
            from,
            to,
            self.shift_between(from, to).and_then(pinned),
        )
    }
}
