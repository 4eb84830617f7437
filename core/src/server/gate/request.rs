//! Sorts a whole request into its era and kind.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use super::fields::{Accept, McpFields};
use super::source::{Admitted, Source};
use super::{incoming, stateless};
use crate::Instant;
use crate::http::Method;
use crate::json::Scanner;
use crate::jsonrpc::Error;
use crate::model::Revision;
use crate::server::ids::EventId;
use crate::server::layout::{Layout, check_scan};
use crate::server::message::{Message, Text};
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
    pub(super) fn parse(source: Source, body: Vec<u8>) -> Result<Self, Response> {
        let Admitted {
            summary, origin, ..
        } = &*source.admitted;
        let (accept, origin) = (summary.accept, origin.clone());
        let kind = match source.head().method() {
            Method::Post => classify(read_messages(source, body)?)?,
            _ => classify_bodiless(&source, &summary.mcp)
                .map_err(|refusal| source.refuse(refusal, None))?,
        };
        Ok(Self {
            kind,
            accept,
            origin,
        })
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
fn read_messages(source: Source, mut body: Vec<u8>) -> Result<Messages, Response> {
    // Blanking a byte-order mark keeps the positions in error messages true.
    if body.starts_with("\u{feff}".as_bytes()) {
        body[..3].fill(b' ');
    }
    let text = Text::new(body).map_err(|error| source.refuse(error.into(), None))?;
    if Scanner::new(&text, 0).peek() == Some(b'[') {
        let batch = read_batch(&source, &text).map_err(|refusal| source.refuse(refusal, None))?;
        return Ok(Messages::Batch(batch));
    }
    let layout = Layout::read(&text, source.gate().limits())
        .map_err(|(refusal, id)| source.refuse(refusal, id))?;
    Ok(Messages::One(Message::new(source, text, layout)))
}

#[inline(never)]
fn read_batch(source: &Source, text: &str) -> Result<Vec<Arc<Message>>, Refusal> {
    let (gate, limits) = (source.gate(), source.gate().limits());
    let mut scanner = Scanner::new(text, limits.max_json_depth);
    let mut spans = Vec::new();
    let scanned = scanner.array(|scanner| {
        let span = scanner.value()?;
        spans.extend((spans.len() <= limits.max_batch).then_some(span));
        Ok(())
    });
    check_scan(scanned, scanner, limits)?;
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
        ));
    }
    let read = |text: &str| {
        let layout = Layout::read(text, limits).map_err(|(refusal, _)| refusal)?;
        let held = text.len() + source.head().headers().size();
        if !gate.budgets().buffered.take_bytes(held, held * spans.len()) {
            return Err(incoming::over_budget(limits));
        }
        let source = Source {
            admitted: source.admitted.clone(),
            principal: source.principal.clone(),
            attachment: source.attachment.clone(),
            held,
        };
        Ok(Message::new(source, Text::new(text.into())?, layout))
    };
    spans.iter().map(|span| read(&text[span.range()])).collect()
}

#[inline]
fn classify(messages: Messages) -> Result<Kind, Response> {
    let first = &messages.as_slice()[0];
    let (source, fields) = (&first.source, &first.source.admitted.summary.mcp);
    let fail = |refusal: Refusal| source.refuse(refusal, messages.id());
    let is_stateless = stateless::applies(first, fields);
    if let Messages::Batch(batch) = &messages
        && (is_stateless || batch.iter().any(|message| message.method() == "initialize"))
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
    let revision = stated_revision(source, fields).map_err(fail)?;
    if !source.gate().config().keeps_sessions {
        return Ok(Kind::Sessionless(
            revision.unwrap_or(Revision::V2025_03_26),
            messages,
        ));
    }
    let session = session(source, fields).map_err(fail)?;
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
    if source.head().method() == Method::Delete {
        return Ok(Kind::Delete(session, principal));
    }
    let last_event = match fields.last_event_id.filter(|id| !id.is_empty()) {
        Some(id) => Some(
            EventId::parse(source.head().headers().value(id)).ok_or_else(Refusal::unknown_event)?,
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
    let version = source.head().headers().value(version);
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
    SessionId::parse(source.head().headers().value(id)).ok_or_else(Refusal::unknown_session)
}
