use std::net::TcpStream;
use std::sync::Arc;

use mcp_sansio_service::driver::tls_provider;
use mcp_sansio_service::tls::rustls::{self, ClientConfig, ClientConnection, StreamOwned};
use mcp_sansio_service::tls::{Acceptor, Connector};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// The client's end of a blocking TLS connection.
pub type TlsStream = StreamOwned<ClientConnection, TcpStream>;

/// A new authority, and its certificate for `localhost` and `127.0.0.1`, all in PEM form.
#[derive(Clone, Debug)]
pub struct Certificates {
    /// The authority's own certificate.
    pub root: String,
    /// The server's certificate.
    pub chain: String,
    /// The server's private key.
    pub key: String,
    client: Arc<ClientConfig>,
}

impl Certificates {
    /// Makes them.
    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "Test root");
        let root = CertifiedIssuer::self_signed(
            params,
            KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(),
        )
        .unwrap();
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let params = CertificateParams::new(["localhost".into(), "127.0.0.1".into()]).unwrap();

        let mut roots = rustls::RootCertStore::empty();
        roots.add(root.der().clone()).unwrap();
        let client = ClientConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        Self {
            root: root.pem(),
            chain: params.signed_by(&key, &root).unwrap().pem(),
            key: key.serialize_pem(),
            client: client.with_no_client_auth().into(),
        }
    }

    /// Presents the server's certificate.
    pub fn acceptor(&self) -> Acceptor {
        Acceptor::from_pem(&self.chain, &self.key).unwrap()
    }

    /// Trusts the authority.
    pub fn connector(&self) -> Connector {
        Connector::from_pem(&self.root).unwrap()
    }

    /// Wraps a socket to the server. The first read or write does a full handshake.
    pub fn wrap(&self, socket: TcpStream) -> TlsStream {
        let mut config = ClientConfig::clone(&self.client);
        config.resumption = rustls::client::Resumption::disabled();
        let connection = ClientConnection::new(config.into(), "localhost".try_into().unwrap());
        StreamOwned::new(connection.unwrap(), socket)
    }
}
