//! Calls the tool of the `hello` example.

use serde_json::json;

fn main() -> Result<(), mcp_sansio_mio::client::Error> {
    let client = mcp_sansio_mio::client::connect("http://127.0.0.1:8000/mcp")?;
    let result = client.call_tool("greet", json!({ "name": "Ada" }))?;
    println!("{}", result.first_text().unwrap_or_default());
    Ok(())
}
