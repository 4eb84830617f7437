//! Listeners for changes: a `subscriptions/listen` each, or a share in the session's GET stream.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;

use super::call::{Purpose, State};
use super::handshake::Phase;
use super::request::Kind;
use super::{Action, CallId, Endpoint, Error, ErrorKind, Notification, Request};
use crate::Instant;
use crate::model::{Change, SubscriptionFilter};

pub(super) struct Listener {
    wanted: BTreeSet<Change>,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    New,
    Live,
    /// It may be missing changes.
    Interrupted,
}

impl Listener {
    pub(super) fn is_live(&self) -> bool {
        self.standing == Standing::Live
    }

    pub(super) fn was_live(&self) -> bool {
        self.standing != Standing::New
    }

    pub(super) fn interrupt(&mut self) {
        if self.is_live() {
            self.standing = Standing::Interrupted;
        }
    }

    /// A server may report on a part of the resource that was asked for.
    fn covers(&self, change: &Change) -> bool {
        let Change::Resource(uri) = change else {
            return self.wanted.contains(change);
        };
        let parents = uri.match_indices(['/', '?', '#']).take(64);
        let mut ends = parents.flat_map(|(at, _)| [at, at + 1]);
        self.wanted.contains(change)
            || ends.any(|end| self.wanted.contains(&Change::Resource(uri[..end].into())))
    }
}

impl Endpoint {
    /// Starts a listener. [`Action::Listening`] comes first, then the changes, until it is
    /// [cancelled](Self::cancel) or finishes.
    ///
    /// It outlives connections and sessions. After a gap, all that it listens for is reported as
    /// changed. It fails if the server honours none of `changes`, or stays out of reach.
    pub fn listen(&mut self, now: Instant, changes: impl IntoIterator<Item = Change>) -> CallId {
        let wanted = changes.into_iter().collect();
        let request = Request::bare("subscriptions/listen", Kind::Call);
        let request = request.with("notifications", &filter_of(&wanted));
        let standing = Standing::New;
        self.admit(
            now,
            Purpose::Listen(Box::new(Listener { wanted, standing })),
            request,
        )
    }

    /// The server has agreed to report on `accepted`.
    pub(super) fn on_acknowledged(&mut self, now: Instant, id: CallId, accepted: BTreeSet<Change>) {
        let Some(listener) = self.listener(id) else {
            return;
        };
        if accepted.is_empty() {
            let fault = "the server reports none of the changes that were asked for";
            self.calls[id].live = false;
            return self.fail(now, id, ErrorKind::Unsupported(fault.into()));
        }
        match mem::replace(&mut listener.standing, Standing::Live) {
            Standing::New => {
                let accepted = accepted.into_iter().collect();
                self.actions
                    .push_back(Action::Listening { call: id, accepted });
            }
            Standing::Interrupted => {
                self.actions
                    .extend(accepted.into_iter().map(|change| Action::Notify {
                        call: Some(id),
                        notification: Notification::Change(change),
                    }))
            }
            Standing::Live => {}
        }
    }

    /// A change came on the stream of `source`.
    pub(super) fn on_change(&mut self, source: CallId, change: Change) {
        self.calls[source].retries.reconnects = 0;
        let hears = |id: &CallId| match &self.calls[*id] {
            call if call.state != State::Attached => *id == source,
            call => {
                matches!(&call.purpose, Purpose::Listen(it) if it.is_live() && it.covers(&change))
            }
        };
        let mut hearers: Vec<_> = self
            .listeners
            .iter()
            .copied()
            .filter(hears)
            .map(Some)
            .collect();
        if hearers.is_empty() {
            hearers.push(None);
        }
        self.actions
            .extend(hearers.into_iter().map(|call| Action::Notify {
                call,
                notification: Notification::Change(change.clone()),
            }));
    }

    pub(super) fn attach_listener(&mut self, now: Instant, id: CallId) {
        self.calls[id].state = State::Attached;
        self.session.needs_reconciling = true;
        match self.session.stream {
            // The refusal may have been a passing one.
            None => self.open_stream(now),
            Some(stream) if self.calls[stream].retries.reconnects > 1 => {
                if let State::Delayed(_) = self.calls[stream].state {
                    self.enqueue(now, stream);
                }
            }
            Some(_) => {}
        }
        self.reconcile(now);
    }

    /// Has the listeners of a session that is gone wait for the next.
    pub(super) fn detach_listeners(&mut self, now: Instant) {
        for id in self.attached() {
            self.listener(id).into_iter().for_each(Listener::interrupt);
            self.enqueue(now, id);
        }
    }

    /// Brings the session's subscriptions in line with its listeners, then tells those that wait.
    /// One batch of requests runs at a time, so that two about one resource cannot cross.
    pub(super) fn reconcile(&mut self, now: Instant) {
        let session = &self.session;
        if !session.needs_reconciling || session.subscribing > 0 || self.phase != Phase::Ready {
            return;
        }
        let has_stream = session.stream.is_some();
        if self.update_subscriptions(now) || has_stream && !self.session.stream_is_open {
            return;
        }
        self.session.needs_reconciling = false;
        self.session.is_on_probation &= self.session.get_is_unanswered;
        for id in self.attached() {
            if self
                .listener(id)
                .is_some_and(|listener| !listener.is_live())
            {
                self.calls[id].retries.reconnects = 0;
                let accepted = self.honoured(id).cloned().collect();
                self.on_acknowledged(now, id, accepted);
            }
        }
    }

    pub(super) fn on_subscribed(&mut self, now: Instant, uri: &str, error: Option<Error>) {
        if let Some(error) = error {
            self.session.subscribed.remove(uri);
            let change = Change::Resource(uri.into());
            for id in self.attached() {
                if self
                    .listener(id)
                    .is_some_and(|listener| listener.wanted.contains(&change))
                {
                    self.fail(now, id, error.kind().clone());
                }
            }
        }
        self.session.subscribing -= 1;
    }

    /// Says whether anything had to be sent.
    fn update_subscriptions(&mut self, now: Instant) -> bool {
        let attached = self.attached();
        let changes = attached.iter().flat_map(|&id| self.honoured(id));
        let wanted: BTreeSet<String> = changes.filter_map(resource_of).cloned().collect();
        let before = mem::take(&mut self.session.subscribed);
        for uri in wanted.symmetric_difference(&before) {
            let (purpose, method) = match wanted.contains(uri) {
                true => (Purpose::Subscribe(uri.clone()), "resources/subscribe"),
                false => (Purpose::Unsubscribe, "resources/unsubscribe"),
            };
            self.session.subscribing += 1;
            self.spawn(
                now,
                purpose,
                Request::bare(method, Kind::Call).with("uri", uri),
            );
        }
        self.session.subscribed = wanted;
        self.session.subscribing > 0
    }

    /// What a session can report to a listener. `listChanged` is not asked for, because servers
    /// that announce changes often leave it false.
    fn honoured(&self, id: CallId) -> impl Iterator<Item = &Change> {
        let server = self
            .server
            .as_ref()
            .filter(|_| self.session.stream.is_some());
        let wanted = match &self.calls[id].purpose {
            Purpose::Listen(listener) => Some(&listener.wanted),
            _ => None,
        };
        wanted.into_iter().flatten().filter(move |change| {
            server
                .map(|server| &server.capabilities)
                .is_some_and(|offers| match change {
                    Change::Tools => offers.tools.is_some(),
                    Change::Prompts => offers.prompts.is_some(),
                    Change::Resources => offers.resources.is_some(),
                    Change::Resource(_) => {
                        offers.resources.and_then(|it| it.subscribe) == Some(true)
                    }
                })
        })
    }

    pub(super) fn attached(&self) -> Vec<CallId> {
        let is_attached = |id: &CallId| self.calls[*id].state == State::Attached;
        self.listeners.iter().copied().filter(is_attached).collect()
    }

    pub(super) fn listener(&mut self, id: CallId) -> Option<&mut Listener> {
        match &mut self.calls.get_mut(id)?.purpose {
            Purpose::Listen(listener) => Some(listener),
            _ => None,
        }
    }
}

pub(super) fn changes_of(filter: SubscriptionFilter) -> BTreeSet<Change> {
    let lists = [
        (filter.tools_list_changed, Change::Tools),
        (filter.prompts_list_changed, Change::Prompts),
        (filter.resources_list_changed, Change::Resources),
    ];
    let lists = lists
        .into_iter()
        .filter_map(|(flag, change)| flag?.then_some(change));
    let resources = filter.resource_subscriptions.into_iter().flatten();
    lists.chain(resources.map(Change::Resource)).collect()
}

fn filter_of(changes: &BTreeSet<Change>) -> SubscriptionFilter {
    let flag = |change| changes.contains(&change).then_some(true);
    let uris: Vec<_> = changes.iter().filter_map(resource_of).cloned().collect();
    SubscriptionFilter {
        tools_list_changed: flag(Change::Tools),
        prompts_list_changed: flag(Change::Prompts),
        resources_list_changed: flag(Change::Resources),
        resource_subscriptions: (!uris.is_empty()).then_some(uris),
    }
}

fn resource_of(change: &Change) -> Option<&String> {
    match change {
        Change::Resource(uri) => Some(uri),
        _ => None,
    }
}
