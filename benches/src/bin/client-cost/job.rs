//! One run of one client. rmcp's client includes this file, so that both are measured alike.

use std::fs;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

pub(crate) struct Job {
    pub(crate) url: String,
    pub(crate) stateless: bool,
    /// How many calls are under way at once.
    pub(crate) callers: u32,
    /// How many calls each caller makes, one after another.
    pub(crate) calls: u32,
    pub(crate) text: String,
}

impl Job {
    pub(crate) fn parse(arguments: &[String]) -> Result<Self> {
        let [url, era, callers, calls, bytes] = arguments else {
            bail!("expected URL stateless|session CALLERS CALLS BYTES");
        };
        Ok(Self {
            url: url.clone(),
            stateless: era == "stateless",
            callers: callers.parse()?,
            calls: calls.parse()?,
            text: "x".repeat(bytes.parse()?),
        })
    }

    pub(crate) fn check(&self, answer: Option<&str>) -> Result<()> {
        ensure!(answer == Some(&self.text), "the echo is wrong");
        Ok(())
    }

    /// Has each caller make a few calls to warm up, then the real ones, and prints the nanoseconds
    /// of CPU that the whole process took for each.
    pub(crate) fn measure(&self, mut run: impl FnMut(u32) -> Result<()>) -> Result<()> {
        run(self.calls.div_ceil(10))?;
        let before = cpu_time()?;
        run(self.calls)?;
        let spent = cpu_time()? - before;
        println!("{}", (spent / (self.callers * self.calls)).as_nanos());
        Ok(())
    }
}

/// The time that all threads have spent on a CPU, in the kernel or out of it.
fn cpu_time() -> Result<Duration> {
    let mut nanoseconds = 0;
    for task in fs::read_dir("/proc/self/task")? {
        let figures = fs::read_to_string(task?.path().join("schedstat"))?;
        nanoseconds += figures
            .split(' ')
            .next()
            .unwrap_or_default()
            .parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanoseconds))
}
