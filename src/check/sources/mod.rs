//! Sources: what is declared of them, merged with what the catalog says.

pub mod locations;
pub mod remote;

use std::collections::HashMap;
use std::rc::Rc;

use self::locations::{Layout, SourceDeclaration, X_NAMES, Y_NAMES};
use super::declared::settings::whole;
use super::expr::units::Frame;
use super::outputs::destinations::written_crs;
use super::pipeline::row::{GEOM, Shape, ShapeColumn};
use super::{Checker, fold, listing, spell, suggesting};
use crate::catalog::{Description, Format, Location, Unreadable};
use crate::crs::Crs;
use crate::diagnostics::{Code, Diagnostic};
use crate::functions;
use crate::ir::{self, GeometryColumns, Relation};
use crate::syntax::ast::{self, Name};
use crate::types::{Type, same_name};

pub const GEOMETRY_NAMES: &[&str] =
    &["wkt", "geom", "geometry", "the_geom", "wkb", "geojson", "shape", "geom_wkt"];

/// A source's columns while its declaration is applied to them.
struct Columns<'s> {
    source: &'s Name,
    list: Vec<ShapeColumn>,
    positions: HashMap<String, usize>,
    /// No others exist.
    complete: bool,
    /// Read from the data, not just declared.
    seen: bool,
}

impl Columns<'_> {
    fn get(&self, name: &str) -> Option<&ShapeColumn> {
        Some(&self.list[*self.positions.get(&fold(name))?])
    }

    fn add(&mut self, name: &str, ty: Type, frame: Option<Frame>) -> usize {
        let origin = format!("from `{}`", self.source.text).into();
        self.positions.insert(fold(name), self.list.len());
        self.list.push(ShapeColumn { name: name.into(), ty, definition: None, origin, frame });
        self.list.len() - 1
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.list.iter().map(|column| column.name.as_str())
    }

    /// Help that names the columns that look like geometry.
    fn geometry_hint(&self, declaration: &SourceDeclaration) -> String {
        let like =
            |names: &[&str]| names.iter().find_map(|name| self.get(name)).map(|column| spell(&column.name));
        let settings = match (like(GEOMETRY_NAMES), like(X_NAMES), like(Y_NAMES)) {
            (Some(column), ..) => format!("`geometry={column}` and `crs=`"),
            (_, Some(x), Some(y)) if fold(&y).starts_with("lat") => format!("`x={x} y={y} crs=EPSG:4326`"),
            (_, Some(x), Some(y)) => format!("`x={x} y={y}` and `crs=`"),
            _ => "`geometry=`, or `x=` and `y=`,".into(),
        };
        let source = spell(&self.source.text);
        match declaration.implicit {
            true => {
                format!("declare it, with {settings} after `source {source} = {}`", declaration.summary())
            }
            false => format!("add {settings} to the source `{source}`"),
        }
    }
}

impl Checker<'_> {
    /// Adds the source to the program on first use. `None` after a mistake.
    pub(super) fn resolve_source(&mut self, index: usize) -> Option<(Relation, Rc<Shape>)> {
        if self.declared.sources[index].resolved.is_none() {
            self.check_link_column(index);
            let resolved = match self.declared.sources[index].producer {
                Some(producer) => self.produced_source(index, producer),
                None => self.stored_source(index),
            };
            let source = &mut self.declared.sources[index];
            source.resolved = Some(resolved.map(|(relation, shape)| (relation, Rc::new(shape))));
            if !source.implicit {
                self.index_source(index);
            }
        }
        self.declared.sources[index].resolved.clone().flatten()
    }

    /// A source that a mapping writes is that mapping's rows, whether or not it exists yet.
    fn produced_source(
        &mut self,
        index: usize,
        (mapping, into): (usize, usize),
    ) -> Option<(Relation, Shape)> {
        let producer = &self.declared.mappings[mapping];
        let (position, shape) = producer.checked.clone()?;
        let (producer, destination) = (producer.name.text.clone(), producer.into[into].destination.clone());
        let SourceDeclaration { ast, layout, .. } = &self.declared.sources[index];
        let (ast, layout) = (ast.clone(), layout.clone());
        let mut shape = Shape::clone(&shape);
        if let Some(frame) = &mut shape.geom
            && let Some(crs) = written_crs(&destination, frame.crs())
        {
            *frame = Frame::Known(crs);
        }
        let mut changed = layout.coordinates.map(|(x, _)| x.span);
        changed = changed
            .or(layout.geometry.filter(|name| !name.is(GEOM) || shape.geom.is_none()).map(|name| name.span));
        if let (Some((Frame::Known(stated), span)), Some(Frame::Known(written))) = (&layout.crs, &shape.geom)
        {
            changed = changed.or((stated != written).then_some(*span));
        }
        for declared in &ast.columns {
            let ty = self.type_named(&declared.ty);
            let written = shape.columns.iter().find(|column| declared.name.is(&column.name));
            if written.is_some_and(|column| !column.ty.is_open() && !ty.is_open() && column.ty != ty) {
                changed = changed.or(Some(declared.ty.span));
            }
        }
        if let Some(span) = changed.filter(|_| !shape.lenient) {
            let message = format!(
                "`{}` is what `{producer}` writes, so it has that mapping's columns and CRS",
                ast.name.text
            );
            let error = Diagnostic::new(Code::BAD_SETTING, span, message).label("this says otherwise");
            return self.fail(
                error.also(destination.span, "written here").help(format!("make the change in `{producer}`")),
            );
        }
        Some((Relation::Mapping(position), shape))
    }

    fn stored_source(&mut self, index: usize) -> Option<(Relation, Shape)> {
        let declaration = &self.declared.sources[index];
        let (ast, layout, span) = (declaration.ast.clone(), declaration.layout.clone(), declaration.span);
        let location = declaration.location.clone()?;
        let description = match self.catalog.get(&location) {
            Some(Err(unreadable)) => return self.fail(unreadable_source(declaration, unreadable)),
            Some(Ok(description)) => Some(description),
            None => None,
        };
        let mut columns = self.columns_of(&ast, &location, description)?;
        for setting in &ast.settings {
            self.index_columns(whole(setting), |_| columns.list.iter().map(ShapeColumn::symbol).collect());
        }
        let mut key: Vec<String> =
            layout.key.iter().filter_map(|name| self.source_column(&columns, name)).collect();
        if layout.key.is_empty() {
            key = description.map(|description| description.primary_key.clone()).unwrap_or_default();
        }
        let errors = self.errors;
        let from = self.geometry_columns(&columns, &layout);
        let lenient = from.is_none() && (errors != self.errors || layout.incomplete);
        let taken: Vec<String> = match &from {
            Some(GeometryColumns::One(column)) => vec![column.clone()],
            Some(GeometryColumns::Coordinates { x, y }) => vec![x.clone(), y.clone()],
            None => Vec::new(),
        };
        let is_taken = |name: &str| taken.iter().any(|taken| same_name(taken, name));
        let frame = from.as_ref().map(|_| self.source_frame(index, &columns, &taken));
        let undeclared_key: Vec<String> =
            key.iter().filter(|name| columns.get(name).is_none()).cloned().collect();
        if columns.complete {
            undeclared_key.iter().for_each(|name| _ = columns.add(name, Type::Unknown, None));
        }
        let no_geometry = from.is_none().then(|| columns.geometry_hint(&self.declared.sources[index]));
        columns.list.retain(|column| !is_taken(&column.name));

        let mut stored: Vec<_> =
            columns.list.iter().map(|column| (column.name.clone(), column.ty.clone())).collect();
        let position = self.program.sources.len();
        for name in undeclared_key.into_iter().filter(|_| !columns.complete) {
            self.declared.found_columns.insert((position, fold(&name)));
            stored.push((name, Type::Unknown));
        }
        let mut description = description.cloned();
        // A column is reprojected only if its CRS is known.
        let others = description.iter_mut().flat_map(|it| &mut it.columns).filter(|it| !is_taken(&it.name));
        for facts in others.filter_map(|it| it.geometry.as_mut()).filter(|_| layout.keeps_other_geometry) {
            facts.crs = None;
        }
        self.program.sources.push(ir::Source {
            name: ast.name.text.clone(),
            span,
            location,
            description,
            columns: stored,
            geometry: from
                .map(|from| ir::SourceGeometry { from, crs: frame.as_ref().and_then(Frame::crs).cloned() }),
            key: key.clone(),
        });
        let unseen_except = (!columns.complete).then_some(taken);
        let shape = Shape { columns: columns.list, geom: frame, unseen_except, key, lenient, no_geometry };
        Some((Relation::Source(position), shape))
    }

    fn columns_of<'s>(
        &mut self,
        source: &'s ast::Source,
        location: &Location,
        description: Option<&Description>,
    ) -> Option<Columns<'s>> {
        let seen = description.is_some();
        let complete = seen || (matches!(location, Location::Table(_)) && !source.columns.is_empty());
        let mut columns =
            Columns { source: &source.name, list: Vec::new(), positions: HashMap::new(), complete, seen };
        for stored in description.iter().flat_map(|description| &description.columns) {
            if let Some(twin) = columns.get(&stored.name) {
                let message =
                    format!("`{}` has the columns `{}` and `{}`", source.name.text, twin.name, stored.name);
                let error = Diagnostic::new(Code::DUPLICATE_COLUMN, source.name.span, message);
                return self.fail(error.help("names ignore case, so rename one of them in the data"));
            }
            let crs = stored.geometry.as_ref().and_then(|facts| facts.crs.clone());
            columns.add(&stored.name, stored.ty.clone(), crs.map(Frame::Known));
        }
        for declared in &source.columns {
            let ty = self.type_named(&declared.ty);
            let Some(name) = self.source_column(&columns, &declared.name) else { continue };
            let known = columns.positions.get(&fold(&name)).copied();
            let position = known.unwrap_or_else(|| columns.add(&name, Type::Unknown, None));
            let column = &mut columns.list[position];
            if let Some(first) = column.definition {
                let error = Diagnostic::new(
                    Code::DUPLICATE_COLUMN,
                    declared.name.span,
                    format!("`{name}` is declared twice"),
                );
                self.report(error.also(first, "first here"));
            } else if !ty.is_open()
                && ty != Type::Geometry
                && !column.ty.is_open()
                && !functions::can_cast(&column.ty, &ty)
            {
                let message = format!("`{name}` is stored as {}, which cannot be read as {ty}", column.ty);
                self.report(Diagnostic::new(Code::TYPE_MISMATCH, declared.ty.span, message));
            }
            (column.ty, column.definition) = (ty, Some(declared.name.span));
            self.index_name(declared.name.span, |_| column.symbol());
        }
        Some(columns)
    }

    /// The stored name of a column that a declaration mentions.
    fn source_column(&mut self, columns: &Columns, name: &Name) -> Option<String> {
        if let Some(column) = columns.get(&name.text) {
            self.index_name(name.span, |_| column.symbol());
            return Some(column.name.clone());
        }
        if !columns.seen {
            return Some(name.text.clone());
        }
        let message = format!("`{}` has no column `{}`", columns.source.text, name.text);
        let error = Diagnostic::new(Code::UNKNOWN_COLUMN, name.span, message);
        self.fail(suggesting(error, name, columns.names(), || {
            format!("it has {}", listing(columns.names(), "and"))
        }))
    }

    fn geometry_columns(&mut self, columns: &Columns, layout: &Layout) -> Option<GeometryColumns> {
        let mut column = |name: &Name, wanted: &str, fits: fn(&Type) -> bool| {
            let stored = self.source_column(columns, name)?;
            match columns.get(&stored).map(|column| &column.ty).filter(|ty| !ty.is_open() && !fits(ty)) {
                Some(ty) => {
                    let message = format!("`{stored}` is {ty}, but must hold {wanted}");
                    self.fail(Diagnostic::new(Code::TYPE_MISMATCH, name.span, message))
                }
                None => Some(stored),
            }
        };
        if let Some((x, y)) = &layout.coordinates {
            let [x, y] =
                [x, y].map(|name| column(name, "coordinates", |ty| ty.is_number() || *ty == Type::Text));
            return Some(GeometryColumns::Coordinates { x: x?, y: y? });
        }
        if let Some(name) = &layout.geometry {
            if name.is("none") && columns.get("none").is_none() {
                return None;
            }
            let fits = |ty: &Type| matches!(ty, Type::Geometry | Type::Text | Type::Json | Type::Other(_));
            return column(name, "geometry, WKT, WKB or GeoJSON", fits).map(GeometryColumns::One);
        }
        let geometries = columns.list.iter().filter(|column| column.ty == Type::Geometry);
        match &geometries.map(|column| column.name.clone()).collect::<Vec<_>>()[..] {
            [] => {
                (!columns.complete && columns.get(GEOM).is_none()).then(|| GeometryColumns::One(GEOM.into()))
            }
            [only] => Some(GeometryColumns::One(only.clone())),
            _ if layout.incomplete => None,
            several => {
                let message = format!(
                    "`{}` has several geometry columns: {}",
                    columns.source.text,
                    listing(several, "and")
                );
                let error = Diagnostic::new(Code::AMBIGUOUS_GEOMETRY, columns.source.span, message);
                self.fail(error.help(format!("choose one, as in `geometry={}`", spell(&several[0]))))
            }
        }
    }

    fn source_frame(&mut self, index: usize, columns: &Columns, geometry: &[String]) -> Frame {
        let source = &self.declared.sources[index];
        let name = &source.ast.name;
        let recorded: Option<&Crs> =
            geometry.first().and_then(|column| columns.get(column)?.frame.as_ref()?.crs());
        match (source.layout.crs.clone(), recorded) {
            (Some((stated, span)), recorded) => {
                // GeoJSON claims longitude and latitude whatever it holds.
                if let (Some(stated), Some(recorded)) = (stated.crs(), recorded)
                    && stated.srid().zip(recorded.srid()).is_some_and(|(stated, recorded)| stated != recorded)
                    && !matches!(
                        source.format(),
                        Some(Format::GeoJson | Format::GeoJsonLines | Format::TopoJson)
                    )
                {
                    let message = format!(
                        "`{}` records {}, but is read as {}",
                        name.text,
                        recorded.name(),
                        stated.name()
                    );
                    let help =
                        format!("to reproject it, remove `crs=` and add the line `crs {}`", stated.name());
                    let warning = Diagnostic::new(Code::CRS_OVERRIDDEN, span, message);
                    self.report(warning.label("relabels the coordinates, and does not move them").help(help));
                }
                stated
            }
            (None, Some(recorded)) => Frame::Known(recorded.clone()),
            _ if source.layout.incomplete => Frame::Mistaken,
            _ if !columns.seen && source.layout.coordinates.is_none() => Frame::Unseen,
            _ => {
                let error = Diagnostic::new(
                    Code::MISSING_CRS,
                    name.span,
                    format!("`{}` has no CRS recorded", name.text),
                );
                let help = match source.implicit {
                    true => "declare it as a source with `crs=`, and pass that source's name",
                    false => {
                        "say which CRS its coordinates are in, as in `crs=EPSG:4326` for longitude and latitude"
                    }
                };
                Frame::Missing(Box::new(error.label("needs `crs=`").help(help)))
            }
        }
    }

    /// Where a type mismatch names a file's column that just missed being numbers or dates, says why it did.
    pub(super) fn with_reason_for_text(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let is_mismatch = [Code::TYPE_MISMATCH, Code::BAD_ARGUMENTS].contains(&diagnostic.code);
        let labels = diagnostic.secondary.iter().chain([&diagnostic.primary]).filter(|_| is_mismatch);
        let quoted = labels.filter_map(|label| self.quote(label.span));
        let words: Vec<_> =
            quoted.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
        let reason = words.iter().find_map(|word| {
            self.program.sources.iter().find_map(|source| {
                let (name, _) =
                    source.columns.iter().find(|(name, ty)| same_name(name, word) && *ty == Type::Text)?;
                let misfit =
                    source.description.as_ref()?.file.as_ref()?.spellings.get(name)?.misfit.as_ref()?;
                Some(format!(
                    "`{name}` is text because `{}` holds values such as `{}`",
                    source.name,
                    misfit.escape_debug()
                ))
            })
        });
        if let Some(reason) = reason {
            let remedy =
                "use `try_cast`, or say how to read them with a declared type, `decimal=` or `dates=`";
            diagnostic.help = Some(format!("{reason}; {remedy}"));
        }
        diagnostic
    }

    pub(super) fn note_unseen_sources(&mut self) {
        let sources = self.declared.sources.iter();
        let unseen: Vec<&SourceDeclaration> = sources
            .filter(|source| match &source.resolved {
                Some(Some((Relation::Source(_), shape))) => shape.unseen_except.is_some(),
                _ => false,
            })
            .collect();
        let Some(first) = unseen.first() else { return };
        let names = listing(unseen.iter().map(|source| &source.ast.name.text), "and");
        let message = format!(
            "could not see {names}, so {} columns are not checked",
            if unseen.len() == 1 { "its" } else { "their" }
        );
        let mut note = Diagnostic::new(Code::UNSEEN_SOURCES, first.ast.name.span, message);
        if first.implicit {
            note = note.help("name files or tables with `--base` and `--with`; tables need `--db`");
        } else if unseen.iter().any(|source| matches!(source.location, Some(Location::Table(_)))) {
            note =
                note.help("pass `--db URL`, record the tables with `mapc schema`, or declare their columns");
        } else if unseen
            .iter()
            .any(|source| matches!(&source.location, Some(Location::File(file)) if file.remote.is_some()))
        {
            note = note.help("`check` downloads nothing; it sees remote files once a run has fetched them");
        }
        self.report(note);
    }
}

fn unreadable_source(source: &SourceDeclaration, unreadable: &Unreadable) -> Diagnostic {
    let at_fault = unreadable.setting.as_ref();
    let setting = at_fault.and_then(|name| source.ast.settings.iter().find(|setting| setting.name.is(name)));
    let span = setting.map_or(source.place_span(), |setting| setting.value.span);
    Diagnostic {
        help: unreadable.help.clone(),
        ..Diagnostic::new(Code::UNREADABLE_SOURCE, span, &unreadable.message)
    }
}
