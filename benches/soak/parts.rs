//! The loads.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::comparison::answer::Answer;
use crate::comparison::load::{Cycle, Load};
use crate::comparison::servers::Running;
use crate::comparison::step::{Era, FIRST_ID, Step};
use crate::log::{Log, resident_mib};

const MILLION: u32 = 1_000_000;

/// What a million-frame call costs while its client does not read, and once it has read it all.
pub(crate) fn unread(server: &Running, era: Era) -> Result<()> {
    const MOST_MIB: f64 = 8.0;
    let mut client = Paced::connect(server)?;
    for step in [Step::initialize(), Step::initialized(), call(era, 1)] {
        client.send(&step)?;
        client.receive(&step)?;
    }
    let (before, step) = (resident_mib(server)?, call(era, MILLION));
    client.send(&step)?;
    sleep(Duration::from_secs(3));
    let stalled = resident_mib(server)? - before;
    client.receive(&step)?;
    let read = resident_mib(server)? - before;
    let name = match era {
        Era::Stateless => "stateless",
        Era::Session => "in a session",
    };
    println!(
        "A million frames, {name}: +{stalled:.1} MiB unread, +{read:.1} MiB once all are read"
    );
    ensure!(stalled <= MOST_MIB, "that is over {MOST_MIB} MiB");
    Ok(())
}

/// A million calls in one session. With `frames`, each is a stream that is kept for resumption.
pub(crate) fn session(server: &Running, frames: u32) -> Result<()> {
    let mut load = open(server, 1, handshake())?;
    let calls = Cycle {
        pipeline: 50,
        ..Cycle::new([call(Era::Session, frames)])
    };
    let title = format!("One session, a million calls with {frames} progress frames each");
    let (mut log, tenth) = (Log::start(server, &title)?, u64::from(MILLION) / 10);
    for _ in 0..10 {
        for _ in 0..tenth / calls.pipeline {
            load.run_once(&calls)?;
        }
        log.note(tenth)?;
    }
    log.check_flat()
}

/// Holds `streams` GET streams open. Meanwhile lasting sessions make calls, and visitors connect,
/// start a session, make calls of both eras, and delete the session with a stream still kept.
pub(crate) fn churn(server: &Running, streams: usize, rate: u32, period: Duration) -> Result<()> {
    const CLIENTS: usize = 16;
    let mut listeners = open(
        server,
        streams,
        [handshake(), vec![Step::listen()]].concat(),
    )?;
    let mut regulars = open(server, CLIENTS, handshake())?;
    let calls = [
        call(Era::Session, 0),
        call(Era::Stateless, 0),
        call(Era::Stateless, 10),
    ];
    let last = vec![call(Era::Session, 10), Step::delete()];
    let visit = Cycle::new([handshake(), calls.to_vec(), last].concat());
    let calls = Cycle::new(calls);
    let round = (CLIENTS * (visit.steps.len() + calls.steps.len())) as u32;

    let title = format!("{streams} open streams, calls and session churn for {period:?}");
    let mut log = Log::start(server, &title)?;
    let (start, mut sent) = (Instant::now(), 0);
    let mut slowest = f64::MAX;
    for tenth in 1..=10 {
        let before = sent;
        while start.elapsed() < period * tenth / 10 {
            regulars.run(&calls, Duration::ZERO)?;
            let mut visitors = Load::new(server.address)?;
            (0..CLIENTS).try_for_each(|_| visitors.connect())?;
            visitors.run(&visit, Duration::ZERO)?;
            sent += u64::from(round);
            sleep((Duration::from_secs(sent) / rate).saturating_sub(start.elapsed()));
        }
        slowest = slowest.min(log.note(sent - before)?);
        listeners.check_open()?;
    }
    ensure!(
        slowest >= 0.9 * f64::from(rate),
        "the rate fell to {slowest:.0}/s"
    );
    log.check_flat()
}

fn handshake() -> Vec<Step> {
    vec![Step::initialize(), Step::initialized()]
}

fn call(era: Era, frames: u32) -> Step {
    match frames {
        0 => Step::call(era, "echo", json!({ "text": "hello" }), "hello", 0),
        _ => Step::call(era, "stream", json!({ "count": frames }), "done", frames),
    }
}

/// Connections that have each taken these steps.
fn open(server: &Running, connections: usize, steps: Vec<Step>) -> Result<Load> {
    let (mut load, cycle) = (Load::new(server.address)?, Cycle::new(steps));
    for _ in 0..connections {
        load.connect()?;
        load.run_once(&cycle)?;
    }
    Ok(load)
}

/// A connection that reads only when it is told to, which a [`Load`] cannot do.
struct Paced {
    stream: TcpStream,
    answer: Answer,
}

impl Paced {
    fn connect(server: &Running) -> Result<Self> {
        let stream = TcpStream::connect(server.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(20)))?;
        let answer = Answer::default();
        Ok(Self { stream, answer })
    }

    fn send(&mut self, step: &Step) -> Result<()> {
        let mut request = Vec::new();
        step.write(&mut request, &self.answer.session, FIRST_ID)?;
        Ok(self.stream.write_all(&request)?)
    }

    fn receive(&mut self, step: &Step) -> Result<()> {
        let (mut input, mut buffer) = (Vec::new(), vec![0; 64 * 1024]);
        loop {
            let len = self.stream.read(&mut buffer)?;
            ensure!(len > 0, "the connection was closed");
            input.extend_from_slice(&buffer[..len]);
            let mut rest = &input[..];
            if self.answer.read(&mut rest, &step.expect, FIRST_ID)? {
                return Ok(());
            }
            input.drain(..input.len() - rest.len());
        }
    }
}
