//! DuckDB's macros for shapes, which have lambdas for their lists.

use super::Duckdb;
use crate::crs::Crs;
use crate::ir::Source;
use crate::sql::lower::{ListForms, Lowering, Routine, Routines};
use crate::sql::tree::{Sql, sql};

const LISTS: ListForms = ListForms {
    each: "list_transform($1, lambda $2:\n    $3)",
    each_flat: "flatten(list_transform($1, lambda $2:\n    $3))",
    those: "list_filter($1, lambda $2: $3)",
    count: "len($1)",
    series: "generate_series($1::int, $2::int)",
    running_sums: "list_transform([list_filter(list_transform($1, lambda v_term, v_nth: (v_nth, v_term)), lambda v_pair: v_pair[2] <> 0)],\n    \
        lambda v_steps: [coalesce(list_sum([v_step[2] FOR v_step IN v_steps IF v_step[1] <= v_up_to]), 0)\n    \
        FOR v_up_to IN generate_series(1, len($1))])[1]",
    parts: "[v_dumped.geom FOR v_dumped IN ST_Dump($1)]",
    rings: "[ST_ExteriorRing($1)] || [ST_InteriorRingN($1, v_hole) FOR v_hole IN generate_series(1, ST_NumInteriorRings($1))]",
    // It makes only flat shapes from a list.
    polygon: "CASE WHEN ST_ZMFlag($1[1]) = 0 THEN ST_MakePolygon($1[1], $1[2:])\n    \
        ELSE ST_GeomFromText(replace(ST_AsText(ST_Collect($1)), 'MULTILINESTRING', 'POLYGON')) END",
    union: "list_aggregate($1, 'ST_Union_Agg')",
    bounds: "ST_Extent($1)",
    sum_over_edges: "coalesce(list_sum([$2\n    FOR v_e IN $1 IF $3]), 0)",
};

impl Routines for Duckdb {
    fn create(&self) -> &'static str {
        "CREATE OR REPLACE TEMP MACRO"
    }

    fn definition(&self, Routine { parameters, shortcut, locals, result, .. }: Routine) -> Sql {
        // A lambda over a list of one is the only way to name a value.
        let mut body = locals.iter().rev().fold(result, |body, (name, _, value)| {
            sql!("list_transform([$value], lambda $name:\n  $body)[1]"; value, name, body)
        });
        if let Some((when, then)) = shortcut {
            body = sql!("CASE WHEN $when\n  THEN $then ELSE\n  $body END"; when, then, body);
        }
        sql!("($1) AS\n  $body"; Sql::list(parameters.iter().map(|(name, _)| name)), body)
    }

    fn list_forms(&self) -> &'static ListForms {
        &LISTS
    }

    fn side_by_side(&self, name: &'static str, lists: &[Sql]) -> (Vec<Sql>, Sql) {
        match lists {
            [only] => (vec![name.into()], only.clone()),
            _ => (
                (1..=lists.len()).map(|at| sql!("$name[$at]"; name, at)).collect(),
                sql!("list_zip($1)"; Sql::list(lists)),
            ),
        }
    }

    fn kind_name(&self, kind: &str) -> String {
        kind.to_uppercase()
    }

    fn line_through(&self, lowering: &mut Lowering, points: &Sql) -> Sql {
        let definition = sql!(
            "(v_vertices) AS list_transform([v_vertices], lambda v_listed:\n  \
            CASE WHEN ST_ZMFlag(v_listed[1]) = 0 THEN ST_MakeLine(v_listed)\n  \
            ELSE ST_GeomFromText(replace(ST_AsText(ST_Collect(v_listed)), 'MULTIPOINT', 'LINESTRING')) END)[1]"
        );
        sql!("$1($points)"; lowering.routine("line_of_points", &definition), points)
    }

    fn has_edge_over(&self, lowering: &mut Lowering, line: &Sql, step: &Sql) -> Sql {
        let definition = sql!(
            "(v_path) AS list_transform([ST_Force2D(v_path)::LINESTRING_2D], lambda v_xy:\n  \
            sqrt(list_max([power(v_ends[1].x - v_ends[2].x, 2) + power(v_ends[1].y - v_ends[2].y, 2)\n    \
            FOR v_ends IN list_zip(v_xy, v_xy[2:], true)])))[1]"
        );
        sql!("$1($line) > $step"; lowering.routine("longest_edge", &definition), line, step)
    }

    fn has_long_edge(&self, lowering: &mut Lowering, shape: &Sql, step: &Sql) -> Sql {
        let parts = lowering.those(
            "v_solid",
            &lowering.parts_of(shape),
            |part| sql!("ST_Dimension($part) > 0"; part),
        );
        let lines = lowering.each_flat("v_outlined", [parts], |[part]| lowering.lines_of(&part));
        let is_long = lowering.has_edge_over("v_measured", step);
        lowering.any("v_measured", &lines, |_| is_long)
    }

    /// Each macro is planned as often as it is written.
    fn refined(&self, refine: &Sql, rounds: u32, first: [Sql; 2], last: [Sql; 2]) -> Sql {
        let arguments = first
            .iter()
            .zip(last)
            .map(|(first, last)| sql!("if(v_pass > $1, $last, $first)"; rounds + 1, last, first));
        sql!("list_reduce([v_line FOR v_copy IN range($1)], lambda v_so_far, v_unused, v_pass:\n    $refine(v_so_far, $2))";
            rounds + 2, Sql::list(arguments), refine)
    }

    fn relation(&self, _: &mut Lowering, function: &'static str, _: &[Sql], tidy: &[Sql], _: Sql) -> Sql {
        sql!("$function($1)"; Sql::list(tidy), function)
    }

    fn project(
        &self,
        _: &mut Lowering,
        shape: &Sql,
        from: &Crs,
        to: &Crs,
        pinned: Option<[&String; 2]>,
    ) -> Sql {
        sql!("ST_Transform($shape, $1, true)"; Sql::list(pinned.unwrap_or([&from.definition, &to.definition]).map(Sql::text)), shape)
    }

    fn project_as_recorded(&self, lowering: &Lowering, source: &Source, shape: &Sql, to: &Crs) -> Sql {
        let missing = Sql::text(format!("{} records no CRS: add crs= to the source", source.name));
        sql!("ST_Transform($shape, coalesce($1, error($missing)), $2, always_xy := true)::geometry";
            lowering.recorded_crs(source), Sql::text(&to.definition), shape, missing)
    }

    fn geodesic(&self, lowering: &mut Lowering, from: Sql, to: Sql) -> Sql {
        put_longitude_first(lowering);
        sql!("ST_Distance_Spheroid(ST_Point2D($from), ST_Point2D($to))"; from, to)
    }

    fn geodesic_length(&self, lowering: &mut Lowering) -> Sql {
        put_longitude_first(lowering);
        sql!("ST_Length_Spheroid(v_geom) + ST_Perimeter_Spheroid(v_geom)")
    }

    fn edges(&self, n: &Sql) -> Sql {
        sql!("(v_shape) AS flatten([\n  \
            list_transform([[{'x': ST_X(v_p.geom), 'y': ST_Y(v_p.geom)} FOR v_p IN ST_Dump(ST_Points(v_line.geom))]], lambda v_ps:\n    \
            flatten([[{'x': v_s.x + v_j * v_s.dx / $n, 'y': v_s.y + v_j * v_s.dy / $n, 'dx': v_s.dx / $n, 'dy': v_s.dy / $n}\n      \
            FOR v_j IN range($n::bigint)]\n    FOR v_s IN [{'x': v_ps[v_i].x, 'y': v_ps[v_i].y,\n      \
            'dx': coalesce(v_ps[v_i + 1].x - v_ps[v_i].x, 0), 'dy': coalesce(v_ps[v_i + 1].y - v_ps[v_i].y, 0)}\n      \
            FOR v_i IN range(1, greatest(len(v_ps), 2))]]))[1]\n  \
            FOR v_line IN flatten([ST_Dump(CASE WHEN ST_Dimension(v_part.geom) = 2 THEN ST_Boundary(v_part.geom) ELSE v_part.geom END)\n    \
            FOR v_part IN ST_Dump(v_shape) IF NOT ST_IsEmpty(v_part.geom)])])"; n)
    }

    fn distance_by_edges(&self, edges: &Sql, between: &Sql, near: &dyn Fn(Sql) -> Sql) -> Sql {
        let [of_a, of_b] = [("v_a", "v_b"), ("v_b", "v_a")].map(|(own, other)| {
            sql!("[v_g FOR v_g IN $edges($own) IF $1]"; near(sql!("ST_Scale($other, v_squeeze, 1)"; other)), edges, own)
        });
        sql!("(v_a, v_b, v_bound, v_squeeze) AS\n  least(v_bound, list_transform([$of_b], lambda v_others:\n    \
            list_min([list_min([$between FOR v_f IN v_others])\n    FOR v_e IN $of_a]))[1])"; of_b, between, of_a)
    }

    fn runs(&self, edges: u64) -> Sql {
        sql!("(v_shape) AS flatten([\n  \
            [ST_MakeLine([ST_Point(v_line[v_j].x, v_line[v_j].y) FOR v_j IN generate_series(v_i, least(v_i + $edges, len(v_line)))])\n    \
            FOR v_i IN range(1, len(v_line), $edges)]\n  \
            FOR v_line IN [ST_Force2D(v_part.geom)::LINESTRING_2D\n    \
            FOR v_part IN ST_Dump(CASE WHEN ST_Dimension(v_shape) = 2 THEN ST_Boundary(v_shape) ELSE v_shape END)\n  \
            ]::STRUCT(x double, y double)[][]])"; edges)
    }
}

/// Its functions for the spheroid otherwise take latitude first.
fn put_longitude_first(lowering: &mut Lowering) {
    if lowering.first_needs("axis order") {
        lowering.execute("Longitude comes first", "SET geometry_always_xy = true");
    }
}
