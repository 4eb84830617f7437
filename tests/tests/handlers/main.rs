//! The typed API as its users meet it, tested as they would test it: in memory.

mod asking;
mod context;
mod extensions;
mod registry;
mod state;

use std::fmt::Debug;

use mcp_sansio_service::api::model::{CallToolResult, Revision};
use mcp_sansio_service::api::{Server, jsonrpc};
use mcp_sansio_service::client::api::{Error, ErrorKind};

/// The newest revision of each era.
const ERAS: [Revision; 2] = [Revision::LATEST, Revision::LATEST_WITH_SESSIONS];

fn server() -> Server {
    Server::new("test", "1.0.0")
}

/// The text of a tool's success.
#[track_caller]
fn text(result: Result<CallToolResult, Error>) -> String {
    let result = result.unwrap();
    assert!(!result.is_error(), "{result:?}");
    result.first_text().unwrap().into()
}

/// The JSON-RPC error, which must have this code.
#[track_caller]
fn refusal(result: Result<impl Debug, Error>, code: i64) -> jsonrpc::Error {
    match result.unwrap_err().kind() {
        ErrorKind::Rpc(error) if error.code == code => error.clone(),
        other => panic!("{other:?}"),
    }
}
