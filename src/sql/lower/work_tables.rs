//! Where the script keeps rows and routines while it runs.

use super::{Lowering, Rows};
use crate::sql::Tally;
use crate::sql::tree::{Sql, sql};

impl Lowering<'_> {
    pub(super) fn clean_up(&mut self) {
        self.span = None;
        for (index, (kind, name)) in std::mem::take(&mut self.drops).into_iter().rev().enumerate() {
            self.execute(
                if index == 0 { "Leave nothing behind" } else { "" },
                sql!("DROP $kind $name"; kind, name),
            );
        }
    }

    /// The qualified name for one of the script's own objects, which is of that `kind`.
    pub fn work_object(&mut self, kind: &'static str, name: &str) -> Sql {
        let qualified = self.dialect.work_name(name, self.options);
        self.drops.extend(self.dialect.forms().must_drop.then(|| (kind, qualified.clone())));
        qualified
    }

    /// A new work table's name, and the words that create it.
    pub(super) fn new_table(&mut self, label: &str) -> (Sql, Sql) {
        let name = self.fresh(label);
        let table = self.work_object("TABLE", &name);
        (table.clone(), sql!("$1 $table"; self.dialect.create_table(self.options), table))
    }

    /// A work table of the rows of `select`.
    pub fn table_of(&mut self, select: Sql, label: &str, comment: &str) -> Sql {
        let (table, create) = self.new_table(label);
        self.execute(comment, sql!("$create AS\n$select"; create, select));
        table
    }

    /// The rows, in a work table unless they are cheap to read again as they are.
    pub fn stored(&mut self, rows: Rows, label: &str, comment: &str) -> Rows {
        if rows.with.is_empty() { rows } else { self.store(rows, label, comment) }
    }

    /// The same, named after the mapping.
    pub fn settled(&mut self, rows: Rows, comment: &str) -> Rows {
        self.stored(rows, &self.mapping().name, comment)
    }

    pub fn store(&mut self, rows: Rows, label: &str, comment: &str) -> Rows {
        let (table, create) = self.new_table(label);
        self.dialect.store(self, comment, sql!("$create AS\n$1"; rows.statement(), create), &rows);
        Rows { is_work_table: true, ..rows.moved_to(table) }
    }

    /// Ends a stage that is timed. `source` names what it read, if that is all it did.
    pub(super) fn mark(&mut self, rows: &Rows, source: Option<&str>) {
        if self.plan.settings.times_stages {
            self.tally(Tally::Stage { source: source.map(String::from) }, &rows.count());
        }
    }

    /// Defines a macro or function on first use. `definition` is all that follows its name.
    pub fn routine(&mut self, name: &str, definition: &Sql) -> Sql {
        let own = format!("_{name}");
        if self.first_needs(name) {
            // Those that it calls come before it, and are dropped after it.
            let definition = self.with_helpers(definition);
            let (create, qualified) = (self.dialect.routines().create(), self.work_object("FUNCTION", &own));
            self.execute(
                format!("Define {name}"),
                sql!("$create $qualified$definition"; create, qualified, definition),
            );
        }
        self.dialect.work_name(&own, self.options)
    }
}
