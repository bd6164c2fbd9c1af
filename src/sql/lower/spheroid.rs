//! Lengths, areas and distances on the ground. On the WGS84 spheroid an edge is straight in longitude
//! and latitude, which neither engine's own functions assume, so both run these definitions.

use super::Lowering;
use super::query::Query;
use super::routine::Routine;
use super::shapes::Edges;
use crate::crs::{Crs, CrsKind};
use crate::ir::{Measure, Metric};
use crate::sql::{expr, quote};
use crate::types::Engine;
use crate::types::Type::{self, Float, Geometry};

const SEMI_MAJOR: &str = "6378137::float8";
const ECCENTRICITY_SQUARED: &str = "0.0066943799901413::float8";

/// No degree of latitude is shorter, and no degree of anything is longer, in metres.
pub const SHORTEST_DEGREE: f64 = 110_574.0;
pub const LONGEST_DEGREE: f64 = 111_700.0;
/// A degree of longitude is at least this, times the cosine of the latitude.
pub const EQUATOR_DEGREE: f64 = 111_319.0;

/// Flattening the ground around two shapes misplaces their nearest points. While the metres of shape
/// in question, times the tangent of the latitude, stay below this, the error is under 0.007%.
const FLAT_METRES: f64 = 900.0;

/// Longer edges are cut up, in degrees, so that each piece is close to a parabola.
const LONGEST_PIECE: u32 = 10;

impl Lowering<'_> {
    pub fn measure(&mut self, measure: Measure, metric: Metric, geometry: &str) -> String {
        if metric == Metric::Spheroid {
            let routine = self.ground_measure(measure);
            return format!("{routine}({})", self.in_degrees(geometry, Edges::Straight));
        }
        let metres_per_unit = unit_of(metric);
        if self.engine == Engine::Trino {
            let (helper, power) =
                if measure == Measure::Area { ("plane_area", 2) } else { ("plane_length", 1) };
            let measured = self.call_helper(helper, &[geometry]);
            return self.scaled(measured, metres_per_unit.powi(power));
        }
        match measure {
            Measure::Area => self.scaled(format!("ST_Area({geometry})"), metres_per_unit.powi(2)),
            Measure::Length => {
                self.scaled(format!("(ST_Length({geometry}) + ST_Perimeter({geometry}))"), metres_per_unit)
            }
        }
    }

    /// In CRS units. `has_point` says that one of the two is a single point.
    pub fn plane_distance(&mut self, a: &str, b: &str, has_point: bool) -> String {
        match has_point && self.engine != Engine::Trino {
            true => format!("ST_Distance({a}, {b})"),
            false => expr::plane_distance(a, b, &mut self.scope(&mut Query::default())),
        }
    }

    pub fn scaled(&self, value: String, factor: f64) -> String {
        if factor == 1.0 { value } else { format!("({value} * {})", quote::float(factor, self.engine)) }
    }

    /// Geometry of the working CRS, in longitude and latitude.
    pub fn in_degrees(&mut self, geometry: &str, edges: Edges) -> String {
        match &self.mapping.crs {
            // Rounding leaves a vertex on the outline just beyond it.
            Some(crs) if crs.has_outline => {
                let inside = format!("ST_Scale({geometry}, 0.999999::float8, 0.999999::float8)");
                self.transform(&inside, crs, &Crs::wgs84(), edges)
            }
            Some(crs) if crs.kind != CrsKind::LonLat => self.transform(geometry, crs, &Crs::wgs84(), edges),
            _ => geometry.to_owned(),
        }
    }

    /// DuckDB's spheroid functions otherwise take latitude first.
    fn put_longitude_first(&mut self) {
        if self.routines.insert((self.engine, "axis order".into())) {
            self.execute("Longitude comes first", "SET geometry_always_xy = true");
        }
    }

    /// The length of the geodesic between two places.
    fn geodesic(&mut self, (x1, y1): (&str, &str), (x2, y2): (&str, &str)) -> String {
        match self.engine {
            Engine::Duckdb => {
                self.put_longitude_first();
                format!("ST_Distance_Spheroid(ST_Point2D({x1}, {y1}), ST_Point2D({x2}, {y2}))")
            }
            _ => format!(
                "ST_LengthSpheroid(ST_MakeLine(ST_Point({x1}, {y1}), ST_Point({x2}, {y2})), \
                 'SPHEROID[\"WGS 84\",6378137,298.257223563]')"
            ),
        }
    }

    pub fn point_distance(&mut self, a: &str, b: &str) -> String {
        let [ax, ay, bx, by] =
            [("X", a), ("Y", a), ("X", b), ("Y", b)].map(|(axis, g)| format!("ST_{axis}({g})"));
        self.geodesic((&ax, &ay), (&bx, &by))
    }

    /// A routine for the distance between the nearest points of two non-empty geometries.
    pub fn ground_distance(&mut self) -> String {
        let is_point = |g: &str| format!("ST_NPoints({g}) = 1");
        let corners = self.geodesic(("ST_XMin(v_a)", "ST_YMin(v_a)"), ("ST_XMin(v_b)", "ST_YMin(v_b)"));
        let end = |end: &str, axis: &str| format!("ST_{axis}(ST_{end}Point(v_link))");
        let along_link = self.geodesic(
            (&format!("{} / v_squeeze", end("Start", "X")), &end("Start", "Y")),
            (&format!("{} / v_squeeze", end("End", "X")), &end("End", "Y")),
        );
        let size = |g: &str| {
            format!(
                "{LONGEST_DEGREE} * ((ST_XMax({g}) - ST_XMin({g})) * v_squeeze + ST_YMax({g}) - ST_YMin({g}))"
            )
        };
        let top = |g: &str| format!("greatest(-ST_YMin({g}), ST_YMax({g}))");
        let span =
            "(greatest(ST_XMax(v_box_a), ST_XMax(v_box_b)) - least(ST_XMin(v_box_a), ST_XMin(v_box_b)))";
        let by_edges = self.distance_by_edges();
        let latitude = "radians((greatest(ST_YMin(v_box_a), ST_YMin(v_box_b)) + least(ST_YMax(v_box_a), ST_YMax(v_box_b))) / 2)";
        let e2 = ECCENTRICITY_SQUARED;
        self.define(Routine {
            name: "ground_distance",
            parameters: &[("v_a", Geometry), ("v_b", Geometry)],
            shortcut: Some((format!("{} AND {}", is_point("v_a"), is_point("v_b")), corners)),
            locals: vec![
                self.box_of("v_box_a", "v_a"),
                self.box_of("v_box_b", "v_b"),
                ("v_cos", Float, format!("greatest(cos({latitude}), 1e-9)")),
                ("v_squeeze", Float, format!("v_cos * (1 + v_cos * v_cos * {e2} / (1 - {e2}))")),
                (
                    "v_link",
                    Geometry,
                    "ST_ShortestLine(ST_Scale(v_a, v_squeeze, 1), ST_Scale(v_b, v_squeeze, 1))".into(),
                ),
                ("v_flat", Float, along_link),
                (
                    "v_top",
                    Float,
                    format!(
                        "radians(least(least({}, {}) + v_flat / {SHORTEST_DEGREE}, 90))",
                        top("v_box_a"),
                        top("v_box_b")
                    ),
                ),
            ],
            returns: Float,
            result: format!(
                "CASE WHEN v_flat = 0 THEN 0\n    \
                 WHEN {span} > 180 AND (360 - {span}) * {EQUATOR_DEGREE} * cos(v_top) <= v_flat\n      \
                 THEN {by_edges}(v_a, v_b, v_flat, 0)\n    \
                 WHEN least(greatest({a}, {b}),\n      2 * v_flat + least({a}, {b}))\n      \
                 * (tan(v_top) + v_flat / {SEMI_MAJOR}) < {FLAT_METRES} THEN v_flat\n    \
                 ELSE {by_edges}(v_a, v_b, v_flat, cos(v_top)) END",
                a = size("v_box_a"),
                b = size("v_box_b"),
            ),
        })
    }

    /// A local for a geometry's box, whose sides are much quicker to read than the geometry's.
    pub fn box_of(&self, name: &'static str, geometry: &str) -> (&'static str, Type, String) {
        let function = if self.engine == Engine::Duckdb { "ST_Extent" } else { "box3d" };
        (name, Type::Other("box3d".into()), format!("{function}({geometry})"))
    }

    /// A routine for the least distance from each side's vertices to the other's edges. `v_bound` is a
    /// distance known to be reached, and no degree of longitude on the way is under `v_squeeze` degrees.
    fn distance_by_edges(&mut self) -> String {
        let (edges, to_edge) = (self.edges(), self.distance_to_edge());
        let edge = "ST_MakeLine(ST_Point(v_g.x * v_squeeze, v_g.y), ST_Point((v_g.x + v_g.dx) * v_squeeze, v_g.y + v_g.dy))";
        let apart = self.plane_distance("v_edge", "v_other", false);
        let near = |other: &str| {
            let apart = apart.replace("v_edge", edge).replace("v_other", other);
            format!("{apart}\n      <= v_bound / {SHORTEST_DEGREE} + 1e-9")
        };
        let ends = [("v_e", "v_f"), ("v_f", "v_e")].map(|(from, to)| {
            let edge = format!("{to}.x, {to}.y, {to}.dx, {to}.dy");
            format!(
                "{to_edge}({from}.x, {from}.y, {edge}),\n      \
                 {to_edge}({from}.x + {from}.dx, {from}.y + {from}.dy, {edge})"
            )
        });
        let between = format!("least({})", ends.join(",\n      "));
        let definition = match self.engine {
            Engine::Duckdb => {
                let kept = |own: &str, other: &str| {
                    let near = near(&format!("ST_Scale({other}, v_squeeze, 1)"));
                    format!("[v_g FOR v_g IN {edges}({own}) IF {near}]")
                };
                format!(
                    "(v_a, v_b, v_bound, v_squeeze) AS\n  least(v_bound, list_transform([{}], lambda v_others:\n    \
                     list_min([list_min([{between} FOR v_f IN v_others])\n    FOR v_e IN {}]))[1])",
                    kept("v_b", "v_a"),
                    kept("v_a", "v_b"),
                )
            }
            _ => {
                let kept = |own: &str, other: &str| {
                    let squeezed = format!("(SELECT ST_SetSRID(ST_Scale({other}, v_squeeze, 1), 0))");
                    format!("MATERIALIZED (SELECT * FROM {edges}({own}) AS v_g WHERE {})", near(&squeezed))
                };
                format!(
                    "(v_a geometry, v_b geometry, v_bound float8, v_squeeze float8) RETURNS float8\n\
                     LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $routine$\nBEGIN RETURN (\n  \
                     WITH v_e AS {},\n  v_f AS {}\n  SELECT least(v_bound, min({between})) FROM v_e, v_f);\nEND\n$routine$",
                    kept("v_a", "v_b"),
                    kept("v_b", "v_a"),
                )
            }
        };
        self.routine("distance_by_edges", &definition)
    }

    /// A routine for the distance from a place to the nearest point of one piece of an edge, which
    /// Newton's method finds on the sphere. The spheroid moves it too little to change the distance.
    fn distance_to_edge(&mut self) -> String {
        let step = |t: &str| {
            let (lat, lon) =
                (format!("radians(v_y + {t} * v_dy)"), format!("radians(v_x + {t} * v_dx - v_px)"));
            let (sin_p, cos_p) = ("sin(radians(v_py))", "cos(radians(v_py))");
            let slope = format!(
                "v_dy * (cos({lat}) * {sin_p} - sin({lat}) * {cos_p} * cos({lon}))\n    - v_dx * cos({lat}) * {cos_p} * sin({lon})"
            );
            let bend = format!(
                "v_dy * v_dy * sin({lat}) * {sin_p}\n    + (v_dx * v_dx + v_dy * v_dy) * cos({lat}) * {cos_p} * cos({lon})\n    \
                 - 2 * v_dx * v_dy * sin({lat}) * {cos_p} * sin({lon})"
            );
            format!("least(1, greatest(0, {t} + degrees({slope})\n    / greatest({bend}, 1e-60)))")
        };
        let result = self.geodesic(("v_px", "v_py"), ("v_x + v_t3 * v_dx", "v_y + v_t3 * v_dy"));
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
    fn edges(&mut self) -> String {
        let pieces = |dx: &str, dy: &str| {
            format!("greatest(ceil(greatest(abs({dx}), abs({dy})) / {LONGEST_PIECE}), 1)")
        };
        let definition = match self.engine {
            Engine::Duckdb => format!(
                "(v_shape) AS flatten([\n  \
                 list_transform([[{{'x': ST_X(v_p.geom), 'y': ST_Y(v_p.geom)}} FOR v_p IN ST_Dump(ST_Points(v_line.geom))]], lambda v_ps:\n    \
                 flatten([[{{'x': v_s.x + v_j * v_s.dx / {n}, 'y': v_s.y + v_j * v_s.dy / {n}, 'dx': v_s.dx / {n}, 'dy': v_s.dy / {n}}}\n      \
                 FOR v_j IN range({n}::bigint)]\n    FOR v_s IN [{{'x': v_ps[v_i].x, 'y': v_ps[v_i].y,\n      \
                 'dx': coalesce(v_ps[v_i + 1].x - v_ps[v_i].x, 0), 'dy': coalesce(v_ps[v_i + 1].y - v_ps[v_i].y, 0)}}\n      \
                 FOR v_i IN range(1, greatest(len(v_ps), 2))]]))[1]\n  \
                 FOR v_line IN flatten([ST_Dump(CASE WHEN ST_Dimension(v_part.geom) = 2 THEN ST_Boundary(v_part.geom) ELSE v_part.geom END)\n    \
                 FOR v_part IN ST_Dump(v_shape) IF NOT ST_IsEmpty(v_part.geom)])])",
                n = pieces("v_s.dx", "v_s.dy")
            ),
            _ => format!(
                "(v_shape geometry) RETURNS TABLE (x float8, y float8, dx float8, dy float8)\n\
                 LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $routine$\n  \
                 SELECT s.x + j * s.dx / n, s.y + j * s.dy / n, s.dx / n, s.dy / n\n  FROM (\n    \
                 SELECT ST_X(a) AS x, ST_Y(a) AS y, ST_X(b) - ST_X(a) AS dx, ST_Y(b) - ST_Y(a) AS dy\n    \
                 FROM ST_DumpSegments(v_shape) AS e, ST_StartPoint(e.geom) AS a, ST_EndPoint(e.geom) AS b\n    \
                 UNION ALL\n    \
                 SELECT ST_X(geom), ST_Y(geom), 0, 0 FROM ST_Dump(v_shape) WHERE ST_Dimension(geom) = 0 AND NOT ST_IsEmpty(geom)\n  \
                 ) AS s, LATERAL (SELECT {}::int AS n) AS pieces, generate_series(0, n - 1) AS j\n$routine$",
                pieces("s.dx", "s.dy")
            ),
        };
        self.routine("edges", &definition)
    }

    /// A routine that integrates along the edges. A small shape is flattened at its own latitude.
    fn ground_measure(&mut self, measure: Measure) -> String {
        let (a, e2) = (SEMI_MAJOR, ECCENTRICITY_SQUARED);
        let w2 = |lat: &str| format!("(1 - {e2} * power(sin({lat}), 2))");
        let along = |lat: &str| match measure {
            Measure::Length => format!(
                "radians({a}) * sqrt(power(v_e.dy * (1 - {e2}), 2) / power({w2}, 3) + power(v_e.dx * cos({lat}), 2) / {w2})",
                w2 = w2(lat)
            ),
            // The area between the edge and the equator.
            Measure::Area => format!(
                "radians(v_e.dx) * {a} * {a} * (1 - {e2}) / 2 * (sin({lat}) / {} + atanh(sqrt({e2}) * sin({lat})) / sqrt({e2}))",
                w2(lat)
            ),
        };
        // Two-point Gauss–Legendre quadrature.
        let nodes = ["0.21132486540518713", "0.7886751345948129"];
        let samples = nodes.map(|node| along(&format!("radians(v_e.y + {node}::float8 * v_e.dy)")));
        let term = format!("({}\n    + {}) / 2", samples[0], samples[1]);
        let (name, shape) = match measure {
            Measure::Length => ("ground_length", "v_geom"),
            Measure::Area => ("ground_area", "ST_Normalize(ST_CollectionExtract(v_geom, 3))"),
        };
        let edges = self.edges();
        let sum = |condition: &str| match self.engine {
            Engine::Duckdb => {
                format!("coalesce(list_sum([{term}\n    FOR v_e IN {edges}({shape}) IF {condition}]), 0)")
            }
            _ => format!(
                "(SELECT coalesce(sum({term}), 0)\n    FROM {edges}({shape}) AS v_e WHERE {condition})"
            ),
        };
        let mut total = format!("abs({})", sum("true"));
        // Where a polygon is cut at the antimeridian, it has no border.
        if measure == Measure::Length {
            let [east, west] = ["", "-"]
                .map(|sign| sum(&format!("least({sign}v_e.x, {sign}(v_e.x + v_e.dx)) > 179.999999")));
            total += &format!(
                "\n    - CASE WHEN ST_XMax(v_geom) - ST_XMin(v_geom) BETWEEN 359.999998 AND 360.000002 AND ST_Dimension(v_geom) = 2\n    \
                 THEN 2 * least({east}, {west}) ELSE 0 END"
            );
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
            Measure::Length => match self.engine {
                Engine::Duckdb => {
                    self.put_longitude_first();
                    "ST_Length_Spheroid(v_geom) + ST_Perimeter_Spheroid(v_geom)".to_owned()
                }
                _ => "ST_Length(ST_SetSRID(v_geom, 4326)::geography) + ST_Perimeter(ST_SetSRID(v_geom, 4326)::geography)".to_owned(),
            },
            Measure::Area => {
                let lat = "radians(ST_Y(ST_Centroid(v_geom)))";
                format!("ST_Area(v_geom) * power(radians({a}) / {}, 2) * (1 - {e2}) * cos({lat})", w2(lat))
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
            result: format!(
                "CASE WHEN v_geom IS NULL THEN NULL WHEN ST_IsEmpty(v_geom) THEN 0\n    \
                 WHEN {extent} THEN {small}\n    ELSE {by_edges}(v_geom) END"
            ),
        })
    }

    /// A box in degrees that holds every place within `metres` of `geometry`. It may reach past ±180°.
    pub fn ground_box(&mut self, geometry: &str, metres: &str) -> String {
        let routine = self.define(Routine {
            name: "ground_box",
            parameters: &[("v_geom", Geometry), ("v_metres", Float)],
            shortcut: None,
            locals: vec![
                ("v_dy", Float, format!("v_metres / {SHORTEST_DEGREE}")),
                ("v_dx", Float, format!(
                    "v_metres / {EQUATOR_DEGREE} / cos(radians(least(greatest(-ST_YMin(v_geom), ST_YMax(v_geom)) + v_dy, 90)))"
                )),
            ],
            returns: Geometry,
            result: "CASE WHEN ST_XMax(v_geom) - ST_XMin(v_geom) + 2 * v_dx >= 360\n    \
                THEN ST_MakeEnvelope(-180, ST_YMin(v_geom) - v_dy, 180, ST_YMax(v_geom) + v_dy)\n    \
                ELSE ST_MakeEnvelope(ST_XMin(v_geom) - v_dx, ST_YMin(v_geom) - v_dy, ST_XMax(v_geom) + v_dx, ST_YMax(v_geom) + v_dy) END"
                .into(),
        });
        format!("{routine}({geometry}, {metres})")
    }
}

/// What one unit of the CRS measures, in the plane.
pub fn unit_of(metric: Metric) -> f64 {
    match metric {
        Metric::Plane { metres_per_unit } => metres_per_unit,
        Metric::Units | Metric::AssumedMetres | Metric::Spheroid => 1.0,
    }
}

/// The same box on the other side of the antimeridian, or NULL if it does not cross it.
pub fn wrapped(ground_box: &str) -> String {
    format!(
        "CASE WHEN ST_XMin({ground_box}) < -180 THEN ST_Translate({ground_box}, 360, 0) \
         WHEN ST_XMax({ground_box}) > 180 THEN ST_Translate({ground_box}, -360, 0) END"
    )
}
