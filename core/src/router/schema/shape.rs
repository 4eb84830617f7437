//! Checks the structure of JSON text in one pass, without building a value.
//!
//! Serde takes an array for a struct and `{"Variant":null}` for a string, and writes NaN as `null`.
//! A shape catches these. Where a schema has alternatives it admits what any of them admits.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    vec,
    vec::Vec,
};
use core::ptr;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::at_field;
use crate::json::Scanner;
use crate::model::schema::types;

/// A graph of nodes, since a schema can be recursive.
pub(in crate::router) struct Shape {
    nodes: Vec<Node>,
    root: NodeId,
}

/// `None` admits anything.
type NodeId = Option<usize>;

#[derive(Default)]
struct Node {
    types: BTreeSet<&'static str>,
    /// At most 64, one for each bit of a mask.
    required: Vec<String>,
    properties: BTreeMap<String, NodeId>,
    other_properties: NodeId,
    prefix_items: Vec<NodeId>,
    other_items: NodeId,
}

/// The path is built on the way out, so that a passing check allocates nothing.
struct Violation {
    path: String,
    problem: String,
}

impl Shape {
    pub(super) fn new(schema: &Value) -> Self {
        let mut builder = Builder {
            root: schema,
            nodes: Vec::new(),
            known: BTreeMap::new(),
        };
        let root = builder.node(vec![schema]);
        Self {
            nodes: builder.nodes,
            root,
        }
    }

    pub(super) fn check(&self, json: &str) -> Result<(), String> {
        match self.visit(&mut Scanner::new(json, u8::MAX), self.root) {
            Some(violation) => Err(at_field(&violation.path, violation.problem)),
            None => Ok(()),
        }
    }

    /// Passes over one value, and gives the first violation in it.
    fn visit(&self, scanner: &mut Scanner<'_>, id: NodeId) -> Option<Violation> {
        let found = type_of(scanner.peek());
        let node = id.map(|id| &self.nodes[id]);
        let mut first = None;
        let scanned = match node {
            Some(node) if !node.types.contains(found) => {
                let expected = Vec::from_iter(node.types.iter().copied()).join(" or ");
                first = Some(Violation::new(format!(
                    "expected {expected}, found {found}"
                )));
                scanner.value()
            }
            Some(node) if found == "object" => {
                let mut seen = 0_u64;
                let scanned = scanner.object(|scanner, key| {
                    seen |= node
                        .required
                        .iter()
                        .position(|name| name == key)
                        .map_or(0, |bit| 1 << bit);
                    let id = node.properties.get(key).unwrap_or(&node.other_properties);
                    let violation = self.visit(scanner, id.filter(|_| first.is_none()));
                    first = first
                        .take()
                        .or(violation.map(|violation| violation.inside(format!(".{key}"))));
                    Ok(())
                });
                let missing = node.required.get(seen.trailing_ones() as usize);
                first =
                    first.or_else(|| Some(Violation::new(format!("missing field `{}`", missing?))));
                scanned
            }
            Some(node) if found == "array" => {
                let mut index = 0;
                scanner.array(|scanner| {
                    let id = node.prefix_items.get(index).unwrap_or(&node.other_items);
                    let violation = self.visit(scanner, id.filter(|_| first.is_none()));
                    first = first
                        .take()
                        .or(violation.map(|violation| violation.inside(format!("[{index}]"))));
                    index += 1;
                    Ok(())
                })
            }
            _ => scanner.value(),
        };
        first.or_else(|| {
            scanned
                .err()
                .map(|error| Violation::new(format!("{error}")))
        })
    }
}

impl Violation {
    fn new(problem: String) -> Self {
        Self {
            path: String::new(),
            problem,
        }
    }

    fn inside(self, step: String) -> Self {
        Self {
            path: step + &self.path,
            ..self
        }
    }
}

struct Builder<'a> {
    root: &'a Value,
    nodes: Vec<Node>,
    /// The node for each set of alternatives, which are told apart by address.
    known: BTreeMap<BTreeSet<*const Value>, usize>,
}

impl<'a> Builder<'a> {
    /// The node that admits what any of `schemas` admits.
    fn node(&mut self, schemas: Vec<&'a Value>) -> NodeId {
        let alternatives = self.alternatives(schemas)?;
        let key: BTreeSet<_> = alternatives
            .iter()
            .map(|schema| ptr::from_ref(*schema))
            .collect();
        if let Some(id) = self.known.get(&key) {
            return Some(*id);
        }
        let id = self.nodes.len();
        self.known.insert(key, id);
        self.nodes.push(Node::default());

        let of_type = |name| -> Vec<&'a Value> {
            alternatives
                .iter()
                .copied()
                .filter(|schema| types(schema).any(|known| known == name))
                .collect()
        };
        let mut node = Node::default();
        for name in [
            "array", "boolean", "integer", "null", "number", "object", "string",
        ] {
            if !of_type(name).is_empty() {
                node.types
                    .insert(if name == "integer" { "number" } else { name });
            }
        }
        self.add_properties(&mut node, &of_type("object"));
        self.add_items(&mut node, &of_type("array"));
        self.nodes[id] = node;
        Some(id)
    }

    fn add_properties(&mut self, node: &mut Node, objects: &[&'a Value]) {
        let required = |schema: &'a Value| schema["required"].as_array().into_iter().flatten();
        let by_all = |name: &&Value| {
            objects
                .iter()
                .all(|schema| required(schema).any(|other| other == *name))
        };
        let names = objects
            .iter()
            .take(1)
            .flat_map(|schema| required(schema))
            .filter(by_all);
        node.required = names
            .filter_map(Value::as_str)
            .take(64)
            .map(String::from)
            .collect();

        let other = |schema: &'a Value| match schema.get("patternProperties") {
            Some(_) => &Value::Null,
            None => &schema["additionalProperties"],
        };
        for (name, _) in objects
            .iter()
            .filter_map(|schema| schema["properties"].as_object())
            .flatten()
        {
            let schemas = objects
                .iter()
                .map(|schema| schema["properties"].get(name).unwrap_or(other(schema)));
            node.properties
                .insert(name.clone(), self.node(schemas.collect()));
        }
        node.other_properties = self.node(objects.iter().map(|schema| other(schema)).collect());
    }

    fn add_items(&mut self, node: &mut Node, arrays: &[&'a Value]) {
        let prefixes = arrays
            .iter()
            .filter_map(|schema| schema["prefixItems"].as_array());
        for index in 0..prefixes.map(Vec::len).max().unwrap_or(0) {
            let schemas = arrays
                .iter()
                .map(|schema| schema["prefixItems"].get(index).unwrap_or(&schema["items"]));
            node.prefix_items.push(self.node(schemas.collect()));
        }
        node.other_items = self.node(arrays.iter().map(|schema| &schema["items"]).collect());
    }

    /// Follows references and unions down to schemas with a `type`. `None` if one of them admits
    /// anything, or if nothing is admitted, which decoding explains better.
    fn alternatives(&self, mut open: Vec<&'a Value>) -> Option<Vec<&'a Value>> {
        let mut seen = BTreeSet::new();
        let mut typed = Vec::new();
        while let Some(schema) = open.pop() {
            if *schema == false || !seen.insert(ptr::from_ref(schema)) {
                continue;
            }
            if schema.get("type").is_some() {
                typed.push(schema);
            } else if let Some(reference) = schema["$ref"].as_str() {
                let pointer = percent_decode_str(reference.strip_prefix('#')?)
                    .decode_utf8()
                    .ok()?;
                open.push(self.root.pointer(&pointer)?);
            } else {
                open.extend(schema["anyOf"].as_array().or(schema["oneOf"].as_array())?);
            }
        }
        (!typed.is_empty()).then_some(typed)
    }
}

fn type_of(first_byte: Option<u8>) -> &'static str {
    match first_byte {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    }
}
