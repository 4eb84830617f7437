use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;
use core::time::Duration;

use serde::Serialize;

use super::{Error, ErrorKind};
use crate::json;
use crate::model::{CompleteRequestParams, LogLevel};

/// A message for the server, in a form that suits every revision. It is encoded once, so a clone
/// is cheaper than a new one.
#[derive(Clone, Debug)]
pub struct Request {
    pub(super) method: Cow<'static, str>,
    pub(super) kind: Kind,
    /// What `Mcp-Name` mirrors.
    pub(super) name: Option<String>,
    /// The members of `params` other than `_meta`, each with a comma after it.
    pub(super) members: Vec<u8>,
    /// Where the value of `arguments` lies in `members`.
    pub(super) arguments: Range<usize>,
    /// The caller's members of `_meta`, each with a comma after it.
    pub(super) meta: Vec<u8>,
    pub(super) progress: bool,
    pub(super) timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Call,
    /// Follows the pages, whose items are in the member of this name.
    List(&'static str),
    Notification,
    Ping,
    SetLogLevel(LogLevel),
    RootsChanged,
}

impl Request {
    /// `tools/call`. `arguments` must serialize to an object, or be `()` for none.
    pub fn call_tool(name: &str, arguments: impl Serialize) -> Result<Self, Error> {
        Self::named("tools/call", "name", name).with_arguments(&arguments)
    }

    /// `prompts/get`. `arguments` must serialize to an object of strings, or be `()` for none.
    pub fn get_prompt(name: &str, arguments: impl Serialize) -> Result<Self, Error> {
        Self::named("prompts/get", "name", name).with_arguments(&arguments)
    }

    /// `resources/read`.
    pub fn read_resource(uri: &str) -> Self {
        Self::named("resources/read", "uri", uri)
    }

    /// `completion/complete`.
    pub fn complete(params: &CompleteRequestParams) -> Result<Self, Error> {
        Self::new("completion/complete", params)
    }

    /// `tools/list`. Like the other lists, it follows the pages and gives them as one.
    pub fn list_tools() -> Self {
        Self::bare("tools/list", Kind::List("tools"))
    }

    /// `prompts/list`.
    pub fn list_prompts() -> Self {
        Self::bare("prompts/list", Kind::List("prompts"))
    }

    /// `resources/list`.
    pub fn list_resources() -> Self {
        Self::bare("resources/list", Kind::List("resources"))
    }

    /// `resources/templates/list`.
    pub fn list_resource_templates() -> Self {
        Self::bare("resources/templates/list", Kind::List("resourceTemplates"))
    }

    /// Checks that the server answers: `ping` in a session, `server/discover` otherwise.
    pub fn ping() -> Self {
        Self::bare("ping", Kind::Ping)
    }

    /// Changes [`Config::log_level`](super::Config::log_level), and tells a session.
    pub fn set_log_level(level: LogLevel) -> Self {
        let mut request = Self::bare("logging/setLevel", Kind::SetLogLevel(level));
        write_member(&mut request.members, "level", &level);
        request
    }

    /// Tells a session that the client's roots changed. A stateless server asks each time anyway.
    pub fn roots_changed() -> Self {
        Self::bare("notifications/roots/list_changed", Kind::RootsChanged)
    }

    /// Any request. `params` must serialize to an object, or be `()` for none. Members of its
    /// `_meta` are sent beside those of the transport.
    pub fn new(method: &str, params: impl Serialize) -> Result<Self, Error> {
        if method.is_empty() || !method.bytes().all(|byte| byte.is_ascii_graphic()) {
            let fault = format!("{method:?} is not a method name that a header can carry");
            return Err(ErrorKind::Invalid(fault).into());
        }
        let mut request = Self::bare(String::from(method), Kind::Call);
        let name_key = match method {
            "tools/call" | "prompts/get" => Some("name"),
            "resources/read" => Some("uri"),
            _ => None,
        };
        for (key, value) in json::members(&object_text("params", &params)?) {
            if key == "_meta" {
                request.add_meta(value);
                continue;
            }
            let at = write_raw_member(&mut request.members, &key, value);
            if key == "arguments" {
                request.arguments = at;
            } else if Some(&*key) == name_key {
                request.name = json::string(value).map(Cow::into_owned);
            }
        }
        Ok(request)
    }

    /// Any notification. Its call finishes when the server has accepted it.
    pub fn notification(method: &str, params: impl Serialize) -> Result<Self, Error> {
        Ok(Self {
            kind: Kind::Notification,
            ..Self::new(method, params)?
        })
    }

    /// Asks the server to report progress.
    #[must_use]
    pub fn with_progress(mut self) -> Self {
        self.progress = true;
        self
    }

    /// Gives the call this long in all, in place of `call_timeout` and `max_call_duration`.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Adds the members of an object to `_meta`, such as a `traceparent`.
    pub fn with_meta(mut self, meta: impl Serialize) -> Result<Self, Error> {
        self.add_meta(&object_text("_meta", &meta)?);
        Ok(self)
    }

    pub(super) fn bare(method: impl Into<Cow<'static, str>>, kind: Kind) -> Self {
        Self {
            method: method.into(),
            kind,
            name: None,
            members: Vec::new(),
            arguments: 0..0,
            meta: Vec::new(),
            progress: false,
            timeout: None,
        }
    }

    /// For a call that sends no JSON-RPC message.
    pub(super) fn none() -> Self {
        Self::bare("", Kind::Call)
    }

    /// Adds a member whose encoding cannot fail.
    pub(super) fn with(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        write_member(&mut self.members, key, value);
        self
    }

    pub(super) fn is_notification(&self) -> bool {
        matches!(self.kind, Kind::Notification | Kind::RootsChanged)
    }

    fn named(method: &'static str, key: &str, name: &str) -> Self {
        let mut request = Self::bare(method, Kind::Call);
        request.members.reserve(256);
        request.name = Some(name.into());
        request.with(key, name)
    }

    fn with_arguments(mut self, arguments: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        self.members.extend_from_slice(br#""arguments":"#);
        let start = self.members.len();
        write_object(&mut self.members, "arguments", arguments)?;
        self.arguments = start..self.members.len();
        self.members.push(b',');
        Ok(self)
    }

    fn add_meta(&mut self, meta: &str) {
        for (key, value) in json::members(meta) {
            match key.strip_prefix("io.modelcontextprotocol/") {
                Some("protocolVersion" | "clientInfo" | "clientCapabilities" | "logLevel") => {}
                _ if key == "progressToken" => self.progress = true,
                _ => drop(write_raw_member(&mut self.meta, &key, value)),
            }
        }
    }
}

/// Appends `"key":value,` for a value whose encoding cannot fail.
pub(super) fn write_member(out: &mut Vec<u8>, key: &str, value: &(impl Serialize + ?Sized)) {
    json::write_str(out, key);
    out.push(b':');
    json::write(out, value).expect("the protocol's own types are JSON");
    out.push(b',');
}

/// Appends `"key":value,` and says where the value lies.
pub(super) fn write_raw_member(out: &mut Vec<u8>, key: &str, value: &str) -> Range<usize> {
    json::write_str(out, key);
    out.push(b':');
    let start = out.len();
    out.extend_from_slice(value.as_bytes());
    out.push(b',');
    start..out.len() - 1
}

/// Ends an object or array whose entries each have a comma after them.
pub(super) fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

fn object_text(what: &str, value: &(impl Serialize + ?Sized)) -> Result<String, Error> {
    let mut out = Vec::new();
    write_object(&mut out, what, value)?;
    let text = String::from_utf8_lossy(&out).into_owned();
    // Past this depth the members could not be told apart, and some would be left out.
    match json::Scanner::new(&text, u8::MAX).value() {
        Ok(_) => Ok(text),
        Err(cause) => Err(ErrorKind::Invalid(format!("cannot encode {what}: {cause}")).into()),
    }
}

fn write_object(
    out: &mut Vec<u8>,
    what: &str,
    value: &(impl Serialize + ?Sized),
) -> Result<(), Error> {
    let start = out.len();
    let fault = match (json::write(out, value), &out[start..]) {
        (Ok(()), [b'{', ..]) => return Ok(()),
        (Ok(()), b"null") => {
            out.truncate(start);
            out.extend_from_slice(b"{}");
            return Ok(());
        }
        (Ok(()), _) => format!("{what} must be a JSON object"),
        (Err(cause), _) => format!("cannot encode {what}: {cause}"),
    };
    Err(ErrorKind::Invalid(fault).into())
}
