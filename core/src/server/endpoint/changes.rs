//! Changes on their way to GET streams and to `subscriptions/listen`.

use alloc::format;
use alloc::vec::Vec;
use core::mem;

use super::Endpoint;
use super::log::Kind;
use crate::jsonrpc::{self, Error};
use crate::model::{Change, Revision, SubscriptionFilter};
use crate::server::gate::Accept;
use crate::server::ids::{ExchangeKey, ListenerKey, StreamKey};
use crate::server::message::Message;
use crate::server::response::Refusal;
use crate::server::{Notification, SendError, SessionId};
use crate::{Instant, json};

/// The GET streams of one session, open or resumable. One more replaces the oldest.
const MAX_GET_STREAMS: usize = 8;
/// An estimate of what a subscription costs beside its URI.
pub(super) const SUBSCRIPTION_OVERHEAD: usize = 128;

impl Endpoint {
    /// Announces a change to all who listen for it, in either era. This never blocks.
    ///
    /// A session that has no GET stream open hears of it when it opens one.
    pub fn publish(&mut self, change: &Change) {
        self.share_change(change);
        self.mark(change);
    }

    pub(super) fn mark(&mut self, change: &Change) {
        for listener in self.listeners.mark(change) {
            self.wake_listener(listener);
        }
    }

    /// Sends a notification that belongs to no call on a session's GET stream.
    ///
    /// It is `Gone` if the client has none that is open or can be resumed, and after `Blocked` no
    /// action follows.
    pub fn notify_session(
        &mut self,
        session: SessionId,
        notification: &Notification,
    ) -> Result<(), SendError> {
        if let Some(sent) = self.notify_elsewhere(session, notification) {
            return sent;
        }
        let session = self.sessions.get(&session).ok_or(SendError::Gone)?;
        let listener = session.listener.ok_or(SendError::Gone)?;
        let key = self
            .live_stream(listener)
            .or(self.listeners[listener].streams.last().copied())
            .ok_or(SendError::Gone)?;
        match notification {
            // Progress has no meaning without a call.
            Notification::Progress(_) => return Err(SendError::Gone),
            Notification::Log(message) if message.level < session.log_level => return Ok(()),
            _ if self.streams[key]
                .log
                .as_ref()
                .is_some_and(|log| !log.has_room(&self.ledger)) =>
            {
                return Err(SendError::Blocked);
            }
            _ => {}
        }
        let active_at = session.active_at;
        self.push_frame(key, |out| notification.write(out, &[]));
        // What waits for an absent client must not hold the budget for as long as its session lasts.
        if self.streams[key].exchange.is_none() && self.streams[key].cut_at.is_none() {
            self.set_cut_at(key, Some(active_at));
        }
        Ok(())
    }

    /// Serves a GET without `Last-Event-ID`.
    pub(super) fn open_get_stream(
        &mut self,
        now: Instant,
        exchange: ExchangeKey,
        session: SessionId,
        revision: Revision,
    ) {
        let listener = self.session_listener(session);
        let streams = &self.listeners[listener].streams;
        let is_cut = |key: &StreamKey| self.streams[*key].exchange.is_none();
        let unfinished = streams
            .iter()
            .copied()
            .find(|key| is_cut(key) && self.streams[*key].has_unsent());
        let oldest = streams
            .iter()
            .copied()
            .find(is_cut)
            .or(streams.first().copied())
            .filter(|_| streams.len() >= MAX_GET_STREAMS);

        // Without a priming event, a client that lost a stream's first change has no id to resume
        // from. With one, it has chosen not to, and must not hear the same change twice.
        if !revision.has_priming() && streams.iter().all(is_cut) {
            self.listeners.mark_sent_again(listener);
        }
        if let Some(key) = unfinished {
            return self.attach(key, Some(exchange));
        }
        if let Some(key) = oldest {
            self.listeners.mark_sent_again(listener);
            self.give_up(now, key);
        }
        self.add_listening_stream(exchange, revision, Some(session), listener);
    }

    /// Serves `subscriptions/listen`.
    pub(super) fn listen(
        &mut self,
        now: Instant,
        exchange: ExchangeKey,
        message: &Message,
        accept: Accept,
    ) -> Result<(), Refusal> {
        if !accept.sse {
            return Err(Refusal::new(
                406,
                "Accept must allow text/event-stream for subscriptions/listen",
            ));
        }
        let asked: SubscriptionFilter = serde_json::from_str(
            message.param("notifications").unwrap_or("null"),
        )
        .map_err(|cause| {
            Error::invalid_params(format!(
                "params.notifications must be a subscription filter: {cause}"
            ))
        })?;
        let honoured = self.honour(asked);
        let lists = [
            honoured.tools_list_changed,
            honoured.prompts_list_changed,
            honoured.resources_list_changed,
        ];

        let listener = self
            .listeners
            .add(lists.map(|list| list.is_some()), self.listeners.versions());
        let mut id = Vec::new();
        json::write_one_line(&mut id, message.id().unwrap_or_default().as_bytes());
        let mut uris = honoured.resource_subscriptions.iter().flatten();
        if let Err(refusal) = self
            .charge(listener, id.len())
            .and_then(|()| uris.try_for_each(|uri| self.subscribe(listener, uri)))
        {
            self.remove_listener(listener);
            return Err(refusal);
        }
        self.exchanges[exchange].expires_at = message
            .source
            .principal
            .as_ref()
            .and_then(|principal| principal.expires_at);
        let key = self.add_listening_stream(exchange, Revision::LATEST, None, listener);
        let mut filter = br#""notifications":"#.to_vec();
        json::write(&mut filter, &honoured).expect("a filter holds only JSON");
        self.push_frame(key, |out| {
            write_tagged(
                out,
                "notifications/subscriptions/acknowledged",
                Some(&id),
                &filter,
            )
        });
        self.listeners[listener].subscription_id = Some(id.into());
        if honoured == SubscriptionFilter::default() {
            self.end_listening_stream(now, key);
        }
        Ok(())
    }

    /// The listener of a live session.
    pub(super) fn session_listener(&mut self, id: SessionId) -> ListenerKey {
        let session = self.sessions.get_mut(&id).expect("the session was entered");
        *session
            .listener
            .get_or_insert_with(|| self.listeners.add([true; 3], session.lists_at_start))
    }

    pub(super) fn subscribe(&mut self, listener: ListenerKey, uri: &str) -> Result<(), Refusal> {
        if !self.listeners.is_subscribed(listener, uri) {
            self.charge(listener, uri.len() + SUBSCRIPTION_OVERHEAD)?;
            self.listeners.subscribe(listener, uri);
        }
        Ok(())
    }

    pub(super) fn unsubscribe(&mut self, listener: ListenerKey, uri: &str) {
        if self.listeners.is_subscribed(listener, uri) {
            self.listeners[listener].bytes -= uri.len() + SUBSCRIPTION_OVERHEAD;
            self.gate
                .budgets()
                .client_bytes
                .give_back(uri.len() + SUBSCRIPTION_OVERHEAD);
            self.listeners.unsubscribe(listener, uri);
        }
    }

    /// Turns the marks of a stream's listener into frames, if they are to go on this stream.
    pub(super) fn queue_changes(&mut self, key: StreamKey) {
        let Some(listener) = self.streams[key]
            .listener
            .filter(|listener| self.live_stream(*listener) == Some(key))
        else {
            return;
        };
        // The stream that was preferred to this one may have been dead all along.
        if mem::take(&mut self.streams[key].was_passed_over) {
            self.listeners.mark_sent_again(listener);
        }
        let changes = self.listeners.take_changes(listener);
        for &other in &self.listeners[listener].streams {
            self.streams[other].was_passed_over |= other != key && !changes.is_empty();
        }
        let (id, Some(log)) = (
            self.listeners[listener].subscription_id.as_deref(),
            &mut self.streams[key].log,
        ) else {
            return;
        };
        for change in changes {
            let mut uri = Vec::new();
            if let Change::Resource(resource) = &change {
                uri.extend_from_slice(br#""uri":"#);
                json::write_str(&mut uri, resource);
            }
            log.push(&mut self.ledger, |out| {
                write_tagged(out, change.method(), id, &uri)
            });
        }
    }

    /// Ends an open GET or `subscriptions/listen` stream after what it still has to say.
    pub(super) fn end_listening_stream(&mut self, now: Instant, key: StreamKey) {
        let Some(listener) = self.streams[key].listener else {
            return;
        };
        if self.streams[key].exchange.is_none() {
            return self.remove_stream(now, key);
        }
        self.queue_changes(key);
        let result = self.listeners[listener]
            .subscription_id
            .as_deref()
            .map(|id| {
                let mut result = Vec::new();
                jsonrpc::write::result(&mut result, str::from_utf8(id).unwrap_or("null"), |out| {
                    write_params(out, Some(id), br#""resultType":"complete""#);
                });
                result
            });
        self.push_lasting(key, Kind::End, result.as_deref());
        self.streams[key].listener = None;
        self.remove_listening_stream(listener, key);
    }

    /// A session's listener outlives its streams, and that of `subscriptions/listen` does not.
    pub(super) fn remove_listening_stream(&mut self, listener: ListenerKey, key: StreamKey) {
        self.listeners[listener]
            .streams
            .retain(|other| *other != key);
        if self.listeners[listener].subscription_id.is_some() {
            self.remove_listener(listener);
        }
    }

    pub(super) fn remove_listener(&mut self, key: ListenerKey) {
        if let Some(listener) = self.listeners.remove(key) {
            self.gate.budgets().client_bytes.give_back(listener.bytes);
        }
    }

    /// Lets another open stream, if there is one, take over from a cut one. A client that cannot
    /// always resume may have opened it in place of that one, and so hears its changes again.
    pub(super) fn hand_over_changes(&mut self, listener: ListenerKey, revision: Revision) {
        if !revision.has_priming() && self.live_stream(listener).is_some() {
            self.listeners.mark_sent_again(listener);
        }
        self.wake_listener(listener);
    }

    pub(super) fn wake_listener(&mut self, listener: ListenerKey) {
        if let Some(exchange) = self
            .live_stream(listener)
            .and_then(|key| self.streams[key].exchange)
        {
            self.wake(exchange);
        }
    }

    /// The one stream that carries a listener's changes: the newest that is open.
    fn live_stream(&self, listener: ListenerKey) -> Option<StreamKey> {
        self.listeners[listener]
            .streams
            .iter()
            .copied()
            .rfind(|key| self.streams[*key].exchange.is_some())
            .filter(|_| !self.listeners[listener].is_muted)
    }

    fn add_listening_stream(
        &mut self,
        exchange: ExchangeKey,
        revision: Revision,
        session: Option<SessionId>,
        listener: ListenerKey,
    ) -> StreamKey {
        let key = self.add_stream(
            exchange,
            revision,
            Accept {
                json: false,
                sse: true,
            },
            session,
        );
        self.streams[key].listener = Some(listener);
        self.listeners[listener].streams.push(key);
        self.open_stream(key);
        key
    }

    fn charge(&mut self, listener: ListenerKey, bytes: usize) -> Result<(), Refusal> {
        self.reserve_client_bytes(bytes, self.listeners[listener].bytes + bytes)?;
        self.listeners[listener].bytes += bytes;
        Ok(())
    }

    /// The part of a filter that the server can serve.
    fn honour(&self, asked: SubscriptionFilter) -> SubscriptionFilter {
        let [tools, prompts, resources] = self.greeting.changing_lists();
        SubscriptionFilter {
            tools_list_changed: asked.tools_list_changed.filter(|asked| *asked && tools),
            prompts_list_changed: asked.prompts_list_changed.filter(|asked| *asked && prompts),
            resources_list_changed: asked
                .resources_list_changed
                .filter(|asked| *asked && resources),
            resource_subscriptions: asked
                .resource_subscriptions
                .filter(|uris| !uris.is_empty() && self.greeting.takes_subscriptions()),
        }
    }
}

/// Appends a notification as one line, tagged with its subscription if it has one.
fn write_tagged(out: &mut Vec<u8>, method: &str, subscription: Option<&[u8]>, member: &[u8]) {
    jsonrpc::write::request(out, None, method, |out| {
        write_params(out, subscription, member)
    });
}

fn write_params(out: &mut Vec<u8>, subscription: Option<&[u8]>, member: &[u8]) {
    out.push(b'{');
    json::write_one_line(out, member);
    if let Some(id) = subscription {
        out.extend((!member.is_empty()).then_some(b','));
        out.extend_from_slice(br#""_meta":{"io.modelcontextprotocol/subscriptionId":"#);
        out.extend_from_slice(id);
        out.push(b'}');
    }
    out.push(b'}');
}
