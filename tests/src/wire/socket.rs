use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use super::{Event, PATIENCE, Request, Response};

/// One connection. As a reader, it gives the body of the response whose head was read last.
#[derive(Debug)]
pub struct Socket<S = TcpStream> {
    stream: BufReader<S>,
    body: Body,
}

/// What is left of a body.
#[derive(Clone, Copy, Debug)]
enum Body {
    Exact(usize),
    ChunkSize,
    Chunk(usize),
    UntilClose,
}

impl Socket {
    /// Connects over TCP.
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).expect("the server accepts");
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self::new(stream)
    }
}

impl<S: Read + Write> Socket<S> {
    /// Speaks over any stream, such as a TLS one.
    pub fn new(stream: S) -> Self {
        Self {
            stream: BufReader::new(stream),
            body: Body::Exact(0),
        }
    }

    /// The stream underneath.
    pub fn stream(&self) -> &S {
        self.stream.get_ref()
    }

    /// Sends bytes.
    #[track_caller]
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let stream = self.stream.get_mut();
        stream.write_all(bytes.as_ref()).expect("the server reads");
        stream.flush().expect("the server reads");
        self
    }

    /// Sends a request.
    #[track_caller]
    pub fn send(&mut self, request: &Request) -> &mut Self {
        self.write(request.bytes())
    }

    /// Reads the next head, which may be an interim one.
    #[track_caller]
    pub fn head(&mut self) -> Response {
        let line = self.line().expect("a response comes");
        let status = line
            .strip_prefix("HTTP/1.1 ")
            .or(line.strip_prefix("HTTP/1.0 "))
            .and_then(|rest| rest.get(..3)?.parse().ok());
        let Some(status) = status else {
            panic!("not a status line: {line:?}");
        };
        let mut response = Response {
            status,
            headers: Vec::new(),
            body: String::new(),
        };
        while let Some((name, value)) = self.line().expect("the head goes on").split_once(':') {
            let field = (name.to_ascii_lowercase(), value.trim().into());
            response.headers.push(field);
        }
        let is_chunked = response.header("transfer-encoding") == Some("chunked");
        self.body = match response.header("content-length") {
            _ if matches!(status, 100..200 | 204) => Body::Exact(0),
            Some(_) if is_chunked => panic!("two lengths: {response:?}"),
            Some(length) => Body::Exact(length.parse().unwrap()),
            None if is_chunked => Body::ChunkSize,
            None => Body::UntilClose,
        };
        response
    }

    /// Reads the next response to its end.
    #[track_caller]
    pub fn response(&mut self) -> Response {
        let mut response = self.head();
        self.read_to_string(&mut response.body)
            .expect("the body ends properly");
        response
    }

    /// Reads the next event or comment of a stream, or `None` at its proper end.
    pub fn event(&mut self) -> Option<Event> {
        Event::read(self)
    }

    /// Reads the next JSON-RPC message of a stream, or `None` at its proper end.
    pub fn message(&mut self) -> Option<Value> {
        std::iter::from_fn(|| self.event()).find_map(|event| event.message())
    }

    /// Waits for the server to close or reset the connection, and gives the raw bytes until then.
    #[track_caller]
    pub fn until_closed(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        if let Err(error) = self.stream.read_to_end(&mut rest) {
            assert_eq!(error.kind(), io::ErrorKind::ConnectionReset, "{error}");
        }
        rest
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.stream.read_line(&mut line)?;
        match line.strip_suffix("\r\n") {
            Some(line) => Ok(line.into()),
            None => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

impl<S: Read + Write> BufRead for Socket<S> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        loop {
            self.body = match self.body {
                Body::UntilClose => return self.stream.fill_buf(),
                Body::Exact(0) => return Ok(&[]),
                Body::Chunk(0) => {
                    assert_eq!(self.line()?, "", "a chunk is longer than its size");
                    Body::ChunkSize
                }
                Body::ChunkSize => match usize::from_str_radix(&self.line()?, 16).unwrap() {
                    0 => {
                        assert_eq!(self.line()?, "", "there are trailers");
                        Body::Exact(0)
                    }
                    size => Body::Chunk(size),
                },
                Body::Exact(left) | Body::Chunk(left) => {
                    return match self.stream.fill_buf()? {
                        [] => Err(io::ErrorKind::UnexpectedEof.into()),
                        bytes => Ok(&bytes[..left.min(bytes.len())]),
                    };
                }
            };
        }
    }

    fn consume(&mut self, len: usize) {
        self.stream.consume(len);
        if let Body::Exact(left) | Body::Chunk(left) = &mut self.body {
            *left -= len;
        }
    }
}

impl<S: Read + Write> Read for Socket<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}
