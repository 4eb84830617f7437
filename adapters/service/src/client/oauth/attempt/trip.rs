//! The part of an attempt that involves the user: registering for a sign-in, and redeeming its code.

use oauth2::{AuthorizationCode, ClientId};

use super::{Attempt, Step};
use crate::client::oauth::discovery::{Provider, Resource};
use crate::client::oauth::identity::Identity;
use crate::client::oauth::loopback::Listener;
use crate::client::oauth::scopes::Scopes;
use crate::client::oauth::sign_in::SignIn;
use crate::client::oauth::store::Record;
use crate::client::oauth::tokens::TokenEndpoint;
use crate::client::oauth::{Authorizer, Grant, Result, UserAgent};

/// An attempt that waits for the user.
pub(in crate::client::oauth) struct Trip {
    pub(in crate::client::oauth) sign_in: SignIn,
    attempt: Attempt,
    endpoint: TokenEndpoint,
    record: Record,
}

impl Trip {
    pub(in crate::client::oauth) fn finish(mut self, code: AuthorizationCode) -> Result<String> {
        let SignIn {
            verifier,
            redirect_uri,
            ..
        } = self.sign_in;
        let tokens = self
            .endpoint
            .redeem(&self.attempt.http, code, verifier, redirect_uri);
        self.attempt.keep_grant(self.record, tokens)
    }
}

impl Attempt {
    pub(super) fn prepare_sign_in(
        mut self,
        resource: &Resource,
        provider: &Provider,
        mut record: Record,
        scopes: Scopes,
    ) -> Result<Step> {
        let (authorizer, issuer) = (self.authorizer.clone(), &provider.issuer);
        let Authorizer {
            oauth,
            redirect_uri,
            client_name,
            ..
        } = &*authorizer;
        let page = provider
            .authorization_endpoint
            .clone()
            .filter(|_| provider.has_pkce());
        let page = page.ok_or(format!("{issuer} offers no sign-in with PKCE (S256)"))?;
        self.http.admit(&page)?;

        let registered = record.identity.take_if(|it| it.registration.is_some());
        // A server that has forgotten a client never redirects. So unless this works out, the next
        // attempt registers anew.
        if registered.is_some() && record.tokens.is_none() {
            self.save(&record);
        }
        let earlier = registered.as_ref().and_then(|it| it.registration.as_ref());
        let listener = matches!(oauth.grant, Grant::Code(UserAgent::Browser(_)))
            .then(|| Listener::bind(redirect_uri, earlier.map(|it| &it.redirect_uri)))
            .transpose()
            .map_err(|cause| format!("cannot listen at {}: {cause}", redirect_uri.as_str()))?;
        let redirect_uri = listener.as_ref().map_or(redirect_uri, |it| &it.uri).clone();

        let asked = provider.with_offline_access(&scopes);
        let still_fits = earlier.is_some_and(|it| {
            it.redirect_uri == redirect_uri
                && it.scopes.includes(&asked)
                && !it.expires_at.has_passed()
        });
        let takes_documents = provider.client_id_metadata_document_supported == Some(true);
        let identity = match (&oauth.credentials, &oauth.metadata_document, registered) {
            (Some(credentials), ..) => Identity::given(credentials.id.clone()),
            (_, Some(url), _) if takes_documents => Identity::given(ClientId::new(url.clone())),
            (.., Some(registered)) if still_fits => registered,
            _ => {
                let all = asked.and(&resource.scopes());
                Identity::register(&self.http, provider, client_name, &redirect_uri, all)?
            }
        };
        let sign_in = SignIn::new(
            provider,
            page,
            identity.id.clone(),
            redirect_uri,
            &resource.id,
            &asked,
        );
        let endpoint = self.endpoint(provider, &record, &identity);
        (record.identity, record.scopes) = (Some(identity), scopes);
        let trip = Trip {
            sign_in,
            attempt: self,
            endpoint,
            record,
        };
        Ok(Step::SignIn(Box::new(trip), listener))
    }
}
