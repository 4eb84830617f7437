//! A server for threads: endpoints behind locks, and async handlers on a router.

mod admission;
mod connection;
mod context;
mod exchange;
mod handler;
#[cfg(feature = "replicas")]
mod link;
mod register;
mod run;
mod sending;
mod shards;
mod worker;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mcp_sansio::model::Change;
use mcp_sansio::router::Router;
use mcp_sansio::server::{
    Action, Config, Gate, Notification, SendError, SessionEnd, SessionId, Stats,
};
use parking_lot::RwLock;

use self::admission::Admission;
pub use self::context::Context;
pub use self::exchange::Exchange;
use self::handler::Job;
pub use self::handler::{Handler, blocking};
#[cfg(feature = "replicas")]
pub use self::link::Link;
pub use self::sending::{Cancelled, Sending};
use self::shards::{Shards, State};
pub use self::worker::{Task, Worker};
use crate::clock;

/// An MCP server: its settings, its handlers and its clients' state. An adapter runs it.
///
/// Clones are handles to the same server, for any thread: keep one to [publish](Self::publish)
/// changes, add and remove things while it runs, or [shut it down](Self::shut_down).
///
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicU64, Ordering};
/// # use mcp_sansio_service::api::Server;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Add {
///     amount: u64,
/// }
///
/// let total = Arc::new(AtomicU64::new(0));
/// let server = Server::new("counter", "1.0.0").tool(("add", "Adds to the total"), async move |_, Add { amount }| {
///     format!("It was {}.", total.fetch_add(amount, Ordering::Relaxed))
/// });
/// ```
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    shards: Shards,
    admission: Admission,
    router: RwLock<Router<Job, Context>>,
    hooks: RwLock<Vec<Arc<Hook>>>,
    /// Calls that a [`Link`] has set off on its own thread, which wait for a worker.
    #[cfg(feature = "replicas")]
    strays: parking_lot::Mutex<Vec<mcp_sansio::server::Call>>,
}

type Hook = dyn Fn(&Action) + Send + Sync;

impl Server {
    /// A server with the default [`Config`] and no handlers.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self::with_config(Config::new(name, version))
    }

    /// A server with no handlers.
    ///
    /// # Panics
    ///
    /// If the system has no random source.
    pub fn with_config(config: Config) -> Self {
        let mut router = Router::new();
        router.advertise(config.declared_capabilities());
        Self(Arc::new(Shared {
            shards: Shards::new(config),
            admission: Admission::default(),
            router: RwLock::new(router),
            hooks: RwLock::default(),
            #[cfg(feature = "replicas")]
            strays: Default::default(),
        }))
    }

    /// Calls `hook` when a session starts. It runs on a thread that serves clients, so keep it short.
    #[must_use]
    pub fn on_session_start(self, hook: impl Fn(SessionId) + Send + Sync + 'static) -> Self {
        self.hook(move |action| {
            if let Action::StartSession(id) = action {
                hook(*id);
            }
        })
    }

    /// Calls `hook` when a session ends, as [`on_session_start`](Self::on_session_start) does.
    #[must_use]
    pub fn on_session_end(
        self,
        hook: impl Fn(SessionId, SessionEnd) + Send + Sync + 'static,
    ) -> Self {
        self.hook(move |action| {
            if let Action::ExpireSession(id, reason) = action {
                hook(*id, *reason);
            }
        })
    }

    /// Calls `hook` with the number of messages that a session's client will never get, because it
    /// came back for them too late or not at all.
    #[must_use]
    pub fn on_gap(self, hook: impl Fn(SessionId, u64) + Send + Sync + 'static) -> Self {
        self.hook(move |action| {
            if let Action::ReportGap(id, missed) = action {
                hook(*id, *missed);
            }
        })
    }

    /// Announces a change to every client that listens for it, in either era. This never waits for
    /// a client. Adding and removing things announces their lists' changes by itself.
    pub fn publish(&self, change: Change) {
        self.on_each_shard(|state| state.endpoint.publish(&change));
    }

    /// Sends a notification that belongs to no call on a session's GET stream.
    pub fn notify_session(
        &self,
        session: SessionId,
        notification: impl Into<Notification>,
    ) -> Result<(), SendError> {
        let (shard, notification) = (session.shard(self.0.shards.len()), notification.into());
        self.on_shard(shard, |state| {
            state.endpoint.notify_session(session, &notification)
        })
    }

    /// Starts a graceful shutdown, at whose end the adapter's `run` or `serve` returns.
    ///
    /// The listener closes, and so do idle connections and streams of changes. Running calls have
    /// [`shutdown_timeout`](mcp_sansio::server::Limits::shutdown_timeout) to finish.
    pub fn shut_down(&self) {
        tracing::info!("shutting down");
        self.on_each_shard(|state| state.endpoint.shut_down(clock::now()));
        self.0.shards.wake_watchers();
    }

    /// The name that the server gives itself.
    pub fn name(&self) -> &str {
        self.gate().name()
    }

    /// A snapshot of the counters.
    pub fn stats(&self) -> Stats {
        self.0
            .shards
            .inspect(|endpoint| endpoint.stats())
            .fold(Stats::default(), Stats::with_shard)
    }

    fn gate(&self) -> &Gate {
        self.0.shards.gate()
    }

    fn hook(self, hook: impl Fn(&Action) + Send + Sync + 'static) -> Self {
        self.0.hooks.write().push(Arc::new(hook));
        self
    }

    /// For what can start no call, and so needs no [`Worker`].
    #[inline]
    fn on_shard<R>(&self, shard: usize, operation: impl FnOnce(&mut State) -> R) -> R {
        self.0
            .shards
            .with(shard, operation, |action| self.report(&action))
    }

    fn on_each_shard(&self, mut operation: impl FnMut(&mut State)) {
        (0..self.0.shards.len()).for_each(|shard| self.on_shard(shard, &mut operation));
    }

    /// Tells the operator of an action.
    fn report(&self, action: &Action) {
        match action {
            Action::StartSession(_) => tracing::debug!("a session started"),
            Action::ExpireSession(_, reason) => tracing::debug!(?reason, "a session ended"),
            Action::ReportGap(_, missed) => {
                tracing::warn!(missed, "messages could not be delivered to a session")
            }
            _ => {}
        }
        let hooks = self.0.hooks.read().clone();
        for hook in hooks {
            if catch_unwind(AssertUnwindSafe(|| hook(action))).is_err() {
                tracing::error!("a hook panicked");
            }
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("gate", self.gate())
            .finish_non_exhaustive()
    }
}
