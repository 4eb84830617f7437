//! MCP at `/tools` of an axum application, beside a page. Ctrl-C shuts both down gracefully.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use axum::{Extension, Router, routing::get};
use mcp_sansio_tower::{CallExt, Context, McpService, Server};

/// Something that middleware adds to each request.
#[derive(Clone)]
struct Site(&'static str);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet {
    name: String,
}

async fn greet(cx: Context, Greet { name }: Greet) -> String {
    let site = cx.extension::<Site>().map_or("nowhere", |site| site.0);
    format!("Welcome to {site}, {name}!")
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let server = Server::new("shop", "1.0.0").tool(("greet", "Greets a visitor"), greet);
    let mcp = McpService::new(&server)
        .peer_from(|extensions| Some(extensions.get::<ConnectInfo<SocketAddr>>()?.0));
    let closed = mcp.closed();
    let app = Router::new()
        .route("/", get(async || "The shop is open."))
        .route_service("/tools", mcp)
        .layer(Extension(Site("the shop")));

    let address = std::env::args().nth(1);
    let listener =
        tokio::net::TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8000")).await?;
    println!("http://{}/tools", listener.local_addr()?);
    axum::serve(
        listener,
        app.into_make_service_with_connect_info::<SocketAddr>(),
    )
    .with_graceful_shutdown(async move {
        tokio::signal::ctrl_c().await.expect("a signal handler");
        server.shut_down();
    })
    .await?;
    closed.await;
    Ok(())
}
