//! PostGIS's strategies, which look each row of one side up in an index on the other.

mod indexes;
mod knn;
mod ranking;

use crate::ir::{ColumnId, Predicate};
use crate::plan::{Index, Radius, Side, Strategy};
use crate::sql::lower::matching::{CANDIDATE, Pairs, ROW, Search, Space};
use crate::sql::lower::{Lowering, Query, Rows, wrapped};
use crate::sql::tree::sql;
use crate::types::Type;

/// The candidates, as seen from one row.
fn candidates_of_row(search: &Search) -> Query {
    let mut query = Query::of(&search.candidates, CANDIDATE);
    query.see(&search.rows, ROW);
    query
}

/// `rows`, which belong to one row.
fn beside_row(rows: &Rows, search: &Search) -> Query {
    let mut query = Query::of(rows, "r");
    query.see(&search.rows, ROW);
    query
}

impl Lowering<'_> {
    pub(super) fn looked_up_pairs(&mut self, search: &mut Search, strategy: &Strategy) -> Pairs {
        match *strategy {
            Strategy::IndexKnn { nearest, index, drops_twins, squeezed, tiled } => {
                if drops_twins {
                    self.drop_surplus_twins(search, nearest.k);
                }
                let ranking = self.ranking(search, index, squeezed, tiled);
                self.nearest_by_index(search, &ranking, nearest)
            }
            Strategy::IndexRadius { ref radius, index } => {
                Pairs { rows: self.within_by_index(search, radius, index), owner: None }
            }
            Strategy::IndexJoin { predicate, leader, index } => {
                self.related_by_index(search, predicate, leader, index)
            }
            _ => unreachable!("the plan knows what PostGIS can do"),
        }
    }

    fn related_by_index(
        &mut self,
        search: &mut Search,
        predicate: Predicate,
        leader: Side,
        index: Index,
    ) -> Pairs {
        let space = search.space();
        if leader == Side::Rows {
            self.index_candidates(search, index, &[space.candidate]);
        } else {
            self.index_rows(search, index);
            self.store_candidates(search);
        }
        let (leading, shape) = search.side(leader);
        self.dialect.analyze(self, leading, &[shape]);
        let query = Self::spatial_join(&search.rows, &search.candidates, self.holds(predicate, space));
        search.owned(self.meeting_pairs(query, search))
    }

    fn within_by_index(&mut self, search: &mut Search, radius: &Radius, index: Index) -> Rows {
        let space @ Space { row, candidate, .. } = search.space();
        let greatest = self.radius(search, radius);
        if index != Index::Bands {
            self.index_candidates(search, index, &[candidate]);
        }
        let pairs = match *radius {
            Radius::Fixed(limit) if !space.is_spheroid() => {
                let in_units = self.number(space.inclusive(limit) / space.unit());
                let mut query = if index == Index::Bands {
                    self.points_in_bands(search, &in_units)
                } else {
                    candidates_of_row(search)
                };
                if !self.has_points(space) {
                    query.filter(sql!("ST_DWithin($row, $candidate, $in_units)"; row, candidate, in_units));
                    query.clause("OFFSET 0");
                    return self.measured_pairs(query, search);
                }
                // From a point, the test costs as much as the distance, so the distance is the test.
                if index != Index::Bands {
                    query.filter(sql!("$candidate && ST_Expand($row, $in_units)"; candidate, row, in_units));
                }
                let reach = self.helper("reach", Type::Float);
                query.define(reach, greatest);
                self.no_farther(query, search, reach)
            }
            _ => {
                let mut query = Query::over(sql!("(SELECT) AS one"));
                query.see(&search.rows, ROW);
                let (reaching, reach) = self.reaching(query, row, greatest);
                self.index_reach(search, &reaching, reach)
            }
        };
        self.by_distance(&pairs, space)
    }

    /// One row's pairs that are no farther than `reach`, a column of at most one row in `reaching`.
    fn index_reach(&mut self, search: &Search, reaching: &Rows, reach: ColumnId) -> Rows {
        let space @ Space { row, candidate, .. } = search.space();
        let (mut query, area) = (beside_row(reaching, search), self.helper("box", Type::Geometry));
        query.filter(sql!("NOT ST_IsEmpty($row)"; row));
        query.add(area, self.search_box(space.metric, row, reach.into()));
        query.keep([reach]);
        let boxed = Rows { order: Vec::new(), ..self.fenced(query, "boxed") };

        let (mut inside, area) = (candidates_of_row(search), sql!("r.$1"; boxed.columns[&area]));
        inside.filter(match space.is_spheroid() {
            true => sql!("($candidate && $area OR $candidate && $1)"; wrapped(&area), candidate, area),
            false => sql!("$candidate && $area"; candidate, area),
        });
        search.equalities.iter().for_each(|condition| inside.filter(self.value(condition)));
        inside.keep(search.candidates.ids());
        let mut query = beside_row(&boxed, search);
        query.join_lateral("JOIN", &self.fenced(inside, "in_box"), CANDIDATE);
        self.no_farther(query, search, reach)
    }
}
