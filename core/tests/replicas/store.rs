//! The contract of `server::replica`, in memory.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use mcp_sansio::Instant;
use mcp_sansio::server::replica::{Operation, Outcome};

#[derive(Default)]
pub(crate) struct Store {
    pub(crate) records: BTreeMap<String, Record>,
    /// The messages that wait for each node that is subscribed.
    pub(crate) inboxes: BTreeMap<String, VecDeque<Vec<u8>>>,
    /// Those who read all messages and are no node, as with Valkey's `PSUBSCRIBE *`.
    pub(crate) onlookers: usize,
    pub(crate) commands: usize,
    /// Every message that it has carried.
    pub(crate) transcript: Vec<String>,
}

#[derive(Default, Debug)]
pub(crate) struct Record {
    pub(crate) fields: BTreeMap<String, String>,
    holders: BTreeSet<String>,
    expires_at: Instant,
    is_removed: bool,
}

impl Store {
    pub(crate) fn execute(&mut self, now: Instant, node: &str, operation: Operation) -> Outcome {
        self.commands += 1;
        self.records.retain(|_, record| record.expires_at > now);
        match operation {
            Operation::Open { record, .. }
            | Operation::Edit { record, .. }
            | Operation::Remove { record, .. }
                if self.records.get(&record).is_some_and(|it| it.is_removed) =>
            {
                Outcome::Removed
            }
            Operation::Open {
                record,
                initial,
                ttl,
            } => {
                if initial.is_empty() && !self.records.contains_key(&record) {
                    return Outcome::Missing;
                }
                let record = self.records.entry(record).or_insert_with(|| Record {
                    fields: initial.into_iter().collect(),
                    ..Record::default()
                });
                record.holders.insert(node.into());
                record.expires_at = record.expires_at.max(now + ttl);
                Outcome::Record(record.fields.clone().into_iter().collect())
            }
            Operation::Edit {
                record,
                fields,
                notice,
                ttl,
            } => {
                let record = self.records.get_mut(&record);
                let Some(record) = record.filter(|it| it.holders.contains(node)) else {
                    return Outcome::Missing;
                };
                for (field, value) in fields {
                    match value {
                        Some(value) => record.fields.insert(field, value),
                        None => record.fields.remove(&field),
                    };
                }
                record.expires_at = record.expires_at.max(now + ttl);
                let Some(notice) = notice else {
                    return Outcome::Reached(0);
                };
                record.holders.retain(|it| self.inboxes.contains_key(it));
                let holders = record.holders.clone();
                self.send(&notice, |node| holders.contains(node))
            }
            Operation::Remove {
                record,
                notice,
                remember,
            } => {
                let removed = Record {
                    expires_at: now + remember,
                    is_removed: true,
                    ..Record::default()
                };
                let old = self.records.insert(record, removed).unwrap_or_default();
                self.send(&notice, |node| old.holders.contains(node))
            }
            Operation::Send { node, message } => self.send(&message, |other| other == node),
            Operation::Broadcast { message } => self.send(&message, |_| true),
        }
    }

    fn send(&mut self, message: &[u8], is_for: impl Fn(&str) -> bool) -> Outcome {
        self.transcript
            .push(String::from_utf8_lossy(message).into());
        let inboxes = self.inboxes.iter_mut().filter(|(node, _)| is_for(node));
        let reached = inboxes.map(|(_, inbox)| inbox.push_back(message.into()));
        Outcome::Reached(reached.count() + self.onlookers)
    }
}
