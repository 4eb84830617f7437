//! Where a request is addressed and which web page sent it: the guards against DNS rebinding and
//! cross-site requests.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::http::RequestHead;
use crate::server::response::Refusal;
use crate::server::{Config, Response};

/// A target's authority, if it is in absolute form, and its path.
#[inline]
pub(super) fn split_target(target: &[u8]) -> (Option<&[u8]>, &[u8]) {
    let until = |text: &[u8], stop: u8| {
        text.iter()
            .position(|&byte| byte == stop)
            .unwrap_or(text.len())
    };
    let target = &target[..until(target, b'?')];
    match target[until(target, b'/')..].strip_prefix(b"//") {
        Some(rest) if !target.starts_with(b"/") => {
            let (authority, path) = rest.split_at(until(rest, b'/'));
            (Some(authority), path)
        }
        _ => (None, target),
    }
}

#[inline]
pub(super) fn is_same_path(path: &[u8], configured: &str) -> bool {
    fn bare(path: &[u8]) -> &[u8] {
        path.strip_suffix(b"/").unwrap_or(path)
    }
    bare(path) == bare(configured.as_bytes())
}

/// A rebinding attack needs a name that the attacker controls, so addresses are always accepted.
#[inline]
pub(super) fn check_host(config: &Config, authority: Option<&[u8]>) -> Result<(), Refusal> {
    let Some(authority) = authority else {
        return Ok(());
    };
    // The usual cases, without parsing.
    if let Some(rest) = authority
        .strip_prefix(b"127.0.0.1")
        .or_else(|| authority.strip_prefix(b"localhost"))
        && is_port(rest)
    {
        return Ok(());
    }
    let host = str::from_utf8(authority)
        .ok()
        .and_then(host_of)
        .ok_or_else(|| Refusal::new(400, "Host is malformed"))?;
    let allows = |pattern: &String| match pattern.strip_prefix('*') {
        Some(suffix) => ends_with_ignoring_case(host, suffix),
        None => host_of(pattern).is_some_and(|allowed| host.eq_ignore_ascii_case(allowed)),
    };
    if is_loopback_name(host) || address(host).is_some() || config.hosts.iter().any(allows) {
        return Ok(());
    }
    Err(Refusal::new(
        403,
        format!("the host {host:.255} is not allowed; add it with Config::allow_host"),
    ))
}

/// Gives the origin of an allowed page, or `None` if no page is involved.
#[inline]
pub(super) fn check_origin(
    config: &Config,
    origin: Option<&[u8]>,
) -> Result<Option<Box<str>>, Refusal> {
    let Some(origin) = origin else {
        return Ok(None);
    };
    let origin = String::from_utf8_lossy(origin);
    let bare = origin.strip_suffix('/').unwrap_or(&origin);
    let host = bare
        .strip_prefix("http://")
        .or_else(|| bare.strip_prefix("https://"))
        .and_then(host_of);
    let is_loopback = host.is_some_and(|host| {
        is_loopback_name(host) || address(host).is_some_and(|ip| ip.is_loopback())
    });
    let is_allowed = is_loopback
        || config
            .origins
            .iter()
            .any(|allowed| allowed.eq_ignore_ascii_case(bare));
    if is_allowed && origin.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(Some(origin.into()));
    }
    Err(Refusal::new(
        403,
        format!("the origin {origin:.255} is not allowed; add it with Config::allow_origin"),
    ))
}

/// The answer to OPTIONS. An allowed page may send any header: `Mcp-Param-*` has no fixed list.
pub(super) fn preflight(head: &RequestHead, is_from_a_page: bool) -> Response {
    if !is_from_a_page {
        return Response::empty(204);
    }
    let mut allowed = String::from(
        "Authorization, Content-Type, Last-Event-ID, Mcp-Method, Mcp-Name, Mcp-Protocol-Version, Mcp-Session-Id",
    );
    for name in head
        .headers()
        .get_all("access-control-request-headers")
        .flat_map(crate::http::list)
    {
        if name
            .iter()
            .all(|&byte| byte.is_ascii_graphic() && byte != b'*')
        {
            allowed.push_str(", ");
            allowed.extend(name.iter().copied().map(char::from));
        }
    }
    Response::empty(204)
        .with_header("access-control-allow-methods", "GET, POST, DELETE")
        .with_header("access-control-allow-headers", allowed)
        .with_header("access-control-max-age", "600")
}

/// The host of `host[:port]`, without the dot that may end a name.
fn host_of(authority: &str) -> Option<&str> {
    let end = match authority.starts_with('[') {
        true => authority.find(']')? + 1,
        false => authority.find(':').unwrap_or(authority.len()),
    };
    let (host, port) = authority.split_at(end);
    let is_name = !host.is_empty()
        && host
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte));
    (is_port(port.as_bytes()) && (is_name || address(host).is_some()))
        .then(|| host.strip_suffix('.').unwrap_or(host))
}

#[inline]
fn is_port(suffix: &[u8]) -> bool {
    match suffix {
        [b':', digits @ ..] => digits.iter().all(u8::is_ascii_digit),
        other => other.is_empty(),
    }
}

fn address(host: &str) -> Option<IpAddr> {
    match host.strip_prefix('[') {
        Some(rest) => rest
            .strip_suffix(']')?
            .parse::<Ipv6Addr>()
            .ok()
            .map(IpAddr::V6),
        None => host.parse::<Ipv4Addr>().ok().map(IpAddr::V4),
    }
}

fn is_loopback_name(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || ends_with_ignoring_case(host, ".localhost")
}

fn ends_with_ignoring_case(text: &str, suffix: &str) -> bool {
    let start = text.len().checked_sub(suffix.len());
    start.is_some_and(|start| text.as_bytes()[start..].eq_ignore_ascii_case(suffix.as_bytes()))
}
