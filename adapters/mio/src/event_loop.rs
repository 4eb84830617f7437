use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fmt, io};

use async_task::Runnable;
use mio::event::Event;
use mio::{Events, Poll, Registry, Token, Waker};

use crate::executor::Executor;
use crate::reactor::Reactor;

/// MCP as a guest in a mio [`Poll`] of your own, on a range of its tokens.
///
/// Handlers run inside [`turn`](Self::turn), on the calling thread. Dropping it closes its sockets.
///
/// ```no_run
/// use std::sync::Arc;
/// use mcp_sansio_mio::{EventLoop, Server};
/// use mio::{Events, Poll, Token, Waker};
///
/// let mut poll = Poll::new()?;
/// let waker = Arc::new(Waker::new(poll.registry(), Token(0))?);
/// let mut mcp = EventLoop::new(poll.registry(), 1_000..100_000, waker)?;
/// mcp.serve(&Server::new("guest", "1.0.0"), "127.0.0.1:8000")?;
///
/// let mut events = Events::with_capacity(256);
/// while !mcp.is_finished() {
///     poll.poll(&mut events, mcp.turn())?;
///     for event in events.iter().filter(|event| !mcp.handle_event(event)) {
///         // One of your own.
///     }
/// }
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct EventLoop {
    pub(crate) handle: Handle,
    spare: Vec<Runnable>,
    is_awake: bool,
}

/// A loop, as other threads and its own tasks see it.
#[derive(Clone)]
pub(crate) struct Handle {
    pub(crate) executor: Executor,
    pub(crate) reactor: Reactor,
    /// The tasks that the loop runs for.
    duties: Arc<AtomicUsize>,
}

impl EventLoop {
    /// A guest that registers its sockets under `tokens`: one for each listener and connection.
    ///
    /// A poll has one [`Waker`], so the application shares its own. The guest uses it when another
    /// thread has work for it, and needs nothing but the next [`turn`](Self::turn) after that.
    pub fn new(registry: &Registry, tokens: Range<usize>, waker: Arc<Waker>) -> io::Result<Self> {
        let handle = Handle {
            executor: Executor::new(waker),
            reactor: Reactor::new(registry, tokens)?,
            duties: Arc::default(),
        };
        Ok(Self {
            handle,
            spare: Vec::new(),
            is_awake: true,
        })
    }

    /// Takes note of an event if its token is in the guest's range, and says whether it is.
    pub fn handle_event(&mut self, event: &Event) -> bool {
        self.rise();
        self.handle.reactor.handle_event(event)
    }

    /// Does the work that is ready, and gives the longest that the next poll may block.
    pub fn turn(&mut self) -> Option<Duration> {
        self.rise();
        self.handle.executor.run_ready(&mut self.spare);
        let now = Instant::now();
        let next = self.handle.reactor.tick(now);
        self.is_awake = self.is_finished() || !self.handle.executor.try_sleep();
        if self.is_awake {
            Some(Duration::ZERO)
        } else {
            next.map(|deadline| deadline - now)
        }
    }

    /// Whether every server that it was given has shut down.
    pub fn is_finished(&self) -> bool {
        self.handle.duties.load(SeqCst) == 0
    }

    /// A loop with a poll to itself.
    pub(crate) fn standalone() -> io::Result<(Self, Poll)> {
        let poll = Poll::new()?;
        let waker = Arc::new(Waker::new(poll.registry(), Token(0))?);
        Ok((Self::new(poll.registry(), 1..usize::MAX, waker)?, poll))
    }

    /// Blocks until the loop is finished.
    pub(crate) fn block(mut self, mut poll: Poll) -> io::Result<()> {
        let mut events = Events::with_capacity(1024);
        while !self.is_finished() {
            match poll.poll(&mut events, self.turn()) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => events.iter().for_each(|event| _ = self.handle_event(event)),
            }
        }
        Ok(())
    }

    fn rise(&mut self) {
        if !std::mem::replace(&mut self.is_awake, true) {
            self.handle.executor.rise();
        }
    }
}

impl Handle {
    /// Keeps the loop from finishing until the result is dropped, on whichever thread.
    pub(crate) fn duty(&self) -> Duty {
        self.duties.fetch_add(1, SeqCst);
        Duty(self.clone())
    }
}

pub(crate) struct Duty(Handle);

impl Drop for Duty {
    fn drop(&mut self) {
        self.0.duties.fetch_sub(1, SeqCst);
        // A task is what gets a sleeping loop to look.
        self.0.executor.spawn(async {});
    }
}

impl Drop for EventLoop {
    fn drop(&mut self) {
        self.handle.executor.close();
        self.handle.reactor.wake_all();
    }
}

impl fmt::Debug for EventLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventLoop").finish_non_exhaustive()
    }
}
