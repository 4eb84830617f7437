//! Who the client is to an authorization server: registered beforehand, described by a document,
//! or registered on the spot (RFC 7591).

use oauth2::url::Url;
use oauth2::{ClientId, ClientSecret, RedirectUrl};
use serde::{Deserialize, Serialize};
use serde_json::json;
use ureq::http::Request;

use super::Result;
use super::discovery::{Provider, lists};
use super::guard::Http;
use super::scopes::Scopes;
use super::store::{Expiry, Record};

/// A client that was registered beforehand. Its secret is never put in a [`Store`](super::Store).
#[derive(Clone, Debug)]
#[must_use]
pub struct Credentials {
    pub(super) issuer: Option<String>,
    pub(super) id: ClientId,
    pub(super) secret: Option<ClientSecret>,
}

impl Credentials {
    /// A client of this authorization server. It is an error if the MCP server names only others.
    pub fn new(issuer: impl Into<String>, client_id: impl Into<String>) -> Self {
        Self {
            issuer: Some(issuer.into()),
            ..Self::for_first_issuer(client_id)
        }
    }

    /// A client of whichever authorization server the MCP server names at first. That trusts the
    /// MCP server with the secret, so prefer [`new`](Self::new).
    pub fn for_first_issuer(client_id: impl Into<String>) -> Self {
        Self {
            issuer: None,
            id: ClientId::new(client_id.into()),
            secret: None,
        }
    }

    /// Adds the client's secret.
    pub fn secret(mut self, secret: impl Into<String>) -> Self {
        self.secret = Some(ClientSecret::new(secret.into()));
        self
    }

    /// The only issuer that may see them, once that is known.
    pub(super) fn bound_to<'a>(&'a self, stored: Option<&'a Record>) -> Option<&'a str> {
        let is_ours =
            |record: &&Record| record.identity.as_ref().is_some_and(|it| it.id == self.id);
        let first = stored.filter(is_ours).map(|record| &record.issuer);
        self.issuer.as_ref().or(first).map(String::as_str)
    }
}

/// The client as one authorization server knows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) id: ClientId,
    /// `None` if the id came from the application.
    pub(super) registration: Option<Registration>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Registration {
    pub(super) secret: Option<ClientSecret>,
    pub(super) method: Method,
    pub(super) redirect_uri: RedirectUrl,
    pub(super) scopes: Scopes,
    pub(super) expires_at: Expiry,
}

/// How a client shows its secret to the token endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Method {
    #[serde(rename = "client_secret_basic")]
    Basic,
    #[serde(rename = "client_secret_post")]
    Post,
    #[serde(rename = "none")]
    Public,
}

impl Method {
    /// The best that `provider` takes from a client that has a secret.
    pub(super) fn for_secret(provider: &Provider) -> Self {
        let takes = |name| lists(&provider.token_endpoint_auth_methods_supported, name);
        match (
            takes("client_secret_basic"),
            takes("client_secret_post"),
            takes("none"),
        ) {
            (false, true, _) => Self::Post,
            (false, false, true) => Self::Public,
            _ => Self::Basic,
        }
    }
}

impl Identity {
    pub(super) fn given(id: ClientId) -> Self {
        let registration = None;
        Self { id, registration }
    }

    pub(super) fn register(
        http: &Http,
        provider: &Provider,
        name: &str,
        redirect_uri: &RedirectUrl,
        scopes: Scopes,
    ) -> Result<Self> {
        #[derive(Deserialize)]
        struct Registered {
            client_id: ClientId,
            client_secret: Option<ClientSecret>,
            client_secret_expires_at: Option<u64>,
            token_endpoint_auth_method: Option<Method>,
        }

        let Some(url) = &provider.registration_endpoint else {
            let issuer = &provider.issuer;
            return Err(format!(
                "{issuer} does not register clients; give one (pre_registered)"
            ));
        };
        let method = match lists(&provider.token_endpoint_auth_methods_supported, "none") {
            true => Method::Public,
            false => Method::for_secret(provider),
        };
        let mut grants = vec!["authorization_code"];
        let supported = &provider.grant_types_supported;
        if supported.is_none() || lists(supported, "refresh_token") {
            grants.push("refresh_token");
        }
        let mut metadata = json!({
            "client_name": name,
            "application_type": application_type(redirect_uri.url()),
            "redirect_uris": [redirect_uri],
            "grant_types": grants,
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        if let Some(scope) = scopes.parameter() {
            metadata["scope"] = json!(scope);
        }
        let request = Request::post(url)
            .header("accept", "application/json")
            .header("content-type", "application/json")
            .body(metadata.to_string().into_bytes());
        let response = http.post(request.map_err(|cause| format!("{url}: {cause}"))?)?;
        if !response.status().is_success() {
            let (status, body) = (response.status(), String::from_utf8_lossy(response.body()));
            return Err(format!(
                "{url} refused to register the client ({status}): {body:.300}"
            ));
        }
        let registered: Registered =
            serde_json::from_slice(response.body()).map_err(|cause| format!("{url}: {cause}"))?;
        let method = registered.token_endpoint_auth_method;
        Ok(Self {
            id: registered.client_id,
            registration: Some(Registration {
                secret: registered
                    .client_secret
                    .filter(|it| !it.secret().is_empty()),
                method: method.unwrap_or_else(|| Method::for_secret(provider)),
                redirect_uri: redirect_uri.clone(),
                scopes,
                expires_at: Expiry(registered.client_secret_expires_at.filter(|&at| at != 0)),
            }),
        })
    }
}

fn application_type(redirect_uri: &Url) -> &'static str {
    let is_local = matches!(
        redirect_uri.host_str(),
        Some("localhost" | "127.0.0.1" | "[::1]")
    );
    match redirect_uri.scheme() == "https" && !is_local {
        true => "web",
        false => "native",
    }
}
