use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use futures_io::{AsyncRead, AsyncWrite};
use futures_rustls::TlsConnector;

use super::crypto::provider;
use super::rustls::pki_types::{CertificateDer, ServerName};
use super::rustls::{ClientConfig, RootCertStore};
use super::{Error, HTTP_1_1, Pem};

/// The client's side of TLS, with the root certificates that it trusts. Clones are cheap.
#[derive(Clone)]
pub struct Connector {
    inner: TlsConnector,
    pub(super) roots: Arc<[CertificateDer<'static>]>,
}

impl Connector {
    /// Trusts the system's roots, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name. This reads
    /// them, so do it once.
    pub fn with_platform_roots() -> Result<Self, Error> {
        let mut found = rustls_native_certs::load_native_certs();
        let mut store = RootCertStore::empty();
        // A system's store often holds a few ancient certificates that do not parse.
        found.certs.retain(|root| store.add(root.clone()).is_ok());
        if store.is_empty() {
            let causes = found.errors.iter().map(|cause| format!(" ({cause})"));
            return Err(Error::NoRoots(causes.collect()));
        }
        Self::new(store, found.certs)
    }

    /// Trusts the certificates in a PEM file, and no others.
    pub fn from_pem_file(roots: impl AsRef<Path>) -> Result<Self, Error> {
        Self::trusting(&Pem::read(roots.as_ref())?)
    }

    /// Like [`from_pem_file`](Self::from_pem_file), from the file's contents.
    pub fn from_pem(roots: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::trusting(&Pem::new(roots.as_ref()))
    }

    /// Shakes hands with the server that should be `host`, a name or an address.
    ///
    /// The caller bounds the time. The stream holds back what is written until it is flushed, and
    /// a peer that closes without `close_notify` gives [`io::ErrorKind::UnexpectedEof`].
    #[cfg_attr(not(feature = "client"), allow(dead_code))]
    pub(crate) async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        host: &str,
        socket: S,
    ) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + use<S>> {
        let name = ServerName::try_from(host)
            .map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
        self.inner.connect(name.to_owned(), socket).await
    }

    fn trusting(pem: &Pem) -> Result<Self, Error> {
        let (roots, mut store) = (pem.certificates()?, RootCertStore::empty());
        for root in &roots {
            store.add(root.clone()).map_err(Error::Unusable)?;
        }
        Self::new(store, roots)
    }

    fn new(store: RootCertStore, roots: Vec<CertificateDer<'static>>) -> Result<Self, Error> {
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(Error::Unusable)?
            .with_root_certificates(store)
            .with_no_client_auth();
        config.alpn_protocols = vec![HTTP_1_1.into()];
        Ok(Self {
            inner: Arc::new(config).into(),
            roots: roots.into(),
        })
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector")
            .field("roots", &self.roots.len())
            .finish_non_exhaustive()
    }
}
