//! Tells what a derived schema says about its type from what it adds to it.

use alloc::{string::String, vec::Vec};
use core::{iter, mem};

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::Value;

use crate::model::schema::subschemas;

/// The first keyword, at any depth, that decoding into the type does not enforce.
pub(super) fn find_constraint(schema: &Value) -> Option<String> {
    let own = schema
        .as_object()?
        .iter()
        .find(|(keyword, value)| is_constraint(schema, keyword, value));
    own.map(|(keyword, _)| keyword.clone()).or_else(|| {
        subschemas(schema)
            .into_iter()
            .find_map(|(_, _, child)| find_constraint(child))
    })
}

/// The subschemas that describe the same value as `schema`, each with its keyword.
pub(super) fn parts(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = subschemas(schema).into_iter();
    all.map(|(keyword, _, part)| (keyword, part))
        .filter(|(keyword, _)| matches!(*keyword, "allOf" | "anyOf" | "oneOf"))
}

/// `schema`, and its [`parts`] at any depth.
pub(super) fn with_parts(schema: &Value) -> Vec<&Value> {
    let inner = parts(schema).flat_map(|(_, part)| with_parts(part));
    iter::once(schema).chain(inner).collect()
}

/// Drops formats such as `uint32`, which are not standard and make clients' validators complain.
pub(super) fn remove_number_formats(schema: &mut Value) {
    let Ok(mut root) = Schema::try_from(mem::take(schema)) else {
        return;
    };
    RecursiveTransform(|schema: &mut Schema| {
        let format = schema
            .get("format")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let kind = format.trim_end_matches(|digit: char| digit.is_ascii_digit());
        if matches!(kind, "int" | "uint" | "float" | "double") {
            schema.remove("format");
        }
    })
    .transform(&mut root);
    *schema = root.to_value();
}

pub(super) fn is_constraint(schema: &Value, keyword: &str, value: &Value) -> bool {
    let (min, max) = integer_bounds(schema["format"].as_str().unwrap_or_default());
    match keyword {
        "minimum" => min.is_none_or(|min| *value != min),
        "maximum" => max.is_none_or(|max| *value != max),
        // A tuple has a fixed length.
        "minItems" | "maxItems" => schema["prefixItems"]
            .as_array()
            .is_none_or(|items| *value != items.len()),
        // These patterns describe the keys of a map from integers.
        "patternProperties" => value.as_object().is_none_or(|patterns| {
            patterns
                .keys()
                .any(|pattern| pattern != r"^\d+$" && pattern != r"^-?\d+$")
        }),
        _ => CONSTRAINTS.contains(&keyword),
    }
}

/// The bounds that schemars writes for the integer type with this format.
fn integer_bounds(format: &str) -> (Option<i32>, Option<i32>) {
    match format {
        "int8" => (Some(i8::MIN.into()), Some(i8::MAX.into())),
        "int16" => (Some(i16::MIN.into()), Some(i16::MAX.into())),
        "uint8" => (Some(0), Some(u8::MAX.into())),
        "uint16" => (Some(0), Some(u16::MAX.into())),
        _ => (format.starts_with("uint").then_some(0), None),
    }
}

const CONSTRAINTS: &[&str] = &[
    "contains",
    "dependentRequired",
    "dependentSchemas",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "if",
    "maxLength",
    "maxProperties",
    "minLength",
    "minProperties",
    "multipleOf",
    "not",
    "pattern",
    "propertyNames",
    "unevaluatedItems",
    "unevaluatedProperties",
    "uniqueItems",
];
