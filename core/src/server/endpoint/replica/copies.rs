//! This replica's copies of sessions: how they come, stay true, keep their records alive, and go.

use alloc::vec::Vec;
use core::time::Duration;

use super::held::Held;
use super::unavailable;
use super::waits::Then;
use crate::Instant;
use crate::server::ids::NodeId;
use crate::server::replica::{Message, Name, Operation, Outcome};
use crate::server::response::Refusal;
use crate::server::{Endpoint, SessionEnd, SessionId};

/// How long the store remembers a DELETE, so that a replica which missed it does not undo it.
pub(super) const REMEMBER_ENDS: Duration = Duration::from_mins(15);
/// For how long after it was last known to be true a copy may replace a record that was lost.
const RESTORE_WITHIN: Duration = Duration::from_mins(14);
/// Checks wait while this many commands are under way, so that requests never queue behind many.
const CHECK_BELOW: usize = 128;

pub(super) struct SessionCopy {
    /// The node that carries the session's changes.
    pub(super) listener: NodeId,
    /// Whether that is this node, and its marks are all that the client has yet to hear.
    pub(super) has_marks: bool,
    /// Since when it may have missed an edit.
    pub(super) stale_since: Option<Instant>,
    /// When it was last found to have been used.
    used_at: Instant,
    /// The session's `active_at`, as far as `used_at` accounts for it.
    noted: Instant,
    check_at: Instant,
}

/// What waits for a record.
#[derive(Default)]
pub(super) struct Load {
    requests: Vec<Held>,
    /// Notices that overtook it.
    pub(super) notices: Vec<Message>,
}

impl Endpoint {
    /// Called when a session has been idle here for `session_timeout`, and goes on from `active_at`
    /// as if it had not: it may be busy elsewhere, so only its record's expiry ends it.
    pub(in crate::server) fn outlives_idleness(
        &mut self,
        id: SessionId,
        active_at: Instant,
    ) -> bool {
        let copy = self.replica.as_mut().and_then(|it| it.copies.get_mut(&id));
        copy.map(|copy| copy.noted = active_at).is_some()
    }

    /// Called before a session ends here.
    pub(in crate::server) fn drop_copy(&mut self, now: Instant, id: SessionId, end: SessionEnd) {
        if (self.replica.as_ref()).is_none_or(|replica| !replica.copies.contains_key(&id)) {
            return;
        }
        let lives_on = matches!(end, SessionEnd::Evicted | SessionEnd::Shutdown);
        if lives_on && self.note_use(now, id) && self.can_submit() {
            self.refresh(now, id);
        }
        let replica = self.replica();
        if let Some(copy) = replica.copies.remove(&id) {
            replica.checks.remove(&(copy.check_at, id));
        }
        replica.names.remove(&Name::of(id));
        replica.muted.remove(&id);
        if replica.copies.is_empty() {
            self.start_ticking();
        }
    }

    pub(super) fn add_copy(
        &mut self,
        now: Instant,
        id: SessionId,
        listener: NodeId,
    ) -> &mut SessionCopy {
        let check_at = now + self.check_interval();
        self.tick_by(check_at);
        let replica = self.replica();
        replica.names.insert(Name::of(id), id);
        replica.checks.insert((check_at, id));
        replica.copies.entry(id).or_insert(SessionCopy {
            listener,
            has_marks: false,
            stale_since: None,
            used_at: now,
            noted: now,
            check_at,
        })
    }

    /// Enough for a session that is used at the last moment to be found in use by the next check.
    pub(super) fn record_ttl(&self) -> Duration {
        let timeout = self.gate.limits().session_timeout;
        timeout.saturating_add(2 * self.check_interval())
    }

    /// Goes on with a request once its session has been read from the store.
    pub(super) fn load_for(&mut self, now: Instant, id: SessionId, held: Held) {
        if !self.can_submit() {
            return self.refuse_held(&held, unavailable());
        }
        self.load(now, id).requests.push(held);
    }

    pub(super) fn loaded(&mut self, now: Instant, id: SessionId, outcome: Outcome) {
        let load = self
            .replica()
            .loads
            .remove(&Name::of(id))
            .unwrap_or_default();
        let is_recovering = now < self.replica().recovers_until;
        let read = match outcome {
            Outcome::Record(fields) => self.read_record(now, id, fields),
            Outcome::Removed => Err(self.gone(now, id, SessionEnd::Deleted)),
            // Another replica may be about to restore it.
            Outcome::Missing if is_recovering => Err(unavailable()),
            Outcome::Missing => Err(self.gone(now, id, SessionEnd::TimedOut)),
            Outcome::Reached(_) | Outcome::Failed => Err(unavailable()),
        };
        if let (Ok(()), Some(copy)) = (&read, self.replica().copies.get_mut(&id)) {
            copy.stale_since = None;
            self.take_marks(id, None);
        } else if self.replica().copies.contains_key(&id) {
            self.check_copy_at(id, now + Duration::from_secs(1));
        }
        for held in load.requests {
            match &read {
                Ok(()) => self.advance(now, held),
                Err(Refusal { status, error }) => {
                    let (status, error) = (*status, error.clone());
                    self.refuse_held(&held, Refusal { status, error });
                }
            }
        }
        for notice in load.notices {
            self.handle_message(now, &notice);
        }
    }

    pub(super) fn refreshed(&mut self, now: Instant, id: SessionId, outcome: &Outcome) {
        if !matches!(outcome, Outcome::Reached(_)) {
            self.distrust_copy(now, id);
        }
    }

    pub(super) fn distrust_copy(&mut self, now: Instant, id: SessionId) {
        if let Some(copy) = self.replica().copies.get_mut(&id) {
            copy.stale_since.get_or_insert(now);
            self.check_copy_at(id, now);
        }
    }

    pub(super) fn distrust_copies(&mut self, now: Instant) {
        for copy in self.replica().copies.values_mut() {
            copy.stale_since.get_or_insert(now);
        }
    }

    pub(super) fn check_all_copies(&mut self, now: Instant) {
        for id in self.replica().copies.keys().copied().collect::<Vec<_>>() {
            self.check_copy_at(id, now);
        }
        self.check_copies(now);
    }

    pub(super) fn check_copies(&mut self, now: Instant) {
        while self.replica().is_linked
            && self.replica().waits.len() < CHECK_BELOW
            && let Some(&(due, id)) = self.replica().checks.first()
            && due <= now
        {
            self.check_copy_at(id, now + self.check_interval());
            let was_used = self.note_use(now, id);
            let timeout = self.gate.limits().session_timeout;
            let copy = &self.replica().copies[&id];
            if copy.stale_since.is_some() {
                self.load(now, id);
            } else if was_used || copy.used_at + timeout <= now {
                self.refresh(now, id);
            }
        }
    }

    fn load(&mut self, now: Instant, id: SessionId) -> &mut Load {
        let name = Name::of(id);
        if !self.replica().loads.contains_key(&name) {
            let (mut initial, mut ttl) = (Vec::new(), self.record_ttl());
            if self.replica().copies.contains_key(&id) {
                self.note_use(now, id);
                ttl = self.ttl_left(now, id);
                let timeout = self.gate.limits().session_timeout;
                let copy = &self.replica().copies[&id];
                let true_at = copy.stale_since.unwrap_or(now);
                if now < copy.used_at + timeout && now < true_at + RESTORE_WITHIN {
                    initial = self.write_record(id);
                }
            }
            let operation = Operation::Open {
                record: name.record(),
                initial,
                ttl,
            };
            self.submit(operation, Some(Then::Load(id)));
        }
        self.replica().loads.entry(name).or_default()
    }

    /// Has the record live as long as this replica knows it must, and finds out if it is gone.
    fn refresh(&mut self, now: Instant, id: SessionId) {
        let operation = Operation::Edit {
            record: Name::of(id).record(),
            fields: Vec::new(),
            notice: None,
            ttl: self.ttl_left(now, id),
        };
        self.submit(operation, Some(Then::Refresh(id)));
    }

    fn gone(&mut self, now: Instant, id: SessionId, end: SessionEnd) -> Refusal {
        self.end_session(now, id, end);
        Refusal::unknown_session()
    }

    /// Whether a session has been in use here since this was last asked.
    fn note_use(&mut self, now: Instant, id: SessionId) -> bool {
        let session = &self.sessions[&id];
        let (active_at, is_busy) = (session.active_at, self.is_busy(session));
        let copy = self.replica().copies.get_mut(&id);
        let used = copy.filter(|copy| is_busy || active_at > copy.noted);
        used.map(|copy| (copy.used_at, copy.noted) = (now, active_at))
            .is_some()
    }

    fn ttl_left(&mut self, now: Instant, id: SessionId) -> Duration {
        let unused = now.since(self.replica().copies[&id].used_at);
        self.record_ttl().saturating_sub(unused)
    }

    fn check_copy_at(&mut self, id: SessionId, due: Instant) {
        let replica = self.replica();
        if let Some(copy) = replica.copies.get_mut(&id) {
            replica.checks.remove(&(copy.check_at, id));
            replica.checks.insert((due, id));
            copy.check_at = due;
            self.start_ticking();
        }
    }

    fn check_interval(&self) -> Duration {
        let timeout = self.gate.limits().session_timeout;
        (timeout / 32).clamp(super::TICK, Duration::from_mins(5))
    }
}
