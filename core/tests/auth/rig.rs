//! A host that takes a token for its user's name, followed by any scopes: `alice+read+write`.

use std::sync::Arc;
use std::time::Duration;

use mcp_sansio::Instant;
use mcp_sansio::server::{
    Action, Call, Config, Connection, Endpoint, Principal, ProtectedResource, TokenError, Verdict,
};
use serde_json::{Value, json};

pub(crate) const METADATA_URL: &str =
    "https://mcp.example.com/.well-known/oauth-protected-resource/v1/mcp";
pub(crate) const TOKEN_LIFE: Duration = Duration::from_secs(100);

pub(crate) struct Host {
    pub(crate) endpoint: Endpoint,
    pub(crate) now: Instant,
    /// All that were dispatched. Each is answered with its subject, unless its tool is `wait`.
    pub(crate) calls: Vec<Call>,
    pub(crate) cancelled: usize,
}

#[derive(Clone)]
pub(crate) struct Request {
    line: String,
    fields: Vec<(String, String)>,
    pub(crate) body: String,
}

/// What a connection wrote.
#[derive(Debug)]
pub(crate) struct Output(pub(crate) String);

pub(crate) fn config() -> Config {
    Config::new("guarded", "1.0.0")
}

pub(crate) fn protected() -> Config {
    let issuers = ["https://login.example.com"];
    let resource = ProtectedResource::new("https://mcp.example.com/v1/mcp", issuers);
    config().protected_resource(resource.unwrap())
}

impl Host {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            endpoint: Endpoint::new(config, [1; 32]),
            now: Instant::ZERO + Duration::from_secs(1000),
            calls: Vec::new(),
            cancelled: 0,
        }
    }

    pub(crate) fn connect(&self) -> Connection {
        Connection::new(self.endpoint.gate(), self.now, None)
    }

    pub(crate) fn judge(&self, token: &str) -> Verdict {
        let (user, scopes) = token.split_once('+').unwrap_or((token, ""));
        let mut principal = Principal::new(user).with_scopes(&scopes.replace('+', " "));
        principal.expires_at = Some(match user {
            "forged" => return Err(TokenError::invalid("nobody issued it")),
            "unlucky" => return Err(TokenError::unavailable("the issuer is down")),
            "expired" => self.now,
            _ => self.now + TOKEN_LIFE,
        });
        Ok(Arc::new(principal))
    }

    /// Gives the connection `input` and no verdict, and takes all that it then has to say.
    pub(crate) fn pump(&mut self, connection: &mut Connection, input: &str) -> Output {
        connection.handle_input(self.now, &mut self.endpoint, input.as_bytes());
        let mut written = Vec::new();
        loop {
            let output = connection.poll_output(self.now, &mut self.endpoint);
            let len = output.len();
            written.extend_from_slice(output);
            connection.handle_written(self.now, len);
            match self.endpoint.poll_action() {
                Some(Action::Dispatch(call)) => self.run(call),
                Some(Action::Cancel(_)) => self.cancelled += 1,
                None if len == 0 => return Output(String::from_utf8(written).unwrap()),
                _ => {}
            }
        }
    }

    /// Sends a request on a new connection, and judges its token.
    pub(crate) fn open(&mut self, request: &Request) -> (Connection, Output) {
        let mut connection = self.connect();
        let mut output = self.pump(&mut connection, &(request.head() + &request.body));
        if let Some(verdict) = connection.poll_token().map(|token| self.judge(token)) {
            assert_eq!(output.0, "", "it answered before the verdict");
            connection.handle_verdict(self.now, verdict);
            output = self.pump(&mut connection, "");
        }
        (connection, output)
    }

    pub(crate) fn fetch(&mut self, request: &Request) -> Output {
        let (mut connection, output) = self.open(request);
        connection.close(self.now, &mut self.endpoint);
        output
    }

    pub(crate) fn start_session(&mut self, token: &str, revision: &str) -> String {
        let info = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": info});
        let output = self.fetch(&Request::post(&message("initialize", params)).token(token));
        output.header("mcp-session-id").unwrap().into()
    }

    pub(crate) fn wait(&mut self, span: Duration) {
        self.now = self.now + span;
        self.endpoint.handle_timeout(self.now);
    }

    fn run(&mut self, call: Call) {
        let subject = call.principal().map(|principal| &principal.subject);
        match (call.name(), call.saved_state()) {
            (Some("wait"), _) => {}
            (Some("ask"), None) => {
                let reply = call.reply_input_required([].into(), b"secret".to_vec());
                self.endpoint.finish(self.now, reply);
            }
            _ => (self.endpoint).finish(self.now, call.reply(&json!({"subject": subject}))),
        }
        self.calls.push(call);
    }
}

pub(crate) fn message(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

impl Request {
    pub(crate) fn new(method: &str, target: &str) -> Self {
        Self {
            line: format!("{method} {target} HTTP/1.1\r\n"),
            fields: vec![("host".into(), "localhost".into())],
            body: String::new(),
        }
    }

    pub(crate) fn post(body: &impl ToString) -> Self {
        let body = body.to_string();
        let request = Self::new("POST", "/mcp").with("content-type", "application/json");
        let request = request.with("content-length", &body.len().to_string());
        Self { body, ..request }
    }

    /// A request of 2026-07-28.
    pub(crate) fn stateless(method: &str, mut params: Value) -> Self {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let request = Self::post(&message(method, params.clone()))
            .with("mcp-protocol-version", "2026-07-28")
            .with("mcp-method", method);
        match params["name"].as_str() {
            Some(name) => request.with("mcp-name", name),
            None => request,
        }
    }

    pub(crate) fn call(tool: &str) -> Self {
        Self::stateless("tools/call", json!({"name": tool}))
    }

    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        self.fields.retain(|(other, _)| other != name);
        self.fields.push((name.into(), value.into()));
        self
    }

    pub(crate) fn token(self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub(crate) fn session(self, id: &str) -> Self {
        self.with("mcp-session-id", id)
    }

    pub(crate) fn head(&self) -> String {
        let fields = self.fields.iter();
        let fields = fields.map(|(name, value)| format!("{name}: {value}\r\n"));
        self.line.clone() + &fields.collect::<String>() + "\r\n"
    }
}

impl Output {
    #[track_caller]
    pub(crate) fn status(&self) -> u16 {
        self.0["HTTP/1.1 ".len()..][..3].parse().unwrap()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let mut head = self.0.lines().take_while(|line| !line.is_empty());
        head.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub(crate) fn challenge(&self) -> (u16, &str) {
        (self.status(), self.header("www-authenticate").unwrap())
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(self.0.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    /// The subject that the handler saw.
    #[track_caller]
    pub(crate) fn subject(&self) -> Value {
        assert_eq!(self.status(), 200, "{self:?}");
        self.json()["result"]["subject"].take()
    }
}
