//! Trino's client protocol: post a statement, then follow `nextUri` until there is none.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use ureq::http::{Method, Request, Response, StatusCode};
use url::Url;

use super::Address;
use crate::engine::remote::http::{self, Setback};
use crate::engine::remote::limits;
use crate::engine::remote::retry::with_retries;
use crate::engine::{Error, ErrorKind, Result, interrupt};

/// Trino's pages are a few megabytes, but one row may be larger.
const LARGEST_PAGE: u64 = 1 << 30;

/// How long a cluster may be busy or away, as for Trino's own client.
const RETRY_SECONDS: u64 = 120;

const LONGEST_REASON: usize = 300;

pub struct Client {
    pub address: Address,
    /// Whether it has answered, and not been given up on since. A wrong address fails soon, as does tidying up.
    is_there: Cell<bool>,
    /// What `SET SESSION` has set, as `name=value` by name. The server keeps no session.
    session: RefCell<BTreeMap<String, String>>,
    /// Told how much of the running statement is done, in percent.
    pub on_progress: Box<dyn Fn(Option<f64>)>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    next_uri: Option<String>,
    #[serde(default)]
    columns: Vec<Column>,
    #[serde(default)]
    data: Vec<Vec<Value>>,
    #[serde(default)]
    stats: Value,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Refusal {
    message: Option<String>,
    error_name: String,
}

/// Whether Ctrl-C cancels a statement.
#[derive(Clone, Copy, PartialEq)]
pub enum OnInterrupt {
    Cancel,
    Finish,
}

impl OnInterrupt {
    fn check(self) -> Result<()> {
        if self == Self::Cancel { interrupt::check() } else { Ok(()) }
    }
}

impl Client {
    pub fn new(address: Address) -> Self {
        Self { address, is_there: false.into(), session: RefCell::default(), on_progress: Box::new(|_| ()) }
    }

    pub fn rows(&self, statement: &str, on_interrupt: OnInterrupt) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        self.run(statement, on_interrupt, |_, page| {
            rows.extend(page);
            Ok(())
        })?;
        Ok(rows)
    }

    /// Hands over each page of rows as it arrives, and returns their columns.
    pub fn run(
        &self,
        statement: &str,
        on_interrupt: OnInterrupt,
        mut visit: impl FnMut(&[Column], Vec<Vec<Value>>) -> Result<()>,
    ) -> Result<Vec<Column>> {
        let _deferral = interrupt::defer()?;
        // Posting twice is safe: a statement starts only once its `nextUri` is asked for.
        let mut page = self.page(Method::POST, "/v1/statement", statement, on_interrupt)?;
        let mut columns = Vec::new();
        loop {
            if let Some(refusal) = page.error {
                return Err(refusal.into());
            }
            if !page.columns.is_empty() {
                columns = page.columns;
            }
            let visited = visit(&columns, page.data);
            let Some(next) = page.next_uri else {
                (self.on_progress)(None);
                return visited.map(|()| columns);
            };
            (self.on_progress)(page.stats["progressPercentage"].as_f64());
            // Only the path is followed, so that credentials go to no other host, whatever a proxy calls itself.
            let next =
                Url::parse(&next).map_err(|_| self.not_trino())?[url::Position::BeforePath..].to_owned();
            let may_go_on = visited.and_then(|()| on_interrupt.check());
            page = may_go_on.and_then(|()| self.page(Method::GET, &next, "", on_interrupt)).inspect_err(
                |_| {
                    // Trino also gives up by itself on a statement that nobody asks about.
                    self.send(&Method::DELETE, &next, "").ok();
                },
            )?;
        }
    }

    fn page(&self, method: Method, path: &str, body: &str, on_interrupt: OnInterrupt) -> Result<Page> {
        let origin = self.address.origin.origin().ascii_serialization();
        let patience =
            Duration::from_secs(limits::variable("MAPC_TRINO_RETRY_SECONDS").unwrap_or(RETRY_SECONDS));
        // After Ctrl-C, what is left to do is not worth minutes of waiting.
        let persistence =
            || if self.is_there.get() && interrupt::check().is_ok() { patience } else { Duration::ZERO };
        let response =
            with_retries(persistence, || on_interrupt.check().is_err(), || self.send(&method, path, body));
        let response = response.map_err(|setback| {
            self.is_there.set(false);
            let unreachable = Error::system(format!("cannot reach Trino at {origin}: {setback}")).help(
                "check the host and port; `?ssl=true` turns TLS on, and SSL_CERT_FILE names a private CA",
            );
            on_interrupt.check().err().unwrap_or(unreachable)
        })?;
        match response.status() {
            StatusCode::OK | StatusCode::NO_CONTENT => {}
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                return Err(Error::system(format!(
                    "Trino at {origin} refused the login: {}",
                    self.told(&response)
                ))
                .help("check the user, and set TRINO_PASSWORD or TRINO_TOKEN"));
            }
            _ => return Err(Error::system(format!("Trino at {origin} answered {}", self.told(&response)))),
        }
        let mut session = self.session.borrow_mut();
        let values =
            |name| response.headers().get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        for setting in values("x-trino-set-session") {
            session.extend(setting.split_once('=').map(|(name, _)| (name.to_owned(), setting.to_owned())));
        }
        values("x-trino-clear-session").for_each(|name| _ = session.remove(name));
        serde_json::from_slice(response.body()).map_err(|_| self.not_trino())
    }

    fn not_trino(&self) -> Error {
        Error::system(format!("what answers at {} is not Trino", self.address.origin))
    }

    fn send(&self, method: &Method, path: &str, body: &str) -> Result<Response<Vec<u8>>, Setback> {
        let Address { origin, user, catalog, schema, authorization, .. } = &self.address;
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", origin.origin().ascii_serialization()))
            .header("X-Trino-Source", "mapc")
            .header("X-Trino-Catalog", catalog)
            .header("X-Trino-Schema", schema)
            .header("X-Trino-Time-Zone", "UTC")
            .header("X-Trino-Language", "en-US")
            // Without it, timestamps are cut to milliseconds.
            .header("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME");
        if !user.is_empty() {
            request = request.header("X-Trino-User", user);
        }
        if let Some(authorization) = authorization {
            request = request.header("Authorization", authorization);
        }
        for setting in self.session.borrow().values() {
            request = request.header("X-Trino-Session", setting);
        }
        let invalid = |_| Setback::Lasting("the user, catalog or schema holds a control character".into());
        let agent = http::agent(origin)?;
        let response = match *method {
            Method::POST => agent.run(request.body(body).map_err(invalid)?),
            _ => agent.run(request.body(()).map_err(invalid)?),
        };
        let (head, body) = response.map_err(http::setback)?.into_parts();
        let body = body.into_with_config().limit(LARGEST_PAGE).read_to_vec().map_err(http::setback)?;
        let response = Response::from_parts(head, body);
        self.is_there.set(true);
        if let 429 | 502..=504 = response.status().as_u16() {
            let pause =
                response.headers().get("retry-after").and_then(|value| http::pause(value.to_str().ok()?));
            return Err(Setback::Passing(format!("it answered {}", self.told(&response)), pause));
        }
        Ok(response)
    }

    /// The status, and the reason that the body gives, on one line. Of a web page, that is its title.
    fn told(&self, response: &Response<Vec<u8>>) -> String {
        let body = String::from_utf8_lossy(response.body());
        let title = body.split_once("<title>").and_then(|(_, rest)| rest.split('<').next());
        let reason = title.unwrap_or(&body).replace(char::is_control, " ");
        let credentials =
            self.address.authorization.as_ref().and_then(|value| value.to_str().ok()?.split_once(' '));
        let reason =
            credentials.iter().fold(reason, |reason, (_, secret)| reason.replace(secret, "[hidden]"));
        let words: Vec<_> = reason.split_whitespace().collect();
        match words.join(" ") {
            reason if reason.is_empty() => response.status().to_string(),
            reason => format!("{}: {reason:.LONGEST_REASON$}", response.status()),
        }
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { message, error_name }: Refusal) -> Self {
        let message = message.unwrap_or_else(|| error_name.clone());
        // A position in generated SQL is no use where mapc points at the user's own text.
        let located = message.strip_prefix("line ").and_then(|rest| rest.split_once(": "));
        let message = located.map_or(message.as_str(), |(_, message)| message);
        let says = |words| message.contains(words);
        match error_name.as_str() {
            "GENERIC_USER_ERROR"
            | "INVALID_CAST_ARGUMENT"
            | "INVALID_FUNCTION_ARGUMENT"
            | "NUMERIC_VALUE_OUT_OF_RANGE" => Error::data(message),
            "TOO_MANY_REQUESTS_FAILED"
            | "REMOTE_TASK_ERROR"
            | "REMOTE_TASK_FAILED"
            | "REMOTE_TASK_MISMATCH"
            | "REMOTE_HOST_GONE"
            | "PAGE_TRANSPORT_ERROR"
            | "PAGE_TRANSPORT_TIMEOUT"
            | "NO_NODES_AVAILABLE" => Error::system("Trino lost a worker during the run")
                .caused_by(message)
                .help("run it again once the cluster is well"),
            _ if says("Only 2D points") => {
                Error::data("Trino cannot measure or match points that have z or m")
                    .help("store them in 2D, as `st_force2d` on another engine gives them")
            }
            _ if says("getEsriGeometry") => Error::data("Trino cannot match a geometry collection")
                .help("`explode` it into its parts in an earlier mapping"),
            _ if says("corrupted geometry") || says("invalid shape type") => {
                Error::data("Trino cannot read a geometry: it is an invalid polygon, or not ISO WKB")
                    .help("repair it on another engine; from PostGIS, export it with ST_AsBinary")
            }
            "INVALID_SPATIAL_PARTITIONING" => {
                Error::statement("this join is large, and Trino cannot keep its partitioning in this catalog")
                    .caused_by(message)
                    .help(
                        "add `?partitions=CATALOG.SCHEMA` to the address, naming a schema of a Hive catalog",
                    )
            }
            "NOT_SUPPORTED" if says("replacing tables") => Error::statement(message)
                .help("write to a catalog that can swap a table whole, such as an Iceberg catalog"),
            _ => Error::new(ErrorKind::Statement, message),
        }
    }
}
