//! The server's sockets on Linux, in an edge-triggered set of their own.
//!
//! async-io re-arms a socket with a system call each time a task waits for it, which is a tenth of
//! what a small call costs. Here async-io watches the whole set as one source, or the threads of
//! [`run`](crate::run) wait in it themselves.

use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use async_io::Async;
use futures_io::{AsyncRead, AsyncWrite};
use mcp_sansio_service::driver::{Edge, Readiness};
use parking_lot::Mutex;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;
use slab::Slab;

#[derive(Clone)]
pub(crate) struct Sockets(Arc<Shared>);

struct Shared {
    epoll: OwnedFd,
    sources: Mutex<Slab<Arc<Readiness>>>,
}

/// A descriptor in the set.
pub(crate) struct Source<S: AsFd> {
    pub(crate) inner: S,
    readiness: Arc<Readiness>,
    sockets: Sockets,
    key: usize,
}

impl Sockets {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(Shared {
            epoll: epoll::create(CreateFlags::CLOEXEC)?,
            sources: Mutex::default(),
        })))
    }

    pub(crate) fn add<S: AsFd>(&self, inner: S) -> io::Result<Source<S>> {
        let readiness = Arc::<Readiness>::default();
        let key = self.0.sources.lock().insert(readiness.clone());
        let source = Source {
            inner,
            readiness,
            sockets: self.clone(),
            key,
        };
        let interest = EventFlags::IN | EventFlags::OUT | EventFlags::RDHUP | EventFlags::ET;
        epoll::add(
            &self.0.epoll,
            &source.inner,
            EventData::new_u64(key as u64),
            interest,
        )?;
        Ok(source)
    }

    /// Wakes the sockets' tasks, for as long as it is polled.
    pub(crate) async fn watch(self) -> io::Result<()> {
        let (epoll, mut wakers) = (Async::new(self.0.epoll.as_fd())?, Vec::new());
        loop {
            let ready = self.collect(&mut wakers, false)?;
            wakers.drain(..).for_each(Waker::wake);
            futures_lite::future::yield_now().await;
            // After several at once, more are likely to be waiting already.
            if ready <= 1 {
                epoll.readable().await?;
            }
        }
    }

    /// Takes the edges that are there, after waiting for one if it `may_wait`, and says how many.
    pub(crate) fn collect(&self, wakers: &mut Vec<Waker>, may_wait: bool) -> io::Result<usize> {
        let mut room = [MaybeUninit::uninit(); 256];
        let timeout = (!may_wait).then(Timespec::default);
        let (events, _) = match epoll::wait(&self.0.epoll, &mut room, timeout.as_ref()) {
            Err(Errno::INTR) => return Ok(0),
            result => result?,
        };
        let sources = self.0.sources.lock();
        let wake = |event: &epoll::Event| {
            sources
                .get(event.data.u64() as usize)?
                .handle_edge(edge(event.flags))
        };
        wakers.extend(events.iter().filter_map(wake));
        Ok(events.len())
    }
}

impl Source<TcpListener> {
    pub(crate) fn poll_accept(
        &self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(Source<TcpStream>, SocketAddr)>> {
        let (stream, peer) = ready!(self.readiness.poll_accept(cx, || self.inner.accept()))?;
        stream.set_nonblocking(true)?;
        // This fails only on a connection that is already dead, which the first read will say.
        let _ = stream.set_nodelay(true);
        Poll::Ready(Ok((self.sockets.add(stream)?, peer)))
    }
}

fn edge(flags: EventFlags) -> Edge {
    Edge {
        readable: flags.contains(EventFlags::IN),
        writable: flags.contains(EventFlags::OUT),
        ended: flags.intersects(EventFlags::RDHUP | EventFlags::HUP | EventFlags::ERR),
    }
}

impl<S: AsFd> Drop for Source<S> {
    fn drop(&mut self) {
        // Closing would do this too, unless a child process holds a copy of the descriptor.
        let _ = epoll::delete(&self.sockets.0.epoll, &self.inner);
        self.sockets.0.sources.lock().remove(self.key);
    }
}

impl AsyncRead for Source<TcpStream> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.readiness.poll_read(cx, &self.inner, buffer)
    }
}

impl AsyncWrite for Source<TcpStream> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.readiness.poll_write(cx, || (&self.inner).write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.inner.shutdown(Shutdown::Write))
    }
}
