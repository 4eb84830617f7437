use alloc::format;

use super::Error;
use crate::json::{self, Nested, Scanner, SyntaxError};
use crate::span::Span;

/// Where the members of one message lie in its text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Envelope {
    version: Span,
    id: Span,
    pub(crate) method: Span,
    params: Span,
    pub(crate) result: Span,
    error: Span,
    repeats_a_key: bool,
}

impl Envelope {
    /// Passes over one message. Where `params` is an object, any `scan_params` passes over it, which
    /// lets a caller find what it needs there without a second pass.
    pub(crate) fn scan<'a>(
        scanner: &mut Scanner<'a>,
        scan_params: Option<Nested<'_, 'a>>,
    ) -> Result<Self, SyntaxError> {
        if scanner.peek() != Some(b'{') {
            return scanner.value().map(|_| Self::default());
        }
        let picked = scanner.pick(
            &["jsonrpc", "id", "method", "params", "result", "error"],
            scan_params.map(|scan| ("params", scan)),
        )?;
        let [version, id, method, params, result, error] = picked.values;
        Ok(Self {
            version,
            id,
            method,
            params,
            result,
            error,
            repeats_a_key: picked.repeats_a_key,
        })
    }

    /// Checks that the members make a request, a notification or a response.
    pub(crate) fn check(&self, text: &str) -> Result<(), Error> {
        let refuse = |fault: &str| {
            Err(Error::invalid_request(format!(
                "invalid JSON-RPC message: {fault}"
            )))
        };
        // A proxy may have read the other copy, and decided something by it.
        if self.repeats_a_key {
            return refuse(
                "it repeats one of the keys jsonrpc, id, method, params, result and error",
            );
        }
        if !self
            .version
            .get(text)
            .is_some_and(|version| json::is_string(version, "2.0"))
        {
            return refuse(r#"it must be an object with "jsonrpc": "2.0""#);
        }
        let Some(method) = self.method.get(text) else {
            return match (self.result.get(text), self.error(text)) {
                (None, None) => refuse("it has no method, result or error"),
                (Some(result), Some(_)) if result != "null" => {
                    refuse("it has both a result and an error")
                }
                (Some(_), None) if self.id(text).is_none() => {
                    refuse("a result needs a string or a number as its id")
                }
                _ => Ok(()),
            };
        };
        if !method.starts_with('"') {
            return refuse("method must be a string");
        }
        if !self.id.is_empty() && self.id(text).is_none() {
            return refuse("id must be a string or a number");
        }
        if self
            .params(text)
            .is_some_and(|params| !params.starts_with('{'))
        {
            return refuse("params must be an object");
        }
        Ok(())
    }

    /// The raw id, if there is a usable one.
    #[inline]
    pub(crate) fn id<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.id
            .get(text)
            .filter(|id| matches!(id.as_bytes(), [b'"' | b'-' | b'0'..=b'9', ..]))
    }

    // Serializers of some languages write null for a member that is not set.
    #[inline]
    pub(crate) fn params<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.params.get(text).filter(|params| *params != "null")
    }

    pub(crate) fn error<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.error.get(text).filter(|error| *error != "null")
    }

    /// What a response says.
    pub(crate) fn outcome<'a>(&self, text: &'a str) -> Result<&'a str, Error> {
        match self.error(text) {
            None => Ok(&text[self.result.range()]),
            Some(error) => Err(serde_json::from_str(error).unwrap_or_else(|cause| {
                Error::internal(format!("the peer sent a malformed error: {cause}"))
            })),
        }
    }
}
