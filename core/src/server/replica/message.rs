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

/// Why bytes are not a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// They are in the format with this number.
    #[error("the message is in format {0}, which this replica cannot read")]
    Format(u8),
    /// They are damaged, or a kind of message that is unknown here.
    #[error("the message is malformed, or of a kind that this replica does not know")]
    Malformed,
}

impl Message {
    /// Reads what an [`Operation`](super::Operation) gave the store to send.
    ///
    /// # Errors
    ///
    /// If this is no message, or one from a later release. Log that, and go on with the next.
    pub fn decode(bytes: Vec<u8>) -> Result<Self, DecodeError> {
        let line = match bytes.split_first() {
            Some((&VERSION, rest)) => memchr::memchr(b'\n', rest).map(|end| &rest[..end]),
            Some((digit @ b'0'..=b'9', _)) => return Err(DecodeError::Format(digit - b'0')),
            _ => None,
        };
        let line = line.ok_or(DecodeError::Malformed)?;
        let header = serde_json::from_slice(line).map_err(|_| DecodeError::Malformed)?;
        let start = line.len() + 2;
        let payload = Bytes::from(bytes).slice(start..);
        Ok(Self { header, payload })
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

#[cfg(test)]
mod tests {
    use alloc::string::ToString;

    use super::*;

    /// Replicas of different releases meet in a rolling restart, so these must never change.
    #[test]
    fn each_message_of_format_1_is_read_and_written_as_it_was() {
        let about_a_session = [
            r#"{"field":["uri:a:",""]}"#,
            r#"{"field":["uri:a:",null]}"#,
            r#""ended""#,
            r#"{"cancel":"\"seven\""}"#,
            r#""answer""#,
            r#""notify""#,
            r#""probe""#,
            r#"{"ack":{"ticket":2}}"#,
            r#"{"ack":{"ticket":3,"marks":["tools"],"is_listening":true}}"#,
            r#"{"pull":{"relay":[4294967297,0],"start":[2,4294967297,0],"expires_in":60000,"credit":131072}}"#,
            r#"{"pull":{"relay":[4294967297,1],"start":null,"expires_in":null,"credit":0}}"#,
            r#"{"piece":[[4294967297,0],0,"frames"]}"#,
            r#"{"piece":[[4294967297,0],1,"part"]}"#,
            r#"{"piece":[[4294967297,0],2,"end"]}"#,
            r#"{"piece":[[4294967297,0],0,"no_content"]}"#,
            r#"{"piece":[[4294967297,0],0,"unknown"]}"#,
            r#"{"piece":[[4294967297,0],0,"closing"]}"#,
            r#"{"piece":[[4294967297,0],0,"lost"]}"#,
            r#"{"stop":[4294967297,0]}"#,
        ];
        let for_everyone = [
            r#"{"change":{"resource":"file:///a.txt"}}"#,
            r#"{"backlog":["tools","prompts","resources"]}"#,
            r#"{"backlog":null}"#,
            r#""keys""#,
        ];
        let session = r#""session":3158545464856075075180552194978429913,"ticket":2,"#;
        let all = (about_a_session
            .map(|body| (session, body, Some(2)))
            .into_iter())
        .chain(for_everyone.map(|body| ("", body, None)));
        for (about, body, shard) in all {
            let text = format!("1{{\"from\":794083374726,{about}\"body\":{body}}}\nraw\npayload");
            let message = Message::decode(text.clone().into()).expect(body);
            assert_eq!(message.shard(3), shard);
            assert_eq!(message.payload, "raw\npayload");
            assert_eq!(message.header.encode(&message.payload), text.as_bytes());
        }
    }

    #[test]
    fn new_members_are_skipped_and_anything_else_is_refused() {
        let decode = |text: &str| Message::decode(text.into()).map(drop);
        assert_eq!(
            decode("1{\"from\":1,\"new\":[],\"body\":\"keys\"}\n"),
            Ok(())
        );
        let later = decode("2{\"from\":1,\"body\":\"keys\"}\n").unwrap_err();
        assert!(later.to_string().contains("format 2"));
        for text in ["", "1", "1\n", "x\n", "1{\"from\":1,\"body\":\"new\"}\n"] {
            assert_eq!(decode(text), Err(DecodeError::Malformed));
        }
    }
}
