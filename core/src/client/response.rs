//! Reads HTTP responses into messages, refusals and broken streams.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::call::Purpose;
use super::refusal::Refusal;
use super::{CallId, Endpoint, ErrorKind, ExchangeId, ResponseEvent};
use crate::http::{ResponseHead, media_type};
use crate::{Instant, http1, sse};

/// How much of an HTTP error's body is read.
const MAX_REFUSAL_BYTES: usize = 64 << 10;

/// Why an exchange has no complete response.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// Nothing of the request left the client.
    Unsent(String),
    /// The connection broke after the request may have left.
    Broken(String),
    /// The response is not acceptable HTTP.
    Malformed(http1::Error),
}

pub(super) struct Exchange {
    /// `None` once only its end is awaited.
    pub(super) call: Option<CallId>,
    sent: Instant,
    token_epoch: u32,
    reading: Reading,
}

enum Reading {
    Head,
    Json { body: Vec<u8>, is_labelled: bool },
    Events,
    Refusal(ResponseHead, Vec<u8>),
}

impl Exchange {
    pub(super) fn new(sent: Instant, call: CallId, token_epoch: u32) -> Self {
        Self {
            call: Some(call),
            sent,
            token_epoch,
            reading: Reading::Head,
        }
    }
}

impl Endpoint {
    /// Takes the next part of a response: its head, any number of pieces of its body, its end.
    pub fn handle_response(
        &mut self,
        now: Instant,
        exchange: ExchangeId,
        event: ResponseEvent<'_>,
    ) {
        let call = self.exchanges.get(exchange).and_then(|open| open.call);
        match (event, call) {
            (ResponseEvent::End, _) => self.end_exchange(now, exchange, None),
            (ResponseEvent::Head(head), Some(id)) => self.read_head(now, exchange, id, head),
            (ResponseEvent::Data(data), Some(id)) => self.read_data(now, exchange, id, data),
            (_, None) => {}
        }
    }

    /// Ends an exchange whose response will not come, or not come to its end.
    pub fn handle_failure(&mut self, now: Instant, exchange: ExchangeId, failure: Failure) {
        self.end_exchange(now, exchange, Some(failure));
    }

    fn read_head(&mut self, now: Instant, exchange: ExchangeId, id: CallId, head: ResponseHead) {
        let reading = &mut self.exchanges[exchange].reading;
        if !matches!(reading, Reading::Head) || head.status < 200 {
            return;
        }
        if head.status >= 300 {
            return *reading = Reading::Refusal(head, Vec::new());
        }
        let call = &mut self.calls[id];
        (call.retries.redirects, call.retries.challenges) = (0, 0);
        // Where a GET was led says nothing about calls: it may be a page for people.
        let is_call = call.expects_response() && call.events.is_none();
        if let Some(url) = call.url.take_if(|_| is_call) {
            self.moved_to = Some(*url);
        }
        let is_stream = matches!(call.purpose, Purpose::Stream);
        let content_type = media_type(head.headers.get("content-type").unwrap_or_default());
        let has_events = content_type.eq_ignore_ascii_case(b"text/event-stream");
        if !(call.expects_response() || is_stream && has_events) {
            self.detach(now, id, true);
            return self.finish(now, id, Ok("{}"));
        }
        if has_events {
            let limit = self.config.limits.max_message_bytes;
            let decoder = || Box::new(sse::Decoder::with_max_event_bytes(limit));
            call.events.get_or_insert_with(decoder);
            *reading = Reading::Events;
        } else {
            *reading = Reading::Json {
                body: Vec::new(),
                is_labelled: content_type.eq_ignore_ascii_case(b"application/json"),
            };
        }
        match call.purpose {
            Purpose::Stream => self.on_stream_head(now, id),
            Purpose::Initialize => self.note_session_id(now, id, &head),
            _ => {}
        }
    }

    fn read_data(&mut self, now: Instant, exchange: ExchangeId, id: CallId, data: &[u8]) {
        let limit = self.config.limits.max_message_bytes;
        match &mut self.exchanges[exchange].reading {
            Reading::Head => {}
            Reading::Events => self.read_events(now, exchange, id, data),
            Reading::Json { body, .. } if body.len() + data.len() > limit => {
                self.fail_oversized(now, id)
            }
            Reading::Json { body, .. } => {
                body.extend_from_slice(data);
                self.calls[id].heard = now;
            }
            Reading::Refusal(_, body) => {
                body.extend(data.iter().take(MAX_REFUSAL_BYTES - body.len()));
                if body.len() == MAX_REFUSAL_BYTES {
                    self.aborts.push_back(exchange);
                    self.end_exchange(now, exchange, None);
                }
            }
        }
    }

    fn read_events(&mut self, now: Instant, exchange: ExchangeId, id: CallId, mut data: &[u8]) {
        let Some(mut decoder) = self.calls[id].events.take() else {
            return;
        };
        // Keep-alives say nothing about the call, but a piece of a large event does.
        if data.len() > 512 {
            self.calls[id].heard = now;
        }
        loop {
            match decoder.decode(&mut data) {
                Ok(Some(event)) if event.event == "message" => {
                    // Priming events are empty, and some servers send keep-alives as words.
                    if event.data.trim_start().starts_with(['{', '[']) {
                        self.read_messages(now, id, event.data);
                    }
                }
                Ok(Some(_)) => {}
                Ok(None) => return self.calls[id].events = Some(decoder),
                Err(_) => return self.fail_oversized(now, id),
            }
            if self
                .exchanges
                .get(exchange)
                .is_none_or(|open| open.call.is_none())
            {
                return;
            }
        }
    }

    fn fail_oversized(&mut self, now: Instant, id: CallId) {
        let (setting, limit) = ("max_message_bytes", self.config.limits.max_message_bytes);
        self.on_unreadable(now, id, ErrorKind::Limit { setting, limit });
    }

    fn end_exchange(&mut self, now: Instant, exchange: ExchangeId, failure: Option<Failure>) {
        let Some(ended) = self.exchanges.remove(exchange) else {
            return;
        };
        let Some(id) = ended.call else {
            return self.trim_lingering();
        };
        self.detach(now, id, false);
        let kind = match (ended.reading, failure) {
            (Reading::Refusal(head, body), failure) => {
                let mut refusal =
                    Refusal::new(head, &body, self.calls[id].rpc_id, ended.token_epoch);
                refusal.is_cut = failure.is_some() || body.len() == MAX_REFUSAL_BYTES;
                return self.on_refusal(now, id, refusal);
            }
            (Reading::Json { body, is_labelled }, None) => {
                return self.read_body(now, id, &body, is_labelled);
            }
            (Reading::Events, None | Some(Failure::Broken(_))) => {
                return self.on_stream_end(now, id, now.since(ended.sent));
            }
            (_, Some(Failure::Malformed(http1::Error::HeadTooLarge(limit)))) => {
                let setting = "max_head_bytes";
                ErrorKind::Limit { setting, limit }
            }
            (_, Some(Failure::Malformed(fault))) => ErrorKind::Protocol(format!("{fault}")),
            (_, Some(Failure::Unsent(cause))) => {
                let call = &mut self.calls[id];
                call.live &= call.events.is_some();
                ErrorKind::Connect(cause)
            }
            (_, Some(Failure::Broken(cause))) => ErrorKind::Disconnected(cause),
            (Reading::Head, None) => ErrorKind::Disconnected("no response came".into()),
        };
        self.on_interruption(now, id, kind);
    }

    fn read_body(&mut self, now: Instant, id: CallId, body: &[u8], is_labelled: bool) {
        let body = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body);
        let fault = match simdutf8::basic::from_utf8(body) {
            Ok(text) if text.trim_start().starts_with(['{', '[']) => {
                if self.read_messages(now, id, text) {
                    return;
                }
                "its answer holds no response to the request"
            }
            Ok("") => "its answer is empty",
            Ok(_) if is_labelled => "its answer is not a JSON-RPC message",
            Ok(_) => "its answer is neither JSON nor an event stream; is the URL an MCP endpoint?",
            Err(_) => "its answer is not UTF-8",
        };
        self.fail(now, id, ErrorKind::Protocol(fault.into()));
    }
}
