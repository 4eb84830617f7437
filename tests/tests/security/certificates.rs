//! Loading PEM files, and whom a connector trusts.

use std::fs;
use std::path::Path;

use mcp_sansio_mio::client::{Options, connect};
use mcp_sansio_service::api::tls::{Acceptor, Connector};
use mcp_sansio_tests::credentials::Certificates;
use mcp_sansio_tests::fixture::config;
use mcp_sansio_tests::runtime::Runtime;

use crate::served::{Served, server};

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let (own, other) = (Certificates::generate(), Certificates::generate());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("pem-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    for (name, text) in [
        ("chain", own.chain.clone()),
        ("key", own.key.clone()),
        ("both", format!("A note\r\n{}{}", own.key, own.chain)),
        ("cut", own.chain[..100].into()),
        ("stranger", other.key),
    ] {
        fs::write(folder.join(name), text).unwrap();
    }
    let load = |chain, key| Acceptor::from_pem_files(folder.join(chain), folder.join(key));
    load("chain", "key").unwrap();
    load("both", "both").unwrap();
    for (chain, key, cause) in [
        ("absent", "key", "absent: "),
        ("key", "chain", "key has no certificate"),
        ("cut", "key", "cut has no certificate"),
        ("chain", "chain", "chain has no unencrypted private key"),
        ("chain", "stranger", "does not belong"),
    ] {
        let error = load(chain, key).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    Connector::from_pem_file(folder.join("chain")).unwrap();
    assert!(Connector::from_pem_file(folder.join("key")).is_err());
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn a_connector_checks_the_root_and_the_name() {
    let reach = |acceptor, connector, host: &str| {
        let served = Served::new(Runtime::Smol, server(config()).tls(acceptor));
        let url = format!("https://{host}:{}/mcp", served.address.port());
        connect(Options::new(url).trust(connector)).map(drop)
    };
    let ours = Certificates::generate();
    for host in ["localhost", "127.0.0.1"] {
        reach(ours.acceptor(), ours.connector(), host).unwrap();
        let error = reach(ours.acceptor(), Certificates::generate().connector(), host);
        assert!(
            error
                .unwrap_err()
                .to_string()
                .contains("invalid peer certificate")
        );

        let other = rcgen::generate_simple_self_signed(["other.test".into()]).unwrap();
        let (chain, key) = (other.cert.pem(), other.signing_key.serialize_pem());
        let acceptor = Acceptor::from_pem(&chain, key).unwrap();
        let error = reach(acceptor, Connector::from_pem(&chain).unwrap(), host).unwrap_err();
        assert!(error.to_string().contains("not valid for name"), "{error}");
    }
}
