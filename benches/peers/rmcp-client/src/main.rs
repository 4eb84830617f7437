//! Calls `echo` with rmcp's client, at its best.

#[path = "../../../src/bin/client-cost/job.rs"]
mod job;

use std::sync::Arc;

use anyhow::Result;
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient};
use tokio::task::JoinSet;

use crate::job::Job;

fn main() -> Result<()> {
    let job = Arc::new(Job::parse(&std::env::args().skip(1).collect::<Vec<_>>())?);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let _context = runtime.enter();
    let config = StreamableHttpClientTransportConfig::with_uri(job.url.as_str())
        .max_concurrent_requests(job.callers as usize);
    // rmcp's own choice of HTTP client opens a connection for each call. This one keeps them.
    let http = reqwest::Client::builder().no_proxy().build()?;
    let lifecycle = match job.stateless {
        true => ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        },
        false => ClientLifecycleMode::Initialize,
    };
    let transport = StreamableHttpClientTransport::with_client(http, config);
    let client = runtime.block_on(().serve_with_lifecycle(transport, lifecycle))?;
    job.measure(|calls| {
        let callers = (0..job.callers).map(|_| call(client.peer().clone(), job.clone(), calls));
        runtime
            .block_on(JoinSet::from_iter(callers).join_all())
            .into_iter()
            .collect()
    })
}

async fn call(server: Peer<RoleClient>, job: Arc<Job>, calls: u32) -> Result<()> {
    for _ in 0..calls {
        let arguments = [("text".into(), job.text.as_str().into())]
            .into_iter()
            .collect();
        let result = server
            .call_tool(CallToolRequestParams::new("echo").with_arguments(arguments))
            .await?;
        let text = result.content.first().and_then(|content| content.as_text());
        job.check(text.map(|text| text.text.as_str()))?;
    }
    Ok(())
}
