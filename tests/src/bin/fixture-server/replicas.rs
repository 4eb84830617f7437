//! The flags that make the server one of many replicas.

use std::error::Error;
use std::path::PathBuf;

use mcp_sansio_service::api::Server;
use mcp_sansio_valkey::Valkey;
use mcp_sansio_valkey::tls::Connector;

#[derive(clap::Args)]
pub(crate) struct Replicas {
    /// Shares sessions with the other replicas that use this Valkey or Redis.
    #[arg(long, value_name = "URL")]
    valkey: Option<String>,
    /// What the names of keys and channels start with.
    #[arg(long, requires = "valkey")]
    valkey_prefix: Option<String>,
    /// The certificates to trust for a rediss:// URL, in place of the system's.
    #[arg(long, value_name = "PEM", requires = "valkey")]
    valkey_ca: Option<PathBuf>,
    /// A client certificate for Valkey, and its key.
    #[arg(long, value_name = "PEM", requires = "valkey")]
    valkey_identity: Option<PathBuf>,
}

impl Replicas {
    pub(crate) fn join(&self, server: &Server) -> Result<(), Box<dyn Error>> {
        let Some(url) = &self.valkey else {
            return Ok(());
        };
        let mut valkey = Valkey::new(url);
        if let Some(prefix) = &self.valkey_prefix {
            valkey = valkey.prefix(prefix);
        }
        if let Some(path) = &self.valkey_ca {
            valkey = valkey.trust(Connector::from_pem_file(path)?);
        }
        if let Some(path) = &self.valkey_identity {
            let pem = std::fs::read(path)?;
            valkey = valkey.identity_from_pem(&pem, &pem);
        }
        valkey.join(server)?;
        Ok(())
    }
}
