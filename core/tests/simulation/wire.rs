//! A client's HTTP: requests as bytes, and bytes as one response.

use fastrand::Rng;
use mcp_sansio::http1::{BodyReader, HeadReader};
use mcp_sansio::sse::Decoder;
use serde_json::Value;

/// `fields` is whole lines. A body is sent with its length or in chunks.
pub(crate) fn request(method: &str, fields: &str, body: Option<&Value>, rng: &mut Rng) -> String {
    let head = format!("{method} /mcp HTTP/1.1\r\nhost: localhost\r\n{fields}");
    let Some(body) = body.map(Value::to_string) else {
        return head + "\r\n";
    };
    let head = head + "content-type: application/json\r\n";
    if rng.u8(..4) > 0 {
        return format!("{head}content-length: {}\r\n\r\n{body}", body.len());
    }
    let (front, back) = body.split_at(rng.usize(1..body.len()));
    let chunks = [front, back, ""].map(|chunk| format!("{:x}\r\n{chunk}\r\n", chunk.len()));
    format!(
        "{head}transfer-encoding: chunked\r\n\r\n{}",
        chunks.concat()
    )
}

#[derive(Default)]
pub(crate) struct Reader {
    /// Zero until the head has come.
    pub(crate) status: u16,
    pub(crate) session: Option<String>,
    pub(crate) keeps_alive: bool,
    pub(crate) last_event: Option<String>,
    /// The head so far, and then a JSON body so far.
    buffer: Vec<u8>,
    body: Option<BodyReader>,
    events: Option<Decoder>,
}

impl Reader {
    pub(crate) fn is_done(&self) -> bool {
        self.body.as_ref().is_some_and(BodyReader::is_done)
    }

    /// The JSON-RPC messages that `piece` completes.
    pub(crate) fn read(&mut self, mut piece: &[u8]) -> Vec<Value> {
        let Some(body) = &mut self.body else {
            return self.read_head(piece);
        };
        let mut messages = Vec::new();
        while let Some(mut content) = body.read(&mut piece).unwrap() {
            let Some(events) = &mut self.events else {
                self.buffer.extend_from_slice(content);
                continue;
            };
            while let Some(event) = events.decode(&mut content).unwrap() {
                if !event.id.is_empty() {
                    self.last_event = Some(event.id.into());
                }
                if !event.data.is_empty() {
                    messages.push(event.data.parse().unwrap());
                }
            }
        }
        assert!(piece.is_empty(), "bytes after the response");
        if body.is_done() && !self.buffer.is_empty() {
            match serde_json::from_slice(&self.buffer).unwrap() {
                Value::Array(batch) => messages = batch,
                message => messages.push(message),
            }
        }
        messages
    }

    fn read_head(&mut self, piece: &[u8]) -> Vec<Value> {
        let bytes = [&std::mem::take(&mut self.buffer), piece].concat();
        let mut rest = &bytes[..];
        let Some((head, framing)) = HeadReader::new(4096).read_response(&mut rest).unwrap() else {
            self.buffer = bytes;
            return Vec::new();
        };
        let field = |name| str::from_utf8(head.headers.get(name)?).ok();
        let is_stream = field("content-type").is_some_and(|media| media.starts_with("text/"));
        (self.status, self.keeps_alive) = (head.status, framing.keep_alive);
        self.session = field("mcp-session-id").map(String::from);
        self.events = is_stream.then(Decoder::new);
        self.body = Some(BodyReader::new(framing.length));
        self.read(rest)
    }
}
