//! How long a connection waits, at the default limits.

use mcp_sansio::Instant;
use mcp_sansio::server::Connection;

use crate::rig::{PRIMED, Rig, tool_call};

const HEALTH: &str = "GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n";
const POST: &str = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";

fn connect(rig: &mut Rig, input: &str) -> Connection {
    let mut connection = Connection::new(rig.endpoint.gate(), rig.now, None);
    connection.handle_input(rig.now, &mut rig.endpoint, input.as_bytes());
    connection
}

fn read(rig: &mut Rig, connection: &mut Connection) -> String {
    let output = connection.poll_output(rig.now, &mut rig.endpoint).to_vec();
    connection.handle_written(rig.now, output.len());
    String::from_utf8(output).unwrap()
}

fn call_request(rig: &mut Rig) -> String {
    let (session, body) = (rig.initialize(PRIMED), tool_call(1).to_string());
    let length = body.len();
    format!("{POST}mcp-session-id: {session}\r\ncontent-length: {length}\r\n\r\n{body}")
}

#[test]
fn each_silence_has_its_deadline() {
    let half_a_body = format!("{POST}content-length: 2\r\n\r\n{{");
    for (input, seconds, last_words) in [
        ("", 10, None),
        (POST, 10, Some("head_timeout")),
        (&half_a_body, 30, Some("body_timeout")),
        (HEALTH, 75, None),
    ] {
        let mut rig = Rig::new(|_| {});
        let mut connection = connect(&mut rig, input);
        read(&mut rig, &mut connection);
        rig.now = connection.poll_timeout().unwrap();
        assert_eq!(rig.now.since(Instant::ZERO).as_secs(), seconds);
        let output = read(&mut rig, &mut connection);
        match last_words {
            Some(cause) => assert!(output.starts_with("HTTP/1.1 408") && output.contains(cause)),
            None => assert_eq!(output, ""),
        }
        assert!(connection.has_output_ended());
    }
}

#[test]
fn a_head_that_trickles_in_gets_no_more_time() {
    let mut rig = Rig::new(|_| {});
    let mut connection = connect(&mut rig, "POST");
    let deadline = connection.poll_timeout();
    rig.wait(rig.limits().head_timeout / 2);
    connection.handle_input(rig.now, &mut rig.endpoint, b" /mcp");
    assert_eq!(connection.poll_timeout(), deadline);
}

#[test]
fn a_reader_is_dropped_only_when_it_makes_no_progress() {
    let mut rig = Rig::new(|_| {});
    let (request, timeout) = (call_request(&mut rig), rig.limits().write_timeout);
    let mut connection = connect(&mut rig, &request);
    let call = rig.next_call();
    rig.flood(&call);
    for _ in 0..3 {
        connection.poll_output(rig.now, &mut rig.endpoint);
        rig.wait(timeout / 2);
        connection.handle_written(rig.now, 1);
    }
    assert!(rig.endpoint.stats().stalled_bytes > 0);
    assert_eq!(connection.poll_timeout(), Some(rig.now + timeout));
    rig.wait(timeout);
    connection.poll_output(rig.now, &mut rig.endpoint);
    let stats = rig.endpoint.stats();
    assert!(connection.is_closed() && stats.stalled_bytes + stats.exchanges == 0);
}

#[test]
fn pipelined_requests_wait_for_a_reader_in_bounded_memory() {
    let mut rig = Rig::new(|_| {});
    let (mut connection, mut sent) = (connect(&mut rig, ""), 0);
    while connection.wants_input() {
        connection.handle_input(rig.now, &mut rig.endpoint, HEALTH.as_bytes());
        sent += 1;
        assert!(sent < 5000, "input is read without end");
    }
    let output: String = (0..10).map(|_| read(&mut rig, &mut connection)).collect();
    assert_eq!(output.matches("200 OK").count(), sent);
}

#[test]
fn a_client_that_has_closed_its_sending_side_gets_a_well_formed_answer() {
    let mut rig = Rig::new(|_| {});
    let request = call_request(&mut rig);
    let mut connection = connect(&mut rig, &request);
    connection.handle_eof(rig.now);
    let mut output = String::new();
    while let Some(due) = connection.poll_timeout() {
        rig.now = due;
        output += &read(&mut rig, &mut connection);
    }
    assert!(!output.is_empty(), "nothing would make a dead socket fail");
    let call = rig.next_call();
    rig.finish(&call, 0);
    output += &read(&mut rig, &mut connection);
    assert!(output.starts_with("HTTP/1.1 200 OK\r\n") && connection.is_closed());
}

#[test]
fn a_connection_past_the_limit_gets_503_and_frees_nothing() {
    let mut rig = Rig::new(|limits| limits.max_connections = 1);
    let first = connect(&mut rig, "");
    for _ in 0..2 {
        let mut refused = connect(&mut rig, HEALTH);
        assert!(read(&mut rig, &mut refused).contains("max_connections"));
    }
    drop(first);
    let mut next = connect(&mut rig, HEALTH);
    assert!(read(&mut rig, &mut next).contains("200 OK"));
}

#[test]
fn long_unfinished_heads_share_a_budget() {
    let mut rig = Rig::new(|limits| limits.max_buffered_bytes = 100_000);
    let half_a_head = format!("{POST}cookie: {}", "x".repeat(30_000));
    let mut connections = [(); 3].map(|()| connect(&mut rig, &half_a_head));
    let outputs = connections
        .each_mut()
        .map(|connection| read(&mut rig, connection));
    assert_eq!(outputs[..2], ["", ""]);
    assert!(outputs[2].starts_with("HTTP/1.1 503") && outputs[2].contains("max_buffered_bytes"));

    let mut ordinary = connect(&mut rig, HEALTH);
    assert!(read(&mut rig, &mut ordinary).starts_with("HTTP/1.1 200"));
    drop(connections);
    assert_eq!(rig.endpoint.stats().buffered_bytes, 0);
}
