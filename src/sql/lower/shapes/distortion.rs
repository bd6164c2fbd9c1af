//! Stops a run that would measure reprojected data where the working CRS is far from true.

use super::lists::shapes;
use crate::crs::{Crs, CrsKind};
use crate::ir::{Body, ColumnId, Expr, ExprKind, Measure, Metric, Relation, Source, Step, StepKind};
use crate::plan::liveness::{self, Live, Reads};
use crate::sql::lower::{Lowering, Query, Routine, Rows};
use crate::sql::tree::{Sql, Term, sql};
use crate::types::Type::{self, Float};

/// The share by which a length may be off.
const MOST_DISTORTION: f64 = 0.05;

/// The scale is tried once for all rows in a square of this many metres.
const CELL: f64 = 20_000.0;

/// The metres of the short lines by which it is tried.
const STEP: f64 = 100.0;

/// The columns that `expressions` measure in the plane.
fn measured_in(expressions: &[&Expr]) -> Vec<(ColumnId, Measure)> {
    let mut measured = Vec::new();
    for expr in expressions {
        expr.walk(&mut |expr| {
            if let ExprKind::Measure { measure, metric: Metric::Plane { .. }, geometry } = &expr.kind {
                measured.extend(geometry.columns().into_iter().map(|id| (id, *measure)));
            }
        });
    }
    measured
}

impl Lowering<'_> {
    /// The rows, once those that `step` measures have passed.
    pub fn fit_to_measure(&mut self, rows: Rows, step: &Step, reads: &Reads, after: &Live) -> Rows {
        let mut measured = measured_in(&reads.expressions);
        if let StepKind::Match(step) = &step.kind
            && let Some(pair) =
                step.geometry.as_ref().filter(|pair| matches!(pair.metric, Metric::Plane { .. }))
            && liveness::measures(step, &reads.columns.union(after).copied().collect())
        {
            measured.push((pair.row, Measure::Length));
        }
        self.guard_measured(rows, measured)
    }

    /// The same for pairs, whose candidates `expressions` may measure.
    pub fn pairs_fit_to_measure(&mut self, pairs: Rows, expressions: &[&Expr]) -> Rows {
        self.guard_measured(pairs, measured_in(expressions))
    }

    /// For a file whose rows go where they cannot be tried as they are measured. All of a base's must pass.
    pub fn guard_distortion_before_staging(&mut self, source: &Source, rows: &Rows, geom: ColumnId) {
        if !self.plan.liveness.measures_in_plane || !self.geometry(geom).is_reprojected {
            return;
        }
        let is_base = matches!(&self.mapping().body, Body::Pipeline { pipeline, .. }
            if matches!(pipeline.input.relation, Relation::Source(index) if self.plan.program.sources[index].name == source.name));
        self.guard_distortion(rows, geom, Measure::Length, if is_base { "max" } else { "min" });
    }

    fn guard_measured(&mut self, mut rows: Rows, mut measured: Vec<(ColumnId, Measure)>) -> Rows {
        measured.sort_by_key(|(id, measure)| (*id, *measure == Measure::Area));
        measured.dedup_by_key(|(id, _)| *id);
        for (id, measure) in measured {
            if rows.has(id) && self.geometry(id).is_reprojected {
                rows = self.settled(rows, "Compute the rows to measure");
                self.guard_distortion(&rows, id, measure, "max");
                self.geometry_mut(id).is_reprojected = measure != Measure::Length;
            }
        }
        rows
    }

    /// Stops the run if the distortion is too great at any row, for `max`, or at every row, for `min`.
    pub fn guard_distortion(&mut self, rows: &Rows, shape: ColumnId, measure: Measure, worst: impl Term) {
        let Some(crs @ Crs { kind: CrsKind::Projected { metres_per_unit }, .. }) = self.crs() else {
            return;
        };
        let distortion = self.distortion(crs, STEP / metres_per_unit, measure);
        let mut query = Query::of(rows, "r");
        let corners = ["XMin", "YMin", "XMax", "YMax"].map(|side| sql!("ST_$side($shape)"; side, shape));
        query.filter(sql!("NOT ST_IsEmpty($shape)"; shape));
        let cells = corners
            .each_ref()
            .map(|corner| sql!("floor($corner / $1)"; (CELL / metres_per_unit).round(), corner));
        query.clause(sql!("GROUP BY $1"; Sql::list(&cells)));
        let items = corners.into_iter().zip(["x1", "y1", "x2", "y2"]);
        let cells =
            query.statement(items.map(|(corner, name)| (sql!("avg($corner)"; corner), Some(name.into()))));
        let (what, most) = match measure {
            Measure::Length => ("lengths", MOST_DISTORTION),
            Measure::Area => ("areas", 2.0 * MOST_DISTORTION),
        };
        let start =
            Sql::text(format!("this measures data that lies where {} distorts {what} by ", crs.name()));
        let end = Sql::text(
            "%\nwork in a CRS that is made for that area, or in EPSG:4326, where metres are right everywhere",
        );
        let guard = sql!(
            "SELECT concat($start, round(least(share, 99) * 100)::int, $end) AS problem\n\
             FROM (SELECT $worst(greatest($distortion(x1, y1), $distortion(x2, y2))) AS share FROM $1 AS cells) AS found\n\
             WHERE share > $most";
            cells.nested(), start, end, worst, distortion, most);
        self.guard("Stop where the working CRS is not fit to measure", &guard);
    }

    /// A routine for the share by which the plane is off at a point, in its worst direction or in area.
    fn distortion(&mut self, crs: &Crs, step: f64, measure: Measure) -> Sql {
        let ways = [(0, 0), (1, 0), (0, 1), (1, 1), (1, -1)];
        let star = ways.map(|(x, y)| sql!("ST_Point(v_x + $x * $step, v_y + $y * $step)"; x, step, y));
        let star = self.project(&sql!("ST_MakeLine(ARRAY[$1])"; Sql::list(&star)), crs, &Crs::wgs84());
        let ground = self.point_distance("v_star[1]", "$1");
        let grounds = self.each(
            "v_ray",
            ["v_star"],
            |[tip]| sql!("$1 / $STEP"; ground.fill(std::slice::from_ref(&tip)), STEP),
        );
        let (name, result) = match measure {
            Measure::Length => {
                let off = |at: usize, length: &'static str| {
                    sql!("abs($length / greatest(v_ground[$at], 1e-9) - 1)";
                        length, at)
                };
                let all = [off(2, "1"), off(3, "1"), off(4, "sqrt(2)"), off(5, "sqrt(2)")];
                ("length_distortion", sql!("greatest($1)"; Sql::list(&all)))
            }
            // A parallelogram's area, from its sides and its diagonals.
            Measure::Area => (
                "area_distortion",
                "abs(1 / sqrt(greatest(power(v_ground[2] * v_ground[3], 2)\n    \
                 - power((power(v_ground[4], 2) - power(v_ground[5], 2)) / 4, 2), 1e-9)) - 1)"
                    .into(),
            ),
        };
        let name = format!("{name}_{}", self.pair_number(crs, &Crs::wgs84()));
        self.define(Routine {
            name: &name,
            parameters: &[("v_x", Float), ("v_y", Float)],
            shortcut: None,
            locals: vec![
                ("v_star", shapes(), self.points_of(&star)),
                ("v_ground", Type::list(Float), grounds),
            ],
            returns: Float,
            result,
        })
    }
}
