//! Checks the structure of JSON text without building a value.
//!
//! Serde takes an array for a struct and `{"Variant":null}` for a string, and writes NaN as `null`.
//! A shape catches these. Where no tag tells a schema's alternatives apart, it admits what any of
//! them admits.

use alloc::{boxed::Box, format, string::String, vec::Vec};

use serde_json::Value;

use super::at_field;
use super::graph::{self, Node, NodeId};
use super::types::{Type, Types};
use crate::json::{self, Scanner, SyntaxError};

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
        let mut walk = Walk {
            shape: self,
            has_strays: false,
        };
        match walk.value(&mut Scanner::new(json, u8::MAX), self.root) {
            Ok(()) => Ok(walk.has_strays),
            Err(violation) => Err(at_field(&violation.path, violation.problem)),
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
}

/// One pass over a text. Each method passes over one value, or stops at the first violation.
struct Walk<'a> {
    shape: &'a Shape,
    has_strays: bool,
}

type Walked = Result<(), Box<Violation>>;

impl Walk<'_> {
    #[inline]
    fn value(&mut self, scanner: &mut Scanner<'_>, id: NodeId) -> Walked {
        let found = Type::starting_with(scanner.peek());
        match (id.map(|id| &self.shape.nodes[id]), found) {
            (Some(node), _) if !node.types.contains(found) => Err(wrong_type(node.types, found)),
            (Some(node), Type::Object) if node.variants.is_some() => self.variant(scanner, id),
            (Some(node), Type::Object) => self.object(scanner, node),
            (Some(node), Type::Array) => self.array(scanner, node),
            _ => Ok(scanner.value().map(drop)?),
        }
    }

    /// The tag may come last, so an enum is read twice.
    fn variant(&mut self, scanner: &mut Scanner<'_>, id: NodeId) -> Walked {
        let text = &scanner.text()[scanner.value()?.range()];
        match self
            .shape
            .node(id, |tag| json::string(json::member(text, tag)?))
        {
            Some(node) => self.object(&mut Scanner::new(text, u8::MAX), node),
            None => Ok(()),
        }
    }

    fn object(&mut self, scanner: &mut Scanner<'_>, node: &Node) -> Walked {
        let (mut seen, mut more) = (0, scanner.open(b'{', b'}')?);
        while more {
            let key = scanner.key()?;
            let field = node.field(&key);
            self.has_strays |= field.is_none() && node.is_struct();
            seen |= field.map_or_else(|| node.required_bit(&key), |field| field.required_bit);
            self.value(
                scanner,
                field.map_or(node.other_properties, |field| field.node),
            )
            .map_err(|violation| violation.inside(format!(".{key}")))?;
            more = scanner.comma(b'}')?;
        }
        match node.required.get(seen.trailing_ones() as usize) {
            Some(missing) => Err(Violation::new(format!("missing field `{missing}`"))),
            None => Ok(()),
        }
    }

    fn array(&mut self, scanner: &mut Scanner<'_>, node: &Node) -> Walked {
        let (mut index, mut more) = (0, scanner.open(b'[', b']')?);
        while more {
            self.value(scanner, node.item(index))
                .map_err(|violation| violation.inside(format!("[{index}]")))?;
            (index, more) = (index + 1, scanner.comma(b']')?);
        }
        Ok(())
    }
}

impl Violation {
    #[cold]
    fn new(problem: String) -> Box<Self> {
        let path = String::new();
        Box::new(Self { path, problem })
    }

    #[cold]
    fn inside(mut self: Box<Self>, step: String) -> Box<Self> {
        self.path.insert_str(0, &step);
        self
    }
}

impl From<SyntaxError> for Box<Violation> {
    #[cold]
    fn from(error: SyntaxError) -> Self {
        Violation::new(format!("{error}"))
    }
}

#[cold]
fn wrong_type(expected: Types, found: Type) -> Box<Violation> {
    Violation::new(format!("expected {expected}, found {}", found.name()))
}
