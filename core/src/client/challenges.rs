//! Calls that wait for a token. The host works on one challenge at a time.

use alloc::boxed::Box;
use alloc::string::ToString;

use super::call::{Call, Purpose, State};
use super::{Action, CallId, Challenge, Endpoint, ErrorKind};
use crate::Instant;

/// A first token, a wider scope and a refresh may each be needed once.
const MAX_CHALLENGES: u8 = 3;

impl Endpoint {
    /// Answers [`Action::Authorize`] with a bearer token, or with the reason why there is none.
    ///
    /// With a token, all waiting calls are sent again. Without, those that met this challenge
    /// fail, and one that met another gets an `Authorize` of its own.
    pub fn authorize(&mut self, now: Instant, token: Result<&str, &str>) {
        let Some(answered) = self.credentials.pending.take() else {
            return;
        };
        self.schedule.excused_until = now;
        let outcome = match token {
            Ok(token) => self.set_token(token).map_err(|error| error.to_string()),
            Err(reason) => Err(reason.into()),
        };
        for id in self.select(|call| matches!(call.state, State::AwaitingToken(_))) {
            // Failing one call can end another.
            let Some(State::AwaitingToken(challenge)) = self.calls.get(id).map(|call| &call.state)
            else {
                continue;
            };
            let (had_turn, challenge) = (
                challenge.asks_the_same_as(&answered),
                Challenge::clone(challenge),
            );
            match outcome.clone() {
                Ok(()) => {
                    self.calls[id].retries.challenges += u8::from(had_turn);
                    self.enqueue(now, id);
                }
                Err(reason) if had_turn => {
                    self.fail(now, id, ErrorKind::Unauthorized { challenge, reason });
                }
                Err(_) => self.await_token(id, challenge),
            }
        }
    }

    /// Says whether the call goes on. `token_epoch` is that of the token that was refused.
    pub(super) fn meet_challenge(
        &mut self,
        now: Instant,
        id: CallId,
        challenge: Challenge,
        token_epoch: u32,
    ) -> bool {
        let Call {
            retries, purpose, ..
        } = &mut self.calls[id];
        if retries.challenges >= MAX_CHALLENGES {
            return false;
        }
        if token_epoch != self.credentials.epoch {
            retries.challenges += 1;
            self.resend(now, id);
            return true;
        }
        if !self.config.authorizes || matches!(purpose, Purpose::Delete(..) | Purpose::Cancel) {
            return false;
        }
        self.await_token(id, challenge);
        true
    }

    fn await_token(&mut self, id: CallId, challenge: Challenge) {
        if self.credentials.pending.is_none() {
            self.credentials.pending = Some(challenge.clone());
            self.actions.push_back(Action::Authorize(challenge.clone()));
        }
        self.calls[id].state = State::AwaitingToken(Box::new(challenge));
    }
}

impl Challenge {
    /// Every 401 asks for a valid token, however it is worded. A 403 asks for what it names.
    fn asks_the_same_as(&self, other: &Self) -> bool {
        self == other || (self.status, other.status) == (401, 401)
    }
}
