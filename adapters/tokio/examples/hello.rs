//! The smallest server, with one tool.

use mcp_sansio_tokio::Server;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet {
    name: String,
}

fn main() -> std::io::Result<()> {
    let greet = async |_, Greet { name }| format!("Hello, {name}!");
    let server = Server::new("hello", "1.0.0").tool(("greet", "Says hello"), greet);
    mcp_sansio_tokio::run(&server, "127.0.0.1:8000")
}
