//! The server's sockets and threads where async-io does all the waiting.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::task::{Context, Poll, ready};

use async_io::Async;

use crate::socket::Socket;

#[derive(Clone)]
pub(crate) struct Sockets;

pub(crate) struct Listener(Async<TcpListener>);

pub(crate) struct Threads;

impl Sockets {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) fn add(&self, listener: TcpListener) -> io::Result<Listener> {
        Async::new(listener).map(Listener)
    }

    pub(crate) async fn watch(self) -> io::Result<()> {
        std::future::pending().await
    }
}

impl Listener {
    pub(crate) fn poll_accept(
        &self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(Socket, SocketAddr)>> {
        let (stream, peer) = loop {
            match self.0.get_ref().accept() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready!(self.0.poll_readable(cx))?
                }
                accepted => break accepted?,
            }
        };
        Poll::Ready(Ok((Socket::new(Async::new(stream)?), peer)))
    }
}

impl Threads {
    pub(crate) fn new(_: &Sockets) -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) fn block_on<T>(&self, future: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        async_io::block_on(future)
    }
}
