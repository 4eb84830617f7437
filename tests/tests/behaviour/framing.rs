//! All that RFC 9112 lets a client send, and framing that it does not.

use std::net::Shutdown;
use std::thread;

use mcp_sansio_tests::wire::{Request, STATELESS};
use serde_json::json;

use crate::host::{BRIEF, ERAS, Host, assert_served, hi};
use crate::streams::finish;

on_every_adapter!(
    every_legal_framing_gets_the_same_result,
    input_may_come_a_byte_at_a_time,
    a_body_may_wait_for_100_continue,
    http_1_0_gets_no_chunks_and_keeps_alive_on_request,
    connection_close_is_honoured,
    head_and_options_leave_the_connection_in_step,
    a_long_pipeline_is_answered_in_order,
    a_client_may_close_its_sending_side,
    a_request_that_is_cut_short_never_runs,
    broken_framing_gets_400_and_a_close,
    an_ambiguous_length_ends_the_connection,
);

fn every_legal_framing_gets_the_same_result(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let (call, mut socket) = (hi(&client), client.connect());
    let with = |name, value: &str| call.clone().append(name, value).bytes();
    let bare_lf = String::from_utf8(call.bytes())
        .unwrap()
        .replace("\r\n", "\n");
    let absolute = format!("POST http://{}/mcp HTTP/1.1", served.address);
    let upgrade = call.clone().header("connection", "Upgrade, HTTP2-Settings");
    let padded_length = format!("000{}", call.content().len());
    for bytes in [
        chunked(&call, "", ""),
        chunked(&call, r#" ;a=b;c="d;e""#, "digest: 1\r\nother: 2\r\n"),
        [b"\r\n\r\n", &call.bytes()[..], b"\r\n"].concat(),
        bare_lf.into_bytes(),
        // The target's authority counts, and not Host.
        call.clone()
            .line(&absolute)
            .header("host", "other.example")
            .bytes(),
        upgrade
            .header("upgrade", "h2c")
            .header("http2-settings", "")
            .bytes(),
        call.clone().header("content-length", padded_length).bytes(),
        with("content-length", &call.content().len().to_string()),
        with("te", "trailers"),
    ] {
        let response = socket.write(&bytes).response();
        assert_eq!(response.tool_text(), "hi", "{}", bytes.escape_ascii());
    }
}

fn input_may_come_a_byte_at_a_time(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let (call, mut socket) = (hi(&client), client.connect());
    for byte in [call.bytes(), chunked(&call, ";a", "b: c\r\n")].concat() {
        socket.write([byte]);
        thread::sleep(BRIEF / 500);
    }
    socket.write(call.head());
    thread::sleep(BRIEF);
    socket.write(call.content());
    (0..3).for_each(|_| assert_eq!(socket.response().tool_text(), "hi"));
}

fn a_body_may_wait_for_100_continue(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let (call, mut socket) = (
        hi(&client).header("expect", "100-Continue"),
        client.connect(),
    );
    assert_eq!(socket.write(call.head()).head().status, 100);
    assert_eq!(socket.write(call.content()).response().tool_text(), "hi");

    // A client need not wait, and then the interim answer is optional.
    let mut response = socket.send(&call).response();
    if response.status == 100 {
        response = socket.response();
    }
    assert_eq!(response.tool_text(), "hi");

    let too_large = call.header("content-length", 1 << 30);
    socket
        .write(too_large.head())
        .response()
        .assert_refusal(413, "max_body_bytes");
    assert_eq!(socket.until_closed(), b"");
}

fn http_1_0_gets_no_chunks_and_keeps_alive_on_request(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let old = |request: Request| request.line("POST /mcp HTTP/1.0").without("host");
    let kept = |request: Request| old(request).header("connection", "Keep-Alive");

    let mut socket = client.connect();
    let response = socket.send(&kept(hi(&client))).response();
    assert_eq!(response.header("connection"), Some("keep-alive"));
    assert_eq!(socket.send(&old(hi(&client))).response().tool_text(), "hi");
    assert_eq!(socket.until_closed(), b"");

    let stream = client.fetch(&kept(client.call("work", json!({"frames": 2}))));
    assert_eq!(stream.header("transfer-encoding"), None);
    assert_eq!((stream.messages().len(), &*stream.tool_text()), (3, "done"));
}

fn connection_close_is_honoured(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    for frames in [0, 2] {
        let call = client.call("work", json!({"frames": frames}));
        let mut socket = client.connect();
        let response = socket
            .send(&call.header("connection", "TE, Close"))
            .response();
        assert_eq!(response.tool_text(), "done");
        assert_eq!(socket.until_closed(), b"");
    }
}

fn head_and_options_leave_the_connection_in_step(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let mut socket = client.connect();
    for (method, target, status) in [
        ("HEAD", "/health", 200),
        ("HEAD", "/mcp", 405),
        ("OPTIONS", "/mcp", 204),
        ("OPTIONS", "*", 204),
    ] {
        let head = socket.send(&Request::new(method, target)).head();
        assert_eq!(head.status, status, "{method} {target}");
        assert_eq!(head.header("allow").is_some(), target != "/health");
    }
    assert_eq!(socket.send(&hi(&client)).response().tool_text(), "hi");
}

fn a_long_pipeline_is_answered_in_order(host: Host) {
    const CALLS: usize = 600;
    let served = host.serve();
    let client = served.client(STATELESS);
    // It is several times what a connection buffers, behind a call that waits.
    let mut bytes = client.call("sleep", json!({"ms": 20})).bytes();
    for number in 0..CALLS {
        bytes.extend(
            client
                .call("echo", json!({"text": number.to_string()}))
                .bytes(),
        );
        if number % 100 == 0 {
            bytes.extend(client.call("work_blocking", json!({"frames": 2})).bytes());
            bytes.extend(hi(&client).header("content-type", "text/plain").bytes());
        }
    }
    let mut socket = client.connect();
    let mut writer = socket.stream().try_clone().unwrap();
    thread::scope(|scope| {
        scope.spawn(move || std::io::Write::write_all(&mut writer, &bytes).unwrap());
        assert_eq!(socket.response().tool_text(), "done");
        for number in 0..CALLS {
            assert_eq!(socket.response().tool_text(), number.to_string());
            if number % 100 == 0 {
                assert!(socket.head().is_stream());
                finish(&mut socket, 1..=2);
                assert_eq!(socket.response().status, 415);
            }
        }
    });
}

fn a_client_may_close_its_sending_side(host: Host) {
    let served = host.serve();
    for revision in ERAS {
        let client = served.client(revision);
        let mut socket = client.connect();
        socket.send(&client.call("sleep", json!({"ms": 20})));
        socket.send(&client.call("stream", json!({"count": 2, "delay_ms": 10})));
        socket
            .send(&hi(&client))
            .stream()
            .shutdown(Shutdown::Write)
            .unwrap();
        // hyper may take this for a hang-up. It must not leave the client or a call waiting.
        if host.is_hyper() {
            socket.until_closed();
            served.until("the calls end", |stats| stats.calls + stats.exchanges == 0);
            continue;
        }
        assert_eq!(socket.response().tool_text(), "done");
        assert_eq!(socket.response().messages().len(), 3);
        assert_eq!(socket.response().tool_text(), "hi");
        assert_eq!(socket.until_closed(), b"");
    }
}

fn a_request_that_is_cut_short_never_runs(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let call = hi(&client);
    let longer = call.clone().header("content-length", 9999).bytes();
    let in_chunks = chunked(&call, "", "");
    for bytes in [&longer[..20], &longer, &in_chunks[..in_chunks.len() - 5]] {
        let mut socket = client.connect();
        socket
            .write(bytes)
            .stream()
            .shutdown(Shutdown::Write)
            .unwrap();
        let said = socket.until_closed();
        assert!(said.starts_with(b"HTTP/1.1 400") || (host.is_hyper() && said.is_empty()));
    }
    assert_eq!(served.server.stats().total_calls, 0);
    served.until_empty();
}

fn broken_framing_gets_400_and_a_close(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let call = hi(&client);
    let chunks = |body: &str| [&chunked_head(&call), body.as_bytes()].concat();
    for (bytes, cause) in [
        (
            call.clone().append("content-length", 1).bytes(),
            "Content-Length",
        ),
        (
            call.clone().header("content-length", "+5").bytes(),
            "Content-Length",
        ),
        (
            call.clone().header("transfer-encoding", "gzip").bytes(),
            "Transfer-Encoding",
        ),
        (call.clone().header("spaced ", "1").bytes(), "header name"),
        (
            call.clone().header("folded", "a\r\n b").bytes(),
            "header name",
        ),
        (call.clone().line("POST /mcp HTTP/3.0").bytes(), "version"),
        (b"\x16\x03\x01\x02\x00".to_vec(), "request line"),
        (chunks("x\r\n"), "hexadecimal"),
        (chunks("2\r\n{}}\r\n0\r\n\r\n"), "CRLF"),
        (chunks("fffffffffffffffff\r\n"), "too large"),
    ] {
        let mut socket = client.connect();
        // hyper words its own refusals.
        let cause = if host.is_hyper() { "" } else { cause };
        socket
            .write([bytes, call.bytes()].concat())
            .response()
            .assert_refusal(400, cause);
        assert_eq!(socket.until_closed(), b"");
    }
    let two_hosts = call.clone().append("host", "other.example");
    client.fetch(&two_hosts).assert_refusal(400, "Host");
    assert_eq!(served.server.stats().total_calls, 0);
    // hyper lets a request without a Host through.
    let expected = if host.is_hyper() { 200 } else { 400 };
    assert_eq!(client.fetch(&call.without("host")).status, expected);
    assert_served(&client);
}

fn an_ambiguous_length_ends_the_connection(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let call = hi(&client);
    let both = String::from_utf8(chunked(&call, "", "")).unwrap();
    let both = both.replacen("\r\n", "\r\ncontent-length: 4\r\n", 1);
    let mut socket = client.connect();
    let response = socket
        .write([both.as_bytes(), &call.bytes()].concat())
        .response();
    // RFC 9112 also lets a server go by the chunks, as hyper does, if it then closes.
    if !(host.is_hyper() && response.status == 200) {
        response.assert_refusal(400, "Content-Length and Transfer-Encoding");
    }
    assert_eq!(socket.until_closed(), b"");
}

/// The request with its body in chunks of 26 bytes.
pub(crate) fn chunked(request: &Request, extension: &str, trailers: &str) -> Vec<u8> {
    let mut bytes = chunked_head(request);
    for chunk in request.content().chunks(26) {
        bytes.extend(format!("{:02X}{extension}\r\n", chunk.len()).bytes());
        bytes.extend([chunk, b"\r\n"].concat());
    }
    bytes.extend(format!("0{extension}\r\n{trailers}\r\n").bytes());
    bytes
}

fn chunked_head(request: &Request) -> Vec<u8> {
    let request = request.clone().without("content-length");
    request.header("transfer-encoding", "Chunked").head()
}
