//! Opens connections, over TLS if the URL asks for it.
//!
//! Hosted clusters announce their nodes by address, under a certificate for the service's name. So a
//! certificate may cover either what was announced or a host that the URL names. The `redis` crate
//! can check only the first, which is why the handshake is made here.

use super::{BadUrl, location::bad};
use futures_util::future::select_ok;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, IntoConnectionInfo, RedisResult,
    aio::{MultiplexedConnection, PubSub},
    io::tcp::TcpSettings,
};
use std::{collections::HashMap, io, sync::Arc};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{
        self, CertificateError, ClientConfig, RootCertStore,
        crypto::aws_lc_rs,
        pki_types::{
            CertificateDer, PrivateKeyDer, ServerName,
            pem::{self, PemObject},
        },
    },
};
use url::Url;

/// Makes an endpoint for any address, with one set of credentials.
#[derive(Clone)]
pub(super) struct Dialer {
    pub template: Url,
    pub tls: Option<Arc<Tls>>,
}

impl Dialer {
    pub fn endpoint(&self, address: &str) -> Result<Endpoint, BadUrl> {
        let mut url = self.template.clone();
        if !url.scheme().ends_with("unix") {
            let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
            url.set_host(Some(host)).map_err(bad)?;
            url.set_port(port.parse().ok()).map_err(|()| bad("a host is missing"))?;
        }
        let info = url.into_connection_info().map_err(bad)?.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        // Naming the client library takes a command that the least ACL lacks.
        let settings = info.redis_settings().clone().set_skip_set_lib_name();
        Ok(Endpoint { client: Client::open(info.set_redis_settings(settings)).map_err(bad)?, tls: self.tls.clone() })
    }
}

/// One server.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub client: Client,
    tls: Option<Arc<Tls>>,
}

impl Endpoint {
    /// Neither this nor the connection has a timeout of its own.
    pub async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let Some(stream) = self.tls_stream().await? else {
            return self.client.get_multiplexed_async_connection_with_config(&config).await;
        };
        let settings = self.client.get_connection_info().redis_settings();
        let (connection, driver) = MultiplexedConnection::new_with_config(settings, stream, config).await?;
        tokio::spawn(driver);
        Ok(connection)
    }

    pub async fn subscriber(&self) -> RedisResult<PubSub> {
        match self.tls_stream().await? {
            Some(stream) => PubSub::new(self.client.get_connection_info().redis_settings(), stream).await,
            None => self.client.get_async_pubsub().await,
        }
    }

    async fn tls_stream(&self) -> io::Result<Option<TlsStream<TcpStream>>> {
        match (&self.tls, self.client.get_connection_info().addr()) {
            (Some(tls), ConnectionAddr::Tcp(host, port)) => tls.connect(host, *port).await.map(Some),
            _ => Ok(None),
        }
    }
}

pub(super) struct Tls {
    connector: TlsConnector,
    /// The hosts that the URL gives by name.
    names: Vec<ServerName<'static>>,
}

impl Tls {
    /// Reads the files that a URL's options name. `seeds` are its hosts, each with its port.
    pub fn new(options: &HashMap<String, String>, seeds: &[String]) -> Result<Self, BadUrl> {
        let mut roots = RootCertStore::empty();
        let authorities = read(options, "sslrootcert", certificates)?;
        roots.add_parsable_certificates(authorities.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs));
        let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().map_err(bad)?.with_root_certificates(roots);
        let key = read(options, "sslkey", |path| PrivateKeyDer::from_pem_file(path))?;
        let config = match (read(options, "sslcert", certificates)?, key) {
            (Some(chain), Some(key)) => config.with_client_auth_cert(chain, key).map_err(bad)?,
            (None, None) => config.with_no_client_auth(),
            _ => return Err(bad("sslcert and sslkey go together")),
        };
        let hosts = seeds.iter().filter_map(|seed| ServerName::try_from(seed.rsplit_once(':')?.0.to_owned()).ok());
        let mut names: Vec<_> = hosts.filter(|host| matches!(host, ServerName::DnsName(_))).collect();
        names.dedup();
        Ok(Self { connector: Arc::new(config).into(), names })
    }

    async fn connect(&self, host: &str, port: u16) -> io::Result<TlsStream<TcpStream>> {
        let announced = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let mut names: Vec<_> = self.names.iter().filter(|name| **name != announced).cloned().collect();
        // An address goes last: few certificates have one, and it tells a server nothing of which to show.
        names.insert(if matches!(announced, ServerName::DnsName(_)) { 0 } else { names.len() }, announced);
        let mut names = names.into_iter().peekable();
        loop {
            let name = names.next().expect("the last name's result is returned");
            match self.connector.connect(name, tcp_stream(host, port).await?).await {
                Err(error) if is_for_another_name(&error) && names.peek().is_some() => {}
                result => return result,
            }
        }
    }
}

/// Tries all of the host's addresses at once, since one that drops packets would use up the attempt.
async fn tcp_stream(host: &str, port: u16) -> io::Result<TcpStream> {
    let attempts = lookup_host((host, port)).await?.map(|address| Box::pin(TcpStream::connect(address)));
    let (stream, _) = select_ok(attempts).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn is_for_another_name(error: &io::Error) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })))
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
    let all = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
    if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) }
}

fn read<T>(
    options: &HashMap<String, String>,
    name: &str,
    parse: impl Fn(&str) -> Result<T, pem::Error>,
) -> Result<Option<T>, BadUrl> {
    let parsed = options.get(name).map(|path| parse(path)).transpose();
    parsed.map_err(|error| bad(format_args!("its {name} cannot be read as PEM: {error}")))
}
