//! Heads and bodies, of requests and of responses: how the input is split changes nothing.
#![no_main]

use mcp_sansio::http1::{BodyReader, Framing, HeadReader};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [size, wire @ ..] = input else { return };
    for is_request in [true, false] {
        let whole = read(wire, usize::MAX, is_request);
        assert_eq!(whole, read(wire, usize::from(size % 32) + 1, is_request));
    }
});

/// A head as text, its framing, the content, and whether that was whole.
type Message = (String, Framing, Vec<u8>, bool);

/// The messages before the first fault.
fn read(wire: &[u8], size: usize, is_request: bool) -> Vec<Message> {
    let mut heads = HeadReader::new(512);
    let mut body: Option<BodyReader> = None;
    let (mut messages, mut buffer) = (Vec::<Message>::new(), Vec::new());
    for piece in wire.chunks(size) {
        buffer.extend_from_slice(piece);
        let mut input = &buffer[..];
        loop {
            if let (Some(reader), Some((.., content, is_whole))) = (&mut body, messages.last_mut())
            {
                match reader.read(&mut input) {
                    Ok(Some(piece)) => content.extend_from_slice(piece),
                    Ok(None) if reader.is_done() => (*is_whole, body) = (true, None),
                    Ok(None) => break assert!(input.is_empty()),
                    Err(_) => return messages,
                }
                continue;
            }
            let head = match is_request {
                true => heads.read_request(&mut input).map(describe),
                false => heads.read_response(&mut input).map(describe),
            };
            match head {
                Ok(Some((head, framing))) => {
                    body = Some(BodyReader::new(framing.length));
                    messages.push((head, framing, Vec::new(), false));
                }
                Ok(None) => break assert!(input.len() < 512),
                Err(_) => return messages,
            }
        }
        buffer.drain(..buffer.len() - input.len());
    }
    messages
}

fn describe(head: Option<(impl std::fmt::Debug, Framing)>) -> Option<(String, Framing)> {
    head.map(|(head, framing)| (format!("{head:?}"), framing))
}
