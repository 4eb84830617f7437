//! Calls the tool of the `hello` example.

use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), mcp_sansio_tokio::client::Error> {
    let client = mcp_sansio_tokio::client::connect("http://127.0.0.1:8000/mcp").await?;
    let result = client.call_tool("greet", json!({ "name": "Ada" })).await?;
    println!("{}", result.first_text().unwrap_or_default());
    client.close().await
}
