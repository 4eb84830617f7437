use alloc::string::String;

use crate::Instant;

/// Who made a request, as established by the host.
///
/// A session and sealed state belong to the principal that made them, and are refused to others.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Principal {
    /// Tells this user from all others, and stays the same from one request to the next.
    pub subject: String,
    /// When the credential expires. A GET or `subscriptions/listen` stream that it opened ends then.
    pub expires_at: Option<Instant>,
}

impl Principal {
    /// The user called `subject`.
    pub fn new(subject: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            expires_at: None,
        }
    }
}
