//! Mends, reprojects, repairs and checks the geometry of a scan.

use super::{Check, Lowering, Query, Rows};
use crate::crs::Crs;
use crate::ir::ColumnId;
use crate::plan::{Access, Scan};
use crate::sql::Tally;
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    /// `srid` is the one that each row states.
    pub fn checked(
        &mut self,
        scan: &Scan,
        mut rows: Rows,
        geom: Option<ColumnId>,
        srid: Option<ColumnId>,
    ) -> Rows {
        let (source, first_key, is_streamed) = (scan.source, rows.row_id(), scan.access == Access::Streamed);
        let mut carried = rows.ids();
        carried.retain(|id| rows.order.iter().all(|key| key.id != *id));
        let Some(geom) = geom else {
            return if is_streamed { rows } else { self.copied(scan, rows, &carried) };
        };
        let (facts, read) = (self.geometry(geom), rows.clone());

        // Where nothing says what the shapes are, this quick test spares ordinary points all the others.
        let is_plain = facts.shape.is_none().then(|| self.helper("plain", Type::Bool));
        if let Some(flag) = is_plain {
            let (x, y) = source.crs().map_or((f64::MAX, f64::MAX), |crs| self.farthest(crs, false));
            let test = sql!("CASE WHEN @is_flat_point($geom) THEN abs(ST_X($geom)) <= $1 AND abs(ST_Y($geom)) <= $2 END";
                Sql::float(x), Sql::float(y), geom);
            rows = self.with_column(&rows, flag, test, "judged");
        }
        let unless_plain = |test: Sql| {
            is_plain.map_or(test.clone(), |it| sql!("CASE WHEN $it THEN false ELSE $test END"; it, test))
        };
        let mut repairs = Vec::new();
        if source.geometry_column().is_some() {
            let mended = self.mended(geom, facts.shape);
            let mended = self.labelled_as(&mended, geom);
            let is_broken = unless_plain(self.is_broken(geom, facts.shape));
            repairs.push(self.replace_where(&mut rows, geom, is_broken, mended));
        }
        let is_lost = scan.reprojection().map(|to| self.reproject(scan, &mut rows, geom, to));
        // Whether great circles cross cannot be told in the plane.
        if !repairs.is_empty() && facts.may_be_polygons() && (!facts.is_spherical || is_lost.is_some()) {
            let is_invalid = sql!("CASE WHEN ST_Dimension($geom) = 2 THEN NOT ST_IsValid($geom) END"; geom);
            let valid = self.made_valid(geom);
            repairs.push(self.replace_where(&mut rows, geom, unless_plain(is_invalid), valid));
        }

        let coordinates = source.crs().map(|crs| self.coordinates_check(scan, first_key, geom, crs, true));
        let coordinates = coordinates
            .map(|it| Check { fails: is_lost.map_or(unless_plain(it.fails.clone()), Sql::from), ..it });
        let (tally, was_repaired) =
            (Tally::Repaired { source: source.name.clone() }, Sql::join(&repairs, " OR "));
        if is_streamed {
            let srids = srid.map(|srid| self.srid_check(scan, first_key, srid, &read));
            let counted =
                (self.options.tally && !repairs.is_empty()).then(|| self.counter(tally, was_repaired));
            let cases = coordinates.into_iter().chain(srids).map(Check::in_passing).chain(counted);
            let checked = sql!("CASE $1\n    ELSE $geom END"; Sql::join(cases, "\n    "), geom);
            let has_cases =
                source.crs().is_some() || srid.is_some() || self.options.tally && !repairs.is_empty();
            return if has_cases { self.with_column(&rows, geom, checked, "checked") } else { rows };
        }
        carried.extend(repairs.iter().copied().chain(is_lost).chain([first_key]));
        carried.extend(is_plain.filter(|_| coordinates.is_some() && is_lost.is_none()));
        let rows = self.copied(scan, rows, &carried);
        if let Some(check) = coordinates {
            self.guard_rows(
                &rows,
                if is_lost.is_some() { check } else { check.if_extent_fails(self, scan, &rows, geom) },
            );
        }
        if !repairs.is_empty() {
            let mut query = Query::of(&rows, "r");
            query.filter(was_repaired);
            self.tally(tally, &query.single(sql!("count(*)"), "n"));
        }
        srid.inspect(|srid| self.guard_rows(&rows, self.srid_check(scan, first_key, *srid, &rows)));
        rows
    }

    fn copied(&mut self, scan: &Scan, rows: Rows, carried: &crate::plan::liveness::Live) -> Rows {
        let rows = self.numbered(rows, carried);
        self.store(rows, &scan.source.name, &format!("Read {}", scan.source.name))
    }

    /// A branch of a `CASE` that is never taken, and counts the passing rows for which `condition` holds.
    fn counter(&mut self, tally: Tally, condition: Sql) -> Sql {
        let name = self.fresh("repairs");
        self.execute("", sql!("CREATE TEMP SEQUENCE $1"; Sql::name(&name)));
        let next = sql!("nextval($1)"; Sql::text(name));
        self.late_tallies.push((tally, sql!("SELECT $next - 1 AS n"; next)));
        sql!("WHEN CASE WHEN $condition THEN $next = 0 END THEN NULL"; condition, next)
    }

    fn with_column(&mut self, rows: &Rows, id: ColumnId, value: Sql, label: &str) -> Rows {
        let mut query = Query::all(rows);
        query.add(id, value);
        self.fenced(query, label)
    }

    /// Gives `geom` the `value` where `condition` holds, and returns a column that says where.
    fn replace_where(&mut self, rows: &mut Rows, geom: ColumnId, condition: Sql, value: Sql) -> ColumnId {
        let flag = self.helper("repaired", Type::Bool);
        let judged = self.with_column(rows, flag, condition, "judged");
        *rows = self.with_column(
            &judged,
            geom,
            sql!("CASE WHEN $flag THEN $value ELSE $geom END"; flag, value, geom),
            "repaired",
        );
        flag
    }

    /// Reprojects the geometry, except where its coordinates are impossible. Returns a column that says where.
    fn reproject(&mut self, scan: &Scan, rows: &mut Rows, geom: ColumnId, to: &Crs) -> ColumnId {
        let (possible, moved) = match scan.source.crs() {
            Some(from) => {
                (self.is_possible(geom, from, true), self.transform(geom, from, to, self.edges_of(geom)))
            }
            None => (
                sql!("true"),
                self.dialect.routines().project_as_recorded(self, scan.source, &geom.into(), to),
            ),
        };
        let (flag, arrived) = (self.helper("impossible", Type::Bool), self.helper("arrived", Type::Geometry));
        let mut query = Query::all(rows);
        query.add(flag, sql!("NOT $possible"; possible));
        query.add(arrived, sql!("CASE WHEN $possible THEN $moved END"; possible, moved));

        // One engine answers with infinities where another fails.
        let mut query = Query::of(&self.fenced(query, "reprojected"), "r");
        let is_lost = sql!("$flag OR NOT $1"; self.is_possible(arrived, to, true), flag);
        query.add(geom, sql!("CASE WHEN $is_lost THEN $geom ELSE $arrived END"; is_lost, geom, arrived));
        query.add(flag, is_lost);
        query.keep(rows.ids());
        *rows = self.finish(query, "checked");
        flag
    }
}
