use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::crypto::{CryptoProvider, rust_crypto};
use mcp_sansio::server::ProtectedResource;
use parking_lot::RwLock;

use super::fetch::Source;
use super::issuer::{Issuer, Schedule};
use super::{Jwt, Shared, claims};
use crate::tls;

/// The longest that a token is taken on the strength of an earlier check.
const MAX_REMEMBER: Duration = Duration::from_mins(1);

/// The settings of a [`Jwt`] verifier.
#[derive(Clone, Debug)]
#[must_use]
pub struct JwtBuilder {
    /// Each with the URL of its keys, unless that is to be discovered.
    issuers: Vec<(String, Option<String>)>,
    audiences: Vec<String>,
    trust: Option<tls::Connector>,
    schedule: Schedule,
}

/// Why a [`Jwt`] verifier cannot be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JwtSetupError {
    /// Keys would come over a connection that others could tamper with.
    #[error("keys are fetched only over https, or over http from loopback, and not from {0:?}")]
    InsecureUrl(String),
    /// The system's root certificates cannot be loaded.
    #[error(transparent)]
    Tls(#[from] tls::Error),
}

impl JwtBuilder {
    /// Also accepts tokens for `audience`, where an issuer does not put the resource's URL in `aud`.
    /// It must name this server and no other.
    pub fn audience(mut self, audience: impl Into<String>) -> Self {
        self.audiences.push(audience.into());
        self
    }

    /// Trusts `issuer` with the keys at `url`. By default its OAuth or OpenID metadata gives the URL.
    pub fn jwks_url(mut self, issuer: &str, url: impl Into<String>) -> Self {
        self.issuers.retain(|(other, _)| other != issuer);
        self.issuers.push((issuer.into(), Some(url.into())));
        self
    }

    /// Fetches keys with these roots rather than the system's.
    pub fn trust(mut self, roots: tls::Connector) -> Self {
        self.trust = Some(roots);
        self
    }

    /// Sets the age at which keys are fetched again. Default: 5 min.
    pub fn refresh_after(mut self, age: Duration) -> Self {
        self.schedule.refresh_after = age;
        self
    }

    /// Sets the age up to which keys still serve while their issuer cannot be reached. Default: 1 h.
    pub fn max_key_age(mut self, age: Duration) -> Self {
        self.schedule.max_age = age;
        self
    }

    /// Sets the least time between two fetches from one issuer, whatever clients send. A token with
    /// an unknown key waits for the next. Default: 3 s.
    pub fn fetch_interval(mut self, interval: Duration) -> Self {
        self.schedule.interval = interval;
        self
    }

    /// The verifier. This fetches nothing, so a server can start while its issuer is down.
    pub fn build(mut self) -> Result<Jwt, JwtSetupError> {
        // jsonwebtoken has no default if another crate enables its second provider as well.
        if CryptoProvider::try_get_default().is_none() {
            let _ = rust_crypto::DEFAULT_PROVIDER.install_default();
        }
        let issuer = |(name, jwks_url)| {
            let source = Source::new(name, jwks_url, &mut self.trust)?;
            Ok(Arc::new(Issuer::new(source, self.schedule)))
        };
        let issuers: Result<_, JwtSetupError> = self.issuers.into_iter().map(issuer).collect();
        Ok(Jwt(Arc::new(Shared {
            issuers: issuers?,
            rules: claims::rules(&self.audiences),
            remembered: RwLock::default(),
            remember_for: self.schedule.refresh_after.min(MAX_REMEMBER),
        })))
    }

    pub(super) fn new(resource: &ProtectedResource) -> Self {
        // Clients differ on whether the URL that they ask a token for ends in a slash.
        let url = resource.url().trim_end_matches('/');
        let issuers = resource.issuers().iter();
        Self {
            issuers: issuers.map(|issuer| (issuer.clone(), None)).collect(),
            audiences: vec![url.into(), format!("{url}/")],
            trust: None,
            schedule: Schedule {
                refresh_after: Duration::from_mins(5),
                max_age: Duration::from_hours(1),
                interval: Duration::from_secs(3),
            },
        }
    }
}
