//! A call's questions to its client, in the form that each era has for them.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde_json::value::RawValue;

use super::log::Kind;
use super::{Endpoint, Timer, random};
use crate::jsonrpc::{self, Error, Id};
use crate::server::call::Round;
use crate::server::ids::{CallKey, QuestionId, StreamKey};
use crate::server::message::Message;
use crate::server::notification::write_line;
use crate::server::reply::Ask;
use crate::server::{Action, SessionId, seal};
use crate::{Instant, json};

/// One round of questions in a session.
pub(super) struct Questions {
    /// The keys of those that are unanswered, by the numbers in their request ids.
    open: BTreeMap<u64, String>,
    round: Round,
    deadline: Instant,
}

impl Endpoint {
    pub(super) fn ask(&mut self, now: Instant, key: CallKey, ask: Ask) {
        let deadline = now + self.gate.limits().question_timeout;
        let Some(binding) = ask.binding else {
            if let Err(obstacle) = self.ask_in_session(key, ask, deadline) {
                let error =
                    Error::internal(format!("the call needs to ask the client, but {obstacle}"));
                self.end_call(now, key, Some(self.calls[key].call.answer_error(&error)));
            }
            return;
        };
        let sealed = seal::seal(
            &self.sealing_key(now),
            random(&mut self.rng),
            binding,
            deadline,
            &ask.state,
        );
        let result = Interim {
            result_type: "input_required",
            input_requests: Some(ask.requests).filter(|requests| requests.get() != "{}"),
            request_state: sealed,
        };
        self.end_call(now, key, Some(self.calls[key].call.answer(&result)));
    }

    /// Takes a response from a session's client. One that answers nothing of that session's is
    /// ignored: it may simply be late.
    pub(super) fn handle_answer(&mut self, session: SessionId, answer: &Arc<Message>) {
        let id = question_of(answer);
        let Some(number) = id.filter(|id| id.node == self.node).map(|id| id.number) else {
            return;
        };
        let Some(&key) = self.questions.get(&number) else {
            return;
        };
        let running = &mut self.calls[key];
        if running.call.session() == Some(session)
            && let Some(questions) = &mut running.questions
            && let Some(name) = questions.open.remove(&number)
        {
            self.questions.remove(&number);
            questions.round.answers.push((name, answer.clone()));
            self.run_again_if_answered(key);
        }
    }

    pub(super) fn handle_question_timeout(&mut self, now: Instant, key: CallKey) {
        let timeout = self.gate.limits().question_timeout;
        let error = Error::internal(format!(
            "the client did not answer within {timeout:?} (question_timeout)"
        ));
        self.cancel(now, key, Some(&error));
    }

    /// Tells the client that a call's open questions no longer need answers.
    pub(super) fn withdraw_questions(&mut self, key: CallKey) {
        let Some(questions) = self.take_questions(key) else {
            return;
        };
        for &number in questions.open.keys() {
            self.questions.remove(&number);
            let id = QuestionId {
                node: self.node,
                number,
            };
            if let Some(stream) = self.calls[key].stream {
                let params = serde_json::json!({ "requestId": format!("{id}") });
                self.push_frame(stream, |out| {
                    write_line(out, "notifications/cancelled", &params)
                });
            }
        }
    }

    fn ask_in_session(
        &mut self,
        key: CallKey,
        ask: Ask,
        deadline: Instant,
    ) -> Result<(), &'static str> {
        let running = &self.calls[key];
        let stream = match running.stream {
            _ if running.call.session.is_none() => return Err("the server keeps no sessions"),
            _ if self.gate.is_closing() && !self.is_replica() => {
                return Err("the server is shutting down");
            }
            _ if running.call.id.round == u8::MAX => return Err("it has already asked 255 times"),
            None => return Err("the client has disconnected"),
            Some(stream) if !self.streams[stream].accept.sse => {
                return Err("its Accept header does not allow text/event-stream");
            }
            Some(stream) => stream,
        };
        let mut open = BTreeMap::new();
        for (name, request) in json::members(ask.requests.get()) {
            open.insert(self.send_question(key, stream, request), name.into());
        }
        let round = Round {
            state: ask.state,
            answers: Vec::new(),
        };
        self.calls[key].questions = Some(Box::new(Questions {
            open,
            round,
            deadline,
        }));
        self.timers.insert((deadline, Timer::Questions(key)));
        self.run_again_if_answered(key);
        Ok(())
    }

    fn send_question(&mut self, key: CallKey, stream: StreamKey, request: &str) -> u64 {
        let number = self.next_question;
        self.next_question += 256;
        self.questions.insert(number, key);

        let id = format!(
            "\"{}\"",
            QuestionId {
                node: self.node,
                number
            }
        );
        let method = json::member(request, "method")
            .and_then(json::string)
            .unwrap_or_default();
        let params = json::member(request, "params").unwrap_or("{}");
        let mut message = Vec::new();
        jsonrpc::write::request(&mut message, Some(&id), &method, |out| {
            out.extend_from_slice(params.as_bytes())
        });
        self.push_lasting(stream, Kind::Pinned, Some(&message));
        number
    }

    fn run_again_if_answered(&mut self, key: CallKey) {
        if self.calls[key]
            .questions
            .as_ref()
            .is_some_and(|questions| questions.open.is_empty())
            && let Some(questions) = self.take_questions(key)
        {
            let call = &mut self.calls[key].call;
            call.id.round += 1;
            call.round = Some(Arc::new(questions.round));
            self.actions.push_back(Action::Dispatch(call.clone()));
        }
    }

    fn take_questions(&mut self, key: CallKey) -> Option<Box<Questions>> {
        let questions = self.calls[key].questions.take()?;
        self.timers
            .remove(&(questions.deadline, Timer::Questions(key)));
        Some(questions)
    }
}

/// The question that a client's response claims to answer.
pub(super) fn question_of(answer: &Message) -> Option<QuestionId> {
    QuestionId::parse(&Id(answer.id()?).as_str()?)
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Interim {
    result_type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_requests: Option<Box<RawValue>>,
    request_state: String,
}
