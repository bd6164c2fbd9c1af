//! Lists, and shapes as lists.

use super::{ListForms, Routine};
use crate::sql::lower::Lowering;
use crate::sql::tree::{Sql, Term, sql};
use crate::types::Type::{self, Geometry};

pub fn shapes() -> Type {
    Type::list(Geometry)
}

impl Lowering<'_> {
    pub fn listed<const N: usize>(
        &self,
        form: fn(&ListForms) -> &'static str,
        values: [impl Into<Sql>; N],
    ) -> Sql {
        Sql::from(form(self.dialect.routines().list_forms())).fill(&values.map(Into::into))
    }

    /// Fills in a form that goes through `lists` side by side.
    fn over<const N: usize>(
        &self,
        form: fn(&ListForms) -> &'static str,
        name: &'static str,
        lists: [impl Into<Sql>; N],
        value: impl FnOnce([Sql; N]) -> Sql,
    ) -> Sql {
        let (items, from) = self.dialect.routines().side_by_side(name, &lists.map(Into::into));
        self.listed(
            form,
            [from, name.into(), value(std::array::from_fn(|at| items[at].clone())), items[0].clone()],
        )
    }

    /// The list of `value` for each item.
    pub fn each<const N: usize>(
        &self,
        name: &'static str,
        lists: [impl Into<Sql>; N],
        value: impl FnOnce([Sql; N]) -> Sql,
    ) -> Sql {
        self.over(|it| it.each, name, lists, value)
    }

    /// The same, where each value is a list, as one list.
    pub fn each_flat<const N: usize>(
        &self,
        name: &'static str,
        lists: [impl Into<Sql>; N],
        list: impl FnOnce([Sql; N]) -> Sql,
    ) -> Sql {
        self.over(|it| it.each_flat, name, lists, list)
    }

    pub fn those(&self, name: &'static str, list: impl Term, condition: impl FnOnce(&Sql) -> Sql) -> Sql {
        self.over(|it| it.those, name, [list], |[item]| condition(&item))
    }

    pub fn any(&self, name: &'static str, list: impl Term, condition: impl FnOnce(&Sql) -> Sql) -> Sql {
        sql!("$1 > 0"; self.count(&self.those(name, list, condition)))
    }

    pub fn count(&self, list: impl Term) -> Sql {
        self.listed(|it| it.count, [list])
    }

    pub fn series(&self, first: &'static str, last: &'static str) -> Sql {
        self.listed(|it| it.series, [first, last])
    }

    pub fn is_kind(&self, shape: impl Term, kinds: &[&str]) -> Sql {
        let names = kinds.iter().map(|kind| Sql::text(self.dialect.routines().kind_name(kind)));
        sql!("ST_GeometryType($shape) IN ($1)"; Sql::list(names), shape)
    }

    pub fn parts_of(&self, shape: impl Term) -> Sql {
        self.listed(|it| it.parts, [shape])
    }

    pub fn points_of(&self, line: impl Term) -> Sql {
        self.parts_of(&sql!("ST_Points($line)"; line))
    }

    pub fn rings_of(&self, polygon: impl Term) -> Sql {
        self.listed(|it| it.rings, [polygon])
    }

    /// A polygon's rings, or a line alone.
    pub fn lines_of(&self, part: impl Term) -> Sql {
        sql!("CASE WHEN ST_Dimension($part) = 2 THEN $1 ELSE ARRAY[$part] END"; self.rings_of(part), part)
    }

    pub fn line_through(&mut self, points: impl Term) -> Sql {
        self.dialect.routines().line_through(self, &points.into())
    }

    pub fn polygon_of(&self, rings: &'static str) -> Sql {
        self.listed(|it| it.polygon, [rings])
    }

    /// `point`, with its z and m, at another x and y.
    pub fn point_at(point: impl Term, x: impl Term, y: impl Term) -> Sql {
        sql!("ST_Affine($point, 0, 0, 0, 0, $x, $y)"; point, x, y)
    }

    pub fn union_of(&self, list: impl Term) -> Sql {
        self.listed(|it| it.union, [list])
    }

    /// One shape of `parts`, which is single, multiple or a collection as `like` is, where it can be.
    pub fn assembled(&mut self, parts: impl Term, like: impl Term) -> Sql {
        // The polygons of a collection may overlap, so they must not become one multipolygon.
        let members = self.each("v_member", ["v_members"], |[member]| sql!("ST_Multi($member)"; member));
        let result = sql!("CASE WHEN $1 = 1 AND $2 THEN v_members[1]\n    WHEN $3 THEN ST_Collect($members)\n    ELSE ST_Collect(v_members) END";
            self.count("v_members"), self.is_kind("v_like", &["Point", "LineString", "Polygon"]), self.is_kind("v_like", &["GeometryCollection"]), members);
        let routine = self.define(Routine {
            name: "assembled",
            parameters: &[("v_given", shapes()), ("v_like", Geometry)],
            shortcut: None,
            locals: vec![("v_members", shapes(), "v_given".into())],
            returns: Geometry,
            result,
        });
        sql!("$routine($parts, $like)"; routine, parts, like)
    }

    pub fn has_long_edge(&mut self, shape: impl Term, step: impl Term) -> Sql {
        self.dialect.routines().has_long_edge(self, &shape.into(), &step.into())
    }

    pub fn has_edge_over(&mut self, line: impl Term, step: impl Term) -> Sql {
        self.dialect.routines().has_edge_over(self, &line.into(), &step.into())
    }
}
