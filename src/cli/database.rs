//! The `--db` option.

use crate::engine::postgres::ConnectionParameters;
use crate::engine::{Database, Error, Result, Session, duckdb};
use crate::types::Engine;

#[derive(Clone, Debug, clap::Args)]
pub struct DatabaseArgs {
    /// A postgres:// URL, a "host=… dbname=…" string, a trino:// URL, or a .duckdb file
    ///
    /// What a URL leaves out comes from the PG* variables and ~/.pgpass, as for psql, so `postgres://` alone
    /// is enough where those are set. For trino://USER@HOST:PORT/CATALOG/SCHEMA, a password or token comes
    /// from TRINO_PASSWORD or TRINO_TOKEN.
    #[arg(long, value_name = "URL", env = "MAPC_DB", hide_env_values = true)]
    db: Option<String>,
}

impl DatabaseArgs {
    pub fn database(&self) -> Result<Option<Database>> {
        self.db.as_deref().filter(|address| !address.is_empty()).map(Database::parse).transpose()
    }

    /// The `target` that was asked for, which the database must not contradict.
    pub fn engine_for(&self, target: Option<Engine>) -> Result<Engine> {
        let connected = self.database()?.map(|database| database.engine());
        let engine = target.or(connected).unwrap_or(Engine::Duckdb);
        let Some(other) = connected.filter(|&connected| connected != engine) else { return Ok(engine) };
        let message =
            format!("`--target` is {}, but `--db` names a {} database", engine.name(), other.title());
        Err(Error::system(message).help("leave one of them out"))
    }

    /// Tells one database from another, and holds no password.
    pub fn identity(&self) -> String {
        let address = self.db.as_deref().unwrap_or_default();
        if ConnectionParameters::recognises(address) {
            let Ok(settings) = ConnectionParameters::resolve(address) else { return String::new() };
            let place = ["host", "hostaddr", "port", "dbname", "user", "options"];
            return place.map(|key| settings.get(key).unwrap_or_default()).join(" ");
        }
        match url::Url::parse(address) {
            Ok(url) => crate::catalog::public_address(&url).into(),
            Err(_) => address.to_owned(),
        }
    }

    /// A session that only describes, and cannot change a database.
    pub fn read_only_session(&self) -> Result<Session> {
        Session::open(self.database()?, duckdb::Settings { read_only: true, ..Default::default() })
    }
}
