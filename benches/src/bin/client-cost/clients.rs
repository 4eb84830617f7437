//! Calls `echo` through each front end's typed API, at default settings, on one thread of the
//! application's.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, bail};
use mcp_sansio_tokio::client::{Client, Options, Request};
use mcp_sansio_tokio::model::{CallToolResult, Revision};
use serde_json::json;
use tokio::task::JoinSet;

use crate::job::Job;

pub(crate) fn run(front_end: &str, job: Job) -> Result<()> {
    let options = Options::new(&job.url).revision(match job.stateless {
        true => Revision::LATEST,
        false => Revision::LATEST_WITH_SESSIONS,
    });
    match front_end {
        "tokio" => on_tokio(options, &Arc::new(job)),
        "smol" => on_smol(options, &Arc::new(job)),
        "mio" => on_mio(options, &job),
        _ => bail!("expected tokio, smol or mio"),
    }
}

fn on_tokio(options: Options, job: &Arc<Job>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let _context = runtime.enter();
    let client = runtime.block_on(mcp_sansio_tokio::client::connect(options))?;
    job.measure(|calls| {
        let callers = (0..job.callers).map(|_| call(client.clone(), job.clone(), calls));
        runtime
            .block_on(JoinSet::from_iter(callers).join_all())
            .into_iter()
            .collect()
    })
}

fn on_smol(options: Options, job: &Arc<Job>) -> Result<()> {
    let executor = Arc::new(smol::Executor::new());
    let client =
        smol::block_on(executor.run(mcp_sansio_smol::client::connect_on(options, &executor)))?;
    job.measure(|calls| {
        let spawn = |_| executor.spawn(call(client.clone(), job.clone(), calls));
        let callers: Vec<_> = (0..job.callers).map(spawn).collect();
        callers
            .into_iter()
            .try_for_each(|caller| smol::block_on(executor.run(caller)))
    })
}

fn on_mio(options: Options, job: &Job) -> Result<()> {
    let client = mcp_sansio_mio::client::connect(options)?;
    job.measure(|calls| {
        let mut running = VecDeque::new();
        for left in (0..calls * job.callers).rev() {
            running
                .push_back(client.start(Request::call_tool("echo", json!({ "text": job.text }))?));
            let kept = if left == 0 {
                0
            } else {
                job.callers as usize - 1
            };
            for call in running.drain(..running.len().saturating_sub(kept)) {
                job.check(call.result::<CallToolResult>()?.first_text())?;
            }
        }
        Ok(())
    })
}

async fn call(client: Client, job: Arc<Job>, calls: u32) -> Result<()> {
    for _ in 0..calls {
        job.check(
            client
                .call_tool("echo", json!({ "text": job.text }))
                .await?
                .first_text(),
        )?;
    }
    Ok(())
}
