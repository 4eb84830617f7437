//! A server's rate, CPU time and memory over the tenths of a run.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::comparison::servers::Running;

pub(crate) struct Log<'a> {
    server: &'a Running,
    since: Instant,
    cpu: Duration,
    resident: Vec<f64>,
}

impl<'a> Log<'a> {
    /// Prints a table's head, and starts the first tenth.
    pub(crate) fn start(server: &'a Running, title: &str) -> Result<Self> {
        println!("\n{title}\n");
        println!("| Tenth | Requests/s | CPU µs/request | Resident MiB |\n|--:|--:|--:|--:|");
        Ok(Self {
            server,
            since: Instant::now(),
            cpu: server.cpu_time()?,
            resident: Vec::new(),
        })
    }

    /// Ends a tenth, prints its row, and gives its rate.
    pub(crate) fn note(&mut self, requests: u64) -> Result<f64> {
        let (cpu, resident) = (self.server.cpu_time()?, resident_mib(self.server)?);
        let rate = requests as f64 / self.since.elapsed().as_secs_f64();
        let cost = (cpu - self.cpu).as_secs_f64() * 1e6 / requests as f64;
        self.resident.push(resident);
        let tenth = self.resident.len();
        println!("| {tenth} | {rate:.0} | {cost:.1} | {resident:.1} |");
        (self.since, self.cpu) = (Instant::now(), cpu);
        Ok(rate)
    }

    /// Fails if memory grew by more than 2% and half a MiB after the second tenth.
    pub(crate) fn check_flat(&self) -> Result<()> {
        let warm = self.resident[1];
        let most = self.resident[1..].iter().copied().fold(0.0, f64::max);
        ensure!(
            most <= warm * 1.02 + 0.5,
            "memory grew from {warm:.1} to {most:.1} MiB"
        );
        Ok(())
    }
}

pub(crate) fn resident_mib(server: &Running) -> Result<f64> {
    Ok(server.resident_kib()? as f64 / 1024.0)
}
