//! What each side says it can do.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::JsonObject;

/// What a server offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServerCapabilities {
    /// It has tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<ListCapability>,
    /// It has prompts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts: Option<ListCapability>,
    /// It has resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourcesCapability>,
    /// It sends log messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logging: Option<JsonObject>,
    /// It completes arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completions: Option<JsonObject>,
    /// Non-standard capabilities, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experimental: Option<JsonObject>,
    /// The settings of each supported extension, by identifier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extensions: Option<JsonObject>,
    /// Every other capability.
    #[serde(flatten)]
    pub other: JsonObject,
}

impl ServerCapabilities {
    /// Adds all that `other` offers. Where two settings conflict, the one in `self` stays.
    pub fn merge(&mut self, other: &Self) {
        let list = |ours: &mut ListCapability, theirs: &ListCapability| {
            ours.list_changed = ours.list_changed.max(theirs.list_changed);
        };
        merge_option(&mut self.tools, &other.tools, list);
        merge_option(&mut self.prompts, &other.prompts, list);
        merge_option(&mut self.resources, &other.resources, |ours, theirs| {
            ours.subscribe = ours.subscribe.max(theirs.subscribe);
            ours.list_changed = ours.list_changed.max(theirs.list_changed);
        });
        merge_option(&mut self.logging, &other.logging, merge_objects);
        merge_option(&mut self.completions, &other.completions, merge_objects);
        merge_option(&mut self.experimental, &other.experimental, merge_objects);
        merge_option(&mut self.extensions, &other.extensions, merge_objects);
        merge_objects(&mut self.other, &other.other);
    }

    setters! {
        tools: ListCapability,
        prompts: ListCapability,
        resources: ResourcesCapability,
        logging: JsonObject,
        completions: JsonObject,
        experimental: JsonObject,
        extensions: JsonObject,
    }
}

/// Support for a list of tools, prompts or roots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ListCapability {
    /// Changes to the list are announced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list_changed: Option<bool>,
}

impl ListCapability {
    setters!(list_changed: bool);
}

/// Support for resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ResourcesCapability {
    /// A client can subscribe to changes of one resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscribe: Option<bool>,
    /// Changes to the list are announced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list_changed: Option<bool>,
}

impl ResourcesCapability {
    setters!(subscribe: bool, list_changed: bool);
}

/// What a client can be asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClientCapabilities {
    /// It lists its roots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roots: Option<ListCapability>,
    /// It samples from a language model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampling: Option<SamplingCapability>,
    /// It puts questions to its user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elicitation: Option<ElicitationCapability>,
    /// Non-standard capabilities, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experimental: Option<JsonObject>,
    /// The settings of each supported extension, by identifier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extensions: Option<JsonObject>,
    /// Every other capability.
    #[serde(flatten)]
    pub other: JsonObject,
}

impl ClientCapabilities {
    setters! {
        roots: ListCapability,
        sampling: SamplingCapability,
        elicitation: ElicitationCapability,
        experimental: JsonObject,
        extensions: JsonObject,
    }
}

/// Support for sampling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SamplingCapability {
    /// It honours `includeContext`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<JsonObject>,
    /// It lets the model use tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<JsonObject>,
}

impl SamplingCapability {
    setters!(context: JsonObject, tools: JsonObject);
}

/// Support for elicitation. With neither mode named, it means forms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ElicitationCapability {
    /// It shows forms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub form: Option<JsonObject>,
    /// It sends its user to a URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<JsonObject>,
}

impl ElicitationCapability {
    /// Whether the client shows forms.
    pub fn has_forms(&self) -> bool {
        self.form.is_some() || self.url.is_none()
    }

    setters!(form: JsonObject, url: JsonObject);
}

fn merge_option<T: Clone>(ours: &mut Option<T>, theirs: &Option<T>, merge: impl Fn(&mut T, &T)) {
    match (ours.as_mut(), theirs) {
        (Some(ours), Some(theirs)) => merge(ours, theirs),
        (None, _) => ours.clone_from(theirs),
        (_, None) => {}
    }
}

fn merge_objects(ours: &mut JsonObject, theirs: &JsonObject) {
    for (key, theirs) in theirs {
        let ours = ours.entry(key).or_insert_with(|| theirs.clone());
        if let (Value::Object(ours), Value::Object(theirs)) = (ours, theirs) {
            merge_objects(ours, theirs);
        }
    }
}
