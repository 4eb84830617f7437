//! A list that clients page through.
//!
//! Entries are sorted by key and a cursor names the last key of its page. So a cursor stays valid
//! whatever is added or removed, and means the same on every replica.

use alloc::{boxed::Box, collections::BTreeMap, format, string::String, vec::Vec};
use core::ops::Bound;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;

use super::RegisterError;
use super::reply::write_cache_hint;
use crate::model::{Adapt, CacheHint, Revision};
use crate::server::{Call, Reply};
use crate::{json, jsonrpc};

pub(super) struct Catalog<V> {
    /// The member of a list result that holds the entries.
    member: &'static str,
    entries: BTreeMap<String, (Listing, V)>,
}

/// A definition as JSON, newest form first, each with the oldest revision that it serves.
struct Listing(Vec<(Revision, Box<str>)>);

impl<V> Catalog<V> {
    pub(super) fn new(member: &'static str) -> Self {
        Self {
            member,
            entries: BTreeMap::new(),
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&V> {
        self.entries.get(key).map(|(_, value)| value)
    }

    pub(super) fn values(&self) -> impl DoubleEndedIterator<Item = &V> {
        self.entries.values().map(|(_, value)| value)
    }

    pub(super) fn insert(
        &mut self,
        kind: &'static str,
        key: &str,
        definition: &(impl Adapt + Clone + Serialize),
        value: V,
    ) -> Result<(), RegisterError> {
        if key.is_empty() {
            return Err(RegisterError::new(kind, key, "it has no name"));
        }
        if self.entries.contains_key(key) {
            return Err(RegisterError::new(kind, key, "it is already registered"));
        }
        self.entries
            .insert(key.into(), (Listing::new(definition), value));
        Ok(())
    }

    pub(super) fn remove(&mut self, key: &str) -> bool {
        self.entries.remove(key).is_some()
    }

    pub(super) fn list(&self, call: &Call, page_size: usize, cache: CacheHint) -> Reply {
        let start = match self.start(call) {
            Some(start) => start,
            None => return call.reply_error(jsonrpc::Error::invalid_params("invalid cursor")),
        };
        let mut rest = self.entries.range((start, Bound::Unbounded));
        call.reply_with(|out| {
            write_cache_hint(out, call, cache);
            json::write_str(out, self.member);
            out.extend_from_slice(b":[");
            let mut last = None;
            for (key, (listing, _)) in rest.by_ref().take(page_size) {
                if last.replace(key).is_some() {
                    out.push(b',');
                }
                out.extend_from_slice(listing.json(call.revision()).as_bytes());
            }
            out.push(b']');
            if let (Some(last), Some(_)) = (last, rest.next()) {
                out.extend_from_slice(br#","nextCursor":"#);
                json::write_str(
                    out,
                    &BASE64_URL_SAFE_NO_PAD.encode(format!("{}:{last}", self.member)),
                );
            }
        })
    }

    /// Where the requested page starts, or `None` if the cursor is not one of this list's.
    fn start(&self, call: &Call) -> Option<Bound<String>> {
        let cursor = match call
            .params_json()
            .and_then(|params| json::member(params, "cursor"))
        {
            None | Some("\"\"") => return Some(Bound::Unbounded),
            Some(cursor) => json::string(cursor)?,
        };
        let cursor = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(&*cursor).ok()?).ok()?;
        let (member, key) = cursor.split_once(':')?;
        (member == self.member).then(|| Bound::Excluded(key.into()))
    }
}

impl Listing {
    fn new(definition: &(impl Adapt + Clone + Serialize)) -> Self {
        let mut forms: Vec<(Revision, Box<str>)> = Vec::new();
        for &revision in Revision::ALL {
            let mut definition = definition.clone();
            definition.adapt(revision);
            let json = serde_json::to_string(&definition).expect("definitions are plain data");
            match forms.last_mut() {
                Some((oldest, newer)) if **newer == json => *oldest = revision,
                _ => forms.push((revision, json.into())),
            }
        }
        Self(forms)
    }

    fn json(&self, revision: Revision) -> &str {
        let form = self.0.iter().find(|(oldest, _)| *oldest <= revision);
        &form.expect("the last form serves the oldest revision").1
    }
}
