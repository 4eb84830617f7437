use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::{CallId, Error, ErrorKind, QuestionId};
use crate::model::{
    Change, CreateMessageResult, ElicitResult, Implementation, InputRequest, ListRootsResult,
    LogMessage, Progress, Revision, ServerCapabilities,
};

/// What an [`Endpoint`](super::Endpoint) has to tell the application.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// A call is over. Each one that is not cancelled gets exactly one of these, as its last action.
    Finish {
        /// Which.
        call: CallId,
        /// How it ended.
        outcome: Result<RawResult, Error>,
    },
    /// The server said something that needs no answer.
    Notify {
        /// The call or listener that it is for, if any.
        call: Option<CallId>,
        /// What it said.
        notification: Notification,
    },
    /// A listener is in place: it misses no change from here on.
    Listening {
        /// Which.
        call: CallId,
        /// Those of its changes that the server will report.
        accepted: Vec<Change>,
    },
    /// The server has a question. Give [`answer`](super::Endpoint::answer) the reply.
    Ask {
        /// Names it.
        question: QuestionId,
        /// The call that it came with, if any.
        call: Option<CallId>,
        /// What is asked.
        request: InputRequest,
    },
    /// A question no longer needs an answer.
    Withdraw(QuestionId),
    /// The server wants a token. Refused requests wait for
    /// [`authorize`](super::Endpoint::authorize), and no second action of this kind comes before it.
    Authorize(Challenge),
    /// Something went wrong that fails no call, for a log.
    Warning(String),
    /// [`close`](super::Endpoint::close) has done its work. Nothing follows. An error says why
    /// the server did not confirm the end of the session.
    Closed(Result<(), Error>),
}

/// A server's notification.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Notification {
    /// How far a call has come.
    Progress(Progress),
    /// A log message.
    Log(LogMessage),
    /// Something changed, or may have changed while the client could not listen.
    Change(Change),
    /// Any other.
    Other {
        /// Its method.
        method: String,
        /// Its params, as JSON.
        params: String,
    },
}

/// The answer to an [`InputRequest`] of the same name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Answer {
    /// Fields that an accepted form leaves out are filled with their defaults.
    Elicit(ElicitResult),
    /// A model's reply.
    CreateMessage(CreateMessageResult),
    /// The client's roots.
    ListRoots(ListRootsResult),
}

/// A call's result: valid JSON that has not been decoded yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawResult(pub(super) String);

impl RawResult {
    /// The JSON text.
    pub fn as_json(&self) -> &str {
        &self.0
    }

    /// Decodes it, for instance into one of the [`model`](crate::model)'s results.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        serde_json::from_str(&self.0).map_err(|cause| {
            let fault = format!("its result has the wrong shape: {cause}");
            Error::new(ErrorKind::Protocol(fault), true)
        })
    }
}

/// A 401, or a 403 that says what would do instead.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Challenge {
    /// 401 or 403.
    pub status: u16,
    /// All `WWW-Authenticate` fields, joined by commas.
    pub www_authenticate: String,
}

/// What a server said about itself.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServerInfo {
    /// The revision in use.
    pub revision: Revision,
    /// Its name and version, if it gave them.
    pub implementation: Option<Implementation>,
    /// What it offers.
    pub capabilities: ServerCapabilities,
    /// How a model should use it.
    pub instructions: Option<String>,
}
