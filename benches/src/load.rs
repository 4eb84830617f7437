//! A whole run: connecting, the load, and the progress on the way.

use std::io::{IsTerminal, stderr};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use mcp_sansio_tokio::client::Client;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::flags::{Flags, Workload};
use crate::pace::Pace;
use crate::process::Usage;
use crate::report::{Measured, Report, ServerUsage};
use crate::tally::{Fault, FaultKind, Success, Tally};
use crate::workload::Target;

/// Handshakes at a time, which keeps within any listener's queue.
const CONNECTING: usize = 64;
/// Keeps a connection to a dead server from spinning.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(20);

struct Load {
    target: Arc<Target>,
    workload: Workload,
    pace: Pace,
    tally: Mutex<Tally>,
}

pub(crate) async fn run(flags: Arc<Flags>) -> Result<Report> {
    if flags.workload == Workload::Idle && flags.rate.is_some() {
        bail!("--rate does not apply to the idle workload");
    }
    if matches!(flags.workload, Workload::Churn | Workload::Idle) && flags.tool.is_some() {
        bail!("--tool does not apply to the churn and idle workloads");
    }
    if flags.workload == Workload::Churn
        && flags
            .revision
            .is_some_and(|revision| revision.is_stateless())
    {
        bail!("the churn workload needs a revision that has sessions");
    }
    let server_usage = || flags.pid.map(Usage::of).transpose();
    let at_rest = server_usage()?;

    let mut target = Target::new(flags.clone())?;
    let server = target.probe().await;
    let server = server.with_context(|| format!("cannot use {}", flags.url))?;
    let target = Arc::new(target);
    let clients = connect_all(&target, &flags).await?;

    let (server_before, own_before) = (server_usage()?, Usage::of(std::process::id())?);
    let pace = Pace::new(flags.duration, flags.rate);
    let load = Arc::new(Load {
        target,
        workload: flags.workload,
        pace,
        tally: Mutex::new(Tally::new()),
    });
    let workers: JoinSet<_> = clients
        .into_iter()
        .map(|client| load.clone().work(client))
        .collect();
    let (server_at_end, elapsed, clients) = load.follow(&flags, workers).await;
    let own_cpu = Usage::of(std::process::id())?.cpu - own_before.cpu;
    let closing: JoinSet<_> = clients
        .into_iter()
        .flatten()
        .map(|client| async move { client.close().await })
        .collect();
    closing.join_all().await;

    // A server that died under the load has already shown in the errors.
    let usage = at_rest
        .zip(server_before)
        .zip(server_at_end)
        .map(|((at_rest, before), after)| ServerUsage {
            at_rest,
            before,
            after,
        });
    let measured = Measured {
        server,
        elapsed,
        own_cpu,
        usage,
        late_frames: load.target.late_frames.load(Relaxed),
        not_started: load.pace.not_started(elapsed),
    };
    Ok(Report::new(&flags, &load.tally(), measured))
}

/// One client for each connection. Those of the churn workload connect as they go.
async fn connect_all(target: &Arc<Target>, flags: &Flags) -> Result<Vec<Option<Client>>> {
    let wanted = flags.connections.get();
    if flags.workload == Workload::Churn {
        return Ok(vec![None; wanted]);
    }
    let mut clients = Vec::new();
    while clients.len() < wanted {
        let connect = |target: Arc<Target>| async move { target.connect().await };
        let batch: JoinSet<_> = (0..CONNECTING.min(wanted - clients.len()))
            .map(|_| connect(target.clone()))
            .collect();
        let outcomes = batch.join_all().await;
        let connected = clients.len() + outcomes.iter().flatten().count();
        let shortfall = || format!("only {connected} of {wanted} clients could connect");
        for client in outcomes {
            clients.push(Some(client.with_context(shortfall)?));
        }
    }
    Ok(clients)
}

impl Load {
    async fn work(self: Arc<Self>, client: Option<Client>) -> Option<Client> {
        if let (Workload::Idle, Some(client)) = (self.workload, &client) {
            self.hold(client).await;
        }
        while let Some(from) = self.pace.next().await
            && self.workload != Workload::Idle
        {
            let outcome = match &client {
                Some(client) => self.target.call(client, from).await,
                None => self.target.churn().await,
            };
            let is_unreachable = matches!(outcome, Err(Fault(FaultKind::Connection, _)));
            self.tally().record(from.elapsed(), outcome);
            if is_unreachable {
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
        client
    }

    /// A stream succeeds by lasting. Its latency is the time that it took to open.
    async fn hold(&self, client: &Client) {
        let (from, mut opening) = (Instant::now(), None);
        let listen = async {
            let mut changes = self.target.listen(client).await?;
            opening = Some(from.elapsed());
            while changes.next().await?.is_some() {}
            Err(Fault(
                FaultKind::WrongAnswer,
                "the server ended the stream".into(),
            ))
        };
        // Long enough for the server's memory to be read with the streams still open.
        let lasted = async {
            self.pace.ended().await;
            sleep(Duration::from_millis(100)).await;
        };
        let outcome = tokio::select! {
            ended = listen => ended,
            () = lasted => Ok(Success::default()),
        };
        let never_opened = || {
            Fault(
                FaultKind::Timeout,
                "the stream did not open within the run".into(),
            )
        };
        let outcome = outcome.and_then(|success| opening.map(|_| success).ok_or_else(never_opened));
        self.tally().record(opening.unwrap_or_default(), outcome);
    }

    /// Waits for the end or for Ctrl-C, and then for the calls that are still running.
    async fn follow(
        &self,
        flags: &Flags,
        workers: JoinSet<Option<Client>>,
    ) -> (Option<Usage>, Duration, Vec<Option<Client>>) {
        let is_live = stderr().is_terminal();
        tokio::select! {
            () = self.pace.ended() => {}
            Ok(()) = tokio::signal::ctrl_c() => self.pace.stop(),
            () = self.show_progress(flags.duration), if is_live => {}
        }
        if is_live {
            eprint!("\r\x1b[K");
        }
        let read_usage = || flags.pid.and_then(|pid| Usage::of(pid).ok());
        let held =
            (self.workload == Workload::Idle).then(|| (read_usage(), self.pace.start.elapsed()));
        let clients = workers.join_all().await;
        let (usage, elapsed) = held.unwrap_or_else(|| (read_usage(), self.pace.start.elapsed()));
        (usage, elapsed, clients)
    }

    async fn show_progress(&self, duration: Duration) {
        let (mut before, mut since) = (0, Instant::now());
        loop {
            sleep(Duration::from_millis(250)).await;
            let (calls, errors) = {
                let tally = self.tally();
                (tally.latency.len(), tally.error_count())
            };
            let rate = (calls - before) as f64 / since.elapsed().as_secs_f64();
            let (elapsed, total) = (
                self.pace.start.elapsed().as_secs_f64(),
                duration.as_secs_f64(),
            );
            eprint!(
                "\r\x1b[K{elapsed:.1} of {total:.1} s   {calls} calls   {rate:.0} a second   {errors} errors"
            );
            (before, since) = (calls, Instant::now());
        }
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
