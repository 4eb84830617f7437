use std::task::{Poll, ready};
use std::{io, thread};

use mcp_sansio_service::api::{Listen, Server};
use mcp_sansio_service::driver::{Worker, all_cores};
use mio::Interest;
use mio::net::TcpListener;

use crate::EventLoop;
use crate::event_loop::Handle;
use crate::executor::Executor;

use crate::socket::Socket;

/// Runs `server` with one event loop for each core, until it [shuts down](Server::shut_down).
///
/// To share a poll of your own with it, use [`EventLoop`].
pub fn run(server: &Server, listen: impl Listen) -> io::Result<()> {
    run_on_threads(server, listen, all_cores())
}

/// Like [`run`], on this many threads. With 1, all work is done on the calling thread.
pub fn run_on_threads(server: &Server, listen: impl Listen, threads: usize) -> io::Result<()> {
    let (first, poll) = EventLoop::standalone()?;
    let others = (1..threads)
        .map(|_| EventLoop::standalone())
        .collect::<io::Result<Vec<_>>>()?;
    let loops = [&first]
        .into_iter()
        .chain(others.iter().map(|(other, _)| other));
    start(
        server,
        listen,
        loops.map(|event_loop| event_loop.handle.clone()).collect(),
    )?;
    thread::scope(|scope| {
        let spawn = |(other, poll): (EventLoop, _)| {
            thread::Builder::new().spawn_scoped(scope, move || other.block(poll))
        };
        let threads = others
            .into_iter()
            .map(spawn)
            .collect::<io::Result<Vec<_>>>()?;
        first.block(poll)?;
        threads.into_iter().try_for_each(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

impl EventLoop {
    /// Serves `server` from the next [`turn`](Self::turn) on, until it [shuts down](Server::shut_down).
    pub fn serve(&mut self, server: &Server, listen: impl Listen) -> io::Result<()> {
        start(server, listen, vec![self.handle.clone()])
    }
}

/// The first of `loops` accepts and keeps time, and all take connections in turn.
fn start(server: &Server, listen: impl Listen, loops: Vec<Handle>) -> io::Result<()> {
    let home = loops[0].clone();
    let listener = home.reactor.register(
        TcpListener::from_std(listen.into_listener()?),
        Interest::READABLE,
    )?;
    let duties: Vec<_> = loops.iter().map(Handle::duty).collect();

    // A handler stays on the thread of the connection that started it.
    let fallback = home.executor.clone();
    let worker = Worker::new(server, move |task| {
        Executor::current()
            .as_ref()
            .unwrap_or(&fallback)
            .spawn(task)
    });
    let mut turn = 0;
    let running = worker.run(home.reactor.clock(), move |cx, worker| {
        let (stream, peer) = ready!(
            listener
                .readiness
                .poll_accept(cx, || listener.source.accept())
        )?;
        turn = (turn + 1) % loops.len();
        let socket = Socket::new(&loops[turn].reactor, stream)?;
        loops[turn]
            .executor
            .spawn(worker.serve_connection(socket, Some(peer)));
        Poll::Ready(Ok(()))
    });
    home.executor.spawn(async move {
        running.await;
        drop(duties);
    });
    Ok(())
}
