//! `into`: where a mapping says that its rows go.

use std::path::{Path, PathBuf};

use crate::catalog::{Format, Location};
use crate::check::declared::settings::GivenSettings;
use crate::check::pipeline::mappings::Flow;
use crate::check::pipeline::row::Row;
use crate::check::sources::locations::place_span;
use crate::check::{Checker, fold, listing, vocabulary};
use crate::crs::Crs;
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{Destination, Target, WriteMode};
use crate::syntax::ast::{Expr, ExprKind, Name, Place, Stage, StageKind};
use crate::text::Span;

/// An `into` stage. A table's columns are filled in once the output's are known.
#[derive(Clone)]
pub struct Planned {
    pub destination: Destination,
    key: Vec<Name>,
    update: Option<Vec<Name>>,
}

/// Equal for all ways to name one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// The folded layer of a GeoPackage, if one is named.
    File(PathBuf, Option<String>),
    Table(Vec<String>),
}

impl Site {
    /// Itself, and for a layer the file that holds it.
    pub fn with_whole_file(self) -> impl Iterator<Item = Site> {
        let whole =
            if let Self::File(path, Some(_)) = &self { Some(Self::File(path.clone(), None)) } else { None };
        std::iter::once(self).chain(whole)
    }
}

impl Checker<'_> {
    pub fn site_of_target(&self, target: &Target) -> Option<Site> {
        match target {
            Target::Screen => None,
            Target::File { path, format, layer } => Some(Site::File(
                self.options.identity(path),
                (*format == Format::GeoPackage).then(|| fold(layer)),
            )),
            Target::Table { name, .. } => Some(self.site_of_table(name)),
        }
    }

    pub fn site_of_location(&self, location: &Location) -> Site {
        match location {
            Location::File(file) => {
                let layer = file.settings.get("layer").filter(|_| file.format() == Some(Format::GeoPackage));
                Site::File(self.options.identity(&file.path), layer.map(|layer| fold(layer)))
            }
            Location::Table(name) => self.site_of_table(name),
        }
    }

    /// `None` for any other stage, and after a mistake.
    pub fn plan_destination(&mut self, stage: &Stage, mapping: &str) -> Option<Planned> {
        let StageKind::Into(place) = &stage.kind else { return None };
        let span = place_span(place).unwrap_or(stage.span);
        let settings = match place {
            Place::Table(_) => self.settings(&stage.settings, &[vocabulary::INTO_TABLE], "`into table`"),
            _ => self.settings(&stage.settings, &[vocabulary::INTO_FILE], "`into file`"),
        };
        let crs = settings.value("crs").and_then(|crs| self.crs(crs));
        let key = settings.value("key").map(|key| self.words(key)).unwrap_or_default();
        let update = settings.value("update").map(|update| self.words(update));
        let target = match place {
            Place::Table(parts) => {
                let mode = self.write_mode(&settings);
                // As in SQL, a table is created in lower case unless its name is quoted.
                let folded = |part: &Name| match self.texts.slice(part.span) == part.text {
                    true => Name { text: part.text.to_ascii_lowercase(), span: part.span },
                    false => part.clone(),
                };
                let parts: Vec<Name> = parts.iter().map(folded).collect();
                Target::Table { name: self.table_name(&parts)?, mode, key: Vec::new() }
            }
            Place::File(path) | Place::FilesFrom(path) => {
                let layer = settings.value("layer").and_then(|layer| self.word(layer));
                let stated = settings.value("format").map(|format| self.format(format));
                let path = self.path(path)?;
                let format =
                    self.writable_format(&path, stated.map_or(Some(None), |format| format.map(Some))?, span)?;
                Target::File { path, format, layer: layer.map_or(mapping.into(), |layer| layer.text) }
            }
        };
        Some(Planned { destination: Destination { target, crs, span }, key, update })
    }

    fn write_mode(&mut self, settings: &GivenSettings) -> Option<WriteMode> {
        let mode = match settings.value("mode") {
            Some(mode) => Some(self.choice(mode, "mode", vocabulary::MODES)?),
            None => None,
        };
        match (mode, settings.span("mode"), settings.span("update")) {
            _ if settings.incomplete => {}
            (Some("upsert"), Some(span), _) if settings.value("key").is_none_or(is_empty_tuple) => {
                let error = Diagnostic::new(Code::MISSING_SETTING, span, "`mode=upsert` needs `key=`");
                self.report(
                    error.help("name the columns that identify a row, as in `key=way_id` or `key=(a, b)`"),
                );
            }
            (mode, _, Some(span)) if mode != Some("upsert") => {
                let error = Diagnostic::new(Code::BAD_SETTING, span, "`update=` is only for `mode=upsert`");
                self.report(error.help("add `mode=upsert`, or remove `update=`"));
            }
            _ => {}
        }
        Some(match mode? {
            "replace" => WriteMode::Replace,
            "append" => WriteMode::Append,
            _ => WriteMode::Upsert { update: Vec::new() },
        })
    }

    pub fn writable_format(&mut self, path: &Path, stated: Option<Format>, span: Span) -> Option<Format> {
        let message = match stated.or_else(|| Format::of_path(path)) {
            Some(format) if format.is_writable() => return Some(format),
            Some(Format::Shapefile) => {
                "mapc writes no Shapefiles, which silently cut names and values".into()
            }
            Some(Format::Duckdb) => {
                let error =
                    Diagnostic::new(Code::UNWRITABLE, span, "a DuckDB database is not written as a file");
                return self.fail(error.help("write `into table NAME`, and pass the file as `--db`"));
            }
            Some(_) => "mapc reads this format, but does not write it".into(),
            None => format!("cannot tell the format of `{}` from its extension", path.display()),
        };
        let writable = Format::NAMES.iter().filter(|(format, _)| format.is_writable());
        let help = format!("write {}", listing(writable.map(|(_, names)| format!(".{}", names[0])), "or"));
        self.fail(Diagnostic::new(Code::UNWRITABLE, span, message).help(help))
    }

    /// Checks a mapping's destinations against the row that leaves it.
    pub fn complete_destinations(&mut self, mapping: usize, row: &Row) {
        let mut into = std::mem::take(&mut self.declared.mappings[mapping].into);
        let flow = Flow::new(row.clone(), &self.declared.mappings[mapping].name.text);
        for Planned { destination, key: key_names, update: update_names } in &mut into {
            if destination.crs.is_some() && self.geom_of(row).is_some() {
                self.need_crs(destination.span);
            }
            let Target::Table { mode, key, .. } = &mut destination.target else { continue };
            *key = self.output_columns(&flow, key_names);
            let Some(WriteMode::Upsert { update }) = mode else { continue };
            let is_key = |name: &str| key_names.iter().any(|key| key.is(name));
            if let Some(name) = update_names.iter().flatten().find(|name| is_key(&name.text)) {
                let error = Diagnostic::new(
                    Code::BAD_SETTING,
                    name.span,
                    format!("`{}` is the key, which never changes", name.text),
                );
                self.report(error.help("remove it from `update=`"));
            }
            *update = match update_names {
                Some(names) => self.output_columns(&flow, names),
                None => {
                    self.need_all_columns(row, "`mode=upsert` with no `update=`", destination.span);
                    row.names().filter(|name| !is_key(name)).map(str::to_owned).collect()
                }
            };
        }
        self.declared.mappings[mapping].into = into;
    }

    fn output_columns(&mut self, flow: &Flow, names: &[Name]) -> Vec<String> {
        let mut columns = Vec::new();
        for name in names {
            let slot = flow.row.get(&name.text);
            match slot {
                Some(slot) => self.index_name(name.span, |checker| checker.column_symbol(slot)),
                None if flow.row.holder(&name.text).is_some() => {}
                None => self.missing_column(flow, name),
            }
            let column = slot.map_or(&name.text, |slot| &slot.name);
            if !columns.contains(column) {
                columns.push(column.clone());
            }
        }
        columns
    }

    pub fn output_is_input(destination: &Destination, read: Span) -> Diagnostic {
        let error = Diagnostic::new(Code::OUTPUT_IS_INPUT, destination.span, "this output is also an input");
        let help = match destination.target {
            Target::File { format: Format::GeoPackage, .. } => {
                "write to another file or layer; a source that reads a GeoPackage being written needs `layer=`"
            }
            _ => "write somewhere else, so that the input survives and a second run gives the same rows",
        };
        error.label("written here").also(read, "read here").help(help)
    }
}

/// The CRS to write, where it is not simply the `working` one. GeoJSON is longitude and latitude.
pub fn written_crs(destination: &Destination, working: Option<&Crs>) -> Option<Crs> {
    destination.crs.clone().or((destination.is_geojson() && working.is_some()).then(Crs::wgs84))
}

fn is_empty_tuple(value: &Expr) -> bool {
    matches!(&value.kind, ExprKind::Tuple(items) if items.is_empty())
}
