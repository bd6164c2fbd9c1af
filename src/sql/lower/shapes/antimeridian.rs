//! Cuts shapes in longitude and latitude at the edge of the map, and closes rings over a pole.

use super::Edges;
use super::lists::shapes;
use crate::ir::ColumnId;
use crate::sql::lower::{Lowering, Routine};
use crate::sql::tree::{Sql, Term, sql};
use crate::types::Type::{self, Float, Geometry};

/// Rounding leaves whole-world data this many degrees outside.
const HAIR: &str = "1e-6";

impl Lowering<'_> {
    /// The same places, within 180° of the meridian `centre`. Edges are straight, however long.
    pub(super) fn within_longitudes(&mut self, geometry: impl Term, centre: f64, edges: Edges) -> Sql {
        let centre = Sql::float(centre);
        let is_inside = sql!(
            "ST_IsEmpty(v_lon_lat) OR ST_XMin(v_lon_lat) >= v_middle - 180 - $HAIR AND ST_XMax(v_lon_lat) <= v_middle + 180 + $HAIR";
            HAIR);
        let (name, result) = if edges == Edges::None {
            (
                "point_in_range",
                "ST_Translate(v_lon_lat, -360 * round((ST_X(v_lon_lat) - v_middle) / 360), 0)".into(),
            )
        } else {
            let cut = self.cut();
            let parts = self.each_flat(
                "v_long_part",
                [&self.parts_of("v_lon_lat")],
                |[part]| sql!("$cut($part, v_middle)"; cut, part),
            );
            let assembled = self.assembled(&parts, "v_lon_lat");
            ("shape_in_range", sql!("$1($assembled)"; self.rejoined(), assembled))
        };
        let routine = self.define(Routine {
            name,
            parameters: &[("v_lon_lat", Geometry), ("v_middle", Float)],
            shortcut: Some((is_inside, "v_lon_lat".into())),
            locals: Vec::new(),
            returns: Geometry,
            result,
        });
        sql!("$routine($geometry, $centre)"; routine, geometry, centre)
    }

    /// `geometry`, which may be the column `id`, with the parts that were cut at the antimeridian side by side again.
    pub fn uncut(&mut self, geometry: &Sql, id: Option<ColumnId>) -> Sql {
        if !self.wraps() || id.is_some_and(|id| self.geometry(id).is_point()) {
            return geometry.clone();
        }
        let parts = self.parts_of("v_halves");
        let is_wide = self.any("v_half", &parts, |part| sql!("ST_XMax($part) - ST_XMin($part) > 180"; part));
        let moved = self.each("v_west_half", [&parts], |[part]| {
            sql!("ST_Translate($part, CASE WHEN ST_XMin($part) + ST_XMax($part) < 0 THEN 360 ELSE 0 END, 0)";
                part)
        });
        let routine = self.define(Routine {
            name: "uncut",
            parameters: &[("v_maybe_cut", Geometry)],
            shortcut: None,
            locals: vec![("v_halves", Geometry, "v_maybe_cut".into())],
            returns: Geometry,
            result: sql!(
                "CASE WHEN (ST_XMax(v_halves) - ST_XMin(v_halves) > 360 - 2 * $HAIR) IS NOT TRUE THEN v_halves\n    \
                 WHEN $is_wide THEN v_halves ELSE ST_Collect($moved) END";
                HAIR, is_wide, moved),
        });
        sql!("$routine($geometry)"; routine, geometry)
    }

    /// A routine that dissolves the polygons that met at the edge of another map.
    pub(super) fn rejoined(&mut self) -> Sql {
        let valid = self.made_valid("v_joined");
        self.define(Routine {
            name: "rejoined",
            parameters: &[("v_cut_up", Geometry)],
            shortcut: None,
            locals: vec![("v_joined", Geometry, "v_cut_up".into())],
            returns: Geometry,
            result: sql!(
                "CASE WHEN ST_Dimension(v_joined) < 2 THEN v_joined WHEN ST_IsValid(v_joined) THEN v_joined ELSE $valid END";
                valid),
        })
    }

    /// A routine for the pieces of one point, line or polygon, each moved to within 180° of a meridian.
    fn cut(&mut self) -> Sql {
        let turn = |side: &'static str, sign: &'static str| sql!("floor((ST_$side(v_uncut) $sign $HAIR - v_meridian + 180) / 360)"; side, sign, HAIR);
        let pieces = self.each_flat("v_turn", [&self.series("v_west", "v_east")], |[turn]| {
            let piece = sql!("ST_Translate($1, -360 * $turn, 0)"; self.clipped("v_valid", "v_meridian", &sql!("360 * $turn"; turn)), turn);
            self.parts_of(&piece)
        });
        let valid = self.rejoined();
        self.define(Routine {
            name: "cut",
            parameters: &[("v_uncut", Geometry), ("v_meridian", Float)],
            shortcut: None,
            locals: vec![
                ("v_west", Float, turn("XMin", "+")),
                ("v_east", Float, turn("XMax", "-")),
                ("v_valid", Geometry, sql!("CASE WHEN v_east > v_west THEN $valid(v_uncut) END"; valid)),
            ],
            returns: shapes(),
            result: sql!(
                "CASE WHEN v_east > v_west THEN $1\n    ELSE ARRAY[ST_Translate(v_uncut, -360 * v_west, 0)] END";
                self.those("v_cut_piece", &pieces, |piece| sql!("NOT ST_IsEmpty($piece)"; piece))),
        })
    }

    /// What of `shape` lies within 180° of a meridian that is some degrees `east` of `centre`.
    fn clipped(&self, shape: &'static str, centre: &'static str, east: impl Term) -> Sql {
        // PROJ takes the edge of a map that is not centred on Greenwich for either of its sides.
        let half = sql!("CASE WHEN $centre = 0 THEN 180 ELSE 180 - 1e-9::float8 END"; centre);
        let strip = sql!("ST_MakeEnvelope($centre + $east - $half, -91, $centre + $east + $half, 91)"; centre, east, half);
        sql!("ST_CollectionExtract(ST_Intersection($shape, $1), ST_Dimension($shape) + 1)"; self.labelled_as(&strip, shape), shape)
    }

    /// A routine for the pieces of a line whose edges take the short way round, within 180° of a meridian.
    pub(super) fn line_on_globe(&mut self) -> Sql {
        let (cut, unwrapped) = (self.cut(), self.unwrapped());
        self.define(Routine {
            name: "line_on_globe",
            parameters: &[("v_track", Geometry), ("v_track_centre", Float)],
            shortcut: None,
            locals: vec![("v_unbroken", Geometry, sql!("$unwrapped(v_track)"; unwrapped))],
            returns: shapes(),
            result: sql!("$cut(v_unbroken, v_track_centre)"; cut),
        })
    }

    /// The same for the rings of a polygon.
    pub(super) fn polygon_on_globe(&mut self) -> Sql {
        let (cut, inside) = (self.cut(), self.inside_ring());
        let jumps = self.has_long_edge("ST_Collect(v_outlines)", "180");
        let insides = self.each("v_bounding", ["v_outlines"], |[ring]| {
            sql!("$inside($ring, v_outline_centre)";
                inside, ring)
        });
        let holed = sql!("CASE WHEN $1 = 1 THEN v_insides[1] ELSE ST_Difference(v_insides[1], $2) END";
            self.count("v_insides"), self.union_of("v_insides[2:]"));
        self.define(Routine {
            name: "polygon_on_globe",
            parameters: &[("v_outlines", shapes()), ("v_outline_centre", Float)],
            shortcut: None,
            locals: vec![
                ("v_insides", shapes(), sql!("CASE WHEN $jumps THEN $insides END"; jumps, insides)),
                (
                    "v_plain",
                    Geometry,
                    sql!("CASE WHEN v_insides IS NULL THEN $1 END"; self.polygon_of("v_outlines")),
                ),
            ],
            returns: shapes(),
            result: sql!("CASE WHEN v_insides IS NULL THEN $cut(v_plain, v_outline_centre)\n    ELSE $1 END";
                self.parts_of(&holed), cut),
        })
    }

    /// A routine that lets a line's longitudes run on past ±180, where they jumped.
    fn unwrapped(&mut self) -> Sql {
        let turns = self.each(
            "v_leg",
            ["v_stops", "v_stops[1:1] || v_stops"],
            |[to, from]| sql!("coalesce(round((ST_X($from) - ST_X($to)) / 360), 0)"; from, to),
        );
        let moved = self.each(
            "v_stop",
            ["v_stops".into(), self.listed(|it| it.running_sums, ["v_turns"])],
            |[point, turns]| sql!("ST_Translate($point, 360 * $turns, 0)"; point, turns),
        );
        let line = self.line_through(&sql!("($moved)[1:$1]"; self.count("v_stops"), moved));
        let jumps = self.has_edge_over("v_wrapped", "180");
        self.define(Routine {
            name: "unwrapped",
            parameters: &[("v_wrapped", Geometry)],
            shortcut: Some((sql!("NOT $jumps"; jumps), "v_wrapped".into())),
            locals: vec![
                ("v_stops", shapes(), self.points_of("v_wrapped")),
                ("v_turns", Type::list(Float), turns),
            ],
            returns: Geometry,
            result: line,
        })
    }

    /// A routine for what a ring encloses. One that goes round the Earth encloses the nearer pole: it is
    /// laid end to end and closed along that pole, so far out that the map shows no seam.
    fn inside_ring(&mut self) -> Sql {
        let (cut, unwrapped, valid) = (self.cut(), self.unwrapped(), self.rejoined());
        let laps = self.each_flat("v_lap", [&self.series("-3", "3")], |[lap]| {
            self.points_of(&sql!("ST_Translate(v_loop, $lap * v_round, 0)"; lap))
        });
        let pole = "CASE WHEN ST_Y(ST_Centroid(v_loop)) < 0 THEN -90 ELSE 90 END";
        let at_pole = |laps: &'static str| {
            Self::point_at("v_laps[1]", &sql!("ST_X(v_laps[1]) + $laps * v_round"; laps), pole)
        };
        let closed =
            self.line_through(&sql!("v_laps || ARRAY[$1, $2, v_laps[1]]"; at_pole("7"), at_pole("0")));
        let around_pole = self.clipped("v_enclosed", "v_ring_centre", "0");
        self.define(Routine {
            name: "inside_ring",
            parameters: &[("v_ring", Geometry), ("v_ring_centre", Float)],
            shortcut: None,
            locals: vec![
                ("v_loop", Geometry, sql!("$unwrapped(v_ring)"; unwrapped)),
                ("v_round", Float, "360 * round((ST_X(ST_EndPoint(v_loop)) - ST_X(ST_StartPoint(v_loop))) / 360)".into()),
                ("v_laps", shapes(), sql!("CASE WHEN v_round <> 0 THEN $laps END"; laps)),
                ("v_edge", shapes(), sql!("ARRAY[CASE WHEN v_round <> 0 THEN $closed ELSE v_loop END]"; closed)),
                ("v_enclosed", Geometry, sql!("$valid($1)"; self.polygon_of("v_edge"), valid)),
            ],
            returns: Geometry,
            result: sql!(
                "CASE WHEN v_round <> 0 THEN $around_pole\n    ELSE $valid(ST_Collect($cut(v_enclosed, v_ring_centre))) END";
                around_pole, valid, cut),
        })
    }
}
