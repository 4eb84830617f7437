//! What a local process has used.

use std::time::Duration;

use anyhow::{Context, Result};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

#[derive(Clone, Copy)]
pub(crate) struct Usage {
    /// In user and kernel mode, on all threads.
    pub(crate) cpu: Duration,
    pub(crate) resident_bytes: u64,
}

impl Usage {
    pub(crate) fn of(pid: u32) -> Result<Self> {
        let (mut system, key) = (System::new(), Pid::from_u32(pid));
        let wanted = ProcessRefreshKind::nothing()
            .with_cpu()
            .with_memory()
            .without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[key]), true, wanted);
        let process = system
            .process(key)
            .with_context(|| format!("there is no process with the id {pid}"))?;
        Ok(Self {
            cpu: Duration::from_millis(process.accumulated_cpu_time()),
            resident_bytes: process.memory(),
        })
    }
}
