//! Gets an issuer's keys over HTTP. This blocks.

use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::Agent;

use super::JwtSetupError;
use super::keys::KeySet;
use crate::fetch::{self, is_plain_loopback};
use crate::tls;

/// For discovery and the keys together. With the pause before a fetch, it fits in `verify_timeout`.
const TIMEOUT: Duration = Duration::from_secs(5);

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
        let config = if is_plain_loopback(url) {
            fetch::config(None).proxy(None).max_redirects(0)
        } else if url.starts_with("https://") {
            let trust = match trust {
                Some(trust) => trust,
                None => trust.insert(tls::Connector::with_platform_roots()?),
            };
            fetch::config(Some(trust)).https_only(true)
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
        KeySet::read(&self.get(&url, deadline)?).ok_or(format!("{url} is not a key set"))
    }

    fn discover(&self, deadline: Instant) -> Result<String, String> {
        let jwks_url = |metadata: Value| {
            let jwks_url = metadata["jwks_uri"].as_str().ok_or("it has no jwks_uri")?;
            Ok(jwks_url.into())
        };
        fetch::issuer_metadata(&self.issuer, |url| self.get(url, deadline), jwks_url)
    }

    fn get(&self, url: &str, deadline: Instant) -> Result<Value, String> {
        if !self.agent.config().https_only() && !is_plain_loopback(url) {
            return Err(format!("{url} is not on loopback, as its issuer is"));
        }
        fetch::get(&self.agent, url, deadline)
    }
}
