//! Derives JSON Schemas from types, and makes sure that what they advertise is enforced.
//!
//! Three checks share the work. Decoding into the type covers most of a derived schema. A
//! [`Shape`] covers the structure where serde is more lenient than the schema. Value constraints
//! and hand-written schemas take a full validator, which the `validation` feature brings.
//! `format` is an annotation in JSON Schema 2020-12, so only a field's type can enforce it.

mod alias;
mod graph;
mod input;
mod keywords;
mod shape;
mod types;
mod untagged;
mod validator;

use alloc::{format, string::String};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

pub(super) use input::{Input, decode_value};
use shape::Shape;
use validator::Validator;

/// The schema of the JSON that decodes into a `T`.
pub(super) fn of_input<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

/// The schema of the JSON that a `T` encodes to.
pub(super) fn of_output<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

/// Subschemas are inlined, since `x-mcp-header` and many models cannot follow a `$ref`.
fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    if schema
        .get("title")
        .is_some_and(|title| *title == *T::schema_name())
    {
        schema.remove("title");
    }
    schema.to_value()
}

/// Checks JSON text against a schema. Errors in making one complete the phrase "its schema …".
pub(super) enum Enforcer {
    Shape(Shape),
    Validator(Validator),
}

impl Enforcer {
    /// For a schema that came from a type. It is also tidied for sending.
    pub(super) fn derived(schema: &mut Value) -> Result<Self, String> {
        let constraint = keywords::find_constraint(schema);
        keywords::remove_number_formats(schema);
        match constraint {
            Some(keyword) => {
                Validator::new(schema, &format!("uses `{keyword}`")).map(Self::Validator)
            }
            None => Ok(Self::Shape(Shape::new(schema))),
        }
    }

    pub(super) fn written(schema: &Value) -> Result<Self, String> {
        if !schema.is_object() {
            return Err("is not a JSON object".into());
        }
        Validator::new(schema, "is hand-written").map(Self::Validator)
    }

    /// The error names the field. `json` must be valid.
    pub(super) fn check(&self, json: &str) -> Result<(), String> {
        match self {
            Self::Shape(shape) => shape.check(json).map(drop),
            Self::Validator(validator) => validator.check(json),
        }
    }
}

/// Puts the path of a field, if it is not the root, before what is wrong with it.
fn at_field(path: &str, problem: impl core::fmt::Display) -> String {
    match path.trim_start_matches('.') {
        "" => format!("{problem}"),
        path => format!("`{path:.200}`: {problem}"),
    }
}
