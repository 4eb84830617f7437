//! What has come for one call or listener, and has not been read.

use std::collections::{BTreeSet, VecDeque};
use std::task::Waker;

use mcp_sansio::client::{Error, Notification, RawResult};
use mcp_sansio::model::Change;
use serde_json::Value;

/// Past this many unread bytes a call's connection is left unread, which holds its server back.
const CALL_BACKLOG: usize = 256 << 10;
/// A listener may share its connection, so it cannot hold that up. Past this it fails.
pub(super) const LISTENER_BACKLOG: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Mailbox {
    queue: VecDeque<Notification>,
    /// The changes in `queue`. Saying one again before it was read would add nothing.
    changes: BTreeSet<Change>,
    bytes: usize,
    pub(super) is_paused: bool,
    pub(super) accepted: Option<Vec<Change>>,
    pub(super) outcome: Option<Result<RawResult, Error>>,
    pub(super) waker: Option<Waker>,
}

impl Mailbox {
    pub(super) fn push(&mut self, notification: Notification) {
        if let Notification::Change(change) = &notification
            && !self.changes.insert(change.clone())
        {
            return;
        }
        self.bytes += size(&notification);
        self.queue.push_back(notification);
    }

    pub(super) fn pop(&mut self) -> Option<Notification> {
        let notification = self.queue.pop_front()?;
        self.bytes -= size(&notification);
        if let Notification::Change(change) = &notification {
            self.changes.remove(change);
        }
        Some(notification)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(super) fn is_listener(&self) -> bool {
        !self.changes.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes
            > if self.is_listener() {
                LISTENER_BACKLOG
            } else {
                CALL_BACKLOG
            }
    }
}

/// About how much memory it takes.
fn size(notification: &Notification) -> usize {
    let text = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    size_of::<Notification>()
        + match notification {
            Notification::Progress(progress) => text(&progress.message),
            Notification::Log(log) => text(&log.logger) + value_size(&log.data),
            Notification::Change(Change::Resource(uri)) => uri.len(),
            Notification::Other { method, params } => method.len() + params.len(),
            _ => 0,
        }
}

fn value_size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(value_size).sum(),
            Value::Object(members) => members
                .iter()
                .map(|(key, value)| key.len() + value_size(value))
                .sum(),
            _ => 0,
        }
}
