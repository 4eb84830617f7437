//! Our server over TLS, with an authorization server and a user.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::{io, thread};

use mcp_sansio_mio::client::oauth::{OAuth, Record, Store};
use mcp_sansio_mio::client::{Client, Error, ErrorKind, Options, blocking, connect};
use mcp_sansio_service::api::Server;
use mcp_sansio_service::api::auth::{Jwt, ProtectedResource, TokenError, Verification, Verifier};
use mcp_sansio_tests::credentials::Certificates;
use mcp_sansio_tests::fixture;
use mcp_sansio_tests::runtime::Runtime;
use serde_json::json;
use url::Url;

use crate::provider::Provider;

/// Every request needs the scope `read`, and the tool `touch` needs `write`.
pub(crate) struct World {
    pub(crate) provider: Arc<Provider>,
    pub(crate) certificates: Certificates,
    pub(crate) server: Server,
    pub(crate) url: String,
    /// Every token that the server was shown.
    pub(crate) shown: Arc<Mutex<Vec<String>>>,
}

/// Checks JWTs, and refuses those that were revoked, so that no test waits for one to expire.
struct Revocable(Jwt, Arc<Provider>, Arc<Mutex<Vec<String>>>);

impl Verifier for Revocable {
    fn verify(&self, token: &str) -> Verification {
        self.2.lock().unwrap().push(token.into());
        match self.1.books().live.iter().any(|live| live == token) {
            true => self.0.verify(token),
            false => Verification::Ready(Err(TokenError::invalid("revoked"))),
        }
    }
}

impl World {
    pub(crate) fn new() -> Self {
        let certificates = Certificates::generate();
        let provider = Arc::new(Provider::start(&certificates));
        Self::with(
            provider,
            certificates,
            TcpListener::bind("127.0.0.1:0").unwrap(),
        )
    }

    pub(crate) fn with(
        provider: Arc<Provider>,
        certificates: Certificates,
        listener: TcpListener,
    ) -> Self {
        let url = format!(
            "https://localhost:{}/mcp",
            listener.local_addr().unwrap().port()
        );
        let resource = ProtectedResource::new(&url, [&provider.site.url]).unwrap();
        let jwt = Jwt::builder(&resource).trust(certificates.connector());
        let config = fixture::config().protected_resource(resource);
        let shown = Arc::default();
        let server = fixture::server(config.require_scopes("read"))
            .tool_scopes("touch", "write")
            .verifier(Revocable(
                jwt.build().unwrap(),
                provider.clone(),
                Arc::clone(&shown),
            ))
            .tls(certificates.acceptor());
        let running = server.clone();
        thread::spawn(move || Runtime::Mio.run(&running, listener, 1));
        Self {
            provider,
            certificates,
            server,
            url,
            shown,
        }
    }

    /// With a user who agrees to everything.
    pub(crate) fn oauth(&self) -> OAuth {
        self.oauth_with(|_| {})
    }

    /// With a user who does something before their browser follows the redirect.
    pub(crate) fn oauth_with(
        &self,
        meddle: impl Fn(&mut Url) + Clone + Send + Sync + 'static,
    ) -> OAuth {
        let provider = self.provider.clone();
        OAuth::browser(blocking(move |page: String| {
            let mut redirect = provider
                .approve(&page)
                .ok_or(io::Error::other("unknown client"))?;
            meddle(&mut redirect);
            visit(&redirect);
            Ok(())
        }))
    }

    pub(crate) fn options(&self, oauth: OAuth) -> Options {
        Options::new(&self.url)
            .trust(self.certificates.connector())
            .oauth(oauth)
    }

    pub(crate) fn connect(&self, oauth: OAuth) -> Result<Client, Error> {
        connect(self.options(oauth))
    }

    pub(crate) fn revoke_access(&self) {
        self.provider.books().live.clear();
    }

    /// Registrations, sign-ins and refreshes so far.
    pub(crate) fn counts(&self) -> [usize; 3] {
        let books = self.provider.books();
        [
            self.provider.site.visits("/register"),
            books.sign_ins.len(),
            books.refreshes,
        ]
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.server.shut_down();
    }
}

/// Keeps one record as JSON, whichever server it is for.
#[derive(Clone, Default)]
pub(crate) struct Slot(pub(crate) Arc<Mutex<Option<String>>>);

impl Store for Slot {
    fn load(&self, _: &str) -> io::Result<Option<Record>> {
        let json = self.0.lock().unwrap();
        Ok(json.as_deref().map(serde_json::from_str).transpose()?)
    }

    fn save(&self, _: &str, record: &Record) -> io::Result<()> {
        *self.0.lock().unwrap() = Some(serde_json::to_string(record)?);
        Ok(())
    }
}

/// Gives the status of a page on loopback.
pub(crate) fn visit(url: &Url) -> u16 {
    let request = ureq::get(url.as_str()).config().proxy(None);
    request
        .http_status_as_error(false)
        .build()
        .call()
        .unwrap()
        .status()
        .as_u16()
}

pub(crate) fn touch(client: &Client) -> Result<(), Error> {
    client
        .call_tool("touch", json!({"uri": "test://a"}))
        .map(drop)
}

#[track_caller]
pub(crate) fn assert_unauthorized<T: std::fmt::Debug>(outcome: Result<T, Error>, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::Unauthorized { reason, .. } if reason.contains(cause)),
        "{error}"
    );
}
