//! Embeds a server as a user would, mostly by running the examples, and calls its tools.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::thread;

use mcp_sansio_tests::fixture;
use mcp_sansio_tests::wire::{Client, REVISIONS, Request, STATELESS, eventually, tool_text};
use serde_json::{Value, json};

#[test]
fn a_frame_loop_answers_over_several_frames() {
    let mut example = Example::start("frame_loop");
    let address = example.next_address();
    for (round, revision) in (1..).zip(REVISIONS) {
        let client = Client::start(address, revision);
        let messages = client
            .fetch(&client.call("walk", json!({"steps": 3})))
            .messages();
        let (answer, reports) = messages.split_last().unwrap();
        let steps: Vec<_> = reports
            .iter()
            .map(|report| &report["params"]["progress"])
            .collect();
        assert_eq!(steps, [1, 2, 3]);
        assert_eq!(tool_text(answer), format!("The hero is at {}.", 3 * round));

        let road = client.fetch(&client.call("look", json!({}))).tool_text();
        assert_eq!(road.find('@'), Some(3 * round));
    }
}

#[test]
fn a_frame_loop_serves_others_during_a_call_and_drops_it_at_a_hang_up() {
    let mut example = Example::start("frame_loop");
    let client = Client::start(example.next_address(), STATELESS);
    let look = || client.fetch(&client.call("look", json!({}))).tool_text();

    let walk = client.open(&client.call("walk", json!({"steps": u32::MAX})));
    eventually("the hero moves", || look() != look());
    drop(walk);
    eventually("the hero stands", || look() == look());
}

#[test]
fn a_guest_shares_a_poll_with_its_hosts_socket() {
    let mut example = Example::start("own_poll");
    let (address, sensor) = (example.next_address(), example.next_address());
    let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
    for revision in REVISIONS {
        let client = Client::start(address, revision);
        sender.send_to(revision.as_bytes(), sensor).unwrap();
        eventually("the reading arrives", || {
            client.fetch(&client.call("latest", json!({}))).tool_text() == revision
        });
    }
}

#[test]
fn axum_serves_a_page_beside_the_tools() {
    let mut example = Example::start("axum");
    let client = Client::new(example.next_address(), STATELESS);
    assert_eq!(
        client.fetch(&Request::new("GET", "/")).body,
        "The shop is open."
    );
    let call = client
        .call("greet", json!({"name": "you"}))
        .line("POST /tools HTTP/1.1");
    assert_eq!(client.fetch(&call).tool_text(), "Welcome to the shop, you!");
}

#[test]
fn a_server_shares_a_smol_executor_with_its_host() {
    let (server, executor) = (
        fixture::server(fixture::config()),
        Arc::new(smol::Executor::new()),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, handle) = (listener.local_addr().unwrap(), server.clone());
    let host = thread::spawn(move || {
        smol::block_on(executor.run(mcp_sansio_smol::serve(&server, listener, &executor)))
    });
    for revision in REVISIONS {
        let client = Client::start(address, revision);
        let call = client.call("stream", json!({"count": 3, "delay_ms": 1}));
        assert_eq!(client.fetch(&call).messages().len(), 4);
        let text = "x".repeat(4 << 20);
        let echo = client.call("echo", json!({ "text": text }));
        assert!(client.fetch(&echo).tool_text() == text);
    }
    handle.shut_down();
    host.join().unwrap().unwrap();
}

/// A running example, which ends when this is dropped.
struct Example {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Example {
    fn start(name: &str) -> Self {
        // Of the whole workspace, so that this finds what `cargo test --workspace` has built.
        let build = Command::new(env!("CARGO"))
            .args([
                "build",
                "--workspace",
                "--message-format=json",
                "--example",
                name,
            ])
            .output()
            .unwrap();
        assert!(
            build.status.success(),
            "{}",
            String::from_utf8_lossy(&build.stderr)
        );
        let program = serde_json::Deserializer::from_slice(&build.stdout)
            .into_iter::<Value>()
            .find_map(|message| Some(message.ok()?["executable"].as_str()?.to_owned()));
        let mut process = Command::new(program.unwrap())
            .arg("127.0.0.1:0")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        Self { process, output }
    }

    /// The address in the next URL that it prints.
    fn next_address(&mut self) -> SocketAddr {
        let mut url = String::new();
        self.output.read_line(&mut url).unwrap();
        let authority = url.trim().split('/').nth(2).expect("a URL");
        authority.parse().unwrap()
    }
}

impl Drop for Example {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
