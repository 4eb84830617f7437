use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZero;

/// Connections that may wait to be accepted. The system lowers this to its own limit.
const BACKLOG: i32 = 65_535;

/// The most that a connection's socket holds without having sent it.
///
/// Left alone, Linux takes 4 MiB and asks for more only when a third of that has gone. A client
/// that reads 20 KB a second would then look stalled for a whole `write_timeout`.
#[cfg(any(target_os = "linux", target_os = "android"))]
const MAX_UNSENT: u32 = 256 * 1024;

/// Where a server listens: an address such as `"127.0.0.1:8000"`, or a bound [`TcpListener`].
pub trait Listen {
    /// A listener in non-blocking mode.
    fn into_listener(self) -> io::Result<TcpListener>;
}

impl Listen for TcpListener {
    fn into_listener(self) -> io::Result<TcpListener> {
        self.set_nonblocking(true)?;
        // With a short queue, a burst of clients waits a second for its dropped SYNs.
        socket2::SockRef::from(&self).listen(BACKLOG)?;
        // Connections inherit this. They work without it, so a sandbox that lacks it is no error.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        let _ = socket2::SockRef::from(&self).set_tcp_notsent_lowat(MAX_UNSENT);
        Ok(self)
    }
}

macro_rules! addresses {
    ($($address:ty),*) => {$(
        impl Listen for $address {
            fn into_listener(self) -> io::Result<TcpListener> {
                let explain = |error: io::Error| io::Error::new(error.kind(), format!("cannot listen on {self:?}: {error}"));
                TcpListener::bind(&self).map_err(explain)?.into_listener()
            }
        }
    )*};
}

addresses!(
    &str,
    String,
    &String,
    SocketAddr,
    (&str, u16),
    (IpAddr, u16),
    (Ipv4Addr, u16)
);

/// How many threads the process can run at once.
pub fn all_cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
