//! Lets a scan skip what lies outside one box, which holds all of its area.

use crate::ir::ColumnId;
use crate::plan::{Scan, geometry_facts};
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::read;
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    pub(super) fn keep_within_box(
        &mut self,
        scan: &Scan,
        query: &mut Query,
        geom: ColumnId,
        near: Option<&Rows>,
    ) {
        let (Some(area), Some(crs)) = (scan.pushed.area, scan.crs) else { return };
        let boxes = self.boxes(area, near, |_, _, _, _| sql!("NULL")).nested();
        let extent = self.variable(
            "area",
            "Find the box in which rows can matter",
            sql!("SELECT ST_Extent(ST_Extent_Agg(box)) FROM $boxes"; boxes),
        );
        let (x, y) = self.farthest(crs, false);
        let facts = geometry_facts(scan.source).filter(|facts| facts.is_covering_declared);
        if let Some(covering) = facts.and_then(|facts| facts.covering.as_ref()) {
            return query.filter(self.by_stored_boxes(scan, covering, &extent, (x, y)));
        }
        // A value that could be random is computed once, where any other would be pasted into each test.
        let rows = self.finish(std::mem::take(query), "reading");
        let (mut boxed, own) = (Query::all(&rows), self.helper("box", Type::Unknown));
        let once = sql!("CASE WHEN $geom IS NOT NULL THEN $geom WHEN random() > 1 THEN NULL END"; geom);
        boxed.add(
            own,
            sql!("ST_Extent($once)::STRUCT(min_x double, min_y double, max_x double, max_y double)"; once),
        );
        *query = Query::of(&self.finish(boxed, "boxed"), "r");
        query.keep(rows.ids());
        query.filter(sql!("($own.max_x >= ST_XMin($extent) AND $own.min_x <= ST_XMax($extent)\n    \
            AND $own.max_y >= ST_YMin($extent) AND $own.min_y <= ST_YMax($extent)\n    \
            OR $own.min_x < -$x OR $own.max_x > $x OR $own.min_y < -$y OR $own.max_y > $y)"; own, extent, x, y));
    }

    /// A condition that Parquet's statistics can answer for whole groups of rows.
    fn by_stored_boxes(&mut self, scan: &Scan, column: &str, extent: &Sql, (x, y): (f64, f64)) -> Sql {
        let [bounds, shape] = [column, scan.source.geometry_column().unwrap_or_default()]
            .map(|it| Sql::column(Self::SCANNED, &Sql::name(it)));
        let oddities = [
            sql!("xmin < -$x"; x),
            sql!("xmax > $x"; x),
            sql!("ymin < -$y"; y),
            sql!("ymax > $y"; y),
            sql!("xmin IS NULL AND $shape IS NOT NULL"; shape),
        ];
        let none = oddities.map(|odd| sql!("NOT EXISTS (FROM $1 AS $2 WHERE $bounds.$odd)"; read::scan(scan.source).from, Self::SCANNED, bounds, odd));
        let comment = "The rows' own boxes decide, unless one is missing or beyond the edge of the map";
        let are_usable = self.variable("boxed", comment, sql!("SELECT $1"; Sql::join(none, "\n  AND ")));
        // A box of four-byte floats has been rounded, and perhaps inwards.
        let sides = [
            ("xmin", "<=", "XMax", "+"),
            ("xmax", ">=", "XMin", "-"),
            ("ymin", "<=", "YMax", "+"),
            ("ymax", ">=", "YMin", "-"),
        ];
        let sides = sides.map(|(own, test, other, sign)| {
            sql!("$bounds.$own $test cast_to_type($1 $sign abs($1) * 1e-6, $bounds.$own)"; sql!("ST_$other($extent)"; other, extent), bounds, own, test, sign)
        });
        sql!("CASE WHEN $are_usable\n    THEN $1 ELSE true END"; Sql::join(sides, "\n      AND "), are_usable)
    }

    /// The value of a query, as a constant by the time that a later one is planned.
    fn variable(&mut self, label: &str, comment: &str, query: Sql) -> Sql {
        let name = self.fresh(label);
        self.execute(comment, sql!("SET VARIABLE $1 = ($query)"; Sql::name(&name), query));
        sql!("getvariable($1)"; Sql::text(name))
    }
}
