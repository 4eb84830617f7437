//! Where the parts that the transport looks at lie in a message's text.

use alloc::format;

use super::Limits;
use super::response::Refusal;
use crate::json::{Scanner, SyntaxError};
use crate::jsonrpc::{Envelope, Error};
use crate::span::Span;

pub(super) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(super) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub(super) const CLIENT_INFO_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub(super) const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";

#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub(super) envelope: Envelope,
    pub(super) name: Span,
    pub(super) uri: Span,
    pub(super) arguments: Span,
    pub(super) request_state: Span,
    pub(super) meta: Span,
    pub(super) version: Span,
    pub(super) client_info: Span,
    pub(super) capabilities: Span,
    pub(super) log_level: Span,
    pub(super) progress_token: Span,
    repeats_a_key: bool,
}

impl Layout {
    /// Checks and maps a text that holds one message. On failure it gives the raw id, if any.
    pub(super) fn read<'a>(
        text: &'a str,
        limits: &Limits,
    ) -> Result<Self, (Refusal, Option<&'a str>)> {
        let mut scanner = Scanner::new(text, limits.max_json_depth);
        let mut layout = Self::default();
        let scanned = Envelope::scan(
            &mut scanner,
            Some(&mut |scanner| layout.scan_params(scanner)),
        );
        layout.envelope =
            check_scan(scanned, scanner, limits).map_err(|refusal| (refusal, None))?;
        let fail = |error: Error| (error.into(), layout.envelope.id(text));
        layout.envelope.check(text).map_err(fail)?;
        if layout.repeats_a_key {
            return Err(fail(Error::invalid_request(
                "params repeats one of the keys name, uri, arguments, requestState and _meta, or one in _meta",
            )));
        }
        Ok(layout)
    }

    fn scan_params(&mut self, scanner: &mut Scanner<'_>) -> Result<(), SyntaxError> {
        let picked = scanner.pick(
            &["name", "arguments", "_meta", "uri", "requestState"],
            Some(("_meta", &mut |scanner| self.scan_meta(scanner))),
        )?;
        [
            self.name,
            self.arguments,
            self.meta,
            self.uri,
            self.request_state,
        ] = picked.values;
        self.repeats_a_key |= picked.repeats_a_key;
        Ok(())
    }

    fn scan_meta(&mut self, scanner: &mut Scanner<'_>) -> Result<(), SyntaxError> {
        let picked = scanner.pick(
            &[
                VERSION_KEY,
                CLIENT_INFO_KEY,
                CAPABILITIES_KEY,
                "progressToken",
                LOG_LEVEL_KEY,
            ],
            None,
        )?;
        [
            self.version,
            self.client_info,
            self.capabilities,
            self.progress_token,
            self.log_level,
        ] = picked.values;
        self.repeats_a_key |= picked.repeats_a_key;
        Ok(())
    }
}

/// Checks that a scan has succeeded, was of the whole body, and found nothing too heavy to decode.
#[inline(always)]
pub(super) fn check_scan<T>(
    scanned: Result<T, SyntaxError>,
    mut scanner: Scanner<'_>,
    limits: &Limits,
) -> Result<T, Refusal> {
    let found = scanned.map_err(Error::from)?;
    scanner.end().map_err(Error::from)?;
    if scanner.weight() > limits.max_decoded_bytes as u64 {
        return Err(too_heavy(limits));
    }
    Ok(found)
}

#[cold]
fn too_heavy(limits: &Limits) -> Refusal {
    let cause = format!(
        "the body's objects and arrays would take more than {} bytes (max_decoded_bytes)",
        limits.max_decoded_bytes
    );
    Refusal::new(413, cause)
}
