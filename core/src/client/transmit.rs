//! Writes a call's next HTTP request. That happens as late as it can, so that the request has the
//! session and the token of the moment.

use alloc::vec::Vec;

use super::call::{Call, Purpose, State};
use super::request::{Kind, close, write_member, write_raw_member};
use super::response::Exchange;
use super::{CallId, Endpoint, ExchangeId, HttpRequest};
use crate::http::Method;
use crate::model::{Adapt, Revision, encode_header_value};
use crate::{Instant, jsonrpc};

/// A buffer that has grown past this is not kept for the next request.
pub(super) const KEPT_CAPACITY: usize = 256 << 10;

impl Endpoint {
    /// The next request to send. Poll only when there is a way to send one: until then it waits.
    ///
    /// Each must be followed by its [response](Self::handle_response) or a
    /// [failure](Self::handle_failure), unless it is [aborted](Self::poll_abort). The host must not
    /// follow redirects or repeat requests by itself. All go to the origin of the configured URL.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<(ExchangeId, &HttpRequest)> {
        if self.outgoing.body.capacity() > KEPT_CAPACITY {
            self.outgoing.body = Vec::new();
        }
        let id = self.dequeue()?;
        let exchange = self
            .exchanges
            .insert(Exchange::new(now, id, self.credentials.epoch));
        let stateless = self.is_stateless();
        let call = &mut self.calls[id];
        call.state = State::Sent(exchange);
        self.schedule.in_flight[call.lane() as usize] += 1;

        let method = match call.purpose {
            Purpose::Delete(..) => Method::Delete,
            Purpose::Stream => Method::Get,
            _ if call.events.is_some() => Method::Get,
            _ => Method::Post,
        };
        (call.epoch, call.in_session) = (self.epoch, !stateless);
        if method == Method::Post {
            self.last_rpc_id += 1;
            (call.rpc_id, call.live, call.heard) = (self.last_rpc_id, true, now);
        }
        match call.purpose {
            Purpose::Stream => self.on_stream_sent(now),
            Purpose::Listen(_) => self.arm(id),
            _ => {}
        }

        let call = &self.calls[id];
        let request = &mut self.outgoing;
        let url = call.url.as_deref().or(self.moved_to.as_ref());
        let url = url.unwrap_or(&self.config.url);
        if request.url != *url {
            request.url.clone_from(url);
        }
        request.method = method;
        request.headers.clear();
        request.body.clear();
        self.write_common_headers(id);

        let (call, request) = (&self.calls[id], &mut self.outgoing);
        match (method, &call.purpose) {
            (Method::Post, Purpose::Reply(_)) => {
                request.body.extend_from_slice(&call.request.members)
            }
            (Method::Post, _) if stateless => {
                let method = match call.request.kind {
                    Kind::Ping => "server/discover",
                    _ => &call.request.method,
                };
                write_message(&mut request.body, call, method, &self.meta);
                request.headers.append("mcp-method", method.as_bytes());
                self.write_mirrored_headers(id);
            }
            (Method::Post, _) => write_message(&mut request.body, call, &call.request.method, &[]),
            _ => {}
        }
        Some((exchange, &self.outgoing))
    }

    /// Encodes what every stateless request says about the client.
    pub(super) fn write_meta(&mut self) {
        let revision = self.session.revision.unwrap_or(Revision::LATEST);
        let (config, meta) = (&self.config, &mut self.meta);
        let mut capabilities = config.capabilities.clone();
        capabilities.adapt(revision);
        meta.clear();
        write_member(meta, "io.modelcontextprotocol/protocolVersion", &revision);
        write_member(meta, "io.modelcontextprotocol/clientInfo", &config.info);
        write_member(
            meta,
            "io.modelcontextprotocol/clientCapabilities",
            &capabilities,
        );
        if let Some(level) = config.log_level {
            write_member(meta, "io.modelcontextprotocol/logLevel", &level);
        }
    }

    fn write_common_headers(&mut self, id: CallId) {
        let (call, headers) = (&self.calls[id], &mut self.outgoing.headers);
        if self.outgoing.method == Method::Get {
            headers.append("accept", b"text/event-stream");
        } else {
            headers.append("accept", b"application/json, text/event-stream");
        }
        if self.outgoing.method == Method::Post {
            headers.append("content-type", b"application/json");
        }
        let (session, revision) = match &call.purpose {
            Purpose::Delete(session, revision) => (Some(session), *revision),
            _ => (self.session.id.as_ref(), self.session.revision),
        };
        if let Some(session) = session {
            headers.append("mcp-session-id", session);
        }
        if let Some(revision) = revision {
            headers.append("mcp-protocol-version", revision.as_str().as_bytes());
        }
        if let Some(event) = call.last_event_id() {
            headers.append("last-event-id", event.as_bytes());
        }
        let token = self.credentials.header.as_ref();
        if let Some(token) = token {
            headers.append("authorization", token.as_bytes());
        }
        for (name, value) in self.config.headers.iter() {
            if token.is_none() || !name.eq_ignore_ascii_case("authorization") {
                headers.append(name, value);
            }
        }
    }

    fn write_mirrored_headers(&mut self, id: CallId) {
        let (request, headers) = (&self.calls[id].request, &mut self.outgoing.headers);
        let Some(name) = &request.name else {
            return;
        };
        headers.append("mcp-name", encode_header_value(name).as_bytes());
        if let Some(params) = self
            .mirrored
            .get(name)
            .filter(|_| request.method == "tools/call")
        {
            let arguments = &request.members[request.arguments.clone()];
            for (header, value) in params.values(str::from_utf8(arguments).unwrap_or_default()) {
                if let Some(value) = value {
                    headers.append(header, value.encode().as_bytes());
                }
            }
        }
    }
}

/// A call's id is its progress token too.
fn write_message(out: &mut Vec<u8>, call: &Call, method: &str, common_meta: &[u8]) {
    let request = &call.request;
    let mut digits = itoa::Buffer::new();
    let id = call.expects_response().then(|| digits.format(call.rpc_id));
    let token = id.filter(|_| request.progress);
    jsonrpc::write::request(out, id, method, |out| {
        out.reserve(request.members.len() + common_meta.len() + 64);
        out.push(b'{');
        out.extend_from_slice(&request.members);
        out.extend_from_slice(&call.round_members);
        if token.is_some() || !common_meta.is_empty() || !request.meta.is_empty() {
            out.extend_from_slice(br#""_meta":{"#);
            out.extend_from_slice(common_meta);
            out.extend_from_slice(&request.meta);
            if let Some(token) = token {
                write_raw_member(out, "progressToken", token);
            }
            close(out, b'}');
        }
        close(out, b'}');
    });
}
