//! Every row of the comparison, as data: its workload and its targets.

use serde_json::json;

use crate::load::Cycle;
use crate::report::Target::{self, AtMost, NearFloor, ShareOfFloor, TimesBestPeer};
use crate::servers::Server::{self, Floor, Rmcp, TowerMcp, Turbomcp};
use crate::step::Era::{self, Session, Stateless};
use crate::step::{Expect, Step};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const PLAIN: &str = "The quick brown fox jumps over the lazy dog. ";
const ESCAPES: &str = "\tsay(\"a\\b\");\n";
const CODE: &str = include_str!("answer.rs");
const NON_ASCII: &str = "Größe, размер, 大小 🍐 ";

pub(crate) struct Row {
    /// What `--rows` calls it.
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) measure: Measure,
    pub(crate) targets: &'static [Target],
    /// Who runs it beside our adapters.
    others: &'static [Server],
    /// How many threads our adapters get. With more than one they share a core with the load.
    pub(crate) threads: usize,
}

pub(crate) enum Measure {
    /// The server's CPU time for each call, frame or session.
    Cpu(Traffic),
    /// The median time of a cycle.
    Latency(Traffic),
    /// Resident memory for each of `count` sessions, which may keep a GET stream open.
    Memory { count: usize, streams: bool },
    /// The hello server, stripped.
    Size,
    /// The hello server's release build, from nothing.
    BuildTime,
}

pub(crate) struct Traffic {
    pub(crate) connections: usize,
    /// Run once on each connection, unmeasured.
    pub(crate) setup: Cycle,
    pub(crate) cycle: Cycle,
}

/// The rows that run by default.
#[rustfmt::skip]
pub(crate) fn standard() -> Vec<Row> {
    use Measure::{BuildTime, Cpu, Latency, Memory, Size};
    let mut pipelined = echo(Stateless, PLAIN, 64, 64);
    pipelined.cycle.pipeline = 16;
    let churn = Traffic::new(Stateless, 64, [Step::initialize(), Step::initialized(), Step::delete()]);
    vec![
        row("stateless", "Stateless 64 B call", Cpu(echo(Stateless, PLAIN, 64, 64)), &[TimesBestPeer(3.0), ShareOfFloor(0.85)]),
        row("session", "64 B call in a session", Cpu(echo(Session, PLAIN, 64, 64)), &[TimesBestPeer(2.4)]),
        row("pipelined", "16 pipelined calls per write", Cpu(pipelined), &[TimesBestPeer(12.0)]),
        row("latency", "Latency, one connection", Latency(echo(Stateless, PLAIN, 64, 1)), &[NearFloor(0.15)]),
        row("64k", "64 KiB echo", Cpu(echo(Stateless, PLAIN, 64 * KIB, 8)), &[TimesBestPeer(2.0)]),
        row("1m", "1 MiB echo", Cpu(echo(Stateless, PLAIN, MIB, 4)), &[TimesBestPeer(2.0)]),
        row("frames", "Progress frame, stateless", Cpu(stream(Stateless)), &[TimesBestPeer(10.0)]),
        row("session-frames", "Progress frame in a session", Cpu(stream(Session)), &[TimesBestPeer(8.0)]),
        row("churn", "Open and close a session", Cpu(churn), &[TimesBestPeer(1.6)]),
        row("idle", "Idle session", Memory { count: 10_000, streams: false }, &[AtMost(0.5)]),
        row("idle-stream", "Idle session with a GET stream", Memory { count: 5_000, streams: true }, &[AtMost(2.0)]),
        row("size", "Hello server, stripped size", Size, &[TimesBestPeer(3.0)]),
        row("build", "Hello server, clean build", BuildTime, &[TimesBestPeer(2.0)]),
    ]
}

/// The rows that `--extra` adds. They have no targets.
#[rustfmt::skip]
pub(crate) fn extra() -> Vec<Row> {
    let cpu = |name, title, traffic| row(name, title, Measure::Cpu(traffic), &[]);
    let sleep = Step::call(Stateless, "sleep", json!({ "ms": 1 }), "done", 0);
    let blocking = Step::call(Stateless, "echo_blocking", json!({ "text": PLAIN }), PLAIN, 0);
    let mut traced = echo(Stateless, PLAIN, 64, 64);
    traced.cycle.steps[0].is_traced = true;
    let mut reconnect = echo(Stateless, PLAIN, 64, 64);
    reconnect.cycle.reconnect = true;
    vec![
        cpu("escapes", "64 KiB of text full of escapes", echo(Stateless, ESCAPES, 64 * KIB, 8)),
        cpu("code", "64 KiB of source code", echo(Stateless, CODE, 64 * KIB, 8)),
        cpu("non-ascii", "64 KiB of non-ASCII text", echo(Stateless, NON_ASCII, 64 * KIB, 8)),
        Row { others: &[Rmcp, Turbomcp], ..cpu("record", "One record in and out", records(1, 64)) },
        Row { others: &[Rmcp, Turbomcp], ..cpu("records", "500 records in and out", records(500, 8)) },
        cpu("4k", "4 KiB echo", echo(Stateless, PLAIN, 4 * KIB, 64)),
        cpu("256k", "256 KiB echo", echo(Stateless, PLAIN, 256 * KIB, 8)),
        cpu("8m", "8 MiB echo", echo(Stateless, PLAIN, 8 * MIB, 2)),
        Row { others: &[], ..cpu("sleep", "A handler that waits 1 ms", Traffic::new(Stateless, 256, [sleep])) },
        Row { others: &[], ..cpu("blocking", "A blocking handler", Traffic::new(Stateless, 64, [blocking])) },
        Row { others: &[], threads: 2, ..cpu("threads", "Two threads", echo(Stateless, PLAIN, 64, 64)) },
        cpu("traced", "A header that changes with each call", traced),
        cpu("reconnect", "A new connection for each call", reconnect),
        cpu("10k", "10,000 connections", echo(Stateless, PLAIN, 64, 10_000)),
    ]
}

impl Row {
    pub(crate) fn applies_to(&self, server: Server) -> bool {
        match self.measure {
            Measure::Cpu(_) | Measure::Latency(_) => {
                server.is_ours() || self.others.contains(&server)
            }
            Measure::Memory { .. } => server != Floor,
            Measure::Size | Measure::BuildTime => server.has_hello(),
        }
    }

    pub(crate) fn unit(&self) -> &'static str {
        match self.measure {
            Measure::Cpu(_) => "µs CPU",
            Measure::Latency(_) => "µs p50",
            Measure::Memory { .. } => "KiB",
            Measure::Size => "MB",
            Measure::BuildTime => "s",
        }
    }

    pub(crate) fn traffic(&self) -> Option<&Traffic> {
        match &self.measure {
            Measure::Cpu(traffic) | Measure::Latency(traffic) => Some(traffic),
            _ => None,
        }
    }
}

impl Traffic {
    fn new(era: Era, connections: usize, steps: impl Into<Vec<Step>>) -> Self {
        let cycle = Cycle::new(steps);
        // Waiting for an answer on each new connection keeps the accept queue short.
        let setup = match era {
            Session => Cycle::new([Step::initialize(), Step::initialized()]),
            Stateless => cycle.clone(),
        };
        Self {
            connections,
            setup,
            cycle,
        }
    }

    pub(crate) fn all_steps(&self) -> Vec<Step> {
        [&self.cycle.steps[..], &self.setup.steps].concat()
    }

    /// How many of the things that the row counts are in one cycle.
    pub(crate) fn units_per_cycle(&self) -> u64 {
        match self.cycle.steps[0].expect {
            Expect::Text {
                frames: frames @ 1..,
                ..
            } => frames.into(),
            _ => self.cycle.pipeline,
        }
    }
}

fn row(
    name: &'static str,
    title: &'static str,
    measure: Measure,
    targets: &'static [Target],
) -> Row {
    Row {
        name,
        title,
        measure,
        targets,
        others: &[Floor, Rmcp, Turbomcp, TowerMcp],
        threads: 1,
    }
}

fn echo(era: Era, pattern: &str, size: usize, connections: usize) -> Traffic {
    let text = pattern.repeat(size.div_ceil(pattern.len()));
    let text = &text[..text.floor_char_boundary(size)];
    let call = Step::call(era, "echo", json!({ "text": text }), text, 0);
    Traffic::new(era, connections, [call])
}

fn records(count: u64, connections: usize) -> Traffic {
    let record = |index: u64| {
        json!({
            "active": index.is_multiple_of(3),
            "id": index * 7919,
            "name": format!("customer {}", index * index),
            "score": index as f64 / 8.0,
            "tags": ["red", "large"],
        })
    };
    let table = json!({ "records": Vec::from_iter((1..=count).map(record)) });
    let text = table.to_string();
    Traffic::new(
        Stateless,
        connections,
        [Step::call(Stateless, "echo_records", table, &text, 0)],
    )
}

fn stream(era: Era) -> Traffic {
    const FRAMES: u32 = 1000;
    let call = Step::call(era, "stream", json!({ "count": FRAMES }), "done", FRAMES);
    Traffic::new(era, 16, [call])
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::time::Duration;

    use super::*;
    use crate::load::Load;

    #[test]
    fn the_floor_passes_the_checks_of_every_standard_workload() {
        for traffic in standard().iter().filter_map(Row::traffic) {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let mut load = Load::new(listener.local_addr().unwrap()).unwrap();
            let steps = traffic.all_steps();
            std::thread::spawn(move || crate::floor::serve(listener, &steps));
            load.connect().unwrap();
            load.run_once(&traffic.setup).unwrap();
            assert_eq!(load.run(&traffic.cycle, Duration::ZERO).unwrap().len(), 1);
        }
    }
}
