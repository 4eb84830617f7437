//! One trip of the user to the authorization server: the URL there, and the checks on the way back.

use oauth2::basic::BasicClient;
use oauth2::url::Url;
use oauth2::{
    AuthUrl, AuthorizationCode, ClientId, CsrfToken, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl,
};
use subtle::ConstantTimeEq;

use super::Result;
use super::discovery::Provider;
use super::scopes::Scopes;

pub(super) struct SignIn {
    /// Where the user goes.
    pub(super) url: Url,
    pub(super) redirect_uri: RedirectUrl,
    pub(super) verifier: PkceCodeVerifier,
    state: CsrfToken,
    issuer: String,
    needs_iss: bool,
}

impl SignIn {
    pub(super) fn new(
        provider: &Provider,
        endpoint: Url,
        client: ClientId,
        redirect_uri: RedirectUrl,
        resource: &str,
        scopes: &Scopes,
    ) -> Self {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state) = BasicClient::new(client)
            .set_auth_uri(AuthUrl::from_url(endpoint))
            .set_redirect_uri(redirect_uri.clone())
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(challenge)
            .add_scopes(scopes.parameter())
            .add_extra_param("resource", resource)
            .url();
        Self {
            url,
            redirect_uri,
            verifier,
            state,
            issuer: provider.issuer.clone(),
            needs_iss: provider.authorization_response_iss_parameter_supported == Some(true),
        }
    }

    /// Whether `redirect` ends this trip, and not another or a forged one.
    pub(super) fn is_answered_by(&self, redirect: &Url) -> bool {
        let is_ours = |state: String| {
            state
                .as_bytes()
                .ct_eq(self.state.secret().as_bytes())
                .into()
        };
        parameter(redirect, "state").is_some_and(is_ours)
    }

    /// Not even an error is believed before the state and the issuer are (RFC 9207).
    pub(super) fn code(&self, redirect: &Url) -> Result<AuthorizationCode> {
        let (get, issuer) = (|name| parameter(redirect, name), &self.issuer);
        if !self.is_answered_by(redirect) {
            return Err("the redirect does not have this sign-in's state".into());
        }
        match get("iss") {
            Some(iss) if iss != *issuer => {
                return Err(format!("the redirect's iss is {iss:.200}, not {issuer}"));
            }
            None if self.needs_iss => {
                return Err(format!("the redirect lacks the iss that {issuer} promises"));
            }
            _ => {}
        }
        if let Some(error) = get("error") {
            let detail = get("error_description").map(|text| format!(": {text:.300}"));
            return Err(format!(
                "the sign-in failed: {error:.100}{}",
                detail.unwrap_or_default()
            ));
        }
        let code = get("code").ok_or("the redirect has no code")?;
        Ok(AuthorizationCode::new(code))
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    let found = url.query_pairs().find(|(key, _)| key == name);
    found.map(|(_, value)| value.into())
}
