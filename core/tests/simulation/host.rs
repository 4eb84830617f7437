//! The application: shards, handlers and the changes that it announces.

use std::collections::{BTreeMap, VecDeque};

use mcp_sansio::Instant;
use mcp_sansio::model::{Change, LogLevel, LogMessage, Progress};
use mcp_sansio::server::{
    Action, Backend, Call, Config, Endpoint, ExchangeId, Request, SendError, SessionId, Stats,
    Transmit,
};
use serde_json::{Value, json};

use crate::link::Link;
use crate::world::Scene;

pub(crate) struct Host {
    pub(crate) shards: Shards,
    pub(crate) links: Vec<Link>,
    pub(crate) handlers: Vec<Handler>,
    /// Taken from the shards and not yet acted on, as in a host with threads.
    pub(crate) actions: VecDeque<Action>,
    pub(crate) sessions: BTreeMap<String, SessionId>,
}

pub(crate) struct Shards(pub(crate) Vec<Endpoint>, usize);

pub(crate) struct Handler {
    call: Call,
    job: usize,
    /// Absent while it waits for `Unblock` or `Cancel`.
    pub(crate) due: Option<Instant>,
}

impl Host {
    pub(crate) fn new(scene: &mut Scene) -> Self {
        let offers =
            json!({ "tools": { "listChanged": true }, "resources": { "subscribe": true } });
        let mut config = Config::new("simulation", "1")
            .capabilities(serde_json::from_value(offers).unwrap())
            .limits(scene.plan.limits.clone());
        if !scene.plan.keeps_sessions {
            config = config.without_sessions();
        }
        let shards = Endpoint::shards(config, [scene.rng.u8(..); 32], scene.plan.shards);
        Self {
            shards: Shards(shards, 0),
            links: Vec::new(),
            handlers: Vec::new(),
            actions: VecDeque::new(),
            sessions: BTreeMap::new(),
        }
    }

    pub(crate) fn stats(&self) -> Stats {
        let each = self.shards.0.iter().map(Endpoint::stats);
        each.reduce(Stats::with_shard).unwrap()
    }

    pub(crate) fn collect_actions(&mut self, scene: &mut Scene) {
        for shard in &mut self.shards.0 {
            while let Some(action) = shard.poll_action() {
                match action {
                    Action::ReportGap(session, missed) => {
                        *scene.reported.entry(session.to_string()).or_default() += missed;
                    }
                    action => self.actions.push_back(action),
                }
            }
        }
    }

    pub(crate) fn act(&mut self, scene: &mut Scene) {
        match self.actions.pop_front().unwrap() {
            Action::Dispatch(call) => self.handlers.push(Handler::new(scene, call)),
            Action::Cancel(id) => self.handlers.retain(|handler| handler.call.id() != id),
            Action::Unblock(id) => {
                for handler in self.handlers.iter_mut().filter(|it| it.call.id() == id) {
                    handler.due.get_or_insert(scene.now);
                }
            }
            Action::PollTransmit(exchange) => {
                for link in &mut self.links {
                    link.is_woken |= link.connection.exchange() == Some(exchange);
                }
            }
            Action::StartSession(id) => assert!(self.sessions.insert(id.to_string(), id).is_none()),
            Action::ExpireSession(id, reason) => {
                assert!(self.sessions.remove(&id.to_string()).is_some());
                scene.count(format!("{reason:?}"));
            }
            other => panic!("unexpected {other:?}"),
        }
    }

    /// Publishes a change, or sends a client's session some numbered notes.
    pub(crate) fn announce(&mut self, scene: &mut Scene) {
        let index = scene.rng.usize(..scene.clients.len());
        let client = &mut scene.clients[index];
        let change = match scene.rng.u8(..3) {
            0 => {
                client.is_owed[1] |= client.is_subscribed;
                Change::Resource(format!("r://{index}"))
            }
            1 => {
                for client in &mut scene.clients {
                    client.is_owed[0] |= client.has_started;
                }
                Change::Tools
            }
            _ => {
                let Some(&id) = client.session.as_ref().and_then(|id| self.sessions.get(id)) else {
                    return;
                };
                for _ in 0..scene.rng.u8(1..8) {
                    let note = json!({ "client": index, "number": client.notes_sent + 1 });
                    let note = LogMessage::new(LogLevel::Error, note).into();
                    let sent = self.shards.0[id.shard(scene.plan.shards)].notify_session(id, &note);
                    client.notes_sent += u64::from(sent.is_ok());
                }
                return;
            }
        };
        for shard in &mut self.shards.0 {
            shard.publish(&change);
        }
    }

    pub(crate) fn shut_down(&mut self, now: Instant) {
        for shard in &mut self.shards.0 {
            shard.shut_down(now);
        }
        self.links.iter_mut().for_each(|link| link.is_woken = true);
    }
}

impl Handler {
    fn new(scene: &mut Scene, call: Call) -> Self {
        let arguments: Value = call.arguments_json().unwrap().parse().unwrap();
        let number = arguments["job"].as_u64().unwrap() as usize;
        let job = &mut scene.jobs[number];
        assert_eq!(call.session().map(|id| id.to_string()), job.session);
        let round = usize::from(call.saved_state().is_some());
        assert!(!job.has_run[round], "job {number} ran twice");
        job.has_run[round] = true;
        if let Some(state) = call.saved_state() {
            assert_eq!(state, number.to_le_bytes());
            let (_, answer) = call.input_responses().next().unwrap();
            let answer: Value = answer.unwrap().parse().unwrap();
            assert_eq!(answer["job"], number, "someone else's answer");
        }
        Self {
            call,
            job: number,
            due: Some(scene.now + job.pause.mul_f64(scene.rng.f64())),
        }
    }

    /// Says whether the handler still runs afterwards.
    pub(crate) fn turn(&mut self, scene: &mut Scene, shards: &mut Shards) -> bool {
        let (id, job) = (self.call.id(), &mut scene.jobs[self.job]);
        let endpoint = &mut shards.0[id.shard()];
        let will_ask = job.asks && self.call.saved_state().is_none();
        let last = if will_ask { job.steps / 2 } else { job.steps };
        if job.releases_connection && scene.rng.u8(..3) == 0 {
            endpoint.release_connection(id);
        }
        if job.sent == last {
            let question =
                json!({ "method": "roots/list", "params": { "_meta": { "job": self.job } } });
            let reply = match will_ask {
                true => self.call.reply_input_required(
                    [("q".into(), serde_json::from_value(question).unwrap())].into(),
                    self.job.to_le_bytes().into(),
                ),
                false => {
                    (self.call).reply(&json!({ "job": self.job, "pad": "r".repeat(job.size) }))
                }
            };
            endpoint.finish(scene.now, reply);
            return false;
        }
        for step in job.sent + 1..=last.min(job.sent + scene.rng.u32(1..16)) {
            let progress = Progress::from(step).message("p".repeat(job.size));
            if let Err(error) = endpoint.notify(id, &progress.into()) {
                if error == SendError::Blocked {
                    scene.count("blocked");
                }
                self.due = None;
                return true;
            }
            job.sent = step;
        }
        self.due = Some(scene.now + job.pause.mul_f64(scene.rng.f64().powi(4)));
        true
    }
}

impl Backend for Shards {
    fn handle_request(&mut self, now: Instant, request: Request) -> ExchangeId {
        self.1 += 1;
        let count = self.0.len();
        let shard = request.session().map_or(self.1, |id| id.shard(count));
        self.0[shard % count].handle_request(now, request)
    }

    fn poll_transmit(&mut self, now: Instant, exchange: ExchangeId) -> Option<Transmit> {
        self.0[exchange.shard()].poll_transmit(now, exchange)
    }

    fn handle_disconnect(&mut self, now: Instant, exchange: ExchangeId) {
        self.0[exchange.shard()].handle_disconnect(now, exchange);
    }
}
