use std::sync::{Arc, mpsc};
use std::{fmt, io, thread};

use mcp_sansio_service::api::Server;
use mcp_sansio_service::driver::Link;
use redis::io::tcp::TcpSettings;
use redis::{Client, IntoConnectionInfo, RedisError, RedisResult};

use crate::commands::Names;
use crate::connection::{Connections, Event, Keeper};
use crate::{Error, Replica};

/// Commands that wait to be sent. Past it they fail, and their requests get 503.
const QUEUE: usize = 32_768;

/// Where Valkey or Redis is, and how to use it.
///
/// ```no_run
/// # use mcp_sansio_service::api::Server;
/// use mcp_sansio_valkey::Valkey;
///
/// let server = Server::new("hello", "1.0.0");
/// Valkey::new("rediss://mcp:password@valkey.internal:6379").prefix("staging:").join(&server)?;
/// # Ok::<(), mcp_sansio_valkey::Error>(())
/// ```
#[derive(Clone)]
pub struct Valkey {
    url: String,
    prefix: Option<String>,
    #[cfg(feature = "tls")]
    certificates: redis::TlsCertificates,
}

impl Valkey {
    /// `url` is `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`, with `rediss` for TLS, or the
    /// same with `valkey` and `valkeys`.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            prefix: None,
            #[cfg(feature = "tls")]
            certificates: redis::TlsCertificates {
                client_tls: None,
                root_cert: None,
            },
        }
    }

    /// Starts the names of all keys and channels with `prefix`. Servers are replicas of each other
    /// if they have the same. The default is `mcp:`, the server's name and `:`.
    #[must_use]
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = Some(prefix.into());
        self
    }

    /// Trusts these roots, in place of the system's.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn trust(mut self, connector: crate::tls::Connector) -> Self {
        use base64::prelude::{BASE64_STANDARD, Engine};
        // `redis` takes nothing but PEM.
        let roots = mcp_sansio_service::driver::tls_roots(&connector).iter();
        let pem = roots.map(|root| {
            let text = BASE64_STANDARD.encode(root);
            format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n")
        });
        self.certificates.root_cert = Some(String::from_iter(pem).into());
        self
    }

    /// Shows Valkey a client certificate. The chain and the key are as for
    /// [`Acceptor::from_pem`](crate::tls::Acceptor::from_pem).
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn identity_from_pem(mut self, chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        self.certificates.client_tls = Some(redis::ClientTlsConfig {
            client_cert: chain.as_ref().into(),
            client_key: key.as_ref().into(),
        });
        self
    }

    /// Makes `server` a replica. Call this before it runs.
    ///
    /// It blocks for one attempt to connect. A wrong password or an untrusted certificate is an
    /// error. A Valkey that is down is not: the server starts as it would go on in an outage.
    ///
    /// With TLS it makes ring the process's rustls provider, unless one is installed already.
    pub fn join(self, server: &Server) -> Result<Replica, Error> {
        let refused = |cause: RedisError| Error::Settings(cause.into());
        let client = self.client().map_err(refused)?;
        let prefix = self.prefix;
        let prefix = prefix.unwrap_or_else(|| format!("mcp:{}:", server.name()));
        let names = Names::new(prefix, client.get_connection_info().redis_settings().db());
        let first = match Connections::open(&client, &names) {
            Err(cause) if !may_pass(&cause) => return Err(refused(cause)),
            first => first,
        };

        let (sender, events) = mpsc::sync_channel(QUEUE);
        let sender = Arc::new(sender);
        let alarm = Arc::downgrade(&sender);
        let outbox = move |command| sender.try_send(Event::Command(command)).is_ok();
        let replica = Replica {
            link: Link::new(server, outbox).ok_or(Error::TooLate)?,
            is_connected: Arc::default(),
        };
        let keeper = Keeper {
            client,
            names,
            replica: replica.clone(),
            events,
            alarm,
        };
        let first = first.and_then(|connections| keeper.start(connections));
        let thread = thread::Builder::new().name("valkey-commands".into());
        thread.spawn(move || keeper.run(first))?;
        Ok(replica)
    }

    fn client(&self) -> RedisResult<Client> {
        let info = self.url.as_str().into_connection_info()?;
        let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        #[cfg(feature = "tls")]
        {
            let uses_tls = matches!(info.addr(), redis::ConnectionAddr::TcpTls { .. });
            let redis::TlsCertificates {
                client_tls,
                root_cert,
            } = &self.certificates;
            // Certificates with a plain URL are an error here, rather than a silent lack of TLS.
            if uses_tls || client_tls.is_some() || root_cert.is_some() {
                // `redis` takes the process's provider, and panics if there are two to choose from.
                let provider = mcp_sansio_service::driver::tls_provider();
                drop(Arc::unwrap_or_clone(provider).install_default());
                return Client::build_with_tls(info, self.certificates.clone());
            }
        }
        Client::open(info)
    }
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for Valkey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Valkey")
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}

/// Whether a failure to connect may end without a change of settings.
fn may_pass(error: &RedisError) -> bool {
    type Source = Arc<dyn std::error::Error + Send + Sync>;
    let source = std::error::Error::source(error).and_then(|it| it.downcast_ref::<Source>());
    let io = source.and_then(|source| source.downcast_ref::<io::Error>());
    // This is how rustls reports a certificate that it does not trust.
    let is_untrusted = io.is_some_and(|error| error.kind() == io::ErrorKind::InvalidData);
    (error.is_io_error() && !is_untrusted)
        || matches!(
            error.code(),
            Some("LOADING" | "BUSY" | "MASTERDOWN" | "READONLY")
        )
}
