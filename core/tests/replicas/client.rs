//! Requests to a chosen replica, and their responses.

use mcp_sansio::Instant;
use mcp_sansio::http::{Method, RequestHead};
use mcp_sansio::server::{ExchangeId, Principal, Transmit};
use serde_json::{Value, json};

use crate::cluster::{Cluster, Node};

/// A client. One without a session speaks the stateless revision.
#[derive(Clone, Default)]
pub(crate) struct Client {
    pub(crate) session: Option<String>,
    /// Whose token it sends, and when that expires.
    pub(crate) user: Option<&'static str>,
    pub(crate) expires_at: Option<Instant>,
}

/// A response, as far as it has been read.
pub(crate) struct Reading {
    node: usize,
    exchange: ExchangeId,
    pub(crate) status: Option<u16>,
    pub(crate) last_event: String,
    pub(crate) is_over: bool,
    session: Option<String>,
    messages: Vec<Value>,
}

impl Client {
    pub(crate) fn start(cluster: &mut Cluster, node: usize) -> Self {
        Self::default()
            .initialize(cluster, node, "2025-11-25")
            .expect("a session")
    }

    /// `Err` is the status.
    pub(crate) fn initialize(
        self,
        cluster: &mut Cluster,
        node: usize,
        revision: &str,
    ) -> Result<Self, u16> {
        let params = json!({ "protocolVersion": revision, "clientInfo": { "name": "tester", "version": "1" } });
        let reading = self.post(cluster, node, &request(0, "initialize", params));
        match reading.session {
            Some(_) => Ok(Self {
                session: reading.session,
                ..self
            }),
            None => Err(reading.status.expect("an answer")),
        }
    }

    pub(crate) fn ping(&self, cluster: &mut Cluster, node: usize) -> Option<u16> {
        self.post(cluster, node, &request(1, "ping", json!({})))
            .status
    }

    pub(crate) fn subscribe(&self, cluster: &mut Cluster, node: usize, uri: &str) -> Reading {
        self.post(
            cluster,
            node,
            &request(2, "resources/subscribe", json!({ "uri": uri })),
        )
    }

    /// Calls a tool, with the id 7.
    pub(crate) fn call(&self, cluster: &mut Cluster, node: usize) -> Reading {
        let params = json!({ "name": "work", "_meta": { "progressToken": 1 } });
        self.post(cluster, node, &request(7, "tools/call", params))
    }

    pub(crate) fn stateless(
        &self,
        cluster: &mut Cluster,
        node: usize,
        method: &str,
        mut params: Value,
    ) -> Reading {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let headers = [
            ("mcp-protocol-version", "2026-07-28"),
            ("mcp-method", method),
            ("mcp-name", "work"),
        ];
        let body = request(7, method, params).to_string();
        self.send(cluster, node, Method::Post, &headers, &body)
    }

    pub(crate) fn post(&self, cluster: &mut Cluster, node: usize, body: &Value) -> Reading {
        self.send(cluster, node, Method::Post, &[], &body.to_string())
    }

    /// With an empty `last_event` it opens a new stream.
    pub(crate) fn get(&self, cluster: &mut Cluster, node: usize, last_event: &str) -> Reading {
        self.send(
            cluster,
            node,
            Method::Get,
            &[("last-event-id", last_event)],
            "",
        )
    }

    pub(crate) fn delete(&self, cluster: &mut Cluster, node: usize) -> Reading {
        self.send(cluster, node, Method::Delete, &[], "")
    }

    fn send(
        &self,
        cluster: &mut Cluster,
        node: usize,
        method: Method,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Reading {
        let mut head = RequestHead::new(method, "/mcp");
        let usual = [
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
        ];
        let session = self.session.as_deref().map(|id| ("mcp-session-id", id));
        for (name, value) in usual.iter().chain(headers).chain(&session) {
            head.append_header(name, value.as_bytes());
        }
        if let Some(user) = self.user {
            head.append_header("authorization", format!("Bearer {user}").as_bytes());
        }
        let Node { shards, home, .. } = &mut cluster.nodes[node];
        let mut incoming = shards[0].gate().admit(head, None).unwrap();
        if let Some(user) = incoming.token() {
            let mut principal = Principal::new(user).with_scopes("use");
            principal.expires_at = self.expires_at;
            let verdict = Ok(principal.into());
            incoming.handle_verdict(cluster.now, verdict).unwrap();
        }
        incoming.push(body.as_bytes()).unwrap();
        let request = incoming.finish().unwrap();
        let shard = request
            .session()
            .map_or(shards.len() - 1 - *home, |id| id.shard(shards.len()));
        let mut reading = Reading {
            node,
            exchange: shards[shard].handle_request(cluster.now, request),
            status: None,
            last_event: String::new(),
            is_over: false,
            session: None,
            messages: Vec::new(),
        };
        reading.read(cluster);
        reading
    }
}

impl Reading {
    /// Reads what there is, and gives the messages that have not been taken yet.
    pub(crate) fn take(&mut self, cluster: &mut Cluster) -> Vec<Value> {
        self.read(cluster);
        std::mem::take(&mut self.messages)
    }

    /// The same for changes: each one's URI, or else its method.
    pub(crate) fn changes(&mut self, cluster: &mut Cluster) -> Vec<String> {
        let name = |it: &Value| {
            it["params"]["uri"]
                .as_str()
                .or(it["method"].as_str())
                .unwrap()
                .into()
        };
        self.take(cluster).iter().map(name).collect()
    }

    /// Gives the id to resume from.
    pub(crate) fn hang_up(self, cluster: &mut Cluster) -> String {
        self.disconnect(cluster);
        self.last_event
    }

    pub(crate) fn disconnect(&self, cluster: &mut Cluster) {
        cluster.nodes[self.node].shards[self.exchange.shard()]
            .handle_disconnect(cluster.now, self.exchange);
        cluster.settle();
    }

    fn read(&mut self, cluster: &mut Cluster) {
        loop {
            let node = &mut cluster.nodes[self.node];
            // Like a host, it asks once before anything else happens, and then only when woken.
            if node.parked.contains(&self.exchange) {
                cluster.settle();
                match cluster.nodes[self.node].parked.contains(&self.exchange) {
                    true => return,
                    false => continue,
                }
            }
            let shard = &mut node.shards[self.exchange.shard()];
            match shard.poll_transmit(cluster.now, self.exchange) {
                None => drop(node.parked.insert(self.exchange)),
                Some(Transmit::OpenStream(head)) => self.status = Some(head.status()),
                Some(Transmit::EmitSseFrame(frames)) => self.read_frames(&frames),
                Some(Transmit::CloseStream) => self.is_over = true,
                Some(Transmit::SendResponse(response)) => {
                    (self.status, self.is_over) = (Some(response.status()), true);
                    let session = response
                        .headers()
                        .find(|(name, _)| *name == "mcp-session-id");
                    self.session = session.map(|(_, id)| id.into());
                    self.messages
                        .extend(serde_json::from_slice::<Value>(response.body()));
                }
            }
        }
    }

    fn read_frames(&mut self, frames: &[u8]) {
        assert!(frames.ends_with(b"\n\n"), "frames come whole");
        for line in str::from_utf8(frames).unwrap().lines() {
            match line.split_once(": ") {
                Some(("id", id)) => self.last_event = id.into(),
                Some(("data", data)) if !data.is_empty() => {
                    self.messages.push(serde_json::from_str(data).unwrap())
                }
                _ => {}
            }
        }
    }
}

pub(crate) fn request(id: u64, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}
