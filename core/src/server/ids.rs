use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::value::RawValue;
use slotmap::{Key, KeyData};

/// How much of an event id may be spent on the ids of its stream's requests, before encoding.
const MAX_PURPOSE_BYTES: usize = 512;
const GET_PURPOSE: &str = "get";

slotmap::new_key_type! {
    pub(super) struct ExchangeKey;
    pub(super) struct StreamKey;
    pub(super) struct CallKey;
    pub(super) struct ListenerKey;
}

/// Names one HTTP response in the making. Once that has ended, the id matches nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExchangeId {
    pub(super) key: ExchangeKey,
    pub(super) shard: u8,
}

impl ExchangeId {
    /// The index of the [shard](super::Endpoint::shards) that holds the exchange.
    pub fn shard(self) -> usize {
        self.shard.into()
    }
}

/// Names one run of a handler. Once that has ended, the id matches nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId {
    pub(super) key: CallKey,
    pub(super) round: u8,
    pub(super) shard: u8,
}

impl CallId {
    /// The index of the [shard](super::Endpoint::shards) that holds the call.
    pub fn shard(self) -> usize {
        self.shard.into()
    }
}

/// The value of `Mcp-Session-Id`: a byte that names the shard, and 120 random bits.
///
/// It is a secret. `Display` gives all of it, and `Debug` none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub(super) [u64; 2]);

impl SessionId {
    /// The index of the session's shard, among `count`.
    pub fn shard(self, count: usize) -> usize {
        (self.0[0] >> 56) as usize % count.max(1)
    }

    pub(super) fn new(shard: u8, [high, low]: [u64; 2]) -> Self {
        Self([u64::from(shard) << 56 | high >> 8, low])
    }

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let ([high, low], []) = text.as_chunks::<16>() else {
            return None;
        };
        Some(Self([hex(high)?, hex(low)?]))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}{:016x}", self.0[0], self.0[1])
    }
}

impl fmt::Debug for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SessionId(..)")
    }
}

/// Tells one run of a server from every other, so that an id from elsewhere is never mistaken for
/// one of its own.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub(super) struct NodeId(pub(super) u64);

impl NodeId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        hex(text.as_bytes()).map(Self)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

/// The id of an SSE event: `node-shard-stream-sequence`. The priming event has sequence 0.
///
/// A replica writes `node.purpose` for `node`, so that another can end the stream properly if this
/// one dies. The purpose is `get`, or base64 of a JSON array of the ids of the stream's requests.
#[derive(Clone, Debug)]
pub(super) struct EventId {
    pub(super) node: NodeId,
    pub(super) shard: u8,
    pub(super) stream: StreamKey,
    pub(super) sequence: u64,
    pub(super) purpose: Option<Box<str>>,
}

impl EventId {
    /// What all ids of one stream start with.
    pub(super) fn prefix(node: NodeId, shard: u8, stream: StreamKey) -> String {
        format!("{:x}-{shard}-{:x}-", node.0, stream.data().as_ffi())
    }

    /// The same on a replica, for a stream that answers `requests` or else is a GET stream.
    pub(super) fn replica_prefix(
        node: NodeId,
        shard: u8,
        stream: StreamKey,
        requests: Option<&[&str]>,
    ) -> String {
        let purpose = match requests.map(|ids| format!("[{}]", ids.join(","))) {
            None => GET_PURPOSE.into(),
            Some(ids) if ids.len() <= MAX_PURPOSE_BYTES => STANDARD_NO_PAD.encode(ids),
            Some(_) => String::new(),
        };
        format!("{node}.{purpose}-{shard}-{:x}-", stream.data().as_ffi())
    }

    pub(super) fn is_of_get_stream(&self) -> bool {
        self.purpose.as_deref() == Some(GET_PURPOSE)
    }

    /// The raw ids of the requests that the stream answers, as far as this says.
    pub(super) fn requests(&self) -> Vec<String> {
        let decode = |purpose: &str| {
            let json = STANDARD_NO_PAD.decode(purpose).ok();
            let json = json.filter(|json| json.len() <= MAX_PURPOSE_BYTES)?;
            let ids: Vec<&RawValue> = serde_json::from_slice(&json).ok()?;
            Some(ids.iter().map(|id| id.get().into()).collect())
        };
        self.purpose.as_deref().and_then(decode).unwrap_or_default()
    }

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let (node, rest) = str::from_utf8(text).ok()?.split_once('-')?;
        let (node, purpose) = match node.split_once('.') {
            Some((node, purpose)) => (node, Some(purpose.into())),
            None => (node, None),
        };
        let (shard, rest) = rest.split_once('-')?;
        let (stream, sequence) = rest.split_once('-')?;
        Some(Self {
            node: NodeId::parse(node)?,
            purpose,
            shard: shard.parse().ok()?,
            stream: KeyData::from_ffi(hex(stream.as_bytes())?).into(),
            sequence: sequence.parse().ok()?,
        })
    }
}

/// The id of a request to the client: the string `node-number`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct QuestionId {
    pub(super) node: NodeId,
    pub(super) number: u64,
}

impl fmt::Display for QuestionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{}", self.node.0, self.number)
    }
}

impl QuestionId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (node, number) = text.split_once('-')?;
        Some(Self {
            node: NodeId::parse(node)?,
            number: number.parse().ok()?,
        })
    }
}

#[inline]
fn hex(digits: &[u8]) -> Option<u64> {
    // Random digits defeat the branch predictor, so this has no branch that depends on them.
    let (mut number, mut valid) = (0, (1..=16).contains(&digits.len()));
    for &digit in digits {
        valid &= (digit.wrapping_sub(b'0') < 10) | (digit.wrapping_sub(b'a') < 6);
        number = number << 4 | u64::from((digit & 15) + 9 * (digit >> 6));
    }
    valid.then_some(number)
}
