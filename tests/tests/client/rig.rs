//! A server on loopback, behind a relay that can cut its connections.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use mcp_sansio::model::{
    CreateMessageRequestParams, JsonObject, LogLevel, Progress, Prompt, Reference, Revision,
};
use mcp_sansio_service::api::{Context, Result, Roots, Server};
use mcp_sansio_service::client::api::Options;
use mcp_sansio_tests::fixture;
use mcp_sansio_tests::runtime::Runtime;

/// The reports of the `flood` tool, of 16 KiB each: far more than all buffers on the way hold.
pub(crate) const FLOOD: u64 = 4000;

pub(crate) struct Served {
    pub(crate) revision: Revision,
    pub(crate) server: Server,
    /// How many reports `flood` has sent.
    pub(crate) flooded: Arc<AtomicU64>,
    relay: Arc<Relay>,
    address: SocketAddr,
}

struct Relay {
    target: Mutex<Option<SocketAddr>>,
    sockets: Mutex<Vec<TcpStream>>,
    connections: AtomicUsize,
}

/// Runs `test` with options that lead to each era.
pub(crate) fn in_both_eras(test: impl Fn(&mut Served, Options)) {
    for revision in [Revision::LATEST, Revision::LATEST_WITH_SESSIONS] {
        println!("in {revision}");
        let mut served = Served::new(revision);
        let pin = Some(revision).filter(|revision| !revision.is_stateless());
        let options = Options::new(format!("http://localhost:{}/mcp", served.address.port()));
        test(
            &mut served,
            options.configure(|config| config.revision = pin),
        );
    }
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed().as_secs() < 30,
            "it never came true that {what}"
        );
        thread::sleep(Duration::from_millis(5));
    }
}

/// Answers each connection's first request with what `answer` makes of it, for `count` connections.
pub(crate) fn mock(count: usize, answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().take(count) {
            let (mut socket, mut request) = (socket.unwrap(), [0; 4096]);
            let len = socket.read(&mut request).unwrap();
            socket
                .write_all(answer(&String::from_utf8_lossy(&request[..len])).as_bytes())
                .unwrap();
        }
    });
    url
}

impl Served {
    fn new(revision: Revision) -> Self {
        let flooded = Arc::default();
        let (server, target) = start(&flooded);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Arc::new(Relay {
            target: Mutex::new(Some(target)),
            sockets: Mutex::default(),
            connections: AtomicUsize::new(0),
        });
        let (address, running) = (listener.local_addr().unwrap(), relay.clone());
        thread::spawn(move || running.run(&listener));
        Self {
            revision,
            server,
            flooded,
            relay,
            address,
        }
    }

    /// How many connections the client has made.
    pub(crate) fn connections(&self) -> usize {
        self.relay.connections.load(SeqCst)
    }

    pub(crate) fn cut(&self) {
        for socket in self.relay.sockets.lock().unwrap().drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Puts a new server, which knows no session, in the old one's place.
    pub(crate) fn restart(&mut self) {
        let (server, target) = start(&self.flooded);
        *self.relay.target.lock().unwrap() = Some(target);
        self.cut();
        std::mem::replace(&mut self.server, server).shut_down();
    }

    #[track_caller]
    pub(crate) fn await_running(&self, count: usize) {
        eventually("that many calls run", || self.server.stats().calls == count);
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        *self.relay.target.lock().unwrap() = None;
        let _wakes_the_relay = TcpStream::connect(self.address);
        self.cut();
        self.server.shut_down();
    }
}

impl Relay {
    fn run(&self, listener: &TcpListener) -> io::Result<()> {
        loop {
            let (client, _) = listener.accept()?;
            let target = self.target.lock().unwrap();
            let server = TcpStream::connect(target.ok_or(io::ErrorKind::NotFound)?)?;
            self.connections.fetch_add(1, SeqCst);
            for (from, to) in [(&client, &server), (&server, &client)] {
                to.set_nodelay(true)?;
                let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
                thread::spawn(move || {
                    let _ = io::copy(&mut from, &mut to);
                    to.shutdown(Shutdown::Both)
                });
            }
            self.sockets.lock().unwrap().extend([client, server]);
        }
    }
}

fn start(flooded: &Arc<AtomicU64>) -> (Server, SocketAddr) {
    let flooded = flooded.clone();
    let flood = async move |cx: Context, (): ()| -> Result<&'static str> {
        for step in 1..=FLOOD {
            cx.progress(Progress::from(step).message("x".repeat(16 << 10)))
                .await?;
            flooded.store(step, SeqCst);
        }
        Ok("done")
    };
    let server = fixture::server(fixture::config())
        .page_size(3)
        .tool(("flood", "Sends much progress"), flood)
        .tool(("survey", "Asks for a sample and the roots"), survey)
        .tool(("tenant", "Reads a header, and logs"), tenant)
        .resource(("test://note", "note"), async |_, ()| "a note")
        .resource_template(
            ("test://pages/{name}", "page"),
            async |_, _: JsonObject| "a page",
        )
        .completion(Reference::resource("test://pages/{name}"), async |_, _| {
            vec!["Ada"]
        })
        .prompt(Prompt::new("greet", "Greets"), async |_, ()| "Hello");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, running) = (listener.local_addr().unwrap(), server.clone());
    thread::spawn(move || Runtime::Mio.run(&running, listener, 1));
    (server, address)
}

async fn survey(cx: Context, (): ()) -> Result<String> {
    let sample = cx.ask(
        "sample",
        CreateMessageRequestParams::prompt("Say hello", 10),
    )?;
    let roots = cx.ask("roots", Roots)?;
    Ok(format!(
        "{} {}",
        sample.first_text().unwrap_or_default(),
        roots[0].uri
    ))
}

async fn tenant(cx: Context, (): ()) -> Result<String> {
    cx.log(LogLevel::Info, "looking").await?;
    Ok(String::from_utf8_lossy(cx.head().header("x-tenant").unwrap_or_default()).into_owned())
}
