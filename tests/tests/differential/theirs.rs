//! hyper's server and client, on a socket in memory.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use hyper::body::{Body, Incoming};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper::{HeaderMap, Request, Response};
use smol::future::zip;

use crate::Message;

/// The whole requests before the first fault or the connection's end.
pub(crate) fn requests(wire: &[u8]) -> Vec<Message> {
    let messages = RefCell::new(Vec::new());
    let service = hyper::service::service_fn(|request: Request<Incoming>| async {
        let (head, body) = request.into_parts();
        let message = read(head.uri.to_string(), &head.headers, body).await;
        messages.borrow_mut().push(message.ok_or("a bad body")?);
        Ok::<_, &str>(Response::new(String::new()))
    });
    let socket = Socket {
        wire,
        is_open: true,
    };
    let mut builder = hyper::server::conn::http1::Builder::new();
    let _fault = run(builder.half_close(true).serve_connection(socket, service));
    messages.into_inner()
}

pub(crate) fn response(wire: &[u8]) -> Option<Message> {
    let socket = Socket {
        wire,
        is_open: false,
    };
    let (mut sender, connection) = run(hyper::client::conn::http1::handshake(socket)).unwrap();
    let response = sender.send_request(Request::new(String::new()));
    let message = async move {
        let (head, body) = response.await.ok()?.into_parts();
        read(head.status.as_str().into(), &head.headers, body).await
    };
    run(zip(async { drop(connection.await) }, message)).1
}

async fn read(subject: String, headers: &HeaderMap, mut incoming: Incoming) -> Option<Message> {
    let mut body = Vec::new();
    while let Some(frame) = poll_fn(|cx| Pin::new(&mut incoming).poll_frame(cx)).await {
        body.extend(frame.ok()?.into_data().unwrap_or_default());
    }
    let notes = headers.get_all("x-note").iter();
    Some(Message {
        subject,
        notes: notes.map(|note| note.as_bytes().into()).collect(),
        body,
    })
}

/// Nothing here waits for anything outside, so polling again is all that it takes.
fn run<T>(future: impl Future<Output = T>) -> T {
    let (mut future, mut cx) = (pin!(future), Context::from_waker(Waker::noop()));
    for _ in 0..10_000 {
        if let Poll::Ready(output) = future.as_mut().poll(&mut cx) {
            return output;
        }
    }
    panic!("hyper is stuck");
}

struct Socket<'a> {
    wire: &'a [u8],
    /// A client's input arrives only once it has written its request.
    is_open: bool,
}

impl Read for Socket<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        mut buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.is_open {
            return Poll::Pending;
        }
        let len = self.wire.len().min(buffer.remaining());
        buffer.put_slice(self.wire.split_off(..len).unwrap());
        Poll::Ready(Ok(()))
    }
}

impl Write for Socket<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.is_open = true;
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
