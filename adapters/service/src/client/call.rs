use std::fmt;
use std::future::poll_fn;
use std::task::{Context, Poll};

use mcp_sansio::Instant;
use mcp_sansio::client::{CallId, Endpoint, Error, Notification, RawResult};
use mcp_sansio::model::Change;
use serde::de::DeserializeOwned;

use super::Client;
use super::mailbox::Mailbox;
use super::shared::register;

/// A call that is under way. Dropping it cancels it.
///
/// Its notifications wait to be read. Once 256 KiB of them do, the server is held back.
#[must_use = "dropping a call cancels it"]
pub struct Call {
    client: Client,
    id: CallId,
    outcome: Option<Result<RawResult, Error>>,
}

/// A listener for changes. Dropping it ends the subscription.
///
/// It outlives connections and sessions: after a gap, all that it listens for is reported as
/// changed. A change that happens again before it has been read is reported once.
#[derive(Debug)]
#[must_use = "dropping a listener ends it"]
pub struct Changes {
    call: Call,
    accepted: Vec<Change>,
}

impl Call {
    /// The next progress report or log message. `None` means that the call has ended.
    ///
    /// Dropping this future loses nothing.
    pub async fn next(&mut self) -> Option<Notification> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// Waits for the end, and decodes the result. Notifications that have not been read go to
    /// [`on_notification`](super::api::Options::on_notification).
    pub async fn result<T: DeserializeOwned>(mut self) -> Result<T, Error> {
        while let Some(notification) = self.next().await {
            self.client.shared().notify(notification);
        }
        self.end()?.decode()
    }

    pub(super) fn start(
        client: &Client,
        start: impl FnOnce(&mut Endpoint, Instant) -> CallId,
    ) -> Self {
        let id = client.shared().update(|state, now| {
            let id = start(&mut state.endpoint, now);
            state.mailboxes.insert(id, Mailbox::default());
            id
        });
        Self {
            client: client.clone(),
            id,
            outcome: None,
        }
    }

    fn end(&self) -> Result<&RawResult, Error> {
        let outcome = self.outcome.as_ref().expect("`next` has given `None`");
        outcome.as_ref().map_err(Error::clone)
    }

    fn poll_next(&mut self, cx: &Context<'_>) -> Poll<Option<Notification>> {
        let shared = self.client.shared();
        let mut state = shared.lock();
        let Some(mailbox) = state.mailboxes.get_mut(&self.id) else {
            return Poll::Ready(None);
        };
        if let Some(notification) = mailbox.pop() {
            if mailbox.is_empty() && std::mem::take(&mut mailbox.is_paused) {
                state
                    .endpoint
                    .set_paused(crate::clock::now(), self.id, false);
                drop(state);
                shared.update(|state, _| state.wake_paused());
            }
            return Poll::Ready(Some(notification));
        }
        self.outcome = mailbox.outcome.take();
        if self.outcome.is_none() {
            register(&mut mailbox.waker, cx);
            return Poll::Pending;
        }
        state.mailboxes.remove(&self.id);
        Poll::Ready(None)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.outcome.is_none() {
            let _mailbox = self.client.shared().update(|state, now| {
                state.endpoint.cancel(now, self.id);
                state.wake_paused();
                state.mailboxes.remove(&self.id)
            });
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

impl Changes {
    /// The next change. `None` means that the server ended the subscription in good order.
    ///
    /// Dropping this future loses nothing.
    pub async fn next(&mut self) -> Result<Option<Change>, Error> {
        loop {
            match self.call.next().await {
                Some(Notification::Change(change)) => return Ok(Some(change)),
                Some(other) => self.call.client.shared().notify(other),
                None => return self.call.end().map(|_| None),
            }
        }
    }

    /// Those of the changes that were asked for which the server will report.
    pub fn accepted(&self) -> &[Change] {
        &self.accepted
    }

    /// Waits until the listener is in place.
    pub(super) async fn open(call: Call) -> Result<Self, Error> {
        let accepted = poll_fn(|cx| {
            let mut state = call.client.shared().lock();
            let mailbox = state
                .mailboxes
                .get_mut(&call.id)
                .expect("the call has not been read");
            match (mailbox.accepted.take(), &mailbox.outcome) {
                (Some(accepted), _) => Poll::Ready(Ok(accepted)),
                (None, Some(outcome)) => Poll::Ready(outcome.clone().map(|_| Vec::new())),
                (None, None) => {
                    register(&mut mailbox.waker, cx);
                    Poll::Pending
                }
            }
        });
        let accepted = accepted.await?;
        Ok(Self { call, accepted })
    }
}
