//! A source's declaration: where it is, and what its settings say.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::catalog::{FileLocation, Format, Location};
use crate::check::expr::units::Frame;
use crate::check::pipeline::row::Shape;
use crate::check::{Checker, spell, vocabulary};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::Relation;
use crate::syntax::ast::{self, Name, Place};
use crate::text::Span;

pub const X_NAMES: &[&str] = &["x", "lon", "lng", "long", "longitude", "easting", "x_coord"];
pub const Y_NAMES: &[&str] = &["y", "lat", "latitude", "northing", "y_coord"];

pub struct SourceDeclaration {
    pub ast: Rc<ast::Source>,
    pub span: Span,
    /// `None` after a mistake.
    pub location: Option<Location>,
    /// Named on the command line, or stood in for a pipeline's base.
    pub implicit: bool,
    /// The mapping that writes it, and which of its `into` stages does.
    pub producer: Option<(usize, usize)>,
    /// The mapping that gives the links of a `files from` source.
    pub lister: Option<usize>,
    pub layout: Layout,
    pub resolved: Option<Option<(Relation, Rc<Shape>)>>,
}

/// What a source's settings say of its columns.
#[derive(Clone, Default)]
pub struct Layout {
    pub key: Vec<Name>,
    pub geometry: Option<Name>,
    pub coordinates: Option<(Name, Name)>,
    pub crs: Option<(Frame, Span)>,
    /// `reproject=geom`
    pub keeps_other_geometry: bool,
    /// A setting was not understood, so the geometry may be missing for that reason.
    pub incomplete: bool,
}

impl SourceDeclaration {
    pub fn format(&self) -> Option<Format> {
        match self.location.as_ref()? {
            Location::File(file) => file.format(),
            Location::Table(_) => None,
        }
    }

    pub fn place_span(&self) -> Span {
        place_span(&self.ast.place).unwrap_or(self.ast.name.span)
    }

    /// Its place and its CRS, on one line.
    pub fn summary(&self) -> String {
        let place = match &self.location {
            Some(_) if matches!(self.ast.place, Place::FilesFrom(_)) => "files from a list of links".into(),
            Some(Location::File(file)) => format!("file '{}'", file.path.display()),
            Some(Location::Table(name)) => format!("table {}", name.0.join(".")),
            None => return String::new(),
        };
        match self.resolved.iter().flatten().next().map(|(_, shape)| &shape.geom) {
            Some(Some(Frame::Known(crs))) => format!("{place}, in {}", crs.name()),
            Some(Some(Frame::Missing(_))) => format!("{place}, with no CRS recorded"),
            Some(None) => format!("{place}, with no geometry"),
            _ => place,
        }
    }
}

pub fn place_span(place: &Place) -> Option<Span> {
    match place {
        Place::File(path) | Place::FilesFrom(path) => Some(path.span),
        Place::Table(parts) => {
            let (first, last) = (parts.first()?.span, parts.last()?.span);
            Some(if first.file == last.file && first.start <= last.start { first.to(last) } else { last })
        }
    }
}

impl Checker<'_> {
    /// `legal` is the settings that it takes beside those of its place.
    pub fn declare_source(
        &mut self,
        source: ast::Source,
        span: Span,
        legal: &[&'static [vocabulary::Setting]],
    ) -> usize {
        let (location, layout) = self.locate(&source, legal).unzip();
        let (ast, layout) = (Rc::new(source), layout.unwrap_or_default());
        let source = SourceDeclaration {
            ast,
            span,
            location,
            implicit: false,
            producer: None,
            lister: None,
            layout,
            resolved: None,
        };
        self.declared.sources.push(source);
        self.declared.sources.len() - 1
    }

    fn locate(
        &mut self,
        source: &ast::Source,
        legal: &[&'static [vocabulary::Setting]],
    ) -> Option<(Location, Layout)> {
        let (location, settings) = match &source.place {
            Place::Table(parts) => {
                let settings = self.settings(&source.settings, legal, "a table source");
                (self.table_name(parts).map(Location::Table), settings)
            }
            Place::File(path) | Place::FilesFrom(path) => {
                let settings = self.settings(
                    &source.settings,
                    &[legal, &[vocabulary::READ_FILE, vocabulary::DOWNLOAD]].concat(),
                    "a file source",
                );
                let errors = self.errors;
                let (path, remote) = self.file_place(&source.place, path, &settings)?;
                let mut reading = BTreeMap::new();
                for name in vocabulary::READ_FILE.iter().map(|setting| setting.name) {
                    let Some(value) = settings.value(name) else { continue };
                    if name != "format" || self.format(value).is_some() {
                        reading.extend(
                            self.setting_value(value).map(|value| (name.to_owned(), value.to_string())),
                        );
                    }
                }
                (
                    (errors == self.errors).then_some(Location::File(FileLocation {
                        path,
                        settings: reading,
                        remote,
                    })),
                    settings,
                )
            }
        };
        let errors = self.errors;
        let [geometry, x, y] =
            ["geometry", "x", "y"].map(|name| settings.value(name).and_then(|it| self.word(it)));
        match (settings.span("geometry"), settings.span("x"), settings.span("y")) {
            (Some(one), Some(other), _) | (Some(one), _, Some(other)) => {
                let error = Diagnostic::new(Code::BAD_SETTING, other, "the geometry is given in two ways");
                self.report(error.also(one, "already given here").help("keep `geometry=`, or `x=` and `y=`"));
            }
            (None, Some(alone), None) | (None, None, Some(alone)) if !settings.incomplete => {
                let error = Diagnostic::new(Code::MISSING_SETTING, alone, "a point needs both `x=` and `y=`");
                self.report(error.label("only one is given"));
            }
            _ => {}
        }
        if let (Some(x), Some(y)) = (&x, &y)
            && Y_NAMES.iter().any(|name| x.is(name) && name.len() > 1)
            && X_NAMES.iter().any(|name| y.is(name))
        {
            let warning = Diagnostic::new(Code::SWAPPED_AXES, x.span, "`x=` and `y=` look swapped");
            let help = format!("write `x={} y={}`", spell(&y.text), spell(&x.text));
            self.report(warning.label("x runs east, in every CRS").also(y.span, "y runs north").help(help));
        }
        let primary = || {
            let facts = self.catalog.get(location.as_ref()?)?.as_ref().ok()?.file.as_ref()?;
            Some(Name { text: facts.primary_geometry.clone()?, span: source.name.span })
        };
        let geometry = geometry.or_else(|| primary().filter(|_| x.is_none() && y.is_none()));
        let reproject =
            settings.value("reproject").and_then(|it| self.choice(it, "reproject", vocabulary::REPROJECTED));
        let layout = Layout {
            keeps_other_geometry: reproject == Some("geom"),
            incomplete: settings.incomplete || errors != self.errors,
            key: settings.value("key").map(|key| self.words(key)).unwrap_or_default(),
            crs: settings
                .value("crs")
                .map(|crs| (self.crs(crs).map_or(Frame::Mistaken, Frame::Known), crs.span)),
            geometry,
            coordinates: x.zip(y),
        };
        Some((location?, layout))
    }
}
