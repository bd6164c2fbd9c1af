//! Adds vertices to the edges whose course a projection, or the sphere, bends.

use super::Edges;
use super::lists::shapes;
use super::reproject::Leg;
use crate::crs::{CrsKind, LONGEST_DEGREE};
use crate::sql::lower::{Lowering, Routine};
use crate::sql::tree::{Sql, Term, sql};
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
    pub(super) fn followed(&mut self, leg: &Leg) -> Sql {
        let refined = self.refined(leg);
        let shortest = leg.shortest();
        let passes = self.dialect.routines().refined(
            &refined,
            ROUNDS,
            [EVEN.into(), PIECES.into()],
            [shortest.into(), LAST_PIECES.into()],
        );
        let is_coarse = self.is_coarse(leg, "v_line", "v_line_moved", shortest);
        let (moved, finely_moved) =
            (self.vertices_moved("v_line", leg), self.project(&passes, &leg.from, &leg.to));
        self.define(Routine {
            name: &leg.routine("followed"),
            parameters: &[("v_line", Geometry)],
            shortcut: None,
            locals: vec![("v_line_moved", Geometry, moved)],
            returns: Geometry,
            result: sql!("CASE WHEN $is_coarse\n    THEN $finely_moved ELSE v_line_moved END";
                is_coarse, finely_moved),
        })
    }

    fn is_coarse(&mut self, leg: &Leg, line: impl Term, moved: impl Term, metres: impl Term) -> Sql {
        let [from, to] = leg.units();
        let (before, after) = (
            sql!("$metres / $from::float8"; metres, from),
            sql!("$metres / $to::float8";
            metres, to),
        );
        sql!("$1 OR $2"; self.has_edge_over(line, &before), self.has_edge_over(moved, &after))
    }

    /// A routine that splits a line's edges of over `v_metres`, in the leg's first CRS.
    fn refined(&mut self, leg: &Leg) -> Sql {
        let (pieces, along) = (self.pieces(leg), self.along(leg.edges));
        let between = self.each(
            "v_j",
            [&self.series("1", "v_n - 1")],
            |[j]| sql!("$along(v_from, v_to, $j, v_n)"; along, j),
        );
        let split = self.define(Routine {
            name: &format!("split_{:?}", leg.edges).to_lowercase(),
            parameters: &[("v_from", Geometry), ("v_to", Geometry), ("v_count", Int)],
            shortcut: None,
            locals: vec![("v_n", Int, "v_count".into())],
            returns: shapes(),
            result: sql!("ARRAY[v_from] || $between"; between),
        });
        let [from, to] = leg.units();
        let lists = ["v_points", "v_points[2:]", "v_images", "v_images[2:]"];
        let points = self.each_flat("v_side", lists, |[a, b, moved_a, moved_b]| {
            sql!(
                "CASE WHEN greatest(ST_Distance($a, $b) * $from, ST_Distance($moved_a, $moved_b) * $to) > v_metres\n      \
                 THEN $split($a, $b, $pieces($a, $b, $moved_a, $moved_b, v_most)) ELSE ARRAY[$a] END";
                a, b, from, moved_a, moved_b, to, split, pieces)
        });
        let (line, moved) = (self.line_through(&points), self.vertices_moved("v_coarse", leg));
        let is_coarse = self.is_coarse(leg, "v_coarse", "v_image", "v_metres");
        let listed = |line: &'static str| sql!("CASE WHEN v_is_coarse THEN $1 END"; self.points_of(line));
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
            result: sql!("CASE WHEN v_is_coarse THEN $line ELSE v_coarse END"; line),
        })
    }

    /// A routine for the number of pieces that an edge needs. Its middle alone would miss an S-bend.
    fn pieces(&mut self, leg: &Leg) -> Sql {
        let (along, stray) = (self.along(leg.edges), self.stray(leg));
        let probes = self.each(
            "v_quarter",
            [&self.series("1", "3")],
            |[j]| sql!("ST_Force2D($along(v_start, v_end, $j, 4))"; along, j),
        );
        let probes = sql!("ST_MakeLine($probes)"; probes);
        let moved_probes = self.vertices_moved("v_probes", leg);
        let strays = self.each(
            "v_probe",
            [&self.points_of(&moved_probes)],
            |[probe]| sql!("$stray(v_start_moved, v_end_moved, $probe)"; stray, probe),
        );
        let (tolerance, width) = (leg.tolerance, "abs(ST_X(v_start) - ST_X(v_end))");
        let is_of_world = leg.edges == Edges::Straight && !matches!(leg.from.kind, CrsKind::Projected { .. });
        // Along a pole nothing strays, but the edge must still show which way round it goes.
        let fewest = match is_of_world && leg.to.kind == CrsKind::LonLat {
            true => sql!("ceil($width * $1 / 1e7)"; leg.units()[0], width),
            false => "1".into(),
        };
        let crosses = is_of_world
            && leg.from.kind == CrsKind::LonLat
            && matches!(leg.to.kind, CrsKind::Projected { .. });
        // On a regional map, the edge is near a tear if the map stretches it far beyond its ground length.
        let (mut tolerance, mut refusal) = (Sql::from(tolerance), sql!(""));
        if matches!(leg.to.kind, CrsKind::Projected { .. }) {
            tolerance = sql!("($tolerance * greatest(1, v_stretch))"; tolerance);
            refusal = sql!("WHEN v_stretch > $TORN THEN $1::int"; self.out_of_reach("v_start", leg), TORN);
        }
        let [from, to] = leg.units();
        let stretch = sql!(
            "ST_Distance(v_start_moved, v_end_moved) * $to / greatest(ST_Distance(v_start, v_end) * $from, 1e-9)";
            to, from);
        self.define(Routine {
            name: &leg.routine("pieces"),
            parameters: &[("v_start", Geometry), ("v_end", Geometry), ("v_start_moved", Geometry), ("v_end_moved", Geometry), ("v_limit", Int)],
            shortcut: crosses.then(|| (sql!("$width > $MEANT_TO_CROSS AND $width < 359.999999";
                width, MEANT_TO_CROSS), "1".into())),
            locals: vec![
                ("v_stretch", Float, stretch),
                ("v_probes", Geometry, probes),
                ("v_strays", Type::list(Float), strays),
                ("v_stray", Float, sql!("greatest(v_strays[1], v_strays[2], v_strays[3]) / $tolerance";
                    tolerance)),
            ],
            returns: Int,
            // A piece strays by the square of its share. The margin is for an edge that bends more at one end.
            result: sql!(
                "greatest($fewest, CASE $refusal WHEN v_stray > 1 THEN least(ceil(sqrt(1.3 * v_stray)), v_limit) ELSE 1 END)::int";
                fewest, refusal),
        })
    }

    /// A routine for the metres from a point to the straight line between two others, in the leg's second CRS.
    fn stray(&mut self, leg: &Leg) -> Sql {
        let apart = |axis: &'static str, a: &'static str, b: &'static str| sql!("(ST_$axis($a) - ST_$axis($b))"; axis, a, b);
        let (name, across): (_, &dyn Fn(Sql) -> Sql) = match leg.to.kind {
            CrsKind::LonLat => (
                "stray_in_degrees",
                &|x| sql!("($x - 360 * round($x / 360)) * cos(radians(least(abs(ST_Y(v_off)), 90)))"; x),
            ),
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
        sql!("$1 * $routine";
            if leg.to.kind == CrsKind::LonLat { LONGEST_DEGREE } else { leg.units()[1] }, routine)
    }

    /// A routine for the point `v_at` of `v_of` parts along an edge. It is the same to the last bit from
    /// either end, so that neighbours still share their border.
    fn along(&mut self, edges: Edges) -> Sql {
        let mixed = |of: &dyn Fn(&'static str) -> Sql| sql!("($1 * v_wa + $2 * v_wb)"; of("v_p"), of("v_q"));
        let (lon, lat) =
            (|p: &'static str| sql!("radians(ST_X($p))"; p), |p: &'static str| sql!("radians(ST_Y($p))"; p));
        let (name, locals, x, y) = if edges == Edges::GreatCircles {
            let cosine = sql!("sin($3) * sin($4) + cos($3) * cos($4) * cos($1 - $2)";
                lon("v_p"), lon("v_q"), lat("v_p"), lat("v_q"));
            let locals = vec![
                (
                    "v_arc",
                    Float,
                    sql!("greatest(acos(least(1, greatest(-1, $cosine))), 1e-9) / v_of"; cosine),
                ),
                ("v_wa", Float, "sin(v_arc * (v_of - v_at))".into()),
                ("v_wb", Float, "sin(v_arc * v_at)".into()),
                ("v_gx", Float, mixed(&|p| sql!("cos($1) * cos($2)"; lat(p), lon(p)))),
                ("v_gy", Float, mixed(&|p| sql!("cos($1) * sin($2)"; lat(p), lon(p)))),
            ];
            let z = mixed(&|p| sql!("sin($1)"; lat(p)));
            (
                "along_great_circle",
                locals,
                "degrees(atan2(v_gy, v_gx))".into(),
                sql!("degrees(atan2($z, sqrt(v_gx * v_gx + v_gy * v_gy)))"; z),
            )
        } else {
            let locals = vec![("v_wa", Float, "v_of - v_at".into()), ("v_wb", Float, "v_at".into())];
            let [x, y] = ["X", "Y"].map(|axis| sql!("$1 / v_of"; mixed(&|p| sql!("ST_$axis($p)"; axis, p))));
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
