//! Reads a Trino table. Its rows have no address and no order, and Trino cannot repair a polygon.

use crate::ir::{ColumnId, Source};
use crate::plan::Scan;
use crate::sql::lower::{Check, Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    /// Copies the rows, so that every later statement sees the same ones, and checks them.
    pub(super) fn copy_on_cluster(&mut self, scan: &Scan, mut rows: Rows, geom: Option<ColumnId>) -> Rows {
        let (source, keys) = (scan.source, rows.order.clone());
        // Numbering sorts all rows on one worker, so a key that is a number stands in for it.
        let key_is_number = matches!(keys[..], [key] if *self.ty(key.id) == Type::Int);
        if !key_is_number {
            rows = self.numbered_by_values(&rows);
        }
        let rows = self.store(rows, &source.name, &format!("Read {}", source.name));
        if key_is_number {
            self.guard_key(source, &rows);
        }
        let (Some(geom), key) = (geom, keys.first().map_or(rows.row_id(), |key| key.id)) else { return rows };
        if self.geometry(geom).may_be_polygons() {
            let problem = " has an invalid polygon, which Trino cannot repair\nrepair it before it is stored, as a run on DuckDB or PostGIS does";
            let (comment, problem) = (
                format!("Stop if {} has invalid polygons", source.name),
                self.problem_in_row(scan, key, &[Sql::text(problem)]),
            );
            self.guard_rows(
                &rows,
                Check { comment, key, fails: sql!("NOT @is_sound(@shape($geom))"; geom), problem },
            );
        }
        source
            .crs()
            .inspect(|crs| self.guard_rows(&rows, self.coordinates_check(scan, key, geom, crs, false)));
        rows
    }

    /// Numbers the rows by key, then by their other values, so that every run gives the same order.
    fn numbered_by_values(&mut self, rows: &Rows) -> Rows {
        let others =
            rows.ids().into_iter().filter(|id| !matches!(self.ty(*id), Type::List(_) | Type::Other(_)));
        let values: Vec<_> = rows.order.iter().map(|key| key.id).chain(others).collect();
        let (mut query, row) = (Query::all(rows), self.helper("row", Type::Int));
        query.add(row, sql!("row_number() OVER ($1)"; (!values.is_empty()).then(|| sql!("ORDER BY $1"; Sql::list(&values)))));
        query.order = vec![row.into()];
        self.finish(query, "numbered")
    }

    fn guard_key(&mut self, source: &Source, rows: &Rows) {
        let (key, start) = (
            &rows.columns[&rows.row_id()],
            Sql::text(format!("in `{}`, the key `{}` is ", source.name, source.key[0])),
        );
        let guard = sql!("SELECT $start || coalesce($key::text, 'NULL') || ' in ' || count(*)::text || ' of the rows' || chr(10)\n  \
            || 'on Trino a key that is one number must tell the rows apart; add more columns to `key=`' AS problem\n\
            FROM $1\nGROUP BY $key HAVING count(*) > 1 OR $key IS NULL"; rows.from, start, key);
        self.guard(format!("Check that {}'s key tells its rows apart", source.name), &guard);
    }
}
