use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::time::UNIX_EPOCH;
use std::{fmt, thread};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use mcp_sansio_service::driver::tls_provider;
use mcp_sansio_service::tls::rustls::pki_types::pem::PemObject;
use mcp_sansio_service::tls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use mcp_sansio_service::tls::rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::Certificates;

/// The part of an authorization server that a resource server sees, on loopback until it is dropped.
#[derive(Debug)]
pub struct Issuer {
    /// What it calls itself.
    pub url: String,
    address: SocketAddr,
    site: Arc<Mutex<Site>>,
}

/// A request to an [`Issuer`].
#[derive(Debug)]
pub struct Visit {
    /// Its `Authorization` header.
    pub authorization: Option<String>,
    /// Its body.
    pub body: Vec<u8>,
}

#[derive(Default)]
struct Site {
    pages: HashMap<String, Page>,
    visits: HashMap<String, usize>,
}

/// Makes a whole response. An empty one never comes.
type Page = Arc<dyn Fn(&Visit) -> String + Send + Sync>;

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.pages.keys()).finish()
    }
}

/// An ES256 key.
#[derive(Debug)]
pub struct SigningKey {
    id: Option<String>,
    key: EncodingKey,
}

impl Issuer {
    /// The path of its keys.
    pub const KEYS: &str = "/keys";

    /// Starts one that publishes `key`, over HTTPS if it has certificates.
    pub fn start(key: &SigningKey, certificates: Option<&Certificates>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let scheme = certificates.map_or("http", |_| "https");
        let issuer = Self {
            url: format!("{scheme}://{address}"),
            address,
            site: Arc::default(),
        };
        let metadata = json!({"issuer": issuer.url, "jwks_uri": issuer.url.clone() + Self::KEYS});
        issuer.serve("/.well-known/oauth-authorization-server", &metadata);
        issuer.publish(&[key]);
        let (site, tls) = (Arc::downgrade(&issuer.site), certificates.map(tls_config));
        thread::spawn(move || accept(&listener, &site, tls));
        issuer
    }

    /// Publishes these keys and no others.
    pub fn publish(&self, keys: &[&SigningKey]) {
        let keys = Vec::from_iter(keys.iter().map(|key| key.jwk()));
        self.serve(Self::KEYS, &json!({ "keys": keys }));
    }

    /// Answers at `path` with a document.
    pub fn serve(&self, path: &str, document: &Value) {
        self.respond(path, &format!("HTTP/1.1 200 OK\r\n\r\n{document}"));
    }

    /// Answers at `path` with these bytes, or never if there are none.
    pub fn respond(&self, path: &str, response: &str) {
        let response = response.to_owned();
        self.handle(path, move |_| response.clone());
    }

    /// Answers at `path` with the bytes that `page` makes of each request.
    pub fn handle(&self, path: &str, page: impl Fn(&Visit) -> String + Send + Sync + 'static) {
        let mut site = self.site.lock().unwrap();
        site.pages.insert(path.into(), Arc::new(page));
    }

    /// How often `path` has been asked for.
    pub fn visits(&self, path: &str) -> usize {
        let site = self.site.lock().unwrap();
        site.visits.get(path).copied().unwrap_or(0)
    }

    /// The claims of a token that is good for an hour.
    pub fn claims(&self, user: &str, audience: &str) -> Value {
        json!({"iss": self.url, "sub": user, "aud": audience, "exp": unix_time() + 3600})
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        // A last connection has the thread find that the site is gone.
        self.site = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

impl SigningKey {
    /// Makes one, whose tokens name it if it has an id.
    pub fn generate(id: Option<&str>) -> Self {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        Self {
            id: id.map(Into::into),
            key: EncodingKey::from_ec_der(pair.serialized_der()),
        }
    }

    /// The public half.
    pub fn jwk(&self) -> Value {
        let mut jwk = Jwk::from_encoding_key(&self.key, Algorithm::ES256).unwrap();
        jwk.common.key_id.clone_from(&self.id);
        json!(jwk)
    }

    /// A JWT.
    pub fn sign(&self, claims: &Value) -> String {
        let mut header = Header::new(Algorithm::ES256);
        header.kid.clone_from(&self.id);
        jsonwebtoken::encode(&header, claims, &self.key).unwrap()
    }
}

/// The time as JWTs count it.
pub fn unix_time() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn tls_config(certificates: &Certificates) -> Arc<ServerConfig> {
    let chain = CertificateDer::from_pem_slice(certificates.chain.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(certificates.key.as_bytes()).unwrap();
    let config = ServerConfig::builder_with_provider(tls_provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    config.with_single_cert(vec![chain], key).unwrap().into()
}

fn accept(listener: &TcpListener, site: &Weak<Mutex<Site>>, tls: Option<Arc<ServerConfig>>) {
    for socket in listener.incoming().flatten() {
        let (Some(site), tls) = (site.upgrade(), tls.clone()) else {
            return;
        };
        // A client that gives up is for the test to notice.
        thread::spawn(move || match tls {
            None => answer(&mut &socket, &site),
            Some(tls) => {
                let mut stream = StreamOwned::new(ServerConnection::new(tls).unwrap(), socket);
                answer(&mut stream, &site)?;
                stream.conn.send_close_notify();
                stream.flush()
            }
        });
    }
}

fn answer(stream: &mut (impl Read + Write), site: &Mutex<Site>) -> io::Result<()> {
    let mut input = BufReader::new(&mut *stream);
    let lines = input.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
        return Ok(());
    };
    let header = |name: &str| {
        let mut fields = head.iter().filter_map(|line| line.split_once(": "));
        fields.find_map(|(key, value)| key.eq_ignore_ascii_case(name).then(|| value.to_owned()))
    };
    let mut body = vec![0; header("content-length").map_or(0, |len| len.parse().unwrap())];
    input.read_exact(&mut body)?;
    let authorization = header("authorization");

    let mut site = site.lock().unwrap();
    *site.visits.entry(path.into()).or_default() += 1;
    let page = site.pages.get(path).cloned();
    drop(site);
    let page = page.map(|page| {
        page(&Visit {
            authorization,
            body,
        })
    });
    match page.as_deref().unwrap_or("HTTP/1.1 404 Not Found\r\n\r\n") {
        "" => stream.read_to_end(&mut Vec::new()).map(drop),
        page => stream.write_all(page.as_bytes()),
    }
}
