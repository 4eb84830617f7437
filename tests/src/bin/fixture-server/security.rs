//! The flags that turn on TLS and authorization.

use std::error::Error;
use std::path::PathBuf;

use mcp_sansio_service::api::auth::{Jwt, ProtectedResource, StaticTokens};
use mcp_sansio_service::api::{Config, Server, tls};

#[derive(clap::Args)]
pub(crate) struct Security {
    /// Requires a bearer token, and accepts this one as USER's. May be repeated.
    #[arg(long, value_name = "USER=TOKEN", value_parser = pair, conflicts_with = "jwt_issuer")]
    token: Vec<(String, String)>,
    /// Requires a JWT, and accepts those of this authorization server. May be repeated.
    #[arg(long, value_name = "URL")]
    jwt_issuer: Vec<String>,
    /// The endpoint's public URL, which is the audience of JWTs. By default, where it listens.
    #[arg(long, value_name = "URL", requires = "jwt_issuer")]
    resource: Option<String>,
    /// Where the first issuer's keys are. By default, its metadata says.
    #[arg(long, value_name = "URL", requires = "jwt_issuer")]
    jwks_url: Option<String>,
    /// Requires scopes, separated by spaces, for calls of a tool. May be repeated.
    #[arg(long, value_name = "TOOL=SCOPES", value_parser = pair)]
    tool_scopes: Vec<(String, String)>,
    /// Serves HTTPS with this certificate chain.
    #[arg(long, value_name = "PEM", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The private key of the certificate.
    #[arg(long, value_name = "PEM", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Accepts requests for this host name. May be repeated.
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// Accepts requests from web pages of this origin. May be repeated.
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
}

impl Security {
    /// The scheme of the endpoint's URL.
    pub(crate) fn scheme(&self) -> &'static str {
        self.tls_cert.as_ref().map_or("http", |_| "https")
    }

    /// Has `build` make the server that listens at `url`, and guards it as the flags say.
    pub(crate) fn guard(
        &self,
        url: &str,
        config: Config,
        build: impl FnOnce(Config) -> Server,
    ) -> Result<Server, Box<dyn Error>> {
        let config = self.allow_host.iter().fold(config, Config::allow_host);
        let config = (self.allow_origin.iter()).fold(config, |config, it| config.allow_origin(it));
        let server = if let Some(first) = self.jwt_issuer.first() {
            let url = self.resource.as_deref().unwrap_or(url);
            let resource = ProtectedResource::new(url, &self.jwt_issuer)?;
            let jwt = match &self.jwks_url {
                Some(keys) => Jwt::builder(&resource).jwks_url(first, keys).build()?,
                None => Jwt::new(&resource)?,
            };
            build(config.protected_resource(resource)).verifier(jwt)
        } else if self.token.is_empty() {
            build(config)
        } else {
            build(config).verifier(StaticTokens::new(self.token.clone()))
        };
        for (tool, scopes) in &self.tool_scopes {
            server.set_tool_scopes(tool, scopes);
        }
        if let (Some(chain), Some(key)) = (&self.tls_cert, &self.tls_key) {
            let acceptor = tls::Acceptor::from_pem_files(chain, key);
            server.set_tls(acceptor.map_err(|error| error.to_string())?);
        }
        Ok(server)
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => {
            Ok((name.into(), value.into()))
        }
        _ => Err("expected a name, =, and a value"),
    }
}
