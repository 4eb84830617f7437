//! Finds fields that were given under a `#[serde(alias)]`.
//!
//! A schema has only a field's own name, so a value under an alias would reach the handler past the
//! field's constraints and its mirrored header. Serde lists aliases nowhere that `flatten` and
//! tagged enums leave in reach. But it ignores an unknown member that comes twice, and refuses a
//! field that does, by its own name.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Shape;
use super::graph::NodeId;
use super::input::normalize_integers;

/// `shape` is that of `A`, and `json` decodes into one.
pub(super) fn refuse_aliases<A: DeserializeOwned>(shape: &Shape, json: &str) -> Result<(), String> {
    if shape.check(json) == Ok(false) {
        return Ok(());
    }
    let mut value = serde_json::from_str(json).map_err(|error| error.to_string())?;
    normalize_integers(&mut value);
    let probe = StraysTwice {
        shape,
        id: shape.root,
        value: &value,
    };
    let probe = serde_json::to_string(&probe).map_err(|error| error.to_string())?;
    let Err(error) = serde_json::from_str::<A>(&probe) else {
        return Ok(());
    };
    match error.to_string().split('`').collect::<Vec<_>>()[..] {
        ["duplicate field ", field, ..] => Err(format!("`{field}` must be given under that name")),
        _ => Ok(()),
    }
}

/// Serializes a value with each member that its schema does not name written twice.
struct StraysTwice<'a> {
    shape: &'a Shape,
    id: NodeId,
    value: &'a Value,
}

impl Serialize for StraysTwice<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let child = |id, value| Self { id, value, ..*self };
        match (
            self.shape.node(self.id, |tag| self.value[tag].as_str()),
            self.value,
        ) {
            (Some(node), Value::Array(items)) => serializer.collect_seq(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| child(node.item(index), item)),
            ),
            (Some(node), Value::Object(members)) => {
                let all = members
                    .iter()
                    .map(|(name, value)| (name, child(node.property(name), value)));
                let strays = members.iter().filter(|(name, _)| node.lacks(name));
                serializer
                    .collect_map(all.chain(strays.map(|(name, value)| (name, child(None, value)))))
            }
            _ => self.value.serialize(serializer),
        }
    }
}
