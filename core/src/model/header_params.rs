//! Tool arguments that are mirrored into `Mcp-Param-*` headers, and how header values are encoded.

use alloc::{
    borrow::Cow,
    format,
    string::{String, ToString},
    vec::Vec,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::schema::{safe_integer, subschemas, types};

const ANNOTATION: &str = "x-mcp-header";
const BASE64_PREFIX: &str = "=?base64?";
const BASE64_SUFFIX: &str = "?=";

/// The mirrored arguments of one tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct HeaderParams(Vec<HeaderParam>);

#[derive(Clone, Debug, PartialEq)]
struct HeaderParam {
    /// The whole name, with `Mcp-Param-`.
    header: String,
    path: Vec<String>,
}

impl HeaderParams {
    /// Finds the annotations of an input schema. The error says which constraint one breaks.
    pub(crate) fn compile(input_schema: &Value) -> Result<Self, String> {
        let mut params = Self::default();
        params.collect(input_schema, Some(Vec::new()))?;
        Ok(params)
    }

    /// Each header's whole name, with the value that `arguments` (JSON text) gives it. `None`
    /// means that the header is left out.
    pub(crate) fn values<'a>(
        &'a self,
        arguments: &'a str,
    ) -> impl Iterator<Item = (&'a str, Option<ParamValue>)> {
        self.0.iter().map(move |param| {
            let json = param
                .path
                .iter()
                .try_fold(arguments, |object, key| member(object, key));
            (param.header.as_str(), json.and_then(ParamValue::parse))
        })
    }

    /// `path` is `None` once the way from the root has passed through anything but `properties`.
    fn collect(&mut self, schema: &Value, path: Option<Vec<&str>>) -> Result<(), String> {
        if let Some(name) = schema.get(ANNOTATION) {
            self.add(name, schema, path.as_deref())
                .map_err(|reason| format!("{ANNOTATION} {name} {reason}"))?;
        }
        for (keyword, name, child) in subschemas(schema) {
            let step = name.filter(|_| keyword == "properties");
            let path = path
                .as_deref()
                .zip(step)
                .map(|(path, step)| [path, &[step]].concat());
            self.collect(child, path)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        name: &Value,
        schema: &Value,
        path: Option<&[&str]>,
    ) -> Result<(), &'static str> {
        let name = name
            .as_str()
            .filter(|name| crate::http::is_token(name))
            .ok_or("is not a valid header name")?;
        let path = path
            .filter(|path| !path.is_empty())
            .ok_or("is not on a property that `properties` alone leads to")?;
        let mut kinds = types(schema).filter(|kind| *kind != "null").peekable();
        if kinds.peek().is_none()
            || !kinds.all(|kind| matches!(kind, "string" | "integer" | "boolean"))
        {
            return Err("is not on a string, integer or boolean");
        }
        let header = format!("Mcp-Param-{name}");
        if self
            .0
            .iter()
            .any(|param| param.header.eq_ignore_ascii_case(&header))
        {
            return Err("is used twice");
        }
        let path = path.iter().map(ToString::to_string).collect();
        self.0.push(HeaderParam { header, path });
        Ok(())
    }
}

/// The value of a mirrored argument.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ParamValue {
    /// A string or a boolean.
    Text(String),
    Integer(i64),
    /// A number that is not a safe integer, as it was written.
    OtherNumber(String),
}

impl ParamValue {
    /// The header's value, ready to send.
    pub(crate) fn encode(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) | Self::OtherNumber(text) => encode_header_value(text),
            Self::Integer(integer) => integer.to_string().into(),
        }
    }

    /// Whether a decoded header says the same. Integers are compared as numbers.
    pub(crate) fn matches(&self, header: &str) -> bool {
        match self {
            Self::Text(text) | Self::OtherNumber(text) => text == header,
            Self::Integer(integer) => header.parse().ok().and_then(safe_integer) == Some(*integer),
        }
    }

    fn parse(json: &str) -> Option<Self> {
        match json.as_bytes().first()? {
            b'"' => serde_json::from_str(json).ok().map(Self::Text),
            b't' | b'f' => Some(Self::Text(json.into())),
            b'n' | b'[' | b'{' => None,
            _ => Some(match json.parse().ok().and_then(safe_integer) {
                Some(integer) => Self::Integer(integer),
                None => Self::OtherNumber(json.into()),
            }),
        }
    }
}

/// Wraps a value in base64 unless a header can carry it as it is.
pub(crate) fn encode_header_value(value: &str) -> Cow<'_, str> {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && value.trim_ascii().len() == value.len()
        && !(value.starts_with(BASE64_PREFIX) && value.ends_with(BASE64_SUFFIX));
    if is_plain {
        return value.into();
    }
    format!(
        "{BASE64_PREFIX}{}{BASE64_SUFFIX}",
        BASE64_STANDARD.encode(value)
    )
    .into()
}

/// The text that a header carries, or `None` if it has invalid characters or invalid base64.
pub(crate) fn decode_header_value(value: &[u8]) -> Option<Cow<'_, str>> {
    if !value.iter().all(|byte| matches!(byte, b'\t' | b' '..=b'~')) {
        return None;
    }
    let value = str::from_utf8(value).ok()?;
    match value
        .strip_prefix(BASE64_PREFIX)
        .and_then(|rest| rest.strip_suffix(BASE64_SUFFIX))
    {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?)
            .ok()
            .map(Cow::Owned),
        None => Some(value.into()),
    }
}

/// Of a repeated key this gives the last value, which is the one that decoding keeps.
fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let named = crate::json::members(object).filter(|(name, _)| name == key);
    named.last().map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_text_survives_as_a_header() {
        for (text, is_plain) in [
            ("us west", true),
            ("", true),
            ("=?base64?x", true),
            (" a", false),
            ("a\t", false),
            ("a\r\nb", false),
            ("é", false),
            ("=?base64?YQ==?=", false),
        ] {
            let encoded = encode_header_value(text);
            assert_eq!(encoded == text, is_plain, "{text:?}");
            assert_eq!(
                decode_header_value(encoded.as_bytes()).as_deref(),
                Some(text)
            );
        }
    }

    #[test]
    fn each_constraint_on_an_annotation_is_checked() {
        let field = |kind, name| json!({ "type": kind, ANNOTATION: name });
        for (properties, reason) in [
            (json!({ "a": field("string", "") }), "header name"),
            (json!({ "a": field("string", "A B") }), "header name"),
            (json!({ "a": field("number", "A") }), "integer or boolean"),
            (json!({ "a": field("object", "A") }), "integer or boolean"),
            (
                json!({ "a": field("string", "A"), "b": field("boolean", "a") }),
                "twice",
            ),
            (
                json!({ "a": { "anyOf": [field("string", "A")] } }),
                "`properties` alone",
            ),
        ] {
            let error = HeaderParams::compile(&json!({ "properties": properties })).unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
        let as_data = json!({ "properties": { ANNOTATION: { "default": field("number", "") } } });
        assert_eq!(HeaderParams::compile(&as_data), Ok(HeaderParams::default()));
    }
}
