//! Codelists and subqueries, each built on first use.

use super::{Lowering, Query, Rows};
use crate::ir::{ColumnId, Expr, LookupTable};
use crate::sql::tree::{Node, Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    /// `finish` stores the rows of the plan for `value`.
    fn side_table(&mut self, value: ColumnId, finish: impl FnOnce(&mut Self, Rows) -> Rows) -> Rows {
        if !self.side_tables.contains_key(&value) {
            let (span, stages) = (self.span, &self.plan.side_tables[&value]);
            let rows = self.first_rows(stages);
            let rows = self.stages(rows, stages);
            let rows = finish(self, rows);
            self.span = span;
            self.side_tables.insert(value, rows);
        }
        self.side_tables[&value].clone()
    }

    pub fn subquery(&mut self, value: ColumnId) -> Sql {
        let row =
            self.side_table(value, |this, rows| this.stored(rows, "subquery", "Evaluate a subquery once"));
        sql!("(SELECT $1 FROM $2)"; row.columns[&value], row.from)
    }

    pub fn lookup(&mut self, table: &LookupTable, key: &Expr) -> Sql {
        let folded = |code: Sql| if table.case_sensitive { code } else { sql!("@lower_case($code)"; code) };
        let codes = self.side_table(table.value, |this, rows| {
            let (code, order) = (this.helper("code", Type::Text), this.ordering(&rows.order));
            let mut query =
                Query::of(&this.first_of_each(&rows, folded(table.key.into()), order, 1, "codes"), "r");
            query.add(code, folded(table.key.into()));
            query.keep([table.value]);
            query.order = vec![code.into()];
            let rows = this.finish(query, "first_codes");
            let rows = this.store(rows, "codelist", "Keep the first row of each code");
            this.dialect.analyze(this, &rows, &[code]);
            rows
        });
        let alias = Sql::name(self.fresh("codes"));
        let [code, value] = [codes.row_id(), table.value].map(|id| Sql::column(&alias, &codes.columns[&id]));
        Node::Joined(
            sql!("LEFT JOIN $1 AS $alias ON $code = $2"; codes.from, folded(self.value(key)), alias, code),
            value,
        )
        .into()
    }
}
