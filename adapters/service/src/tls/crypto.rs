use std::sync::Arc;

use super::rustls::crypto::CryptoProvider;
use super::rustls::pki_types::CertificateDer;
use super::{Connector, rustls};

/// The cryptography in use: what the program has installed, or else ring.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is quick to build"
)]
pub fn provider() -> Arc<CryptoProvider> {
    let installed = CryptoProvider::get_default().cloned();
    installed.unwrap_or_else(|| Arc::new(rustls::crypto::ring::default_provider()))
}

/// The certificates that `connector` trusts, for a library that makes its own TLS connections.
pub fn roots(connector: &Connector) -> &[CertificateDer<'static>] {
    &connector.roots
}
