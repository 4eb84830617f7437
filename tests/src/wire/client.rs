use std::net::SocketAddr;

use serde_json::{Value, json};

use super::{Request, Response, Socket};

/// The revision without sessions.
pub const STATELESS: &str = "2026-07-28";
/// The revisions with sessions, oldest first.
pub const SESSION_REVISIONS: [&str; 3] = ["2025-03-26", "2025-06-18", "2025-11-25"];
/// All revisions, oldest first.
pub const REVISIONS: [&str; 4] = ["2025-03-26", "2025-06-18", "2025-11-25", STATELESS];

/// Spells the requests of one revision and session, for `/mcp`. It can be asked for forms.
///
/// Every JSON-RPC request has the id 1, and every tool call asks for progress.
#[derive(Clone, Debug)]
pub struct Client {
    /// Where it connects to.
    pub address: SocketAddr,
    /// The revision that it speaks.
    pub revision: &'static str,
    /// The session id that it sends.
    pub session: Option<String>,
}

impl Client {
    /// A client that has sent nothing yet.
    pub fn new(address: SocketAddr, revision: &'static str) -> Self {
        Self {
            address,
            revision,
            session: None,
        }
    }

    /// A client that has done its revision's handshake, if there is one.
    #[track_caller]
    pub fn start(address: SocketAddr, revision: &'static str) -> Self {
        let mut client = Self::new(address, revision);
        if revision != STATELESS {
            let mut socket = client.connect();
            let response = socket.send(&client.initialize()).response();
            let agreed = &response.answer()["result"]["protocolVersion"];
            assert_eq!(agreed, revision, "{response:?}");
            client.session = response.header("mcp-session-id").map(Into::into);
            let initialized = client.notify("notifications/initialized", json!({}));
            assert_eq!(socket.send(&initialized).response().status, 202);
        }
        client
    }

    /// Opens a connection.
    pub fn connect(&self) -> Socket {
        Socket::connect(self.address)
    }

    /// Sends a request on a connection of its own, and reads the whole response.
    #[track_caller]
    pub fn fetch(&self, request: &Request) -> Response {
        self.connect().send(request).response()
    }

    /// Sends a request on a connection of its own, and reads the head of the stream that answers it.
    #[track_caller]
    pub fn open(&self, request: &Request) -> Socket {
        let mut socket = self.connect();
        let head = socket.send(request).head();
        assert!(head.status == 200 && head.is_stream(), "{head:?}");
        socket
    }

    /// An `initialize` request.
    pub fn initialize(&self) -> Request {
        let params = json!({
            "protocolVersion": self.revision,
            "capabilities": capabilities(),
            "clientInfo": info(),
        });
        self.post(&json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}))
            .without("mcp-protocol-version")
    }

    /// A `tools/call` request.
    pub fn call(&self, tool: &str, arguments: Value) -> Request {
        let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": 1}});
        self.request("tools/call", params)
    }

    /// Any request.
    pub fn request(&self, method: &str, mut params: Value) -> Request {
        if self.revision == STATELESS {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            meta["io.modelcontextprotocol/clientInfo"] = info();
            meta["io.modelcontextprotocol/clientCapabilities"] = capabilities();
        }
        self.post(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    }

    /// Any notification.
    pub fn notify(&self, method: &str, params: Value) -> Request {
        self.post(&json!({"jsonrpc": "2.0", "method": method, "params": params}))
    }

    /// A POST of any message, with the headers that the revision mirrors from it.
    pub fn post(&self, message: &Value) -> Request {
        let mut request = self
            .bare("POST")
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json")
            .body(message.to_string());
        let params = &message["params"];
        let mirrored = [
            ("mcp-method", &message["method"]),
            ("mcp-name", &params["uri"]),
            ("mcp-name", &params["name"]),
        ];
        for (name, value) in mirrored {
            if let (STATELESS, Value::String(value)) = (self.revision, value) {
                request = request.header(name, value);
            }
        }
        request
    }

    /// A request for a stream of changes: a GET, or a `subscriptions/listen` for the list of tools.
    pub fn listen(&self) -> Request {
        match self.revision {
            STATELESS => self.request(
                "subscriptions/listen",
                json!({"notifications": {"toolsListChanged": true}}),
            ),
            _ => self.get(),
        }
    }

    /// A GET that resumes a stream after the event `id`.
    pub fn resume(&self, id: &str) -> Request {
        self.get().header("last-event-id", id)
    }

    /// A GET.
    pub fn get(&self) -> Request {
        self.bare("GET").header("accept", "text/event-stream")
    }

    /// A DELETE.
    pub fn delete(&self) -> Request {
        self.bare("DELETE")
    }

    fn bare(&self, method: &str) -> Request {
        let mut request = Request::new(method, "/mcp");
        // The oldest revision has no such header.
        if self.revision != REVISIONS[0] {
            request = request.header("mcp-protocol-version", self.revision);
        }
        match &self.session {
            Some(session) => request.header("mcp-session-id", session),
            None => request,
        }
    }
}

fn info() -> Value {
    json!({"name": "wire", "version": "1"})
}

fn capabilities() -> Value {
    json!({"elicitation": {}})
}
