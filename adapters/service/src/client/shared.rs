//! The state machines behind one lock, and the wakes that their output turns into.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll, Waker};

use mcp_sansio::Instant;
use mcp_sansio::client::{
    Action, CallId, Challenge, ConnectionId, Endpoint, Error, ErrorKind, Io, Notification, Pool,
    QuestionId,
};
use mcp_sansio::model::InputRequest;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::mailbox::{LISTENER_BACKLOG, Mailbox};
use super::options::Callbacks;
use crate::clock;

pub(super) struct Shared {
    state: Mutex<State>,
    pub(super) callbacks: Callbacks,
}

pub(super) struct State {
    pub(super) endpoint: Endpoint,
    pub(super) pool: Pool,
    pub(super) mailboxes: FxHashMap<CallId, Mailbox>,
    /// The tasks that are wanted. One that does not find itself here ends.
    pub(super) tasks: FxHashMap<TaskId, Option<Waker>>,
    /// What the main task has yet to spawn.
    pub(super) jobs: Vec<Job>,
    /// The main task, and when it wakes by itself.
    pub(super) main: Option<(Waker, Instant)>,
    /// Connections that are left unread until a call has caught up.
    pub(super) paused: FxHashMap<ConnectionId, Waker>,
    /// Those who wait for the main task to end. `None` once it has.
    pub(super) closers: Option<Vec<Waker>>,
    /// What closing came to. It stays an error if the runtime goes before the session does.
    pub(super) farewell: Result<(), Error>,
    /// Woken once the lock is released.
    pub(super) to_wake: SmallVec<[Waker; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum TaskId {
    Connection(ConnectionId),
    Question(QuestionId),
    Challenge,
}

pub(super) enum Job {
    Connect(ConnectionId),
    Ask(QuestionId, InputRequest),
    Authorize(Challenge),
}

impl Shared {
    pub(super) fn new(endpoint: Endpoint, callbacks: Callbacks) -> Self {
        let state = State {
            pool: Pool::new(endpoint.config()),
            endpoint,
            mailboxes: FxHashMap::default(),
            tasks: FxHashMap::default(),
            jobs: Vec::new(),
            main: None,
            paused: FxHashMap::default(),
            closers: Some(Vec::new()),
            farewell: Err(ErrorKind::Closed.into()),
            to_wake: SmallVec::new(),
        };
        Self {
            state: Mutex::new(state),
            callbacks,
        }
    }

    /// For what gives the state machines no input.
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Gives the state machines input, and acts on all their output.
    pub(super) fn update<R>(&self, input: impl FnOnce(&mut State, Instant) -> R) -> R {
        let mut state = self.state.lock();
        let now = clock::now();
        let result = input(&mut state, now);
        let mut for_hooks = Vec::new();
        while let Some(action) = state.endpoint.poll_action() {
            for_hooks.extend(state.act(now, action));
        }
        state.direct_connections(now);
        let wakers = std::mem::take(&mut state.to_wake);
        drop(state);

        for action in for_hooks {
            match action {
                Action::Notify { notification, .. } => self.notify(notification),
                Action::Warning(warning) => tracing::warn!(?warning, "MCP client"),
                _ => {}
            }
        }
        wakers.into_iter().for_each(Waker::wake);
        result
    }

    /// Passes on a notification that nobody reads from a call.
    pub(super) fn notify(&self, notification: Notification) {
        let Some(hook) = &self.callbacks.notification else {
            return tracing::debug!(?notification, "the client has no on_notification");
        };
        if catch_unwind(AssertUnwindSafe(|| hook(notification))).is_err() {
            tracing::error!("on_notification panicked");
        }
    }

    /// Runs `work` for as long as the task is wanted.
    pub(super) async fn while_wanted<T>(
        &self,
        task: TaskId,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let dismissed =
            std::future::poll_fn(|cx| self.lock().poll_dismissed(cx, task).map(|()| None));
        futures_lite::future::or(dismissed, async { Some(work.await) }).await
    }
}

impl State {
    /// Has the task woken when there is news for it. Ready once it is no longer wanted.
    pub(super) fn poll_dismissed(&mut self, cx: &Context<'_>, task: TaskId) -> Poll<()> {
        match self.tasks.get_mut(&task) {
            Some(waker) => register(waker, cx),
            None => return Poll::Ready(()),
        }
        Poll::Pending
    }

    /// Lets the connections that wait for a call's reader look again.
    pub(super) fn wake_paused(&mut self) {
        self.to_wake
            .extend(self.paused.drain().map(|(_, waker)| waker));
    }

    /// Gives back what has to be done outside the lock.
    fn act(&mut self, now: Instant, action: Action) -> Option<Action> {
        match action {
            Action::Finish { call, outcome } => {
                let mailbox = self.open_mailbox(call)?;
                mailbox.outcome = Some(outcome);
                if mailbox.is_paused {
                    self.wake_paused();
                }
            }
            Action::Listening { call, accepted } => {
                self.open_mailbox(call)?.accepted = Some(accepted)
            }
            Action::Notify {
                call: Some(call),
                notification,
            } => self.deliver(now, call, notification),
            Action::Ask {
                question, request, ..
            } => {
                self.start(TaskId::Question(question), Job::Ask(question, request));
            }
            Action::Withdraw(question) => self.dismiss(TaskId::Question(question)),
            Action::Authorize(challenge) => {
                self.start(TaskId::Challenge, Job::Authorize(challenge))
            }
            Action::Closed(outcome) => {
                self.farewell = outcome;
                self.wake_main();
            }
            _ => return Some(action),
        }
        None
    }

    fn deliver(&mut self, now: Instant, call: CallId, notification: Notification) {
        let Some(mailbox) = self.open_mailbox(call) else {
            return;
        };
        mailbox.push(notification);
        if mailbox.is_full() && mailbox.is_listener() {
            let (setting, limit) = ("bytes of unread changes", LISTENER_BACKLOG);
            mailbox.outcome = Some(Err(Error::new(ErrorKind::Limit { setting, limit }, true)));
            self.endpoint.cancel(now, call);
        } else if mailbox.is_full() && !mailbox.is_paused {
            mailbox.is_paused = true;
            self.endpoint.set_paused(now, call, true);
        }
    }

    fn direct_connections(&mut self, now: Instant) {
        while let Some(io) = self.pool.poll_io(now, &mut self.endpoint) {
            match io {
                Io::Connect(id) => self.start(TaskId::Connection(id), Job::Connect(id)),
                Io::Write(id) => {
                    let waker = self.tasks.get_mut(&TaskId::Connection(id));
                    self.to_wake.extend(waker.and_then(Option::take));
                }
                Io::Close(id) => {
                    self.paused.remove(&id);
                    self.dismiss(TaskId::Connection(id));
                }
            }
        }
        if let (Some(due), Some((_, wakes_at))) =
            (self.pool.poll_timeout(&self.endpoint), &self.main)
            && due < *wakes_at
        {
            self.wake_main();
        }
    }

    /// A mailbox that is about to get something, so its reader is woken.
    fn open_mailbox(&mut self, call: CallId) -> Option<&mut Mailbox> {
        let mailbox = self.mailboxes.get_mut(&call)?;
        self.to_wake.extend(mailbox.waker.take());
        Some(mailbox)
    }

    fn start(&mut self, task: TaskId, job: Job) {
        self.tasks.insert(task, None);
        self.jobs.push(job);
        self.wake_main();
    }

    fn dismiss(&mut self, task: TaskId) {
        self.to_wake.extend(self.tasks.remove(&task).flatten());
    }

    fn wake_main(&mut self) {
        self.to_wake
            .extend(self.main.take().map(|(waker, _)| waker));
    }
}

pub(super) fn register(slot: &mut Option<Waker>, cx: &Context<'_>) {
    slot.get_or_insert_with(|| cx.waker().clone())
        .clone_from(cx.waker());
}
