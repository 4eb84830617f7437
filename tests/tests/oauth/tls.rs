//! HTTPS connections that must fail.

use std::net::TcpListener;
use std::time::Duration;

use mcp_sansio_mio::client::{Error, ErrorKind, Options, connect};
use mcp_sansio_tests::credentials::Certificates;

use crate::world::World;

/// What each front end makes of `options`.
fn assert_cannot_connect(options: &Options, cause: &str) {
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let errors: [Error; 3] = [
        tokio
            .block_on(mcp_sansio_tokio::client::connect(options.clone()))
            .unwrap_err(),
        smol::block_on(mcp_sansio_smol::client::connect(options.clone())).unwrap_err(),
        connect(options.clone()).unwrap_err(),
    ];
    for error in errors {
        assert!(
            matches!(error.kind(), ErrorKind::Connect(why) if why.contains(cause)),
            "{error}"
        );
        assert!(!error.may_have_run());
    }
}

#[test]
fn an_unknown_authority_is_refused() {
    let world = World::new();
    let with_platform_roots = Options::new(&world.url);
    assert_cannot_connect(&with_platform_roots, "certificate");
    let with_others = with_platform_roots.trust(Certificates::generate().connector());
    assert_cannot_connect(&with_others, "invalid peer certificate");
}

#[test]
fn a_stalled_handshake_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = Options::new(format!("https://{}/mcp", silent.local_addr().unwrap()))
        .trust(Certificates::generate().connector())
        .configure(|config| config.limits.connect_timeout = Duration::from_millis(100));
    assert_cannot_connect(&options, "connect_timeout");
}
