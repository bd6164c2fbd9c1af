//! Sources that are downloaded.

use std::time::Duration;

use url::Url;

/// Where a file is downloaded from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remote {
    pub(crate) links: Links,
    /// How long a download is used without asking the server again.
    pub(crate) refresh: Option<Duration>,
    pub(crate) headers: Vec<Header>,
    /// Hosts that may get the headers, beside those that the program's own URLs name.
    pub(crate) header_hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Links {
    One(Url),
    /// In the JSON file at the location's path.
    Listed,
    /// In a mapping's rows. With no column named, the rows are read as a list file would be.
    Produced {
        mapping: String,
        column: Option<String>,
    },
}

/// A request header. Its value may hold `${NAME}`, which is looked up only when it is sent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Header {
    pub name: String,
    pub value: String,
}

impl Header {
    /// Reads `Name: value`.
    pub fn parse(line: &str) -> Option<Self> {
        let (name, value) = line.split_once(':')?;
        let is_name = !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        let is_closed = value.split("${").skip(1).all(|rest| rest.contains('}'));
        (is_name && is_closed && !value.contains(char::is_control))
            .then(|| Self { name: name.into(), value: value.trim().into() })
    }

    pub fn is_harmless(&self) -> bool {
        crate::secrets::is_harmless_header(&self.name) && !self.value.contains("${")
    }
}

/// An `http` or `https` URL.
pub fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Without the login and the query, which may hold secrets.
pub fn public_address(url: &Url) -> Url {
    let mut public = url.clone();
    let _ = (public.set_username(""), public.set_password(None));
    public.set_query(None);
    public.set_fragment(None);
    public
}
