//! What a Redis URL says: how to find the servers, and how to be let in.
//!
//! Errors never repeat the URL, since it may hold a password.

use super::dialer::{Dialer, Tls};
use std::{collections::HashMap, fmt};
use url::{Url, form_urlencoded};

const OPTIONS: [&str; 5] = ["sslrootcert", "sslcert", "sslkey", "sentinel_username", "sentinel_password"];

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadUrl(String);

pub(super) fn bad(reason: impl fmt::Display) -> BadUrl {
    BadUrl(reason.to_string())
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topology {
    Single,
    /// With the name by which the sentinels know the primary.
    Sentinel(String),
    Cluster,
}

pub(super) struct Location {
    pub topology: Topology,
    /// The one server, the sentinels, or some of the cluster's nodes.
    pub seeds: Vec<String>,
    pub database: i64,
    /// For servers that hold data.
    pub servers: Dialer,
    /// For those that know where the data is.
    pub peers: Dialer,
}

impl Location {
    pub fn parse(url: &str) -> Result<Self, BadUrl> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let (transport, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        let has_tls = match (transport, kind) {
            ("unix", "") | ("redis" | "valkey", "unix") => return Self::of_socket(url),
            ("redis" | "valkey", "" | "sentinel" | "cluster") => false,
            ("rediss" | "valkeys", "" | "sentinel" | "cluster") => true,
            _ => {
                return Err(bad(
                    "it must start with redis://, redis+sentinel://, redis+cluster:// or redis+unix://, and with rediss for TLS",
                ));
            }
        };
        // A list of hosts is no URL, so it is taken out before the rest is parsed.
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if tail.split('?').next().is_some_and(|path| path.contains('@')) {
            return Err(bad("a password's / and # must be percent-encoded"));
        }
        let (credentials, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let mut template = Url::parse(&format!("redis://{credentials}host{tail}")).map_err(bad)?;
        let default_port = if kind == "sentinel" { 26379 } else { 6379 };
        let seeds = hosts.split(',').map(|host| seed(host, default_port)).collect::<Result<Vec<_>, _>>()?;

        let options: HashMap<String, String> = template.query_pairs().into_owned().collect();
        if options.keys().any(|name| !OPTIONS.contains(&name.as_str())) {
            return Err(bad(format_args!("its only options are {}", OPTIONS.join(", "))));
        }
        template.set_query(None);
        let path = template.path().trim_matches('/').to_owned();
        let (topology, database) = match kind {
            "sentinel" if path.is_empty() => return Err(bad("it must end in the primary's name, such as /mymaster")),
            "sentinel" => {
                let (name, database) = path.split_once('/').unwrap_or((&path, ""));
                (Topology::Sentinel(name.into()), database)
            }
            "cluster" if !matches!(&*path, "" | "0") => return Err(bad("a cluster has only database 0")),
            "cluster" => (Topology::Cluster, ""),
            _ if seeds.len() > 1 => return Err(bad("several hosts need redis+sentinel:// or redis+cluster://")),
            _ => (Topology::Single, &*path),
        };
        template.set_path(database);

        if !has_tls && options.keys().any(|name| name.starts_with("ssl")) {
            return Err(bad("certificates need TLS, so it must start with rediss"));
        }
        let servers =
            Dialer { template, tls: has_tls.then(|| Tls::new(&options, &seeds)).transpose()?.map(Into::into) };
        let peers = if kind == "sentinel" { for_sentinels(&servers, &options)? } else { servers.clone() };
        Self::checked(topology, seeds, servers, peers)
    }

    fn of_socket(url: &str) -> Result<Self, BadUrl> {
        let servers = Dialer { template: Url::parse(url).map_err(bad)?, tls: None };
        let seeds = vec![servers.template.path().to_owned()];
        Self::checked(Topology::Single, seeds, servers.clone(), servers)
    }

    fn checked(topology: Topology, seeds: Vec<String>, servers: Dialer, peers: Dialer) -> Result<Self, BadUrl> {
        let database = servers.endpoint(&seeds[0])?.client.get_connection_info().redis_settings().db();
        Ok(Self { topology, seeds, database, servers, peers })
    }
}

/// Sentinels have passwords of their own, and no databases.
fn for_sentinels(servers: &Dialer, options: &HashMap<String, String>) -> Result<Dialer, BadUrl> {
    let encoded = |name: &str| {
        let text = options.get(name).map_or("", String::as_str);
        form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
    };
    let (user, password) = (encoded("sentinel_username"), encoded("sentinel_password"));
    let template = Url::parse(&format!("redis://{user}:{password}@host")).map_err(bad)?;
    Ok(Dialer { template, tls: servers.tls.clone() })
}

/// `HOST:PORT`, as a URL has it. Redis names IPv6 addresses without brackets.
pub(super) fn address(host: &str, port: impl fmt::Display) -> String {
    if host.contains(':') && !host.starts_with('[') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn seed(text: &str, default_port: u16) -> Result<String, BadUrl> {
    let url =
        Url::parse(&format!("redis://{}", text.trim())).map_err(|error| bad(format_args!("a host has an {error}")))?;
    let host = url.host_str().filter(|host| !host.is_empty()).ok_or_else(|| bad("a host is missing"))?;
    Ok(address(host, url.port().unwrap_or(default_port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(dialer: &Dialer) -> (String, Option<String>, i64) {
        let client = dialer.endpoint("[::1]:7").unwrap().client;
        let (address, settings) = (client.get_connection_info().addr(), client.get_connection_info().redis_settings());
        (address.to_string(), settings.password().map(Into::into), settings.db())
    }

    #[test]
    fn sentinels_and_servers_have_their_own_credentials() {
        let url = "redis+sentinel://:p%40ss@a,[::1]:26380/main/3?sentinel_password=x%25+y";
        let location = Location::parse(url).unwrap();
        assert_eq!(location.topology, Topology::Sentinel("main".into()));
        assert_eq!(location.seeds, ["a:26379", "[::1]:26380"]);
        assert_eq!(access(&location.servers), ("::1:7".into(), Some("p@ss".into()), 3));
        assert_eq!(access(&location.peers), ("::1:7".into(), Some("x% y".into()), 0));
        assert_eq!(access(&Location::parse("redis+sentinel://:p@a/main").unwrap().peers).1, None);
    }

    #[test]
    fn a_bad_url_is_explained_without_its_password() {
        for (url, reason) in [
            ("localhost:6379", "must start with"),
            ("redis://:hunter2@a,b", "several hosts"),
            ("redis://:hunter2/@a", "percent-encoded"),
            ("redis://:hunter2@a:port", "invalid port"),
            ("redis://:hunter2@a/first", "database"),
            ("redis://a?hunter2", "only options"),
            ("redis+sentinel://:hunter2@a", "primary's name"),
            ("redis+cluster://:hunter2@a,", "host is missing"),
            ("redis+cluster://:hunter2@a/1", "only database 0"),
            ("rediss://:hunter2@a?sslrootcert=/no/such/file", "sslrootcert cannot be read"),
            ("redis://:hunter2@a?sslrootcert=/no/such/file", "need TLS"),
        ] {
            let error = Location::parse(url).err().expect(url).to_string();
            assert!(error.contains(reason) && !error.contains("hunter2"), "{url}: {error}");
        }
    }
}
