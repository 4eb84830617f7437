//! Where a server may send the client. It names the URLs of discovery, so without this a remote
//! one could have the client make requests inside the client's own network.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::{Duration, Instant};

use oauth2::url::{Origin, Url};
use oauth2::{HttpRequest, HttpResponse};
use serde_json::Value;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Error};

use super::Result;
use crate::{fetch, tls};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// Makes requests that a [`Guard`] allows, and blocks meanwhile.
pub(super) struct Http {
    agent: Agent,
    guard: Guard,
}

impl Http {
    pub(super) fn new(guard: Guard, trust: Option<&tls::Connector>) -> Self {
        // A proxy would resolve the names itself, out of the guard's sight.
        let config = fetch::config(trust).proxy(None).build();
        let agent = Agent::with_parts(config, DefaultConnector::default(), guard.clone());
        Self { agent, guard }
    }

    pub(super) fn get(&self, url: &str) -> Result<Value> {
        fetch::get(&self.agent, url, Instant::now() + REQUEST_TIMEOUT)
    }

    pub(super) fn post(&self, request: HttpRequest) -> Result<HttpResponse> {
        fetch::send(&self.agent, request, Instant::now() + REQUEST_TIMEOUT)
    }

    /// Checks a URL that the user's browser is to visit.
    pub(super) fn admit(&self, url: &Url) -> Result<()> {
        let timeout = NextTimeout {
            after: REQUEST_TIMEOUT.into(),
            ..NextTimeout::default()
        };
        let uri = url.as_str().parse::<Uri>();
        let uri = uri.map_err(|cause| format!("{url}: {cause}"))?;
        let addresses = self.guard.resolve(&uri, self.agent.config(), timeout);
        addresses
            .map(drop)
            .map_err(|cause| format!("{url}: {cause}"))
    }
}

/// A resolver that refuses. Each connection, after a redirect too, is made to the very addresses
/// that it has checked, so a name that changes its answer gains nothing.
#[derive(Clone, Debug)]
pub(super) struct Guard {
    server: Zone,
    allowed: Vec<Origin>,
}

impl Guard {
    /// `server` is the address at which the MCP server answered.
    pub(super) fn new(server: Option<IpAddr>, allowed: Vec<Origin>) -> Self {
        // One at a special address, which the user chose, may not lead to the others.
        let server = match server.map_or(Zone::Public, Zone::of) {
            Zone::Special => Zone::Private,
            zone => zone,
        };
        Self { server, allowed }
    }

    /// Whether secrets may be sent to `url`, going by its scheme.
    pub(super) fn is_confidential(url: &Url, allowed: &[Origin]) -> bool {
        url.scheme() == "https"
            || fetch::is_plain_loopback(url.as_str())
            || allowed.contains(&url.origin())
    }

    fn judge(&self, url: &Url, address: IpAddr) -> Result<()> {
        let zone = Zone::of(address);
        let is_exposed = url.scheme() != "https" && zone != Zone::Loopback;
        if (zone > self.server || is_exposed) && !self.allowed.contains(&url.origin()) {
            let origin = url.origin().ascii_serialization();
            return Err(format!(
                "{origin} is at {address}, where this server may not lead (allow_destination)"
            ));
        }
        Ok(())
    }
}

impl Resolver for Guard {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> std::result::Result<ResolvedSocketAddrs, Error> {
        let refuse = |fault: String| io::Error::new(io::ErrorKind::PermissionDenied, fault);
        let url = Url::parse(&uri.to_string()).map_err(|cause| refuse(cause.to_string()))?;
        if !Self::is_confidential(&url, &self.allowed) {
            let origin = url.origin().ascii_serialization();
            return Err(refuse(format!("{origin} is not https (allow_destination)")).into());
        }
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        for address in addresses.iter() {
            self.judge(&url, address.ip()).map_err(refuse)?;
        }
        Ok(addresses)
    }
}

/// From the farthest to the nearest. A server may lead to its own zone, and outwards.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Zone {
    Public,
    Private,
    Loopback,
    /// Link-local addresses, clouds' metadata services, and what is no host at all.
    Special,
}

impl Zone {
    fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [127, ..] => Self::Loopback,
            [0 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] => Self::Special,
            // The host services of Alibaba Cloud and Azure.
            [100, 100, 100, 200] | [168, 63, 129, 16] => Self::Special,
            [100, 64..128, ..] | [198, 18 | 19, ..] => Self::Private,
            _ if address.is_private() => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let within = |high, low| Self::of_v4((u32::from(high) << 16 | u32::from(low)).into());
        match address.segments() {
            _ if address.is_loopback() => Self::Loopback,
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => within(high, low),
            // The host services of AWS and Google Cloud.
            [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] => Self::Special,
            [0xfc00..=0xfdff, ..] | [0x64, 0xff9b, 1, ..] => Self::Private,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Special,
        }
    }
}

#[cfg(test)]
mod tests;
