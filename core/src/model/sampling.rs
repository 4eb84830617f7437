//! A server's request for a message from the client's language model.

use alloc::{boxed::Box, string::String, vec, vec::Vec};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Content, JsonObject, MediaContent, Role, TextContent, Tool, wire};

/// The parameters of `sampling/createMessage`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CreateMessageRequestParams {
    /// The conversation so far.
    pub messages: Vec<SamplingMessage>,
    /// The most tokens to sample.
    pub max_tokens: u64,
    /// A system prompt, which the client may change or drop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// Which model the server would like.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_preferences: Option<ModelPreferences>,
    /// Context from MCP servers to attach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub include_context: Option<IncludeContext>,
    /// The sampling temperature.
    #[serde(serialize_with = "wire::optional_number")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// Text that ends the sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_sequences: Option<Vec<String>>,
    /// Passed on to the model's provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<JsonObject>,
    /// Tools that the model may use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<Tool>>,
    /// Whether it has to use them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<ToolChoice>,
}

impl CreateMessageRequestParams {
    /// Asks for the next message of a conversation.
    pub fn new(messages: impl Into<Vec<SamplingMessage>>, max_tokens: u64) -> Self {
        Self {
            messages: messages.into(),
            max_tokens,
            ..Self::default()
        }
    }

    /// Asks for the answer to one message from the user.
    pub fn prompt(text: impl Into<String>, max_tokens: u64) -> Self {
        Self::new(vec![SamplingMessage::user(text.into())], max_tokens)
    }

    setters! {
        system_prompt: impl Into<String>,
        model_preferences: ModelPreferences,
        include_context: IncludeContext,
        temperature: f64,
        stop_sequences: Vec<String>,
        metadata: JsonObject,
        tools: impl Into<Vec<Tool>>,
        tool_choice: ToolChoice,
    }
}

/// The answer to `sampling/createMessage`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CreateMessageResult {
    /// Who speaks: normally the model.
    pub role: Role,
    /// What was sampled.
    pub content: SamplingBlocks,
    /// The model that was used.
    pub model: String,
    /// Why it stopped, such as `endTurn`, `maxTokens` or `toolUse`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// Metadata for extensions, sent as `_meta`.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl CreateMessageResult {
    /// A message from `model`.
    pub fn new(model: impl Into<String>, content: impl Into<SamplingBlocks>) -> Self {
        Self {
            role: Role::Assistant,
            content: content.into(),
            model: model.into(),
            stop_reason: None,
            meta: None,
        }
    }

    /// The text of the first text block.
    pub fn first_text(&self) -> Option<&str> {
        self.content
            .as_slice()
            .iter()
            .find_map(|block| match block {
                SamplingContent::Text(content) => Some(content.text.as_str()),
                _ => None,
            })
    }

    setters!(stop_reason: impl Into<String>);
}

/// One message of a conversation with a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SamplingMessage {
    /// Who says it.
    pub role: Role,
    /// What is said.
    pub content: SamplingBlocks,
    /// Metadata for extensions, sent as `_meta`.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl SamplingMessage {
    /// A message from `role`.
    pub fn new(role: Role, content: impl Into<SamplingBlocks>) -> Self {
        Self {
            role,
            content: content.into(),
            meta: None,
        }
    }

    /// A message from the user.
    pub fn user(content: impl Into<SamplingBlocks>) -> Self {
        Self::new(Role::User, content)
    }

    /// A message from the model.
    pub fn assistant(content: impl Into<SamplingBlocks>) -> Self {
        Self::new(Role::Assistant, content)
    }
}

/// The blocks of a message. A string, a block or a list of blocks converts into it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum SamplingBlocks {
    /// A list, which revisions before 2025-11-25 do not have.
    Many(Vec<SamplingContent>),
    /// A single block.
    One(SamplingContent),
}

impl SamplingBlocks {
    /// The blocks, however they were sent.
    pub fn as_slice(&self) -> &[SamplingContent] {
        match self {
            Self::Many(blocks) => blocks,
            Self::One(block) => core::slice::from_ref(block),
        }
    }
}

impl From<Vec<SamplingContent>> for SamplingBlocks {
    fn from(blocks: Vec<SamplingContent>) -> Self {
        Self::Many(blocks)
    }
}

impl From<SamplingContent> for SamplingBlocks {
    fn from(block: SamplingContent) -> Self {
        Self::One(block)
    }
}

impl From<String> for SamplingBlocks {
    fn from(text: String) -> Self {
        Self::One(SamplingContent::Text(TextContent::new(text)))
    }
}

impl From<&str> for SamplingBlocks {
    fn from(text: &str) -> Self {
        String::from(text).into()
    }
}

/// One block of a message to or from a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum SamplingContent {
    /// Text.
    Text(TextContent),
    /// An image.
    Image(Box<MediaContent>),
    /// A sound.
    Audio(Box<MediaContent>),
    /// The model calls a tool.
    ToolUse(Box<ToolUseContent>),
    /// What that call gave.
    ToolResult(Box<ToolResultContent>),
}

/// A model's call of a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolUseContent {
    /// Ties the call to its result.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The arguments.
    pub input: JsonObject,
    /// Metadata for extensions, sent as `_meta`.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ToolUseContent {
    /// A call of the tool `name`, which its result will know by `id`.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: JsonObject) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            input,
            meta: None,
        }
    }
}

/// The result of a model's call of a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolResultContent {
    /// The `id` of the call.
    pub tool_use_id: String,
    /// The result, for the model.
    pub content: Vec<Content>,
    /// The result, for programs.
    #[serde(default, deserialize_with = "wire::present")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_content: Option<Value>,
    /// Whether the tool failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_error: Option<bool>,
    /// Metadata for extensions, sent as `_meta`.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

impl ToolResultContent {
    /// The result of the call whose `id` is `tool_use_id`.
    pub fn new(tool_use_id: impl Into<String>, content: impl Into<Vec<Content>>) -> Self {
        Self {
            tool_use_id: tool_use_id.into(),
            content: content.into(),
            ..Self::default()
        }
    }

    setters!(structured_content: Value, is_error: bool);
}

/// What a server would like in a model. Each priority runs from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ModelPreferences {
    /// Models to consider, best first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hints: Option<Vec<ModelHint>>,
    /// How much a low price matters.
    #[serde(serialize_with = "wire::optional_number")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_priority: Option<f64>,
    /// How much speed matters.
    #[serde(serialize_with = "wire::optional_number")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed_priority: Option<f64>,
    /// How much capability matters.
    #[serde(serialize_with = "wire::optional_number")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intelligence_priority: Option<f64>,
}

impl ModelPreferences {
    setters! {
        hints: impl Into<Vec<ModelHint>>,
        cost_priority: f64,
        speed_priority: f64,
        intelligence_priority: f64,
    }
}

/// Suggests a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ModelHint {
    /// A part of its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl ModelHint {
    setters!(name: impl Into<String>);
}

/// The servers whose context a client should attach to a sampling request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum IncludeContext {
    /// No server.
    None,
    /// The server that asks.
    ThisServer,
    /// Every connected server.
    AllServers,
}

/// Controls a model's use of tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolChoice {
    /// Absent means [`ToolChoiceMode::Auto`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<ToolChoiceMode>,
}

impl ToolChoice {
    setters!(mode: ToolChoiceMode);
}

/// Whether a model has to use a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ToolChoiceMode {
    /// The model decides.
    Auto,
    /// It must use at least one.
    Required,
    /// It must use none.
    None,
}
