//! Spatial predicates that give the same answer on degenerate shapes in every version of GEOS.

use super::lists::shapes;
use super::mend::is_one_line;
use crate::catalog::Shape;
use crate::ir::ColumnId;
use crate::sql::lower::{Lowering, Routine};
use crate::sql::tree::{Sql, Term, sql};
use crate::types::Type::Geometry;

impl Lowering<'_> {
    /// A call of the spatial predicate `function`. Each geometry that is a column comes with its id.
    pub fn relation(&mut self, function: &'static str, sides: [(Sql, Option<ColumnId>); 2]) -> Sql {
        let tidy = sides.each_ref().map(|(sql, id)| id.map_or(sql.clone(), |id| self.tidied(sql, id)));
        let are_tidy = Sql::join(sides.iter().filter_map(|(sql, id)| self.is_tidy(sql, (*id)?)), " AND ");
        self.dialect.routines().relation(self, function, &sides.map(|(sql, _)| sql), &tidy, are_tidy)
    }

    /// A quick test that [`Self::tidied`] has nothing to do; `None` if the column's shape says so.
    pub fn is_tidy(&self, geometry: impl Term, id: ColumnId) -> Option<Sql> {
        let is_plain = self.is_kind(geometry, &["Point", "MultiPoint", "Polygon", "MultiPolygon"]);
        match self.geometry(id).shape {
            Some(Shape::Lines) => Some(sql!("($1)"; is_one_line(geometry))),
            Some(_) => None,
            None => Some(sql!("($is_plain OR $1)"; is_one_line(geometry), is_plain)),
        }
    }

    /// The same places, where a line of no length is a point, and a collection is dissolved.
    pub fn tidied(&mut self, geometry: impl Term, id: ColumnId) -> Sql {
        let Some(is_tidy) = self.is_tidy(geometry, id) else { return geometry.into() };
        let parts =
            self.those("v_any_part", &self.parts_of("v_untidy"), |part| sql!("NOT ST_IsEmpty($part)"; part));
        let parts = self.each("v_filled_part", [&parts], |[part]| {
            sql!(
                "CASE WHEN ST_Dimension($part) = 1 AND ST_Length($part) = 0 THEN ST_StartPoint($part) ELSE $part END";
                part)
        });
        let routine = self.define(Routine {
            name: "tidied",
            parameters: &[("v_untidy", Geometry)],
            shortcut: Some(("ST_IsEmpty(v_untidy)".into(), "v_untidy".into())),
            locals: vec![
                ("v_filled", shapes(), parts),
                ("v_gathered", Geometry, "ST_Collect(v_filled)".into()),
            ],
            returns: Geometry,
            result: sql!("CASE WHEN $1 THEN v_gathered ELSE $2 END";
                self.is_kind("v_gathered", &["MultiPoint", "MultiLineString"]), self.union_of("v_filled")),
        });
        sql!("CASE WHEN $is_tidy THEN $geometry ELSE $routine($geometry) END"; is_tidy, geometry, routine)
    }
}
