//! Responses as HTTP/1.1 bytes that wait for the socket.

use alloc::vec::Vec;
use core::mem;

use crate::Instant;
use crate::http1::{Framing, write};
use crate::server::response::EMPTY_COMMENT;
use crate::server::{Gate, Response, Transmit};

/// A body above this size gets its head put in front of it, rather than a second buffer.
const MOVED_BODY: usize = 1024;

/// The usual head up to its length, which is quicker to copy than to compose.
const PLAIN_JSON_HEAD: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n";

#[derive(Default)]
pub(super) struct Output {
    bytes: Vec<u8>,
    written: usize,
    /// Its share of the budget for stalled output.
    counted: usize,
    progressed_at: Instant,
    response: Current,
}

/// How the current response is framed, and how far it has come.
#[derive(Default)]
struct Current {
    keeps_alive: bool,
    is_http10: bool,
    omits_body: bool,
    is_streaming: bool,
    /// How much of the status line went ahead as probes.
    probed: u8,
}

impl Current {
    #[inline]
    fn is_ordinary(&self) -> bool {
        self.keeps_alive && !self.is_http10 && self.probed == 0
    }
}

impl Output {
    #[inline]
    pub(super) fn pending(&self) -> &[u8] {
        &self.bytes[self.written..]
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(super) fn progressed_at(&self) -> Instant {
        self.progressed_at
    }

    pub(super) fn keeps_alive(&self) -> bool {
        self.response.keeps_alive
    }

    /// Prepares to answer a request: whether it is HEAD, and its framing, if it could be read.
    #[inline]
    pub(super) fn start_response(&mut self, request: Option<(bool, Framing)>) {
        self.response = request.map_or_else(Current::default, |(omits_body, framing)| Current {
            keeps_alive: framing.keep_alive,
            is_http10: framing.is_http10,
            omits_body,
            ..Current::default()
        });
    }

    pub(super) fn close_after_response(&mut self) {
        self.response.keeps_alive = false;
    }

    #[inline]
    pub(super) fn write(&mut self, now: Instant, transmit: Transmit) {
        match transmit {
            Transmit::SendResponse(response) => {
                let is_moved = response.body().len() > MOVED_BODY && self.bytes.is_empty();
                self.make_room(now, if is_moved { 0 } else { response.body().len() });
                self.write_head(&response);
                if response.status() != 204 {
                    write::content_length(&mut self.bytes, response.body().len());
                }
                write::end_head(&mut self.bytes);
                if is_moved && !self.response.omits_body {
                    let head = mem::replace(&mut self.bytes, response.into_body());
                    self.bytes.reserve_exact(head.len());
                    self.bytes.splice(..0, head);
                } else if !self.response.omits_body {
                    self.bytes.extend_from_slice(response.body());
                }
            }
            Transmit::OpenStream(response) => {
                self.response.is_streaming = true;
                self.response.keeps_alive &= !self.response.is_http10;
                self.make_room(now, 0);
                self.write_head(&response);
                if !self.response.is_http10 {
                    write::field(&mut self.bytes, "transfer-encoding", b"chunked");
                }
                write::end_head(&mut self.bytes);
            }
            Transmit::EmitSseFrame(frames) => self.write_frames(now, &frames),
            Transmit::CloseStream if self.response.is_http10 => {}
            Transmit::CloseStream => self.append(now, write::LAST_CHUNK),
        }
    }

    pub(super) fn write_continue(&mut self, now: Instant) {
        self.append(now, write::CONTINUE);
    }

    /// Writes something that changes nothing for a client that is still reading: a comment in a
    /// stream, and before that the next of the bytes that every response starts with.
    pub(super) fn write_probe(&mut self, now: Instant) {
        if self.response.is_streaming {
            self.write_frames(now, EMPTY_COMMENT);
        } else if let Some(&byte) = write::VERSION.get(usize::from(self.response.probed)) {
            self.response.probed += 1;
            self.append(now, &[byte]);
        }
    }

    #[inline]
    pub(super) fn consume(&mut self, now: Instant, len: usize) {
        if len > 0 {
            self.progressed_at = now;
        }
        self.written = self.bytes.len().min(self.written.saturating_add(len));
        if self.written == self.bytes.len() {
            (self.bytes, self.written) = (Vec::new(), 0);
        }
    }

    /// Brings the budget up to date. Output that is written at the first attempt never touches it.
    #[inline]
    pub(super) fn count_stalled(&mut self, gate: &Gate) {
        let stalled = if self.written > 0 || self.counted > 0 || self.bytes.len() > 4096 {
            self.bytes.len()
        } else {
            0
        };
        if stalled != self.counted {
            gate.budgets().stalled.force(stalled);
            gate.budgets()
                .stalled
                .give_back(mem::replace(&mut self.counted, stalled));
        }
    }

    pub(super) fn discard(&mut self, gate: &Gate) {
        (self.bytes, self.written) = (Vec::new(), 0);
        self.count_stalled(gate);
    }

    #[inline]
    fn write_head(&mut self, response: &Response) {
        let out = &mut self.bytes;
        if response.is_plain_json() && self.response.is_ordinary() {
            return out.extend_from_slice(PLAIN_JSON_HEAD);
        }
        out.extend_from_slice(&write::VERSION[self.response.probed.into()..]);
        write::status(out, response.status());
        response
            .headers()
            .for_each(|(name, value)| write::field(out, name, value.as_bytes()));
        match (self.response.keeps_alive, self.response.is_http10) {
            (true, false) => {}
            (true, true) => write::field(out, "connection", b"keep-alive"),
            (false, _) => write::field(out, "connection", b"close"),
        }
    }

    fn write_frames(&mut self, now: Instant, frames: &[u8]) {
        self.make_room(now, frames.len());
        match self.response.is_http10 {
            true => self.bytes.extend_from_slice(frames),
            false => write::chunk(&mut self.bytes, frames),
        }
    }

    fn append(&mut self, now: Instant, bytes: &[u8]) {
        self.make_room(now, bytes.len());
        self.bytes.extend_from_slice(bytes);
    }

    /// Makes room for a head or a chunk's framing, and `content` bytes.
    #[inline]
    fn make_room(&mut self, now: Instant, content: usize) {
        if self.bytes.is_empty() {
            self.progressed_at = now;
            self.bytes = Vec::with_capacity(content + 256);
        } else {
            if self.written > 0 {
                self.bytes.drain(..mem::take(&mut self.written));
            }
            self.bytes.reserve(content + 256);
        }
    }
}
