use alloc::borrow::Cow;
use alloc::vec::Vec;

use super::{Envelope, Error};
use crate::json::{self, Scanner};

/// One message, borrowing from its text. Params and results are raw, valid JSON.
#[derive(Clone, Debug, PartialEq)]
pub enum Message<'a> {
    /// Asks for a response.
    Request {
        /// What the response must carry.
        id: Id<'a>,
        /// The method's name.
        method: Cow<'a, str>,
        /// An object.
        params: Option<&'a str>,
    },
    /// Asks for nothing back.
    Notification {
        /// The method's name.
        method: Cow<'a, str>,
        /// An object.
        params: Option<&'a str>,
    },
    /// Answers a request.
    Response {
        /// Absent only in an error about a request whose id could not be read.
        id: Option<Id<'a>>,
        /// The result or the error.
        outcome: Result<&'a str, Error>,
    },
}

impl<'a> Message<'a> {
    /// Parses a text of less than 4 GiB that holds one message, nested at most 128 deep.
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let mut scanner = Self::scanner(text)?;
        let envelope = Envelope::scan(&mut scanner, None)?;
        scanner.end()?;
        Self::from_envelope(&envelope, text)
    }

    /// Like [`parse`](Self::parse), but also takes the array of messages that 2025-03-26 allows.
    pub fn parse_batch(text: &'a str) -> Result<Vec<Self>, Error> {
        let mut scanner = Self::scanner(text)?;
        if scanner.peek() != Some(b'[') {
            return Ok([Self::parse(text)?].into());
        }
        let mut messages = Ok(Vec::new());
        scanner.array(|scanner| {
            let envelope = Envelope::scan(scanner, None)?;
            if let Ok(parsed) = &mut messages {
                match Self::from_envelope(&envelope, text) {
                    Ok(message) => parsed.push(message),
                    Err(error) => messages = Err(error),
                }
            }
            Ok(())
        })?;
        scanner.end()?;
        messages
    }

    fn scanner(text: &'a str) -> Result<Scanner<'a>, Error> {
        match u32::try_from(text.len()) {
            Ok(_) => Ok(Scanner::new(text, 128)),
            Err(_) => Err(Error::invalid_request(
                "a message must be smaller than 4 GiB",
            )),
        }
    }

    fn from_envelope(envelope: &Envelope, text: &'a str) -> Result<Self, Error> {
        envelope.check(text)?;
        let id = envelope.id(text).map(Id);
        let Some(method) = envelope.method.get(text) else {
            return Ok(Self::Response {
                id,
                outcome: envelope.outcome(text),
            });
        };
        let method = json::string(method)
            .ok_or_else(|| Error::invalid_request("method is not valid Unicode"))?;
        let params = envelope.params(text);
        Ok(match id {
            Some(id) => Self::Request { id, method, params },
            None => Self::Notification { method, params },
        })
    }
}

/// A request's id, a string or a number, as it was spelled.
///
/// Ids are equal when they mean the same: `"\u0061"` equals `"a"` and `1.0` equals `1`, but `"1"`
/// does not equal `1`. Ids of more than 256 bytes are equal only when they are spelled the same.
#[derive(Clone, Copy, Debug)]
pub struct Id<'a>(pub(crate) &'a str);

impl<'a> Id<'a> {
    /// The id as JSON, with the quotes if it is a string.
    pub fn as_json(self) -> &'a str {
        self.0
    }

    /// The id's text, if it is a string.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        json::string(self.0)
    }

    /// The id's value, if it is a whole number.
    pub fn as_i64(self) -> Option<i64> {
        // Beyond 2^53 a float stands for several integers.
        let exact =
            |number: &f64| number.abs() < (1u64 << 53) as f64 && *number == (*number as i64) as f64;
        self.0.parse().ok().or_else(|| {
            json::float(self.0)
                .filter(exact)
                .map(|number| number as i64)
        })
    }
}

impl PartialEq for Id<'_> {
    fn eq(&self, other: &Self) -> bool {
        // A cancellation is compared with every running call, so decoding has to stay cheap.
        if self.0 == other.0 || self.0.len().max(other.0.len()) > 256 {
            return self.0 == other.0;
        }
        match self.as_i64() {
            Some(number) => Some(number) == other.as_i64(),
            None => self
                .as_str()
                .is_some_and(|text| Some(text) == other.as_str()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn malformed_envelopes_are_named() {
        for (text, code, cause) in [
            (
                r#"{"jsonrpc":"2.0","id":1,"method":"a""#,
                Error::PARSE_ERROR,
                "at byte 36",
            ),
            (
                r#"["2.0",1,"a"]"#,
                Error::INVALID_REQUEST,
                "must be an object",
            ),
            (
                r#"{"jsonrpc":"1.0","id":1,"method":"a"}"#,
                Error::INVALID_REQUEST,
                "2.0",
            ),
            (
                r#"{"jsonrpc":"2.0","id":null,"method":"a"}"#,
                Error::INVALID_REQUEST,
                "id must",
            ),
            (
                r#"{"jsonrpc":"2.0","id":1,"method":"a","m\u0065thod":"b"}"#,
                Error::INVALID_REQUEST,
                "repeats",
            ),
            (
                r#"{"jsonrpc":"2.0","id":1,"method":"a","params":[]}"#,
                Error::INVALID_REQUEST,
                "params must",
            ),
            (
                r#"{"jsonrpc":"2.0","id":1}"#,
                Error::INVALID_REQUEST,
                "no method",
            ),
            (
                r#"{"jsonrpc":"2.0","id":1,"result":{},"error":{}}"#,
                Error::INVALID_REQUEST,
                "both",
            ),
        ] {
            let error = Message::parse(text).unwrap_err();
            assert!(
                error.code == code && error.message.contains(cause),
                "{text}: {error}"
            );
        }
    }

    #[test]
    fn a_null_result_is_a_result() {
        let parsed = Message::parse_batch(r#"[{"jsonrpc":"2.0","id":"x","result":null}]"#).unwrap();
        assert_eq!(
            parsed,
            [Message::Response {
                id: Some(Id("\"x\"")),
                outcome: Ok("null")
            }]
        );
    }

    #[test]
    fn ids_compare_by_meaning() {
        assert_eq!(Id("1.0"), Id("1"));
        assert_eq!(Id(r#""\u0061""#), Id(r#""a""#));
        assert_ne!(Id(r#""1""#), Id("1"));
        let long = alloc::format!("1.{}", "0".repeat(300));
        assert!(Id(&long) == Id(&long) && Id(&long) != Id("1"));
        assert_ne!(Id("90071992547409930000"), Id("90071992547409930001"));
    }
}
