//! Small HTTP requests to authorization servers, for the JWT verifier and the OAuth client. They
//! block, and their errors are sentences.

use std::net::IpAddr;
use std::time::Instant;

use serde_json::Value;
use ureq::config::ConfigBuilder;
use ureq::http::{Request, Response, Uri};
use ureq::tls::{Certificate, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, AsSendBody};

use crate::tls;

const MAX_DOCUMENT_BYTES: u64 = 1 << 20;
const MAX_REDIRECTS: u32 = 3;

/// The settings of an agent that trusts these roots, or none.
pub(crate) fn config(trust: Option<&tls::Connector>) -> ConfigBuilder<AgentScope> {
    let roots = trust.into_iter().flat_map(tls::crypto::roots);
    let roots = roots.map(|root| Certificate::from_der(root).to_owned());
    let tls = TlsConfig::builder()
        .root_certs(roots.into())
        .unversioned_rustls_crypto_provider(tls::crypto::provider());
    Agent::config_builder()
        .http_status_as_error(false)
        .max_idle_connections(0)
        .max_redirects(MAX_REDIRECTS)
        .tls_config(tls.build())
}

/// Gets a JSON document.
pub(crate) fn get(agent: &Agent, url: &str, deadline: Instant) -> Result<Value, String> {
    let request = Request::get(url).header("accept", "application/json");
    let request = request
        .body(())
        .map_err(|cause| format!("{url}: {cause}"))?;
    let response = send(agent, request, deadline)?;
    if !response.status().is_success() {
        return Err(format!("{url}: HTTP status {}", response.status()));
    }
    serde_json::from_slice(response.body()).map_err(|cause| format!("{url} is not JSON: {cause}"))
}

/// Gives the whole response, whatever its status. Only a GET follows redirects: the others carry
/// secrets.
pub(crate) fn send(
    agent: &Agent,
    request: Request<impl AsSendBody>,
    deadline: Instant,
) -> Result<Response<Vec<u8>>, String> {
    let url = request.uri().clone();
    let redirects = match request.method().is_safe() {
        true => agent.config().max_redirects(),
        false => 0,
    };
    let request = agent
        .configure_request(request)
        .max_redirects(redirects)
        .timeout_global(Some(deadline.saturating_duration_since(Instant::now())));
    let response = agent.run(request.build()).and_then(|response| {
        let (head, body) = response.into_parts();
        let body = body.into_with_config().limit(MAX_DOCUMENT_BYTES);
        Ok(Response::from_parts(head, body.read_to_vec()?))
    });
    response.map_err(|cause| format!("{url}: {cause}"))
}

/// Looks for an issuer's metadata where RFC 8414 and OpenID Connect put it, and gives what `read`
/// makes of the first document that is about that issuer and will do.
pub(crate) fn issuer_metadata<T>(
    issuer: &str,
    get: impl Fn(&str) -> Result<Value, String>,
    read: impl Fn(Value) -> Result<T, String>,
) -> Result<T, String> {
    let base = issuer.trim_end_matches('/');
    let path_start = base.match_indices('/').nth(2).map(|(at, _)| at);
    let (origin, path) = base.split_at(path_start.unwrap_or(base.len()));
    let mut urls = vec![
        format!("{origin}/.well-known/oauth-authorization-server{path}"),
        format!("{origin}/.well-known/openid-configuration{path}"),
        format!("{base}/.well-known/openid-configuration"),
    ];
    urls.dedup();
    first_success(urls, |url| {
        let metadata = get(&url)?;
        if metadata["issuer"] != issuer {
            let other = metadata["issuer"].to_string();
            return Err(format!("{url} is about the issuer {other:.200}"));
        }
        read(metadata).map_err(|fault| format!("{url}: {fault}"))
    })
}

/// Tries each candidate in turn. The error tells what was wrong with all of them.
pub(crate) fn first_success<C, T>(
    candidates: impl IntoIterator<Item = C>,
    attempt: impl Fn(C) -> Result<T, String>,
) -> Result<T, String> {
    let mut faults = Vec::new();
    for candidate in candidates {
        match attempt(candidate) {
            Ok(found) => return Ok(found),
            Err(fault) => faults.push(fault),
        }
    }
    Err(faults.join("; "))
}

/// Whether `url` is `http`, and names this machine in a way that no name server has a say in.
pub(crate) fn is_plain_loopback(url: &str) -> bool {
    let is_loopback = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    };
    url.parse::<Uri>()
        .is_ok_and(|url| url.scheme_str() == Some("http") && url.host().is_some_and(is_loopback))
}
