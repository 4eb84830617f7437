//! TLS 1.2 and 1.3 through rustls, on any adapter's sockets.
//!
//! The cryptography is ring's, unless the program first installs another
//! [provider](rustls::crypto::CryptoProvider::install_default), such as aws-lc-rs for post-quantum
//! key exchange.
//!
//! ```no_run
//! # use mcp_sansio_service::api::{Server, tls};
//! let acceptor = tls::Acceptor::from_pem_files("fullchain.pem", "key.pem")?;
//! let server = Server::new("files", "1.0.0").tls(acceptor);
//! # Ok::<(), tls::Error>(())
//! ```

mod acceptor;
mod connector;
pub(crate) mod crypto;
mod socket;

use std::path::{Path, PathBuf};
use std::{fs, io};

#[doc(no_inline)]
pub use futures_rustls::rustls;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};

pub use self::acceptor::Acceptor;
pub use self::connector::Connector;
pub(crate) use self::socket::Socket;

/// The one protocol that is offered in ALPN.
const HTTP_1_1: &[u8] = b"http/1.1";

/// Why certificates or a key cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// There is no well-formed PEM section of the kind that is needed.
    #[error("{origin} has no {expected} in PEM form: {cause}")]
    Pem {
        /// The file's name, if there is one.
        origin: String,
        /// What was looked for.
        expected: &'static str,
        /// What the parser said.
        cause: pem::Error,
    },
    /// The key is not the certificate's.
    #[error("the private key does not belong to the first certificate of the chain")]
    KeyMismatch,
    /// rustls does not take a certificate or the key.
    #[error("a certificate or the key is unusable: {0}")]
    Unusable(rustls::Error),
    /// The system has no root certificates.
    #[error("the system has no root certificates; install some, or set SSL_CERT_FILE{0}")]
    NoRoots(String),
}

/// PEM text, and what to call it in an error.
struct Pem {
    origin: String,
    text: Vec<u8>,
}

impl Pem {
    fn new(text: &[u8]) -> Self {
        Self {
            origin: "the text".into(),
            text: text.into(),
        }
    }

    fn read(path: &Path) -> Result<Self, Error> {
        let text = fs::read(path).map_err(|cause| Error::Read {
            path: path.into(),
            cause,
        })?;
        let origin = path.display().to_string();
        Ok(Self { origin, text })
    }

    /// At least one.
    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        CertificateDer::from_pem_slice(&self.text)
            .and_then(|_| CertificateDer::pem_slice_iter(&self.text).collect())
            .map_err(|cause| self.lacks("certificate", cause))
    }

    fn lacks(&self, expected: &'static str, cause: pem::Error) -> Error {
        Error::Pem {
            origin: self.origin.clone(),
            expected,
            cause,
        }
    }
}
