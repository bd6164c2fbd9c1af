//! Lengths, areas and distances on the ground. On the WGS84 spheroid an edge is straight in longitude
//! and latitude, which neither engine's own functions assume, so both run these definitions.

use super::{Edges, Lowering, Routine, form};
use crate::crs::{Crs, CrsKind, EQUATOR_DEGREE, LONGEST_DEGREE, SHORTEST_DEGREE};
use crate::ir::{Measure, Metric};
use crate::sql::tree::{Sql, Term, sql};
use crate::types::Type::{self, Float, Geometry};

const SEMI_MAJOR: &str = "6378137::float8";
const ECCENTRICITY_SQUARED: &str = "0.0066943799901413::float8";

/// Flattening the ground around two shapes misplaces their nearest points. While the metres of shape
/// in question, times the tangent of the latitude, stay below this, the error is under 0.007%.
const FLAT_METRES: f64 = 900.0;

/// Longer edges are cut up, in degrees, so that each piece is close to a parabola.
const LONGEST_PIECE: u32 = 10;

impl Lowering<'_> {
    pub fn measure(&mut self, measure: Measure, metric: Metric, geometry: impl Term) -> Sql {
        if metric == Metric::Spheroid {
            let routine = self.ground_measure(measure);
            return sql!("$routine($1)"; self.in_degrees(geometry, Edges::Straight), routine);
        }
        match measure {
            Measure::Area => self.scaled(form!(self, area, geometry), metric.unit().powi(2)),
            Measure::Length => self.scaled(form!(self, length, geometry), metric.unit()),
        }
    }

    /// In CRS units, between shapes that are not empty. `has_point` says that one of the two is a single point.
    pub fn plane_distance(&self, a: impl Term, b: impl Term, has_point: bool) -> Sql {
        if has_point { form!(self, distance_to_point, a, b) } else { sql!("@plane_distance($a, $b)"; a, b) }
    }

    pub fn number(&self, value: f64) -> Sql {
        if value.fract() == 0.0 && value < 1e15 { value.into() } else { Sql::float(value) }
    }

    pub fn scaled(&self, value: Sql, factor: f64) -> Sql {
        if factor == 1.0 { value } else { sql!("($value * $1)"; Sql::float(factor), value) }
    }

    /// Geometry of the working CRS, in longitude and latitude.
    pub fn in_degrees(&mut self, geometry: impl Term, edges: Edges) -> Sql {
        match self.crs() {
            // Rounding leaves a vertex on the outline just beyond it.
            Some(crs) if crs.has_outline => {
                let inside = sql!("ST_Scale($geometry, 0.999999::float8, 0.999999::float8)"; geometry);
                self.transform(&inside, crs, &Crs::wgs84(), edges)
            }
            Some(crs) if crs.kind != CrsKind::LonLat => self.transform(geometry, crs, &Crs::wgs84(), edges),
            _ => geometry.into(),
        }
    }

    fn geodesic(&mut self, from: impl Into<Sql>, to: impl Into<Sql>) -> Sql {
        self.dialect.routines().geodesic(self, from.into(), to.into())
    }

    pub fn point_distance(&mut self, a: impl Term, b: impl Term) -> Sql {
        self.geodesic(sql!("ST_X($a), ST_Y($a)"; a), sql!("ST_X($b), ST_Y($b)"; b))
    }

    /// A routine for the distance between the nearest points of two non-empty geometries.
    pub fn ground_distance(&mut self) -> Sql {
        let is_point = |g: &'static str| sql!("ST_NPoints($g) = 1"; g);
        let corners = self.geodesic("ST_XMin(v_a), ST_YMin(v_a)", "ST_XMin(v_b), ST_YMin(v_b)");
        let end = |end: &'static str| sql!("ST_X(ST_${end}Point(v_link)) / v_squeeze, ST_Y(ST_${end}Point(v_link))"; end);
        let along_link = self.geodesic(end("Start"), end("End"));
        let size = |g: &'static str| {
            sql!("$LONGEST_DEGREE * ((ST_XMax($g) - ST_XMin($g)) * v_squeeze + ST_YMax($g) - ST_YMin($g))";
                LONGEST_DEGREE, g)
        };
        let top = |g: &'static str| sql!("greatest(-ST_YMin($g), ST_YMax($g))"; g);
        let span =
            "(greatest(ST_XMax(v_box_a), ST_XMax(v_box_b)) - least(ST_XMin(v_box_a), ST_XMin(v_box_b)))";
        let by_edges = self.distance_by_edges();
        let latitude = "radians((greatest(ST_YMin(v_box_a), ST_YMin(v_box_b)) + least(ST_YMax(v_box_a), ST_YMax(v_box_b))) / 2)";
        let e2 = ECCENTRICITY_SQUARED;
        self.define(Routine {
            name: "ground_distance",
            parameters: &[("v_a", Geometry), ("v_b", Geometry)],
            shortcut: Some((sql!("$1 AND $2"; is_point("v_a"), is_point("v_b")), corners)),
            locals: vec![
                self.box_of("v_box_a", "v_a"),
                self.box_of("v_box_b", "v_b"),
                ("v_cos", Float, sql!("greatest(cos($latitude), 1e-9)"; latitude)),
                ("v_squeeze", Float, sql!("v_cos * (1 + v_cos * v_cos * $e2 / (1 - $e2))"; e2)),
                (
                    "v_link",
                    Geometry,
                    "ST_ShortestLine(ST_Scale(v_a, v_squeeze, 1), ST_Scale(v_b, v_squeeze, 1))".into(),
                ),
                ("v_flat", Float, along_link),
                (
                    "v_top",
                    Float,
                    sql!("radians(least(least($1, $2) + v_flat / $SHORTEST_DEGREE, 90))";
                        top("v_box_a"), top("v_box_b"), SHORTEST_DEGREE),
                ),
            ],
            returns: Float,
            result: sql!(
                "CASE WHEN v_flat = 0 THEN 0\n    \
                 WHEN $span > 180 AND (360 - $span) * $EQUATOR_DEGREE * cos(v_top) <= v_flat\n      \
                 THEN $by_edges(v_a, v_b, v_flat, 0)\n    \
                 WHEN least(greatest($1, $2),\n      2 * v_flat + least($1, $2))\n      \
                 * (tan(v_top) + v_flat / $SEMI_MAJOR) < $FLAT_METRES THEN v_flat\n    \
                 ELSE $by_edges(v_a, v_b, v_flat, cos(v_top)) END";
                size("v_box_a"), size("v_box_b"), span, EQUATOR_DEGREE, by_edges, SEMI_MAJOR, FLAT_METRES),
        })
    }

    /// A local for a geometry's box, whose sides are much quicker to read than the geometry's.
    pub fn box_of(&self, name: &'static str, geometry: impl Term) -> (&'static str, Type, Sql) {
        (name, Type::Other("box3d".into()), self.listed(|it| it.bounds, [geometry]))
    }

    /// A routine for the least distance from each side's vertices to the other's edges. `v_bound` is a
    /// distance known to be reached, and no degree of longitude on the way is under `v_squeeze` degrees.
    fn distance_by_edges(&mut self) -> Sql {
        let (edges, to_edge) = (self.edges(), self.distance_to_edge());
        let edge = "ST_MakeLine(ST_Point(v_g.x * v_squeeze, v_g.y), ST_Point((v_g.x + v_g.dx) * v_squeeze, v_g.y + v_g.dy))";
        let near = |other: Sql| sql!("@plane_distance($edge, $other)\n      <= v_bound / $SHORTEST_DEGREE + 1e-9"; edge, other, SHORTEST_DEGREE);
        let ends = [("v_e", "v_f"), ("v_f", "v_e")].map(|(from, to)| {
            let edge = sql!("$to.x, $to.y, $to.dx, $to.dy"; to);
            sql!(
                "$to_edge($from.x, $from.y, $edge),\n      \
                 $to_edge($from.x + $from.dx, $from.y + $from.dy, $edge)";
                to_edge, from, edge)
        });
        let between = sql!("least($1)"; Sql::join(&ends, ",\n      "));
        self.routine("distance_by_edges", &self.dialect.routines().distance_by_edges(&edges, &between, &near))
    }

    /// A routine for the distance from a place to the nearest point of one piece of an edge, which
    /// Newton's method finds on the sphere. The spheroid moves it too little to change the distance.
    fn distance_to_edge(&mut self) -> Sql {
        let step = |t: &'static str| {
            let (lat, lon) =
                (sql!("radians(v_y + $t * v_dy)"; t), sql!("radians(v_x + $t * v_dx - v_px)"; t));
            let (sin_p, cos_p) = ("sin(radians(v_py))", "cos(radians(v_py))");
            let slope = sql!(
                "v_dy * (cos($lat) * $sin_p - sin($lat) * $cos_p * cos($lon))\n    - v_dx * cos($lat) * $cos_p * sin($lon)";
                lat, sin_p, cos_p, lon);
            let bend = sql!(
                "v_dy * v_dy * sin($lat) * $sin_p\n    + (v_dx * v_dx + v_dy * v_dy) * cos($lat) * $cos_p * cos($lon)\n    \
                 - 2 * v_dx * v_dy * sin($lat) * $cos_p * sin($lon)";
                lat, sin_p, cos_p, lon);
            sql!("least(1, greatest(0, $t + degrees($slope)\n    / greatest($bend, 1e-60)))"; t, slope, bend)
        };
        let result = self.geodesic("v_px, v_py", "v_x + v_t3 * v_dx, v_y + v_t3 * v_dy");
        self.define(Routine {
            name: "distance_to_edge",
            parameters: &["v_px", "v_py", "v_x", "v_y", "v_dx", "v_dy"].map(|name| (name, Float)),
            shortcut: None,
            locals: vec![
                ("v_t1", Float, step("0.5")),
                ("v_t2", Float, step("v_t1")),
                ("v_t3", Float, step("v_t2")),
            ],
            returns: Float,
            result,
        })
    }

    /// A routine for a geometry's edges as `(x, y, dx, dy)`. A point is an edge of no length.
    fn edges(&mut self) -> Sql {
        let pieces =
            sql!("greatest(ceil(greatest(abs(v_s.dx), abs(v_s.dy)) / $LONGEST_PIECE), 1)"; LONGEST_PIECE);
        self.routine("edges", &self.dialect.routines().edges(&pieces))
    }

    /// A routine that integrates along the edges. A small shape is flattened at its own latitude.
    fn ground_measure(&mut self, measure: Measure) -> Sql {
        let (a, e2) = (SEMI_MAJOR, ECCENTRICITY_SQUARED);
        let w2 = |lat: &Sql| sql!("(1 - $e2 * power(sin($lat), 2))"; e2, lat);
        let along = |lat: &Sql| match measure {
            Measure::Length => sql!(
                "radians($a) * sqrt(power(v_e.dy * (1 - $e2), 2) / power($1, 3) + power(v_e.dx * cos($lat), 2) / $1)";
                w2(lat), a, e2, lat),
            // The area between the edge and the equator.
            Measure::Area => sql!(
                "radians(v_e.dx) * $a * $a * (1 - $e2) / 2 * (sin($lat) / $1 + atanh(sqrt($e2) * sin($lat)) / sqrt($e2))";
                w2(lat), a, e2, lat),
        };
        // Two-point Gauss–Legendre quadrature.
        let nodes = ["0.21132486540518713", "0.7886751345948129"];
        let samples = nodes.map(|node| along(&sql!("radians(v_e.y + $node::float8 * v_e.dy)"; node)));
        let term = sql!("($1\n    + $2) / 2"; samples[0], samples[1]);
        let (name, shape) = match measure {
            Measure::Length => ("ground_length", "v_geom"),
            Measure::Area => ("ground_area", "ST_Normalize(ST_CollectionExtract(v_geom, 3))"),
        };
        let edges = sql!("$1($shape)"; self.edges(), shape);
        let sum = |condition: Sql| self.listed(|it| it.sum_over_edges, [&edges, &term, &condition]);
        let mut total = sql!("abs($1)"; sum(sql!("true")));
        // Where a polygon is cut at the antimeridian, it has no border.
        if measure == Measure::Length {
            let [east, west] = ["", "-"]
                .map(|sign| sum(sql!("least(${sign}v_e.x, $sign(v_e.x + v_e.dx)) > 179.999999"; sign)));
            total = sql!(
                "$total\n    - CASE WHEN ST_XMax(v_geom) - ST_XMin(v_geom) BETWEEN 359.999998 AND 360.000002 AND ST_Dimension(v_geom) = 2\n    \
                 THEN 2 * least($east, $west) ELSE 0 END";
                total, east, west);
        }
        // A routine of its own: PL/pgSQL starts an executor for any expression that holds a subquery.
        let by_edges = self.define(Routine {
            name: &format!("{name}_by_edges"),
            parameters: &[("v_geom", Geometry)],
            shortcut: None,
            locals: Vec::new(),
            returns: Float,
            result: total,
        });
        let small = match measure {
            Measure::Length => self.dialect.routines().geodesic_length(self),
            Measure::Area => {
                let lat = &sql!("radians(ST_Y(ST_Centroid(v_geom)))");
                sql!("ST_Area(v_geom) * power(radians($a) / $1, 2) * (1 - $e2) * cos($lat)";
                    w2(lat), a, e2, lat)
            }
        };
        let extent = match measure {
            Measure::Length => "ST_XMax(v_geom) - ST_XMin(v_geom) < 0.5",
            Measure::Area => "ST_YMax(v_geom) - ST_YMin(v_geom) < 0.1",
        };
        self.define(Routine {
            name,
            parameters: &[("v_input", Geometry)],
            shortcut: None,
            locals: vec![("v_geom", Geometry, "ST_Force2D(v_input)".into())],
            returns: Float,
            result: sql!(
                "CASE WHEN v_geom IS NULL THEN NULL WHEN ST_IsEmpty(v_geom) THEN 0\n    \
                 WHEN $extent THEN $small\n    ELSE $by_edges(v_geom) END";
                extent, small, by_edges),
        })
    }

    /// A box in degrees that holds every place within `metres` of `geometry`. It may reach past ±180°.
    pub fn ground_box(&mut self, geometry: impl Term, metres: impl Term) -> Sql {
        let routine = self.define(Routine {
            name: "ground_box",
            parameters: &[("v_geom", Geometry), ("v_metres", Float)],
            shortcut: None,
            locals: vec![
                ("v_dy", Float, sql!("v_metres / $SHORTEST_DEGREE"; SHORTEST_DEGREE)),
                ("v_dx", Float, sql!(
                    "v_metres / $EQUATOR_DEGREE / cos(radians(least(greatest(-ST_YMin(v_geom), ST_YMax(v_geom)) + v_dy, 90)))";
                    EQUATOR_DEGREE)),
            ],
            returns: Geometry,
            result: "CASE WHEN ST_XMax(v_geom) - ST_XMin(v_geom) + 2 * v_dx >= 360\n    \
                THEN ST_MakeEnvelope(-180, ST_YMin(v_geom) - v_dy, 180, ST_YMax(v_geom) + v_dy)\n    \
                ELSE ST_MakeEnvelope(ST_XMin(v_geom) - v_dx, ST_YMin(v_geom) - v_dy, ST_XMax(v_geom) + v_dx, ST_YMax(v_geom) + v_dy) END"
                .into(),
        });
        sql!("$routine($geometry, $metres)"; routine, geometry, metres)
    }
}

/// The same box on the other side of the antimeridian, or NULL if it does not cross it.
pub fn wrapped(ground_box: impl Term) -> Sql {
    sql!(
        "CASE WHEN ST_XMin($ground_box) < -180 THEN ST_Translate($ground_box, 360, 0) \
         WHEN ST_XMax($ground_box) > 180 THEN ST_Translate($ground_box, -360, 0) END";
        ground_box)
}
