//! Nearest neighbours from an index that gives candidates in order of distance.

use super::ranking::Ranking;
use super::{beside_row, candidates_of_row};
use crate::crs::{EQUATOR_DEGREE, LONGEST_DEGREE, SHORTEST_DEGREE};
use crate::ir::{ColumnId, Expr};
use crate::plan::Nearest;
use crate::sql::lower::matching::{Pairs, Search, Space};
use crate::sql::lower::{Lowering, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    /// The index cannot break ties, and on the spheroid ranks only roughly. One more neighbour shows whether the
    /// last place is in doubt, and only then is a box searched.
    pub(super) fn nearest_by_index(
        &mut self,
        search: &Search,
        ranking: &Ranking,
        Nearest { k, limit }: Nearest,
    ) -> Pairs {
        let space = search.space();
        let (limit, apart, reach) = (
            limit.map(|it| space.inclusive(it)),
            self.helper("apart", Type::Float),
            self.helper("reach", Type::Float),
        );
        let near = self.first_in_index(search, ranking, k + 1, limit, apart);
        let [mut last, mut next] = [k, k + 1].map(|n| sql!("(array_agg($apart))[$n]"; apart, n));
        // A search in order of distance loses rows' addresses. If those are to break ties, all is in doubt.
        let is_by_address = search.candidates.order.iter().any(|key| self.is_address(key.id));
        if is_by_address && !search.candidates.is_work_table && (k > 1 || search.is_cut) {
            (last, next) = (sql!("max($apart)"; apart), sql!("0"));
        }
        let ceiling = limit.map_or(sql!("NULL"), |limit| self.number(limit));
        let error = ranking
            .tiles
            .as_ref()
            .map(|tiles| sql!(" + $1"; self.scaled(tiles.error.clone(), 2.0 * space.unit())));
        let grain = sql!("($1$error)"; self.number(2.0 * space.grain), error);
        let mut query = beside_row(&near, search);
        let doubtful = match &ranking.squeeze {
            Some(squeeze) => {
                sql!("$1($2, $squeeze, $last, $next, $ceiling)"; self.doubtful_reach(), space.row, squeeze, last, next, ceiling)
            }
            None => {
                sql!("CASE WHEN $next - $last <= $grain THEN least($last + $grain, $ceiling) END"; next, last, grain, ceiling)
            }
        };
        query.add(reach, doubtful);
        query.order.clear();
        let verdict = self.finish(query, "verdict");
        let doubt = self.those_where(&verdict, sql!("$reach IS NOT NULL"; reach), "doubt");
        let searched = self.index_reach(search, &doubt, reach);

        let mut query = beside_row(&near, search);
        query.depend_on(&doubt);
        query.filter(sql!("NOT EXISTS (SELECT FROM $1)"; doubt.from));
        query.define(space.distance, if ranking.is_exact() { apart.into() } else { self.distance(space) });
        query.keep(searched.ids());
        query.clause(sql!("LIMIT $k"; k));
        let mut certain = self.finish(query, "certain");
        if !ranking.is_exact() && limit.is_some() {
            certain = self.those_where(&certain, sql!("$1 <= $ceiling"; space.distance, ceiling), "in_range");
        }
        let pairs = self.union(&[certain, searched], "nearest");
        let pairs = Pairs { rows: self.by_distance(&pairs, space), owner: None };
        self.first_pairs(pairs, k, &search.wanted)
    }

    /// Of candidates with one geometry only the k first can match, and the index would return them all to
    /// every row near them.
    pub(super) fn drop_surplus_twins(&mut self, search: &mut Search, k: u32) {
        let twins = Sql::list([search.space().candidate].into_iter().chain(search.candidate_keys()));
        let order = self.ordering(&search.candidates.order);
        search.candidates = self.first_of_each(&search.candidates, twins, order, k, "first_twins");
    }

    /// A routine that takes the flat distances of the k-th and the next candidate. If the first k may not
    /// be the nearest on the ground, it gives the metres within which those lie.
    fn doubtful_reach(&mut self) -> Sql {
        let body = sql!(
            "
DECLARE
  v_box box3d := v_row;
  v_low float8 := greatest(ST_YMin(v_box) - v_last, -ST_YMax(v_box) - v_last, 0);
  v_reach float8 := least(v_limit, v_last * $LONGEST_DEGREE * greatest(1, cos(radians(v_low)) / v_squeeze) + 1e-5);
  v_cos float8 := cos(radians(least(greatest(-ST_YMin(v_box), ST_YMax(v_box)) + v_reach / $SHORTEST_DEGREE, 90)));
BEGIN
  RETURN CASE WHEN v_next * $SHORTEST_DEGREE * least(1, v_cos / v_squeeze) <= v_reach
    OR greatest(-ST_XMin(v_box), ST_XMax(v_box)) + v_reach / $EQUATOR_DEGREE / v_cos > 180 THEN v_reach END;
END"; LONGEST_DEGREE, SHORTEST_DEGREE, EQUATOR_DEGREE);
        self.routine(
            "doubtful_reach",
            &sql!("(v_row geometry, v_squeeze float8, v_last float8, v_next float8, v_limit float8) \
            RETURNS float8\nLANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $1"; body.quoted()),
        )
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
        let (space @ Space { row, .. }, ranked, mut query) =
            (search.space(), ranking.geometry, candidates_of_row(search));
        let in_index = sql!("$ranked <-> $1"; ranking.moved(row.into()), ranked);
        let in_plane = self.scaled(in_index.enclosed(), space.unit());
        query.filter(sql!("NOT ST_IsEmpty($row) AND NOT ST_IsEmpty($ranked)"; row, ranked));
        query
            .define(space.distance, if ranking.is_exact() { in_plane.clone() } else { self.distance(space) });
        self.define_overlap(&mut query, search);
        match limit {
            Some(limit) if ranking.is_exact() => query.filter(sql!("ST_DWithin($ranked, $row, $1)"; self.number(limit / space.unit()), ranked, row)),
            Some(limit) => query.filter(sql!("$ranked && $1"; ranking.moved(self.search_box(space.metric, row, self.number(limit))), ranked)),
            None => {}
        }
        let mut all_of = |conditions: &[Expr]| {
            (!conditions.is_empty()).then(|| Sql::join(conditions.iter().map(|it| self.value(it)), " AND "))
        };
        let (same_class, others, is_own) =
            (all_of(&search.equalities), all_of(&search.others), self.helper("own", Type::Bool));
        match same_class {
            // Reaching another tile ends the search, where passing over it would read the whole index.
            Some(same_class) if ranking.tiles.is_some() => {
                query.add(is_own, same_class.enclosed());
                others.inspect(|others| {
                    query.filter(sql!("CASE WHEN $same_class THEN $others ELSE true END"; same_class, others))
                });
            }
            _ => same_class.into_iter().chain(others).for_each(|condition| query.filter(condition)),
        }
        query.add(apart, in_plane);
        let wanted = search.wanted.iter().copied().filter(|id| *id != space.distance);
        query.keep(wanted.chain((!ranking.is_exact()).then_some(space.candidate)));
        query.clause(sql!("ORDER BY $in_index LIMIT $count"; in_index, count));
        let near = self.finish(query, "near");
        if near.has(is_own) { self.those_where(&near, is_own.into(), "in_own_tile") } else { near }
    }
}
