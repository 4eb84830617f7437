//! The checks of the stateless era: `_meta`, the mirrored headers and `requestState`.

use alloc::boxed::Box;
use alloc::format;
use core::sync::atomic::Ordering::Relaxed;

use super::Reopened;
use super::fields::McpFields;
use crate::json;
use crate::jsonrpc::Error;
use crate::model::{LogLevel, Revision, decode_header_value};
use crate::server::layout::{CAPABILITIES_KEY, LOG_LEVEL_KEY, VERSION_KEY};
use crate::server::message::Message;
use crate::server::seal::{self, Binding};

/// Whether a message is meant for the stateless era, or for some revision after it.
#[inline]
pub(super) fn applies(message: &Message, fields: &McpFields) -> bool {
    let in_body = message.part(message.layout.version);
    if message.method() == "initialize" {
        return in_body.is_some() && message.param("protocolVersion").is_none();
    }
    let in_header = fields
        .version
        .and_then(|span| revision(message.source.head().headers().value(span)));
    let header_is_stateless = in_header.is_some_and(Revision::is_stateless);
    match in_body {
        Some(_) if header_is_stateless => true,
        Some(version) => json::string(version)
            .and_then(|version| Revision::parse(&version))
            .is_none_or(Revision::is_stateless),
        // Some clients keep sending their newest version after they negotiated an older one.
        None => header_is_stateless && fields.session.is_none(),
    }
}

#[inline]
pub(super) fn check(message: &Message, fields: &McpFields) -> Result<Option<Box<Reopened>>, Error> {
    if message.is_response() {
        return Err(Error::invalid_request(
            "this revision takes no responses; answer with inputResponses",
        ));
    }
    if let Some(name) = fields.contradicted {
        return Err(mismatch(name, "appears twice with different values"));
    }
    // The revision defines neither `_meta` nor headers for a notification.
    if !message.is_request() {
        return Ok(None);
    }
    check_meta(message, fields)?;
    let header = |span| message.source.head().headers().value(span);
    check_mirror(
        "Mcp-Method",
        fields.method.map(header),
        Some(message.method()),
    )?;
    if !message.has_subject() {
        return Ok(None);
    }
    check_mirror("Mcp-Name", fields.name.map(header), message.name())?;

    let gate = message.source.gate();
    if message.layout.request_state.is_empty() || gate.0.shares_keys.load(Relaxed) {
        return Ok(None);
    }
    reopen(message, &gate.config().sealing_keys)
}

/// Opens a request's `requestState`, if it has one.
pub(in crate::server) fn reopen(
    message: &Message,
    keys: &[[u8; 32]],
) -> Result<Option<Box<Reopened>>, Error> {
    let Some(sealed) = message.part(message.layout.request_state) else {
        return Ok(None);
    };
    let sealed = json::string(sealed)
        .ok_or_else(|| Error::invalid_params("requestState must be a string"))?;
    let (state, expiry) = seal::open(keys, Binding::of(message), &sealed)?;
    Ok(Some(Box::new(Reopened { state, expiry })))
}

#[inline]
pub(super) fn revision(name: &[u8]) -> Option<Revision> {
    Revision::ALL
        .iter()
        .copied()
        .find(|revision| revision.as_str().as_bytes() == name)
}

pub(super) fn unsupported(requested: &str) -> Error {
    let requested = format!("{requested:.100}");
    Error::new(
        Error::UNSUPPORTED_VERSION,
        format!("protocol version {requested} is not supported"),
    )
    .with_data(serde_json::json!({ "supported": Revision::ALL, "requested": requested }))
}

#[inline]
fn check_meta(message: &Message, fields: &McpFields) -> Result<(), Error> {
    let version = message.part(message.layout.version);
    let header = fields
        .version
        .map(|span| message.source.head().headers().value(span));
    let latest = Revision::LATEST.as_str();
    let is_latest = version.is_some_and(|version| json::is_string(version, latest));
    if !is_latest || header != Some(latest.as_bytes()) {
        check_version(version, header)?;
    }
    if !message
        .part(message.layout.capabilities)
        .is_some_and(|capabilities| capabilities.starts_with('{'))
    {
        return Err(lacks(CAPABILITIES_KEY, "an object"));
    }
    if message
        .part(message.layout.log_level)
        .is_some_and(|level| serde_json::from_str::<LogLevel>(level).is_err())
    {
        return Err(lacks(LOG_LEVEL_KEY, "one of the log levels, or not at all"));
    }
    Ok(())
}

fn check_version(in_body: Option<&str>, header: Option<&[u8]>) -> Result<(), Error> {
    let version = in_body
        .and_then(json::string)
        .ok_or_else(|| lacks(VERSION_KEY, "a string"))?;
    check_mirror("MCP-Protocol-Version", header, Some(&version))?;
    match Revision::parse(&version).is_some_and(Revision::is_stateless) {
        true => Ok(()),
        false => Err(unsupported(&version)),
    }
}

#[inline(always)]
fn check_mirror(name: &str, header: Option<&[u8]>, body: Option<&str>) -> Result<(), Error> {
    let is_plain = |body: &str| body.is_ascii() && !body.starts_with("=?");
    match header == body.map(str::as_bytes) && body.is_none_or(is_plain) {
        true => Ok(()),
        false => check_encoded_mirror(name, header, body),
    }
}

fn check_encoded_mirror(
    name: &str,
    header: Option<&[u8]>,
    body: Option<&str>,
) -> Result<(), Error> {
    let header = header.ok_or_else(|| mismatch(name, "is missing"))?;
    // Only the name may be encoded.
    match decode_header_value(header) {
        None => Err(mismatch(name, "has invalid characters or invalid base64")),
        Some(decoded) if name == "Mcp-Name" && Some(&*decoded) == body => Ok(()),
        Some(_) => Err(mismatch(name, "does not match the body")),
    }
}

fn lacks(key: &str, kind: &str) -> Error {
    Error::invalid_params(format!("params._meta must have {key} as {kind}"))
}

fn mismatch(name: &str, fault: &str) -> Error {
    Error::new(Error::HEADER_MISMATCH, format!("the {name} header {fault}"))
}
