//! What PostGIS's index ranks a row's neighbours by: their geometry, or a copy that has been moved.

use super::super::Lowering;
use super::super::query::{Query, Rows};
use super::{ROW, Search};
use crate::ir::ColumnId;
use crate::types::Type;

/// Degrees of longitude are squeezed no further, so that distortion stays finite near the poles.
const LEAST_SQUEEZE: f64 = 0.1;

/// With more candidates a row than this, moving them costs more than passing over other classes does.
const CANDIDATES_PER_ROW: u64 = 100;

pub struct Ranking {
    pub geometry: ColumnId,
    /// On the spheroid, SQL for the factor by which longitudes were scaled to flatten them.
    pub squeeze: Option<String>,
    pub tiles: Option<Tiles>,
}

/// Each value of the search's equalities has a tile of the plane, far from all others.
pub struct Tiles {
    /// Finds the tile of the row, as `t`: all that follows `FROM`.
    of_row: String,
    /// SQL for the most that moving to a tile can change a distance, by rounding.
    pub error: String,
}

impl Ranking {
    /// Whether the index gives true distances.
    pub fn is_exact(&self) -> bool {
        self.squeeze.is_none() && self.tiles.is_none()
    }

    /// SQL for a `geometry` of the row, moved as its candidates were.
    pub fn moved(&self, geometry: &str) -> String {
        let flat = flattened(geometry, self.squeeze.as_deref());
        match &self.tiles {
            Some(tiles) => format!("(SELECT ST_Translate({flat}, t._east, t._north) FROM {})", tiles.of_row),
            None if self.is_exact() => flat,
            None => format!("(SELECT {flat})"),
        }
    }
}

fn flattened(geometry: &str, squeeze: Option<&str>) -> String {
    squeeze.map_or(geometry.to_owned(), |squeeze| format!("ST_Scale({geometry}, {squeeze}, 1)"))
}

impl Lowering<'_> {
    /// Indexes the candidates, and a moved copy of their geometry where that ranks them better.
    pub(super) fn ranking(&mut self, search: &mut Search) -> Ranking {
        let space = search.space();
        let sizes = search.rows.estimate.zip(search.candidates.estimate);
        let is_dwarfed =
            search.candidates.indexed.is_some() && sizes.is_some_and(|(rows, all)| rows < all / 10);
        let is_squeezed = space.is_spheroid() && !is_dwarfed;
        let is_tiled =
            !search.conditions.equal.is_empty() && search.has_candidates_per_row(CANDIDATES_PER_ROW);
        let mut squeeze = space.is_spheroid().then(|| "1".to_owned());
        if !is_squeezed && !is_tiled {
            self.index_candidates(search);
            return Ranking { geometry: space.candidate, squeeze, tiles: None };
        }
        self.store_candidates(search);
        if is_squeezed {
            squeeze = Some(self.squeeze(search));
        }
        let mut query = Query::of(&search.candidates, "r");
        query.keep(search.candidates.ids());
        let mut moved = flattened(&query.sql(space.candidate), squeeze.as_deref());
        let tiles = is_tiled.then(|| {
            let keys = self.tiles(search);
            let table = &keys.from;
            let same = |side: &dyn Fn(&(ColumnId, ColumnId)) -> String| {
                let equal = search.conditions.equal.iter();
                let equal = equal.map(|pair| format!("t.{} = {}", keys.columns[&pair.1], side(pair)));
                equal.collect::<Vec<_>>().join(" AND ")
            };
            query.join_text(format!("JOIN {table} AS t ON {}", same(&|(_, key)| query.sql(*key))));
            moved = format!("ST_Translate({moved}, t._east, t._north)");
            let is_rows = same(&|(key, _)| format!("{ROW}.{}", search.rows.columns[key]));
            let error = format!("(SELECT max(_east + _north) * 1e-15 FROM {table})");
            Tiles { of_row: format!("{table} AS t WHERE {is_rows}"), error }
        });
        let geometry = self.helper("moved", Type::Geometry);
        query.add(geometry, moved);
        search.candidates = self.finish(query, "moved");
        self.copy_candidates(search, &[geometry, space.candidate]);
        Ranking { geometry, squeeze, tiles }
    }

    /// SQL for the true scale of longitude at the candidates' mean latitude.
    fn squeeze(&mut self, search: &Search) -> String {
        let (table, create) = self.new_table("squeeze");
        let latitude = format!("avg(abs(ST_YMin({})))", search.candidates.columns[&search.space().candidate]);
        let factor = format!(
            "SELECT greatest(cos(radians({latitude})), {LEAST_SQUEEZE}) AS factor FROM {} AS r",
            search.candidates.from
        );
        self.execute(
            "Find the true scale of longitude near the candidates",
            format!("{create} AS\n{factor}"),
        );
        format!("(SELECT factor FROM {table})")
    }

    /// A table of each class's keys, and how far `_east` and `_north` its tile lies. Tiles are three times
    /// as wide as all the shapes together, so every shape in a row's own tile is nearer than any other.
    fn tiles(&mut self, search: &Search) -> Rows {
        let (space, keys) = (search.space(), search.conditions.candidate_keys());
        let shapes = [(&search.rows, space.row), (&search.candidates, space.candidate)]
            .map(|(rows, shape)| format!("SELECT {} AS shape FROM {} AS r", rows.columns[&shape], rows.from));
        let width = format!(
            "(SELECT 3 * greatest(ST_XMax(box) - ST_XMin(box), ST_YMax(box) - ST_YMin(box), 1) AS width\n  \
             FROM (SELECT ST_Extent(ST_SetSRID(shape, 0)) AS box FROM ({}) AS shapes) AS whole) AS w",
            shapes.join(" UNION ALL ")
        );
        let mut query = Query::of(&search.candidates, "r");
        query.keep(keys.iter().copied());
        let [number, across, east, north] =
            [("tile", Type::Int), ("across", Type::Int), ("east", Type::Float), ("north", Type::Float)]
                .map(|(name, ty)| self.helper(name, ty));
        query.add(number, "row_number() OVER () - 1");
        query.add(across, "ceil(sqrt(count(*) OVER ()))::bigint");
        let names: Vec<_> = keys.iter().map(|id| query.sql(*id)).collect();
        query.clause(format!("GROUP BY {}", names.join(", ")));
        query.order.clear();
        let mut query = Query::of(&self.finish(query, "classes"), "r");
        query.join_text(format!("CROSS JOIN {width}"));
        query.add(east, format!("{} % {} * w.width", query.sql(number), query.sql(across)));
        query.add(north, format!("{} / {} * w.width", query.sql(number), query.sql(across)));
        query.keep(keys.iter().copied());
        let tiles = self.finish(query, "laid_out");
        let tiles = self.store(tiles, "tiles", "Give each value of the equality a tile of its own");
        self.btree(&tiles, &keys);
        self.analyze(&tiles, keys);
        tiles
    }
}
