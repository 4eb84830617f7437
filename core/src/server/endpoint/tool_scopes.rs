//! The scopes that single tools require.

use alloc::vec::Vec;

use super::Endpoint;
use crate::server::auth::{Challenge, split_scopes};
use crate::server::gate::Kind;

impl Endpoint {
    /// Sets the scopes, separated by spaces, that a call of `tool` needs beside the
    /// [server's](crate::server::Config::require_scopes). A request that lacks one gets 403, and
    /// none of its messages runs.
    ///
    /// The rule goes by name, so set it before the tool appears. It must be set on each shard.
    pub fn set_tool_scopes(&mut self, tool: &str, scopes: &str) {
        match Vec::from_iter(split_scopes(scopes)) {
            scopes if scopes.is_empty() => self.tool_scopes.remove(tool),
            scopes => self.tool_scopes.insert(tool.into(), scopes),
        };
    }

    pub(super) fn check_tool_scopes(&self, kind: &Kind) -> Result<(), Challenge> {
        let messages = match kind {
            Kind::Stateless(message, _) => core::slice::from_ref(message),
            Kind::InSession(_, messages) | Kind::Sessionless(_, messages) => messages.as_slice(),
            Kind::Initialize(_) | Kind::Get(..) | Kind::Delete(..) => return Ok(()),
        };
        let needed = messages
            .iter()
            .filter(|message| message.method() == "tools/call")
            .filter_map(|message| self.tool_scopes.get(message.name()?))
            .flatten();
        match &messages[0].source.principal {
            Some(principal) => self.gate.config().scopes.check(principal, needed),
            None if needed.count() == 0 => Ok(()),
            None => Err(Challenge::Missing),
        }
    }
}
