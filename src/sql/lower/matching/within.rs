//! Radius searches: `match within`, and a custom condition that keeps the distance under something.

use super::super::Lowering;
use super::super::query::{Query, Rows};
use super::super::spheroid::LONGEST_DEGREE;
use super::{Pairs, ROW, Search};
use crate::ir::{Expr, ExprKind, Operator};
use crate::sql::expr::RELATIONS;
use crate::types::{Engine, Type};

/// A value that a distance stays under, and the factor that brings it to the distance's unit.
type Bound = (Expr, f64);

impl Lowering<'_> {
    pub(super) fn within(&mut self, search: &mut Search, limit: f64) -> Pairs {
        let space = search.space();
        let limit = space.inclusive(limit);
        // DuckDB's `ST_DWithin` is right only from a point.
        if space.is_spheroid() || (self.engine == Engine::Duckdb && !self.has_points(space)) {
            return self.within_own_reach(search, |this, _| this.number(limit));
        }
        let radius = self.number(limit / space.unit());
        let is_near = |row, candidate| format!("ST_DWithin({row}, {candidate}, {radius})");
        let (mut query, owner) = match self.engine {
            Engine::Trino => return self.within_on_cluster(search, &radius),
            Engine::Duckdb => {
                let sorted = self.in_spatial_order(search);
                (self.spatial_join(&sorted, is_near), Some(search.rows.row_id()))
            }
            // From a point, the test costs as much as the distance, so the distance is the test.
            Engine::Postgis if self.has_points(space) => {
                let mut query = self.candidates_around_row(search, &radius);
                let reach = self.helper("reach", Type::Float);
                query.define(reach, self.number(limit));
                let rows = self.no_farther(query, search, reach);
                return Pairs { rows: self.by_distance(&rows, space), owner: None };
            }
            Engine::Postgis => {
                self.index_candidates(search);
                let mut query = Self::candidates_of_row(search);
                query.filter(is_near(query.sql(space.row), query.sql(space.candidate)));
                self.fence(&mut query);
                (query, None)
            }
        };
        let distance = self.distance(&query, space);
        query.define(space.distance, distance);
        let rows = self.pairs_of(query, search, &search.conditions.all());
        Pairs { rows: self.by_distance(&rows, space), owner }
    }

    /// `radius` gives SQL for a row's own greatest distance.
    fn within_own_reach(
        &mut self,
        search: &mut Search,
        radius: impl FnOnce(&mut Self, &mut Query) -> String,
    ) -> Pairs {
        let space = search.space();
        if self.engine == Engine::Trino {
            return self.own_reach_on_cluster(search, radius);
        }
        let reach = self.helper("reach", Type::Float);
        let reaching = |this: &mut Self, mut query: Query| -> Rows {
            let radius = radius(this, &mut query);
            query.add(reach, radius);
            query.filter(format!("NOT ST_IsEmpty({})", query.sql(space.row)));
            this.finish(query, "reaching")
        };
        let (rows, owner) = match self.engine {
            Engine::Duckdb => {
                let sorted = self.in_spatial_order(search);
                let mut query = Query::of(&sorted.rows, "r");
                query.keep(sorted.rows.ids());
                let rows = reaching(self, query);
                (self.within_reach(&sorted, &rows, reach, None), Some(search.rows.row_id()))
            }
            _ => {
                self.index_candidates(search);
                let mut query = Query::over("(SELECT) AS one".into());
                query.see(&search.rows, ROW);
                let row = reaching(self, query);
                (self.index_reach(search, &row, reach), None)
            }
        };
        Pairs { rows: self.by_distance(&rows, space), owner }
    }

    /// The pairs of a custom match, if one of its conditions bounds their distance by a value of one side.
    pub(super) fn within_condition(&mut self, search: &mut Search) -> Option<Pairs> {
        let space = search.space?;
        let reads = |expr: &Expr, side: &Rows| expr.columns().iter().all(|id| side.has(*id));
        let all_read = |bounds: &[Bound], side: &Rows| bounds.iter().all(|(bound, _)| reads(bound, side));
        // A spatial predicate that stands alone is better served by a join on it.
        let conditions = search.conditions.others.iter().filter(|condition| !is_predicate(condition));
        let mut found = conditions.filter_map(|condition| self.bounds_in(condition, search));
        let bounds =
            found.find(|bounds| all_read(bounds, &search.rows) || all_read(bounds, &search.candidates))?;
        let widest = |this: &mut Self, query: &mut Query| {
            let scaled = |(bound, factor): &Bound| {
                let bound = this.value(query, bound);
                format!(", coalesce({}, 0)", this.scaled(bound, *factor))
            };
            format!("greatest(0, 0{})", bounds.iter().map(scaled).collect::<String>())
        };
        // Where each candidate has its own radius, every row searches as far as the greatest.
        let greatest = (!all_read(&bounds, &search.rows)).then(|| {
            self.store_candidates(search);
            let mut query = Query::of(&search.candidates, "r");
            let (id, sql) = (self.helper("radius", Type::Float), widest(self, &mut query));
            query.add(id, format!("max({sql})"));
            query.order.clear();
            let radius = self.finish(query, "greatest");
            let radius = self.store(radius, "radius", "Find the greatest radius");
            format!("(SELECT {} FROM {})", radius.columns[&id], radius.from)
        });
        Some(self.within_own_reach(search, |this, query| {
            let bound = greatest.unwrap_or_else(|| widest(this, query));
            format!("{bound} + {}", this.number(space.grain))
        }))
    }

    /// If the condition holds only for pairs that are near: values whose greatest, or else zero, bounds their distance.
    fn bounds_in(&self, condition: &Expr, search: &Search) -> Option<Vec<Bound>> {
        let space = search.space();
        let is_of_pair = |arguments: &[Expr]| {
            let has = |id| arguments[..2].iter().any(|argument| argument.kind == ExprKind::Column(id));
            has(space.given.0) && has(space.given.1)
        };
        // Mercator's unit is never longer than a metre, and a degree has its longest length.
        let crs_unit = match self.mapping.crs.as_ref().filter(|_| space.is_spheroid()) {
            None => Some(space.unit()),
            Some(crs) if crs.is_angular => Some(LONGEST_DEGREE),
            Some(crs) => matches!(crs.epsg, Some(3857 | 3395)).then_some(1.01),
        };
        match &condition.kind {
            ExprKind::Binary {
                operator: Operator::Less | Operator::LessOrEqual,
                left: lesser,
                right: greater,
            }
            | ExprKind::Binary {
                operator: Operator::Greater | Operator::GreaterOrEqual,
                left: greater,
                right: lesser,
            } => {
                let factor = match &lesser.kind {
                    ExprKind::Column(id) if *id == space.distance => 1.0,
                    ExprKind::Call { overload, arguments }
                        if overload.name == "st_distance" && is_of_pair(arguments) =>
                    {
                        crs_unit?
                    }
                    _ => return None,
                };
                Some(vec![((**greater).clone(), factor)])
            }
            ExprKind::Binary { operator: Operator::Or, left, right } => {
                Some([self.bounds_in(left, search)?, self.bounds_in(right, search)?].concat())
            }
            ExprKind::Binary { operator: Operator::And, left, right } => {
                self.bounds_in(left, search).or_else(|| self.bounds_in(right, search))
            }
            ExprKind::Call { overload, arguments }
                if overload.name == "st_dwithin" && is_of_pair(arguments) =>
            {
                Some(vec![(arguments[2].clone(), crs_unit?)])
            }
            ExprKind::Call { arguments, .. } if is_predicate(condition) && is_of_pair(arguments) => {
                Some(Vec::new())
            }
            _ => None,
        }
    }
}

/// Whether it is a spatial predicate that holds only for shapes that meet.
fn is_predicate(condition: &Expr) -> bool {
    matches!(&condition.kind, ExprKind::Call { overload, .. } if overload.name != "st_disjoint" && RELATIONS.contains(&overload.name))
}
