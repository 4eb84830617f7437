//! What replicas say to each other. Format 1 is `1`, a line of JSON, and any raw payload.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::json;
use crate::model::Change;
use crate::server::SessionId;
use crate::server::ids::NodeId;

const VERSION: u8 = b'1';

/// A message from a replica, for [`handle_message`](crate::server::Endpoint::handle_message).
#[derive(Clone)]
pub struct Message {
    pub(in crate::server) header: Header,
    pub(in crate::server) payload: Bytes,
}

impl Message {
    /// `None` if this is no message, or one in a format that this version does not know.
    pub fn decode(bytes: Vec<u8>) -> Option<Self> {
        let end = memchr::memchr(b'\n', &bytes)?;
        let header = serde_json::from_slice(bytes[..end].strip_prefix(&[VERSION])?).ok()?;
        let payload = Bytes::from(bytes).slice(end + 1..);
        Some(Self { header, payload })
    }

    /// The [shard](crate::server::Endpoint::shards) that it is for, among `count`. `None` means each.
    pub fn shard(&self, count: usize) -> Option<usize> {
        Some((self.header.session?.0 >> 120) as usize % count.max(1))
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message").finish_non_exhaustive()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::server) struct Header {
    pub(in crate::server) from: NodeId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::server) session: Option<Name>,
    /// Present if the sender waits for an [`Ack`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::server) ticket: Option<u64>,
    pub(in crate::server) body: Body,
}

impl Header {
    pub(in crate::server) fn encode(&self, payload: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(160 + payload.len());
        out.push(VERSION);
        json::write(&mut out, self).expect("a header holds only JSON");
        out.push(b'\n');
        out.extend_from_slice(payload);
        out
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::server) enum Body {
    /// A field of the session's record was set or deleted.
    Field(String, Option<String>),
    /// The session was deleted.
    Ended,
    /// The client cancelled the request with this raw id.
    Cancel(String),
    /// The payload is the client's answer to a question.
    Answer,
    /// The payload is a notification for the session's GET stream.
    Notify,
    /// Is the session's GET stream open there?
    Probe,
    Ack(Ack),
    Pull(Pull),
    /// The piece of a relayed stream that has this index.
    Piece(RelayId, u64, Piece),
    /// The client of a relayed stream is gone.
    Stop(RelayId),
    /// A change, as it happens.
    Change(Change),
    /// Changes that could not be sent as they happened. `None` if there were too many to keep.
    Backlog(Option<Vec<Change>>),
    /// There is a new sealing key.
    Keys,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::server) struct Ack {
    pub(in crate::server) ticket: u64,
    /// From the node that carried the session's changes until now: those that it had not sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::server) marks: Option<Vec<Change>>,
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub(in crate::server) is_listening: bool,
}

/// Asks for more of a relayed stream, and for a sign of life.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::server) struct Pull {
    pub(in crate::server) relay: RelayId,
    /// Until the first piece has come: the shard, stream and sequence of the client's last event.
    pub(in crate::server) start: Option<(u8, u64, u64)>,
    /// The milliseconds for which the client's credential still holds.
    pub(in crate::server) expires_in: Option<u64>,
    /// How many bytes may have been sent in all.
    pub(in crate::server) credit: u64,
}

/// The exchange at the client's end, and how often its relay has had to start over.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::server) struct RelayId(pub(in crate::server) u64, pub(in crate::server) u32);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::server) enum Piece {
    /// The payload, which may be empty, ends with the end of a frame.
    Frames,
    /// The payload ends within a frame.
    Part,
    /// The response is over.
    End,
    /// The stream had already ended, without an answer.
    NoContent,
    /// There is no such stream.
    Unknown,
    /// There is no such stream, because its node is shutting down.
    Closing,
    /// There is no such relay any more.
    Lost,
}

/// What stands for a session in the store, which must not learn its id: the byte that names its
/// shard, and 120 bits of a digest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::server) struct Name(u128);

impl Name {
    pub(in crate::server) fn of(session: SessionId) -> Self {
        let id = session.0.map(u64::to_be_bytes);
        let digest = Sha256::digest(id.as_flattened());
        let mut name = [id[0][0]; 16];
        name[1..].copy_from_slice(&digest[..15]);
        Self(u128::from_be_bytes(name))
    }

    pub(in crate::server) fn record(self) -> String {
        format!("session:{:032x}", self.0)
    }
}
