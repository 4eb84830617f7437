use core::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// The bound on every buffer, table and wait. A refusal names the field that caused it.
///
/// ```
/// use mcp_sansio::server::{Config, Limits};
///
/// let mut limits = Limits::default();
/// limits.max_body_bytes = 64 << 20;
/// let config = Config::new("uploads", "1.0.0").limits(limits);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of a request's head. Past it: 431. Default: 64 KiB.
    pub max_head_bytes: usize,
    /// The size of a request's body, at most 4 GiB. Past it: 413. Default: 16 MiB.
    pub max_body_bytes: usize,
    /// The nesting of a body's JSON. Past it: 400. Decoding into a type stops at 128 whatever
    /// this says. Default: 128.
    pub max_json_depth: u8,
    /// What a body's objects and arrays would take as a `serde_json::Value`, which can be a hundred
    /// times the body's size. Past it: 413. Default: 1 GiB.
    pub max_decoded_bytes: usize,
    /// The messages in one batch. Past it: 413. Default: 1,024.
    pub max_batch: usize,
    /// The state that a call carries from one round of questions to the next. Past it the call
    /// fails. Default: 4 MiB.
    pub max_state_bytes: usize,
    /// What one client may have the server remember: its `initialize` params, and likewise its
    /// subscriptions, each of which counts 128 bytes more than its URI. Default: 4 MiB.
    pub max_client_bytes: usize,

    /// Open connections, and likewise each shard's unfinished exchanges. Past it: 503. Default: 65,536.
    pub max_connections: usize,
    /// Running calls. Past it: 503. Default: 65,536.
    pub max_calls: usize,
    /// Running calls of one session. Past it: 503. Default: 4,096.
    pub max_session_calls: usize,
    /// Sessions. Past it the longest idle one ends if it has been idle for `evict_after`, and
    /// otherwise `initialize` gets 503. Default: 100,000.
    pub max_sessions: usize,
    /// The sum of what `max_client_bytes` bounds. Past it: as for `max_sessions`. Default: 256 MiB.
    pub max_total_client_bytes: usize,
    /// Requests that are being read or served. The last quarter is kept for small ones. Past it:
    /// 503. Default: 512 MiB.
    pub max_buffered_bytes: usize,
    /// Output that waits for its readers. Past half of it streams take one frame at a time; past
    /// all of it cut streams are given up, oldest first, and then calls get 503. Default: 512 MiB.
    pub max_unsent_bytes: usize,
    /// Unsent frames of one stream. Past it the producer is blocked. Default: 128 KiB.
    pub stream_window: usize,
    /// Sent frames that a session keeps for resumption, and likewise sent results. It should cover
    /// the socket buffers at both ends. Past it the oldest go. Default: 16 MiB.
    pub max_session_replay_bytes: usize,
    /// The same for all sessions together. Each shard has an equal part, though never less than
    /// one session's. Default: 256 MiB.
    pub max_replay_bytes: usize,

    /// For a head to arrive, from its first byte or the connection's start, and so for a TLS
    /// handshake. Past it: 408, or a quiet close if nothing came. Default: 10 s.
    pub head_timeout: Duration,
    /// For the host's verdict on a bearer token. Past it: 503. Default: 10 s.
    pub verify_timeout: Duration,
    /// For a body to make progress. Past it: 408. Default: 30 s.
    pub body_timeout: Duration,
    /// For a client to read some of its answer. Past it the connection closes. Default: 60 s.
    pub write_timeout: Duration,
    /// Between requests on a connection. Default: 75 s, above the 60 s of common load balancers.
    pub idle_timeout: Duration,
    /// Of silence before a stream carries a comment. Default: 15 s.
    pub keep_alive: Duration,
    /// Of silence before an answer in a 2025-11-25 session becomes a stream, so that it can be
    /// resumed. Default: 1 s.
    pub resumable_after: Duration,
    /// For which a sent frame or a cut stream can be resumed. Default: 5 min.
    pub replay_timeout: Duration,
    /// For a client to answer a question, in either era. Default: 10 min.
    pub question_timeout: Duration,
    /// Without a request, an open stream or a running call before a session ends. Default: 24 h,
    /// because many clients never recover from that.
    pub session_timeout: Duration,
    /// Of idleness before a session may be ended to make room. Default: 5 min.
    pub evict_after: Duration,
    /// For running calls to finish at shutdown. Past it they fail. Default: 20 s.
    pub shutdown_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_head_bytes: 64 * KIB,
            max_body_bytes: 16 * MIB,
            max_json_depth: 128,
            max_decoded_bytes: 1024 * MIB,
            max_batch: 1024,
            max_state_bytes: 4 * MIB,
            max_client_bytes: 4 * MIB,
            max_connections: 65_536,
            max_calls: 65_536,
            max_session_calls: 4096,
            max_sessions: 100_000,
            max_total_client_bytes: 256 * MIB,
            max_buffered_bytes: 512 * MIB,
            max_unsent_bytes: 512 * MIB,
            stream_window: 128 * KIB,
            max_session_replay_bytes: 16 * MIB,
            max_replay_bytes: 256 * MIB,
            head_timeout: Duration::from_secs(10),
            verify_timeout: Duration::from_secs(10),
            body_timeout: Duration::from_secs(30),
            write_timeout: Duration::from_secs(60),
            idle_timeout: Duration::from_secs(75),
            keep_alive: Duration::from_secs(15),
            resumable_after: Duration::from_secs(1),
            replay_timeout: Duration::from_mins(5),
            question_timeout: Duration::from_mins(10),
            session_timeout: Duration::from_hours(24),
            evict_after: Duration::from_mins(5),
            shutdown_timeout: Duration::from_secs(20),
        }
    }
}

impl Limits {
    /// Limits for a microcontroller with some tens of KiB of heap.
    pub fn small_device() -> Self {
        Self {
            max_head_bytes: 2 * KIB,
            max_body_bytes: 2 * KIB,
            max_json_depth: 16,
            max_decoded_bytes: 10 * KIB,
            max_batch: 4,
            max_state_bytes: KIB,
            max_client_bytes: KIB,
            max_connections: 8,
            max_calls: 6,
            max_session_calls: 4,
            max_sessions: 8,
            max_total_client_bytes: 4 * KIB,
            max_buffered_bytes: 16 * KIB,
            max_unsent_bytes: 12 * KIB,
            stream_window: KIB,
            max_session_replay_bytes: 3 * KIB,
            max_replay_bytes: 4 * KIB,
            head_timeout: Duration::from_secs(5),
            body_timeout: Duration::from_secs(5),
            write_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(10),
            replay_timeout: Duration::from_secs(30),
            session_timeout: Duration::from_hours(1),
            evict_after: Duration::from_secs(10),
            ..Self::default()
        }
    }
}
