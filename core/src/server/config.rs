use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::auth::{Scopes, split_scopes};
use super::{Limits, ProtectedResource};
use crate::model::{Implementation, ServerCapabilities};

/// What a server says about itself, whom it serves, and its [`Limits`].
///
/// The defaults suit a server on its user's own machine: it answers at `/mcp`, to loopback names
/// and IP addresses, and to no web page but those from loopback.
///
/// ```
/// use mcp_sansio::server::Config;
///
/// let config = Config::new("weather", "1.0.0")
///     .instructions("Ask for a city by its English name.")
///     .allow_host("mcp.example.com")
///     .allow_origin("https://app.example.com");
/// ```
#[derive(Clone)]
pub struct Config {
    pub(super) info: Implementation,
    pub(super) instructions: Option<String>,
    pub(super) capabilities: ServerCapabilities,
    pub(super) path: String,
    pub(super) health_path: Option<String>,
    pub(super) hosts: Vec<String>,
    pub(super) origins: Vec<String>,
    pub(super) resource: Option<ProtectedResource>,
    pub(super) scopes: Scopes,
    pub(super) keeps_sessions: bool,
    pub(super) sealing_keys: Vec<[u8; 32]>,
    pub(super) limits: Limits,
}

impl Config {
    /// The defaults, for a server with this name and version.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Implementation::new(name, version).into()
    }

    /// Tells the client's model how to use the server.
    #[must_use]
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    /// Declares capabilities that do not follow from a router, such as an extension, or a kind of
    /// item of which the first is registered only later.
    #[must_use]
    pub fn capabilities(mut self, capabilities: ServerCapabilities) -> Self {
        self.capabilities = capabilities;
        self
    }

    /// What [`capabilities`](Self::capabilities) was given.
    pub fn declared_capabilities(&self) -> &ServerCapabilities {
        &self.capabilities
    }

    /// Serves at `path` rather than `/mcp`. Slashes at its ends make no difference.
    #[must_use]
    pub fn path(mut self, path: &str) -> Self {
        self.path = absolute(path);
        self
    }

    /// Moves the health check from `/health`, or removes it. It answers a GET from any host and
    /// without a token: 200 while the server takes requests, and 503 once it shuts down.
    #[must_use]
    pub fn health_path(mut self, path: Option<&str>) -> Self {
        self.health_path = path.map(absolute);
        self
    }

    /// Accepts requests that are addressed to `host`, on any port.
    ///
    /// `*.example.com` stands for all names below that domain, and `*` turns the check off, which
    /// leaves a server without authorization open to DNS rebinding.
    #[must_use]
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Accepts requests from web pages of `origin`, such as `https://app.example.com`, and lets
    /// those pages read the answers.
    #[must_use]
    pub fn allow_origin(mut self, origin: &str) -> Self {
        self.origins.push(origin.trim_end_matches('/').into());
        self
    }

    /// [Requires a token](super::Gate::require_token), and tells clients where to get one: in each
    /// challenge, and at the well-known paths. This also allows the host of the resource's URL.
    #[must_use]
    pub fn protected_resource(mut self, resource: ProtectedResource) -> Self {
        self.hosts.push(resource.authority().into());
        self.resource = Some(resource);
        self
    }

    /// [Requires a token](super::Gate::require_token) with all of `scopes`, which are separated by
    /// spaces.
    #[must_use]
    pub fn require_scopes(mut self, scopes: &str) -> Self {
        self.scopes.required.extend(split_scopes(scopes));
        self
    }

    /// Lets the scope `broad` stand in for each of `narrower`, and for all that those imply.
    #[must_use]
    pub fn imply_scopes(mut self, broad: &str, narrower: &str) -> Self {
        split_scopes(narrower).for_each(|narrow| self.scopes.imply(broad, &narrow));
        self
    }

    /// Serves clients of the session era without keeping sessions.
    ///
    /// Nothing about them is stored, so they get no GET stream, no resumption, no subscriptions,
    /// and no questions.
    #[must_use]
    pub fn without_sessions(mut self) -> Self {
        self.keeps_sessions = false;
        self
    }

    /// Sets the secret keys for `requestState`: the first seals, and any of them opens.
    ///
    /// Without this the key comes from the endpoint's seed, so state opens only in the process
    /// that sealed it.
    #[must_use]
    pub fn sealing_keys(mut self, keys: impl IntoIterator<Item = [u8; 32]>) -> Self {
        self.sealing_keys = keys.into_iter().collect();
        self
    }

    /// Replaces the limits.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }
}

/// The defaults, for a server that has more to say about itself than a name and a version.
impl From<Implementation> for Config {
    fn from(info: Implementation) -> Self {
        Self {
            info,
            instructions: None,
            capabilities: ServerCapabilities::default(),
            path: absolute("mcp"),
            health_path: Some(absolute("health")),
            hosts: Vec::new(),
            origins: Vec::new(),
            resource: None,
            scopes: Scopes::default(),
            keeps_sessions: true,
            sealing_keys: Vec::new(),
            limits: Limits::default(),
        }
    }
}

/// Leaves out the keys.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("info", &self.info)
            .field("path", &self.path)
            .field("hosts", &self.hosts)
            .field("origins", &self.origins)
            .field("resource", &self.resource)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}

fn absolute(path: &str) -> String {
    ["/", path.trim_matches('/')].concat()
}
