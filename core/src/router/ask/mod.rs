//! Asking the client for input in the middle of a call.

mod form;
mod journal;
mod question;

pub use form::Form;
pub use journal::Journal;
pub use question::{Answer, Question, Roots, Visit};
