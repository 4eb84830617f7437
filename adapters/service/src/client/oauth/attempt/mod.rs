//! Gets a token by the least that will do: from the store, by a refresh, or by a new grant. This
//! blocks.

mod trip;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_lock::MutexGuardArc;

use self::trip::Trip;
use super::challenge::Demand;
use super::discovery::{self, Provider, Resource};
use super::guard::Http;
use super::identity::Identity;
use super::loopback::Listener;
use super::scopes::Scopes;
use super::store::{Record, Tokens};
use super::tokens::{Failure, TokenEndpoint};
use super::{Authorizer, Grant, Result};

/// Step-ups add up, and all their scopes go into one URL.
const MAX_SCOPE_BYTES: usize = 16 << 10;
/// How long a grant that proved too narrow is not asked for again.
const STEP_UP_PAUSE: Duration = Duration::from_mins(5);

pub(super) struct Attempt {
    authorizer: Arc<Authorizer>,
    http: Http,
    turn: MutexGuardArc<Turn>,
}

pub(super) enum Step {
    Token(String),
    SignIn(Box<Trip>, Option<Listener>),
}

/// What the clients of one server share. Whoever holds it may use the refresh token.
#[derive(Default)]
pub(super) struct Turn {
    /// What the store failed to save.
    unsaved: Option<Record>,
    /// When a grant was last made, and for which scopes.
    granted: Option<(Instant, Scopes)>,
}

impl Attempt {
    pub(super) fn new(authorizer: Arc<Authorizer>, http: Http, turn: MutexGuardArc<Turn>) -> Self {
        Self {
            authorizer,
            http,
            turn,
        }
    }

    pub(super) fn begin(mut self, demand: &Demand) -> Result<Step> {
        let authorizer = self.authorizer.clone();
        let stored = self.load()?;
        let may_reuse = demand.is_step_up || authorizer.history.lock().note_refusal();
        if let Some(tokens) = stored
            .as_ref()
            .and_then(|it| self.untried(it, demand))
            .filter(|_| may_reuse)
        {
            return Ok(Step::Token(self.hand_out(tokens)));
        }

        let (resource, provider) = self.discover(demand, stored.as_ref())?;
        // Nothing that one issuer gave, for one resource, is ever shown to another.
        let mut record = stored
            .filter(|it| {
                it.issuer == provider.issuer && it.resource == resource.id && self.is_own(it)
            })
            .unwrap_or_else(|| Record::new(&resource.id, &provider.issuer));
        if !demand.is_step_up {
            if may_reuse && let Some(token) = self.refresh(demand, &provider, &mut record)? {
                return Ok(Step::Token(token));
            }
            record.tokens = None;
        }

        let scopes = self.choose_scopes(demand, &resource, &record)?;
        match (&authorizer.oauth.grant, &authorizer.oauth.credentials) {
            (Grant::ClientCredentials, Some(credentials)) => {
                let identity = Identity::given(credentials.id.clone());
                let endpoint = self.endpoint(&provider, &record, &identity);
                let tokens = endpoint.for_client(&self.http, &scopes);
                (record.identity, record.scopes) = (Some(identity), scopes);
                self.keep_grant(record, tokens).map(Step::Token)
            }
            _ => self.prepare_sign_in(&resource, &provider, record, scopes),
        }
    }

    /// Tokens in the store that this client has not sent: another's, or those of an earlier run.
    fn untried<'a>(&self, record: &'a Record, demand: &Demand) -> Option<&'a Tokens> {
        record.tokens.as_ref().filter(|tokens| {
            !self.authorizer.history.lock().was_last_sent(tokens)
                && !tokens.expires_at.has_passed()
                && (!demand.is_step_up || record.scopes.includes(&demand.scopes))
                && discovery::covers(&record.resource, &self.authorizer.server)
                && self.is_own(record)
        })
    }

    /// Whether a record was made for the client that is now configured.
    fn is_own(&self, record: &Record) -> bool {
        let oauth = &self.authorizer.oauth;
        record
            .identity
            .as_ref()
            .is_none_or(|identity| match &oauth.credentials {
                Some(credentials) => {
                    credentials.id == identity.id
                        && credentials.bound_to(Some(record)) == Some(&record.issuer)
                }
                None => {
                    identity.registration.is_some()
                        || oauth.metadata_document.as_ref() == Some(&identity.id)
                }
            })
    }

    /// It is done anew each time, which is how a move to another authorization server shows.
    fn discover(&self, demand: &Demand, stored: Option<&Record>) -> Result<(Resource, Provider)> {
        let Authorizer { oauth, server, .. } = &*self.authorizer;
        let bound = oauth
            .credentials
            .as_ref()
            .and_then(|it| it.bound_to(stored));
        let preferred = bound.or(stored.map(|record| record.issuer.as_str()));
        let (resource, provider) = discovery::discover(
            &self.http,
            server,
            demand.metadata_url.as_deref(),
            preferred,
        )?;
        match bound {
            Some(bound) if bound != provider.issuer => Err(format!(
                "the client is registered with {bound}, but the server uses {}",
                provider.issuer
            )),
            _ => Ok((resource, provider)),
        }
    }

    /// `None` if there is no refresh token that is still good.
    fn refresh(
        &mut self,
        demand: &Demand,
        provider: &Provider,
        record: &mut Record,
    ) -> Result<Option<String>> {
        let token = record.tokens.as_ref().and_then(|it| it.refresh.clone());
        let (Some(identity), Some(token)) = (&record.identity, token) else {
            return Ok(None);
        };
        match self
            .endpoint(provider, record, identity)
            .refresh(&self.http, token)
        {
            Ok(tokens) => Ok(Some(self.keep(record, tokens))),
            Err(Failure::Refused {
                is_client_unknown, ..
            }) => {
                // Another process that shares the store may have used the refresh token first.
                let stored = self.load()?;
                if let Some(tokens) = stored.as_ref().and_then(|it| self.untried(it, demand)) {
                    return Ok(Some(self.hand_out(tokens)));
                }
                record
                    .identity
                    .take_if(|it| is_client_unknown && it.registration.is_some());
                record.tokens = None;
                self.save(record);
                Ok(None)
            }
            Err(outage) => Err(outage.to_string()),
        }
    }

    fn choose_scopes(
        &self,
        demand: &Demand,
        resource: &Resource,
        record: &Record,
    ) -> Result<Scopes> {
        let mut scopes = demand.scopes.and(&self.authorizer.oauth.scopes);
        if scopes.is_empty() {
            scopes = resource.scopes();
        }
        let scopes = scopes.and(&record.scopes);
        let was_tried = |(at, granted): &(Instant, Scopes)| {
            at.elapsed() < STEP_UP_PAUSE && granted.includes(&scopes)
        };
        let text = scopes.to_string();
        if text.len() > MAX_SCOPE_BYTES {
            Err(format!(
                "the server wants more than {MAX_SCOPE_BYTES} bytes of scopes"
            ))
        } else if demand.is_step_up && self.turn.granted.as_ref().is_some_and(was_tried) {
            Err(format!(
                "the scope is insufficient, though `{text:.300}` was just asked for"
            ))
        } else {
            Ok(scopes)
        }
    }

    fn endpoint(&self, provider: &Provider, record: &Record, identity: &Identity) -> TokenEndpoint {
        let credentials = self.authorizer.oauth.credentials.as_ref();
        TokenEndpoint::new(provider, &record.resource, identity, credentials)
    }

    fn keep_grant(
        &mut self,
        mut record: Record,
        tokens: std::result::Result<Tokens, Failure>,
    ) -> Result<String> {
        let tokens = tokens.map_err(|failure| failure.to_string())?;
        self.turn.granted = Some((Instant::now(), record.scopes.clone()));
        self.authorizer.history.lock().note_grant();
        Ok(self.keep(&mut record, tokens))
    }

    fn keep(&mut self, record: &mut Record, tokens: Tokens) -> String {
        let token = self.hand_out(&tokens);
        record.tokens = Some(tokens);
        self.save(record);
        token
    }

    fn hand_out(&self, tokens: &Tokens) -> String {
        self.authorizer.history.lock().note_sent(tokens);
        tokens.access.secret().clone()
    }

    fn load(&self) -> Result<Option<Record>> {
        let Authorizer { oauth, key, .. } = &*self.authorizer;
        match &self.turn.unsaved {
            Some(record) => Ok(Some(record.clone())),
            None => oauth
                .store
                .load(key)
                .map_err(|cause| format!("the token store cannot be read: {cause}")),
        }
    }

    fn save(&mut self, record: &Record) {
        let Authorizer { oauth, key, .. } = &*self.authorizer;
        self.turn.unsaved = oauth.store.save(key, record).err().map(|error| {
            tracing::error!(%error, "the token store cannot be written");
            record.clone()
        });
    }
}
