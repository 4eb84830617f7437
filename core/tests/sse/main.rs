//! The SSE encoder and decoder, through their public API.
//!
//! `cases.json` holds model-written inputs for the WHATWG rules, with the events that each yields.

mod differential;

use std::time::Duration;

use mcp_sansio::sse::{Decoder, EventTooLarge, Frame, InvalidField, encode_comment};
use serde::Deserialize;

#[derive(Debug, PartialEq, Deserialize)]
struct Owned {
    event: String,
    data: String,
    id: String,
}

fn decode_all<'a>(
    decoder: &mut Decoder,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Vec<Owned>, EventTooLarge> {
    let mut events = Vec::new();
    for mut chunk in chunks {
        while let Some(event) = decoder.decode(&mut chunk)? {
            events.push(Owned {
                event: event.event.into(),
                data: event.data.into(),
                id: event.id.into(),
            });
        }
        assert!(chunk.is_empty());
    }
    Ok(events)
}

/// The input byte by byte, and cut in two at every byte with an empty read between.
fn splits(input: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    (0..=input.len())
        .map(|at| vec![&input[..at], &[], &input[at..]])
        .chain([input.chunks(1).collect()])
}

#[test]
fn the_standards_cases_pass_however_they_are_split() {
    let cases: Vec<serde_json::Value> = serde_json::from_str(include_str!("cases.json")).unwrap();
    assert_eq!(cases.len(), 76);
    for case in cases {
        let name = &case["name"];
        let expected = Vec::<Owned>::deserialize(&case["events"]).unwrap();
        for chunks in splits(case["input"].as_str().unwrap().as_bytes()) {
            let mut decoder = Decoder::new();
            assert_eq!(
                decode_all(&mut decoder, chunks).unwrap(),
                expected,
                "{name}"
            );
            let retry = case["retry"].as_u64().map(Duration::from_millis);
            assert_eq!(decoder.retry(), retry, "{name}");
            if let Some(id) = case.get("last_event_id") {
                assert_eq!(decoder.last_event_id(), id, "{name}");
            }
        }
    }
}

#[test]
fn invalid_utf8_is_replaced_in_every_field() {
    for chunks in splits(b"id: \xff1\nevent: \xe2\x82\ndata: a\xf0\x9f\ndata: \x80\x80\n\n") {
        let expected = Owned {
            event: "\u{fffd}".into(),
            data: "a\u{fffd}\n\u{fffd}\u{fffd}".into(),
            id: "\u{fffd}1".into(),
        };
        assert_eq!(decode_all(&mut Decoder::new(), chunks).unwrap(), [expected]);
    }
}

#[test]
fn a_whole_event_is_lent_from_the_input() {
    let wire = b"data: first\n\nid: 1\r\nevent: tick\r\ndata: second\r\n\r\n";
    let (mut decoder, mut input) = (Decoder::new(), &wire[..]);
    for _ in 0..2 {
        let event = decoder.decode(&mut input).unwrap().unwrap();
        assert!(wire.as_ptr_range().contains(&event.data.as_ptr()));
    }
}

#[test]
fn the_size_limit_is_exact_however_the_input_is_split() {
    for chunks in splits(b"id: 1\ndata: abc\ndata: d\n\ndata: next\n\n") {
        let fits = decode_all(&mut Decoder::with_max_event_bytes(21), chunks.clone());
        assert_eq!(fits.unwrap().len(), 2);
        let over = decode_all(&mut Decoder::with_max_event_bytes(20), chunks);
        assert_eq!(over.unwrap_err().limit, 20);
    }
    let decode = |limit| {
        decode_all(
            &mut Decoder::with_max_event_bytes(limit),
            [&b"data: a\n\n"[..]],
        )
    };
    assert!(decode(7).is_ok() && decode(6).is_err());
}

#[test]
fn an_endless_line_is_refused_until_the_decoder_is_reset() {
    let mut decoder = Decoder::with_max_event_bytes(16);
    let wire = b"retry: 5\nid: 1\n\nid: 2\n: a comment that never ends";
    assert!(decode_all(&mut decoder, [&wire[..]]).is_err());
    assert!(decode_all(&mut decoder, [&b"\n\n"[..]]).is_err());

    decoder.reset();
    let events = decode_all(&mut decoder, ["\u{feff}data: a\n\n".as_bytes()]).unwrap();
    assert_eq!((&*events[0].id, &*events[0].data), ("1", "a"));
    assert_eq!(decoder.retry(), Some(Duration::from_millis(5)));
}

#[test]
fn comments_do_not_add_up_to_the_limit() {
    let wire = ": ping\n".repeat(100) + "data: a\n\n";
    let events = decode_all(&mut Decoder::with_max_event_bytes(16), [wire.as_bytes()]);
    assert_eq!(events.unwrap().len(), 1);
}

#[test]
fn a_huge_retry_time_saturates() {
    let mut decoder = Decoder::new();
    decode_all(&mut decoder, [&b"retry: 99999999999999999999999\n"[..]]).unwrap();
    assert_eq!(decoder.retry(), Some(Duration::from_millis(u64::MAX)));
}

#[test]
fn frames_and_comments_are_spelled_as_expected() {
    let mut out = Vec::new();
    let frame = Frame::new().id("1").event("tick").data(" a\r\nb\rc\n");
    let frame = frame.retry(Duration::from_secs(2));
    frame.encode(&mut out).unwrap();
    encode_comment(&mut out, "x\n\ndata: y");
    assert_eq!(
        str::from_utf8(&out).unwrap(),
        "id: 1\nevent: tick\nretry: 2000\ndata:  a\ndata: b\ndata: c\ndata: \n\n\
         : x\n: \n: data: y\n\n"
    );
}

#[test]
fn an_id_or_type_cannot_leave_its_field() {
    let mut out = Vec::new();
    for bad in ["a\ndata: b", "a\r", "\0"] {
        let frame = Frame::new().id("1").data("x");
        assert_eq!(frame.id(bad).encode(&mut out), Err(InvalidField::Id));
        assert_eq!(frame.event(bad).encode(&mut out), Err(InvalidField::Event));
    }
    assert!(out.is_empty());
}

#[test]
fn a_line_break_is_found_at_any_place_in_text_of_any_length() {
    let mut out = Vec::new();
    for (len, at) in (0..300).flat_map(|len| (0..=len).map(move |at| (len, at))) {
        let (before, after) = ("a".repeat(at), "a".repeat(len - at));
        let text = format!("{before}\r{after}");
        out.clear();
        assert!(Frame::new().id(&text).encode(&mut out).is_err());
        Frame::new().data(&text).encode(&mut out).unwrap();
        assert_eq!(out, format!("data: {before}\ndata: {after}\n\n").as_bytes());
    }
}

#[test]
fn nothing_allocates_in_steady_state() {
    let (mut wire, mut decoder) = (Vec::new(), Decoder::new());
    let mut round = || {
        wire.clear();
        let frame = Frame::new().id("17").event("tick").retry(Duration::ZERO);
        frame.data("one line").encode(&mut wire).unwrap();
        frame.data("two\nlines").encode(&mut wire).unwrap();
        Frame::new()
            .id("18")
            .data("plain")
            .encode(&mut wire)
            .unwrap();
        encode_comment(&mut wire, "ping");
        wire.extend_from_slice(b"data: \xff\n\n");
        for size in [1, 7, wire.len()] {
            let mut events = 0;
            for mut chunk in wire.chunks(size) {
                while decoder.decode(&mut chunk).unwrap().is_some() {
                    events += 1;
                }
            }
            assert_eq!(events, 4);
        }
    };
    assert!(allocation_counter::measure(&mut round).count_total > 0);
    let steady = allocation_counter::measure(|| (0..100).for_each(|_| round()));
    assert_eq!(steady.count_total, 0);
}
