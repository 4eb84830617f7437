//! From the `http` crate's request to the core's HTTP events.

use std::pin::pin;
use std::time::Duration;

use bytes::Buf;
use http::Extensions;
use http::request::Parts;
use http_body::Body;
use http_body_util::BodyExt;
use mcp_sansio::http::RequestHead;
use mcp_sansio::server::{Call, Incoming, Request, Response};

/// Lets a handler read what middleware has added to its request.
pub trait CallExt {
    /// The request's extension of type `T`. On other adapters there is none.
    fn extension<T: Send + Sync + 'static>(&self) -> Option<&T>;
}

impl CallExt for Call {
    fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.attachment::<Extensions>()?.get()
    }
}

/// The head of a request for `path`. HTTP/2's `:authority` goes in the target, in place of `Host`.
pub(crate) fn head(parts: &Parts, path: &str) -> RequestHead {
    let uri = &parts.uri;
    let [scheme, separator, authority] = uri.authority().map_or([""; 3], |authority| {
        [
            uri.scheme_str().unwrap_or("http"),
            "://",
            authority.as_str(),
        ]
    });
    let [mark, query] = uri.query().map_or([""; 2], |query| ["?", query]);
    let target = [scheme, separator, authority, path, mark, query].concat();

    let mut head = RequestHead::new(parts.method.as_str().into(), &target);
    for (name, value) in &parts.headers {
        head.append_header(name.as_str(), value.as_bytes());
    }
    head
}

pub(crate) async fn read_body(
    mut incoming: Incoming,
    body: impl Body,
    timeout: Duration,
) -> Result<Request, Response> {
    let mut body = pin!(body);
    while !body.is_end_stream() {
        let frame = match tokio::time::timeout(timeout, body.frame()).await {
            Ok(Some(Ok(frame))) => frame,
            Ok(Some(Err(_))) => return Err(incoming.break_off()),
            Ok(None) => break,
            Err(_) => return Err(incoming.time_out()),
        };
        if let Ok(mut data) = frame.into_data() {
            while data.has_remaining() {
                incoming.push(data.chunk())?;
                data.advance(data.chunk().len());
            }
        }
    }
    incoming.finish()
}

/// Whether the client goes on sending its body after a refusal, and cannot be told to stop.
pub(crate) fn sends_unasked(parts: &Parts) -> bool {
    parts.version < http::Version::HTTP_2 && !parts.headers.contains_key(http::header::EXPECT)
}

/// Reads a refused body to its end. Otherwise the host would close the connection, and the reset
/// could destroy the refusal before the client has read it.
pub(crate) async fn discard(mut body: impl Body + Unpin) {
    while let Some(Ok(_)) = body.frame().await {}
}
