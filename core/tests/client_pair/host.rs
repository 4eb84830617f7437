//! The server's side: one tool, which may ask a question and then reports its steps.

use std::collections::BTreeMap;
use std::time::Duration;

use mcp_sansio::Instant;
use mcp_sansio::model::{CallToolResult, InputRequest, Progress};
use mcp_sansio::server::{Action, Call, Config, Endpoint};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) number: usize,
    pub(crate) steps: u32,
    pub(crate) pause_ms: u64,
    pub(crate) asks: bool,
}

pub(crate) struct Host {
    pub(crate) endpoint: Endpoint,
    running: Vec<(Call, Job, u32, Instant)>,
    /// How often each job's handler started: before it had its answer, and with it.
    pub(crate) starts: BTreeMap<usize, [u32; 2]>,
}

impl Host {
    pub(crate) fn new(seed: u8) -> Self {
        let offers =
            json!({ "tools": { "listChanged": true }, "resources": { "subscribe": true } });
        let config = Config::new("pair", "1").capabilities(serde_json::from_value(offers).unwrap());
        Self {
            endpoint: Endpoint::new(config, [seed; 32]),
            running: Vec::new(),
            starts: BTreeMap::new(),
        }
    }

    pub(crate) fn next_due(&self) -> Option<Instant> {
        let steps = self.running.iter().map(|&(.., due)| due);
        steps.chain(self.endpoint.poll_timeout()).min()
    }

    pub(crate) fn step(&mut self, now: Instant) {
        self.endpoint.handle_timeout(now);
        while let Some(action) = self.endpoint.poll_action() {
            match action {
                Action::Dispatch(call) => self.start(now, call),
                Action::Cancel(id) => self.running.retain(|(call, ..)| call.id() != id),
                _ => {}
            }
        }
        self.running.retain_mut(|(call, job, done, due)| {
            if *due > now {
                return true;
            }
            if *done == job.steps {
                let result = CallToolResult::text(job.number.to_string());
                self.endpoint.finish(now, call.reply(&result));
                return false;
            }
            (*done, *due) = (*done + 1, now + Duration::from_millis(job.pause_ms));
            self.endpoint
                .notify(call.id(), &Progress::from(*done).into())
                .is_ok()
        });
    }

    fn start(&mut self, now: Instant, call: Call) {
        if call.method() != "tools/call" {
            return self.endpoint.finish(now, call.reply(&json!({})));
        }
        let job: Job = serde_json::from_str(call.arguments_json().unwrap()).unwrap();
        let is_answered = call.input_responses().next().is_some();
        self.starts.entry(job.number).or_default()[usize::from(is_answered)] += 1;
        if job.asks && !is_answered {
            let question = [("roots".into(), InputRequest::ListRoots { params: None })];
            self.endpoint
                .finish(now, call.reply_input_required(question.into(), vec![1]));
        } else {
            self.running
                .push((call, job, 0, now + Duration::from_millis(job.pause_ms)));
        }
    }
}
