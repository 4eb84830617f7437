//! Gets an issuer's keys over HTTP. This blocks.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, TlsConfig};

use super::JwtSetupError;
use super::keys::KeySet;
use crate::tls;

/// For discovery and the keys together. With the pause before a fetch, it fits in `verify_timeout`.
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: u64 = 1 << 20;
const MAX_REDIRECTS: u32 = 3;

/// Where one issuer's keys come from.
pub(super) struct Source {
    issuer: String,
    jwks_url: Option<String>,
    agent: Agent,
}

impl Source {
    /// Fills `trust` with the system's roots if it needs some.
    pub(super) fn new(
        issuer: String,
        jwks_url: Option<String>,
        trust: &mut Option<tls::Connector>,
    ) -> Result<Self, JwtSetupError> {
        let url = jwks_url.as_ref().unwrap_or(&issuer);
        let config = Agent::config_builder().max_idle_connections(0);
        let config = if is_plain_loopback(url) {
            config.proxy(None).max_redirects(0)
        } else if url.starts_with("https://") {
            let trust = match trust {
                Some(trust) => trust,
                None => trust.insert(tls::Connector::with_platform_roots()?),
            };
            let roots = trust.roots().iter();
            let roots = roots.map(|root| Certificate::from_der(root).to_owned());
            let tls = TlsConfig::builder()
                .root_certs(roots.into())
                .unversioned_rustls_crypto_provider(tls::provider());
            let config = config.https_only(true).max_redirects(MAX_REDIRECTS);
            config.tls_config(tls.build())
        } else {
            return Err(JwtSetupError::InsecureUrl(url.clone()));
        };
        Ok(Self {
            issuer,
            jwks_url,
            agent: config.build().new_agent(),
        })
    }

    pub(super) fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The error is for the operator's log.
    pub(super) fn fetch(&self) -> Result<KeySet, String> {
        let deadline = Instant::now() + TIMEOUT;
        let url = match &self.jwks_url {
            Some(url) => url.clone(),
            None => self.discover(deadline)?,
        };
        KeySet::read(&self.get(&url, deadline)?).ok_or(format!("{url} has no usable key"))
    }

    /// Looks for the issuer's metadata where RFC 8414 and OpenID Connect put it.
    fn discover(&self, deadline: Instant) -> Result<String, String> {
        let issuer = self.issuer.trim_end_matches('/');
        let path_start = issuer.match_indices('/').nth(2).map(|(at, _)| at);
        let (origin, path) = issuer.split_at(path_start.unwrap_or(issuer.len()));
        let mut urls = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{issuer}/.well-known/openid-configuration"),
        ];
        urls.dedup();
        let mut faults = Vec::new();
        for url in urls {
            let jwks_url = self.get(&url, deadline).and_then(|metadata| {
                if metadata["issuer"] != self.issuer {
                    return Err(format!("{url} is about the issuer {}", metadata["issuer"]));
                }
                let jwks_url = metadata["jwks_uri"].as_str().map(String::from);
                jwks_url.ok_or(format!("{url} has no jwks_uri"))
            });
            match jwks_url {
                Ok(jwks_url) => return Ok(jwks_url),
                Err(fault) => faults.push(fault),
            }
        }
        Err(faults.join("; "))
    }

    fn get(&self, url: &str, deadline: Instant) -> Result<Value, String> {
        if !self.agent.config().https_only() && !is_plain_loopback(url) {
            return Err(format!("{url} is not on loopback, as its issuer is"));
        }
        let request = self.agent.get(url).header("accept", "application/json");
        let left = deadline.saturating_duration_since(Instant::now());
        let request = request.config().timeout_global(Some(left)).build();
        let body = request.call().and_then(|response| {
            let body = response.into_body().into_with_config();
            body.limit(MAX_DOCUMENT_BYTES).read_to_vec()
        });
        let body = body.map_err(|cause| format!("{url}: {cause}"))?;
        serde_json::from_slice(&body).map_err(|cause| format!("{url} is not JSON: {cause}"))
    }
}

fn is_plain_loopback(url: &str) -> bool {
    let is_loopback = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    };
    url.parse::<Uri>()
        .is_ok_and(|url| url.scheme_str() == Some("http") && url.host().is_some_and(is_loopback))
}
