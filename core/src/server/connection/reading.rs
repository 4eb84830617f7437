//! From input to a whole request.

use alloc::boxed::Box;
use alloc::string::ToString;
use core::mem;

use super::{Backend, Connection, State};
use crate::Instant;
use crate::http::{self, Method};
use crate::http1::{self, BodyLength, BodyReader, Framing};
use crate::server::gate::LastHead;
use crate::server::response::Refusal;
use crate::server::{Incoming, Response, Transmit};

/// The longest body that is read and dropped to keep a refused request's connection.
const MAX_SKIPPED_BODY: u64 = 64 * 1024;

/// A body that is on its way.
pub(super) struct Body {
    reader: BodyReader,
    /// Absent if the request has been answered already.
    pub(super) incoming: Option<Incoming>,
}

impl Connection {
    /// Says whether a whole head was there.
    #[inline]
    pub(super) fn read_head(
        &mut self,
        now: Instant,
        backend: &mut impl Backend,
        input: &mut &[u8],
    ) -> bool {
        if input.is_empty() {
            return self.wait_for_head(now, input);
        }
        let last_head = self.last_head.as_mut();
        let repeated = last_head
            .filter(|_| matches!(self.state, State::Idle))
            .and_then(|last_head| last_head.admit(input));
        match repeated {
            Some((incoming, framing)) => {
                self.output.start_response(Some((false, framing)));
                self.start_request(now, backend, input, incoming, framing);
                true
            }
            None => self.parse_head(now, backend, input),
        }
    }

    #[inline(never)]
    fn parse_head(&mut self, now: Instant, backend: &mut impl Backend, input: &mut &[u8]) -> bool {
        let (head, framing) = match self.head_reader.read_request(input) {
            Ok(Some(request)) => request,
            Ok(None) => return self.wait_for_head(now, input),
            Err(error) => {
                self.refuse_and_close(now, error.into());
                return true;
            }
        };
        let is_host = |(name, _)| http::is_name(name, b"host");
        if !framing.is_http10 && !head.headers().raw().any(is_host) {
            self.refuse_and_close(
                now,
                http1::Error::Malformed("HTTP/1.1 needs a Host header").into(),
            );
            return true;
        }
        self.output
            .start_response(Some((head.method() == Method::Head, framing)));
        self.since = now;
        match self.gate.admit(head, self.peer) {
            Ok(incoming) => {
                self.last_head = LastHead::of(&incoming, framing);
                self.start_request(now, backend, input, incoming, framing);
            }
            Err(response) => self.answer_early(now, response, framing),
        }
        true
    }

    fn start_request(
        &mut self,
        now: Instant,
        backend: &mut impl Backend,
        input: &mut &[u8],
        mut incoming: Incoming,
        framing: Framing,
    ) {
        self.since = now;
        if incoming.is_unverified() {
            match self.verify(now, backend, incoming, framing) {
                Some(verified) => incoming = verified,
                None => return,
            }
        }
        let body = self.invite_body(now, incoming, framing, !input.is_empty());
        self.read_body(now, backend, input, body);
    }

    #[inline]
    pub(super) fn invite_body(
        &mut self,
        now: Instant,
        incoming: Incoming,
        framing: Framing,
        has_begun: bool,
    ) -> Body {
        if framing.expects_continue && !has_begun && framing.length != BodyLength::Exact(0) {
            self.output.write_continue(now);
        }
        Body {
            reader: BodyReader::new(framing.length),
            incoming: Some(incoming),
        }
    }

    /// Says whether the body has ended, one way or another.
    pub(super) fn continue_body(
        &mut self,
        now: Instant,
        backend: &mut impl Backend,
        input: &mut &[u8],
    ) -> bool {
        let is_waiting = matches!(&self.state, State::Body(body) if !body.reader.is_done());
        if input.is_empty() && !self.has_input_ended && is_waiting && !self.gate.is_closing() {
            return false;
        }
        if let State::Body(body) = mem::replace(&mut self.state, State::Closed) {
            self.since = now;
            self.read_body(now, backend, input, *body);
        }
        !matches!(self.state, State::Body(_))
    }

    /// Gives up on a body.
    pub(super) fn fail_body(
        &mut self,
        now: Instant,
        body: Body,
        refuse: impl FnOnce(Incoming) -> Response,
    ) {
        match body.incoming {
            Some(incoming) => self.respond_and_close(now, refuse(incoming)),
            None => self.state = State::Finishing,
        }
    }

    #[inline]
    fn wait_for_head(&mut self, now: Instant, input: &[u8]) -> bool {
        if input.is_empty() {
            if self.has_input_ended || self.gate.is_closing() {
                self.state = State::Finishing;
            }
            return false;
        }
        if self.has_input_ended || self.gate.is_closing() {
            let cut_short = http1::Error::Malformed("the connection ended within a head").into();
            self.refuse_and_close(
                now,
                if self.has_input_ended {
                    cut_short
                } else {
                    Refusal::shutting_down()
                },
            );
            return true;
        }
        if !matches!(mem::replace(&mut self.state, State::Head), State::Head) {
            self.since = now;
        }
        false
    }

    #[inline]
    fn read_body(
        &mut self,
        now: Instant,
        backend: &mut impl Backend,
        input: &mut &[u8],
        mut body: Body,
    ) {
        let fault = loop {
            match body.reader.read(input) {
                Ok(Some(piece)) => {
                    if let Some(Err(response)) =
                        body.incoming.as_mut().map(|incoming| incoming.push(piece))
                    {
                        return self.respond_and_close(now, response);
                    }
                }
                Ok(None) if body.reader.is_done() => {
                    return self.submit(now, backend, input, body.incoming);
                }
                Ok(None) if self.has_input_ended => {
                    break http1::Error::Malformed("the connection ended within a body").into();
                }
                Ok(None) if self.gate.is_closing() => break Refusal::shutting_down(),
                Ok(None) => return self.state = State::Body(Box::new(body)),
                Err(error) => break error.into(),
            }
        };
        self.fail_body(now, body, |incoming| incoming.refuse(fault));
    }

    #[inline]
    fn submit(
        &mut self,
        now: Instant,
        backend: &mut impl Backend,
        input: &[u8],
        incoming: Option<Incoming>,
    ) {
        match incoming.map(Incoming::finish) {
            Some(Ok(request)) => {
                self.state = State::Answering {
                    exchange: backend.handle_request(now, request),
                    probes: 0,
                }
            }
            Some(Err(response)) => self.send(now, Transmit::SendResponse(response), input),
            None => self.end_exchange(now, !input.is_empty()),
        }
    }

    /// Answers a request by its head alone.
    pub(super) fn answer_early(&mut self, now: Instant, response: Response, framing: Framing) {
        match framing.length {
            // A client that expects 100 may or may not send its body now, so the next request
            // could not be told from it.
            BodyLength::Exact(length)
                if length == 0 || (length <= MAX_SKIPPED_BODY && !framing.expects_continue) =>
            {
                self.output.write(now, Transmit::SendResponse(response));
                self.state = State::Body(Box::new(Body {
                    reader: BodyReader::new(framing.length),
                    incoming: None,
                }));
            }
            _ => self.respond_and_close(now, response),
        }
    }
}

impl From<http1::Error> for Refusal {
    fn from(error: http1::Error) -> Self {
        Self::new(error.status(), error.to_string())
    }
}
