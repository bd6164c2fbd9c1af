//! The steps of a pipeline, other than `match`.

use super::Lowering;
use super::liveness::{self, Live, id_of};
use super::query::{Key, Query, Rows};
use crate::functions::AggregateFunction;
use crate::ir::*;
use crate::sql::expr;
use crate::types::{Engine, Type};

/// Engines plan a chain of `WITH` queries recursively, so a longer one is stored.
const LONGEST_CHAIN: usize = 24;

impl Lowering<'_> {
    /// Applies `steps`, carrying only the columns that lead to `wanted`.
    pub fn steps(&mut self, mut rows: Rows, steps: &[Step], wanted: Live) -> Rows {
        let mut live = vec![wanted];
        for step in steps.iter().rev() {
            live.push(liveness::live_before(step, &live[live.len() - 1]));
        }
        live.reverse();
        for (step, live) in steps.iter().zip(live.windows(2)) {
            self.span = Some(step.span);
            rows = self.step(rows, step, &live[0], &live[1]);
        }
        rows
    }

    fn step(&mut self, mut rows: Rows, step: &Step, before: &Live, after: &Live) -> Rows {
        let reads = liveness::reads(step, after);
        if !matches!(step.kind, StepKind::Derive(_)) {
            rows = self.tally_cast_losses(rows, &reads.expressions);
        }
        let rows = self.fit_to_measure(rows, step, &reads, after);
        let (given, is_reprojected) =
            (rows.ids(), reads.columns.iter().any(|id| self.reprojected.contains(id)));
        let rows = match &step.kind {
            StepKind::Match(step) => self.match_step(rows, step, before, after),
            StepKind::Derive(derived) => self.derive(rows, &liveness::live_items(derived, after), after),
            StepKind::Number(id) => self.number_as(&rows, *id, after),
            StepKind::Filter { condition, rejects: None } => self.filter(rows, &[condition], after),
            StepKind::Filter { condition, rejects: Some(rejects) } => {
                self.split(rows, after, Some(rejects), |this, query| this.value(query, condition))
            }
            StepKind::Sort(keys) => self.sort(&rows, keys, after),
            StepKind::Limit(count) => self.limit(&rows, *count, after),
            StepKind::Group { keys, aggregates } => self.group(rows, keys, aggregates, before, after),
            StepKind::Distinct { by, rejects } => self.split(rows, after, rejects.as_ref(), |this, query| {
                let keys: Vec<_> =
                    by.iter().map(|key| expr::grouping_key(key, &mut this.scope(query))).collect();
                let ordering = this.ordering(query, &query.order.clone());
                format!("row_number() OVER (PARTITION BY {} ORDER BY {ordering}) = 1", keys.join(", "))
            }),
            StepKind::Append { input, columns } => self.append(rows, input, columns, before, after),
            StepKind::Explode { whole, part, number } => self.explode(&rows, *whole, *part, *number, after),
        };
        if is_reprojected {
            let made = rows
                .ids()
                .into_iter()
                .filter(|id| !given.contains(id) && self.columns[id.0].ty == Type::Geometry);
            self.reprojected.extend(made);
        }
        self.settle(rows, &reads.expressions)
    }

    /// Stores rows whose step can fail on bad data, so that the engine's error points at that step.
    fn settle(&mut self, rows: Rows, expressions: &[&Expr]) -> Rows {
        if rows.with.len() > LONGEST_CHAIN || expressions.iter().any(|expr| can_fail(expr)) {
            return self.stored(rows, &self.mapping.name, "Compute the rows so far");
        }
        rows
    }

    /// Keeps PostgreSQL from merging the query into the next, which would evaluate its expressions once
    /// for each use, and on rows that it removes.
    pub fn fence(&self, query: &mut Query) {
        if self.engine == Engine::Postgis {
            query.clause("OFFSET 0");
        }
    }

    pub fn derive(&mut self, mut rows: Rows, mut derived: &[&(ColumnId, Expr)], live: &Live) -> Rows {
        while !derived.is_empty() {
            let is_ready = |(_, expr): &&(ColumnId, Expr)| expr.columns().iter().all(|id| rows.has(*id));
            let (now, later) =
                derived.split_at(derived.iter().take_while(|item| is_ready(item)).count().max(1));
            derived = later;
            let (renamed, computed): (Vec<&(ColumnId, Expr)>, Vec<_>) =
                now.iter().partition(|(_, expr)| matches!(expr.kind, ExprKind::Column(_)));
            for (id, expr) in renamed {
                rows.columns.insert(*id, rows.columns[&expr.columns()[0]].clone());
                self.inherit(*id, expr.columns()[0]);
            }
            if computed.is_empty() {
                continue;
            }
            let expressions: Vec<_> = computed.iter().map(|(_, expr)| expr).collect();
            rows = self.tally_cast_losses(rows, &expressions);
            let mut query = Query::of(&rows, "r");
            query.keep(live.iter().copied().chain(later.iter().flat_map(|(_, expr)| expr.columns())));
            for (id, expr) in computed {
                let sql = self.value(&mut query, expr);
                query.add(*id, sql);
            }
            self.fence(&mut query);
            rows = self.finish(query, "derived");
            rows = self.told_apart(rows, &expressions);
            rows = self.settle(rows, &[]);
        }
        rows
    }

    pub fn filter(&mut self, mut rows: Rows, conditions: &[&Expr], live: &Live) -> Rows {
        if conditions.is_empty() {
            return rows;
        }
        if rows.hazards.filtered && !rows.hazards.spatial_join && self.engine != Engine::Postgis {
            rows = self.store(rows, &self.mapping.name, "Apply the earlier conditions first");
        }
        let mut query = Query::of(&rows, "r");
        for condition in conditions {
            let sql = self.value(&mut query, condition);
            query.filter(sql);
        }
        query.keep(live.iter().copied());
        query.hazards.filtered = true;
        self.fence(&mut query);
        self.finish(query, "filtered")
    }

    /// Keeps the rows for which `passes` is true, and sends the others to `rejects`.
    fn split(
        &mut self,
        rows: Rows,
        live: &Live,
        rejects: Option<&Output>,
        passes: impl FnOnce(&mut Self, &mut Query) -> String,
    ) -> Rows {
        let mut query = Query::of(&rows, "r");
        query.keep(live.iter().copied().chain(rejects.iter().flat_map(|output| &output.columns).map(id_of)));
        let flag = self.helper("passes", Type::Bool);
        let passes = passes(self, &mut query);
        query.add(flag, passes);
        let rows = self.finish(query, "judged");
        self.divert(rows, flag, rejects, live)
    }

    /// The rows whose `flag` is true.
    pub fn divert(&mut self, mut rows: Rows, flag: ColumnId, rejects: Option<&Output>, live: &Live) -> Rows {
        if let Some(output) = rejects {
            rows = self.stored(rows, &self.mapping.name, &format!("Find the rows for {}", output.name));
            let mut query = Query::of(&rows, "r");
            query.filter(format!("NOT coalesce({}, false)", query.sql(flag)));
            query.keep(output.columns.iter().map(id_of));
            let rejected = self.finish(query, "rejected");
            let relation = Relation::Rejects { mapping: self.mapping_index, name: output.name.clone() };
            self.output(rejected, output, relation);
        }
        let mut query = Query::of(&rows, "r");
        query.filter(query.sql(flag));
        query.keep(live.iter().copied());
        query.hazards.filtered = true;
        self.fence(&mut query);
        self.finish(query, "passed")
    }

    /// Puts `keys` ahead of the rows' order. Nothing moves until something reads that order.
    pub fn sort(&mut self, rows: &Rows, keys: &[SortKey], live: &Live) -> Rows {
        let mut query = Query::of(rows, "r");
        query.keep(live.iter().copied());
        for (index, key) in keys.iter().enumerate() {
            let id = self.helper("sort_key", key.expr.ty.clone());
            let sql = self.value(&mut query, &key.expr);
            query.add(id, sql);
            query.order.insert(index, Key { id, descending: key.descending });
        }
        let rows = self.finish(query, "sorted");
        self.told_apart(rows, &keys.iter().map(|key| &key.expr).collect::<Vec<_>>())
    }

    /// Keeps the rows' order total where raw SQL may have made several of one.
    fn told_apart(&mut self, rows: Rows, expressions: &[&Expr]) -> Rows {
        if self.engine == Engine::Trino || !expressions.iter().any(|expr| expr.holds_raw_sql()) {
            return rows;
        }
        let mut query = Query::of(&rows, "r");
        query.keep(rows.ids());
        let copy = self.helper("copy", Type::Int);
        query.add(copy, "row_number() OVER ()");
        query.order.push(copy.into());
        self.finish(query, "told_apart")
    }

    pub fn limit(&mut self, rows: &Rows, count: u64, live: &Live) -> Rows {
        let mut query = Query::of(rows, "r");
        query.keep(live.iter().copied());
        let ordering = self.ordering(&mut query, &rows.order);
        query.clause(format!("ORDER BY {ordering} LIMIT {count}"));
        query.estimate = Some(rows.estimate.map_or(count, |estimate| estimate.min(count)));
        self.finish(query, "first")
    }

    fn group(
        &mut self,
        rows: Rows,
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
        before: &Live,
        after: &Live,
    ) -> Rows {
        let carried = before.iter().copied().chain(keys.iter().map(|(id, _)| *id)).collect();
        let rows = self.derive(rows, &keys.iter().collect::<Vec<_>>(), &carried);
        let rows = self.numbered(rows, &carried);
        let mut query = Query::of(&rows, "r");
        let row = query.sql(rows.row_id());
        let mut grouping = Vec::new();
        for (id, _) in keys {
            let key = self.read(*id);
            let grouped = expr::grouping_key(&key, &mut self.scope(&mut query));
            if grouped == query.sql(*id) {
                query.keep([*id]);
            } else {
                // Values that differ only in spelling share a group, which shows its first row's.
                let first = Aggregate {
                    function: AggregateFunction::ArgMin,
                    ty: key.ty.clone(),
                    arguments: vec![key, self.read(rows.row_id())],
                    distinct: false,
                    order_by: Vec::new(),
                    filter: None,
                };
                let sql = expr::aggregate(&first, &row, &mut self.scope(&mut query));
                query.add(*id, sql);
            }
            grouping.push(grouped);
        }
        self.aggregate(&mut query, aggregates, &rows.order, after);
        let first_row = self.helper("row", Type::Int);
        query.add(first_row, format!("coalesce(min({row}), 1)"));
        query.order = vec![first_row.into()];
        if !grouping.is_empty() {
            query.clause(format!("GROUP BY {}", grouping.join(", ")));
        }
        self.finish(query, "grouped")
    }

    /// Selects the aggregates that are live; `order` is the order of the rows within a group.
    pub fn aggregate(
        &mut self,
        query: &mut Query,
        aggregates: &[(ColumnId, Aggregate)],
        order: &[Key],
        live: &Live,
    ) {
        let ordering = self.ordering(query, order);
        for (id, aggregate) in aggregates.iter().filter(|(id, _)| live.contains(id)) {
            let sql = expr::aggregate(aggregate, &ordering, &mut self.scope(query));
            query.add(*id, sql);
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
        let appended = self.input(input);
        let mut parts = Vec::new();
        for (number, rows) in [(1, rows), (2, appended)] {
            let rows = self.numbered(rows, before);
            let mut query = Query::of(&rows, "r");
            for column in columns.iter().filter(|column| after.contains(&column.id)) {
                let sql = self.value(&mut query, if number == 1 { &column.own } else { &column.appended });
                query.add(column.id, sql);
            }
            query.add(side, number.to_string());
            query.add(row, query.sql(rows.row_id()));
            query.order = vec![side.into(), row.into()];
            parts.push(self.finish(query, "aligned"));
        }
        self.union(&parts, "appended")
    }

    fn explode(
        &mut self,
        rows: &Rows,
        whole: ColumnId,
        part: ColumnId,
        number: ColumnId,
        live: &Live,
    ) -> Rows {
        let mut query = Query::of(rows, "r");
        query.keep(live.iter().copied());
        if self.spherical.contains(&whole) {
            self.spherical.insert(part);
        }
        let whole = query.sql(whole);
        match self.engine {
            Engine::Trino => {
                let parts = self.call_helper("parts", &[&whole]);
                query.join_text(format!("CROSS JOIN UNNEST({parts}) WITH ORDINALITY AS p(geom, n)"));
                query.add(part, "p.geom");
                query.add(number, "p.n");
            }
            Engine::Postgis => {
                let parts = format!(
                    "SELECT geom, row_number() OVER () AS n FROM ST_Dump({whole}) WHERE NOT ST_IsEmpty(geom)"
                );
                query.join_text(format!("LEFT JOIN LATERAL ({parts}) AS p ON true"));
                query.add(part, format!("coalesce(p.geom, {whole})"));
                query.add(number, "coalesce(p.n, 1)");
            }
            Engine::Duckdb => {
                let dumped =
                    format!("[_part.geom FOR _part IN ST_Dump({whole}) IF NOT ST_IsEmpty(_part.geom)]");
                let parts = self.helper("parts", Type::list(Type::Geometry));
                query.add(parts, dumped);
                query.keep(rows.ids().into_iter().filter(|id| query.sql(*id) == whole).collect::<Vec<_>>());
                let listed = self.finish(query, "listed");
                query = Query::of(&listed, "r");
                query.keep(live.iter().copied());
                let parts = query.sql(parts);
                query
                    .add(part, format!("unnest(CASE WHEN len({parts}) > 0 THEN {parts} ELSE [{whole}] END)"));
                query.add(number, format!("unnest(generate_series(1, greatest(len({parts}), 1)))"));
            }
        }
        query.order.push(number.into());
        self.finish(query, "exploded")
    }
}

/// Whether bad data is likely to make the engine fail in this expression.
fn can_fail(expr: &Expr) -> bool {
    expr.any(|expr| match &expr.kind {
        ExprKind::Cast { value, lenient } => {
            !lenient && matches!(value.ty, Type::Text | Type::Unknown) && !value.columns().is_empty()
        }
        ExprKind::Sql(_) | ExprKind::EngineCall { .. } => true,
        _ => false,
    })
}
