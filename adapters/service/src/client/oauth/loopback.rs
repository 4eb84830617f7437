//! Takes the redirect that ends a sign-in, on this machine (RFC 8252).
//!
//! It looks at its sockets on a timer. That is quick enough for a person, needs nothing of the
//! runtime, and leaves no thread or open port behind when it is dropped.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use mcp_sansio::http1::HeadReader;
use oauth2::url::{Host, Url};
use oauth2::{AuthorizationCode, RedirectUrl};

use super::Result;
use super::sign_in::SignIn;
use crate::timers::Timers;

const INTERVAL: Duration = Duration::from_millis(25);
/// Browsers open connections that they never use. Past this many, the oldest is closed.
const MAX_VISITORS: usize = 32;
/// Every program that ever served from this machine may have left a cookie.
const MAX_HEAD_BYTES: usize = 64 << 10;

pub(super) struct Listener {
    socket: TcpListener,
    /// With the port that was bound.
    pub(super) uri: RedirectUrl,
}

struct Visitor {
    socket: TcpStream,
    input: Vec<u8>,
}

impl Listener {
    /// Where `uri` leaves the port open, that of `earlier` is tried first: many authorization
    /// servers hold a client to the port that it registered.
    pub(super) fn bind(uri: &RedirectUrl, earlier: Option<&RedirectUrl>) -> io::Result<Self> {
        let address: IpAddr = match uri.url().host() {
            Some(Host::Ipv4(address)) => address.into(),
            Some(Host::Ipv6(address)) => address.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        let bind = |uri: &RedirectUrl| TcpListener::bind((address, uri.url().port().unwrap_or(80)));
        let is_open = uri.url().port() == Some(0);
        let again = earlier.filter(|_| is_open).and_then(|uri| bind(uri).ok());
        let socket = again.map_or_else(|| bind(uri), Ok)?;
        socket.set_nonblocking(true)?;
        let mut uri = uri.clone();
        if is_open {
            let mut url = uri.url().clone();
            url.set_port(Some(socket.local_addr()?.port()))
                .expect("it has a port");
            uri = RedirectUrl::from_url(url);
        }
        Ok(Self { socket, uri })
    }

    /// Waits for the redirect of `sign_in`. Any other request is turned away, and ends nothing.
    pub(super) async fn wait(self, sign_in: &SignIn, timers: &Timers) -> Result<AuthorizationCode> {
        let mut visitors = VecDeque::new();
        loop {
            let arrivals = self.socket.incoming().map_while(io::Result::ok);
            for socket in arrivals.take(MAX_VISITORS) {
                if socket.set_nonblocking(true).is_ok() {
                    let input = Vec::new();
                    visitors.push_back(Visitor { socket, input });
                }
            }
            for mut visitor in std::mem::take(&mut visitors) {
                match visitor
                    .read_target()
                    .map(|it| it.map(|target| self.uri.url().join(&target)))
                {
                    Ok(None) => visitors.push_back(visitor),
                    Ok(Some(Ok(redirect))) if sign_in.is_answered_by(&redirect) => {
                        return visitor.conclude(sign_in, &redirect);
                    }
                    Ok(Some(_)) => {
                        visitor.answer("404 Not Found", "No sign-in is waiting for this.")
                    }
                    Err(_) => {}
                }
            }
            visitors.drain(..visitors.len().saturating_sub(MAX_VISITORS));
            timers.sleep(INTERVAL).await;
        }
    }
}

impl Visitor {
    /// `None` until the whole head has come.
    fn read_target(&mut self) -> io::Result<Option<String>> {
        let room = MAX_HEAD_BYTES - self.input.len();
        let end = (&self.socket)
            .take(room as u64)
            .read_to_end(&mut self.input);
        let head = HeadReader::new(MAX_HEAD_BYTES).read_request(&mut &self.input[..]);
        match (head.map_err(io::Error::other)?, end) {
            (Some((head, _)), _) => Ok(Some(head.target().into())),
            (None, Err(error)) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            (None, _) => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    fn conclude(self, sign_in: &SignIn, redirect: &Url) -> Result<AuthorizationCode> {
        let code = sign_in.code(redirect);
        match code {
            Ok(_) => self.answer(
                "200 OK",
                "You can close this page, and return to the program.",
            ),
            Err(_) => self.answer(
                "400 Bad Request",
                "The sign-in failed. The program says why.",
            ),
        }
        code
    }

    /// The page is a courtesy, so a failure to write it is none.
    fn answer(mut self, status: &str, text: &str) {
        let response = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\n\
             cache-control: no-store\r\nconnection: close\r\n\r\n{text}",
            text.len()
        );
        let _ = self.socket.write_all(response.as_bytes());
    }
}
