//! What leaves a mapping: deliveries, results for later mappings, and raw statements.

use std::collections::BTreeMap;

use super::inputs::Layer;
use super::{Edges, Lowering, Query, Rows, form};
use crate::catalog::Format;
use crate::crs::Crs;
use crate::ir::*;
use crate::sql::tree::{Sql, sql};
use crate::sql::{Action, Delivery, FILES, read};
use crate::types::Type;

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
    pub(super) fn output(&mut self, mut rows: Rows, output: &Output, relation: Relation) {
        let is_read = self.plan.liveness.relations.contains_key(&relation);
        if output.destinations.len() + usize::from(is_read) > 1 {
            rows = self.stored(rows, &output.name, &format!("Compute {}", output.name));
        }
        for destination in &output.destinations {
            self.at(destination.span, |this| this.deliver(&rows, output, destination));
        }
        if is_read {
            let layer = self.result(rows, output, &relation);
            self.results.insert(relation, layer);
        }
    }

    fn deliver(&mut self, rows: &Rows, output: &Output, destination: &Destination) {
        let crs = destination.crs.as_ref().or(self.crs());
        let holds_arcs = match destination.target {
            Target::File { format: Format::GeoJson | Format::GeoPackage | Format::FlatGeobuf, .. } => false,
            Target::File { format: Format::Parquet, .. } => crs.is_some_and(|crs| crs.epsg == Some(4326)),
            Target::Table { .. } => self.dialect.forms().has_geography,
            Target::File { .. } | Target::Screen => true,
        };
        let mut form = Form { crs, is_straight: !holds_arcs, is_cut: destination.is_geojson() };
        let is_moved = self.crs().zip(crs).is_some_and(|(from, to)| !from.is_same_as(to));
        // Where the engine cannot reproject, the rows for a file are reprojected on their way to it.
        let reprojection = (is_moved && !self.can().has_routines).then(|| {
            let server = std::mem::replace(&mut self.dialect, FILES);
            let body = self.written(&sql!("v_fetched"), Edges::Straight, form);
            let routine =
                self.routine(&format!("written_{}", self.steps.len()), &sql!("(v_fetched) AS $body"; body));
            self.dialect = server;
            FILES.print(&routine)
        });
        if !self.can().has_routines {
            form = Form::default();
        }
        let typed = |column: &OutputColumn| match column {
            OutputColumn::Named { name, id } => Some((name.clone(), self.ty(*id).clone())),
            OutputColumn::Unseen { .. } => None,
        };
        let columns: Option<Vec<_>> = output.columns.iter().map(typed).collect();
        // A table has no order, unless someone went to the trouble of giving it one.
        let sorts = matches!(&self.mapping().body, Body::Pipeline { pipeline, .. }
            if pipeline.steps.iter().any(|step| matches!(step.kind, StepKind::Sort(_) | StepKind::Number(_))));
        let is_ordered = sorts || !matches!(destination.target, Target::Table { .. });
        let query = match columns {
            Some(_) => self.select(rows, output, form, is_ordered, |_, name| name.into()),
            None => sql!("SELECT * FROM $1"; self.spread(rows, output, form)),
        };
        let spherical =
            output.named().filter(|(_, id)| holds_arcs && !is_moved && self.geometry(*id).is_spherical);
        let delivery = Delivery {
            spherical: spherical.map(|(name, _)| name.to_owned()).collect(),
            mapping: self.mapping().name.clone(),
            output: output.name.clone(),
            query: self.print(&query),
            is_stored: columns.is_none() || rows.is_work_table && !is_ordered && crs == self.crs(),
            columns,
            crs: crs.cloned(),
            reprojection,
            target: destination.target.clone(),
        };
        self.push(format!("Deliver {}", output.name), Action::Deliver(delivery));
    }

    fn select(
        &mut self,
        rows: &Rows,
        output: &Output,
        form: Form,
        is_ordered: bool,
        name_for: fn(usize, &str) -> String,
    ) -> Sql {
        // In `ORDER BY`, an engine may take the alias for an output column of that name.
        let is_taken = |alias: &str| output.named().any(|(name, _)| name.eq_ignore_ascii_case(alias));
        let free = (1..).find(|number| !is_taken(&format!("r{number}")));
        let mut query = Query::of(rows, &sql!("r$1"; free.unwrap_or(0_usize)));
        if is_ordered {
            query.clause(sql!("ORDER BY $1"; self.ordering(&rows.order)));
        }
        query.statement(output.columns.iter().enumerate().map(|(index, column)| match *column {
            OutputColumn::Named { ref name, id } => {
                let form = Form { is_cut: form.is_cut && !self.geometry(id).is_in_range, ..form };
                let written = self
                    .with_each_geometry(id, |this, geometry| this.written(geometry, this.edges_of(id), form));
                (written.unwrap_or(id.into()), Some(Sql::name(name_for(index, name))))
            }
            OutputColumn::Unseen { row, .. } => (form!(self, spread, row), None),
        }))
    }

    /// Geometry of the working CRS, as an output holds it.
    fn written(&mut self, geometry: &Sql, edges: Edges, form: Form) -> Sql {
        let Some((from, to)) = self.crs().zip(form.crs) else { return geometry.clone() };
        let is_arc = edges == Edges::GreatCircles;
        let geometry =
            if form.is_cut && !is_arc { self.placed(geometry, from, edges) } else { geometry.clone() };
        if !from.is_same_as(to) || is_arc && form.is_straight {
            self.transform(&geometry, from, to, edges)
        } else {
            geometry
        }
    }

    /// Stores an output with columns that could not be seen, and so cannot be listed: all of them are
    /// selected, and the unwanted ones dropped after.
    fn spread(&mut self, rows: &Rows, output: &Output, form: Form) -> Sql {
        let interim = |index: usize, _: &str| format!("_column_{index}");
        let select = self.select(rows, output, form, true, interim);
        let comment = format!("Compute {} with all of the source's columns", output.name);
        let table = self.table_of(select, &format!("{}_result", output.name), &comment);
        let (mut unwanted, mut renames) = (Vec::new(), Vec::new());
        for (index, column) in output.columns.iter().enumerate() {
            match column {
                OutputColumn::Unseen { except, .. } => unwanted.extend(except),
                OutputColumn::Named { name, .. } => {
                    unwanted.push(name);
                    renames.push(
                        sql!("RENAME COLUMN $1 TO $2"; Sql::name(interim(index, name)), Sql::name(name)),
                    );
                }
            }
        }
        unwanted.sort();
        unwanted.dedup();
        let drops = unwanted.into_iter().map(|name| sql!("DROP COLUMN IF EXISTS $1"; Sql::name(name)));
        drops
            .chain(renames)
            .for_each(|change| self.execute("", sql!("ALTER TABLE $table $change"; table, change)));
        table
    }

    /// The output as later mappings read it.
    fn result(&mut self, rows: Rows, output: &Output, relation: &Relation) -> Layer {
        if output.named().count() < output.columns.len() {
            return self.open_result(&rows, output, relation);
        }
        let named: BTreeMap<_, _> =
            output.named().filter(|(_, id)| rows.has(*id)).map(|(name, id)| (name.to_owned(), id)).collect();
        let geom = named.iter().find(|(name, _)| name.eq_ignore_ascii_case("geom")).map(|(_, id)| *id);
        let rows = self.numbered(rows, &named.values().copied().collect());
        // Rows that still lie in a source's table would change with it.
        let has_raw_sql =
            self.plan.program.mappings.iter().any(|mapping| matches!(mapping.body, Body::Sql(_)));
        let keep = if has_raw_sql && !rows.is_work_table { Self::store } else { Self::stored };
        Layer {
            rows: keep(self, rows, &output.name, &format!("Compute {}", output.name)),
            named,
            geom,
            unseen: None,
        }
    }

    fn open_result(&mut self, rows: &Rows, output: &Output, relation: &Relation) -> Layer {
        let wanted = &self.plan.liveness.relations[relation];
        let mut query = Query::over(sql!("$1 AS _result"; self.spread(rows, output, Form::default())));
        let mut column = |name: &str, ty, value: Sql| {
            let id = self.new_column(name, ty);
            query.add(id, value);
            id
        };
        let named = wanted
            .names
            .iter()
            .map(|it| (it.clone(), column(it, Type::Unknown, Sql::column("_result", &Sql::name(it)))));
        let named = named.collect();
        let geom = wanted.geom.then(|| column("geom", Type::Geometry, sql!("_result.geom")));
        let unseen = wanted.unseen.then(|| column("_unseen", Type::Unknown, sql!("_result")));
        query.order = vec![column("_row", Type::Int, sql!("row_number() OVER ()")).into()];
        let rows = self.finish(query, "reading");
        Layer {
            rows: self.store(rows, &output.name, &format!("Number the rows of {}", output.name)),
            named,
            geom,
            unseen,
        }
    }

    pub(super) fn raw_statement(&mut self, variants: &[RawSql<Input>]) {
        let Some(raw) = variants.iter().find(|raw| raw.engine == self.dialect.engine()) else { return };
        let statement = self.raw_parts(raw, Self::table_for);
        // The line break keeps a closing comment from swallowing the semicolon.
        let statement = format!("{}\n", self.print(&statement).trim().trim_end_matches(';'));
        self.span = Some(raw.span);
        self.push(format!("Run {}", self.mapping().name), Action::Execute(statement));
    }

    /// What a raw statement's placeholder stands for: a table as it is, or any other relation's rows.
    fn table_for(&mut self, input: &Input) -> Sql {
        if let Some(source) = self.plan.program.table_of(input) {
            return read::scan(source).from;
        }
        let rows = self.input(input);
        let columns = input.columns.iter().cloned().chain(input.geom.map(|id| (id, "geom".to_owned())));
        let columns = columns.map(|(id, name)| OutputColumn::Named { name, id }).collect();
        let output = Output { name: String::new(), columns, destinations: Vec::new() };
        let select = self.select(&rows, &output, Form::default(), true, |_, name| name.into());
        self.table_of(select, "raw_input", "Give the raw statement its rows")
    }
}
