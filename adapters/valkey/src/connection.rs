//! Two connections that stand and fall together: one for commands, and one for the subscription.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use mcp_sansio::server::replica::{Command, Message, Outcome};
use mcp_sansio_service::driver::Link;
use parking_lot::Mutex;
use redis::{Client, Connection, ErrorKind, Msg, RedisError, RedisResult, cmd};

use crate::Replica;
use crate::commands::{self, Names, SCRIPT};

/// To connect, to write, and for a reply.
const TIMEOUT: Duration = Duration::from_secs(3);
/// How often a node sends itself an empty message, which proves both connections.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// Of silence before the subscription counts as broken.
const SILENCE: Duration = Duration::from_secs(5);
const RECONNECT_AFTER: Duration = Duration::from_millis(200);
/// The most commands, and about the most bytes, that leave in one write.
const BATCH: (usize, usize) = (512, 1 << 20);

pub(crate) enum Event {
    Command(Command),
    /// The subscription may have broken.
    Alarm,
}

pub(crate) struct Connections {
    commands: Connection,
    messages: Connection,
    script: String,
}

/// Runs the commands, and connects anew whenever either connection fails.
pub(crate) struct Keeper {
    pub(crate) client: Client,
    pub(crate) names: Names,
    pub(crate) replica: Replica,
    /// It disconnects when the server is dropped.
    pub(crate) events: Receiver<Event>,
    pub(crate) alarm: Weak<SyncSender<Event>>,
}

/// A link that is up.
pub(crate) struct Live {
    commands: Connection,
    script: String,
    subscription: Arc<Mutex<Subscription>>,
}

/// It is locked while a message is delivered, so that none of an old link's reaches a new one.
enum Subscription {
    Open,
    Broken(RedisError),
    Closed,
}

impl Connections {
    pub(crate) fn open(client: &Client, names: &Names) -> RedisResult<Self> {
        let connect = || {
            let connection = client.get_connection_with_timeout(TIMEOUT)?;
            connection.set_write_timeout(Some(TIMEOUT))?;
            connection.set_read_timeout(Some(TIMEOUT))?;
            RedisResult::Ok(connection)
        };
        let (mut commands, mut messages) = (connect()?, connect()?);
        let script = cmd("SCRIPT").arg("LOAD").arg(SCRIPT).query(&mut commands)?;
        // This fails on a server that takes no writes, and with a prefix that its ACL forbids.
        cmd("DEL").arg(names.key("probe")).exec(&mut commands)?;
        subscribe(&mut messages, &names.everyone())?;
        Ok(Self {
            commands,
            messages,
            script,
        })
    }
}

impl Keeper {
    /// Finishes the subscription, and tells the server that its link is up.
    pub(crate) fn start(&self, connections: Connections) -> RedisResult<Live> {
        let Connections {
            commands,
            mut messages,
            script,
        } = connections;
        let link = self.replica.link.clone();
        subscribe(&mut messages, &self.names.node(link.node()))?;
        messages.set_read_timeout(Some(SILENCE))?;

        let subscription = Arc::new(Mutex::new(Subscription::Open));
        let (shared, alarm) = (subscription.clone(), self.alarm.clone());
        let no_delivery_yet = subscription.lock();
        let thread = thread::Builder::new().name("valkey-messages".into());
        thread.spawn(move || {
            if let Err(cause) = deliver(messages, &link, &shared) {
                *shared.lock() = Subscription::Broken(cause);
                drop(alarm.upgrade().map(|alarm| alarm.try_send(Event::Alarm)));
            }
        })?;
        self.set_connected(true);
        drop(no_delivery_yet);
        tracing::info!(node = self.replica.link.node(), "connected to Valkey");
        Ok(Live {
            commands,
            script,
            subscription,
        })
    }

    /// Returns when the server has been dropped.
    pub(crate) fn run(self, mut attempt: RedisResult<Live>) {
        let mut last_cause = String::new();
        loop {
            let cause = match attempt {
                Ok(mut live) => {
                    let outcome = self.serve(&mut live);
                    *live.subscription.lock() = Subscription::Closed;
                    last_cause.clear();
                    let Err(cause) = outcome else { return };
                    cause.to_string()
                }
                Err(cause) => cause.to_string(),
            };
            self.set_connected(false);
            if cause != last_cause {
                tracing::warn!(cause, "Valkey is unavailable");
                last_cause = cause;
            }
            // The server has given up on whatever is still queued.
            let until = Instant::now() + RECONNECT_AFTER;
            loop {
                match self
                    .events
                    .recv_timeout(until.saturating_duration_since(Instant::now()))
                {
                    Ok(_) => {}
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
            attempt = Connections::open(&self.client, &self.names).and_then(|it| self.start(it));
        }
    }

    fn serve(&self, live: &mut Live) -> RedisResult<()> {
        let link = &self.replica.link;
        let heartbeat = commands::publish(&self.names.node(link.node()), &[]).get_packed_command();
        let mut beat_at = Instant::now() + HEARTBEAT;
        loop {
            let first = match self
                .events
                .recv_timeout(beat_at.saturating_duration_since(Instant::now()))
            {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                first => first.ok(),
            };
            let (mut packed, mut tickets, mut is_alarmed) = (Vec::new(), Vec::new(), false);
            for event in first.into_iter().chain(self.events.try_iter()) {
                let Event::Command(Command {
                    ticket, operation, ..
                }) = event
                else {
                    is_alarmed = true;
                    break;
                };
                let command = self.names.command(&live.script, link.node(), &operation);
                command.write_packed_command(&mut packed);
                tickets.push(Some(ticket));
                if tickets.len() == BATCH.0 || packed.len() >= BATCH.1 {
                    break;
                }
            }
            let is_beat_due = Instant::now() >= beat_at;
            if is_beat_due {
                beat_at = Instant::now() + HEARTBEAT;
                packed.extend_from_slice(&heartbeat);
                tickets.push(None);
            }
            if (is_alarmed || is_beat_due)
                && let Subscription::Broken(cause) = &*live.subscription.lock()
            {
                return Err(cause.clone());
            }
            live.commands.send_packed_command(&packed)?;
            for ticket in tickets {
                match (commands::outcome(live.commands.recv_response()?), ticket) {
                    (Ok(outcome), Some(ticket)) => link.handle_outcome(ticket, outcome),
                    (Ok(_), None) => {}
                    // Being out of memory refuses some commands. Other errors would refuse them all.
                    (Err(cause), Some(ticket)) if cause.to_string().contains("OOM") => {
                        tracing::warn!(%cause, "Valkey refused a command");
                        link.handle_outcome(ticket, Outcome::Failed);
                    }
                    (Err(cause), _) => return Err(cause),
                }
            }
        }
    }

    fn set_connected(&self, is_up: bool) {
        self.replica.link.handle_link(is_up);
        self.replica.is_connected.store(is_up, Relaxed);
    }
}

/// Messages that come before the confirmation are dropped: the link is not up yet.
fn subscribe(connection: &mut Connection, channel: &str) -> RedisResult<()> {
    connection.send_packed_command(&cmd("SUBSCRIBE").arg(channel).get_packed_command())?;
    while Msg::from_owned_value(connection.recv_response()?.extract_error()?).is_some() {}
    Ok(())
}

fn deliver(
    mut connection: Connection,
    link: &Link,
    state: &Mutex<Subscription>,
) -> RedisResult<()> {
    loop {
        let message = Msg::from_owned_value(connection.recv_response()?).ok_or((
            ErrorKind::UnexpectedReturnType,
            "the subscription has ended",
        ))?;
        let state = state.lock();
        if !matches!(*state, Subscription::Open) {
            return Ok(());
        }
        let bytes = message.get_payload_bytes();
        match Message::decode(bytes.into()) {
            Ok(message) => link.handle_message(&message),
            Err(_) if bytes.is_empty() => {}
            Err(cause) => tracing::warn!(%cause, "skipped a message from a replica"),
        }
    }
}
