//! From the core's transmits to the `http-body` crate's frames.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use mcp_sansio::server::{Transmit, Unsent};
use mcp_sansio_service::driver::Exchange;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::life::Life;

/// The most that a stream gives at once, so that a slow reader of a large frame is seen to move.
const PIECE: usize = 64 * 1024;
/// The largest answer that the host gets in one piece, and so holds outside our limits.
const SMALL: usize = 4 * PIECE;

/// The body of an [`McpService`](crate::McpService)'s response.
///
/// A stream takes frames from the server only as fast as it is polled, which is what holds back a
/// handler whose client reads slowly. Dropping it tells the server that the client is gone. If it
/// is not polled for [`write_timeout`](crate::Limits::write_timeout), it does the same, and fails.
#[derive(Debug)]
pub struct ResponseBody {
    ready: Bytes,
    stream: Option<Stream>,
}

#[derive(Debug)]
struct Stream {
    source: Arc<Mutex<Source>>,
    /// How much is left, if that is known.
    left: Option<usize>,
    watchdog: JoinHandle<()>,
    _life: Arc<Life>,
}

#[derive(Debug)]
struct Source {
    /// Absent once the reader has been given up.
    feed: Option<Feed>,
    /// When the reader last took something. Absent while it waits for more.
    busy_since: Option<Instant>,
}

#[derive(Debug)]
enum Feed {
    Frames(Exchange),
    Answer { rest: Bytes, _counted: Unsent },
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { ready, stream } = self.get_mut();
        let mut len = ready.len();
        if let Some(open) = stream {
            ready!(open.source.lock().refill(cx, ready))?;
            len = ready.len().min(PIECE);
            open.left = open.left.map(|left| left - len);
        }
        if len == 0 {
            *stream = None;
            return Poll::Ready(None);
        }
        Poll::Ready(Some(Ok(Frame::data(ready.split_to(len)))))
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_empty() && self.stream.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        let left = match &self.stream {
            Some(stream) => stream.left,
            None => Some(self.ready.len()),
        };
        left.map_or_else(SizeHint::new, |left| SizeHint::with_exact(left as u64))
    }
}

impl ResponseBody {
    pub(crate) fn whole(bytes: Bytes, life: Arc<Life>) -> Self {
        if bytes.len() > SMALL {
            let left = Some(bytes.len());
            let feed = Feed::Answer {
                _counted: Unsent::new(life.worker().gate(), bytes.len()),
                rest: bytes,
            };
            return Self::watched(feed, left, life);
        }
        Self {
            ready: bytes,
            stream: None,
        }
    }

    pub(crate) fn stream(exchange: Exchange, life: Arc<Life>) -> Self {
        Self::watched(Feed::Frames(exchange), None, life)
    }

    fn watched(feed: Feed, left: Option<usize>, life: Arc<Life>) -> Self {
        let source = Arc::new(Mutex::new(Source {
            feed: Some(feed),
            busy_since: Some(Instant::now()),
        }));
        let timeout = life.worker().gate().limits().write_timeout;
        Self {
            ready: Bytes::new(),
            stream: Some(Stream {
                watchdog: tokio::spawn(give_up_when_stalled(source.clone(), timeout)),
                source,
                left,
                _life: life,
            }),
        }
    }
}

impl Source {
    /// Leaves `ready` empty only at the stream's end.
    fn refill(&mut self, cx: &mut Context<'_>, ready: &mut Bytes) -> Poll<io::Result<()>> {
        let Some(feed) = &mut self.feed else {
            let cause = "the client stopped reading (write_timeout)";
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, cause)));
        };
        self.busy_since = None;
        match feed {
            Feed::Frames(exchange) => {
                while ready.is_empty()
                    && let Some(Transmit::EmitSseFrame(frames)) = ready!(exchange.poll_transmit(cx))
                {
                    *ready = frames;
                }
            }
            // A copy, because a slice in the host's buffer would keep the whole answer alive.
            Feed::Answer { rest, .. } => {
                *ready = Bytes::copy_from_slice(&rest.split_to(rest.len().min(PIECE)));
            }
        }
        self.busy_since = Some(Instant::now());
        Poll::Ready(Ok(()))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.watchdog.abort();
        self.source.lock().feed = None;
    }
}

/// A host does not poll a body whose socket is full, so only another task can see it stall.
async fn give_up_when_stalled(source: Arc<Mutex<Source>>, timeout: Duration) {
    let stalled_for = || source.lock().busy_since.map(|since| since.elapsed());
    while let Some(left) = timeout
        .checked_sub(stalled_for().unwrap_or_default())
        .filter(|left| !left.is_zero())
    {
        tokio::time::sleep(left).await;
    }
    source.lock().feed = None;
}
