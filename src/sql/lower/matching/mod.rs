//! Lowers `match` and its `reduce`. Every combination takes the same three moves: a strategy finds
//! the pairs, the reduction collapses them, and the result is joined back to the rows.

mod blocks;
mod bounds;
mod boxes;
mod cluster;
mod conditions;
mod hilbert_knn;
mod idw;
mod indexes;
mod join;
mod lateral;
mod ranking;
mod reduce;
mod scanlines;
mod space;
mod subdivide;
mod within;

use self::conditions::Conditions;
use self::space::Space;
use super::Lowering;
use super::liveness::{self, Live, id_of};
use super::query::{Key, Query, Rows};
use crate::ir::*;
use crate::sql::{Tally, expr};
use crate::types::{Engine, Type};

/// What a strategy is asked to find.
#[derive(Clone)]
struct Search {
    /// Numbered, and cheap to read again.
    rows: Rows,
    candidates: Rows,
    space: Option<Space>,
    conditions: Conditions,
    /// The columns that the pairs must have.
    wanted: Live,
    /// The compiler cannot know that such SQL is safe to run in parallel.
    holds_raw_sql: bool,
    /// The side whose rows are short runs of long lines.
    cut: Option<Side>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Rows,
    Candidates,
}

/// The pairs that a strategy found.
struct Pairs {
    /// Their order is the order among one row's pairs.
    rows: Rows,
    /// The row that a pair belongs to; `None` where the query is that of a single row, `b`.
    owner: Option<ColumnId>,
}

/// The alias of the rows, and of the candidates, wherever they meet.
const ROW: &str = "b";
const CANDIDATE: &str = "c";

impl Search {
    fn space(&self) -> Space {
        self.space.expect("the checker gives every spatial match its geometry")
    }

    /// Whether it is best to look a few candidates up in the rows' own index.
    fn is_led_by_candidates(&self) -> bool {
        let sizes = self.rows.estimate.zip(self.candidates.estimate);
        self.space.is_some_and(|space| self.rows.indexed == Some(space.row))
            && sizes.is_some_and(|(rows, candidates)| candidates < rows)
    }

    /// All that the pairs need until their conditions have been applied.
    fn needed(&self) -> Live {
        self.wanted.iter().copied().chain(self.conditions.columns()).collect()
    }
}

impl Lowering<'_> {
    pub(super) fn match_step(&mut self, rows: Rows, step: &Match, before: &Live, after: &Live) -> Rows {
        let mut search = self.search(rows, step, before, after);
        // Where the result is just the pairs of a join, that join can carry the row's columns too.
        let is_joined = match step.pairing {
            Pairing::Nearest { .. } | Pairing::OnKeepingCandidates { .. } => false,
            _ => step.pairing.repeats_rows() && step.unmatched == Unmatched::Drop,
        };
        if is_joined {
            search.wanted.extend(after.iter().filter(|id| search.rows.has(**id)));
        }
        let mut pairs = match self.pairs_by_parts(&mut search, &step.pairing) {
            Some(pairs) => pairs,
            None => self.find_pairs(&mut search, &step.pairing),
        };
        // A lateral search has only candidates that are near its row, which has passed.
        if pairs.owner.is_some() && !matches!(step.pairing, Pairing::Nearest { .. } | Pairing::Within { .. })
        {
            pairs.rows = self.pairs_fit_to_measure(pairs.rows, &liveness::reduce_inputs(step, after));
        }
        let reduced = self.reduce(pairs, &search.candidates, step, after);
        let matched = self.helper("matched", Type::Bool);
        let is_lateral = reduced.owner.is_none();
        let mut result = match reduced.owner.filter(|_| is_joined) {
            Some(owner) => {
                Rows { order: [&[owner.into()], &reduced.rows.order[..]].concat(), ..reduced.rows }
            }
            None if is_lateral => self.rejoin(&search.rows_by_place(), reduced, step, matched, after),
            None => self.rejoin(&search.rows, reduced, step, matched, after),
        };
        result.estimate = search.rows.estimate.filter(|_| !step.pairing.repeats_rows());

        let is_plain = matches!(step.pairing, Pairing::Spatial { .. }) && search.conditions.all().is_empty();
        // A prepared polygon is lost unless its side stays the outer one, so that side is the one sliced.
        let sliced = match search.candidates.order[..] {
            _ if is_lateral => Some(search.rows.row_id()),
            [Key { id, .. }] if is_joined && *self.ty(id) == Type::Int => {
                Some(id).filter(|_| is_plain && search.is_led_by_candidates())
            }
            _ => None,
        };
        let result = self.store_in_slices(result, &search, sliced, &self.mapping.name, &self.describe(step));
        self.end_partitioning();
        self.tally_unmatched(&search.rows, &result, step, matched);
        match &step.unmatched {
            Unmatched::Reject(output) => self.divert(result, matched, Some(output), after),
            Unmatched::Keep | Unmatched::Drop => result,
        }
    }

    fn find_pairs(&mut self, search: &mut Search, pairing: &Pairing) -> Pairs {
        // No row can have more pairs, and one more still fits an engine's array.
        let few = |k: &u32| (*k).min(i32::MAX as u32 - 1);
        match (pairing, self.engine) {
            (Pairing::Nearest { k, max_distance, .. }, Engine::Duckdb) => {
                self.nearest_by_curve(search, few(k), *max_distance)
            }
            (Pairing::Nearest { k, max_distance, .. }, Engine::Postgis) => {
                self.nearest_by_index(search, few(k), *max_distance)
            }
            (Pairing::Nearest { k, max_distance, .. }, Engine::Trino) => {
                self.nearest_on_cluster(search, few(k), *max_distance)
            }
            (Pairing::Spatial { predicate, .. }, Engine::Trino) => {
                self.related_on_cluster(search, *predicate)
            }
            (Pairing::Within { max_distance, .. }, _) => self.within(search, *max_distance),
            (Pairing::Spatial { predicate, .. }, _) => self.related(search, *predicate),
            (Pairing::On { .. }, _) => self.on_condition(search),
            (Pairing::OnKeepingCandidates { .. }, _) => self.keeping_candidates(search),
        }
    }

    /// Stores the result of a search, in slices `by` a column where the engine gains from that.
    fn store_in_slices(
        &mut self,
        rows: Rows,
        search: &Search,
        by: Option<ColumnId>,
        label: &str,
        comment: &str,
    ) -> Rows {
        match self.slices(&search.rows).zip(by).filter(|_| !search.holds_raw_sql) {
            Some((slices, by)) => {
                let rows = self.in_slices(rows, by, slices, comment);
                self.store(rows, label, &format!("{comment}, in slices side by side"))
            }
            None => self.store(rows, label, comment),
        }
    }

    fn search(&mut self, mut rows: Rows, step: &Match, before: &Live, after: &Live) -> Search {
        let candidates = self.candidates_for(&mut rows, step);
        if let Some(pair) = step.geometry.as_ref().filter(|pair| self.reprojected.contains(&pair.candidate))
            && matches!(
                (&step.pairing, pair.metric),
                (Pairing::Nearest { max_distance: None, .. }, Metric::Plane { .. })
            )
        {
            self.guard_distortion(&candidates, pair.candidate, Measure::Length, "min");
        }
        let candidates = self.tally_cast_losses(candidates, &liveness::match_inputs(step, after));

        let mut wanted: Live =
            liveness::reduce_inputs(step, after).into_iter().flat_map(Expr::columns).collect();
        let measures = step.geometry.iter().flat_map(|pair| [pair.distance, pair.overlap]);
        wanted.extend(candidates.ids().into_iter().chain(measures).filter(|id| after.contains(id)));
        if let (Reduction::Idw(_), Some(pair)) = (step.pairing.reduction(), &step.geometry) {
            wanted.insert(pair.distance);
        }
        let rows = self.numbered(rows, before);
        let holds_raw_sql = liveness::match_inputs(step, after).into_iter().any(Expr::holds_raw_sql);
        let conditions = Conditions::default();
        let mut search =
            Search { rows, candidates, space: None, conditions, wanted, holds_raw_sql, cut: None };
        self.sort_conditions(&mut search, step, before);
        if let Some(pair) = &step.geometry {
            self.enter_space(&mut search, pair, &step.pairing);
        }
        search.rows = self.stored(search.rows, &self.mapping.name, "Compute the rows to match");
        if self.engine != Engine::Postgis {
            self.number_candidates(&mut search);
        }
        search
    }

    /// Makes the candidates cheap to read again.
    fn store_candidates(&mut self, search: &mut Search) {
        search.candidates = self.stored(search.candidates.clone(), "candidates", "Choose the candidates");
    }

    /// The same, and gives each a row id to be joined by.
    fn number_candidates(&mut self, search: &mut Search) {
        search.candidates = self.numbered(search.candidates.clone(), &search.candidates.ids());
        self.store_candidates(search);
    }

    /// Joins each row to what its pairs were reduced to. `matched` says whether it has any.
    fn rejoin(&mut self, rows: &Rows, reduced: Pairs, step: &Match, matched: ColumnId, after: &Live) -> Rows {
        let rejects = match &step.unmatched {
            Unmatched::Reject(output) => Some(output),
            Unmatched::Keep | Unmatched::Drop => None,
        };
        let join = match (&step.pairing, step.unmatched == Unmatched::Drop) {
            (Pairing::OnKeepingCandidates { .. }, true) => "RIGHT JOIN",
            (Pairing::OnKeepingCandidates { .. }, false) => "FULL JOIN",
            (_, true) => "JOIN",
            (_, false) => "LEFT JOIN",
        };
        let mut query = Query::of(rows, ROW);
        match reduced.owner {
            Some(owner) => query.join_by(join, &reduced.rows, "p", owner),
            None => query.join_lateral(join, &reduced.rows, "p"),
        }
        for (id, aggregate) in step.pairing.aggregates().iter().filter(|(id, _)| after.contains(id)) {
            if let Some(nothing) = expr::over_nothing(aggregate, self.engine) {
                query.define(*id, format!("coalesce({}, {nothing})", query.sql(*id)));
            }
        }
        query.keep(after.iter().copied().chain(rejects.iter().flat_map(|output| &output.columns).map(id_of)));
        let witness = &reduced.rows.columns[&reduced.rows.order[reduced.rows.order.len() - 1].id];
        if join != "JOIN" && (self.options.tally || rejects.is_some()) {
            query.add(matched, format!("p.{witness} IS NOT NULL"));
        }
        if step.pairing.repeats_rows() {
            query.order.extend(&reduced.rows.order);
        }
        self.finish(query, "joined")
    }

    fn tally_unmatched(&mut self, rows: &Rows, joined: &Rows, step: &Match, matched: ColumnId) {
        let (row, from) = (&joined.columns[&rows.row_id()], &joined.from);
        let unmatched = if step.unmatched == Unmatched::Drop {
            let distinct = if step.pairing.repeats_rows() { "DISTINCT " } else { "" };
            format!(
                "SELECT (SELECT count(*) FROM {} AS r) - count({distinct}{row}) AS n FROM {from}",
                rows.from
            )
        } else {
            let matched = joined.columns.get(&matched).map_or("true", String::as_str);
            format!("SELECT count(*) AS n FROM {from} WHERE NOT {matched}")
        };
        let fate = match step.unmatched {
            Unmatched::Keep => "kept",
            Unmatched::Drop => "dropped",
            Unmatched::Reject(_) => "rejected",
        };
        self.tally(Tally::Unmatched { fate }, unmatched);
    }

    fn describe(&self, step: &Match) -> String {
        let candidates = match &step.candidates.relation {
            Relation::Source(index) => &self.program.sources[*index].name,
            Relation::Mapping(index) => &self.program.mappings[*index].name,
            Relation::Rejects { name, .. } => name,
        };
        let how = match &step.pairing {
            Pairing::Nearest { k: 1, .. } => format!("the nearest of {candidates}"),
            Pairing::Nearest { k, .. } => format!("the {k} nearest of {candidates}"),
            Pairing::Within { max_distance, .. } => format!("{candidates} within {max_distance}"),
            Pairing::Spatial { predicate: Predicate::Intersects, .. } => {
                format!("{candidates} that it intersects")
            }
            Pairing::Spatial { predicate: Predicate::Contains, .. } => {
                format!("{candidates} that it contains")
            }
            Pairing::Spatial { predicate: Predicate::Inside, .. } => {
                format!("{candidates} that it lies inside")
            }
            Pairing::On { .. } | Pairing::OnKeepingCandidates { .. } => {
                format!("{candidates} on the condition")
            }
        };
        format!("Match each row to {how}")
    }

    /// Keeps each row's first `count` pairs. Where they are many rows' pairs, their order becomes their
    /// position, from 1.
    fn first_pairs(&mut self, pairs: Pairs, count: u32, live: &Live) -> Pairs {
        if pairs.owner.is_none() {
            return Pairs { rows: self.limit(&pairs.rows, count.into(), live), owner: None };
        }
        let Pairs { rows, owner } = self.positions(pairs, live);
        Pairs { rows: self.where_row(&rows, rows.row_id(), &format!("<= {count}"), "first_pairs"), owner }
    }

    /// Orders each row's pairs by their position, from 1.
    fn positions(&mut self, Pairs { rows, owner }: Pairs, live: &Live) -> Pairs {
        let mut query = Query::of(&rows, "r");
        let ordering = self.ordering(&mut query, &rows.order);
        let partition = owner.map_or(String::new(), |owner| format!("PARTITION BY {} ", query.sql(owner)));
        let position = self.helper("position", Type::Int);
        query.keep(owner.into_iter().chain(live.iter().copied()));
        query.add(position, format!("row_number() OVER ({partition}ORDER BY {ordering})"));
        query.order = vec![Key::from(position)];
        Pairs { rows: self.finish(query, "ranked"), owner }
    }
}
