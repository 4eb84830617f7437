//! From an HTTP head and body to a checked [`Request`], without touching an endpoint's state.

mod access;
mod fields;
mod incoming;
mod repeat;
mod request;
mod source;
mod stateless;

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use core::net::SocketAddr;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub(super) use fields::Accept;
pub use incoming::Incoming;
pub(super) use incoming::over_budget;
pub(super) use repeat::LastHead;
pub use request::Request;
pub(super) use request::{Kind, Messages, Reopened};
pub(super) use source::Source;
#[cfg(feature = "replicas")]
pub(super) use stateless::reopen;

use self::fields::{Fields, Summary};
use self::source::Admitted;
use super::budget::Budget;

use super::response::Refusal;
use super::{Config, Limits, Response, auth, reply};
use crate::http::{Method, RequestHead};

const METHODS: &str = "GET, POST, DELETE, OPTIONS";

/// The front of an endpoint: its settings and overall budgets, shared by all its connections.
///
/// It is cheap to clone and needs no lock. [`Endpoint::gate`](super::Endpoint::gate) gives one.
#[derive(Clone, Debug)]
pub struct Gate(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    config: Config,
    server_info: String,
    result_start: String,
    budgets: Budgets,
    refusals: AtomicUsize,
    is_closing: AtomicBool,
    /// Whether the sealing keys are in a store, so that only an endpoint can open state.
    shares_keys: AtomicBool,
    requires_token: AtomicBool,
}

#[derive(Debug)]
pub(super) struct Budgets {
    pub(super) connections: Budget,
    pub(super) calls: Budget,
    pub(super) sessions: Budget,
    pub(super) client_bytes: Budget,
    pub(super) buffered: Budget,
    /// Output that sockets would not take. Each endpoint counts its streams' backlog itself.
    pub(super) stalled: Budget,
}

impl Gate {
    /// Judges a request by its head, so that no refusal waits for a body.
    ///
    /// `Err` is the whole answer: a refusal, a health report, metadata or a CORS preflight's. Where
    /// a token is required, `Ok` still needs a [verdict](Incoming::handle_verdict).
    pub fn admit(&self, head: RequestHead, peer: Option<SocketAddr>) -> Result<Incoming, Response> {
        let config = self.config();
        let (authority, path) = access::split_target(head.raw_target());
        let is_read = matches!(head.method(), Method::Get | Method::Head);
        if is_read
            && config
                .health_path
                .as_ref()
                .is_some_and(|health| access::is_same_path(path, health))
        {
            return Err(self.health());
        }

        let fields = Fields::read(head.headers()).map_err(|refusal| self.refuse(refusal, None))?;
        let origin = access::check_host(config, authority.or(fields.host))
            .and_then(|()| access::check_origin(config, fields.origin))
            .map_err(|refusal| self.refuse(refusal, None))?;
        let answer = |response: Response| Err(response.readable_by(origin.as_deref()));
        let is_about_the_server = path == b"*" && head.method() == Method::Options;
        if !access::is_same_path(path, &config.path) && !is_about_the_server {
            return answer(self.answer_elsewhere(&head, path, origin.is_some()));
        }
        if head.method() == Method::Options {
            return answer(
                access::preflight(&head, origin.is_some()).with_header("allow", METHODS),
            );
        }
        let needs_verdict = self.requires_token();
        if needs_verdict && let Err(challenge) = auth::bearer_token(&head) {
            return answer(challenge.into_response(self, None));
        }
        let (summary, fault) = match fields.check(head.method(), config) {
            Ok(summary) => (summary, None),
            // A client starts to authorize only on a 401, so that comes before any other fault.
            Err(refusal) if needs_verdict => (Summary::none(), Some(refusal.into())),
            Err(refusal) => return answer(self.refuse(refusal, None)),
        };
        let admitted = Admitted {
            gate: self.clone(),
            head,
            peer,
            summary,
            origin,
            needs_verdict,
        };
        Ok(Incoming::new(Arc::new(admitted), fault))
    }

    /// From now on, serves only requests whose bearer token the host [accepts](Incoming::handle_verdict).
    ///
    /// A [`Config`] with a protected resource or required scopes starts out so.
    pub fn require_token(&self) {
        self.0.requires_token.store(true, Relaxed);
    }

    /// The name that the server gives itself.
    pub fn name(&self) -> &str {
        &self.config().info.name
    }

    /// The path at which the endpoint answers.
    pub fn path(&self) -> &str {
        &self.config().path
    }

    /// The limits in force.
    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.config().limits
    }

    /// Whether the endpoint has been told to [shut down](super::Endpoint::shut_down).
    #[inline]
    pub fn is_closing(&self) -> bool {
        self.0.is_closing.load(Relaxed)
    }

    /// Whether another session would be within [`max_sessions`](Limits::max_sessions).
    pub fn has_room_for_a_session(&self) -> bool {
        self.budgets().sessions.used() < self.limits().max_sessions
    }

    pub(super) fn new(config: Config) -> Self {
        let limits = &config.limits;
        let server_info =
            serde_json::json!({ "name": config.info.name, "version": config.info.version });
        let server_info = format!("{server_info}");
        Self(Arc::new(Shared {
            budgets: Budgets {
                connections: Budget::new(limits.max_connections),
                calls: Budget::new(limits.max_calls),
                sessions: Budget::new(limits.max_sessions),
                client_bytes: Budget::new(limits.max_total_client_bytes),
                buffered: Budget::new(limits.max_buffered_bytes),
                stalled: Budget::new(limits.max_unsent_bytes),
            },
            result_start: reply::result_start(&server_info),
            server_info,
            requires_token: AtomicBool::new(
                config.resource.is_some() || !config.scopes.required.is_empty(),
            ),
            config,
            refusals: AtomicUsize::new(0),
            is_closing: AtomicBool::new(false),
            shares_keys: AtomicBool::new(false),
        }))
    }

    /// Counts a refusal, and words it as the response to the request with the raw id `id`.
    #[cold]
    pub(super) fn refuse(&self, Refusal { status, error }: Refusal, id: Option<&str>) -> Response {
        self.0.refusals.fetch_add(1, Relaxed);
        // A complaint about params may quote them.
        #[cfg(feature = "tracing")]
        tracing::debug!(
            status,
            code = error.code,
            cause = (error.code != crate::jsonrpc::Error::INVALID_PARAMS)
                .then_some(tracing::field::debug(&error.message)),
            "refused a request"
        );
        let response = Response::error(status, id, &error);
        match status {
            405 => response.with_header(
                "allow",
                if self.config().keeps_sessions {
                    METHODS
                } else {
                    "POST, OPTIONS"
                },
            ),
            503 => response.with_header("retry-after", "1"),
            _ => response,
        }
    }

    pub(super) fn share_keys(&self) {
        self.0.shares_keys.store(true, Relaxed);
    }

    #[inline]
    fn requires_token(&self) -> bool {
        self.0.requires_token.load(Relaxed)
    }

    pub(super) fn close(&self) {
        self.0.is_closing.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn config(&self) -> &Config {
        &self.0.config
    }

    #[inline]
    pub(super) fn budgets(&self) -> &Budgets {
        &self.0.budgets
    }

    pub(super) fn refusals(&self) -> u64 {
        self.0.refusals.load(Relaxed) as u64
    }

    /// The server's name and version as JSON. Icons and the like would weigh on every result, so
    /// only `initialize` and `server/discover` give those.
    pub(super) fn server_info(&self) -> &str {
        &self.0.server_info
    }

    #[inline]
    pub(super) fn result_start(&self) -> &str {
        &self.0.result_start
    }

    /// The answer to a request for a path that is not the endpoint's.
    #[cold]
    fn answer_elsewhere(&self, head: &RequestHead, path: &[u8], is_from_a_page: bool) -> Response {
        let config = self.config();
        let resource = config.resource.as_ref();
        match (
            resource.filter(|it| it.is_described_at(config, path)),
            head.method(),
        ) {
            (Some(resource), Method::Get | Method::Head) => resource.metadata(config),
            (Some(_), Method::Options) => access::preflight(head, is_from_a_page),
            _ => {
                let message = format!("not found; the MCP endpoint is at {}", config.path);
                self.refuse(Refusal::new(404, message), None)
            }
        }
    }

    fn health(&self) -> Response {
        match self.is_closing() {
            false => Response::json(200, br#"{"status":"ok"}"#.to_vec()),
            true => Response::json(503, br#"{"status":"shutting down"}"#.to_vec()),
        }
    }
}
