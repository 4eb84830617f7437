//! What a handler can read and do through its context.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{future, thread};

use mcp_sansio_service::api::model::{
    CallToolResult, Implementation, LogLevel, LogMessage, Progress, Revision,
};
use mcp_sansio_service::api::testing::TestClient;
use mcp_sansio_service::api::{Config, Context, Principal, Result, Server, blocking};
use mcp_sansio_service::client::api::{ErrorKind, Request};
use serde_json::json;

use crate::{ERAS, refusal, server, text};

const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn progress_comes_in_order_from_async_and_blocking_handlers() {
    // More than a stream's window holds.
    const STEPS: u32 = 5000;
    let test_thread = thread::current().id();
    let server = server()
        .tool(("async", ""), async |cx: Context, ()| {
            for step in 1..=STEPS {
                cx.progress(step).await?;
            }
            cx.sleep(Duration::from_millis(1)).await;
            Ok("done")
        })
        .tool(
            ("blocking", ""),
            blocking(move |cx: Context, (): ()| -> Result<_> {
                assert_ne!(thread::current().id(), test_thread);
                (1..=STEPS).try_for_each(|step| cx.progress(step).wait())?;
                Ok("done")
            }),
        );
    for &revision in Revision::ALL {
        let mut client = TestClient::new(&server, revision);
        for tool in ["async", "blocking"] {
            assert_eq!(text(client.call_tool(tool, ())), "done");
            assert!(
                client
                    .take_progress()
                    .into_iter()
                    .eq((1..=STEPS).map(Progress::from))
            );
        }
    }
}

#[test]
fn logs_below_the_clients_level_are_left_out() {
    let server = server().tool(("t", ""), async |cx: Context, ()| {
        cx.log(LogLevel::Debug, "detail").await?;
        cx.log(LogLevel::Error, "trouble").await?;
        Ok("done")
    });
    for &revision in Revision::ALL {
        let mut client = TestClient::new(&server, revision);
        text(client.call_tool("t", ()));
        assert_eq!(client.take_logs().len(), 2);
        let call = client.start(Request::set_log_level(LogLevel::Warning));
        client.result::<serde_json::Value>(call).unwrap();
        text(client.call_tool("t", ()));
        assert_eq!(
            client.take_logs(),
            [LogMessage::new(LogLevel::Error, "trouble")]
        );
    }
}

#[test]
fn a_handler_knows_who_calls() {
    let config = Config::new("test", "1.0.0").path("/elsewhere");
    let server = Server::with_config(config).tool(("t", ""), async |cx: Context, ()| {
        format!(
            "{} {} {} {} {}",
            String::from_utf8_lossy(cx.head().header("x-tenant").unwrap()),
            cx.peer().unwrap(),
            cx.principal().unwrap().subject,
            cx.client_info().unwrap().name,
            cx.meta()["traceparent"],
        )
    });
    for &revision in Revision::ALL {
        let client = TestClient::configured(&server, revision, |config| {
            config.headers.append("X-Tenant", b"north");
            config.info = Implementation::new("editor", "2.0.0");
        });
        let mut client = client
            .peer(([192, 0, 2, 1], 4000).into())
            .principal(Principal::new("user-1"));
        let request = Request::call_tool("t", ()).unwrap();
        let request = request
            .with_meta(json!({ "traceparent": "00-ab-cd-01" }))
            .unwrap();
        assert_eq!(
            text(client.send(request)),
            r#"north 192.0.2.1:4000 user-1 editor "00-ab-cd-01""#
        );
    }
}

#[test]
fn session_state_belongs_to_one_session_and_ends_with_it() {
    let (states, kept) = mpsc::channel();
    let server = server().tool(("count", ""), async move |cx: Context, ()| {
        let Some(count) = cx.session_state::<AtomicU32>() else {
            return "no session".into();
        };
        states.send(Arc::downgrade(&count)).unwrap();
        count.fetch_add(1, SeqCst).to_string()
    });
    let [mut first, mut second] =
        [(); 2].map(|()| TestClient::new(&server, Revision::LATEST_WITH_SESSIONS));
    assert_eq!(text(first.call_tool("count", ())), "0");
    assert_eq!(text(first.call_tool("count", ())), "1");
    assert_eq!(text(second.call_tool("count", ())), "0");
    drop(first);
    let are_alive: Vec<_> = kept
        .try_iter()
        .map(|state| state.strong_count() > 0)
        .collect();
    assert_eq!(are_alive, [false, false, true]);

    let mut stateless = TestClient::new(&server, Revision::LATEST);
    assert_eq!(text(stateless.call_tool("count", ())), "no session");
}

#[test]
fn cancelling_drops_an_async_handler() {
    for &revision in Revision::ALL {
        let alive = Arc::new(());
        let holders = Arc::downgrade(&alive);
        let server = server().tool(("t", ""), async move |_, ()| {
            let _alive = alive;
            future::pending::<()>().await;
        });
        let mut client = TestClient::new(&server, revision);
        let call = client.start(Request::call_tool("t", ()).unwrap());
        assert_eq!(holders.strong_count(), 2);
        client.cancel(call);
        assert_eq!(holders.strong_count(), 1);
    }
}

#[test]
fn a_blocking_handler_sees_its_cancellation() {
    for revision in ERAS {
        let (events, heard) = mpsc::channel();
        let server = server().tool(
            ("t", ""),
            blocking(move |cx: Context, (): ()| {
                events
                    .send((cx.is_cancelled(), cx.progress(1).wait().is_err()))
                    .unwrap();
                smol::block_on(cx.cancelled());
                events
                    .send((cx.is_cancelled(), cx.progress(2).wait().is_err()))
                    .unwrap();
            }),
        );
        let mut client = TestClient::new(&server, revision);
        let call = client.start(Request::call_tool("t", ()).unwrap());
        assert_eq!(heard.recv_timeout(PATIENCE), Ok((false, false)));
        client.cancel(call);
        assert_eq!(heard.recv_timeout(PATIENCE), Ok((true, true)));
    }
}

#[test]
fn a_panic_on_the_pool_ends_only_its_call() {
    let server = server()
        .tool(
            ("panic", ""),
            blocking(|_, (): ()| -> String { panic!("on purpose") }),
        )
        .tool(("fine", ""), blocking(|_, (): ()| "fine"));
    for revision in ERAS {
        let mut client = TestClient::new(&server, revision);
        refusal(client.call_tool("panic", ()), -32603);
        assert_eq!(text(client.call_tool("fine", ())), "fine");
    }
}

#[test]
fn a_handler_that_hangs_fails_the_test_instead() {
    let server = server().tool(("t", ""), async |_, ()| future::pending::<()>().await);
    for revision in ERAS {
        let request = Request::call_tool("t", ())
            .unwrap()
            .with_timeout(Duration::from_millis(20));
        let error = TestClient::new(&server, revision)
            .send::<CallToolResult>(request)
            .unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Timeout { .. }), "{error}");
    }
}
