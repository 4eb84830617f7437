//! async-io's socket and timer, in the shapes that the shared drivers take.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use async_io::Async;
use futures_io::{AsyncRead, AsyncWrite};
use mcp_sansio_service::driver::{Timer, timer_from};

#[cfg_attr(not(feature = "client"), allow(dead_code))]
pub(crate) struct Socket {
    stream: Async<TcpStream>,
    /// Whether the last read emptied the socket, so that another would only find it so.
    is_drained: bool,
}

#[cfg_attr(not(feature = "client"), allow(dead_code))]
impl Socket {
    pub(crate) fn new(stream: Async<TcpStream>) -> Self {
        // This fails only on a connection that is already dead, which the first read will say.
        let _ = stream.get_ref().set_nodelay(true);
        Self {
            stream,
            is_drained: false,
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if self.is_drained {
            ready!(self.stream.poll_readable(cx))?;
        }
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        self.is_drained = !matches!(read, Poll::Ready(Ok(len)) if len == buffer.len());
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.stream.get_ref().shutdown(Shutdown::Write))
    }
}

pub(crate) fn timer() -> impl Timer {
    timer_from(async_io::Timer::at)
}
