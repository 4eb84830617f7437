//! Acts on the JSON-RPC messages of a response.

use alloc::format;

use super::call::Purpose;
use super::listen::changes_of;
use super::request::Kind;
use super::{Action, CallId, Endpoint, Error, ErrorKind, Notification};
use crate::jsonrpc::{self, Id, Message};
use crate::model::Change;
use crate::{Instant, json};

impl Endpoint {
    /// Reads a message or a batch that came for call `id`, and says whether its request is settled.
    pub(super) fn read_messages(&mut self, now: Instant, id: CallId, text: &str) -> bool {
        let settled = match text.trim_start().starts_with('[') {
            false => Message::parse(text).map(|message| self.read_message(now, id, message)),
            true => Message::parse_batch(text).map(|mut messages| {
                // What shares a batch with the response must not come after the call's end.
                messages.sort_by_key(|message| matches!(message, Message::Response { .. }));
                messages
                    .into_iter()
                    .any(|message| self.read_message(now, id, message))
            }),
        };
        settled.unwrap_or_else(|fault| {
            self.on_unreadable(now, id, ErrorKind::Protocol(fault.message));
            true
        })
    }

    fn read_message(&mut self, now: Instant, id: CallId, message: Message<'_>) -> bool {
        let call = &mut self.calls[id];
        call.heard = now;
        // A listener's acknowledgement alone does not show that its stream works.
        if !matches!(call.purpose, Purpose::Listen(_)) {
            call.retries.reconnects = 0;
        }
        match message {
            Message::Response {
                id: rpc_id,
                outcome,
            } => {
                let is_ours = rpc_id.is_none_or(|rpc_id| rpc_id.as_i64() == Some(call.rpc_id));
                if is_ours && call.expects_response() {
                    self.on_response(now, id, outcome);
                    return true;
                }
                self.warn("the server sent a response that belongs to no call".into());
            }
            Message::Request {
                id: rpc_id,
                method,
                params,
            } => {
                self.on_request(now, id, rpc_id, &method, params);
            }
            Message::Notification { method, params } => {
                let params = params.unwrap_or("{}");
                if self.on_notification(now, id, &method, params).is_none() {
                    self.warn(format!("the server sent a malformed {method:.100}"));
                }
            }
        }
        !self.calls.contains_key(id)
    }

    fn on_response(&mut self, now: Instant, id: CallId, outcome: Result<&str, jsonrpc::Error>) {
        self.detach(now, id, true);
        let call = &mut self.calls[id];
        let result = match outcome {
            Ok(result) => result,
            Err(error) => {
                return self.finish(now, id, Err(Error::new(ErrorKind::Rpc(error), true)));
            }
        };
        let result_type = match call.in_session {
            true => None,
            false => json::member(result, "resultType").and_then(json::string),
        };
        let is_list =
            matches!(call.request.kind, Kind::List(_)) || call.request.method == "tools/list";
        match result_type.as_deref() {
            None | Some("complete") if is_list => self.on_page(now, id, result),
            None | Some("complete") => self.finish(now, id, Ok(result)),
            Some("input_required") => self.on_input_required(now, id, result),
            Some(_) if self.config.capabilities.extensions.is_some() => {
                self.finish(now, id, Ok(result))
            }
            Some(other) => {
                let fault = format!(
                    "its result has the unknown type {:?}",
                    format!("{other:.100}")
                );
                self.fail(now, id, ErrorKind::Protocol(fault));
            }
        }
    }

    /// Ends one round or page of a call, and says whether another may follow.
    pub(super) fn next_round(
        &mut self,
        now: Instant,
        id: CallId,
        setting: &'static str,
        limit: usize,
    ) -> bool {
        let call = &mut self.calls[id];
        (call.live, call.events, call.rounds) = (false, None, call.rounds + 1);
        call.round_members.clear();
        let is_over = call.rounds >= limit;
        if is_over {
            self.fail(now, id, ErrorKind::Limit { setting, limit });
        }
        !is_over
    }

    /// `None` means that `params` do not fit `method`.
    fn on_notification(
        &mut self,
        now: Instant,
        id: CallId,
        method: &str,
        params: &str,
    ) -> Option<()> {
        let mut call = Some(id).filter(|id| matches!(self.calls[*id].purpose, Purpose::User));
        let lists = [Change::Tools, Change::Prompts, Change::Resources];
        let notification = match method {
            "notifications/progress" => {
                let token =
                    json::member(params, "progressToken").and_then(|token| Id(token).as_i64());
                if token != Some(self.calls[id].rpc_id) {
                    call = self.find_by_token(now, token).or(call);
                }
                Notification::Progress(serde_json::from_str(params).ok()?)
            }
            "notifications/message" => Notification::Log(serde_json::from_str(params).ok()?),
            "notifications/resources/updated" => {
                let uri = json::string(json::member(params, "uri")?)?;
                Notification::Change(Change::Resource(uri.into_owned()))
            }
            "notifications/subscriptions/acknowledged" => {
                let filter = json::member(params, "notifications").unwrap_or("{}");
                self.on_acknowledged(now, id, changes_of(serde_json::from_str(filter).ok()?));
                return Some(());
            }
            "notifications/cancelled" => {
                self.on_question_cancelled(now, Id(json::member(params, "requestId")?));
                return Some(());
            }
            _ => match lists.into_iter().find(|change| change.method() == method) {
                Some(change) => Notification::Change(change),
                None => Notification::Other {
                    method: method.into(),
                    params: params.into(),
                },
            },
        };
        match notification {
            Notification::Change(change) => self.on_change(id, change),
            notification => self
                .actions
                .push_back(Action::Notify { call, notification }),
        }
        Some(())
    }

    /// Some servers report a call's progress on the GET stream.
    fn find_by_token(&mut self, now: Instant, token: Option<i64>) -> Option<CallId> {
        let mut running = self.exchanges.values().filter_map(|exchange| exchange.call);
        let id = running.find(|&id| Some(self.calls[id].rpc_id) == token && self.is_visible(id))?;
        let call = &mut self.calls[id];
        (call.heard, call.uses_get_stream) = (now, true);
        Some(id)
    }
}
