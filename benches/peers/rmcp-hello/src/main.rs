//! A server with one tool on rmcp, for the rows on size and build time.

use std::sync::Arc;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::transport::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::{tool, tool_router};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet {
    name: String,
}

struct Hello;

#[tool_router(server_handler)]
impl Hello {
    #[tool(description = "Says hello")]
    fn greet(Parameters(greet): Parameters<Greet>) -> String {
        format!("Hello, {}!", greet.name)
    }
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let sessions = Arc::new(LocalSessionManager::default());
    let service = StreamableHttpService::new(|| Ok(Hello), sessions, Default::default());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:8000").await?;
    axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).await
}
