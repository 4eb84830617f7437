//! Protected resource metadata (RFC 9728): how a client learns where to get a token.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::challenge::is_quotable;
use crate::server::{Config, Response};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// The public URL of an MCP endpoint, and the authorization servers that issue tokens for it.
///
/// ```
/// use mcp_sansio::server::{Config, ProtectedResource};
///
/// let resource = ProtectedResource::new("https://mcp.example.com/mcp", ["https://login.example.com"])?;
/// let config = Config::new("files", "1.0.0").protected_resource(resource);
/// # Ok::<(), mcp_sansio::server::InvalidUrl>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProtectedResource {
    url: String,
    issuers: Vec<String>,
}

/// A URL that cannot name a resource or an authorization server.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} must be an http or https URL in ASCII, with a host and no user, query or fragment")]
pub struct InvalidUrl(String);

impl ProtectedResource {
    /// `url` is the endpoint as clients reach it, which behind a proxy is the proxy's address.
    /// `issuers` are spelled exactly as those servers spell themselves, and there must be one.
    pub fn new(
        url: impl Into<String>,
        issuers: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, InvalidUrl> {
        let (url, issuers) = (
            url.into(),
            Vec::from_iter(issuers.into_iter().map(Into::into)),
        );
        check_url(&url)?;
        check_url(issuers.first().map_or("", String::as_str))?;
        issuers.iter().try_for_each(|issuer| check_url(issuer))?;
        Ok(Self { url, issuers })
    }

    /// The endpoint's URL, which is the audience of its tokens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The authorization servers.
    pub fn issuers(&self) -> &[String] {
        &self.issuers
    }

    pub(in crate::server) fn authority(&self) -> &str {
        split_url(&self.url).1
    }

    pub(super) fn metadata_url(&self) -> String {
        let (scheme, authority, path) = split_url(&self.url);
        format!("{scheme}://{authority}{WELL_KNOWN}{path}")
    }

    /// Whether the metadata is at `path`: under the public path, under the one that a proxy has
    /// rewritten it to, or at the root, where clients look last.
    pub(in crate::server) fn is_described_at(&self, config: &Config, path: &[u8]) -> bool {
        let Some(rest) = path.strip_prefix(WELL_KNOWN.as_bytes()) else {
            return false;
        };
        let rest = rest.strip_suffix(b"/").unwrap_or(rest);
        [split_url(&self.url).2, &config.path, ""]
            .iter()
            .any(|known| known.as_bytes() == rest)
    }

    pub(in crate::server) fn metadata(&self, config: &Config) -> Response {
        let mut document = serde_json::json!({
            "resource": self.url,
            "resource_name": config.info.name,
            "authorization_servers": self.issuers,
            "bearer_methods_supported": ["header"],
        });
        // Only the least that works. A tool's own scopes are asked for when it is called.
        if !config.scopes.required.is_empty() {
            document["scopes_supported"] = config.scopes.required.clone().into();
        }
        Response::json(200, format!("{document}").into_bytes())
    }
}

fn check_url(url: &str) -> Result<(), InvalidUrl> {
    let (scheme, authority, _) = split_url(url);
    let is_valid = matches!(scheme, "http" | "https")
        && !authority.is_empty()
        && !authority.contains('@')
        && !url.contains([' ', '?', '#'])
        && url.chars().all(is_quotable);
    is_valid.then_some(()).ok_or_else(|| InvalidUrl(url.into()))
}

/// The scheme, the authority, and the path without a slash at its end.
fn split_url(url: &str) -> (&str, &str, &str) {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    (scheme, authority, path.trim_end_matches('/'))
}
