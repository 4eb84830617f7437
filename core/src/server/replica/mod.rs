//! What an endpoint needs from a shared store to be one of many replicas of a server.
//!
//! After [`Endpoint::join_replicas`](super::Endpoint::join_replicas), an endpoint emits
//! [`Action::Store`](super::Action::Store). Its host:
//!
//! - carries out each [`Command`], in order, and passes its [`Outcome`] to
//!   [`handle_outcome`](super::Endpoint::handle_outcome);
//! - passes each [`Message`] for this node or for all nodes to
//!   [`handle_message`](super::Endpoint::handle_message), in the store's order;
//! - says with [`handle_link`](super::Endpoint::handle_link) when both begin to work, and whenever
//!   a message may have been lost.
//!
//! The store holds *records*: named sets of text fields, with a time to live. It also remembers each
//! record's *holders*, the nodes that have opened it. It need not understand a field or a message.
//! `mcp-sansio-valkey` is such a host.

mod message;

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

pub(super) use message::{Ack, Body, Header, Name, Piece, Pull, RelayId};
pub use message::{DecodeError, Message};

/// A record's fields and their values.
pub type Fields = Vec<(String, String)>;

/// One atomic step for the store.
#[derive(Debug)]
#[non_exhaustive]
pub struct Command {
    /// Give this back with the outcome.
    pub ticket: Ticket,
    /// What to do.
    pub operation: Operation,
}

/// Ties an [`Outcome`] to its [`Command`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub(super) number: u64,
    pub(super) shard: u8,
}

impl Ticket {
    /// The index of the [shard](super::Endpoint::shards) that waits for the outcome.
    pub fn shard(self) -> usize {
        self.shard.into()
    }
}

/// What the store is asked to do. A `ttl` only ever lengthens a record's life.
///
/// A host must carry out each kind, so this list is closed.
pub enum Operation {
    /// Make this node a holder of a record, and give [`Outcome::Record`].
    Open {
        /// The record's name.
        record: String,
        /// What to create it with if it is missing. With no fields it stays missing.
        initial: Fields,
        /// How long it must live.
        ttl: Duration,
    },
    /// Change a record, and tell its holders. To a node that is not one of them it is missing.
    Edit {
        /// The record's name.
        record: String,
        /// Fields to set, or with `None` to delete.
        fields: Vec<(String, Option<String>)>,
        /// A message for every holder, this node included. One that is not there stops being one.
        notice: Option<Vec<u8>>,
        /// How long it must live.
        ttl: Duration,
    },
    /// Remove a record, and tell its holders.
    Remove {
        /// The record's name.
        record: String,
        /// A message for every holder, this node included.
        notice: Vec<u8>,
        /// How long any operation on the name then gives [`Outcome::Removed`].
        remember: Duration,
    },
    /// Send a message to one node.
    Send {
        /// What [`join_replicas`](super::Endpoint::join_replicas) gave there.
        node: String,
        /// For [`Message::decode`].
        message: Vec<u8>,
    },
    /// Send a message to every node, this one included.
    Broadcast {
        /// For [`Message::decode`].
        message: Vec<u8>,
    },
}

/// How an [`Operation`] went.
#[non_exhaustive]
pub enum Outcome {
    /// It was opened, and has these fields.
    Record(Fields),
    /// It was done, and this many nodes were there to be sent its message.
    Reached(usize),
    /// There is no such record.
    Missing,
    /// The record was removed a short while ago.
    Removed,
    /// It may or may not have been done.
    Failed,
}

/// Leaves out fields and messages, which hold keys and clients' data.
impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open { record, .. } => write!(f, "Open({record})"),
            Self::Edit { record, .. } => write!(f, "Edit({record})"),
            Self::Remove { record, .. } => write!(f, "Remove({record})"),
            Self::Send { node, .. } => write!(f, "Send({node})"),
            Self::Broadcast { .. } => f.write_str("Broadcast"),
        }
    }
}

/// Leaves out a record's fields.
impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Record(_) => f.write_str("Record(..)"),
            Self::Reached(count) => write!(f, "Reached({count})"),
            Self::Missing => f.write_str("Missing"),
            Self::Removed => f.write_str("Removed"),
            Self::Failed => f.write_str("Failed"),
        }
    }
}
