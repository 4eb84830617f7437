//! JSON's types, as far as a value's first byte tells them apart.

use core::fmt;

#[derive(Clone, Copy)]
pub(super) enum Type {
    Array,
    Boolean,
    Null,
    Number,
    Object,
    String,
}

/// A set of types.
#[derive(Clone, Copy, Default)]
pub(super) struct Types(u8);

impl Type {
    const ALL: [Self; 6] = [
        Self::Array,
        Self::Boolean,
        Self::Null,
        Self::Number,
        Self::Object,
        Self::String,
    ];

    #[inline]
    pub(super) fn starting_with(byte: Option<u8>) -> Self {
        match byte {
            Some(b'[') => Self::Array,
            Some(b't' | b'f') => Self::Boolean,
            Some(b'n') => Self::Null,
            Some(b'{') => Self::Object,
            Some(b'"') => Self::String,
            _ => Self::Number,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Array => "array",
            Self::Boolean => "boolean",
            Self::Null => "null",
            Self::Number => "number",
            Self::Object => "object",
            Self::String => "string",
        }
    }
}

impl Types {
    /// Adds the type that a schema calls `name`. An integer is a number.
    pub(super) fn insert(&mut self, name: &str) {
        let name = if name == "integer" { "number" } else { name };
        if let Some(known) = Type::ALL.into_iter().find(|known| known.name() == name) {
            self.0 |= 1 << known as u8;
        }
    }

    #[inline]
    pub(super) fn contains(self, found: Type) -> bool {
        self.0 & (1 << found as u8) != 0
    }
}

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let members = Type::ALL.into_iter().filter(|known| self.contains(*known));
        for (index, member) in members.enumerate() {
            f.write_str(if index > 0 { " or " } else { "" })?;
            f.write_str(member.name())?;
        }
        Ok(())
    }
}
