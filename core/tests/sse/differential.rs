//! Seeded comparisons with `sse-core`, an independent parser.

use std::time::Duration;

use fastrand::Rng;
use mcp_sansio::sse::{Decoder, Frame, encode_comment};
use sse_core::{SseDecoder, SseEvent};

use crate::{Owned, decode_all};

/// Pieces that meet in every way that the grammar cares about, between bars.
const PIECES: &[u8] =
    b"data|data:|data: |\ndata: |\nid: |id|\nevent: |event|message|\nretry: |:| |\
    \n\nid: |\n\nevent: message\n|\n\ndata: |\ndata: a\n\n|\
    \n|\n|\n\n|\r|\r\n|\r\n\r\n|\0|7|a|\xef\xbb\xbf|\xc3\xa9|\xf0\x9f|\x8d\x90|\xff|\
    a run of text that is long enough to take the vectorised paths of both scanners";

fn noise(rng: &mut Rng, most: usize) -> Vec<u8> {
    let pieces: Vec<_> = PIECES.split(|&b| b == b'|').collect();
    (0..rng.usize(..=most))
        .flat_map(|_| pieces[rng.usize(..pieces.len())])
        .copied()
        .collect()
}

fn assert_both_agree(rng: &mut Rng, wire: &[u8]) -> Vec<Owned> {
    let (mut oracle, mut input) = (SseDecoder::new(), wire);
    let (mut expected, mut retry) = (Vec::new(), None);
    while let Some(event) = oracle.next(&mut input) {
        match event.unwrap() {
            SseEvent::Retry(millis) => retry = Some(Duration::from_millis(millis.into())),
            SseEvent::Message(message) => expected.push(Owned {
                event: message.event.into(),
                data: message.data,
                id: message.last_event_id.as_deref().unwrap_or("").into(),
            }),
        }
    }
    let last_id = oracle.last_event_id().map_or("", |id| id);
    for size in [1, rng.usize(2..40), usize::MAX] {
        let mut decoder = Decoder::new();
        let events = decode_all(&mut decoder, wire.chunks(size)).unwrap();
        assert_eq!(
            (&events, decoder.last_event_id(), decoder.retry()),
            (&expected, last_id, retry),
            "{} in chunks of {size}",
            wire.escape_ascii()
        );
    }
    expected
}

#[test]
fn noise_decodes_as_it_does_elsewhere() {
    let mut rng = Rng::with_seed(1);
    let mut events = 0;
    for _ in 0..5000 {
        let wire = noise(&mut rng, 40);
        events += assert_both_agree(&mut rng, &wire).len();
    }
    assert!(events > 1000, "the noise held only {events} events");
}

#[test]
fn any_text_survives_encoding() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2000 {
        let [id, event, data, comment] =
            [2, 2, 12, 12].map(|most| String::from_utf8_lossy(&noise(&mut rng, most)).into_owned());
        let mut wire = Vec::new();
        encode_comment(&mut wire, &comment);
        let encoded = Frame::new()
            .id(&id)
            .event(&event)
            .data(&data)
            .encode(&mut wire);
        let valid = ![&id, &event].iter().any(|s| s.contains(['\r', '\n', '\0']));
        assert_eq!(encoded.is_ok(), valid);
        let expected = valid.then(|| Owned {
            event: if event.is_empty() {
                "message".into()
            } else {
                event
            },
            data: data.replace("\r\n", "\n").replace('\r', "\n"),
            id,
        });
        assert_eq!(assert_both_agree(&mut rng, &wire), expected.as_slice());
    }
}
