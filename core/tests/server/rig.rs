//! An endpoint with a clock, and clients that speak to it in HTTP events.

use std::collections::VecDeque;
use std::time::Duration;

use mcp_sansio::Instant;
use mcp_sansio::http::{Method, RequestHead};
use mcp_sansio::model::{Progress, Revision};
use mcp_sansio::server::{
    Action, Call, Config, Endpoint, ExchangeId, Limits, Principal, SendError, SessionEnd,
    SessionId, Transmit,
};
use mcp_sansio::sse::Decoder;
use serde_json::{Value, json};

pub(crate) const PRIMED: Revision = Revision::V2025_11_25;
pub(crate) const TICK: Duration = Duration::from_micros(1);

pub(crate) struct Rig {
    pub(crate) now: Instant,
    pub(crate) endpoint: Endpoint,
    /// Who makes the next requests, and what they accept.
    pub(crate) principal: Option<Principal>,
    pub(crate) accept: &'static str,
    seen: Seen,
}

/// The actions so far.
#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) calls: VecDeque<Call>,
    pub(crate) cancelled: usize,
    pub(crate) unblocked: usize,
    pub(crate) woken: Vec<ExchangeId>,
    pub(crate) ended: Vec<SessionEnd>,
    pub(crate) missed: u64,
    started: Option<SessionId>,
}

/// What an exchange had to send.
#[derive(Debug, Default)]
pub(crate) struct Heard {
    /// Absent unless the head was among it.
    pub(crate) status: Option<u16>,
    pub(crate) text: String,
    pub(crate) messages: Vec<Value>,
    pub(crate) ids: Vec<String>,
    pub(crate) has_ended: bool,
}

pub(crate) fn config(change: impl FnOnce(&mut Limits)) -> Config {
    let mut limits = Limits::default();
    change(&mut limits);
    let offers = json!({ "tools": { "listChanged": true }, "resources": { "subscribe": true } });
    let offers = serde_json::from_value(offers).unwrap();
    Config::new("rig", "1").capabilities(offers).limits(limits)
}

pub(crate) fn request(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub(crate) fn tool_call(id: u32) -> Value {
    let params = json!({ "name": "t", "_meta": { "progressToken": id } });
    request(id, "tools/call", params)
}

pub(crate) fn cancellation(id: u32) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}

impl Rig {
    pub(crate) fn new(change: impl FnOnce(&mut Limits)) -> Self {
        Self::around(Endpoint::new(config(change), [1; 32]))
    }

    pub(crate) fn around(endpoint: Endpoint) -> Self {
        Self {
            now: Instant::ZERO,
            endpoint,
            principal: None,
            accept: "*/*",
            seen: Seen::default(),
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        self.endpoint.gate().limits().clone()
    }

    pub(crate) fn seen(&mut self) -> &mut Seen {
        let seen = &mut self.seen;
        while let Some(action) = self.endpoint.poll_action() {
            match action {
                Action::Dispatch(call) => seen.calls.push_back(call),
                Action::Cancel(_) => seen.cancelled += 1,
                Action::Unblock(_) => seen.unblocked += 1,
                Action::PollTransmit(exchange) => seen.woken.push(exchange),
                Action::StartSession(id) => seen.started = Some(id),
                Action::ExpireSession(_, reason) => seen.ended.push(reason),
                Action::ReportGap(_, missed) => seen.missed += missed,
                other => panic!("unexpected {other:?}"),
            }
        }
        seen
    }

    /// Lets time pass, and runs the timers only when the endpoint says that they are due.
    pub(crate) fn wait(&mut self, span: Duration) {
        let end = self.now + span;
        while let Some(due) = self.endpoint.poll_timeout().filter(|due| *due <= end) {
            self.now = self.now.max(due);
            self.endpoint.handle_timeout(self.now);
            let next = self.endpoint.poll_timeout();
            assert!(next.is_none_or(|next| next > self.now), "a timer spins");
        }
        self.now = end;
    }

    pub(crate) fn try_initialize(&mut self, revision: Revision) -> Heard {
        let hello = request(0, "initialize", json!({ "protocolVersion": revision }));
        let exchange = self.send(Method::Post, &[], Some(hello));
        self.hear(exchange)
    }

    pub(crate) fn initialize(&mut self, revision: Revision) -> SessionId {
        assert_eq!(self.try_initialize(revision).status, Some(200));
        self.seen().started.take().unwrap()
    }

    pub(crate) fn post(&mut self, session: SessionId, body: Value) -> ExchangeId {
        let fields = [("mcp-session-id", &*session.to_string())];
        self.send(Method::Post, &fields, Some(body))
    }

    /// Posts, and gives what there is to hear at once.
    pub(crate) fn tell(&mut self, session: SessionId, body: Value) -> Heard {
        let exchange = self.post(session, body);
        self.hear(exchange)
    }

    pub(crate) fn post_stateless(&mut self, mut body: Value) -> ExchangeId {
        let meta = &mut body["params"]["_meta"];
        meta["io.modelcontextprotocol/protocolVersion"] = json!(Revision::LATEST);
        meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
        let fields = [
            ("mcp-protocol-version", Revision::LATEST.as_str()),
            ("mcp-method", body["method"].as_str().unwrap()),
            ("mcp-name", "t"),
        ];
        self.send(Method::Post, &fields, Some(body.clone()))
    }

    /// Opens a GET stream, or resumes a stream unless `last_event` is empty.
    pub(crate) fn get(&mut self, session: SessionId, last_event: &str) -> ExchangeId {
        let session = session.to_string();
        let fields = [("mcp-session-id", &*session), ("last-event-id", last_event)];
        self.send(Method::Get, &fields, None)
    }

    pub(crate) fn resume(&mut self, session: SessionId, last_event: &str) -> Heard {
        let exchange = self.get(session, last_event);
        self.hear(exchange)
    }

    pub(crate) fn delete(&mut self, session: SessionId) {
        let fields = [("mcp-session-id", &*session.to_string())];
        let exchange = self.send(Method::Delete, &fields, None);
        assert_eq!(self.hear(exchange).status, Some(200));
    }

    pub(crate) fn call(&mut self, session: SessionId, id: u32) -> (ExchangeId, Call) {
        (self.post(session, tool_call(id)), self.next_call())
    }

    pub(crate) fn next_call(&mut self) -> Call {
        self.seen().calls.pop_front().expect("a call")
    }

    pub(crate) fn progress(&mut self, call: &Call, step: u32) -> Result<(), SendError> {
        self.endpoint
            .notify(call.id(), &Progress::from(step).into())
    }

    /// Reports progress from 1 until that blocks, and says how far it came.
    pub(crate) fn flood(&mut self, call: &Call) -> u32 {
        (0..100_000)
            .find(|sent| self.progress(call, sent + 1).is_err())
            .expect("the call is blocked")
    }

    /// Ends a call with a result of about `size` bytes.
    pub(crate) fn finish(&mut self, call: &Call, size: usize) {
        let reply = call.reply(&json!({ "pad": "r".repeat(size) }));
        self.endpoint.finish(self.now, reply);
    }

    pub(crate) fn ask(&mut self, call: &Call, keys: &[&str]) {
        let question = || serde_json::from_value(json!({ "method": "roots/list" })).unwrap();
        let questions = keys.iter().map(|&key| (key.into(), question())).collect();
        let reply = call.reply_input_required(questions, b"state".into());
        self.endpoint.finish(self.now, reply);
    }

    pub(crate) fn cut(&mut self, exchange: ExchangeId) {
        self.endpoint.handle_disconnect(self.now, exchange);
    }

    pub(crate) fn hear(&mut self, exchange: ExchangeId) -> Heard {
        let mut heard = Heard::default();
        while let Some(transmit) = self.endpoint.poll_transmit(self.now, exchange) {
            match transmit {
                Transmit::SendResponse(response) => {
                    (heard.status, heard.has_ended) = (Some(response.status()), true);
                    heard.text = String::from_utf8(response.into_body()).unwrap();
                }
                Transmit::OpenStream(response) => heard.status = Some(response.status()),
                Transmit::EmitSseFrame(frames) => heard.text += str::from_utf8(&frames).unwrap(),
                Transmit::CloseStream => heard.has_ended = true,
            }
        }
        heard.messages.extend(heard.text.parse::<Value>());
        let (mut decoder, mut input) = (Decoder::new(), heard.text.as_bytes());
        while let Some(event) = decoder.decode(&mut input).unwrap() {
            heard.messages.extend(event.data.parse::<Value>());
            heard.ids.push(event.id.into());
        }
        heard
    }

    /// Lets all that is kept expire, and checks that nothing is left.
    pub(crate) fn assert_drains(mut self) {
        self.wait(Duration::from_hours(49));
        assert!(self.endpoint.is_empty(), "{:?}", self.endpoint);
    }

    fn send(&mut self, method: Method, fields: &[(&str, &str)], body: Option<Value>) -> ExchangeId {
        let mut head = RequestHead::new(method, "/mcp");
        let usual = [
            ("content-type", "application/json"),
            ("accept", self.accept),
        ];
        for (name, value) in fields.iter().chain(&usual) {
            head.append_header(name, value.as_bytes());
        }
        let mut incoming = self.endpoint.gate().admit(head, None).unwrap();
        if let Some(principal) = &self.principal {
            incoming.set_principal(principal.clone());
        }
        if let Some(body) = body {
            incoming.push(body.to_string().as_bytes()).unwrap();
        }
        let request = incoming.finish().unwrap();
        self.endpoint.handle_request(self.now, request)
    }
}

impl Heard {
    /// Each message in a word: a step's number, the end of a method's name, `result` or `error`.
    pub(crate) fn words(&self) -> Vec<String> {
        let word = |message: &Value| match message["method"].as_str() {
            Some("notifications/progress") => message["params"]["progress"].to_string(),
            Some(method) => method.rsplit('/').next().unwrap().into(),
            None if message["error"].is_object() => "error".into(),
            None => "result".into(),
        };
        self.messages.iter().map(word).collect()
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, status: u16, cause: &str) {
        let is_refused = self.status == Some(status) && self.text.contains(cause);
        assert!(is_refused, "{self:?}");
    }
}
