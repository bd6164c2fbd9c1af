//! The one `SELECT` builder. SQL that is given to it may refer to columns by id.

use std::collections::{BTreeMap, HashSet};

use super::rows::{Hazards, Key, Named, Rows, with};
use crate::ir::ColumnId;
use crate::sql::tree::{Node, Select, Sql, Term, sql};

#[derive(Clone, Default)]
pub struct Query {
    pub(super) with: Vec<Named>,
    /// SQL for each column that expressions may read.
    scope: BTreeMap<ColumnId, Sql>,
    pub(super) selected: Vec<(ColumnId, Sql)>,
    select: Select,
    /// The result's order; at first, that of the first relation.
    pub order: Vec<Key>,
    pub hazards: Hazards,
}

impl Query {
    pub fn of(rows: &Rows, alias: impl Term) -> Self {
        let mut query =
            Self { order: rows.order.clone(), ..Self::over(sql!("$1 AS $alias"; rows.from, alias)) };
        query.depend_on(rows);
        query.see(rows, alias);
        query
    }

    /// Selects all the columns of `rows`.
    pub fn all(rows: &Rows) -> Self {
        let mut query = Self::of(rows, "r");
        query.keep(rows.ids());
        query
    }

    pub fn over(from: Sql) -> Self {
        Self {
            select: Select { from: vec![sql!("FROM $from"; from)], ..Select::default() },
            ..Self::default()
        }
    }

    /// Makes the columns of `rows` readable. Where two relations have a column, the first one's counts.
    pub fn see(&mut self, rows: &Rows, alias: impl Term) {
        let alias: Sql = alias.into();
        for (id, name) in &rows.columns {
            self.scope.entry(*id).or_insert_with(|| Sql::column(&alias, name));
        }
    }

    /// Adds `rows` under `keyword`, on a condition if there is one.
    pub fn join(&mut self, keyword: &'static str, rows: &Rows, alias: impl Term, on: impl Into<Option<Sql>>) {
        self.depend_on(rows);
        self.see(rows, alias);
        self.join_sql(sql!("$keyword $1 AS $alias$2"; rows.from, on.into().map(|on| sql!(" ON $on"; on)), keyword, alias));
    }

    /// Joins `rows`, which share the column `id` with what is already here.
    pub fn join_by(&mut self, keyword: &'static str, rows: &Rows, alias: &'static str, id: ColumnId) {
        self.join(keyword, rows, alias, sql!("$1 = $id"; Sql::column(alias, &rows.columns[&id]), id));
    }

    /// Joins `rows`, which read this query's own columns.
    pub fn join_lateral(&mut self, keyword: &'static str, rows: &Rows, alias: &'static str) {
        self.see(rows, alias);
        self.select
            .from
            .push(sql!("$keyword LATERAL $1 AS $alias ON true"; rows.statement().nested(), keyword, alias));
    }

    pub fn join_sql(&mut self, join: Sql) {
        let join = self.bind(join);
        if !self.select.from.contains(&join) {
            self.select.from.push(join);
        }
    }

    pub fn depend_on(&mut self, rows: &Rows) {
        let known: Vec<_> = self.with.iter().map(|query| query.name.clone()).collect();
        self.with.extend(rows.with.iter().filter(|query| !known.contains(&query.name)).cloned());
        self.hazards.spatial_join |= rows.hazards.spatial_join;
        self.hazards.filtered |= rows.hazards.filtered;
    }

    /// With this query's SQL for each of its columns; an outer query binds any other. Makes the joins that it needs.
    fn bind(&mut self, sql: impl Into<Sql>) -> Sql {
        sql.into().rewrite(&mut |sql| match sql.node() {
            Node::Reference(id) => self.scope.get(id).cloned(),
            Node::Joined(join, value) => {
                self.join_sql(join.clone());
                Some(value.clone())
            }
            _ => None,
        })
    }

    /// Makes `id` readable as `sql`, without selecting it.
    pub fn define(&mut self, id: ColumnId, sql: impl Into<Sql>) {
        let sql = self.bind(sql).enclosed();
        self.scope.insert(id, sql);
    }

    /// Selects `sql` as `id`, in place of any earlier choice. Here, `id` still reads what it did.
    pub fn add(&mut self, id: ColumnId, sql: impl Into<Sql>) {
        let sql = self.bind(sql);
        match self.selected.iter_mut().find(|(selected, _)| *selected == id) {
            Some((_, earlier)) => *earlier = sql,
            None => self.selected.push((id, sql)),
        }
    }

    /// Selects those of `ids` that are readable here and not selected yet.
    pub fn keep(&mut self, ids: impl IntoIterator<Item = ColumnId>) {
        let mut selected: HashSet<_> = self.selected.iter().map(|(id, _)| *id).collect();
        for id in ids {
            if let Some(sql) = self.scope.get(&id).filter(|_| selected.insert(id)) {
                self.selected.push((id, sql.clone()));
            }
        }
    }

    pub fn filter(&mut self, condition: impl Into<Sql>) {
        let condition = self.bind(condition);
        self.select.conditions.push(condition);
    }

    /// Anything that follows `WHERE`.
    pub fn clause(&mut self, clause: impl Into<Sql>) {
        let clause = self.bind(clause);
        self.select.clauses.push(clause);
    }

    /// The statement, with these values and their names in place of the query's own.
    pub fn statement(mut self, items: impl IntoIterator<Item = (Sql, Option<Sql>)>) -> Sql {
        let items = items.into_iter().map(|(value, name)| (self.bind(value), name)).collect();
        with(&self.with, self.body(items))
    }

    /// The statement for one value.
    pub fn single(self, value: Sql, name: &'static str) -> Sql {
        self.statement([(value, Some(Sql::name(name)))])
    }

    pub(super) fn body(&self, items: Vec<(Sql, Option<Sql>)>) -> Sql {
        Node::Select(Select { items, ..self.select.clone() }).into()
    }
}
