//! What leaves a mapping: deliveries, results for later mappings, and raw statements.

use super::Lowering;
use super::inputs::Layer;
use super::liveness::id_of;
use super::query::{Query, Rows, aliased};
use super::shapes::Edges;
use crate::catalog::{Format, Location};
use crate::crs::Crs;
use crate::ir::*;
use crate::sql::{Action, Delivery, quote, read};
use crate::types::{Engine, Type};

/// How an output holds geometry.
#[derive(Clone, Copy, Default)]
struct Form<'a> {
    crs: Option<&'a Crs>,
    /// The format says that edges are straight, so great circles must be drawn with vertices.
    is_straight: bool,
    /// Cut at the antimeridian, as RFC 7946 has it.
    is_cut: bool,
}

impl Lowering<'_> {
    pub fn output(&mut self, mut rows: Rows, output: &Output, relation: Relation) {
        let is_read = self.liveness.relations.contains_key(&relation);
        if output.destinations.len() + usize::from(is_read) > 1 {
            rows = self.stored(rows, &output.name, &format!("Compute {}", output.name));
        }
        let span = self.span;
        for destination in &output.destinations {
            self.span = Some(destination.span);
            self.deliver(&rows, output, destination);
        }
        self.span = span;
        if is_read {
            let layer = self.result(rows, output, &relation);
            self.results.insert(relation, layer);
        }
    }

    fn deliver(&mut self, rows: &Rows, output: &Output, destination: &Destination) {
        let crs = destination.crs.as_ref().or(self.mapping.crs.as_ref());
        let holds_arcs = match destination.target {
            Target::File { format: Format::GeoJson | Format::GeoPackage | Format::FlatGeobuf, .. } => false,
            Target::File { format: Format::Parquet, .. } => crs.is_some_and(|crs| crs.epsg == Some(4326)),
            Target::Table { .. } => self.engine == Engine::Postgis,
            Target::File { .. } | Target::Screen => true,
        };
        let mut form = Form { crs, is_straight: !holds_arcs, is_cut: destination.is_geojson() };
        // Trino cannot reproject, so the rows for a file are reprojected on their way to it.
        let reprojects = self.mapping.crs.as_ref().zip(crs).filter(|(from, to)| !from.is_same_as(to));
        let reprojection = reprojects.filter(|_| self.engine == Engine::Trino).map(|_| {
            let server = std::mem::replace(&mut self.engine, Engine::Duckdb);
            let body = self.written("v_fetched", Edges::Straight, form);
            let routine =
                self.routine(&format!("written_{}", self.steps.len()), &format!("(v_fetched) AS {body}"));
            self.engine = server;
            routine
        });
        if self.engine == Engine::Trino {
            form = Form::default();
        }
        let typed = |column: &OutputColumn| match column {
            OutputColumn::Named { name, id } => Some((name.clone(), self.ty(*id).clone())),
            OutputColumn::Unseen { .. } => None,
        };
        let columns: Option<Vec<_>> = output.columns.iter().map(typed).collect();
        // A table has no order, unless someone went to the trouble of giving it one.
        let is_ordered = !matches!(destination.target, Target::Table { .. }) || self.sorts();
        let is_stored =
            columns.is_none() || self.is_work_table(rows) && !is_ordered && crs == self.mapping.crs.as_ref();
        let query = match columns {
            Some(_) => self.select(rows, output, form, is_ordered, |_, name| quote::name(name)),
            None => format!("SELECT * FROM {}", self.spread(rows, output, form)),
        };
        let spherical = output
            .named()
            .filter(|(_, id)| holds_arcs && reprojects.is_none() && self.spherical.contains(id));
        let delivery = Delivery {
            spherical: spherical.map(|(name, _)| name.to_owned()).collect(),
            mapping: self.mapping.name.clone(),
            output: output.name.clone(),
            query,
            is_stored,
            columns,
            crs: crs.cloned(),
            reprojection,
            target: destination.target.clone(),
        };
        self.push(format!("Deliver {}", output.name), Action::Deliver(delivery));
    }

    fn sorts(&self) -> bool {
        matches!(&self.mapping.body, Body::Pipeline { pipeline, .. }
            if pipeline.steps.iter().any(|step| matches!(step.kind, StepKind::Sort(_) | StepKind::Number(_))))
    }

    fn select(
        &mut self,
        rows: &Rows,
        output: &Output,
        form: Form,
        is_ordered: bool,
        name_for: impl Fn(usize, &str) -> String,
    ) -> String {
        let mut query = Query::of(rows, "r");
        let items = output.columns.iter().enumerate().map(|(index, column)| {
            let sql = query.sql(id_of(column));
            match column {
                OutputColumn::Named { name, id } => {
                    let form = Form { is_cut: form.is_cut && !self.in_range.contains(id), ..form };
                    let write =
                        |this: &mut Self, geometry: &str| this.written(geometry, this.edges_of(*id), form);
                    let written = self.with_each_geometry(&sql, &self.ty(*id).clone(), write);
                    aliased(&written.unwrap_or(sql), &name_for(index, name))
                }
                OutputColumn::Unseen { .. } => match self.engine {
                    Engine::Duckdb => format!("unnest({sql})"),
                    Engine::Postgis | Engine::Trino => format!("({sql}).*"),
                },
            }
        });
        let items: Vec<_> = items.collect();
        if is_ordered {
            let ordering = self.ordering(&mut query, &rows.order);
            query.clause(format!("ORDER BY {ordering}"));
        }
        query.statement(&items)
    }

    /// Geometry of the working CRS, as an output holds it.
    fn written(&mut self, geometry: &str, edges: Edges, form: Form) -> String {
        let Some((from, to)) = self.mapping.crs.as_ref().zip(form.crs) else { return geometry.to_owned() };
        let is_moved = !from.is_same_as(to);
        match edges {
            Edges::GreatCircles if is_moved || form.is_straight => self.transform(geometry, from, to, edges),
            Edges::GreatCircles => geometry.to_owned(),
            _ => {
                let geometry =
                    if form.is_cut { self.placed(geometry, from, edges) } else { geometry.to_owned() };
                if is_moved { self.transform(&geometry, from, to, edges) } else { geometry }
            }
        }
    }

    /// Stores an output with columns that could not be seen, and so cannot be listed: all of them are
    /// selected, and the unwanted ones dropped after.
    fn spread(&mut self, rows: &Rows, output: &Output, form: Form) -> String {
        let interim = |index: usize| format!("_column_{index}");
        let select = self.select(rows, output, form, true, |index, _| interim(index));
        let (table, create) = self.new_table(&format!("{}_result", output.name));
        self.execute(
            format!("Compute {} with all of the source's columns", output.name),
            format!("{create} AS\n{select}"),
        );
        let mut unwanted = Vec::new();
        let mut renames = Vec::new();
        for (index, column) in output.columns.iter().enumerate() {
            match column {
                OutputColumn::Unseen { except, .. } => unwanted.extend(except),
                OutputColumn::Named { name, .. } => {
                    unwanted.push(name);
                    renames.push(format!("RENAME COLUMN {} TO {}", interim(index), quote::name(name)));
                }
            }
        }
        unwanted.sort();
        unwanted.dedup();
        let drops = unwanted.iter().map(|name| format!("DROP COLUMN IF EXISTS {}", quote::name(name)));
        for change in drops.chain(renames) {
            self.execute("", format!("ALTER TABLE {table} {change}"));
        }
        table
    }

    /// The output as later mappings read it.
    fn result(&mut self, rows: Rows, output: &Output, relation: &Relation) -> Layer {
        let mut layer = Layer { crs: self.mapping.crs.clone(), ..Layer::default() };
        for column in &output.columns {
            match column {
                OutputColumn::Named { id, .. } if !rows.has(*id) => {}
                OutputColumn::Named { name, id } => {
                    layer.named.insert(name.clone(), *id);
                    if name.eq_ignore_ascii_case("geom") {
                        layer.geom = Some(*id);
                    }
                }
                OutputColumn::Unseen { .. } => return self.open_result(&rows, output, relation),
            }
        }
        let rows = self.numbered(rows, &layer.named.values().copied().collect());
        // Rows that still lie in a source's table would change with it.
        let has_raw_sql = self.program.mappings.iter().any(|mapping| matches!(mapping.body, Body::Sql(_)));
        let keep = if has_raw_sql && !self.is_work_table(&rows) { Self::store } else { Self::stored };
        layer.rows = keep(self, rows, &output.name, &format!("Compute {}", output.name));
        layer
    }

    fn open_result(&mut self, rows: &Rows, output: &Output, relation: &Relation) -> Layer {
        let wanted = &self.liveness.relations[relation];
        let mut layer = Layer { crs: self.mapping.crs.clone(), ..Layer::default() };
        let mut query = Query::over(format!("{} AS _result", self.spread(rows, output, Form::default())));
        let mut column = |this: &mut Self, name: &str, ty, sql: String| {
            let id = this.new_column(name, ty);
            query.add(id, sql);
            id
        };
        for name in &wanted.names {
            let id = column(self, name, Type::Unknown, format!("_result.{}", quote::name(name)));
            layer.named.insert(name.clone(), id);
        }
        layer.geom = wanted.geom.then(|| column(self, "geom", Type::Geometry, "_result.geom".into()));
        layer.unseen = wanted.unseen.then(|| column(self, "_unseen", Type::Unknown, "_result".into()));
        let row = column(self, "_row", Type::Int, "row_number() OVER ()".into());
        query.order = vec![row.into()];
        let rows = self.finish(query, "reading");
        layer.rows = self.store(rows, &output.name, &format!("Number the rows of {}", output.name));
        layer
    }

    pub fn raw_statement(&mut self, variants: &[RawSql<Input>]) {
        let Some(raw) = variants.iter().find(|raw| raw.engine == self.engine) else { return };
        let parts = raw.parts.iter().map(|part| match part {
            RawPart::Text(text) => text.clone(),
            RawPart::Name(name) => quote::name(name),
            RawPart::Placeholder(input) => self.table_for(input),
        });
        let statement: String = parts.collect();
        self.span = Some(raw.span);
        // The line break keeps a closing comment from swallowing the semicolon.
        let statement = format!("{}\n", statement.trim().trim_end_matches(';'));
        self.execute(format!("Run {}", self.mapping.name), statement);
        // It may have changed any source, so later mappings read them anew.
        self.layers.retain(|(relation, _), _| !matches!(relation, Relation::Source(_)));
    }

    /// What a raw statement's placeholder stands for: a table as it is, or any other relation's rows.
    fn table_for(&mut self, input: &Input) -> String {
        if let Relation::Source(index) = input.relation {
            let source = &self.program.sources[index];
            if matches!(source.location, Location::Table(_)) {
                return read::scan(source).from;
            }
        }
        let rows = self.input(input);
        let columns = input.columns.iter().cloned().chain(input.geom.map(|id| (id, "geom".to_owned())));
        let columns = columns.map(|(id, name)| OutputColumn::Named { name, id }).collect();
        let output = Output { name: String::new(), columns, destinations: Vec::new() };
        let select = self.select(&rows, &output, Form::default(), true, |_, name| quote::name(name));
        let (table, create) = self.new_table("raw_input");
        self.execute("Give the raw statement its rows", format!("{create} AS\n{select}"));
        table
    }
}
