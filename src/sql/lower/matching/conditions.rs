//! Sorts a match's conditions by which side they read.

use super::super::Lowering;
use super::super::liveness::Live;
use super::super::query::{Query, Rows};
use super::Search;
use crate::ir::{ColumnId, Expr, ExprKind, Match, Operator, Pairing};

/// The conditions that read both sides.
#[derive(Clone, Default)]
pub struct Conditions {
    /// A column of the row and a column of the candidate that must be equal.
    pub equal: Vec<(ColumnId, ColumnId)>,
    /// The same, as expressions.
    pub equalities: Vec<Expr>,
    pub others: Vec<Expr>,
}

impl Conditions {
    pub fn all(&self) -> Vec<&Expr> {
        self.equalities.iter().chain(&self.others).collect()
    }

    pub fn candidate_keys(&self) -> Vec<ColumnId> {
        self.equal.iter().map(|(_, key)| *key).collect()
    }

    pub fn columns(&self) -> Live {
        self.all().into_iter().flat_map(Expr::columns).collect()
    }
}

fn reads_only(expr: &Expr, rows: &Rows) -> bool {
    expr.columns().iter().all(|id| rows.has(*id))
}

impl Lowering<'_> {
    /// Applies the conditions that read the candidate alone, once, and files the rest in `search`.
    pub(super) fn sort_conditions(&mut self, search: &mut Search, step: &Match, live: &Live) {
        let mut all: Vec<_> = step.filter.iter().flat_map(Expr::conjuncts).collect();
        // A candidate that fails `on` must still come out of a right or full join.
        let removing =
            if matches!(step.pairing, Pairing::OnKeepingCandidates { .. }) { all.len() } else { usize::MAX };
        all.extend(step.pairing.condition().into_iter().flat_map(Expr::conjuncts));

        let mut own = Vec::new();
        let (mut row_keys, mut candidate_keys) = (Vec::new(), Vec::new());
        for (index, condition) in all.into_iter().enumerate() {
            if index < removing && reads_only(condition, &search.candidates) {
                own.push(condition);
            } else if let Some((row, candidate)) = sides(condition, search) {
                let keys = (self.key(row, &mut row_keys), self.key(candidate, &mut candidate_keys));
                let (left, right) = (Box::new(self.read(keys.0)), Box::new(self.read(keys.1)));
                let kind = ExprKind::Binary { operator: Operator::Equal, left, right };
                search.conditions.equalities.push(Expr {
                    kind,
                    ty: condition.ty.clone(),
                    span: condition.span,
                });
                search.conditions.equal.push(keys);
            } else {
                search.conditions.others.push(condition.clone());
            }
        }

        let geometry = step.geometry.iter().map(|pair| pair.candidate);
        let needed: Live = search.needed().into_iter().chain(geometry).collect();
        let with_key_inputs =
            candidate_keys.iter().flat_map(|(_, key)| key.columns()).chain(needed.clone()).collect();
        let candidates = self.filter(std::mem::take(&mut search.candidates), &own, &with_key_inputs);
        search.candidates = self.with_keys(candidates, &candidate_keys, &needed);
        search.rows = self.with_keys(std::mem::take(&mut search.rows), &row_keys, live);
    }

    /// A column for one side of an equality, which is computed once a row unless it is one already.
    fn key(&mut self, side: &Expr, computed: &mut Vec<(ColumnId, Expr)>) -> ColumnId {
        if let ExprKind::Column(id) = side.kind {
            return id;
        }
        let id = self.helper("key", side.ty.clone());
        computed.push((id, side.clone()));
        id
    }

    fn with_keys(&mut self, rows: Rows, keys: &[(ColumnId, Expr)], live: &Live) -> Rows {
        if keys.is_empty() {
            return rows;
        }
        let mut query = Query::of(&rows, "r");
        query.keep(live.iter().copied());
        for (id, key) in keys {
            let sql = self.value(&mut query, key);
            query.add(*id, sql);
        }
        self.finish(query, "keyed")
    }
}

/// The row's side and the candidate's side of an equality between the two.
fn sides<'a>(condition: &'a Expr, search: &Search) -> Option<(&'a Expr, &'a Expr)> {
    let ExprKind::Binary { operator: Operator::Equal, left, right } = &condition.kind else { return None };
    let is_plain = |side: &Expr| {
        use crate::types::Type::{Geometry, Json, List};
        !side.columns().is_empty() && !side.holds_raw_sql() && !matches!(side.ty, Geometry | Json | List(_))
    };
    [(&**left, &**right), (&**right, &**left)].into_iter().find(|(row, candidate)| {
        is_plain(row)
            && is_plain(candidate)
            && reads_only(row, &search.rows)
            && reads_only(candidate, &search.candidates)
    })
}
