//! Certificates and tokens that are made when they are needed, so that no key is ever stored.

mod certificates;
mod issuer;

pub use certificates::{Certificates, TlsStream};
pub use issuer::{Issuer, SigningKey, Visit, unix_time};
