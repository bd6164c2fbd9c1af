//! One GET, with its redirects.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use ureq::http::{HeaderValue, Response, StatusCode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};
use url::Url;

use super::{limits, proxy};
use crate::catalog::{Header, web_address};
use crate::engine::{Error, Result};

const MAX_REDIRECTS: usize = 10;

/// Why one attempt failed.
pub enum Setback {
    /// Worth another try, after the pause that the server asks for.
    Passing(String, Option<Duration>),
    Lasting(String),
    Status(StatusCode),
}

impl std::fmt::Display for Setback {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Passing(reason, _) | Self::Lasting(reason) => f.write_str(reason),
            Self::Status(status) => write!(f, "the server answered {status}"),
        }
    }
}

/// A header with its secrets filled in.
#[derive(Clone)]
pub struct Filled {
    name: String,
    value: HeaderValue,
    pub is_harmless: bool,
}

impl Filled {
    pub fn new(header: &Header) -> Result<Self> {
        let mut pieces = header.value.split("${");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (variable, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
            let unset = || {
                Error::system(format!(
                    "the header `{}` needs the environment variable {variable}, which is not set",
                    header.name
                ))
            };
            text += std::env::var(variable).map_err(|_| unset())?.trim();
            text += rest;
        }
        let invalid = |_| {
            Error::system(format!(
                "the value of the header `{}` holds a line break or a control character",
                header.name
            ))
        };
        let mut value = HeaderValue::from_str(&text).map_err(invalid)?;
        value.set_sensitive(true);
        Ok(Self { name: header.name.clone(), value, is_harmless: header.is_harmless() })
    }
}

/// The agent that reaches `url`, through its proxy if it has one. It keeps connections open for later requests.
pub fn agent(url: &Url) -> Result<Agent, Setback> {
    static AGENTS: LazyLock<Mutex<HashMap<Option<Proxy>, Agent>>> = LazyLock::new(Mutex::default);
    let proxy = proxy::for_url(url, |name| std::env::var(name).ok())?;
    let mut agents = AGENTS.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(agents.entry(proxy).or_insert_with_key(|proxy| new_agent(proxy.clone())).clone())
}

/// Trusts the system's certificates, or where it has none, Mozilla's.
#[allow(deprecated, reason = "the other provider needs a C toolchain and minutes to build")]
fn new_agent(proxy: Option<Proxy>) -> Agent {
    let system = rustls_native_certs::load_native_certs().certs;
    let system: Vec<_> =
        system.iter().map(|certificate| Certificate::from_der(certificate).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(if system.is_empty() { RootCerts::WebPki } else { RootCerts::new_with_certs(&system) })
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let patience = Some(limits::patience());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("mapc/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .proxy(proxy)
        .max_redirects(0)
        .timeout_resolve(patience)
        .timeout_connect(patience)
        .timeout_recv_response(patience)
        .timeout_per_read(patience)
        .timeout_per_write(patience);
    config.build().new_agent()
}

/// A 200 or a 304, with the address that gave it. `conditions_at` gives an address's conditional headers.
pub fn get<'a>(
    start: &Url,
    headers: &[Filled],
    conditions_at: impl Fn(&Url) -> Vec<(&'a str, &'a str)>,
) -> Result<(Url, Response<Body>), Setback> {
    let (mut url, mut is_trusted) = (start.clone(), true);
    for _ in 0..=MAX_REDIRECTS {
        let (mut request, conditions) = (agent(&url)?.get(url.as_str()), conditions_at(&url));
        for header in headers.iter().filter(|header| is_trusted || header.is_harmless) {
            request = request.header(&header.name, header.value.clone());
        }
        for &(name, value) in &conditions {
            request = request.header(name, value);
        }
        let response = request.call().map_err(setback)?;
        match response.status().as_u16() {
            200 | 203 => return Ok((url, response)),
            304 if !conditions.is_empty() => return Ok((url, response)),
            301..=303 | 307 | 308 => {
                let next = text(&response, "location")
                    .and_then(|location| web_address(url.join(&location).ok()?.as_str()));
                let next = next.ok_or(Setback::Lasting(
                    "it redirects to something other than an http or https URL".into(),
                ))?;
                is_trusted &= may_share_credentials(&url, &next);
                url = next;
            }
            408 | 425 | 429 | 500 | 502..=504 => {
                let pause = text(&response, "retry-after").and_then(|value| pause(&value));
                return Err(Setback::Passing(format!("the server answered {}", response.status()), pause));
            }
            _ => return Err(Setback::Status(response.status())),
        }
    }
    Err(Setback::Lasting(format!("it redirects more than {MAX_REDIRECTS} times")))
}

pub fn text(response: &Response<Body>, header: &str) -> Option<String> {
    Some(response.headers().get(header)?.to_str().ok()?.to_owned())
}

/// The same origin, or a step up from http to https on the same host.
fn may_share_credentials(from: &Url, to: &Url) -> bool {
    let is_upgrade = to.scheme() == "https" && from.port().is_none() && to.port().is_none();
    from.origin() == to.origin() || (is_upgrade && from.host() == to.host())
}

pub fn pause(retry_after: &str) -> Option<Duration> {
    let until = || {
        Some(
            httpdate::parse_http_date(retry_after)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    retry_after.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

pub fn setback(error: ureq::Error) -> Setback {
    match error {
        ureq::Error::Timeout(_) => Setback::Passing("the server did not answer in time".into(), None),
        // TLS reports a certificate that it does not accept in this way.
        ureq::Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData => {
            Setback::Lasting(error.to_string())
        }
        ureq::Error::Io(error) => Setback::Passing(error.to_string(), None),
        // Their messages would quote the whole URL.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => Setback::Lasting("it is not a valid URL".into()),
        ureq::Error::ConnectionFailed | ureq::Error::Protocol(_) => Setback::Passing(error.to_string(), None),
        other => Setback::Lasting(other.to_string()),
    }
}
