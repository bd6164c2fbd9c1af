//! Lowers `match` and its `reduce`. Every combination takes the same three moves: the plan's strategy finds
//! the pairs, the reduction collapses them, and the result is joined back to the rows.

mod idw;
mod join;
mod reach;
mod reduce;
mod rounds;
mod search;
mod space;
mod subdivide;

pub use idw::{Interpolation, weighted_mean};
pub use rounds::{Anchor, runs_for};
pub use search::Search;
pub use space::Space;

use super::{Key, Lowering, Query, Rows};
use crate::ir::*;
use crate::plan::liveness::{self, Live, id_of};
use crate::plan::{Choice, Side, Stage, Strategy};
use crate::sql::Tally;
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

/// The pairs that a strategy found.
pub struct Pairs {
    /// Their order is the order among one row's pairs.
    pub rows: Rows,
    /// The row that a pair belongs to; `None` where the query is that of a single row, `b`.
    pub owner: Option<ColumnId>,
}

/// The alias of the rows, and of the candidates, wherever they meet.
pub const ROW: &str = "b";
pub const CANDIDATE: &str = "c";

impl Lowering<'_> {
    pub(super) fn match_step(&mut self, rows: Rows, step: &Match, stage: &Stage) -> Rows {
        let (matching, after) = (stage.matching.as_ref().expect("a match has its plan"), &stage.after);
        let (mut search, choice, is_joined) =
            (self.search(rows, step, matching, stage), &matching.choice, step.is_inner_join());
        if is_joined {
            search.wanted.extend(after.iter().filter(|id| search.rows.has(**id)));
        }
        let mut pairs = match step.pairing {
            Pairing::OnKeepingCandidates { .. } => self.keeping_candidates(&mut search, choice),
            _ => self.find_pairs(&mut search, choice),
        };
        // A lateral search has only candidates that are near its row, which has passed.
        if pairs.owner.is_some() && !matches!(step.pairing, Pairing::Nearest { .. } | Pairing::Within { .. })
        {
            pairs.rows = self.pairs_fit_to_measure(pairs.rows, &liveness::reduce_inputs(step, after));
        }
        let (reduced, matched) =
            (self.reduce(pairs, &search.candidates, step, stage), self.helper("matched", Type::Bool));
        let is_led = matches!(choice.strategy, Strategy::IndexJoin { leader: Side::Candidates, .. });
        let (result, sliced) = match (reduced.owner, &search.candidates.order[..]) {
            (None, _) => (
                self.rejoin(&search.asking(choice), reduced, step, matched, after),
                Some(search.rows.row_id()),
            ),
            (Some(owner), keys) if is_joined => {
                // A prepared polygon is lost unless its side stays the outer one, so that side is the one sliced.
                let is_numbered = matches!(keys, [Key { id, .. }] if *self.ty(*id) == Type::Int);
                let sliced = (is_led && is_numbered && search.conditions().is_empty()).then(|| keys[0].id);
                (Rows { order: [&[owner.into()], &reduced.rows.order[..]].concat(), ..reduced.rows }, sliced)
            }
            _ => (self.rejoin(&search.rows, reduced, step, matched, after), None),
        };
        if matching.streams {
            self.tally_unjoined(&search);
            return result;
        }
        let result = self.store_in_slices(result, choice, sliced, &self.mapping().name, &self.describe(step));
        self.dialect.end_match(self, choice);
        let all = matching.narrowed.and_then(|input| self.count_of_all(input)).unwrap_or(search.rows.count());
        self.tally_unmatched(all, search.rows.row_id(), &result, step, matched);
        match &step.unmatched {
            Unmatched::Reject(output) => self.divert(result, matched, Some(output), after),
            Unmatched::Keep | Unmatched::Drop => result,
        }
    }

    fn find_pairs(&mut self, search: &mut Search, choice: &Choice) -> Pairs {
        match &choice.strategy {
            Strategy::HashJoin => self.on_conditions(search, None, None),
            Strategy::ConditionJoin { spatial, index } => self.on_conditions(search, *spatial, *index),
            Strategy::Subdivide { side, k, runs, inside } => {
                self.subdivided(search, *side, *k, runs, inside.as_deref())
            }
            _ => self.dialect.find_pairs(self, search, choice),
        }
    }

    /// Stores the result of a search, in slices `by` a column where the plan has any.
    fn store_in_slices(
        &mut self,
        rows: Rows,
        choice: &Choice,
        by: Option<ColumnId>,
        label: &str,
        comment: &str,
    ) -> Rows {
        let Some((slices, by)) = choice.slices.zip(by) else { return self.store(rows, label, comment) };
        let rows = self.dialect.in_slices(self, rows, by, slices);
        self.store(rows, label, &format!("{comment}, in slices side by side"))
    }

    /// Joins each row to what its pairs were reduced to. `matched` says whether it has any.
    fn rejoin(&mut self, rows: &Rows, reduced: Pairs, step: &Match, matched: ColumnId, after: &Live) -> Rows {
        let rejects = if let Unmatched::Reject(output) = &step.unmatched { &output.columns[..] } else { &[] };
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
            self.over_nothing(aggregate)
                .inspect(|nothing| query.define(*id, sql!("coalesce($id, $nothing)"; id, nothing)));
        }
        query.keep(after.iter().copied().chain(rejects.iter().map(id_of)));
        let witness = &reduced.rows.columns[&reduced.rows.order[reduced.rows.order.len() - 1].id];
        if join != "JOIN" && (self.options.tally || matches!(step.unmatched, Unmatched::Reject(_))) {
            query.add(matched, sql!("p.$witness IS NOT NULL"; witness));
        }
        if step.pairing.repeats_rows() {
            query.order.extend(&reduced.rows.order);
        }
        self.finish(query, "joined")
    }

    /// `all` counts the rows that were to be matched.
    fn tally_unmatched(&mut self, all: Sql, row: ColumnId, joined: &Rows, step: &Match, matched: ColumnId) {
        let (row, from) = (&joined.columns[&row], &joined.from);
        let distinct = if step.pairing.repeats_rows() { "DISTINCT " } else { "" };
        let unmatched = match joined.columns.get(&matched) {
            Some(matched) if step.unmatched != Unmatched::Drop => {
                sql!("SELECT count(*) AS n FROM $from WHERE NOT $matched"; from, matched)
            }
            _ => {
                sql!("SELECT ($all) - count($distinct$row) AS n FROM $from"; all, distinct, row, from)
            }
        };
        let fate = match step.unmatched {
            Unmatched::Keep => "kept",
            Unmatched::Drop => "dropped",
            Unmatched::Reject(_) => "rejected",
        };
        self.tally(Tally::Unmatched { fate }, &unmatched);
    }

    /// The same where the result is not stored: the rows' keys are read once more.
    fn tally_unjoined(&mut self, search: &Search) {
        let mut found = Query::of(&search.candidates, CANDIDATE);
        search.equalities.iter().for_each(|condition| found.filter(self.value(condition)));
        let mut query = Query::of(&search.rows, ROW);
        query.filter(sql!("NOT EXISTS ($1)"; found.statement([])));
        self.tally(Tally::Unmatched { fate: "dropped" }, &query.single(sql!("count(*)"), "n"));
    }

    fn describe(&self, step: &Match) -> String {
        let candidates = self.plan.program.name_of(&step.candidates.relation);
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
    pub fn first_pairs(&mut self, pairs: Pairs, count: u32, live: &Live) -> Pairs {
        if pairs.owner.is_none() {
            return Pairs { rows: self.limit(&pairs.rows, count.into(), live), owner: None };
        }
        let Pairs { rows, owner } = self.positions(pairs, live);
        Pairs {
            rows: self.those_where(&rows, sql!("$1 <= $count"; rows.row_id(), count), "first_pairs"),
            owner,
        }
    }

    /// Orders each row's pairs by their position, from 1.
    fn positions(&mut self, Pairs { rows, owner }: Pairs, live: &Live) -> Pairs {
        let (mut query, position) = (Query::of(&rows, "r"), self.helper("position", Type::Int));
        let partition = Sql::from(owner.map(|owner| sql!("PARTITION BY $owner "; owner)));
        query.keep(owner.into_iter().chain(live.iter().copied()));
        query.add(
            position,
            sql!("row_number() OVER (${partition}ORDER BY $1)"; self.ordering(&rows.order), partition),
        );
        query.order = vec![position.into()];
        Pairs { rows: self.finish(query, "ranked"), owner }
    }
}
