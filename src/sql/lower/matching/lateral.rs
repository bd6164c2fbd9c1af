//! Strategies for PostGIS, which look each row up in an index on the candidates.

use super::super::Lowering;
use super::super::query::{Query, Rows};
use super::super::spheroid::{EQUATOR_DEGREE, LONGEST_DEGREE, SHORTEST_DEGREE, wrapped};
use super::ranking::Ranking;
use super::{CANDIDATE, Pairs, ROW, Search};
use crate::ir::{ColumnId, Expr};
use crate::types::Type;

impl Lowering<'_> {
    /// The candidates, as seen from one row.
    pub(super) fn candidates_of_row(search: &Search) -> Query {
        let mut query = Query::of(&search.candidates, CANDIDATE);
        query.see(&search.rows, ROW);
        query
    }

    /// One row's pairs that are no farther than `reach`, a column of at most one row in `reaching`.
    pub(super) fn index_reach(&mut self, search: &Search, reaching: &Rows, reach: ColumnId) -> Rows {
        let space = search.space();
        let area = self.helper("box", Type::Geometry);
        let mut query = Query::of(reaching, "r");
        query.see(&search.rows, ROW);
        let row = query.sql(space.row);
        let search_box = self.search_box(space, &row, query.sql(reach));
        query.filter(format!("NOT ST_IsEmpty({row})"));
        query.add(area, search_box);
        query.keep([reach]);
        self.fence(&mut query);
        let mut boxed = self.finish(query, "boxed");
        boxed.order.clear();

        let mut inside = Query::of(&search.candidates, CANDIDATE);
        let (area, candidate) = (format!("r.{}", boxed.columns[&area]), inside.sql(space.candidate));
        inside.filter(match space.is_spheroid() {
            true => format!("({candidate} && {area} OR {candidate} && {})", wrapped(&area)),
            false => format!("{candidate} && {area}"),
        });
        inside.see(&search.rows, ROW);
        for condition in &search.conditions.equalities {
            let sql = self.value(&mut inside, condition);
            inside.filter(sql);
        }
        inside.keep(search.candidates.ids());
        self.fence(&mut inside);
        let inside = self.finish(inside, "in_box");
        let mut query = Query::of(&boxed, "r");
        query.join_lateral("JOIN", &inside, CANDIDATE);
        query.see(&search.rows, ROW);
        self.no_farther(query, search, reach)
    }

    pub(super) fn nearest_by_index(
        &mut self,
        search: &mut Search,
        k: u32,
        max_distance: Option<f64>,
    ) -> Pairs {
        let space = search.space();
        let limit = max_distance.map(|limit| space.inclusive(limit));
        self.drop_surplus_twins(search, k);
        let ranking = self.ranking(search);
        let apart = self.helper("apart", Type::Float);

        // The index cannot break ties, and on the spheroid ranks only roughly. One more neighbour shows
        // whether the last place is in doubt, and only then is a box searched.
        let near = self.first_in_index(search, &ranking, k + 1, limit, apart);
        let mut query = Query::of(&near, "r");
        query.see(&search.rows, ROW);
        let [mut last, mut next] = [k, k + 1].map(|n| format!("(array_agg({}))[{n}]", query.sql(apart)));
        // A search in order of distance loses rows' addresses. If those are to break ties, all is in doubt.
        let is_by_address = search.candidates.order.iter().any(|key| self.is_address(key.id));
        if is_by_address && !self.is_work_table(&search.candidates) && (k > 1 || search.cut.is_some()) {
            (last, next) = (format!("max({})", query.sql(apart)), "0".into());
        }
        let ceiling = limit.map_or("NULL".to_owned(), |limit| self.number(limit));
        let mut grain = self.number(2.0 * space.grain);
        if let Some(tiles) = &ranking.tiles {
            grain = format!("({grain} + {})", self.scaled(tiles.error.clone(), 2.0 * space.unit()));
        }
        let reach = self.helper("reach", Type::Float);
        query.add(
            reach,
            match &ranking.squeeze {
                Some(squeeze) => format!(
                    "{}({}, {squeeze}, {last}, {next}, {ceiling})",
                    self.doubtful_reach(),
                    query.sql(space.row)
                ),
                None => format!(
                    "CASE WHEN {next} - {last} <= {grain} THEN least({last} + {grain}, {ceiling}) END"
                ),
            },
        );
        query.order.clear();
        let verdict = self.finish(query, "verdict");
        let mut query = Query::of(&verdict, "r");
        query.filter(format!("{} IS NOT NULL", query.sql(reach)));
        query.keep([reach]);
        let doubt = self.finish(query, "doubt");
        let searched = self.index_reach(search, &doubt, reach);

        let mut query = Query::of(&near, "r");
        query.depend_on(&doubt);
        query.filter(format!("NOT EXISTS (SELECT FROM {})", doubt.from));
        query.see(&search.rows, ROW);
        let distance = if ranking.is_exact() { query.sql(apart) } else { self.distance(&query, space) };
        query.define(space.distance, distance);
        query.keep(searched.ids());
        query.clause(format!("LIMIT {k}"));
        let mut certain = self.finish(query, "certain");
        if !ranking.is_exact() && limit.is_some() {
            let mut query = Query::of(&certain, "r");
            query.filter(format!("{} <= {ceiling}", query.sql(space.distance)));
            query.keep(certain.ids());
            certain = self.finish(query, "in_range");
        }
        let pairs = self.union(&[certain, searched], "nearest");
        let pairs = Pairs { rows: self.by_distance(&pairs, space), owner: None };
        self.first_pairs(pairs, k, &search.wanted)
    }

    /// Of candidates with one geometry only the k first can match, and the index would return them all to
    /// every row near them. An indexed table that outnumbers the rows is not worth copying for that.
    fn drop_surplus_twins(&mut self, search: &mut Search, k: u32) {
        let sizes = search.rows.estimate.zip(search.candidates.estimate);
        let is_kept = search.candidates.indexed.is_some() && sizes.is_none_or(|(rows, all)| rows < all);
        if is_kept || !search.conditions.others.is_empty() {
            return;
        }
        let mut query = Query::of(&search.candidates, "r");
        query.keep(search.candidates.ids());
        let keys = [search.space().candidate].into_iter().chain(search.conditions.candidate_keys());
        let twins = keys.map(|id| query.sql(id)).collect::<Vec<_>>().join(", ");
        let ordering = self.ordering(&mut query, &search.candidates.order);
        let position = self.helper("twin", Type::Int);
        query.add(position, format!("row_number() OVER (PARTITION BY {twins} ORDER BY {ordering})"));
        let numbered = self.finish(query, "twins");
        search.candidates = self.where_row(&numbered, position, &format!("<= {k}"), "first_twins");
    }

    /// A routine that takes the flat distances of the k-th and the next candidate. If the first k may not
    /// be the nearest on the ground, it gives the metres within which those lie.
    fn doubtful_reach(&mut self) -> String {
        let definition = format!(
            "(v_row geometry, v_squeeze float8, v_last float8, v_next float8, v_limit float8) RETURNS float8
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $routine$
DECLARE
  v_box box3d := v_row;
  v_low float8 := greatest(ST_YMin(v_box) - v_last, -ST_YMax(v_box) - v_last, 0);
  v_reach float8 := least(v_limit, v_last * {LONGEST_DEGREE} * greatest(1, cos(radians(v_low)) / v_squeeze) + 1e-5);
  v_cos float8 := cos(radians(least(greatest(-ST_YMin(v_box), ST_YMax(v_box)) + v_reach / {SHORTEST_DEGREE}, 90)));
BEGIN
  RETURN CASE WHEN v_next * {SHORTEST_DEGREE} * least(1, v_cos / v_squeeze) <= v_reach
    OR greatest(-ST_XMin(v_box), ST_XMax(v_box)) + v_reach / {EQUATOR_DEGREE} / v_cos > 180 THEN v_reach END;
END
$routine$"
        );
        self.routine("doubtful_reach", &definition)
    }

    /// The first `count` candidates in the index's order that meet the conditions, and how far `apart` the
    /// index finds them.
    fn first_in_index(
        &mut self,
        search: &Search,
        ranking: &Ranking,
        count: u32,
        limit: Option<f64>,
        apart: ColumnId,
    ) -> Rows {
        let space = search.space();
        let mut query = Self::candidates_of_row(search);
        let (row, ranked) = (query.sql(space.row), query.sql(ranking.geometry));
        let in_index = format!("{ranked} <-> {}", ranking.moved(&row));
        query.filter(format!("NOT ST_IsEmpty({row}) AND NOT ST_IsEmpty({ranked})"));
        let in_plane = self.scaled(format!("({in_index})"), space.unit());
        let distance = if ranking.is_exact() { in_plane.clone() } else { self.distance(&query, space) };
        query.define(space.distance, distance);
        self.define_overlap(&mut query, search);
        match limit {
            Some(limit) if ranking.is_exact() => {
                query.filter(format!("ST_DWithin({ranked}, {row}, {})", self.number(limit / space.unit())));
            }
            Some(limit) => {
                let area = self.search_box(space, &row, self.number(limit));
                query.filter(format!("{ranked} && {}", ranking.moved(&area)));
            }
            None => {}
        }
        let mut all_of = |this: &mut Self, conditions: &[Expr]| {
            let sql: Vec<_> = conditions.iter().map(|condition| this.value(&mut query, condition)).collect();
            (!sql.is_empty()).then(|| sql.join(" AND "))
        };
        let same_class = all_of(self, &search.conditions.equalities);
        let others = all_of(self, &search.conditions.others);
        let is_own = self.helper("own", Type::Bool);
        match same_class {
            // Reaching another tile ends the search, where passing over it would read the whole index.
            Some(same_class) if ranking.tiles.is_some() => {
                query.add(is_own, format!("({same_class})"));
                if let Some(others) = others {
                    query.filter(format!("CASE WHEN {same_class} THEN {others} ELSE true END"));
                }
            }
            _ => same_class.into_iter().chain(others).for_each(|condition| query.filter(condition)),
        }
        query.add(apart, in_plane);
        let wanted = search.wanted.iter().copied().filter(|id| *id != space.distance);
        query.keep(wanted.chain((!ranking.is_exact()).then_some(space.candidate)));
        query.clause(format!("ORDER BY {in_index} LIMIT {count}"));
        let near = self.finish(query, "near");
        if near.has(is_own) { self.where_row(&near, is_own, "IS TRUE", "in_own_tile") } else { near }
    }
}
