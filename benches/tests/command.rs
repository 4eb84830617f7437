//! The `mcp-bench` command against a real server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Output};
use std::thread;

use mcp_sansio_tests::fixture;
use mcp_sansio_tokio::Server;
use mcp_sansio_tokio::auth::StaticTokens;
use serde_json::{Value, json};

struct Running {
    server: Server,
    url: String,
}

impl Running {
    fn start() -> Self {
        Self::serve(fixture::server(fixture::config()))
    }

    fn serve(server: Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let handle = server.clone();
        thread::spawn(move || mcp_sansio_tokio::run_on_threads(&handle, listener, 1));
        Self { server, url }
    }

    fn report(&self, flags: &str) -> Value {
        report(&self.url, flags)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.server.shut_down();
    }
}

/// The JSON report of a short run, whose exit status must match its errors.
fn report(url: &str, flags: &str) -> Value {
    let output = bench(url, &format!("--json -c 2 -d 1s {flags}"));
    let report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(output.status.success(), report["errors"] == 0, "{report}");
    report
}

fn bench(url: &str, flags: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_mcp-bench"))
        .arg(url)
        .args(flags.split_whitespace())
        .output()
        .unwrap()
}

#[test]
fn counts_exactly_the_calls_that_the_server_ran() {
    for revision in ["2026-07-28", "2025-11-25"] {
        let running = Running::start();
        let pid = std::process::id();
        let report = running.report(&format!(r#"--tool echo --arguments {{"text":"hi"}} --expect hi --revision {revision} --pid {pid}"#));
        assert_eq!(
            (&report["errors"], &report["revision"]),
            (&0.into(), &revision.into())
        );
        assert_eq!(report["calls"], running.server.stats().total_calls);
        assert!(
            report["latency_us"]["p99"].is_number() && report["server_cpu_us_per_call"].is_number()
        );
        assert_eq!(running.server.stats().sessions, 0);
    }
}

#[test]
fn errors_are_counted_by_kind_and_never_as_calls() {
    let running = Running::start();
    for (flags, kind) in [
        ("--tool nothing", "json_rpc"),
        ("--tool echo", "tool"),
        ("--tool running --expect never", "wrong_answer"),
    ] {
        let report = running.report(flags);
        assert_eq!(
            (&report["calls"], &report["calls_per_second"]),
            (&0.into(), &0.0.into())
        );
        assert_eq!(
            report["errors_by_kind"][kind]["count"], report["errors"],
            "{report}"
        );
    }
}

#[test]
fn the_other_workloads_run() {
    let running = Running::start();
    let stream = running.report(r#"--workload stream --tool stream --arguments {"count":7}"#);
    assert_eq!(stream["frames"], stream["calls"].as_u64().unwrap() * 7);
    assert!(stream["first_frame_us"]["p50"].is_number());

    let churn = running.report("--workload churn");
    assert!(
        churn["errors"] == 0 && churn["calls"] != 0 && churn["revision"] == "2025-11-25",
        "{churn}"
    );
    for revision in ["2026-07-28", "2025-11-25"] {
        assert_eq!(
            running.report(&format!("--workload idle --revision {revision}"))["calls"],
            2
        );
    }
    let paced = running.report("--rate 20");
    assert!(
        paced["errors"] == 0 && paced["calls"].as_u64() <= Some(20),
        "{paced}"
    );
}

/// A server of 2025-06-18 alone, which opens sessions and fails to end them.
fn serve_an_old_leaky_server(socket: &TcpStream) -> io::Result<()> {
    let mut input = BufReader::new(socket);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if input.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        let length = head
            .lines()
            .find_map(|it| it.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        input.read_exact(&mut body)?;
        let message: Value = serde_json::from_slice(&body).unwrap_or_default();
        let status = match message["method"].as_str() {
            Some("initialize" | "notifications/initialized") => 200,
            Some(_) => 400,
            None => 500,
        };
        let result = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "serverInfo": { "name": "old", "version": "1" },
        });
        let body = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }).to_string();
        let fields = format!("mcp-session-id: s\r\ncontent-length: {}", body.len());
        let response = format!("HTTP/1.1 {status} X\r\n{fields}\r\n\r\n{body}");
        input.get_mut().write_all(response.as_bytes())?;
    }
}

#[test]
fn churn_speaks_an_old_revision_and_checks_the_delete() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            thread::spawn(move || serve_an_old_leaky_server(&socket));
        }
    });
    let report = report(&url, "--workload churn --rate 10");
    assert!(
        report["calls"] == 0 && report["revision"] == "2025-06-18",
        "{report}"
    );
    let first = report["errors_by_kind"]["http"]["first"].to_string();
    assert!(
        first.contains("DELETE") && first.contains("500"),
        "{report}"
    );
}

#[test]
fn a_token_is_taken_as_people_give_it() {
    let tokens = StaticTokens::new([("ada", "sesame")]);
    let running = Running::serve(fixture::server(fixture::config()).verifier(tokens));
    let run = |token: &str, flags: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-bench"));
        command.args([&running.url, "-c1", "-d50ms"]).args(flags);
        command.env("MCP_BENCH_TOKEN", token).output().unwrap()
    };
    for output in [
        run("sesame", &[]),
        run("Bearer sesame\n", &[]),
        run("", &["-H", "Authorization: Bearer sesame"]),
    ] {
        assert!(output.status.success(), "{output:?}");
    }
    assert!(String::from_utf8_lossy(&run("", &[]).stderr).contains("--token"));
}

#[test]
fn what_cannot_run_is_explained() {
    let running = Running::start();
    for (url, flags, cause) in [
        (&*running.url, "--tool echo --arguments [1]", "JSON object"),
        (&running.url, "--duration soon", "positive time"),
        (&running.url, "--revision 1999", "2026-07-28"),
        (&running.url, "--workload idle --tool echo", "--tool"),
        (&running.url, "--pid 4000000000", "no process"),
        (
            &running.url,
            "-H Origin:https://elsewhere.test",
            "allow_origin",
        ),
        ("not-a-url", "", "not-a-url"),
    ] {
        let output = bench(url, flags);
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}
