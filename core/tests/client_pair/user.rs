//! The client's side: makes calls, and checks all that it is told.

use std::collections::BTreeMap;

use fastrand::Rng;
use mcp_sansio::Instant;
use mcp_sansio::client::{Action, Answer, CallId, Endpoint, Notification, Request};
use mcp_sansio::model::{CallToolResult, Change, ListRootsResult};

use crate::host::Job;

#[derive(Default)]
pub(crate) struct User {
    pub(crate) started: usize,
    /// With the last step that each has reported.
    pub(crate) pending: BTreeMap<CallId, (Job, u32)>,
    pub(crate) results: usize,
    pub(crate) errors: Vec<String>,
    /// The jobs of which an error said that they did not run.
    pub(crate) denied: Vec<usize>,
    pub(crate) listener: Option<CallId>,
    pub(crate) is_listening: bool,
    /// A change has been published that the listener has not heard of.
    pub(crate) is_owed_a_change: bool,
    pub(crate) is_closed: bool,
}

pub(crate) fn watched() -> Change {
    Change::Resource("test://watched".into())
}

impl User {
    pub(crate) fn start_call(&mut self, now: Instant, client: &mut Endpoint, rng: &mut Rng) {
        let job = Job {
            number: self.started,
            steps: rng.choice([0, 1, 8]).unwrap(),
            pause_ms: rng.choice([0, 5, 1500]).unwrap(),
            asks: rng.u8(..4) == 0,
        };
        self.started += 1;
        let request = Request::call_tool("work", job).unwrap().with_progress();
        self.pending.insert(client.call(now, request), (job, 0));
        self.listener
            .get_or_insert_with(|| client.listen(now, [watched()]));
    }

    pub(crate) fn step(&mut self, now: Instant, client: &mut Endpoint) {
        while let Some(action) = client.poll_action() {
            assert!(!self.is_closed, "{action:?} came after the close");
            match action {
                Action::Listening { .. } => self.is_listening = true,
                Action::Notify { call, notification }
                    if call == self.listener && call.is_some() =>
                {
                    assert_eq!(notification, Notification::Change(watched()));
                    self.is_owed_a_change = false;
                }
                Action::Notify {
                    call: Some(call),
                    notification,
                } => {
                    let (_, step) = self.pending.get_mut(&call).expect("the call is over");
                    *step += 1;
                    assert_eq!(notification, Notification::Progress((*step).into()));
                }
                Action::Finish { call, outcome } if Some(call) == self.listener => {
                    outcome.unwrap_err();
                    (self.listener, self.is_listening, self.is_owed_a_change) =
                        (None, false, false);
                }
                Action::Finish { call, outcome } => {
                    let (job, step) = self.pending.remove(&call).expect("the call ended twice");
                    match outcome.and_then(|result| result.decode::<CallToolResult>()) {
                        Ok(result) => {
                            assert_eq!(result.first_text(), Some(&*job.number.to_string()));
                            assert_eq!(step, job.steps, "progress was lost");
                            self.results += 1;
                        }
                        Err(error) => {
                            self.denied
                                .extend((!error.may_have_run()).then_some(job.number));
                            self.errors.push(error.to_string());
                        }
                    }
                }
                Action::Ask { question, .. } => {
                    client.answer(
                        now,
                        question,
                        Ok(Answer::ListRoots(ListRootsResult::default())),
                    );
                }
                Action::Closed(_) => self.is_closed = true,
                _ => {}
            }
        }
    }
}
