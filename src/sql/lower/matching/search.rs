//! Readies the two sides of a match for its strategy.

use super::{CANDIDATE, Pairs, ROW, Space};
use crate::ir::*;
use crate::plan::liveness::{self, Live};
use crate::plan::{Choice, Conditions, Matching, Scan, Searching, Side, Stage};
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::sql;
use crate::types::Type;

/// What a strategy is asked to find.
#[derive(Clone)]
pub struct Search {
    /// Numbered, and cheap to read again.
    pub rows: Rows,
    pub candidates: Rows,
    pub space: Option<Space>,
    /// A column of the row and a column of the candidate that must be equal.
    pub equal: Vec<(ColumnId, ColumnId)>,
    /// The same, as expressions.
    pub equalities: Vec<Expr>,
    /// The other conditions on the pair.
    pub others: Vec<Expr>,
    /// The columns that the pairs must have.
    pub wanted: Live,
    /// One side's rows are short runs of long lines.
    pub is_cut: bool,
}

impl Search {
    pub fn space(&self) -> Space {
        self.space.expect("the checker gives every spatial match its geometry")
    }

    pub fn side(&self, side: Side) -> (&Rows, ColumnId) {
        if side == Side::Rows {
            (&self.rows, self.space().row)
        } else {
            (&self.candidates, self.space().candidate)
        }
    }

    pub fn side_mut(&mut self, side: Side) -> &mut Rows {
        if side == Side::Rows { &mut self.rows } else { &mut self.candidates }
    }

    pub fn conditions(&self) -> Vec<&Expr> {
        self.equalities.iter().chain(&self.others).collect()
    }

    pub fn candidate_keys(&self) -> Vec<ColumnId> {
        self.equal.iter().map(|(_, key)| *key).collect()
    }

    /// All that the pairs need until their conditions have been applied.
    pub fn needed(&self) -> Live {
        self.with_overlap_inputs(
            self.conditions().into_iter().flat_map(Expr::columns).chain(self.wanted.clone()).collect(),
        )
    }

    pub fn with_overlap_inputs(&self, mut columns: Live) -> Live {
        let space = self.space.filter(|space| columns.contains(&space.overlap));
        columns.extend(space.iter().flat_map(|space| [space.own.0, space.own.1]));
        columns
    }

    /// `pairs`, which have the id of their row.
    pub fn owned(&self, pairs: Rows) -> Pairs {
        Pairs { rows: pairs, owner: Some(self.rows.row_id()) }
    }

    /// Joins to `pairs`, by id, each side that has one of the `columns`.
    pub fn fetch(&self, pairs: &Rows, columns: &Live) -> Query {
        let mut query = Query::of(pairs, "p");
        for (side, alias) in [(&self.rows, ROW), (&self.candidates, CANDIDATE)] {
            if columns.iter().any(|id| side.has(*id) && !pairs.has(*id)) {
                query.join_by("JOIN", side, alias, side.row_id());
            }
        }
        query
    }

    /// The rows, in the order in which they look their pairs up.
    pub(super) fn asking(&self, choice: &Choice) -> Rows {
        let (rows, place) = (&self.rows, &self.rows.columns[&self.space().row]);
        let sorted = sql!("SELECT * FROM $1 AS r ORDER BY $place"; rows.from, place);
        if choice.in_order_of_place { rows.moved_to(sorted.nested()) } else { rows.clone() }
    }
}

impl Lowering<'_> {
    pub(super) fn search(
        &mut self,
        mut rows: Rows,
        step: &Match,
        matching: &Matching,
        stage: &Stage,
    ) -> Search {
        let (Stage { before, after, .. }, conditions) = (stage, &matching.conditions);
        if self.scan_of(&step.candidates).is_some_and(Scan::is_near_other_side) {
            rows = self.numbered(rows, before);
            rows = self.settled(rows, "Compute the rows to match");
        }
        let candidates = self.input_near(&step.candidates, Some(&rows));
        if let (Some(pair), Pairing::Nearest { max_distance: None, .. }) = (&step.geometry, &step.pairing)
            && self.geometry(pair.candidate).is_reprojected
            && matches!(pair.metric, Metric::Plane { .. })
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
        let (rows, others) =
            (self.numbered(rows, before), conditions.others.iter().copied().cloned().collect());
        let (equal, equalities) = Default::default();
        let mut search =
            Search { rows, candidates, space: None, equal, equalities, others, wanted, is_cut: false };
        self.apply_keys(&mut search, step, conditions, before);
        step.geometry.as_ref().inspect(|pair| self.enter_space(&mut search, pair, &step.pairing));
        if !matching.streams {
            search.rows = self.settled(search.rows, "Compute the rows to match");
        }
        if self.can().searching != Searching::IndexLookups {
            self.number_candidates(&mut search);
        }
        search
    }

    /// Applies the conditions on the candidate alone, and gives each side of an equality a column.
    fn apply_keys(&mut self, search: &mut Search, step: &Match, conditions: &Conditions, live: &Live) {
        let (mut row_keys, mut candidate_keys) = (Vec::new(), Vec::new());
        for (row, candidate) in &conditions.equal {
            let [left, right] =
                [(row, &mut row_keys), (candidate, &mut candidate_keys)].map(|(side, computed)| {
                    match side.kind {
                        ExprKind::Column(id) => id,
                        _ => computed.push_mut((self.helper("key", side.ty.clone()), (*side).clone())).0,
                    }
                });
            search.equal.push((left, right));
            let kind = ExprKind::Binary {
                operator: Operator::Equal,
                left: self.read(left).into(),
                right: self.read(right).into(),
            };
            search.equalities.push(Expr { kind, ty: Type::Bool, span: row.span });
        }
        let needed: Live =
            search.needed().into_iter().chain(step.geometry.iter().map(|pair| pair.candidate)).collect();
        let with_key_inputs =
            candidate_keys.iter().flat_map(|(_, key)| key.columns()).chain(needed.clone()).collect();
        search.candidates = self.filter(search.candidates.clone(), &conditions.own, &with_key_inputs);
        for (rows, keys, live) in
            [(&mut search.candidates, candidate_keys, &needed), (&mut search.rows, row_keys, live)]
        {
            if !keys.is_empty() {
                let mut query = Query::of(rows, "r");
                query.keep(live.iter().copied());
                keys.iter().for_each(|(id, key)| query.add(*id, self.value(key)));
                *rows = self.finish(query, "keyed");
            }
        }
    }

    /// Makes the candidates cheap to read again.
    pub fn store_candidates(&mut self, search: &mut Search) {
        search.candidates = self.stored(search.candidates.clone(), "candidates", "Choose the candidates");
    }

    /// The same, and gives each a row id to be joined by.
    pub(super) fn number_candidates(&mut self, search: &mut Search) {
        search.candidates = self.numbered(search.candidates.clone(), &search.candidates.ids());
        self.store_candidates(search);
    }
}
