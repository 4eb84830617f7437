//! One whole request through the core, from a socket's bytes to a socket's bytes, with no socket.

use divan::Bencher;
use divan::counter::BytesCount;
use mcp_sansio::Instant;
use mcp_sansio::router::{IntoToolResult, Outcome, Router};
use mcp_sansio::server::{Action, Config, Connection, Endpoint};

const SIZES: [usize; 4] = [64, 4 << 10, 64 << 10, 1 << 20];
const NOW: Instant = Instant::ZERO;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    text: String,
}

struct Host {
    endpoint: Endpoint,
    connection: Connection,
    router: Router<Outcome>,
}

fn main() {
    divan::main();
}

#[divan::bench(args = SIZES)]
fn stateless(bencher: Bencher, size: usize) {
    let headers =
        "mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: echo\r\n";
    let meta = serde_json::json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "bench", "version": "1.0.0" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    Host::new().time_echo(bencher, headers, &format!(r#","_meta":{meta}"#), size);
}

#[divan::bench(args = SIZES)]
fn in_a_session(bencher: Bencher, size: usize) {
    let mut host = Host::new();
    let initialize = post(
        "",
        "initialize",
        r#""protocolVersion":"2025-11-25","capabilities":{}"#,
    );
    let session = host.serve(&initialize, |response| {
        let mut lines = str::from_utf8(response).unwrap().lines();
        lines
            .find(|line| line.starts_with("mcp-session-id"))
            .unwrap()
            .to_owned()
    });
    host.time_echo(
        bencher,
        &format!("mcp-protocol-version: 2025-11-25\r\n{session}\r\n"),
        "",
        size,
    );
}

fn post(headers: &str, method: &str, params: &str) -> Vec<u8> {
    let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{{{params}}}}}"#);
    format!(
        "POST /mcp HTTP/1.1\r\nhost: 127.0.0.1:8000\r\ncontent-type: application/json\r\n\
         accept: application/json, text/event-stream\r\n{headers}content-length: {}\r\n\r\n{body}",
        body.len()
    )
    .into_bytes()
}

impl Host {
    fn new() -> Self {
        let endpoint = Endpoint::new(Config::new("bench", "1.0.0"), [0; 32]);
        let connection = Connection::new(endpoint.gate(), NOW, None);
        let router = Router::new().tool(("echo", "Echoes"), |_, Echo { text }| {
            text.into_tool_result()
        });
        Self {
            endpoint,
            connection,
            router,
        }
    }

    fn time_echo(&mut self, bencher: Bencher, headers: &str, meta: &str, size: usize) {
        let text = "x".repeat(size);
        let params = format!(r#""name":"echo","arguments":{{"text":"{text}"}}{meta}"#);
        let request = post(headers, "tools/call", &params);
        self.serve(&request, |response| {
            assert!(str::from_utf8(response).unwrap().contains(&text))
        });
        bencher
            .counter(BytesCount::new(size))
            .bench_local(|| self.serve(&request, <[u8]>::len));
    }

    fn serve<R>(&mut self, request: &[u8], read: impl FnOnce(&[u8]) -> R) -> R {
        let Self {
            endpoint,
            connection,
            router,
        } = self;
        connection.handle_input(NOW, endpoint, request);
        while let Some(action) = endpoint.poll_action() {
            if let Action::Dispatch(call) = action {
                let outcome = router.dispatch(call.clone());
                endpoint.finish(
                    NOW,
                    outcome.map_or_else(|reply| reply, |outcome| router.reply(&call, outcome)),
                );
            }
        }
        let response = connection.poll_output(NOW, endpoint);
        let (len, result) = (response.len(), read(response));
        connection.handle_written(NOW, len);
        result
    }
}
