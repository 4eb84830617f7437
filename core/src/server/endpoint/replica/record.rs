//! A session as fields in the store. Each edit is to one field, so that none undoes another.
//!
//! | Field of format 1 | Value |
//! |---|---|
//! | `format` | `1` |
//! | `revision` | such as `2025-11-25` |
//! | `client` | the params of `initialize` |
//! | `owner` | the principal's subject, if there is one |
//! | `level` | the log level, as JSON |
//! | `listener` | the node that carries the session's changes |
//! | `uri:` and a URI | empty; one for each subscription |

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

use super::waits::Then;
use crate::Instant;
use crate::model::Revision;
use crate::server::endpoint::changes::SUBSCRIPTION_OVERHEAD;
use crate::server::endpoint::sessions::Session;
use crate::server::ids::NodeId;
use crate::server::replica::{Body, Fields, Name, Operation};
use crate::server::response::Refusal;
use crate::server::{Call, Endpoint, SessionId};

pub(super) const FORMAT: (&str, &str) = ("format", "1");
pub(super) const LISTENER: &str = "listener";
const LEVEL: &str = "level";
const URI: &str = "uri:";

impl Endpoint {
    pub(super) fn write_record(&mut self, id: SessionId) -> Fields {
        let listener = self.replica().copies[&id].listener;
        let session = &self.sessions[&id];
        let mut fields = vec![
            (FORMAT.0.into(), FORMAT.1.into()),
            ("revision".into(), session.revision.to_string()),
            ("client".into(), session.client.to_string()),
            (LEVEL.into(), level(session)),
            (LISTENER.into(), listener.to_string()),
        ];
        let owner = session.owner.as_deref();
        fields.extend(owner.map(|owner| ("owner".into(), owner.into())));
        fields.extend(
            self.uri_fields(id)
                .into_iter()
                .map(|uri| (uri, String::new())),
        );
        fields
    }

    /// Makes a session's copy the same as its record, whether or not there was one.
    pub(super) fn read_record(
        &mut self,
        now: Instant,
        id: SessionId,
        fields: Fields,
    ) -> Result<(), Refusal> {
        check_format("the session", &fields)?;
        let fields: BTreeMap<_, _> = fields.into_iter().collect();
        let get = |field| fields.get(field).map(String::as_str);
        let (Some(revision), Some(client), Some(listener)) = (
            get("revision").and_then(Revision::parse),
            get("client"),
            get(LISTENER).and_then(NodeId::parse),
        ) else {
            let cause =
                "the record of the session is damaged, or of a revision that is unknown here";
            return Err(Refusal::busy(cause));
        };
        if !self.sessions.contains_key(&id) {
            if self.gate.is_closing() {
                return Err(Refusal::shutting_down());
            }
            // Any idle copy may make room, as its session lives on in the store.
            self.make_room_for_session(now, client.len(), Duration::ZERO)?;
            self.add_session(now, id, revision, client, get("owner"));
            self.add_copy(now, id, listener);
        }
        for uri in self.uri_fields(id) {
            if !fields.contains_key(&uri) {
                self.apply_field(id, &uri, None);
            }
        }
        for (field, value) in &fields {
            self.apply_field(id, field, Some(value));
        }
        Ok(())
    }

    /// Brings one field of a copy up to date. One that this version does not know is skipped.
    pub(super) fn apply_field(&mut self, id: SessionId, field: &str, value: Option<&str>) {
        if let Some(uri) = field.strip_prefix(URI) {
            let listener = self.session_listener(id);
            if value.is_none() {
                self.unsubscribe(listener, uri);
            } else if !self.listeners.is_subscribed(listener, uri) {
                // Another replica has promised this, so it is too late to refuse it.
                let bytes = uri.len() + SUBSCRIPTION_OVERHEAD;
                self.gate.budgets().client_bytes.force(bytes);
                self.listeners[listener].bytes += bytes;
                self.listeners.subscribe(listener, uri);
            }
        } else if field == LEVEL
            && let Some(level) = value.and_then(|level| serde_json::from_str(level).ok())
            && let Some(session) = self.sessions.get_mut(&id)
        {
            session.log_level = level;
        } else if field == LISTENER
            && let Some(node) = value.and_then(NodeId::parse)
        {
            self.set_listener(id, node);
        }
    }

    /// Sets or deletes a field in the record, and in every copy.
    pub(super) fn edit(&mut self, id: SessionId, field: String, value: Option<String>, then: Then) {
        let fields = vec![(field.clone(), value.clone())];
        self.tell_holders(id, fields, Body::Field(field, value), then);
    }

    pub(super) fn tell_holders(
        &mut self,
        id: SessionId,
        fields: Vec<(String, Option<String>)>,
        body: Body,
        then: Then,
    ) {
        let name = Name::of(id);
        let operation = Operation::Edit {
            record: name.record(),
            fields,
            notice: Some(self.asking(name, body, &[])),
            ttl: self.record_ttl(),
        };
        self.submit(operation, Some(then));
    }

    fn uri_fields(&self, id: SessionId) -> Vec<String> {
        let listener = self.sessions[&id].listener.into_iter();
        let uris = listener.flat_map(|listener| self.listeners.uris(listener));
        uris.map(|uri| format!("{URI}{uri}")).collect()
    }
}

/// Refuses a record from a later release with 503, since another replica may be able to read it.
pub(super) fn check_format(subject: &str, fields: &Fields) -> Result<(), Refusal> {
    let format = fields.iter().find(|(field, _)| field == FORMAT.0);
    match format.map_or("none", |(_, format)| format) {
        format if format == FORMAT.1 => Ok(()),
        format => Err(Refusal::busy(format!(
            "the record of {subject} is in format {format:.20}, which this replica cannot read"
        ))),
    }
}

/// The field that `call` has just changed in `session`, and its value now.
pub(super) fn field_of(call: &Call, session: &Session) -> (String, Option<String>) {
    let uri = || format!("{URI}{}", call.name().unwrap_or_default());
    match call.method() {
        "resources/subscribe" => (uri(), Some(String::new())),
        "resources/unsubscribe" => (uri(), None),
        _ => (LEVEL.into(), Some(level(session))),
    }
}

fn level(session: &Session) -> String {
    serde_json::to_string(&session.log_level).expect("a level is a string")
}
