//! A client of one revision, talking to a router behind an endpoint.

use mcp_sansio::Instant;
use mcp_sansio::http::{Method, RequestHead};
use mcp_sansio::model::Revision;
use mcp_sansio::router::{Outcome, Router};
use mcp_sansio::server::{Action, Call, Config, Endpoint, ExchangeId, Reply, Transmit};
use serde_json::{Value, json};

const NOW: Instant = Instant::ZERO;

pub(crate) struct Peer {
    pub(crate) router: Router<Outcome>,
    /// Sent with every request, besides those that the revision requires.
    pub(crate) headers: Vec<(&'static str, &'static str)>,
    endpoint: Endpoint,
    revision: Revision,
    capabilities: Value,
    session: Option<String>,
    last_id: u64,
}

impl Peer {
    /// A client that can be asked anything but to sample with tools.
    pub(crate) fn new(router: Router<Outcome>, revision: Revision) -> Self {
        let capabilities =
            json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {}, "roots": {} });
        Self::with_capabilities(router, revision, capabilities)
    }

    pub(crate) fn with_capabilities(
        router: Router<Outcome>,
        revision: Revision,
        capabilities: Value,
    ) -> Self {
        let config = Config::new("server", "1").capabilities(router.capabilities().clone());
        let info = json!({ "name": "client", "version": "1" });
        let hello = json!({
            "protocolVersion": revision,
            "capabilities": capabilities,
            "clientInfo": info,
        });
        let endpoint = Endpoint::new(config, [1; 32]);
        let mut peer = Self {
            router,
            headers: Vec::new(),
            endpoint,
            revision,
            capabilities,
            session: None,
            last_id: 0,
        };
        if !revision.is_stateless() {
            assert_eq!(
                peer.request("initialize", hello)["result"]["protocolVersion"],
                revision.as_str()
            );
        }
        peer
    }

    /// The whole JSON-RPC response to a request.
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let exchange = self.send(method, params);
        self.receive(exchange).pop().expect("a response")
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        )
    }

    /// The call that the endpoint dispatches for a request.
    pub(crate) fn dispatched(&mut self, method: &str, params: Value) -> Call {
        self.send(method, params);
        self.next_call().expect("a call")
    }

    /// The `requestState` that a stateless call of `tool` gets from `reply`.
    pub(crate) fn seal(&mut self, tool: &str, reply: impl FnOnce(&Call) -> Reply) -> Value {
        let exchange = self.send("tools/call", json!({ "name": tool }));
        let call = self.next_call().expect("a call");
        self.endpoint.finish(NOW, reply(&call));
        self.receive(exchange)[0]["result"]["requestState"].take()
    }

    /// Calls a tool and answers its questions. In a session, an answer may be `{"error": …}`.
    pub(crate) fn converse(
        &mut self,
        tool: &str,
        mut answer: impl FnMut(&Value) -> Value,
    ) -> Value {
        let mut params = json!({ "name": tool });
        let mut exchange = self.send("tools/call", params.clone());
        loop {
            let messages = self.receive(exchange);
            assert!(!messages.is_empty(), "the call is stuck");
            for message in messages {
                if let Some(requests) = message["result"]["inputRequests"].as_object() {
                    let answers = requests.iter().map(|(key, request)| (key, answer(request)));
                    params["inputResponses"] = answers.collect();
                    params["requestState"] = message["result"]["requestState"].clone();
                    exchange = self.send("tools/call", params.clone());
                } else if message.get("method").is_some() {
                    let answer = answer(&message);
                    let (key, value) = answer
                        .get("error")
                        .map_or(("result", &answer), |error| ("error", error));
                    self.post(&json!({ "jsonrpc": "2.0", "id": message["id"], key: value }));
                } else {
                    return message;
                }
            }
        }
    }

    pub(crate) fn post(&mut self, message: &Value) -> ExchangeId {
        let mut head = RequestHead::new(Method::Post, "/mcp");
        let params = &message["params"];
        let stateless = self.revision.is_stateless();
        let required = [
            ("host", Some("localhost")),
            ("content-type", Some("application/json")),
            ("accept", Some("application/json, text/event-stream")),
            ("mcp-protocol-version", Some(self.revision.as_str())),
            ("mcp-session-id", self.session.as_deref()),
            (
                "mcp-method",
                message["method"].as_str().filter(|_| stateless),
            ),
            (
                "mcp-name",
                params["name"]
                    .as_str()
                    .or(params["uri"].as_str())
                    .filter(|_| stateless),
            ),
        ];
        let required = required
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        for (name, value) in required.chain(self.headers.iter().copied()) {
            head.append_header(name, value.as_bytes());
        }
        let mut incoming = self.endpoint.gate().admit(head, None).unwrap();
        incoming.push(message.to_string().as_bytes()).unwrap();
        self.endpoint
            .handle_request(NOW, incoming.finish().unwrap())
    }

    /// Runs every handler that is due, and gives the messages that `exchange` then has.
    pub(crate) fn receive(&mut self, exchange: ExchangeId) -> Vec<Value> {
        while let Some(call) = self.next_call() {
            let reply = match self.router.dispatch(call.clone()) {
                Ok(outcome) => self.router.reply(&call, outcome),
                Err(reply) => reply,
            };
            self.endpoint.finish(NOW, reply);
        }
        let mut messages = Vec::new();
        while let Some(transmit) = self.endpoint.poll_transmit(NOW, exchange) {
            match transmit {
                Transmit::SendResponse(response) => {
                    let session = response
                        .headers()
                        .find(|(name, _)| *name == "mcp-session-id");
                    self.session = session.map(|(_, id)| id.into()).or(self.session.take());
                    messages.extend(serde_json::from_slice(response.body()));
                    break;
                }
                Transmit::OpenStream(_) => {}
                Transmit::EmitSseFrame(frames) => {
                    let lines = str::from_utf8(&frames).unwrap().lines();
                    let data = lines.filter_map(|line| line.strip_prefix("data:"));
                    messages.extend(
                        data.filter(|data| !data.trim().is_empty())
                            .map(|data| data.parse::<Value>().unwrap()),
                    );
                }
                Transmit::CloseStream => break,
            }
        }
        messages
    }

    fn send(&mut self, method: &str, mut params: Value) -> ExchangeId {
        if self.revision.is_stateless() {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": self.revision,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            });
        }
        self.last_id += 1;
        self.post(
            &json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        )
    }

    fn next_call(&mut self) -> Option<Call> {
        std::iter::from_fn(|| self.endpoint.poll_action()).find_map(|action| match action {
            Action::Dispatch(call) => Some(call),
            _ => None,
        })
    }
}

/// The text of a tool's success.
#[track_caller]
pub(crate) fn text(response: &Value) -> &str {
    tool_text(response, Value::Null)
}

/// The text of a tool's failure.
#[track_caller]
pub(crate) fn failure(response: &Value) -> &str {
    tool_text(response, true.into())
}

/// The message of a protocol error, which must have this code.
#[track_caller]
pub(crate) fn error(response: &Value, code: i64) -> &str {
    assert_eq!(response["error"]["code"], code, "{response}");
    response["error"]["message"].as_str().unwrap()
}

#[track_caller]
fn tool_text(response: &Value, is_error: Value) -> &str {
    let text = response["result"]["content"][0]["text"].as_str();
    assert!(
        text.is_some() && response["result"]["isError"] == is_error,
        "{response}"
    );
    text.unwrap()
}
