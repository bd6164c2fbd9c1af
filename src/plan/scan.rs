//! How each source is read: what tells its rows apart, and whether they are stored.

use super::liveness::Wanted;
use super::{Area, Geometry, Planner, Pushdown, Tables, geometry_facts};
use crate::catalog::{Description, Location, Reader};
use crate::crs::{Crs, CrsKind};
use crate::ir::*;
use crate::types::Type;

pub struct Scan<'a> {
    pub source: &'a Source,
    pub wanted: Wanted,
    /// The CRS that its geometry is read into.
    pub crs: Option<&'a Crs>,
    pub identity: Identity,
    pub access: Access,
    pub pushed: Pushdown<'a>,
    /// Of its `geom` as that is stored, if it is read.
    pub geometry: Option<Geometry>,
    /// Whether it is read in place, or would be if its shapes were known to be sound.
    pub may_stay: bool,
}

/// What tells the rows apart, and orders those with the same `key=`.
#[derive(Clone, Copy, PartialEq)]
pub enum Identity {
    /// The key is unique.
    Key,
    Address,
    /// Their place in the order of reading.
    Position,
    /// All of their values, where they come in no order.
    Values,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// A table as it stands, so that its index serves.
    InPlace,
    /// Checked and repaired as the rows pass to their one reader.
    Streamed,
    /// Checked, repaired and stored.
    Copied,
    /// The same, by the engine that reads files, and then sent to the server.
    Staged,
}

/// Rows as a strategy sees them.
#[derive(Clone, Copy, Default)]
pub struct Extent<'a> {
    /// A guess, which is seldom too low.
    pub rows: Option<u64>,
    /// They lie in a table whose own index serves their geometry.
    pub is_indexed: bool,
    /// They come straight from a scan that is streamed.
    pub is_streamed: bool,
    /// Their reader, if its scan gives only those near their candidates, which are therefore read first.
    pub narrowed: Option<&'a Input>,
}

impl Scan<'_> {
    /// The CRS that its geometry must be brought into, if that may be in another.
    pub fn reprojection(&self) -> Option<&Crs> {
        let own = self.source.crs();
        self.crs.filter(|to| self.geometry.is_some() && own.is_none_or(|own| !own.is_same_as(to)))
    }

    pub fn is_near_other_side(&self) -> bool {
        matches!(self.pushed.area, Some(Area::Near { .. }))
    }

    pub fn is_indexed(&self) -> bool {
        self.access == Access::InPlace
            && geometry_facts(self.source).is_some_and(|it| it.indexed && !it.geography)
    }

    /// Of its `geom` as its readers get it.
    pub fn arrived(&self) -> Geometry {
        let is_in_range = self.is_indexed() && self.crs.is_some_and(|crs| crs.kind == CrsKind::LonLat);
        Geometry { is_in_range, ..self.geometry.unwrap_or_default() }.moved(self.source.crs(), self.crs)
    }

    pub(super) fn has_spatial_reader(&self) -> bool {
        let is_plain = |reader: &Reader| match reader {
            Reader::Delimited(layout) => !layout.is_xyz,
            Reader::Json(layout) => !layout.features,
            Reader::Parquet { .. } => true,
            Reader::Gdal(_) | Reader::Duckdb(_) => false,
        };
        // A database may have views, indexes and defaults that need it.
        let file = self.source.description.as_ref().and_then(|it| it.file.as_ref());
        !file.is_some_and(|file| file.parts.iter().all(|part| is_plain(&part.reader)))
    }
}

impl<'a> Planner<'a> {
    /// Plans a reading of `input`. It `passes` if its rows go on to a stage that reads them once.
    pub(super) fn read(&mut self, input: &'a Input, pushed: Pushdown<'a>, passes: bool) -> Extent<'a> {
        let Relation::Source(index) = input.relation else { return self.read_result(input) };
        let (source, scans) = (&self.plan.program.sources[index], &self.plan.scans);
        let at = self.whole_scan(source).filter(|_| pushed.is_empty()).unwrap_or(scans.len());
        if at == scans.len() {
            let scan = self.scan(source, &input.relation, pushed, passes);
            self.plan.scans.push(scan);
        }
        self.plan.scan_of.push((input, at));

        let scan = &self.plan.scans[at];
        let named = input.columns.iter().filter_map(|(id, name)| {
            let facts = source.geometry_facts(name)?;
            Some((*id, Geometry::of_column(facts).moved(facts.crs.as_ref(), scan.crs)))
        });
        for (id, mut geometry) in named.chain(input.geom.map(|id| (id, scan.arrived()))) {
            // An engine that could neither follow an edge nor find a scale gets rows that need neither.
            if !self.plan.settings.can.has_routines {
                geometry =
                    Geometry { is_spherical: false, is_reprojected: false, is_in_range: true, ..geometry };
            }
            self.plan.geometry.insert(id, geometry);
        }
        Extent {
            rows: scan.pushed.rows_of(source.rows()),
            is_indexed: scan.is_indexed(),
            is_streamed: scan.access == Access::Streamed,
            narrowed: scan.is_near_other_side().then_some(input),
        }
    }

    /// A scan of all the source's rows that a further reader can share.
    pub(super) fn whole_scan(&self, source: &Source) -> Option<usize> {
        let crs = self.crs.or(source.crs()).map(|crs| &crs.definition);
        (self.stale_scans.unwrap_or(0)..self.plan.scans.len()).find(|&at| {
            let scan = &self.plan.scans[at];
            std::ptr::eq(scan.source, source)
                && scan.pushed.is_empty()
                && scan.crs.map(|it| &it.definition) == crs
        })
    }

    pub(super) fn is_staged(&self, source: &Source) -> bool {
        matches!(source.location, Location::File(_)) && !self.plan.settings.can.reads_files
    }

    fn scan(&self, source: &'a Source, relation: &Relation, pushed: Pushdown<'a>, passes: bool) -> Scan<'a> {
        let (can, wanted) = (self.plan.settings.can, self.plan.liveness.relations[relation].clone());
        let mut survey = self.statistics.get(&source.name).copied().unwrap_or_default();
        survey.shape = survey.shape.filter(|_| self.stale_scans.is_none());
        let is_file = matches!(source.location, Location::File(_));
        let identity = match (can.tables, &source.description) {
            _ if is_file => Identity::Position,
            (Tables::Addressed, Some(table)) if is_unique_key(source, table) => Identity::Key,
            (Tables::Addressed, Some(table)) if table.is_plain_table => Identity::Address,
            (Tables::Unordered, _) => Identity::Values,
            _ => Identity::Position,
        };
        let geometry =
            (wanted.geom && source.geometry.is_some()).then(|| Geometry::of_source(source, survey));
        // The summary counts a source's rows, which must not take a second reading.
        let is_counted =
            source.description.as_ref().is_some_and(|it| it.rows.is_some() && is_file || it.is_plain_table);
        let streams = can.reads_files && passes && is_counted && (wanted.readers == 1 || !pushed.is_empty());
        let (crs, access) = (self.crs.or(source.crs()), Access::Copied);
        let mut scan = Scan { source, wanted, crs, identity, access, pushed, geometry, may_stay: false };
        scan.may_stay = matches!(identity, Identity::Key | Identity::Address)
            && scan.pushed.is_empty()
            && scan.reprojection().is_none();
        if scan.may_stay && geometry.is_none_or(|it| !it.may_be_polygons() && !survey.must_be_copied) {
            scan.access = Access::InPlace;
        } else if self.is_staged(source) {
            scan.access = Access::Staged;
        } else if streams && !self.plan.settings.times_stages {
            scan.access = Access::Streamed;
        }
        scan
    }

    fn read_result(&mut self, input: &Input) -> Extent<'a> {
        let (output, rows) = self.results[&input.relation];
        let from = self.plan.program.crs_of(&input.relation);
        for (name, stored) in output.named() {
            let is_geom = name.eq_ignore_ascii_case("geom");
            let own = input.columns.iter().find(|(_, own)| own == name).map(|(id, _)| *id);
            for id in own.into_iter().chain(input.geom.filter(|_| is_geom)) {
                self.plan.geometry.insert(id, self.plan.geometry(stored).moved(from, self.crs));
            }
        }
        Extent { rows, ..Extent::default() }
    }
}

/// Whether the table's own constraint tells its rows apart by the source's key, as that is read.
fn is_unique_key(source: &Source, table: &Description) -> bool {
    let is_exact = |name: &String| {
        let stored = table.columns.iter().find(|column| column.name == *name);
        stored.is_some_and(|stored| stored.ty != Type::Float && stored.ty == source.type_of(name))
    };
    !source.key.is_empty()
        && table.primary_key == source.key
        && !table.has_children
        && source.key.iter().all(is_exact)
}
