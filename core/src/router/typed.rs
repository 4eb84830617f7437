//! Results that are values of the model, and so depend on the client's revision.
//!
//! They stand behind a trait so that a program holds the encoders of only those that it returns.

use alloc::{boxed::Box, collections::BTreeMap, string::String, vec::Vec};
use core::fmt::Debug;

use serde::Serialize;
use serde_json::Value;

use crate::model::{
    Adapt, CacheHint, CallToolResult, CompleteResult, GetPromptResult, InputRequest,
    ReadResourceResult,
};
use crate::server::{Call, Reply};

pub(super) trait Typed: Debug + Send + Sync {
    fn reply(self: Box<Self>, call: &Call, defaults: Defaults<'_>) -> Reply;

    /// The result, if it is a tool's.
    fn as_tool_result(&self) -> Option<&CallToolResult> {
        None
    }
}

/// What a resource's registration says, for where its result does not.
pub(super) struct Defaults<'a> {
    pub(super) mime_type: Option<&'a str>,
    pub(super) cache: CacheHint,
}

/// Questions for the client, and the state for the run that gets their answers.
#[derive(Debug)]
pub(super) struct Questions(
    pub(super) BTreeMap<String, InputRequest>,
    pub(super) Vec<u8>,
);

impl Typed for CallToolResult {
    fn reply(self: Box<Self>, call: &Call, _: Defaults<'_>) -> Reply {
        adapted(call, *self)
    }

    fn as_tool_result(&self) -> Option<&CallToolResult> {
        Some(self)
    }
}

impl Typed for ReadResourceResult {
    fn reply(mut self: Box<Self>, call: &Call, defaults: Defaults<'_>) -> Reply {
        for contents in &mut self.contents {
            if contents.mime_type.is_none() && call.name() == Some(&contents.uri) {
                contents.mime_type = defaults.mime_type.map(String::from);
            }
        }
        self.ttl_ms.get_or_insert(defaults.cache.ttl_ms);
        self.cache_scope.get_or_insert(defaults.cache.scope);
        adapted(call, *self)
    }
}

impl Typed for GetPromptResult {
    fn reply(self: Box<Self>, call: &Call, _: Defaults<'_>) -> Reply {
        adapted(call, *self)
    }
}

impl Typed for CompleteResult {
    fn reply(self: Box<Self>, call: &Call, _: Defaults<'_>) -> Reply {
        adapted(call, *self)
    }
}

impl Typed for Value {
    fn reply(self: Box<Self>, call: &Call, _: Defaults<'_>) -> Reply {
        call.reply(&*self)
    }
}

impl Typed for Questions {
    fn reply(self: Box<Self>, call: &Call, _: Defaults<'_>) -> Reply {
        call.reply_input_required(self.0, self.1)
    }
}

fn adapted(call: &Call, mut result: impl Adapt + Serialize) -> Reply {
    result.adapt(call.revision());
    call.reply(&result)
}
