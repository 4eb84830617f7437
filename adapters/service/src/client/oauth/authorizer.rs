//! Meets one client's challenges. What blocks is an [`Attempt`]'s, on the thread pool. What waits,
//! for a turn or for the user, is here.

use std::collections::HashMap;
use std::future::pending;
use std::net::IpAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_lite::future::or;
use mcp_sansio::client::{Challenge, Config, Error, ErrorKind};
use oauth2::url::{Origin, Url};
use oauth2::{AuthorizationCode, RedirectUrl};
use parking_lot::Mutex;

use super::attempt::{Attempt, Step, Turn};
use super::challenge::Demand;
use super::guard::{Guard, Http};
use super::history::History;
use super::loopback::Listener;
use super::sign_in::SignIn;
use super::{Grant, OAuth, Result, UserAgent};
use crate::client::dial::Trust;
use crate::fetch::is_plain_loopback;
use crate::timers::Timers;

/// For all that comes before the user, and again for all that comes after: requests and the store.
const STEP_TIMEOUT: Duration = Duration::from_secs(60);

pub(in crate::client) struct Authorizer {
    pub(super) oauth: OAuth,
    pub(super) server: Url,
    /// The server's name in the store.
    pub(super) key: String,
    pub(super) client_name: String,
    pub(super) redirect_uri: RedirectUrl,
    pub(super) history: Mutex<History>,
    allowed_origins: Vec<Origin>,
    turn: Arc<async_lock::Mutex<Turn>>,
    trust: Trust,
    timers: Timers,
}

/// A lock for each server that the clones of one [`OAuth`] have a client of.
#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<String, Weak<async_lock::Mutex<Turn>>>>);

impl Authorizer {
    /// Checks the settings, so that a mistake shows on connecting.
    pub(in crate::client) fn new(
        oauth: OAuth,
        config: &Config,
        trust: &Trust,
        timers: &Timers,
    ) -> std::result::Result<Arc<Self>, Error> {
        let invalid = |setting: &str, fault: &str| {
            Error::from(ErrorKind::Invalid(format!("OAuth: {setting} {fault}")))
        };
        let parse = |setting, text: &str| {
            let url = Url::parse(text).ok().filter(|url| url.origin().is_tuple());
            url.ok_or_else(|| invalid(setting, "is not an http or https URL"))
        };
        let origins = oauth.allowed_origins.iter();
        let origins = origins.map(|text| parse("allow_destination", text).map(|url| url.origin()));
        let allowed_origins = origins.collect::<std::result::Result<Vec<_>, _>>()?;
        let server = parse("the server's URL", config.url.as_str())?;
        if !Guard::is_confidential(&server, &allowed_origins) {
            return Err(invalid(
                "the server's URL",
                "must be https or on loopback (allow_destination)",
            ));
        }
        if let Some(document) = &oauth.metadata_document {
            let url = parse("metadata_document", document)?;
            if url.scheme() != "https" || url.path() == "/" {
                return Err(invalid(
                    "metadata_document",
                    "must be https, and have a path",
                ));
            }
        }
        let redirect_uri = RedirectUrl::new(oauth.redirect_uri.clone())
            .map_err(|_| invalid("redirect_uri", "is not a URL"))?;
        let needs_loopback = matches!(oauth.grant, Grant::Code(UserAgent::Browser(_)))
            || redirect_uri.url().scheme() == "http";
        if needs_loopback && !is_plain_loopback(redirect_uri.url().as_str()) {
            return Err(invalid(
                "redirect_uri",
                "must be http on loopback, or https with redirecting_to",
            ));
        }
        let key = server.origin().ascii_serialization() + server.path();
        Ok(Arc::new(Self {
            turn: oauth.turns.of(&key),
            trust: oauth
                .roots
                .clone()
                .map_or_else(|| trust.clone(), Trust::from),
            timers: timers.clone(),
            client_name: config.info.name.clone(),
            history: Mutex::default(),
            oauth,
            server,
            key,
            redirect_uri,
            allowed_origins,
        }))
    }

    /// A token to meet `challenge`, from a server that was `reached` at this address.
    pub(in crate::client) async fn authorize(
        self: Arc<Self>,
        challenge: Challenge,
        reached: Option<IpAddr>,
    ) -> Result<String> {
        let demand = Demand::read(&challenge)?;
        // A machine without root certificates can still sign in on loopback.
        let roots = self.trust.connector().await.ok();
        let http = Http::new(Guard::new(reached, self.allowed_origins.clone()), roots);
        let patience = self.oauth.sign_in_timeout;
        let turn = async { Ok(self.turn.lock_arc().await) };
        let longest_turn = patience.saturating_add(2 * STEP_TIMEOUT);
        let turn = self
            .within(longest_turn, "another client's sign-in", turn)
            .await?;

        let attempt = Attempt::new(self.clone(), http, turn);
        let (trip, listener) = match self.step(move || attempt.begin(&demand)).await? {
            Step::Token(token) => return Ok(token),
            Step::SignIn(trip, listener) => (trip, listener),
        };
        let visit = self.visit(&trip.sign_in, listener);
        let code = self
            .within(patience, "the sign-in (sign_in_timeout)", visit)
            .await?;
        self.step(move || trip.finish(code)).await
    }

    async fn visit(
        &self,
        sign_in: &SignIn,
        listener: Option<Listener>,
    ) -> Result<AuthorizationCode> {
        let url = sign_in.url.to_string();
        let failed = |cause| format!("the sign-in page could not be shown: {cause}");
        match (&self.oauth.grant, listener) {
            // `open` may return at once, or only when the page has been answered.
            (Grant::Code(UserAgent::Browser(open)), Some(listener)) => {
                let opening = async {
                    open(url).await.map_err(failed)?;
                    pending().await
                };
                or(listener.wait(sign_in, &self.timers), opening).await
            }
            (Grant::Code(UserAgent::Application(visit)), _) => {
                let redirect = self
                    .redirect_uri
                    .url()
                    .join(&visit(url).await.map_err(failed)?);
                sign_in.code(&redirect.map_err(|cause| format!("the redirect is no URL: {cause}"))?)
            }
            _ => unreachable!("only a user signs in, and a browser has a listener"),
        }
    }

    /// Once `work` has started it runs to its end, so a rotated refresh token is always saved.
    async fn step<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let what = "the authorization server, or the token store,";
        self.within(STEP_TIMEOUT, what, blocking::unblock(work))
            .await
    }

    async fn within<T>(
        &self,
        limit: Duration,
        what: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let late = async {
            self.timers.sleep(limit).await;
            Err(format!("{what} took more than {limit:?}"))
        };
        or(work, late).await
    }
}

impl Turns {
    fn of(&self, server: &str) -> Arc<async_lock::Mutex<Turn>> {
        let mut turns = self.0.lock();
        if turns.len() == turns.capacity() {
            turns.retain(|_, turn| turn.strong_count() > 0);
        }
        let known = turns.entry(server.into()).or_default();
        let turn = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&turn);
        turn
    }
}
