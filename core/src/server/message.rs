//! One JSON-RPC message from a client, with the HTTP request that brought it.

use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::Deref;

use yoke::Yoke;

use super::gate::Source;
use super::layout::Layout;
use crate::json;
use crate::jsonrpc::Error;
use crate::span::Span;

/// A message whose text has been checked and mapped, but not decoded.
pub(super) struct Message {
    pub(super) source: Source,
    pub(super) text: Text,
    pub(super) layout: Layout,
    method: Name,
    name: Option<Name>,
    is_request: bool,
    has_subject: bool,
}

/// Bytes that are UTF-8. `String::from_utf8` takes ten times as long on text that is not ASCII.
pub(super) struct Text(Yoke<&'static str, Vec<u8>>);

/// A JSON string's text, in place unless it had escapes.
enum Name {
    Known(&'static str),
    Plain(Span),
    Unescaped(Box<str>),
}

impl Message {
    /// `layout` must have been read from `text`.
    #[inline]
    pub(super) fn new(source: Source, text: Text, layout: Layout) -> Arc<Self> {
        let envelope = &layout.envelope;
        let method = match envelope.method.get(&text) {
            Some(r#""tools/call""#) => Name::Known("tools/call"),
            _ => Name::new(&text, envelope.method).unwrap_or(Name::Known("")),
        };
        let spelled = method.get(&text);
        let name = match spelled.starts_with("resources/") {
            true => layout.uri,
            false => layout.name,
        };
        Arc::new(Self {
            name: Name::new(&text, name),
            is_request: !envelope.method.is_empty() && envelope.id(&text).is_some(),
            has_subject: matches!(spelled, "tools/call" | "prompts/get" | "resources/read"),
            source,
            text,
            layout,
            method,
        })
    }

    #[inline]
    pub(super) fn is_response(&self) -> bool {
        self.layout.envelope.method.is_empty()
    }

    #[inline]
    pub(super) fn is_request(&self) -> bool {
        self.is_request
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
    #[inline]
    pub(super) fn has_subject(&self) -> bool {
        self.has_subject
    }
}

impl Text {
    #[inline]
    pub(super) fn new(bytes: Vec<u8>) -> Result<Self, Error> {
        match Yoke::try_attach_to_cart(bytes, |bytes| simdutf8::compat::from_utf8(bytes)) {
            Ok(text) => Ok(Self(text)),
            Err(cause) => Err(Error::new(
                Error::PARSE_ERROR,
                format!("the body is not UTF-8: {cause}"),
            )),
        }
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.0.get()
    }
}

impl Name {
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
            Self::Known(name) => name,
            Self::Plain(span) => &text[span.range()],
            Self::Unescaped(unescaped) => unescaped,
        }
    }
}
