//! How sessions start and end.

use mcp_sansio_service::api::SessionEnd;
use mcp_sansio_tests::fixture;
use mcp_sansio_tests::wire::{Client, SESSION_REVISIONS, STATELESS};
use serde_json::json;

use crate::host::{AMPLE, BRIEF, Host, SESSION, assert_served, hi};
use crate::probe::Hook;
use crate::streams::finish;

on_every_adapter!(
    a_session_lasts_from_initialize_to_delete,
    initialize_negotiates_from_its_body,
    a_failed_initialize_stores_nothing,
    a_get_may_race_with_initialized,
    only_an_idle_session_expires,
    at_the_cap_sessions_in_recent_use_stay,
    at_the_cap_an_idle_session_makes_room,
    old_clients_can_be_served_without_sessions,
);

fn a_session_lasts_from_initialize_to_delete(host: Host) {
    let served = host.serve();
    for revision in SESSION_REVISIONS {
        let client = served.client(revision);
        served.probe.until_hook(&Hook::Start(id(&client)));
        let none = hi(&client).without("mcp-session-id");
        client.fetch(&none).assert_refusal(400, "Mcp-Session-Id");
        let unknown = hi(&client).header("mcp-session-id", "unknown");
        client.fetch(&unknown).assert_refusal(404, "session");

        assert_eq!(client.fetch(&client.delete()).status, 200);
        served
            .probe
            .until_hook(&Hook::End(id(&client), SessionEnd::Deleted));
        for request in [hi(&client), client.get(), client.delete()] {
            client.fetch(&request).assert_refusal(404, "session");
        }

        let again = client.fetch(&client.initialize());
        let new = again.header("mcp-session-id").unwrap();
        assert_ne!(new, id(&client));
        assert_eq!(
            client
                .fetch(&hi(&client).header("mcp-session-id", new))
                .tool_text(),
            "hi"
        );
    }
}

fn initialize_negotiates_from_its_body(host: Host) {
    let served = host.serve();
    for (asked, header, agreed) in [
        (STATELESS, STATELESS, SESSION),
        ("2025-06-18", STATELESS, "2025-06-18"),
        ("2025-03-26", "2099-01-01", "2025-03-26"),
        ("2024-11-05", "2024-11-05", SESSION),
    ] {
        let client = Client::new(served.address, asked);
        let response = client.fetch(&client.initialize().header("mcp-protocol-version", header));
        assert_eq!(response.answer()["result"]["protocolVersion"], agreed);
        assert!(response.header("mcp-session-id").is_some());
    }
}

fn a_failed_initialize_stores_nothing(host: Host) {
    let served = host.serve();
    let client = Client::new(served.address, SESSION);
    let response = client.fetch(&client.request("initialize", json!({"protocolVersion": 7})));
    response.assert_refusal(400, "protocolVersion");
    assert_eq!(response.header("mcp-session-id"), None);
    served.until_empty();
    assert_eq!(served.probe.hooks(), []);
}

fn a_get_may_race_with_initialized(host: Host) {
    let served = host.serve();
    let mut client = Client::new(served.address, SESSION);
    let started = client.fetch(&client.initialize());
    client.session = started.header("mcp-session-id").map(Into::into);
    let (mut get, mut post) = (client.connect(), client.connect());
    get.send(&client.get());
    post.send(&client.notify("notifications/initialized", json!({})));
    assert_eq!((get.head().status, post.head().status), (200, 202));
}

fn only_an_idle_session_expires(host: Host) {
    let served = host.serve_with(|limits| limits.session_timeout = AMPLE);
    let listening = served.client(SESSION);
    let _changes = listening.open(&listening.get());
    let calling = served.client(SESSION);
    let mut call = calling.open(&calling.call("work", json!({"frames": 1, "hold": true})));
    let idle = served.client(SESSION);

    served
        .probe
        .until_hook(&Hook::End(id(&idle), SessionEnd::TimedOut));
    idle.fetch(&hi(&idle)).assert_refusal(404, "session");
    assert_served(&listening);
    assert_served(&calling);
    served.probe.release();
    finish(&mut call, 1..=1);
}

fn at_the_cap_sessions_in_recent_use_stay(host: Host) {
    let served = host.serve_with(|limits| limits.max_sessions = 3);
    let clients = SESSION_REVISIONS.map(|revision| served.client(revision));
    let refused = clients[0].fetch(&clients[0].initialize());
    refused.assert_refusal(503, "max_sessions");
    assert!(refused.header("retry-after").is_some() && refused.header("mcp-session-id").is_none());
    clients.iter().for_each(assert_served);
    assert_served(&served.client(STATELESS));
}

fn at_the_cap_an_idle_session_makes_room(host: Host) {
    let served = host.serve_with(|limits| (limits.max_sessions, limits.evict_after) = (2, BRIEF));
    // The two are on different shards, and the older is not the one that may go.
    let busy = served.client(SESSION);
    let _changes = busy.open(&busy.get());
    let mut idle = served.client(SESSION);
    for _ in 0..3 {
        std::thread::sleep(BRIEF * 2);
        let new = served.client(SESSION);
        served
            .probe
            .until_hook(&Hook::End(id(&idle), SessionEnd::Evicted));
        idle.fetch(&hi(&idle)).assert_refusal(404, "session");
        idle = new;
    }
    assert_served(&busy);
    assert_eq!(served.server.stats().sessions, 2);
}

fn old_clients_can_be_served_without_sessions(host: Host) {
    let served = host.serve_config(fixture::config().without_sessions());
    for revision in SESSION_REVISIONS {
        let client = served.client(revision);
        assert_eq!(client.session, None);
        finish(
            &mut client.open(&client.call("work", json!({"frames": 2}))),
            1..=2,
        );
        client
            .fetch(&client.get())
            .assert_refusal(405, "no sessions");
    }
    served.until_empty();
}

pub(crate) fn id(client: &Client) -> String {
    client.session.clone().unwrap()
}
