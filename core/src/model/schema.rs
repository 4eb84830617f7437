//! Finding one's way around a JSON Schema.

use alloc::vec::Vec;

use serde_json::Value;

/// The schemas directly inside `schema`, each with the keyword that holds it and, under keywords
/// such as `properties`, its name. Values that are data, such as a `default`, are not among them.
pub(crate) fn subschemas(schema: &Value) -> Vec<(&str, Option<&str>, &Value)> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let keyword = keyword.as_str();
        match value {
            Value::Object(named) if HOLD_NAMED_SCHEMAS.contains(&keyword) => {
                found.extend(
                    named
                        .iter()
                        .map(|(name, schema)| (keyword, Some(name.as_str()), schema)),
                );
            }
            _ if !HOLD_SCHEMAS.contains(&keyword) => {}
            Value::Array(list) => found.extend(list.iter().map(|schema| (keyword, None, schema))),
            _ => found.push((keyword, None, value)),
        }
    }
    found
}

/// The names in a schema's `type`, be it one or a list.
pub(crate) fn types(schema: &Value) -> impl Iterator<Item = &str> {
    let names = match &schema["type"] {
        Value::Array(names) => names.as_slice(),
        name => core::slice::from_ref(name),
    };
    names.iter().filter_map(Value::as_str)
}

/// The values and titles of a form field's choices, in any of the spellings that MCP has.
pub(crate) fn choices(field: &Value) -> Option<Vec<(&Value, &Value)>> {
    if let Some(values) = field["enum"].as_array() {
        let title = |index| field["enumNames"].get(index).unwrap_or(&values[index]);
        return Some(
            (0..values.len())
                .map(|index| (&values[index], title(index)))
                .collect(),
        );
    }
    let options = field["oneOf"].as_array().or(field["anyOf"].as_array())?;
    options
        .iter()
        .map(|option| {
            let value = option.get("const")?;
            Some((value, option.get("title").unwrap_or(value)))
        })
        .collect()
}

/// The value of a JSON number that is whole and that a double holds exactly, such as `3.0`.
pub(crate) fn safe_integer(number: f64) -> Option<i64> {
    const MAX: i64 = (1 << 53) - 1;
    let whole = number as i64;
    (whole as f64 == number && (-MAX..=MAX).contains(&whole)).then_some(whole)
}

const HOLD_NAMED_SCHEMAS: &[&str] = &[
    "$defs",
    "definitions",
    "dependencies",
    "dependentSchemas",
    "patternProperties",
    "properties",
];

const HOLD_SCHEMAS: &[&str] = &[
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
