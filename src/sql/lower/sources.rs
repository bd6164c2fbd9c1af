//! Carries out a scan: reads the rows that it wants, tells them apart, and copies a file's to the server.

use std::collections::BTreeMap;

use super::inputs::Layer;
use super::{Lowering, Query, Rows};
use crate::crs::CrsKind;
use crate::ir::ColumnId;
use crate::plan::{Access, Geometry, Identity, Scan};
use crate::sql::tree::{Node, Sql, sql};
use crate::sql::{Action, FILES, Staging, read};
use crate::types::Type;

/// The type of a row's place in a table.
const ADDRESS: &str = "tid";

impl Lowering<'_> {
    /// The alias of the row that a scan reads.
    pub const SCANNED: &'static str = "_source";

    pub(super) fn scan(&mut self, scan: &Scan, near: Option<&Rows>) -> Layer {
        let server = self.dialect;
        if scan.access == Access::Staged {
            self.dialect = FILES;
        }
        let mut layer = self.load(scan, near);
        if scan.access == Access::Staged {
            if !server.capabilities().has_routines {
                self.ready_to_match(scan, &mut layer);
            }
            self.dialect = server;
            self.stage(scan, &mut layer);
        }
        self.mark(&layer.rows, Some(&scan.source.name));
        layer
    }

    fn load(&mut self, scan: &Scan, near: Option<&Rows>) -> Layer {
        let (source, dialect) = (scan.source, self.dialect);
        let read::Scan { setup, from } = read::scan(source);
        setup
            .into_iter()
            .for_each(|statement| self.execute(format!("Prepare to read {}", source.name), statement));
        let mut query = Query::over(sql!("$from AS $1"; Self::SCANNED, from));
        let column = |name: &str| read::column(source, Self::SCANNED, name, dialect);

        let keys = source.key.iter().map(|name| ("key", source.type_of(name), column(name)));
        let place = match scan.identity {
            Identity::Key | Identity::Values => None,
            Identity::Address => Some(("row", Type::Other(ADDRESS.into()), sql!("$1.ctid"; Self::SCANNED))),
            Identity::Position => Some(("row", Type::Int, read::row_number(source, Self::SCANNED))),
        };
        for (label, ty, value) in keys.chain(place) {
            let id = self.helper(label, ty);
            query.add(id, value);
            query.order.push(id.into());
        }
        let mut named = BTreeMap::new();
        for name in &scan.wanted.names {
            let (id, mut value) =
                (self.new_column(name.trim_start_matches('_'), source.type_of(name)), column(name));
            if let Some(facts) = source.geometry_facts(name) {
                *self.geometry_mut(id) = Geometry::of_column(facts);
                if let Some((from, to)) =
                    facts.crs.as_ref().zip(scan.crs).filter(|(from, to)| !from.is_same_as(to))
                {
                    value = self.transform(&value, from, to, self.edges_of(id));
                }
            }
            query.add(id, value);
            named.insert(name.clone(), id);
        }
        let unseen = scan.wanted.unseen.then(|| self.helper("unseen", Type::Unknown));
        unseen.inspect(|id| query.add(*id, Self::SCANNED));
        let (mut geom, mut srid) = (None, None);
        if let Some(facts) = scan.geometry {
            let id = *geom.insert(self.new_column("geom", Type::Geometry));
            *self.geometry_mut(id) = facts;
            query.add(id, read::geometry(source, Self::SCANNED, dialect));
            if let Some(stated) = read::stated_srid(source, Self::SCANNED, dialect) {
                query.add(*srid.insert(self.helper("srid", Type::Int)), stated);
            }
        }
        self.push_down(scan, &mut query);
        if let Some(geom) = geom.filter(|_| scan.pushed.area.is_some()) {
            dialect.narrow(self, scan, &mut query, geom, near);
        }

        let rows = self.finish(query, "reading");
        let rows = match scan.access {
            Access::InPlace => self.in_place(scan, rows, geom, srid),
            _ => dialect.copy(self, scan, rows, geom, srid),
        };
        geom.inspect(|id| *self.geometry_mut(*id) = scan.arrived());
        Layer { rows, named, geom, unseen }
    }

    fn push_down(&mut self, scan: &Scan, query: &mut Query) {
        let pushed = &scan.pushed;
        for (id, name) in pushed.input.iter().flat_map(|input| &input.columns) {
            if pushed.conditions.iter().any(|condition| condition.columns().contains(id)) {
                query.define(*id, read::column(scan.source, Self::SCANNED, name, self.dialect));
            }
        }
        pushed.conditions.iter().for_each(|condition| query.filter(self.value(condition)));
        query.hazards.filtered = !pushed.conditions.is_empty();
        let Some(count) = pushed.limit else { return };
        // The first that are read are the first, unless a key or an address says otherwise.
        if scan.identity != Identity::Position || !scan.source.key.is_empty() {
            query.selected.clone().into_iter().for_each(|(id, value)| query.define(id, value));
            query.clause(sql!("ORDER BY $1"; self.ordering(&query.order)));
        }
        query.clause(sql!("LIMIT $count"; count));
    }

    /// Whether the column is the address that orders a table with no key.
    pub fn is_address(&self, id: ColumnId) -> bool {
        matches!(self.ty(id), Type::Other(name) if name == ADDRESS)
    }

    fn in_place(&mut self, scan: &Scan, rows: Rows, geom: Option<ColumnId>, srid: Option<ColumnId>) -> Rows {
        let rows = rows.moved_to(rows.statement().nested());
        if let Some((geom, crs)) = geom.zip(scan.source.crs().filter(|crs| crs.kind == CrsKind::LonLat)) {
            let check = self.coordinates_check(scan, rows.row_id(), geom, crs, !scan.arrived().is_in_range);
            self.guard_rows(&rows, check.if_extent_fails(self, scan, &rows, geom));
        }
        srid.inspect(|srid| self.guard_rows(&rows, self.srid_check(scan, rows.row_id(), *srid, &rows)));
        rows
    }

    /// An engine with no routines cannot bring a shape into the form that a match needs, so a file's rows arrive in it.
    fn ready_to_match(&mut self, scan: &Scan, layer: &mut Layer) {
        let Some(geom) = layer.geom else { return };
        let (facts, mut shape) = (self.geometry(geom), Sql::from(geom));
        if self.plan.liveness.matches_by_place && !facts.is_spherical {
            shape = self.tidied(&shape, geom);
        }
        let is_wanted = self.plan.liveness.matches_by_place || facts.is_spherical;
        if let Some(crs) = scan.crs.filter(|_| is_wanted && self.needs_placing(geom)) {
            shape = self.placed(&shape, crs, self.edges_of(geom));
        }
        if shape != geom.into() {
            let mut query = Query::all(&layer.rows);
            query.add(geom, shape);
            let (rows, name) = (self.finish(query, "placed"), &scan.source.name);
            layer.rows = self.store(rows, name, &format!("Make the shapes of {name} fit to match"));
        }
        self.guard_distortion_before_staging(scan.source, &layer.rows, geom);
        self.geometry_mut(geom).is_reprojected = false;
    }

    fn stage(&mut self, scan: &Scan, layer: &mut Layer) {
        let (rows, name) = (&mut layer.rows, &scan.source.name);
        let read: Vec<_> = layer
            .named
            .values()
            .copied()
            .chain(layer.geom)
            .chain(layer.unseen)
            .chain([rows.row_id()])
            .collect();
        rows.columns.retain(|id, _| read.contains(id));
        let declared = Sql::list(rows.columns.iter().map(|(id, name)| sql!("$name $1"; self.ty(*id), name)));
        let (table, create) = self.new_table(&format!("{name}_staged"));
        self.execute(format!("Make room for {name}"), sql!("$create ($declared)"; create, declared));
        let column = |(id, name): (&ColumnId, &Sql)| match name.node() {
            Node::Name(name) => (name.clone(), self.ty(*id).clone()),
            _ => unreachable!("a stored column has a name"),
        };
        let staging = Staging {
            query: FILES.print(&sql!("SELECT $1 FROM $2"; Sql::list(rows.columns.values()), rows.from)),
            table: self.dialect.print(&table),
            columns: rows.columns.iter().map(column).collect(),
            srid: scan.crs.and_then(|crs| crs.srid()).unwrap_or(0),
        };
        self.push(format!("Copy {name} to the server"), Action::Stage(staging));
        rows.from = table;
    }
}
