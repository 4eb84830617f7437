use std::time::{Duration, Instant};

use super::store::Tokens;

/// A token that is refused this soon, though it has not expired, was no good to begin with.
const PROBATION: Duration = Duration::from_secs(5);
/// After this many of those in a row, only a new grant is worth trying.
const MAX_DUDS: u8 = 2;

/// What one client has been given.
#[derive(Default)]
pub(super) struct History {
    sent: Option<Tokens>,
    /// When that was, until it is refused.
    sent_at: Option<Instant>,
    duds: u8,
}

impl History {
    pub(super) fn note_sent(&mut self, tokens: &Tokens) {
        (self.sent, self.sent_at) = (Some(tokens.clone()), Some(Instant::now()));
    }

    pub(super) fn note_grant(&mut self) {
        self.duds = 0;
    }

    pub(super) fn was_last_sent(&self, tokens: &Tokens) -> bool {
        self.sent
            .as_ref()
            .is_some_and(|sent| sent.access.secret() == tokens.access.secret())
    }

    /// Notes that the last token was refused, and says whether its grant is worth another try.
    pub(super) fn note_refusal(&mut self) -> bool {
        if let (Some(tokens), Some(at)) = (&self.sent, self.sent_at.take()) {
            let is_dud = at.elapsed() < PROBATION && !tokens.expires_at.has_passed();
            self.duds = if is_dud {
                self.duds.saturating_add(1)
            } else {
                0
            };
        }
        self.duds < MAX_DUDS
    }
}
