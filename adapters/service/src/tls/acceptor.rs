use std::fmt;
use std::path::Path;
use std::sync::Arc;

use futures_io::{AsyncRead, AsyncWrite};
use futures_rustls::TlsAcceptor;

use super::crypto::provider;
use super::rustls::pki_types::PrivateKeyDer;
use super::rustls::pki_types::pem::PemObject;
use super::rustls::{self, InconsistentKeys, ServerConfig};
use super::socket::Socket;
use super::{Error, HTTP_1_1, Pem};

/// A server's certificate and key, for [`Server::tls`](crate::api::Server::tls).
///
/// For several names, client certificates and the like, convert from a rustls [`ServerConfig`].
#[derive(Clone)]
pub struct Acceptor(TlsAcceptor);

impl Acceptor {
    /// Reads a chain, with the server's own certificate first, and an unencrypted key in PKCS #8,
    /// PKCS #1 or SEC 1 form. Both may be in one file.
    pub fn from_pem_files(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(&Pem::read(chain.as_ref())?, &Pem::read(key.as_ref())?)
    }

    /// Like [`from_pem_files`](Self::from_pem_files), from the files' contents.
    pub fn from_pem(chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::new(&Pem::new(chain.as_ref()), &Pem::new(key.as_ref()))
    }

    pub(crate) fn accept<S: AsyncRead + AsyncWrite + Unpin>(&self, socket: S) -> Socket<S> {
        Socket::Handshaking(self.0.accept(socket))
    }

    fn new(chain: &Pem, key: &Pem) -> Result<Self, Error> {
        let chain = chain.certificates()?;
        let key = PrivateKeyDer::from_pem_slice(&key.text)
            .map_err(|cause| key.lacks("unencrypted private key", cause))?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| match cause {
                rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => {
                    Error::KeyMismatch
                }
                other => Error::Unusable(other),
            })?;
        config.alpn_protocols = vec![HTTP_1_1.into()];
        Ok(config.into())
    }
}

/// The configuration must not offer `h2`.
impl From<ServerConfig> for Acceptor {
    fn from(config: ServerConfig) -> Self {
        Self(Arc::new(config).into())
    }
}

impl fmt::Debug for Acceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acceptor").finish_non_exhaustive()
    }
}
