//! The server as an OAuth resource server. Judging a token is the host's job; finding it, and
//! wording each refusal so that a client knows what to do next, is done here.

mod challenge;
mod resource;
mod scopes;

use alloc::borrow::Cow;
use alloc::sync::Arc;

pub(super) use challenge::Challenge;
pub use resource::{InvalidUrl, ProtectedResource};
pub(super) use scopes::{Scopes, split_scopes};

use super::Principal;
use crate::http::RequestHead;

/// The host's judgement of a bearer token: whose it is, or why it does not count.
pub type Verdict = Result<Arc<Principal>, TokenError>;

/// Why a token is not accepted. The client gets to read the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// The token is bad. The answer is 401, which sends the client to get another.
    #[error("{0}")]
    Invalid(Cow<'static, str>),
    /// The token cannot be judged just now. The answer is 503, so the client keeps it.
    #[error("{0}")]
    Unavailable(Cow<'static, str>),
}

impl TokenError {
    /// See [`Invalid`](Self::Invalid).
    pub fn invalid(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::Invalid(reason.into())
    }

    /// See [`Unavailable`](Self::Unavailable).
    pub fn unavailable(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::Unavailable(reason.into())
    }
}

/// The token in a head's `Authorization` field. One in the query is never looked at.
pub(super) fn bearer_token(head: &RequestHead) -> Result<&str, Challenge> {
    let mut values = head.headers().get_all("authorization");
    let value = values.next().ok_or(Challenge::Missing)?;
    if values.any(|other| other != value) {
        return Err(Challenge::Ambiguous);
    }
    let token = match value.split_at_checked("Bearer ".len()) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => token.trim_ascii(),
        _ => return Err(Challenge::Missing),
    };
    str::from_utf8(token).map_err(|_| Challenge::Invalid("the token is not text".into()))
}
