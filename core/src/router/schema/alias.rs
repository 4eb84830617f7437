//! Finds fields that were given under a `#[serde(alias)]`.
//!
//! A schema has only a field's own name, so a value under an alias would reach the handler past the
//! field's constraints and its mirrored header. Serde lists aliases nowhere that `flatten` and
//! tagged enums leave in reach. But it ignores an unknown member that comes twice, and refuses a
//! field that does, by its own name.

use alloc::{
    format,
    string::{String, ToString},
};
use core::fmt::Display;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::Value;

use super::Shape;
use super::graph::NodeId;
use super::input::{decode_value, normalize_integers};

/// `shape` is [that of the fields](Shape::of_fields) of `A`, and `json` decodes into one.
pub(super) fn refuse_aliases<A: DeserializeOwned>(shape: &Shape, json: &str) -> Result<(), String> {
    if shape.check(json) == Ok(false) {
        return Ok(());
    }
    let mut value = serde_json::from_str(json).map_err(|error| error.to_string())?;
    normalize_integers(&mut value);
    let probe = StraysTwice {
        shape,
        id: shape.root,
        value: &value,
    };
    match first_objection(|| A::deserialize(probe).err()) {
        Some(Objection::Repeated(field)) => Err(format!("`{field}` must be given under that name")),
        Some(Objection::Other) if decode_value::<A>(value).is_ok() => {
            Err("a member that the schema does not name is taken for a field".into())
        }
        _ => Ok(()),
    }
}

/// Why the probe did not decode.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{self:?}")]
enum Objection {
    Repeated(&'static str),
    Other,
}

impl de::Error for Objection {
    fn custom<T: Display>(_: T) -> Self {
        Self::Other
    }

    fn duplicate_field(field: &'static str) -> Self {
        #[cfg(feature = "std")]
        REPEATED.set(REPEATED.get().or(Some(field)));
        Self::Repeated(field)
    }
}

#[cfg(feature = "std")]
std::thread_local! {
    /// An untagged enum and a flattened `Option` swallow errors, and serde makes an error without
    /// any context. So this is the only way out for what it has found during one probe.
    static REPEATED: core::cell::Cell<Option<&'static str>> = const { core::cell::Cell::new(None) };
}

#[cfg(feature = "std")]
fn first_objection(probe: impl FnOnce() -> Option<Objection>) -> Option<Objection> {
    REPEATED.set(None);
    let last = probe();
    REPEATED.get().map(Objection::Repeated).or(last)
}

#[cfg(not(feature = "std"))]
fn first_objection(probe: impl FnOnce() -> Option<Objection>) -> Option<Objection> {
    probe()
}

/// Gives a value with each member that its schema does not name twice.
#[derive(Clone, Copy)]
struct StraysTwice<'a> {
    shape: &'a Shape,
    id: NodeId,
    value: &'a Value,
}

impl<'a> StraysTwice<'a> {
    fn members(self) -> impl Iterator<Item = (Key<'a>, Self)> {
        let node = self.shape.node(self.id, |tag| self.value[tag].as_str());
        let members = || self.value.as_object().into_iter().flatten();
        let strays = members().filter(move |(name, _)| node.is_some_and(|it| it.lacks(name)));
        members().chain(strays).map(move |(name, value)| {
            let id = node.and_then(|node| node.property(name));
            (Key(name), Self { id, value, ..self })
        })
    }

    fn items(self) -> impl Iterator<Item = Self> {
        let node = self.shape.node(self.id, |_| None::<&str>);
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items.map(move |(index, value)| {
            let id = node.and_then(|node| node.item(index));
            Self { id, value, ..self }
        })
    }
}

impl<'a> Deserializer<'a> for StraysTwice<'a> {
    type Error = Objection;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Objection> {
        match self.value {
            Value::Object(_) => visitor.visit_map(MapDeserializer::new(self.members())),
            Value::Array(_) => visitor.visit_seq(SeqDeserializer::new(self.items())),
            scalar => scalar.deserialize_any(visitor).map_err(de::Error::custom),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Objection> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Objection> {
        match self.id {
            // It may be a `RawValue`, which only serde_json can make.
            None => {
                (self.value.deserialize_newtype_struct(name, visitor)).map_err(de::Error::custom)
            }
            Some(_) => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Objection> {
        match self.value.as_str() {
            Some(variant) => visitor.visit_enum(variant.into_deserializer()),
            None => visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(
                self.members(),
            ))),
        }
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

/// A member's name, which as a map's key may stand for a number, a boolean or a variant.
struct Key<'a>(&'a str);

macro_rules! parse_key {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Objection> {
            let mut json = serde_json::Deserializer::from_str(self.0);
            json.$method(visitor).map_err(de::Error::custom)
        }
    )*};
}

impl<'a> Deserializer<'a> for Key<'a> {
    type Error = Objection;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Objection> {
        visitor.visit_borrowed_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Objection> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Objection> {
        visitor.visit_enum(self.0.into_deserializer())
    }

    parse_key! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_i128 deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_u128 deserialize_f32 deserialize_f64
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        char str string bytes byte_buf option unit unit_struct seq tuple tuple_struct map struct
        identifier ignored_any
    }
}

impl<'a> IntoDeserializer<'a, Objection> for StraysTwice<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> IntoDeserializer<'a, Objection> for Key<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
