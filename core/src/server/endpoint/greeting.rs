//! What the server says about itself in `initialize` and `server/discover`.

use alloc::string::{String, ToString};

use crate::model::{
    Adapt, DiscoverResult, InitializeResult, JsonObject, Revision, ServerCapabilities,
};
use crate::server::Config;
use crate::server::reply::SERVER_INFO_KEY;

pub(super) struct Greeting {
    pub(super) capabilities: ServerCapabilities,
    /// Results of `initialize`, encoded on first use.
    encoded: [Option<String>; Revision::ALL.len()],
}

impl Greeting {
    pub(super) fn new(config: &Config, offered: &ServerCapabilities) -> Self {
        let mut capabilities = config.capabilities.clone();
        capabilities.merge(offered);
        Self {
            capabilities,
            encoded: Default::default(),
        }
    }

    /// The result of `initialize`, as JSON.
    pub(super) fn initialize(&mut self, config: &Config, revision: Revision) -> &str {
        self.encoded[revision as usize].get_or_insert_with(|| {
            let mut result = InitializeResult {
                protocol_version: revision.as_str().into(),
                capabilities: self.capabilities.clone(),
                server_info: config.info.clone(),
                instructions: config.instructions.clone(),
                meta: None,
            };
            if !config.keeps_sessions {
                withdraw_changes(&mut result.capabilities);
            }
            result.adapt(revision);
            serde_json::to_string(&result).expect("the result holds only JSON")
        })
    }

    pub(super) fn discover(&self, config: &Config) -> DiscoverResult {
        let mut meta = JsonObject::new();
        meta.insert(SERVER_INFO_KEY.into(), serde_json::json!(config.info));
        DiscoverResult {
            supported_versions: Revision::ALL.iter().map(Revision::to_string).collect(),
            capabilities: self.capabilities.clone(),
            instructions: config.instructions.clone(),
            ttl_ms: None,
            cache_scope: None,
            meta: Some(meta),
        }
    }

    /// Which of the lists of tools, prompts and resources announce their changes.
    pub(super) fn changing_lists(&self) -> [bool; 3] {
        let ServerCapabilities {
            tools,
            prompts,
            resources,
            ..
        } = &self.capabilities;
        [
            tools.as_ref().and_then(|tools| tools.list_changed),
            prompts.as_ref().and_then(|prompts| prompts.list_changed),
            resources
                .as_ref()
                .and_then(|resources| resources.list_changed),
        ]
        .map(|declared| declared == Some(true))
    }

    pub(super) fn takes_subscriptions(&self) -> bool {
        self.capabilities
            .resources
            .as_ref()
            .is_some_and(|resources| resources.subscribe == Some(true))
    }
}

/// Without a session there is no GET stream to carry a change.
fn withdraw_changes(capabilities: &mut ServerCapabilities) {
    for list in [&mut capabilities.tools, &mut capabilities.prompts]
        .into_iter()
        .flatten()
    {
        list.list_changed = None;
    }
    if let Some(resources) = &mut capabilities.resources {
        *resources = Default::default();
    }
}
