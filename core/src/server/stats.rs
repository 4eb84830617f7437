/// A snapshot of a server's counters, for its operator's own metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Open connections.
    pub connections: usize,
    /// Live sessions.
    pub sessions: usize,
    /// Calls that run or wait for an answer.
    pub calls: usize,
    /// HTTP responses that have not ended.
    pub exchanges: usize,
    /// Streams, open or kept for resumption.
    pub streams: usize,
    /// Bytes of requests that are being read or served.
    pub buffered_bytes: usize,
    /// Bytes that connections hold because their sockets are full.
    pub stalled_bytes: usize,
    /// Bytes that wait in streams to be sent.
    pub unsent_bytes: usize,
    /// Bytes that were sent and are kept for resumption.
    pub replay_bytes: usize,
    /// Calls started so far.
    pub total_calls: u64,
    /// Requests so far that were refused before they reached a handler.
    pub total_refusals: u64,
    /// Messages so far that were [reported](super::Action::ReportGap) as undeliverable.
    pub total_missed: u64,
}

impl Stats {
    /// Adds the counters of another shard of the same server. Those that shards share count once.
    #[must_use]
    pub fn with_shard(self, other: Self) -> Self {
        Self {
            sessions: self.sessions + other.sessions,
            calls: self.calls + other.calls,
            exchanges: self.exchanges + other.exchanges,
            streams: self.streams + other.streams,
            unsent_bytes: self.unsent_bytes + other.unsent_bytes,
            replay_bytes: self.replay_bytes + other.replay_bytes,
            total_calls: self.total_calls + other.total_calls,
            total_missed: self.total_missed + other.total_missed,
            ..other
        }
    }
}
