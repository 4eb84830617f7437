//! The refusals that carry `WWW-Authenticate` (RFC 6750, section 3).

use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::server::response::Refusal;
use crate::server::{Gate, Response};

/// Where a description is cut in the header, because proxies limit a response's head.
const MAX_DESCRIPTION: usize = 256;

/// What is wrong with a request's authorization.
pub(in crate::server) enum Challenge {
    /// It has no bearer token.
    Missing,
    /// It has several.
    Ambiguous,
    Invalid(Cow<'static, str>),
    /// With all the scopes that the request needs, so that one step up is enough.
    InsufficientScope(String),
}

impl Challenge {
    /// The response to the request with the raw id `id`.
    #[cold]
    pub(in crate::server) fn into_response(self, gate: &Gate, id: Option<&str>) -> Response {
        let config = gate.config();
        let mut scope = config.scopes.listed([]);
        let (status, error, description) = match self {
            Self::Missing => (401, None, "Authorization: Bearer is required".into()),
            Self::Ambiguous => (
                400,
                Some("invalid_request"),
                "Authorization appears twice with different values".into(),
            ),
            Self::Invalid(reason) => (401, Some("invalid_token"), reason.into_owned()),
            Self::InsufficientScope(needed) => {
                scope = needed;
                let description = format!("the token needs these scopes: {scope}");
                (403, Some("insufficient_scope"), description)
            }
        };
        let metadata_url = config.resource.as_ref().map(|it| it.metadata_url());
        let summary = format!("{description:.MAX_DESCRIPTION$}");
        let parameters = [
            // A challenge needs at least one parameter.
            ("realm", metadata_url.is_none().then_some("mcp")),
            ("error", error),
            ("scope", (!scope.is_empty()).then_some(&scope)),
            ("resource_metadata", metadata_url.as_deref()),
            ("error_description", error.and(Some(&summary))),
        ];
        let parameters: Vec<_> = parameters
            .into_iter()
            .filter_map(|(name, value)| {
                let value = value?.replace(|letter| !is_quotable(letter), "?");
                Some(format!("{name}=\"{value}\""))
            })
            .collect();
        gate.refuse(Refusal::new(status, description), id)
            .with_header(
                "www-authenticate",
                format!("Bearer {}", parameters.join(", ")),
            )
    }
}

/// Whether a parameter of a challenge may hold `letter`. There are no escapes.
pub(super) fn is_quotable(letter: char) -> bool {
    matches!(letter, ' '..='~') && !matches!(letter, '"' | '\\')
}
