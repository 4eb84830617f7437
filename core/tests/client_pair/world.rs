//! The network and the clock between the two.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use fastrand::Rng;
use mcp_sansio::client::{Config, ConnectionId, Endpoint, Io, Pool};
use mcp_sansio::model::Revision;
use mcp_sansio::{Instant, server};

use crate::host::Host;
use crate::user::{User, watched};

const CALLS: usize = 16;

pub(crate) struct World {
    rng: Rng,
    has_faults: bool,
    now: Instant,
    client: Endpoint,
    pool: Pool,
    user: User,
    host: Host,
    links: BTreeMap<ConnectionId, Link>,
    pub(crate) resumptions: usize,
}

/// A TCP connection. What was sent before one end closed still arrives at the other.
struct Link {
    /// `None` once the server has let go of it.
    server: Option<server::Connection>,
    is_client_gone: bool,
    upstream: Vec<u8>,
    downstream: Vec<u8>,
}

impl World {
    pub(crate) fn new(seed: u64, revision: Revision, has_faults: bool) -> Self {
        let mut config = Config::new("http://127.0.0.1/mcp".parse().unwrap());
        config.revision = Some(revision).filter(|revision| !revision.is_stateless());
        config.capabilities.roots = Some(Default::default());
        config.limits.max_concurrent_calls = 6;
        Self {
            rng: Rng::with_seed(seed),
            has_faults,
            now: Instant::ZERO,
            pool: Pool::new(&config),
            client: Endpoint::new(config).unwrap(),
            user: User::default(),
            host: Host::new(0),
            links: BTreeMap::new(),
            resumptions: 0,
        }
    }

    /// Makes all calls, waits for their ends, and closes the client.
    pub(crate) fn run(&mut self) -> User {
        while self.user.started < CALLS {
            self.act();
            self.step(Duration::from_millis(400));
        }
        self.run_until("a call hangs", |user| user.pending.is_empty());
        self.has_faults = false;
        self.run_until("a change was lost", |user| !user.is_owed_a_change);
        self.client.close(self.now);
        self.run_until("the close hangs", |user| user.is_closed);
        self.step(Duration::ZERO);
        assert!(self.links.values().all(|link| link.is_client_gone));
        assert_eq!(self.pool.poll_timeout(&self.client), None);

        for (job, starts) in &self.host.starts {
            assert!(
                starts.iter().all(|&count| count <= 1),
                "job {job} ran twice"
            );
            assert!(!self.user.denied.contains(job), "job {job} did run");
        }
        mem::take(&mut self.user)
    }

    fn run_until(&mut self, fault: &str, is_done: impl Fn(&User) -> bool) {
        let limit = self.now + Duration::from_secs(300);
        while !is_done(&self.user) {
            assert!(self.now < limit, "{fault}: {:?}", self.user.pending);
            self.step(Duration::from_secs(60));
        }
    }

    fn act(&mut self) {
        self.user.step(self.now, &mut self.client);
        match self.rng.u16(..600) {
            0..120 => self
                .user
                .start_call(self.now, &mut self.client, &mut self.rng),
            120..126 => {
                if let Some((call, _)) = self.user.pending.pop_last() {
                    self.client.cancel(self.now, call);
                }
            }
            126..150 => {
                self.host.endpoint.publish(&watched());
                self.user.is_owed_a_change |= self.user.is_listening;
            }
            150..153 if self.has_faults => self.restart_server(),
            _ => {}
        }
    }

    /// All sessions, calls and connections are lost.
    fn restart_server(&mut self) {
        let starts = mem::take(&mut self.host.starts);
        self.links.values_mut().for_each(|link| link.server = None);
        self.host = Host::new(self.rng.u8(1..));
        self.host.starts = starts;
    }

    /// Moves some bytes. If there were none to move, up to `longest` passes.
    fn step(&mut self, longest: Duration) {
        self.pool.handle_timeout(self.now, &mut self.client);
        self.user.step(self.now, &mut self.client);
        self.open_and_close();
        self.host.step(self.now);
        let mut is_busy = false;
        for id in self.links.keys().copied().collect::<Vec<_>>() {
            is_busy |= self.carry(id);
        }
        let due = [self.pool.poll_timeout(&self.client), self.host.next_due()];
        let due = due
            .into_iter()
            .flatten()
            .fold(self.now + longest, Instant::min);
        let tick = self.now + Duration::from_millis(1);
        self.now = if is_busy { tick } else { due.max(tick) };
    }

    fn open_and_close(&mut self) {
        while let Some(io) = self.pool.poll_io(self.now, &mut self.client) {
            match io {
                Io::Connect(id) if self.has_faults && self.rng.u8(..40) == 0 => {
                    self.pool
                        .handle_close(self.now, &mut self.client, id, Some("refused"));
                }
                Io::Connect(id) => {
                    let gate = self.host.endpoint.gate();
                    let link = Link {
                        server: Some(server::Connection::new(gate, self.now, None)),
                        is_client_gone: false,
                        upstream: Vec::new(),
                        downstream: Vec::new(),
                    };
                    self.links.insert(id, link);
                }
                Io::Write(_) => {}
                Io::Close(id) => self
                    .links
                    .get_mut(&id)
                    .into_iter()
                    .for_each(|link| link.is_client_gone = true),
            }
        }
    }

    /// Gives one connection a turn, and says whether it had anything to do.
    fn carry(&mut self, id: ConnectionId) -> bool {
        let (now, rng, backend) = (self.now, &mut self.rng, &mut self.host.endpoint);
        let link = self.links.get_mut(&id).unwrap();
        let mut request = Vec::new();
        self.pool.take_output(id, &mut request);
        let resumes = request.starts_with(b"GET")
            && String::from_utf8_lossy(&request).contains("last-event-id");
        self.resumptions += usize::from(resumes);
        link.upstream.append(&mut request);
        let mut is_busy = !link.upstream.is_empty() || link.is_client_gone;

        let piece = take_some(&mut link.upstream, rng);
        if let Some(server) = &mut link.server {
            server.handle_input(now, backend, &piece);
            let output = server.poll_output(now, backend);
            link.downstream.extend_from_slice(output);
            let len = output.len();
            server.handle_written(now, len);
            is_busy |= !link.downstream.is_empty();

            let is_cut = self.has_faults && rng.u16(..if is_busy { 30 } else { 300 }) == 0;
            if is_cut {
                link.downstream
                    .truncate(rng.usize(..=link.downstream.len()));
            }
            if is_cut
                || server.has_output_ended()
                || link.is_client_gone && link.upstream.is_empty()
            {
                server.close(now, backend);
                link.server = None;
            }
        }

        let piece = take_some(&mut link.downstream, rng);
        if !piece.is_empty() {
            self.pool.handle_input(now, &mut self.client, id, &piece);
        }
        if link.server.is_none() && link.downstream.is_empty() {
            self.pool
                .handle_close(now, &mut self.client, id, rng.bool().then_some("reset"));
            self.links.remove(&id);
            return true;
        }
        is_busy || !piece.is_empty()
    }
}

fn take_some(bytes: &mut Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    let len = if rng.bool() {
        bytes.len()
    } else {
        rng.usize(..=bytes.len())
    };
    bytes.drain(..len).collect()
}
