use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::Instant;
use crate::model::JsonObject;

/// Who made a request, as established by the host.
///
/// A session and sealed state belong to the principal that made them, and are refused to others.
///
/// ```
/// use mcp_sansio::server::Principal;
///
/// let alice = Principal::of_issuer("https://login.example.com", "alice").with_scopes("read write");
/// assert_eq!(alice.subject, "https://login.example.com#alice");
/// assert_eq!(alice.scopes, ["read", "write"]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Principal {
    /// Tells this user from all others, and stays the same from one request to the next.
    pub subject: String,
    /// When the credential expires. A GET or `subscriptions/listen` stream that it opened ends then.
    pub expires_at: Option<Instant>,
    /// The scopes that the credential names, without those that they
    /// [imply](super::Config::imply_scopes).
    pub scopes: Vec<String>,
    /// What else is known about the user, such as the claims of a JWT.
    pub claims: JsonObject,
}

impl Principal {
    /// The user called `subject`.
    pub fn new(subject: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            expires_at: None,
            scopes: Vec::new(),
            claims: JsonObject::new(),
        }
    }

    /// The user whom `issuer` calls `name`.
    ///
    /// Each issuer picks its names alone, so the subject is `issuer#name`, which no other pair gives.
    pub fn of_issuer(issuer: &str, name: &str) -> Self {
        let issuer = issuer.replace('%', "%25").replace('#', "%23");
        Self::new(format!("{issuer}#{name}"))
    }

    /// Adds scopes, separated by spaces.
    #[must_use]
    pub fn with_scopes(mut self, scopes: &str) -> Self {
        self.scopes.extend(super::auth::split_scopes(scopes));
        self
    }
}
