//! The OAuth settings for the official suite's `auth/` scenarios.

use std::{env, io};

use mcp_sansio_tokio::client::oauth::{Credentials, OAuth};
use mcp_sansio_tokio::client::{Options, blocking};
use serde::Deserialize;

use crate::Result;

/// The id that the suite expects. Nothing is served there, and this program never asks for it.
const METADATA_DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";

/// A client that the scenario has registered, from `MCP_CONFORMANCE_CONTEXT`.
#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: String,
    issuer: Option<String>,
}

pub(crate) fn configure(options: Options) -> Result<Options> {
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO").unwrap_or_default();
    let with_user = OAuth::browser(blocking(visit));
    Ok(match scenario.strip_prefix("auth/") {
        None => options,
        Some("client-credentials-basic") => {
            options.oauth(OAuth::client_credentials(credentials()?))
        }
        Some("pre-registration") => options.oauth(with_user.pre_registered(credentials()?)),
        Some("basic-cimd") => options.oauth(with_user.metadata_document(METADATA_DOCUMENT)),
        Some(_) => options.oauth(with_user),
    })
}

fn credentials() -> Result<Credentials> {
    let client: Registered = serde_json::from_str(&env::var("MCP_CONFORMANCE_CONTEXT")?)?;
    let credentials = match client.issuer {
        Some(issuer) => Credentials::new(issuer, client.client_id),
        None => Credentials::for_first_issuer(client.client_id),
    };
    Ok(credentials.secret(client.client_secret))
}

/// Stands in for a browser. The suite's authorization servers redirect without asking anyone.
fn visit(url: String) -> io::Result<()> {
    let request = ureq::get(url)
        .config()
        .proxy(None)
        .http_status_as_error(false);
    request.build().call().map(drop).map_err(io::Error::other)
}
