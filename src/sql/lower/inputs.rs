//! Gives a reader the rows of a scan or of an earlier mapping, in the working CRS.

use std::collections::BTreeMap;

use super::{Key, Lowering, Query, Rows};
use crate::catalog::Location;
use crate::ir::{ColumnId, Input, StepKind};
use crate::plan::{Access, Scan, Stages};
use crate::sql::read;
use crate::sql::tree::{Sql, sql};

/// A relation that is ready for its readers.
#[derive(Clone, Debug)]
pub struct Layer {
    pub rows: Rows,
    pub named: BTreeMap<String, ColumnId>,
    pub geom: Option<ColumnId>,
    pub unseen: Option<ColumnId>,
}

impl<'a> Lowering<'a> {
    pub(super) fn input(&mut self, input: &Input) -> Rows {
        self.input_near(input, None)
    }

    /// The relation's rows under the input's own ids, so that a relation can meet itself. `near` is the other
    /// side of the match that it is read for.
    pub(super) fn input_near(&mut self, input: &Input, near: Option<&Rows>) -> Rows {
        let scan = self.plan.scan_of(input);
        if let Some(at) = scan.filter(|at| !self.scanned.contains_key(at)) {
            let scan = &self.plan.scans[at];
            let layer = self.at(scan.source.span, |this| this.scan(scan, near));
            self.scanned.insert(at, layer);
        }
        let layer = scan.map_or_else(|| &self.results[&input.relation], |at| &self.scanned[&at]).clone();
        let mut rows = Rows { columns: BTreeMap::new(), order: Vec::new(), ..layer.rows.clone() };
        for key in &layer.rows.order {
            let id = self.helper("row", self.ty(key.id).clone());
            rows.columns.insert(id, layer.rows.columns[&key.id].clone());
            rows.order.push(Key { id, ..*key });
        }
        let named = input.columns.iter().map(|(id, name)| (Some(*id), layer.named.get(name).copied()));
        let mut own_and_stored = Vec::new();
        for pair in named.chain([(input.geom, layer.geom), (input.unseen, layer.unseen)]) {
            let (Some(own), Some(stored)) = pair else { continue };
            if self.plan.liveness.used.contains(&own) {
                rows.columns.insert(own, layer.rows.columns[&stored].clone());
                self.geometry_mut(own).is_reprojected |= self.geometry(stored).is_reprojected;
                own_and_stored.push((own, stored));
            }
        }
        if let (None, None, Some(geom), true) =
            (self.crs(), &self.visible_srid, layer.geom, rows.with.is_empty())
        {
            let geom = &layer.rows.columns[&geom];
            self.visible_srid = Some(
                sql!("coalesce((SELECT ST_SRID($geom) FROM $1 AS r WHERE $geom IS NOT NULL LIMIT 1), 0)"; rows.from, geom),
            );
        }
        if scan.is_some() { rows } else { self.result_in_working_crs(rows, input, &own_and_stored) }
    }

    fn result_in_working_crs(&mut self, rows: Rows, input: &Input, columns: &[(ColumnId, ColumnId)]) -> Rows {
        let crss = self.plan.program.crs_of(&input.relation).zip(self.crs());
        let Some((from, to)) = crss.filter(|(from, to)| !from.is_same_as(to)) else { return rows };
        let (mut query, mut is_changed) = (Query::all(&rows), false);
        for &(own, stored) in columns {
            let transform =
                |this: &mut Self, geometry: &Sql| this.transform(geometry, from, to, this.edges_of(stored));
            if let Some(moved) = self.with_each_geometry(own, transform) {
                query.add(own, moved);
                self.geometry_mut(own).is_reprojected = true;
                is_changed = true;
            }
        }
        if !is_changed {
            return rows;
        }
        let rows = self.finish(query, "reprojecting");
        self.store(rows, "reprojected", "Reproject an earlier mapping's rows")
    }

    /// A pipeline's first rows, for which its candidates may have to be read.
    pub(super) fn first_rows(&mut self, stages: &Stages) -> Rows {
        let is_narrowed = self.scan_of(stages.input).is_some_and(Scan::is_near_other_side);
        let near = match stages.stages.first().map(|stage| &stage.step.kind) {
            Some(StepKind::Match(step)) if is_narrowed => Some(self.input(&step.candidates)),
            _ => None,
        };
        self.input_near(stages.input, near.as_ref())
    }

    pub(super) fn scan_of(&self, input: &Input) -> Option<&'a Scan<'a>> {
        self.plan.scan_of(input).map(|at| &self.plan.scans[at])
    }

    /// A query for `n`, the number of the source's rows, where those of its scan would not tell.
    pub(super) fn count_of_all(&self, input: &Input) -> Option<Sql> {
        let source = self
            .scan_of(input)
            .filter(|scan| scan.access == Access::Streamed || !scan.pushed.is_empty())?
            .source;
        Some(match (&source.location, source.rows()) {
            (Location::File(_), Some(count)) => sql!("SELECT $count AS n"; count),
            _ => sql!("SELECT count(*) AS n FROM $1 AS r"; read::scan(source).from),
        })
    }
}
