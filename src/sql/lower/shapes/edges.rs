//! Adds vertices to the edges whose course a projection, or the sphere, bends.

use super::super::Lowering;
use super::super::routine::Routine;
use super::super::spheroid::LONGEST_DEGREE;
use super::Edges;
use super::lists::shapes;
use super::reproject::Leg;
use crate::crs::CrsKind;
use crate::types::Engine;
use crate::types::Type::{self, Float, Geometry, Int};

/// An edge bends evenly if it spans no more metres than this, on either map.
const EVEN: f64 = 200_000.0;

/// A longer one is cut into at most so many pieces, in each of so many rounds. At a pole that ends in
/// pieces of a metre.
const PIECES: u32 = 16;
const ROUNDS: u32 = 6;

/// The most pieces for an edge that bends evenly.
const LAST_PIECES: u32 = 1000;

/// No map is of use where it draws an edge this many times its length.
const TORN: u32 = 200;

/// An edge in longitude and latitude that spans more degrees than this, but not all 360, was meant to
/// cross the antimeridian.
const MEANT_TO_CROSS: u32 = 300;

impl Lowering<'_> {
    /// A routine for a line in the leg's second CRS, whose edges keep their course. Longitudes may jump.
    pub(super) fn followed(&mut self, leg: &Leg) -> String {
        let refined = self.refined(leg);
        let shortest = leg.shortest();
        // Each of DuckDB's macros is planned as often as it is written.
        let passes = match self.engine {
            Engine::Duckdb => format!(
                "list_reduce([v_line FOR v_copy IN range({})], lambda v_so_far, v_unused, v_pass:\n    \
                 {refined}(v_so_far, if(v_pass > {last}, {shortest}, {EVEN}), if(v_pass > {last}, {LAST_PIECES}, {PIECES})))",
                ROUNDS + 2,
                last = ROUNDS + 1,
            ),
            _ => (1..=ROUNDS + 1).fold("v_line".to_owned(), |line, number| match number > ROUNDS {
                true => format!("{refined}({line}, {shortest}, {LAST_PIECES})"),
                false => format!("{refined}({line}, {EVEN}, {PIECES})"),
            }),
        };
        let is_coarse = self.is_coarse(leg, "v_line", "v_line_moved", &shortest.to_string());
        let (moved, finely_moved) =
            (self.vertices_moved("v_line", leg), self.project(&passes, &leg.from, &leg.to));
        self.define(Routine {
            name: &leg.routine("followed"),
            parameters: &[("v_line", Geometry)],
            shortcut: None,
            locals: vec![("v_line_moved", Geometry, moved)],
            returns: Geometry,
            result: format!("CASE WHEN {is_coarse}\n    THEN {finely_moved} ELSE v_line_moved END"),
        })
    }

    fn is_coarse(&mut self, leg: &Leg, line: &str, moved: &str, metres: &str) -> String {
        let [from, to] = leg.units();
        let (before, after) = (format!("{metres} / {from}::float8"), format!("{metres} / {to}::float8"));
        format!("{} OR {}", self.has_edge_over(line, &before), self.has_edge_over(moved, &after))
    }

    /// A routine that splits a line's edges of over `v_metres`, in the leg's first CRS.
    fn refined(&mut self, leg: &Leg) -> String {
        let (pieces, along) = (self.pieces(leg), self.along(leg.edges));
        let between = self
            .each("v_j", [&self.series("1", "v_n - 1")], |[j]| format!("{along}(v_from, v_to, {j}, v_n)"));
        let split = self.define(Routine {
            name: &format!("split_{:?}", leg.edges).to_lowercase(),
            parameters: &[("v_from", Geometry), ("v_to", Geometry), ("v_count", Int)],
            shortcut: None,
            locals: vec![("v_n", Int, "v_count".into())],
            returns: shapes(),
            result: format!("ARRAY[v_from] || {between}"),
        });
        let [from, to] = leg.units();
        let lists = ["v_points", "v_points[2:]", "v_images", "v_images[2:]"];
        let points = self.each_flat("v_side", lists, |[a, b, moved_a, moved_b]| {
            format!(
                "CASE WHEN greatest(ST_Distance({a}, {b}) * {from}, ST_Distance({moved_a}, {moved_b}) * {to}) > v_metres\n      \
                 THEN {split}({a}, {b}, {pieces}({a}, {b}, {moved_a}, {moved_b}, v_most)) ELSE ARRAY[{a}] END"
            )
        });
        let (line, moved) = (self.line_through(&points), self.vertices_moved("v_coarse", leg));
        let is_coarse = self.is_coarse(leg, "v_coarse", "v_image", "v_metres");
        let listed = |line: &str| format!("CASE WHEN v_is_coarse THEN {} END", self.points_of(line));
        self.define(Routine {
            name: &leg.routine("refined"),
            parameters: &[("v_coarse", Geometry), ("v_metres", Float), ("v_most", Int)],
            shortcut: None,
            locals: vec![
                ("v_image", Geometry, moved),
                ("v_is_coarse", Type::Bool, is_coarse),
                ("v_points", shapes(), listed("v_coarse")),
                ("v_images", shapes(), listed("v_image")),
            ],
            returns: Geometry,
            result: format!("CASE WHEN v_is_coarse THEN {line} ELSE v_coarse END"),
        })
    }

    /// A routine for the number of pieces that an edge needs. Its middle alone would miss an S-bend.
    fn pieces(&mut self, leg: &Leg) -> String {
        let (along, stray) = (self.along(leg.edges), self.stray(leg));
        let probes = self.each("v_quarter", [&self.series("1", "3")], |[j]| {
            format!("ST_Force2D({along}(v_start, v_end, {j}, 4))")
        });
        let probes = format!("ST_MakeLine({probes})");
        let moved_probes = self.vertices_moved("v_probes", leg);
        let strays = self.each("v_probe", [&self.points_of(&moved_probes)], |[probe]| {
            format!("{stray}(v_start_moved, v_end_moved, {probe})")
        });
        let (tolerance, width) = (leg.tolerance, "abs(ST_X(v_start) - ST_X(v_end))");
        let is_of_world = leg.edges == Edges::Straight && !matches!(leg.from.kind, CrsKind::Projected { .. });
        // Along a pole nothing strays, but the edge must still show which way round it goes.
        let fewest = match is_of_world && leg.to.kind == CrsKind::LonLat {
            true => format!("ceil({width} * {} / 1e7)", leg.units()[0]),
            false => "1".into(),
        };
        let crosses = is_of_world
            && leg.from.kind == CrsKind::LonLat
            && matches!(leg.to.kind, CrsKind::Projected { .. });
        // On a regional map, the edge is near a tear if the map stretches it far beyond its ground length.
        let (mut tolerance, mut refusal) = (tolerance.to_string(), String::new());
        if matches!(leg.to.kind, CrsKind::Projected { .. }) {
            tolerance = format!("({tolerance} * greatest(1, v_stretch))");
            refusal = format!("WHEN v_stretch > {TORN} THEN {}::int ", self.out_of_reach("v_start", leg));
        }
        let [from, to] = leg.units();
        let stretch = format!(
            "ST_Distance(v_start_moved, v_end_moved) * {to} / greatest(ST_Distance(v_start, v_end) * {from}, 1e-9)"
        );
        self.define(Routine {
            name: &leg.routine("pieces"),
            parameters: &[("v_start", Geometry), ("v_end", Geometry), ("v_start_moved", Geometry), ("v_end_moved", Geometry), ("v_limit", Int)],
            shortcut: crosses.then(|| (format!("{width} > {MEANT_TO_CROSS} AND {width} < 359.999999"), "1".into())),
            locals: vec![
                ("v_stretch", Float, stretch),
                ("v_probes", Geometry, probes),
                ("v_strays", Type::list(Float), strays),
                ("v_stray", Float, format!("greatest(v_strays[1], v_strays[2], v_strays[3]) / {tolerance}")),
            ],
            returns: Int,
            // A piece strays by the square of its share. The margin is for an edge that bends more at one end.
            result: format!("greatest({fewest}, CASE {refusal}WHEN v_stray > 1 THEN least(ceil(sqrt(1.3 * v_stray)), v_limit) ELSE 1 END)::int"),
        })
    }

    /// A routine for the metres from a point to the straight line between two others, in the leg's second CRS.
    fn stray(&mut self, leg: &Leg) -> String {
        let apart = |axis: &str, a: &str, b: &str| format!("(ST_{axis}({a}) - ST_{axis}({b}))");
        let (name, across): (_, &dyn Fn(String) -> String) = match leg.to.kind {
            CrsKind::LonLat => ("stray_in_degrees", &|x| {
                format!("({x} - 360 * round({x} / 360)) * cos(radians(least(abs(ST_Y(v_off)), 90)))")
            }),
            _ => ("stray", &|x| x),
        };
        let routine = self.define(Routine {
            name: &format!("{name}_units"),
            parameters: &[("v_one", Geometry), ("v_two", Geometry), ("v_off", Geometry)],
            shortcut: None,
            locals: vec![
                ("v_ox", Float, across(apart("X", "v_off", "v_one"))),
                ("v_oy", Float, apart("Y", "v_off", "v_one")),
                ("v_lx", Float, across(apart("X", "v_two", "v_one"))),
                ("v_ly", Float, apart("Y", "v_two", "v_one")),
                ("v_share", Float, "least(1, greatest(0, (v_ox * v_lx + v_oy * v_ly) / greatest(v_lx * v_lx + v_ly * v_ly, 1e-30)))".into()),
            ],
            returns: Float,
            result: "sqrt(power(v_ox - v_share * v_lx, 2) + power(v_oy - v_share * v_ly, 2))".into(),
        });
        format!(
            "{} * {routine}",
            if leg.to.kind == CrsKind::LonLat { LONGEST_DEGREE } else { leg.units()[1] }
        )
    }

    /// A routine for the point `v_at` of `v_of` parts along an edge. It is the same to the last bit from
    /// either end, so that neighbours still share their border.
    fn along(&mut self, edges: Edges) -> String {
        let mixed = |of: &dyn Fn(&str) -> String| format!("({} * v_wa + {} * v_wb)", of("v_p"), of("v_q"));
        let (lon, lat) = (|p: &str| format!("radians(ST_X({p}))"), |p: &str| format!("radians(ST_Y({p}))"));
        let (name, locals, x, y) = if edges == Edges::GreatCircles {
            let cosine = format!(
                "sin({a}) * sin({b}) + cos({a}) * cos({b}) * cos({} - {})",
                lon("v_p"),
                lon("v_q"),
                a = lat("v_p"),
                b = lat("v_q")
            );
            let locals = vec![
                ("v_arc", Float, format!("greatest(acos(least(1, greatest(-1, {cosine}))), 1e-9) / v_of")),
                ("v_wa", Float, "sin(v_arc * (v_of - v_at))".into()),
                ("v_wb", Float, "sin(v_arc * v_at)".into()),
                ("v_gx", Float, mixed(&|p| format!("cos({}) * cos({})", lat(p), lon(p)))),
                ("v_gy", Float, mixed(&|p| format!("cos({}) * sin({})", lat(p), lon(p)))),
            ];
            let z = mixed(&|p| format!("sin({})", lat(p)));
            (
                "along_great_circle",
                locals,
                "degrees(atan2(v_gy, v_gx))".into(),
                format!("degrees(atan2({z}, sqrt(v_gx * v_gx + v_gy * v_gy)))"),
            )
        } else {
            let locals = vec![("v_wa", Float, "v_of - v_at".into()), ("v_wb", Float, "v_at".into())];
            let [x, y] = ["X", "Y"].map(|axis| format!("{} / v_of", mixed(&|p| format!("ST_{axis}({p})"))));
            ("along_line", locals, x, y)
        };
        let with_height = "CASE WHEN ST_ZMFlag(v_p) = 0 THEN v_p ELSE ST_LineInterpolatePoint(ST_MakeLine(v_p, v_q), v_at::float8 / v_of) END";
        self.define(Routine {
            name,
            parameters: &[("v_p", Geometry), ("v_q", Geometry), ("v_at", Int), ("v_of", Int)],
            shortcut: None,
            locals,
            returns: Geometry,
            result: Self::point_at(with_height, &x, &y),
        })
    }
}
