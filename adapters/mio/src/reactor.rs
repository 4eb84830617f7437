//! Turns the events of a range of tokens, and the passing of time, into wakes.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use mcp_sansio_service::driver::{Edge, Readiness, Timer};
use mio::event::{Event, Source};
use mio::{Interest, Registry, Token};
use parking_lot::Mutex;
use slab::Slab;

#[derive(Clone)]
pub(crate) struct Reactor(Arc<Shared>);

struct Shared {
    registry: Registry,
    tokens: Range<usize>,
    sources: Mutex<Slab<Arc<Readiness>>>,
    clocks: Mutex<Slab<Option<(Instant, Waker)>>>,
}

/// A source and its token.
pub(crate) struct Registered<S: Source> {
    pub(crate) source: S,
    pub(crate) readiness: Arc<Readiness>,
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
        let readiness = Arc::<Readiness>::default();
        let key = self.0.sources.lock().insert(readiness.clone());
        let mut registered = Registered {
            source,
            readiness,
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
        let edge = Edge {
            readable: event.is_readable(),
            writable: event.is_writable() || event.is_write_closed(),
            ended: event.is_read_closed() || event.is_error(),
        };
        let key = event.token().0 - self.0.tokens.start;
        let waker = self
            .0
            .sources
            .lock()
            .get(key)
            .and_then(|source| source.handle_edge(edge));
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
            .iter()
            .filter_map(|(_, source)| source.handle_edge(Edge::default()))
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
