use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;
use core::net::SocketAddr;

use serde::Deserialize;

use super::message::Message;
use super::{CallId, Principal, SessionId};
use crate::http::RequestHead;
use crate::json;
use crate::jsonrpc::Error;
use crate::model::{ClientCapabilities, Implementation, JsonObject, Revision};

/// A request or notification for a handler, and all that is known about its sender.
///
/// It reads the same in every revision, is cheap to clone, and decodes nothing until asked. Its
/// `reply` methods make the [`Reply`](super::Reply) that ends it.
#[derive(Clone)]
pub struct Call {
    pub(super) id: CallId,
    pub(super) revision: Revision,
    pub(super) message: Arc<Message>,
    /// The session, and the params of its `initialize`.
    pub(super) session: Option<(SessionId, Arc<str>)>,
    pub(super) round: Option<Arc<Round>>,
}

/// What a call that runs again has from its last run.
pub(super) struct Round {
    pub(super) state: Vec<u8>,
    /// In a session, the client's responses by their questions' keys.
    pub(super) answers: Vec<(String, Arc<Message>)>,
}

impl Call {
    /// Names this run, for [`Endpoint::notify`](super::Endpoint::notify).
    pub fn id(&self) -> CallId {
        self.id
    }

    /// The revision that the client speaks.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The JSON-RPC method.
    #[inline]
    pub fn method(&self) -> &str {
        self.message.method()
    }

    /// What the method acts on: `params.uri` for resources, and otherwise `params.name`.
    #[inline]
    pub fn name(&self) -> Option<&str> {
        self.message.name()
    }

    /// Whether the client expects no answer. The call must still be finished; its reply is dropped.
    #[inline]
    pub fn is_notification(&self) -> bool {
        !self.message.is_request()
    }

    /// Decodes the params. Absent ones read as an empty object.
    pub fn params<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        serde_json::from_str(self.params_json().unwrap_or("{}"))
            .map_err(|cause| Error::invalid_params(format!("invalid params: {cause}")))
    }

    /// The params as they were sent, a valid JSON object.
    pub fn params_json(&self) -> Option<&str> {
        self.message.params()
    }

    /// `params.arguments` as it was sent, unless it is absent or null.
    #[inline]
    pub fn arguments_json(&self) -> Option<&str> {
        self.message.part(self.message.layout.arguments)
    }

    /// `params._meta`, where trace context travels as `traceparent`, `tracestate` and `baggage`.
    pub fn meta(&self) -> JsonObject {
        decode(self.message.part(self.message.layout.meta)).unwrap_or_default()
    }

    /// The HTTP request's method, target and fields.
    pub fn head(&self) -> &RequestHead {
        self.message.source.head()
    }

    /// The address at the other end of the connection, if the host knows one.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.message.source.peer()
    }

    /// Who is calling, if the request was authorized.
    pub fn principal(&self) -> Option<&Principal> {
        self.message.source.principal.as_deref()
    }

    /// What the host [attached](super::Incoming::attach) to the request, if it is a `T`.
    pub fn attachment<T: Any>(&self) -> Option<&T> {
        self.message.source.attachment.as_ref()?.downcast_ref()
    }

    /// The session, if the client has one.
    pub fn session(&self) -> Option<SessionId> {
        self.session.as_ref().map(|(id, _)| *id)
    }

    /// What the client says it is. Nothing verifies this.
    pub fn client_info(&self) -> Option<Implementation> {
        decode(match &self.session {
            Some((_, params)) => json::member(params, "clientInfo"),
            None => self.message.part(self.message.layout.client_info),
        })
    }

    /// What the client says it can do.
    pub fn client_capabilities(&self) -> ClientCapabilities {
        decode(match &self.session {
            Some((_, params)) => json::member(params, "capabilities"),
            None if self.revision.is_stateless() => {
                self.message.part(self.message.layout.capabilities)
            }
            None => None,
        })
        .unwrap_or_default()
    }

    /// The state that this call's last run gave to
    /// [`reply_input_required`](Self::reply_input_required). The client cannot have altered it.
    pub fn saved_state(&self) -> Option<&[u8]> {
        Some(&self.round.as_ref()?.state)
    }

    /// The client's answers to the last run's questions: each key, with its result as JSON or the
    /// error that the client sent instead. They are the client's word, and may be missing or stray.
    pub fn input_responses(&self) -> impl Iterator<Item = (Cow<'_, str>, Result<&str, Error>)> {
        let in_params = self
            .revision
            .is_stateless()
            .then(|| self.message.param("inputResponses"))
            .flatten();
        let in_params =
            json::members(in_params.unwrap_or_default()).map(|(key, result)| (key, Ok(result)));
        let in_session = self.round.iter().flat_map(|round| &round.answers);
        in_params.chain(
            in_session
                .map(|(key, answer)| (key.into(), answer.layout.envelope.outcome(&answer.text))),
        )
    }
}

impl AsRef<Call> for Call {
    fn as_ref(&self) -> &Call {
        self
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("id", &self.id)
            .field("method", &self.method())
            .finish_non_exhaustive()
    }
}

fn decode<'a, T: Deserialize<'a>>(json: Option<&'a str>) -> Option<T> {
    serde_json::from_str(json?).ok()
}
