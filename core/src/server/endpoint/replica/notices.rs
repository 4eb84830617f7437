//! Messages from other replicas, and from this one by way of the store.

use super::record::LISTENER;
use crate::Instant;

use crate::jsonrpc::Id;
use crate::server::gate::Source;
use crate::server::layout::Layout;
use crate::server::message::{self, Text};
use crate::server::replica::{Ack, Body, Message};
use crate::server::{Endpoint, SessionEnd, SessionId};

impl Endpoint {
    /// Takes a message that was sent to this node or to all, on its [shard](Message::shard).
    pub fn handle_message(&mut self, now: Instant, message: &Message) {
        let Some(replica) = self.replica.as_mut() else {
            return;
        };
        let (from, body) = (message.header.from, &message.header.body);
        let Some(name) = message.header.session else {
            return match body {
                Body::Change(change) if from != self.node => self.mark(change),
                Body::Backlog(Some(changes)) => changes.iter().for_each(|it| self.mark(it)),
                Body::Backlog(None) => self.catch_up_everyone(),
                Body::Keys => self.load_keys(now, None),
                _ => {}
            };
        };
        let id = replica.names.get(&name).copied();
        if let Body::Field(..) | Body::Ended | Body::Cancel(_) = body
            && let Some(load) = replica.loads.get_mut(&name)
        {
            return load.notices.push(message.clone());
        }
        let (mut ack, is_own) = (Ack::default(), from == self.node);
        match (body, id) {
            (Body::Ack(ack), _) => self.handle_ack(now, ack),
            (Body::Pull(pull), _) => self.handle_pull(now, from, name, id, pull),
            (Body::Stop(relay), _) => self.end_loan(now, from, *relay),
            (Body::Piece(relay, index, piece), _) => {
                self.handle_piece(now, *relay, *index, *piece, &message.payload)
            }
            (Body::Field(field, value), Some(id)) => {
                if field == LISTENER {
                    ack.marks = self.give_marks(id);
                }
                self.apply_field(id, field, value.as_deref());
                let is_awaited = |ticket| self.replica().waits.contains_key(&ticket);
                // A claim that has given up waiting will never see the marks that it was handed.
                if field == LISTENER && is_own && !message.header.ticket.is_some_and(is_awaited) {
                    self.take_marks(id, None);
                }
            }
            (Body::Ended, Some(id)) => self.end_session(now, id, SessionEnd::Deleted),
            (Body::Cancel(request), Some(id)) => self.cancel_request(now, id, Id(request)),
            (Body::Answer, Some(id)) => drop(self.take_answer(id, &message.payload)),
            (Body::Notify, Some(id)) => self.take_notification(id, &message.payload),
            (Body::Probe, Some(id)) => ack.is_listening = self.has_open_get_stream(id),
            _ => {}
        }
        if let Some(ticket) = message.header.ticket {
            let ack = Ack { ticket, ..ack };
            match is_own {
                true => self.handle_ack(now, &ack),
                false => self.tell(from, name, Body::Ack(ack), &[]),
            }
        }
    }

    fn take_answer(&mut self, id: SessionId, text: &[u8]) -> Option<()> {
        let text = Text::new(text.into()).ok()?;
        let layout = Layout::read(&text, self.gate.limits()).ok()?;
        let source = Source::relayed(&self.gate, text.len());
        self.handle_answer(id, &message::Message::new(source, text, layout));
        Some(())
    }
}
