use core::time::Duration;

/// The bound on every buffer, table and wait of a client. An error names the field that caused it.
/// `Duration::MAX` turns a time-out off.
///
/// ```
/// let mut limits = mcp_sansio::client::Limits::default();
/// limits.max_concurrent_calls = 16;
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How long a call may go without a message from the server: 60 s. Time that the client's side
    /// takes to give it a turn, answer a question, get a token or read a backlog does not count.
    pub call_timeout: Duration,
    /// How long a call may take in all: 1 hour.
    pub max_call_duration: Duration,
    /// How long opening a connection may take: 10 s.
    pub connect_timeout: Duration,
    /// How long an unused connection is kept: 4 s, as Node and uvicorn close theirs after 5.
    pub idle_timeout: Duration,
    /// How many attempts in a row a broken stream gets: 10, which span about 50 s.
    pub max_reconnects: usize,

    /// Calls on the wire at once, each on a connection: 256. Further ones wait their turn.
    pub max_concurrent_calls: usize,
    /// Calls that are running or waiting: 65,536.
    pub max_calls: usize,
    /// Listeners for changes: 256.
    pub max_listeners: usize,
    /// Questions from the server that have no answer yet: 1,024.
    pub max_questions: usize,
    /// Input rounds of one call: 64.
    pub max_rounds: usize,
    /// Pages of one list: 10,000.
    pub max_pages: usize,
    /// Bytes in a response's head: 64 KiB.
    pub max_head_bytes: usize,
    /// Bytes in one message, or in all pages of one list: 64 MiB.
    pub max_message_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            call_timeout: Duration::from_secs(60),
            max_call_duration: Duration::from_secs(3600),
            connect_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(4),
            max_reconnects: 10,
            max_concurrent_calls: 256,
            max_calls: 65_536,
            max_listeners: 256,
            max_questions: 1024,
            max_rounds: 64,
            max_pages: 10_000,
            max_head_bytes: 64 << 10,
            max_message_bytes: 64 << 20,
        }
    }
}
