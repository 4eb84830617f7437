//! A server in this process, for the length of one scenario.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread::{self, JoinHandle};

use mcp_sansio_service::api::{Config, Context, Limits, Server};
use mcp_sansio_tests::fixture;
use mcp_sansio_tests::runtime::Runtime;
use mcp_sansio_tests::wire::{Client, PATIENCE, Request, STATELESS, eventually};
use serde_json::json;

pub(crate) const SESSION: &str = "2025-11-25";

/// Dropping it shuts the server down, and waits for that.
pub(crate) struct Served {
    pub(crate) server: Server,
    pub(crate) address: SocketAddr,
    /// A stateless one.
    pub(crate) client: Client,
    thread: JoinHandle<()>,
}

pub(crate) fn limited(change: impl FnOnce(&mut Limits)) -> Config {
    let mut limits = Limits::default();
    change(&mut limits);
    fixture::config().limits(limits)
}

/// The fixture's tools, and one that names its caller.
pub(crate) fn server(config: Config) -> Server {
    let subject = async |cx: Context, ()| cx.principal().unwrap().subject.clone();
    fixture::server(config).tool(("whoami", "Names the caller"), subject)
}

pub(crate) fn bearing(request: Request, token: &str) -> Request {
    request.header("authorization", format!("Bearer {token}"))
}

impl Served {
    pub(crate) fn new(runtime: Runtime, server: Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, handle) = (listener.local_addr().unwrap(), server.clone());
        Self {
            server,
            address,
            client: Client::new(address, STATELESS),
            thread: thread::spawn(move || runtime.run(&handle, listener, 2).unwrap()),
        }
    }

    pub(crate) fn tcp(&self) -> TcpStream {
        let socket = TcpStream::connect(self.address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    pub(crate) fn whoami(&self, token: &str) -> Request {
        bearing(self.client.call("whoami", json!({})), token)
    }

    pub(crate) fn start_session(&self, token: &str) -> Client {
        let mut client = Client::new(self.address, SESSION);
        let response = client.fetch(&bearing(client.initialize(), token));
        client.session = Some(response.header("mcp-session-id").unwrap().into());
        client
    }

    #[track_caller]
    pub(crate) fn until_connections(&self, count: usize) {
        eventually("the connections", || {
            self.server.stats().connections == count
        });
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.server.shut_down();
        if !thread::panicking() {
            eventually("the adapter returns", || self.thread.is_finished());
            assert_eq!(self.server.stats().connections, 0);
        }
    }
}
