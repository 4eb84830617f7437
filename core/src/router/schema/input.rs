//! Decodes arguments into a type, accepting and refusing what their schema does.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::alias::refuse_aliases;
use super::untagged::schema_of_first_variants;
use super::{Enforcer, Shape, Validator, at_field, of_input};
use crate::model::header_params::HeaderParams;
use crate::model::schema::{safe_integer, subschemas, types};
use crate::model::{JsonObject, PromptArgument};

/// The arguments of a tool or prompt, or the variables of a resource template.
pub(in crate::router) struct Input {
    schema: Value,
    /// `None` where decoding enforces everything.
    enforcer: Option<Enforcer>,
    /// Checks untagged enums, for which the schema alone does not do.
    variants: Option<Validator>,
    /// The type's own shape, where an alias would let a value slip past a check.
    guard: Option<Shape>,
    /// The type is `()` or a unit struct, which serde decodes from `null`.
    is_unit: bool,
}

impl Input {
    /// For decoding into an `A`, under its own schema unless one is `written`.
    pub(in crate::router) fn new<A: DeserializeOwned + JsonSchema>(
        written: Option<Value>,
    ) -> Result<Self, String> {
        let derived = of_input::<A>();
        let is_unit = derived["type"] == "null";
        let shape = Shape::of_fields(&derived);
        let may_have_constraints = cfg!(feature = "validation") && written.is_none();
        let variants = may_have_constraints.then(|| schema_of_first_variants(&derived));
        let (schema, enforcer) = match written {
            Some(schema) if schema["type"] != "object" => {
                return Err(r#"its input schema must have "type": "object""#.into());
            }
            Some(schema) => {
                let enforcer = Enforcer::written(&schema);
                (schema, enforcer)
            }
            None => {
                let mut schema = as_object_schema(if is_unit { json!({}) } else { derived })?;
                let enforcer = Enforcer::derived(&mut schema);
                (schema, enforcer)
            }
        };
        let unfit = |problem| format!("its input schema {problem}");
        let enforcer = enforcer.map_err(unfit)?;
        let has_constraints = matches!(enforcer, Enforcer::Validator(_));
        let variants = variants.flatten().filter(|_| has_constraints);
        let variants = variants.map(|schema| Validator::new(&schema, "has an untagged enum"));
        let checks_values =
            has_constraints || HeaderParams::compile(&schema) != Ok(HeaderParams::default());
        let mut input = Self {
            variants: variants.transpose().map_err(unfit)?,
            guard: checks_values.then_some(shape),
            schema,
            enforcer: Some(enforcer),
            is_unit,
        };
        if matches!(input.enforcer, Some(Enforcer::Shape(_))) && input.decoding_is_strict::<A>() {
            input.enforcer = None;
        }
        Ok(input)
    }

    pub(in crate::router) fn schema(&self) -> &Value {
        &self.schema
    }

    pub(in crate::router) fn required(&self) -> impl Iterator<Item = &str> {
        self.schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    }

    pub(in crate::router) fn takes_list(&self, field: &str) -> bool {
        types(&self.schema["properties"][field]).any(|name| name == "array")
    }

    /// The required fields in the order of their declaration, then the others.
    pub(in crate::router) fn prompt_arguments(&self) -> Vec<PromptArgument> {
        let fields = self.schema["properties"].as_object().into_iter().flatten();
        let mut arguments: Vec<_> = fields
            .map(|(name, field)| PromptArgument {
                name: name.clone(),
                title: field["title"].as_str().map(String::from),
                description: field["description"].as_str().map(String::from),
                required: Some(self.required().any(|required| required == name)),
            })
            .collect();
        arguments.sort_by_key(|argument| {
            self.required()
                .take_while(|name| *name != argument.name)
                .count()
        });
        arguments
    }

    /// Decodes a valid JSON object. The error names the field.
    pub(in crate::router) fn decode<A: DeserializeOwned>(&self, json: &str) -> Result<A, String> {
        if let Some(enforcer) = &self.enforcer {
            enforcer.check(json)?;
        }
        if let Some(variants) = &self.variants {
            variants.check(json)?;
        }
        let json = if self.is_unit { "null" } else { json };
        let arguments = serde_json::from_str(json).or_else(|_| {
            decode_value(serde_json::from_str(json).map_err(|error| error.to_string())?)
        })?;
        if let Some(shape) = &self.guard {
            refuse_aliases::<A>(shape, json)?;
        }
        Ok(arguments)
    }

    /// Decodes values that arrive as strings whatever their field's type. An empty one stands for
    /// an absent number, boolean or choice, since that is what a blank input box sends.
    pub(in crate::router) fn decode_strings<A: DeserializeOwned>(
        &self,
        mut values: JsonObject,
    ) -> Result<A, String> {
        values.retain(|name, value| {
            let field = &self.schema["properties"][name];
            parse_strings(value, field);
            *value != "" || takes_any_string(field)
        });
        self.decode(&Value::Object(values).to_string())
    }

    /// Whether serde refuses all that the shape would: there is no struct or enum inside the
    /// arguments, and no `Option` that the schema requires.
    fn decoding_is_strict<A: DeserializeOwned>(&self) -> bool {
        fn is_plain(schema: &Value) -> bool {
            ["properties", "enum", "const", "$ref"]
                .iter()
                .all(|keyword| schema.get(keyword).is_none())
                && children_are_plain(schema)
        }
        fn children_are_plain(schema: &Value) -> bool {
            subschemas(schema)
                .into_iter()
                .all(|(_, _, child)| is_plain(child))
        }
        let refuses_null = |field: &str| {
            let probe = serde_path_to_error::deserialize::<_, A>(json!({ field: null }));
            probe.is_err_and(|error| error.path().iter().next().is_some())
        };
        children_are_plain(&self.schema) && self.required().all(refuses_null)
    }
}

/// The slow way to decode: it takes `3.0` for an integer as JSON Schema does, and names the field.
pub(in crate::router) fn decode_value<A: DeserializeOwned>(mut value: Value) -> Result<A, String> {
    normalize_integers(&mut value);
    serde_path_to_error::deserialize(value)
        .map_err(|error| at_field(&error.path().to_string(), error.inner()))
}

pub(super) fn normalize_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize_integers),
        Value::Object(members) => members.values_mut().for_each(normalize_integers),
        _ => {
            if let Some(integer) = value.as_f64().and_then(safe_integer) {
                *value = integer.into();
            }
        }
    }
}

/// MCP wants `"type": "object"` at the root, and some model APIs want `properties` beside it.
fn as_object_schema(mut schema: Value) -> Result<Value, String> {
    if schema.get("type").is_some() && !types(&schema).any(|name| name == "object") {
        return Err(format!(
            "its arguments must be a struct, a map or `()`, not {}",
            schema["type"]
        ));
    }
    schema["type"] = "object".into();
    if schema.get("properties").is_none() {
        schema["properties"] = json!({});
    }
    Ok(schema)
}

fn takes_any_string(field: &Value) -> bool {
    let is_choice = ["enum", "oneOf", "anyOf"]
        .iter()
        .any(|keyword| field.get(keyword).is_some());
    !is_choice && (field.get("type").is_none() || types(field).any(|name| name == "string"))
}

/// A string that does not parse is left for decoding to refuse.
fn parse_strings(value: &mut Value, field: &Value) {
    let wants = |wanted| types(field).any(|name| name == wanted);
    if let Some(text) = value.as_str().filter(|text| !text.is_empty()) {
        if wants("array") && !text.starts_with('[') {
            *value = text.split(',').map(str::trim).collect();
        } else if let (false, Some(_), Ok(parsed)) =
            (wants("string"), field.get("type"), text.parse())
        {
            *value = parsed;
        }
    }
    if let Value::Array(items) = value {
        items
            .iter_mut()
            .for_each(|item| parse_strings(item, &field["items"]));
    }
}
