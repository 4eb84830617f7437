//! How the server's time grows with a job: `cargo bench -p mcp-bench --bench scaling`.
//!
//! Each case runs from the request's bytes, or the change, to the bytes of the answers, with no
//! socket. Growth is linear where the rate stays level from one size to ten times that size.

use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};

use divan::Bencher;
use divan::counter::{BytesCount, ItemsCount};
use mcp_sansio::http::{Method, RequestHead};
use mcp_sansio::model::{Change, Revision};
use mcp_sansio::server::Transmit;
use mcp_sansio_service::api::Server;
use mcp_sansio_service::driver::{Exchange, Worker};
use serde_json::{Value, json};

const MIB: usize = 1 << 20;
const URI: &str = "bench://resource";
static DATA: LazyLock<String> =
    LazyLock::new(|| "a \"line\" of text, 32 bytes long\n".repeat(50 * MIB / 32));

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    text: String,
}

fn main() {
    divan::main();
}

#[divan::bench(args = [10, 100, 1_000, 10_000], min_time = 0.5)]
fn list_tools(bencher: Bencher, tools: usize) {
    let worker = worker((0..tools).fold(server(), |server, index| {
        server.tool(
            (format!("tool_{index:05}"), "Answers with the text"),
            async |_, Echo { text }| text,
        )
    }));
    let list = Stateless::new("tools/list", json!({}));
    assert_eq!(
        list.result(&worker)["tools"].as_array().unwrap().len(),
        tools
    );
    bencher
        .counter(ItemsCount::new(tools))
        .bench_local(|| next(&mut list.send(&worker)));
}

#[divan::bench(args = [5, 50], sample_count = 20)]
fn read_text_mib(bencher: Bencher, mib: usize) {
    let server = server().resource((URI, "text"), async move |_, ()| &DATA[..mib * MIB]);
    read(bencher, server, "text", mib);
}

#[divan::bench(args = [5, 50], sample_count = 20)]
fn read_binary_mib(bencher: Bencher, mib: usize) {
    let server = server().resource((URI, "binary"), async move |_, ()| {
        &DATA.as_bytes()[..mib * MIB]
    });
    read(bencher, server, "blob", mib);
}

#[divan::bench(args = [5_000, 50_000], sample_count = 20)]
fn change_to_listeners(bencher: Bencher, listeners: usize) {
    let listen = Stateless::new(
        "subscriptions/listen",
        json!({ "notifications": { "toolsListChanged": true } }),
    );
    change(bencher, listeners, |worker| listen.send(worker));
}

#[divan::bench(args = [5_000, 50_000], sample_count = 20)]
fn change_to_sessions(bencher: Bencher, sessions: usize) {
    let params = json!({
        "protocolVersion": Revision::LATEST_WITH_SESSIONS,
        "capabilities": {},
        "clientInfo": { "name": "bench", "version": "1" },
    });
    let initialize = body("initialize", &params);
    change(bencher, sessions, |worker| {
        let Some(Transmit::SendResponse(response)) =
            next(&mut send(worker, Method::Post, &[], &initialize))
        else {
            panic!("initialize got no answer");
        };
        let session = response
            .headers()
            .find(|(name, _)| *name == "mcp-session-id");
        send(worker, Method::Get, &[session.unwrap()], "")
    });
}

fn read(bencher: Bencher, server: Server, member: &str, mib: usize) {
    let (worker, read) = (
        worker(server),
        Stateless::new("resources/read", json!({ "uri": URI })),
    );
    assert!(
        read.result(&worker)["contents"][0][member]
            .as_str()
            .unwrap()
            .len()
            >= mib * MIB
    );
    bencher
        .counter(BytesCount::new(mib * MIB))
        .bench_local(|| next(&mut read.send(&worker)));
}

fn change(bencher: Bencher, count: usize, listen: impl Fn(&Worker) -> Exchange) {
    let server = server().tool(("echo", ""), async |_, Echo { text }| text);
    let worker = worker(server.clone());
    let mut streams: Vec<_> = (0..count).map(|_| listen(&worker)).collect();
    for stream in &mut streams {
        while next(stream).is_some() {}
    }
    bencher.counter(ItemsCount::new(count)).bench_local(|| {
        server.publish(Change::Tools);
        for stream in &mut streams {
            assert!(matches!(next(stream), Some(Transmit::EmitSseFrame(_))));
        }
    });
}

/// A request of the stateless era.
struct Stateless {
    method: &'static str,
    body: String,
}

impl Stateless {
    fn new(method: &'static str, mut params: Value) -> Self {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": Revision::LATEST,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        Self {
            method,
            body: body(method, &params),
        }
    }

    fn send(&self, worker: &Worker) -> Exchange {
        let headers = [
            ("mcp-protocol-version", Revision::LATEST.as_str()),
            ("mcp-method", self.method),
            ("mcp-name", URI),
        ];
        let count = if self.method == "resources/read" {
            3
        } else {
            2
        };
        send(worker, Method::Post, &headers[..count], &self.body)
    }

    fn result(&self, worker: &Worker) -> Value {
        let Some(Transmit::SendResponse(response)) = next(&mut self.send(worker)) else {
            panic!("{} got no answer", self.method);
        };
        serde_json::from_slice::<Value>(response.body()).unwrap()["result"].take()
    }
}

fn server() -> Server {
    Server::new("bench", "1")
}

fn worker(server: Server) -> Worker {
    Worker::new(&server, |_| unreachable!("no handler waits"))
}

fn body(method: &str, params: &Value) -> String {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()
}

fn send(worker: &Worker, method: Method, headers: &[(&str, &str)], body: &str) -> Exchange {
    let mut head = RequestHead::new(method, "/mcp");
    head.append_header("content-type", b"application/json");
    head.append_header("accept", b"application/json, text/event-stream");
    for (name, value) in headers {
        head.append_header(name, value.as_bytes());
    }
    let mut incoming = worker.gate().admit(head, None).unwrap();
    incoming.push(body.as_bytes()).unwrap();
    worker.handle_request(incoming.finish().unwrap())
}

fn next(exchange: &mut Exchange) -> Option<Transmit> {
    match exchange.poll_transmit(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(transmit) => transmit,
        Poll::Pending => None,
    }
}
