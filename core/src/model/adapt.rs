//! The one place that knows what each revision can express.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::mem;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Revision::{V2025_06_18, V2025_11_25, V2026_07_28};
use super::schema::choices;
use super::*;

/// Fits a message to the revision of the peer that will read it.
pub trait Adapt {
    /// Converts what `revision` spells differently, and leaves out what it cannot say.
    fn adapt(&mut self, revision: Revision);
}

/// Implements [`Adapt`] from a table: the fields that each revision introduced, the fields to adapt
/// in turn, and a function for whatever needs converting.
macro_rules! adapt {
    ($($type:ty {
        $(since $since:ident: $($new:ident),+;)*
        $(each: $($nested:ident),+;)?
        $(then: $convert:ident;)?
    })*) => {$(
        impl Adapt for $type {
            fn adapt(&mut self, revision: Revision) {
                $(if revision < $since { $(self.$new = None;)+ })*
                $($(self.$nested.adapt(revision);)+)?
                $($convert(self, revision);)?
            }
        }
    )*};
}

adapt! {
    Implementation { since V2025_06_18: title; since V2025_11_25: description, website_url, icons; }
    ServerCapabilities { since V2026_07_28: extensions; }
    ClientCapabilities {
        since V2025_06_18: elicitation;
        since V2026_07_28: extensions;
        each: elicitation, sampling;
    }
    ElicitationCapability { since V2025_11_25: form, url; }
    SamplingCapability { since V2025_11_25: context, tools; }
    InitializeRequestParams { each: capabilities, client_info; }
    InitializeResult { each: capabilities, server_info; }
    DiscoverResult { each: capabilities; }

    Annotations { since V2025_06_18: last_modified; }
    TextContent { since V2025_06_18: meta; each: annotations; }
    MediaContent { since V2025_06_18: meta; each: annotations; }
    EmbeddedResource { since V2025_06_18: meta; each: annotations, resource; }

    Tool { since V2025_11_25: icons; then: tool; }
    CallToolResult { each: content; then: tool_result; }
    ListToolsResult { since V2026_07_28: ttl_ms, cache_scope; each: tools; }

    Resource { since V2025_06_18: title, meta; since V2025_11_25: icons; each: annotations; }
    ResourceTemplate {
        since V2025_06_18: title, meta;
        since V2025_11_25: icons;
        each: annotations;
    }
    ResourceContents { since V2025_06_18: meta; }
    ReadResourceResult { since V2026_07_28: ttl_ms, cache_scope; each: contents; }
    ListResourcesResult { since V2026_07_28: ttl_ms, cache_scope; each: resources; }
    ListResourceTemplatesResult {
        since V2026_07_28: ttl_ms, cache_scope;
        each: resource_templates;
    }

    Prompt { since V2025_06_18: title, meta; since V2025_11_25: icons; each: arguments; }
    PromptArgument { since V2025_06_18: title; }
    PromptMessage { each: content; }
    GetPromptResult { each: messages; }
    ListPromptsResult { since V2026_07_28: ttl_ms, cache_scope; each: prompts; }

    CompleteRequestParams { since V2025_06_18: context; }
    CompleteResult { then: completion; }

    ElicitRequestFormParams { since V2025_11_25: mode; then: form; }
    ElicitRequestUrlParams { then: url; }
    CreateMessageRequestParams {
        since V2025_11_25: tools, tool_choice;
        each: messages, tools;
        then: sampling;
    }
    SamplingMessage { since V2025_11_25: meta; each: content; }
    ToolResultContent { each: content; then: sampled_tool_result; }
    Root { since V2025_06_18: meta; }
    ListRootsResult { each: roots; }
}

impl Adapt for Content {
    fn adapt(&mut self, revision: Revision) {
        match self {
            Self::Text(text) => text.adapt(revision),
            Self::Image(media) | Self::Audio(media) => media.adapt(revision),
            Self::Resource(embedded) => embedded.adapt(revision),
            Self::ResourceLink(link) => {
                link.adapt(revision);
                if revision < V2025_06_18 {
                    let mut text = TextContent::new(format!("{}: {}", link.name, link.uri));
                    text.annotations = link.annotations.take();
                    *self = Self::Text(text);
                }
            }
        }
    }
}

impl Adapt for InputRequest {
    fn adapt(&mut self, revision: Revision) {
        match self {
            Self::Elicit {
                params: ElicitRequestParams::Form(form),
            } => form.adapt(revision),
            Self::Elicit {
                params: ElicitRequestParams::Url(url),
            } => url.adapt(revision),
            Self::CreateMessage { params } => params.adapt(revision),
            Self::ListRoots { .. } => {}
        }
    }
}

impl Adapt for SamplingBlocks {
    fn adapt(&mut self, revision: Revision) {
        match self {
            Self::Many(blocks) => blocks.adapt(revision),
            Self::One(block) => block.adapt(revision),
        }
    }
}

impl Adapt for SamplingContent {
    fn adapt(&mut self, revision: Revision) {
        match self {
            Self::Text(text) => text.adapt(revision),
            Self::Image(media) | Self::Audio(media) => media.adapt(revision),
            _ if revision < V2025_11_25 => {
                *self = Self::Text(TextContent::new(json!(self).to_string()))
            }
            Self::ToolResult(result) => result.adapt(revision),
            Self::ToolUse(_) => {}
        }
    }
}

impl<T: Adapt> Adapt for Option<T> {
    fn adapt(&mut self, revision: Revision) {
        self.iter_mut().for_each(|value| value.adapt(revision));
    }
}

impl<T: Adapt> Adapt for Vec<T> {
    fn adapt(&mut self, revision: Revision) {
        self.iter_mut().for_each(|value| value.adapt(revision));
    }
}

impl<T: Adapt> Adapt for Box<T> {
    fn adapt(&mut self, revision: Revision) {
        T::adapt(self, revision);
    }
}

fn tool(tool: &mut Tool, revision: Revision) {
    if revision != V2025_11_25 {
        tool.execution = None;
    }
    if revision < V2026_07_28 {
        tool.output_schema
            .take_if(|schema| schema["type"] != "object");
        let schemas = tool.input_schema.iter_mut().chain(&mut tool.output_schema);
        // These revisions want an object where JSON Schema also allows `true` or `false`.
        for property in schemas.flat_map(properties) {
            match property {
                Value::Bool(true) => *property = json!({}),
                Value::Bool(false) => *property = json!({ "not": {} }),
                _ => {}
            }
        }
    }
    if revision < V2025_06_18 {
        tool.output_schema = None;
        tool.meta = None;
        if let Some(title) = tool.title.take() {
            tool.annotations.get_or_insert_default().title = Some(title);
        }
    }
}

fn tool_result(result: &mut CallToolResult, revision: Revision) {
    structured(
        &mut result.structured_content,
        &mut result.content,
        revision,
    );
}

fn sampled_tool_result(result: &mut ToolResultContent, revision: Revision) {
    structured(
        &mut result.structured_content,
        &mut result.content,
        revision,
    );
}

/// Whether `revision` has structured content of this kind.
pub(crate) fn carries_structured(revision: Revision, is_object: bool) -> bool {
    revision >= if is_object { V2025_06_18 } else { V2026_07_28 }
}

/// Structured content that cannot be sent becomes text, unless a text block already has it.
fn structured(value: &mut Option<Value>, content: &mut Vec<Content>, revision: Revision) {
    let Some(value) = value.take_if(|value| !carries_structured(revision, value.is_object()))
    else {
        return;
    };
    let is_copy = |text| serde_json::from_str::<Value>(text).is_ok_and(|copy| copy == value);
    if !content.iter().filter_map(Content::as_text).any(is_copy) {
        content.push(Content::text(value.to_string()));
    }
}

fn completion(result: &mut CompleteResult, _: Revision) {
    let completion = &mut result.completion;
    if completion.values.len() > Completion::MAX_VALUES {
        completion.values.truncate(Completion::MAX_VALUES);
        completion.has_more = Some(true);
    }
}

/// Before 2025-11-25 a form has one way to spell choices, no multiple choice, and defaults only for
/// booleans. A multiple choice becomes a text field that takes a comma-separated list.
fn form(form: &mut ElicitRequestFormParams, revision: Revision) {
    if revision >= V2025_11_25 {
        return;
    }
    for field in properties(&mut form.requested_schema) {
        let original = field.clone();
        let Some(field) = field.as_object_mut() else {
            continue;
        };
        if original["type"] != "boolean" {
            field.remove("default");
        }
        if original["type"] == "array" {
            let options = choices(&original["items"]).unwrap_or_default();
            let values: Vec<&str> = options
                .iter()
                .filter_map(|(value, _)| value.as_str())
                .collect();
            let lead = original["description"].as_str().unwrap_or_default();
            let description = format!(
                "{lead} (any of these, with commas between: {})",
                values.join(", ")
            );
            field.retain(|keyword, _| keyword == "title");
            field.insert("type".into(), "string".into());
            field.insert("description".into(), description.trim_start().into());
        } else if let Some(options) = field.remove("oneOf").and(choices(&original)) {
            field.insert(
                "enum".into(),
                options.iter().map(|option| option.0.clone()).collect(),
            );
            field.insert(
                "enumNames".into(),
                options.iter().map(|option| option.1.clone()).collect(),
            );
        }
    }
}

fn url(params: &mut ElicitRequestUrlParams, revision: Revision) {
    let digest = || -> String { BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(&params.url)[..18]) };
    params.elicitation_id =
        (revision == V2025_11_25).then(|| params.elicitation_id.clone().unwrap_or_else(digest));
}

/// Before 2025-11-25 a message holds exactly one block.
fn sampling(params: &mut CreateMessageRequestParams, revision: Revision) {
    if revision < V2025_11_25 {
        for message in mem::take(&mut params.messages) {
            let blocks = message.content.as_slice().iter().cloned();
            params
                .messages
                .extend(blocks.map(|block| SamplingMessage::new(message.role, block)));
        }
    }
}

fn properties(schema: &mut Value) -> impl Iterator<Item = &mut Value> {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    properties.into_iter().flat_map(JsonObject::values_mut)
}
