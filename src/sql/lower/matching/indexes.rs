//! What PostGIS looks each row up in, and the order in which the rows ask.

use super::super::Lowering;
use super::super::query::{Query, Rows, nested};
use super::{ROW, Search};
use crate::catalog::Shape;
use crate::ir::ColumnId;
use crate::types::Type;

/// A search reads every entry of each page that it visits, so small pages halve its time. They take
/// four times as long to build, and only a buffered build makes them.
const SMALL_PAGES: &str = " WITH (fillfactor = 10, buffering = on)";

/// So few candidates fit one small page.
const ONE_PAGE: u64 = 30;

/// Fewer rows are matched before a copy of indexed candidates would be ready.
const FEWEST_ROWS: u64 = 2_000;

/// Banding this many points costs less than one row's search saves.
const POINTS_PER_ROW: u64 = 5;

/// With this many rows for each, polygons are likely to be large and detailed.
const ROWS_PER_POLYGON: u64 = 20;

impl Search {
    /// Whether there are at most `each` candidates a row, as far as is known.
    pub(super) fn has_candidates_per_row(&self, each: u64) -> bool {
        self.rows.estimate.zip(self.candidates.estimate).is_none_or(|(rows, all)| all <= each * rows)
    }

    fn has_index(&self) -> bool {
        self.candidates.indexed == Some(self.space().candidate) && self.conditions.equal.is_empty()
    }

    /// Whether a better index repays copying the candidates, of which there may be `each` a row.
    fn repays_copy(&self, each: u64) -> bool {
        let sizes = self.rows.estimate.zip(self.candidates.estimate);
        sizes.is_some_and(|(rows, all)| rows >= FEWEST_ROWS && all > ONE_PAGE && all <= each * rows)
    }

    /// The rows with neighbours next to each other, so that each finds its pages in the processor's cache.
    pub(super) fn rows_by_place(&self) -> Rows {
        let (rows, place) = (&self.rows, &self.rows.columns[&self.space().row]);
        if self.candidates.estimate.is_some_and(|count| count <= ONE_PAGE) {
            return rows.clone();
        }
        Rows { from: nested(&format!("SELECT * FROM {} AS r ORDER BY {place}", rows.from)), ..rows.clone() }
    }
}

impl Lowering<'_> {
    /// Copies the candidates to an indexed work table, unless their own table's index serves.
    pub(super) fn index_candidates(&mut self, search: &mut Search) {
        if !search.has_index() || search.repays_copy(1) {
            self.copy_candidates(search, &[search.space().candidate]);
        }
    }

    /// PostGIS prepares a polygon only while it meets one row after another, so few polygons must lead
    /// the join, and look the rows up.
    pub(super) fn index_rows_among_few_polygons(&mut self, search: &mut Search) {
        let space = search.space();
        let sizes = search.rows.estimate.zip(search.candidates.estimate);
        let are_few = sizes.is_some_and(|(rows, all)| rows >= FEWEST_ROWS && all * ROWS_PER_POLYGON <= rows);
        let are_polygons = matches!(self.shapes.get(&space.candidate), None | Some(Shape::Polygons));
        if !are_few || !are_polygons || search.rows.indexed == Some(space.row) {
            return;
        }
        if !self.is_work_table(&search.rows) {
            search.rows = self.store(search.rows.clone(), &self.mapping.name, "Copy the rows, to index them");
        }
        let Rows { from, columns, .. } = &search.rows;
        self.execute(
            "Index the rows, for the polygons to look up",
            format!("CREATE INDEX ON {from} USING gist ({})", columns[&space.row]),
        );
        search.rows.indexed = Some(space.row);
        self.analyze(&search.rows, [space.row]);
    }

    /// Indexes each of `geometries` in a copy. The first is the one that every row searches.
    pub(super) fn copy_candidates(&mut self, search: &mut Search, geometries: &[ColumnId]) {
        let mut query = Self::chosen(search);
        query.keep(geometries.iter().copied());
        query.clause(format!("ORDER BY {}", query.sql(geometries[0])));
        let rows = self.finish(query, "chosen");
        let rows = self.store(rows, "candidates", "Copy the candidates, to index them");
        for (number, geometry) in geometries.iter().enumerate() {
            let pages = if number == 0 && search.has_candidates_per_row(1) { SMALL_PAGES } else { "" };
            let column = &rows.columns[geometry];
            self.execute("", format!("CREATE INDEX ON {} USING gist ({column}){pages}", rows.from));
        }
        let keys = search.conditions.candidate_keys();
        if !keys.is_empty() {
            self.btree(&rows, &keys);
        }
        self.analyze(&rows, keys.iter().chain(geometries).copied());
        search.candidates = rows;
    }

    fn chosen(search: &Search) -> Query {
        let mut query = Query::of(&search.candidates, "r");
        query.keep(search.needed().into_iter().chain([search.space().candidate, search.space().own.1]));
        query
    }

    pub(super) fn btree(&mut self, rows: &Rows, columns: &[ColumnId]) {
        let names: Vec<_> = columns.iter().map(|id| rows.columns[id].as_str()).collect();
        self.execute("", format!("CREATE INDEX ON {} ({})", rows.from, names.join(", ")));
    }

    /// The candidates in the box that is `radius` larger than one row's.
    pub(super) fn candidates_around_row(&mut self, search: &mut Search, radius: &str) -> Query {
        let space = search.space();
        if self.is_point(space.candidate) && (!search.has_index() || search.repays_copy(POINTS_PER_ROW)) {
            return self.points_in_bands(search, radius);
        }
        self.index_candidates(search);
        let mut query = Self::candidates_of_row(search);
        let (row, candidate) = (query.sql(space.row), query.sql(space.candidate));
        query.filter(format!("{candidate} && ST_Expand({row}, {radius})"));
        query
    }

    /// Points are sorted into level bands, and from west to east in each. A B-tree then finds those in a
    /// box several times as fast as a spatial index does, and is quicker to build.
    fn points_in_bands(&mut self, search: &mut Search, radius: &str) -> Query {
        let space = search.space();
        let shape = &search.rows.columns[&space.row];
        // At the boxes' mean height, a row visits two bands on average, however the sizes vary.
        let (table, create) = self.new_table("bands");
        let mean = format!(
            "SELECT avg(ST_YMax({shape}) - ST_YMin({shape})) + 2 * {radius} AS height FROM {} AS r",
            search.rows.from
        );
        self.execute("Make the bands as high as the mean search box", format!("{create} AS\n{mean}"));
        let band_of = |y: &str| format!("floor({y} / (SELECT height FROM {table}))::bigint");

        let [band, x, y] = [("band", Type::Int), ("x", Type::Float), ("y", Type::Float)]
            .map(|(name, ty)| self.helper(name, ty));
        let mut query = Self::chosen(search);
        let point = query.sql(space.candidate);
        query.add(band, band_of(&format!("ST_Y({point})")));
        query.add(x, format!("ST_X({point})"));
        query.add(y, format!("ST_Y({point})"));
        let banded = self.finish(query, "banded");
        let keys = [search.conditions.candidate_keys(), vec![band, x, y]].concat();
        let mut query = Query::of(&banded, "r");
        query.keep(banded.ids());
        query.clause(format!("ORDER BY {}, {}", query.sql(band), query.sql(x)));
        let sorted = self.finish(query, "in_order");
        search.candidates = self.store(sorted, "candidates", "Sort the candidates into bands, to index them");
        self.btree(&search.candidates, &keys);

        let mut query = Self::candidates_of_row(search);
        let edge = |side: &str, sign: char| format!("(ST_{side}({ROW}.{shape}) {sign} {radius})");
        let (south, north) = (edge("YMin", '-'), edge("YMax", '+'));
        let bands = format!("generate_series({}, {})", band_of(&south), band_of(&north));
        query.filter(format!("{} = ANY (ARRAY(SELECT {bands}))", query.sql(band)));
        query.filter(format!("{} BETWEEN {} AND {}", query.sql(x), edge("XMin", '-'), edge("XMax", '+')));
        query.filter(format!("{} BETWEEN {south} AND {north}", query.sql(y)));
        for condition in &search.conditions.equalities {
            let sql = self.value(&mut query, condition);
            query.filter(sql);
        }
        query
    }
}
