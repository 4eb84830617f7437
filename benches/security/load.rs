//! The load: in each round, every connection sends one call, and then all answers are read.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::Guard;
use crate::answer::Answer;
use crate::step::{Era, FIRST_ID, Step};

pub(crate) const CONNECTIONS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(20);
const TEXT: &str = "The same few words, there and back again.";

pub(crate) struct Load<'a> {
    address: SocketAddr,
    guard: &'a Guard<'a>,
    call: Step,
    streams: Vec<Box<dyn Stream>>,
    sent: usize,
}

trait Stream: Read + Write {}
impl<S: Read + Write> Stream for S {}

impl<'a> Load<'a> {
    pub(crate) fn new(address: SocketAddr, guard: &'a Guard<'a>) -> Result<Self> {
        let mut load = Self {
            address,
            guard,
            call: Step::call(Era::Stateless, "echo", json!({ "text": TEXT }), TEXT, 0),
            streams: Vec::new(),
            sent: 0,
        };
        load.connect()?;
        Ok(load)
    }

    /// Returns how many calls it made.
    pub(crate) fn round(&mut self) -> Result<usize> {
        if self.guard.reconnects {
            self.connect()?;
        }
        // All are made first, so that they reach the server as close together as they can.
        let requests = (0..CONNECTIONS).map(|_| self.next_request());
        let requests = requests.collect::<Result<Vec<_>>>()?;
        for (stream, (_, request)) in self.streams.iter_mut().zip(&requests) {
            stream.write_all(request)?;
        }
        let mut buffer = [0; 4096];
        for (stream, (id, _)) in self.streams.iter_mut().zip(&requests) {
            let (mut answer, mut start, mut end) = (Answer::default(), 0, 0);
            loop {
                let len = stream.read(&mut buffer[end..])?;
                ensure!(len > 0, "the answer was cut short");
                end += len;
                let mut unread = &buffer[start..end];
                if answer.read(&mut unread, &self.call.expect, *id)? {
                    break;
                }
                start = end - unread.len();
            }
        }
        Ok(CONNECTIONS)
    }

    fn next_request(&mut self) -> Result<(u64, Vec<u8>)> {
        self.sent += 1;
        let (id, mut request) = (FIRST_ID + self.sent as u64, Vec::new());
        self.call.write(&mut request, "", id)?;
        if let Some(turn) = self.sent.checked_rem(self.guard.tokens.len()) {
            let field = format!("authorization: Bearer {}\r\n", self.guard.tokens[turn]);
            let at = memchr::memchr(b'\n', &request).map_or(0, |end| end + 1);
            request.splice(at..at, field.into_bytes());
        }
        Ok((id, request))
    }

    fn connect(&mut self) -> Result<()> {
        self.streams.clear();
        for _ in 0..CONNECTIONS {
            let socket = TcpStream::connect(self.address)?;
            socket.set_nodelay(true)?;
            socket.set_read_timeout(Some(PATIENCE))?;
            // Otherwise sockets in TIME_WAIT would use up the ports.
            socket2::SockRef::from(&socket).set_linger(Some(Duration::ZERO))?;
            self.streams.push(match self.guard.tls {
                Some(certificates) => Box::new(certificates.wrap(socket)),
                None => Box::new(socket),
            });
        }
        Ok(())
    }
}
