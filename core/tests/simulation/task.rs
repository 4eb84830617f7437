//! One thing that a client does, over as many connections as that takes.

use std::time::Duration;

use mcp_sansio::Instant;
use mcp_sansio::model::Revision;

use crate::client::Purpose;
use crate::plan::pick;
use crate::socket::{End, Shared, Socket};
use crate::wire::Reader;
use crate::world::Scene;

pub(crate) struct Task {
    pub(crate) client: usize,
    pub(crate) purpose: Purpose,
    /// It does nothing before this.
    pub(crate) paused_until: Instant,
    socket: Option<Shared>,
    pub(crate) reader: Reader,
    pub(crate) last_event: Option<String>,
    pub(crate) attempts: u32,
    /// Attempts in a row that the server has refused or ended.
    rebuffs: u32,
    /// Messages that the server has said it skipped, and those that were found missing.
    pub(crate) warned: u64,
    pub(crate) skipped: u64,
}

impl Task {
    pub(crate) fn new(client: usize, purpose: Purpose, due: Instant) -> Self {
        Self {
            client,
            purpose,
            paused_until: due,
            socket: None,
            reader: Reader::default(),
            last_event: None,
            attempts: 0,
            rebuffs: 0,
            warned: 0,
            skipped: 0,
        }
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        let has_news = self.socket.as_ref().is_none_or(|socket| {
            let socket = socket.borrow();
            !socket.downstream.is_empty() || socket.is_closed_by_server
        });
        has_news.then_some(self.paused_until)
    }

    /// Whether it is a watch that has a stream, and has read all of it so far.
    pub(crate) fn is_up_to_date(&self) -> bool {
        matches!(self.purpose, Purpose::Watch) && self.reader.status == 200 && self.due().is_none()
    }

    /// Says whether the task goes on afterwards.
    pub(crate) fn turn(&mut self, scene: &mut Scene) -> bool {
        let Some(shared) = self.socket.clone() else {
            self.send(scene);
            return !scene.strikes() || self.cut(scene);
        };
        if scene.strikes() {
            return self.cut(scene);
        }
        if scene.strikes() {
            self.paused_until = scene.now + scene.plan.delay(&mut scene.rng);
            return true;
        }
        self.check_backpressure(scene, &shared.borrow());
        let piece = shared.borrow_mut().read_downstream(&mut scene.rng);
        scene.trace(self.client, "<", &piece);
        for message in self.reader.read(&piece) {
            self.receive(scene, &message);
        }
        if let Some(event) = self.reader.last_event.take() {
            // A client that gets an id with every stream, and reconnects without one, knows that it
            // may have missed changes.
            let is_primed = scene.clients[self.client].revision == Revision::V2025_11_25;
            if is_primed && self.last_event.is_none() && self.attempts > 1 {
                scene.clients[self.client].is_owed = [false; 2];
            }
            if scene.rng.u8(..40) == 0 {
                scene.send_a_stranger(self.client, Purpose::Trespass(event.clone()));
            }
            self.last_event = Some(event);
        }
        if self.reader.is_done() {
            self.socket = None;
            if self.reader.keeps_alive && shared.borrow().client_end.is_none() {
                scene.clients[self.client].idle = Some((shared, scene.now));
            } else {
                shared.borrow_mut().client_end = Some((End::Close, scene.now));
            }
            return self.conclude(scene);
        }
        if piece.is_empty() {
            assert!(scene.may_fail(self.client), "the server hung up");
            self.socket = None;
            self.rebuffs += 1;
            return self.try_again(scene);
        }
        true
    }

    pub(crate) fn hang_up(&mut self, scene: &mut Scene) {
        let socket = self.socket.take().unwrap();
        let mut socket = socket.borrow_mut();
        if scene.rng.u8(..4) == 0 {
            let len = scene.rng.usize(..=socket.upstream.len());
            socket.upstream.truncate(len);
        }
        let end = pick(&mut scene.rng, &[End::Close, End::Reset]);
        socket.client_end = Some((end, scene.now + scene.plan.delay(&mut scene.rng)));
    }

    fn send(&mut self, scene: &mut Scene) {
        let client = &mut scene.clients[self.client];
        if matches!(self.purpose, Purpose::Watch) && self.last_event.is_none() {
            client.has_forgone_notes |= self.attempts > 0;
        }
        let is_fresh = |(_, since): &_| scene.now.since(*since) < Duration::from_secs(30);
        let shared = client.idle.take().filter(is_fresh).map(|(idle, _)| idle);
        let shared = shared.unwrap_or_else(|| scene.connect());
        let request = scene.request(self.client, &self.purpose, self.last_event.as_deref());
        scene.trace(self.client, ">", request.as_bytes());
        let mut socket = shared.borrow_mut();
        socket.upstream.extend_from_slice(request.as_bytes());
        if scene.strikes() {
            let until = scene.now + scene.plan.delay(&mut scene.rng);
            socket.holdup = (scene.rng.usize(..=request.len()), until);
        }
        if scene.rng.u8(..16) == 0 {
            socket.client_end = Some((End::HalfClose, scene.now));
        }
        self.socket = Some(shared.clone());
        self.reader = Reader::default();
        self.attempts += 1;
        scene.resumes += usize::from(self.last_event.is_some());
    }

    fn cut(&mut self, scene: &mut Scene) -> bool {
        scene.trace(self.client, "cuts", b"");
        if self.attempts > 1 && self.last_event.is_some() && self.reader.status == 200 {
            scene.count("resume during a replay");
        }
        self.hang_up(scene);
        if matches!(self.purpose, Purpose::Watch) && scene.rng.u8(..6) == 0 {
            self.last_event = None;
        }
        scene.rng.u8(..16) > 0 && self.try_again(scene)
    }

    /// A call whose connection broke without an event id has failed, and its client knows it.
    fn try_again(&mut self, scene: &mut Scene) -> bool {
        self.paused_until = scene.now + scene.plan.delay(&mut scene.rng);
        if self.rebuffs > 8 && scene.may_fail(self.client) {
            return false;
        }
        !matches!(self.purpose, Purpose::Call(..)) || self.last_event.is_some()
    }

    /// Acts on a whole response.
    fn conclude(&mut self, scene: &mut Scene) -> bool {
        let status = self.reader.status;
        scene.count(format!("status {status}"));
        if matches!(self.purpose, Purpose::Trespass(_)) {
            assert!(status >= 400, "another session's stream was resumed");
            scene.count("trespass refused");
            return false;
        }
        assert!(status < 400 || scene.may_fail(self.client), "{status}");
        match &self.purpose {
            _ if matches!(status, 408 | 503) => {}
            Purpose::Watch if status == 400 && self.last_event.is_some() => {
                // The client now knows that it may have missed something.
                scene.clients[self.client].is_owed = [false; 2];
                self.last_event = None;
            }
            _ if status >= 400 => {
                if self.last_event.is_some() {
                    scene.count("resume refused");
                }
                return false;
            }
            Purpose::Initialize => {
                scene.clients[self.client].session = self.reader.session.take();
                scene.start_client(self.client);
                return false;
            }
            Purpose::Call(jobs, _) => {
                let open = jobs.iter().map(|&job| &scene.jobs[job]);
                let open: Vec<_> = open.filter(|job| !job.is_answered).collect();
                if open.is_empty() {
                    return false;
                }
                let is_disowned = open.iter().all(|job| job.is_disowned);
                if status == 204 || self.last_event.is_none() || is_disowned && self.attempts > 20 {
                    assert!(is_disowned, "lost: {open:?}");
                    scene.count("cancelled");
                    return false;
                }
                // The server may end a response at any time, but not for ever.
                assert!(self.attempts < 2000, "resuming leads nowhere: {open:?}");
                return self.try_again(scene);
            }
            Purpose::Watch => {}
            _ => return false,
        }
        self.rebuffs += 1;
        self.try_again(scene)
    }

    /// A handler is never further ahead of its reader than the buffers between them explain.
    fn check_backpressure(&self, scene: &Scene, socket: &Socket) {
        let (Purpose::Call(jobs, _), 1) = (&self.purpose, self.attempts) else {
            return;
        };
        let jobs = jobs.iter().map(|&job| &scene.jobs[job]);
        let ahead = jobs.map(|job| (job.sent - job.seen) as usize * (job.size + 100));
        let buffers = 2 * scene.plan.limits.stream_window + socket.capacity;
        let is_heard = !socket.is_closed_by_server && !scene.is_shut_down;
        let was_released = self.reader.status == 200 && scene.plan.is_harsh;
        assert!(
            !is_heard || was_released || ahead.sum::<usize>() <= buffers + 8000,
            "a handler was not held back"
        );
    }
}
