//! One tool call: what its handler is to do, and what has become of it at both ends.

use std::time::Duration;

use fastrand::Rng;

use crate::plan::pick;

/// The most padding in one message.
pub(crate) const MAX_SIZE: usize = 1500;

#[derive(Debug, Default)]
pub(crate) struct Job {
    /// Its JSON-RPC id. Several jobs of a client may have 0, and those are never cancelled.
    pub(crate) id: usize,
    /// The session in which it was sent.
    pub(crate) session: Option<String>,
    /// The handler reports progress from 1 to this, and asks its question halfway.
    pub(crate) steps: u32,
    pub(crate) size: usize,
    /// The longest that the handler sleeps at a time.
    pub(crate) pause: Duration,
    pub(crate) asks: bool,
    pub(crate) releases_connection: bool,

    /// Whether the handler has started: without an answer, and with one.
    pub(crate) has_run: [bool; 2],
    pub(crate) sent: u32,

    pub(crate) seen: u32,
    pub(crate) was_asked: bool,
    /// Whether the client has tried to cancel it, or has ignored its question.
    pub(crate) is_disowned: bool,
    pub(crate) is_answered: bool,
}

impl Job {
    pub(crate) fn new(rng: &mut Rng, id: usize, session: Option<String>) -> Self {
        Self {
            id,
            session,
            steps: pick(rng, &[0, 0, 1, 2, 6, 20, 40]),
            size: pick(rng, &[0, 0, 30, 300, MAX_SIZE]),
            pause: Duration::from_millis(pick(rng, &[0, 0, 10, 2000, 20_000])),
            asks: rng.u8(..4) == 0,
            releases_connection: rng.u8(..8) == 0,
            ..Self::default()
        }
    }
}
