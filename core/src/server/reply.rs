use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::gate::Accept;
use super::seal::Binding;
use super::{Call, CallId, Response};
use crate::json;
use crate::jsonrpc::{self, Error};
use crate::model::{Adapt, InputRequest};
use crate::span::Span;

const COMPLETE: &str = r#""complete""#;
pub(super) const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";

/// How a [`Call`] ends, already encoded, to be passed to [`finish`](super::Endpoint::finish).
#[must_use = "a call runs until its reply is passed to Endpoint::finish"]
pub struct Reply {
    pub(super) call: CallId,
    pub(super) kind: ReplyKind,
}

pub(super) enum ReplyKind {
    Answer(Answer),
    Ask(Box<Ask>),
}

/// A JSON-RPC response, and the status that it has if it is a whole HTTP response.
pub(super) struct Answer {
    pub(super) status: u16,
    pub(super) json: Vec<u8>,
}

pub(super) struct Ask {
    /// A JSON object of [`InputRequest`]s by their keys. Encoding them beforehand keeps that work
    /// outside a host's lock, and its code out of a firmware that never asks.
    pub(super) requests: Box<RawValue>,
    pub(super) state: Vec<u8>,
    /// Present if the state must travel through the client.
    pub(super) binding: Option<Binding>,
}

impl Call {
    /// Ends the call with `result`, which must serialize as an object.
    ///
    /// What the stateless revision requires of every result is added where it is missing.
    pub fn reply(&self, result: &(impl Serialize + ?Sized)) -> Reply {
        self.conclude(self.answer(result))
    }

    /// Ends the call with a JSON-RPC error.
    pub fn reply_error(&self, error: Error) -> Reply {
        self.conclude(self.answer_error(&error))
    }

    /// Puts questions to the client. Once it has answered, the call is dispatched again, with
    /// [`input_responses`](Self::input_responses) and [`saved_state`](Self::saved_state).
    ///
    /// This works alike in both eras: in a session the questions are requests on the call's stream
    /// and `state` stays in memory, and otherwise they are an `input_required` result and `state`
    /// is sealed. Only tools, prompts and resources can ask, and only what the client
    /// [has declared](Self::client_capabilities).
    pub fn reply_input_required(
        &self,
        mut requests: BTreeMap<String, InputRequest>,
        state: Vec<u8>,
    ) -> Reply {
        let limit = self.message.source.gate().limits().max_state_bytes;
        if !self.message.has_subject() {
            return self.reply_error(Error::internal(
                "only tools/call, prompts/get and resources/read can ask the client",
            ));
        }
        if state.len() > limit {
            return self.reply_error(Error::internal(format!(
                "the call's state is larger than {limit} bytes (max_state_bytes)"
            )));
        }
        requests
            .values_mut()
            .for_each(|request| request.adapt(self.revision));
        let binding = self
            .revision
            .is_stateless()
            .then(|| Binding::of(&self.message));
        Reply {
            call: self.id,
            kind: ReplyKind::Ask(Box::new(Ask {
                requests: to_raw_value(&requests).expect("a request holds only JSON"),
                state,
                binding,
            })),
        }
    }

    /// Ends the call with a result whose members, without braces, `members` writes in place. They
    /// must include any cache hints, and neither `resultType` nor `_meta`.
    #[cfg(feature = "router")]
    #[inline]
    pub(crate) fn reply_with(&self, members: impl FnOnce(&mut Vec<u8>)) -> Reply {
        self.conclude(self.answer_with(members))
    }

    /// `members` may leave a comma after the last one.
    #[inline]
    pub(super) fn answer_with(&self, members: impl FnOnce(&mut Vec<u8>)) -> Answer {
        let (answer, ()) = self.answer_result(|out| {
            out.push(b'{');
            if self.revision.is_stateless() {
                out.extend_from_slice(self.message.source.gate().result_start().as_bytes());
            }
            members(out);
            close_object(out);
        });
        answer
    }

    pub(super) fn answer(&self, result: &(impl Serialize + ?Sized)) -> Answer {
        self.answer_written(&mut |out| json::write(out, result))
    }

    pub(super) fn answer_error(&self, error: &Error) -> Answer {
        let status = match error.code {
            _ if !self.revision.is_stateless() => 200,
            Error::METHOD_NOT_FOUND => 404,
            Error::HEADER_MISMATCH | Error::MISSING_CAPABILITY | Error::UNSUPPORTED_VERSION => 400,
            _ => 200,
        };
        let mut json = Vec::new();
        jsonrpc::write::error(&mut json, self.message.id(), error);
        Answer { status, json }
    }

    fn conclude(&self, answer: Answer) -> Reply {
        Reply {
            call: self.id,
            kind: ReplyKind::Answer(answer),
        }
    }

    #[inline]
    fn answer_result<T>(&self, result: impl FnOnce(&mut Vec<u8>) -> T) -> (Answer, T) {
        let mut json = Vec::with_capacity(384);
        let written =
            jsonrpc::write::result(&mut json, self.message.id().unwrap_or("null"), result);
        (Answer { status: 200, json }, written)
    }

    fn answer_written(
        &self,
        result: &mut dyn FnMut(&mut Vec<u8>) -> serde_json::Result<()>,
    ) -> Answer {
        let (answer, written) = self.answer_result(|out| {
            let start = out.len();
            result(out).map_err(|cause| format!("is not JSON: {cause}"))?;
            if out.get(start) != Some(&b'{') {
                return Err(String::from("is not a JSON object"));
            }
            if self.revision.is_stateless() {
                self.complete(out, start);
            }
            Ok(())
        });
        match written {
            Ok(()) => answer,
            Err(fault) => {
                self.answer_error(&Error::internal(format!("the handler's result {fault}")))
            }
        }
    }

    /// Gives the object at `out[start..]` the members of a stateless result that it lacks.
    fn complete(&self, out: &mut Vec<u8>, start: usize) {
        let result = simdutf8::basic::from_utf8(&out[start..]).expect("JSON is text");
        let (mut result_type, mut meta, mut has_ttl, mut has_scope) = (None, None, false, false);
        for (key, value) in json::members(result) {
            match &*key {
                "resultType" => result_type = Some(value),
                "_meta" => meta = Some(value),
                "ttlMs" => has_ttl = true,
                "cacheScope" => has_scope = true,
                _ => {}
            }
        }
        let is_cacheable = result_type.is_none_or(|name| name == COMPLETE)
            && matches!(
                self.method(),
                "server/discover"
                    | "tools/list"
                    | "prompts/list"
                    | "resources/list"
                    | "resources/templates/list"
                    | "resources/read"
            );
        let missing = [
            (result_type.is_none(), "resultType", COMPLETE),
            (is_cacheable && !has_ttl, "ttlMs", "0"),
            (is_cacheable && !has_scope, "cacheScope", r#""private""#),
        ];
        let is_empty = inside(result).trim_ascii().is_empty();
        let own_meta = meta.map(|meta| {
            let mut completed = Vec::new();
            self.write_meta(&mut completed, meta);
            (Span::locate(meta.as_bytes(), out).range(), completed)
        });

        out.pop();
        if !is_empty {
            out.push(b',');
        }
        for (_, key, value) in missing.into_iter().filter(|(is_missing, ..)| *is_missing) {
            write_member(out, key, value);
        }
        match own_meta {
            Some((place, completed)) => drop(out.splice(place, completed)),
            None => {
                out.extend_from_slice(br#""_meta":"#);
                self.write_meta(out, "{}");
            }
        }
        close_object(out);
    }

    /// Writes a result's `_meta`, with the server's info unless it has that.
    fn write_meta(&self, out: &mut Vec<u8>, meta: &str) {
        out.push(b'{');
        json::members(meta).for_each(|(key, value)| write_member(out, &key, value));
        if json::member(meta, SERVER_INFO_KEY).is_none() {
            write_member(
                out,
                SERVER_INFO_KEY,
                self.message.source.gate().server_info(),
            );
        }
        close_object(out);
    }
}

impl Answer {
    /// The whole HTTP response, in a form that the client reads. A failure is always JSON.
    #[inline]
    pub(super) fn into_response(self, accept: Accept) -> Response {
        match accept.json || self.status != 200 {
            true => Response::json(self.status, self.json),
            false => Response::events([&self.json[..]]),
        }
    }
}

impl Reply {
    /// The call that this ends.
    pub fn call(&self) -> CallId {
        self.call
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("call", &self.call)
            .finish_non_exhaustive()
    }
}

/// The members that an ordinary stateless result starts with, and a comma.
pub(super) fn result_start(server_info: &str) -> String {
    format!(r#""resultType":"complete","_meta":{{"{SERVER_INFO_KEY}":{server_info}}},"#)
}

/// An object's text without its braces.
pub(super) fn inside(object: &str) -> &str {
    &object[1..object.len() - 1]
}

fn write_member(out: &mut Vec<u8>, key: &str, value: &str) {
    json::write_str(out, key);
    out.push(b':');
    out.extend_from_slice(value.as_bytes());
    out.push(b',');
}

#[inline]
fn close_object(out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(b'}');
}
