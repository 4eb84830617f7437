//! Holds an untagged enum to the variant that serde will take.
//!
//! Its schema is an `anyOf`, which a value that breaks one variant's constraints can satisfy by
//! another. Serde knows no constraints and takes the first variant that decodes, so that is the one
//! to check. A member that it does not name is refused: it could be both another variant's field and
//! an [alias](super::alias) in this one, and no probe tells those apart.

use alloc::{format, vec::Vec};

use serde_json::{Value, json};

use super::keywords::{find_constraint, is_constraint, parts, with_parts};
use crate::model::schema::{subschemas, types};

const MAP_KEYWORDS: [&str; 3] = [
    "additionalProperties",
    "patternProperties",
    "unevaluatedProperties",
];

/// What a value must satisfy beside the derived schema `root`, if anything.
pub(super) fn schema_of_first_variants(root: &Value) -> Option<Value> {
    let copies = [Mode::Open, Mode::Closed, Mode::Loose]
        .into_iter()
        .map(|mode| (format!("{mode:?}"), mode.copy(root, &[])));
    contains(root, &is_ambiguous)
        .then(|| json!({ "$ref": "#/$defs/Open", "$defs": Value::from_iter(copies) }))
}

/// A way to copy a schema. There is a whole copy in each, for references to point into.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    /// Outside any untagged enum.
    Open,
    /// Within a variant, where structs have no members but their fields.
    Closed,
    /// Without constraints, which leaves what serde takes.
    Loose,
}

impl Mode {
    /// `beside` are the other schemas for the same value, as `flatten` and tags make them.
    fn copy(self, schema: &Value, beside: &[&Value]) -> Value {
        let Some(keywords) = schema.as_object() else {
            return schema.clone();
        };
        let mut copy = keywords.clone();
        copy.retain(|keyword, value| self != Self::Loose || !is_constraint(schema, keyword, value));
        let mut copy = Value::Object(copy);
        let in_variants = if is_ambiguous(schema) {
            Self::Closed
        } else {
            self
        };
        let children = subschemas(schema);
        for (keyword, ..) in &children {
            if let Some(Value::Array(list)) = copy.get_mut(keyword) {
                list.clear();
            }
        }
        for &(keyword, name, child) in &children {
            let beside = match keyword {
                "allOf" | "anyOf" | "oneOf" => neighbours(schema, keyword, child, beside),
                _ => Vec::new(),
            };
            let child = match keyword {
                // Other enums need no such choice, but their errors then name the field too.
                "anyOf" | "oneOf" if self != Self::Loose => json!({
                    "if": Self::Loose.copy(child, &[]),
                    "then": in_variants.copy(child, &beside),
                }),
                _ => self.copy(child, &beside),
            };
            match (copy.get_mut(keyword), name) {
                (Some(named), Some(name)) => named[name] = child,
                (Some(Value::Array(list)), _) => list.push(child),
                (Some(only), _) => *only = child,
                (None, _) => {}
            }
        }
        if self != Self::Loose {
            chain_variants(&mut copy, "anyOf");
            chain_variants(&mut copy, "oneOf");
        }
        if let Some(pointer) = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#')) {
            // Its target is shared, and so cannot be told of the members that it has here.
            let has_more = (beside.iter().chain([&schema])).any(|it| it["properties"].is_object());
            let mode = match self {
                Self::Closed if has_more => Self::Open,
                _ => self,
            };
            copy["$ref"] = format!("#/$defs/{mode:?}{pointer}").into();
        } else if self == Self::Closed {
            close(&mut copy, schema, beside);
        }
        copy
    }
}

/// Whether `schema` is an untagged enum that has constraints, or may have them behind a reference.
fn is_ambiguous(schema: &Value) -> bool {
    let variants = || schema["anyOf"].as_array().into_iter().flatten();
    let is_reference = |schema: &Value| schema.get("$ref").is_some();
    variants().filter(|it| it["type"] != "null").count() > 1
        && variants().any(|it| find_constraint(it).is_some() || contains(it, &is_reference))
}

fn contains(schema: &Value, is_wanted: &impl Fn(&Value) -> bool) -> bool {
    is_wanted(schema) || (subschemas(schema).iter()).any(|(.., child)| contains(child, is_wanted))
}

/// The schemas that may describe the same value as `child`, which `parent` has under `keyword`.
fn neighbours<'a>(
    parent: &'a Value,
    keyword: &str,
    child: &Value,
    beside: &[&'a Value],
) -> Vec<&'a Value> {
    let is_rival = |other| other == keyword && keyword != "allOf";
    let others = parts(parent).filter(|(other, it)| !is_rival(*other) && *it != child);
    let others = others.flat_map(|(_, it)| with_parts(it));
    beside
        .iter()
        .copied()
        .chain([parent])
        .chain(others)
        .collect()
}

/// Makes each conditional under `keyword` the `else` of the one before.
fn chain_variants(schema: &mut Value, keyword: &str) {
    let Some(Value::Array(variants)) = schema.as_object_mut().and_then(|it| it.remove(keyword))
    else {
        return;
    };
    let chain = variants.into_iter().rfold(json!(true), |rest, mut first| {
        first["else"] = rest;
        first
    });
    match &mut schema["allOf"] {
        Value::Array(all) => all.push(chain),
        none => *none = json!([chain]),
    }
}

/// Has the copy of a struct's schema refuse the members that neither it nor its neighbours name.
fn close(copy: &mut Value, schema: &Value, beside: &[&Value]) {
    let is_map = |it: &Value| MAP_KEYWORDS.iter().any(|keyword| it.get(keyword).is_some());
    if !types(schema).any(|name| name == "object")
        || parts(schema).next().is_some()
        || beside.iter().copied().chain([schema]).any(is_map)
    {
        return;
    }
    for (name, _) in beside
        .iter()
        .filter_map(|it| it["properties"].as_object())
        .flatten()
    {
        if schema["properties"].get(name).is_none() {
            copy["properties"][name] = true.into();
        }
    }
    copy["additionalProperties"] = false.into();
}
