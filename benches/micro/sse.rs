//! SSE encoding and decoding beside `sse-stream`: `cargo bench -p mcp-bench --bench sse`.
//!
//! The argument is the size of an event's data. Every event has an id.

use std::convert::Infallible;
use std::hint::black_box;

use bytes::Bytes;
use divan::Bencher;
use divan::counter::BytesCount;
use futures_util::{FutureExt, StreamExt, stream};
use mcp_sansio::sse::{Decoder, Frame};
use sse_stream::{Sse, SseByteStream};

const SIZES: [usize; 2] = [100, 4096];
const ID: &str = "7f3a-1024";

fn main() {
    divan::main();
}

fn data(size: usize) -> String {
    let json = r#"{"jsonrpc":"2.0","method":"notifications/progress"}"#;
    json.chars().cycle().take(size).collect()
}

/// From borrowed text to the bytes of one event.
#[divan::bench_group(min_time = 0.5, sample_size = 1000)]
mod encode {
    use super::*;

    #[divan::bench(args = SIZES)]
    fn mcp_sansio(bencher: Bencher, size: usize) {
        let (data, mut out) = (data(size), Vec::new());
        bencher.bench_local(|| {
            out.clear();
            let frame = Frame::new().id(black_box(ID)).data(black_box(&data));
            frame.encode(&mut out).unwrap();
            black_box(&out);
        });
    }

    #[divan::bench(args = SIZES)]
    fn sse_stream(bencher: Bencher, size: usize) {
        let data = data(size);
        bencher.bench_local(|| {
            let event = Sse::default().id(black_box(ID)).data(black_box(&data));
            black_box(Bytes::try_from(event).unwrap());
        });
    }
}

/// A stream of events, in reads that cut them anywhere.
#[divan::bench_group(min_time = 0.5)]
mod decode {
    use super::*;

    const EVENTS: usize = 1000;
    const READ: usize = 16 << 10;

    fn bench(bencher: Bencher, size: usize, count_events: impl Fn(&[u8]) -> usize) {
        let wire = format!("id: {ID}\ndata: {}\n\n", data(size)).repeat(EVENTS);
        bencher
            .counter(BytesCount::of_str(&wire))
            .bench_local(|| assert_eq!(count_events(black_box(wire.as_bytes())), EVENTS));
    }

    #[divan::bench(args = SIZES)]
    fn mcp_sansio(bencher: Bencher, size: usize) {
        bench(bencher, size, |wire| {
            let (mut decoder, mut events) = (Decoder::new(), 0);
            for mut read in wire.chunks(READ) {
                while let Some(event) = decoder.decode(&mut read).unwrap() {
                    black_box(&event);
                    events += 1;
                }
            }
            events
        });
    }

    #[divan::bench(args = SIZES)]
    fn sse_stream(bencher: Bencher, size: usize) {
        bench(bencher, size, |wire| {
            let reads = stream::iter(wire.chunks(READ).map(Ok::<_, Infallible>));
            let events = SseByteStream::new(reads).map(|event| {
                black_box(&event.unwrap());
            });
            events.count().now_or_never().unwrap()
        });
    }
}
