//! Tools that a scenario can watch and steer, and hooks that it can read.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use mcp_sansio_service::api::model::Progress;
use mcp_sansio_service::api::{Context, Form, Result, Server, SessionEnd, blocking};
use mcp_sansio_tests::wire::eventually;
use schemars::JsonSchema;
use serde::Deserialize;
use smol::channel::{Receiver, Sender};

pub(crate) struct Probe {
    alive: AtomicU64,
    sent: AtomicU64,
    /// Nothing is sent on this: it closes.
    release: (Sender<()>, Receiver<()>),
    hooks: Mutex<Vec<Hook>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Hook {
    Start(String),
    End(String, SessionEnd),
    Gap(String, u64),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Work {
    /// How many progress frames to send.
    frames: u64,
    /// How much text each has.
    padding: usize,
    /// Whether to wait for [`Probe::release`] after them.
    hold: bool,
    panic: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Size {
    bytes: usize,
}

/// Counts a handler as alive.
struct Alive(Arc<Probe>);

impl Probe {
    pub(crate) fn new() -> Self {
        Self {
            alive: AtomicU64::new(0),
            sent: AtomicU64::new(0),
            release: smol::channel::bounded(1),
            hooks: Mutex::default(),
        }
    }

    pub(crate) fn register(self: &Arc<Self>, server: Server) -> Server {
        let [a, b, c, d, e, f] = std::array::from_fn(|_| self.clone());
        server
            .tool(
                ("work", "Sends frames and answers done"),
                move |cx, work| a.work(cx, work),
            )
            .tool(
                ("work_blocking", "Does the same on a thread"),
                blocking(move |cx, work| b.work_blocking(&cx, &work)),
            )
            .tool(("nap", "Sleeps for no time, for ever"), move |cx, ()| {
                c.nap(cx)
            })
            .tool(("big", "Answers with text"), async |_, Size { bytes }| {
                "x".repeat(bytes)
            })
            .tool(("remember", "Keeps text across a question"), remember)
            .on_session_start(move |id| d.note(Hook::Start(id.to_string())))
            .on_session_end(move |id, why| e.note(Hook::End(id.to_string(), why)))
            .on_gap(move |id, missed| f.note(Hook::Gap(id.to_string(), missed)))
    }

    /// Lets every handler that holds, now or later, go on.
    pub(crate) fn release(&self) {
        self.release.0.close();
    }

    /// The frames that all handlers have sent.
    pub(crate) fn sent(&self) -> u64 {
        self.sent.load(SeqCst)
    }

    #[track_caller]
    pub(crate) fn until_alive(&self, handlers: u64) {
        eventually("that many handlers are alive", || {
            self.alive.load(SeqCst) == handlers
        });
    }

    /// Waits until handlers have sent frames and then stopped, and gives how many.
    #[track_caller]
    pub(crate) fn until_blocked(&self) -> u64 {
        eventually("the frames stop", || {
            let before = self.sent();
            thread::sleep(Duration::from_millis(100));
            before > 0 && before == self.sent()
        });
        self.sent()
    }

    pub(crate) fn hooks(&self) -> Vec<Hook> {
        self.hooks.lock().unwrap().clone()
    }

    #[track_caller]
    pub(crate) fn until_hook(&self, hook: &Hook) {
        eventually(&format!("{hook:?}"), || self.hooks().contains(hook));
    }

    fn note(&self, hook: Hook) {
        self.hooks.lock().unwrap().push(hook);
    }

    async fn work(self: Arc<Self>, cx: Context, work: Work) -> Result<&'static str> {
        let _alive = Alive::new(&self);
        for step in 1..=work.frames {
            cx.progress(work.frame(step)).await?;
            self.sent.fetch_add(1, SeqCst);
        }
        if work.hold {
            self.release.1.recv().await.unwrap_err();
        }
        Ok(work.end())
    }

    fn work_blocking(self: Arc<Self>, cx: &Context, work: &Work) -> Result<&'static str> {
        let _alive = Alive::new(&self);
        for step in 1..=work.frames {
            cx.progress(work.frame(step)).wait()?;
            self.sent.fetch_add(1, SeqCst);
        }
        while work.hold && !self.release.0.is_closed() && !cx.is_cancelled() {
            thread::sleep(Duration::from_millis(2));
        }
        Ok(work.end())
    }

    async fn nap(self: Arc<Self>, cx: Context) {
        let _alive = Alive::new(&self);
        while !cx.is_cancelled() {
            cx.sleep(Duration::ZERO).await;
        }
    }
}

impl Work {
    fn frame(&self, step: u64) -> Progress {
        match self.padding {
            0 => step.into(),
            padding => Progress::from(step).message("x".repeat(padding)),
        }
    }

    fn end(&self) -> &'static str {
        assert!(!self.panic, "a handler was told to panic");
        "done"
    }
}

impl Alive {
    fn new(probe: &Arc<Probe>) -> Self {
        probe.alive.fetch_add(1, SeqCst);
        Self(probe.clone())
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        self.0.alive.fetch_sub(1, SeqCst);
    }
}

async fn remember(cx: Context, Size { bytes }: Size) -> Result<&'static str> {
    cx.once("text", || "x".repeat(bytes))?;
    cx.ask("go", Form::<()>::new("Go on?"))?;
    Ok("done")
}
