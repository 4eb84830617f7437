//! Changes on their way to all replicas.

use alloc::collections::BTreeSet;
use alloc::vec;
use alloc::vec::Vec;
use core::mem;

use super::waits::Then;
use crate::model::Change;
use crate::server::Endpoint;
use crate::server::ids::ListenerKey;
use crate::server::replica::{Body, Operation, Outcome};

/// Past this much, the other replicas are told that anything may have changed.
const MAX_BACKLOG_BYTES: usize = 1 << 20;
/// Changes merge in the backlog while this many commands are under way, which leaves room for
/// requests however fast changes come.
const BROADCAST_BELOW: usize = 1024;

/// Changes that the other replicas have yet to be sent.
#[derive(Default)]
pub(super) struct Backlog {
    changes: BTreeSet<Change>,
    bytes: usize,
}

impl Backlog {
    fn add(&mut self, change: Change) {
        let bytes = match &change {
            Change::Resource(uri) => 64 + uri.len(),
            _ => 64,
        };
        if self.bytes <= MAX_BACKLOG_BYTES && self.changes.insert(change) {
            self.bytes += bytes;
        }
    }
}

impl Endpoint {
    /// Sends a change that was published here to the other replicas. The first shard does it for all.
    pub(in crate::server) fn share_change(&mut self, change: &Change) {
        let Some(replica) = self.replica.as_mut().filter(|_| self.shard == 0) else {
            return;
        };
        if replica.is_linked && replica.waits.len() < BROADCAST_BELOW {
            let then = Then::Broadcast(Some(vec![change.clone()]));
            self.broadcast(Body::Change(change.clone()), Some(then));
        } else {
            replica.backlog.add(change.clone());
        }
    }

    pub(super) fn broadcast(&mut self, body: Body, then: Option<Then>) {
        let message = self.header(None, body).encode(&[]);
        self.submit(Operation::Broadcast { message }, then);
    }

    pub(super) fn broadcast_done(&mut self, changes: Option<Vec<Change>>, outcome: &Outcome) {
        let backlog = &mut self.replica().backlog;
        match (outcome, changes) {
            (Outcome::Reached(_), _) => {}
            (_, Some(changes)) => changes.into_iter().for_each(|change| backlog.add(change)),
            (_, None) => backlog.bytes = usize::MAX,
        }
    }

    /// This node marks these again too, because a session may have moved here without them.
    pub(super) fn send_backlog(&mut self) {
        if self.replica().backlog.bytes > 0 && self.replica().is_linked {
            let Backlog { changes, bytes } = mem::take(&mut self.replica().backlog);
            let changes = (bytes <= MAX_BACKLOG_BYTES).then(|| Vec::from_iter(changes));
            let then = Then::Broadcast(changes.clone());
            self.broadcast(Body::Backlog(changes), Some(then));
        }
    }

    /// Catches up each `subscriptions/listen`. A session catches up when its record has been read.
    pub(super) fn catch_up_subscriptions(&mut self) {
        for listener in self.listeners.keys() {
            if self.listeners[listener].subscription_id.is_some() {
                self.catch_up(listener);
            }
        }
    }

    pub(super) fn catch_up_everyone(&mut self) {
        self.catch_up_subscriptions();
        for id in self.sessions.keys().copied().collect::<Vec<_>>() {
            self.take_marks(id, None);
        }
    }

    /// Tells a listener that all it listens to has changed, because any of it may have.
    pub(super) fn catch_up(&mut self, listener: ListenerKey) {
        let lists = self.greeting.changing_lists();
        self.listeners.mark_all(listener, lists);
        self.wake_listener(listener);
    }
}
