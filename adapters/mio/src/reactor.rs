//! Turns the events of a range of tokens, and the passing of time, into wakes.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use mcp_sansio_service::driver::Timer;
use mio::event::{Event, Source};
use mio::{Interest, Registry, Token};
use parking_lot::Mutex;
use slab::Slab;

#[derive(Clone)]
pub(crate) struct Reactor(Arc<Shared>);

struct Shared {
    registry: Registry,
    tokens: Range<usize>,
    sources: Mutex<Slab<Readiness>>,
    clocks: Mutex<Slab<Option<(Instant, Waker)>>>,
}

/// What a source may be ready for. mio reports only edges, so this is remembered until an
/// operation shows that it has passed.
struct Readiness {
    ready: [bool; 2],
    /// An end of input comes with the edge of the last data, so a short read does not rule it out.
    has_ended: bool,
    /// One task uses a source, for both directions.
    waker: Option<Waker>,
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// A source and its token. It must be used only by tasks of the reactor's own loop, so that no
/// event can fall between an operation and its verdict.
pub(crate) struct Registered<S: Source> {
    pub(crate) source: S,
    reactor: Reactor,
    key: usize,
}

/// A [`Timer`] for a task of the reactor's own loop.
pub(crate) struct Clock {
    reactor: Reactor,
    key: usize,
}

impl Reactor {
    pub(crate) fn new(registry: &Registry, tokens: Range<usize>) -> io::Result<Self> {
        let registry = registry.try_clone()?;
        Ok(Self(Arc::new(Shared {
            registry,
            tokens,
            sources: Mutex::default(),
            clocks: Mutex::default(),
        })))
    }

    pub(crate) fn register<S: Source>(
        &self,
        source: S,
        interest: Interest,
    ) -> io::Result<Registered<S>> {
        let key = self.0.sources.lock().insert(Readiness {
            ready: [true; 2],
            has_ended: false,
            waker: None,
        });
        let mut registered = Registered {
            source,
            reactor: self.clone(),
            key,
        };
        if key >= self.0.tokens.len() {
            return Err(io::Error::other(
                "every token of the event loop's range is in use",
            ));
        }
        self.0.registry.register(
            &mut registered.source,
            Token(self.0.tokens.start + key),
            interest,
        )?;
        Ok(registered)
    }

    pub(crate) fn clock(&self) -> Clock {
        Clock {
            reactor: self.clone(),
            key: self.0.clocks.lock().insert(None),
        }
    }

    /// Says whether the event's token is in this reactor's range.
    pub(crate) fn handle_event(&self, event: &Event) -> bool {
        if !self.0.tokens.contains(&event.token().0) {
            return false;
        }
        let waker = self
            .0
            .sources
            .lock()
            .get_mut(event.token().0 - self.0.tokens.start)
            .and_then(|source| {
                source.has_ended |= event.is_read_closed() || event.is_error();
                source.ready[Direction::Read as usize] |= event.is_readable() || source.has_ended;
                source.ready[Direction::Write as usize] |=
                    event.is_writable() || event.is_write_closed() || event.is_error();
                source.waker.take()
            });
        waker.into_iter().for_each(Waker::wake);
        true
    }

    /// Wakes the clocks that are due at `now`, and gives the next deadline.
    pub(crate) fn tick(&self, now: Instant) -> Option<Instant> {
        let mut clocks = self.0.clocks.lock();
        let due: Vec<_> = clocks
            .iter_mut()
            .filter_map(|(_, clock)| clock.take_if(|(deadline, _)| *deadline <= now))
            .collect();
        let next = clocks
            .iter()
            .filter_map(|(_, clock)| Some(clock.as_ref()?.0))
            .min();
        drop(clocks);
        due.into_iter().for_each(|(_, waker)| waker.wake());
        next
    }

    /// Wakes every task that waits for anything here.
    pub(crate) fn wake_all(&self) {
        let mut wakers: Vec<_> = self
            .0
            .sources
            .lock()
            .iter_mut()
            .filter_map(|(_, source)| source.waker.take())
            .collect();
        wakers.extend(
            self.0
                .clocks
                .lock()
                .iter_mut()
                .filter_map(|(_, clock)| Some(clock.take()?.1)),
        );
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl<S: Source> Registered<S> {
    /// Tries `operation` if the source may be ready for it, and waits for an event if it is not.
    pub(crate) fn poll<T>(
        &mut self,
        cx: &mut Context<'_>,
        direction: Direction,
        mut operation: impl FnMut(&mut S) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        loop {
            {
                let readiness = &mut self.reactor.0.sources.lock()[self.key];
                if !readiness.ready[direction as usize] {
                    readiness
                        .waker
                        .get_or_insert_with(|| cx.waker().clone())
                        .clone_from(cx.waker());
                    return Poll::Pending;
                }
            }
            match operation(&mut self.source) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.reactor.0.sources.lock()[self.key].ready[direction as usize] = false;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return Poll::Ready(result),
            }
        }
    }

    /// Says that a read left nothing behind, which saves the one that would only find that out.
    pub(crate) fn note_drained(&self) {
        // Elsewhere mio re-arms a source only when an operation has failed with `WouldBlock`.
        if cfg!(any(
            target_os = "linux",
            target_os = "android",
            target_os = "macos",
            target_os = "freebsd"
        )) {
            let readiness = &mut self.reactor.0.sources.lock()[self.key];
            readiness.ready[Direction::Read as usize] = readiness.has_ended;
        }
    }
}

impl<S: Source> Drop for Registered<S> {
    fn drop(&mut self) {
        // A source that failed to register fails here too.
        let _ = self.reactor.0.registry.deregister(&mut self.source);
        let _readiness = self.reactor.0.sources.lock().remove(self.key);
    }
}

impl Timer for Clock {
    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        if deadline <= Instant::now() {
            return Poll::Ready(());
        }
        let _earlier =
            self.reactor.0.clocks.lock()[self.key].replace((deadline, cx.waker().clone()));
        Poll::Pending
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        let _waker = self.reactor.0.clocks.lock().remove(self.key);
    }
}
