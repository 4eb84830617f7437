use std::io::Write;

/// An HTTP/1.1 request, sent exactly as it is spelled.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    line: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Request {
    /// A request with no body, and `Host: localhost` as its only header.
    pub fn new(method: &str, target: &str) -> Self {
        Self {
            line: format!("{method} {target} HTTP/1.1"),
            headers: vec![("host".into(), "localhost".into())],
            body: Vec::new(),
        }
    }

    /// Replaces the request line.
    pub fn line(mut self, line: &str) -> Self {
        self.line = line.into();
        self
    }

    /// Sets a header, in place of any of that name.
    pub fn header(self, name: &str, value: impl ToString) -> Self {
        self.without(name).append(name, value)
    }

    /// Adds a header, beside any of that name.
    pub fn append(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Removes a header.
    pub fn without(mut self, name: &str) -> Self {
        self.headers
            .retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self
    }

    /// Sets the body and its `Content-Length`.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        let length = self.body.len();
        self.header("content-length", length)
    }

    /// The body.
    pub fn content(&self) -> &[u8] {
        &self.body
    }

    /// The head, with its blank line.
    pub fn head(&self) -> Vec<u8> {
        let mut head = format!("{}\r\n", self.line).into_bytes();
        for (name, value) in &self.headers {
            write!(head, "{name}: {value}\r\n").unwrap();
        }
        head.extend(b"\r\n");
        head
    }

    /// The head and the body.
    pub fn bytes(&self) -> Vec<u8> {
        [&self.head(), self.content()].concat()
    }
}
