//! Serves a peer straight on hyper, with `TCP_NODELAY`, at the address in the first argument.

use std::error::Error;

use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::HttpService;
use hyper_util::rt::TokioIo;
use tokio::net::TcpSocket;

pub type Failure = Box<dyn Error + Send + Sync>;

/// Above the largest body that the comparison sends.
pub const MAX_BODY: usize = 16 << 20;

pub async fn serve<S>(service: S) -> Result<(), Failure>
where
    S: HttpService<Incoming> + Clone + Send + 'static,
    S::Future: Send,
    S::ResBody: Body<Data: Send, Error: Into<Failure>> + Send,
{
    let address = std::env::args().nth(1).ok_or("expected an address")?;
    let socket = TcpSocket::new_v4()?;
    socket.bind(address.parse()?)?;
    let listener = socket.listen(4096)?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
    }
}
