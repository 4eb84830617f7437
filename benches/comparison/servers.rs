//! Builds, starts and watches the servers under test.

use std::fmt;
use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

const SERVER_CORE: &str = "0";
const LOAD_CORE: &str = "1";
const BOTH_CORES: &str = "0,1";
const BENCHES: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Server {
    Floor,
    Tokio,
    Smol,
    Mio,
    Tower,
    Rmcp,
    Turbomcp,
    TowerMcp,
}

impl Server {
    pub(crate) fn is_ours(self) -> bool {
        matches!(self, Self::Tokio | Self::Smol | Self::Mio | Self::Tower)
    }

    pub(crate) fn is_peer(self) -> bool {
        !self.is_ours() && self != Self::Floor
    }

    pub(crate) fn has_hello(self) -> bool {
        matches!(self, Self::Tokio | Self::Smol | Self::Mio | Self::Rmcp)
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// Where the programs are.
pub(crate) struct Programs {
    /// The workspace's target directory.
    pub(crate) target: PathBuf,
    peers: PathBuf,
}

/// What a clean build of a hello server took and made.
#[derive(Clone, Copy)]
pub(crate) struct Hello {
    pub(crate) bytes: u64,
    pub(crate) build_time: Duration,
}

impl Programs {
    pub(crate) fn new(peers: Option<PathBuf>) -> Result<Self> {
        // This program is TARGET/release/examples/compare.
        let this = std::env::current_exe()?;
        let target = this.ancestors().nth(3).context("no target directory")?;
        Ok(Self {
            peers: peers.unwrap_or_else(|| target.join("peers")),
            target: target.into(),
        })
    }

    /// Builds one server at a time, and each peer alone, so that no cargo features mix.
    pub(crate) fn build(&self, servers: &[Server]) -> Result<()> {
        if servers.iter().any(|server| server.is_ours()) {
            let mut build = cargo_build(&Path::new(BENCHES).join(".."), &self.target);
            run(build.args(["-p", "mcp-sansio-tests", "--bin", "fixture-server"]))?;
        }
        for peer in servers.iter().filter(|server| server.is_peer()) {
            let (name, peers) = (peer.to_string(), Path::new(BENCHES).join("peers"));
            run(cargo_build(&peers.join(&name), &self.peers.join(&name)).arg("--locked"))?;
        }
        Ok(())
    }

    /// Builds a hello server from nothing, on two cores. Downloads are not timed.
    pub(crate) fn build_hello(&self, server: Server) -> Result<Hello> {
        let (package, arguments, program) = match server {
            Server::Rmcp => (
                "peers/rmcp-hello".into(),
                "--locked".into(),
                "peer-rmcp-hello".into(),
            ),
            _ => (
                format!("../adapters/{server}"),
                format!("--example=hello-{server}"),
                format!("examples/hello-{server}"),
            ),
        };
        let (package, target) = (Path::new(BENCHES).join(package), self.target.join("hello"));
        ensure!(package.exists(), "{} is missing", package.display());
        run(Command::new("cargo").arg("fetch").current_dir(&package))?;
        if target.exists() {
            fs::remove_dir_all(&target)?;
        }
        pin_self(BOTH_CORES)?;
        let started = Instant::now();
        run(cargo_build(&package, &target).args([&arguments, "--quiet"]))?;
        let build_time = started.elapsed();
        let program = target.join("release").join(program);
        run(Command::new("strip").arg(&program))?;
        let bytes = fs::metadata(program)?.len();
        fs::remove_dir_all(&target)?;
        Ok(Hello { bytes, build_time })
    }

    /// Starts a fresh server on one core, and moves this process to the other. With more than one
    /// thread the server has both.
    pub(crate) fn start(
        &self,
        server: Server,
        row: &str,
        threads: usize,
        flags: &[&str],
    ) -> Result<Running> {
        pin_self(LOAD_CORE)?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let (mut command, name) = (Command::new("taskset"), server.to_string());
        command.args(["-c", if threads > 1 { BOTH_CORES } else { SERVER_CORE }]);
        if server.is_ours() {
            command.arg(self.target.join("release/fixture-server"));
            command.args([
                "--runtime",
                &name,
                "--threads",
                &threads.to_string(),
                "--listen",
            ]);
        } else if server.is_peer() {
            command.arg(self.peers.join(format!("{name}/release/peer-{name}")));
        } else {
            command.arg(std::env::current_exe()?);
            command.args(["--rows", row, "--serve-floor"]);
        }
        command.arg(address.to_string()).args(flags);
        let child = command.stdout(Stdio::null()).spawn()?;
        let mut running = Running { child, address };
        let started = Instant::now();
        while TcpStream::connect(address).is_err() {
            if let Some(status) = running.child.try_wait()? {
                bail!("the server ended at once, {status}");
            }
            ensure!(
                started.elapsed().as_secs() < 10,
                "the server never listened"
            );
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(running)
    }
}

/// A server's process, which ends when this is dropped.
pub(crate) struct Running {
    child: Child,
    pub(crate) address: SocketAddr,
}

impl Running {
    /// The time that its threads have spent on a CPU, in the kernel or out of it.
    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        let mut nanoseconds = 0;
        for task in fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            nanoseconds += first_number(&fs::read_to_string(task?.path().join("schedstat"))?)?;
        }
        Ok(Duration::from_nanos(nanoseconds))
    }

    pub(crate) fn resident_kib(&self) -> Result<u64> {
        let totals = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.child.id()))?;
        first_number(totals.split_once("\nRss:").context("no Rss line")?.1)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // These fail only if it has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn cargo_build(package: &Path, target: &Path) -> Command {
    let mut command = Command::new("nice");
    command.args(["-n", "19", "cargo", "build", "--release", "--manifest-path"]);
    command.arg(package.join("Cargo.toml"));
    command.arg("--target-dir").arg(target);
    command
}

fn pin_self(cores: &str) -> Result<()> {
    run(Command::new("taskset").args(["-pc", cores, &std::process::id().to_string()]))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.stdout(Stdio::null()).status();
    let status = status.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

fn first_number(text: &str) -> Result<u64> {
    Ok(text.split_whitespace().next().unwrap_or("").parse()?)
}
