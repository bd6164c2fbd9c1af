//! Connection settings, found where `psql` finds them. No message here repeats a value, since a
//! mistyped string can put a password anywhere.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use crate::diagnostics::closest;
use crate::engine::{Error, Result};

/// Each setting, with the variable that supplies it.
const KNOWN: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslsni", "PGSSLSNI"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("min_protocol_version", "PGMINPROTOCOLVERSION"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
];

/// Accepted so that one string serves `psql` and mapc. None bears on security or results.
const IGNORED: &[&str] = &[
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "krbsrvname",
    "load_balance_hosts",
    "max_protocol_version",
    "sslcompression",
    "sslpassword",
    "tcp_user_timeout",
];

const SCHEMES: [&str; 2] = ["postgres://", "postgresql://"];

#[derive(Clone, Default)]
pub struct ConnectionParameters(BTreeMap<String, String>);

impl ConnectionParameters {
    /// Whether `text` is a URL or `key=value` string, well formed or not.
    pub fn recognises(text: &str) -> bool {
        let is_key = |key: &str| key.trim().bytes().all(|b| b.is_ascii_lowercase() || b == b'_');
        SCHEMES.iter().any(|scheme| text.starts_with(scheme))
            || text.split_once('=').is_some_and(|(key, _)| is_key(key))
    }

    /// The string's own settings, then its service's, then the `PG*` variables.
    pub fn resolve(text: &str) -> Result<Self> {
        let mut settings = Self::parse(text)?;
        let variable = |name| std::env::var(name).ok();
        if let Some(service) = settings.get("service").map(String::from).or_else(|| variable("PGSERVICE")) {
            service_settings(&service)?
                .into_iter()
                .map(in_present_terms)
                .for_each(|(key, value)| settings.default_to(&key, value));
        }
        for (key, name) in KNOWN {
            if let Some(value) = variable(name) {
                settings.default_to(key, value);
            }
        }
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            settings.default_to("sslmode", "require".into());
        }
        settings.refuse_unknown()?;
        settings.refuse_unsupported()?;
        Ok(settings)
    }

    fn parse(text: &str) -> Result<Self> {
        let pairs = match SCHEMES.iter().find_map(|scheme| text.strip_prefix(scheme)) {
            Some(rest) => url_pairs(rest).ok_or_else(|| {
                Error::system("the database URL is malformed").help(
                    "write `postgres://USER@HOST:PORT/DATABASE?NAME=VALUE`; in a password, write @ as %40, \
                     / as %2F and % as %25",
                )
            }),
            None => keyword_pairs(text).ok_or_else(|| {
                Error::system("the connection string is malformed").help(
                    "write `host=HOST dbname=DATABASE`, with single quotes around values that have spaces",
                )
            }),
        };
        Ok(Self(pairs?.into_iter().map(in_present_terms).filter(|(_, value)| !value.is_empty()).collect()))
    }

    fn default_to(&mut self, key: &str, value: String) {
        if !value.is_empty() {
            self.0.entry(key.into()).or_insert(value);
        }
    }

    fn refuse_unknown(&self) -> Result<()> {
        let known = || KNOWN.iter().map(|&(key, _)| key);
        let is_known = |key: &str| known().any(|known| known == key) || IGNORED.contains(&key);
        if let Some(key) = self.0.keys().find(|key| !is_known(key)) {
            let help = match closest(key, known()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("the settings are {}", known().collect::<Vec<_>>().join(", ")),
            };
            return Err(Error::system("the connection has a setting that mapc does not know").help(help));
        }
        Ok(())
    }

    /// A safeguard that mapc cannot give is never passed over.
    fn refuse_unsupported(&self) -> Result<()> {
        if self.choice("gssencmode", &[("disable", false), ("prefer", false), ("require", true)])?
            == Some(true)
        {
            return Err(Error::system("mapc has no GSSAPI encryption").help("use TLS: `sslmode=verify-full`"));
        }
        // Channel binding admits no method but SCRAM.
        let admits_scram = |methods: Vec<&str>| {
            methods.contains(&"scram-sha-256")
                || methods.iter().all(|method| method.starts_with('!') && *method != "!scram-sha-256")
        };
        let is_assured =
            self.get("channel_binding") == Some("require") && admits_scram(self.list("require_auth"));
        if self.get("require_auth").is_some() && !is_assured {
            return Err(Error::system("mapc cannot enforce `require_auth` (PGREQUIREAUTH)")
                .help("`channel_binding=require` insists on `scram-sha-256`, over TLS"));
        }
        self.choice("min_protocol_version", &[("3.0", ())])?;
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn list(&self, key: &str) -> Vec<&str> {
        self.get(key).map_or_else(Vec::new, |list| list.split(',').collect())
    }

    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let found = choices.iter().find(|(name, _)| *name == value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            invalid(key).help(format!("it is one of {}", names.join(", ")))
        })?;
        Ok(Some(found.1))
    }

    /// The file that `key` names, else `default` in the home folder if it exists.
    pub fn file(&self, key: &str, default: &str) -> Option<PathBuf> {
        let at_home = || dirs::home_dir().map(|home| home.join(default)).filter(|path| path.exists());
        self.get(key).map(PathBuf::from).or_else(at_home)
    }
}

/// JDBC's `ssl=true` and the old `requiressl` are ways to write `sslmode`.
fn in_present_terms((key, value): (String, String)) -> (String, String) {
    let mode = match key.as_str() {
        "ssl" if value == "true" => "require",
        "requiressl" if value.starts_with('1') => "require",
        "requiressl" => "prefer",
        _ => return (key, value),
    };
    ("sslmode".into(), mode.into())
}

pub fn parsed<T: FromStr>(key: &str, value: &str) -> Result<T> {
    value.trim().parse().map_err(|_| invalid(key))
}

pub fn invalid(key: &str) -> Error {
    Error::system(format!("the connection's `{key}` is not valid"))
}

/// Not the `url` crate's grammar: this one has lists of hosts, empty hosts, and no `+` for a space.
fn url_pairs(url: &str) -> Option<Vec<(String, String)>> {
    let decode =
        |text: &str| Some(percent_encoding::percent_decode_str(text).decode_utf8().ok()?.into_owned());
    let (login, rest) = match url[..url.find('/').unwrap_or(url.len())].rfind('@') {
        Some(at) => (&url[..at], &url[at + 1..]),
        None => ("", url),
    };
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    if database.contains('@') {
        return None;
    }
    let (hosts, ports): (Vec<_>, Vec<_>) = servers
        .split(',')
        .map(|server| match server.strip_prefix('[').and_then(|server| server.split_once(']')) {
            Some((address, port)) => (address, port.trim_start_matches(':')),
            None => server.split_once(':').unwrap_or((server, "")),
        })
        .unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts =
        [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
    let parameters = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('='));
    let pairs = parts.into_iter().map(Some).chain(parameters);
    pairs.map(|pair| Some((decode(pair?.0)?, decode(pair?.1)?))).collect()
}

fn keyword_pairs(mut text: &str) -> Option<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    while !text.trim().is_empty() {
        let (key, rest) = text.split_once('=')?;
        let rest = rest.trim_start();
        let quoted = rest.starts_with('\'');
        let mut characters = rest[usize::from(quoted)..].chars();
        let mut value = String::new();
        loop {
            match characters.next() {
                None if quoted => return None,
                None => break,
                Some('\\') => value.extend(characters.next()),
                Some('\'') if quoted => break,
                Some(space) if !quoted && space.is_whitespace() => break,
                Some(character) => value.push(character),
            }
        }
        pairs.push((key.trim().to_owned(), value));
        text = characters.as_str();
    }
    Some(pairs)
}

fn service_settings(service: &str) -> Result<Vec<(String, String)>> {
    let own = std::env::var_os("PGSERVICEFILE").map(PathBuf::from);
    let own = own.or_else(|| Some(dirs::home_dir()?.join(".pg_service.conf")));
    let system = std::env::var_os("PGSYSCONFDIR").unwrap_or_else(|| "/etc/postgresql-common".into());
    let heading = format!("[{service}]");
    for path in own.into_iter().chain([PathBuf::from(system).join("pg_service.conf")]) {
        let content = std::fs::read_to_string(path).unwrap_or_default();
        let mut lines = content.lines().map(str::trim).filter(|line| !line.starts_with('#'));
        if lines.any(|line| line == heading) {
            let pairs =
                lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
            return Ok(pairs.map(|(key, value)| (key.trim().into(), value.trim().into())).collect());
        }
    }
    Err(Error::system(format!("no connection service is named `{service}`"))
        .help("services are defined in ~/.pg_service.conf, or the file that PGSERVICEFILE names"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        let pairs = ConnectionParameters::parse(text).unwrap().0.into_iter();
        pairs.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn reads_urls_as_psql_does() {
        assert_eq!(read("postgres://"), "");
        assert_eq!(read("postgresql://u:p%40+s@h:1/d"), "dbname=d|host=h|password=p@+s|port=1|user=u");
        assert_eq!(read("postgres://u:p@s?s#@h"), "host=h|password=p@s?s#|user=u");
        assert_eq!(read("postgres://[::1]:5,b/d"), "dbname=d|host=::1,b|port=5,");
        assert_eq!(read("postgres://%2Frun%2Fpg/d"), "dbname=d|host=/run/pg");
        assert_eq!(read("postgres:///d?host=/tmp&options=-ca%3Db"), "dbname=d|host=/tmp|options=-ca=b");
    }

    #[test]
    fn reads_keywords_as_psql_does() {
        assert_eq!(read(r" host = h  password='a \'b\\' user=a\ b "), r"host=h|password=a 'b\|user=a b");
    }

    #[test]
    fn refuses_what_would_misplace_a_password() {
        for text in ["postgres://u:12/ab@h/d", "password='open", "password=two words"] {
            assert!(ConnectionParameters::parse(text).is_err(), "{text}");
        }
    }
}
