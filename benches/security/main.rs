//! Times calls with TLS and with tokens beside plain ones. `benches/security/run` runs it.

#[path = "../comparison/answer.rs"]
mod answer;
mod load;
#[allow(dead_code, reason = "the comparison uses the rest")]
#[path = "../comparison/servers.rs"]
mod servers;
#[allow(dead_code, reason = "the comparison uses the rest")]
#[path = "../comparison/step.rs"]
mod step;

use std::fs;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use mcp_sansio_tests::credentials::{Certificates, Issuer, SigningKey};

use crate::load::{CONNECTIONS, Load};
use crate::servers::{Programs, Server};

const RESOURCE: &str = "https://mcp.example.com/mcp";
const STATIC_TOKEN: &str = "0123456789abcdef0123456789abcdef";
/// A run in which each call has a new token ends when these are spent.
const DISTINCT_JWTS: usize = 30 * CONNECTIONS;

/// Times calls of `echo` with TLS and with tokens beside plain ones, on Linux.
///
/// Each run has a fresh server on core 0 and the load on core 1, and checks every answer. The
/// figure is the server's CPU time for one call. The certificate and the JWTs use P-256.
#[derive(Parser)]
#[command(name = "security")]
struct Flags {
    /// The adapters to run
    #[arg(long, value_delimiter = ',', default_value = "tokio,smol,mio")]
    servers: Vec<Server>,
    /// Measured time in each run, after a fifth as much to warm up
    #[arg(long, default_value_t = 1.0)]
    seconds: f64,
    /// Runs to take the median of
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
}

/// What one row's calls carry, and the flags of its server.
#[derive(Clone, Default)]
struct Guard<'a> {
    flags: Vec<&'a str>,
    tokens: &'a [String],
    tls: Option<&'a Certificates>,
    reconnects: bool,
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    let has_tls = |server: &Server| server.is_ours() && *server != Server::Tower;
    ensure!(
        flags.servers.iter().all(has_tls),
        "--servers takes tokio, smol and mio"
    );
    let programs = Programs::new(None)?;

    let certificates = Certificates::generate();
    let pem = programs.target.join("security.pem");
    fs::write(&pem, format!("{}{}", certificates.chain, certificates.key))?;
    let pem = pem.display().to_string();
    let key = SigningKey::generate(Some("bench"));
    let issuer = Issuer::start(&key, None);
    let sign = |user| key.sign(&issuer.claims(&format!("user-{user}"), RESOURCE));
    let jwts = Vec::from_iter((0..DISTINCT_JWTS).map(sign));
    let (user, secret) = (format!("alice={STATIC_TOKEN}"), [STATIC_TOKEN.into()]);

    let plain = Guard::default();
    let jwt = plain.with_tokens(
        &["--jwt-issuer", &issuer.url, "--resource", RESOURCE],
        &jwts[..CONNECTIONS],
    );
    let rows = [
        ("plain", plain.clone()),
        (
            "static token",
            plain.with_tokens(&["--token", &user], &secret),
        ),
        ("JWT, seen before", jwt.clone()),
        ("JWT, a new one each call", jwt.with_tokens(&[], &jwts)),
        ("TLS", plain.with_tls(&certificates, &pem)),
        (
            "TLS and JWT, seen before",
            jwt.with_tls(&certificates, &pem),
        ),
        ("plain, a connection each call", plain.reconnecting()),
        (
            "TLS, a full handshake each call",
            plain.with_tls(&certificates, &pem).reconnecting(),
        ),
    ];

    let line = |cell: &dyn Fn(&Server) -> String| String::from_iter(flags.servers.iter().map(cell));
    println!(
        "| Server CPU for one call, µs |{}",
        line(&|server| format!(" {server} |"))
    );
    println!("|---|{}", line(&|_| "--:|".into()));
    let period = Duration::try_from_secs_f64(flags.seconds)?;
    for (title, guard) in &rows {
        let mut cells = String::new();
        for &server in &flags.servers {
            let runs = (0..flags.repeats.get()).map(|_| measure(&programs, server, guard, period));
            let mut runs = runs.collect::<Result<Vec<_>>>()?;
            runs.sort_by(f64::total_cmp);
            cells += &format!(" {:.1} |", runs[runs.len() / 2]);
        }
        println!("| {title} |{cells}");
    }
    Ok(fs::remove_file(pem)?)
}

fn measure(programs: &Programs, server: Server, guard: &Guard, period: Duration) -> Result<f64> {
    let running = programs.start(server, "", 1, &guard.flags)?;
    let mut load = Load::new(running.address, guard)?;
    let most_calls = match guard.tokens.len() {
        DISTINCT_JWTS => DISTINCT_JWTS,
        _ => usize::MAX,
    };
    let mut run = |period, most_calls| {
        let (started, mut calls) = (Instant::now(), 0);
        while calls == 0 || (started.elapsed() < period && calls < most_calls) {
            calls += load.round()?;
        }
        anyhow::Ok(calls)
    };
    run(period / 5, most_calls / 6)?;
    let before = running.cpu_time()?;
    let calls = run(period, most_calls / 6 * 5)?;
    Ok((running.cpu_time()? - before).as_secs_f64() * 1e6 / calls as f64)
}

impl<'a> Guard<'a> {
    fn with_tokens(&self, flags: &[&'a str], tokens: &'a [String]) -> Self {
        let flags = [&self.flags, flags].concat();
        Self {
            flags,
            tokens,
            ..*self
        }
    }

    fn with_tls(&self, certificates: &'a Certificates, pem: &'a str) -> Self {
        let flags = [&self.flags[..], &["--tls-cert", pem, "--tls-key", pem]].concat();
        Self {
            flags,
            tls: Some(certificates),
            ..*self
        }
    }

    fn reconnecting(&self) -> Self {
        Self {
            reconnects: true,
            ..self.clone()
        }
    }
}
