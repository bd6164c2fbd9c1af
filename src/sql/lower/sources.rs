//! Reads a source: numbers its rows, checks and reprojects its coordinates, repairs its polygons,
//! and copies a file to the server.

use super::Lowering;
use super::inputs::Layer;
use super::needs::Wanted;
use super::query::{Query, Rows, nested};
use crate::catalog::{GeometryFacts, Location, Shape};
use crate::crs::{Crs, CrsKind};
use crate::ir::{ColumnId, GeometryColumns, Source};
use crate::sql::{Action, Staging, Tally, expr, quote, read};
use crate::types::{Engine, Type};

const ALIAS: &str = "_source";

/// The type of a row's place in a PostgreSQL table.
const ADDRESS: &str = "tid";

/// No projection puts a place on Earth this many metres from its origin.
const FARTHEST_METRES: f64 = 1e8;

impl Lowering<'_> {
    pub fn source(&mut self, source: &Source, wanted: &Wanted) -> Layer {
        let is_staged = matches!(source.location, Location::File(_)) && self.engine != Engine::Duckdb;
        if !is_staged {
            return self.load(source, wanted, may_be_invalid(source));
        }
        let server = std::mem::replace(&mut self.engine, Engine::Duckdb);
        let layer = self.load(source, wanted, may_be_invalid(source));
        self.engine = server;
        self.stage(source, layer)
    }

    /// A PostGIS table as it stands, if only its polygons' repair would have it copied.
    pub fn unrepaired(&mut self, source: &Source, wanted: &Wanted) -> Option<Layer> {
        let is_table = matches!(source.location, Location::Table(_))
            && source.description.as_ref().is_some_and(|table| table.is_plain_table);
        let is_possible = self.engine == Engine::Postgis && is_table && self.reprojection(source).is_none();
        (is_possible && may_be_invalid(source)).then(|| self.load(source, wanted, false))
    }

    fn load(&mut self, source: &Source, wanted: &Wanted, repairs: bool) -> Layer {
        let scan = read::scan(source);
        for statement in scan.setup {
            self.execute(format!("Prepare to read {}", source.name), statement);
        }
        let mut query = Query::over(format!("{} AS {ALIAS}", scan.from));
        query.estimate = source.description.as_ref().and_then(|description| description.rows);
        let own_crs = source.geometry.as_ref().and_then(|geometry| geometry.crs.as_ref());
        let mut layer = Layer { crs: self.mapping.crs.as_ref().or(own_crs).cloned(), ..Layer::default() };

        let is_addressed = self.order_by_key(source, &mut query);
        for name in &wanted.names {
            let id = self.new_column(name.trim_start_matches('_'), type_of(source, name));
            let mut sql = read::column(source, ALIAS, name, self.engine);
            let own = facts(source, name).and_then(|facts| facts.crs.as_ref());
            if let Some((from, to)) = own.zip(layer.crs.as_ref()).filter(|(from, to)| !from.is_same_as(to)) {
                sql = expr::transform(&sql, from, to, self.engine);
            }
            query.add(id, sql);
            layer.named.insert(name.clone(), id);
        }
        if wanted.unseen {
            let id = self.helper("unseen", Type::Unknown);
            query.add(id, ALIAS);
            layer.unseen = Some(id);
        }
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
        }

        let rows = self.finish(query, "reading");
        let is_changed = layer.geom.is_some() && (self.reprojection(source).is_some() || repairs);
        layer.rows = if self.engine == Engine::Trino {
            self.copy_on_cluster(source, rows, layer.geom)
        } else if is_addressed && !is_changed {
            self.in_place(source, rows, layer.geom)
        } else {
            self.copy(source, rows, layer.geom)
        };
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
        if table.is_some_and(|table| !source.key.is_empty() && table.primary_key == source.key) {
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
        let is_indexed = geometry_facts(source).is_some_and(|facts| facts.indexed && !facts.geography);
        let indexed = geom.filter(|_| is_indexed);
        let rows = Rows { from: nested(&rows.statement()), with: Vec::new(), indexed, ..rows };
        let crs = source.geometry.as_ref().and_then(|geometry| geometry.crs.as_ref());
        if let Some((geom, crs)) = geom.zip(crs.filter(|crs| crs.kind == CrsKind::LonLat)) {
            let query = self.impossible_rows(&rows, geom, crs);
            self.guard_coordinates(source, query, geom, crs);
        }
        rows
    }

    pub fn copy(&mut self, source: &Source, mut rows: Rows, geom: Option<ColumnId>) -> Rows {
        let crs = source.geometry.as_ref().and_then(|geometry| geometry.crs.as_ref());
        let mut carried = rows.ids();
        carried.retain(|id| rows.order.iter().all(|key| key.id != *id));
        let keys = rows.order.clone();
        let (mut unplaced, mut repaired) = (None, None);
        if let Some(geom) = geom {
            carried.insert(keys[0].id);
            if let Some(to) = self.reprojection(source).cloned() {
                let flag = self.helper("impossible", Type::Bool);
                rows = self.reproject(source, &rows, geom, &to, flag);
                unplaced = Some(flag);
                carried.insert(flag);
            }
            if may_be_invalid(source) {
                let flag = self.helper("repaired", Type::Bool);
                rows = self.repair(&rows, geom, flag);
                repaired = Some(flag);
                carried.insert(flag);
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
        let own = source.geometry.as_ref().and_then(|geometry| geometry.crs.as_ref());
        let possible = own.map_or("true".to_owned(), |crs| self.is_possible(&raw, crs));
        query.add(flag, format!("NOT {possible}"));
        let moved = match (own, self.engine) {
            (Some(from), engine) => expr::transform(&raw, from, to, engine),
            (None, Engine::Postgis | Engine::Trino) => match to.epsg {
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
        query.add(geom, format!("CASE WHEN {possible} THEN {moved} ELSE {raw} END"));
        query.keep(rows.ids());
        self.fence(&mut query);
        let moved = self.finish(query, "reprojected");

        // DuckDB answers with infinities where PostGIS fails.
        let mut query = Query::of(&moved, "r");
        query.add(flag, format!("{} OR NOT {}", query.sql(flag), self.is_possible(&query.sql(geom), to)));
        query.keep(moved.ids());
        self.finish(query, "checked")
    }

    /// The rows are tested one by one only if their extent, which is quick to find, is impossible.
    fn impossible_rows(&self, rows: &Rows, geom: ColumnId, crs: &Crs) -> Query {
        let extent = if self.engine == Engine::Duckdb { "ST_Extent_Agg" } else { "ST_Extent" };
        let extent =
            format!("SELECT {extent}({})::geometry AS box FROM {} AS r", rows.columns[&geom], rows.from);
        let is_suspect = format!("(SELECT NOT {}\n  FROM ({extent}) AS whole)", self.is_possible("box", crs));
        let mut query = Query::of(rows, "r");
        query.filter(format!(
            "CASE WHEN {is_suspect}\n  THEN NOT {} END",
            self.is_possible(&query.sql(geom), crs)
        ));
        query
    }

    /// True for empty geometry, and NULL for NULL.
    pub fn is_possible(&self, geometry: &str, crs: &Crs) -> String {
        let (x, y) = match crs.kind {
            // In the plane nothing wraps around, so data that runs on past the antimeridian does no harm.
            CrsKind::LonLat if self.needs.is_planar() && self.mapping.crs.as_ref() == Some(crs) => {
                (360.0, 90.000001)
            }
            // Rounding leaves whole-world data a hair outside.
            CrsKind::LonLat => (180.000001, 90.000001),
            CrsKind::Projected { metres_per_unit } => {
                let farthest = (FARTHEST_METRES / metres_per_unit).round();
                (farthest, farthest)
            }
            CrsKind::Distorted => (FARTHEST_METRES, FARTHEST_METRES * 10.0),
        };
        let reach = |axis| format!("greatest(-ST_{axis}Min({geometry}), ST_{axis}Max({geometry}))");
        format!("(ST_IsEmpty({geometry}) OR {} <= {x} AND {} <= {y})", reach("X"), reach("Y"))
    }

    /// Stops the run at the first row that `query` finds.
    pub fn guard_coordinates(&mut self, source: &Source, mut query: Query, geom: ColumnId, crs: &Crs) {
        let keys = query.order.clone();
        let row = match source.key.first() {
            Some(key) => format!("the row with {key} = "),
            None => "row ".to_owned(),
        };
        let geom = query.sql(geom);
        let far = |axis| {
            let (low, high) = (format!("ST_{axis}Min({geom})"), format!("ST_{axis}Max({geom})"));
            format!("CASE WHEN -{low} > {high} THEN {low} ELSE {high} END")
        };
        let (x, y) = (far("X"), far("Y"));
        let name = crs.epsg.map_or("its CRS".to_owned(), |code| format!("EPSG:{code}"));
        let cause = |cause: &str| quote::text(&format!("), which is impossible in {name}: {cause}"));
        let cause = match crs.kind {
            CrsKind::LonLat => format!(
                "CASE\n    WHEN abs({x}) > 1e300 THEN {}\n    WHEN abs({x}) <= 90 AND abs({y}) <= 180 THEN {}\n    \
                 WHEN abs({x}) <= 360 AND abs({y}) <= 90 THEN {}\n    ELSE {} END",
                quote::text("), where the working CRS does not reach: choose one that covers all the data"),
                cause("longitude and latitude are probably swapped"),
                cause("longitudes must lie between -180 and 180"),
                cause("these look like projected coordinates, so `crs=` is probably wrong"),
            ),
            _ => cause("`crs=` is probably wrong, or the working CRS does not reach that far"),
        };
        let start = quote::text(&format!("in `{}`, {row}", source.name));
        let id = query.sql(keys[0].id);
        let join = if self.engine == Engine::Trino { "format('%s%s%s%s%s%s%s', " } else { "concat(" };
        let problem =
            format!("{join}{start}, {id}, ' lies at (',\n  {x}, ', ',\n  {y},\n  {cause}) AS problem");
        let ordering = self.ordering(&mut query, &keys);
        query.clause(format!("ORDER BY {ordering} LIMIT 1"));
        let comment = format!("Stop if {} has impossible coordinates", source.name);
        self.push(comment, Action::Guard(query.statement(&[problem])));
    }

    /// Makes invalid polygons valid, and sets `flag` in their rows.
    fn repair(&mut self, rows: &Rows, geom: ColumnId, flag: ColumnId) -> Rows {
        let mut query = Query::of(rows, "r");
        let raw = query.sql(geom);
        query.add(flag, format!("CASE WHEN ST_Dimension({raw}) = 2 THEN NOT ST_IsValid({raw}) END"));
        query.keep(rows.ids());
        self.fence(&mut query);
        let judged = self.finish(query, "judged");

        // A polygon stays a polygon: the spikes that repair leaves as lines are dropped.
        let mut query = Query::of(&judged, "r");
        let valid = format!("ST_MakeValid({raw})");
        let is_collection = format!("upper(ST_GeometryType({raw})::text) LIKE '%COLLECTION'");
        let repaired =
            format!("CASE WHEN {is_collection} THEN {valid} ELSE ST_CollectionExtract({valid}) END");
        query.add(geom, format!("CASE WHEN {} THEN {repaired} ELSE {raw} END", query.sql(flag)));
        query.keep(judged.ids());
        self.finish(query, "repaired")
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
            srid: layer.crs.as_ref().and_then(|crs| crs.epsg).unwrap_or(0),
        };
        self.push(format!("Copy {} to the server", source.name), Action::Stage(staging));
        rows.from = table;
        layer
    }

    /// Where the mapping's CRS is not visible, stops the script unless its sources share one in metres.
    pub fn guard_assumed_metres(&mut self) {
        let Some(sources) = self.needs.assumed_metres.get(&self.mapping_index) else { return };
        let engine = self.engine;
        let recorded = sources.iter().map(|index| {
            let source = &self.program.sources[*index];
            format!("SELECT {} AS name, {} AS crs", quote::text(&source.name), recorded_crs(source, engine))
        });
        let recorded = nested(&recorded.collect::<Vec<_>>().join("\nUNION ALL\n"));
        let (known, definition) = match engine {
            Engine::Postgis | Engine::Trino => {
                ("spatial_ref_sys AS k ON k.srid::text = s.crs", "k.proj4text")
            }
            Engine::Duckdb => ("duckdb_coordinate_systems() AS k ON k.crs_name = s.crs", "k.wkt2_2019"),
        };
        let (in_metres, distorted) = match engine {
            Engine::Postgis | Engine::Trino => ("%+units=m %", ["%+proj=merc %", "%+proj=eqc %"]),
            Engine::Duckdb => {
                ("%PROJCRS%ORDER[2],LENGTHUNIT[\"metre\"%", ["%METHOD[\"Mercator%", "%Pseudo-Mercator%"])
            }
        };
        let is_ground = format!(
            "{definition} || ' ' LIKE '{in_metres}' AND {definition} NOT LIKE '{}' AND {definition} NOT LIKE '{}'",
            distorted[0], distorted[1]
        );
        let advice = "Compile with --db, or add crs= to the source.";
        let query = format!(
            "WITH recorded AS {recorded}\n\
             SELECT concat('This script measures metres in the plane, in one CRS, but the CRS of ', s.name, ' is ',\n  \
             coalesce(nullif(s.crs, '0'), 'not recorded'), '. {advice}') AS problem\n\
             FROM recorded AS s\nLEFT JOIN {known}\n\
             WHERE s.crs <> 'empty' AND (({is_ground}) IS NOT TRUE\n  OR s.crs <> (SELECT min(crs) FROM recorded))\n  \
             OR s.crs IS NULL"
        );
        self.push("Stop unless the sources share one CRS, in metres", Action::Guard(query));
    }
}

/// SQL for the CRS that a source's data records, as text; `empty` if it has no geometry at all.
fn recorded_crs(source: &Source, engine: Engine) -> String {
    let geometry = source.geometry.as_ref();
    if let Some(crs) = geometry.and_then(|geometry| geometry.crs.as_ref()) {
        return quote::text(&match engine {
            Engine::Postgis | Engine::Trino => crs.epsg.unwrap_or(0).to_string(),
            Engine::Duckdb => crs.definition.clone(),
        });
    }
    let Some(GeometryColumns::One(column)) = geometry.map(|geometry| &geometry.from) else {
        return "NULL::text".into();
    };
    let (column, from) = (quote::name(column), read::scan(source).from);
    let crs = match engine {
        Engine::Postgis | Engine::Trino => format!("ST_SRID({column})::text"),
        Engine::Duckdb => format!("ST_CRS({column})"),
    };
    let first = format!("SELECT {crs} AS crs FROM {from} AS t WHERE {column} IS NOT NULL LIMIT 1");
    format!("(SELECT CASE WHEN count(*) = 0 THEN 'empty' ELSE min(crs) END FROM ({first}) AS t)")
}

fn type_of(source: &Source, name: &str) -> Type {
    let declared = source.columns.iter().find(|(column, _)| column == name);
    declared.map_or(Type::Unknown, |(_, ty)| ty.clone())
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

pub fn is_points(source: &Source) -> bool {
    matches!(shape_of(source), Some(Shape::Point | Shape::Points))
}

pub fn may_be_invalid(source: &Source) -> bool {
    matches!(shape_of(source), None | Some(Shape::Polygons))
}
