//! The server's sockets on Linux, in an edge-triggered set that async-io watches as one source.
//!
//! async-io re-arms a socket with a system call each time a task waits for it, which is a tenth of
//! what a small call costs. This way it re-arms once for all the sockets that were ready together.

use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use async_io::Async;
use futures_io::{AsyncRead, AsyncWrite};
use mcp_sansio_service::driver::{Edge, Readiness};
use parking_lot::Mutex;

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use slab::Slab;

#[derive(Clone)]
pub(crate) struct Sockets(Arc<Shared>);

struct Shared {
    epoll: Async<OwnedFd>,
    sources: Mutex<Slab<Arc<Readiness>>>,
}

pub(crate) struct Socket {
    stream: TcpStream,
    readiness: Arc<Readiness>,
    sockets: Sockets,
    key: usize,
}

impl Sockets {
    pub(crate) fn new() -> io::Result<Self> {
        let epoll = Async::new(epoll::create(CreateFlags::CLOEXEC)?)?;
        Ok(Self(Arc::new(Shared {
            epoll,
            sources: Mutex::default(),
        })))
    }

    pub(crate) fn add(&self, stream: TcpStream) -> io::Result<Socket> {
        stream.set_nonblocking(true)?;
        // This fails only on a connection that is already dead, which the first read will say.
        let _ = stream.set_nodelay(true);
        let readiness = Arc::<Readiness>::default();
        let key = self.0.sources.lock().insert(readiness.clone());
        let socket = Socket {
            stream,
            readiness,
            sockets: self.clone(),
            key,
        };
        let interest = EventFlags::IN | EventFlags::OUT | EventFlags::RDHUP | EventFlags::ET;
        epoll::add(
            &self.0.epoll,
            &socket.stream,
            EventData::new_u64(key as u64),
            interest,
        )?;
        Ok(socket)
    }

    /// Wakes the sockets' tasks, for as long as it is polled.
    pub(crate) async fn watch(self) -> io::Result<()> {
        let mut wakers = Vec::new();
        loop {
            let ready = self.collect(&mut wakers)?;
            wakers.drain(..).for_each(Waker::wake);
            smol::future::yield_now().await;
            // After several at once, more are likely to be waiting already.
            if ready <= 1 {
                self.0.epoll.readable().await?;
            }
        }
    }

    /// Takes the edges that are there, without waiting, and says how many that were.
    fn collect(&self, wakers: &mut Vec<Waker>) -> io::Result<usize> {
        let mut room = [MaybeUninit::uninit(); 256];
        let (events, _) = epoll::wait(&self.0.epoll, &mut room, Some(&Timespec::default()))?;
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

fn edge(flags: EventFlags) -> Edge {
    Edge {
        readable: flags.contains(EventFlags::IN),
        writable: flags.contains(EventFlags::OUT),
        ended: flags.intersects(EventFlags::RDHUP | EventFlags::HUP | EventFlags::ERR),
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // Closing would do this too, unless a child process holds a copy of the descriptor.
        let _ = epoll::delete(&self.sockets.0.epoll, &self.stream);
        self.sockets.0.sources.lock().remove(self.key);
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.readiness.poll_read(cx, &self.stream, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.readiness
            .poll_write(cx, || (&self.stream).write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.stream.shutdown(Shutdown::Write))
    }
}
