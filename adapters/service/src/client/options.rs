use std::fmt;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use mcp_sansio::client::{Answer, Challenge, Config, Endpoint, Error, Limits, Notification};
use mcp_sansio::jsonrpc;
use mcp_sansio::model::{
    CreateMessageRequestParams, CreateMessageResult, ElicitRequestFormParams, ElicitRequestParams,
    ElicitRequestUrlParams, ElicitResult, Implementation, InputRequest, ListCapability,
    ListRootsResult, LogLevel, Revision, Root,
};

use super::dial::Trust;
#[cfg(feature = "oauth")]
use super::oauth::{Authorizer, OAuth};
use crate::timers::Timers;

/// How to connect, and what to do when the server asks. A URL converts into the defaults.
///
/// Setting a callback declares its capability. The same callbacks serve both eras.
///
/// ```
/// use mcp_sansio::model::{ElicitAction, ElicitResult, Root};
/// # use mcp_sansio_service::client::api::Options;
///
/// let options = Options::new("http://127.0.0.1:8000/mcp")
///     .header("x-tenant", "blue")
///     .on_form(async |_form| Ok(ElicitResult::new(ElicitAction::Decline)))
///     .on_roots(async |()| Ok(vec![Root::new("file:///project")]));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Options {
    /// A bad URL is reported on connecting.
    config: Result<Config, Error>,
    token: Option<String>,
    trust: Trust,
    #[cfg(feature = "oauth")]
    oauth: Option<OAuth>,
    callbacks: Callbacks,
}

/// An async function or closure from `A` to `R`. It is cloned for each use, runs as a task of its
/// own, and is dropped if its answer is no longer wanted. It must not block: see [`blocking()`].
pub trait Callback<A, R>:
    FnOnce(A) -> <Self as Callback<A, R>>::Future + Clone + Send + Sync + 'static
{
    /// What calling it gives.
    type Future: Future<Output = R> + Send + 'static;
}

impl<F, A, R, Fut> Callback<A, R> for F
where
    F: FnOnce(A) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = R> + Send + 'static,
{
    type Future = Fut;
}

/// Makes a callback of a function that blocks, such as one that reads from a terminal, by running
/// it on a thread pool.
pub fn blocking<A: Send + 'static, R: Send + 'static>(
    callback: impl FnOnce(A) -> R + Clone + Send + Sync + 'static,
) -> impl Callback<A, R> {
    move |argument| ::blocking::unblock(move || callback(argument))
}

/// A challenge, and the address at which its server was reached.
type Challenged = (Challenge, Option<IpAddr>);
type Answered<T> = Result<T, jsonrpc::Error>;
pub(super) type Erased<A, R> =
    Arc<dyn Fn(A) -> Pin<Box<dyn Future<Output = R> + Send>> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Callbacks {
    form: Option<Erased<ElicitRequestFormParams, Answered<ElicitResult>>>,
    url: Option<Erased<ElicitRequestUrlParams, Answered<ElicitResult>>>,
    sample: Option<Erased<CreateMessageRequestParams, Answered<CreateMessageResult>>>,
    roots: Option<Erased<(), Answered<Vec<Root>>>>,
    challenge: Option<Erased<Challenged, Result<String, String>>>,
    pub(super) notification: Option<Arc<dyn Fn(Notification) + Send + Sync>>,
}

impl Options {
    /// The defaults, for the MCP endpoint at `url`.
    pub fn new(url: impl AsRef<str>) -> Self {
        Self {
            config: url.as_ref().parse().map(Config::new),
            token: None,
            trust: Trust::default(),
            #[cfg(feature = "oauth")]
            oauth: None,
            callbacks: Callbacks::default(),
        }
    }

    /// Introduces the client under this name and version.
    pub fn name(self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.configure(|config| config.info = Implementation::new(name, version))
    }

    /// Speaks only this revision.
    pub fn revision(self, revision: Revision) -> Self {
        self.configure(|config| config.revision = Some(revision))
    }

    /// Sends a header with every request.
    pub fn header(self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.configure(|config| config.headers.append(name, value.as_ref()))
    }

    /// Sends a bearer token with every request.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Trusts the roots of `connector` for `https`, in place of the system's.
    #[cfg(feature = "tls")]
    pub fn trust(mut self, connector: crate::tls::Connector) -> Self {
        self.trust = connector.into();
        self
    }

    /// Replaces all limits, with any [`call_timeout`](Self::call_timeout) that was set before.
    pub fn limits(self, limits: Limits) -> Self {
        self.configure(|config| config.limits = limits)
    }

    /// Sets [`Limits::call_timeout`].
    pub fn call_timeout(self, timeout: Duration) -> Self {
        self.configure(|config| config.limits.call_timeout = timeout)
    }

    /// Asks for log messages of this level and above.
    pub fn log_level(self, level: LogLevel) -> Self {
        self.configure(|config| config.log_level = Some(level))
    }

    /// Changes any other setting.
    pub fn configure(mut self, change: impl FnOnce(&mut Config)) -> Self {
        if let Ok(config) = &mut self.config {
            change(config);
        }
        self
    }

    /// Shows the server's forms to the user. Fields that are left out get their defaults.
    pub fn on_form(
        mut self,
        callback: impl Callback<ElicitRequestFormParams, Answered<ElicitResult>>,
    ) -> Self {
        self.callbacks.form = Some(erase(callback));
        self.configure(|config| {
            config
                .capabilities
                .elicitation
                .get_or_insert_default()
                .form
                .get_or_insert_default();
        })
    }

    /// Asks the user whether to visit a page of the server's.
    pub fn on_url(
        mut self,
        callback: impl Callback<ElicitRequestUrlParams, Answered<ElicitResult>>,
    ) -> Self {
        self.callbacks.url = Some(erase(callback));
        self.configure(|config| {
            config
                .capabilities
                .elicitation
                .get_or_insert_default()
                .url
                .get_or_insert_default();
        })
    }

    /// Samples from a language model for the server.
    pub fn on_sample(
        mut self,
        callback: impl Callback<CreateMessageRequestParams, Answered<CreateMessageResult>>,
    ) -> Self {
        self.callbacks.sample = Some(erase(callback));
        self.configure(|config| {
            config.capabilities.sampling.get_or_insert_default();
        })
    }

    /// Lists the directories that the server may work in.
    pub fn on_roots(mut self, callback: impl Callback<(), Answered<Vec<Root>>>) -> Self {
        self.callbacks.roots = Some(erase(callback));
        let roots = ListCapability::default().list_changed(true);
        self.configure(|config| config.capabilities.roots = Some(roots))
    }

    /// Gets a bearer token when the server asks for one, or says why there is none. All refused
    /// requests wait for one run of this, and are then sent again. If it gives no token, it runs
    /// again for those that met a different challenge.
    pub fn on_challenge(
        mut self,
        callback: impl Callback<Challenge, Result<String, String>>,
    ) -> Self {
        self.callbacks.challenge = Some(erase(move |(challenge, _)| callback(challenge)));
        self.configure(|config| config.authorizes = true)
    }

    /// Gets tokens by OAuth when the server asks for one, in place of
    /// [`on_challenge`](Self::on_challenge).
    #[cfg(feature = "oauth")]
    pub fn oauth(mut self, oauth: OAuth) -> Self {
        self.oauth = Some(oauth);
        self.configure(|config| config.authorizes = true)
    }

    /// Takes each notification that nobody reads from a call or a listener. The connection that
    /// brought it waits meanwhile, so this must be quick, and must not wait for the client.
    pub fn on_notification(mut self, hook: impl Fn(Notification) + Send + Sync + 'static) -> Self {
        self.callbacks.notification = Some(Arc::new(hook));
        self
    }

    #[cfg_attr(not(feature = "oauth"), allow(unused_mut, unused_variables))]
    pub(super) fn build(mut self, timers: &Timers) -> Result<(Endpoint, Trust, Callbacks), Error> {
        let mut endpoint = Endpoint::new(self.config?)?;
        if let Some(token) = &self.token {
            endpoint.set_token(token)?;
        }
        #[cfg(feature = "oauth")]
        if let Some(oauth) = self.oauth {
            let authorizer = Authorizer::new(oauth, endpoint.config(), &self.trust, timers)?;
            self.callbacks.challenge = Some(erase(move |(challenge, reached)| {
                authorizer.authorize(challenge, reached)
            }));
        }
        Ok((endpoint, self.trust, self.callbacks))
    }
}

impl<U: AsRef<str>> From<U> for Options {
    fn from(url: U) -> Self {
        Self::new(url)
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}

impl Callbacks {
    pub(super) async fn answer(&self, request: InputRequest) -> Answered<Answer> {
        let method = request.method();
        let missing = || jsonrpc::Error::method_not_found(method);
        Ok(match request {
            InputRequest::Elicit { params } => Answer::Elicit(match params {
                ElicitRequestParams::Form(form) => {
                    self.form.as_ref().ok_or_else(missing)?(form).await?
                }
                ElicitRequestParams::Url(page) => {
                    self.url.as_ref().ok_or_else(missing)?(page).await?
                }
                _ => return Err(missing()),
            }),
            InputRequest::CreateMessage { params } => {
                Answer::CreateMessage(self.sample.as_ref().ok_or_else(missing)?(*params).await?)
            }
            InputRequest::ListRoots { .. } => {
                let roots = self.roots.as_ref().ok_or_else(missing)?(()).await?;
                Answer::ListRoots(ListRootsResult::new(roots))
            }
            _ => return Err(missing()),
        })
    }

    pub(super) async fn authorize(
        &self,
        challenge: Challenge,
        reached: Option<IpAddr>,
    ) -> Result<String, String> {
        self.challenge
            .as_ref()
            .ok_or("the client has no on_challenge")?((challenge, reached))
        .await
    }
}

pub(super) fn erase<A, R>(callback: impl Callback<A, R>) -> Erased<A, R> {
    Arc::new(move |argument| Box::pin(callback.clone()(argument)))
}
