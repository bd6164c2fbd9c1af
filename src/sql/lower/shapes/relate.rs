//! Spatial predicates that give the same answer on degenerate shapes in every version of GEOS.

use super::super::Lowering;
use super::super::query::Query;
use super::super::routine::Routine;
use super::lists::shapes;
use super::mend::is_one_line;
use crate::catalog::Shape;
use crate::ir::ColumnId;
use crate::types::Engine;
use crate::types::Type::{Bool, Geometry};

impl Lowering<'_> {
    /// A call of the spatial predicate `function`. Each geometry that is a column comes with its id.
    pub fn relation(&mut self, function: &str, sides: [(String, Option<ColumnId>); 2]) -> String {
        let given = sides.each_ref().map(|(sql, _)| sql.clone());
        let tidy = sides.each_ref().map(|(sql, id)| id.map_or(sql.clone(), |id| self.tidied(sql, id)));
        let mut test = format!("{function}({})", tidy.join(", "));
        if self.engine != Engine::Postgis || tidy == given || function.eq_ignore_ascii_case("ST_Disjoint") {
            return test;
        }
        // PostGIS's GEOS can miss the points in a collection.
        if function.eq_ignore_ascii_case("ST_Intersects") {
            let are_tidy: Vec<_> = sides.iter().filter_map(|(sql, id)| self.is_tidy(sql, (*id)?)).collect();
            let (given, meet) = (given.join(", "), self.meet_by_dimension());
            test = format!(
                "CASE WHEN {} THEN {function}({given}) ELSE {meet}({}) END",
                are_tidy.join(" AND "),
                tidy.join(", ")
            );
        }
        // An index serves only the columns themselves.
        format!("({} AND {test})", given.join(" && "))
    }

    /// A routine for whether the points, lines or polygons of one shape meet those of another.
    fn meet_by_dimension(&mut self) -> String {
        let are_mixed = ["v_this", "v_that"].map(|shape| self.is_kind(shape, &["GeometryCollection"]));
        let pairs = (1..=3).flat_map(|a| (1..=3).map(move |b| (a, b)));
        let tests: Vec<_> = pairs
            .map(|(a, b)| {
                format!("ST_Intersects(ST_CollectionExtract(v_this, {a}), ST_CollectionExtract(v_that, {b}))")
            })
            .collect();
        self.define(Routine {
            name: "meet",
            parameters: &[("v_this", Geometry), ("v_that", Geometry)],
            shortcut: Some((
                format!("NOT ({})", are_mixed.join(" OR ")),
                "ST_Intersects(v_this, v_that)".into(),
            )),
            locals: Vec::new(),
            returns: Bool,
            result: tests.join("\n    OR "),
        })
    }

    /// DuckDB's GEOS finds no line or polygon inside a collection that also has a point. This gives a
    /// condition to join on, which lets those pairs through, and the one that then decides.
    pub fn containment(
        &mut self,
        query: &Query,
        outer: ColumnId,
        inner: ColumnId,
    ) -> Option<(String, String)> {
        let (given, is_tidy) = (query.sql(outer), self.is_tidy(&query.sql(outer), outer)?);
        let (outer, inner) = (self.tidied(&given, outer), self.tidied(&query.sql(inner), inner));
        let solid =
            self.those("v_holding", &self.parts_of(&outer), |part| format!("ST_Dimension({part}) > 0"));
        Some((
            format!("ST_Contains(CASE WHEN {is_tidy} THEN {given} ELSE ST_Expand({given}, 1) END, {inner})"),
            format!(
                "CASE WHEN {is_tidy} THEN true ELSE ST_Contains({outer}, {inner}) OR ST_Contains(ST_Collect({solid}), {inner}) END"
            ),
        ))
    }

    /// A quick test that [`Self::tidied`] has nothing to do; `None` if the column's shape says so.
    pub fn is_tidy(&self, geometry: &str, id: ColumnId) -> Option<String> {
        let is_plain = self.is_kind(geometry, &["Point", "MultiPoint", "Polygon", "MultiPolygon"]);
        match self.shapes.get(&id) {
            Some(Shape::Lines) => Some(format!("({})", is_one_line(geometry))),
            Some(_) => None,
            None => Some(format!("({is_plain} OR {})", is_one_line(geometry))),
        }
    }

    /// The same places, where a line of no length is a point, and a collection is dissolved.
    pub fn tidied(&mut self, geometry: &str, id: ColumnId) -> String {
        let Some(is_tidy) = self.is_tidy(geometry, id) else { return geometry.to_owned() };
        let parts =
            self.those("v_any_part", &self.parts_of("v_untidy"), |part| format!("NOT ST_IsEmpty({part})"));
        let parts = self.each("v_filled_part", [&parts], |[part]| {
            format!("CASE WHEN ST_Dimension({part}) = 1 AND ST_Length({part}) = 0 THEN ST_StartPoint({part}) ELSE {part} END")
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
            result: format!(
                "CASE WHEN {} THEN v_gathered ELSE {} END",
                self.is_kind("v_gathered", &["MultiPoint", "MultiLineString"]),
                self.union_of("v_filled")
            ),
        });
        format!("CASE WHEN {is_tidy} THEN {geometry} ELSE {routine}({geometry}) END")
    }
}
