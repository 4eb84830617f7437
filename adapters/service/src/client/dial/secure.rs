//! TLS around a client's sockets, where the URL asks for it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use async_lock::OnceCell;
use futures_io::{AsyncRead, AsyncWrite};
use mcp_sansio::client::{Error, ErrorKind, Url};

use crate::tls::{self, Connector};

/// The roots that a client trusts. By default they are the system's.
#[derive(Clone, Default)]
pub(in crate::client) struct Trust(Option<Connector>);

impl Trust {
    /// The system's roots are read when they are first needed, once for the process.
    pub(in crate::client) async fn connector(&self) -> Result<&Connector, tls::Error> {
        static PLATFORM: OnceCell<Connector> = OnceCell::new();
        let read = || blocking::unblock(Connector::with_platform_roots);
        match &self.0 {
            Some(own) => Ok(own),
            None => PLATFORM.get_or_try_init(read).await,
        }
    }
}

impl From<Connector> for Trust {
    fn from(connector: Connector) -> Self {
        Self(Some(connector))
    }
}

/// What is done to a new connection before it carries HTTP.
pub(super) struct Security(Option<Connector>);

impl Security {
    pub(super) async fn new(url: &Url, trust: &Trust) -> Result<Self, Error> {
        if !url.is_https() {
            return Ok(Self(None));
        }
        match trust.connector().await {
            Ok(connector) => Ok(Self(Some(connector.clone()))),
            Err(error) => Err(ErrorKind::Connect(error.to_string()).into()),
        }
    }

    pub(super) async fn shake_hands<S: Stream + 'static>(
        &self,
        host: &str,
        socket: S,
    ) -> io::Result<Socket<S>> {
        Ok(match &self.0 {
            Some(connector) => Socket::Tls(Box::new(connector.connect(host, socket).await?)),
            None => Socket::Plain(socket),
        })
    }
}

pub(in crate::client) trait Stream:
    AsyncRead + AsyncWrite + Send + Unpin
{
}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(in crate::client) enum Socket<S> {
    Plain(S),
    Tls(Box<dyn Stream>),
}

impl<S: Stream> Socket<S> {
    fn stream(&mut self) -> Pin<&mut dyn Stream> {
        Pin::new(match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => &mut **stream,
        })
    }
}

impl<S: Stream> AsyncRead for Socket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(match ready!(self.stream().poll_read(cx, buffer)) {
            // Many servers send no close_notify. JSON or an event that is cut short does not parse.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
            read => read,
        })
    }
}

impl<S: Stream> AsyncWrite for Socket<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_close(cx)
    }
}
