//! Stops a run whose sources are not where their CRS says.

use super::{Lowering, Query, Rows, form};
use crate::crs::{Crs, CrsKind, WEB_MERCATOR_ALIASES};
use crate::ir::{ColumnId, Source};
use crate::plan::{Identity, Scan};
use crate::sql::read;
use crate::sql::tree::{Sql, Term, sql};

/// No projection puts a place on Earth this many metres from its origin.
const FARTHEST_METRES: f64 = 1e8;

/// A test of each row.
pub struct Check {
    pub comment: String,
    /// What names a row, and decides which of several is named.
    pub key: ColumnId,
    pub fails: Sql,
    /// What follows a line break in it is shown as help.
    pub problem: Sql,
}

impl Check {
    /// A branch of the `CASE` that gives a row's geometry.
    pub(super) fn in_passing(self) -> Sql {
        sql!("WHEN $1 THEN @fail($2)::geometry"; self.fails, self.problem)
    }

    /// The rows are tested one by one only if their extent, which is quick to find, is impossible.
    pub(super) fn if_extent_fails(
        self,
        lowering: &Lowering,
        scan: &Scan,
        rows: &Rows,
        geom: ColumnId,
    ) -> Self {
        let Some(crs) = scan.source.crs() else { return self };
        let extent = sql!("SELECT $1::geometry AS box FROM $2 AS r"; form!(lowering, extent, rows.columns[&geom]), rows.from);
        let is_possible = lowering.is_possible("box", crs, !scan.arrived().is_in_range);
        let fails = sql!("CASE WHEN (SELECT NOT $is_possible\n  FROM ($extent) AS whole)\n  THEN $1 END"; self.fails, is_possible, extent);
        Self { fails, ..self }
    }
}

/// How each message about one of the source's rows starts.
pub fn problem_in(source: &Source) -> String {
    format!("in `{}`, ", source.name)
}

impl Lowering<'_> {
    /// Stops the run at the first row that fails.
    pub fn guard_rows(&mut self, rows: &Rows, check: Check) {
        let mut query = Query::of(rows, "r");
        query.filter(check.fails);
        query.clause(sql!("ORDER BY $1 LIMIT 1"; self.ordering(&[check.key.into()])));
        self.guard(check.comment, &query.single(check.problem, "problem"));
    }

    /// How far from the origin a place can be, along each axis. Longitudes that `may_wrap` run on to ±360.
    pub fn farthest(&self, crs: &Crs, may_wrap: bool) -> (f64, f64) {
        match crs.kind {
            // Rounding leaves whole-world data a hair outside.
            CrsKind::LonLat if may_wrap || self.plan.liveness.is_planar() => (360.000001, 90.000001),
            CrsKind::LonLat => (180.000001, 90.000001),
            CrsKind::Projected { metres_per_unit } => [(FARTHEST_METRES / metres_per_unit).round(); 2].into(),
            CrsKind::Distorted => (FARTHEST_METRES, FARTHEST_METRES * 10.0),
        }
    }

    /// True for empty geometry, and NULL for NULL.
    pub fn is_possible(&self, shape: impl Term, crs: &Crs, may_wrap: bool) -> Sql {
        let (x, y) = self.farthest(crs, may_wrap);
        sql!("(ST_IsEmpty($shape) OR greatest(-ST_XMin($shape), ST_XMax($shape)) <= $x \
            AND greatest(-ST_YMin($shape), ST_YMax($shape)) <= $y)"; shape, x, y)
    }

    pub fn coordinates_check(
        &self,
        scan: &Scan,
        key: ColumnId,
        geom: ColumnId,
        crs: &Crs,
        may_wrap: bool,
    ) -> Check {
        let geom = &form!(self, native_geometry, geom);
        let [x, y] = ["X", "Y"].map(|axis| {
            sql!("CASE WHEN -ST_${axis}Min($geom) > ST_${axis}Max($geom) THEN ST_${axis}Min($geom) ELSE ST_${axis}Max($geom) END"; axis, geom)
        });
        let name = crs.epsg.map_or("its CRS".to_owned(), |code| format!("EPSG:{code}"));
        let cause = |cause: &str| Sql::text(format!("), which is impossible in {name}: {cause}"));
        let is_possible = self.is_possible(geom, crs, may_wrap);
        let beyond = match self.can().has_routines {
            true => {
                "this script was made for longitudes between -180 and 180: compile it again with --db".into()
            }
            false => format!(
                "on {} a table's longitudes must lie between -180 and 180",
                self.dialect.engine().title()
            ),
        };
        let cause = match crs.kind {
            CrsKind::LonLat => sql!(
                "CASE\n    WHEN $is_possible THEN '), where the working CRS does not reach: choose one that covers all the data'\n    \
                 WHEN abs($x) <= 90 AND abs($y) <= 180 THEN $1\n    WHEN abs($x) <= 360 AND abs($y) <= 90 THEN $2\n    ELSE $3 END";
                cause("longitude and latitude are probably swapped"), Sql::text(format!("), and {beyond}")),
                cause("these look like projected coordinates, so `crs=` is probably wrong"), is_possible, x, y),
            _ => cause("`crs=` is probably wrong, or the working CRS does not reach that far"),
        };
        let problem = self.problem_in_row(scan, key, &[sql!("' lies at ('"), x, sql!("', '"), y, cause]);
        let comment = format!("Stop if {} has impossible coordinates", scan.source.name);
        Check { comment, key, fails: sql!("NOT $is_possible"; is_possible), problem }
    }

    /// Each of `rows` must state the source's SRID in `stated`, or none. Where that is not known, they must agree.
    pub(super) fn srid_check(&self, scan: &Scan, key: ColumnId, stated: ColumnId, rows: &Rows) -> Check {
        let known = read::expected_srid(scan.source);
        let first = || sql!("(SELECT min(nullif($1, 0)) FROM $2 AS r)"; rows.columns[&stated], rows.from);
        let expected = known.map_or_else(first, Sql::from);
        let aliases = WEB_MERCATOR_ALIASES.iter().filter(|_| known == Some(3857)).map(Sql::from);
        let fails =
            sql!("$stated NOT IN (0, $1)"; Sql::list([expected.clone()].into_iter().chain(aliases)), stated);
        let help = Sql::text("\nmake a source for each CRS, or bring every row to one with ST_Transform");
        let pieces =
            [sql!("' has the SRID '"), stated.into(), sql!("', but the source has '"), expected, help];
        Check {
            comment: format!("Stop if {} mixes CRSs", scan.source.name),
            key,
            fails,
            problem: self.problem_in_row(scan, key, &pieces),
        }
    }

    /// A message that names the row by its first `key`, and goes on with `pieces`.
    pub fn problem_in_row(&self, scan: &Scan, key: ColumnId, pieces: &[Sql]) -> Sql {
        let is_filtered = scan.pushed.area.is_some() || !scan.pushed.conditions.is_empty();
        let (row, value) = match scan.source.key.first() {
            Some(name) => (format!("the row with {name} = "), Some(key.into())),
            // Rows that were left out have not been counted.
            None if is_filtered && scan.identity != Identity::Address => ("a row".into(), None),
            None => ("row ".into(), Some(key.into())),
        };
        let start = Sql::text(problem_in(scan.source) + &row);
        self.dialect
            .message(&[start].into_iter().chain(value).chain(pieces.iter().cloned()).collect::<Vec<_>>())
    }

    /// Where the mapping's CRS is not visible, stops the script unless its sources share one in metres.
    pub(super) fn guard_assumed_metres(&mut self) {
        let sources = self.plan.liveness.assumed_metres.get(&self.mapping_index);
        let Some((sources, forms)) = sources.zip(self.dialect.recorded_crs()) else { return };
        let recorded = sources.iter().map(|index| &self.plan.program.sources[*index]);
        let recorded = recorded
            .map(|it| sql!("SELECT $1 AS name, $2 AS crs"; Sql::text(&it.name), self.recorded_crs(it)));
        let query = sql!(
            "WITH recorded AS $1\n\
             SELECT concat('This script measures metres in the plane, in one CRS, but the CRS of ', s.name, ' is ',\n  \
             coalesce(nullif(s.crs, '0'), 'not recorded'), '. Compile with --db, or add crs= to the source.') AS problem\n\
             FROM recorded AS s\nLEFT JOIN $2\n\
             WHERE s.crs <> 'empty' AND (($3) IS NOT TRUE\n  OR s.crs <> (SELECT min(crs) FROM recorded))\n  OR s.crs IS NULL";
            Sql::join(recorded, "\nUNION ALL\n").nested(), forms.catalog, forms.is_in_ground_metres);
        self.guard("Stop unless the sources share one CRS, in metres", &query);
    }

    /// The CRS that a source's data records, as text; `empty` if it has no geometry at all.
    pub fn recorded_crs(&self, source: &Source) -> Sql {
        match (self.dialect.recorded_crs(), source.crs(), source.geometry_column().map(Sql::name)) {
            (Some(forms), Some(crs), _) => Sql::text((forms.of_crs)(crs)),
            (Some(forms), None, Some(column)) => {
                let first = sql!("SELECT $1 AS crs FROM $2 AS t WHERE $column IS NOT NULL LIMIT 1";
                    Sql::from(forms.of_geometry).fill(std::slice::from_ref(&column)), read::scan(source).from, column);
                sql!("(SELECT CASE WHEN count(*) = 0 THEN 'empty' ELSE min(crs) END FROM ($first) AS t)"; first)
            }
            _ => sql!("NULL::text"),
        }
    }
}
