//! From a URL to an open socket.

#[cfg_attr(not(feature = "tls"), path = "dial/plain.rs")]
mod secure;

use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use mcp_sansio::client::{Error, Url};
use socket2::{SockRef, TcpKeepalive};

pub(super) use self::secure::Trust;
use self::secure::{Security, Socket};
use super::Runtime;
use crate::timers::Timers;

/// How long one address has before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
/// Long enough for a burst of connections to share one look-up.
const ADDRESS_LIFETIME: Duration = Duration::from_secs(1);

/// Has the system notice a peer that vanished, in about two minutes. Otherwise a stream with
/// nothing to say could not be told from a dead one.
pub fn set_keep_alive<'a>(socket: impl Into<SockRef<'a>>) -> io::Result<()> {
    let probes = TcpKeepalive::new().with_time(Duration::from_secs(30));
    socket
        .into()
        .set_tcp_keepalive(&probes.with_interval(Duration::from_secs(10)))
}

pub(super) struct Dialer<R> {
    pub(super) runtime: R,
    url: Url,
    security: Security,
    timers: Timers,
    /// Where the server was last reached, and proved its name if it had to.
    reached: parking_lot::Mutex<Option<IpAddr>>,
    resolved: async_lock::Mutex<Option<(Instant, Vec<SocketAddr>)>>,
}

impl<R: Runtime> Dialer<R> {
    pub(super) async fn new(
        runtime: R,
        url: Url,
        trust: &Trust,
        timers: Timers,
    ) -> Result<Self, Error> {
        Ok(Self {
            runtime,
            security: Security::new(&url, trust).await?,
            url,
            timers,
            reached: parking_lot::Mutex::new(None),
            resolved: async_lock::Mutex::new(None),
        })
    }

    /// The pool keeps the time-out, so it covers whatever is done here.
    pub(super) async fn dial(&self) -> Result<Socket<R::Socket>, String> {
        let socket = async {
            let (socket, address) = self.race(self.resolve().await?).await?;
            let socket = self.security.shake_hands(self.url.host(), socket).await?;
            *self.reached.lock() = Some(address.ip());
            io::Result::Ok(socket)
        };
        socket
            .await
            .map_err(|error| format!("{}: {error}", self.url.authority()))
    }

    pub(super) fn reached(&self) -> Option<IpAddr> {
        *self.reached.lock()
    }

    async fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        let (host, port) = (self.url.host(), self.url.port());
        if let Ok(address) = host.parse::<IpAddr>() {
            return Ok(vec![(address, port).into()]);
        }
        let mut resolved = self.resolved.lock().await;
        if let Some((_, addresses)) = resolved
            .as_ref()
            .filter(|(at, _)| at.elapsed() < ADDRESS_LIFETIME)
        {
            return Ok(addresses.clone());
        }
        let name = (host.to_owned(), port);
        let addresses: Vec<_> = blocking::unblock(move || name.to_socket_addrs())
            .await?
            .collect();
        *resolved = Some((Instant::now(), addresses.clone()));
        Ok(addresses)
    }

    /// The first connection to succeed, or else the error of the address that failed first.
    async fn race(&self, addresses: Vec<SocketAddr>) -> io::Result<(R::Socket, SocketAddr)> {
        let (mut waiting, mut attempts) = (addresses.into_iter(), Vec::new());
        let connect = |address| async move { Ok((self.runtime.connect(address).await?, address)) };
        let mut first_error = None;
        loop {
            attempts.extend(waiting.next().map(connect).map(Box::pin));
            if attempts.is_empty() {
                return Err(
                    first_error.unwrap_or_else(|| io::Error::other("the name has no address"))
                );
            }
            let mut head_start = (waiting.len() > 0).then(|| self.timers.sleep(HEAD_START));
            let ended = poll_fn(|cx| {
                for (index, attempt) in attempts.iter_mut().enumerate() {
                    if let Poll::Ready(outcome) = attempt.poll(cx) {
                        return Poll::Ready(Some((index, outcome)));
                    }
                }
                head_start
                    .as_mut()
                    .map_or(Poll::Pending, |sleep| sleep.poll(cx).map(|()| None))
            });
            match ended.await {
                Some((_, Ok(socket))) => return Ok(socket),
                Some((index, Err(error))) => {
                    drop(attempts.remove(index));
                    first_error.get_or_insert(error);
                }
                None => {}
            }
        }
    }
}
