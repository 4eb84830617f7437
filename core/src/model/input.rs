//! What a server can ask a client for: its user's input, a sample, or its roots.

use alloc::{boxed::Box, collections::BTreeMap, string::String, vec::Vec};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CreateMessageRequestParams, JsonObject};

/// A server's question, as `{method, params}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "method")]
#[non_exhaustive]
pub enum InputRequest {
    /// Asks the user. The answer is an [`ElicitResult`].
    #[serde(rename = "elicitation/create")]
    Elicit {
        /// The form or URL.
        params: ElicitRequestParams,
    },
    /// Asks a model. The answer is a [`CreateMessageResult`](super::CreateMessageResult).
    #[serde(rename = "sampling/createMessage")]
    CreateMessage {
        /// The conversation to continue.
        params: Box<CreateMessageRequestParams>,
    },
    /// Asks for the client's roots. The answer is a [`ListRootsResult`].
    #[serde(rename = "roots/list")]
    ListRoots {
        /// Holds at most `_meta`.
        #[serde(skip_serializing_if = "Option::is_none")]
        params: Option<JsonObject>,
    },
}

impl InputRequest {
    /// The request's JSON-RPC method.
    pub fn method(&self) -> &'static str {
        match self {
            Self::Elicit { .. } => "elicitation/create",
            Self::CreateMessage { .. } => "sampling/createMessage",
            Self::ListRoots { .. } => "roots/list",
        }
    }
}

/// A stateless server's answer when it needs more before it can finish.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InputRequiredResult {
    /// The questions, by the keys that their answers must carry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_requests: Option<BTreeMap<String, InputRequest>>,
    /// To be sent back unchanged with the answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_state: Option<String>,
    /// Metadata for extensions, sent as `_meta`.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

/// The parameters of `elicitation/create`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum ElicitRequestParams {
    /// A form that the client shows.
    Form(ElicitRequestFormParams),
    /// A page that the user visits, for input that the client must not see.
    Url(ElicitRequestUrlParams),
}

/// How a user is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ElicitMode {
    /// With a form.
    Form,
    /// On a web page.
    Url,
}

/// A form for the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ElicitRequestFormParams {
    /// [`ElicitMode::Form`], which is also what its absence means.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<ElicitMode>,
    /// What is asked, and why.
    pub message: String,
    /// A JSON Schema of an object whose properties are strings, numbers, booleans or choices.
    pub requested_schema: Value,
}

impl ElicitRequestFormParams {
    /// A form with the fields of `requested_schema`.
    pub fn new(message: impl Into<String>, requested_schema: Value) -> Self {
        Self {
            mode: Some(ElicitMode::Form),
            message: message.into(),
            requested_schema,
        }
    }
}

/// A page for the user to visit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ElicitRequestUrlParams {
    /// [`ElicitMode::Url`].
    pub mode: ElicitMode,
    /// Why the user should go there.
    pub message: String,
    /// The page.
    pub url: String,
    /// Names the visit. Only 2025-11-25 has this field; there it defaults to a digest of `url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elicitation_id: Option<String>,
}

impl ElicitRequestUrlParams {
    /// Sends the user to `url`.
    pub fn new(message: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            mode: ElicitMode::Url,
            message: message.into(),
            url: url.into(),
            elicitation_id: None,
        }
    }

    setters!(elicitation_id: impl Into<String>);
}

/// The answer to `elicitation/create`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ElicitResult {
    /// What the user did.
    pub action: ElicitAction,
    /// The fields of an accepted form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<JsonObject>,
    /// Metadata for extensions, sent as `_meta`.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ElicitResult {
    /// An answer with no fields.
    pub fn new(action: ElicitAction) -> Self {
        Self {
            action,
            content: None,
            meta: None,
        }
    }

    /// A form that was filled in.
    pub fn accept(content: JsonObject) -> Self {
        Self {
            content: Some(content),
            ..Self::new(ElicitAction::Accept)
        }
    }
}

/// What a user did with a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ElicitAction {
    /// Submitted the form, or agreed to visit the page.
    Accept,
    /// Said no.
    Decline,
    /// Dismissed it without choosing.
    Cancel,
}

/// The answer to `roots/list`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ListRootsResult {
    /// The client's roots.
    pub roots: Vec<Root>,
    /// Metadata for extensions, sent as `_meta`.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ListRootsResult {
    /// A result with these roots.
    pub fn new(roots: impl IntoIterator<Item = Root>) -> Self {
        Self {
            roots: roots.into_iter().collect(),
            meta: None,
        }
    }
}

/// A directory or file that a server may work on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Root {
    /// Its `file://` URI.
    pub uri: String,
    /// A name for people to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Metadata for extensions, sent as `_meta`.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl Root {
    /// A root with no name.
    pub fn new(uri: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            ..Self::default()
        }
    }

    setters!(name: impl Into<String>);
}
