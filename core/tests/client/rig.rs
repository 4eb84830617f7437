//! A client whose sockets and clock the test plays.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use mcp_sansio::Instant;
use mcp_sansio::client::{
    Action, CallId, Config, ConnectionId, Endpoint, Error, Io, Notification, Pool, Request,
};
use mcp_sansio::http::{Method, RequestHead};
use mcp_sansio::http1::HeadReader;
use serde_json::{Value, json};

pub(crate) struct Rig {
    pub(crate) endpoint: Endpoint,
    pub(crate) pool: Pool,
    pub(crate) now: Instant,
    pub(crate) open: BTreeSet<ConnectionId>,
    pub(crate) connects: usize,
    pub(crate) refuses_connections: bool,
    requests: VecDeque<Sent>,
    actions: Vec<Action>,
}

/// A request as the server sees it.
#[derive(Debug)]
pub(crate) struct Sent {
    pub(crate) connection: ConnectionId,
    pub(crate) head: RequestHead,
    pub(crate) body: Value,
}

impl Sent {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head
            .header(name)
            .map(|value| str::from_utf8(value).unwrap())
    }

    pub(crate) fn result(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.body["id"], "result": result })
    }

    pub(crate) fn error(&self, code: i64, data: Value) -> String {
        let error = json!({ "code": code, "message": "no", "data": data });
        json!({ "jsonrpc": "2.0", "id": self.body["id"], "error": error }).to_string()
    }
}

pub(crate) const JSON: &str = "content-type: application/json\r\n";

pub(crate) fn config() -> Config {
    Config::new("http://mcp.test/mcp".parse().unwrap())
}

pub(crate) fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params })
}

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

impl Rig {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            pool: Pool::new(&config),
            endpoint: Endpoint::new(config).unwrap(),
            now: Instant::ZERO,
            open: BTreeSet::new(),
            connects: 0,
            refuses_connections: false,
            requests: VecDeque::new(),
            actions: Vec::new(),
        }
    }

    /// Connected to a stateless server.
    pub(crate) fn stateless(config: Config) -> Self {
        let mut rig = Self::new(config);
        let connect = rig.endpoint.connect(rig.now);
        rig.discover();
        rig.outcome(connect).unwrap();
        rig
    }

    /// In the session `s1`, with the GET that it sent still unanswered.
    pub(crate) fn opening(config: Config) -> (Self, Sent) {
        let mut rig = Self::new(config);
        rig.endpoint.connect(rig.now);
        let probe = rig.expect("server/discover");
        rig.respond(&probe, 400, "", "");
        rig.initialize("s1");
        let get = rig.expect("GET");
        (rig, get)
    }

    /// In the session `s1` of a server that has no GET stream.
    pub(crate) fn session(config: Config) -> Self {
        let (mut rig, get) = Self::opening(config);
        rig.respond(&get, 405, "", "");
        rig.actions();
        rig
    }

    pub(crate) fn both_eras(config: &Config) -> [Self; 2] {
        [
            Self::stateless(config.clone()),
            Self::session(config.clone()),
        ]
    }

    pub(crate) fn discover(&mut self) {
        let probe = self.expect("server/discover");
        self.reply(
            &probe,
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} }),
        );
    }

    pub(crate) fn initialize(&mut self, session: &str) {
        let hello = self.expect("initialize");
        assert_eq!(hello.header("mcp-session-id"), None);
        let result = hello.result(json!({
            "protocolVersion": hello.body["params"]["protocolVersion"],
            "capabilities": { "tools": {}, "logging": {}, "resources": { "subscribe": true } },
            "serverInfo": { "name": "scripted", "version": "1" },
        }));
        let fields = format!("{JSON}mcp-session-id: {session}\r\n");
        self.respond(&hello, 200, &fields, &result.to_string());
        let notice = self.expect("notifications/initialized");
        assert_eq!(notice.header("mcp-session-id"), Some(session));
        self.respond(&notice, 202, "", "");
    }

    pub(crate) fn start(&mut self, request: Request) -> CallId {
        self.endpoint.call(self.now, request)
    }

    /// Calls a tool, and takes the request off the wire.
    pub(crate) fn call(&mut self) -> (CallId, Sent) {
        let call = self.start(Request::call_tool("work", ()).unwrap().with_progress());
        (call, self.expect("tools/call"))
    }

    /// The next request, which must have this JSON-RPC method, or be a `GET`, `DELETE` or `answer`.
    #[track_caller]
    pub(crate) fn expect(&mut self, what: &str) -> Sent {
        self.pump();
        let Some(sent) = self.requests.pop_front() else {
            panic!("no {what} was sent; actions: {:?}", self.actions);
        };
        let found = match sent.head.method() {
            Method::Get => "GET",
            Method::Delete => "DELETE",
            _ => sent.body["method"].as_str().unwrap_or("answer"),
        };
        assert_eq!(found, what);
        sent
    }

    /// Takes all requests so far.
    pub(crate) fn requests(&mut self) -> VecDeque<Sent> {
        self.pump();
        std::mem::take(&mut self.requests)
    }

    #[track_caller]
    pub(crate) fn expect_silence(&mut self) {
        self.pump();
        assert!(self.requests.is_empty(), "{:?}", self.requests);
    }

    pub(crate) fn is_open(&mut self, sent: &Sent) -> bool {
        self.pump();
        self.open.contains(&sent.connection)
    }

    pub(crate) fn feed(&mut self, to: &Sent, bytes: impl AsRef<[u8]>) {
        self.pool
            .handle_input(self.now, &mut self.endpoint, to.connection, bytes.as_ref());
    }

    pub(crate) fn respond(&mut self, to: &Sent, status: u16, fields: &str, body: &str) {
        let length = body.len();
        self.feed(
            to,
            format!("HTTP/1.1 {status} X\r\n{fields}content-length: {length}\r\n\r\n{body}"),
        );
    }

    pub(crate) fn reply(&mut self, to: &Sent, result: Value) {
        self.respond(to, 200, JSON, &to.result(result).to_string());
    }

    /// Starts an event stream that ends with its connection.
    pub(crate) fn stream(&mut self, to: &Sent, start: &str) {
        self.feed(
            to,
            format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{start}"),
        );
    }

    pub(crate) fn event(&mut self, to: &Sent, message: Value) {
        self.feed(to, format!("data: {message}\n\n"));
    }

    pub(crate) fn hang_up(&mut self, on: &Sent) {
        self.pool
            .handle_close(self.now, &mut self.endpoint, on.connection, None);
    }

    /// Lets time pass, from deadline to deadline.
    pub(crate) fn wait(&mut self, span: Duration) {
        let end = self.now + span;
        self.pump();
        while let Some(due) = self
            .pool
            .poll_timeout(&self.endpoint)
            .filter(|due| *due <= end)
        {
            self.now = self.now.max(due);
            self.pool.handle_timeout(self.now, &mut self.endpoint);
            self.pump();
        }
        self.now = end;
    }

    /// Lets time pass until a request is sent, and says how much that was.
    pub(crate) fn wait_for_request(&mut self) -> Duration {
        let start = self.now;
        self.pump();
        while self.requests.is_empty() {
            let due = self
                .pool
                .poll_timeout(&self.endpoint)
                .expect("nothing is due");
            self.wait(due.since(self.now));
        }
        self.now.since(start)
    }

    pub(crate) fn actions(&mut self) -> Vec<Action> {
        self.pump();
        std::mem::take(&mut self.actions)
    }

    /// Takes the notifications so far that are for `wanted`.
    pub(crate) fn heard(&mut self, wanted: Option<CallId>) -> Vec<Notification> {
        self.pump();
        let is_for =
            |action: &mut Action| matches!(action, Action::Notify { call, .. } if *call == wanted);
        let unwrap = |action| match action {
            Action::Notify { notification, .. } => notification,
            _ => unreachable!(),
        };
        self.actions.extract_if(.., is_for).map(unwrap).collect()
    }

    #[track_caller]
    pub(crate) fn outcome(&mut self, wanted: CallId) -> Result<Value, Error> {
        self.pump();
        let is_end =
            |action: &Action| matches!(action, Action::Finish { call, .. } if *call == wanted);
        match self
            .actions
            .iter()
            .position(is_end)
            .map(|at| self.actions.remove(at))
        {
            Some(Action::Finish { outcome, .. }) => outcome?.decode(),
            _ => panic!("the call has not finished; actions: {:?}", self.actions),
        }
    }

    /// The call must have failed with these words, and this verdict on whether it may have run.
    #[track_caller]
    pub(crate) fn expect_error(&mut self, call: CallId, words: &str, may_have_run: bool) -> Error {
        let error = self.outcome(call).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(error.may_have_run(), may_have_run, "{error}");
        error
    }

    fn pump(&mut self) {
        while let Some(io) = self.pool.poll_io(self.now, &mut self.endpoint) {
            match io {
                Io::Connect(id) if self.refuses_connections => {
                    self.pool
                        .handle_close(self.now, &mut self.endpoint, id, Some("refused"));
                }
                Io::Connect(id) => {
                    self.connects += 1;
                    self.open.insert(id);
                    self.read_request(id);
                }
                Io::Write(id) => self.read_request(id),
                Io::Close(id) => drop(self.open.remove(&id)),
            }
        }
        self.actions
            .extend(std::iter::from_fn(|| self.endpoint.poll_action()));
    }

    fn read_request(&mut self, connection: ConnectionId) {
        let mut bytes = Vec::new();
        self.pool.take_output(connection, &mut bytes);
        let mut rest = &bytes[..];
        let Some((head, _)) = HeadReader::new(1 << 16).read_request(&mut rest).unwrap() else {
            return;
        };
        let body = match head.method() {
            Method::Post => serde_json::from_slice(rest).unwrap(),
            _ => Value::Null,
        };
        self.requests.push_back(Sent {
            connection,
            head,
            body,
        });
    }
}
