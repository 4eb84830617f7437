//! Connections, an endpoint and a router under a script. Nothing panics, all output is well-formed
//! HTTP, SSE and JSON-RPC, and every table and budget is empty in the end.
//!
//! Each step of the script starts with `~`, a letter for what to do, and a digit for the connection
//! or an amount. In the rest of it, `$S`, `$E`, `$Q` and `$R` stand for the last session id, event
//! id, question id and `requestState` that the server gave out, which no fuzzer could guess.
#![no_main]

mod reader;
mod router;

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Duration;

use mcp_sansio::Instant;
use mcp_sansio::model::{Change, LogLevel, LogMessage, Progress};
use mcp_sansio::router::{Outcome, Router};
use mcp_sansio::server::{Action, Call, Config, Connection, Endpoint, Limits, SessionId};

use crate::reader::{Reader, Secrets};

static ROUTER: LazyLock<Router<Outcome>> = LazyLock::new(router::build);

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let mut server = Server::new();
    for step in script.split(|&byte| byte == b'~') {
        if let [verb, number, text @ ..] = step {
            server.step(*verb, usize::from(number % 8), text);
        }
    }
    server.wind_down();
});

struct Server {
    now: Instant,
    endpoint: Endpoint,
    links: [Option<(Connection, Reader)>; 8],
    calls: VecDeque<Call>,
    session: Option<SessionId>,
    secrets: Secrets,
}

impl Server {
    fn new() -> Self {
        let mut limits = Limits::small_device();
        (limits.max_connections, limits.max_sessions) = (6, 2);
        (limits.stream_window, limits.max_unsent_bytes) = (400, 4096);
        let mut config = Config::new("fuzz", "1").limits(limits);
        config = config.capabilities(ROUTER.capabilities().clone());
        Self {
            now: Instant::ZERO,
            endpoint: Endpoint::new(config, [0; 32]),
            links: Default::default(),
            calls: VecDeque::new(),
            session: None,
            secrets: Secrets::default(),
        }
    }

    fn step(&mut self, verb: u8, number: usize, text: &[u8]) {
        match verb {
            b'w' => self.write(number, &self.secrets.fill_in(text)),
            b'p' => self.post(number, &self.secrets.fill_in(text)),
            b'r' => self.read(number, usize::MAX),
            b'h' => self.read(number, text.len()),
            b'x' => self.close(number),
            b'e' => {
                let links = self.links[number].iter_mut();
                links.for_each(|(connection, _)| connection.handle_eof(self.now));
            }
            b't' => self.wait(Duration::from_millis(300 << (2 * number))),
            b'c' => {
                let resource = Change::Resource("r://a".into());
                let changes = [Change::Tools, Change::Prompts, Change::Resources, resource];
                self.endpoint.publish(&changes[number % 4]);
            }
            b'n' | b'l' | b'f' => self.run_handler(verb, number, &String::from_utf8_lossy(text)),
            b's' => self.endpoint.shut_down(self.now),
            _ => {}
        }
        while let Some(action) = self.endpoint.poll_action() {
            match action {
                Action::Dispatch(call) => self.calls.push_back(call),
                Action::StartSession(session) => self.session = Some(session),
                _ => {}
            }
        }
    }

    /// `text` is header fields, if any, and a body. This adds the rest of a POST.
    fn post(&mut self, link: usize, text: &[u8]) {
        let start = text.iter().position(|byte| b"{[".contains(byte));
        let (fields, body) = text.split_at(start.unwrap_or(0));
        let head = format!(
            "POST /mcp HTTP/1.1\nhost: localhost\ncontent-type: application/json\ncontent-length: {}\n",
            body.len()
        );
        self.write(link, &[head.as_bytes(), fields, b"\n", body].concat());
    }

    fn write(&mut self, link: usize, bytes: &[u8]) {
        let (connection, reader) = self.links[link].get_or_insert_with(|| {
            let connection = Connection::new(self.endpoint.gate(), self.now, None);
            (connection, Reader::new())
        });
        if connection.wants_input() {
            reader.note_request(bytes);
            connection.handle_input(self.now, &mut self.endpoint, bytes);
        }
    }

    fn read(&mut self, link: usize, most: usize) {
        let Some((connection, reader)) = &mut self.links[link] else {
            return;
        };
        let output = connection.poll_output(self.now, &mut self.endpoint);
        let len = output.len().min(most);
        reader.check(&output[..len], &mut self.secrets);
        connection.handle_written(self.now, len);
        if connection.is_closed() {
            self.close(link);
        }
    }

    fn close(&mut self, link: usize) {
        if let Some((mut connection, _)) = self.links[link].take() {
            connection.close(self.now, &mut self.endpoint);
        }
    }

    fn wait(&mut self, span: Duration) {
        self.now = self.now + span;
        self.endpoint.handle_timeout(self.now);
        let next = self.endpoint.poll_timeout();
        assert!(next.is_none_or(|next| next > self.now), "a timer spins");
    }

    /// Cancelled calls stay in the queue, so that stale ids are tried too.
    fn run_handler(&mut self, verb: u8, number: usize, text: &str) {
        let log = LogMessage::new(LogLevel::Error, text).into();
        match (verb, self.calls.front(), self.session) {
            (b'l', _, Some(session)) => drop(self.endpoint.notify_session(session, &log)),
            (b'n', Some(call), _) if number == 0 => self.endpoint.release_connection(call.id()),
            (b'n', Some(call), _) => {
                let _ = self.endpoint.notify(call.id(), &log);
                for step in 1..number {
                    let progress = Progress::from(step).message(text).into();
                    let _ = self.endpoint.notify(call.id(), &progress);
                }
            }
            (b'f', Some(call), _) => {
                let reply = match ROUTER.dispatch(call.clone()) {
                    Ok(outcome) => ROUTER.reply(call, outcome),
                    Err(reply) => reply,
                };
                self.endpoint.finish(self.now, reply);
                self.calls.pop_front();
            }
            _ => {}
        }
    }

    fn wind_down(mut self) {
        (0..self.links.len()).for_each(|link| self.close(link));
        self.step(b' ', 0, b"");
        while !self.calls.is_empty() {
            self.step(b'f', 0, b"");
        }
        (0..3).for_each(|_| self.wait(Duration::from_hours(2)));
        while self.endpoint.poll_action().is_some() {}
        let stats = self.endpoint.stats();
        let held = stats.connections + stats.buffered_bytes + stats.stalled_bytes;
        assert!(self.endpoint.is_empty() && held == 0, "{stats:?}");
    }
}
