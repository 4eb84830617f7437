//! The clock and the scheduler, which gives the next turn to any one of those that are due.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use mcp_sansio::Instant;
use mcp_sansio::model::Revision;
use mcp_sansio::server::{Connection, Endpoint};

use crate::client::{Client, Purpose};
use crate::host::Host;
use crate::job::{Job, MAX_SIZE};
use crate::link::Link;
use crate::plan::{Plan, pick};
use crate::socket::Shared;
use crate::task::Task;

/// How often each thing of note happened.
pub(crate) type Tally = BTreeMap<String, u64>;

pub(crate) struct World {
    scene: Scene,
    host: Host,
    tasks: Vec<Task>,
    /// When the host has something to announce, latest first.
    announcements: Vec<Instant>,
}

/// What all turns may look at.
pub(crate) struct Scene {
    pub(crate) now: Instant,
    pub(crate) rng: Rng,
    pub(crate) plan: Plan,
    pub(crate) clients: Vec<Client>,
    pub(crate) jobs: Vec<Job>,
    pub(crate) spawned: Vec<Task>,
    /// How many messages the host was told that each session has missed.
    pub(crate) reported: BTreeMap<String, u64>,
    pub(crate) resumes: usize,
    pub(crate) is_shut_down: bool,
    connecting: Vec<Shared>,
    tally: Tally,
    traces: bool,
}

#[derive(Clone, Copy)]
enum Turn {
    Task(usize),
    Link(usize),
    Handler(usize),
    Timer(usize),
    Action,
    Announce,
    ShutDown,
}

impl World {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut scene = Scene {
            now: Instant::ZERO,
            plan: Plan::new(&mut rng),
            rng,
            clients: Vec::new(),
            jobs: Vec::new(),
            spawned: Vec::new(),
            reported: BTreeMap::new(),
            resumes: 0,
            is_shut_down: false,
            connecting: Vec::new(),
            tally: Tally::new(),
            traces: std::env::var_os("MCP_TRACE").is_some(),
        };
        for index in 0..scene.rng.usize(1..5) {
            let revision = pick(&mut scene.rng, Revision::ALL);
            scene.clients.push(Client::new(revision));
            if revision.is_stateless() {
                scene.start_client(index);
            } else {
                let due = scene.plan.sometime(scene.now, &mut scene.rng);
                (scene.spawned).push(Task::new(index, Purpose::Initialize, due));
            }
        }
        let calm = scene.plan.calm_at.since(Instant::ZERO);
        let times = (0..scene.rng.u8(..24)).map(|_| Instant::ZERO + calm.mul_f64(scene.rng.f64()));
        let mut announcements: Vec<_> = times.collect();
        announcements.sort_by(|a, b| b.cmp(a));
        Self {
            host: Host::new(&mut scene),
            tasks: std::mem::take(&mut scene.spawned),
            scene,
            announcements,
        }
    }

    pub(crate) fn run(mut self) -> Tally {
        let mut due = Vec::new();
        for _ in 0..500_000 {
            let now = self.scene.now;
            let next = self.find_due(&mut due);
            if !due.is_empty() {
                let turn = pick(&mut self.scene.rng, &due);
                self.take(turn);
                self.check_budgets();
                continue;
            }
            for link in &mut self.host.links {
                link.check_for_a_missed_wake(now, &mut self.host.shards);
            }
            if self.end_watches() {
                continue;
            }
            let Some(next) = next else {
                self.check_end();
                return self.scene.tally;
            };
            self.scene.now = next;
            if let Some(task) = self.tasks.first() {
                let waited = next.since(self.scene.plan.calm_at);
                assert!(waited < Duration::from_hours(8), "{:?} hangs", task.purpose);
            }
        }
        panic!("something spins");
    }

    /// Lists the turns that are due, and gives the earliest time of the others.
    fn find_due(&self, due: &mut Vec<Turn>) -> Option<Instant> {
        let (host, scene, mut next) = (&self.host, &self.scene, None);
        due.clear();
        let mut offer = |turn, at: Option<Instant>| match at {
            Some(at) if at <= scene.now => due.push(turn),
            _ => next = next.into_iter().chain(at).min(),
        };
        for (index, task) in self.tasks.iter().enumerate() {
            offer(Turn::Task(index), task.due());
        }
        for (index, link) in host.links.iter().enumerate() {
            offer(Turn::Link(index), link.due());
        }
        for (index, handler) in host.handlers.iter().enumerate() {
            offer(Turn::Handler(index), handler.due);
        }
        for (index, shard) in host.shards.0.iter().enumerate() {
            offer(Turn::Timer(index), shard.poll_timeout());
        }
        offer(Turn::Action, host.actions.front().map(|_| scene.now));
        offer(Turn::Announce, self.announcements.last().copied());
        let shutdown_at = scene.plan.shutdown_at;
        offer(Turn::ShutDown, shutdown_at.filter(|_| !scene.is_shut_down));
        next
    }

    fn take(&mut self, turn: Turn) {
        let Self { scene, host, .. } = self;
        match turn {
            Turn::Task(index) => {
                if !self.tasks[index].turn(scene) {
                    self.tasks.swap_remove(index);
                }
            }
            Turn::Link(index) => {
                if !host.links[index].turn(scene, &mut host.shards) {
                    host.links.swap_remove(index);
                }
            }
            Turn::Handler(index) => {
                if !host.handlers[index].turn(scene, &mut host.shards) {
                    host.handlers.swap_remove(index);
                }
            }
            Turn::Timer(index) => host.shards.0[index].handle_timeout(scene.now),
            Turn::Action => host.act(scene),
            Turn::Announce => {
                self.announcements.pop();
                host.announce(scene);
            }
            Turn::ShutDown => {
                scene.is_shut_down = true;
                host.shut_down(scene.now);
            }
        }
        host.collect_actions(scene);
        self.tasks.append(&mut scene.spawned);
        for socket in scene.connecting.drain(..) {
            let connection = Connection::new(host.shards.0[0].gate(), scene.now, None);
            host.links.push(Link::new(connection, socket));
        }
        // A busy host is late for its timers.
        if scene.plan.is_harsh && scene.rng.u16(..300) == 0 {
            scene.now = scene.now + Duration::from_millis(scene.rng.u64(..3000));
        }
    }

    /// Once only watches are left, and the server knows of all cuts, they must have heard all.
    fn end_watches(&mut self) -> bool {
        let Self { scene, tasks, .. } = self;
        let links = self.host.links.iter();
        let answering = links.filter(|link| link.connection.exchange().is_some());
        let is_settled = scene.now >= scene.plan.calm_at && answering.count() == tasks.len();
        if tasks.is_empty() || !is_settled || !tasks.iter().all(Task::is_up_to_date) {
            return false;
        }
        for mut task in tasks.drain(..) {
            let client = &scene.clients[task.client];
            assert_eq!(client.is_owed, [false; 2], "a change was lost");
            if !client.has_forgone_notes {
                task.skip(client.notes_sent - client.notes_seen);
            }
            task.hang_up(scene);
        }
        true
    }

    fn check_budgets(&self) {
        let (stats, plan) = (self.host.stats(), &self.scene.plan);
        let limits = &plan.limits;
        // A batch's answers and questions and one chunk of frames pass whatever the budgets say.
        let admitted = 8 * (MAX_SIZE + 1500) + limits.stream_window / 4;
        let retained = 2 * limits.max_replay_bytes.max(admitted);
        let unsent =
            limits.max_unsent_bytes / 2 + stats.streams * admitted + self.scene.resumes * retained;
        assert!(
            stats.connections <= limits.max_connections
                && stats.sessions <= limits.max_sessions
                && stats.calls <= limits.max_calls
                && stats.buffered_bytes <= limits.max_buffered_bytes
                && stats.replay_bytes <= plan.shards * retained + stats.calls * admitted
                && stats.unsent_bytes <= unsent,
            "{stats:?} is beyond {limits:?}"
        );
    }

    fn check_end(&self) {
        let (host, stats) = (&self.host, self.host.stats());
        assert!(self.tasks.is_empty(), "a client waits for ever");
        assert!(host.handlers.is_empty(), "a handler waits for ever");
        assert!(host.links.is_empty() && host.sessions.is_empty());
        let held = stats.connections + stats.buffered_bytes + stats.stalled_bytes;
        let is_empty = host.shards.0.iter().all(Endpoint::is_empty);
        assert!(is_empty && held == 0, "left behind: {stats:?}");
    }
}

impl Scene {
    pub(crate) fn connect(&mut self) -> Shared {
        let socket = Shared::default();
        socket.borrow_mut().capacity = pick(&mut self.rng, &[200, 1500, 8000, 100_000]);
        self.connecting.push(socket.clone());
        socket
    }

    /// Whether a fault happens now.
    pub(crate) fn strikes(&mut self) -> bool {
        self.now < self.plan.calm_at && self.rng.u32(..self.plan.fault_odds) == 0
    }

    /// Whether the server has any reason to refuse or fail a request of this client.
    pub(crate) fn may_fail(&self, client: usize) -> bool {
        self.plan.is_harsh || self.is_shut_down || self.clients[client].has_deleted
    }

    /// Has a client of another session, if there is one, try what only `owner` may.
    pub(crate) fn send_a_stranger(&mut self, owner: usize, purpose: Purpose) {
        let stranger = self.rng.usize(..self.clients.len());
        if stranger != owner && self.clients[stranger].session.is_some() {
            self.spawned.push(Task::new(stranger, purpose, self.now));
        }
    }

    pub(crate) fn count(&mut self, what: impl Into<String>) {
        *self.tally.entry(what.into()).or_default() += 1;
    }

    pub(crate) fn trace(&self, client: usize, what: &str, bytes: &[u8]) {
        if self.traces {
            let now = self.now.since(Instant::ZERO);
            println!("{now:?} client {client} {what} {}", bytes.escape_ascii());
        }
    }
}
