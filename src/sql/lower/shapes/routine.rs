//! Routines with local values, written once for every engine that has routines.

use crate::crs::Crs;
use crate::ir::Source;
use crate::sql::lower::Lowering;
use crate::sql::tree::Sql;
use crate::types::Type;

/// Names start with `v_`: a macro's arguments are pasted into its body, where a bare name could capture them.
pub struct Routine<'a> {
    pub name: &'a str,
    pub parameters: &'a [(&'static str, Type)],
    /// A condition and the result to give, without computing the rest, where it holds.
    pub shortcut: Option<(Sql, Sql)>,
    /// Each is computed once, and may read those before it.
    pub locals: Vec<(&'static str, Type, Sql)>,
    pub returns: Type,
    pub result: Sql,
}

/// What the routines for shapes and the spheroid ask of an engine.
pub trait Routines {
    /// The words before a routine's name.
    fn create(&self) -> &'static str;

    /// All that follows its name.
    fn definition(&self, routine: Routine) -> Sql;

    fn list_forms(&self) -> &'static ListForms;

    /// The items of `lists`, and the `$1` of a list form that goes through them. A shorter list ends in NULLs.
    fn side_by_side(&self, name: &'static str, lists: &[Sql]) -> (Vec<Sql>, Sql);

    /// What `ST_GeometryType` gives for a `kind` such as `MultiPolygon`.
    fn kind_name(&self, kind: &str) -> String;

    fn line_through(&self, lowering: &mut Lowering, points: &Sql) -> Sql;

    /// Whether some edge of `line` spans more than `step` units.
    fn has_edge_over(&self, lowering: &mut Lowering, line: &Sql, step: &Sql) -> Sql;

    /// The same for any shape.
    fn has_long_edge(&self, lowering: &mut Lowering, shape: &Sql, step: &Sql) -> Sql {
        self.has_edge_over(lowering, shape, step)
    }

    /// `v_line` after so many `rounds` of the routine `refine` with the arguments `first`, and one with `last`.
    fn refined(&self, refine: &Sql, rounds: u32, first: [Sql; 2], last: [Sql; 2]) -> Sql;

    /// The predicate `function` of shapes as they were `given`, and as they are when `tidy`, which they `are_tidy` to be.
    fn relation(
        &self,
        lowering: &mut Lowering,
        function: &'static str,
        given: &[Sql],
        tidy: &[Sql],
        are_tidy: Sql,
    ) -> Sql;

    /// Moves each vertex. `pinned` are definitions of the two CRSs that state their datum shift.
    fn project(
        &self,
        lowering: &mut Lowering,
        shape: &Sql,
        from: &Crs,
        to: &Crs,
        pinned: Option<[&String; 2]>,
    ) -> Sql;

    /// The same for the source's geometry, whose CRS only its data says.
    fn project_as_recorded(&self, lowering: &Lowering, source: &Source, shape: &Sql, to: &Crs) -> Sql;

    /// The length of the geodesic between two places, each as longitude and latitude.
    fn geodesic(&self, lowering: &mut Lowering, from: Sql, to: Sql) -> Sql;

    /// The length on the spheroid of `v_geom`, along geodesics.
    fn geodesic_length(&self, lowering: &mut Lowering) -> Sql;

    /// The definition of a routine for the edges of a shape as `(x, y, dx, dy)`, in so many `pieces` each, which
    /// reads the edge `v_s`. A point is an edge of no length.
    fn edges(&self, pieces: &Sql) -> Sql;

    /// The definition of one for the least of `v_bound` and `between` each `v_e` of the `edges` of `v_a` and `v_f` of
    /// those of `v_b`. Only the edges `v_g` count that are `near` the other shape.
    fn distance_by_edges(&self, edges: &Sql, between: &Sql, near: &dyn Fn(Sql) -> Sql) -> Sql;

    /// The definition of one for a shape's lines, or its outline, in runs of so many `edges`.
    fn runs(&self, edges: u64) -> Sql;
}

/// Templates for lists, and for shapes as lists.
pub struct ListForms {
    /// The list of `$3` for each item of `$1`, which is called `$2`.
    pub each: &'static str,
    /// The same, where each is a list, as one list.
    pub each_flat: &'static str,
    /// The items `$4` for which `$3` holds.
    pub those: &'static str,
    pub count: &'static str,
    /// The whole numbers from `$1` to `$2`.
    pub series: &'static str,
    /// The sum of each number and those before it. Nearly all of them are zero.
    pub running_sums: &'static str,
    /// The points, lines and polygons of a shape, however they are nested.
    pub parts: &'static str,
    /// The outer ring comes first.
    pub rings: &'static str,
    pub polygon: &'static str,
    pub union: &'static str,
    /// A shape's box, whose sides are much quicker to read than the shape's.
    pub bounds: &'static str,
    /// The sum of `$2` over the edges `v_e` of `$1` for which `$3` holds.
    pub sum_over_edges: &'static str,
}

impl Lowering<'_> {
    /// Defines the routine on first use, and returns its name.
    pub fn define(&mut self, routine: Routine) -> Sql {
        self.routine(routine.name, &self.dialect.routines().definition(routine))
    }
}
