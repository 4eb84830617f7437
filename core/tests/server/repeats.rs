//! A connection remembers its last head. That must never show.

use mcp_sansio::server::{Call, Connection};

use crate::rig::{PRIMED, Rig};

const BODY: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;

/// A request that has `length` as its `Content-Length`, and a body of `len` bytes.
fn request(session: &str, length: &str, len: usize) -> String {
    format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\
         content-type: application/json\r\nmcp-session-id: {session}\r\n\r\n{BODY:len$}"
    )
}

struct Client {
    rig: Rig,
    session: String,
    connection: Connection,
    calls: Vec<Call>,
}

impl Client {
    fn new() -> Self {
        let mut rig = Rig::new(|limits| limits.max_body_bytes = 2000);
        Self {
            session: rig.initialize(PRIMED).to_string(),
            connection: Connection::new(rig.endpoint.gate(), rig.now, None),
            rig,
            calls: Vec::new(),
        }
    }

    /// One that has made an ordinary request.
    fn primed() -> Self {
        let mut client = Self::new();
        let outcome = client.send(request(&client.session, "60", 60).as_bytes());
        assert!(outcome.contains("200 OK"), "{outcome}");
        client
    }

    /// All that the handler and the client get to see.
    fn send(&mut self, bytes: &[u8]) -> String {
        let (rig, connection) = (&mut self.rig, &mut self.connection);
        connection.handle_input(rig.now, &mut rig.endpoint, bytes);
        let mut outcome = String::new();
        if let Some(call) = rig.seen().calls.pop_front() {
            outcome = format!("{:?}", Vec::from_iter(call.head().headers().iter()));
            rig.finish(&call, 0);
            self.calls.push(call);
        }
        let output = connection.poll_output(rig.now, &mut rig.endpoint).to_vec();
        connection.handle_written(rig.now, output.len());
        outcome + &String::from_utf8_lossy(&output)
    }
}

#[test]
fn a_head_that_differs_in_any_byte_is_judged_by_itself() {
    let usual = request(&Client::new().session, "60", 60).into_bytes();
    for at in 0..usual.len() - 60 {
        for byte in [b'X', b'5', b' '] {
            let mut changed = usual.clone();
            changed[at] = byte;
            let expected = Client::new().send(&changed);
            assert_eq!(Client::primed().send(&changed), expected, "byte {at}");
        }
    }
}

#[test]
fn any_length_is_judged_by_itself() {
    let lengths = [
        ("50", 50),
        ("1000", 1000),
        ("2000", 2000),
        ("2001", 2001),
        ("060", 60),
        ("0", 0),
        ("", 60),
        ("+60", 60),
        ("60, 60", 60),
        ("60, 61", 60),
        ("99999999999999999999999", 60),
    ];
    for (length, len) in lengths {
        let request = request(&Client::new().session, length, len);
        let expected = Client::new().send(request.as_bytes());
        assert_eq!(
            Client::primed().send(request.as_bytes()),
            expected,
            "{length}"
        );
    }
}

#[test]
fn each_call_keeps_its_own_length() {
    let mut client = Client::primed();
    for len in [100, 60, 60, 1500, 99] {
        client.send(request(&client.session, &len.to_string(), len).as_bytes());
    }
    let lengths = client.calls.iter().map(|call| {
        let length = call.head().header("content-length").unwrap();
        str::from_utf8(length).unwrap()
    });
    assert!(lengths.eq(["60", "100", "60", "60", "1500", "99"]));
}

#[test]
fn a_repeated_head_may_come_in_pieces() {
    let request = request(&Client::new().session, "70", 70);
    let expected = Client::new().send(request.as_bytes());
    for at in 0..request.len() {
        let (mut client, (front, back)) = (Client::primed(), request.as_bytes().split_at(at));
        assert_eq!(client.send(front) + &client.send(back), expected);
        assert_eq!(client.send(request.as_bytes()), expected);
    }
}

#[test]
fn a_token_that_has_become_required_is_asked_for() {
    let mut client = Client::primed();
    client.rig.endpoint.gate().require_token();
    let outcome = client.send(request(&client.session, "60", 60).as_bytes());
    assert!(outcome.starts_with("HTTP/1.1 401"), "{outcome}");
}
