//! What PostGIS's index ranks a row's neighbours by: their geometry, or a copy that has been moved.

use crate::ir::ColumnId;
use crate::plan::{Index, Side};
use crate::sql::lower::matching::Search;
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

/// Degrees of longitude are squeezed no further, so that distortion stays finite near the poles.
const LEAST_SQUEEZE: f64 = 0.1;

pub struct Ranking {
    pub geometry: ColumnId,
    /// On the spheroid, the factor by which longitudes were scaled to flatten them.
    pub squeeze: Option<Sql>,
    pub tiles: Option<Tiles>,
}

/// Each value of the search's equalities has a tile of the plane, far from all others.
pub struct Tiles {
    /// Finds the tile of the row, as `t`: all that follows `FROM`.
    of_row: Sql,
    /// The most that moving to a tile can change a distance, by rounding.
    pub error: Sql,
}

impl Ranking {
    /// Whether the index gives true distances.
    pub fn is_exact(&self) -> bool {
        self.squeeze.is_none() && self.tiles.is_none()
    }

    /// A `geometry` of the row, moved as its candidates were.
    pub fn moved(&self, geometry: Sql) -> Sql {
        let flat = flattened(geometry, &self.squeeze);
        match &self.tiles {
            Some(tiles) => {
                sql!("(SELECT ST_Translate($flat, t._east, t._north) FROM $1)"; tiles.of_row, flat)
            }
            None if self.is_exact() => flat,
            None => sql!("(SELECT $flat)"; flat),
        }
    }
}

fn flattened(geometry: Sql, squeeze: &Option<Sql>) -> Sql {
    if squeeze.is_some() { sql!("ST_Scale($geometry, $squeeze, 1)"; geometry, squeeze) } else { geometry }
}

impl Lowering<'_> {
    /// Indexes the candidates, and a moved copy of their geometry if that is `squeezed` or `tiled`.
    pub(super) fn ranking(
        &mut self,
        search: &mut Search,
        index: Index,
        squeezed: bool,
        tiled: bool,
    ) -> Ranking {
        let (candidate, mut squeeze) =
            (search.space().candidate, search.space().is_spheroid().then(|| sql!("1")));
        if !squeezed && !tiled {
            self.index_candidates(search, index, &[candidate]);
            return Ranking { geometry: candidate, squeeze, tiles: None };
        }
        self.store_candidates(search);
        if squeezed {
            let factor = sql!("greatest(cos(radians(avg(abs(ST_YMin($candidate))))), $LEAST_SQUEEZE)"; candidate, LEAST_SQUEEZE);
            let factor = Query::of(&search.candidates, "r").single(factor, "factor");
            let table =
                self.table_of(factor, "squeeze", "Find the true scale of longitude near the candidates");
            squeeze = Some(sql!("(SELECT factor FROM $table)"; table));
        }
        let (mut query, mut moved) = (Query::all(&search.candidates), flattened(candidate.into(), &squeeze));
        let tiles = tiled.then(|| {
            let Rows { from: table, columns, .. } = self.tiles(search);
            let same = |side: fn(&(ColumnId, ColumnId)) -> ColumnId| {
                Sql::join(
                    search.equal.iter().map(|keys| sql!("t.$1 = $2"; columns[&keys.1], side(keys))),
                    " AND ",
                )
            };
            query.join_sql(sql!("JOIN $table AS t ON $1"; same(|keys| keys.1), table));
            moved = sql!("ST_Translate($moved, t._east, t._north)"; moved);
            let error = sql!("(SELECT max(_east + _north) * 1e-15 FROM $table)"; table);
            Tiles { of_row: sql!("$table AS t WHERE $1"; same(|keys| keys.0), table), error }
        });
        let geometry = self.helper("moved", Type::Geometry);
        query.add(geometry, moved);
        search.candidates = self.finish(query, "moved");
        self.index_candidates(search, index, &[geometry, candidate]);
        Ranking { geometry, squeeze, tiles }
    }

    /// A table of each class's keys, and how far `_east` and `_north` its tile lies. Tiles are three times
    /// as wide as all the shapes together, so every shape in a row's own tile is nearer than any other.
    fn tiles(&mut self, search: &Search) -> Rows {
        let keys = search.candidate_keys();
        let [number, across, east, north] =
            [("tile", Type::Int), ("across", Type::Int), ("east", Type::Float), ("north", Type::Float)]
                .map(|(name, ty)| self.helper(name, ty));
        let mut query = Query::of(&search.candidates, "r");
        query.keep(keys.iter().copied());
        query.add(number, "row_number() OVER () - 1");
        query.add(across, "ceil(sqrt(count(*) OVER ()))::bigint");
        query.clause(sql!("GROUP BY $1"; Sql::list(&keys)));
        query.order.clear();

        let shapes = [Side::Rows, Side::Candidates].map(|side| search.side(side));
        let shapes = shapes
            .map(|(rows, shape)| sql!("SELECT $1 AS shape FROM $2 AS r"; rows.columns[&shape], rows.from));
        let mut query = Query::of(&self.finish(query, "classes"), "r");
        query.join_sql(sql!("CROSS JOIN (SELECT 3 * greatest(ST_XMax(box) - ST_XMin(box), ST_YMax(box) - ST_YMin(box), 1) AS width\n  \
            FROM (SELECT ST_Extent(ST_SetSRID(shape, 0)) AS box FROM ($1) AS shapes) AS whole) AS w"; Sql::join(&shapes, " UNION ALL ")));
        query.add(east, sql!("$number % $across * w.width"; number, across));
        query.add(north, sql!("$number / $across * w.width"; number, across));
        query.keep(keys.iter().copied());
        let tiles = self.finish(query, "laid_out");
        let tiles = self.store(tiles, "tiles", "Give each value of the equality a tile of its own");
        self.btree(&tiles, &keys);
        self.dialect.analyze(self, &tiles, &keys);
        tiles
    }
}
