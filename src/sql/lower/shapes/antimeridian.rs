//! Cuts shapes in longitude and latitude at the edge of the map, and closes rings over a pole.

use super::super::Lowering;
use super::super::routine::Routine;
use super::Edges;
use super::lists::shapes;
use crate::sql::quote;
use crate::types::Type::{self, Float, Geometry};

/// Rounding leaves whole-world data this many degrees outside.
const HAIR: &str = "1e-6";

impl Lowering<'_> {
    /// The same places, within 180° of the meridian `centre`. Edges are straight, however long.
    pub(super) fn within_longitudes(&mut self, geometry: &str, centre: f64, edges: Edges) -> String {
        let centre = quote::float(centre, self.engine);
        let is_inside = format!(
            "ST_IsEmpty(v_lon_lat) OR ST_XMin(v_lon_lat) >= v_middle - 180 - {HAIR} AND ST_XMax(v_lon_lat) <= v_middle + 180 + {HAIR}"
        );
        let (name, result) = if edges == Edges::None {
            (
                "point_in_range",
                "ST_Translate(v_lon_lat, -360 * round((ST_X(v_lon_lat) - v_middle) / 360), 0)".to_owned(),
            )
        } else {
            let cut = self.cut();
            let parts = self.each_flat("v_long_part", [&self.parts_of("v_lon_lat")], |[part]| {
                format!("{cut}({part}, v_middle)")
            });
            let assembled = self.assembled(&parts, "v_lon_lat");
            ("shape_in_range", format!("{}({assembled})", self.rejoined()))
        };
        let routine = self.define(Routine {
            name,
            parameters: &[("v_lon_lat", Geometry), ("v_middle", Float)],
            shortcut: Some((is_inside, "v_lon_lat".into())),
            locals: Vec::new(),
            returns: Geometry,
            result,
        });
        format!("{routine}({geometry}, {centre})")
    }

    /// The same places, with the parts that were cut at the antimeridian side by side again, east of 0°.
    pub fn uncut(&mut self, geometry: &str) -> String {
        let parts = self.parts_of("v_halves");
        let is_wide = self.any("v_half", &parts, |part| format!("ST_XMax({part}) - ST_XMin({part}) > 180"));
        let moved = self.each("v_west_half", [&parts], |[part]| {
            format!(
                "ST_Translate({part}, CASE WHEN ST_XMin({part}) + ST_XMax({part}) < 0 THEN 360 ELSE 0 END, 0)"
            )
        });
        let routine = self.define(Routine {
            name: "uncut",
            parameters: &[("v_maybe_cut", Geometry)],
            shortcut: None,
            locals: vec![("v_halves", Geometry, "v_maybe_cut".into())],
            returns: Geometry,
            result: format!(
                "CASE WHEN (ST_XMax(v_halves) - ST_XMin(v_halves) > 360 - 2 * {HAIR}) IS NOT TRUE THEN v_halves\n    \
                 WHEN {is_wide} THEN v_halves ELSE ST_Collect({moved}) END"
            ),
        });
        format!("{routine}({geometry})")
    }

    /// A routine that dissolves the polygons that met at the edge of another map.
    pub(super) fn rejoined(&mut self) -> String {
        let valid = self.made_valid("v_joined");
        self.define(Routine {
            name: "rejoined",
            parameters: &[("v_cut_up", Geometry)],
            shortcut: None,
            locals: vec![("v_joined", Geometry, "v_cut_up".into())],
            returns: Geometry,
            result: format!("CASE WHEN ST_Dimension(v_joined) < 2 THEN v_joined WHEN ST_IsValid(v_joined) THEN v_joined ELSE {valid} END"),
        })
    }

    /// A routine for the pieces of one point, line or polygon, each moved to within 180° of a meridian.
    fn cut(&mut self) -> String {
        let turn = |side: &str, sign: char| {
            format!("floor((ST_{side}(v_uncut) {sign} {HAIR} - v_meridian + 180) / 360)")
        };
        let piece = self.clipped("v_valid", "v_meridian");
        let pieces = self.each_flat("v_turn", [&self.series("v_west", "v_east")], |[turn]| {
            let piece = format!("ST_Translate({}, -360 * {turn}, 0)", piece(&format!("360 * {turn}")));
            self.parts_of(&piece)
        });
        let valid = self.rejoined();
        self.define(Routine {
            name: "cut",
            parameters: &[("v_uncut", Geometry), ("v_meridian", Float)],
            shortcut: None,
            locals: vec![
                ("v_west", Float, turn("XMin", '+')),
                ("v_east", Float, turn("XMax", '-')),
                ("v_valid", Geometry, format!("CASE WHEN v_east > v_west THEN {valid}(v_uncut) END")),
            ],
            returns: shapes(),
            result: format!(
                "CASE WHEN v_east > v_west THEN {}\n    ELSE ARRAY[ST_Translate(v_uncut, -360 * v_west, 0)] END",
                self.those("v_cut_piece", &pieces, |piece| format!("NOT ST_IsEmpty({piece})"))
            ),
        })
    }

    /// What of `shape` lies within 180° of a meridian that is some degrees east of `centre`.
    fn clipped(&self, shape: &'static str, centre: &'static str) -> impl Fn(&str) -> String + use<> {
        let srid = if self.engine == crate::types::Engine::Postgis {
            format!(", ST_SRID({shape})")
        } else {
            String::new()
        };
        move |east| {
            // PROJ takes the edge of a map that is not centred on Greenwich for either of its sides.
            let half = format!("CASE WHEN {centre} = 0 THEN 180 ELSE 180 - 1e-9::float8 END");
            let strip = format!(
                "ST_MakeEnvelope({centre} + {east} - {half}, -91, {centre} + {east} + {half}, 91{srid})"
            );
            format!("ST_CollectionExtract(ST_Intersection({shape}, {strip}), ST_Dimension({shape}) + 1)")
        }
    }

    /// A routine for the pieces of a line whose edges take the short way round, within 180° of a meridian.
    pub(super) fn line_on_globe(&mut self) -> String {
        let (cut, unwrapped) = (self.cut(), self.unwrapped());
        self.define(Routine {
            name: "line_on_globe",
            parameters: &[("v_track", Geometry), ("v_track_centre", Float)],
            shortcut: None,
            locals: vec![("v_unbroken", Geometry, format!("{unwrapped}(v_track)"))],
            returns: shapes(),
            result: format!("{cut}(v_unbroken, v_track_centre)"),
        })
    }

    /// The same for the rings of a polygon.
    pub(super) fn polygon_on_globe(&mut self) -> String {
        let (cut, inside) = (self.cut(), self.inside_ring());
        let jumps = self.has_long_edge("ST_Collect(v_outlines)", "180");
        let insides =
            self.each("v_bounding", ["v_outlines"], |[ring]| format!("{inside}({ring}, v_outline_centre)"));
        let holed = format!(
            "CASE WHEN {} = 1 THEN v_insides[1] ELSE ST_Difference(v_insides[1], {}) END",
            self.count("v_insides"),
            self.union_of("v_insides[2:]")
        );
        self.define(Routine {
            name: "polygon_on_globe",
            parameters: &[("v_outlines", shapes()), ("v_outline_centre", Float)],
            shortcut: None,
            locals: vec![
                ("v_insides", shapes(), format!("CASE WHEN {jumps} THEN {insides} END")),
                (
                    "v_plain",
                    Geometry,
                    format!("CASE WHEN v_insides IS NULL THEN {} END", self.polygon_of("v_outlines")),
                ),
            ],
            returns: shapes(),
            result: format!(
                "CASE WHEN v_insides IS NULL THEN {cut}(v_plain, v_outline_centre)\n    ELSE {} END",
                self.parts_of(&holed)
            ),
        })
    }

    /// A routine that lets a line's longitudes run on past ±180, where they jumped.
    fn unwrapped(&mut self) -> String {
        let turns = self.each("v_leg", ["v_stops", "v_stops[1:1] || v_stops"], |[to, from]| {
            format!("coalesce(round((ST_X({from}) - ST_X({to})) / 360), 0)")
        });
        let moved = self.each("v_stop", ["v_stops", &self.running_sums("v_turns")], |[point, turns]| {
            format!("ST_Translate({point}, 360 * {turns}, 0)")
        });
        let line = self.line_through(&format!("({moved})[1:{}]", self.count("v_stops")));
        let jumps = self.has_edge_over("v_wrapped", "180");
        self.define(Routine {
            name: "unwrapped",
            parameters: &[("v_wrapped", Geometry)],
            shortcut: Some((format!("NOT {jumps}"), "v_wrapped".into())),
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
    fn inside_ring(&mut self) -> String {
        let (cut, unwrapped, valid) = (self.cut(), self.unwrapped(), self.rejoined());
        let laps = self.each_flat("v_lap", [&self.series("-3", "3")], |[lap]| {
            self.points_of(&format!("ST_Translate(v_loop, {lap} * v_round, 0)"))
        });
        let pole = "CASE WHEN ST_Y(ST_Centroid(v_loop)) < 0 THEN -90 ELSE 90 END";
        let at_pole =
            |laps: &str| Self::point_at("v_laps[1]", &format!("ST_X(v_laps[1]) + {laps} * v_round"), pole);
        let closed =
            self.line_through(&format!("v_laps || ARRAY[{}, {}, v_laps[1]]", at_pole("7"), at_pole("0")));
        let around_pole = self.clipped("v_enclosed", "v_ring_centre")("0");
        self.define(Routine {
            name: "inside_ring",
            parameters: &[("v_ring", Geometry), ("v_ring_centre", Float)],
            shortcut: None,
            locals: vec![
                ("v_loop", Geometry, format!("{unwrapped}(v_ring)")),
                ("v_round", Float, "360 * round((ST_X(ST_EndPoint(v_loop)) - ST_X(ST_StartPoint(v_loop))) / 360)".into()),
                ("v_laps", shapes(), format!("CASE WHEN v_round <> 0 THEN {laps} END")),
                ("v_edge", shapes(), format!("ARRAY[CASE WHEN v_round <> 0 THEN {closed} ELSE v_loop END]")),
                ("v_enclosed", Geometry, format!("{valid}({})", self.polygon_of("v_edge"))),
            ],
            returns: Geometry,
            result: format!(
                "CASE WHEN v_round <> 0 THEN {around_pole}\n    ELSE {valid}(ST_Collect({cut}(v_enclosed, v_ring_centre))) END"
            ),
        })
    }
}
