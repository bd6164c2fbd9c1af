//! Pairs from one inner join. Unmatched rows come back later, by row id: an outer spatial join may lose rows.

use super::{CANDIDATE, Pairs, ROW, Search, Space};
use crate::ir::{Expr, Predicate};
use crate::plan::{Choice, Index};
use crate::sql::lower::{Lowering, Query, Rows, form};
use crate::sql::tree::{Sql, sql};

impl Lowering<'_> {
    /// Whether the predicate holds between the two geometries.
    pub fn holds(&mut self, predicate: Predicate, space: Space) -> Sql {
        self.relation(predicate.function(), [space.row, space.candidate].map(|id| (id.into(), Some(id))))
    }

    pub fn spatial_join(rows: &Rows, candidates: &Rows, on: Sql) -> Query {
        let mut query = Query::of(rows, ROW);
        query.join("JOIN", candidates, CANDIDATE, on);
        query.hazards.spatial_join = true;
        query
    }

    /// `match key` and `match custom`. `spatial` indexes the search's other conditions.
    pub(super) fn on_conditions(
        &mut self,
        search: &mut Search,
        spatial: Option<usize>,
        index: Option<Index>,
    ) -> Pairs {
        self.dialect.prepare_join(self, search, index);
        // A codelist is joined after the two sides.
        let measures: Vec<_> =
            search.space.iter().flat_map(|space| [space.distance, space.overlap]).collect();
        let alone =
            spatial.filter(|_| self.dialect.forms().joins_on_one_condition).map(|at| &search.others[at]);
        let (joining, later): (Vec<_>, Vec<_>) = search.conditions().into_iter().partition(|it| {
            !it.looks_up()
                && !it.columns().iter().any(|id| measures.contains(id))
                && alone.is_none_or(|alone| alone == *it)
        });
        let forms = search.space.iter().flat_map(|it| [(it.given.0, it.own.0), (it.given.1, it.own.1)]);
        self.stand_ins = forms.filter(|(given, own)| given != own).collect();
        let on = if joining.is_empty() {
            sql!("true")
        } else {
            Sql::join(joining.iter().map(|it| self.value(it)), " AND ")
        };
        self.stand_ins.clear();
        let mut query = Self::spatial_join(&search.rows, &search.candidates, on);
        query.hazards.spatial_join = spatial.is_some();

        let Some(space @ Space { row, candidate, .. }) = search.space else {
            return search.owned(self.pairs_of(query, search, &later));
        };
        let [row, candidate] = [row, candidate].map(|id| form!(self, native_geometry, id));
        let distance = sql!("CASE WHEN NOT (ST_IsEmpty($row) OR ST_IsEmpty($candidate)) THEN $1 END"; self.distance(space), row, candidate);
        query.define(space.distance, distance);
        let pairs = self.pairs_of(query, search, &later);
        search.owned(self.by_distance(&pairs, space))
    }

    /// The pairs, and each candidate that is in none, as a pair with no row.
    pub(super) fn keeping_candidates(&mut self, search: &mut Search, choice: &Choice) -> Pairs {
        self.number_candidates(search);
        let Pairs { rows: pairs, owner } = self.find_pairs(search, choice);
        let mut query = Query::of(&search.candidates, CANDIDATE);
        query.join_by("LEFT JOIN", &pairs, "p", search.candidates.row_id());
        query.keep(owner.into_iter().chain(search.wanted.iter().copied()));
        Pairs { rows: self.finish(query, "all_candidates"), owner }
    }

    /// The pairs of a query that has both sides, where those meet.
    pub fn meeting_pairs(&mut self, mut query: Query, search: &Search) -> Rows {
        query.define(search.space().distance, "0::float8");
        self.pairs_of(query, search, &search.conditions())
    }

    /// The same where they need not, nearest first.
    pub fn measured_pairs(&mut self, mut query: Query, search: &Search) -> Rows {
        query.define(search.space().distance, self.distance(search.space()));
        let pairs = self.pairs_of(query, search, &search.conditions());
        self.by_distance(&pairs, search.space())
    }

    /// Selects the pairs from a query that has both sides, and applies `conditions` to them.
    pub fn pairs_of(&mut self, mut query: Query, search: &Search, conditions: &[&Expr]) -> Rows {
        self.define_overlap(&mut query, search);
        let mut kept = search.wanted.clone();
        kept.extend(search.space.map(|space| space.distance).into_iter().chain([search.rows.row_id()]));
        query.keep(kept.iter().copied().chain(conditions.iter().flat_map(|condition| condition.columns())));
        query.order = search.candidates.order.clone();
        let pairs = self.finish(query, "pairs");
        self.filter(pairs, conditions, &kept)
    }
}
