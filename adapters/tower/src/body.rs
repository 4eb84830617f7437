//! From the core's transmits to the `http-body` crate's frames.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use mcp_sansio::server::Transmit;
use mcp_sansio_service::driver::Exchange;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::life::Life;

/// The most that a stream gives at once, so that a slow reader of a large frame is seen to move.
const PIECE: usize = 64 * 1024;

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
    watchdog: JoinHandle<()>,
    _life: Arc<Life>,
}

#[derive(Debug)]
struct Source {
    /// Absent once the reader has been given up.
    exchange: Option<Exchange>,
    /// When the reader last took something. Absent while it waits for more.
    busy_since: Option<Instant>,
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
        match self.stream {
            Some(_) => SizeHint::new(),
            None => SizeHint::with_exact(self.ready.len() as u64),
        }
    }
}

impl ResponseBody {
    pub(crate) fn whole(bytes: Bytes) -> Self {
        Self {
            ready: bytes,
            stream: None,
        }
    }

    pub(crate) fn stream(exchange: Exchange, life: Arc<Life>) -> Self {
        let source = Arc::new(Mutex::new(Source {
            exchange: Some(exchange),
            busy_since: Some(Instant::now()),
        }));
        let timeout = life.worker().gate().limits().write_timeout;
        Self {
            ready: Bytes::new(),
            stream: Some(Stream {
                watchdog: tokio::spawn(give_up_when_stalled(source.clone(), timeout)),
                source,
                _life: life,
            }),
        }
    }
}

impl Source {
    /// Leaves `ready` empty only at the stream's end.
    fn refill(&mut self, cx: &mut Context<'_>, ready: &mut Bytes) -> Poll<io::Result<()>> {
        let Some(exchange) = &mut self.exchange else {
            let cause = "the client stopped reading (write_timeout)";
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, cause)));
        };
        self.busy_since = None;
        while ready.is_empty()
            && let Some(Transmit::EmitSseFrame(frames)) = ready!(exchange.poll_transmit(cx))
        {
            *ready = frames;
        }
        self.busy_since = Some(Instant::now());
        Poll::Ready(Ok(()))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.watchdog.abort();
        self.source.lock().exchange = None;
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
    source.lock().exchange = None;
}
