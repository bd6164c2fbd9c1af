//! PostgreSQL with PostGIS.

mod binary;
mod connect;
mod connection;
mod describe;
mod locks;
mod passfile;
mod server;
mod settings;
mod tables;
mod tls;
mod types;

pub use connection::Postgres;
pub use settings::ConnectionParameters;
pub(super) use tables::Tables;
