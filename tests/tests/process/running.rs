//! A `fixture-server` process, which ends when it is dropped.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use mcp_sansio_tests::wire::eventually;

pub(crate) struct Running {
    child: Child,
    pub(crate) address: SocketAddr,
}

impl Running {
    /// Starts it under the given options of `ulimit`.
    pub(crate) fn start(adapter: &str, limits: &[(&str, usize)]) -> Self {
        let limits: String = limits
            .iter()
            .map(|(option, value)| format!("ulimit {option} {value} && "))
            .collect();
        let mut child = Command::new("sh")
            .args(["-c", &format!(r#"{limits}exec "$@""#), "sh"])
            .arg(env!("CARGO_BIN_EXE_fixture-server"))
            .args(["--runtime", adapter, "--threads", "2"])
            .args(["--listen", "127.0.0.1:0"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut url = String::new();
        let mut output = BufReader::new(child.stdout.as_mut().unwrap());
        output.read_line(&mut url).unwrap();
        let address = url.split('/').nth(2).expect("it prints its URL");
        Self {
            address: address.parse().unwrap(),
            child,
        }
    }

    /// Sends SIGTERM.
    pub(crate) fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.child.id());
        let status = Command::new("sh").args(["-c", &kill]).status();
        assert!(status.unwrap().success());
    }

    #[track_caller]
    pub(crate) fn expect_success(&mut self) {
        eventually("it exits", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }

    pub(crate) fn has_descriptor(&self, number: usize) -> bool {
        fs::read_link(format!("/proc/{}/fd/{number}", self.child.id())).is_ok()
    }

    /// Its user and system time, which Linux gives in hundredths of a second.
    pub(crate) fn cpu_time(&self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        let times = stat
            .rsplit_once(") ")
            .unwrap()
            .1
            .split(' ')
            .skip(11)
            .take(2);
        let ticks: u64 = times.map(|ticks| ticks.parse::<u64>().unwrap()).sum();
        Duration::from_millis(ticks * 10)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // These fail only if it has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
