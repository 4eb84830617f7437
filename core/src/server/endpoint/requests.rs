//! Where each request goes: to a method that the endpoint serves itself, or to a handler.

use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::Endpoint;
use crate::Instant;
use crate::jsonrpc::{Error, Id};
use crate::model::Revision;
use crate::server::call::Round;
use crate::server::gate::{Accept, Kind, Messages, Reopened};
use crate::server::ids::{CallKey, ExchangeKey, StreamKey};
use crate::server::message::Message;
use crate::server::reply::Answer;
use crate::server::response::Refusal;
use crate::server::{Call, CallId, ExchangeId, Request, Response, SessionEnd, SessionId};

/// Who sent a POST, and where its answer goes.
struct Post {
    exchange: ExchangeKey,
    accept: Accept,
    revision: Revision,
    session: Option<(SessionId, Arc<str>)>,
}

impl Endpoint {
    /// Takes a request. Its response then comes from [`poll_transmit`](Self::poll_transmit).
    ///
    /// The host must follow the exchange to its end, or report its
    /// [disconnect](Self::handle_disconnect).
    pub fn handle_request(&mut self, now: Instant, request: Request) -> ExchangeId {
        let Request {
            mut kind,
            accept,
            origin,
        } = request;
        let key = self.add_exchange(now, origin);
        if !self.tool_scopes.is_empty()
            && let Err(challenge) = self.check_tool_scopes(&kind)
        {
            self.respond(key, challenge.into_response(&self.gate, kind.id()));
        } else if self.needs_replicas(&kind) {
            self.hold(now, key, kind, accept);
        } else {
            self.serve(now, key, &mut kind, accept);
        }
        ExchangeId {
            key,
            shard: self.shard,
        }
    }

    #[inline]
    pub(super) fn serve(
        &mut self,
        now: Instant,
        key: ExchangeKey,
        kind: &mut Kind,
        accept: Accept,
    ) {
        if let Err(refusal) = self.route(now, key, kind, accept) {
            self.respond(key, self.gate.refuse(refusal, kind.id()));
        }
    }

    #[inline]
    pub(super) fn check_exchanges(&self) -> Result<(), Refusal> {
        let limit = self.gate.limits().max_connections;
        if self.exchanges.len() > limit {
            return Err(Refusal::busy(format!(
                "the server already has {limit} open exchanges (max_connections)"
            )));
        }
        Ok(())
    }

    /// A call that can be answered, but that no table knows yet.
    #[inline]
    pub(super) fn unstarted_call(
        &self,
        message: &Arc<Message>,
        revision: Revision,
        session: Option<(SessionId, Arc<str>)>,
    ) -> Call {
        let id = CallId {
            key: CallKey::default(),
            round: 0,
            shard: self.shard,
        };
        Call {
            id,
            revision,
            message: message.clone(),
            session,
            round: None,
        }
    }

    #[inline]
    fn route(
        &mut self,
        now: Instant,
        exchange: ExchangeKey,
        kind: &mut Kind,
        accept: Accept,
    ) -> Result<(), Refusal> {
        self.check_exchanges()?;
        let post = |revision, session| Post {
            exchange,
            accept,
            revision,
            session,
        };
        match kind {
            Kind::Stateless(..) | Kind::Initialize(_) | Kind::Get(..) if self.gate.is_closing() => {
                Err(Refusal::shutting_down())
            }
            Kind::Stateless(message, reopened) => self.serve_stateless(
                now,
                post(Revision::LATEST, None),
                message,
                reopened.take().map(|state| *state),
            ),
            Kind::Initialize(message) => self
                .initialize(now, message, accept)
                .map(|(response, _)| self.respond(exchange, response)),
            Kind::InSession(id, messages) => {
                let session = self.enter_session(
                    now,
                    *id,
                    messages.as_slice()[0].source.principal.as_deref(),
                )?;
                let post = post(session.revision, Some((*id, session.client.clone())));
                self.serve_messages(now, post, messages)
            }
            Kind::Sessionless(revision, messages) => {
                self.serve_messages(now, post(*revision, None), messages)
            }
            Kind::Get(id, principal, last_event) => {
                let revision = self.enter_session(now, *id, principal.as_deref())?.revision;
                self.exchanges[exchange].expires_at = principal
                    .as_ref()
                    .and_then(|principal| principal.expires_at);
                match last_event {
                    Some(seen) => self.resume(now, exchange, *id, seen)?,
                    None => self.open_get_stream(now, exchange, *id, revision),
                }
                Ok(())
            }
            Kind::Delete(id, principal) => {
                self.enter_session(now, *id, principal.as_deref())?;
                self.end_session(now, *id, SessionEnd::Deleted);
                self.respond(exchange, Response::empty(200));
                Ok(())
            }
        }
    }

    #[inline]
    fn serve_stateless(
        &mut self,
        now: Instant,
        post: Post,
        message: &Arc<Message>,
        reopened: Option<Reopened>,
    ) -> Result<(), Refusal> {
        if !message.is_request() {
            return self.serve_one(now, post, message);
        }
        let mut call = self.unstarted_call(message, post.revision, None);
        let answer = match message.method() {
            "subscriptions/listen" => return self.listen(now, post.exchange, message, post.accept),
            "server/discover" => call.answer(&self.greeting.discover(self.gate.config())),
            method @ ("initialize"
            | "ping"
            | "logging/setLevel"
            | "resources/subscribe"
            | "resources/unsubscribe") => call.answer_error(&Error::method_not_found(method)),
            _ => {
                if let Some(Reopened { state, expiry }) = reopened {
                    if expiry <= now {
                        return Err(Error::invalid_params("requestState has expired (question_timeout); make the call again without it").into());
                    }
                    call.round = Some(Arc::new(Round {
                        state,
                        answers: Vec::new(),
                    }));
                }
                return self.dispatch(now, &post, call);
            }
        };
        self.respond(post.exchange, answer.into_response(post.accept));
        Ok(())
    }

    #[inline]
    fn serve_messages(
        &mut self,
        now: Instant,
        post: Post,
        messages: &Messages,
    ) -> Result<(), Refusal> {
        match messages {
            Messages::One(message) => self.serve_one(now, post, message),
            Messages::Batch(messages) if post.revision.has_batches() => {
                self.serve_batch(now, &post, messages)
            }
            Messages::Batch(_) => Err(Refusal::new(
                400,
                format!("protocol version {} has no batches", post.revision),
            )),
        }
    }

    #[inline]
    fn serve_one(
        &mut self,
        now: Instant,
        mut post: Post,
        message: &Arc<Message>,
    ) -> Result<(), Refusal> {
        let call = self.unstarted_call(message, post.revision, post.session.take());
        let response = if !message.is_request() {
            self.hear(now, call)?;
            Response::empty(202)
        } else if let Some(answer) = self.answer_in_place(&call) {
            answer.into_response(post.accept)
        } else {
            return self.dispatch(now, &post, call);
        };
        self.respond(post.exchange, response);
        Ok(())
    }

    /// A request that cannot be taken gets an error among the answers, and the rest go ahead.
    fn serve_batch(
        &mut self,
        now: Instant,
        post: &Post,
        messages: &[Arc<Message>],
    ) -> Result<(), Refusal> {
        let stream = self.add_stream(
            post.exchange,
            post.revision,
            post.accept,
            post.session.as_ref().map(|(id, _)| *id),
        );
        self.streams[stream].batch = Some(Vec::new());
        // One more than there are, so that the stream lasts until all have been looked at.
        self.streams[stream].awaited = 1 + messages
            .iter()
            .filter(|message| message.is_request())
            .count();
        let mut unheard = Ok(());
        for message in messages {
            let call = self.unstarted_call(message, post.revision, post.session.clone());
            if !message.is_request() {
                unheard = unheard.and(self.hear(now, call));
            } else if let Some(answer) = self.answer_in_batch(now, stream, call) {
                self.settle(now, stream, Some(answer));
            }
        }
        self.settle(now, stream, None);
        if messages.iter().any(|message| message.is_request()) {
            return Ok(());
        }
        unheard.map(|()| self.respond(post.exchange, Response::empty(202)))
    }

    fn answer_in_batch(&mut self, now: Instant, stream: StreamKey, call: Call) -> Option<Answer> {
        self.answer_in_place(&call).or_else(|| {
            let refusal = self.start_call(now, call.clone(), Some(stream)).err()?;
            Some(Answer {
                status: 200,
                json: self.gate.refuse(refusal, call.message.id()).into_body(),
            })
        })
    }

    #[inline]
    fn dispatch(&mut self, now: Instant, post: &Post, call: Call) -> Result<(), Refusal> {
        let stream = self.add_stream(post.exchange, post.revision, post.accept, call.session());
        self.streams[stream].awaited = 1;
        self.start_call(now, call, Some(stream))
            .inspect_err(|_| drop(self.streams.remove(stream)))
    }

    /// Takes a notification or a response.
    fn hear(&mut self, now: Instant, call: Call) -> Result<(), Refusal> {
        match (call.method(), call.session()) {
            (_, Some(session)) if call.message.is_response() => {
                self.handle_answer(session, &call.message)
            }
            ("notifications/cancelled", Some(session)) => {
                if let Some(id) = call.message.param("requestId") {
                    self.cancel_request(now, session, Id(id));
                }
            }
            ("" | "notifications/cancelled" | "notifications/initialized", _) => {}
            ("tools/call" | "prompts/get" | "resources/read" | "initialize", _) => {
                return Err(Refusal::new(
                    400,
                    format!("{} is a request and needs an id", call.method()),
                ));
            }
            _ => self.start_call(now, call, None)?,
        }
        Ok(())
    }

    /// Answers the session era's methods that concern only the transport.
    #[inline]
    fn answer_in_place(&mut self, call: &Call) -> Option<Answer> {
        let outcome = match call.method() {
            "ping" => Ok(()),
            method if edits_session(method) => self
                .edit_made_beforehand()
                .unwrap_or_else(|| self.edit_session(call)),
            _ => return None,
        };
        Some(match outcome {
            Ok(()) => call.answer_with(|_| {}),
            Err(error) => call.answer_error(&error),
        })
    }

    pub(super) fn edit_session(&mut self, call: &Call) -> Result<(), Error> {
        match call.method() {
            "logging/setLevel" => self.set_log_level(call),
            _ => self.change_subscription(call),
        }
    }

    fn set_log_level(&mut self, call: &Call) -> Result<(), Error> {
        let level = serde_json::from_str(call.message.param("level").unwrap_or("null")).map_err(
            |cause| Error::invalid_params(format!("params.level must be a log level: {cause}")),
        )?;
        if let Some(session) = call.session().and_then(|id| self.sessions.get_mut(&id)) {
            session.log_level = level;
        }
        Ok(())
    }

    fn change_subscription(&mut self, call: &Call) -> Result<(), Error> {
        let session = call
            .session()
            .filter(|_| self.greeting.takes_subscriptions());
        let session = session.ok_or_else(|| Error::method_not_found(call.method()))?;
        let uri = call
            .name()
            .ok_or_else(|| Error::invalid_params("params.uri must be a string"))?;
        let listener = self.session_listener(session);
        if call.method() == "resources/unsubscribe" {
            self.unsubscribe(listener, uri);
            return Ok(());
        }
        self.subscribe(listener, uri)
            .map_err(|refusal| refusal.error)
    }
}

#[inline]
pub(super) fn edits_session(method: &str) -> bool {
    matches!(
        method,
        "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe"
    )
}
