//! The requests that workloads are made of, and what their answers must hold.

use std::io::Write;

use serde_json::{Value, json};

pub(crate) const SESSION_VERSION: &str = "2025-11-25";
const STATELESS_VERSION: &str = "2026-07-28";

/// How every request with an id, and every canned answer, starts.
pub(crate) const BEFORE_ID: &str = r#"{"jsonrpc":"2.0","id":"#;
/// Ids count up from here, so that they all have the same width.
pub(crate) const FIRST_ID: u64 = 1_000_000_000;
pub(crate) const ID_WIDTH: usize = 10;
pub(crate) const PROGRESS_TOKEN: u64 = 1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Era {
    Stateless,
    Session,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) expect: Expect,
    /// Whether each request has a trace id of its own in its head.
    pub(crate) is_traced: bool,
    /// The request line, and the headers that never change.
    head: String,
    in_session: bool,
    /// All of the body, or what follows its id.
    body: String,
}

#[derive(Clone)]
pub(crate) enum Expect {
    /// A session id and the revision that was asked for.
    Session,
    /// Any 2xx.
    Success,
    /// The head of an event stream.
    OpenStream,
    /// Progress from 1 to `frames`, then a result with this text.
    Text { text: String, frames: u32 },
}

impl Step {
    pub(crate) fn initialize() -> Self {
        let params = json!({
            "protocolVersion": SESSION_VERSION,
            "capabilities": {},
            "clientInfo": client_info(),
        });
        Self {
            expect: Expect::Session,
            head: head("POST", None),
            in_session: false,
            is_traced: false,
            body: format!(r#","method":"initialize","params":{params}}}"#),
        }
    }

    pub(crate) fn initialized() -> Self {
        let body = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
        Self::in_session("POST", body.into(), Expect::Success)
    }

    pub(crate) fn listen() -> Self {
        Self::in_session("GET", String::new(), Expect::OpenStream)
    }

    pub(crate) fn delete() -> Self {
        Self::in_session("DELETE", String::new(), Expect::Success)
    }

    pub(crate) fn call(era: Era, tool: &str, arguments: Value, text: &str, frames: u32) -> Self {
        let mut params = json!({ "name": tool, "arguments": arguments });
        let mut head = head("POST", Some(era));
        if era == Era::Stateless {
            head += &format!("mcp-method: tools/call\r\nmcp-name: {tool}\r\n");
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS_VERSION,
                "io.modelcontextprotocol/clientInfo": client_info(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        if frames > 0 {
            params["_meta"]["progressToken"] = PROGRESS_TOKEN.into();
        }
        let text = text.into();
        Self {
            expect: Expect::Text { text, frames },
            head,
            in_session: era == Era::Session,
            is_traced: false,
            body: format!(r#","method":"tools/call","params":{params}}}"#),
        }
    }

    pub(crate) fn has_id(&self) -> bool {
        matches!(self.expect, Expect::Session | Expect::Text { .. })
    }

    pub(crate) fn body_len(&self) -> usize {
        self.body.len() + usize::from(self.has_id()) * (BEFORE_ID.len() + ID_WIDTH)
    }

    /// Appends the request. Its length, if it has a body, is the last header.
    pub(crate) fn write(&self, out: &mut Vec<u8>, session: &str, id: u64) -> std::io::Result<()> {
        out.write_all(self.head.as_bytes())?;
        if self.in_session {
            write!(out, "mcp-session-id: {session}\r\n")?;
        }
        if self.is_traced {
            write!(out, "traceparent: 00-{id:032x}-{id:016x}-01\r\n")?;
        }
        if !self.body.is_empty() {
            write!(out, "content-length: {}\r\n", self.body_len())?;
        }
        out.write_all(b"\r\n")?;
        if self.has_id() {
            write!(out, "{BEFORE_ID}{id}")?;
        }
        out.write_all(self.body.as_bytes())
    }

    fn in_session(method: &str, body: String, expect: Expect) -> Self {
        Self {
            expect,
            head: head(method, Some(Era::Session)),
            in_session: true,
            is_traced: false,
            body,
        }
    }
}

fn head(method: &str, era: Option<Era>) -> String {
    let mut head = format!("{method} /mcp HTTP/1.1\r\nhost: 127.0.0.1\r\n");
    head += "accept: application/json, text/event-stream\r\n";
    if method == "POST" {
        head += "content-type: application/json\r\n";
    }
    let version = match era {
        Some(Era::Stateless) => STATELESS_VERSION,
        Some(Era::Session) => SESSION_VERSION,
        None => return head,
    };
    head + "mcp-protocol-version: " + version + "\r\n"
}

fn client_info() -> Value {
    json!({ "name": "compare", "version": "1" })
}
