//! The engines that one command uses: DuckDB, started when first needed, and perhaps a server.

use std::path::{Path, PathBuf};

use super::duckdb::{self, DuckDb};
use super::postgres::{self, Postgres};
use super::schema_file::SchemaFile;
use super::trino::{self, Trino};
use super::{Error, Result, Server, files};
use crate::catalog::{Catalog, Location, TableName};
use crate::types::Engine;

/// What `--db` names. It has no `Debug`, because an address may hold a password.
#[derive(Clone)]
pub enum Database {
    Duckdb(PathBuf),
    Postgres(String),
    Trino(String),
}

impl Database {
    pub fn parse(address: &str) -> Result<Self> {
        let path = Path::new(address);
        let is_extension = |known: &&str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(known));
        if trino::Address::recognises(address) {
            Ok(Self::Trino(address.into()))
        } else if postgres::ConnectionParameters::recognises(address) {
            Ok(Self::Postgres(address.into()))
        } else if !address.contains("://") && ["duckdb", "ddb", "db"].iter().any(is_extension) {
            Ok(Self::Duckdb(path.into()))
        } else {
            Err(Error::system("`--db` names no database that mapc can use").help(
                "give `postgres://USER@HOST/DATABASE`, \"host=HOST dbname=DATABASE\", \
                 `trino://USER@HOST:PORT/CATALOG/SCHEMA` or a `.duckdb` file",
            ))
        }
    }

    pub fn engine(&self) -> Engine {
        match self {
            Self::Duckdb(_) => Engine::Duckdb,
            Self::Postgres(_) => Engine::Postgis,
            Self::Trino(_) => Engine::Trino,
        }
    }
}

/// DuckDB, started when first needed, and perhaps a connection to a server.
pub struct Session {
    pub(crate) duckdb: DuckDb,
    pub(crate) server: Option<Box<dyn Server>>,
}

impl Session {
    /// Connects to the database, if one is given. Without one, programs run on DuckDB in memory.
    pub fn open(database: Option<Database>, mut settings: duckdb::Settings) -> Result<Self> {
        let mut server: Option<Box<dyn Server>> = None;
        match database {
            Some(Database::Postgres(address)) => server = Some(Box::new(Postgres::connect(&address)?)),
            Some(Database::Trino(address)) => server = Some(Box::new(Trino::connect(&address)?)),
            Some(Database::Duckdb(path)) => settings.database = Some(path),
            None => {}
        }
        Ok(Self { duckdb: DuckDb::new(settings), server })
    }

    /// The engine of the database, if one was given.
    pub fn engine(&self) -> Option<Engine> {
        let in_file = self.duckdb.settings().database.as_ref().map(|_| Engine::Duckdb);
        self.server.as_ref().map(|server| server.engine()).or(in_file)
    }

    /// Describes what it can see. With no database, tables are looked up in the schema file that is
    /// in `folder` or above it.
    pub fn describe(&mut self, locations: &[Location], folder: &Path) -> Result<Catalog> {
        if let Some(path) = self.duckdb.settings().database.as_ref().filter(|path| !path.exists())
            && locations.iter().any(|location| matches!(location, Location::Table(_)))
        {
            return Err(Error::system(format!(
                "there is no database {} to read tables from",
                path.display()
            )));
        }
        let mut catalog = Catalog::new();
        let mut tables: Vec<&TableName> = Vec::new();
        for location in locations {
            match location {
                Location::File(file) => {
                    let described = files::describe(file, &mut self.duckdb).transpose()?;
                    catalog.extend(described.map(|described| (location.clone(), described)));
                }
                Location::Table(name) => tables.push(name),
            }
        }
        let locations = tables.iter().map(|&name| Location::Table(name.clone()));
        if tables.is_empty() {
            return Ok(catalog);
        } else if let Some(server) = &self.server {
            catalog.extend(locations.zip(server.describe(&tables)?));
        } else if self.engine().is_some() {
            for (location, name) in locations.zip(&tables) {
                let name = if name.0.len() > 1 { &self.within_database(name) } else { name };
                catalog.insert(location, files::describe_table(name, &mut self.duckdb)?);
            }
        } else if let Some(path) = SchemaFile::find(folder) {
            let recorded = SchemaFile::read(&path)?;
            let described = locations.zip(tables.iter().map(|name| recorded.describe(name)));
            catalog
                .extend(described.filter_map(|(location, description)| Some((location, Ok(description?)))));
        }
        Ok(catalog)
    }
}

impl From<duckdb::Error> for Error {
    fn from(error: duckdb::Error) -> Self {
        match error {
            duckdb::Error::Statement { kind, message } => {
                // What follows quotes generated SQL, where mapc points at the user's own text.
                let message = message.split("\n\nLINE ").next().unwrap_or_default().trim();
                match kind.as_str() {
                    "Conversion" | "Constraint" | "Invalid Input" | "Out of Range" => Self::data(message),
                    "Out of Memory" => Self::statement(message.lines().next().unwrap_or_default())
                        .help("raise `--memory-limit`, or lower `--jobs`"),
                    _ => Self::statement(message),
                }
            }
            duckdb::Error::Program { message, help } => {
                let mut error = Self::system(message);
                error.help = help;
                error
            }
        }
    }
}
