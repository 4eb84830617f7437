//! A server to try things on. It takes an address to listen on, and prints a request to make.

use std::time::Duration;

use mcp_sansio_tokio::model::Progress;
use mcp_sansio_tokio::{Context, Listen, Result, Server};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Greet {
    /// Whom to greet.
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Count {
    /// The number to stop at.
    to: u32,
}

async fn greet(_: Context, Greet { name }: Greet) -> String {
    format!("Hello, {name}!")
}

async fn count(cx: Context, Count { to }: Count) -> Result<String> {
    for step in 1..=to {
        cx.sleep(Duration::from_millis(300)).await;
        cx.progress(Progress::from(step).total(to)).await?;
    }
    Ok(format!("Counted to {to}."))
}

fn main() -> std::io::Result<()> {
    let server = Server::new("demo", "1.0.0")
        .tool(("greet", "Says hello"), greet)
        .tool(("count", "Counts slowly, and reports its progress"), count);

    let address = std::env::args().nth(1);
    let listener = address
        .as_deref()
        .unwrap_or("127.0.0.1:8000")
        .into_listener()?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    println!("Serving MCP at {url}\nTry:\n\ncurl -sN {url} {REQUEST}\n");
    mcp_sansio_tokio::run(&server, listener)
}

const REQUEST: &str = concat!(
    "-H 'Content-Type: application/json' -H 'MCP-Protocol-Version: 2026-07-28' ",
    "-H 'Mcp-Method: tools/call' -H 'Mcp-Name: count' ",
    r#"-d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"count","#,
    r#""arguments":{"to":3},"_meta":{"progressToken":1,"#,
    r#""io.modelcontextprotocol/protocolVersion":"2026-07-28","#,
    r#""io.modelcontextprotocol/clientCapabilities":{}}}}'"#,
);
