use alloc::format;
use alloc::string::String;
use core::fmt;

use slotmap::{Key, KeyData};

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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NodeId(pub(super) u64);

/// The id of an SSE event: `node-shard-stream-sequence`. The priming event has sequence 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct EventId {
    pub(super) node: NodeId,
    pub(super) shard: u8,
    pub(super) stream: StreamKey,
    pub(super) sequence: u64,
}

impl EventId {
    /// What all ids of one stream start with.
    pub(super) fn prefix(node: NodeId, shard: u8, stream: StreamKey) -> String {
        format!("{:x}-{shard}-{:x}-", node.0, stream.data().as_ffi())
    }

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let (node, rest) = str::from_utf8(text).ok()?.split_once('-')?;
        let (shard, rest) = rest.split_once('-')?;
        let (stream, sequence) = rest.split_once('-')?;
        Some(Self {
            node: NodeId(hex(node.as_bytes())?),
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
            node: NodeId(hex(node.as_bytes())?),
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
