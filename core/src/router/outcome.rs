//! What handlers may return.

use alloc::{borrow::Cow, boxed::Box, string::String, vec, vec::Vec};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::typed::Typed;
use super::{Error, Result, schema};
use crate::model::{
    CallToolResult, CompleteResult, Completion, Content, GetPromptResult, PromptMessage,
    ReadResourceResult, ResourceContents,
};
use crate::server::Reply;

/// How a handler ended, whatever its kind and whatever the client's revision.
///
/// It comes from one of the `Into…` traits of this module, an [`Error`] or a finished [`Reply`].
/// [`Handler::reply`](super::Handler::reply) or [`Router::reply`](super::Router::reply) turns it
/// into the answer to a call.
#[derive(Debug)]
#[must_use]
pub struct Outcome(pub(super) Kind);

#[derive(Debug)]
pub(super) enum Kind {
    ToolText(Cow<'static, str>),
    /// A structured result, already serialized.
    ToolJson(String),

    ResourceText(Cow<'static, str>),
    ResourceBlob(Cow<'static, [u8]>),
    Typed(Box<dyn Typed>),
    Reply(Reply),
    Error(Error),
}

impl Kind {
    pub(super) fn typed(result: impl Typed + 'static) -> Self {
        Self::Typed(Box::new(result))
    }
}

impl Outcome {
    /// The result of a raw method, which must serialize as a JSON object. `()` is the empty one.
    pub fn raw(result: Result<impl Serialize>) -> Self {
        match result.and_then(|result| Ok(serde_json::to_value(result)?)) {
            Ok(Value::Null) => Self(Kind::typed(serde_json::json!({}))),
            Ok(result) => Self(Kind::typed(result)),
            Err(error) => error.into(),
        }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self(Kind::Error(error))
    }
}

impl From<Reply> for Outcome {
    fn from(reply: Reply) -> Self {
        Self(Kind::Reply(reply))
    }
}

/// What a tool may return: text, content blocks, [`Json`], nothing, or a [`Result`] of those.
pub trait IntoToolResult {
    /// Converts the value.
    fn into_tool_result(self) -> Outcome;

    /// The schema that the structured content of this type always follows, if it has any.
    fn output_schema() -> Option<Value> {
        None
    }
}

/// What reading a resource may return: text, bytes, whole contents, or a [`Result`] of those.
///
/// Text and bytes get the URI that was read and the registered MIME type. `None` is "not found".
pub trait IntoResourceResult {
    /// Converts the value.
    fn into_resource_result(self) -> Outcome;
}

/// What a prompt may return: one message from the user, several messages, or a [`Result`] of those.
pub trait IntoPromptResult {
    /// Converts the value.
    fn into_prompt_result(self) -> Outcome;
}

/// What a completion may return: a list of values, or a [`Result`] of one.
pub trait IntoCompletion {
    /// Converts the value.
    fn into_completion(self) -> Outcome;
}

/// A structured tool result. Its type gives the tool's output schema, and a copy is sent as text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<T>(pub T);

impl<T: Serialize + JsonSchema> IntoToolResult for Json<T> {
    fn into_tool_result(self) -> Outcome {
        match serde_json::to_string(&self.0) {
            Ok(json) => Outcome(Kind::ToolJson(json)),
            Err(error) => Error::from(error).into(),
        }
    }

    fn output_schema() -> Option<Value> {
        Some(schema::of_output::<T>())
    }
}

/// Implements a conversion trait for each listed type, for `Outcome`, and for `Result`.
///
/// A `Result` must have this module's error, which lets closures use `?` without naming it.
macro_rules! conversions {
    (
        $trait:ident::$method:ident { $($value:tt: $type:ty => $kind:expr,)* }
        $($in_result:item)?
    ) => {
        $(impl $trait for $type {
            fn $method(self) -> Outcome {
                let $value = self;
                Outcome($kind)
            }
        })*

        impl $trait for Outcome {
            fn $method(self) -> Outcome {
                self
            }
        }

        impl<T: $trait> $trait for Result<T> {
            fn $method(self) -> Outcome {
                self.map_or_else(Outcome::from, T::$method)
            }

            $($in_result)?
        }
    };
}

conversions! {
    IntoToolResult::into_tool_result {
        text: String => Kind::ToolText(text.into()),
        text: &'static str => Kind::ToolText(text.into()),
        (): () => Kind::typed(CallToolResult::default()),
        block: Content => vec![block].into_tool_result().0,
        blocks: Vec<Content> => CallToolResult::new(blocks).into_tool_result().0,
        result: CallToolResult => Kind::typed(result),
    }

    fn output_schema() -> Option<Value> {
        T::output_schema()
    }
}

conversions! {
    IntoResourceResult::into_resource_result {
        text: String => Kind::ResourceText(text.into()),
        text: &'static str => Kind::ResourceText(text.into()),
        bytes: Vec<u8> => Kind::ResourceBlob(bytes.into()),
        bytes: &'static [u8] => Kind::ResourceBlob(bytes.into()),
        contents: ResourceContents => vec![contents].into_resource_result().0,
        parts: Vec<ResourceContents> => ReadResourceResult::new(parts).into_resource_result().0,
        result: ReadResourceResult => Kind::typed(result),
    }
}

impl<T: IntoResourceResult> IntoResourceResult for Option<T> {
    fn into_resource_result(self) -> Outcome {
        self.ok_or_else(Error::not_found).into_resource_result()
    }
}

conversions! {
    IntoPromptResult::into_prompt_result {
        text: String => PromptMessage::user(text).into_prompt_result().0,
        text: &'static str => PromptMessage::user(text).into_prompt_result().0,
        message: PromptMessage => vec![message].into_prompt_result().0,
        messages: Vec<PromptMessage> => GetPromptResult::new(messages).into_prompt_result().0,
        result: GetPromptResult => Kind::typed(result),
    }
}

conversions! {
    IntoCompletion::into_completion {
        values: Vec<String> => Completion::new(values).into_completion().0,
        values: Vec<&str> => Completion::new(values).into_completion().0,
        completion: Completion => CompleteResult { completion, meta: None }.into_completion().0,
        result: CompleteResult => Kind::typed(result),
    }
}
