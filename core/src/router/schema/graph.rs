//! Compiles a derived schema into the nodes of a [`Shape`](super::Shape).

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec,
    vec::Vec,
};
use core::{mem, ptr};

use percent_encoding::percent_decode_str;
use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::Value;

use super::keywords::with_parts;
use super::types::Types;
use crate::model::schema::types;

/// An index among the nodes, which form a graph since a schema can be recursive. `None` admits
/// anything.
pub(super) type NodeId = Option<usize>;

/// What one place in a value may hold.
#[derive(Default)]
pub(super) struct Node {
    pub(super) types: Types,
    /// At most 64, one for each bit of a mask.
    pub(super) required: Vec<String>,
    /// In the order of [`Node::search`].
    fields: Vec<Field>,
    pub(super) other_properties: NodeId,
    pub(super) prefix_items: Vec<NodeId>,
    pub(super) other_items: NodeId,
    /// For a tagged enum, the name of the tag and the node for each of its values.
    pub(super) variants: Option<(String, BTreeMap<String, NodeId>)>,
}

pub(super) struct Field {
    name: String,
    pub(super) node: NodeId,
    pub(super) required_bit: u64,
}

impl Node {
    #[inline]
    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        self.fields.get(self.search(name).ok()?)
    }

    pub(super) fn property(&self, name: &str) -> NodeId {
        self.field(name)
            .map_or(self.other_properties, |field| field.node)
    }

    /// The bit of `name` in a mask of the required names, or zero.
    pub(super) fn required_bit(&self, name: &str) -> u64 {
        let index = self.required.iter().position(|required| required == name);
        index.map_or(0, |index| 1 << index)
    }

    pub(super) fn item(&self, index: usize) -> NodeId {
        *self.prefix_items.get(index).unwrap_or(&self.other_items)
    }

    pub(super) fn is_struct(&self) -> bool {
        !self.fields.is_empty()
    }

    /// Whether this is a struct that has no field of that name.
    pub(super) fn lacks(&self, name: &str) -> bool {
        self.is_struct() && self.field(name).is_none()
    }

    /// Does nothing if it has a field of that name.
    fn add_field(&mut self, name: &str, node: impl FnOnce() -> NodeId) {
        if let Err(index) = self.search(name) {
            let field = Field {
                name: name.into(),
                node: node(),
                required_bit: self.required_bit(name),
            };
            self.fields.insert(index, field);
        }
    }

    /// Lengths and first bytes mostly settle the order, which saves comparing the rest.
    #[inline]
    fn search(&self, name: &str) -> Result<usize, usize> {
        let outline = |name: &str| (name.len(), name.bytes().next());
        self.fields.binary_search_by(|field| {
            outline(&field.name)
                .cmp(&outline(name))
                .then_with(|| field.name.as_str().cmp(name))
        })
    }
}

/// Gives the nodes and the root. Unless it `heeds_wildcards`, alternatives that admit anything are
/// passed over.
pub(super) fn compile(schema: &Value, heeds_wildcards: bool) -> (Vec<Node>, NodeId) {
    let mut schema = Schema::try_from(schema.clone()).unwrap_or_default();
    RecursiveTransform(move_fields_into_variants).transform(&mut schema);
    let mut builder = Builder {
        root: schema.as_value(),
        heeds_wildcards,
        nodes: Vec::new(),
        known: BTreeMap::new(),
    };
    let root = builder.node(vec![builder.root]);
    (builder.nodes, root)
}

/// Rewrites a struct with a flattened enum as an enum whose variants each have all the fields.
fn move_fields_into_variants(schema: &mut Schema) {
    let Some(outer) = schema.as_object_mut() else {
        return;
    };
    let union = ["oneOf", "anyOf"]
        .into_iter()
        .find(|keyword| outer.contains_key(*keyword));
    let Some(union) = union.filter(|_| outer.get("type").is_some_and(|name| name == "object"))
    else {
        return;
    };
    let mut outer = Value::Object(mem::take(outer));
    let mut variants = outer[union].take();
    let objects = variants.as_array_mut().into_iter().flatten();
    for variant in objects.filter(|variant| variant.is_object()) {
        variant["type"] = "object".into();
        for (name, field) in outer["properties"].as_object().into_iter().flatten() {
            variant["properties"][name] = field.clone();
        }
        let required = [&outer["required"], &variant["required"]]
            .into_iter()
            .filter_map(Value::as_array);
        let mut names = Vec::new();
        for name in required.flatten() {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        variant["required"] = names.into();
    }
    schema.insert(union.into(), variants);
    if let Some(definitions) = outer.get_mut("$defs") {
        schema.insert("$defs".into(), definitions.take());
    }
}

struct Builder<'a> {
    root: &'a Value,
    heeds_wildcards: bool,
    nodes: Vec<Node>,
    /// The node for each set of alternatives, which are told apart by address.
    known: BTreeMap<BTreeSet<*const Value>, usize>,
}

impl<'a> Builder<'a> {
    /// The node that admits what any of `schemas` admits.
    fn node(&mut self, schemas: Vec<&'a Value>) -> NodeId {
        let alternatives = self.alternatives(schemas)?;
        let mut key = BTreeSet::new();
        key.extend(alternatives.iter().map(|schema| ptr::from_ref(*schema)));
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
        for name in alternatives.iter().flat_map(|schema| types(schema)) {
            node.types.insert(name);
        }
        self.add_properties(&mut node, &of_type("object"));
        node.variants = self.variants(&of_type("object"));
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

        let heeds_wildcards = self.heeds_wildcards;
        let other = |schema: &'a Value| match schema["patternProperties"].as_object() {
            Some(_) if heeds_wildcards => &Value::Null,
            // A map from integers has one pattern.
            Some(patterns) => patterns.values().next().unwrap_or(&Value::Null),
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
            node.add_field(name, || self.node(schemas.collect()));
        }
        // Several flattened enums, or one within a variant, leave their fields in parts.
        let parts = objects.iter().flat_map(|schema| with_parts(schema));
        let in_parts = Vec::from_iter(parts.filter_map(|it| it["properties"].as_object()));
        for name in in_parts.iter().flat_map(|fields| fields.keys()) {
            let schemas = in_parts.iter().filter_map(|fields| fields.get(name));
            node.add_field(name, || self.node(schemas.collect()));
        }
        node.other_properties = self.node(objects.iter().map(|schema| other(schema)).collect());
    }

    /// A tag is a property for which each of several objects has a constant string.
    fn variants(&mut self, objects: &[&'a Value]) -> Option<(String, BTreeMap<String, NodeId>)> {
        let [first, _, ..] = objects else { return None };
        let (tag, by_value) = first["properties"].as_object()?.keys().find_map(|tag| {
            let mut by_value: Vec<(&str, &Value)> = Vec::new();
            for object in objects {
                let value = object["properties"][tag]["const"].as_str()?;
                if by_value.iter().any(|(other, _)| *other == value) {
                    return None;
                }
                by_value.push((value, object));
            }
            Some((tag, by_value))
        })?;
        let mut nodes = BTreeMap::new();
        for (value, object) in by_value {
            nodes.insert(value.into(), self.node(vec![object]));
        }
        Some((tag.clone(), nodes))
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
            } else if let Some(union) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
                open.extend(union);
            } else if self.heeds_wildcards {
                return None;
            }
        }
        (!typed.is_empty()).then_some(typed)
    }
}
