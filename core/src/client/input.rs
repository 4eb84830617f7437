//! The server's questions: requests in a session, and `input_required` results without one.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::call::{Purpose, State};
use super::request::{Kind, close, write_member, write_raw_member};
use super::{Action, Answer, CallId, Endpoint, ErrorKind, QuestionId, Request};
use crate::jsonrpc::{self, Id};
use crate::model::{Adapt, ElicitAction, ElicitRequestParams, InputRequest, JsonObject, Revision};
use crate::{Instant, json};

pub(super) struct Question {
    /// The call, or the GET stream, that it came with.
    call: CallId,
    /// Its JSON-RPC id as JSON, or its key among a round's `inputRequests`.
    key: String,
    /// The default values of a form's fields.
    defaults: JsonObject,
}

impl Endpoint {
    /// Answers [`Action::Ask`]. A session's server is told of an error. A stateless one cannot be,
    /// so there the call fails with it.
    pub fn answer(
        &mut self,
        now: Instant,
        question: QuestionId,
        answer: Result<Answer, jsonrpc::Error>,
    ) {
        let Some(Question {
            call: id,
            key,
            defaults,
        }) = self.take_question(now, question)
        else {
            return;
        };
        let revision = self.session.revision.unwrap_or(Revision::LATEST);
        let answer = answer.map(|answer| fit(answer, defaults, revision));
        let call = &mut self.calls[id];
        match answer {
            answer if call.in_session => self.reply(now, id, &key, answer.as_ref()),
            Err(error) => self.fail(now, id, ErrorKind::Unanswered(error)),
            Ok(answer) => {
                write_member(&mut call.gathered, &key, &answer);
                if call.questions.is_empty() {
                    call.round_members
                        .extend_from_slice(br#""inputResponses":{"#);
                    call.round_members.append(&mut call.gathered);
                    close(&mut call.round_members, b'}');
                    call.round_members.push(b',');
                    self.enqueue(now, id);
                }
            }
        }
    }

    pub(super) fn on_request(
        &mut self,
        now: Instant,
        id: CallId,
        rpc_id: Id<'_>,
        method: &str,
        params: Option<&str>,
    ) {
        let call = &self.calls[id];
        if !call.in_session {
            let fault = "it sent a request, which a stateless server must not do";
            return self.fail(now, id, ErrorKind::Protocol(fault.into()));
        }
        if call.epoch != self.epoch {
            return self.fail(now, id, ErrorKind::SessionLost);
        }
        // A resumed stream may repeat a question that is still open.
        if call
            .questions
            .iter()
            .any(|&open| Id(&self.questions[open].key) == rpc_id)
        {
            return;
        }
        // Each request is owed a reply, and a server that takes none must not pile them up.
        let (setting, limit) = ("max_questions", self.config.limits.max_questions);
        if self.questions.len() + self.schedule.replies >= limit {
            return self.on_unreadable(now, id, ErrorKind::Limit { setting, limit });
        }
        let key = rpc_id.as_json();
        if method == "ping" {
            return self.reply(now, id, key, Ok(&JsonObject::new()));
        }
        match self.decode_question(method, params) {
            Ok(request) => self.ask(id, key, request),
            Err(error) => self.reply(now, id, key, Err::<&(), _>(&error)),
        }
    }

    pub(super) fn on_input_required(&mut self, now: Instant, id: CallId, result: &str) {
        let call = &self.calls[id];
        if !matches!(
            (&call.purpose, call.request.kind),
            (Purpose::User, Kind::Call)
        ) {
            let fault = format!("it asked for input to {}", call.request.method);
            return self.fail(now, id, ErrorKind::Protocol(fault));
        }
        let rounds = self.config.limits.max_rounds;
        if !self.next_round(now, id, "max_rounds", rounds) {
            return;
        }
        let (setting, limit) = ("max_questions", self.config.limits.max_questions);
        let mut requests = Vec::new();
        for (key, request) in
            json::members(json::member(result, "inputRequests").unwrap_or_default())
        {
            let method = json::member(request, "method")
                .and_then(json::string)
                .unwrap_or_default();
            match self.decode_question(&method, json::member(request, "params")) {
                _ if self.questions.len() + requests.len() >= limit => {
                    return self.fail(now, id, ErrorKind::Limit { setting, limit });
                }
                Ok(request) => requests.push((key, request)),
                Err(error) => return self.fail(now, id, ErrorKind::Unanswered(error)),
            }
        }
        let call = &mut self.calls[id];
        let state = json::member(result, "requestState");
        if let Some(state) = state {
            write_raw_member(&mut call.round_members, "requestState", state);
        }
        if !requests.is_empty() {
            call.state = State::AwaitingAnswers;
            for (key, request) in requests {
                self.ask(id, &key, request);
            }
        } else if state.is_some() {
            // The server only wants to be asked again, so each time it gets a little longer.
            let pause = core::time::Duration::from_millis(25) * (call.rounds.min(41) as u32 - 1);
            call.state = State::Delayed(now + pause);
            self.arm(id);
        } else {
            let fault = "its input_required result has neither inputRequests nor requestState";
            self.fail(now, id, ErrorKind::Protocol(fault.into()));
        }
    }

    pub(super) fn on_question_cancelled(&mut self, now: Instant, rpc_id: Id<'_>) {
        let is_meant =
            |open: &Question| self.calls[open.call].in_session && Id(&open.key) == rpc_id;
        if let Some((question, _)) = self.questions.iter().find(|(_, open)| is_meant(open)) {
            self.take_question(now, question);
            self.actions.push_back(Action::Withdraw(question));
        }
    }

    fn decode_question(
        &self,
        method: &str,
        params: Option<&str>,
    ) -> Result<InputRequest, jsonrpc::Error> {
        let (can, params) = (&self.config.capabilities, params.unwrap_or("{}"));
        let request = match method {
            "elicitation/create" if can.elicitation.is_some() => {
                serde_json::from_str(params).map(|params| InputRequest::Elicit { params })
            }
            "sampling/createMessage" if can.sampling.is_some() => {
                serde_json::from_str(params).map(|params| InputRequest::CreateMessage { params })
            }
            "roots/list" if can.roots.is_some() => {
                serde_json::from_str(params).map(|params| InputRequest::ListRoots { params })
            }
            _ => return Err(jsonrpc::Error::method_not_found(method)),
        };
        let refuse = |fault| Err(jsonrpc::Error::invalid_params(fault));
        match (request, &can.elicitation) {
            (Err(cause), _) => refuse(format!("invalid params of {method}: {cause}")),
            (Ok(InputRequest::Elicit { params }), Some(modes)) => match params {
                ElicitRequestParams::Form(_) if !modes.has_forms() => {
                    refuse("this client shows no forms".into())
                }
                ElicitRequestParams::Url(_) if modes.url.is_none() => {
                    refuse("this client opens no URLs".into())
                }
                params => Ok(InputRequest::Elicit { params }),
            },
            (Ok(request), _) => Ok(request),
        }
    }

    fn ask(&mut self, id: CallId, key: &str, request: InputRequest) {
        let question = self.questions.insert(Question {
            call: id,
            key: key.into(),
            defaults: defaults_of(&request),
        });
        self.calls[id].questions.push(question);
        let call = Some(id).filter(|&id| self.is_visible(id));
        self.actions.push_back(Action::Ask {
            question,
            call,
            request,
        });
    }

    fn take_question(&mut self, now: Instant, question: QuestionId) -> Option<Question> {
        let taken = self.questions.remove(question)?;
        let call = &mut self.calls[taken.call];
        call.questions.retain(|open| *open != question);
        call.heard = now;
        if self.session.stream == Some(taken.call) {
            self.schedule.excused_until = now;
        }
        Some(taken)
    }

    fn reply(
        &mut self,
        now: Instant,
        asker: CallId,
        rpc_id: &str,
        answer: Result<&impl serde::Serialize, &jsonrpc::Error>,
    ) {
        let mut request = Request::bare("the answer to a question", Kind::Notification);
        let body = &mut request.members;
        match answer {
            Ok(result) => jsonrpc::write::result(body, rpc_id, |out| json::write(out, result))
                .expect("the protocol's own types are JSON"),
            Err(error) => jsonrpc::write::error(body, Some(rpc_id), error),
        }
        self.spawn(now, Purpose::Reply(asker), request);
    }
}

fn defaults_of(request: &InputRequest) -> JsonObject {
    let InputRequest::Elicit {
        params: ElicitRequestParams::Form(form),
    } = request
    else {
        return JsonObject::new();
    };
    let fields = form.requested_schema["properties"]
        .as_object()
        .into_iter()
        .flatten();
    fields
        .filter_map(|(name, field)| Some((name.clone(), field.get("default")?.clone())))
        .filter(|(_, default)| !default.is_null())
        .collect()
}

fn fit(mut answer: Answer, defaults: JsonObject, revision: Revision) -> Answer {
    match &mut answer {
        Answer::Elicit(result) if result.action == ElicitAction::Accept => {
            for (name, default) in defaults {
                result
                    .content
                    .get_or_insert_default()
                    .entry(name)
                    .or_insert(default);
            }
        }
        Answer::CreateMessage(result) => result.content.adapt(revision),
        Answer::Elicit(_) | Answer::ListRoots(_) => {}
    }
    answer
}
