//! Gives expressions the columns, codelists and subqueries of the query that they stand in.

use super::Lowering;
use super::liveness::Live;
use super::query::{Query, Rows};
use super::shapes::Edges;
use crate::crs::{Crs, CrsKind};
use crate::ir::{ColumnId, Expr, LookupTable, Measure, Metric, Pipeline};
use crate::sql::expr::{self, Context};
use crate::types::{Engine, Type};

pub struct Scope<'s, 'a> {
    lowering: &'s mut Lowering<'a>,
    query: &'s mut Query,
}

impl<'a> Lowering<'a> {
    pub fn scope<'s>(&'s mut self, query: &'s mut Query) -> Scope<'s, 'a> {
        Scope { lowering: self, query }
    }

    pub fn value(&mut self, query: &mut Query, expr: &Expr) -> String {
        expr::value(expr, &mut self.scope(query))
    }

    /// SQL for one of the function table's helpers, on columns or constants.
    pub fn call_helper(&mut self, helper: &str, arguments: &[&str]) -> String {
        expr::call_helper(helper, arguments, &mut self.scope(&mut Query::default()))
    }

    /// The SRID that the mapping's geometry has on PostGIS.
    pub fn srid(&self) -> String {
        match (&self.mapping.crs, &self.visible_srid) {
            (None, Some(query)) => query.clone(),
            (crs, _) => crs.as_ref().and_then(|crs| crs.srid()).unwrap_or(0).to_string(),
        }
    }

    /// Builds a codelist's or a subquery's table on first use.
    fn side_table(&mut self, value: ColumnId, build: impl FnOnce(&mut Self) -> Rows) -> Rows {
        if let Some(rows) = self.side_tables.get(&value) {
            return rows.clone();
        }
        let span = self.span;
        let rows = build(self);
        self.span = span;
        self.side_tables.insert(value, rows.clone());
        rows
    }

    /// One row for each code, under the id of the file's key column.
    fn codelist(&mut self, table: &LookupTable) -> Rows {
        let rows = self.input(&table.input);
        let mut query = Query::of(&rows, "r");
        let code = folded(table, &query.sql(table.key), self.engine);
        let ordering = self.ordering(&mut query, &rows.order);
        let position = self.helper("position", Type::Int);
        query.add(position, format!("row_number() OVER (PARTITION BY {code} ORDER BY {ordering})"));
        let key = self.helper("code", Type::Text);
        query.add(key, code);
        query.keep([table.value]);
        let mut first = Query::of(&self.finish(query, "codes"), "r");
        first.filter(format!("{} = 1", first.sql(position)));
        first.keep([key, table.value]);
        first.order = vec![key.into()];
        let rows = self.finish(first, "first_codes");
        let rows = self.store(rows, "codelist", "Keep the first row of each code");
        self.analyze(&rows, [key]);
        rows
    }
}

fn folded(table: &LookupTable, code: &str, engine: Engine) -> String {
    if table.case_sensitive { code.to_owned() } else { expr::fold_case(code, engine) }
}

impl Context for Scope<'_, '_> {
    fn engine(&self) -> Engine {
        self.lowering.engine
    }

    fn crs(&self) -> Option<&Crs> {
        self.lowering.mapping.crs.as_ref()
    }

    fn srid(&self) -> String {
        self.lowering.srid()
    }

    fn column(&mut self, id: ColumnId) -> String {
        if let Some(stand_in) = self.lowering.stand_ins.get(&id) {
            return self.query.sql(*stand_in);
        }
        match (self.as_stored(id), &self.lowering.mapping.crs) {
            (Some(stored), Some(crs)) => self.lowering.placed(&stored, crs, Edges::GreatCircles),
            _ => self.query.sql(id),
        }
    }

    fn as_stored(&self, id: ColumnId) -> Option<String> {
        self.lowering.spherical.contains(&id).then(|| self.query.sql(id))
    }

    fn transform(&mut self, geometry: &str, from: &Crs, to: &Crs, is_point: bool) -> String {
        let moved =
            self.lowering.transform(geometry, from, to, if is_point { Edges::None } else { Edges::Straight });
        let may_wrap = is_point && from.kind == CrsKind::LonLat && !self.lowering.liveness.is_planar();
        if may_wrap { self.lowering.placed(&moved, to, Edges::None) } else { moved }
    }

    fn relation(&mut self, function: &str, sides: [(String, Option<ColumnId>); 2]) -> String {
        let sides = sides.map(|(sql, id)| (self.wrapped(&sql, id), id));
        self.lowering.relation(function, sides)
    }

    fn wrapped(&mut self, geometry: &str, id: Option<ColumnId>) -> String {
        let this = &mut *self.lowering;
        let is_placed = |id: ColumnId| {
            this.in_range.contains(&id) || this.spherical.contains(&id) || this.stand_ins.contains_key(&id)
        };
        match this.mapping.crs.as_ref().filter(|_| this.wraps() && !id.is_some_and(is_placed)) {
            Some(crs) => this.placed(geometry, crs, id.map_or(Edges::Straight, |id| this.edges_of(id))),
            None => geometry.to_owned(),
        }
    }

    fn uncut(&mut self, geometry: &str, id: Option<ColumnId>) -> String {
        let has_edges = id.is_none_or(|id| self.lowering.edges_of(id) != Edges::None);
        if self.lowering.wraps() && has_edges { self.lowering.uncut(geometry) } else { geometry.to_owned() }
    }

    fn lookup(&mut self, table: &LookupTable, key: &str) -> String {
        let codes = self.lowering.side_table(table.value, |lowering| lowering.codelist(table));
        let alias = self.query.fresh_alias("codes");
        let (code, key) = (&codes.columns[&codes.row_id()], folded(table, key, self.engine()));
        self.query.join_text(format!("LEFT JOIN {} AS {alias} ON {alias}.{code} = {key}", codes.from));
        format!("{alias}.{}", codes.columns[&table.value])
    }

    fn scalar(&mut self, pipeline: &Pipeline, value: ColumnId) -> String {
        let row = self.lowering.side_table(value, |lowering| {
            let rows = lowering.input(&pipeline.input);
            let rows = lowering.steps(rows, &pipeline.steps, Live::from([value]));
            lowering.stored(rows, "subquery", "Evaluate a subquery once")
        });
        format!("(SELECT {} FROM {})", row.columns[&value], row.from)
    }

    fn measure(&mut self, measure: Measure, metric: Metric, geometry: &str) -> String {
        self.lowering.measure(measure, metric, geometry)
    }

    fn routine(&mut self, name: &str, definition: &str) -> String {
        self.lowering.routine(name, definition)
    }

    fn run_start(&mut self) -> String {
        self.lowering.run_start()
    }
}
