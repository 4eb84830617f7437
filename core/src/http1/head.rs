use core::mem::MaybeUninit;

use httparse::{ParserConfig, Status};

use super::{BodyLength, Error, Framing};
use crate::http::{Headers, RequestHead, ResponseHead};
use crate::span::Span;

const MAX_FIELDS: usize = 256;

/// Reads one head after another.
///
/// Each `read_*` method advances `input` past what it has used. When it returns `None` the head is
/// incomplete: call it again with what is left of `input` and more bytes after that.
#[derive(Clone, Debug)]
pub struct HeadReader {
    max_bytes: u32,
    /// How much of an incomplete head is known not to hold its end.
    scanned: u32,
}

impl HeadReader {
    /// A reader that refuses heads longer than `max_bytes`, or with more than 256 fields.
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes: max_bytes.try_into().unwrap_or(u32::MAX),
            scanned: 0,
        }
    }

    /// Reads the head of a request.
    pub fn read_request(
        &mut self,
        input: &mut &[u8],
    ) -> Result<Option<(RequestHead, Framing)>, Error> {
        let Some(bytes) = self.candidate(input)? else {
            return Ok(None);
        };
        let mut fields = [const { MaybeUninit::uninit() }; MAX_FIELDS];
        let mut request = httparse::Request::new(&mut []);
        let status = request.parse_with_uninit_headers(bytes, &mut fields);
        let Some(block) = self.settle(status, input)? else {
            return Ok(None);
        };

        let headers = Headers::from_block(block, request.headers);
        let framing = Framing::of(&headers, request.version == Some(0), BodyLength::Exact(0))?;
        let target = Span::locate(request.path.unwrap_or_default().as_bytes(), block);
        Ok(Some((
            RequestHead::from_parts(request.method.unwrap_or_default().into(), target, headers),
            framing,
        )))
    }

    /// Reads the head of a response, interim ones included, to a request other than `HEAD`.
    pub fn read_response(
        &mut self,
        input: &mut &[u8],
    ) -> Result<Option<(ResponseHead, Framing)>, Error> {
        let Some(bytes) = self.candidate(input)? else {
            return Ok(None);
        };
        let mut fields = [const { MaybeUninit::uninit() }; MAX_FIELDS];
        let mut response = httparse::Response::new(&mut []);
        let status = ParserConfig::default().parse_response_with_uninit_headers(
            &mut response,
            bytes,
            &mut fields,
        );
        let Some(block) = self.settle(status, input)? else {
            return Ok(None);
        };

        let head = ResponseHead {
            status: response.code.unwrap_or_default(),
            headers: Headers::from_block(block, response.headers),
        };
        let bodiless = matches!(head.status, 100..200 | 204 | 304);
        let unstated = if bodiless {
            BodyLength::Exact(0)
        } else {
            BodyLength::UntilClose
        };
        let mut framing = Framing::of(&head.headers, response.version == Some(0), unstated)?;
        if bodiless {
            framing.length = unstated;
        }
        Ok(Some((head, framing)))
    }

    /// The bytes to parse, unless parsing them would only repeat work.
    #[inline]
    fn candidate<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<&'a [u8]>, Error> {
        while let [b'\r' | b'\n', rest @ ..] = input {
            *input = rest;
        }
        let bytes = &input[..input.len().min(self.max_bytes as usize)];
        // Most heads arrive whole, so the first attempt does not look for the end beforehand.
        if !bytes.is_empty() && (self.scanned == 0 || has_blank_line(bytes, self.scanned as usize))
        {
            return Ok(Some(bytes));
        }
        self.wait(input).map(|()| None)
    }

    #[inline]
    fn settle<'a>(
        &mut self,
        status: httparse::Result<usize>,
        input: &mut &'a [u8],
    ) -> Result<Option<&'a [u8]>, Error> {
        let Status::Complete(len) = status.map_err(explain)? else {
            return self.wait(input).map(|()| None);
        };
        self.scanned = 0;
        Ok(input.split_off(..len))
    }

    fn wait(&mut self, input: &[u8]) -> Result<(), Error> {
        if input.len() >= self.max_bytes as usize {
            return Err(Error::HeadTooLarge(self.max_bytes as usize));
        }
        self.scanned = input.len() as u32;
        Ok(())
    }
}

fn has_blank_line(bytes: &[u8], scanned: usize) -> bool {
    let fresh = bytes.get(scanned.saturating_sub(2)..).unwrap_or_default();
    memchr::memchr_iter(b'\n', fresh)
        .any(|at| matches!(fresh[at + 1..], [b'\n', ..] | [b'\r', b'\n', ..]))
}

fn explain(error: httparse::Error) -> Error {
    Error::Malformed(match error {
        httparse::Error::TooManyHeaders => return Error::TooManyFields(MAX_FIELDS),
        httparse::Error::HeaderName => "invalid header name",
        httparse::Error::HeaderValue => "invalid header value",
        httparse::Error::NewLine => "invalid line ending",
        httparse::Error::Status => "invalid status line",
        httparse::Error::Token => "invalid request line",
        httparse::Error::Version => "the version is neither HTTP/1.1 nor HTTP/1.0",
    })
}
