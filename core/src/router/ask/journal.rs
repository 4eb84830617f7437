//! What a call has learned in its earlier runs.

use alloc::{collections::BTreeMap, format, string::String, vec};
use core::mem;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Question;
use super::question::missing_capability;
use crate::jsonrpc;
use crate::model::{Adapt, InputRequest};
use crate::router::error::ErrorKind;
use crate::router::outcome::Kind;
use crate::router::typed::Questions;
use crate::router::{Error, Outcome, Result};
use crate::server::Call;

/// The first byte of saved state. The rest is [`Saved`] as JSON.
const FORMAT_VERSION: u8 = 1;

/// Lets a handler ask the client for input, in the same way under every revision.
///
/// A question without an answer ends the handler through `?`. When the answer comes, **the handler
/// runs again from the start**, and this time the question returns it. So put effects after the
/// last question, and compute with [`once`](Self::once) whatever must not change between runs.
///
/// ```
/// use mcp_sansio::router::{Answer, Form, IntoToolResult, Journal, Outcome, Result};
/// use mcp_sansio::server::Call;
/// # fn price() -> u32 { 12 }
/// # fn charge(_: u32) {}
///
/// fn buy(journal: &mut Journal) -> Result<&'static str> {
///     let quote = journal.once("quote", price)?;
///     match journal.ask("confirm", Form::<()>::new(format!("Pay {quote}?")))? {
///         Answer::Accepted(()) => charge(quote),
///         Answer::Declined | Answer::Cancelled => return Ok("Nothing was bought."),
///     }
///     Ok("Paid.")
/// }
///
/// fn handler(call: Call, (): ()) -> Outcome {
///     let mut journal = Journal::new(&call);
///     let outcome = buy(&mut journal).into_tool_result();
///     journal.finish(outcome)
/// }
/// ```
#[derive(Debug)]
pub struct Journal {
    call: Call,
    saved: Result<Saved>,
    /// The answers that came with this run, by key.
    fresh: BTreeMap<String, Recorded>,
    /// The unanswered questions of this run, each with its digest.
    open: BTreeMap<String, (String, InputRequest)>,
    max_rounds: u32,
}

/// A client's result as JSON, or the error that it answered with.
type Recorded = Result<String, jsonrpc::Error>;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Saved {
    rounds: u32,
    /// What `once` computed, as JSON, by key.
    values: BTreeMap<String, String>,
    /// The digests of the questions that the last round sent, by key.
    asked: BTreeMap<String, String>,
    /// By the digest of key and question.
    answers: BTreeMap<String, Recorded>,
}

impl Journal {
    /// How often one call may go back to the client, unless [changed](Self::set_max_rounds).
    pub const DEFAULT_MAX_ROUNDS: u32 = 32;

    /// Picks up what earlier runs of `call` saved, and the answers that came with it.
    pub fn new(call: &Call) -> Self {
        let responses = call.input_responses();
        let mut fresh: BTreeMap<_, _> = responses
            .map(|(key, result)| (key.into_owned(), result.map(String::from)))
            .collect();
        let saved = call.saved_state().map_or_else(
            || Ok(Saved::default()),
            |state| Saved::restore(state, mem::take(&mut fresh)),
        );
        Self {
            call: call.clone(),
            saved,
            fresh,
            open: BTreeMap::new(),
            max_rounds: Self::DEFAULT_MAX_ROUNDS,
        }
    }

    /// Sets how often this call may go back to the client.
    pub fn set_max_rounds(&mut self, rounds: u32) {
        self.max_rounds = rounds;
    }

    /// The answer to `question`, which is tied to `key` and to the question's exact content.
    ///
    /// Every question of one run that has no answer goes out in the same round, so to ask several
    /// at a time, ask them all before the first `?`. To ask the same thing again, use a new key.
    ///
    /// A stateless client may answer before it was asked. Like any answer, that is only its word.
    ///
    /// # Errors
    ///
    /// A [suspension](Error::is_suspension) until the answer has come. Also if the client lacks the
    /// capability, answers with an error, or sends an answer that does not fit the question.
    pub fn ask<Q: Question>(&mut self, key: &str, question: Q) -> Result<Q::Answer> {
        let request = question.request()?;
        let digest = Sha256::digest(serde_json::to_vec(&(key, &request))?);
        let digest = BASE64_URL_SAFE_NO_PAD.encode(&digest[..18]);
        self.check_askable(&request)?;
        let answers = &mut self.saved.as_mut().map_err(|error| error.clone())?.answers;
        if let Some(answer) = self.fresh.remove(key) {
            answers.insert(digest.clone(), answer);
        }
        match answers.get(&digest) {
            Some(Ok(json)) => {
                let result = serde_json::from_str(json).map_err(|error| format!("{error}"));
                result
                    .and_then(|result| question.answer(result))
                    .map_err(|problem| {
                        jsonrpc::Error::invalid_params(format!(
                            "invalid answer to `{key}`: {problem:.500}"
                        ))
                        .into()
                    })
            }
            Some(Err(error)) => Err(Error::failure(format_args!(
                "the client did not answer `{key}`: {error}"
            ))),
            None => {
                self.open.entry(key.into()).or_insert((digest, request));
                Err(Error(ErrorKind::Suspended))
            }
        }
    }

    /// Whether the client can be asked this question.
    pub fn can_ask(&self, question: &impl Question) -> bool {
        question
            .request()
            .and_then(|request| self.check_askable(&request))
            .is_ok()
    }

    /// Computes a value in the first run that gets here, and gives the same value in later ones.
    ///
    /// This is no guard for effects: a stateless client can repeat a round or start over.
    ///
    /// # Errors
    ///
    /// As for [`recall`](Self::recall) and [`remember`](Self::remember).
    pub fn once<T: Serialize + DeserializeOwned>(
        &mut self,
        key: &str,
        compute: impl FnOnce() -> T,
    ) -> Result<T> {
        if let Some(value) = self.recall(key)? {
            return Ok(value);
        }
        self.remember(key, &compute())?;
        // Read back, so that a value that JSON changes is the same in this run as in later ones.
        Ok(self.recall(key)?.expect("it was just remembered"))
    }

    /// The value that was remembered under `key`. With [`remember`](Self::remember) this makes a
    /// [`once`](Self::once) for work that can fail or has to be awaited.
    ///
    /// # Errors
    ///
    /// If the value is not a `T`. If there is none and a question of this run is unanswered, a
    /// suspension, so that nothing is computed from a missing answer.
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        match self.saved.as_ref().map_err(Error::clone)?.values.get(key) {
            Some(json) => Ok(Some(serde_json::from_str(json)?)),
            None if self.is_suspended() => Err(Error(ErrorKind::Suspended)),
            None => Ok(None),
        }
    }

    /// Keeps a value for the later runs of this call.
    ///
    /// # Errors
    ///
    /// If it cannot be serialized.
    pub fn remember(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        let values = &mut self.saved.as_mut().map_err(|error| error.clone())?.values;
        values.insert(key.into(), serde_json::to_string(value)?);
        Ok(())
    }

    /// Whether a question of this run is unanswered.
    pub fn is_suspended(&self) -> bool {
        !self.open.is_empty()
    }

    /// Ends the run. If a question is unanswered the result asks it, whatever the handler made of
    /// the suspension; otherwise it is `outcome`.
    pub fn finish(self, outcome: Outcome) -> Outcome {
        let mut saved = match self.saved {
            Ok(_) if self.open.is_empty() => return outcome,
            Ok(saved) => saved,
            Err(error) => return error.into(),
        };
        if saved.rounds >= self.max_rounds {
            let message = format!(
                "the call still has questions after {} rounds (max_rounds); \
                 a question must be the same in every run",
                self.max_rounds
            );
            return Error::from(jsonrpc::Error::internal(message)).into();
        }
        saved.rounds += 1;
        let mut requests = BTreeMap::new();
        for (key, (digest, request)) in self.open {
            saved.asked.insert(key.clone(), digest);
            requests.insert(key, request);
        }
        let mut state = vec![FORMAT_VERSION];
        crate::json::write(&mut state, &saved).expect("saved state is plain data");
        Outcome(Kind::typed(Questions(requests, state)))
    }

    fn check_askable(&self, request: &InputRequest) -> Result<()> {
        let method = self.call.method();
        if !matches!(method, "tools/call" | "prompts/get" | "resources/read") {
            return Err(Error::failure(format_args!(
                "`{method}` cannot ask for input"
            )));
        }
        let mut declared = self.call.client_capabilities();
        declared.adapt(self.call.revision());
        let Some((name, required)) = missing_capability(request, &declared) else {
            return Ok(());
        };
        let message = format!("the client did not declare the `{name}` capability");
        let error = jsonrpc::Error::new(jsonrpc::Error::MISSING_CAPABILITY, message);
        Err(error
            .with_data(json!({ "requiredCapabilities": required }))
            .into())
    }
}

impl Saved {
    /// Only the questions that were sent can be answered; other responses are dropped.
    fn restore(state: &[u8], mut responses: BTreeMap<String, Recorded>) -> Result<Self> {
        let saved = state
            .strip_prefix(&[FORMAT_VERSION])
            .and_then(|json| serde_json::from_slice(json).ok());
        let mut saved: Self = saved.ok_or_else(|| {
            jsonrpc::Error::invalid_params(
                "requestState has a journal in a format that this server cannot read; \
                 make the call again without it",
            )
        })?;
        for (key, digest) in mem::take(&mut saved.asked) {
            saved
                .answers
                .extend(responses.remove(&key).map(|answer| (digest, answer)));
        }
        Ok(saved)
    }
}
