//! The load: one busy-polling loop in which every connection repeats a cycle of steps.
//!
//! It never sleeps, because waking a sleeping reader would be added to the server's CPU time.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mio::net::TcpStream;
use mio::{Events, Poll, Registry};

use crate::answer::Answer;
use crate::step::{FIRST_ID, Step};
use crate::wire::Wire;

/// A server that says nothing for this long has failed.
const PATIENCE: Duration = Duration::from_secs(20);

/// What a connection does over and over.
#[derive(Clone)]
pub(crate) struct Cycle {
    pub(crate) steps: Vec<Step>,
    /// How many copies of each step leave in one write.
    pub(crate) pipeline: u64,
    /// Whether each cycle has a connection of its own.
    pub(crate) reconnect: bool,
}

impl Cycle {
    pub(crate) fn new(steps: impl Into<Vec<Step>>) -> Self {
        Self {
            steps: steps.into(),
            pipeline: 1,
            reconnect: false,
        }
    }
}

pub(crate) struct Load {
    address: SocketAddr,
    poll: Poll,
    events: Events,
    connections: Vec<Connection>,
    scratch: Vec<u8>,
}

impl Load {
    pub(crate) fn new(address: SocketAddr) -> Result<Self> {
        Ok(Self {
            address,
            poll: Poll::new()?,
            events: Events::with_capacity(1024),
            connections: Vec::new(),
            scratch: Vec::new(),
        })
    }

    /// Opens one more connection.
    pub(crate) fn connect(&mut self) -> Result<()> {
        let wire = connect(self.address, self.poll.registry(), self.connections.len())?;
        self.connections.push(Connection {
            wire,
            answer: Answer::default(),
            step: 0,
            next_id: FIRST_ID,
            awaited: 0,
            started: Instant::now(),
        });
        Ok(())
    }

    /// Runs the cycle once, on the newest connection alone.
    pub(crate) fn run_once(&mut self, cycle: &Cycle) -> Result<()> {
        self.drive(self.connections.len() - 1, cycle, Duration::ZERO)?;
        Ok(())
    }

    /// Starts cycles on every connection for `period`, lets them finish, and returns their times.
    pub(crate) fn run(&mut self, cycle: &Cycle, period: Duration) -> Result<Vec<Duration>> {
        self.drive(0, cycle, period)
    }

    /// Checks that the server has ended no connection, and no stream on one.
    pub(crate) fn check_open(&mut self) -> Result<()> {
        for Connection { wire, .. } in &mut self.connections {
            wire.fill()?;
            ensure!(!wire.unread().ends_with(b"0\r\n\r\n"), "a stream ended");
        }
        Ok(())
    }

    fn drive(&mut self, first: usize, cycle: &Cycle, period: Duration) -> Result<Vec<Duration>> {
        let mut heard = Instant::now();
        let (deadline, mut times) = (heard + period, Vec::new());
        for connection in &mut self.connections[first..] {
            connection.send(cycle, &mut self.scratch)?;
        }
        let mut running = self.connections.len() - first;
        while running > 0 {
            self.poll.poll(&mut self.events, Some(Duration::ZERO))?;
            if self.events.is_empty() {
                ensure!(heard.elapsed() < PATIENCE, "no answer in {PATIENCE:?}");
                continue;
            }
            for event in &self.events {
                let token = event.token().0;
                let connection = &mut self.connections[token];
                connection.wire.flush()?;
                if connection.awaited == 0 || !event.is_readable() || !connection.receive(cycle)? {
                    continue;
                }
                connection.step = (connection.step + 1) % cycle.steps.len();
                if connection.step == 0 {
                    let now = Instant::now();
                    times.push(now - connection.started);
                    if now >= deadline {
                        running -= 1;
                        continue;
                    }
                    if cycle.reconnect {
                        connection.wire = connect(self.address, self.poll.registry(), token)?;
                    }
                }
                connection.send(cycle, &mut self.scratch)?;
            }
            heard = Instant::now();
        }
        Ok(times)
    }
}

struct Connection {
    wire: Wire,
    answer: Answer,
    step: usize,
    next_id: u64,
    /// How many of the last requests have no answer yet.
    awaited: u64,
    started: Instant,
}

impl Connection {
    fn send(&mut self, cycle: &Cycle, scratch: &mut Vec<u8>) -> Result<()> {
        scratch.clear();
        for id in self.next_id..self.next_id + cycle.pipeline {
            cycle.steps[self.step].write(scratch, &self.answer.session, id)?;
        }
        self.next_id += cycle.pipeline;
        self.awaited = cycle.pipeline;
        if self.step == 0 {
            self.started = Instant::now();
        }
        Ok(self.wire.send(scratch)?)
    }

    /// Reads what has arrived, and returns whether the step is done.
    fn receive(&mut self, cycle: &Cycle) -> Result<bool> {
        self.wire.fill()?;
        let (mut input, expect) = (self.wire.unread(), &cycle.steps[self.step].expect);
        while self.awaited > 0
            && self
                .answer
                .read(&mut input, expect, self.next_id - self.awaited)?
        {
            self.awaited -= 1;
        }
        self.wire.consume(self.wire.unread().len() - input.len());
        Ok(self.awaited == 0)
    }
}

fn connect(address: SocketAddr, registry: &Registry, token: usize) -> Result<Wire> {
    let stream = TcpStream::connect(address)?;
    // Closing resets the connection. Otherwise sockets in TIME_WAIT would use up the ports.
    socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
    Ok(Wire::new(stream, registry, token)?)
}
