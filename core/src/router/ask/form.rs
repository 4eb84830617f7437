//! Forms: flat schemas made from types, and the checking of what a user filled in.

use alloc::{format, string::String, vec::Vec};
use core::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Answer, Question};
use crate::model::schema::{choices, safe_integer, types};
use crate::model::{ElicitRequestFormParams, ElicitRequestParams, InputRequest, JsonObject};
use crate::router::schema::{self, decode_value};
use crate::router::{Error, Result};

/// Asks the user to fill in the fields of a `T`.
///
/// MCP allows strings, numbers, booleans, enums of plain variants and lists of such enums, each
/// optional or not. Ranges and lengths are enforced. Never ask for secrets with a form; use a
/// [`Visit`](super::Visit).
#[derive(Clone, Debug, PartialEq)]
pub struct Form<T = JsonObject> {
    message: String,
    /// The error says why MCP cannot express it.
    schema: Result<Value, String>,
    answer: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Form<T> {
    /// A form with the fields of `T`. With `()` it has none, and only asks for consent.
    pub fn new(message: impl Into<String>) -> Self
    where
        T: JsonSchema,
    {
        Self::build(message.into(), flatten(&schema::of_input::<T>()))
    }

    /// A form with a hand-written `requestedSchema`, which is sent as it is.
    pub fn with_schema(message: impl Into<String>, schema: Value) -> Self {
        Self::build(message.into(), Ok(schema))
    }

    fn build(message: String, schema: Result<Value, String>) -> Self {
        let schema = schema.and_then(|schema| check_schema(&schema).map(|()| schema));
        Self {
            message,
            schema,
            answer: PhantomData,
        }
    }
}

impl<T: DeserializeOwned> Question for Form<T> {
    type Answer = Answer<T>;

    fn request(&self) -> Result<InputRequest> {
        let schema = self
            .schema
            .clone()
            .map_err(|problem| Error::failure(format_args!("invalid form: {problem}")))?;
        let params = ElicitRequestParams::Form(ElicitRequestFormParams::new(&self.message, schema));
        Ok(InputRequest::Elicit { params })
    }

    fn answer(&self, result: Value) -> Result<Self::Answer, String> {
        let schema = self.schema.as_ref()?;
        Answer::read(result, |content| {
            let content = check_content(schema, content)?;
            match serde_json::from_value(Value::Null) {
                Ok(unit) if content.is_empty() && fields(schema).next().is_none() => Ok(unit),
                _ => decode_value(content.into()),
            }
        })
    }
}

/// The keywords that a field may have. Any other is an annotation, or in [`UNSUPPORTED`].
const KEYWORDS: &[&str] = &[
    "default",
    "description",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "title",
];
const UNSUPPORTED: &[&str] = &[
    "exclusiveMaximum",
    "exclusiveMinimum",
    "multipleOf",
    "not",
    "pattern",
];
const FORMATS: &[&str] = &["date", "date-time", "email", "uri"];

fn fields(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// Rewrites a derived schema in the subset that forms allow.
fn flatten(derived: &Value) -> Result<Value, String> {
    let is_struct = matches!(derived["type"].as_str(), Some("object" | "null"));
    if !is_struct || derived.get("oneOf").or(derived.get("anyOf")).is_some() {
        return Err("its type must be a struct".into());
    }
    let properties: JsonObject = fields(derived)
        .map(|(name, field)| (name.clone(), flatten_field(field)))
        .collect();
    let mut schema = json!({ "type": "object", "properties": properties });
    if let Some(required) = derived.get("required") {
        schema["required"] = required.clone();
    }
    Ok(schema)
}

fn flatten_field(outer: &Value) -> Value {
    // An optional enum is "any of the enum and null". Forms say "optional" through `required`
    // alone.
    let field = match outer["anyOf"].as_array().map(Vec::as_slice) {
        Some([inner, null]) if null["type"] == "null" => inner,
        _ => outer,
    };
    let mut flat = JsonObject::new();
    for (keyword, value) in [field, outer]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
    {
        let is_known =
            KEYWORDS.contains(&keyword.as_str()) || UNSUPPORTED.contains(&keyword.as_str());
        let is_format = keyword == "format" && FORMATS.iter().any(|format| value == format);
        if (is_known || is_format) && !value.is_null() {
            flat.insert(keyword.clone(), value.clone());
        }
    }
    let mut flat = Value::Object(flat);
    flat["type"] = types(field).find(|name| *name != "null").into();
    if let Some((keyword, options)) = variants(field, "oneOf") {
        flat["type"] = "string".into();
        flat[keyword] = options;
    } else if let Some((keyword, options)) = variants(&field["items"], "anyOf") {
        flat["items"] = json!({ "type": "string", keyword: options });
    }
    flat
}

/// The variants of an enum as a plain `enum`, or under `titled` if any has a title or doc comment.
fn variants(schema: &Value, titled: &'static str) -> Option<(&'static str, Value)> {
    let groups = schema["oneOf"]
        .as_array()
        .map_or(core::slice::from_ref(schema), Vec::as_slice);
    let mut options = Vec::new();
    for group in groups {
        match group["const"].as_str() {
            Some(name) => options.push((
                name,
                group["title"].as_str().or(group["description"].as_str()),
            )),
            None => options.extend(
                group["enum"]
                    .as_array()?
                    .iter()
                    .filter_map(|name| Some((name.as_str()?, None))),
            ),
        }
    }
    if options.is_empty() {
        return None;
    }
    if options.iter().all(|(_, title)| title.is_none()) {
        return Some(("enum", options.iter().map(|(name, _)| *name).collect()));
    }
    let options = options
        .iter()
        .map(|(name, title)| json!({ "const": name, "title": title.unwrap_or(name) }));
    Some((titled, options.collect()))
}

fn check_schema(schema: &Value) -> Result<(), String> {
    if schema["type"] != "object" || !schema["properties"].is_object() {
        return Err(r#"its schema needs "type": "object" and "properties""#.into());
    }
    for (name, field) in fields(schema) {
        if let Some(keyword) = UNSUPPORTED
            .iter()
            .find(|keyword| field.get(keyword).is_some())
        {
            return Err(format!(
                "`{name}` uses `{keyword}`, which forms do not have"
            ));
        }
        match field["type"].as_str() {
            Some("string" | "number" | "integer" | "boolean") => {}
            Some("array") if choices(&field["items"]).is_some() => {}
            _ => {
                return Err(format!(
                    "`{name}` is not a string, number, boolean, choice or list of choices"
                ));
            }
        }
    }
    Ok(())
}

/// Gives the fields that were asked for and filled in.
fn check_content(schema: &Value, mut content: JsonObject) -> Result<JsonObject, String> {
    content.retain(|name, value| !value.is_null() && schema["properties"].get(name).is_some());
    let mut required = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    if let Some(name) = required.find(|name| !content.contains_key(*name)) {
        return Err(format!("missing field `{name}`"));
    }
    for (name, value) in &mut content {
        let field = &schema["properties"][name];
        // Revisions without multiple choice are asked for a comma-separated list.
        if let Some(list) = value.as_str().filter(|_| field["type"] == "array") {
            *value = list
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .collect();
        }
        check_value(field, value).map_err(|problem| format!("`{name}`: {problem}"))?;
    }
    Ok(content)
}

fn check_value(field: &Value, value: &Value) -> Result<(), String> {
    if choices(field).is_some_and(|options| options.iter().all(|(option, _)| *option != value)) {
        return Err("not one of the choices".into());
    }
    let (size, min, max) = match (
        field["type"].as_str().unwrap_or("string"),
        value,
        value.as_f64(),
    ) {
        ("boolean", Value::Bool(_), _) => return Ok(()),
        ("string", Value::String(text), _) => {
            (text.chars().count() as f64, "minLength", "maxLength")
        }
        ("number", _, Some(number)) => (number, "minimum", "maximum"),
        ("integer", _, Some(number)) if !value.is_f64() || safe_integer(number).is_some() => {
            (number, "minimum", "maximum")
        }
        ("array", Value::Array(items), _) => {
            items
                .iter()
                .try_for_each(|item| check_value(&field["items"], item))?;
            (items.len() as f64, "minItems", "maxItems")
        }
        (expected, ..) => return Err(format!("expected {expected}")),
    };
    match (field[min].as_f64(), field[max].as_f64()) {
        (Some(bound), _) if size < bound => Err(format!("below the {min} of {bound}")),
        (_, Some(bound)) if size > bound => Err(format!("above the {max} of {bound}")),
        _ => Ok(()),
    }
}
