//! The decoder agrees with `sse-core` however its input is split, and reads back any encoded text.
#![no_main]

use mcp_sansio::sse::{Decoder, EventTooLarge, Frame};
use sse_core::{SseDecoder, SseEvent};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [size, wire @ ..] = input else { return };
    let size = usize::from(size % 32) + 1;
    let expected = Ok(decode_elsewhere(wire));
    assert_eq!(decode(Decoder::new(), wire, usize::MAX), expected);
    assert_eq!(decode(Decoder::new(), wire, size), expected);

    let limited = |size| decode(Decoder::with_max_event_bytes(24), wire, size);
    let whole = limited(usize::MAX);
    assert!(whole.is_err() || whole == expected);
    assert_eq!(whole, limited(size));

    let (text, mut encoded) = (String::from_utf8_lossy(wire), Vec::new());
    Frame::new().data(&text).encode(&mut encoded).unwrap();
    let lines = text.replace("\r\n", "\n").replace('\r', "\n");
    let expected = vec![["message".into(), lines, String::new()]];
    assert_eq!(decode(Decoder::new(), &encoded, size), Ok(expected));
});

/// Each event's type, data and id.
type Events = Vec<[String; 3]>;

fn decode(mut decoder: Decoder, wire: &[u8], size: usize) -> Result<Events, EventTooLarge> {
    let mut events = Vec::new();
    for mut piece in wire.chunks(size) {
        while let Some(event) = decoder.decode(&mut piece)? {
            events.push([event.event, event.data, event.id].map(String::from));
        }
    }
    Ok(events)
}

fn decode_elsewhere(mut wire: &[u8]) -> Events {
    let (mut decoder, mut events) = (SseDecoder::new(), Vec::new());
    while let Some(event) = decoder.next(&mut wire) {
        if let SseEvent::Message(message) = event.unwrap() {
            let id = message.last_event_id.as_deref().unwrap_or("").into();
            events.push([message.event.into(), message.data, id]);
        }
    }
    events
}
