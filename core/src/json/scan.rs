use alloc::borrow::Cow;
use core::hint::cold_path;

use super::escapes::closing_quote;
use super::literal::{after_literal, after_space};
use super::special::next_special;
use super::weight;
use crate::span::Span;

/// A cursor that checks RFC 8259 syntax as it passes over a text.
///
/// What is not inlined works on a copy, so that the cursor can stay in registers.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth_left: u8,
    weight: u64,
}

/// Where and why a text stopped being acceptable JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error("expected {what} at byte {at}")]
    Expected { what: &'static str, at: u32 },
    #[error("values are nested deeper than the limit (max_json_depth)")]
    TooDeep,
}

/// What [`Scanner::pick`] found in an object.
pub(crate) struct Picked<const N: usize> {
    /// The value of each key.
    pub(crate) values: [Span; N],
    /// Whether one of the keys came twice.
    pub(crate) repeats_a_key: bool,
}

/// Passes over an object within another.
pub(crate) type Nested<'f, 'a> = &'f mut dyn FnMut(&mut Scanner<'a>) -> Result<()>;

type Result<T> = core::result::Result<T, SyntaxError>;

impl<'a> Scanner<'a> {
    #[inline]
    pub(crate) fn new(text: &'a str, max_depth: u8) -> Self {
        Self {
            text,
            at: 0,
            depth_left: max_depth,
            weight: 0,
        }
    }

    pub(crate) fn text(&self) -> &'a str {
        self.text
    }

    /// The [`weight`] of the objects and arrays that it has passed over.
    #[inline]
    pub(crate) fn weight(&self) -> u64 {
        self.weight
    }

    /// Skips white space and shows the byte after it.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        if let Some(byte @ b'!'..) = self.byte() {
            return Some(byte);
        }
        cold_path();
        self.at = after_space(self.text.as_bytes(), self.at);
        self.byte()
    }

    /// Passes over one value of any kind.
    #[inline]
    pub(crate) fn value(&mut self) -> Result<Span> {
        self.peek();
        let start = self.at;
        self.skip_value()?;
        Ok(Span::new(start, self.at))
    }

    /// Passes over an object. `member` gets each key and must pass over that key's value.
    #[inline]
    pub(crate) fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<Span> {
        self.sequence(Container::OBJECT, |scanner| {
            let key = scanner.key()?;
            member(scanner, &key)
        })
    }

    /// Passes over an object, and finds the values of `keys`, which need no escapes. If the value
    /// of the key that `nested` names is an object, its function passes over that.
    ///
    /// Put the usual keys first: comparing with a constant lets the processor run ahead, where
    /// searching for a key's end makes it wait.
    #[inline(always)]
    pub(crate) fn pick<const N: usize>(
        &mut self,
        keys: &[&'static str; N],
        mut nested: Option<(&str, Nested<'_, 'a>)>,
    ) -> Result<Picked<N>> {
        let nested_index = keys
            .iter()
            .position(|key| nested.as_ref().is_some_and(|(name, _)| name == key));
        let (mut values, mut repeats_a_key) = ([Span::default(); N], false);
        let mut copy = *self;
        copy.sequence(
            Container::OBJECT,
            #[inline(always)]
            |scanner| {
                scanner.peek();
                let mut index = 0;
                while index < N && !scanner.eat_key(keys[index]) {
                    index += 1;
                }
                if index == N {
                    (scanner.at, index) = scanner.after_key_among(keys)?;
                }
                let first = scanner.peek();
                let start = scanner.at;
                if Some(index) == nested_index
                    && first == Some(b'{')
                    && let Some((_, scan_nested)) = &mut nested
                {
                    let mut inner = *scanner;
                    scan_nested(&mut inner)?;
                    *scanner = inner;
                } else {
                    scanner.skip_value()?;
                }
                if let Some(value) = values.get_mut(index) {
                    repeats_a_key |= !value.is_empty();
                    *value = Span::new(start, scanner.at);
                }
                Ok(())
            },
        )?;
        *self = copy;
        Ok(Picked {
            values,
            repeats_a_key,
        })
    }

    /// Passes over an array. `element` must pass over one value each time.
    pub(crate) fn array(&mut self, element: impl FnMut(&mut Self) -> Result<()>) -> Result<Span> {
        self.sequence(Container::ARRAY, element)
    }

    /// Checks that only white space remains.
    #[inline]
    pub(crate) fn end(&mut self) -> Result<()> {
        match self.peek() {
            None => Ok(()),
            Some(_) => Err(self.expected("the end of the text")),
        }
    }

    /// Enters a container and says whether it has any content.
    #[inline(always)]
    pub(crate) fn open(&mut self, opening: u8, closing: u8) -> Result<bool> {
        if !self.eat(opening) {
            return Err(self.expected("an object or array"));
        }
        Ok(!self.eat(closing))
    }

    /// Passes over a separator or the container's end, and says whether more follows.
    #[inline(always)]
    pub(crate) fn comma(&mut self, closing: u8) -> Result<bool> {
        let next = self.peek();
        if next != Some(b',') && next != Some(closing) {
            return Err(self.expected("a comma or a closing bracket"));
        }
        self.at += 1;
        Ok(next == Some(b','))
    }

    /// Passes over a key and its colon.
    #[inline(always)]
    pub(crate) fn key(&mut self) -> Result<Cow<'a, str>> {
        let (raw, has_escapes) = self.raw_key()?;
        let raw = &self.text[raw.range()];
        let spelled = Cow::Borrowed(&raw[1..raw.len() - 1]);
        // A lone surrogate has no text, and so equals no key that anyone looks for.
        Ok(match has_escapes {
            true => super::string(raw).unwrap_or(spelled),
            false => spelled,
        })
    }

    #[inline(always)]
    fn raw_key(&mut self) -> Result<(Span, bool)> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        let start = self.at;
        let has_escapes = self.string()?;
        let raw = Span::new(start, self.at);
        match self.eat(b':') {
            true => Ok((raw, has_escapes)),
            false => Err(self.expected("a colon")),
        }
    }

    #[inline(always)]
    fn sequence(
        &mut self,
        container: Container,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<Span> {
        self.depth_left = self.depth_left.checked_sub(1).ok_or(SyntaxError::TooDeep)?;
        self.peek();
        let start = self.at;
        if self.open(container.opening, container.closing)? {
            self.weight += container.first_weight;
            loop {
                self.weight += container.item_weight;
                item(self)?;
                if !self.comma(container.closing)? {
                    break;
                }
            }
        }
        self.depth_left += 1;
        Ok(Span::new(start, self.at))
    }

    /// Passes over the value that starts right here.
    #[inline(always)]
    fn skip_value(&mut self) -> Result<()> {
        match self.byte() {
            Some(b'"') => _ = self.string()?,
            Some(b'{' | b'[') => (self.at, self.weight) = self.after_container()?,
            _ => self.at = after_literal(self.text.as_bytes(), self.at)?,
        }
        Ok(())
    }

    /// The position after the object or array that is next, and the weight there.
    #[inline(never)]
    fn after_container(self) -> Result<(usize, u64)> {
        let mut copy = self;
        let is_object = copy.byte() == Some(b'{');
        copy.sequence(
            [Container::ARRAY, Container::OBJECT][usize::from(is_object)],
            #[inline(always)]
            |scanner| {
                if is_object {
                    scanner.raw_key()?;
                }
                scanner.peek();
                scanner.skip_value()
            },
        )?;
        Ok((copy.at, copy.weight))
    }

    /// The position after the key that is next, however it is spelled, and its index in `keys` or
    /// their number.
    #[inline(never)]
    fn after_key_among(mut self, keys: &[&str]) -> Result<(usize, usize)> {
        let key = self.key()?;
        let index = keys.iter().position(|known| *known == key);
        Ok((self.at, index.unwrap_or(keys.len())))
    }

    /// Passes over the string whose opening quote is next, and says whether it has escapes.
    #[inline(always)]
    fn string(&mut self) -> Result<bool> {
        let text = self.text.as_bytes();
        let end = next_special(text, self.at + 1);
        let has_escapes = text.get(end) != Some(&b'"');
        self.at = 1 + match has_escapes {
            true => closing_quote(text, end)?,
            false => end,
        };
        Ok(has_escapes)
    }

    #[inline(always)]
    fn eat_key(&mut self, key: &str) -> bool {
        let end = self.at + key.len() + 3;
        let found = matches!(
            self.text.as_bytes().get(self.at..end),
            Some([b'"', name @ .., b'"', b':']) if name == key.as_bytes()
        );
        if found {
            self.at = end;
        }
        found
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        // A branch, so that what follows need not wait for the comparison.
        if found {
            self.at += 1;
        }
        found
    }

    #[inline(always)]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline(always)]
    fn expected(&self, what: &'static str) -> SyntaxError {
        cold_path();
        SyntaxError::expected(what, self.at)
    }
}

impl SyntaxError {
    #[inline]
    pub(super) fn expected(what: &'static str, at: usize) -> Self {
        let at = at as u32;
        Self::Expected { what, at }
    }
}

#[derive(Clone, Copy)]
struct Container {
    opening: u8,
    closing: u8,
    first_weight: u64,
    item_weight: u64,
}

impl Container {
    const OBJECT: Self = Self {
        opening: b'{',
        closing: b'}',
        first_weight: weight::OBJECT,
        item_weight: weight::MEMBER,
    };
    const ARRAY: Self = Self {
        opening: b'[',
        closing: b']',
        first_weight: weight::ARRAY,
        item_weight: weight::ELEMENT,
    };
}

#[cfg(test)]
mod tests {
    use alloc::string::String;

    use super::*;

    fn scan(text: &str, depth: u8) -> Result<()> {
        let mut scanner = Scanner::new(text, depth);
        scanner.value()?;
        scanner.end()
    }

    #[test]
    fn agrees_with_serde_json_on_token_soup() {
        const TOKENS: &[&str] = &[
            "{", "}", "[", "]", ",", ":", "\"", "\"k\":", "\"é\"", "\\", "\\u00e9", "\\n", "0",
            "12", "-", ".", "e", "+", "true", "null", "nul", " ", "\n",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut valid = 0;
        for _ in 0..100_000 {
            let text: String = (0..rng.usize(1..8))
                .map(|_| TOKENS[rng.usize(..TOKENS.len())])
                .collect();
            let expected = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
            assert_eq!(scan(&text, 128).is_ok(), expected, "{text:?}");
            valid += usize::from(expected);
        }
        assert!(valid > 1000);
    }

    #[test]
    fn depth_is_limited_exactly() {
        assert_eq!(scan(r#"[{"a":[]},[[]]]"#, 3), Ok(()));
        assert_eq!(scan(r#"[{"a":[[]]}]"#, 3), Err(SyntaxError::TooDeep));
    }
}
