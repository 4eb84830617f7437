//! Which scopes a request needs, and whether a principal has them.

use alloc::string::String;
use alloc::vec::Vec;

use super::Challenge;
use crate::server::Principal;

/// A server's rules about scopes.
#[derive(Clone, Debug, Default)]
pub(in crate::server) struct Scopes {
    /// What every request needs.
    pub(in crate::server) required: Vec<String>,
    /// Pairs of a broad scope and one that it implies, directly or through others.
    implied: Vec<(String, String)>,
}

impl Scopes {
    pub(in crate::server) fn imply(&mut self, broad: &str, narrow: &str) {
        let (mut above, mut below) = (Vec::from([broad]), Vec::from([narrow]));
        let known = self.implied.clone();
        for (upper, lower) in &known {
            above.extend((lower == broad).then_some(upper.as_str()));
            below.extend((upper == narrow).then_some(lower.as_str()));
        }
        for upper in above {
            let pairs = below.iter().map(|&lower| (upper.into(), lower.into()));
            self.implied.extend(pairs);
        }
        self.implied.sort_unstable();
        self.implied.dedup();
    }

    /// Checks that `principal` has each of `needed`.
    pub(in crate::server) fn check<'a>(
        &'a self,
        principal: &Principal,
        needed: impl Iterator<Item = &'a String> + Clone,
    ) -> Result<(), Challenge> {
        let holds = |scope: &String| principal.scopes.contains(scope);
        let is_granted = |scope: &String| {
            let mut pairs = self.implied.iter();
            holds(scope) || pairs.any(|(broad, narrow)| narrow == scope && holds(broad))
        };
        match needed.clone().all(is_granted) {
            true => Ok(()),
            false => Err(Challenge::InsufficientScope(self.listed(needed))),
        }
    }

    /// The required scopes and `more`, each once, as a challenge lists them.
    pub(super) fn listed<'a>(&'a self, more: impl IntoIterator<Item = &'a String>) -> String {
        let mut all = Vec::new();
        for scope in self.required.iter().chain(more) {
            if !all.contains(&scope.as_str()) {
                all.push(scope);
            }
        }
        all.join(" ")
    }
}

pub(in crate::server) fn split_scopes(scopes: &str) -> impl Iterator<Item = String> {
    scopes.split_ascii_whitespace().map(String::from)
}
