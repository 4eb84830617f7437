//! The full validator, or without the `validation` feature the reason why there is none.

use alloc::{format, string::String};

use serde_json::Value;

#[cfg(feature = "validation")]
pub(in crate::router) struct Validator(jsonschema::Validator);

#[cfg(feature = "validation")]
impl Validator {
    pub(super) fn new(schema: &Value, _why: &str) -> Result<Self, String> {
        let validator = jsonschema::options().offline().build(schema);
        validator
            .map(Self)
            .map_err(|error| format!("is invalid: {error}"))
    }

    pub(super) fn check(&self, json: &str) -> Result<(), String> {
        let value: Value = serde_json::from_str(json).map_err(|error| format!("{error}"))?;
        self.0.validate(&value).map_err(|error| {
            let path = error.instance_path().as_str().replace('/', ".");
            super::at_field(&path, error.masked_with("the value"))
        })
    }
}

#[cfg(not(feature = "validation"))]
pub(in crate::router) enum Validator {}

#[cfg(not(feature = "validation"))]
impl Validator {
    pub(super) fn new(_: &Value, why: &str) -> Result<Self, String> {
        Err(format!(
            "{why}, and enforcing that needs the `validation` feature"
        ))
    }

    pub(super) fn check(&self, _: &str) -> Result<(), String> {
        match *self {}
    }
}
