//! The answers that a test prepares for its server's questions.

use mcp_sansio::client::Answer;
use mcp_sansio::jsonrpc;
use mcp_sansio::model::{
    CreateMessageResult, ElicitAction, ElicitResult, InputRequest, ListRootsResult, Root,
};
use serde::Serialize;

use super::TestClient;

impl TestClient {
    /// Prepares to fill in a form with the fields of `content`. With `()`, to give consent.
    ///
    /// # Panics
    ///
    /// If `content` serializes to neither an object nor `null`.
    pub fn accept(&mut self, content: impl Serialize) -> &mut Self {
        let content = serde_json::to_value(content).and_then(serde_json::from_value);
        let mut result = ElicitResult::new(ElicitAction::Accept);
        result.content = content.expect("a form's content is an object");
        self.prepare(Answer::Elicit(result))
    }

    /// Prepares to decline a form or a visit.
    pub fn decline(&mut self) -> &mut Self {
        self.prepare(Answer::Elicit(ElicitResult::new(ElicitAction::Decline)))
    }

    /// Prepares to close a form or a visit without a choice, which the handler sees as cancelled.
    pub fn dismiss(&mut self) -> &mut Self {
        self.prepare(Answer::Elicit(ElicitResult::new(ElicitAction::Cancel)))
    }

    /// Prepares a model's reply.
    pub fn answer_sample(&mut self, reply: CreateMessageResult) -> &mut Self {
        self.prepare(Answer::CreateMessage(reply))
    }

    /// Prepares a list of roots.
    pub fn answer_roots(&mut self, roots: impl IntoIterator<Item = Root>) -> &mut Self {
        self.prepare(Answer::ListRoots(ListRootsResult::new(roots)))
    }

    fn prepare(&mut self, answer: Answer) -> &mut Self {
        self.answers.push_back(answer);
        self
    }

    pub(super) fn prepared_answer(
        &mut self,
        request: &InputRequest,
    ) -> Result<Answer, jsonrpc::Error> {
        let fits = |answer: &Answer| {
            matches!(
                (request, answer),
                (InputRequest::Elicit { .. }, Answer::Elicit(_))
                    | (InputRequest::CreateMessage { .. }, Answer::CreateMessage(_))
                    | (InputRequest::ListRoots { .. }, Answer::ListRoots(_))
            )
        };
        let place = self.answers.iter().position(fits);
        place
            .and_then(|place| self.answers.remove(place))
            .ok_or_else(|| {
                jsonrpc::Error::internal(format!(
                    "the test prepared no answer to {}",
                    request.method()
                ))
            })
    }
}
