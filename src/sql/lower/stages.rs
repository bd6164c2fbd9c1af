//! The stages of a pipeline, other than `match`.

use super::{Key, Lowering, Query, Rows};
use crate::functions::AggregateFunction;
use crate::ir::*;
use crate::plan::liveness::{self, Live, id_of};
use crate::plan::{Stage, Stages};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    pub(super) fn stages(&mut self, rows: Rows, stages: &Stages) -> Rows {
        stages.stages.iter().fold(rows, |rows, stage| {
            self.span = Some(stage.step.span);
            let rows = self.stage_of(rows, stage);
            let rows = self.shortened(rows, stage.is_stored);
            self.mark(&rows, None);
            rows
        })
    }

    fn stage_of(&mut self, mut rows: Rows, stage: &Stage) -> Rows {
        let Stage { step, before, after, .. } = stage;
        let reads = liveness::reads(step, after);
        if !matches!(step.kind, StepKind::Derive(_)) {
            rows = self.tally_cast_losses(rows, &reads.expressions);
        }
        let rows = self.fit_to_measure(rows, step, &reads, after);
        let (given, is_reprojected) =
            (rows.ids(), reads.columns.iter().any(|id| self.geometry(*id).is_reprojected));
        let rows = match &step.kind {
            StepKind::Match(step) => self.match_step(rows, step, stage),
            StepKind::Derive(derived) => self.derive(rows, &liveness::live_items(derived, after), after),
            StepKind::Number(id) => self.number_as(&rows, *id, after),
            StepKind::Filter { rejects: None, .. } => self.filter(rows, &stage.conditions, after),
            StepKind::Filter { condition, rejects: Some(rejects) } => {
                let passes = self.value(condition);
                self.split(rows, passes, Some(rejects), after)
            }
            StepKind::Sort(keys) => self.sort(&rows, keys, after),
            StepKind::Limit(count) => self.limit(&rows, *count, after),
            StepKind::Group { keys, aggregates } => self.group(rows, keys, aggregates, stage),
            StepKind::Distinct { by, rejects } => {
                let keys = Sql::list(by.iter().map(|key| self.grouping_key(key)));
                let is_first = sql!("row_number() OVER (PARTITION BY $keys ORDER BY $1) = 1"; self.ordering(&rows.order), keys);
                self.split(rows, is_first, rejects.as_ref(), after)
            }
            StepKind::Append { input, columns } => self.append(rows, input, columns, before, after),
            StepKind::Explode { whole, part, number } => {
                let (mut query, parts) = self.dialect.parts(self, &rows, *whole);
                query.keep(after.iter().copied());
                [*part, *number].into_iter().zip(parts).for_each(|(id, value)| query.add(id, value));
                query.order.push((*number).into());
                self.finish(query, "exploded")
            }
        };
        for id in rows.ids().difference(&given).filter(|_| is_reprojected) {
            self.geometry_mut(*id).is_reprojected |= *self.ty(*id) == Type::Geometry;
        }
        rows
    }

    fn shortened(&mut self, rows: Rows, is_stored: bool) -> Rows {
        let is_long = rows.with.len() as u64 > self.plan.settings.tuning.longest_chain;
        if is_stored || is_long { self.settled(rows, "Compute the rows so far") } else { rows }
    }

    pub(super) fn derive(&mut self, mut rows: Rows, mut derived: &[&(ColumnId, Expr)], live: &Live) -> Rows {
        while !derived.is_empty() {
            let is_ready = |(_, expr): &&(ColumnId, Expr)| expr.columns().iter().all(|id| rows.has(*id));
            let (now, later) =
                derived.split_at(derived.iter().take_while(|item| is_ready(item)).count().max(1));
            derived = later;
            let (renamed, computed): (Vec<&(ColumnId, Expr)>, Vec<_>) =
                now.iter().partition(|(_, expr)| matches!(expr.kind, ExprKind::Column(_)));
            for (id, expr) in renamed {
                rows.columns.insert(*id, rows.columns[&expr.columns()[0]].clone());
                *self.geometry_mut(*id) = self.geometry(expr.columns()[0]);
            }
            if computed.is_empty() {
                continue;
            }
            let expressions: Vec<_> = computed.iter().map(|(_, expr)| expr).collect();
            let mut query = Query::of(&self.tally_cast_losses(rows, &expressions), "r");
            query.keep(live.iter().copied().chain(later.iter().flat_map(|(_, expr)| expr.columns())));
            computed.iter().for_each(|(id, expr)| query.add(*id, self.value(expr)));
            rows = self.fenced(query, "derived");
            rows = self.told_apart(rows, &expressions);
            rows = self.shortened(rows, false);
        }
        rows
    }

    pub fn filter(&mut self, mut rows: Rows, conditions: &[&Expr], live: &Live) -> Rows {
        if conditions.is_empty() {
            return rows;
        }
        if rows.hazards.filtered && !rows.hazards.spatial_join && self.dialect.forms().fence.is_none() {
            rows = self.settled(rows, "Apply the earlier conditions first");
        }
        let conditions: Vec<_> = conditions.iter().map(|condition| self.value(condition)).collect();
        self.passing(&rows, conditions, live)
    }

    fn passing(&mut self, rows: &Rows, conditions: Vec<Sql>, live: &Live) -> Rows {
        let mut query = Query::of(rows, "r");
        conditions.into_iter().for_each(|condition| query.filter(condition));
        query.keep(live.iter().copied());
        query.hazards.filtered = true;
        self.fenced(query, "filtered")
    }

    /// Keeps the rows for which `passes` is true, and sends the others to `rejects`.
    fn split(&mut self, rows: Rows, passes: Sql, rejects: Option<&Output>, live: &Live) -> Rows {
        let (mut query, flag) = (Query::of(&rows, "r"), self.helper("passes", Type::Bool));
        query.keep(live.iter().copied().chain(rejects.iter().flat_map(|output| &output.columns).map(id_of)));
        query.add(flag, passes);
        let rows = self.finish(query, "judged");
        self.divert(rows, flag, rejects, live)
    }

    /// The rows whose `flag` is true.
    pub(super) fn divert(
        &mut self,
        mut rows: Rows,
        flag: ColumnId,
        rejects: Option<&Output>,
        live: &Live,
    ) -> Rows {
        if let Some(output) = rejects {
            rows = self.settled(rows, &format!("Find the rows for {}", output.name));
            let mut query = Query::of(&rows, "r");
            query.filter(sql!("NOT coalesce($flag, false)"; flag));
            query.keep(output.columns.iter().map(id_of));
            let rejected = self.finish(query, "rejected");
            self.output(
                rejected,
                output,
                Relation::Rejects { mapping: self.mapping_index, name: output.name.clone() },
            );
        }
        self.passing(&rows, vec![flag.into()], live)
    }

    /// Puts `keys` ahead of the rows' order. Nothing moves until something reads that order.
    pub(super) fn sort(&mut self, rows: &Rows, keys: &[SortKey], live: &Live) -> Rows {
        let mut query = Query::of(rows, "r");
        query.keep(live.iter().copied());
        for (index, key) in keys.iter().enumerate() {
            let id = self.helper("sort_key", key.expr.ty.clone());
            query.add(id, self.value(&key.expr));
            query.order.insert(index, Key { id, descending: key.descending });
        }
        let rows = self.finish(query, "sorted");
        self.told_apart(rows, &keys.iter().map(|key| &key.expr).collect::<Vec<_>>())
    }

    /// Keeps the rows' order total where raw SQL may have made several of one.
    fn told_apart(&mut self, rows: Rows, expressions: &[&Expr]) -> Rows {
        if !self.dialect.forms().multiplies_rows || !expressions.iter().any(|expr| expr.holds_raw_sql()) {
            return rows;
        }
        let (mut query, copy) = (Query::all(&rows), self.helper("copy", Type::Int));
        query.add(copy, "row_number() OVER ()");
        query.order.push(copy.into());
        self.finish(query, "told_apart")
    }

    pub(super) fn limit(&mut self, rows: &Rows, count: u64, live: &Live) -> Rows {
        let mut query = Query::of(rows, "r");
        query.keep(live.iter().copied());
        query.clause(sql!("ORDER BY $1 LIMIT $count"; self.ordering(&rows.order), count));
        self.finish(query, "first")
    }

    fn group(
        &mut self,
        rows: Rows,
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
        stage: &Stage,
    ) -> Rows {
        let carried = stage.before.iter().copied().chain(keys.iter().map(|(id, _)| *id)).collect();
        let rows = self.derive(rows, &keys.iter().collect::<Vec<_>>(), &carried);
        let rows = self.ranked(rows, &carried);
        let (row, first_row) = (rows.row_id(), self.helper("row", self.ty(rows.row_id()).clone()));
        let grouping: Vec<_> = keys.iter().map(|(id, _)| self.grouping_key(&self.read(*id))).collect();
        self.in_batches(rows, stage.batches, sql!("hash($1)"; Sql::list(&grouping)), |this, rows| {
            let (mut query, order) = (Query::of(&rows, "r"), this.order_keys(&rows.order));
            for ((id, key), grouped) in keys.iter().zip(&grouping) {
                // Values that differ only in spelling share a group, which shows its first row's.
                let (function, arguments) = (AggregateFunction::ArgMin, vec![this.read(*id), this.read(row)]);
                let first = Aggregate {
                    function,
                    arguments,
                    distinct: false,
                    order_by: Vec::new(),
                    filter: None,
                    ty: key.ty.clone(),
                };
                query
                    .add(*id, if *grouped == id.into() { id.into() } else { this.aggregate(&first, &order) });
            }
            this.select_aggregates(&mut query, aggregates, &rows.order, &stage.after);
            query.add(first_row, sql!("coalesce(min($row), 1)"; row));
            query.order = vec![first_row.into()];
            if !grouping.is_empty() {
                query.clause(sql!("GROUP BY $1"; Sql::list(&grouping)));
            }
            this.finish(query, "grouped")
        })
    }

    /// What `reduce` makes of the rows, which take so many turns `by` a whole number.
    pub(super) fn in_batches(
        &mut self,
        rows: Rows,
        batches: u64,
        by: Sql,
        mut reduce: impl FnMut(&mut Self, Rows) -> Rows,
    ) -> Rows {
        if batches == 1 {
            return reduce(self, rows);
        }
        let rows = self.settled(rows, "Compute the rows to aggregate");
        let turns = (0..batches).map(|turn| {
            let some =
                self.those_where(&rows, sql!("abs($by % $batches) = $turn"; by, batches, turn), "turn");
            let reduced = reduce(self, some);
            self.store(reduced, "aggregated", "Aggregate as many as fit in memory")
        });
        let turns: Vec<_> = turns.collect();
        self.union(&turns, "all_turns")
    }

    /// Selects the aggregates that are live; `order` is the order of the rows within a group.
    pub(super) fn select_aggregates(
        &mut self,
        query: &mut Query,
        aggregates: &[(ColumnId, Aggregate)],
        order: &[Key],
        live: &Live,
    ) {
        let order = self.order_keys(order);
        for (id, aggregate) in aggregates.iter().filter(|(id, _)| live.contains(id)) {
            query.add(*id, self.aggregate(aggregate, &order));
        }
    }

    fn append(
        &mut self,
        rows: Rows,
        input: &Input,
        columns: &[Appended],
        before: &Live,
        after: &Live,
    ) -> Rows {
        let (side, row) = (self.helper("side", Type::Int), self.helper("row", Type::Int));
        let parts = [(1, rows), (2, self.input(input))].map(|(number, rows)| {
            let rows = self.numbered(rows, before);
            let mut query = Query::of(&rows, "r");
            for column in columns.iter().filter(|column| after.contains(&column.id)) {
                query.add(column.id, self.value(if number == 1 { &column.own } else { &column.appended }));
            }
            query.add(side, number);
            query.add(row, rows.row_id());
            query.order = vec![side.into(), row.into()];
            self.finish(query, "aligned")
        });
        self.union(&parts, "appended")
    }
}
