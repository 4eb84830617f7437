//! What is kept between runs.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use oauth2::{AccessToken, RefreshToken};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::identity::Identity;
use super::scopes::Scopes;

/// Keeps one user's [`Record`]s. Its methods run on a thread pool, so they may block.
///
/// `server` is the MCP server's URL without its query.
pub trait Store: Send + Sync + 'static {
    /// What was last saved for `server`. An error fails the calls that need a token.
    fn load(&self, server: &str) -> io::Result<Option<Record>>;

    /// Replaces what is kept for `server`. An error is logged, and the record is held in memory.
    fn save(&self, server: &str, record: &Record) -> io::Result<()>;
}

/// A store that forgets when the program ends. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<HashMap<String, Record>>>);

impl Store for MemoryStore {
    fn load(&self, server: &str) -> io::Result<Option<Record>> {
        Ok(self.0.lock().get(server).cloned())
    }

    fn save(&self, server: &str, record: &Record) -> io::Result<()> {
        self.0.lock().insert(server.into(), record.clone());
        Ok(())
    }
}

/// The tokens for one server, and the client that they were issued to.
///
/// Serialized, it holds secrets, and a version: one that is unknown fails to deserialize. `Debug`
/// shows no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    version: Version,
    pub(super) resource: String,
    pub(super) issuer: String,
    pub(super) identity: Option<Identity>,
    /// Those that were asked for. The server may have granted fewer.
    pub(super) scopes: Scopes,
    pub(super) tokens: Option<Tokens>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Version {
    #[serde(rename = "1")]
    First,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub(super) access: AccessToken,
    pub(super) expires_at: Expiry,
    pub(super) refresh: Option<RefreshToken>,
}

/// In seconds since 1970, if it is known.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Expiry(pub(super) Option<u64>);

impl Record {
    pub(super) fn new(resource: &str, issuer: &str) -> Self {
        Self {
            version: Version::First,
            resource: resource.into(),
            issuer: issuer.into(),
            identity: None,
            scopes: Scopes::default(),
            tokens: None,
        }
    }
}

impl Expiry {
    pub(super) fn after(seconds: Option<u64>) -> Self {
        Self(seconds.map(|seconds| unix_time().saturating_add(seconds)))
    }

    pub(super) fn has_passed(self) -> bool {
        self.0.is_some_and(|at| at <= unix_time())
    }
}

fn unix_time() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
