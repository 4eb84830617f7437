//! Which replica carries a session's changes.
//!
//! The record names one: at first the session's creator, and then whichever last got a GET. It marks
//! changes whether or not a stream is open. A replica claims that part by an edit, and the one that
//! had it hands over its marks in its acknowledgement. If none come, everything is marked.

use alloc::string::ToString;
use alloc::vec::Vec;

use super::held::Held;
use super::record::LISTENER;
use super::unavailable;
use super::waits::{Then, send};
use crate::model::Change;
use crate::server::gate::Kind;
use crate::server::ids::{NodeId, StreamKey};
use crate::server::replica::{Body, Name, Outcome};
use crate::server::{Endpoint, Notification, SendError, SessionId};
use crate::{Instant, json};

/// How often a replica with a muted stream asks whether the one that muted it is still open: 2 s.
const PROBE_TICKS: u8 = 8;

impl Endpoint {
    /// Sends a notification to the replica that has a session's GET stream, unless that is this one.
    pub(in crate::server) fn notify_elsewhere(
        &mut self,
        id: SessionId,
        notification: &Notification,
    ) -> Option<Result<(), SendError>> {
        let listener = self.replica.as_ref()?.copies.get(&id)?.listener;
        let level = self.sessions[&id].log_level;
        Some(match notification {
            _ if listener == self.node => return None,
            Notification::Progress(_) => Err(SendError::Gone),
            Notification::Log(message) if message.level < level => Ok(()),
            _ if !self.can_submit() => Err(SendError::Blocked),
            _ => {
                let mut line = Vec::new();
                notification.write(&mut line, &[]);
                let message = self.header(Some(Name::of(id)), Body::Notify).encode(&line);
                self.submit(send(listener, message), Some(Then::Notify(id)));
                Ok(())
            }
        })
    }

    pub(super) fn take_notification(&mut self, id: SessionId, line: &[u8]) {
        let has_room = |key: &StreamKey| {
            (self.streams[*key].log.as_ref()).is_some_and(|log| log.has_room(&self.ledger))
        };
        let streams = self.get_streams(id).iter().copied();
        let newest = streams.max_by_key(|key| self.streams[*key].exchange.is_some());
        match newest.filter(has_room) {
            Some(key) => self.push_frame(key, |out| json::write_one_line(out, line)),
            None => self.report_gap(id, 1),
        }
    }

    pub(super) fn advance_get(&mut self, now: Instant, id: SessionId, mut held: Held) {
        let Kind::Get(_, _, last_event) = &mut held.kind else {
            return;
        };
        match last_event {
            _ if self.gate.is_closing() => return self.release(now, held),
            Some(seen) if seen.node != self.node => return self.relay(now, id, held),
            Some(seen) if !seen.is_of_get_stream() => return self.release(now, held),
            Some(seen) if !self.get_streams(id).contains(&seen.stream) => {
                return self.carry_on(now, id, held);
            }
            _ => {}
        }
        if held.done > 0 || self.is_listening(id) {
            self.release(now, held);
        } else if self.can_submit() {
            self.claim(id, Some(held));
        } else {
            self.refuse_held(&held, unavailable());
        }
    }

    /// Serves the resume of a GET stream that is gone with a new one, which catches up.
    pub(super) fn carry_on(&mut self, now: Instant, id: SessionId, mut held: Held) {
        if let Kind::Get(_, _, last_event) = &mut held.kind {
            *last_event = None;
        }
        held.has_gap = true;
        self.take_marks(id, None);
        self.advance(now, held);
    }

    pub(super) fn claimed(
        &mut self,
        now: Instant,
        id: SessionId,
        held: Option<Held>,
        outcome: &Outcome,
        marks: Option<Vec<Change>>,
    ) {
        match outcome {
            Outcome::Reached(_) => {
                let is_whole = held.as_ref().is_none_or(|held| !held.has_gap);
                self.take_marks(id, marks.filter(|_| is_whole));
            }
            _ => self.distrust_copy(now, id),
        }
        if let Some(held) = held {
            self.edited(now, held, outcome);
        }
        self.watch_if_muted(id);
    }

    pub(super) fn set_listener(&mut self, id: SessionId, node: NodeId) {
        let is_muted = node != self.node;
        if let Some(copy) = self.replica().copies.get_mut(&id) {
            copy.listener = node;
            copy.has_marks &= !is_muted;
        }
        if let Some(listener) = self.sessions[&id].listener {
            self.listeners[listener].is_muted = is_muted;
            self.wake_listener(listener);
        }
        self.watch_if_muted(id);
    }

    /// What a session's client has yet to hear, if this replica knows all of it.
    pub(super) fn give_marks(&mut self, id: SessionId) -> Option<Vec<Change>> {
        let copy = self.replica().copies.get_mut(&id)?;
        if !core::mem::take(&mut copy.has_marks) || copy.stale_since.is_some() {
            return None;
        }
        let listener = self.session_listener(id);
        // What left on a stream may not have arrived, and the client is not coming back for it.
        let is_unresumable = !self.sessions[&id].revision.has_priming();
        let has_unsent = |key: &StreamKey| self.streams[*key].has_unsent();
        if is_unresumable || self.get_streams(id).iter().any(has_unsent) {
            self.listeners.mark_sent_again(listener);
        }
        Some(self.listeners.take_changes(listener))
    }

    /// If this replica carries a session's changes, adds `marks`, or without them marks everything.
    pub(super) fn take_marks(&mut self, id: SessionId, marks: Option<Vec<Change>>) {
        if !self.is_listening(id) {
            return;
        }
        if let Some(copy) = self.replica().copies.get_mut(&id) {
            copy.has_marks = true;
        }
        let listener = self.session_listener(id);
        let Some(marks) = marks else {
            return self.catch_up(listener);
        };
        for change in &marks {
            self.listeners.mark_one(listener, change);
        }
        self.wake_listener(listener);
    }

    pub(super) fn probe_listeners(&mut self) {
        for (id, ticks) in core::mem::take(&mut self.replica().muted) {
            if self.is_listening(id) || !self.has_open_get_stream(id) {
                continue;
            }
            let left = ticks.checked_sub(1).unwrap_or(PROBE_TICKS);
            self.replica().muted.insert(id, left);
            if ticks == 0 && self.can_submit() {
                let listener = self.replica().copies[&id].listener;
                let probe = self.asking(Name::of(id), Body::Probe, &[]);
                self.submit(send(listener, probe), Some(Then::Probe(id)));
            }
        }
    }

    pub(super) fn probed(&mut self, id: SessionId, outcome: &Outcome, is_listening: bool) {
        if matches!(outcome, Outcome::Reached(_))
            && !is_listening
            && self.has_open_get_stream(id)
            && !self.is_listening(id)
        {
            self.claim(id, None);
        }
    }

    pub(super) fn is_listening(&mut self, id: SessionId) -> bool {
        let node = self.node;
        (self.replica().copies.get(&id)).is_some_and(|copy| copy.listener == node)
    }

    pub(super) fn has_open_get_stream(&self, id: SessionId) -> bool {
        (self.get_streams(id).iter()).any(|key| self.streams[*key].exchange.is_some())
    }

    /// The marks so far were another replica's to deliver. It will see every change that this one
    /// has seen by now before it sees the claim.
    fn claim(&mut self, id: SessionId, held: Option<Held>) {
        let listener = self.session_listener(id);
        self.listeners.clear_marks(listener);
        self.listeners[listener].is_muted = true;
        let node = Some(self.node.to_string());
        self.edit(id, LISTENER.into(), node, Then::Claim(id, held));
    }

    fn watch_if_muted(&mut self, id: SessionId) {
        if self.has_open_get_stream(id) && !self.is_listening(id) {
            self.replica().muted.entry(id).or_insert(PROBE_TICKS);
            self.start_ticking();
        }
    }

    fn get_streams(&self, id: SessionId) -> &[StreamKey] {
        let listener = self.sessions.get(&id).and_then(|session| session.listener);
        listener.map_or(&[], |listener| &self.listeners[listener].streams)
    }
}
