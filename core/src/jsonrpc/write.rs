//! Writes envelopes around members that the caller writes in place. Ids are raw JSON.

use alloc::vec::Vec;

use super::Error;
use crate::json;

/// Appends a request, or without an id a notification. `params` writes one object.
#[inline]
pub(crate) fn request<T>(
    out: &mut Vec<u8>,
    id: Option<&str>,
    method: &str,
    params: impl FnOnce(&mut Vec<u8>) -> T,
) -> T {
    open(out, id);
    out.extend_from_slice(br#""method":"#);
    json::write_str(out, method);
    out.extend_from_slice(br#","params":"#);
    let written = params(out);
    out.push(b'}');
    written
}

/// Appends a successful response. `result` writes one value.
#[inline]
pub(crate) fn result<T>(out: &mut Vec<u8>, id: &str, result: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    open(out, Some(id));
    out.extend_from_slice(br#""result":"#);
    let written = result(out);
    out.push(b'}');
    written
}

/// Appends an error response. MCP leaves out an id that could not be read, rather than send null.
pub(crate) fn error(out: &mut Vec<u8>, id: Option<&str>, error: &Error) {
    open(out, id);
    out.extend_from_slice(br#""error":"#);
    json::write(out, error).expect("an error holds only JSON");
    out.push(b'}');
}

#[inline]
fn open(out: &mut Vec<u8>, id: Option<&str>) {
    out.extend_from_slice(br#"{"jsonrpc":"2.0","#);
    if let Some(id) = id {
        out.extend_from_slice(br#""id":"#);
        out.extend_from_slice(id.as_bytes());
        out.push(b',');
    }
}
