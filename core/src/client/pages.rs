//! Lists: following their pages, and learning from `tools/list` which arguments go into headers.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;

use serde_json::Value;

use super::call::{Purpose, State};
use super::request::{Kind, close, write_raw_member};
use super::{CallId, Endpoint, ErrorKind, Request};
use crate::model::header_params::HeaderParams;
use crate::{Instant, json};

impl Endpoint {
    pub(super) fn on_page(&mut self, now: Instant, id: CallId, page: &str) {
        let call = &mut self.calls[id];
        let (key, follows) = match call.request.kind {
            Kind::List(key) => (key, true),
            _ => ("tools", false),
        };
        let cursor = json::member(page, "nextCursor").filter(|_| follows);
        let is_whole = call.rounds == 0 && cursor.is_none();
        let mirrors = key == "tools" && !call.in_session;
        if mirrors && follows && call.rounds == 0 && cursor.is_none() {
            self.mirrored.clear();
        }
        let screens = mirrors && (may_mirror(page) || !self.mirrored.is_empty());
        if is_whole && !screens {
            return self.finish(now, id, Ok(page));
        }

        let mut gathered = mem::take(&mut call.gathered);
        let items = json::member(page, key).unwrap_or("[]");
        if !items.starts_with('[') {
            return self.fail(
                now,
                id,
                ErrorKind::Protocol(format!("its {key} are not an array")),
            );
        }
        let mut scanner = json::Scanner::new(items, u8::MAX);
        let scanned = scanner.array(|scanner| {
            let item = &items[scanner.value()?.range()];
            if !screens || self.screen_tool(item) {
                gathered.extend_from_slice(item.as_bytes());
                gathered.push(b',');
            }
            Ok(())
        });
        debug_assert!(scanned.is_ok(), "the whole message has been scanned before");

        let (setting, limit) = ("max_message_bytes", self.config.limits.max_message_bytes);
        if gathered.len() > limit {
            return self.fail(now, id, ErrorKind::Limit { setting, limit });
        }
        let Some(cursor) = cursor else {
            return self.finish(now, id, Ok(&join_pages(page, key, gathered)));
        };
        if self.next_round(now, id, "max_pages", self.config.limits.max_pages) {
            let call = &mut self.calls[id];
            call.gathered = gathered;
            write_raw_member(&mut call.round_members, "cursor", cursor);
            self.enqueue(now, id);
        }
    }

    /// Holds a call whose headers were wrong until the tools have been listed again.
    pub(super) fn await_tools(&mut self, now: Instant, id: CallId) {
        self.calls[id].state = State::AwaitingTools;
        if self.refresh.is_none() {
            self.refresh = Some(self.spawn(now, Purpose::RefreshTools, Request::list_tools()));
        }
    }

    pub(super) fn on_tools_refreshed(&mut self, now: Instant) {
        self.refresh = None;
        for id in self.select(|call| call.state == State::AwaitingTools) {
            self.enqueue(now, id);
        }
    }

    /// Notes a tool's mirrored arguments, and says whether the specification lets it be listed.
    fn screen_tool(&mut self, tool: &str) -> bool {
        let Some(name) = json::member(tool, "name").and_then(json::string) else {
            return true;
        };
        self.mirrored.remove(&*name);
        let schema = json::member(tool, "inputSchema").filter(|schema| may_mirror(schema));
        let Some(schema) = schema.and_then(|schema| serde_json::from_str::<Value>(schema).ok())
        else {
            return true;
        };
        match HeaderParams::compile(&schema) {
            Ok(params) if params == HeaderParams::default() => {}
            Ok(params) => {
                // Only names that no list holds any more can fill it, and what is lost is relearned.
                if self.mirrored.len() >= MAX_MIRRORED {
                    self.mirrored.clear();
                }
                self.mirrored.insert(name.into_owned(), params);
            }
            Err(fault) => {
                self.warn(format!(
                    "the tool {name:?} is left out of the list: {fault}"
                ));
                return false;
            }
        }
        true
    }
}

const MAX_MIRRORED: usize = 1 << 20;

/// Spares most schemas from being decoded. An escaped letter starts with `\u00`.
fn may_mirror(json: &str) -> bool {
    let has = |needle: &[u8]| memchr::memmem::find(json.as_bytes(), needle).is_some();
    has(b"x-mcp-header") || has(br"\u00")
}

/// The last page, with `items` in place of its own.
fn join_pages(last: &str, key: &str, mut items: Vec<u8>) -> String {
    let mut out = Vec::from(*b"{");
    for (name, value) in json::members(last).filter(|(name, _)| name != key) {
        write_raw_member(&mut out, &name, value);
    }
    json::write_str(&mut out, key);
    out.extend_from_slice(b":[");
    out.append(&mut items);
    close(&mut out, b']');
    out.push(b'}');
    String::from_utf8(out).expect("it is made of strings")
}
