use alloc::string::String;
use alloc::vec::Vec;

use crate::model::{JsonObject, LogMessage, Progress};
use crate::{json, jsonrpc};

/// Something that a server tells a client without being asked.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Notification {
    /// How far a call has come. It is sent only if the request had a progress token.
    Progress(Progress),
    /// A log message. It is sent only if the client wants messages of its level.
    Log(LogMessage),
    /// Any other, such as an extension's.
    Other {
        /// The method's name.
        method: String,
        /// Its params.
        params: JsonObject,
    },
}

/// Why a notification was not queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// The client has not read enough of what was sent before. Send it again later; for a call,
    /// [`Action::Unblock`](super::Action::Unblock) says when.
    #[error("the client is not reading fast enough")]
    Blocked,
    /// The call has ended or was cancelled, or the session has no stream to carry it.
    #[error("nobody is listening any more")]
    Gone,
}

impl From<Progress> for Notification {
    fn from(progress: Progress) -> Self {
        Self::Progress(progress)
    }
}

impl From<LogMessage> for Notification {
    fn from(message: LogMessage) -> Self {
        Self::Log(message)
    }
}

impl Notification {
    /// Appends the message as one line. `progress_start` is from [`progress_start`].
    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>, progress_start: &[u8]) {
        match self {
            Self::Progress(progress) => write_progress(out, progress_start, progress),
            Self::Log(message) => write_line(out, "notifications/message", message),
            Self::Other { method, params } => write_line(out, method, params),
        }
    }
}

/// What all progress messages of a call have in common, up to the number.
pub(super) fn progress_start(token: &str) -> Vec<u8> {
    let mut start =
        br#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"#
            .to_vec();
    json::write_one_line(&mut start, token.as_bytes());
    start.extend_from_slice(br#","progress":"#);
    start
}

/// Appends a notification as one line. `params` must serialize without fail.
pub(super) fn write_line(out: &mut Vec<u8>, method: &str, params: &impl serde::Serialize) {
    let mut message = Vec::with_capacity(256);
    jsonrpc::write::request(&mut message, None, method, |out| json::write(out, params))
        .expect("params hold only JSON");
    json::write_one_line(out, &message);
}

#[inline]
fn write_progress(out: &mut Vec<u8>, start: &[u8], progress: &Progress) {
    out.extend_from_slice(start);
    json::write_number(out, progress.progress);
    if let Some(total) = progress.total {
        out.extend_from_slice(br#","total":"#);
        json::write_number(out, total);
    }
    if let Some(message) = &progress.message {
        let mut quoted = Vec::new();
        json::write_str(&mut quoted, message);
        out.extend_from_slice(br#","message":"#);
        json::write_one_line(out, &quoted);
    }
    out.extend_from_slice(b"}}");
}
