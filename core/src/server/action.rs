use bytes::Bytes;

use super::{Call, CallId, ExchangeId, Response, SessionId};

/// What an [`Endpoint`](super::Endpoint) asks of its host. Only `Dispatch` must be acted on,
/// and on a replica `Store`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Action {
    /// Run a handler, and pass its reply to [`finish`](super::Endpoint::finish), now or later.
    Dispatch(Call),
    /// Stop this handler: nobody waits for its reply any more.
    Cancel(CallId),
    /// A call that was [blocked](super::SendError::Blocked) may send again.
    Unblock(CallId),
    /// An exchange for which [`poll_transmit`](super::Endpoint::poll_transmit) had nothing now has
    /// something.
    PollTransmit(ExchangeId),
    /// A client has opened a session, or has brought one to this replica.
    StartSession(SessionId),
    /// A session is over, here at least. Drop whatever was kept for it.
    ExpireSession(SessionId, SessionEnd),
    /// This many messages will never reach a session's client, because it came back for them too
    /// late or not at all. If it does come back, it is told so too.
    ReportGap(SessionId, u64),
    /// Have the store that [replicas](super::replica) share do this, after all earlier commands.
    #[cfg(feature = "replicas")]
    Store(alloc::boxed::Box<super::replica::Command>),
}

/// Why a session ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SessionEnd {
    /// The client sent DELETE.
    Deleted,
    /// It was idle for [`session_timeout`](super::Limits::session_timeout).
    TimedOut,
    /// It made room for a new one. On a replica only the copy has gone, and the session lives on.
    Evicted,
    /// The server shut down. On a replica the session lives on.
    Shutdown,
}

/// The next part of an HTTP response: either one `SendResponse`, or `OpenStream`, any number of
/// `EmitSseFrame`, and `CloseStream`.
#[derive(Debug)]
pub enum Transmit {
    /// Send this whole response. It ends the exchange.
    SendResponse(Response),
    /// Send this head, and leave the body open.
    OpenStream(Response),
    /// Append to the body. These are whole frames, as many as were ready together.
    EmitSseFrame(Bytes),
    /// End the body. It ends the exchange.
    CloseStream,
}
