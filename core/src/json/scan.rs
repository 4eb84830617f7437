use alloc::borrow::Cow;

use super::special::{near_plain_len, plain_len};
use crate::span::Span;

/// The letters that make an escape after a backslash, apart from `u`.
static IS_ESCAPE: [bool; 256] = {
    let (mut table, mut letters) = ([false; 256], b"\"\\/bfnrt".as_slice());
    while let [letter, rest @ ..] = letters {
        table[*letter as usize] = true;
        letters = rest;
    }
    table
};

/// A cursor that checks RFC 8259 syntax as it passes over a text.
pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth_left: u8,
}

/// Where and why a text stopped being acceptable JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error("expected {what} at byte {at}")]
    Expected { what: &'static str, at: u32 },
    #[error("values are nested deeper than the limit (max_json_depth)")]
    TooDeep,
}

type Result<T> = core::result::Result<T, SyntaxError>;

impl<'a> Scanner<'a> {
    pub(crate) fn new(text: &'a str, max_depth: u8) -> Self {
        Self {
            text,
            at: 0,
            depth_left: max_depth,
        }
    }

    pub(crate) fn text(&self) -> &'a str {
        self.text
    }

    /// Skips white space and shows the byte after it.
    #[inline]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match self.byte() {
                Some(byte @ b'!'..) => return Some(byte),
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                other => return other,
            }
        }
    }

    /// Passes over one value of any kind.
    #[inline(always)]
    pub(crate) fn value(&mut self) -> Result<Span> {
        if self.peek() != Some(b'"') {
            return self.other_value();
        }
        let start = self.at;
        self.string()?;
        Ok(Span::new(start, self.at))
    }

    /// Passes over an object. `member` gets each key and must pass over that key's value.
    #[inline]
    pub(crate) fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<Span> {
        self.sequence(b'{', b'}', |scanner| {
            let key = scanner.key()?;
            member(scanner, &key)
        })
    }

    /// Like [`object`](Self::object), and quicker for the keys that are `usual`: comparing with a
    /// constant lets the processor run ahead, where searching for a key's end makes it wait.
    #[inline(always)]
    pub(crate) fn object_of<const N: usize>(
        &mut self,
        usual: [&'static str; N],
        mut member: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<Span> {
        self.sequence(
            b'{',
            b'}',
            #[inline(always)]
            |scanner| {
                let other;
                let key = match usual.into_iter().find(
                    #[inline(always)]
                    |key| scanner.eat_key(key),
                ) {
                    Some(key) => key,
                    None => {
                        other = scanner.key()?;
                        &other
                    }
                };
                member(scanner, key)
            },
        )
    }

    /// Passes over an array. `element` must pass over one value each time.
    pub(crate) fn array(&mut self, element: impl FnMut(&mut Self) -> Result<()>) -> Result<Span> {
        self.sequence(b'[', b']', element)
    }

    /// Checks that only white space remains.
    pub(crate) fn end(&mut self) -> Result<()> {
        match self.peek() {
            None => Ok(()),
            Some(_) => Err(self.expected("the end of the text")),
        }
    }

    /// Enters a container and says whether it has any content.
    #[inline]
    pub(super) fn open(&mut self, opening: u8, closing: u8) -> Result<bool> {
        if !self.eat(opening) {
            return Err(self.expected("an object or array"));
        }
        Ok(!self.eat(closing))
    }

    /// Passes over a separator or the container's end, and says whether more follows.
    #[inline]
    pub(super) fn comma(&mut self, closing: u8) -> Result<bool> {
        if self.eat(b',') {
            Ok(true)
        } else if self.eat(closing) {
            Ok(false)
        } else {
            Err(self.expected("a comma or a closing bracket"))
        }
    }

    /// Passes over a key and its colon.
    #[inline(always)]
    pub(super) fn key(&mut self) -> Result<Cow<'a, str>> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        let start = self.at;
        let escaped = self.string()?;
        let spelled = Cow::Borrowed(&self.text[start + 1..self.at - 1]);
        // A lone surrogate has no text, and so equals no key that anyone looks for.
        let key = match escaped {
            true => super::string(&self.text[start..self.at]).unwrap_or(spelled),
            false => spelled,
        };
        match self.eat(b':') {
            true => Ok(key),
            false => Err(self.expected("a colon")),
        }
    }

    #[inline]
    fn sequence(
        &mut self,
        opening: u8,
        closing: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<Span> {
        self.depth_left = self.depth_left.checked_sub(1).ok_or(SyntaxError::TooDeep)?;
        self.peek();
        let start = self.at;
        let mut more = self.open(opening, closing)?;
        while more {
            item(self)?;
            more = self.comma(closing)?;
        }
        self.depth_left += 1;
        Ok(Span::new(start, self.at))
    }

    fn other_value(&mut self) -> Result<Span> {
        let start = self.at;
        match self.byte() {
            Some(b'{') => return self.object(|scanner, _| scanner.value().map(drop)),
            Some(b'[') => return self.array(|scanner| scanner.value().map(drop)),
            Some(b'-' | b'0'..=b'9') => self.number()?,
            _ => {
                let word = ["true", "false", "null"]
                    .into_iter()
                    .find(|word| self.rest().starts_with(word.as_bytes()));
                self.at += word.ok_or_else(|| self.expected("a value"))?.len();
            }
        }
        Ok(Span::new(start, self.at))
    }

    /// Passes over the string whose opening quote is next, and says whether it has escapes.
    #[inline(always)]
    fn string(&mut self) -> Result<bool> {
        self.at += 1;
        self.at += plain_len(self.rest());
        if self.eat_exactly(b'"') {
            return Ok(false);
        }
        self.escaped_tail().map(|()| true)
    }

    fn escaped_tail(&mut self) -> Result<()> {
        let mut rest = self.rest();
        let fault = loop {
            rest = match rest {
                [b'\\', letter, rest @ ..] if IS_ESCAPE[usize::from(*letter)] => rest,
                [b'\\', b'u', a, b, c, d, rest @ ..]
                    if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) =>
                {
                    rest
                }
                [b'\\', ..] => break Some("a valid escape"),
                [b'"', ..] => break None,
                [..0x20, ..] => break Some("an escape in place of the control character"),
                [] => break Some("a closing quote"),
                _ => &rest[near_plain_len(rest)..],
            };
        };
        self.at = self.text.len() - rest.len();
        match fault {
            Some(what) => Err(self.expected(what)),
            None => {
                self.at += 1;
                Ok(())
            }
        }
    }

    fn number(&mut self) -> Result<()> {
        self.eat_exactly(b'-');
        if !self.eat_exactly(b'0') {
            self.digits()?;
        }
        if self.eat_exactly(b'.') {
            self.digits()?;
        }
        if self.eat_exactly(b'e') || self.eat_exactly(b'E') {
            let _signed = self.eat_exactly(b'+') || self.eat_exactly(b'-');
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<()> {
        match self
            .rest()
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count()
        {
            0 => return Err(self.expected("a digit")),
            count => self.at += count,
        }
        Ok(())
    }

    #[inline(always)]
    fn eat_key(&mut self, key: &str) -> bool {
        let after = self
            .rest()
            .strip_prefix(b"\"")
            .and_then(|rest| rest.strip_prefix(key.as_bytes()));
        let found = after.is_some_and(|after| after.starts_with(b"\":"));
        if found {
            self.at += key.len() + 3;
        }
        found
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        self.eat_exactly(byte) || (self.peek() == Some(byte) && self.eat_exactly(byte))
    }

    #[inline]
    fn eat_exactly(&mut self, byte: u8) -> bool {
        let found = self.byte() == Some(byte);
        // A branch, so that what follows need not wait for the comparison.
        if found {
            self.at += 1;
        }
        found
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[cold]
    fn expected(&self, what: &'static str) -> SyntaxError {
        SyntaxError::Expected {
            what,
            at: self.at as u32,
        }
    }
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
