//! From settings to an open connection: each host in turn, with and without TLS as `sslmode` says.

use std::path::Path;
use std::time::Duration;

use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::{ConnectionParameters, parsed};
use super::{passfile, tls};
use crate::engine::{Context, Error, Result};

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;

/// Where distributions put the server's socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// A way to one server that is known to work.
pub struct Route {
    config: Config,
    pub tls: MakeRustlsConnect,
}

impl Route {
    pub async fn open(&self) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

pub struct Connected {
    pub client: Client,
    pub route: Route,
    /// The id of the server's process for it.
    pub backend: i32,
}

/// For each `target_session_attrs`, what must hold of a server. With several, each is tried in turn.
const SESSIONS: [(&str, &[&str]); 6] = [
    ("any", &["true"]),
    ("read-write", &["current_setting('transaction_read_only') = 'off'"]),
    ("read-only", &["current_setting('transaction_read_only') = 'on'"]),
    ("primary", &["NOT pg_is_in_recovery()"]),
    ("standby", &["pg_is_in_recovery()"]),
    ("prefer-standby", &["pg_is_in_recovery()", "true"]),
];

pub async fn connect(settings: &ConnectionParameters) -> Result<Connected> {
    let (servers, mut failure) = (servers(settings)?, None);
    for condition in settings.choice("target_session_attrs", &SESSIONS)?.unwrap_or(SESSIONS[0].1) {
        for server in &servers {
            match connect_to(settings, server, condition).await? {
                Ok(connected) => return Ok(connected),
                Err(refusal) => failure = Some(refusal),
            }
        }
    }
    Err(failure.expect("there is always a server to try"))
}

/// The outer error is in the settings. The inner one is this server's, and another may do.
async fn connect_to(
    settings: &ConnectionParameters,
    server: &Server,
    condition: &str,
) -> Result<Result<Connected>> {
    let seconds = settings.get("connect_timeout").map(|seconds| parsed("connect_timeout", seconds));
    let timeout = match seconds.transpose()?.unwrap_or(DEFAULT_TIMEOUT_SECONDS) {
        0 => Duration::MAX,
        seconds => Duration::from_secs(seconds),
    };
    let asked = tls::Mode::of(settings)?;
    let mode = if server.is_socket() { tls::Mode::Disable } else { asked };
    if server.is_socket() && settings.get("requirepeer").is_some() {
        return Err(Error::system("mapc cannot check who owns a socket (`requirepeer`, PGREQUIREPEER)")
            .help("connect by TCP, with `sslmode=verify-full`"));
    }
    let mut route = Route { tls: tls::connector(settings, mode)?, config: config(settings, server)? };
    if settings.choice("sslnegotiation", &[("postgres", false), ("direct", true)])? == Some(true) {
        if asked < tls::Mode::Require {
            return Err(Error::system("`sslnegotiation=direct` needs `sslmode=require` or stronger"));
        }
        route.config.ssl_negotiation(SslNegotiation::Direct);
    }
    let mut cause: Option<tokio_postgres::Error> = None;
    for &encrypted in mode.attempts() {
        route.config.ssl_mode(if encrypted { SslMode::Require } else { SslMode::Disable });
        match tokio::time::timeout(timeout, route.open()).await {
            Ok(Ok(client)) => {
                let query = format!("SELECT pg_backend_pid() WHERE {condition}");
                let unfit = || {
                    cannot_connect(server, &route.config)
                        .caused_by("it is not what `target_session_attrs` asks for")
                };
                return Ok(match first_value(&client, &query).await.map(|backend| backend?.parse().ok()) {
                    Ok(Some(backend)) => Ok(Connected { client, route, backend }),
                    Ok(None) => Err(unfit()),
                    Err(lost) => Err(lost.into()),
                });
            }
            Ok(Err(error)) if cause.as_ref().is_none_or(|kept| weight(&error) >= weight(kept)) => {
                cause = Some(error);
            }
            Ok(Err(_)) => {}
            Err(_) => break,
        }
    }
    Ok(Err(refusal(settings, server, &route.config, cause)))
}

/// The first value of the first row, if there is one.
pub async fn first_value(client: &Client, query: &str) -> Result<Option<String>, tokio_postgres::Error> {
    Ok(client.simple_query(query).await?.into_iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
        _ => None,
    }))
}

/// Of two attempts' failures, the one that got further says more.
fn weight(error: &tokio_postgres::Error) -> u8 {
    match error.code() {
        Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => 2,
        Some(_) => 3,
        None if error.to_string().contains("TLS") => 0,
        None if error.to_string().contains("configuration") => 3,
        None => 1,
    }
}

struct Server {
    host: String,
    address: Option<std::net::IpAddr>,
    port: u16,
}

impl Server {
    fn is_socket(&self) -> bool {
        self.host.starts_with('/') && self.address.is_none()
    }
}

fn servers(settings: &ConnectionParameters) -> Result<Vec<Server>> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|key| settings.list(key));
    let server = |index: usize| {
        let item = |list: &[&'_ str], index: usize| {
            list.get(index).filter(|item| !item.is_empty()).map(|item| item.to_string())
        };
        let port = item(&ports, if ports.len() == 1 { 0 } else { index });
        let port = port.map_or(Ok(5432), |port| parsed("port", &port))?;
        let address = item(&addresses, index);
        let host = item(&hosts, index).or(address.clone()).unwrap_or_else(|| {
            let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
            SOCKET_FOLDERS.into_iter().find(has_socket).unwrap_or("localhost").into()
        });
        Ok(Server { host, address: address.map(|address| parsed("hostaddr", &address)).transpose()?, port })
    };
    (0..hosts.len().max(addresses.len()).max(1)).map(server).collect()
}

fn config(settings: &ConnectionParameters, server: &Server) -> Result<Config> {
    let user = match settings.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().context(|| "cannot tell which user to connect as")?,
    };
    let database = settings.get("dbname").unwrap_or(&user);
    let mut config = Config::new();
    config.host(&server.host).port(server.port).user(&user).dbname(database);
    config.application_name(settings.get("application_name").unwrap_or("mapc"));
    // A server that vanishes during a long statement is noticed in about a minute.
    config.keepalives_idle(Duration::from_secs(30));
    config.keepalives_interval(Duration::from_secs(10)).keepalives_retries(3);
    if let Some(address) = server.address {
        config.hostaddr(address);
    }
    if let Some(options) = settings.get("options") {
        config.options(options);
    }
    let from_file = || {
        let (path, port) = (settings.file("passfile", ".pgpass")?, server.port.to_string());
        let for_host = |host| passfile::password(&path, [host, &port, database, &user]);
        let is_default_socket = SOCKET_FOLDERS.contains(&server.host.as_str());
        for_host(&server.host).or_else(|| for_host("localhost").filter(|_| is_default_socket))
    };
    if let Some(password) = settings.get("password").map(String::from).or_else(from_file) {
        config.password(password);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(settings.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));
    Ok(config)
}

fn cannot_connect(Server { host, port, .. }: &Server, config: &Config) -> Error {
    let (user, database) = (config.get_user().unwrap_or_default(), config.get_dbname().unwrap_or_default());
    Error::system(format!("cannot connect to database `{database}` at {host}:{port} as `{user}`"))
}

/// `cause` is `None` where the server never answered.
fn refusal(
    settings: &ConnectionParameters,
    server: &Server,
    config: &Config,
    cause: Option<tokio_postgres::Error>,
) -> Error {
    let error = cannot_connect(server, config);
    let Some(cause) = cause else { return error.caused_by("the server did not answer in time") };
    let reason = match (cause.as_db_error(), std::error::Error::source(&cause)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(source)) => source.to_string(),
        (None, None) => cause.to_string(),
    };
    let exposed = settings.file("passfile", ".pgpass").filter(|path| passfile::is_exposed(path));
    let help = match exposed {
        Some(path) if reason.contains("password") => {
            format!("{} was ignored because others can read it: `chmod 600` it", path.display())
        }
        _ if reason.contains("password") => "give the password in ~/.pgpass or PGPASSWORD".into(),
        _ if reason.contains("certificate") => {
            "`sslrootcert` must hold the certificate's authority, and for `verify-full` it must name this host".into()
        }
        _ if cause.as_db_error().is_none() && !reason.contains("TLS") => {
            "check the host and port, and that the server is running".into()
        }
        _ => return error.caused_by(reason),
    };
    error.caused_by(reason).help(help)
}
