//! The kinds of question, and what the client needs in order to answer each.

use alloc::{boxed::Box, string::String, vec::Vec};

use serde_json::Value;

use crate::model::{
    ClientCapabilities, CreateMessageRequestParams, CreateMessageResult, ElicitAction,
    ElicitRequestParams, ElicitRequestUrlParams, ElicitResult, ElicitationCapability, InputRequest,
    JsonObject, ListRootsResult, Root, SamplingCapability,
};
use crate::router::Result;
use crate::router::schema::decode_value;

/// Something that a [`Journal`](super::Journal) can ask a client: a [`Form`](super::Form), a
/// [`Visit`], a sample ([`CreateMessageRequestParams`]) or its [`Roots`].
pub trait Question {
    /// What the handler gets back.
    type Answer;

    /// The request to send.
    ///
    /// # Errors
    ///
    /// If MCP cannot express the question.
    fn request(&self) -> Result<InputRequest>;

    /// Reads the client's result.
    ///
    /// # Errors
    ///
    /// What is wrong with it, for the client to read.
    fn answer(&self, result: Value) -> Result<Self::Answer, String>;
}

/// What a user did with a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer<T> {
    /// They submitted the form, or agreed to visit the page.
    Accepted(T),
    /// They said no.
    Declined,
    /// They dismissed it without choosing.
    Cancelled,
}

impl<T> Answer<T> {
    /// The value, if the user accepted.
    pub fn accepted(self) -> Option<T> {
        match self {
            Self::Accepted(value) => Some(value),
            Self::Declined | Self::Cancelled => None,
        }
    }

    pub(super) fn read(
        result: Value,
        accept: impl FnOnce(JsonObject) -> Result<T, String>,
    ) -> Result<Self, String> {
        let result: ElicitResult = decode_value(result)?;
        Ok(match result.action {
            ElicitAction::Accept => Self::Accepted(accept(result.content.unwrap_or_default())?),
            ElicitAction::Decline => Self::Declined,
            ElicitAction::Cancel => Self::Cancelled,
        })
    }
}

/// Asks the user to visit a page, for input such as a password that the client must not see.
///
/// Acceptance means only that they agreed to go. Check on your side that they finished.
#[derive(Clone, Debug, PartialEq)]
pub struct Visit(ElicitRequestUrlParams);

impl Visit {
    /// Sends the user to `url`, with a `message` that says why.
    pub fn new(message: impl Into<String>, url: impl Into<String>) -> Self {
        Self(ElicitRequestUrlParams::new(message, url))
    }
}

impl Question for Visit {
    type Answer = Answer<()>;

    fn request(&self) -> Result<InputRequest> {
        Ok(InputRequest::Elicit {
            params: ElicitRequestParams::Url(self.0.clone()),
        })
    }

    fn answer(&self, result: Value) -> Result<Self::Answer, String> {
        Answer::read(result, |_| Ok(()))
    }
}

impl Question for CreateMessageRequestParams {
    type Answer = CreateMessageResult;

    fn request(&self) -> Result<InputRequest> {
        Ok(InputRequest::CreateMessage {
            params: Box::new(self.clone()),
        })
    }

    fn answer(&self, result: Value) -> Result<Self::Answer, String> {
        decode_value(result)
    }
}

/// Asks for the directories and files that the client lets the server work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Roots;

impl Question for Roots {
    type Answer = Vec<Root>;

    fn request(&self) -> Result<InputRequest> {
        Ok(InputRequest::ListRoots {
            params: Some(JsonObject::new()),
        })
    }

    fn answer(&self, result: Value) -> Result<Self::Answer, String> {
        decode_value(result).map(|result: ListRootsResult| result.roots)
    }
}

/// The name and declaration of the capability that `request` needs, unless the client `has` it.
pub(super) fn missing_capability(
    request: &InputRequest,
    has: &ClientCapabilities,
) -> Option<(&'static str, ClientCapabilities)> {
    let mut needs = ClientCapabilities::default();
    let (elicitation, sampling) = (has.elicitation.as_ref(), has.sampling.as_ref());
    let (name, present) = match request {
        InputRequest::Elicit {
            params: ElicitRequestParams::Form(_),
        } => {
            needs.elicitation.get_or_insert_default().form = Some(JsonObject::new());
            (
                "elicitation.form",
                elicitation.is_some_and(ElicitationCapability::has_forms),
            )
        }
        InputRequest::Elicit {
            params: ElicitRequestParams::Url(_),
        } => {
            needs.elicitation.get_or_insert_default().url = Some(JsonObject::new());
            (
                "elicitation.url",
                elicitation.is_some_and(|modes| modes.url.is_some()),
            )
        }
        InputRequest::CreateMessage { params }
            if params.tools.is_some() || params.tool_choice.is_some() =>
        {
            needs.sampling.get_or_insert_default().tools = Some(JsonObject::new());
            (
                "sampling.tools",
                sampling.is_some_and(|sampling| sampling.tools.is_some()),
            )
        }
        InputRequest::CreateMessage { .. } => {
            needs.sampling = Some(SamplingCapability::default());
            ("sampling", sampling.is_some())
        }
        InputRequest::ListRoots { .. } => {
            needs.roots.get_or_insert_default();
            ("roots", has.roots.is_some())
        }
    };
    (!present).then_some((name, needs))
}
