//! The `mcp-bench` command against a real server.

use std::net::TcpListener;
use std::process::{Command, Output};
use std::thread;

use mcp_sansio_tests::fixture;
use mcp_sansio_tokio::Server;
use serde_json::Value;

struct Running {
    server: Server,
    url: String,
}

impl Running {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let server = fixture::server(fixture::config());
        let handle = server.clone();
        thread::spawn(move || mcp_sansio_tokio::run_on_threads(&handle, listener, 1));
        Self { server, url }
    }

    /// The JSON report of a short run, whose exit status must match its errors.
    fn report(&self, flags: &str) -> Value {
        let output = bench(&self.url, &format!("--json -c 2 -d 1s {flags}"));
        let report: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        assert_eq!(output.status.success(), report["errors"] == 0, "{report}");
        report
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.server.shut_down();
    }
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

#[test]
fn what_cannot_run_is_explained() {
    let running = Running::start();
    for (url, flags, cause) in [
        (&*running.url, "--tool echo --arguments [1]", "JSON object"),
        (&running.url, "--duration soon", "positive time"),
        (&running.url, "--revision 1999", "2026-07-28"),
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
