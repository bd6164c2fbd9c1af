//! A blocking connection to PostgreSQL, whose statements Ctrl-C cancels on the server.

use std::io::Write;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use tokio_postgres::error::Severity;
use tokio_postgres::{Client, SimpleQueryMessage};

use super::connect::{Connected, Route, connect};
use super::locks;
use super::settings::ConnectionParameters;
use crate::engine::server::Row;
use crate::engine::{Context, Error, ErrorKind, Result, interrupt};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Postgres {
    pub(super) client: Client,
    route: Route,
    backend: i32,
    runtime: Runtime,
}

impl Postgres {
    /// `address` is a URL or a `key=value` string.
    pub fn connect(address: &str) -> Result<Self> {
        let settings = ConnectionParameters::resolve(address)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.context(|| "cannot start networking")?;
        let Connected { client, route, backend } = runtime.block_on(async {
            tokio::select! {
                connected = connect(&settings) => connected,
                () = interrupt::requested() => Err(interrupt::error()),
            }
        })?;
        Ok(Self { client, route, backend, runtime })
    }

    pub(super) fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let _deferral = interrupt::defer()?;
        interrupt::check()?;
        self.runtime.block_on(async {
            let mut work = pin!(work);
            tokio::select! {
                result = &mut work => return result,
                () = interrupt::requested() => {}
                () = locks::report(&self.route, self.backend) => {}
            }
            let cancel = async {
                self.client.cancel_token().cancel_query(self.route.tls.clone()).await.ok();
                work.await.ok();
            };
            // If the request fails, the server still stops when it finds the connection closed.
            tokio::time::timeout(CANCEL_TIMEOUT, cancel).await.ok();
            Err(interrupt::error())
        })
    }

    pub fn text_rows(&self, sql: &str) -> Result<Vec<Row>> {
        let messages = self.wait(async { Ok(self.client.simple_query(sql).await?) })?;
        let row = |message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|at| row.get(at).map(String::from)).collect())
            }
            _ => None,
        };
        Ok(messages.into_iter().filter_map(row).collect())
    }

    /// Runs a query for one JSON value.
    pub fn json<T: DeserializeOwned>(&self, sql: &str) -> Result<T> {
        let value = self.text_rows(sql)?.into_iter().flatten().flatten().next();
        serde_json::from_str(&value.unwrap_or_default()).context(|| "cannot read PostgreSQL's catalog")
    }

    /// Ctrl-C does not cancel this, so that what mapc reports is what happened.
    pub fn commit_whatever_happens(&self) -> Result<()> {
        interrupt::check()?;
        self.runtime.block_on(self.client.batch_execute("COMMIT")).map_err(|cause| match Error::from(cause) {
            lost if lost.kind == ErrorKind::System => {
                lost.help("it was lost while committing: the tables are either all old or all new")
            }
            refused => refused,
        })
    }

    /// The name, type OID and type modifier of each column that `query` gives, without running it.
    pub fn result_columns(&self, query: &str) -> Result<Vec<(String, u32, i32)>> {
        let statement = self.wait(async { Ok(self.client.prepare(query).await?) })?;
        let columns = statement.columns().iter();
        Ok(columns
            .map(|column| (column.name().into(), column.type_().oid(), column.type_modifier()))
            .collect())
    }

    /// Runs a `COPY … FROM STDIN`.
    pub fn copy_in(&self, statement: &str, chunks: impl Iterator<Item = Result<Vec<u8>>>) -> Result<()> {
        self.wait(async {
            let mut sink = pin!(self.client.copy_in::<_, Bytes>(statement).await?);
            for chunk in chunks {
                sink.send(chunk?.into()).await?;
            }
            sink.finish().await?;
            Ok(())
        })
    }

    /// Runs a `COPY … TO STDOUT`, and returns the length of its longest row.
    pub fn copy_out(&self, statement: &str, out: &mut impl Write) -> Result<usize> {
        let unwritable = || "cannot write the result to a temporary file";
        self.wait(async {
            let mut rows = pin!(self.client.copy_out(statement).await?);
            let mut longest = 0;
            while let Some(row) = rows.try_next().await? {
                longest = longest.max(row.len());
                out.write_all(&row).context(unwritable)?;
            }
            out.flush().context(unwritable)?;
            Ok(longest)
        })
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let lost = Error::system("the connection to PostgreSQL was lost");
        let Some(refusal) = error.as_db_error() else { return lost.caused_by(error) };
        if matches!(refusal.parsed_severity(), Some(Severity::Fatal | Severity::Panic)) {
            return lost.caused_by(refusal.message());
        }
        let message = match refusal.detail() {
            Some(detail) => format!("{}: {}", refusal.message(), detail.replace('\n', "; ")),
            None => refusal.message().to_owned(),
        };
        // PostGIS files every error as internal, those about malformed geometry too.
        let is_bad_geometry = ["parse error", "invalid geometry", "Unknown WKB", "transform: ", "non-closed"]
            .iter()
            .any(|words| message.contains(words));
        let mut error = match &refusal.code().code()[..2] {
            "21" | "22" | "23" | "P0" => Error::data(message),
            "XX" if is_bad_geometry => Error::data(message),
            "40" => Error::statement(message).help("another session changed the same rows; run it again"),
            _ => Error::statement(message),
        };
        error.help = error.help.or(refusal.hint().map(String::from));
        error
    }
}
