//! The client that outside suites drive.
//!
//! By itself it lists the tools and calls `echo`. In a scenario of the official conformance suite
//! it uses all that the server offers once, and `tests/interop/run` asks for checks of its own.

mod auth;
mod interop;
mod scenario;

use std::process::ExitCode;

use clap::Parser;
use mcp_sansio::model::{
    CreateMessageResult, ElicitRequestFormParams, ElicitResult, JsonObject, Revision, Root,
};
use mcp_sansio_tokio::client::{Options, connect};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Arguments {
    /// Speak only this revision.
    #[arg(long, value_parser = revision)]
    revision: Option<Revision>,
    /// Fail unless this is the revision that the client ends up with.
    #[arg(long, value_parser = revision)]
    expect_revision: Option<Revision>,
    /// Check the answers of a known server.
    #[arg(long)]
    check: Option<interop::Peer>,
    /// The server's MCP endpoint.
    url: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fixture-client: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: Arguments) -> Result {
    let options = Options::new(&arguments.url)
        .name("fixture-client", env!("CARGO_PKG_VERSION"))
        .configure(|config| config.revision = arguments.revision)
        .on_form(async |form: ElicitRequestFormParams| {
            Ok(ElicitResult::accept(fill(&form.requested_schema)))
        })
        .on_sample(async |_| Ok(CreateMessageResult::new("fixture", "hello")))
        .on_roots(async |()| Ok(vec![Root::new("file:///fixture")]));
    let client = connect(auth::configure(options)?).await?;
    let revision = client.server().revision;
    let outcome = match (arguments.expect_revision, arguments.check) {
        (Some(expected), _) if expected != revision => {
            Err(format!("{revision} is in use, not {expected}").into())
        }
        (_, Some(peer)) => interop::check(&client, peer).await,
        (_, None) => scenario::run(&client).await,
    };
    let closed = client.close().await;
    outcome?;
    // The conformance suite's mock servers need not take a DELETE.
    if arguments.check.is_some() {
        closed?;
    }
    Ok(())
}

/// A value for each required property that has no default.
fn fill(schema: &serde_json::Value) -> JsonObject {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let required = schema["required"].as_array();
    properties
        .filter(|(name, property)| {
            let is_required = required.is_none_or(|names| names.iter().any(|it| it == *name));
            is_required && property.get("default").is_none()
        })
        .filter_map(|(name, property)| {
            let value = match property["type"].as_str()? {
                "boolean" => true.into(),
                "integer" | "number" => 2.into(),
                "string" => property["enum"].get(0).cloned().unwrap_or("text".into()),
                _ => return None,
            };
            Some((name.clone(), value))
        })
        .collect()
}

fn revision(name: &str) -> std::result::Result<Revision, &'static str> {
    Revision::parse(name).ok_or("unknown revision")
}
