//! The core's operations as Valkey's commands, and Valkey's replies as their outcomes.

use std::time::Duration;

use mcp_sansio::server::replica::{Fields, Operation, Outcome};
use redis::{Cmd, RedisResult, Value, cmd, from_redis_value};

pub(crate) const SCRIPT: &str = include_str!("record.lua");
/// A century stands for "never", and is a number that both Lua and Valkey take.
const MAX_TTL: Duration = Duration::from_hours(100 * 365 * 24);

/// The names of keys and channels.
pub(crate) struct Names {
    keys: String,
    /// Channels belong to no database, so their names say which is meant.
    channels: String,
}

impl Names {
    pub(crate) fn new(prefix: String, database: i64) -> Self {
        Self {
            channels: format!("{prefix}{database}:"),
            keys: prefix,
        }
    }

    pub(crate) fn key(&self, record: &str) -> String {
        [&self.keys, record].concat()
    }

    pub(crate) fn everyone(&self) -> String {
        format!("{}all", self.channels)
    }

    pub(crate) fn node(&self, node: &str) -> String {
        format!("{}node:{node}", self.channels)
    }

    /// The command for an operation of `node`'s. `script` is the digest of [`SCRIPT`].
    pub(crate) fn command(&self, script: &str, node: &str, operation: &Operation) -> Cmd {
        let on_record = |record: &str, operation: &str, ttl: &Duration, notice: &[u8]| {
            let mut command = cmd("EVALSHA");
            command.arg(script).arg(1).arg(self.key(record));
            command.arg(operation).arg(node).arg(self.node(""));
            command
                .arg(MAX_TTL.min(*ttl).as_millis() as u64)
                .arg(notice);
            command
        };
        match operation {
            Operation::Open {
                record,
                initial,
                ttl,
            } => {
                let fields = initial.iter().map(|(field, value)| (field, Some(value)));
                with_fields(on_record(record, "open", ttl, &[]), fields)
            }
            Operation::Edit {
                record,
                fields,
                notice,
                ttl,
            } => {
                let command = on_record(record, "edit", ttl, notice.as_deref().unwrap_or_default());
                with_fields(
                    command,
                    fields.iter().map(|(field, value)| (field, value.as_ref())),
                )
            }
            Operation::Remove {
                record,
                notice,
                remember,
            } => on_record(record, "remove", remember, notice),
            Operation::Send { node, message } => publish(&self.node(node), message),
            Operation::Broadcast { message } => publish(&self.everyone(), message),
        }
    }
}

pub(crate) fn publish(channel: &str, message: &[u8]) -> Cmd {
    let mut command = cmd("PUBLISH");
    command.arg(channel).arg(message);
    command
}

pub(crate) fn outcome(reply: Value) -> RedisResult<Outcome> {
    Ok(match reply.extract_error()? {
        Value::Int(-1) => Outcome::Missing,
        Value::Int(-2) => Outcome::Removed,
        Value::Int(count) => Outcome::Reached(count as usize),
        fields => Outcome::Record(from_redis_value::<Fields>(fields)?),
    })
}

fn with_fields<'a>(
    mut command: Cmd,
    fields: impl Iterator<Item = (&'a String, Option<&'a String>)>,
) -> Cmd {
    for (field, value) in fields {
        let value = value.map(|value| format!("={value}"));
        command.arg(field).arg(value.unwrap_or_default());
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Replicas of different releases meet in a rolling restart, so these must never change.
    #[test]
    fn keys_and_channels_have_the_names_of_format_1() {
        let names = Names::new("mcp:weather:".into(), 2);
        assert_eq!(names.key("keys"), "mcp:weather:keys");
        assert_eq!(names.everyone(), "mcp:weather:2:all");
        assert_eq!(names.node("1f"), "mcp:weather:2:node:1f");
    }
}
