//! mio's socket, in the shape that the shared drivers take.

use std::io::{self, Write};
use std::net::Shutdown;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};
use mio::Interest;
use mio::net::TcpStream;

use crate::reactor::{Reactor, Registered};

pub(crate) struct Socket(Registered<TcpStream>);

impl Socket {
    pub(crate) fn new(reactor: &Reactor, stream: TcpStream) -> io::Result<Self> {
        // This fails only on a connection that is already dead, which the first read will say.
        let _ = stream.set_nodelay(true);
        reactor
            .register(stream, Interest::READABLE | Interest::WRITABLE)
            .map(Self)
    }

    /// Ready once a connection that was being opened is open, or has failed.
    #[cfg(feature = "client")]
    pub(crate) fn poll_connected(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let stream = &self.0.source;
        self.0
            .readiness
            .poll_write(cx, || match (stream.take_error()?, stream.peer_addr()) {
                (Some(error), _) => Err(error),
                (None, Err(error)) if error.kind() == io::ErrorKind::NotConnected => {
                    Err(io::ErrorKind::WouldBlock.into())
                }
                (None, address) => address.map(drop),
            })
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.0.readiness.poll_read(cx, &self.0.source, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0
            .readiness
            .poll_write(cx, || (&self.0.source).write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.source.shutdown(Shutdown::Write))
    }
}
