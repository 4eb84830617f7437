//! Addresses beyond loopback are only ever judged here. They are never dialled.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use super::*;

const PUBLIC: &str = "203.0.113.7";

fn guard(server: &str, allowed: &[&str]) -> Guard {
    let origin = |url: &&str| Url::parse(url).unwrap().origin();
    Guard::new(server.parse().ok(), allowed.iter().map(origin).collect())
}

fn allows(guard: &Guard, url: &str, address: &str) -> bool {
    let verdict = guard.judge(&url.parse().unwrap(), address.parse().unwrap());
    verdict.is_ok()
}

fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn assert_unvisited(listener: &TcpListener) {
    listener.set_nonblocking(true).unwrap();
    assert_eq!(
        listener.accept().unwrap_err().kind(),
        io::ErrorKind::WouldBlock
    );
}

#[test]
fn a_server_leads_only_to_its_own_zone_and_outwards() {
    let zones = [
        "198.51.100.1 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::203.0.113.1",
        "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::",
        "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1",
        "0.0.0.0 :: 169.254.0.9 ::ffff:169.254.0.9 fe80::1 224.0.0.1 255.255.255.255 ff02::1",
    ];
    for (server, nearest) in [
        (PUBLIC, 0),
        ("unknown", 0),
        ("10.1.1.1", 1),
        ("fe80::2", 1),
        ("::1", 2),
    ] {
        for (zone, addresses) in zones.iter().enumerate() {
            for address in addresses.split(' ') {
                let is_allowed = allows(&guard(server, &[]), "https://sso.test", address);
                assert_eq!(is_allowed, zone <= nearest, "{server} to {address}");
            }
        }
    }
}

#[test]
fn plain_http_stays_on_this_machine() {
    let is_confidential = |url: &str| Guard::is_confidential(&url.parse().unwrap(), &[]);
    for url in [
        "http://sso.test",
        "http://localhost.test",
        "http://localhost@sso.test",
        "file:///a",
        "javascript:1",
    ] {
        assert!(!is_confidential(url), "{url}");
    }
    assert!(is_confidential("http://localhost:1") && is_confidential("http://[::1]"));
    assert!(allows(&guard("::1", &[]), "http://localhost", "127.0.0.1"));
    assert!(!allows(&guard("::1", &[]), "http://localhost", PUBLIC));
}

#[test]
fn an_allowed_origin_is_exempt_and_no_other() {
    let guard = guard(PUBLIC, &["http://sso.test:8080"]);
    assert!(allows(&guard, "http://sso.test:8080/token", "10.0.0.1"));
    assert!(!allows(&guard, "http://sso.test:8081/token", "10.0.0.1"));
    assert!(!allows(&guard, "https://sso.test:8080/token", "10.0.0.1"));
}

#[test]
fn a_remote_server_cannot_lead_to_this_machine_by_address_or_by_name() {
    let (listener, port) = listen();
    let http = Http::new(guard(PUBLIC, &[]), None);
    for origin in ["http://127.0.0.1", "https://127.0.0.1", "https://localhost"] {
        let url = format!("{origin}:{port}/");
        let post = ureq::http::Request::post(&url).body(Vec::new()).unwrap();
        let admitted = http.admit(&url.parse().unwrap());
        for outcome in [
            http.get(&url).map(drop),
            http.post(post).map(drop),
            admitted,
        ] {
            assert!(outcome.unwrap_err().contains("may not lead"), "{url}");
        }
    }
    assert_unvisited(&listener);
}

#[test]
fn a_redirect_is_checked_too_and_a_post_follows_none() {
    let ((first, first_port), (second, second_port)) = (listen(), listen());
    let redirects = thread::spawn(move || {
        for socket in first.incoming().take(2) {
            let mut socket = socket.unwrap();
            let lines = BufReader::new(&socket).lines().map(io::Result::unwrap);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let location = format!("location: http://127.0.0.1:{second_port}/");
            write!(
                socket,
                "HTTP/1.1 302 Found\r\n{location}\r\ncontent-length: 0\r\n\r\n"
            )
            .unwrap();
        }
    });
    let url = format!("http://127.0.0.1:{first_port}/");
    let fault = Http::new(guard(PUBLIC, &[&url]), None)
        .get(&url)
        .unwrap_err();
    assert!(
        fault.contains(&format!("{second_port} is at 127.0.0.1")),
        "{fault}"
    );

    let post = ureq::http::Request::post(&url).body(Vec::new()).unwrap();
    let response = Http::new(guard("::1", &[]), None).post(post).unwrap();
    assert_eq!(response.status(), 302);
    redirects.join().unwrap();
    assert_unvisited(&second);
}
