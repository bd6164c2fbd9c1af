//! Rows as SQL, with their columns and their order.

use std::collections::{BTreeMap, HashSet};

use super::{Lowering, Query, form};
use crate::ir::{ColumnId, Expr, SortKey};
use crate::plan::liveness::Live;
use crate::sql::expr::Ordering;
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

/// PostgreSQL cuts names at 63 bytes; this leaves room for prefixes and suffixes.
const NAME_BYTES: usize = 36;

/// A relation whose columns stand for IR columns.
#[derive(Clone, Debug)]
pub struct Rows {
    /// The `WITH` queries that `from` needs. Without any, the rows are cheap to read again.
    pub with: Vec<Named>,
    pub from: Sql,
    /// Each column's name in `from`.
    pub columns: BTreeMap<ColumnId, Sql>,
    /// A total order: no two rows agree on all these keys.
    pub order: Vec<Key>,
    pub hazards: Hazards,
    /// They are all the rows of a table that the script made.
    pub is_work_table: bool,
}

/// What an optimiser could spoil in the pending `WITH` queries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hazards {
    /// A spatial join may become a nested loop if another condition is pushed into it.
    pub spatial_join: bool,
    /// A later condition that can fail must not run on rows that an earlier one removes.
    pub filtered: bool,
}

#[derive(Clone, Debug)]
pub struct Named {
    pub name: Sql,
    pub body: Sql,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Key {
    pub id: ColumnId,
    pub descending: bool,
}

impl From<ColumnId> for Key {
    fn from(id: ColumnId) -> Self {
        Self { id, descending: false }
    }
}

impl Rows {
    pub fn has(&self, id: ColumnId) -> bool {
        self.columns.contains_key(&id)
    }

    pub fn ids(&self) -> Live {
        self.columns.keys().copied().collect()
    }

    /// The column that identifies a row, once the rows are numbered.
    pub fn row_id(&self) -> ColumnId {
        self.order[0].id
    }

    /// A statement that gives the rows, unordered.
    pub fn statement(&self) -> Sql {
        match self.with.split_last() {
            Some((last, earlier)) if last.name == self.from => with(earlier, last.body.clone()),
            _ => with(&self.with, sql!("SELECT * FROM $1 AS r"; self.from)),
        }
    }

    /// A query for `n`, their number. They must be cheap to read again.
    pub fn count(&self) -> Sql {
        sql!("SELECT count(*) AS n FROM $1 AS r"; self.from)
    }

    /// The same columns and order, from a `FROM` item that needs nothing else.
    pub fn moved_to(&self, from: Sql) -> Self {
        Self { from, with: Vec::new(), hazards: Hazards::default(), is_work_table: false, ..self.clone() }
    }
}

pub fn with(queries: &[Named], body: Sql) -> Sql {
    let defined = Sql::list(queries.iter().map(|query| sql!("$1 AS $2"; query.name, query.body.nested())));
    if queries.is_empty() { body } else { sql!("WITH $defined\n$body"; defined, body) }
}

/// `stem`, or `stem_2` and so on, as it first goes into `taken`.
fn unique(stem: &str, taken: &mut HashSet<String>) -> String {
    let stem: String = stem.chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
    let stem = stem.to_lowercase();
    let stem = &stem[..stem.floor_char_boundary(NAME_BYTES)];
    let numbered = (2..10).chain(taken.len().max(10)..).map(|n| format!("{stem}_{n}"));
    let mut names = std::iter::once(stem.to_owned()).chain(numbered);
    names.find(|name| taken.insert(name.clone())).expect("the numbers never end")
}

impl Lowering<'_> {
    /// A name after `label` that nothing in the script has. Those of publishing start with `__`.
    pub fn fresh(&mut self, label: &str) -> String {
        unique(&format!("_{}", label.trim_start_matches(|c: char| !c.is_alphanumeric())), &mut self.names)
    }

    /// The query's rows, as a `WITH` query named after `label`. Its order's keys are selected too.
    pub fn finish(&mut self, mut query: Query, label: &str) -> Rows {
        query.keep(query.order.clone().into_iter().map(|key| key.id));
        let (mut taken, mut columns, mut items) = (HashSet::new(), BTreeMap::new(), Vec::new());
        for (id, sql) in &query.selected {
            let name = &self.columns[id.0].name;
            // A user's column ends in `_`, which none of the lowering's own names and aliases does.
            let is_helper = id.0 >= self.plan.program.columns.len() && name.starts_with('_');
            let stem = if is_helper { name } else { name.trim_start_matches(|c: char| !c.is_alphanumeric()) };
            let name = Sql::name(unique(stem, &mut taken) + if is_helper { "" } else { "_" });
            let value = if *self.ty(*id) == Type::Null { form!(self, stored_null, sql) } else { sql.clone() };
            items.push((value, Some(name.clone())));
            columns.insert(*id, name);
        }
        let body = query.body(items);
        self.named(query, columns, label, body)
    }

    fn named(&mut self, query: Query, columns: BTreeMap<ColumnId, Sql>, label: &str, body: Sql) -> Rows {
        let (Query { mut with, order, hazards, .. }, from) = (query, Sql::name(self.fresh(label)));
        with.push(Named { name: from.clone(), body });
        Rows { with, from, columns, order, hazards, is_work_table: false }
    }

    /// The same as [`Self::finish`], where the engine must not merge the query into the next.
    pub fn fenced(&mut self, mut query: Query, label: &str) -> Rows {
        self.dialect.forms().fence.inspect(|fence| query.clause(*fence));
        self.finish(query, label)
    }

    /// The rows of all `parts`, with the columns and the order of the first. Each may have its own id for its first key.
    pub fn union(&mut self, parts: &[Rows], label: &str) -> Rows {
        if let [only] = parts {
            return only.clone();
        }
        let mut all = Query::of(&parts[0], "r");
        let selects = parts.iter().map(|part| {
            all.depend_on(part);
            let name = |id: &ColumnId| part.columns.get(id).unwrap_or(&part.columns[&part.row_id()]);
            sql!("SELECT $1 FROM $2 AS r"; Sql::list(parts[0].columns.keys().map(name)), part.from)
        });
        let body = Sql::join(selects, "\nUNION ALL\n");
        self.named(all, parts[0].columns.clone(), label, body)
    }

    pub fn those_where(&mut self, rows: &Rows, condition: Sql, label: &str) -> Rows {
        let mut query = Query::all(rows);
        query.filter(condition);
        self.finish(query, label)
    }

    /// The first `count` in order of the rows that agree on `keys`.
    pub fn first_of_each(&mut self, rows: &Rows, keys: Sql, order: Sql, count: u32, label: &str) -> Rows {
        let (mut query, position) = (Query::all(rows), self.helper("position", Type::Int));
        query.add(position, sql!("row_number() OVER (PARTITION BY $keys ORDER BY $order)"; keys, order));
        let mut query = Query::of(&self.finish(query, "ranked"), "r");
        query.keep(rows.ids());
        query.filter(sql!("$position <= $count"; position, count));
        self.finish(query, label)
    }

    pub fn read(&self, id: ColumnId) -> Expr {
        Expr::column(id, self.ty(id).clone(), self.columns[id.0].origin)
    }

    pub fn order_keys(&mut self, keys: &[Key]) -> Vec<Ordering> {
        keys.iter()
            .map(|key| self.sort_key(&SortKey { expr: self.read(key.id), descending: key.descending }))
            .collect()
    }

    /// An `ORDER BY` list.
    pub fn ordering(&mut self, keys: &[Key]) -> Sql {
        Sql::list(self.order_keys(keys))
    }

    /// The rows, ordered by one integer column: their [`Rows::row_id`].
    pub fn numbered(&mut self, rows: Rows, live: &Live) -> Rows {
        if matches!(rows.order[..], [Key { id, descending: false }] if *self.ty(id) == Type::Int) {
            return rows;
        }
        let id = self.helper("row", Type::Int);
        self.number_as(&rows, id, live)
    }

    /// The rows, ordered by one number, which need not be a whole one of 64 bits. That may spare a sort.
    pub fn ranked(&mut self, rows: Rows, live: &Live) -> Rows {
        let is_whole = |key: &Key| !key.descending && *self.ty(key.id) == Type::Int;
        let ([a, b], Some(form), true) =
            (&rows.order[..], self.dialect.forms().paired_keys, rows.order.iter().all(is_whole))
        else {
            return self.numbered(rows, live);
        };
        let (mut query, rank) = (Query::of(&rows, "r"), self.helper("rank", Type::Unknown));
        query.add(rank, Sql::from(form).fill(&[a.id.into(), b.id.into()]));
        query.keep(live.iter().copied());
        query.order = vec![rank.into()];
        self.finish(query, "ranked")
    }

    /// Adds each row's position, from 1, which becomes its order.
    pub fn number_as(&mut self, rows: &Rows, id: ColumnId, live: &Live) -> Rows {
        let mut query = Query::of(rows, "r");
        query.add(id, sql!("row_number() OVER (ORDER BY $1)"; self.ordering(&rows.order)));
        query.keep(live.iter().copied());
        query.order = vec![id.into()];
        self.finish(query, "numbered")
    }
}
