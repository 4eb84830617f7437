//! Checks the structure of JSON text without building a value.
//!
//! Serde takes an array for a struct and `{"Variant":null}` for a string, and writes NaN as `null`.
//! A shape catches these. Where no tag tells a schema's alternatives apart, it admits what any of
//! them admits.

use alloc::{format, string::String, vec::Vec};

use serde_json::Value;

use super::at_field;
use super::graph::{self, Node, NodeId};
use crate::json::{self, Scanner};

pub(in crate::router) struct Shape {
    nodes: Vec<Node>,
    pub(super) root: NodeId,
}

/// The path is built on the way out, so that a passing check allocates nothing.
struct Violation {
    path: String,
    problem: String,
}

impl Shape {
    pub(super) fn new(schema: &Value) -> Self {
        let (nodes, root) = graph::compile(schema, true);
        Self { nodes, root }
    }

    /// A shape that knows every struct's fields, even where an alternative admits anything. It is
    /// for finding strays, and refuses more than the schema does.
    pub(super) fn of_fields(schema: &Value) -> Self {
        let (nodes, root) = graph::compile(schema, false);
        Self { nodes, root }
    }

    /// On success, says whether some struct has a member that is not among its fields.
    pub(super) fn check(&self, json: &str) -> Result<bool, String> {
        let mut has_strays = false;
        match self.visit(&mut Scanner::new(json, u8::MAX), self.root, &mut has_strays) {
            Some(violation) => Err(at_field(&violation.path, violation.problem)),
            None => Ok(has_strays),
        }
    }

    /// The node for an object, given a way to read its tag.
    pub(super) fn node<T: AsRef<str>>(
        &self,
        id: NodeId,
        tag: impl FnOnce(&str) -> Option<T>,
    ) -> Option<&Node> {
        let node = &self.nodes[id?];
        let variant = node
            .variants
            .as_ref()
            .and_then(|(name, variants)| *variants.get(tag(name)?.as_ref())?);
        Some(variant.map_or(node, |id| &self.nodes[id]))
    }

    /// Passes over one value, and gives the first violation in it.
    fn visit(
        &self,
        scanner: &mut Scanner<'_>,
        id: NodeId,
        has_strays: &mut bool,
    ) -> Option<Violation> {
        let node = id.map(|id| &self.nodes[id]);
        if node.is_none_or(|node| node.variants.is_none()) {
            return self.visit_node(scanner, node, has_strays);
        }
        // The tag may come last, so an enum is read twice.
        let text = match scanner.value() {
            Ok(span) => &scanner.text()[span.range()],
            Err(error) => return Some(Violation::new(format!("{error}"))),
        };
        let node = self.node(id, |tag| json::string(json::member(text, tag)?));
        self.visit_node(&mut Scanner::new(text, u8::MAX), node, has_strays)
    }

    fn visit_node(
        &self,
        scanner: &mut Scanner<'_>,
        node: Option<&Node>,
        has_strays: &mut bool,
    ) -> Option<Violation> {
        let found = type_of(scanner.peek());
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
                    *has_strays |= node.lacks(key);
                    let id = node.property(key);
                    let violation = self.visit(scanner, id.filter(|_| first.is_none()), has_strays);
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
                    let id = node.item(index);
                    let violation = self.visit(scanner, id.filter(|_| first.is_none()), has_strays);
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
