//! Our readers, with their input split at random.

use fastrand::Rng;
use mcp_sansio::http::Headers;
use mcp_sansio::http1::{BodyLength, BodyReader, Error, Framing, HeadReader};

use crate::Message;

/// The whole requests before the first fault or the connection's end.
pub(crate) fn requests(mut wire: &[u8], rng: &mut Rng) -> Vec<Message> {
    let (mut heads, mut messages) = (HeadReader::new(4096), Vec::new());
    while let Some((head, framing)) = read_head(&mut wire, rng, |input| heads.read_request(input))
        && let Some(body) = read_body(&mut wire, rng, framing)
    {
        // hyper gives a target only in its normal form.
        let target = head.target().parse::<hyper::Uri>();
        let target = target.map_or(head.target().into(), |uri| uri.to_string());
        messages.push(message(target, head.headers(), body));
        if !framing.keep_alive {
            break;
        }
    }
    messages
}

pub(crate) fn response(mut wire: &[u8], rng: &mut Rng) -> Option<Message> {
    let mut heads = HeadReader::new(4096);
    loop {
        let (head, framing) = read_head(&mut wire, rng, |input| heads.read_response(input))?;
        if head.status >= 200 {
            let body = read_body(&mut wire, rng, framing)?;
            return Some(message(head.status.to_string(), &head.headers, body));
        }
    }
}

fn read_head<T>(
    wire: &mut &[u8],
    rng: &mut Rng,
    mut read: impl FnMut(&mut &[u8]) -> Result<Option<T>, Error>,
) -> Option<T> {
    let mut arrived = 0;
    while arrived < wire.len() {
        arrived = wire.len().min(arrived + piece_size(rng));
        let mut input = &wire[..arrived];
        let head = read(&mut input).ok()?;
        (*wire, arrived) = (&wire[arrived - input.len()..], input.len());
        if head.is_some() {
            return head;
        }
    }
    None
}

fn read_body(wire: &mut &[u8], rng: &mut Rng, framing: Framing) -> Option<Vec<u8>> {
    let (mut reader, mut body) = (BodyReader::new(framing.length), Vec::new());
    while !reader.is_done() && !wire.is_empty() {
        let arrived = wire.len().min(piece_size(rng));
        let mut input = &wire[..arrived];
        body.extend(reader.read(&mut input).ok()?.unwrap_or_default());
        *wire = &wire[arrived - input.len()..];
    }
    (reader.is_done() || framing.length == BodyLength::UntilClose).then_some(body)
}

fn piece_size(rng: &mut Rng) -> usize {
    1 << rng.u8(..9)
}

fn message(subject: String, headers: &Headers, body: Vec<u8>) -> Message {
    Message {
        subject,
        notes: headers.get_all("x-note").map(Vec::from).collect(),
        body,
    }
}
