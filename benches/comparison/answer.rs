//! Reads one HTTP response and checks all of it: status, id, frames and text.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use httparse::Status::Complete;
use mcp_sansio::sse::Decoder;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::step::{Expect, PROGRESS_TOKEN, SESSION_VERSION};

/// A response in the course of arriving.
#[derive(Default)]
pub(crate) struct Answer {
    /// The session id that the last `initialize` on this connection was given.
    pub(crate) session: String,
    /// `None` until the head is read.
    framing: Option<Framing>,
    is_sse: bool,
    decoder: Decoder,
    /// A JSON body that came in chunks.
    gathered: Vec<u8>,
    tally: Tally,
}

#[derive(Clone, Copy)]
enum Framing {
    Length(usize),
    Chunked,
}

impl Answer {
    /// Advances `input` past what can be read, and returns whether that ended the response.
    pub(crate) fn read(&mut self, input: &mut &[u8], expect: &Expect, id: u64) -> Result<bool> {
        if self.framing.is_none() {
            self.read_head(input, expect)?;
        }
        match self.framing {
            None => return Ok(false),
            Some(_) if matches!(expect, Expect::OpenStream) => {
                ensure!(self.is_sse, "the GET did not open an event stream");
            }
            Some(Framing::Length(length)) => {
                let Some(body) = input.split_off(..length) else {
                    return Ok(false);
                };
                match self.is_sse {
                    true => self.read_events(body, expect, id)?,
                    false => self.tally.check(body, expect, id)?,
                }
            }
            Some(Framing::Chunked) => {
                loop {
                    match next_chunk(input)? {
                        None => return Ok(false),
                        Some([]) => break,
                        Some(chunk) if self.is_sse => self.read_events(chunk, expect, id)?,
                        Some(chunk) => self.gathered.extend_from_slice(chunk),
                    }
                }
                self.tally.check(&self.gathered, expect, id)?;
                self.gathered.clear();
            }
        }
        self.framing = None;
        let answered = std::mem::take(&mut self.tally).answered;
        let needs_result = matches!(expect, Expect::Session | Expect::Text { .. });
        ensure!(answered || !needs_result, "the response held no result");
        Ok(true)
    }

    fn read_head(&mut self, input: &mut &[u8], expect: &Expect) -> Result<()> {
        let mut headers = [httparse::EMPTY_HEADER; 24];
        let mut head = httparse::Response::new(&mut headers);
        let Complete(head_len) = head.parse(input)? else {
            return Ok(());
        };
        let status = head.code.unwrap_or_default();
        let accepted = matches!((expect, status), (_, 200) | (Expect::Success, 200..300));
        ensure!(accepted, "status {status}: {}", excerpt(&input[head_len..]));

        let header = |name: &str| {
            let found = head
                .headers
                .iter()
                .find(|h| h.name.eq_ignore_ascii_case(name));
            found.and_then(|header| str::from_utf8(header.value).ok())
        };
        if matches!(expect, Expect::Session) {
            let session = header("mcp-session-id").context("no session id")?;
            session.clone_into(&mut self.session);
        }
        self.is_sse = header("content-type").is_some_and(|t| t.starts_with("text/event-stream"));
        self.framing = Some(match header("transfer-encoding") {
            Some(_) => Framing::Chunked,
            None => Framing::Length(header("content-length").unwrap_or("0").parse()?),
        });
        *input = &input[head_len..];
        Ok(())
    }

    fn read_events(&mut self, mut bytes: &[u8], expect: &Expect, id: u64) -> Result<()> {
        while let Some(event) = self.decoder.decode(&mut bytes)? {
            self.tally.check(event.data.as_bytes(), expect, id)?;
        }
        Ok(())
    }
}

/// Takes one whole chunk. The last one is empty.
fn next_chunk<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>> {
    let size = httparse::parse_chunk_size(input)
        .ok()
        .context("bad chunk size")?;
    let Complete((start, size)) = size else {
        return Ok(None);
    };
    let end = start + usize::try_from(size)?;
    Ok(input.split_off(..end + 2).map(|chunk| &chunk[start..end]))
}

/// The messages of one response so far.
#[derive(Default)]
struct Tally {
    frames: u32,
    answered: bool,
}

impl Tally {
    fn check(&mut self, json: &[u8], expect: &Expect, id: u64) -> Result<()> {
        // A priming event is empty, and a notification's answer may hold anything.
        if json.is_empty() || matches!(expect, Expect::Success) {
            return Ok(());
        }
        let unexpected = || format!("unexpected message: {}", excerpt(json));
        let message: Message = serde_json::from_slice(json).with_context(unexpected)?;
        ensure!(!self.answered, "a message followed the result");
        let result = match (message.result, message.method, message.params) {
            (Some(result), ..) => result,
            (None, Some("notifications/progress"), Some(params)) => {
                self.frames += 1;
                let (got, due) = (params.progress, self.frames);
                ensure!(got == f64::from(due), "progress {got} in place of {due}");
                ensure!(params.progress_token == PROGRESS_TOKEN, "the wrong token");
                return Ok(());
            }
            _ => bail!(unexpected()),
        };
        ensure!(message.id == Some(id), "the wrong id: {}", excerpt(json));
        self.answered = true;
        let right = match expect {
            Expect::Text { text, frames } => {
                let got = self.frames;
                ensure!(
                    got == *frames,
                    "{got} of {frames} frames came with the call"
                );
                let structured = result.structured_content;
                !result.is_error
                    && structured.is_none_or(|json| json.get() == text)
                    && result.content.is_some_and(|[only]| only.text == *text)
            }
            _ => result.protocol_version == Some(SESSION_VERSION),
        };
        ensure!(right, "the wrong result: {}", excerpt(json));
        Ok(())
    }
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<u64>,
    method: Option<&'a str>,
    params: Option<Progress>,
    #[serde(borrow)]
    result: Option<Outcome<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    progress_token: u64,
    progress: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome<'a> {
    #[serde(borrow)]
    content: Option<[Content<'a>; 1]>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    #[serde(default)]
    is_error: bool,
    protocol_version: Option<&'a str>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

fn excerpt(bytes: &[u8]) -> String {
    bytes[..bytes.len().min(200)].escape_ascii().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::floor::canned_answer;
    use crate::step::FIRST_ID;

    fn expect(frames: u32) -> Expect {
        let text = "hello".into();
        Expect::Text { text, frames }
    }

    fn read(response: &str, expect: &Expect) -> Result<bool> {
        Answer::default().read(&mut response.as_bytes(), expect, FIRST_ID)
    }

    #[test]
    fn every_part_of_an_answer_is_checked() {
        let right = String::from_utf8(canned_answer(&expect(2))).unwrap();
        assert!(read(&right, &expect(2)).unwrap());
        assert!(!read(&right[..right.len() - 1], &expect(2)).unwrap());
        assert!(read(&right, &expect(3)).is_err());
        for (part, spoilt, complaint) in [
            ("200 OK", "500 OK", "status 500"),
            ("1000000000", "1000000001", "wrong id"),
            ("hello", "hellO", "wrong result"),
            (r#""progress":2"#, r#""progress":3"#, "in place of 2"),
            (r#"Token":1"#, r#"Token":2"#, "wrong token"),
            (r#""result""#, r#""error" "#, "unexpected message"),
            (
                r#"data: {"jsonrpc":"2.0","id""#,
                r#":     {"jsonrpc":"2.0","id""#,
                "no result",
            ),
        ] {
            let error = read(&right.replace(part, spoilt), &expect(2)).unwrap_err();
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }

    #[test]
    fn a_chunked_body_is_checked_whole() {
        let canned = String::from_utf8(canned_answer(&expect(0))).unwrap();
        let (first, second) = canned.split_once("\r\n\r\n").unwrap().1.split_at(16);
        let response = format!(
            "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n\
             10\r\n{first}\r\n{:x}\r\n{second}\r\n0\r\n\r\n",
            second.len()
        );
        assert!(read(&response, &expect(0)).unwrap());
        assert!(read(&response.replace("hello", "hellO"), &expect(0)).is_err());
    }
}
