use super::Headers;
use crate::span::Span;

/// A request's method, as far as MCP tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// `GET`
    Get,
    /// `POST`
    Post,
    /// `DELETE`
    Delete,
    /// `HEAD`
    Head,
    /// `OPTIONS`
    Options,
    /// Any other method.
    Other,
}

impl From<&str> for Method {
    fn from(name: &str) -> Self {
        match name {
            "POST" => Self::Post,
            "GET" => Self::Get,
            "DELETE" => Self::Delete,
            "HEAD" => Self::Head,
            "OPTIONS" => Self::Options,
            _ => Self::Other,
        }
    }
}

/// All of a request that comes before its body.
#[derive(Clone, Debug)]
pub struct RequestHead {
    method: Method,
    /// Kept among the bytes of `headers`, which saves an allocation.
    target: Span,
    headers: Headers,
}

impl RequestHead {
    /// A head without fields. `target` is a path, or an absolute URI whose authority then stands
    /// in for `Host`.
    pub fn new(method: Method, target: &str) -> Self {
        let mut headers = Headers::new();
        Self {
            method,
            target: headers.store(target.as_bytes()),
            headers,
        }
    }

    /// Adds a field, as [`Headers::append`] does.
    pub fn append_header(&mut self, name: &str, value: &[u8]) {
        self.headers.append(name, value);
    }

    /// The method.
    pub fn method(&self) -> Method {
        self.method
    }

    /// The target as it was sent, with any query.
    pub fn target(&self) -> &str {
        str::from_utf8(self.raw_target()).unwrap_or_default()
    }

    /// The value of the first field called `name`.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.get(name)
    }

    /// All fields.
    pub fn headers(&self) -> &Headers {
        &self.headers
    }

    /// `target` must lie among the bytes of `headers`.
    pub(crate) fn from_parts(method: Method, target: Span, headers: Headers) -> Self {
        Self {
            method,
            target,
            headers,
        }
    }

    pub(crate) fn raw_target(&self) -> &[u8] {
        self.headers.value(self.target)
    }

    pub(crate) fn headers_mut(&mut self) -> &mut Headers {
        &mut self.headers
    }
}

/// All of a received response that comes before its body.
#[derive(Clone, Debug)]
pub struct ResponseHead {
    /// The status code.
    pub status: u16,
    /// The fields.
    pub headers: Headers,
}
