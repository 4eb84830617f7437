use super::{BodyLength, Error};

/// The most bytes in a chunk's size line, and in all trailers together. Both are skipped.
const MAX_METADATA: u32 = 16 * 1024;

/// Picks one message's content out of the bytes that follow its head.
#[derive(Clone, Debug)]
pub struct BodyReader {
    state: State,
    /// Bytes left of the body or the chunk; on a size line, the size so far.
    remaining: u64,
    metadata: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Exact,
    UntilClose,
    SizeStart,
    Size,
    AfterSize,
    Extension,
    SizeLf,
    Chunk,
    ChunkCr,
    ChunkLf,
    TrailerStart,
    Trailer,
    TrailerLf,
    EndLf,
    Done,
}

impl BodyReader {
    /// A reader for a body that ends as `length` says.
    pub fn new(length: BodyLength) -> Self {
        let (state, remaining) = match length {
            BodyLength::Exact(0) => (State::Done, 0),
            BodyLength::Exact(length) => (State::Exact, length),
            BodyLength::Chunked => (State::SizeStart, 0),
            BodyLength::UntilClose => (State::UntilClose, 0),
        };
        Self {
            state,
            remaining,
            metadata: 0,
        }
    }

    /// Takes the next piece of content from the front of `input`.
    ///
    /// `None` means that `input` is used up or that the body [is done](Self::is_done).
    #[inline]
    pub fn read<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<&'a [u8]>, Error> {
        while let [byte, rest @ ..] = *input {
            let after = match self.state {
                State::Done => break,
                State::UntilClose => return Ok(Some(core::mem::take(input))),
                State::Exact => State::Done,
                State::Chunk => State::ChunkCr,
                _ => {
                    self.state = self.after_metadata(*byte)?;
                    *input = rest;
                    continue;
                }
            };
            let len = self.remaining.min(input.len() as u64);
            self.remaining -= len;
            if self.remaining == 0 {
                self.state = after;
            }
            return Ok(input.split_off(..len as usize));
        }
        Ok(None)
    }

    /// Whether the body has ended. One that ends with the connection never has.
    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    // Only CRLF ends a line here: readers that disagree about a bare LF can be made to disagree
    // about where the next request starts.
    fn after_metadata(&mut self, byte: u8) -> Result<State, Error> {
        use State::*;
        self.metadata += 1;
        if self.metadata > MAX_METADATA {
            return Err(Error::Malformed(
                "a chunk's size line or the trailers are longer than 16 KiB",
            ));
        }
        if let (SizeStart | Size, Some(digit)) = (self.state, char::from(byte).to_digit(16)) {
            let size = self
                .remaining
                .checked_mul(16)
                .ok_or(Error::Malformed("a chunk's size is too large"))?;
            self.remaining = size + u64::from(digit);
            return Ok(Size);
        }
        Ok(match (self.state, byte) {
            (Size | AfterSize, b' ' | b'\t') => AfterSize,
            (Size | AfterSize, b';') => Extension,
            (Size | AfterSize | Extension, b'\r') => SizeLf,
            (Extension | Trailer, _) if !matches!(byte, b'\r' | b'\n') => self.state,
            (SizeLf, b'\n') => {
                self.metadata = 0;
                if self.remaining == 0 {
                    TrailerStart
                } else {
                    Chunk
                }
            }
            (ChunkCr, b'\r') => ChunkLf,
            (ChunkLf, b'\n') => SizeStart,
            (TrailerStart, b'\r') => EndLf,
            (TrailerStart, _) if byte != b'\n' => Trailer,
            (Trailer, b'\r') => TrailerLf,
            (TrailerLf, b'\n') => TrailerStart,
            (EndLf, b'\n') => Done,
            (SizeStart | Size | AfterSize, _) => {
                return Err(Error::Malformed(
                    "a chunk's size is not a hexadecimal number",
                ));
            }
            _ => {
                return Err(Error::Malformed(
                    "a line of the chunked body does not end in CRLF",
                ));
            }
        })
    }
}
