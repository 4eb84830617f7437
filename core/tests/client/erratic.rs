//! A server that answers at random, in and out of the protocol.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use mcp_sansio::client::{Action, Answer, CallId, QuestionId, Request};
use mcp_sansio::jsonrpc;
use mcp_sansio::model::{Change, ListRootsResult, LogLevel};
use serde_json::{Value, json};

use crate::rig::*;

struct Run {
    rig: Rig,
    rng: Rng,
    has_sessions: bool,
    /// Requests whose response has not ended, and whether it has begun as a stream.
    open: Vec<(Sent, bool)>,
    unfinished: BTreeSet<CallId>,
    questions: Vec<QuestionId>,
    /// The tool calls that must not be sent again, by their argument.
    spent: BTreeSet<u64>,
    is_closed: bool,
}

#[test]
fn every_call_ends_once_and_runs_at_most_once_whatever_the_server_does() {
    for seed in 0..500 {
        println!("seed {seed}");
        let mut config = config();
        config.authorizes = true;
        config.log_level = (seed % 3 == 0).then_some(LogLevel::Info);
        config.capabilities.roots = Some(Default::default());
        (
            config.limits.max_concurrent_calls,
            config.limits.max_questions,
        ) = (4, 3);
        let mut run = Run {
            rig: Rig::new(config),
            rng: Rng::with_seed(seed),
            has_sessions: seed % 4 != 0,
            open: Vec::new(),
            unfinished: BTreeSet::new(),
            questions: Vec::new(),
            spent: BTreeSet::new(),
            is_closed: false,
        };
        for step in 0..200 {
            match run.rng.u8(..4) {
                0 => run.use_the_client(step),
                _ => run.serve(),
            }
            run.observe();
        }
        run.rig.endpoint.close(run.rig.now);
        run.rig.wait(secs(10));
        run.observe();
        assert!(run.is_closed && run.unfinished.is_empty() && run.rig.open.is_empty());
        assert_eq!(run.rig.pool.poll_timeout(&run.rig.endpoint), None);
    }
}

impl Run {
    fn use_the_client(&mut self, step: u64) {
        let (endpoint, now) = (&mut self.rig.endpoint, self.rig.now);
        let request = match self.rng.u8(..12) {
            0..4 => Request::call_tool("work", json!({ "step": step })).unwrap(),
            4 => Request::list_tools(),
            5 => {
                let changes = [Change::Tools, Change::Resource(format!("a:/{}", step % 3))];
                return self.unfinished.extend([endpoint.listen(now, changes)]);
            }
            6 => {
                let call = self.rng.choice(&self.unfinished).copied();
                let call = call.and_then(|call| self.unfinished.take(&call));
                return call.into_iter().for_each(|call| endpoint.cancel(now, call));
            }
            7 | 8 => {
                let answer = match self.rng.u8(..4) {
                    0 => Err(jsonrpc::Error::internal("no")),
                    _ => Ok(Answer::ListRoots(ListRootsResult::default())),
                };
                let question = self.questions.pop();
                return question.map_or((), |question| endpoint.answer(now, question, answer));
            }
            9 => return endpoint.authorize(now, self.rng.bool().then_some("t").ok_or("no")),
            _ => {
                let pause = self.rng.choice([60, 300, 300, 2000, 70_000]).unwrap();
                self.rig.refuses_connections = self.rng.u8(..8) == 0;
                self.rig.wait(Duration::from_millis(pause));
                return self.rig.refuses_connections = false;
            }
        };
        self.unfinished.insert(endpoint.call(now, request));
    }

    fn serve(&mut self) {
        let Some(index) = self.rng.choice(0..self.open.len()) else {
            return;
        };
        let (sent, is_streaming) = self.open.swap_remove(index);
        let (step, mut may_repeat) = (step_of(&sent), false);
        match (self.rng.u8(..12), is_streaming) {
            (0, _) => self.rig.hang_up(&sent),
            (1 | 2, false) => {
                let status = [307, 400, 401, 404, 404, 405, 503];
                let status = self.rng.choice(status).unwrap();
                let code = self.rng.choice([-32020, -32022, -32002, 0]).unwrap();
                let body = (code != 0).then(|| sent.error(code, json!({ "supported": [] })));
                may_repeat = status != 503 && !(code == -32002 && matches!(status, 400 | 404));
                let body = body.unwrap_or_default();
                self.rig.respond(&sent, status, "location: b\r\n", &body);
            }
            (3..9, false) if !sent.body.is_null() => {
                let answer = self.answer(&sent);
                may_repeat = answer["result"]["requestState"].is_string();
                let fields = format!("{JSON}mcp-session-id: s\r\n");
                self.rig.respond(&sent, 200, &fields, &answer.to_string());
            }
            (_, false) => {
                let start = self.rng.choice(["", "id: 1\ndata:\n\n"]).unwrap();
                self.rig.stream(&sent, start);
                self.open.push((sent, true));
            }
            (_, true) => {
                let message = match self.rng.u8(..4) {
                    0 => json!([self.message(&sent), self.message(&sent)]),
                    _ => self.message(&sent),
                };
                may_repeat = message.to_string().contains("requestState");
                self.rig.event(&sent, message);
                self.open.push((sent, true));
            }
        }
        if let Some(step) = step.filter(|_| may_repeat) {
            self.spent.remove(&step);
        }
    }

    fn answer(&mut self, to: &Sent) -> Value {
        let ask = json!({ "a": { "method": "roots/list" } });
        to.result(match (to.body["method"].as_str(), self.rng.u8(..4)) {
            (Some("server/discover"), _) if !self.has_sessions => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} })
            }
            (Some("initialize"), _) => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": { "tools": {}, "logging": {}, "resources": { "subscribe": true } },
                "serverInfo": { "name": "erratic", "version": "1" },
            }),
            (_, 0) => json!({ "tools": [{ "name": "work" }], "nextCursor": "more" }),
            (_, 1) if !self.has_sessions => {
                json!({ "resultType": "input_required", "inputRequests": ask, "requestState": "s" })
            }
            _ => json!({ "tools": [] }),
        })
    }

    fn message(&mut self, on: &Sent) -> Value {
        let id = self.rng.u8(..20);
        let request = |method| json!({ "jsonrpc": "2.0", "id": id, "method": method });
        let agreed = json!({ "notifications": { "toolsListChanged": true } });
        match self.rng.u8(..12) {
            0 => request("ping"),
            1 | 2 => request("roots/list"),
            3 => notification("cancelled", json!({ "requestId": id })),
            4 => notification("progress", json!({ "progressToken": id, "progress": 1 })),
            5 | 6 => notification("subscriptions/acknowledged", agreed),
            7 => notification("tools/list_changed", json!({})),
            8 => json!({ "nonsense": id }),
            _ => self.answer(on),
        }
    }

    fn observe(&mut self) {
        for sent in self.rig.requests() {
            let is_fresh = step_of(&sent).is_none_or(|step| self.spent.insert(step));
            assert!(is_fresh, "{sent:?}");
            self.open.push((sent, false));
        }
        let connections = &self.rig.open;
        self.open
            .retain(|(sent, _)| connections.contains(&sent.connection));
        for action in self.rig.actions() {
            assert!(!self.is_closed, "{action:?}");
            match action {
                Action::Finish { call, .. } => assert!(self.unfinished.remove(&call)),
                Action::Ask { question, .. } => self.questions.push(question),
                Action::Closed(_) => self.is_closed = true,
                _ => {}
            }
        }
    }
}

fn step_of(sent: &Sent) -> Option<u64> {
    sent.body["params"]["arguments"]["step"].as_u64()
}
