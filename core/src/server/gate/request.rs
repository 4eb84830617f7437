//! Sorts a whole request into its era and kind.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use super::fields::{Accept, McpFields, Summary};
use super::{incoming, stateless};
use crate::Instant;
use crate::http::Method;
use crate::json::{self, Scanner, SyntaxError};
use crate::jsonrpc::Error;
use crate::model::Revision;
use crate::server::ids::EventId;
use crate::server::message::{Layout, Message, Source};
use crate::server::response::Refusal;
use crate::server::{Principal, Response, SessionId};

/// A whole, checked request, for [`Endpoint::handle_request`](crate::server::Endpoint::handle_request).
pub struct Request {
    pub(in crate::server) kind: Kind,
    pub(in crate::server) accept: Accept,
    pub(in crate::server) origin: Option<Box<str>>,
}

pub(in crate::server) enum Kind {
    Stateless(Arc<Message>, Option<Box<Reopened>>),
    Initialize(Arc<Message>),
    InSession(SessionId, Messages),
    /// From a session-era client, to a server that keeps no sessions.
    Sessionless(Revision, Messages),
    Get(SessionId, Option<Arc<Principal>>, Option<EventId>),
    Delete(SessionId, Option<Arc<Principal>>),
}

pub(in crate::server) enum Messages {
    One(Arc<Message>),
    /// Never empty.
    Batch(Vec<Arc<Message>>),
}

/// Authentic `requestState`, whose expiry is still to be checked.
pub(in crate::server) struct Reopened {
    pub(in crate::server) state: Vec<u8>,
    pub(in crate::server) expiry: Instant,
}

/// A refusal, and the raw id of the request that it answers.
struct Failure(Box<(Refusal, Option<String>)>);

impl Request {
    /// The session that the request belongs to. It must go to that session's
    /// [shard](SessionId::shard); any other request may go to any shard.
    pub fn session(&self) -> Option<SessionId> {
        match self.kind {
            Kind::InSession(id, _) | Kind::Get(id, ..) | Kind::Delete(id, _) => Some(id),
            Kind::Stateless(..) | Kind::Initialize(_) | Kind::Sessionless(..) => None,
        }
    }

    /// Whether the request is an `initialize`.
    pub fn starts_session(&self) -> bool {
        matches!(self.kind, Kind::Initialize(_))
    }

    #[inline]
    pub(super) fn parse(
        source: Source,
        summary: &Summary,
        origin: Option<Box<str>>,
        body: Vec<u8>,
    ) -> Result<Self, Response> {
        let gate = source.gate.clone();
        let kind = match source.head.method() {
            Method::Post => {
                read_messages(source, body).and_then(|messages| classify(messages, &summary.mcp))
            }
            _ => classify_bodiless(&source, &summary.mcp).map_err(Failure::from),
        };
        match kind {
            Ok(kind) => Ok(Self {
                kind,
                accept: summary.accept,
                origin,
            }),
            Err(Failure(failure)) => Err(gate
                .refuse(failure.0, failure.1.as_deref())
                .readable_by(origin.as_deref())),
        }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").finish_non_exhaustive()
    }
}

impl Kind {
    /// The raw JSON-RPC id that a refusal should carry.
    pub(in crate::server) fn id(&self) -> Option<&str> {
        match self {
            Self::Stateless(message, _) | Self::Initialize(message) => message.id(),
            Self::InSession(_, messages) | Self::Sessionless(_, messages) => messages.id(),
            Self::Get(..) | Self::Delete(..) => None,
        }
    }
}

impl Messages {
    pub(in crate::server) fn as_slice(&self) -> &[Arc<Message>] {
        match self {
            Self::One(message) => core::slice::from_ref(message),
            Self::Batch(messages) => messages,
        }
    }

    fn id(&self) -> Option<&str> {
        match self {
            Self::One(message) if message.is_request() => message.id(),
            _ => None,
        }
    }
}

#[inline]
fn read_messages(source: Source, mut body: Vec<u8>) -> Result<Messages, Failure> {
    // Blanking a byte-order mark keeps the positions in error messages true.
    if body.starts_with("\u{feff}".as_bytes()) {
        body[..3].fill(b' ');
    }
    let text = String::from_utf8(body).map_err(|cause| {
        Error::new(
            Error::PARSE_ERROR,
            format!("the body is not UTF-8: {cause}"),
        )
    })?;
    let limits = source.gate.limits();
    if json::outweighs(&text, limits.max_json_depth, limits.max_decoded_bytes) {
        let cause = format!(
            "the body's objects and arrays would take more than {} bytes (max_decoded_bytes)",
            limits.max_decoded_bytes
        );
        return Err(Refusal::new(413, cause).into());
    }
    let mut scanner = Scanner::new(&text, limits.max_json_depth);
    if scanner.peek() == Some(b'[') {
        return read_batch(&source, scanner);
    }
    let layout = Layout::scan(&mut scanner)?;
    scanner.end()?;
    Ok(Messages::One(Arc::new(Message::new(source, text, layout)?)))
}

fn read_batch(source: &Source, mut scanner: Scanner<'_>) -> Result<Messages, Failure> {
    let (gate, limits) = (&source.gate, source.gate.limits());
    let mut spans = Vec::new();
    scanner.array(|scanner| {
        let span = scanner.value()?;
        spans.extend((spans.len() <= limits.max_batch).then_some(span));
        Ok(())
    })?;
    scanner.end()?;
    if spans.is_empty() {
        return Err(Error::invalid_request("the batch is empty").into());
    }
    if spans.len() > limits.max_batch {
        return Err(Refusal::new(
            413,
            format!(
                "the batch has more than {} messages (max_batch)",
                limits.max_batch
            ),
        )
        .into());
    }
    let read = |text: &str| {
        let held = text.len() + source.head.headers().size();
        if !gate.budgets().buffered.take_bytes(held, held * spans.len()) {
            return Err(Failure::from(incoming::over_budget(limits)));
        }
        let (principal, attachment) = (source.principal.clone(), source.attachment.clone());
        let source = Source {
            gate: gate.clone(),
            head: source.head.clone(),
            peer: source.peer,
            principal,
            attachment,
            held,
        };
        let layout = Layout::scan(&mut Scanner::new(text, limits.max_json_depth))?;
        Ok(Arc::new(
            Message::new(source, text.into(), layout).map_err(|(_, error)| error)?,
        ))
    };
    spans
        .iter()
        .map(|span| read(&scanner.text()[span.range()]))
        .collect::<Result<_, _>>()
        .map(Messages::Batch)
}

#[inline]
fn classify(messages: Messages, fields: &McpFields) -> Result<Kind, Failure> {
    let fail = |refusal: Refusal| Failure::new(refusal, messages.id().map(String::from));
    let first = &messages.as_slice()[0];
    let is_batch = matches!(messages, Messages::Batch(_));
    let is_stateless = stateless::applies(first, fields);
    if is_batch
        && (is_stateless
            || messages
                .as_slice()
                .iter()
                .any(|message| message.method() == "initialize"))
    {
        return Err(fail(Refusal::new(
            400,
            "a batch is allowed only in a 2025-03-26 session, after initialize",
        )));
    }
    if is_stateless {
        let reopened = stateless::check(first, fields).map_err(|error| fail(error.into()))?;
        let Messages::One(message) = messages else {
            unreachable!("a batch was refused above")
        };
        return Ok(Kind::Stateless(message, reopened));
    }
    // The revision is negotiated from the body, whatever the headers say.
    if first.method() == "initialize" && first.is_request() {
        return Ok(Kind::Initialize(first.clone()));
    }
    let revision = stated_revision(&first.source, fields).map_err(fail)?;
    if !first.source.gate.config().keeps_sessions {
        return Ok(Kind::Sessionless(
            revision.unwrap_or(Revision::V2025_03_26),
            messages,
        ));
    }
    let session = session(&first.source, fields).map_err(fail)?;
    Ok(Kind::InSession(session, messages))
}

fn classify_bodiless(source: &Source, fields: &McpFields) -> Result<Kind, Refusal> {
    let revision = stated_revision(source, fields)?;
    if revision.is_some_and(Revision::is_stateless) && fields.session.is_none() {
        return Err(Refusal::new(
            405,
            "this revision has only POST; subscriptions/listen replaces the GET stream",
        ));
    }
    let (session, principal) = (session(source, fields)?, source.principal.clone());
    if source.head.method() == Method::Delete {
        return Ok(Kind::Delete(session, principal));
    }
    let last_event = match fields.last_event_id.filter(|id| !id.is_empty()) {
        Some(id) => Some(
            EventId::parse(source.head.headers().value(id)).ok_or_else(Refusal::unknown_event)?,
        ),
        None => None,
    };
    Ok(Kind::Get(session, principal, last_event))
}

#[inline]
fn stated_revision(source: &Source, fields: &McpFields) -> Result<Option<Revision>, Refusal> {
    if let Some(name) = fields.contradicted {
        return Err(Refusal::new(
            400,
            format!("{name} appears twice with different values"),
        ));
    }
    let Some(version) = fields.version else {
        return Ok(None);
    };
    let version = source.head.headers().value(version);
    stateless::revision(version)
        .map(Some)
        .ok_or_else(|| stateless::unsupported(&String::from_utf8_lossy(version)).into())
}

#[inline]
fn session(source: &Source, fields: &McpFields) -> Result<SessionId, Refusal> {
    let id = fields.session.filter(|id| !id.is_empty()).ok_or_else(|| {
        Refusal::new(
            400,
            "Mcp-Session-Id is missing; send initialize first, or speak 2026-07-28 with its _meta",
        )
    })?;
    SessionId::parse(source.head.headers().value(id)).ok_or_else(Refusal::unknown_session)
}

impl Failure {
    fn new(refusal: Refusal, id: Option<String>) -> Self {
        Self(Box::new((refusal, id)))
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal, None)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error.into(), None)
    }
}

impl From<SyntaxError> for Failure {
    fn from(error: SyntaxError) -> Self {
        Error::from(error).into()
    }
}

impl From<(Option<String>, Error)> for Failure {
    fn from((id, error): (Option<String>, Error)) -> Self {
        Self::new(error.into(), id)
    }
}
