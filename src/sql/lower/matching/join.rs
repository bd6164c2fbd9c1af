//! Strategies that are one inner join. Unmatched rows come back later, by row id: DuckDB's outer
//! spatial join loses rows.

use super::super::Lowering;
use super::super::query::{Query, Rows};
use super::space::Space;
use super::{CANDIDATE, Pairs, ROW, Search};
use crate::ir::{Expr, ExprKind, Predicate};
use crate::types::Engine;

/// Smaller tables fit the processor's cache in any order.
const WORTH_SORTING: u64 = 20_000;

pub fn function_of(predicate: Predicate) -> &'static str {
    match predicate {
        Predicate::Intersects => "ST_Intersects",
        Predicate::Contains => "ST_Contains",
        Predicate::Inside => "ST_Within",
    }
}

impl Lowering<'_> {
    /// Whether the predicate holds between the two geometries of `query`.
    pub(super) fn holds(&mut self, predicate: Predicate, query: &Query, space: Space) -> String {
        self.relation(
            function_of(predicate),
            [space.row, space.candidate].map(|id| (query.sql(id), Some(id))),
        )
    }

    pub(super) fn related(&mut self, search: &mut Search, predicate: Predicate) -> Pairs {
        let space = search.space();
        let mut queries = Vec::new();
        let mut uncut = match self.engine {
            Engine::Postgis => {
                if predicate != Predicate::Contains {
                    self.index_rows_among_few_polygons(search);
                }
                if search.is_led_by_candidates() {
                    self.store_candidates(search);
                    self.analyze(&search.candidates, [space.candidate]);
                } else {
                    self.index_candidates(search);
                    self.analyze(&search.rows, [space.row]);
                }
                search.clone()
            }
            _ => self.in_spatial_order(search),
        };
        if self.engine == Engine::Duckdb {
            queries.extend(self.pairs_by_scanlines(&mut uncut, predicate));
        }
        let mut both = Query::of(&uncut.rows, ROW);
        both.see(&uncut.candidates, CANDIDATE);
        let [outer, inner] = if predicate == Predicate::Inside {
            [space.candidate, space.row]
        } else {
            [space.row, space.candidate]
        };
        if self.engine == Engine::Duckdb
            && predicate != Predicate::Intersects
            && let Some((test, verdict)) = self.containment(&both, outer, inner)
        {
            let mut query = self.spatial_join(&uncut, |_, _| test);
            query.filter(verdict);
            queries.push(query);
        } else {
            let test = self.holds(predicate, &both, space);
            queries.push(self.spatial_join(&uncut, |_, _| test));
        }
        let parts = queries.into_iter().map(|mut query| {
            query.define(space.distance, "0::float8".into());
            self.pairs_of(query, search, &search.conditions.all())
        });
        let parts: Vec<_> = parts.collect();
        Pairs { rows: self.union(&parts, "all_pairs"), owner: Some(search.rows.row_id()) }
    }

    /// The search with each large side sorted along a Hilbert curve. DuckDB's spatial join then finds
    /// its index and its rows in the processor's cache, and runs up to three times as fast.
    pub(super) fn in_spatial_order(&mut self, search: &Search) -> Search {
        let (mut sorted, space) = (search.clone(), search.space());
        let is_large = |rows: &Rows| rows.estimate.is_none_or(|count| count >= WORTH_SORTING);
        if !is_large(&search.rows) || !is_large(&search.candidates) {
            return sorted;
        }
        let kept: Vec<_> = search.needed().into_iter().chain([space.own.0, space.own.1]).collect();
        for (rows, geometry) in [(&mut sorted.rows, space.row), (&mut sorted.candidates, space.candidate)] {
            let mut query = Query::of(rows, "r");
            query.keep(kept.iter().copied().chain([geometry]));
            let extent =
                format!("(SELECT ST_Extent(ST_Extent_Agg({})) FROM {})", rows.columns[&geometry], rows.from);
            query.filter(format!("NOT ST_IsEmpty({})", query.sql(geometry)));
            query.clause(format!("ORDER BY ST_Hilbert({}, {extent})", query.sql(geometry)));
            let in_order = self.finish(query, "in_order");
            *rows = self.store(in_order, "sorted", "Put neighbours next to each other");
        }
        sorted
    }

    pub(super) fn spatial_join(
        &mut self,
        search: &Search,
        on: impl FnOnce(String, String) -> String,
    ) -> Query {
        let space = search.space();
        let mut query = Query::of(&search.rows, ROW);
        query.join("JOIN", &search.candidates, CANDIDATE, |query| {
            on(query.sql(space.row), query.sql(space.candidate))
        });
        query.hazards.spatial_join = true;
        query
    }

    /// `match key` and `match custom`.
    pub(super) fn on_condition(&mut self, search: &mut Search) -> Pairs {
        let has_keys = !search.conditions.equal.is_empty();
        if !has_keys && let Some(pairs) = self.within_condition(search) {
            return pairs;
        }
        if self.engine == Engine::Postgis {
            match search.space.filter(|_| !has_keys) {
                Some(_) => self.index_candidates(search),
                None => self.store_candidates(search),
            }
            self.analyze(&search.rows, search.conditions.columns());
            self.analyze(&search.candidates, search.conditions.columns());
        }

        // A codelist is joined after the two sides, and a spatial join takes no second condition.
        let measures: Vec<_> =
            search.space.iter().flat_map(|space| [space.distance, space.overlap]).collect();
        let can_join = |condition: &&Expr| {
            !looks_up(condition) && !condition.columns().iter().any(|id| measures.contains(id))
        };
        let (mut joining, mut later): (Vec<_>, Vec<_>) =
            search.conditions.all().into_iter().partition(can_join);
        let spatial = joining.iter().position(|condition| is_spatial(condition)).filter(|_| !has_keys);
        if let (Some(index), Engine::Duckdb) = (spatial, self.engine) {
            let condition = joining.remove(index);
            later.append(&mut joining);
            joining.push(condition);
        }
        let mut query = Query::of(&search.rows, ROW);
        let forms = search.space.iter().flat_map(|it| [(it.given.0, it.own.0), (it.given.1, it.own.1)]);
        self.stand_ins = forms.filter(|(given, own)| given != own).collect();
        query.join("JOIN", &search.candidates, CANDIDATE, |query| {
            let conditions: Vec<_> = joining.iter().map(|condition| self.value(query, condition)).collect();
            if conditions.is_empty() { "true".into() } else { conditions.join(" AND ") }
        });
        self.stand_ins.clear();
        query.hazards.spatial_join = spatial.is_some();

        let owner = Some(search.rows.row_id());
        let Some(space) = search.space else {
            return Pairs { rows: self.pairs_of(query, search, &later), owner };
        };
        let distance = self.distance(&query, space);
        let (row, candidate) = (query.sql(space.row), query.sql(space.candidate));
        let distance = match self.engine {
            Engine::Trino => distance,
            _ => format!("CASE WHEN NOT (ST_IsEmpty({row}) OR ST_IsEmpty({candidate})) THEN {distance} END"),
        };
        query.define(space.distance, distance);
        let rows = self.pairs_of(query, search, &later);
        Pairs { rows: self.by_distance(&rows, space), owner }
    }

    /// The pairs, and each candidate that is in none, as a pair with no row.
    pub(super) fn keeping_candidates(&mut self, search: &mut Search) -> Pairs {
        self.number_candidates(search);
        let Pairs { rows: pairs, owner } = self.on_condition(search);
        let mut query = Query::of(&search.candidates, CANDIDATE);
        query.join_by("LEFT JOIN", &pairs, "p", search.candidates.row_id());
        query.keep(owner.into_iter().chain(search.wanted.iter().copied()));
        Pairs { rows: self.finish(query, "all_candidates"), owner }
    }

    /// Selects the pairs from a query that has both sides, and applies `conditions` to them.
    pub(super) fn pairs_of(&mut self, mut query: Query, search: &Search, conditions: &[&Expr]) -> Rows {
        self.define_overlap(&mut query, search);
        let mut kept = search.wanted.clone();
        kept.extend(search.space.map(|space| space.distance).into_iter().chain([search.rows.row_id()]));
        query.keep(kept.iter().copied().chain(conditions.iter().flat_map(|condition| condition.columns())));
        query.order = search.candidates.order.clone();
        let pairs = self.finish(query, "pairs");
        self.filter(pairs, conditions, &kept)
    }
}

fn looks_up(condition: &Expr) -> bool {
    condition.any(|expr| matches!(expr.kind, ExprKind::Lookup { .. }))
}

/// Whether the condition is a function of two geometries, which the engine may plan as a spatial join.
fn is_spatial(condition: &Expr) -> bool {
    let geometries =
        condition.children().into_iter().filter(|child| child.ty == crate::types::Type::Geometry);
    !matches!(condition.kind, ExprKind::Binary { .. }) && geometries.count() == 2
}
