//! Whether a request's head is let in.

use std::net::SocketAddr;

use mcp_sansio::http::RequestHead;
use mcp_sansio::server::{Incoming, Response};

use super::Worker;

impl Worker {
    /// Judges a request by its head, for a host that speaks HTTP itself. `Err` is the whole answer.
    pub async fn admit(
        &self,
        head: RequestHead,
        peer: Option<SocketAddr>,
    ) -> Result<Incoming, Response> {
        self.gate().admit(head, peer)
    }
}
