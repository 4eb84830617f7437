use std::any::Any;
use std::fmt;
use std::future::poll_fn;
use std::ops::Deref;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use mcp_sansio::model::{LogLevel, LogMessage, Progress};
use mcp_sansio::router::{Journal, Outcome, Question, Result, Route};
use mcp_sansio::server::{Call, Notification};
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shards::State;
use super::{Sending, Server, Worker};
use crate::timers::Sleep;

/// A handler's view of its call, and its way to talk to the client before it answers.
///
/// It dereferences to the [`Call`], which has the HTTP headers, the peer's address, the client's
/// info and `_meta`. Clones are cheap and can go to other threads.
#[derive(Clone)]
pub struct Context(pub(super) Arc<Inner>);

pub(super) struct Inner {
    call: Call,
    worker: Worker,
    asking: OnceLock<Box<dyn Asking>>,
    /// Notifications so far, by which a handler that never waits is made to take turns.
    pub(super) sent: AtomicU32,
}

impl Context {
    /// Reports progress: a number that grows, or a [`Progress`] with a total and a message.
    ///
    /// It waits while the client is slow to read, and does nothing if the client did not ask.
    #[inline]
    pub fn progress(&self, progress: impl Into<Progress>) -> Sending<'_> {
        self.notify(progress.into())
    }

    /// Sends a log message, if the client wants that level. For structured data or a logger's
    /// name, pass a [`LogMessage`] to [`notify`](Self::notify).
    pub fn log(&self, level: LogLevel, text: impl Into<String>) -> Sending<'_> {
        self.notify(LogMessage::new(level, text.into()))
    }

    /// Sends any notification on this call's stream.
    #[inline]
    pub fn notify(&self, notification: impl Into<Notification>) -> Sending<'_> {
        Sending::new(self, notification.into())
    }

    /// Asks the client: a [`Form`](crate::api::Form), a [`Visit`](crate::api::Visit),
    /// [`Roots`](crate::api::Roots) or a sampling request.
    ///
    /// Until there is an answer this is an error that ends the handler through `?`. When the answer
    /// comes, **the handler runs again from its start**, in both eras. So put effects after the
    /// last question. To ask several things at a time, ask them all before the first `?`.
    ///
    /// ```
    /// # use mcp_sansio_service::api::{Answer, Context, Form, Result};
    /// # fn price() -> u32 { 12 }
    /// # fn charge(_: u32) {}
    /// async fn buy(cx: Context, (): ()) -> Result<&'static str> {
    ///     let quote = cx.once("quote", price)?;
    ///     let Answer::Accepted(()) = cx.ask("confirm", Form::new(format!("Pay {quote}?")))? else {
    ///         return Ok("Nothing was bought.");
    ///     };
    ///     charge(quote);
    ///     Ok("Paid.")
    /// }
    /// ```
    pub fn ask<Q: Question>(&self, key: &str, question: Q) -> Result<Q::Answer> {
        self.with_journal(|journal| journal.ask(key, question))
    }

    /// Whether the client can be asked this question.
    pub fn can_ask(&self, question: &impl Question) -> bool {
        self.with_journal(|journal| journal.can_ask(question))
    }

    /// Sets how often this call may go back to the client with questions. The default is 32.
    pub fn set_max_rounds(&self, rounds: u32) {
        self.with_journal(|journal| journal.set_max_rounds(rounds));
    }

    /// Computes a value in the first run that gets here, and gives the same value in later ones.
    ///
    /// This is no guard for effects: a stateless client can repeat a round or start over.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        compute: impl FnOnce() -> T,
    ) -> Result<T> {
        match self.with_journal(|journal| journal.recall(key))? {
            Some(value) => Ok(value),
            None => self.remember(key, compute()),
        }
    }

    /// Like [`once`](Self::once), for work that has to be awaited or can fail.
    pub async fn once_async<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        compute: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if let Some(value) = self.with_journal(|journal| journal.recall(key))? {
            return Ok(value);
        }
        self.remember(key, compute.await?)
    }

    /// Whether the call is over. An async handler is simply dropped when that happens, so this is
    /// for blocking ones and for work that was handed elsewhere.
    pub fn is_cancelled(&self) -> bool {
        !self.on_shard(|state| state.endpoint.is_running(self.id()))
    }

    /// Completes when the call is over.
    pub async fn cancelled(&self) {
        poll_fn(
            |cx| match self.on_shard(|state| state.watch_call(self.id(), cx.waker())) {
                true => Poll::Pending,
                false => Poll::Ready(()),
            },
        )
        .await;
    }

    /// Waits for `duration`, on any adapter.
    pub fn sleep(&self, duration: Duration) -> Sleep {
        self.0.worker.timers().sleep(duration)
    }

    /// Runs `work` on a pool of up to 500 threads, so that it may block.
    pub async fn unblock<R: Send + 'static>(
        &self,
        work: impl FnOnce(Context) -> R + Send + 'static,
    ) -> R {
        let (cx, span) = (self.clone(), tracing::Span::current());
        blocking::unblock(move || span.in_scope(|| work(cx))).await
    }

    /// The session's value of type `T`, which starts as the default and is dropped when the session
    /// ends. `None` if the client has no session, or the call is over.
    pub fn session_state<T: Any + Default + Send + Sync>(&self) -> Option<Arc<T>> {
        let session = self.session()?;
        let get_or_insert = |fresh: Option<&Arc<T>>| {
            self.on_shard(|state| {
                // Only a running call proves that the session is still there to be cleaned up.
                state.endpoint.is_running(self.id()).then_some(())?;
                let values = state.session_values.entry(session).or_default();
                let known = values
                    .iter()
                    .find_map(|value| value.clone().downcast().ok());
                known.or_else(|| fresh.cloned().inspect(|fresh| values.push(fresh.clone())))
            })
        };
        // The user's `default` must not run under the lock.
        get_or_insert(None).or_else(|| get_or_insert(Some(&Arc::default())))
    }

    /// Ends the HTTP response for now, so that a long call holds no connection. The client comes
    /// back for the rest by itself. Only 2025-11-25 has this; for other clients it does nothing.
    pub fn release_connection(&self) {
        self.on_shard(|state| state.endpoint.release_connection(self.id()));
    }

    /// Serves an [intercepted](Server::intercept) call as if it had not been.
    pub async fn proceed(&self) -> Outcome {
        let route = self.server().0.router.read().route_typed(self);
        Outcome::from(match route {
            Route::Reply(reply) => reply,
            Route::Handler(handler) => match handler.run(self.clone()) {
                Ok(job) => handler.reply(self, job.await),
                Err(reply) => reply,
            },
        })
    }

    /// The server, to publish a change or to add and remove things.
    pub fn server(&self) -> &Server {
        self.0.worker.server()
    }

    #[inline]
    pub(super) fn new(call: Call, worker: Worker) -> Self {
        Self(Arc::new(Inner {
            call,
            worker,
            asking: OnceLock::new(),
            sent: AtomicU32::new(0),
        }))
    }

    pub(super) fn worker(&self) -> &Worker {
        &self.0.worker
    }

    /// Turns unanswered questions into the outcome, whatever the handler made of their errors.
    #[inline]
    pub(super) fn conclude(&self, outcome: Outcome) -> Outcome {
        match self.0.asking.get() {
            Some(asking) => asking.finish(outcome),
            None => outcome,
        }
    }

    #[inline]
    pub(super) fn on_shard<R>(&self, operation: impl FnOnce(&mut State) -> R) -> R {
        self.server().on_shard(self.id().shard(), operation)
    }

    fn remember<T: Serialize + DeserializeOwned>(&self, key: &str, value: T) -> Result<T> {
        self.with_journal(|journal| journal.once(key, || value))
    }

    fn with_journal<R>(&self, operation: impl FnOnce(&mut Journal) -> R) -> R {
        let asking = self
            .0
            .asking
            .get_or_init(|| Box::new(Mutex::new(None::<Journal>)));
        operation(asking.journal().get_or_insert_with(|| Journal::new(self)))
    }
}

/// A call's journal, made on first use. It stands behind a trait so that a program whose handlers
/// never ask holds none of its code.
trait Asking: Send + Sync {
    fn journal(&self) -> MutexGuard<'_, Option<Journal>>;
    fn finish(&self, outcome: Outcome) -> Outcome;
}

impl Asking for Mutex<Option<Journal>> {
    fn journal(&self) -> MutexGuard<'_, Option<Journal>> {
        self.lock()
    }

    fn finish(&self, outcome: Outcome) -> Outcome {
        match self.lock().take() {
            Some(journal) => journal.finish(outcome),
            None => outcome,
        }
    }
}

impl Deref for Context {
    type Target = Call;

    #[inline]
    fn deref(&self) -> &Call {
        &self.0.call
    }
}

impl AsRef<Call> for Context {
    #[inline]
    fn as_ref(&self) -> &Call {
        self
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.0.call).finish()
    }
}
