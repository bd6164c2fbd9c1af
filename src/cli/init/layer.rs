//! Looks at a file or table, to learn how to declare it and what it holds.

use std::path::Path;

use crate::catalog::{Description, Location};
use crate::check::{GEOMETRY_NAMES, X_NAMES, Y_NAMES};
use crate::engine::run::{self, Place};
use crate::engine::{Context, Error, Result, Session};
use crate::project::{Entry, Loader, Options, Project, folder_of, route};
use crate::syntax::words::{spell_name, spell_text};
use crate::types::{Engine, Type, same_name};

const KEY_NAMES: &[&str] = &["id", "fid", "gid", "osm_id", "objectid"];

pub struct Layer {
    /// Fit to stand unquoted.
    pub name: String,
    location: Location,
    settings: Vec<String>,
    /// Those that do not become `geom`.
    pub columns: Vec<String>,
    /// 0 for points, 1 for lines, 2 for polygons; `None` without geometry.
    pub dimension: Option<u8>,
}

impl Layer {
    /// `given` is read as the same flag of `mapc run` is.
    pub fn look((flag, given): (&str, &str), layer: Option<&str>, session: &mut Session) -> Result<Self> {
        let options = Options { base: Some(given.into()), ..Options::default() };
        let location = load("limit 1".into(), options)?.locations().pop();
        let mut location =
            location.ok_or_else(|| Error::system(format!("`{flag}` names no file or table")))?;
        let mut settings = Vec::new();
        let own_name = match &mut location {
            Location::Table(name) => name.0.last().cloned(),
            Location::File(file) => {
                file.settings.extend(layer.map(|layer| ("layer".into(), layer.into())));
                settings.extend(layer.map(|layer| format!("layer={}", spell_text(layer))));
                layer.map(String::from).or(file.path.file_stem().map(|stem| stem.to_string_lossy().into()))
            }
        };
        let description =
            match session.describe(std::slice::from_ref(&location), Path::new(""))?.remove(&location) {
                Some(Ok(description)) => description,
                Some(Err(unreadable)) => {
                    let mut error = Error::data(unreadable.message);
                    error.help =
                        unreadable.help.map(|help| help.replace("layer=", &format!("{flag}-layer ")));
                    return Err(error);
                }
                None => {
                    let help = "for a table, add `--db URL`; a remote file must be downloaded first";
                    return Err(Error::system(format!("cannot look at `{given}`")).help(help));
                }
            };
        let name = identifier(&own_name.unwrap_or_default());
        let mut side = Self { name, location, settings, columns: Vec::new(), dimension: None };
        side.find_columns(&description, session)?;
        Ok(side)
    }

    pub fn is_table(&self) -> bool {
        matches!(self.location, Location::Table(_))
    }

    /// For a file in `folder`.
    pub fn declaration(&self, folder: &Path) -> String {
        let place = match &self.location {
            Location::File(file) => format!("file {}", spell_text(&relative(&file.path, folder))),
            Location::Table(name) => {
                format!("table {}", name.0.iter().map(|part| spell_name(part)).collect::<Vec<_>>().join("."))
            }
        };
        format!("source {} = {place} {}\n", self.name, self.settings.join(" "))
    }

    fn find_columns(&mut self, description: &Description, session: &mut Session) -> Result<()> {
        let columns = &description.columns;
        let like = |names: &[&str]| {
            let mut found =
                names.iter().filter_map(|name| columns.iter().find(|it| same_name(&it.name, name)));
            found.next().map(|column| &column.name)
        };
        if let Some(key) = like(KEY_NAMES).filter(|_| description.primary_key.is_empty()) {
            self.settings.push(format!("key={}", spell_name(key)));
        }
        let stored: Vec<_> = columns.iter().filter(|it| it.ty == Type::Geometry).map(|it| &it.name).collect();
        let mut taken = stored.clone();
        match (stored.first().copied().or(like(GEOMETRY_NAMES)), like(X_NAMES).zip(like(Y_NAMES))) {
            (Some(column), _) => {
                if stored.len() != 1 {
                    self.settings.push(format!("geometry={}", spell_name(column)));
                }
                taken.push(column);
                self.dimension = Some(self.commonest_dimension(session)?);
            }
            (None, Some((x, y))) => {
                self.settings.push(format!("x={} y={}", spell_name(x), spell_name(y)));
                if y.to_lowercase().starts_with("lat") {
                    self.settings.push("crs=EPSG:4326".into());
                }
                taken.extend([x, y]);
                self.dimension = Some(0);
            }
            (None, None) => {}
        }
        self.columns =
            columns.iter().map(|it| &it.name).filter(|name| !taken.contains(name)).cloned().collect();
        Ok(())
    }

    /// Of the first rows, since most formats promise nothing. Where they cannot be read, checking the
    /// draft says why, and any answer will do.
    fn commonest_dimension(&self, session: &mut Session) -> Result<u8> {
        let pipeline = "limit 1000 | group agg mode(st_dimension(geom)) as dimension";
        let text = format!(
            "{}mapping \"a look\" from {} {{ {pipeline} }}",
            self.declaration(Path::new(".")),
            self.name
        );
        let target = Some(session.engine().unwrap_or(Engine::Duckdb));
        let project = load(text, Options { target, ..Options::default() })?;
        let catalog = session.describe(&project.locations(), project.folder())?;
        let Some(program) = project.check(&catalog).program else { return Ok(0) };
        let summary = run::run(program, session, 1, |_, _, _| {}).map_err(|failure| *failure.error)?;
        let found = summary.mappings.iter().flat_map(|mapping| &mapping.outputs).find_map(|output| {
            let Place::Screen(shown) = &output.place else { return None };
            shown.rows.first()?.first()?.as_ref()?.parse().ok()
        });
        Ok(found.unwrap_or(0))
    }
}

fn load(content: String, options: Options) -> Result<Project> {
    Loader::default()
        .load(Entry::Text { name: "<init>".into(), content }, options)
        .context(|| "cannot read the source")
}

/// `Bus stops 2024` becomes `bus_stops_2024`.
pub fn identifier(name: &str) -> String {
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let plain = words.join("_").to_lowercase();
    let is_free = spell_name(&plain) == plain && !["base", "other"].contains(&plain.as_str());
    if is_free { plain } else { format!("layer_{plain}") }
}

/// How a file in `folder` names `path`. An absolute path stays as it was given.
fn relative(path: &Path, folder: &Path) -> String {
    if path.is_absolute() {
        return path.display().to_string();
    }
    route(folder, folder_of(path)).join(path.file_name().unwrap_or_default()).display().to_string()
}
