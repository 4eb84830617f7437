//! A client: what it knows, what it sets out to do, and the requests for that.

use mcp_sansio::Instant;
use mcp_sansio::model::Revision;
use serde_json::{Value, json};

use crate::job::Job;
use crate::socket::Shared;
use crate::task::Task;
use crate::wire;
use crate::world::Scene;

pub(crate) struct Client {
    pub(crate) revision: Revision,
    pub(crate) session: Option<String>,
    /// Whether it is past `initialize`, or needs none.
    pub(crate) has_started: bool,
    pub(crate) has_deleted: bool,
    /// A connection to use again, and since when it has been idle.
    pub(crate) idle: Option<(Shared, Instant)>,
    pub(crate) is_subscribed: bool,
    /// Whether the tools, and its own resource, have changed since it last heard so.
    pub(crate) is_owed: [bool; 2],
    pub(crate) notes_sent: u64,
    pub(crate) notes_seen: u64,
    /// Whether it has opened a GET stream anew, which gives up what notes the old one had.
    pub(crate) has_forgone_notes: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Purpose {
    Initialize,
    /// Several jobs make a batch. The value is the `requestState` of a stateless second round.
    Call(Vec<usize>, Option<Value>),
    /// A GET stream or `subscriptions/listen`, for as long as the run lasts.
    Watch,
    Subscribe,
    /// A cancellation or an answer.
    Tell(Value),
    Delete,
    /// Resumes from another session's event.
    Trespass(String),
}

impl Client {
    pub(crate) fn new(revision: Revision) -> Self {
        Self {
            revision,
            session: None,
            has_started: false,
            has_deleted: false,
            idle: None,
            is_subscribed: false,
            is_owed: [false; 2],
            notes_sent: 0,
            notes_seen: 0,
            has_forgone_notes: false,
        }
    }
}

impl Scene {
    /// Schedules all that a client does once it has started.
    pub(crate) fn start_client(&mut self, index: usize) {
        self.clients[index].has_started = true;
        let (revision, session) = (self.clients[index].revision, self.session_of(index));
        for _ in 0..self.rng.u8(1..5) {
            let is_batch = revision == Revision::V2025_03_26 && self.rng.bool();
            let first = self.jobs.len();
            let jobs = first..first + if is_batch { self.rng.usize(2..5) } else { 1 };
            let due = self.plan.sometime(self.now, &mut self.rng);
            for number in jobs.clone() {
                let id = if is_batch || self.rng.bool() {
                    number + 1
                } else {
                    0
                };
                let mut job = Job::new(&mut self.rng, id, session.clone());
                if id > 0 && session.is_some() && self.rng.u8(..5) == 0 {
                    job.is_disowned = true;
                    let cancel = json!({
                        "jsonrpc": "2.0",
                        "method": "notifications/cancelled",
                        "params": { "requestId": id },
                    });
                    let due = due + self.plan.delay(&mut self.rng);
                    (self.spawned).push(Task::new(index, Purpose::Tell(cancel), due));
                }
                self.jobs.push(job);
            }
            (self.spawned).push(Task::new(index, Purpose::Call(jobs.collect(), None), due));
        }
        for (purpose, odds) in [
            (Purpose::Watch, 2),
            (Purpose::Subscribe, 2),
            (Purpose::Delete, 8),
        ] {
            let can =
                session.is_some() || revision.is_stateless() && matches!(purpose, Purpose::Watch);
            if can && self.rng.u8(..odds) == 0 {
                let due = self.plan.sometime(self.now, &mut self.rng);
                self.spawned.push(Task::new(index, purpose, due));
            }
        }
    }

    pub(crate) fn session_of(&self, client: usize) -> Option<String> {
        self.clients[client].session.clone()
    }

    pub(crate) fn request(
        &mut self,
        index: usize,
        purpose: &Purpose,
        from: Option<&str>,
    ) -> String {
        let revision = self.clients[index].revision;
        let mut fields = format!("mcp-protocol-version: {revision}\r\n");
        if let Some(session) = &self.clients[index].session {
            fields += &format!("mcp-session-id: {session}\r\n");
        }
        let uri = format!("r://{index}");
        let call = |id: usize, method: &str, mut params: Value| {
            if revision.is_stateless() {
                params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(revision);
                params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
            }
            json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
        };
        let (method, body) = match (purpose, from) {
            (Purpose::Trespass(event), _) => {
                fields += &format!("last-event-id: {event}\r\n");
                ("GET", None)
            }
            (_, Some(event)) => {
                fields += &format!("last-event-id: {event}\r\n");
                ("GET", None)
            }
            (Purpose::Initialize, _) => {
                let params =
                    json!({ "protocolVersion": revision, "capabilities": { "roots": {} } });
                ("POST", Some(call(0, "initialize", params)))
            }
            (Purpose::Call(jobs, state), _) => {
                let mut calls = jobs.iter().map(|&job| {
                    let mut params = json!({ "name": "t", "arguments": { "job": job } });
                    params["_meta"] = json!({ "progressToken": job });
                    if let Some(state) = state {
                        params["requestState"] = state.clone();
                        params["inputResponses"] = json!({ "q": { "job": job } });
                    }
                    call(self.jobs[job].id, "tools/call", params)
                });
                match jobs.len() {
                    1 => ("POST", calls.next()),
                    _ => ("POST", Some(calls.collect())),
                }
            }
            (Purpose::Watch, _) if revision.is_stateless() => {
                let filter = json!({ "toolsListChanged": true, "resourceSubscriptions": [uri] });
                let params = json!({ "notifications": filter });
                ("POST", Some(call(index, "subscriptions/listen", params)))
            }
            (Purpose::Watch, _) => ("GET", None),
            (Purpose::Subscribe, _) => {
                let params = json!({ "uri": uri });
                ("POST", Some(call(0, "resources/subscribe", params)))
            }
            (Purpose::Tell(message), _) => ("POST", Some(message.clone())),
            (Purpose::Delete, _) => {
                self.clients[index].has_deleted = true;
                ("DELETE", None)
            }
        };
        if let Some(body) = body.as_ref().filter(|_| revision.is_stateless()) {
            let method = body["method"].as_str().unwrap();
            fields += &format!("mcp-method: {method}\r\nmcp-name: t\r\n");
        }
        wire::request(method, &fields, body.as_ref(), &mut self.rng)
    }
}
