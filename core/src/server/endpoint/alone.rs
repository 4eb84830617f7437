//! What takes the place of the `replica` module without its feature. An endpoint is then never a
//! replica: it holds no exchange, and sets no tick or loan.

use super::Endpoint;
use crate::Instant;
use crate::jsonrpc::Error;
use crate::model::Change;
use crate::server::gate::{Accept, Kind};
use crate::server::ids::ExchangeKey;
use crate::server::{Notification, SendError, SessionEnd, SessionId, Transmit};

impl Endpoint {
    pub(super) fn is_replica(&self) -> bool {
        false
    }

    pub(super) fn needs_replicas(&self, _: &Kind) -> bool {
        false
    }

    pub(super) fn sealing_key(&mut self, _: Instant) -> [u8; 32] {
        self.own_key()
    }

    pub(super) fn edit_made_beforehand(&mut self) -> Option<Result<(), Error>> {
        None
    }

    pub(super) fn notify_elsewhere(
        &mut self,
        _: SessionId,
        _: &Notification,
    ) -> Option<Result<(), SendError>> {
        None
    }

    pub(super) fn outlives_idleness(&mut self, _: SessionId, _: Instant) -> bool {
        false
    }

    pub(super) fn wake_loan(&mut self, _: ExchangeKey) -> bool {
        false
    }

    pub(super) fn poll_relay(&mut self, _: Instant, _: ExchangeKey) -> Option<Transmit> {
        None
    }

    pub(super) fn hold(&mut self, _: Instant, _: ExchangeKey, _: Kind, _: Accept) {}

    pub(super) fn share_change(&mut self, _: &Change) {}

    pub(super) fn drop_copy(&mut self, _: Instant, _: SessionId, _: SessionEnd) {}

    pub(super) fn stop_relay(&mut self, _: ExchangeKey) {}

    pub(super) fn feed_loan(&mut self, _: Instant, _: ExchangeKey) {}

    pub(super) fn tick(&mut self, _: Instant) {}
}
