use alloc::format;
use alloc::string::String;
use core::fmt;
use core::str::FromStr;

use fluent_uri::{Uri, UriRef};

use super::{Error, ErrorKind};

/// An `http` or `https` URL. Its `Debug` leaves out the query, which may hold a key.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    uri: Uri<String>,
    port: u16,
}

impl Url {
    /// The whole URL.
    pub fn as_str(&self) -> &str {
        self.uri.as_str()
    }

    /// Whether connections need TLS.
    pub fn is_https(&self) -> bool {
        self.uri.scheme().as_str().eq_ignore_ascii_case("https")
    }

    /// The name or address to connect to, without the brackets of an IPv6 address.
    pub fn host(&self) -> &str {
        let host = self.uri.authority().map_or("", |parts| parts.host());
        host.trim_matches(['[', ']'])
    }

    /// The port, stated or implied.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The value of the `Host` header.
    pub fn authority(&self) -> &str {
        self.uri.authority().map_or("", |parts| parts.as_str())
    }

    /// The path, which is never empty.
    pub fn path(&self) -> &str {
        match self.uri.path().as_str() {
            "" => "/",
            path => path,
        }
    }

    /// The query, without its `?`.
    pub fn query(&self) -> Option<&str> {
        self.uri.query().map(|query| query.as_str())
    }

    /// Whether scheme, host and port all agree.
    pub fn has_origin_of(&self, other: &Self) -> bool {
        (self.is_https(), self.port) == (other.is_https(), other.port)
            && self.host().eq_ignore_ascii_case(other.host())
    }

    /// The URL that `reference`, such as a `Location`, stands for when read at this one.
    pub fn join(&self, reference: &str) -> Result<Self, Error> {
        let reference = UriRef::parse(reference).map_err(invalid)?;
        Self::check(reference.resolve_against(&self.uri).map_err(invalid)?)
    }

    fn check(mut uri: Uri<String>) -> Result<Self, Error> {
        uri.set_fragment(None);
        let implied = match uri.scheme().as_str() {
            scheme if scheme.eq_ignore_ascii_case("http") => 80,
            scheme if scheme.eq_ignore_ascii_case("https") => 443,
            _ => return Err(invalid("it must start with http:// or https://")),
        };
        let authority = uri.authority().filter(|parts| !parts.host().is_empty());
        let authority = authority.ok_or_else(|| invalid("it has no host"))?;
        if authority.has_userinfo() {
            return Err(invalid("credentials belong in an Authorization header"));
        }
        let port = authority.port_to_u16();
        let port = port.map_err(|_| invalid("its port is over 65535"))?;
        let port = port.unwrap_or(implied);
        Ok(Self { uri, port })
    }
}

impl FromStr for Url {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if !text.contains("://") {
            return Err(invalid("it must start with http:// or https://"));
        }
        Self::check(Uri::parse(text.trim()).map_err(invalid)?.to_owned())
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.uri.scheme();
        write!(f, "{scheme}://{}{}", self.authority(), self.path())
    }
}

fn invalid(cause: impl fmt::Display) -> Error {
    ErrorKind::Invalid(format!("invalid URL: {cause}")).into()
}
