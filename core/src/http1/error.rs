/// A peer broke HTTP/1.1's framing. Nothing after it on the connection can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The head or the chunked coding is not well formed, or the body's length is ambiguous.
    #[error("malformed HTTP: {0}")]
    Malformed(&'static str),
    /// The head is longer than the reader's limit.
    #[error("the head is longer than {0} bytes (max_head_bytes)")]
    HeadTooLarge(usize),
    /// The head has more fields than the fixed limit.
    #[error("the head has more than {0} fields")]
    TooManyFields(usize),
    /// The body has a transfer coding other than `chunked`.
    #[error("chunked is the only supported Transfer-Encoding")]
    UnsupportedCoding,
}

impl Error {
    /// The status with which a server refuses a request that has this fault.
    pub fn status(self) -> u16 {
        match self {
            Self::Malformed(_) => 400,
            Self::HeadTooLarge(_) | Self::TooManyFields(_) => 431,
            Self::UnsupportedCoding => 501,
        }
    }
}
