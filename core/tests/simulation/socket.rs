//! A TCP connection, as far as either end can tell.

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;
use mcp_sansio::Instant;

pub(crate) type Shared = Rc<RefCell<Socket>>;

#[derive(Default)]
pub(crate) struct Socket {
    pub(crate) upstream: Vec<u8>,
    /// Where the upstream is held up, as the number of bytes after that, and until when.
    pub(crate) holdup: (usize, Instant),
    pub(crate) downstream: Vec<u8>,
    /// What the downstream holds before the server's writes block. A cut loses it all.
    pub(crate) capacity: usize,
    /// How the client's side ended, and when the server can first notice.
    pub(crate) client_end: Option<(End, Instant)>,
    pub(crate) is_closed_by_server: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    /// The client has closed only its sending side, and still reads.
    HalfClose,
    /// The server reads the end of the input, and its second write after that fails.
    Close,
    Reset,
}

impl Socket {
    /// When the server can next read bytes.
    pub(crate) fn readable_at(&self) -> Option<Instant> {
        match self.upstream.len() {
            0 => None,
            len if len > self.holdup.0 => Some(Instant::ZERO),
            _ => Some(self.holdup.1),
        }
    }

    pub(crate) fn read_upstream(&mut self, now: Instant, rng: &mut Rng) -> Vec<u8> {
        let held = if now < self.holdup.1 {
            self.holdup.0
        } else {
            0
        };
        let len = some_of(self.upstream.len().saturating_sub(held), rng);
        self.upstream.drain(..len).collect()
    }

    pub(crate) fn read_downstream(&mut self, rng: &mut Rng) -> Vec<u8> {
        let len = some_of(self.downstream.len(), rng);
        self.downstream.drain(..len).collect()
    }

    pub(crate) fn room(&self) -> usize {
        self.capacity - self.downstream.len()
    }
}

fn some_of(len: usize, rng: &mut Rng) -> usize {
    match rng.u8(..8) {
        0 => len.min(1),
        1..4 => len.min(rng.usize(..=len) + 1),
        _ => len,
    }
}
