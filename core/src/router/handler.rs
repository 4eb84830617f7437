//! A registered function, together with the checks that come before and after it.

use alloc::{format, string::String, sync::Arc};
use core::fmt;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::reply::{Promised, error_reply};
use super::schema::Input;
use super::uri_template::UriTemplate;
use super::{Error, Outcome};
use crate::jsonrpc;
use crate::model::header_params::HeaderParams;
use crate::model::{CacheHint, JsonObject, decode_header_value};
use crate::server::{Call, Reply};

/// The handler that a call was routed to. It is cheap to clone and does not borrow the router.
pub struct Handler<T, C = Call> {
    registered: Arc<Registered<Run<T, C>>>,
    cache: CacheHint,
}

type Run<T, C> = dyn Fn(C) -> Result<T, Reply> + Send + Sync;

struct Registered<F: ?Sized> {
    promised: Promised,
    run: F,
}

impl<T, C: AsRef<Call>> Handler<T, C> {
    /// Checks and decodes the call's arguments, then calls the handler with them.
    ///
    /// # Errors
    ///
    /// The reply that refuses the call, if its headers or arguments are wrong.
    pub fn run(&self, cx: C) -> Result<T, Reply> {
        (self.registered.run)(cx)
    }

    /// The reply for this handler's outcome, fitted to the call's revision. A tool's result is
    /// checked against its output schema; a resource gets its MIME type and cache hint.
    pub fn reply(&self, call: &Call, outcome: Outcome) -> Reply {
        self.registered.promised.reply(call, outcome, self.cache)
    }

    pub(super) fn new<A>(
        promised: Promised,
        decode: impl Fn(&Call) -> Result<A, Error> + Send + Sync + 'static,
        handler: impl Fn(C, A) -> T + Send + Sync + 'static,
    ) -> Self {
        let run = move |cx: C| match decode(cx.as_ref()) {
            Ok(arguments) => Ok(handler(cx, arguments)),
            Err(error) => Err(error_reply(cx.as_ref(), error)),
        };
        Self {
            registered: Arc::new(Registered { promised, run }),
            cache: CacheHint::default(),
        }
    }

    pub(super) fn with_cache(&self, cache: CacheHint) -> Self {
        Self {
            cache,
            ..self.clone()
        }
    }
}

impl<T, C> Clone for Handler<T, C> {
    fn clone(&self) -> Self {
        Self {
            registered: Arc::clone(&self.registered),
            cache: self.cache,
        }
    }
}

impl<T, C> fmt::Debug for Handler<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").finish_non_exhaustive()
    }
}

/// Arguments that break the schema are the tool's failure, so that the model can correct them.
pub(super) fn tool_arguments<A: DeserializeOwned>(
    call: &Call,
    headers: &HeaderParams,
    input: &Input,
) -> Result<A, Error> {
    let arguments = arguments_object(call)?;
    if call.revision().is_stateless() {
        check_headers(call, headers, arguments)?;
    }
    input
        .decode(arguments)
        .map_err(|problem| Error::failure(invalid_arguments(&problem)))
}

pub(super) fn prompt_arguments<A: DeserializeOwned>(
    call: &Call,
    required: &[String],
    input: &Input,
) -> Result<A, Error> {
    let decode = |json| {
        let mut arguments: JsonObject =
            serde_json::from_str(json).map_err(|error| format!("{error}"))?;
        arguments.retain(|_, value| !value.is_null());
        match required.iter().find(|name| !arguments.contains_key(*name)) {
            Some(name) => Err(format!("missing field `{name}`")),
            None => input.decode_strings(arguments),
        }
    };
    decode(arguments_object(call)?)
        .map_err(|problem| jsonrpc::Error::invalid_params(invalid_arguments(&problem)).into())
}

pub(super) fn template_variables<A: DeserializeOwned>(
    call: &Call,
    template: &UriTemplate,
    input: &Input,
) -> Result<A, Error> {
    let uri = call.name().unwrap_or_default();
    let found = template.matches(uri).ok_or_else(Error::not_found)?;
    let variables = found.into_iter().map(|variable| {
        let value = if input.takes_list(variable.name) {
            Value::from(variable.values)
        } else {
            variable.values.join(variable.separator).into()
        };
        (variable.name.into(), value)
    });
    input
        .decode_strings(variables.collect())
        .map_err(|problem| {
            jsonrpc::Error::invalid_params(format!("invalid resource URI: {problem:.500}"))
                .with_data(json!({ "uri": uri }))
                .into()
        })
}

fn arguments_object(call: &Call) -> Result<&str, jsonrpc::Error> {
    match call.arguments_json() {
        None | Some("null") => Ok("{}"),
        Some(json) if json.starts_with('{') => Ok(json),
        Some(_) => Err(jsonrpc::Error::invalid_params(
            "`arguments` must be an object",
        )),
    }
}

/// The length is capped because the problem may quote the client's value.
fn invalid_arguments(problem: &str) -> String {
    format!("invalid arguments: {problem:.500}")
}

fn check_headers(
    call: &Call,
    params: &HeaderParams,
    arguments: &str,
) -> Result<(), jsonrpc::Error> {
    for (name, argument) in params.values(arguments) {
        let mut sent = call.head().headers().get_all(name).map(decode_header_value);
        let problem = match (sent.next(), argument) {
            _ if sent.next().is_some() => "is repeated",
            (None, None) => continue,
            (None, Some(_)) => "is missing",
            (Some(None), _) => "has invalid characters or invalid base64",
            (Some(Some(header)), Some(argument)) if argument.matches(&header) => continue,
            (Some(Some(_)), _) => "does not match the argument in the body",
        };
        let message = format!("the {name} header {problem}");
        return Err(jsonrpc::Error::new(
            jsonrpc::Error::HEADER_MISMATCH,
            message,
        ));
    }
    Ok(())
}
