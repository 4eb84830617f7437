//! What is particular to this adapter. The behaviour that all adapters share has a suite of its own.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use axum::{Extension, Router};
use bytes::Bytes;
use http::{Request, header};
use http_body_util::{BodyExt, channel::Channel};
use hyper_util::rt::{TokioExecutor, TokioIo};
use mcp_sansio_tower::{CallExt, Config, Context, Limits, McpService, Result, Server};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tower_service::Service;

/// Only keeps a failing test from hanging.
const PATIENCE: Duration = Duration::from_secs(60);
const MOMENT: Duration = Duration::from_millis(20);

#[tokio::test]
async fn it_answers_wherever_it_is_mounted() {
    let service = McpService::new(&server(|_| {}));
    let mut app = Router::new()
        .route_service("/a/b", service.clone())
        .nest_service("/nested", service.clone())
        .fallback_service(service.route_by_path());
    for path in ["/a/b", "/a/b?x=1", "/nested", "/nested/", "/mcp"] {
        let answer = text(app.call(call(path, "describe")).await.unwrap()).await;
        assert!(answer.contains("None None"), "{path}: {answer}");
    }
    assert_eq!(
        app.call(call("/other", "describe")).await.unwrap().status(),
        404
    );
    let health = Request::get("/health").body(Body::empty()).unwrap();
    assert_eq!(app.call(health).await.unwrap().status(), 200);
}

#[tokio::test]
async fn extensions_and_the_peer_reach_handlers() {
    let peer: SocketAddr = "192.0.2.1:7".parse().unwrap();
    let service = McpService::new(&server(|_| {}));
    let mut app = Router::new()
        .route_service("/plain", service.clone())
        .route_service(
            "/told",
            service.peer_from(|all| Some(([192, 0, 2, 2], *all.get()?).into())),
        )
        .layer(Extension(42_u16))
        .layer(Extension(peer));
    for (path, peer) in [("/plain", "192.0.2.1:7"), ("/told", "192.0.2.2:42")] {
        let answer = text(app.call(call(path, "describe")).await.unwrap()).await;
        assert!(
            answer.contains(&format!("Some(42) Some({peer})")),
            "{answer}"
        );
    }
}

#[tokio::test]
async fn http2_carries_calls_side_by_side_and_its_authority_is_checked() {
    let server = server(|_| {});
    let app = Router::new().nest_service("/api", McpService::new(&server));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let socket = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    let handshake =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(socket));
    let (mut client, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    let mut send = async |url, tool| {
        client
            .send_request(call(url, tool))
            .await
            .unwrap()
            .map(Body::new)
    };

    let unread = send("http://localhost/api", "flood").await;
    assert!(
        text(send("http://localhost/api", "describe").await)
            .await
            .contains("None None")
    );
    let foreign = send("http://other.example/api", "describe").await;
    assert_eq!(foreign.status(), 403);

    assert_eq!(server.stats().calls, 1);
    drop(unread);
    until(|| server.stats().calls == 0).await;
}

#[tokio::test]
async fn a_reader_that_stalls_holds_its_handler_back_and_is_given_up() {
    let server = server(|limits| limits.write_timeout = 10 * MOMENT);
    let mut body = McpService::new(&server)
        .call(call("/", "flood"))
        .await
        .unwrap()
        .into_body();
    assert!(body.frame().await.unwrap().is_ok());
    until(|| {
        let stats = server.stats();
        assert!(stats.unsent_bytes < 2 * Limits::default().stream_window);
        stats.calls == 0 && stats.exchanges == 0
    })
    .await;
    assert_eq!(
        body.collect().await.unwrap_err().kind(),
        io::ErrorKind::TimedOut
    );
}

#[tokio::test]
async fn a_reader_that_waits_is_not_stalled_and_its_call_outlives_the_service() {
    let server = server(|limits| limits.write_timeout = 10 * MOMENT);
    let mut service = McpService::new(&server);
    let (closed, response) = (service.closed(), service.call(call("/", "dawdle")));
    drop(service);
    assert!(
        text(response.await.unwrap().map(Body::new))
            .await
            .contains("at last")
    );
    timeout(PATIENCE, closed)
        .await
        .expect("nothing needs the worker any more");
}

#[tokio::test]
async fn a_body_that_stalls_breaks_or_grows_too_large_is_refused() {
    let server = server(|limits| (limits.body_timeout, limits.max_body_bytes) = (MOMENT, 100));
    let mut service = McpService::new(&server);
    for (len, breaks, status, cause) in [
        (10, false, 408, "body_timeout"),
        (10, true, 400, "cut short"),
        (101, false, 413, "max_body_bytes"),
    ] {
        let (mut sender, body) = Channel::<Bytes, io::Error>::new(1);
        sender.send_data(vec![b' '; len].into()).await.unwrap();
        let mut sender = Some(sender);
        if let Some(sender) = sender.take_if(|_| breaks) {
            sender.abort(io::ErrorKind::UnexpectedEof.into());
        }
        let response = service
            .call(call("/", "describe").map(|_| body))
            .await
            .unwrap();
        assert_eq!(response.status(), status);
        assert!(text(response.map(Body::new)).await.contains(cause));
        assert_eq!(server.stats().buffered_bytes, 0);
    }
}

#[tokio::test]
async fn a_shutdown_lets_running_calls_finish() {
    let server = server(|_| {});
    let mut service = McpService::new(&server);
    let running = service.call(call("/", "dawdle")).await.unwrap();
    assert!(timeout(MOMENT, service.closing()).await.is_err());

    server.shut_down();
    timeout(PATIENCE, service.closing()).await.unwrap();
    assert_eq!(
        service.call(call("/", "describe")).await.unwrap().status(),
        503
    );
    assert!(timeout(MOMENT, service.closed()).await.is_err());
    assert!(text(running.map(Body::new)).await.contains("at last"));
    timeout(PATIENCE, service.closed()).await.unwrap();
}

fn server(adjust: impl FnOnce(&mut Limits)) -> Server {
    async fn flood(cx: Context, (): ()) -> Result<()> {
        for step in 1_u64.. {
            cx.progress(step).await?;
        }
        Ok(())
    }
    async fn dawdle(cx: Context, (): ()) -> Result<&'static str> {
        cx.progress(1).await?;
        cx.sleep(30 * MOMENT).await;
        Ok("at last")
    }
    async fn describe(cx: Context, (): ()) -> String {
        format!("{:?} {:?}", cx.extension::<u16>(), cx.peer())
    }
    let mut limits = Limits::default();
    adjust(&mut limits);
    Server::with_config(Config::new("tower", "1.0.0").limits(limits))
        .tool(("flood", "Reports progress for ever"), flood)
        .tool(("dawdle", "Is silent for a while"), dawdle)
        .tool(("describe", "Tells of its request"), describe)
}

fn call(target: &str, tool: &str) -> Request<Body> {
    let meta = json!({
        "progressToken": 1,
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": tool, "_meta": meta});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    Request::post(target)
        .header(header::CONTENT_TYPE, "application/json")
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "tools/call")
        .header("mcp-name", tool)
        .body(message.to_string().into())
        .unwrap()
}

async fn text(response: Response) -> String {
    let body = timeout(PATIENCE, response.into_body().collect())
        .await
        .unwrap();
    String::from_utf8(body.unwrap().to_bytes().into()).unwrap()
}

async fn until(is_done: impl Fn() -> bool) {
    let wait = async {
        while !is_done() {
            sleep(MOMENT).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap();
}
