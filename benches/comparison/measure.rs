//! One run of one row against one fresh server.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::load::{Cycle, Load};
use crate::rows::{Measure, Row, Traffic};
use crate::servers::{Hello, Programs, Running, Server};
use crate::step::Step;

pub(crate) struct Meter {
    programs: Programs,
    period: Duration,
    /// A clean build is slow, so one serves both of its rows and every repeat.
    hellos: BTreeMap<Server, Hello>,
}

pub(crate) struct Reading {
    /// In the row's unit. Lower is better.
    pub(crate) value: f64,
    /// What shows whether the run was sound.
    pub(crate) detail: String,
}

impl Meter {
    pub(crate) fn new(programs: Programs, period: Duration) -> Self {
        Self {
            programs,
            period,
            hellos: BTreeMap::new(),
        }
    }

    pub(crate) fn measure(&mut self, row: &Row, server: Server) -> Result<Reading> {
        let start = || self.programs.start(server, row.name, row.threads, &[]);
        let value = match &row.measure {
            Measure::Cpu(traffic) => return Ok(self.drive(&start()?, traffic)?.0),
            Measure::Latency(traffic) => {
                let (reading, mut times) = self.drive(&start()?, traffic)?;
                times.sort();
                let value = micros(times[times.len() / 2]);
                return Ok(Reading { value, ..reading });
            }
            &Measure::Memory { count, streams } => memory(&start()?, count, streams)?,
            Measure::Size => self.hello(server)?.bytes as f64 / 1e6,
            Measure::BuildTime => self.hello(server)?.build_time.as_secs_f64(),
        };
        let detail = String::new();
        Ok(Reading { value, detail })
    }

    /// Returns the CPU time for each unit of work, and how long each cycle took.
    fn drive(&self, server: &Running, traffic: &Traffic) -> Result<(Reading, Vec<Duration>)> {
        let mut load = Load::new(server.address)?;
        for _ in 0..traffic.connections {
            load.connect()?;
            load.run_once(&traffic.setup)?;
        }
        load.run(&traffic.cycle, self.period / 5)?;

        let (cpu_before, started) = (server.cpu_time()?, Instant::now());
        let times = load.run(&traffic.cycle, self.period)?;
        let (elapsed, cpu) = (started.elapsed(), server.cpu_time()? - cpu_before);

        let units = times.len() as f64 * traffic.units_per_cycle() as f64;
        let rate = units / elapsed.as_secs_f64();
        let busy = 100.0 * cpu.div_duration_f64(elapsed);
        let reading = Reading {
            value: micros(cpu) / units,
            detail: format!("{rate:.0}/s, server {busy:.0}% busy"),
        };
        Ok((reading, times))
    }

    fn hello(&mut self, server: Server) -> Result<Hello> {
        Ok(match self.hellos.entry(server) {
            Entry::Occupied(built) => *built.get(),
            Entry::Vacant(slot) => *slot.insert(self.programs.build_hello(server)?),
        })
    }
}

/// The growth of resident memory for each session, after a few have paid the one-time costs.
fn memory(server: &Running, count: usize, streams: bool) -> Result<f64> {
    let mut cycle = Cycle::new([Step::initialize(), Step::initialized()]);
    let mut load = Load::new(server.address)?;
    match streams {
        true => cycle.steps.push(Step::listen()),
        false => load.connect()?,
    }
    let mut resident_after = |sessions| -> Result<f64> {
        for _ in 0..sessions {
            if streams {
                load.connect()?;
            }
            load.run_once(&cycle)?;
        }
        std::thread::sleep(Duration::from_millis(100));
        load.check_open()?;
        Ok(server.resident_kib()? as f64)
    };
    let before = resident_after(64)?;
    Ok((resident_after(count)? - before) / count as f64)
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
