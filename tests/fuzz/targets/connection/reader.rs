//! The client's end of a connection, which checks what the server writes.

use mcp_sansio::http1::{BodyReader, HeadReader};
use mcp_sansio::sse::Decoder;
use serde_json::Value;

/// The last session id, event id, question id and `requestState`, in the order of `NAMES`.
#[derive(Default)]
pub struct Secrets([String; 4]);

const NAMES: &[u8; 4] = b"SEQR";

impl Secrets {
    pub fn fill_in(&self, text: &[u8]) -> Vec<u8> {
        let mut pieces = text.split(|&byte| byte == b'$');
        let mut filled = pieces.next().unwrap_or_default().to_vec();
        for piece in pieces {
            match NAMES.iter().position(|name| piece.first() == Some(name)) {
                Some(index) => filled.extend(self.0[index].bytes().chain(piece[1..].to_vec())),
                None => filled.extend(piece),
            }
        }
        filled
    }

    fn learn(&mut self, message: &[u8]) {
        let text = str::from_utf8(message).expect("a message is UTF-8");
        serde_json::from_str::<serde::de::IgnoredAny>(text).expect("a message is JSON");
        let message: Value = text.parse().unwrap_or_default();
        if let (Some(id), true) = (message["id"].as_str(), message["method"].is_string()) {
            self.0[2] = id.into();
        }
        if let Some(state) = message["result"]["requestState"].as_str() {
            self.0[3] = state.into();
        }
    }
}

pub struct Reader {
    heads: HeadReader,
    buffer: Vec<u8>,
    body: Option<(BodyReader, Option<Decoder>, Vec<u8>)>,
    /// All that was sent, because the answer to a HEAD has a length and yet no body.
    sent: Vec<u8>,
}

impl Reader {
    pub fn new() -> Self {
        Self {
            heads: HeadReader::new(1 << 16),
            buffer: Vec::new(),
            body: None,
            sent: Vec::new(),
        }
    }

    pub fn note_request(&mut self, bytes: &[u8]) {
        self.sent.extend_from_slice(bytes);
    }

    pub fn check(&mut self, output: &[u8], secrets: &mut Secrets) {
        if self.sent.windows(4).any(|word| word == b"HEAD") {
            return;
        }
        self.buffer.extend_from_slice(output);
        let mut input = &self.buffer[..];
        loop {
            let Some((reader, decoder, json)) = &mut self.body else {
                let Some((head, framing)) = self.heads.read_response(&mut input).unwrap() else {
                    break;
                };
                if let Some(id) = head.headers.get("mcp-session-id") {
                    secrets.0[0] = str::from_utf8(id).unwrap().into();
                }
                let media = head.headers.get("content-type").unwrap_or_default();
                let decoder = media.starts_with(b"text/").then(Decoder::new);
                self.body = Some((BodyReader::new(framing.length), decoder, Vec::new()));
                continue;
            };
            match (reader.read(&mut input).unwrap(), decoder) {
                (Some(piece), None) => json.extend_from_slice(piece),
                (Some(mut piece), Some(decoder)) => {
                    while let Some(event) = decoder.decode(&mut piece).unwrap() {
                        secrets.0[1] = event.id.into();
                        if !event.data.is_empty() {
                            secrets.learn(event.data.as_bytes());
                        }
                    }
                }
                (None, _) if !reader.is_done() => break,
                (None, _) => {
                    if !json.is_empty() {
                        secrets.learn(json);
                    }
                    self.body = None;
                }
            }
        }
        self.buffer.drain(..self.buffer.len() - input.len());
    }
}
