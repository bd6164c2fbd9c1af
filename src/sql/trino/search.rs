//! Trino's strategies. Its spatial join indexes the right side, which it either sends whole to every
//! worker or, given a partitioning of the plane, shares out between them.

use crate::catalog::TableName;
use crate::ir::{ColumnId, Expr, ExprKind};
use crate::plan::{Radius, Side, Strategy};
use crate::sql::lower::matching::{CANDIDATE, ROW, Search, Space};
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

/// Farther than any two possible places, in any unit. A spatial join takes no infinite radius.
const EVERYWHERE: f64 = 1e12;

pub fn is_shared_out(strategy: &Strategy) -> bool {
    use Strategy::*;
    matches!(
        strategy,
        ZOrderKnn { shared_out: true, .. }
            | ClusterRadius { shared_out: true, .. }
            | ClusterJoin { shared_out: true, .. }
    )
}

/// The condition in a form that Trino only tests. It would join on an equality, and compare all the
/// pairs that meet it.
fn opaque(condition: &Expr) -> Expr {
    let overload = &crate::functions::find("coalesce").expect("a function of the table").overloads[0];
    let never = Expr { kind: ExprKind::Bool(false), ..condition.clone() };
    Expr { kind: ExprKind::Call { overload, arguments: vec![condition.clone(), never] }, ..condition.clone() }
}

fn join(rows: &Rows, candidates: &Rows, indexed: Side, on: Sql) -> Query {
    let mut sides = [(rows, ROW), (candidates, CANDIDATE)];
    sides.rotate_left(usize::from(indexed == Side::Rows));
    let mut query = Query::of(sides[0].0, sides[0].1);
    query.join("JOIN", sides[1].0, sides[1].1, on);
    query
}

/// The condition of a join within `reach`. Between partitions, Trino's own join by distance loses the pairs whose
/// boxes do not meet, and repeats others, unless the shapes that probe it are points.
fn near(space: Space, indexed: Side, reach: Sql, on_boxes: bool) -> Sql {
    let mut sides = [space.row, space.candidate];
    sides.rotate_left(usize::from(indexed == Side::Rows));
    let [probing, own] = sides;
    let is_near = sql!("@plane_distance($probing, $own) <= $reach"; probing, own, reach);
    if !on_boxes {
        return is_near;
    }
    let margin = sql!("($reach * 1.001e0 + $1)"; Sql::float(space.grain), reach);
    let corners = [("Min", "-"), ("Max", "+")].map(|(end, sign)| {
        sql!("ST_Point(ST_X$end(@shape($own)) $sign $margin, ST_Y$end(@shape($own)) $sign $margin)"; end, own, sign, margin)
    });
    let area = sql!("CASE WHEN ST_XMin(@shape($own)) IS NOT NULL THEN ST_Envelope(ST_MultiPoint(ARRAY[$1])) END"; Sql::list(corners), own);
    sql!("ST_Intersects(@shape($probing), $area)\n  AND coalesce($is_near, false)"; probing, area, is_near)
}

impl Lowering<'_> {
    pub(super) fn distributed_pairs(&mut self, search: &mut Search, strategy: &Strategy) -> Rows {
        let space @ Space { row, candidate, .. } = search.space();
        for condition in search.equalities.iter_mut().chain(&mut search.others) {
            *condition = opaque(condition);
        }
        if is_shared_out(strategy) {
            self.partition(search);
        }
        match *strategy {
            Strategy::ZOrderKnn { nearest, on_boxes, .. } => {
                self.nearest_on_z_curve(search, nearest, on_boxes)
            }
            Strategy::ClusterJoin { predicate, indexed, .. } => {
                let on = sql!("$1(@shape($row), @shape($candidate))"; predicate.function(), row, candidate);
                self.meeting_pairs(join(&search.rows, &search.candidates, indexed, on), search)
            }
            Strategy::ClusterRadius { radius: Radius::Fixed(limit), indexed, on_boxes, .. } => {
                let on = near(space, indexed, self.number(space.inclusive(limit) / space.unit()), on_boxes);
                self.measured_pairs(join(&search.rows, &search.candidates, indexed, on), search)
            }
            Strategy::ClusterRadius { ref radius, on_boxes, .. } => {
                let (radius, reach) = (self.radius(search, radius), self.helper("reach", Type::Float));
                let mut query = Query::all(&search.rows);
                query.add(reach, self.scaled(sql!("coalesce($radius, 0)"; radius), 1.0 / space.unit()));
                let reaching = self.finish(query, "reaching");
                self.pairs_in_reach(search, &reaching, reach, None, on_boxes)
            }
            _ => unreachable!("the plan knows what Trino can do"),
        }
    }

    /// Has the spatial joins share their indexed side out, until the match ends.
    fn partition(&mut self, search: &Search) {
        // The partitions cover only the shapes given here, and there must be one.
        let shapes = [Side::Rows, Side::Candidates].map(|side| search.side(side));
        let shapes = shapes.map(
            |(rows, id)| sql!("SELECT @shape($1) AS shape FROM $2\nUNION ALL "; rows.columns[&id], rows.from),
        );
        let shapes = sql!("${1}SELECT ST_Point(0, 0)"; Sql::join(&shapes, "")).nested();
        let name = super::bare_work_name(&self.fresh("partitions"), self.options);
        let parts: Vec<_> = self
            .options
            .work_schema
            .iter()
            .flat_map(|it| it.split('.'))
            .map(String::from)
            .chain([name])
            .collect();
        let (setting, table) = (Sql::text(parts.join(".")), Sql::table(&TableName(parts)));
        let create = sql!("CREATE TABLE $table AS\nSELECT spatial_partitioning(shape) AS tree FROM $shapes"; table, shapes);
        self.execute("Cut the plane into partitions of about equal load", create);
        self.execute("", sql!("SET SESSION spatial_partitioning_table_name = $setting"; setting));
        self.drops.push(("TABLE", table));
    }

    /// The pairs that meet the conditions, within the row's `reach` and the `limit`, both in CRS units. A row whose
    /// reach is NULL meets all of its class.
    pub(super) fn pairs_in_reach(
        &mut self,
        search: &Search,
        rows: &Rows,
        reach: ColumnId,
        limit: Option<f64>,
        on_boxes: bool,
    ) -> Rows {
        let (Space { row, candidate, .. }, limit) = (search.space(), Sql::float(limit.unwrap_or(EVERYWHERE)));
        let mut query = Query::all(rows);
        if !search.equal.is_empty() {
            query.filter(sql!("$reach IS NOT NULL"; reach));
        }
        query.add(reach, sql!("least(coalesce($reach, $limit), $limit)"; reach, limit));
        let on = near(search.space(), Side::Rows, reach.into(), on_boxes);
        let near = join(&self.finish(query, "bounded"), &search.candidates, Side::Rows, on);
        let near = self.measured_pairs(near, search);
        if search.equal.is_empty() {
            return near;
        }
        let same =
            Sql::join(search.equal.iter().map(|(own, other)| sql!("$own = $other"; own, other)), " AND ");
        let on = sql!("$same AND @plane_distance($row, $candidate) <= $limit"; same, row, candidate, limit);
        let unbounded = self.those_where(rows, sql!("$reach IS NULL"; reach), "unbounded");
        let parts =
            [near, self.measured_pairs(join(&unbounded, &search.candidates, Side::Candidates, on), search)];
        self.union(&parts, "in_reach")
    }
}
