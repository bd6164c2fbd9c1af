//! A function's SQL on each engine, as text with holes that `sql::expr` fills.

use super::{Argument, Mismatch};
use crate::crs::Crs;
use crate::types::Engine;

/// SQL in which, outside string literals:
///
/// - `$name` is the argument of that name, and `$1` the first. Each is evaluated once, however
///   often it is written. A repeated parameter's name stands for all its arguments.
/// - `$text1` is the first of `texts`, `$type` the result's SQL type, `$srid` the working SRID, and
///   `$now` the start of the run.
/// - `@name(…)` calls a helper from the table.
/// - `@to_crs(g)` reprojects from the working CRS to `crs`. `@point_to_crs(g)` does so for a point, and
///   `@from_crs(g)` takes a point the other way.
#[derive(Debug, Default)]
pub struct Template {
    pub sql: String,
    /// Constants that hold users' text, and so are still to be quoted.
    pub texts: Vec<String>,
    /// EPSG:4326 if there is none.
    pub crs: Option<Crs>,
}

impl<T: Into<String>> From<T> for Template {
    fn from(sql: T) -> Self {
        Self { sql: sql.into(), ..Self::default() }
    }
}

/// Writes SQL that depends on the arguments' types or constant values, or refuses them.
type Builder = fn(&[Argument], Engine) -> Result<Template, Mismatch>;

#[derive(Debug, Default)]
pub(super) struct Sql {
    standard: String,
    builder: Option<Builder>,
    /// The engines that differ from the standard.
    exceptions: Vec<(Engine, String)>,
    runs_on_trino: bool,
}

/// There is one table, so a piece of SQL equals only itself.
impl PartialEq for Sql {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// SQL for DuckDB and PostGIS, unless they state their own. Trino refuses it until it is given its own.
pub(super) fn sql(standard: impl Into<String>) -> Sql {
    Sql { standard: standard.into(), ..Sql::default() }
}

/// SQL that serves Trino too.
pub(super) fn portable(sql: impl Into<Sql>) -> Sql {
    Sql { runs_on_trino: true, ..sql.into() }
}

pub(super) fn built(builder: Builder) -> Sql {
    Sql { builder: Some(builder), ..Sql::default() }
}

impl<T: Into<String>> From<T> for Sql {
    fn from(standard: T) -> Self {
        sql(standard)
    }
}

impl Sql {
    pub fn duckdb(self, sql: impl Into<String>) -> Self {
        self.on(Engine::Duckdb, sql)
    }

    pub fn postgis(self, sql: impl Into<String>) -> Self {
        self.on(Engine::Postgis, sql)
    }

    pub fn trino(self, sql: impl Into<String>) -> Self {
        portable(self.on(Engine::Trino, sql))
    }

    fn on(mut self, engine: Engine, sql: impl Into<String>) -> Self {
        self.exceptions.push((engine, sql.into()));
        self
    }

    pub fn runs_on(&self, engine: Engine) -> bool {
        match engine {
            Engine::Duckdb | Engine::Postgis => true,
            Engine::Trino => self.runs_on_trino,
        }
    }

    pub fn template(&self, arguments: &[Argument], engine: Engine) -> Result<Template, Mismatch> {
        match (self.exceptions.iter().find(|(on, _)| *on == engine), self.builder) {
            (Some((_, sql)), _) => Ok(sql.into()),
            (_, Some(build)) => build(arguments, engine),
            _ => Ok(self.standard.as_str().into()),
        }
    }

    pub fn check(&self, arguments: &[Argument]) -> Result<(), Mismatch> {
        let mut engines = Engine::ALL.into_iter().filter(|engine| self.runs_on(*engine));
        engines.try_for_each(|engine| self.template(arguments, engine).map(drop))
    }
}

impl Template {
    pub(super) fn with_texts(sql: impl Into<String>, texts: impl IntoIterator<Item = String>) -> Self {
        Self { texts: texts.into_iter().collect(), ..Self::from(sql) }
    }
}

/// The value of an argument that is read before the run, such as a regex. `what` names it.
pub(super) fn constant<'a>(arguments: &[Argument<'a>], at: usize, what: &str) -> Result<&'a str, Mismatch> {
    arguments[at].text.ok_or_else(|| {
        Mismatch::new(format!("the {what} must be constant text"))
            .at(at)
            .help("write it in quotes, or as a `param`: it is checked before the run")
    })
}
