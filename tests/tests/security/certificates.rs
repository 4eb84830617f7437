//! Loading PEM files, and whom a connector trusts.

use std::path::Path;
use std::{fs, io};

use mcp_sansio_service::api::tls::{Acceptor, Connector};
use mcp_sansio_tests::credentials::Certificates;
use mcp_sansio_tests::fixture::config;
use mcp_sansio_tests::runtime::Runtime;
use smol::io::{AsyncReadExt, AsyncWriteExt};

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
    assert_eq!(
        Connector::from_pem_file(folder.join("chain"))
            .unwrap()
            .roots()
            .len(),
        1
    );
    assert!(Connector::from_pem_file(folder.join("key")).is_err());
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn a_connector_checks_the_root_and_the_name() {
    let certificates = Certificates::generate();
    let served = Served::new(Runtime::Smol, server(config()).tls(certificates.acceptor()));
    let get = |connector: Connector, name: &str| {
        smol::block_on(async {
            let socket = smol::net::TcpStream::connect(served.address).await?;
            let (mut stream, mut answer) = (connector.connect(name, socket).await?, String::new());
            stream.write_all(b"GET /health HTTP/1.0\r\n\r\n").await?;
            stream.flush().await?;
            stream.read_to_string(&mut answer).await?;
            io::Result::Ok(answer)
        })
    };
    for name in ["localhost", "127.0.0.1"] {
        assert!(
            get(certificates.connector(), name)
                .unwrap()
                .starts_with("HTTP/1.1 200")
        );
    }
    for (connector, name) in [
        (certificates.connector(), "other.test"),
        (certificates.connector(), "[::1]"),
        (Certificates::generate().connector(), "localhost"),
    ] {
        let error = get(connector, name).unwrap_err().to_string();
        assert!(error.contains("invalid peer certificate"), "{error}");
    }
}
