//! Which proxy a request goes through, by the variables that curl reads.

use std::net::IpAddr;

use ureq::{Proxy, ProxyProtocol};
use url::{Host, Url};

use super::http::Setback;

/// `variable` looks one up in the environment.
pub fn for_url(url: &Url, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>, Setback> {
    let setting = |prefix: &str| {
        let name = format!("{prefix}_proxy");
        let names = [name.clone(), name.to_uppercase()];
        names.into_iter().find_map(|name| Some((variable(&name).filter(|value| !value.is_empty())?, name)))
    };
    let is_exempt = setting("no").zip(url.host()).is_some_and(|((list, _), host)| exempts(&list, &host));
    let Some((address, name)) = setting(url.scheme()).or_else(|| setting("all")).filter(|_| !is_exempt)
    else {
        return Ok(None);
    };
    // Going round a proxy that cannot be used would send the request where it was not meant to go.
    let proxy = Proxy::new(&address)
        .ok()
        .filter(|it| matches!(it.protocol(), ProxyProtocol::Http | ProxyProtocol::Https));
    proxy
        .map(Some)
        .ok_or_else(|| Setback::Lasting(format!("{name} is not the URL of an http or https proxy")))
}

fn exempts(list: &str, host: &Host<&str>) -> bool {
    let mut entries = list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty());
    entries.any(|entry| match *host {
        _ if entry == "*" => true,
        Host::Domain(name) => {
            let domain = entry.trim_start_matches("*.").trim_matches('.').to_lowercase();
            let subdomain = name.trim_end_matches('.').strip_suffix(&domain);
            subdomain.is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
        }
        Host::Ipv4(address) => is_in_network(address.into(), entry) == Some(true),
        Host::Ipv6(address) => is_in_network(address.into(), entry) == Some(true),
    })
}

/// `network` is an address, or a range such as `10.0.0.0/8`.
fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (first, prefix) = network.split_once('/').unzip();
    let (differing, width) = match (address, first.unwrap_or(network).trim_matches(['[', ']']).parse().ok()?)
    {
        (IpAddr::V4(own), IpAddr::V4(first)) => ((own.to_bits() ^ first.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(own), IpAddr::V6(first)) => ((own.to_bits() ^ first.to_bits()).leading_zeros(), 128),
        _ => return None,
    };
    Some(differing >= prefix.map_or(Some(width), |bits| bits.parse().ok())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        for_url(&url.parse().unwrap(), variable).ok().unwrap().map(|proxy| proxy.host().to_owned())
    }

    #[test]
    fn each_scheme_has_its_own_variable() {
        let variables =
            [("HTTPS_PROXY", "upper"), ("https_proxy", "lower"), ("http_proxy", ""), ("ALL_PROXY", "all")];
        assert_eq!(chosen("https://a.test", &variables).as_deref(), Some("lower"));
        assert_eq!(chosen("http://a.test", &variables).as_deref(), Some("all"));
        assert_eq!(chosen("http://a.test", &variables[..3]), None);
    }

    #[test]
    fn no_proxy_takes_domains_and_networks() {
        let is_exempt = |host, list| {
            chosen(&format!("http://{host}"), &[("http_proxy", "p"), ("NO_PROXY", list)]).is_none()
        };
        let list = "City.test, .dot.test 10.0.0.0/8,::1,0.1,127.0.0.2";
        for host in
            ["city.test", "maps.city.test.:81", "dot.test", "a.b.dot.test", "10.2.3.4", "[::1]", "127.0.0.2"]
        {
            assert!(is_exempt(host, list), "{host}");
        }
        for host in ["velocity.test", "city.test.other.test", "11.0.0.1", "[::2]", "127.0.0.1"] {
            assert!(!is_exempt(host, list), "{host}");
        }
        assert!(is_exempt("a.test", "*"));
    }
}
