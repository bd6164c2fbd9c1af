//! Builds the indexes that the plan asks for.

use super::candidates_of_row;
use crate::ir::ColumnId;
use crate::plan::Index;
use crate::sql::lower::matching::{Search, Space};
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

/// Only a buffered build makes small pages.
const SMALL_PAGES: &str = " WITH (fillfactor = 10, buffering = on)";

impl Lowering<'_> {
    /// Indexes each of `geometries` in a copy, unless the table's own index serves. The first is the one that
    /// every row searches.
    pub(in crate::sql::postgis) fn index_candidates(
        &mut self,
        search: &mut Search,
        index: Index,
        geometries: &[ColumnId],
    ) {
        let Index::Built { small_pages } = index else { return };
        let mut query = chosen(search);
        query.keep(geometries.iter().copied());
        query.clause(sql!("ORDER BY $1"; geometries[0]));
        let rows = self.finish(query, "chosen");
        let rows = self.store(rows, "candidates", "Copy the candidates, to index them");
        for (number, geometry) in geometries.iter().enumerate() {
            let pages = if number == 0 && small_pages { SMALL_PAGES } else { "" };
            self.execute(
                "",
                sql!("CREATE INDEX ON $1 USING gist ($2)$pages"; rows.from, rows.columns[geometry], pages),
            );
        }
        let keys = search.candidate_keys();
        if !keys.is_empty() {
            self.btree(&rows, &keys);
        }
        self.dialect.analyze(self, &rows, &[&keys, geometries].concat());
        search.candidates = rows;
    }

    pub(super) fn index_rows(&mut self, search: &mut Search, index: Index) {
        if index == Index::Own {
            return;
        }
        if !search.rows.is_work_table {
            search.rows =
                self.store(search.rows.clone(), &self.mapping().name, "Copy the rows, to index them");
        }
        let (rows, shape) = (&search.rows, search.space().row);
        let comment = "Index the rows, for the polygons to look up";
        self.execute(comment, sql!("CREATE INDEX ON $1 USING gist ($2)"; rows.from, rows.columns[&shape]));
        self.dialect.analyze(self, rows, &[shape]);
    }

    pub(super) fn btree(&mut self, rows: &Rows, columns: &[ColumnId]) {
        self.execute(
            "",
            sql!("CREATE INDEX ON $1 ($2)"; rows.from, Sql::list(columns.iter().map(|id| &rows.columns[id]))),
        );
    }

    /// The candidates in the box that is `radius` larger than one row's. They are sorted into level bands, and
    /// from west to east in each. A B-tree then finds those in a box several times as fast as a spatial index
    /// does, and is quicker to build.
    pub(super) fn points_in_bands(&mut self, search: &mut Search, radius: &Sql) -> Query {
        let Space { row, candidate, .. } = search.space();
        // At the boxes' mean height, a row visits two bands on average, however the sizes vary.
        let mean = Query::of(&search.rows, "r")
            .single(sql!("avg(ST_YMax($row) - ST_YMin($row)) + 2 * $radius"; row, radius), "height");
        let table = self.table_of(mean, "bands", "Make the bands as high as the mean search box");
        let band_of = |y: &Sql| sql!("floor($y / (SELECT height FROM $table))::bigint"; y, table);

        let [band, x, y] = [("band", Type::Int), ("x", Type::Float), ("y", Type::Float)]
            .map(|(name, ty)| self.helper(name, ty));
        let mut query = chosen(search);
        query.add(band, band_of(&sql!("ST_Y($candidate)"; candidate)));
        query.add(x, sql!("ST_X($candidate)"; candidate));
        query.add(y, sql!("ST_Y($candidate)"; candidate));
        let mut query = Query::all(&self.finish(query, "banded"));
        query.clause(sql!("ORDER BY $band, $x"; band, x));
        let sorted = self.finish(query, "in_order");
        search.candidates = self.store(sorted, "candidates", "Sort the candidates into bands, to index them");
        self.btree(&search.candidates, &[search.candidate_keys(), vec![band, x, y]].concat());

        let mut query = candidates_of_row(search);
        let [west, east, south, north] = [("XMin", "-"), ("XMax", "+"), ("YMin", "-"), ("YMax", "+")]
            .map(|(side, sign)| sql!("(ST_$side($row) $sign $radius)"; side, row, sign, radius));
        query.filter(sql!("$band = ANY (ARRAY(SELECT generate_series($1, $2)))"; band_of(&south), band_of(&north), band));
        query.filter(sql!("$x BETWEEN $west AND $east AND $y BETWEEN $south AND $north"; x, west, east, y, south, north));
        search.equalities.iter().for_each(|condition| query.filter(self.value(condition)));
        query
    }
}

fn chosen(search: &Search) -> Query {
    let mut query = Query::of(&search.candidates, "r");
    query.keep(search.needed().into_iter().chain([search.space().candidate, search.space().own.1]));
    query
}
