//! One JSON-RPC message from a client, with the HTTP request that brought it.

use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use core::any::Any;
use core::net::SocketAddr;

use super::{Gate, Principal};
use crate::http::RequestHead;
use crate::json::{self, Scanner, SyntaxError};
use crate::jsonrpc::{Envelope, Error};
use crate::span::Span;

pub(super) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(super) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub(super) const CLIENT_INFO_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub(super) const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";

/// A message whose text has been checked and mapped, but not decoded.
pub(super) struct Message {
    pub(super) source: Source,
    pub(super) text: String,
    pub(super) layout: Layout,
    method: Text,
    name: Option<Text>,
}

/// The HTTP request around a message.
pub(super) struct Source {
    pub(super) gate: Gate,
    pub(super) head: RequestHead,
    pub(super) peer: Option<SocketAddr>,
    pub(super) principal: Option<Arc<Principal>>,
    pub(super) attachment: Option<Arc<dyn Any + Send + Sync>>,
    /// Its share of `max_buffered_bytes`, which is given back when the last user lets go.
    pub(super) held: usize,
}

impl Drop for Source {
    fn drop(&mut self) {
        if self.held > 0 {
            self.gate.budgets().buffered.give_back(self.held);
        }
    }
}

/// Where the parts that the transport looks at lie in a message's text.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub(super) envelope: Envelope,
    name: Span,
    uri: Span,
    pub(super) arguments: Span,
    pub(super) request_state: Span,
    pub(super) meta: Span,
    pub(super) version: Span,
    pub(super) capabilities: Span,
    pub(super) log_level: Span,
    progress_token: Span,
    repeats_a_key: bool,
}

/// A JSON string's text, in place unless it had escapes.
enum Text {
    Plain(Span),
    Unescaped(Box<str>),
}

impl Message {
    /// Checks the message that `layout` found in `text`. On failure it gives the id, if any.
    #[inline]
    pub(super) fn new(
        source: Source,
        text: String,
        layout: Layout,
    ) -> Result<Self, (Option<String>, Error)> {
        let fail = |error| (layout.envelope.id(&text).map(String::from), error);
        layout.envelope.check(&text).map_err(fail)?;
        if layout.repeats_a_key {
            return Err(fail(Error::invalid_request(
                "params repeats one of the keys name, uri, arguments, requestState and _meta, or one in _meta",
            )));
        }
        let method =
            Text::new(&text, layout.envelope.method).unwrap_or(Text::Plain(Span::default()));
        let is_about_a_resource = method.get(&text).starts_with("resources/");
        let name = Text::new(
            &text,
            if is_about_a_resource {
                layout.uri
            } else {
                layout.name
            },
        );
        Ok(Self {
            source,
            text,
            layout,
            method,
            name,
        })
    }

    pub(super) fn is_response(&self) -> bool {
        self.layout.envelope.method.is_empty()
    }

    pub(super) fn is_request(&self) -> bool {
        !self.is_response() && self.id().is_some()
    }

    /// Empty in a response.
    #[inline]
    pub(super) fn method(&self) -> &str {
        self.method.get(&self.text)
    }

    #[inline]
    pub(super) fn name(&self) -> Option<&str> {
        Some(self.name.as_ref()?.get(&self.text))
    }

    #[inline]
    pub(super) fn id(&self) -> Option<&str> {
        self.layout.envelope.id(&self.text)
    }

    pub(super) fn params(&self) -> Option<&str> {
        self.layout.envelope.params(&self.text)
    }

    pub(super) fn param(&self, key: &str) -> Option<&str> {
        json::member(self.params()?, key)
    }

    /// A raw value, unless it is absent or null.
    #[inline]
    pub(super) fn part(&self, span: Span) -> Option<&str> {
        span.get(&self.text).filter(|value| *value != "null")
    }

    pub(super) fn progress_token(&self) -> Option<&str> {
        self.part(self.layout.progress_token)
            .filter(|token| matches!(token.as_bytes(), [b'"' | b'-' | b'0'..=b'9', ..]))
    }

    /// Whether this is one of the methods that act on something with a name. These mirror the name
    /// in a header, and may ask the client questions.
    pub(super) fn has_subject(&self) -> bool {
        matches!(
            self.method(),
            "tools/call" | "prompts/get" | "resources/read"
        )
    }
}

impl Layout {
    /// Passes over one message.
    #[inline]
    pub(super) fn scan(scanner: &mut Scanner<'_>) -> Result<Self, SyntaxError> {
        let mut layout = Self::default();
        layout.envelope = Envelope::scan(scanner, |scanner, key| layout.scan_param(scanner, key))?;
        Ok(layout)
    }

    #[inline]
    fn scan_param(&mut self, scanner: &mut Scanner<'_>, key: &str) -> Result<(), SyntaxError> {
        let value = match key == "_meta" && scanner.peek() == Some(b'{') {
            true => scanner.object_of(
                [VERSION_KEY, CLIENT_INFO_KEY, CAPABILITIES_KEY],
                |scanner, key| self.scan_meta(scanner, key),
            )?,
            false => scanner.value()?,
        };
        let slot = match key {
            "name" => &mut self.name,
            "uri" => &mut self.uri,
            "arguments" => &mut self.arguments,
            "requestState" => &mut self.request_state,
            "_meta" => &mut self.meta,
            _ => return Ok(()),
        };
        self.repeats_a_key |= !core::mem::replace(slot, value).is_empty();
        Ok(())
    }

    #[inline]
    fn scan_meta(&mut self, scanner: &mut Scanner<'_>, key: &str) -> Result<(), SyntaxError> {
        let value = scanner.value()?;
        let slot = match key {
            VERSION_KEY => &mut self.version,
            CAPABILITIES_KEY => &mut self.capabilities,
            LOG_LEVEL_KEY => &mut self.log_level,
            "progressToken" => &mut self.progress_token,
            _ => return Ok(()),
        };
        self.repeats_a_key |= !core::mem::replace(slot, value).is_empty();
        Ok(())
    }
}

impl Text {
    #[inline]
    fn new(text: &str, raw: Span) -> Option<Self> {
        Some(match json::string(raw.get(text)?)? {
            Cow::Borrowed(plain) => Self::Plain(Span::locate(plain.as_bytes(), text.as_bytes())),
            Cow::Owned(unescaped) => Self::Unescaped(unescaped.into()),
        })
    }

    #[inline]
    fn get<'a>(&'a self, text: &'a str) -> &'a str {
        match self {
            Self::Plain(span) => &text[span.range()],
            Self::Unescaped(unescaped) => unescaped,
        }
    }
}
