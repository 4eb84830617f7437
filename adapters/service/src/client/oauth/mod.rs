//! OAuth for the client: it gets a token when the server asks for one, and keeps it good.
//!
//! ```
//! # use mcp_sansio_service::client::api::{Options, oauth::OAuth};
//! let oauth = OAuth::browser(async |url| {
//!     println!("Sign in at {url}");
//!     Ok(())
//! });
//! let options = Options::new("https://mcp.example.com/mcp").oauth(oauth);
//! ```

mod attempt;
mod authorizer;
mod challenge;
mod discovery;
mod guard;
mod history;
mod identity;
mod loopback;
mod scopes;
mod sign_in;
mod store;
mod tokens;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

pub(super) use self::authorizer::Authorizer;
use self::authorizer::Turns;
pub use self::identity::Credentials;
use self::scopes::Scopes;
pub use self::store::{MemoryStore, Record, Store};
use super::options::{Callback, Erased, erase};
use crate::tls::Connector;

/// The error is the reason in [`ErrorKind::Unauthorized`](super::api::ErrorKind::Unauthorized).
type Result<T> = std::result::Result<T, String>;

/// How one user, or one program, gets tokens. Give it to
/// [`Options::oauth`](super::api::Options::oauth).
///
/// Clones share the store and take turns, so many clients of one server cause one sign-in and one
/// refresh.
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    grant: Grant,
    credentials: Option<Credentials>,
    metadata_document: Option<String>,
    redirect_uri: String,
    scopes: Scopes,
    store: Arc<dyn Store>,
    roots: Option<Connector>,
    allowed_origins: Vec<String>,
    sign_in_timeout: Duration,
    turns: Arc<Turns>,
}

#[derive(Clone)]
enum Grant {
    Code(UserAgent),
    ClientCredentials,
}

#[derive(Clone)]
enum UserAgent {
    /// Opens the page. The redirect comes to our listener.
    Browser(Erased<String, io::Result<()>>),
    /// Opens the page, and gives the URL that it redirected to.
    Application(Erased<String, io::Result<String>>),
}

impl OAuth {
    /// Has a user sign in. `open` shows them a URL, and a listener on loopback takes the redirect.
    ///
    /// The URL is `https`, or `http` to this machine or an allowed origin. The server chose it, so
    /// never pass it through a shell.
    pub fn browser(open: impl Callback<String, io::Result<()>>) -> Self {
        Self::new(Grant::Code(UserAgent::Browser(erase(open))))
    }

    /// Has a user sign in, where the application takes the redirect itself, as on the web or a
    /// phone. `visit` shows them a URL, and gives the whole URL that they came back to.
    pub fn redirecting_to(
        redirect_uri: impl Into<String>,
        visit: impl Callback<String, io::Result<String>>,
    ) -> Self {
        Self::new(Grant::Code(UserAgent::Application(erase(visit)))).redirect_uri(redirect_uri)
    }

    /// For a program with no user: the client credentials grant.
    pub fn client_credentials(credentials: Credentials) -> Self {
        Self::new(Grant::ClientCredentials).pre_registered(credentials)
    }

    /// Uses a client that was registered beforehand, and no other.
    pub fn pre_registered(mut self, credentials: Credentials) -> Self {
        self.credentials = Some(credentials);
        self
    }

    /// Uses the `https` URL of a client id metadata document as the client's id, where the
    /// authorization server takes one. Elsewhere the client registers itself.
    pub fn metadata_document(mut self, url: impl Into<String>) -> Self {
        self.metadata_document = Some(url.into());
        self
    }

    /// Where the user comes back to. For [`browser`](Self::browser) it is on loopback, and port 0
    /// means any: `http://127.0.0.1:0/callback` is the default.
    pub fn redirect_uri(mut self, uri: impl Into<String>) -> Self {
        self.redirect_uri = uri.into();
        self
    }

    /// Asks for these scopes, separated by spaces, in place of all that the server lists. Those
    /// that it demands are still added.
    pub fn scopes(mut self, scopes: &str) -> Self {
        self.scopes = Scopes::parse(scopes);
        self
    }

    /// Keeps tokens here, in place of a [`MemoryStore`]. A store is one user's, so this parts it
    /// from the clones that were made before.
    pub fn store(mut self, store: impl Store) -> Self {
        (self.store, self.turns) = (Arc::new(store), Arc::default());
        self
    }

    /// Trusts these roots for discovery and tokens, in place of those for the MCP server.
    pub fn trust(mut self, connector: Connector) -> Self {
        self.roots = Some(connector);
        self
    }

    /// Lets this origin, such as `https://sso.internal`, be at any address, and be plain HTTP if
    /// it is written so.
    pub fn allow_destination(mut self, origin: impl Into<String>) -> Self {
        self.allowed_origins.push(origin.into());
        self
    }

    /// How long the user has to sign in: 5 minutes.
    pub fn sign_in_timeout(mut self, timeout: Duration) -> Self {
        self.sign_in_timeout = timeout;
        self
    }

    fn new(grant: Grant) -> Self {
        Self {
            grant,
            credentials: None,
            metadata_document: None,
            redirect_uri: "http://127.0.0.1:0/callback".into(),
            scopes: Scopes::default(),
            store: Arc::new(MemoryStore::default()),
            roots: None,
            allowed_origins: Vec::new(),
            sign_in_timeout: Duration::from_mins(5),
            turns: Arc::default(),
        }
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth")
            .field("credentials", &self.credentials)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}
