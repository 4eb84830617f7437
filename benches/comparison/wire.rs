//! A non-blocking socket and its buffers, for the load and the floor.

use std::io::{self, ErrorKind, Read, Write};

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

pub(crate) struct Wire {
    stream: TcpStream,
    /// Initialised throughout. `start..end` has been read and not consumed.
    input: Vec<u8>,
    start: usize,
    end: usize,
    /// What the socket would not take. `sent` bytes of it have left since.
    backlog: Vec<u8>,
    sent: usize,
}

impl Wire {
    pub(crate) fn new(
        mut stream: TcpStream,
        registry: &Registry,
        token: usize,
    ) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        registry.register(&mut stream, Token(token), interest)?;
        Ok(Self {
            stream,
            input: vec![0; 2048],
            start: 0,
            end: 0,
            backlog: Vec::new(),
            sent: 0,
        })
    }

    /// Reads until a read comes up short, which saves the call that would block.
    pub(crate) fn fill(&mut self) -> io::Result<()> {
        if self.start > 0 {
            self.input.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        loop {
            if self.end == self.input.len() {
                self.input.resize(self.end * 2, 0);
            }
            match self.stream.read(&mut self.input[self.end..]) {
                Ok(0) => return Err(io::Error::other("the connection was closed")),
                Ok(read) => self.end += read,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(error),
            }
            if self.end < self.input.len() {
                return Ok(());
            }
        }
    }

    pub(crate) fn unread(&self) -> &[u8] {
        &self.input[self.start..self.end]
    }

    pub(crate) fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Writes what the socket takes now, and keeps the rest for `flush`.
    pub(crate) fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if self.backlog.is_empty() {
            bytes = &bytes[write_some(&self.stream, bytes)?..];
        }
        self.backlog.extend_from_slice(bytes);
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.sent += write_some(&self.stream, &self.backlog[self.sent..])?;
        if self.sent == self.backlog.len() {
            self.backlog.clear();
            self.sent = 0;
        }
        Ok(())
    }
}

fn write_some(mut stream: &TcpStream, bytes: &[u8]) -> io::Result<usize> {
    let mut written = 0;
    while written < bytes.len() {
        match stream.write(&bytes[written..]) {
            Ok(count) => written += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => return Err(error),
        }
    }
    Ok(written)
}
