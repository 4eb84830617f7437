//! Serde helpers for fields whose JSON form differs from the derived one.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

/// Writes a whole number without a fraction. JSON has no NaN or infinity, so those become 0.
pub(super) fn number<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    let whole = if value.is_finite() { *value as i64 } else { 0 };
    if whole as f64 == *value || !value.is_finite() {
        serializer.serialize_i64(whole)
    } else {
        serializer.serialize_f64(*value)
    }
}

pub(super) fn optional_number<S: Serializer>(
    value: &Option<f64>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => number(value, serializer),
        None => serializer.serialize_none(),
    }
}

/// Reads any number as a duration. A negative one means "already stale".
pub(super) fn millis<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    Ok(Option::<f64>::deserialize(deserializer)?.map(|millis| millis as u64))
}

/// Tells an explicit `null` from an absent member.
pub(super) fn present<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

pub(super) fn input_schema<S: Serializer>(
    schema: &Option<Value>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match schema {
        Some(schema) => schema.serialize(serializer),
        None => json!({ "type": "object" }).serialize(serializer),
    }
}
