//! What stands in for TLS when that feature is off.

use std::io;

use mcp_sansio::client::{Error, ErrorKind, Url};

pub(super) type Socket<S> = S;

#[derive(Clone, Default)]
pub(in crate::client) struct Trust(());

pub(super) struct Security;

impl Security {
    pub(super) async fn new(url: &Url, _: &Trust) -> Result<Self, Error> {
        if url.is_https() {
            let fault = "https needs the cargo feature `tls` of the mcp-sansio adapter";
            return Err(ErrorKind::Unsupported(fault.into()).into());
        }
        Ok(Self)
    }

    pub(super) async fn shake_hands<S>(&self, _host: &str, socket: S) -> io::Result<S> {
        Ok(socket)
    }
}

#[test]
fn https_is_refused_with_the_name_of_the_feature() {
    let url = "https://localhost/mcp".parse().unwrap();
    let outcome = futures_lite::future::block_on(Security::new(&url, &Trust::default()));
    assert!(outcome.is_err_and(|error| error.to_string().contains("feature `tls`")));
}
