//! An MCP server as a WebAssembly module. JavaScript speaks HTTP, and brings the time and the seed.
//!
//! Data crosses in both directions in buffers that lie in the module's memory.

#![no_std]

extern crate alloc;

use alloc::{boxed::Box, string::String, vec::Vec};
use core::time::Duration;

use mcp_sansio::Instant;
use mcp_sansio::http::RequestHead;
use mcp_sansio::router::{IntoToolResult, Outcome, Router};
use mcp_sansio::server::{Action, Config, Endpoint, Request, Response, Transmit};
use serde::Deserialize;
use serde_json::json;

#[global_allocator]
static HEAP: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

/// The server. JavaScript holds it by its address.
pub struct Host {
    endpoint: Endpoint,
    router: Router<Outcome>,
}

/// What JavaScript puts in the buffer, as JSON.
#[derive(Deserialize)]
struct HttpRequest {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Reverse {
    text: String,
}

/// A buffer of `len` bytes, which the caller owns until it passes it on.
#[unsafe(no_mangle)]
pub extern "C" fn buffer_new(len: usize) -> Box<Vec<u8>> {
    Box::new(alloc::vec![0; len])
}

/// Where a buffer's bytes are.
#[unsafe(no_mangle)]
pub extern "C" fn buffer_start(buffer: &mut Vec<u8>) -> *mut u8 {
    buffer.as_mut_ptr()
}

/// How many bytes a buffer has.
#[unsafe(no_mangle)]
pub extern "C" fn buffer_len(buffer: &Vec<u8>) -> usize {
    buffer.len()
}

/// Frees a buffer.
#[unsafe(no_mangle)]
pub extern "C" fn buffer_free(_: Box<Vec<u8>>) {}

/// Starts a server from a buffer of 32 secret random bytes.
#[unsafe(no_mangle)]
pub extern "C" fn start(seed: &Vec<u8>) -> Box<Host> {
    let router = Router::new().tool(("reverse", "Reverses a text"), |_, Reverse { text }| {
        String::from_iter(text.chars().rev()).into_tool_result()
    });
    // `answer` gives whole responses, so the server offers nothing that needs a lasting stream.
    let mut capabilities = router.capabilities().clone();
    capabilities.tools = Some(Default::default());
    let config = Config::new("wasm", "0.1.0").without_sessions();
    let mut endpoint = Endpoint::new(config, seed[..].try_into().expect("32 bytes"));
    endpoint.set_capabilities(&capabilities);
    Box::new(Host { endpoint, router })
}

/// Replaces the request in the buffer with its response.
#[unsafe(no_mangle)]
pub extern "C" fn answer(host: &mut Host, now_ms: u64, buffer: &mut Vec<u8>) {
    let now = Instant::ZERO + Duration::from_millis(now_ms);
    let request = serde_json::from_slice(buffer).expect("a request");
    let (head, frames) = match host.admit(&request) {
        Ok(request) => host.serve(now, request),
        Err(refusal) => (refusal, Vec::new()),
    };
    let response = json!({
        "status": head.status(),
        "headers": Vec::from_iter(head.headers()),
        "body": String::from_utf8_lossy(&[head.body(), &frames].concat()),
    });
    *buffer = serde_json::to_vec(&response).expect("JSON");
}

impl Host {
    fn admit(&self, request: &HttpRequest) -> Result<Request, Response> {
        let mut head = RequestHead::new(request.method.as_str().into(), &request.url);
        for (name, value) in &request.headers {
            head.append_header(name, value.as_bytes());
        }
        let mut incoming = self.endpoint.gate().admit(head, None)?;
        incoming.push(request.body.as_bytes())?;
        incoming.finish()
    }

    /// Gives the response, and the frames of its stream if it is one.
    fn serve(&mut self, now: Instant, request: Request) -> (Response, Vec<u8>) {
        let Self { endpoint, router } = self;
        endpoint.handle_timeout(now);
        let exchange = endpoint.handle_request(now, request);
        while let Some(action) = endpoint.poll_action() {
            if let Action::Dispatch(call) = action {
                let reply = router
                    .dispatch(call.clone())
                    .map(|outcome| router.reply(&call, outcome));
                endpoint.finish(now, reply.unwrap_or_else(|refusal| refusal));
            }
        }
        let (mut head, mut frames) = (None, Vec::new());
        while let Some(transmit) = endpoint.poll_transmit(now, exchange) {
            match transmit {
                Transmit::SendResponse(response) => return (response, frames),
                Transmit::OpenStream(response) => head = Some(response),
                Transmit::EmitSseFrame(more) => frames.extend_from_slice(&more),
                Transmit::CloseStream => break,
            }
        }
        endpoint.handle_disconnect(now, exchange);
        (head.expect("every call has been finished"), frames)
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    core::arch::wasm32::unreachable()
}
