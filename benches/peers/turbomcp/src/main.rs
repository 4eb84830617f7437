//! `echo`, `echo_records` and `stream` on turbomcp.

#[path = "../../records.rs"]
mod records;
#[path = "../../serve.rs"]
mod serve;

use std::sync::Arc;
use std::time::Duration;

use hyper_util::service::TowerToHyperService;
use turbomcp::SessionStore;
use turbomcp::http::{HttpConfig, router};
use turbomcp::prelude::*;

use crate::records::{Record, Table};

/// Above the most sessions, streams or calls that the comparison has open at once.
const CAPACITY: usize = 20_000;

#[derive(Clone)]
struct Tools;

#[server(name = "peer", version = "0")]
impl Tools {
    #[tool(description = "Answers with the text")]
    async fn echo(&self, text: String) -> McpResult<String> {
        Ok(text)
    }

    #[tool(description = "Answers with the records")]
    async fn echo_records(&self, records: Vec<Record>) -> Json<Table> {
        Json(Table { records })
    }

    #[tool(description = "Reports progress")]
    async fn stream(
        &self,
        ctx: &CallToolContext,
        count: u32,
        delay_ms: Option<u64>,
    ) -> McpResult<String> {
        for step in 1..=count {
            ctx.progress.report(step.into(), None, None).await;
            if let Some(delay) = delay_ms {
                tokio::time::sleep(Duration::from_millis(delay)).await;
            }
        }
        Ok("done".into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), serve::Failure> {
    let sessions = Arc::new(SessionStore::with_capacity(CAPACITY));
    let dispatcher = Tools.into_server().with_session_backend(sessions).build();
    let config = HttpConfig::new()
        .max_body_bytes(serve::MAX_BODY)
        .max_concurrent_requests(CAPACITY)
        .with_session_terminator(Arc::new(dispatcher.session_terminator()));
    serve::serve(TowerToHyperService::new(router(dispatcher, config))).await
}
