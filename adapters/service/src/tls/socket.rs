//! An accepted socket whose first read shakes hands.
//!
//! To its connection, a handshake is then the silence before the first request: it counts against
//! `max_connections`, ends at `head_timeout`, and is closed by a shutdown.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncWrite};
use futures_rustls::Accept;
use futures_rustls::server::TlsStream;

/// It must not be used after an error.
pub(crate) enum Socket<S> {
    Handshaking(Accept<S>),
    Open(TlsStream<S>),
}

impl<S: AsyncRead + AsyncWrite + Unpin> Socket<S> {
    fn poll_open(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Pin<&mut TlsStream<S>>>> {
        match self {
            Self::Open(stream) => Poll::Ready(Ok(Pin::new(stream))),
            Self::Handshaking(handshake) => {
                *self = Self::Open(ready!(Pin::new(handshake).poll(cx))?);
                self.poll_open(cx)
            }
        }
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Socket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let stream = ready!(self.poll_open(cx))?;
        Poll::Ready(match ready!(stream.poll_read(cx, buffer)) {
            // Many clients send no close_notify. A request that is cut short shows in its framing.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
            read => read,
        })
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Socket<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_open(cx))?.poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_open(cx))?.poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &mut *self {
            Self::Open(stream) => Pin::new(stream).poll_close(cx),
            Self::Handshaking(_) => Poll::Ready(Ok(())),
        }
    }
}
