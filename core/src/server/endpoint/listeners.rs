//! Who wants to hear of which changes, and which of those they have yet to hear.
//!
//! A listener holds marks rather than a queue, so a slow one costs no more than its subscriptions
//! and never holds up a publisher. Changes of one thing that it has not heard of yet merge.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::Arc;
use alloc::vec::Vec;

use slotmap::SlotMap;
use smallvec::SmallVec;

use crate::model::Change;
use crate::server::ids::{ListenerKey, StreamKey};

const LISTS: [Change; 3] = [Change::Tools, Change::Prompts, Change::Resources];

/// How often each of the three lists has changed.
pub(super) type ListVersions = [u32; 3];

#[derive(Default)]
pub(super) struct Listeners {
    table: SlotMap<ListenerKey, Listener>,
    by_uri: BTreeMap<Arc<str>, BTreeSet<ListenerKey>>,
    versions: ListVersions,
}

#[derive(Default)]
pub(super) struct Listener {
    /// Its streams, with the one that was opened last at the end.
    pub(super) streams: SmallVec<[StreamKey; 2]>,
    /// The raw id of its `subscriptions/listen`. A session's listener has none.
    pub(super) subscription_id: Option<Box<[u8]>>,
    /// Its share of the budgets for what clients have the server remember.
    pub(super) bytes: usize,
    /// Whether its session's changes go out on another replica.
    pub(super) is_muted: bool,
    lists: [Option<ListMark>; 3],
    /// Each subscribed URI, and whether a change of it was ever sent.
    uris: BTreeMap<Arc<str>, bool>,
    dirty_uris: BTreeSet<Arc<str>>,
}

#[derive(Clone, Copy)]
struct ListMark {
    at_start: u32,
    heard: u32,
}

impl Listeners {
    pub(super) fn versions(&self) -> ListVersions {
        self.versions
    }

    /// Adds a listener to the `wanted` lists, which it knew at the versions `known`.
    pub(super) fn add(&mut self, wanted: [bool; 3], known: ListVersions) -> ListenerKey {
        let mark = |list: usize| {
            wanted[list].then_some(ListMark {
                at_start: known[list],
                heard: known[list],
            })
        };
        self.table.insert(Listener {
            lists: core::array::from_fn(mark),
            ..Listener::default()
        })
    }

    pub(super) fn remove(&mut self, key: ListenerKey) -> Option<Listener> {
        let listener = self.table.remove(key)?;
        listener.uris.keys().for_each(|uri| self.unindex(key, uri));
        Some(listener)
    }

    pub(super) fn is_subscribed(&self, key: ListenerKey, uri: &str) -> bool {
        self.table[key].uris.contains_key(uri)
    }

    pub(super) fn subscribe(&mut self, key: ListenerKey, uri: &str) {
        let uri = self
            .by_uri
            .get_key_value(uri)
            .map_or_else(|| uri.into(), |(shared, _)| shared.clone());
        self.by_uri.entry(uri.clone()).or_default().insert(key);
        self.table[key].uris.insert(uri, false);
    }

    pub(super) fn unsubscribe(&mut self, key: ListenerKey, uri: &str) {
        self.table[key].uris.remove(uri);
        self.table[key].dirty_uris.remove(uri);
        self.unindex(key, uri);
    }

    /// Marks a change, and gives the listeners that it concerns.
    pub(super) fn mark(&mut self, change: &Change) -> Vec<ListenerKey> {
        if let Change::Resource(uri) = change {
            let Some((uri, keys)) = self.by_uri.get_key_value(uri.as_str()) else {
                return Vec::new();
            };
            for &key in keys {
                self.table[key].dirty_uris.insert(uri.clone());
            }
            return keys.iter().copied().collect();
        }
        let Some(list) = LISTS.iter().position(|list| list == change) else {
            return Vec::new();
        };
        self.versions[list] = self.versions[list].wrapping_add(1);
        self.table
            .iter()
            .filter(|(_, listener)| listener.lists[list].is_some())
            .map(|(key, _)| key)
            .collect()
    }

    /// Marks again all that was ever sent to a listener, because some of it may have been lost.
    pub(super) fn mark_sent_again(&mut self, key: ListenerKey) {
        let listener = &mut self.table[key];
        listener
            .lists
            .iter_mut()
            .flatten()
            .for_each(|mark| mark.heard = mark.at_start);
        let sent = listener.uris.iter().filter(|(_, was_sent)| **was_sent);
        listener.dirty_uris.extend(sent.map(|(uri, _)| uri.clone()));
    }

    /// Marks a change for one listener, if it concerns it.
    pub(super) fn mark_one(&mut self, key: ListenerKey, change: &Change) {
        let listener = &mut self.table[key];
        if let Change::Resource(uri) = change {
            let subscribed = listener.uris.get_key_value(uri.as_str());
            listener
                .dirty_uris
                .extend(subscribed.map(|(uri, _)| uri.clone()));
        } else if let Some(list) = LISTS.iter().position(|list| list == change)
            && let Some(mark) = &mut listener.lists[list]
        {
            mark.heard = self.versions[list].wrapping_sub(1);
            mark.at_start = mark.heard;
        }
    }

    /// Marks all of a listener's resources, and those of its lists that are `changing`.
    pub(super) fn mark_all(&mut self, key: ListenerKey, changing: [bool; 3]) {
        for (list, _) in LISTS.iter().zip(changing).filter(|(_, changing)| *changing) {
            self.mark_one(key, list);
        }
        let listener = &mut self.table[key];
        listener.dirty_uris.extend(listener.uris.keys().cloned());
    }

    /// Clears a listener's marks as if their changes had not happened.
    pub(super) fn clear_marks(&mut self, key: ListenerKey) {
        let listener = &mut self.table[key];
        for (mark, heard) in listener.lists.iter_mut().zip(self.versions) {
            *mark = mark.map(|_| ListMark {
                at_start: heard,
                heard,
            });
        }
        listener.dirty_uris.clear();
    }

    pub(super) fn keys(&self) -> Vec<ListenerKey> {
        self.table.keys().collect()
    }

    pub(super) fn uris(&self, key: ListenerKey) -> impl Iterator<Item = &str> {
        self.table[key].uris.keys().map(|uri| &**uri)
    }

    /// Clears a listener's marks, and gives the changes that they stood for.
    pub(super) fn take_changes(&mut self, key: ListenerKey) -> Vec<Change> {
        let listener = &mut self.table[key];
        let mut changes = Vec::new();
        for ((mark, version), list) in listener.lists.iter_mut().zip(self.versions).zip(LISTS) {
            if let Some(mark) = mark.as_mut().filter(|mark| mark.heard != version) {
                mark.heard = version;
                changes.push(list);
            }
        }
        for uri in core::mem::take(&mut listener.dirty_uris) {
            changes.push(Change::Resource((*uri).into()));
            listener.uris.insert(uri, true);
        }
        changes
    }

    pub(super) fn is_empty(&self) -> bool {
        self.table.is_empty() && self.by_uri.is_empty()
    }

    fn unindex(&mut self, key: ListenerKey, uri: &str) {
        let Some(keys) = self.by_uri.get_mut(uri) else {
            return;
        };
        keys.remove(&key);
        if keys.is_empty() {
            self.by_uri.remove(uri);
        }
    }
}

impl core::ops::Index<ListenerKey> for Listeners {
    type Output = Listener;

    fn index(&self, key: ListenerKey) -> &Listener {
        &self.table[key]
    }
}

impl core::ops::IndexMut<ListenerKey> for Listeners {
    fn index_mut(&mut self, key: ListenerKey) -> &mut Listener {
        &mut self.table[key]
    }
}
