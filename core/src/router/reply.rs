//! Writes an outcome as the reply to a call.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};

use base64::prelude::{BASE64_STANDARD, Engine};

use serde_json::json;

use super::error::ErrorKind;
use super::outcome::Kind;
use super::schema::Enforcer;
use super::typed::Defaults;
use super::{Error, Outcome};
use crate::model::{CacheHint, CacheScope, carries_structured};
use crate::server::{Call, Reply};
use crate::{json, jsonrpc};

/// What a registration says about its handler's results.
#[derive(Default)]
pub(super) struct Promised {
    pub(super) output: Option<Enforcer>,
    pub(super) mime_type: Option<String>,
}

impl Promised {
    pub(super) fn reply(&self, call: &Call, outcome: Outcome, cache: CacheHint) -> Reply {
        if let Err(problem) = self.check_output(&outcome.0) {
            let message = format!("the tool's result breaks its output schema: {problem:.500}");
            return call.reply_error(jsonrpc::Error::internal(message));
        }
        match outcome.0 {
            Kind::ToolText(text) => call.reply_with(|out| write_text_content(out, &text)),
            Kind::ToolJson(text) => call.reply_with(|out| {
                write_text_content(out, &text);
                if carries_structured(call.revision(), text.starts_with('{')) {
                    out.extend_from_slice(br#","structuredContent":"#);
                    out.extend_from_slice(text.as_bytes());
                }
            }),

            Kind::ResourceText(text) => self.one_resource(call, cache, |out| {
                out.extend_from_slice(br#","text":"#);
                json::write_str(out, &text);
            }),
            Kind::ResourceBlob(bytes) => {
                self.one_resource(call, cache, |out| write_blob(out, &bytes))
            }
            Kind::Typed(result) => {
                let mime_type = self.mime_type.as_deref();
                result.reply(call, Defaults { mime_type, cache })
            }
            Kind::Reply(reply) => reply,
            Kind::Error(error) => error_reply(call, error),
        }
    }

    fn check_output(&self, kind: &Kind) -> Result<(), String> {
        let Some(output) = &self.output else {
            return Ok(());
        };
        let structured = match kind {
            Kind::ToolJson(json) => return output.check(json),
            Kind::Typed(result)
                if let Some(result) = result.as_tool_result()
                    && !result.is_error() =>
            {
                result.structured_content.as_ref()
            }
            Kind::ToolText(_) => None,
            _ => return Ok(()),
        };
        output.check(
            &structured
                .ok_or("it has no structured content")?
                .to_string(),
        )
    }

    fn one_resource(
        &self,
        call: &Call,
        cache: CacheHint,
        body: impl FnOnce(&mut Vec<u8>),
    ) -> Reply {
        call.reply_with(|out| {
            write_cache_hint(out, call, cache);
            out.extend_from_slice(br#""contents":[{"uri":"#);
            json::write_str(out, call.name().unwrap_or_default());
            if let Some(mime_type) = &self.mime_type {
                out.extend_from_slice(br#","mimeType":"#);
                json::write_str(out, mime_type);
            }
            body(out);
            out.extend_from_slice(b"}]");
        })
    }
}

pub(super) fn error_reply(call: &Call, error: Error) -> Reply {
    call.reply_error(match (error.0, call.method()) {
        (ErrorKind::Protocol(error), _) => *error,
        (ErrorKind::Suspended, _) => {
            jsonrpc::Error::internal("a question was asked, but `Journal::finish` was not called")
        }
        (ErrorKind::NotFound, "resources/read") => resource_not_found(call),
        (kind, "tools/call") => {
            return call.reply_with(|out| {
                write_text_content(out, &Error(kind).to_string());
                out.extend_from_slice(br#","isError":true"#);
            });
        }
        (kind, _) => jsonrpc::Error::internal(Error(kind).to_string()),
    })
}

/// Writes the members of a cache hint and a comma, in the revisions that have them.
pub(super) fn write_cache_hint(out: &mut Vec<u8>, call: &Call, hint: CacheHint) {
    if call.revision().is_stateless() {
        out.extend_from_slice(br#""ttlMs":"#);
        out.extend_from_slice(itoa::Buffer::new().format(hint.ttl_ms).as_bytes());
        out.extend_from_slice(match hint.scope {
            CacheScope::Public => br#","cacheScope":"public","#,
            CacheScope::Private => br#","cacheScope":"private","#,
        });
    }
}

fn resource_not_found(call: &Call) -> jsonrpc::Error {
    let code = if call.revision().is_stateless() {
        jsonrpc::Error::INVALID_PARAMS
    } else {
        jsonrpc::Error::RESOURCE_NOT_FOUND
    };
    let uri = call.name().unwrap_or_default();
    jsonrpc::Error::new(code, format!("resource not found: {uri:.200}"))
        .with_data(json!({ "uri": uri }))
}

fn write_text_content(out: &mut Vec<u8>, text: &str) {
    out.extend_from_slice(br#""content":[{"type":"text","text":"#);
    json::write_str(out, text);
    out.extend_from_slice(b"}]");
}

fn write_blob(out: &mut Vec<u8>, bytes: &[u8]) {
    const ROOM_TO_CLOSE: usize = 512;
    out.extend_from_slice(br#","blob":""#);
    let start = out.len();
    let len = bytes.len().div_ceil(3) * 4;
    out.reserve(len + ROOM_TO_CLOSE);
    out.resize(start + len, 0);
    BASE64_STANDARD
        .encode_slice(bytes, &mut out[start..])
        .expect("base64 takes four bytes for every three");
    out.push(b'"');
}
