//! serde_json's compact output, with strings written by [`write_str`].
//!
//! serde_json looks at each byte of a string, which was half of the cost of sending a large text,
//! and its `Formatter` has no say in that. So the structure is written here, and all that needs
//! judgement, such as floats and keys that are not strings, is left to serde_json.

use alloc::vec::Vec;

use serde::ser::{self, Serialize};
use serde_json::{Error, Result};

use super::write::write_str;

pub(super) struct Serializer<'a> {
    out: &'a mut Vec<u8>,
    /// Whether a string is JSON already.
    is_verbatim: bool,
}

/// An array or an object that is open. Each entry has a comma after it until the end.
pub(super) struct Compound<'a> {
    out: &'a mut Vec<u8>,
    /// Empty for the structs by which serde_json passes a `RawValue` or a number of any precision.
    closing: &'static [u8],
}

impl<'a> Serializer<'a> {
    pub(super) fn new(out: &'a mut Vec<u8>) -> Self {
        let is_verbatim = false;
        Self { out, is_verbatim }
    }

    fn open(self, opening: u8, closing: &'static [u8]) -> Result<Compound<'a>> {
        self.out.push(opening);
        let out = self.out;
        Ok(Compound { out, closing })
    }

    fn in_variant(self, variant: &str) -> Self {
        self.out.push(b'{');
        write_str(self.out, variant);
        self.out.push(b':');
        self
    }
}

macro_rules! by_serde_json {
    ($($method:ident($type:ty)),*) => {$(
        fn $method(self, value: $type) -> Result<()> {
            by_serde_json(self.out, &value)
        }
    )*};
}

impl<'a> ser::Serializer for Serializer<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    by_serde_json! {
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64),
        serialize_i128(i128), serialize_u128(u128), serialize_f32(f32), serialize_f64(f64),
        serialize_bool(bool), serialize_char(char), serialize_bytes(&[u8])
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<()> {
        match self.is_verbatim {
            true => self.out.extend_from_slice(text.as_bytes()),
            false => write_str(self.out, text),
        }
        Ok(())
    }

    fn serialize_unit(self) -> Result<()> {
        by_serde_json(self.out, &())
    }

    fn serialize_none(self) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_unit_struct(self, _: &str) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<()> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<()> {
        let mut object = self.open(b'{', b"}")?;
        object.field(variant, value)?;
        object.close()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.open(b'[', b"]")
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>> {
        self.open(b'[', b"]")
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Compound<'a>> {
        self.open(b'[', b"]")
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Compound<'a>> {
        self.in_variant(variant).open(b'[', b"]}")
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.open(b'{', b"}")
    }

    #[inline]
    fn serialize_struct(self, name: &str, _: usize) -> Result<Compound<'a>> {
        match name.starts_with("$serde_json::private::") {
            true => Ok(Compound {
                out: self.out,
                closing: b"",
            }),
            false => self.open(b'{', b"}"),
        }
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Compound<'a>> {
        self.in_variant(variant).open(b'{', b"}}")
    }
}

impl Compound<'_> {
    #[inline]
    fn element(&mut self, value: &(impl Serialize + ?Sized)) -> Result<()> {
        let (out, is_verbatim) = (&mut *self.out, self.closing.is_empty());
        value.serialize(Serializer { out, is_verbatim })?;
        self.out.push(b',');
        Ok(())
    }

    #[inline]
    fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        if !self.closing.is_empty() {
            write_str(self.out, name);
            self.out.push(b':');
        }
        self.element(value)
    }

    #[inline]
    fn close(self) -> Result<()> {
        self.out.pop_if(|last| *last == b',');
        self.out.extend_from_slice(self.closing);
        Ok(())
    }
}

macro_rules! compound {
    ($($trait:ident::$method:ident($($name:ident)?) is $by:ident;)*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<()> {
                self.$by($($name,)? value)
            }

            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

compound! {
    SerializeSeq::serialize_element() is element;
    SerializeTuple::serialize_element() is element;
    SerializeTupleStruct::serialize_field() is element;
    SerializeTupleVariant::serialize_field() is element;
    SerializeStruct::serialize_field(name) is field;
    SerializeStructVariant::serialize_field(name) is field;
}

impl ser::SerializeMap for Compound<'_> {
    type Ok = ();
    type Error = Error;

    /// Has serde_json write `{key:null}`, and keeps `key:`.
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        struct Lone<'a, T: ?Sized>(&'a T);
        impl<T: Serialize + ?Sized> Serialize for Lone<'_, T> {
            fn serialize<S: ser::Serializer>(
                &self,
                to: S,
            ) -> core::result::Result<S::Ok, S::Error> {
                to.collect_map([(self.0, ())])
            }
        }
        let separator = self.out.pop().unwrap_or(b'{');
        let start = self.out.len();
        by_serde_json(self.out, &Lone(key))?;
        self.out[start] = separator;
        self.out.truncate(self.out.len() - "null}".len());
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.element(value)
    }

    fn end(self) -> Result<()> {
        self.close()
    }
}

fn by_serde_json(out: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    #[cfg(feature = "std")]
    serde_json::to_writer(out, value)?;
    #[cfg(not(feature = "std"))]
    out.extend_from_slice(&serde_json::to_vec(value)?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use alloc::boxed::Box;
    use alloc::collections::BTreeMap;
    use alloc::vec;

    use serde::Serialize;
    use serde_json::value::RawValue;
    use serde_json::{Value, json};

    use super::*;

    #[derive(Serialize)]
    enum Shape {
        Unit,
        Newtype(Value),
        Tuple(f32, u128, char, Option<()>),
        EmptyTuple(),
        Struct {
            raw: Box<RawValue>,
            numbered: BTreeMap<i8, Pair>,
        },
        EmptyStruct {},
    }

    #[derive(Serialize)]
    struct Pair(f64, (bool, &'static str));

    #[test]
    fn the_output_is_serde_jsons() {
        let numbered = [
            (-1, Pair(f64::NAN, (true, ","))),
            (2, Pair(1e300, (false, ""))),
        ];
        let shapes = vec![
            Shape::Unit,
            Shape::Newtype(
                json!({ "": [], "a\"\n": {}, "b": [[1.5, null], { "c": "é\\\u{1}," }] }),
            ),
            Shape::Tuple(0.1, u128::MAX, '"', None),
            Shape::EmptyTuple(),
            Shape::Struct {
                raw: RawValue::from_string(r#"[1, "x"]"#.into()).unwrap(),
                numbered: numbered.into(),
            },
            Shape::EmptyStruct {},
        ];
        let mut out = Vec::new();
        shapes.serialize(Serializer::new(&mut out)).unwrap();
        assert_eq!(
            str::from_utf8(&out).unwrap(),
            serde_json::to_string(&shapes).unwrap()
        );
        assert!(
            BTreeMap::from([([1], 2)])
                .serialize(Serializer::new(&mut out))
                .is_err()
        );
    }
}
