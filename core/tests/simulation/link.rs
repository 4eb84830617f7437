//! The server's end of a socket. It polls its connection only for a reason that the API names.

use mcp_sansio::Instant;
use mcp_sansio::server::Connection;

use crate::host::Shards;
use crate::socket::{End, Shared};
use crate::world::Scene;

pub(crate) struct Link {
    pub(crate) connection: Connection,
    pub(crate) is_woken: bool,
    socket: Shared,
    waits_for_room: bool,
    has_seen_eof: bool,
    has_written_to_the_dead: bool,
}

impl Link {
    pub(crate) fn new(connection: Connection, socket: Shared) -> Self {
        Self {
            connection,
            is_woken: true,
            socket,
            waits_for_room: false,
            has_seen_eof: false,
            has_written_to_the_dead: false,
        }
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        let socket = self.socket.borrow();
        if self.is_woken || self.waits_for_room && socket.room() > 0 {
            return Some(Instant::ZERO);
        }
        let end = socket.client_end.map(|(_, at)| at);
        let input = socket.readable_at().or(end);
        let input = input.filter(|_| self.connection.wants_input());
        input
            .into_iter()
            .chain(self.connection.poll_timeout())
            .min()
    }

    /// Says whether the connection is still open afterwards.
    pub(crate) fn turn(&mut self, scene: &mut Scene, shards: &mut Shards) -> bool {
        self.is_woken = false;
        if self.read(scene, shards) && self.write(scene.now, shards) {
            return true;
        }
        self.connection.close(scene.now, shards);
        self.socket.borrow_mut().is_closed_by_server = true;
        false
    }

    /// With nothing due, a poll that nobody asked for must find nothing.
    pub(crate) fn check_for_a_missed_wake(&mut self, now: Instant, shards: &mut Shards) {
        if !self.waits_for_room {
            let output = self.connection.poll_output(now, shards);
            assert!(output.is_empty(), "no wake for {}", output.escape_ascii());
            assert!(!self.connection.is_closed(), "no wake for a close");
        }
    }

    fn read(&mut self, scene: &mut Scene, shards: &mut Shards) -> bool {
        if !self.connection.wants_input() {
            return true;
        }
        let mut socket = self.socket.borrow_mut();
        let piece = socket.read_upstream(scene.now, &mut scene.rng);
        match socket.client_end {
            _ if !piece.is_empty() => self.connection.handle_input(scene.now, shards, &piece),
            Some((_, at)) if at > scene.now || !socket.upstream.is_empty() => {}
            Some((End::Reset, _)) => return false,
            Some(_) => {
                self.has_seen_eof = true;
                self.connection.handle_eof(scene.now);
            }
            None => {}
        }
        true
    }

    fn write(&mut self, now: Instant, shards: &mut Shards) -> bool {
        let mut socket = self.socket.borrow_mut();
        let is_dead = self.has_seen_eof && !matches!(socket.client_end, Some((End::HalfClose, _)));
        loop {
            let output = self.connection.poll_output(now, shards);
            let len = output.len().min(socket.room());
            self.waits_for_room = !output.is_empty();
            if self.waits_for_room && is_dead && self.has_written_to_the_dead {
                return false;
            }
            if len == 0 {
                return !self.connection.is_closed();
            }
            self.has_written_to_the_dead = is_dead;
            socket.downstream.extend_from_slice(&output[..len]);
            self.connection.handle_written(now, len);
        }
    }
}
