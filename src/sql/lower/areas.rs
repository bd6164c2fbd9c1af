//! The boxes within which a scan's rows can matter.

use super::{Lowering, Query, Rows, wrapped};
use crate::crs::CrsKind;
use crate::ir::Metric;
use crate::plan::{Area, Reach};
use crate::sql::tree::{Sql, sql};

/// In any unit, farther than two places can be apart.
const BEYOND_ALL: &str = "1e10";

impl Lowering<'_> {
    /// A query for a column `box`, in the working CRS. Repair never widens a shape's box. `nearest` gives a
    /// distance within which a row has so many candidates, or NULL.
    pub fn boxes(
        &mut self,
        area: Area,
        near: Option<&Rows>,
        nearest: impl FnOnce(&mut Self, Metric, &Sql, u32) -> Sql,
    ) -> Sql {
        let (mut query, shape, distance, metric) = match area {
            Area::Around { shape, distance } => {
                let distance = distance.map_or(sql!("0"), |it| sql!("greatest($1, 0)"; self.value(it)));
                (Query::over(sql!("(SELECT 1) AS one")), self.value(shape), distance, Metric::Units)
            }
            Area::Near { shape, metric, reach, .. } => {
                let row = self.value(&self.read(shape));
                let (distance, metric) = match reach {
                    Reach::Touching => (sql!("0"), Metric::Units),
                    Reach::Within(distance) => (self.number(distance), metric),
                    Reach::Nearest(k) => (nearest(self, metric, &row, k), metric),
                };
                (Query::of(near.expect("the other side is read first"), "b"), row, distance, metric)
            }
        };
        query.filter(sql!("NOT ST_IsEmpty($shape)"; shape));
        self.dialect.forms().fence.inspect(|fence| query.clause(*fence));
        let distance = sql!("least($distance, $BEYOND_ALL) * 1.001 + 1e-5"; distance, BEYOND_ALL);
        let reaching = query.statement([(shape, Some(sql!("shape"))), (distance, Some(sql!("reach")))]);
        let area = self.search_box(metric, "shape", sql!("reach"));
        let boxes = sql!("SELECT $area AS box FROM $1 AS reaching"; reaching.nested(), area);
        if self.crs().is_none_or(|crs| crs.kind != CrsKind::LonLat) {
            return boxes;
        }
        sql!("SELECT unnest(ARRAY[box, $1]) AS box\nFROM $2 AS boxes"; wrapped("box"), boxes.nested())
    }
}
