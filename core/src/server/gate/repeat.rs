//! Admits a head that repeats the last one of its connection, without reading it again.
//!
//! From one call to the next, a client's heads mostly differ only in `Content-Length`. Parsing and
//! judging a head is a quarter of the work of a small call, and comparing it is next to none. The
//! judgement depends only on the head and the settings. A token still gets a verdict each time.

use alloc::sync::Arc;

use super::Incoming;
use super::source::Admitted;
use crate::http::{self, Method};
use crate::http1::{BodyLength, Framing};

/// The longest head that a connection keeps.
const MAX_HEAD: usize = 4096;
/// The most digits in a length, which is below 4 GiB.
const MAX_DIGITS: usize = 10;

/// The head of a connection's last request.
pub(in crate::server) struct LastHead {
    admitted: Arc<Admitted>,
    /// The length of the head as it first came, and where the digits of `Content-Length` lay.
    len: u16,
    digits: (u16, u16),
    /// The index of that field.
    field: u8,
}

impl LastHead {
    /// Keeps the head of a request that was read from a connection, unless it is unusual.
    #[inline]
    pub(in crate::server) fn of(incoming: &Incoming, framing: Framing) -> Option<Self> {
        let admitted = incoming.sound_head()?;
        let headers = admitted.head.headers();
        let length = admitted.summary.declared_length?;
        let longest = MAX_HEAD.min(admitted.gate.limits().max_head_bytes);
        if admitted.head.method() != Method::Post
            || framing != usual_framing(length)
            || headers.size() + MAX_DIGITS > longest
        {
            return None;
        }
        let mut lengths = (headers.spans().enumerate())
            .filter(|(_, (name, _))| http::is_name(name, b"content-length"));
        let (Some((field, (_, digits))), None) = (lengths.next(), lengths.next()) else {
            return None;
        };
        Some(Self {
            admitted: admitted.clone(),
            len: headers.size() as u16,
            digits: (digits.range().start as u16, digits.range().end as u16),
            field: field.try_into().ok()?,
        })
    }

    /// Takes a head from the front of `input`, if it is this one with any acceptable length.
    #[inline]
    pub(in crate::server) fn admit(&mut self, input: &mut &[u8]) -> Option<(Incoming, Framing)> {
        let Admitted { gate, head, .. } = &*self.admitted;
        let (len, field) = (usize::from(self.len), usize::from(self.field));
        let first = &head.headers().bytes()[..len];
        let rest = input.strip_prefix(&first[..self.digits.0.into()])?;
        let count = (rest.iter().take(MAX_DIGITS))
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let (digits, rest) = rest.split_at(count);
        let rest = rest.strip_prefix(&first[self.digits.1.into()..])?;
        let length = usize::try_from(http::decimal(digits)?).ok()?;
        if length > gate.limits().max_body_bytes
            || gate.requires_token() != self.admitted.needs_verdict
        {
            return None;
        }
        if !head.headers().value_of(field).iter().eq(digits) {
            // This copies only while an earlier call still holds the head.
            let admitted = Arc::make_mut(&mut self.admitted);
            admitted.summary.declared_length = Some(length);
            admitted.head.headers_mut().set_value(field, len, digits);
        }
        *input = rest;
        let incoming = Incoming::new(self.admitted.clone(), None);
        Some((incoming, usual_framing(length)))
    }
}

#[inline]
fn usual_framing(length: usize) -> Framing {
    Framing {
        length: BodyLength::Exact(length as u64),
        keep_alive: true,
        expects_continue: false,
        is_http10: false,
    }
}
