//! A server in this process, for the length of one scenario.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mcp_sansio_service::api::{Config, Limits, Listen, Server, Stats};
use mcp_sansio_tests::fixture;
use mcp_sansio_tests::runtime::Runtime;
use mcp_sansio_tests::wire::{Client, Request, STATELESS, eventually};
use serde_json::json;

use crate::probe::Probe;

/// The newest revision with sessions.
pub(crate) const SESSION: &str = "2025-11-25";
/// One revision of each era.
pub(crate) const ERAS: [&str; 2] = [SESSION, STATELESS];
/// A time-out that no client has to beat.
pub(crate) const BRIEF: Duration = Duration::from_millis(50);
/// A time-out that a client has to beat, on a busy machine too.
pub(crate) const AMPLE: Duration = Duration::from_secs(1);
/// A time-out that no test sees the end of.
pub(crate) const NEVER: Duration = Duration::from_hours(1);

#[derive(Clone, Copy)]
pub(crate) struct Host {
    runtime: Runtime,
    threads: usize,
}

/// A running server with the fixture's tools and the probe's.
///
/// Dropping it shuts the server down, and checks that it then holds nothing.
pub(crate) struct Served {
    pub(crate) server: Server,
    pub(crate) address: SocketAddr,
    pub(crate) probe: Arc<Probe>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

/// Runs a scenario once for each number of threads, side by side so that their waits overlap.
pub(crate) fn run(scenario: fn(Host), runtime: Runtime, threads: &[usize]) {
    thread::scope(|scope| {
        for &threads in threads {
            thread::Builder::new()
                .name(format!("{runtime:?} on {threads}"))
                .spawn_scoped(scope, move || scenario(Host { runtime, threads }))
                .unwrap();
        }
    });
}

impl Host {
    /// Whether hyper rather than the core reads and writes HTTP, and so owns the connections.
    pub(crate) fn is_hyper(self) -> bool {
        self.runtime == Runtime::Tower
    }

    pub(crate) fn serve(self) -> Served {
        self.serve_with(|_| {})
    }

    /// With the default limits but for `change`, and no wait at shutdown for calls that are left.
    pub(crate) fn serve_with(self, change: impl FnOnce(&mut Limits)) -> Served {
        let mut limits = Limits::default();
        limits.shutdown_timeout = Duration::ZERO;
        change(&mut limits);
        self.serve_config(fixture::config().limits(limits))
    }

    pub(crate) fn serve_config(self, config: Config) -> Served {
        let probe = Arc::new(Probe::new());
        let server = probe.register(fixture::server(config));
        let listener = "127.0.0.1:0".into_listener().unwrap();
        let (address, handle) = (listener.local_addr().unwrap(), server.clone());
        let thread = thread::spawn(move || self.runtime.run(&handle, listener, self.threads));
        Served {
            server,
            address,
            probe,
            thread: Some(thread),
        }
    }
}

impl Served {
    #[track_caller]
    pub(crate) fn client(&self, revision: &'static str) -> Client {
        Client::start(self.address, revision)
    }

    #[track_caller]
    pub(crate) fn until(&self, what: &str, condition: impl Fn(Stats) -> bool) {
        eventually(what, || condition(self.server.stats()));
    }

    /// Waits until the server holds nothing for anyone.
    #[track_caller]
    pub(crate) fn until_empty(&self) {
        self.until("every gauge is zero", |mut stats| {
            (stats.total_calls, stats.total_refusals, stats.total_missed) = (0, 0, 0);
            stats == Stats::default()
        });
    }

    /// Waits for the adapter to return, after a shutdown.
    #[track_caller]
    pub(crate) fn until_stopped(&mut self) {
        if let Some(thread) = self.thread.take() {
            eventually("the adapter returns", || thread.is_finished());
            thread.join().unwrap().unwrap();
        }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.server.shut_down();
        if thread::panicking() {
            return eprintln!("{:?}", self.server.stats());
        }
        self.until_stopped();
        self.until_empty();
        self.probe.until_alive(0);
    }
}

/// A call that answers `hi`.
pub(crate) fn hi(client: &Client) -> Request {
    client.call("echo", json!({"text": "hi"}))
}

#[track_caller]
pub(crate) fn assert_served(client: &Client) {
    assert_eq!(client.fetch(&hi(client)).tool_text(), "hi");
}
