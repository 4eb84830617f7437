use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{Extensions, StatusCode};
use http_body::Body;
use mcp_sansio::server::{Limits, Request, Response, Transmit};
use mcp_sansio_service::api::Server;

use crate::body::ResponseBody;
use crate::life::{Life, Stage};
use crate::request;

/// A [`Server`] as a tower service. Clones are cheap, and serve the same clients.
///
/// It takes every request that reaches it as meant for the MCP endpoint, so it can be mounted at
/// any path. For the other way, see [`route_by_path`](Self::route_by_path).
#[derive(Clone, Debug)]
pub struct McpService {
    life: Arc<Life>,
    routes_by_path: bool,
    find_peer: fn(&Extensions) -> Option<SocketAddr>,
}

impl McpService {
    /// Starts a task on the current tokio runtime that keeps `server`'s time. The task ends when
    /// the server has shut down, or when the last clone, response and handler are gone.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has time enabled.
    pub fn new(server: &Server) -> Self {
        Self {
            life: Life::start(server),
            routes_by_path: false,
            find_peer: |extensions| extensions.get().copied(),
        }
    }

    /// Answers as the other adapters do: MCP at [`Config::path`](crate::Config::path), the
    /// server's other paths such as its health check, and 404 for the rest.
    #[must_use]
    pub fn route_by_path(mut self) -> Self {
        self.routes_by_path = true;
        self
    }

    /// Says where the host keeps the client's address, for [`Call::peer`](crate::Call::peer). By
    /// default it is the request's [`SocketAddr`] extension.
    #[must_use]
    pub fn peer_from(mut self, find: fn(&Extensions) -> Option<SocketAddr>) -> Self {
        self.find_peer = find;
        self
    }

    /// The server's limits, for a host that wants to apply those on connections.
    pub fn limits(&self) -> &Limits {
        self.life.worker().gate().limits()
    }

    /// Completes when the server starts to [shut down](Server::shut_down), which is the time for
    /// the host to stop accepting.
    ///
    /// A host that starts a shutdown of its own must shut the server down too, or it waits for
    /// streams of changes that never end.
    pub fn closing(&self) -> impl Future<Output = ()> + Send + use<> {
        self.life.reached(Stage::Closing)
    }

    /// Completes when the shutdown is over: calls have finished or run out of time.
    pub fn closed(&self) -> impl Future<Output = ()> + Send + use<> {
        self.life.reached(Stage::Closed)
    }

    async fn respond(
        self,
        request: http::Request<impl Body + Send + 'static>,
    ) -> http::Response<ResponseBody> {
        let mut exchange = match self.receive(request).await {
            Ok(request) => self.life.worker().handle_request(request),
            Err(response) => return whole(response, self.life),
        };
        match poll_fn(|cx| exchange.poll_transmit(cx)).await {
            Some(Transmit::SendResponse(response)) => whole(response, self.life),
            Some(Transmit::OpenStream(response)) => {
                head(&response).map(|()| ResponseBody::stream(exchange, self.life))
            }
            _ => unreachable!("an exchange starts with a head"),
        }
    }

    async fn receive(
        &self,
        request: http::Request<impl Body + Send + 'static>,
    ) -> Result<Request, Response> {
        let (parts, body) = request.into_parts();
        let worker = self.life.worker();
        let path = match self.routes_by_path {
            true => parts.uri.path(),
            false => worker.gate().path(),
        };
        let peer = (self.find_peer)(&parts.extensions);
        let (head, sends_unasked) = (request::head(&parts, path), request::sends_unasked(&parts));
        let (mut body, timeout) = (Box::pin(body), self.limits().body_timeout);
        let outcome = match worker.admit(head, peer).await {
            Ok(mut incoming) => {
                incoming.attach(parts.extensions);
                request::read_body(incoming, &mut body, timeout).await
            }
            Err(response) => Err(response),
        };
        let has_stalled = |response: &Response| response.status() == StatusCode::REQUEST_TIMEOUT;
        if sends_unasked
            && !body.is_end_stream()
            && outcome
                .as_ref()
                .is_err_and(|response| !has_stalled(response))
        {
            tokio::spawn(tokio::time::timeout(timeout, request::discard(body)));
        }
        outcome
    }
}

impl<B> tower_service::Service<http::Request<B>> for McpService
where
    B: Body + Send + 'static,
{
    type Response = http::Response<ResponseBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    /// Always ready: overload is answered with 503, so that clients need not wait to learn of it.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        let service = self.clone();
        Box::pin(async move { Ok(service.respond(request).await) })
    }
}

fn whole(response: Response, life: Arc<Life>) -> http::Response<ResponseBody> {
    head(&response).map(|()| ResponseBody::whole(response.into_body().into(), life))
}

fn head(response: &Response) -> http::Response<()> {
    let builder = http::Response::builder().status(response.status());
    let builder = response.headers().fold(builder, |builder, (name, value)| {
        builder.header(name, value)
    });
    builder.body(()).unwrap_or_else(|_| {
        let mut failure = http::Response::new(());
        *failure.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
        failure
    })
}
