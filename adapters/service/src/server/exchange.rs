use std::task::{Context, Poll};

use mcp_sansio::server::{ExchangeId, Transmit};

use super::Worker;
use crate::clock;

/// The response to one request, for a host that speaks HTTP itself.
///
/// Dropping it before its end tells the server that the client is gone.
#[derive(Debug)]
pub struct Exchange {
    worker: Worker,
    /// Absent once the response has ended.
    id: Option<ExchangeId>,
}

impl Exchange {
    /// The next part of the response, or `None` after the last. Ask only when there is room for it.
    pub fn poll_transmit(&mut self, cx: &mut Context<'_>) -> Poll<Option<Transmit>> {
        let Some(id) = self.id else {
            return Poll::Ready(None);
        };
        match self.worker.poll_transmit(clock::now(), id, cx.waker()) {
            None => Poll::Pending,
            Some(transmit) => {
                self.id.take_if(|_| {
                    matches!(transmit, Transmit::SendResponse(_) | Transmit::CloseStream)
                });
                Poll::Ready(Some(transmit))
            }
        }
    }

    pub(super) fn new(worker: Worker, id: ExchangeId) -> Self {
        Self {
            worker,
            id: Some(id),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.worker.handle_disconnect(clock::now(), id);
        }
    }
}
