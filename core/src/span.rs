use core::ops::Range;

/// Where a piece lies in a buffer that someone else owns. The default is empty and means "absent".
///
/// Offsets take 32 bits, so whoever makes spans refuses buffers of 4 GiB and more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
        }
    }

    /// The place of `part`, which must be empty or borrowed from `whole`.
    #[inline]
    pub(crate) fn locate(part: &[u8], whole: &[u8]) -> Self {
        if part.is_empty() {
            return Self::default();
        }
        let start = part.as_ptr().addr() - whole.as_ptr().addr();
        Self::new(start, start + part.len())
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The piece itself, unless it is absent.
    #[inline]
    pub(crate) fn get(self, text: &str) -> Option<&str> {
        (!self.is_empty()).then(|| &text[self.range()])
    }
}
