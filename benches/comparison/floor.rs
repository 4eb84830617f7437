//! The floor: a mio loop that finds the end of a request and writes a canned answer.
//!
//! It tells requests apart by the length of their body, and copies the id from a fixed place.
//! No server that reads its requests can do less.

use std::io;

use mcp_sansio::sse::Frame;
use memchr::memmem::{self, Finder};
use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token};
use serde_json::json;

use crate::step::{BEFORE_ID, Expect, FIRST_ID, ID_WIDTH, PROGRESS_TOKEN, SESSION_VERSION, Step};
use crate::wire::Wire;

const LISTENER: Token = Token(usize::MAX);
/// An answer above this size is written from where it lies, not copied into a batch.
const BATCH_LIMIT: usize = 2048;

/// Answers `steps` until the process ends.
pub(crate) fn serve(listener: std::net::TcpListener, steps: &[Step]) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    socket2::SockRef::from(&listener).listen(4096)?;
    let mut listener = TcpListener::from_std(listener);
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(1024));
    poll.registry()
        .register(&mut listener, LISTENER, Interest::READABLE)?;
    let mut floor = Floor {
        answers: steps.iter().map(Canned::new).collect(),
        head_end: Finder::new(b"\r\n\r\n"),
        batch: Vec::new(),
    };
    let (mut wires, mut free) = (Vec::<Option<Wire>>::new(), Vec::new());
    loop {
        poll.poll(&mut events, None)?;
        for event in &events {
            if event.token() == LISTENER {
                while let Ok((stream, _)) = listener.accept() {
                    let slot = free.pop().unwrap_or(wires.len());
                    wires.resize_with(wires.len().max(slot + 1), || None);
                    wires[slot] = Some(Wire::new(stream, poll.registry(), slot)?);
                }
            } else if let Some(wire) = &mut wires[event.token().0]
                && (event.is_read_closed() || floor.turn(wire, event.is_readable()).is_err())
            {
                wires[event.token().0] = None;
                free.push(event.token().0);
            }
        }
    }
}

struct Floor {
    answers: Vec<Canned>,
    head_end: Finder<'static>,
    batch: Vec<u8>,
}

impl Floor {
    fn turn(&mut self, wire: &mut Wire, readable: bool) -> io::Result<()> {
        wire.flush()?;
        if readable {
            wire.fill()?;
        }
        self.batch.clear();
        while let Some(end) = self.head_end.find(wire.unread()) {
            let (head, rest) = (&wire.unread()[..end], &wire.unread()[end + 4..]);
            let Some(body) = rest.get(..body_len(head)) else {
                break;
            };
            let answer = self.answers.iter_mut().find(|a| a.body_len == body.len());
            let answer = answer.ok_or(io::ErrorKind::InvalidData)?;
            if let Some(at) = answer.id_at {
                let id = &body[BEFORE_ID.len()..][..ID_WIDTH];
                answer.bytes[at..at + ID_WIDTH].copy_from_slice(id);
            }
            wire.consume(end + 4 + answer.body_len);
            if answer.bytes.len() > BATCH_LIMIT && self.batch.is_empty() {
                wire.send(&answer.bytes)?;
            } else {
                self.batch.extend_from_slice(&answer.bytes);
            }
        }
        wire.send(&self.batch)
    }
}

/// The load puts the length last, and ends no other head with a number.
fn body_len(head: &[u8]) -> usize {
    let last_word = head.rsplit(|&b| b == b' ').next().unwrap_or_default();
    str::from_utf8(last_word).map_or(0, |word| word.parse().unwrap_or(0))
}

struct Canned {
    body_len: usize,
    bytes: Vec<u8>,
    id_at: Option<usize>,
}

impl Canned {
    fn new(step: &Step) -> Self {
        let bytes = canned_answer(&step.expect);
        Self {
            body_len: step.body_len(),
            id_at: memmem::find(&bytes, BEFORE_ID.as_bytes()).map(|at| at + BEFORE_ID.len()),
            bytes,
        }
    }
}

/// The response that `expect` asks for, to a request with the first id.
pub(crate) fn canned_answer(expect: &Expect) -> Vec<u8> {
    const JSON: &str = "content-type: application/json\r\n";
    const SSE: &str = "content-type: text/event-stream\r\n";
    let response = |result| format!(r#"{BEFORE_ID}{FIRST_ID},"result":{result}}}"#);
    let (headers, body) = match expect {
        Expect::Success => (String::new(), Vec::new()),
        Expect::OpenStream => return format!("HTTP/1.1 200 OK\r\n{SSE}\r\n").into(),
        Expect::Session => (
            format!("{JSON}mcp-session-id: floor\r\n"),
            response(json!({ "protocolVersion": SESSION_VERSION })).into(),
        ),
        Expect::Text { text, frames } => {
            let result = response(json!({ "content": [{ "type": "text", "text": text }] }));
            match frames {
                0 => (JSON.into(), result.into()),
                _ => (
                    SSE.into(),
                    events((1..=*frames).map(progress).chain([result])),
                ),
            }
        }
    };
    let length = body.len();
    let head = format!("HTTP/1.1 200 OK\r\n{headers}content-length: {length}\r\n\r\n");
    [head.into(), body].concat()
}

fn progress(step: u32) -> String {
    let params = json!({ "progressToken": PROGRESS_TOKEN, "progress": step });
    json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params }).to_string()
}

fn events(messages: impl Iterator<Item = String>) -> Vec<u8> {
    let mut out = Vec::new();
    for message in messages {
        let frame = Frame::new().data(&message);
        frame.encode(&mut out).expect("the frame has no id or type");
    }
    out
}
