//! PostGIS's functions for shapes, which have subqueries for their lists.

use super::Postgis;
use crate::crs::Crs;
use crate::ir::Source;
use crate::sql::lower::{ListForms, Lowering, Routine, Routines};
use crate::sql::tree::{Sql, sql};
use crate::types::Type::{Bool, Geometry};

const LISTS: ListForms = ListForms {
    each: "ARRAY(SELECT $3\n    FROM $1)",
    each_flat: "ARRAY(SELECT unnest($3)\n    FROM $1)",
    those: "ARRAY(SELECT $4 FROM $1 WHERE $3)",
    count: "cardinality($1)",
    series: "ARRAY(SELECT generate_series($1::int, $2::int))",
    running_sums: "ARRAY(SELECT sum(term) OVER (ORDER BY n) FROM unnest($1) WITH ORDINALITY AS terms(term, n))",
    parts: "ARRAY(SELECT geom FROM ST_Dump($1))",
    rings: "ARRAY(SELECT ST_ExteriorRing(geom) FROM ST_DumpRings($1))",
    polygon: "ST_MakePolygon($1[1], $1[2:])",
    union: "ST_Union($1)",
    bounds: "box3d($1)",
    sum_over_edges: "(SELECT coalesce(sum($2), 0)\n    FROM $1 AS v_e WHERE $3)",
};

impl Routines for Postgis {
    fn create(&self) -> &'static str {
        "CREATE FUNCTION"
    }

    fn definition(&self, Routine { parameters, shortcut, locals, returns, result, .. }: Routine) -> Sql {
        let declared = Sql::join(locals.iter().map(|(name, ty, _)| sql!("  $name $ty;\n"; name, ty)), "");
        let shortcut = shortcut
            .map(|(when, then)| sql!("  IF ($when) THEN\n    RETURN $then;\n  END IF;\n"; when, then));
        let assigned =
            Sql::join(locals.iter().map(|(name, _, value)| sql!("  $name := $value;\n"; name, value)), "");
        let body = sql!("\nDECLARE\n${declared}BEGIN\n$shortcut$assigned  RETURN $result;\nEND"; declared, shortcut, assigned, result);
        let parameters = Sql::list(parameters.iter().map(|(name, ty)| sql!("$name $ty"; name, ty)));
        sql!("($parameters) RETURNS $returns\nLANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $1"; body.quoted(), parameters, returns)
    }

    fn list_forms(&self) -> &'static ListForms {
        &LISTS
    }

    fn side_by_side(&self, name: &'static str, lists: &[Sql]) -> (Vec<Sql>, Sql) {
        let items: Vec<_> = (0..lists.len()).map(|at| sql!("${name}_$at"; name, at)).collect();
        let from = sql!("unnest($1) AS $name($2)"; Sql::list(lists), Sql::list(&items), name);
        (items, from)
    }

    fn kind_name(&self, kind: &str) -> String {
        format!("ST_{kind}")
    }

    fn line_through(&self, _: &mut Lowering, points: &Sql) -> Sql {
        sql!("ST_MakeLine($points)"; points)
    }

    fn has_edge_over(&self, _: &mut Lowering, line: &Sql, step: &Sql) -> Sql {
        sql!("ST_NPoints(ST_Segmentize($1, $step)) > ST_NPoints($1)"; sql!("ST_RemoveRepeatedPoints($line)"; line), step)
    }

    fn refined(&self, refine: &Sql, rounds: u32, first: [Sql; 2], last: [Sql; 2]) -> Sql {
        let rounds = (0..rounds).map(|_| &first).chain([&last]);
        rounds.fold(
            sql!("v_line"),
            |line, arguments| sql!("$refine($line, $1)"; Sql::list(arguments), refine, line),
        )
    }

    fn relation(
        &self,
        lowering: &mut Lowering,
        function: &'static str,
        given: &[Sql],
        tidy: &[Sql],
        are_tidy: Sql,
    ) -> Sql {
        let mut test = sql!("$function($1)"; Sql::list(tidy), function);
        if tidy == given || function.eq_ignore_ascii_case("ST_Disjoint") {
            return test;
        }
        // Its GEOS can miss the points in a collection.
        if function.eq_ignore_ascii_case("ST_Intersects") {
            test = sql!("CASE WHEN $are_tidy THEN $function($1) ELSE $2($3) END";
                Sql::list(given), meet_by_dimension(lowering), Sql::list(tidy), are_tidy, function);
        }
        // An index serves only the columns themselves.
        sql!("($1 AND $test)"; Sql::join(given, " && "), test)
    }

    fn project(
        &self,
        lowering: &mut Lowering,
        shape: &Sql,
        from: &Crs,
        to: &Crs,
        pinned: Option<[&String; 2]>,
    ) -> Sql {
        let [source, target] = pinned.unwrap_or([&from.definition, &to.definition]).map(Sql::text);
        let by_text = |shape: &Sql| sql!("ST_SetSRID(ST_Transform($shape, $source::text, $target::text), $1)"; to.srid().unwrap_or(0), shape, source, target);
        let srid = |crs: &Crs| {
            crs.srid().filter(|srid| crs.is_common() || lowering.options.rare_srids.contains(srid))
        };
        let Some((own, other)) = srid(from).zip(srid(to)) else { return by_text(shape) };
        let by_srid = |shape: &Sql| sql!("ST_Transform(ST_SetSRID($shape, $own), $other)"; shape, own, other);
        let Some(shift) = lowering.shift_between(from, to).filter(|_| pinned.is_some()) else {
            return if from.is_code() && to.is_code() { by_srid(shape) } else { by_text(shape) };
        };
        // It reads text anew for each row, so it keeps its own shift where that is the same one.
        let probes: Vec<_> = shift.probes.iter().map(|(x, y)| format!("{x:.4} {y:.4}")).collect();
        let probes = sql!("ST_Transform($1::geometry, $own)"; Sql::text(format!("SRID=4326;MULTIPOINT({})", probes.join(", "))), own);
        let (millimetre, given) = (if to.is_angular { "1e-8" } else { "1e-3" }, sql!("v_unshifted"));
        let result = sql!("CASE WHEN ST_HausdorffDistance($1,\n    $2) < $millimetre\n    THEN $3 ELSE $4 END";
            by_srid(&probes), by_text(&probes), by_srid(&given), by_text(&given), millimetre);
        let name = &format!("shifted_{}", lowering.pair_number(from, to));
        let routine = Routine {
            name,
            parameters: &[("v_unshifted", Geometry)],
            shortcut: None,
            locals: Vec::new(),
            returns: Geometry,
            result,
        };
        sql!("$1($shape)"; lowering.define(routine), shape)
    }

    fn project_as_recorded(&self, _: &Lowering, _: &Source, shape: &Sql, to: &Crs) -> Sql {
        sql!("ST_Transform($shape, $1)"; to.srid().map_or(sql!("$1::text"; Sql::text(&to.definition)), Sql::from), shape)
    }

    fn geodesic(&self, _: &mut Lowering, from: Sql, to: Sql) -> Sql {
        sql!("ST_LengthSpheroid(ST_MakeLine(ST_Point($from), ST_Point($to)), 'SPHEROID[\"WGS 84\",6378137,298.257223563]')"; from, to)
    }

    fn geodesic_length(&self, _: &mut Lowering) -> Sql {
        sql!(
            "ST_Length(ST_SetSRID(v_geom, 4326)::geography) + ST_Perimeter(ST_SetSRID(v_geom, 4326)::geography)"
        )
    }

    fn edges(&self, pieces: &Sql) -> Sql {
        let body = sql!("\n  SELECT v_s.x + j * v_s.dx / n, v_s.y + j * v_s.dy / n, v_s.dx / n, v_s.dy / n\n  FROM (\n    \
            SELECT ST_X(a) AS x, ST_Y(a) AS y, ST_X(b) - ST_X(a) AS dx, ST_Y(b) - ST_Y(a) AS dy\n    \
            FROM ST_DumpSegments(v_shape) AS e, ST_StartPoint(e.geom) AS a, ST_EndPoint(e.geom) AS b\n    UNION ALL\n    \
            SELECT ST_X(geom), ST_Y(geom), 0, 0 FROM ST_Dump(v_shape) WHERE ST_Dimension(geom) = 0 AND NOT ST_IsEmpty(geom)\n  \
            ) AS v_s, LATERAL (SELECT $pieces::int AS n) AS pieces, generate_series(0, n - 1) AS j"; pieces);
        sql!("(v_shape geometry) RETURNS TABLE (x float8, y float8, dx float8, dy float8)\nLANGUAGE sql IMMUTABLE PARALLEL SAFE AS $1"; body.quoted())
    }

    fn distance_by_edges(&self, edges: &Sql, between: &Sql, near: &dyn Fn(Sql) -> Sql) -> Sql {
        let [of_a, of_b] = [("v_a", "v_b"), ("v_b", "v_a")].map(|(own, other)| {
            let is_near = near(sql!("(SELECT ST_SetSRID(ST_Scale($other, v_squeeze, 1), 0))"; other));
            sql!("MATERIALIZED (SELECT * FROM $edges($own) AS v_g WHERE $is_near)"; edges, own, is_near)
        });
        let body = sql!("\nBEGIN RETURN (\n  WITH v_e AS $of_a,\n  v_f AS $of_b\n  SELECT least(v_bound, min($between)) FROM v_e, v_f);\nEND";
            of_a, of_b, between);
        sql!("(v_a geometry, v_b geometry, v_bound float8, v_squeeze float8) RETURNS float8\n\
            LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $1"; body.quoted())
    }

    fn runs(&self, edges: u64) -> Sql {
        let body = sql!("\n  SELECT ARRAY(SELECT ST_MakeLine(geom ORDER BY path) FROM ST_DumpSegments(v_shape)\n    \
            GROUP BY path[:cardinality(path) - 1], (path[cardinality(path)] - 1) / $edges)"; edges);
        sql!("(v_shape geometry) RETURNS geometry[]\nLANGUAGE sql IMMUTABLE PARALLEL SAFE AS $1"; body.quoted())
    }
}

/// A routine for whether the points, lines or polygons of one shape meet those of another.
fn meet_by_dimension(lowering: &mut Lowering) -> Sql {
    let are_mixed =
        Sql::join(["v_this", "v_that"].map(|shape| lowering.is_kind(shape, &["GeometryCollection"])), " OR ");
    let test = |(a, b): (u32, u32)| sql!("ST_Intersects(ST_CollectionExtract(v_this, $a), ST_CollectionExtract(v_that, $b))"; a, b);
    lowering.define(Routine {
        name: "meet",
        parameters: &[("v_this", Geometry), ("v_that", Geometry)],
        shortcut: Some((sql!("NOT ($are_mixed)"; are_mixed), sql!("ST_Intersects(v_this, v_that)"))),
        locals: Vec::new(),
        returns: Bool,
        result: Sql::join((1..=3).flat_map(|a| (1..=3).map(move |b| (a, b))).map(test), "\n    OR "),
    })
}
