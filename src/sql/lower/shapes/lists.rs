//! Lists, and shapes as lists. DuckDB has lambdas for them, and PostgreSQL has subqueries.

use super::super::Lowering;
use super::super::routine::Routine;
use crate::types::Engine;
use crate::types::Type::{self, Geometry};

pub fn shapes() -> Type {
    Type::list(Geometry)
}

impl Lowering<'_> {
    fn has_lambdas(&self) -> bool {
        self.engine == Engine::Duckdb
    }

    /// The names of the items of `lists`, and what brings them about. A shorter list ends in NULLs.
    fn side_by_side<const N: usize>(&self, name: &str, lists: [&str; N]) -> ([String; N], String) {
        let all = lists.join(", ");
        match (self.has_lambdas(), N) {
            (true, 1) => (lists.map(|_| name.to_owned()), all),
            (true, _) => {
                (std::array::from_fn(|at| format!("{name}[{}]", at + 1)), format!("list_zip({all})"))
            }
            (false, _) => {
                let items = std::array::from_fn(|at| format!("{name}_{at}"));
                let from = format!("unnest({all}) AS {name}({})", items.join(", "));
                (items, from)
            }
        }
    }

    /// What [`Self::each`] calls the item of one list.
    pub fn item_of(&self, name: &str) -> String {
        let ([item], _) = self.side_by_side(name, [""]);
        item
    }

    /// The list of `value` for each item.
    pub fn each<const N: usize>(
        &self,
        name: &str,
        lists: [&str; N],
        value: impl FnOnce([String; N]) -> String,
    ) -> String {
        let (items, from) = self.side_by_side(name, lists);
        match self.has_lambdas() {
            true => format!("list_transform({from}, lambda {name}:\n    {})", value(items)),
            false => format!("ARRAY(SELECT {}\n    FROM {from})", value(items)),
        }
    }

    /// The same, where each value is a list, as one list.
    pub fn each_flat<const N: usize>(
        &self,
        name: &str,
        lists: [&str; N],
        list: impl FnOnce([String; N]) -> String,
    ) -> String {
        match self.has_lambdas() {
            true => format!("flatten({})", self.each(name, lists, list)),
            false => self.each(name, lists, |items| format!("unnest({})", list(items))),
        }
    }

    pub fn those(&self, name: &str, list: &str, condition: impl FnOnce(&str) -> String) -> String {
        let ([item], from) = self.side_by_side(name, [list]);
        match self.has_lambdas() {
            true => format!("list_filter({from}, lambda {name}: {})", condition(&item)),
            false => format!("ARRAY(SELECT {item} FROM {from} WHERE {})", condition(&item)),
        }
    }

    pub fn any(&self, name: &str, list: &str, condition: impl FnOnce(&str) -> String) -> String {
        format!("{} > 0", self.count(&self.those(name, list, condition)))
    }

    pub fn count(&self, list: &str) -> String {
        format!("{}({list})", if self.has_lambdas() { "len" } else { "cardinality" })
    }

    /// The whole numbers from `first` to `last`.
    pub fn series(&self, first: &str, last: &str) -> String {
        let series = format!("generate_series(({first})::int, ({last})::int)");
        if self.has_lambdas() { series } else { format!("ARRAY(SELECT {series})") }
    }

    /// The sum of each number and those before it. Nearly all of them are zero.
    pub fn running_sums(&self, list: &str) -> String {
        match self.has_lambdas() {
            true => format!(
                "list_transform([list_filter(list_transform({list}, lambda v_term, v_nth: (v_nth, v_term)), lambda v_pair: v_pair[2] <> 0)],\n    \
                 lambda v_steps: [coalesce(list_sum([v_step[2] FOR v_step IN v_steps IF v_step[1] <= v_up_to]), 0)\n    \
                 FOR v_up_to IN generate_series(1, len({list}))])[1]"
            ),
            false => format!(
                "ARRAY(SELECT sum(term) OVER (ORDER BY n) FROM unnest({list}) WITH ORDINALITY AS terms(term, n))"
            ),
        }
    }

    /// `kinds` are spelt as PostGIS spells them, such as `MultiPolygon`.
    pub fn is_kind(&self, shape: &str, kinds: &[&str]) -> String {
        let name = |kind: &&str| match self.has_lambdas() {
            true => format!("'{}'", kind.to_uppercase()),
            false => format!("'ST_{kind}'"),
        };
        format!("ST_GeometryType({shape}) IN ({})", kinds.iter().map(name).collect::<Vec<_>>().join(", "))
    }

    pub fn is_single(&self, shape: &str) -> String {
        self.is_kind(shape, &["Point", "LineString", "Polygon"])
    }

    /// Its points, lines and polygons, however they are nested.
    pub fn parts_of(&self, shape: &str) -> String {
        match self.has_lambdas() {
            true => format!("[v_dumped.geom FOR v_dumped IN ST_Dump({shape})]"),
            false => format!("ARRAY(SELECT geom FROM ST_Dump({shape}))"),
        }
    }

    pub fn points_of(&self, line: &str) -> String {
        self.parts_of(&format!("ST_Points({line})"))
    }

    /// The outer ring comes first.
    pub fn rings_of(&self, polygon: &str) -> String {
        match self.has_lambdas() {
            true => format!(
                "[ST_ExteriorRing({polygon})] || [ST_InteriorRingN({polygon}, v_hole) FOR v_hole IN generate_series(1, ST_NumInteriorRings({polygon}))]"
            ),
            false => format!("ARRAY(SELECT ST_ExteriorRing(geom) FROM ST_DumpRings({polygon}))"),
        }
    }

    /// A polygon's rings, or a line alone.
    pub fn lines_of(&self, part: &str) -> String {
        format!("CASE WHEN ST_Dimension({part}) = 2 THEN {} ELSE ARRAY[{part}] END", self.rings_of(part))
    }

    pub fn line_through(&mut self, points: &str) -> String {
        if !self.has_lambdas() {
            return format!("ST_MakeLine({points})");
        }
        // DuckDB makes only flat lines from a list.
        let definition = "(v_vertices) AS list_transform([v_vertices], lambda v_listed:\n  \
            CASE WHEN ST_ZMFlag(v_listed[1]) = 0 THEN ST_MakeLine(v_listed)\n  \
            ELSE ST_GeomFromText(replace(ST_AsText(ST_Collect(v_listed)), 'MULTIPOINT', 'LINESTRING')) END)[1]";
        format!("{}({points})", self.routine("line_of_points", definition))
    }

    /// `rings` is a name.
    pub fn polygon_of(&self, rings: &str) -> String {
        match self.has_lambdas() {
            true => format!(
                "CASE WHEN ST_ZMFlag({rings}[1]) = 0 THEN ST_MakePolygon({rings}[1], {rings}[2:])\n    \
                 ELSE ST_GeomFromText(replace(ST_AsText(ST_Collect({rings})), 'MULTILINESTRING', 'POLYGON')) END"
            ),
            false => format!("ST_MakePolygon({rings}[1], {rings}[2:])"),
        }
    }

    /// `point`, with its z and m, at another x and y.
    pub fn point_at(point: &str, x: &str, y: &str) -> String {
        format!("ST_Affine({point}, 0, 0, 0, 0, {x}, {y})")
    }

    pub fn union_of(&self, list: &str) -> String {
        if self.has_lambdas() {
            format!("list_aggregate({list}, 'ST_Union_Agg')")
        } else {
            format!("ST_Union({list})")
        }
    }

    /// One shape of `parts`, which is single, multiple or a collection as `like` is, where it can be.
    pub fn assembled(&mut self, parts: &str, like: &str) -> String {
        let result = format!(
            "CASE WHEN {} = 1 AND {} THEN v_members[1]\n    WHEN {} THEN ST_Collect({})\n    ELSE ST_Collect(v_members) END",
            self.count("v_members"),
            self.is_single("v_like"),
            self.is_kind("v_like", &["GeometryCollection"]),
            // Its polygons may overlap, so they must not become one multipolygon.
            self.each("v_member", ["v_members"], |[member]| format!("ST_Multi({member})")),
        );
        let routine = self.define(Routine {
            name: "assembled",
            parameters: &[("v_given", shapes()), ("v_like", Geometry)],
            shortcut: None,
            locals: vec![("v_members", shapes(), "v_given".into())],
            returns: Geometry,
            result,
        });
        format!("{routine}({parts}, {like})")
    }

    /// As [`Self::has_edge_over`], for any shape.
    pub fn has_long_edge(&mut self, shape: &str, step: &str) -> String {
        if !self.has_lambdas() {
            return self.has_edge_over(shape, step);
        }
        let parts = self.those("v_solid", &self.parts_of(shape), |part| format!("ST_Dimension({part}) > 0"));
        let lines = self.each_flat("v_outlined", [&parts], |[part]| self.lines_of(&part));
        let is_long = self.has_edge_over("v_measured", step);
        self.any("v_measured", &lines, |_| is_long)
    }

    /// Whether some edge of `line` spans more than `step` units.
    pub fn has_edge_over(&mut self, line: &str, step: &str) -> String {
        if !self.has_lambdas() {
            let line = format!("ST_RemoveRepeatedPoints({line})");
            return format!("ST_NPoints(ST_Segmentize({line}, {step})) > ST_NPoints({line})");
        }
        let definition = "(v_path) AS list_transform([ST_Force2D(v_path)::LINESTRING_2D], lambda v_xy:\n  \
            sqrt(list_max([power(v_ends[1].x - v_ends[2].x, 2) + power(v_ends[1].y - v_ends[2].y, 2)\n    \
            FOR v_ends IN list_zip(v_xy, v_xy[2:], true)])))[1]";
        format!("{}({line}) > {step}", self.routine("longest_edge", definition))
    }
}
