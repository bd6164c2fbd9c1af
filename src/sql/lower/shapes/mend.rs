//! Shapes that files hold, and that the engines refuse or disagree about.

use super::lists::shapes;
use crate::catalog::Shape;
use crate::sql::lower::{Lowering, Routine, form};
use crate::sql::tree::{Sql, Term, sql};
use crate::types::Type::{Bool, Geometry};

fn is_nan(point: impl Term) -> Sql {
    sql!("ST_X($point) + ST_Y($point) = 'NaN'::float8"; point)
}

impl Lowering<'_> {
    /// Whether it has an empty part or ring, a NaN, a line of one point, or a ring that is open or too short.
    pub fn is_broken(&mut self, geometry: impl Term, shape: Option<Shape>) -> Sql {
        if shape == Some(Shape::Point) {
            return is_nan(geometry);
        }
        let is_bad_ring = |ring: &Sql| sql!("ST_NPoints($ring) < 4 OR NOT ST_IsClosed($ring) OR ST_Length($ring) = 'NaN'::float8"; ring);
        let part = self.define(Routine {
            name: "is_broken_part",
            parameters: &[("v_piece", Geometry)],
            shortcut: None,
            locals: Vec::new(),
            returns: Bool,
            result: sql!(
                "CASE WHEN ST_IsEmpty(v_piece) THEN true\n    WHEN ST_Dimension(v_piece) = 0 THEN $1\n    \
                 WHEN ST_Dimension(v_piece) = 1 THEN ST_NPoints(v_piece) < 2 OR ST_Length(v_piece) = 'NaN'::float8\n    \
                 ELSE $2 END";
                is_nan("v_piece"), self.any("v_tested_ring", &self.rings_of("v_piece"), is_bad_ring)),
        });
        let whole = self.define(Routine {
            name: "is_broken",
            parameters: &[("v_tested", Geometry)],
            shortcut: Some((
                sql!("$1 AND ST_Length(v_tested) < 'Infinity'::float8"; is_one_line("v_tested")),
                "false".into(),
            )),
            locals: Vec::new(),
            returns: Bool,
            result: sql!("NOT ST_IsEmpty(v_tested) AND $1";
                self.any("v_tested_part", &self.parts_of("v_tested"), |piece| sql!("$part($piece)"; part, piece))),
        });
        sql!("$whole($geometry)"; whole, geometry)
    }

    /// A broken shape without its NaNs and its empty parts, and with its rings closed.
    pub fn mended(&mut self, geometry: impl Term, shape: Option<Shape>) -> Sql {
        if shape == Some(Shape::Point) {
            return "'POINT EMPTY'::geometry".into();
        }
        let last = sql!("v_sound[$1]"; self.count("v_sound"));
        let is_open = sql!("ST_X(v_sound[1]) <> ST_X($last) OR ST_Y(v_sound[1]) <> ST_Y($last)"; last);
        let through = self.line_through("v_closed");
        let line = self.define(Routine {
            name: "mended_line",
            parameters: &[("v_course", Geometry), ("v_is_ring", Bool)],
            shortcut: None,
            locals: vec![
                ("v_sound", shapes(), self.those("v_vertex", &self.points_of("v_course"), |it| sql!("NOT $1";
                    is_nan(it)))),
                ("v_closed", shapes(), sql!(
                    "CASE WHEN $1 = 1 OR v_is_ring AND ($is_open) THEN v_sound || v_sound[1:1] ELSE v_sound END";
                    self.count("v_sound"), is_open)),
            ],
            returns: Geometry,
            result: sql!("CASE WHEN $1 >= CASE WHEN v_is_ring THEN 4 ELSE 2 END THEN $through END";
                self.count("v_closed"), through),
        });
        let is_there = |it: &Sql| sql!("NOT ST_IsEmpty($it)"; it);
        let rings = self.each("v_given_ring", [&self.rings_of("v_area")], |[ring]| {
            sql!("$line($ring, true)";
                line, ring)
        });
        let polygon = self.define(Routine {
            name: "mended_polygon",
            parameters: &[("v_area", Geometry)],
            shortcut: None,
            locals: vec![
                ("v_all_rings", shapes(), rings),
                ("v_kept_rings", shapes(), self.those("v_kept_ring", "v_all_rings", is_there)),
            ],
            returns: Geometry,
            result: sql!("CASE WHEN v_all_rings[1] IS NOT NULL THEN $1 END"; self.polygon_of("v_kept_rings")),
        });
        let parts = self.each("v_given_part", [&self.parts_of("v_broken")], |[part]| {
            sql!(
                "CASE WHEN ST_IsEmpty($part) THEN NULL WHEN ST_Dimension($part) = 2 THEN $polygon($part)\n    \
                 WHEN ST_Dimension($part) = 1 THEN $line($part, false) WHEN NOT $1 THEN $part END";
                is_nan(&part), part, polygon, line)
        });
        let assembled = self.assembled("v_kept_parts", "v_broken");
        let whole = self.define(Routine {
            name: "mended",
            parameters: &[("v_broken", Geometry)],
            shortcut: None,
            locals: vec![("v_kept_parts", shapes(), self.those("v_kept_part", &parts, is_there))],
            returns: Geometry,
            result: sql!(
                "CASE WHEN $1 > 0 THEN $assembled\n    \
                 ELSE (ARRAY['POINT EMPTY', 'LINESTRING EMPTY', 'POLYGON EMPTY'])[ST_Dimension(v_broken) + 1]::geometry END";
                self.count("v_kept_parts"), assembled),
        });
        sql!("$whole($geometry)"; whole, geometry)
    }

    /// A polygon stays a polygon: the spikes that repair leaves as lines are dropped.
    pub fn made_valid(&mut self, invalid: impl Term) -> Sql {
        let routine = self.define(Routine {
            name: "made_valid",
            parameters: &[("v_invalid", Geometry)],
            shortcut: Some((
                self.is_kind("v_invalid", &["GeometryCollection"]),
                "ST_MakeValid(v_invalid)".into(),
            )),
            locals: vec![("v_areal", Geometry, "ST_CollectionExtract(ST_MakeValid(v_invalid), 3)".into())],
            returns: Geometry,
            result: sql!("CASE WHEN ST_IsEmpty(v_areal) THEN $1 ELSE v_areal END";
                self.labelled_as("'POLYGON EMPTY'::geometry", "v_invalid")),
        });
        sql!("$routine($invalid)"; routine, invalid)
    }

    /// `geometry` with the SRID of `like`, where geometry has one.
    pub fn labelled_as(&self, geometry: impl Term, like: impl Term) -> Sql {
        form!(self, labelled, geometry, sql!("ST_SRID($like)"; like))
    }
}

/// The quick test that nearly every line passes.
pub fn is_one_line(geometry: impl Term) -> Sql {
    sql!("ST_NumGeometries($geometry) = 1 AND ST_Length($geometry) > 0"; geometry)
}
