//! Requests to the token endpoint. They block.

use std::io;
use std::time::Duration;

use oauth2::basic::{
    BasicErrorResponse, BasicErrorResponseType, BasicRevocationErrorResponse,
    BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AccessToken, AuthType, AuthorizationCode, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope,
    StandardRevocableToken, SyncHttpClient, TokenResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::discovery::Provider;
use super::guard::Http;
use super::identity::{Credentials, Identity, Method};
use super::scopes::Scopes;
use super::store::{Expiry, Tokens};

/// One client's way to tokens for one resource.
pub(super) struct TokenEndpoint {
    client: Client<EndpointSet>,
    resource: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// Asking again would get the same answer.
    #[error("the authorization server refused a token: {reason:.300}")]
    Refused {
        reason: String,
        is_client_unknown: bool,
    },
    #[error("no token: {0}")]
    Other(String),
}

type Client<HasTokenUrl> = oauth2::Client<
    BasicErrorResponse,
    Issued,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    HasTokenUrl,
>;

impl TokenEndpoint {
    pub(super) fn new(
        provider: &Provider,
        resource: &str,
        identity: &Identity,
        credentials: Option<&Credentials>,
    ) -> Self {
        let (secret, method) = match &identity.registration {
            Some(registration) => (registration.secret.clone(), registration.method),
            None => (
                credentials.and_then(|it| it.secret.clone()),
                Method::for_secret(provider),
            ),
        };
        let client = Client::<EndpointNotSet>::new(identity.id.clone())
            .set_token_uri(TokenUrl::from_url(provider.token_endpoint.clone()));
        let client = match (secret, method) {
            (Some(secret), Method::Basic) => client.set_client_secret(secret),
            (Some(secret), Method::Post) => client
                .set_client_secret(secret)
                .set_auth_type(AuthType::RequestBody),
            (None, _) | (_, Method::Public) => client,
        };
        let resource = resource.into();
        Self { client, resource }
    }

    pub(super) fn redeem(
        self,
        http: &Http,
        code: AuthorizationCode,
        verifier: PkceCodeVerifier,
        redirect_uri: RedirectUrl,
    ) -> Result<Tokens, Failure> {
        let client = self.client.set_redirect_uri(redirect_uri);
        let request = client.exchange_code(code).set_pkce_verifier(verifier);
        read(
            request
                .add_extra_param("resource", self.resource)
                .request(http),
        )
    }

    /// A server that does not rotate the refresh token leaves it out, and it stays good.
    pub(super) fn refresh(self, http: &Http, token: RefreshToken) -> Result<Tokens, Failure> {
        let request = self.client.exchange_refresh_token(&token);
        let mut tokens = read(
            request
                .add_extra_param("resource", self.resource)
                .request(http),
        )?;
        tokens.refresh.get_or_insert(token);
        Ok(tokens)
    }

    pub(super) fn for_client(self, http: &Http, scopes: &Scopes) -> Result<Tokens, Failure> {
        let request = self.client.exchange_client_credentials();
        let request = request.add_scopes(scopes.parameter());
        read(
            request
                .add_extra_param("resource", self.resource)
                .request(http),
        )
    }
}

impl SyncHttpClient for Http {
    type Error = io::Error;

    /// An outage is told apart from a refusal here, so that it never costs a refresh token.
    fn call(&self, request: HttpRequest) -> io::Result<HttpResponse> {
        let url = request.uri().clone();
        let response = self.post(request).map_err(io::Error::other)?;
        match response.status().as_u16() {
            200 | 400 | 401 | 403 => Ok(response),
            status => Err(io::Error::other(format!("{url}: HTTP status {status}"))),
        }
    }
}

fn read(
    outcome: Result<Issued, RequestTokenError<io::Error, BasicErrorResponse>>,
) -> Result<Tokens, Failure> {
    let refused = |error: BasicErrorResponse| match error.error().as_ref() {
        "server_error" | "temporarily_unavailable" => {
            Failure::Other(format!("{:.300}", error.to_string()))
        }
        _ => Failure::Refused {
            reason: error.to_string(),
            is_client_unknown: *error.error() == BasicErrorResponseType::InvalidClient,
        },
    };
    let issued = outcome.map_err(|error| match error {
        RequestTokenError::ServerResponse(error) => refused(error),
        // Some servers refuse with status 200.
        RequestTokenError::Parse(cause, body) => serde_json::from_slice(&body).map_or_else(
            |_| Failure::Other(format!("the answer is malformed: {cause}")),
            refused,
        ),
        RequestTokenError::Request(cause) => Failure::Other(cause.to_string()),
        RequestTokenError::Other(cause) => Failure::Other(cause),
    })?;
    if let Some(kind) = issued
        .token_type
        .as_ref()
        .filter(|it| !it.eq_ignore_ascii_case("bearer"))
    {
        return Err(Failure::Other(format!(
            "its type is {kind:.50}, not Bearer"
        )));
    }
    Ok(Tokens {
        expires_at: Expiry::after(issued.expires_in().map(|left| left.as_secs())),
        access: issued.access_token,
        refresh: issued.refresh_token.filter(|it| !it.secret().is_empty()),
    })
}

/// Unlike the standard response, it puts up with a lifetime in quotes and a missing type.
#[derive(Debug, Serialize, Deserialize)]
struct Issued {
    access_token: AccessToken,
    token_type: Option<String>,
    #[serde(default)]
    expires_in: Value,
    refresh_token: Option<RefreshToken>,
}

impl TokenResponse for Issued {
    type TokenType = BasicTokenType;

    fn access_token(&self) -> &AccessToken {
        &self.access_token
    }

    fn token_type(&self) -> &BasicTokenType {
        &BasicTokenType::Bearer
    }

    fn expires_in(&self) -> Option<Duration> {
        let quoted = || self.expires_in.as_str()?.parse().ok();
        let seconds = self.expires_in.as_f64().or_else(quoted)?;
        Duration::try_from_secs_f64(seconds).ok()
    }

    fn refresh_token(&self) -> Option<&RefreshToken> {
        self.refresh_token.as_ref()
    }

    fn scopes(&self) -> Option<&Vec<Scope>> {
        None
    }
}
