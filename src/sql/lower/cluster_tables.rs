//! Reads a Trino table. Its rows have no address and no order, and Trino cannot repair a polygon.

use super::Lowering;
use super::query::{Query, Rows};
use crate::ir::{ColumnId, Source};
use crate::sql::{Action, quote};
use crate::types::Type;

impl Lowering<'_> {
    /// Copies the rows, so that every later statement sees the same ones, and checks them.
    pub fn copy_on_cluster(&mut self, source: &Source, mut rows: Rows, geom: Option<ColumnId>) -> Rows {
        let place = rows.order.pop().expect("rows are ordered by key, then as read");
        rows.columns.remove(&place.id);
        let keys = rows.order.clone();
        // Numbering sorts all rows on one worker, so a key that is a number stands in for it.
        let key_is_number = matches!(keys[..], [key] if *self.ty(key.id) == Type::Int);
        if !key_is_number {
            rows = self.numbered_by_values(&rows);
        } else {
            let mut query = Query::of(&rows, "r");
            query.keep(rows.ids());
            rows = self.finish(query, "read");
        }
        let rows = self.store(rows, &source.name, &format!("Read {}", source.name));
        if key_is_number {
            self.guard_key(source, &rows);
        }
        if let Some(geom) = geom {
            let mut query = Query::of(&rows, "r");
            let shape = self.call_helper("shape", &[&query.sql(geom)]);
            query.define(geom, shape);
            if !keys.is_empty() {
                query.order = keys;
            }
            self.guard_geometry(source, query, geom);
        }
        rows
    }

    /// Numbers the rows by key, then by their other values, so that every run gives the same order.
    fn numbered_by_values(&mut self, rows: &Rows) -> Rows {
        let mut query = Query::of(rows, "r");
        let others =
            rows.ids().into_iter().filter(|id| !matches!(self.ty(*id), Type::List(_) | Type::Other(_)));
        let values: Vec<_> =
            rows.order.iter().map(|key| key.id).chain(others).map(|id| query.sql(id)).collect();
        let ordering =
            if values.is_empty() { String::new() } else { format!("ORDER BY {}", values.join(", ")) };
        let row = self.helper("row", Type::Int);
        query.add(row, format!("row_number() OVER ({ordering})"));
        query.keep(rows.ids());
        query.order = vec![row.into()];
        self.finish(query, "numbered")
    }

    fn guard_key(&mut self, source: &Source, rows: &Rows) {
        let key = &rows.columns[&rows.row_id()];
        let start = quote::text(&format!("in `{}`, the key `{}` is ", source.name, source.key[0]));
        let help = "'on Trino a key that is one number must tell the rows apart; add more columns to `key=`'";
        let guard = format!(
            "SELECT {start} || coalesce({key}::text, 'NULL') || ' in ' || count(*)::text || ' of the rows'\n  \
             || chr(10) || {help} AS problem\nFROM {}\nGROUP BY {key} HAVING count(*) > 1 OR {key} IS NULL",
            rows.from
        );
        self.push(format!("Check that {}'s key tells its rows apart", source.name), Action::Guard(guard));
    }

    fn guard_geometry(&mut self, source: &Source, query: Query, geom: ColumnId) {
        let shape = query.sql(geom);
        if super::sources::may_be_invalid(source) {
            let mut query = query.clone();
            let is_sound = self.call_helper("is_sound", &[&shape]);
            query.filter(format!("NOT {is_sound}"));
            let row = source.key.first().map_or("row ".to_owned(), |key| format!("the row with {key} = "));
            let problem = format!(
                "format('%s%s has an invalid polygon, which Trino cannot repair', {}, {})\n  \
                 || chr(10) || 'repair it before it is stored, as a run on DuckDB or PostGIS does' AS problem",
                quote::text(&format!("in `{}`, {row}", source.name)),
                query.sql(query.order[0].id)
            );
            self.push(
                format!("Stop if {} has invalid polygons", source.name),
                Action::Guard(query.statement(&[problem])),
            );
        }
        if let Some(crs) = source.crs() {
            let mut query = query;
            query.filter(format!("NOT {}", self.is_possible(&shape, crs, false)));
            self.guard_coordinates(source, query, geom, crs);
        }
    }
}
