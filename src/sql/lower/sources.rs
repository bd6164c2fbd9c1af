//! Reads a source: numbers its rows, checks and reprojects its coordinates, repairs its polygons,
//! and copies a file to the server.

use super::Lowering;
use super::guards::recorded_crs;
use super::inputs::Layer;
use super::liveness::Wanted;
use super::query::{Query, Rows, nested};
use crate::catalog::{Description, GeometryFacts, Location, Shape};
use crate::crs::{Crs, CrsKind};
use crate::ir::{ColumnId, GeometryColumns, Source};
use crate::sql::{Action, Staging, Tally, quote, read};
use crate::types::{Engine, Type};

const ALIAS: &str = "_source";

/// The type of a row's place in a PostgreSQL table.
const ADDRESS: &str = "tid";

impl Lowering<'_> {
    pub fn source(&mut self, source: &Source, wanted: &Wanted) -> Layer {
        let is_staged = matches!(source.location, Location::File(_)) && self.engine != Engine::Duckdb;
        if !is_staged {
            return self.load(source, wanted, may_be_invalid(source));
        }
        let server = std::mem::replace(&mut self.engine, Engine::Duckdb);
        let mut layer = self.load(source, wanted, may_be_invalid(source));
        if server == Engine::Trino {
            layer.rows = self.ready_to_match(&layer, &source.name);
            self.guard_distortion_before_staging(source, &layer);
            // Trino has no routines to follow an edge or to find a scale with.
            self.spherical.clear();
            self.reprojected.clear();
        }
        self.engine = server;
        self.stage(source, layer)
    }

    /// A PostGIS table as it stands, if only its polygons' repair would have it copied.
    pub fn unrepaired(&mut self, source: &Source, wanted: &Wanted) -> Option<Layer> {
        let is_table = matches!(source.location, Location::Table(_))
            && source.description.as_ref().is_some_and(|table| table.is_plain_table);
        let is_possible = self.engine == Engine::Postgis
            && is_table
            && !self.options.unsound_sources.contains(&source.name)
            && self.reprojection(source).is_none();
        (is_possible && may_be_invalid(source)).then(|| self.load(source, wanted, false))
    }

    fn load(&mut self, source: &Source, wanted: &Wanted, repairs: bool) -> Layer {
        let scan = read::scan(source);
        for statement in scan.setup {
            self.execute(format!("Prepare to read {}", source.name), statement);
        }
        let mut query = Query::over(format!("{} AS {ALIAS}", scan.from));
        query.estimate = source.description.as_ref().and_then(|description| description.rows);
        let own_crs = source.crs();
        let mut layer = Layer { crs: self.mapping.crs.as_ref().or(own_crs).cloned(), ..Layer::default() };

        let is_addressed = self.order_by_key(source, &mut query);
        for name in &wanted.names {
            let id = self.new_column(name.trim_start_matches('_'), type_of(source, name));
            let mut sql = read::column(source, ALIAS, name, self.engine);
            if facts(source, name).is_some_and(is_spherical) {
                self.spherical.insert(id);
            }
            let own = facts(source, name).and_then(|facts| facts.crs.as_ref());
            if let Some((from, to)) = own.zip(layer.crs.as_ref()).filter(|(from, to)| !from.is_same_as(to)) {
                sql = self.transform(&sql, from, to, self.edges_of(id));
                self.note_reprojection(id, from, to);
            }
            query.add(id, sql);
            layer.named.insert(name.clone(), id);
        }
        if wanted.unseen {
            let id = self.helper("unseen", Type::Unknown);
            query.add(id, ALIAS);
            layer.unseen = Some(id);
        }
        let mut srid = None;
        if wanted.geom && source.geometry.is_some() {
            let id = self.new_column("geom", Type::Geometry);
            query.add(id, read::geometry(source, ALIAS, self.engine));
            layer.geom = Some(id);
            if let Some(shape) = shape_of(source) {
                self.shapes.insert(id, shape);
            }
            if self.options.detailed_sources.contains(&source.name) {
                self.detailed.insert(id);
            }
            if geometry_facts(source).is_some_and(is_spherical) && own_crs.is_some_and(|crs| crs.is_angular) {
                self.spherical.insert(id);
            }
            if let Some(sql) = read::stated_srid(source, ALIAS, self.engine) {
                let id = *srid.insert(self.helper("srid", Type::Int));
                query.add(id, sql);
            }
        }

        let rows = self.finish(query, "reading");
        let keys = rows.order[..1].to_vec();
        let is_changed = layer.geom.is_some()
            && (self.reprojection(source).is_some()
                || repairs
                || self.options.unsound_sources.contains(&source.name));
        layer.rows = if self.engine == Engine::Trino {
            self.copy_on_cluster(source, rows, layer.geom)
        } else if is_addressed && !is_changed {
            self.in_place(source, rows, layer.geom)
        } else {
            self.copy(source, rows, layer.geom)
        };
        if let Some(stated) = srid {
            let mut query = Query::of(&layer.rows, "r");
            query.order = keys;
            let first = format!(
                "(SELECT min(nullif({}, 0)) FROM {} AS r)",
                layer.rows.columns[&stated], layer.rows.from
            );
            self.guard_srids(
                source,
                query,
                stated,
                &read::expected_srid(source).map_or(first, |srid| srid.to_string()),
            );
        }
        layer
    }

    /// Orders the rows by key, then as read. Says whether a row keeps its place in that order from one
    /// scan to the next, so that the table can be read where it is.
    fn order_by_key(&mut self, source: &Source, query: &mut Query) -> bool {
        for name in &source.key {
            let id = self.helper("key", type_of(source, name));
            query.add(id, read::column(source, ALIAS, name, self.engine));
            query.order.push(id.into());
        }
        let table = source.description.as_ref().filter(|_| self.engine == Engine::Postgis);
        if table.is_some_and(|table| is_unique_key(source, table)) {
            return true;
        }
        let has_address = table.is_some_and(|table| table.is_plain_table);
        let (ty, sql) = match has_address {
            true => (Type::Other(ADDRESS.into()), format!("{ALIAS}.ctid")),
            false => (Type::Int, read::row_number(source, ALIAS)),
        };
        let id = self.helper("row", ty);
        query.add(id, sql);
        query.order.push(id.into());
        has_address
    }

    /// Whether the column is the address that orders a table with no key.
    pub fn is_address(&self, id: ColumnId) -> bool {
        matches!(self.ty(id), Type::Other(name) if name == ADDRESS)
    }

    /// A server's table as it stands, so that its index serves.
    fn in_place(&mut self, source: &Source, rows: Rows, geom: Option<ColumnId>) -> Rows {
        let is_indexed = is_indexed(source);
        let indexed = geom.filter(|_| is_indexed);
        let rows = Rows { from: nested(&rows.statement()), with: Vec::new(), indexed, ..rows };
        let crs = source.crs();
        if let Some((geom, crs)) = geom.zip(crs.filter(|crs| crs.kind == CrsKind::LonLat)) {
            if is_indexed {
                self.in_range.insert(geom);
            }
            let query = self.impossible_rows(&rows, geom, crs);
            self.guard_coordinates(source, query, geom, crs);
        }
        rows
    }

    pub fn copy(&mut self, source: &Source, mut rows: Rows, geom: Option<ColumnId>) -> Rows {
        let crs = source.crs();
        let mut carried = rows.ids();
        carried.retain(|id| rows.order.iter().all(|key| key.id != *id));
        let keys = rows.order.clone();
        let (mut unplaced, mut repaired) = (None, None);
        if let Some(geom) = geom {
            carried.insert(keys[0].id);
            if let Some(GeometryColumns::One(_)) = source.geometry.as_ref().map(|geometry| &geometry.from) {
                let flag = *repaired.insert(self.helper("repaired", Type::Bool));
                rows = self.mend(&rows, geom, flag);
                carried.insert(flag);
            }
            if let Some(to) = self.reprojection(source).cloned() {
                let flag = *unplaced.insert(self.helper("impossible", Type::Bool));
                rows = self.reproject(source, &rows, geom, &to, flag);
                carried.insert(flag);
            }
            // Whether great circles cross cannot be told in the plane.
            if let Some(flag) = repaired.filter(|_| may_be_invalid(source) && !self.spherical.contains(&geom))
            {
                rows = self.repair(&rows, geom, flag);
            }
        }
        let rows = self.numbered(rows, &carried);
        let rows = self.store(rows, &source.name, &format!("Read {}", source.name));
        if let Some((geom, crs)) = geom.zip(crs) {
            let mut query = match unplaced {
                None => self.impossible_rows(&rows, geom, crs),
                Some(flag) => {
                    let mut query = Query::of(&rows, "r");
                    query.filter(query.sql(flag));
                    query
                }
            };
            query.order = keys[..1].to_vec();
            self.guard_coordinates(source, query, geom, crs);
        }
        if let Some(flag) = repaired {
            let count = format!("SELECT count(*) AS n FROM {} WHERE {}", rows.from, rows.columns[&flag]);
            self.tally(Tally::Repaired { source: source.name.clone() }, count);
        }
        rows
    }

    /// The CRS that the source's geometry must be brought into, if it may be in another.
    fn reprojection(&self, source: &Source) -> Option<&Crs> {
        let own = source.geometry.as_ref()?.crs.as_ref();
        self.mapping.crs.as_ref().filter(|working| own.is_none_or(|own| !own.is_same_as(working)))
    }

    /// Reprojects the geometry, except where its coordinates are impossible: those rows get `flag`.
    fn reproject(&mut self, source: &Source, rows: &Rows, geom: ColumnId, to: &Crs, flag: ColumnId) -> Rows {
        let mut query = Query::of(rows, "r");
        let raw = query.sql(geom);
        let own = source.crs();
        let possible = own.map_or("true".to_owned(), |crs| self.is_possible(&raw, crs, true));
        query.add(flag, format!("NOT {possible}"));
        let moved = match (own, self.engine) {
            (Some(from), _) => {
                let moved = self.transform(&raw, from, to, self.edges_of(geom));
                self.note_reprojection(geom, from, to);
                moved
            }
            (None, Engine::Postgis | Engine::Trino) => match to.srid() {
                Some(srid) => format!("ST_Transform({raw}, {srid})"),
                None => format!("ST_Transform({raw}, {}::text)", quote::text(&to.definition)),
            },
            (None, Engine::Duckdb) => {
                let missing = format!("{} records no CRS: add crs= to the source", source.name);
                let from = format!(
                    "coalesce({}, error({}))",
                    recorded_crs(source, self.engine),
                    quote::text(&missing)
                );
                format!(
                    "ST_Transform({raw}, {from}, {}, always_xy := true)::GEOMETRY",
                    quote::text(&to.definition)
                )
            }
        };
        let arrived = self.helper("arrived", Type::Geometry);
        query.add(arrived, format!("CASE WHEN {possible} THEN {moved} END"));
        query.keep(rows.ids());
        self.fence(&mut query);
        let moved = self.finish(query, "reprojected");

        // DuckDB answers with infinities where PostGIS fails.
        let mut query = Query::of(&moved, "r");
        let is_lost =
            format!("{} OR NOT {}", query.sql(flag), self.is_possible(&query.sql(arrived), to, true));
        query.add(
            geom,
            format!("CASE WHEN {is_lost} THEN {} ELSE {} END", query.sql(geom), query.sql(arrived)),
        );
        query.add(flag, is_lost);
        query.keep(rows.ids());
        self.finish(query, "checked")
    }

    /// Mends what no engine can compute with, and sets `flag` in those rows.
    fn mend(&mut self, rows: &Rows, geom: ColumnId, flag: ColumnId) -> Rows {
        let (raw, shape) = (Query::of(rows, "r").sql(geom), self.shapes.get(&geom).copied());
        let (is_broken, mended) = (self.is_broken(&raw, shape), self.mended(&raw, shape));
        let mended = self.labelled_as(&mended, &raw);
        self.replace_where(rows, geom, flag, is_broken, mended)
    }

    /// Makes invalid polygons valid, and sets `flag` in their rows too.
    fn repair(&mut self, rows: &Rows, geom: ColumnId, flag: ColumnId) -> Rows {
        let query = Query::of(rows, "r");
        let (raw, was_mended) = (query.sql(geom), query.sql(flag));
        let is_invalid = format!("CASE WHEN ST_Dimension({raw}) = 2 THEN NOT ST_IsValid({raw}) END");
        let valid = self.made_valid(&raw);
        let invalid = self.helper("invalid", Type::Bool);
        let rows = self.replace_where(rows, geom, invalid, is_invalid, valid);
        let mut query = Query::of(&rows, "r");
        query.add(flag, format!("{was_mended} OR {}", query.sql(invalid)));
        query.keep(rows.ids());
        self.finish(query, "counted")
    }

    /// Adds `condition` as `flag`, and gives `geom` the `value` where it holds. Both read the alias `r`.
    fn replace_where(
        &mut self,
        rows: &Rows,
        geom: ColumnId,
        flag: ColumnId,
        condition: String,
        value: String,
    ) -> Rows {
        let mut query = Query::of(rows, "r");
        query.keep(rows.ids());
        query.add(flag, condition);
        self.fence(&mut query);
        let judged = self.finish(query, "judged");
        let mut query = Query::of(&judged, "r");
        query.add(geom, format!("CASE WHEN {} THEN {value} ELSE {} END", query.sql(flag), query.sql(geom)));
        query.keep(judged.ids());
        self.fence(&mut query);
        self.finish(query, "repaired")
    }

    /// Trino cannot bring a shape into the form that a match needs, so a file's rows arrive in it.
    fn ready_to_match(&mut self, layer: &Layer, label: &str) -> Rows {
        let is_wanted = |geom: &ColumnId| self.liveness.matches_by_place || self.spherical.contains(geom);
        let Some(geom) = layer.geom.filter(is_wanted) else { return layer.rows.clone() };
        let mut query = Query::of(&layer.rows, "r");
        let mut shape = query.sql(geom);
        if !self.spherical.contains(&geom) {
            shape = self.tidied(&shape, geom);
        }
        if let Some(crs) = layer.crs.as_ref().filter(|_| self.needs_placing(geom)) {
            shape = self.placed(&shape, crs, self.edges_of(geom));
        }
        if shape == query.sql(geom) {
            return layer.rows.clone();
        }
        query.add(geom, shape);
        query.keep(layer.rows.ids());
        let rows = self.finish(query, "placed");
        self.store(rows, label, &format!("Make the shapes of {label} fit for Trino"))
    }

    fn stage(&mut self, source: &Source, mut layer: Layer) -> Layer {
        let rows = &mut layer.rows;
        let read: Vec<_> = layer
            .named
            .values()
            .copied()
            .chain(layer.geom)
            .chain(layer.unseen)
            .chain([rows.row_id()])
            .collect();
        rows.columns.retain(|id, _| read.contains(id));
        let columns: Vec<_> =
            rows.columns.iter().map(|(id, name)| (name.clone(), self.ty(*id).clone())).collect();
        let declared =
            columns.iter().map(|(name, ty)| format!("{name} {}", quote::type_name(ty, self.engine)));
        let declared = declared.collect::<Vec<_>>().join(", ");
        let names = rows.columns.values().cloned().collect::<Vec<_>>().join(", ");

        let (table, create) = self.new_table(&format!("{}_staged", source.name));
        self.execute(format!("Make room for {}", source.name), format!("{create} ({declared})"));
        let staging = Staging {
            query: format!("SELECT {names} FROM {}", rows.from),
            table: table.clone(),
            columns: columns.into_iter().map(|(name, ty)| (name.trim_matches('"').to_owned(), ty)).collect(),
            srid: layer.crs.as_ref().and_then(|crs| crs.srid()).unwrap_or(0),
        };
        self.push(format!("Copy {} to the server", source.name), Action::Stage(staging));
        rows.from = table;
        layer
    }
}

fn type_of(source: &Source, name: &str) -> Type {
    let declared = source.columns.iter().find(|(column, _)| column == name);
    declared.map_or(Type::Unknown, |(_, ty)| ty.clone())
}

/// Whether the table's own constraint tells its rows apart by the source's key, as that is read.
fn is_unique_key(source: &Source, table: &Description) -> bool {
    let is_exact = |name: &String| {
        let stored = table.columns.iter().find(|column| column.name == *name);
        stored.is_some_and(|stored| stored.ty != Type::Float && stored.ty == type_of(source, name))
    };
    !source.key.is_empty()
        && table.primary_key == source.key
        && !table.has_children
        && source.key.iter().all(is_exact)
}

fn is_spherical(facts: &GeometryFacts) -> bool {
    facts.geography && !matches!(facts.shape, Some(Shape::Point | Shape::Points))
}

fn facts<'a>(source: &'a Source, name: &str) -> Option<&'a GeometryFacts> {
    source.description.as_ref()?.columns.iter().find(|column| column.name == name)?.geometry.as_ref()
}

fn geometry_facts(source: &Source) -> Option<&GeometryFacts> {
    match &source.geometry.as_ref()?.from {
        GeometryColumns::One(name) => facts(source, name),
        GeometryColumns::Coordinates { .. } => None,
    }
}

fn shape_of(source: &Source) -> Option<Shape> {
    match source.geometry.as_ref()?.from {
        GeometryColumns::One(_) => geometry_facts(source)?.shape,
        GeometryColumns::Coordinates { .. } => Some(Shape::Point),
    }
}

/// Whether an index of the table can serve a search.
pub fn is_indexed(source: &Source) -> bool {
    geometry_facts(source).is_some_and(|facts| facts.indexed && !facts.geography)
}

pub fn is_points(source: &Source) -> bool {
    matches!(shape_of(source), Some(Shape::Point | Shape::Points))
}

pub fn may_be_invalid(source: &Source) -> bool {
    matches!(shape_of(source), None | Some(Shape::Polygons))
}
