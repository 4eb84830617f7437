//! What release 0.1.0 wrote. Replicas of different releases meet in a rolling restart, so each later
//! one must read these as they stand. Messages have their literals beside their type.

use std::time::Duration;

use mcp_sansio::model::{Change, LogLevel, LogMessage};
use mcp_sansio::server::Notification;
use mcp_sansio::server::replica::Operation;
use serde_json::{Value, json};

use crate::calls::answer_to;
use crate::client::{Client, Reading};
use crate::cluster::{A, B, Cluster, config};
use crate::keys::{open_for, seal_for};

const SESSION_ID: &str = "02cbfd180959ebce08c5ee844e8279ac";
const SESSION: &str = "session:026050508dac3c589afa18e320473bd9";
const SESSION_FIELDS: [(&str, &str); 6] = [
    (
        "client",
        r#"{"clientInfo":{"name":"tester","version":"1"}}"#,
    ),
    ("level", r#""error""#),
    ("listener", "1f"),
    ("owner", "ann"),
    ("revision", "2025-06-18"),
    ("uri:a:", ""),
];
const KEY_FIELDS: [(&str, &str); 1] = [(
    "key:3600000:b8e30eb686-0",
    "7de9WOsjkLIShSALQ5LJ552j6fhdYizzSj13yvox1Jc=",
)];
/// Ann's, for the tool `work`.
const STATE: &str = "ARdnYqdVZFLBdq-yUAxJGchjfbTKFu_SQr7ukGyfrAhPa0YzMebOoszvdD6cSeVBwoEnCe4y";

/// Replicas that find records in `format`, and their client.
fn inheriting(format: &str) -> (Cluster, Client) {
    let mut cluster = Cluster::unlinked(&config().require_scopes("use"));
    for (record, fields) in [(SESSION, &SESSION_FIELDS[..]), ("keys", &KEY_FIELDS)] {
        let fields = fields
            .iter()
            .copied()
            .chain([("format", format), ("new", "")]);
        let operation = Operation::Open {
            record: record.into(),
            initial: fields
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            ttl: Duration::from_hours(1),
        };
        cluster.store.execute(cluster.now, "1f", operation);
    }
    cluster.link_all(true);
    let ann = Client {
        session: Some(SESSION_ID.into()),
        user: Some("ann"),
        expires_at: None,
    };
    (cluster, ann)
}

#[track_caller]
fn assert_refused(cluster: &mut Cluster, mut reading: Reading, status: u16, cause: &str) {
    let message = reading.take(cluster)[0]["error"]["message"].to_string();
    assert!(
        reading.status == Some(status) && message.contains(cause),
        "{message}"
    );
}

#[test]
fn each_field_of_a_session_counts() {
    let (cluster, ann) = &mut inheriting("1");
    let mut reading = ann.call(cluster, A);
    let call = cluster.dispatched(A);
    assert_eq!(call.revision().as_str(), "2025-06-18");
    assert_eq!(call.client_info().unwrap().name, "tester");
    for level in [LogLevel::Warning, LogLevel::Error] {
        let message = Notification::Log(LogMessage::new(level, "text"));
        let sent = cluster.on(A, &call, |it, _| it.notify(call.id(), &message));
        sent.unwrap();
    }
    assert_eq!(reading.take(cluster).len(), 1);

    let mut stream = ann.get(cluster, B, "");
    stream.take(cluster);
    cluster.publish(A, &Change::Resource("a:".into()));
    assert_eq!(stream.changes(cluster), ["a:"]);
    ann.user = Some("bob");
    assert_eq!(ann.ping(cluster, A), Some(404));
}

#[test]
fn a_stored_key_opens_what_it_sealed() {
    let (cluster, ann) = &mut inheriting("1");
    ann.session = None;
    assert_eq!(open_for(ann, cluster, B, &STATE.into()), Ok(()));
}

#[test]
fn the_ids_of_events_and_questions_name_their_replica() {
    let (cluster, ann) = &mut inheriting("1");
    let mut resumed = ann.get(cluster, A, "1f.Wzdd-2-100000001-3");
    let mut listening = ann.get(cluster, A, "1f.get-2-100000001-0");
    let answered = ann.post(cluster, A, &answer_to(&json!({ "id": "1f-258" })));
    cluster.pass(Duration::from_secs(2));
    let ids = resumed.take(cluster).into_iter().map(|it| it["id"].clone());
    assert_eq!(Value::from_iter(ids), json!([7]));
    assert!(listening.changes(cluster).contains(&"a:".into()));
    assert_refused(cluster, answered, 400, "has stopped");
}

#[test]
fn a_later_format_is_named_and_left_alone() {
    let (cluster, ann) = &mut inheriting("2");
    let reading = ann.call(cluster, A);
    assert_refused(cluster, reading, 503, "the session is in format 2");

    ann.session = None;
    let params = json!({ "name": "work", "requestState": STATE });
    let reading = ann.stateless(cluster, A, "tools/call", params);
    assert_refused(cluster, reading, 503, "the sealing keys is in format 2");
    let own = seal_for(ann, cluster, A);
    assert_eq!(open_for(ann, cluster, A, &own), Ok(()));
    assert_eq!(cluster.store.records["keys"].fields.len(), 3);
}
