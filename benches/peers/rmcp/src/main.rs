//! `echo`, `echo_records` and `stream` on rmcp.

#[path = "../../records.rs"]
mod records;
#[path = "../../serve.rs"]
mod serve;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hyper_util::service::TowerToHyperService;
use rmcp::handler::server::{tool::ToolRouter, wrapper::Parameters};
use rmcp::model::{ProgressNotificationParam, RequestMetaObject};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{Json, Peer, RoleServer, ServerHandler, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::records::Table;

#[derive(Deserialize, JsonSchema)]
struct Echo {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Stream {
    count: u32,
    delay_ms: Option<u64>,
}

struct Tools;

/// rmcp makes a handler for each request, and by default a router with it.
static ROUTER: LazyLock<ToolRouter<Tools>> = LazyLock::new(Tools::tool_router);

#[tool_router]
impl Tools {
    #[tool]
    fn echo(Parameters(echo): Parameters<Echo>) -> String {
        echo.text
    }

    #[tool]
    fn echo_records(Parameters(table): Parameters<Table>) -> Json<Table> {
        Json(table)
    }

    #[tool]
    async fn stream(
        Parameters(stream): Parameters<Stream>,
        meta: RequestMetaObject,
        client: Peer<RoleServer>,
    ) -> Result<String, String> {
        let token = meta.get_progress_token();
        for step in 1..=stream.count {
            if let Some(token) = &token {
                let progress = ProgressNotificationParam::new(token.clone(), step.into());
                let sent = client.notify_progress(progress).await;
                sent.map_err(|error| error.to_string())?;
            }
            if let Some(delay) = stream.delay_ms {
                tokio::time::sleep(Duration::from_millis(delay)).await;
            }
        }
        Ok("done".into())
    }
}

#[tool_handler(router = ROUTER)]
impl ServerHandler for Tools {}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), serve::Failure> {
    let config = StreamableHttpServerConfig::default()
        .with_json_response(true)
        .with_max_request_body_bytes(serve::MAX_BODY);
    let sessions = Arc::new(LocalSessionManager::default());
    let service = StreamableHttpService::new(|| Ok(Tools), sessions, config);
    serve::serve(TowerToHyperService::new(service)).await
}
