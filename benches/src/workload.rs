//! One call of each workload, and the checks of its answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use mcp_sansio_tokio::client::{
    Changes, Client, Error, Notification, Options, Request, ServerInfo, connect,
};
use mcp_sansio_tokio::model::{CallToolResult, Change, Content, ListToolsResult, Revision};
use mcp_sansio_tokio::tls::Connector;
use tokio::time::Instant;

use crate::flags::{Flags, Workload};
use crate::tally::{Fault, FaultKind, Success};

/// The server, and what to ask of it.
pub(crate) struct Target {
    flags: Arc<Flags>,
    revision: Option<Revision>,
    request: Request,
    connector: Option<Connector>,
    /// Progress that came when its call was over.
    pub(crate) late_frames: Arc<AtomicU64>,
}

impl Target {
    pub(crate) fn new(flags: Arc<Flags>) -> Result<Self> {
        let request = match &flags.tool {
            Some(tool) => Request::call_tool(tool, flags.arguments.clone().unwrap_or_default())?,
            None => Request::list_tools(),
        };
        let request = if flags.workload == Workload::Stream {
            request.with_progress()
        } else {
            request
        };
        let connector = flags
            .ca_cert
            .as_ref()
            .map(Connector::from_pem_file)
            .transpose()?;
        Ok(Self {
            revision: flags.revision,
            request: request.with_timeout(flags.timeout),
            connector,
            late_frames: Arc::default(),
            flags,
        })
    }

    /// Meets the server, and settles on the revision for all clients.
    pub(crate) async fn probe(&mut self) -> Result<ServerInfo, Error> {
        loop {
            let client = self.connect().await?;
            let server = client.server();
            let _not_measured = client.close().await;
            if self.flags.workload != Workload::Churn || !server.revision.is_stateless() {
                self.revision = Some(server.revision);
                return Ok(server);
            }
            self.revision = Some(Revision::LATEST_WITH_SESSIONS);
        }
    }

    pub(crate) async fn connect(&self) -> Result<Client, Error> {
        let (flags, late_frames) = (&self.flags, self.late_frames.clone());
        let mut options = Options::new(&flags.url)
            .name("mcp-bench", env!("CARGO_PKG_VERSION"))
            .on_notification(move |notification| {
                if let Notification::Progress(_) = notification {
                    late_frames.fetch_add(1, Relaxed);
                }
            })
            .configure(|config| {
                config.revision = self.revision;
                // Some servers report a call's progress there.
                config.get_stream = matches!(flags.workload, Workload::Idle | Workload::Stream);
                config.limits.call_timeout = flags.timeout;
            });
        for (name, value) in &flags.headers {
            options = options.header(name, value);
        }
        // A variable that is set to nothing gives no token.
        if let Some(token) = flags.token.as_ref().filter(|token| !token.is_empty()) {
            options = options.token(token);
        }
        if let Some(connector) = &self.connector {
            options = options.trust(connector.clone());
        }
        connect(options).await
    }

    /// Makes one call, whose latency counts from `from`.
    pub(crate) async fn call(&self, client: &Client, from: Instant) -> Result<Success, Fault> {
        let mut call = client.start(self.request.clone());
        let (mut success, mut last) = (Success::default(), f64::NEG_INFINITY);
        while let Some(notification) = call.next().await {
            let Notification::Progress(progress) = notification else {
                continue;
            };
            if progress.progress <= last {
                return Err(Fault(
                    FaultKind::WrongAnswer,
                    format!("progress {} came after {last}", progress.progress),
                ));
            }
            last = progress.progress;
            success.frames += 1;
            success.first_frame.get_or_insert_with(|| from.elapsed());
        }
        match self.flags.tool {
            Some(_) => self.check(&call.result().await?)?,
            None => drop(call.result::<ListToolsResult>().await?),
        }
        Ok(success)
    }

    pub(crate) async fn churn(&self) -> Result<Success, Fault> {
        let closed = self.connect().await?.close().await;
        closed.map_err(|error| {
            let Fault(kind, message) = error.into();
            Fault(kind, format!("the DELETE failed: {message}"))
        })?;
        Ok(Success::default())
    }

    pub(crate) async fn listen(&self, client: &Client) -> Result<Changes, Fault> {
        Ok(client
            .listen([Change::Tools, Change::Prompts, Change::Resources])
            .await?)
    }

    fn check(&self, result: &CallToolResult) -> Result<(), Fault> {
        let quote = || format!("{:.200}", result.first_text().unwrap_or("(no text)"));
        let mut texts = result.content.iter().filter_map(Content::as_text);
        match &self.flags.expect {
            _ if result.is_error() => Err(Fault(FaultKind::Tool, quote())),
            Some(expected) if !texts.any(|text| text.contains(expected)) => Err(Fault(
                FaultKind::WrongAnswer,
                format!("the answer lacks the expected text: {}", quote()),
            )),
            _ => Ok(()),
        }
    }
}
