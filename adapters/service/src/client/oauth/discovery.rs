//! From a server's URL to its authorization server's endpoints (RFC 9728, RFC 8414).

use oauth2::url::Url;
use serde::Deserialize;

use super::Result;
use super::guard::Http;
use super::scopes::Scopes;
use crate::fetch;

/// How many of a resource's authorization servers are tried.
const MAX_ISSUERS: usize = 4;

/// What an MCP server says about itself.
#[derive(Deserialize)]
pub(super) struct Resource {
    /// What tokens are asked for, spelled as the server spells it.
    #[serde(rename = "resource")]
    pub(super) id: String,
    #[serde(rename = "authorization_servers")]
    pub(super) issuers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

/// What an authorization server says about itself.
#[derive(Deserialize)]
pub(super) struct Provider {
    pub(super) issuer: String,
    pub(super) authorization_endpoint: Option<Url>,
    pub(super) token_endpoint: Url,
    pub(super) registration_endpoint: Option<String>,
    pub(super) token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(super) grant_types_supported: Option<Vec<String>>,
    pub(super) client_id_metadata_document_supported: Option<bool>,
    pub(super) authorization_response_iss_parameter_supported: Option<bool>,
    code_challenge_methods_supported: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

/// Finds both. `preferred` is the issuer to use if the resource lists it.
pub(super) fn discover(
    http: &Http,
    server: &Url,
    metadata_url: Option<&str>,
    preferred: Option<&str>,
) -> Result<(Resource, Provider)> {
    let origin = server.origin().ascii_serialization();
    let path = server.path().trim_end_matches('/');
    let root = format!("{origin}/.well-known/oauth-protected-resource");
    let mut urls = match metadata_url {
        Some(url) => vec![
            server
                .join(url)
                .map_err(|cause| format!("resource_metadata: {cause}"))?
                .into(),
        ],
        None => vec![format!("{root}{path}"), root],
    };
    urls.dedup();
    let found = fetch::first_success(urls, |url| {
        Resource::deserialize(http.get(&url)?).map_err(|cause| format!("{url}: {cause}"))
    });
    let resource = match found {
        Ok(resource) => resource,
        // In 2025-03-26 there is no such document, and a server's origin is its issuer.
        Err(fault) if metadata_url.is_none() => {
            let spellings = [origin.clone(), format!("{origin}/")];
            let provider = fetch::first_success(spellings, |it| Provider::fetch(http, &it));
            let provider = provider.map_err(|_| format!("no resource metadata: {fault}"))?;
            let resource = Resource {
                id: format!("{origin}{path}"),
                issuers: vec![provider.issuer.clone()],
                scopes_supported: None,
            };
            return Ok((resource, provider));
        }
        Err(fault) => return Err(format!("no resource metadata: {fault}")),
    };
    if !covers(&resource.id, server) {
        let other = &resource.id;
        return Err(format!(
            "the server's metadata is about another resource, {other:.200}"
        ));
    }
    let mut issuers = Vec::from_iter(resource.issuers.iter().map(String::as_str));
    match preferred {
        _ if issuers.is_empty() => return Err("the server names no authorization server".into()),
        Some(issuer) if issuers.contains(&issuer) => issuers = vec![issuer],
        _ => issuers.truncate(MAX_ISSUERS),
    }
    let provider = fetch::first_success(issuers, |issuer| Provider::fetch(http, issuer))
        .map_err(|fault| format!("no authorization server metadata: {fault}"))?;
    Ok((resource, provider))
}

/// Whether a token for `resource` may go to `server`: it is that URL, or one above it.
pub(super) fn covers(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let below = server
            .path()
            .strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == server.origin()
            && below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
            && resource
                .query()
                .is_none_or(|query| server.query() == Some(query))
            && resource.fragment().is_none()
    })
}

/// Whether an optional list of a metadata document has `item`.
pub(super) fn lists(list: &Option<Vec<String>>, item: &str) -> bool {
    list.iter().flatten().any(|listed| listed == item)
}

impl Resource {
    pub(super) fn scopes(&self) -> Scopes {
        Scopes::parse(
            &self
                .scopes_supported
                .as_deref()
                .unwrap_or_default()
                .join(" "),
        )
    }
}

impl Provider {
    pub(super) fn has_pkce(&self) -> bool {
        lists(&self.code_challenge_methods_supported, "S256")
    }

    /// Adds the scope that some servers want before they issue a refresh token. By itself it would
    /// take the place of their default scopes.
    pub(super) fn with_offline_access(&self, scopes: &Scopes) -> Scopes {
        const SCOPE: &str = "offline_access";
        match lists(&self.scopes_supported, SCOPE) && !scopes.is_empty() {
            true => scopes.and(&Scopes::parse(SCOPE)),
            false => scopes.clone(),
        }
    }

    fn fetch(http: &Http, issuer: &str) -> Result<Self> {
        let read = |metadata: serde_json::Value| {
            Self::deserialize(metadata).map_err(|cause| cause.to_string())
        };
        fetch::issuer_metadata(issuer, |url| http.get(url), read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_covers_itself_and_what_is_below_it() {
        let server = "https://mcp.test/a/mcp?tenant=1".parse().unwrap();
        for rest in ["", "/", ":443/a", "/a/mcp", "/a/mcp/", "/a/mcp?tenant=1"] {
            assert!(
                covers(&format!("HTTPS://MCP.test{rest}"), &server),
                "{rest}"
            );
        }
        for rest in [
            ".evil.test",
            "@evil.test",
            ":8443",
            "/b",
            "/a/mc",
            "/a/mcp/x",
            "/a/mcp?tenant=2",
            "/#x",
        ] {
            assert!(
                !covers(&format!("https://mcp.test{rest}"), &server),
                "{rest}"
            );
        }
        assert!(!covers("http://mcp.test/a/mcp", &server) && !covers("mcp.test", &server));
    }
}
