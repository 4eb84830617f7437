//! The header fields that the transport reads, found in one pass.

use alloc::format;

use crate::http::{self, Headers, Method, is_name};
use crate::server::Config;
use crate::server::response::Refusal;
use crate::span::Span;

/// The fields of one head.
#[derive(Default)]
pub(super) struct Fields<'a> {
    pub(super) host: Option<&'a [u8]>,
    pub(super) origin: Option<&'a [u8]>,
    content_type: Option<&'a [u8]>,
    content_encoding: Option<&'a [u8]>,
    content_length: Option<&'a [u8]>,
    accept: Preferences,
    head_bytes: usize,
    mcp: McpFields,
}

/// Where MCP's own fields lie in the head. They are judged once the body says which era applies.
#[derive(Clone, Copy, Default)]
pub(super) struct McpFields {
    pub(super) version: Option<Span>,
    pub(super) method: Option<Span>,
    pub(super) name: Option<Span>,
    pub(super) session: Option<Span>,
    pub(super) last_event_id: Option<Span>,
    /// One that came twice with different values.
    pub(super) contradicted: Option<&'static str>,
}

/// What the rest of the request's handling needs from its head.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub(super) accept: Accept,
    pub(super) declared_length: Option<usize>,
    pub(super) mcp: McpFields,
}

impl Summary {
    /// For a head that will be refused.
    pub(super) fn none() -> Self {
        Self {
            accept: Preferences::default().conclude(),
            declared_length: None,
            mcp: McpFields::default(),
        }
    }
}

/// The forms of answer that a client can read.
#[derive(Clone, Copy, Debug)]
pub(in crate::server) struct Accept {
    pub(in crate::server) json: bool,
    pub(in crate::server) sse: bool,
}

/// For each form, how specific the closest media range so far was, and whether it allowed it.
#[derive(Default)]
struct Preferences {
    is_stated: bool,
    json: (u8, bool),
    sse: (u8, bool),
}

impl<'a> Fields<'a> {
    #[inline]
    pub(super) fn read(headers: &'a Headers) -> Result<Self, Refusal> {
        let mut fields = Self {
            head_bytes: headers.size(),
            ..Self::default()
        };
        for (name, span) in headers.spans() {
            let value = headers.value(span);
            let mcp = &mut fields.mcp;
            let (slot, label) = match name.len() {
                4 if is_name(name, b"host") => {
                    only(&mut fields.host, value, "Host")?;
                    continue;
                }
                6 if is_name(name, b"origin") => {
                    only(&mut fields.origin, value, "Origin")?;
                    continue;
                }
                8 if is_name(name, b"mcp-name") => (&mut mcp.name, "Mcp-Name"),
                10 if is_name(name, b"mcp-method") => (&mut mcp.method, "Mcp-Method"),
                13 if is_name(name, b"last-event-id") => (&mut mcp.last_event_id, "Last-Event-ID"),
                14 if is_name(name, b"mcp-session-id") => (&mut mcp.session, "Mcp-Session-Id"),
                20 if is_name(name, b"mcp-protocol-version") => {
                    (&mut mcp.version, "MCP-Protocol-Version")
                }
                length => {
                    match length {
                        6 if is_name(name, b"accept") => fields.accept.add(value),
                        12 if is_name(name, b"content-type") => fields.content_type = Some(value),
                        14 if is_name(name, b"content-length") => {
                            fields.content_length = Some(value)
                        }
                        16 if is_name(name, b"content-encoding") => {
                            fields.content_encoding = Some(value)
                        }
                        _ => {}
                    }
                    continue;
                }
            };
            if slot
                .replace(span)
                .is_some_and(|earlier| headers.value(earlier) != value)
            {
                mcp.contradicted = Some(label);
            }
        }
        Ok(fields)
    }

    /// Checks that the method is one of ours, and that the fields fit it.
    #[inline]
    pub(super) fn check(&self, method: Method, config: &Config) -> Result<Summary, Refusal> {
        let limits = &config.limits;
        if self.head_bytes > limits.max_head_bytes {
            return Err(crate::http1::Error::HeadTooLarge(limits.max_head_bytes).into());
        }
        let accept = self.accept.conclude();
        match method {
            Method::Post => self.check_post(accept)?,
            Method::Get | Method::Delete if !config.keeps_sessions => {
                return Err(Refusal::new(
                    405,
                    "this server keeps no sessions, so it takes only POST",
                ));
            }
            Method::Get if !accept.sse => {
                return Err(Refusal::new(406, "Accept must allow text/event-stream"));
            }
            Method::Get | Method::Delete => {}
            _ => return Err(Refusal::new(405, "the method must be POST, GET or DELETE")),
        }
        let declared_length = self
            .content_length
            .and_then(http::decimal)
            .map(|length| length.try_into().unwrap_or(usize::MAX));
        if declared_length.is_some_and(|length| length > limits.max_body_bytes) {
            return Err(super::incoming::too_large(limits));
        }
        Ok(Summary {
            accept,
            declared_length,
            mcp: self.mcp,
        })
    }

    #[inline]
    fn check_post(&self, accept: Accept) -> Result<(), Refusal> {
        let is_json = |value: &[u8]| {
            value == b"application/json"
                || http::media_type(value).eq_ignore_ascii_case(b"application/json")
        };
        if !self.content_type.is_some_and(is_json) {
            return Err(Refusal::new(415, "Content-Type must be application/json"));
        }
        if self
            .content_encoding
            .is_some_and(|coding| !coding.is_empty() && !coding.eq_ignore_ascii_case(b"identity"))
        {
            return Err(Refusal::new(
                415,
                "Content-Encoding is not supported; send the body uncompressed",
            ));
        }
        if !accept.json && !accept.sse {
            return Err(Refusal::new(
                406,
                "Accept must allow application/json or text/event-stream",
            ));
        }
        Ok(())
    }
}

impl Preferences {
    #[inline]
    fn add(&mut self, value: &[u8]) {
        if value == b"application/json, text/event-stream" {
            *self = Self {
                is_stated: true,
                json: (3, true),
                sse: (3, true),
            };
            return;
        }
        for range in http::list(value) {
            self.is_stated = true;
            let is = |media: &str| http::media_type(range).eq_ignore_ascii_case(media.as_bytes());
            let is_wanted = !range
                .split(|&byte| byte == b';')
                .skip(1)
                .any(is_zero_weight);
            for (form, group, exact) in [
                (&mut self.json, "application/*", "application/json"),
                (&mut self.sse, "text/*", "text/event-stream"),
            ] {
                if let Some(rank) = ["*/*", group, exact].into_iter().position(is) {
                    *form = (*form).max((rank as u8 + 1, is_wanted));
                }
            }
        }
    }

    fn conclude(&self) -> Accept {
        Accept {
            json: self.json.1 || !self.is_stated,
            sse: self.sse.1 || !self.is_stated,
        }
    }
}

fn is_zero_weight(parameter: &[u8]) -> bool {
    matches!(parameter.trim_ascii(), [b'q' | b'Q', b'=', b'0', rest @ ..] if rest.iter().all(|byte| b".0".contains(byte)))
}

fn only<'a>(slot: &mut Option<&'a [u8]>, value: &'a [u8], name: &str) -> Result<(), Refusal> {
    match slot.replace(value) {
        None => Ok(()),
        Some(_) => Err(Refusal::new(400, format!("{name} appears more than once"))),
    }
}
