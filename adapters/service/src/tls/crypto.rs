use std::sync::Arc;

use super::rustls;
use super::rustls::crypto::CryptoProvider;

/// The cryptography in use: what the program has installed, or else ring.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is quick to build"
)]
pub fn provider() -> Arc<CryptoProvider> {
    let installed = CryptoProvider::get_default().cloned();
    installed.unwrap_or_else(|| Arc::new(rustls::crypto::ring::default_provider()))
}
