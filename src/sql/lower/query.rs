//! Rows as SQL, and the one `SELECT` builder that makes new rows from them.

use std::collections::{BTreeMap, HashSet};

use super::Lowering;
use super::liveness::Live;
use crate::ir::{ColumnId, SortKey};
use crate::sql::{expr, quote};
use crate::types::{Engine, Type};

/// A relation whose columns stand for IR columns.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// The `WITH` queries that `from` needs. Without any, the rows are cheap to read again.
    pub with: Vec<Named>,
    pub from: String,
    /// Each column's quoted name in `from`.
    pub columns: BTreeMap<ColumnId, String>,
    /// A total order: no two rows agree on all these keys.
    pub order: Vec<Key>,
    /// The geometry column that an index serves.
    pub indexed: Option<ColumnId>,
    /// A guess at how many there are.
    pub estimate: Option<u64>,
    pub hazards: Hazards,
}

/// What an optimiser could spoil in the pending `WITH` queries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hazards {
    /// DuckDB turns a spatial join into a nested loop if it pushes another condition into it.
    pub spatial_join: bool,
    /// A later condition that can fail must not run on rows that an earlier one removes.
    pub filtered: bool,
}

#[derive(Clone, Debug)]
pub struct Named {
    pub name: String,
    pub body: String,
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
    pub fn statement(&self) -> String {
        match self.with.split_last() {
            Some((last, earlier)) if last.name == self.from => with(earlier, &last.body),
            _ => with(&self.with, &format!("SELECT * FROM {} AS r", self.from)),
        }
    }
}

pub fn with(queries: &[Named], body: &str) -> String {
    if queries.is_empty() {
        return body.to_owned();
    }
    let defined = queries.iter().map(|query| format!("{} AS {}", query.name, nested(&query.body)));
    format!("WITH {}\n{body}", defined.collect::<Vec<_>>().join(", "))
}

/// In parentheses, on lines of its own.
pub fn nested(sql: &str) -> String {
    // A line break inside quotes belongs to a name or to raw SQL's text, and must stay as it is. Raw SQL
    // has more ways to quote, and to hide a quote, than are worth following.
    if ["$", "--", "/*", "\\'"].iter().any(|mark| sql.contains(mark)) {
        return format!("(\n{sql}\n)");
    }
    let mut open_quote = None;
    let mut indented = String::from("(\n  ");
    for c in sql.chars() {
        indented.push(c);
        match (c, open_quote) {
            ('\n', None) => indented.push_str("  "),
            ('\'' | '"', None) => open_quote = Some(c),
            (_, Some(quote)) if c == quote => open_quote = None,
            _ => {}
        }
    }
    indented + "\n)"
}

#[derive(Clone, Default)]
pub struct Query {
    with: Vec<Named>,
    /// SQL for each column that expressions may read.
    scope: BTreeMap<ColumnId, String>,
    selected: Vec<(ColumnId, String)>,
    from: Vec<String>,
    conditions: Vec<String>,
    clauses: Vec<String>,
    /// The result's order; at first, that of the first relation.
    pub order: Vec<Key>,
    pub estimate: Option<u64>,
    pub hazards: Hazards,
}

impl Query {
    pub fn of(rows: &Rows, alias: &str) -> Self {
        let mut query = Self { order: rows.order.clone(), estimate: rows.estimate, ..Self::default() };
        query.join("FROM", rows, alias, |_| String::new());
        query
    }

    pub fn over(from: String) -> Self {
        Self { from: vec![format!("FROM {from}")], ..Self::default() }
    }

    /// Makes the columns of `rows` readable. Where two relations have a column, the first one's counts.
    pub fn see(&mut self, rows: &Rows, alias: &str) {
        for (id, name) in &rows.columns {
            self.scope.entry(*id).or_insert_with(|| format!("{alias}.{name}"));
        }
    }

    /// Adds `rows` under `keyword`; `on` gives the condition, if there is one.
    pub fn join(&mut self, keyword: &str, rows: &Rows, alias: &str, on: impl FnOnce(&mut Self) -> String) {
        self.depend_on(rows);
        self.see(rows, alias);
        let on = on(self);
        let on = if on.is_empty() { on } else { format!(" ON {on}") };
        self.from.push(format!("{keyword} {} AS {alias}{on}", rows.from));
    }

    /// Joins `rows`, which share the column `id` with what is already here.
    pub fn join_by(&mut self, keyword: &str, rows: &Rows, alias: &str, id: ColumnId) {
        self.join(keyword, rows, alias, |query| format!("{alias}.{} = {}", rows.columns[&id], query.sql(id)));
    }

    /// Joins `rows`, which read this query's own columns.
    pub fn join_lateral(&mut self, keyword: &str, rows: &Rows, alias: &str) {
        self.see(rows, alias);
        self.from.push(format!("{keyword} LATERAL {} AS {alias} ON true", nested(&rows.statement())));
    }

    pub fn join_text(&mut self, join: String) {
        self.from.push(join);
    }

    pub fn depend_on(&mut self, rows: &Rows) {
        let known: HashSet<_> = self.with.iter().map(|query| query.name.clone()).collect();
        self.with.extend(rows.with.iter().filter(|query| !known.contains(&query.name)).cloned());
        self.hazards.spatial_join |= rows.hazards.spatial_join;
        self.hazards.filtered |= rows.hazards.filtered;
    }

    /// An alias that no relation here has.
    pub fn fresh_alias(&self, stem: &str) -> String {
        format!("{stem}{}", self.from.len())
    }

    pub fn sql(&self, id: ColumnId) -> String {
        self.scope[&id].clone()
    }

    /// Makes `id` readable as `sql`, without selecting it.
    pub fn define(&mut self, id: ColumnId, sql: String) {
        self.scope.insert(id, sql);
    }

    pub fn add(&mut self, id: ColumnId, sql: impl Into<String>) {
        self.selected.push((id, sql.into()));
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

    pub fn filter(&mut self, condition: impl Into<String>) {
        self.conditions.push(condition.into());
    }

    /// Anything that follows `WHERE`.
    pub fn clause(&mut self, clause: impl Into<String>) {
        self.clauses.push(clause.into());
    }

    /// The statement, with these select items in place of the query's own.
    pub fn statement(&self, items: &[String]) -> String {
        with(&self.with, &self.body(items))
    }

    fn body(&self, items: &[String]) -> String {
        let is_short = items.iter().map(|item| item.len() + 2).sum::<usize>() < 90;
        let mut lines = vec![match items {
            [] => "SELECT 1 AS _one".to_owned(),
            _ if is_short => format!("SELECT {}", items.join(", ")),
            _ => format!("SELECT\n  {}", items.join(",\n  ")),
        }];
        lines.extend(self.from.iter().cloned());
        if !self.conditions.is_empty() {
            lines.push(format!("WHERE {}", self.conditions.join("\n  AND ")));
        }
        lines.extend(self.clauses.iter().cloned());
        lines.join("\n")
    }
}

/// `sql AS name`, or `sql` alone where it already has that name.
pub fn aliased(sql: &str, name: &str) -> String {
    let is_word = |alias: &str| alias.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    match sql.split_once('.') {
        Some((alias, column)) if column == name && is_word(alias) => sql.to_owned(),
        _ => format!("{sql} AS {name}"),
    }
}

/// PostgreSQL cuts names at 63 bytes; this leaves room for prefixes and suffixes.
const NAME_BYTES: usize = 36;

/// `stem`, or `stem_2` and so on, as it first goes into `taken`.
pub fn unique(stem: &str, taken: &mut HashSet<String>) -> String {
    let stem: String = stem.chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
    let stem = stem.to_lowercase();
    let stem = &stem[..stem.floor_char_boundary(NAME_BYTES)];
    let numbered = (2..10).chain(taken.len().max(10)..).map(|n| format!("{stem}_{n}"));
    let mut names = std::iter::once(stem.to_owned()).chain(numbered);
    names.find(|name| taken.insert(name.clone())).expect("the numbers never end")
}

impl Lowering<'_> {
    /// The query's rows, as a `WITH` query named after `label`. Its order's keys are selected too.
    pub fn finish(&mut self, mut query: Query, label: &str) -> Rows {
        query.keep(query.order.clone().into_iter().map(|key| key.id));
        let mut taken = HashSet::new();
        let mut columns = BTreeMap::new();
        let mut items = Vec::new();
        for (id, sql) in &query.selected {
            let name = &self.columns[id.0].name;
            // A user's column ends in `_`, which none of the lowering's own names and aliases does.
            let is_helper = id.0 >= self.program.columns.len() && name.starts_with('_');
            let stem = if is_helper { name } else { name.trim_start_matches(|c: char| !c.is_alphanumeric()) };
            let name = quote::name(&(unique(stem, &mut taken) + if is_helper { "" } else { "_" }));
            // Trino cannot store a NULL of no type.
            let is_untyped = self.engine == Engine::Trino && *self.ty(*id) == Type::Null;
            items.push(aliased(if is_untyped { "NULL::text" } else { sql }, &name));
            columns.insert(*id, name);
        }
        let body = query.body(&items);
        let Query { with, order, estimate, hazards, .. } = query;
        self.named(Rows { with, columns, order, estimate, hazards, ..Rows::default() }, label, body)
    }

    fn named(&mut self, mut rows: Rows, label: &str, body: String) -> Rows {
        rows.from = quote::name(&unique(&format!("_{label}"), &mut self.names));
        rows.with.push(Named { name: rows.from.clone(), body });
        rows
    }

    /// The rows of all `parts`, with the columns and the order of the first.
    pub fn union(&mut self, parts: &[Rows], label: &str) -> Rows {
        if let [only] = parts {
            return only.clone();
        }
        let mut all = Query::default();
        let selects = parts.iter().map(|part| {
            all.depend_on(part);
            let names: Vec<_> = parts[0].columns.keys().map(|id| part.columns[id].as_str()).collect();
            format!("SELECT {} FROM {} AS r", names.join(", "), part.from)
        });
        let body = selects.collect::<Vec<_>>().join("\nUNION ALL\n");
        let rows = Rows { with: all.with, hazards: all.hazards, indexed: None, ..parts[0].clone() };
        self.named(rows, label, body)
    }

    /// The rows whose `column` passes `test`, which is SQL such as `<= 3`.
    pub fn where_row(&mut self, rows: &Rows, column: ColumnId, test: &str, label: &str) -> Rows {
        let mut query = Query::of(rows, "r");
        query.keep(rows.ids());
        query.filter(format!("{} {test}", query.sql(column)));
        self.finish(query, label)
    }

    /// An `ORDER BY` list.
    pub fn ordering(&mut self, query: &mut Query, keys: &[Key]) -> String {
        let key = |key: &Key| match self.ty(key.id) {
            Type::Int | Type::Float | Type::Other(_) if !key.descending => query.sql(key.id),
            _ => {
                let key = SortKey { expr: self.read(key.id), descending: key.descending };
                expr::sort_key(&key, &mut self.scope(query))
            }
        };
        keys.iter().map(key).collect::<Vec<_>>().join(", ")
    }

    /// The rows, ordered by one integer column: their [`Rows::row_id`].
    pub fn numbered(&mut self, rows: Rows, live: &Live) -> Rows {
        if matches!(rows.order[..], [Key { id, descending: false }] if *self.ty(id) == Type::Int) {
            return rows;
        }
        let id = self.helper("row", Type::Int);
        self.number_as(&rows, id, live)
    }

    /// Adds each row's position, from 1, which becomes its order.
    pub fn number_as(&mut self, rows: &Rows, id: ColumnId, live: &Live) -> Rows {
        let mut query = Query::of(rows, "r");
        let ordering = self.ordering(&mut query, &rows.order);
        query.add(id, format!("row_number() OVER (ORDER BY {ordering})"));
        query.keep(live.iter().copied());
        query.order = vec![id.into()];
        self.finish(query, "numbered")
    }
}
