//! `echo` and `stream` on tower-mcp.

#[path = "../../serve.rs"]
mod serve;

use std::time::Duration;

use hyper_util::service::TowerToHyperService;
use schemars::JsonSchema;
use serde::Deserialize;
use tower_mcp::extract::{Context, Json};
use tower_mcp::{CallToolResult, HttpTransport, McpRouter, ToolBuilder};

/// tower-mcp drops progress once 64 reports are queued, so the handler pauses after this many.
const BURST: u32 = 16;

#[derive(Deserialize, JsonSchema)]
struct Echo {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Stream {
    count: u32,
    delay_ms: Option<u64>,
}

async fn stream(cx: Context, Json(stream): Json<Stream>) -> tower_mcp::Result<CallToolResult> {
    for step in 1..=stream.count {
        cx.report_progress(step.into(), None, None).await;
        if let Some(delay) = stream.delay_ms {
            tokio::time::sleep(Duration::from_millis(delay)).await;
        }
        if step % BURST == 0 {
            // A plain yield is polled again before the queue has drained.
            let _ = tokio::spawn(async {}).await;
        }
    }
    Ok(CallToolResult::text("done"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), serve::Failure> {
    let echo = ToolBuilder::new("echo")
        .handler(|echo: Echo| async { Ok(CallToolResult::text(echo.text)) })
        .build();
    let stream = ToolBuilder::new("stream")
        .extractor_handler((), stream)
        .build();
    let router = HttpTransport::new(McpRouter::new().tool(echo).tool(stream))
        .stamp_server_info(false)
        .max_body_size(serve::MAX_BODY)
        .into_router_at("/mcp");
    serve::serve(TowerToHyperService::new(router)).await
}
