use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use mcp_sansio::jsonrpc;
use mcp_sansio::model::{
    CallToolResult, Change, CompleteRequestParams, CreateMessageResult, ElicitResult, JsonObject,
    LogLevel, LogMessage, Reference, Root,
};
use serde_json::{Value, json};

use super::client::{
    Call, Challenge, Client, Error, ErrorKind, Notification, Options, Request, blocking, connect,
};
use super::{next_change, wait};
use crate::rig::{FLOOD, eventually, in_both_eras, mock};

fn start(client: &Client, tool: &str, arguments: Value) -> Call {
    client.start(
        Request::call_tool(tool, &arguments)
            .unwrap()
            .with_progress(),
    )
}

fn text(call: Call) -> Result<String, Error> {
    let result: CallToolResult = wait(call.result())?;
    Ok(result.first_text().unwrap().into())
}

/// Reads reports, which must count up from `from`, and gives the last.
fn count_steps(call: &mut Call, from: u64) -> u64 {
    let mut last = from - 1;
    while let Some(Notification::Progress(report)) = wait(call.next()) {
        last += 1;
        assert_eq!(report.progress, last as f64);
    }
    last
}

#[test]
fn typed_calls_share_a_connection() {
    in_both_eras(|served, options| {
        let client = wait(connect(options)).unwrap();
        assert_eq!(client.server().revision, served.revision);
        assert_eq!(
            client.server().implementation.unwrap().name,
            "fixture-server"
        );
        wait(client.ping()).unwrap();
        for text in ["é\n\u{2028}".to_owned(), "x".repeat(5 << 20)] {
            let result = wait(client.call_tool("echo", json!({ "text": text }))).unwrap();
            assert!(result.first_text() == Some(&text));
        }
        let tools = wait(client.list_tools()).unwrap();
        assert!(
            tools.len() >= 10,
            "only {} came from pages of 3",
            tools.len()
        );
        assert!(
            wait(client.list_resources())
                .unwrap()
                .iter()
                .any(|it| it.name == "note")
        );
        assert!(
            wait(client.list_resource_templates())
                .unwrap()
                .iter()
                .any(|it| it.name == "page")
        );
        assert!(
            wait(client.list_prompts())
                .unwrap()
                .iter()
                .any(|it| it.name == "greet")
        );
        let note = wait(client.read_resource("test://note")).unwrap();
        assert_eq!(note.contents[0].as_text(), Some("a note"));
        let prompt = wait(client.get_prompt("greet", ())).unwrap();
        assert_eq!(prompt.messages[0].content.as_text(), Some("Hello"));
        let word =
            CompleteRequestParams::new(Reference::resource("test://pages/{name}"), "name", "A");
        assert_eq!(wait(client.complete(&word)).unwrap().values, ["Ada"]);

        let error = wait(client.send::<Value>(Request::new("no/such", ()).unwrap())).unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::Rpc(it) if it.code == jsonrpc::Error::METHOD_NOT_FOUND)
        );
        assert!(served.connections() <= 4, "{}", served.connections());
    });
}

#[test]
fn many_calls_run_at_once() {
    in_both_eras(|served, options| {
        let client = wait(connect(
            options.configure(|config| config.limits.max_concurrent_calls = 8),
        ))
        .unwrap();
        let sleepers = [(); 5].map(|()| start(&client, "sleep", json!({ "ms": 600_000 })));
        served.await_running(5);
        thread::scope(|scope| {
            for caller in 0..4 {
                let client = &client;
                scope.spawn(move || {
                    let words = (0..100).map(|call| format!("{caller}.{call}"));
                    let echo = |word| (start(client, "echo", json!({ "text": word })), word);
                    for (call, word) in words.map(echo).collect::<Vec<_>>() {
                        assert_eq!(text(call).unwrap(), word);
                    }
                });
            }
        });
        drop(sleepers);
        served.await_running(0);
    });
}

#[test]
fn a_call_that_times_out_is_cancelled() {
    in_both_eras(|served, options| {
        let client = wait(connect(options)).unwrap();
        let request = Request::call_tool("sleep", json!({ "ms": 600_000 })).unwrap();
        let error =
            text(client.start(request.with_timeout(Duration::from_millis(500)))).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Timeout { .. }) && error.may_have_run());
        served.await_running(0);
    });
}

#[test]
fn progress_comes_while_the_call_runs() {
    in_both_eras(|_, options| {
        let client = wait(connect(options)).unwrap();
        let mut call = start(
            &client,
            "stream",
            json!({ "count": 2, "delay_ms": 600_000 }),
        );
        assert_eq!(wait(call.next()), Some(Notification::Progress(1.into())));
    });
}

#[test]
fn a_slow_reader_holds_its_call_back_and_loses_nothing() {
    in_both_eras(|served, options| {
        let client = wait(connect(options)).unwrap();
        let (mut call, mut sent) = (start(&client, "flood", json!({})), 0);
        eventually("the flood stops", || {
            thread::sleep(Duration::from_millis(200));
            let before = std::mem::replace(&mut sent, served.flooded.load(SeqCst));
            sent > 0 && sent == before
        });
        assert!(sent < FLOOD);
        wait(client.ping()).unwrap();
        assert_eq!(count_steps(&mut call, 1), FLOOD);
        assert_eq!(text(call).unwrap(), "done");
    });
}

#[test]
fn a_cut_call_is_resumed_in_a_session_and_fails_otherwise() {
    in_both_eras(|served, options| {
        let client = wait(connect(options)).unwrap();
        let mut call = start(&client, "stream", json!({ "count": 20, "delay_ms": 50 }));
        wait(call.next()).unwrap();
        served.cut();
        let last = count_steps(&mut call, 2);
        match text(call) {
            Ok(_) => assert!(last == 20 && !served.revision.is_stateless()),
            Err(error) => assert!(
                error.may_have_run() && served.revision.is_stateless(),
                "{error}"
            ),
        }
    });
}

#[test]
fn headers_go_out_and_unread_logs_reach_the_hook() {
    in_both_eras(|_, options| {
        let (sender, heard) = mpsc::channel();
        let options = options.header("x-tenant", "blue").log_level(LogLevel::Info);
        let client = wait(connect(
            options.on_notification(move |it| sender.send(it).unwrap()),
        ))
        .unwrap();
        assert_eq!(
            wait(client.call_tool("tenant", ())).unwrap().first_text(),
            Some("blue")
        );
        assert_eq!(
            heard.try_recv(),
            Ok(Notification::Log(LogMessage::new(
                LogLevel::Info,
                "looking"
            )))
        );
    });
}

#[test]
fn the_same_callbacks_answer_in_both_eras() {
    in_both_eras(|_, options| {
        let yes = JsonObject::from_iter([("ok".into(), true.into())]);
        let options = options
            .on_form(blocking(|_| Ok(ElicitResult::accept(yes))))
            .on_sample(async |_| Ok(CreateMessageResult::new("model", "hello")))
            .on_roots(async |()| Ok(vec![Root::new("file:///here")]));
        let client = wait(connect(options)).unwrap();
        assert_eq!(
            text(start(&client, "confirm", json!({}))).unwrap(),
            "confirmed"
        );
        assert_eq!(
            text(start(&client, "survey", json!({}))).unwrap(),
            "hello file:///here"
        );
    });
}

#[test]
fn a_callback_is_dropped_with_its_call_and_its_panic_ends_only_that() {
    in_both_eras(|_, options| {
        let (asked, is_asked) = mpsc::channel();
        let options = options
            .on_sample(async |_| panic!("the callback fails"))
            .on_form(async move |_| {
                let alive = Arc::new(());
                asked.send(Arc::downgrade(&alive)).unwrap();
                std::future::pending().await
            });
        let client = wait(connect(options.on_roots(async |()| Ok(Vec::new())))).unwrap();
        let call = start(&client, "confirm", json!({}));
        let alive = is_asked.recv().unwrap();
        drop(call);
        eventually("the callback is dropped", || alive.strong_count() == 0);

        let words =
            text(start(&client, "survey", json!({}))).unwrap_or_else(|error| error.to_string());
        assert!(words.contains("panicked"), "{words}");
        wait(client.ping()).unwrap();
    });
}

#[test]
fn a_listener_and_its_client_outlive_the_server() {
    in_both_eras(|served, options| {
        let client = wait(connect(options)).unwrap();
        let note = Change::Resource("test://note".into());
        let mut changes = wait(client.listen([note.clone()])).unwrap();
        assert_eq!(changes.accepted(), std::slice::from_ref(&note));
        served.server.publish(note.clone());
        assert_eq!(next_change(&mut changes), Ok(Some(note.clone())));

        served.restart();
        assert_eq!(
            next_change(&mut changes),
            Ok(Some(note.clone())),
            "for the gap"
        );
        text(start(&client, "touch", json!({ "uri": "test://note" }))).unwrap();
        assert_eq!(next_change(&mut changes), Ok(Some(note)));

        wait(client.close()).unwrap();
        assert_eq!(
            next_change(&mut changes).unwrap_err().kind(),
            &ErrorKind::Closed
        );
    });
}

#[test]
fn closing_or_dropping_the_client_ends_its_session() {
    in_both_eras(|served, options| {
        let [closed, dropped] = [(); 2].map(|()| wait(connect(options.clone())).unwrap());
        let sessions = || served.server.stats().sessions;
        assert_eq!(
            sessions(),
            if served.revision.is_stateless() { 0 } else { 2 }
        );
        let call = start(&closed, "sleep", json!({ "ms": 600_000 }));
        served.await_running(1);
        wait(closed.close()).unwrap();
        assert!(sessions() <= 1);
        assert_eq!(text(call).unwrap_err().kind(), &ErrorKind::Closed);
        drop(dropped);
        eventually("nothing is left", || {
            sessions() == 0 && served.server.stats().connections == 0
        });
        served.await_running(0);
    });
}

#[test]
fn a_challenge_is_met_with_a_token() {
    let url = mock(3, |request| {
        match request.contains("authorization: Bearer for read\r\n") {
            false => "HTTP/1.1 401 X\r\nwww-authenticate: read\r\n\r\n".into(),
            true => {
                let request: Value = serde_json::from_str(request.lines().last().unwrap()).unwrap();
                let result = json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} });
                format!(
                    "HTTP/1.1 200 OK\r\n\r\n{}",
                    json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
                )
            }
        }
    });
    let error = wait(connect(Options::new(&url).token("old"))).unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::Unauthorized { .. }),
        "{error}"
    );
    let token = async |challenge: Challenge| Ok(format!("for {}", challenge.www_authenticate));
    wait(connect(Options::new(&url).token("old").on_challenge(token))).unwrap();
}

#[test]
fn a_server_that_cannot_be_reached_gives_a_clear_error() {
    // Bound but not listening, so that no other test can take the port.
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket
        .bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into())
        .unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    let error = wait(connect(format!("http://{address}/mcp"))).unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::Connect(cause) if cause.contains(&address.to_string()))
    );
    assert!(!error.may_have_run());

    socket.listen(1).unwrap();
    let silent =
        Options::new(format!("http://{address}/mcp")).call_timeout(Duration::from_millis(100));
    assert!(matches!(
        wait(connect(silent)).unwrap_err().kind(),
        ErrorKind::Timeout { .. }
    ));
    assert!(matches!(
        wait(connect("localhost")).unwrap_err().kind(),
        ErrorKind::Invalid(_)
    ));
}
