//! Carries HTTP events between the client's state machine and a worker.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use futures_lite::{FutureExt, future};
use mcp_sansio::client::{Action, Config, Endpoint, ExchangeId, HttpRequest, ResponseEvent};
use mcp_sansio::http::{Headers, RequestHead, ResponseHead};
use mcp_sansio::server::{Principal, Response, Transmit};

use super::executor::Executor;
use crate::clock;
use crate::server::{Exchange, Server};

pub(super) struct Link {
    pub(super) client: Endpoint,
    pub(super) peer: Option<SocketAddr>,
    pub(super) principal: Option<Principal>,
    exchanges: BTreeMap<ExchangeId, Stage>,
    executor: Executor,
}

enum Stage {
    Admitting(future::BoxedLocal<Result<Exchange, Response>>),
    Answering(Exchange),
}

impl Link {
    pub(super) fn new(server: &Server, configure: impl FnOnce(&mut Config)) -> Self {
        let executor = Executor::new(server);
        let url = format!("http://localhost{}", executor.worker.gate().path());
        let mut config = Config::new(url.parse().expect("the server's path fits in a URL"));
        configure(&mut config);
        Self {
            client: Endpoint::new(config).expect("the headers can be sent"),
            peer: None,
            principal: None,
            exchanges: BTreeMap::new(),
            executor,
        }
    }

    /// Runs both sides until the client has something to say, or both have to wait.
    pub(super) fn next_action(&mut self) -> Option<Action> {
        let mut is_busy = true;
        loop {
            let action = self.client.poll_action();
            if action.is_some() || !is_busy {
                return action;
            }
            self.client.handle_timeout(clock::now());
            self.executor.turn();
            is_busy = self.send() | self.receive() | self.executor.is_woken();
        }
    }

    /// Blocks until either side may have something to do.
    pub(super) fn park(&self) {
        let due = self.client.poll_timeout().unwrap_or(clock::never());
        self.executor.park(clock::to_std(due, clock::now()));
    }

    /// Says whether there was anything to send or to break off.
    fn send(&mut self) -> bool {
        let mut is_busy = false;
        while let Some(id) = self.client.poll_abort() {
            is_busy |= self.exchanges.remove(&id).is_some();
        }
        while let Some((id, request)) = self.client.poll_transmit(clock::now()) {
            let request = request.clone();
            self.exchanges.insert(id, self.admit(request));
            is_busy = true;
        }
        is_busy
    }

    fn admit(&self, request: HttpRequest) -> Stage {
        let (worker, peer, principal) = (
            self.executor.worker.clone(),
            self.peer,
            self.principal.clone(),
        );
        let mut head = RequestHead::new(request.method, request.url.as_str());
        for (name, value) in request.headers.iter() {
            head.append_header(name, value);
        }
        Stage::Admitting(Box::pin(async move {
            let mut incoming = worker.admit(head, peer).await?;
            if let Some(principal) = principal {
                incoming.set_principal(principal);
            }
            incoming.push(&request.body)?;
            Ok(worker.handle_request(incoming.finish()?))
        }))
    }

    /// Says whether any part of a response came.
    fn receive(&mut self) -> bool {
        let (cx, mut is_busy) = (&mut Context::from_waker(&self.executor.waker), false);
        self.exchanges.retain(|&id, stage| {
            let Poll::Ready(transmit) = stage.poll(cx) else {
                return true;
            };
            is_busy = true;
            let mut tell = |event| self.client.handle_response(clock::now(), id, event);
            match &transmit {
                Some(Transmit::OpenStream(response)) => tell(head_of(response)),
                Some(Transmit::EmitSseFrame(frames)) => tell(ResponseEvent::Data(frames)),
                Some(Transmit::SendResponse(response)) => {
                    tell(head_of(response));
                    tell(ResponseEvent::Data(response.body()));
                    tell(ResponseEvent::End);
                    return false;
                }
                Some(Transmit::CloseStream) | None => {
                    tell(ResponseEvent::End);
                    return false;
                }
            }
            true
        });
        is_busy
    }
}

impl Stage {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<Transmit>> {
        match self {
            Self::Answering(exchange) => exchange.poll_transmit(cx),
            Self::Admitting(admission) => match std::task::ready!(admission.poll(cx)) {
                Ok(exchange) => {
                    *self = Self::Answering(exchange);
                    self.poll(cx)
                }
                Err(refusal) => Poll::Ready(Some(Transmit::SendResponse(refusal))),
            },
        }
    }
}

fn head_of(response: &Response) -> ResponseEvent<'static> {
    let mut headers = Headers::new();
    for (name, value) in response.headers() {
        headers.append(name, value.as_bytes());
    }
    ResponseEvent::Head(ResponseHead {
        status: response.status(),
        headers,
    })
}
