//! The router, and how it finds the handler for a call.

use alloc::{collections::BTreeMap, format, string::String, sync::Arc};
use core::fmt;

use super::catalog::Catalog;
use super::reply::{Promised, error_reply};
use super::uri_template::UriTemplate;
use super::{Error, Handler, Outcome};
use crate::jsonrpc;
use crate::model::{
    CacheHint, CompleteRequestParams, CompleteResult, JsonObject, Reference, ServerCapabilities,
};
use crate::server::{Call, Reply};

/// The tools, resources, prompts and raw methods of a server.
///
/// Handlers take a context `C`, which is or holds the [`Call`], and return a `T`. Lists are sorted
/// by name or URI. After changing a router that is being served, publish the matching
/// [`Change`](crate::model::Change) on the endpoint.
pub struct Router<T, C = Call> {
    pub(super) tools: Catalog<Handler<T, C>>,
    pub(super) prompts: Catalog<Handler<T, C>>,
    pub(super) resources: Catalog<Handler<T, C>>,
    pub(super) templates: Catalog<(Arc<UriTemplate>, Handler<T, C>)>,
    pub(super) completions: BTreeMap<Reference, Handler<T, C>>,
    pub(super) methods: BTreeMap<String, Handler<T, C>>,
    pub(super) capabilities: ServerCapabilities,
    page_size: usize,
    list_cache: CacheHint,
    read_cache: CacheHint,
}

/// Where a call goes.
#[derive(Debug)]
pub enum Route<T, C = Call> {
    /// The router has the answer: a list, or a refusal.
    Reply(Reply),
    /// A handler has to run.
    Handler(Handler<T, C>),
}

impl<T, C: AsRef<Call>> Router<T, C> {
    /// The entries in one page of a list, unless [changed](Self::set_page_size). It is high because
    /// many clients read only the first page.
    pub const DEFAULT_PAGE_SIZE: usize = 10_000;

    /// A router with nothing in it.
    pub fn new() -> Self {
        Self {
            tools: Catalog::new("tools"),
            prompts: Catalog::new("prompts"),
            resources: Catalog::new("resources"),
            templates: Catalog::new("resourceTemplates"),
            completions: BTreeMap::new(),
            methods: BTreeMap::new(),
            capabilities: ServerCapabilities {
                logging: Some(JsonObject::new()),
                ..ServerCapabilities::default()
            },
            page_size: Self::DEFAULT_PAGE_SIZE,
            list_cache: CacheHint::default(),
            read_cache: CacheHint::default(),
        }
    }

    /// What to advertise. A kind stays advertised once something of it has been registered.
    pub fn capabilities(&self) -> &ServerCapabilities {
        &self.capabilities
    }

    /// Advertises more: an extension, or a kind whose first entry comes later and whose list is
    /// empty until then.
    pub fn advertise(&mut self, capabilities: &ServerCapabilities) {
        self.capabilities.merge(capabilities);
    }

    /// Sets the entries in one page of a list, at least 1.
    pub fn set_page_size(&mut self, entries: usize) {
        self.page_size = entries.max(1);
    }

    /// Sets how long, and by whom, lists may be reused.
    pub fn set_list_cache(&mut self, hint: CacheHint) {
        self.list_cache = hint;
    }

    /// Sets how long, and by whom, resources may be reused, unless a result has a hint of its own.
    pub fn set_read_cache(&mut self, hint: CacheHint) {
        self.read_cache = hint;
    }

    /// Finds out where a call goes. No handler runs, so this is safe under a lock.
    pub fn route(&self, call: &Call) -> Route<T, C> {
        match self.methods.get(call.method()) {
            Some(handler) => Route::Handler(handler.clone()),
            None => self.route_typed(call),
        }
    }

    /// Like [`route`](Self::route), but passes over raw handlers. One that overrides a built-in
    /// method uses this for the calls that it leaves alone.
    pub fn route_typed(&self, call: &Call) -> Route<T, C> {
        self.find(call)
            .unwrap_or_else(|error| Route::Reply(error_reply(call, error)))
    }

    /// Routes a call and runs its handler.
    ///
    /// # Errors
    ///
    /// The finished reply, if no handler ran: a list, or a refusal.
    pub fn dispatch(&self, cx: C) -> Result<T, Reply> {
        match self.route(cx.as_ref()) {
            Route::Reply(reply) => Err(reply),
            Route::Handler(handler) => handler.run(cx),
        }
    }

    /// [`Handler::reply`] for a host that has not kept the handler.
    pub fn reply(&self, call: &Call, outcome: Outcome) -> Reply {
        match self.route(call) {
            Route::Handler(handler) => handler.reply(call, outcome),
            Route::Reply(_) => Promised::default().reply(call, outcome, self.read_cache),
        }
    }

    fn find(&self, call: &Call) -> Result<Route<T, C>, Error> {
        let has = &self.capabilities;
        let (size, cache) = (self.page_size, self.list_cache);
        let unknown_method = || Err(jsonrpc::Error::method_not_found(call.method()).into());
        Ok(match call.method() {
            _ if call.is_notification() => return unknown_method(),
            "tools/call" if has.tools.is_some() => named(&self.tools, "tool", call)?,
            "tools/list" if has.tools.is_some() => Route::Reply(self.tools.list(call, size, cache)),
            "prompts/get" if has.prompts.is_some() => named(&self.prompts, "prompt", call)?,
            "prompts/list" if has.prompts.is_some() => {
                Route::Reply(self.prompts.list(call, size, cache))
            }
            "resources/read" if has.resources.is_some() => self.find_resource(call)?,
            "resources/list" if has.resources.is_some() => {
                Route::Reply(self.resources.list(call, size, cache))
            }
            "resources/templates/list" if has.resources.is_some() => {
                Route::Reply(self.templates.list(call, size, cache))
            }
            "completion/complete" if has.completions.is_some() => self.find_completion(call)?,
            _ => return unknown_method(),
        })
    }

    /// A fixed resource comes first, then the matching template with the most literal text.
    fn find_resource(&self, call: &Call) -> Result<Route<T, C>, Error> {
        let uri = required_name(call, "uri")?;
        let by_template = || {
            let matching = self
                .templates
                .values()
                .filter(|(template, _)| template.matches(uri).is_some());
            let (_, handler) = matching
                .rev()
                .max_by_key(|(template, _)| template.specificity())?;
            Some(handler)
        };
        let handler = self
            .resources
            .get(uri)
            .or_else(by_template)
            .ok_or_else(Error::not_found)?;
        Ok(Route::Handler(handler.with_cache(self.read_cache)))
    }

    fn find_completion(&self, call: &Call) -> Result<Route<T, C>, Error> {
        let reference = call.params::<CompleteRequestParams>()?.reference;
        if let Some(handler) = self.completions.get(&reference) {
            return Ok(Route::Handler(handler.clone()));
        }
        match self.resolve(&reference) {
            (_, _, true) => Ok(Route::Reply(call.reply(&CompleteResult::default()))),
            (kind, name, false) => Err(unknown(kind, name)),
        }
    }

    /// The kind and name of what a reference points at, and whether that is registered.
    pub(super) fn resolve<'a>(&self, reference: &'a Reference) -> (&'static str, &'a str, bool) {
        match reference {
            Reference::Prompt { name } => ("prompt", name, self.prompts.get(name).is_some()),
            Reference::Resource { uri } => {
                let exists = self.templates.get(uri).is_some() || self.resources.get(uri).is_some();
                ("resource template", uri, exists)
            }
        }
    }
}

impl<T, C: AsRef<Call>> Default for Router<T, C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, C> fmt::Debug for Router<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router")
            .field("capabilities", &self.capabilities)
            .finish_non_exhaustive()
    }
}

fn named<T, C>(
    catalog: &Catalog<Handler<T, C>>,
    kind: &str,
    call: &Call,
) -> Result<Route<T, C>, Error> {
    let name = required_name(call, "name")?;
    let handler = catalog.get(name).ok_or_else(|| unknown(kind, name))?;
    Ok(Route::Handler(handler.clone()))
}

fn required_name<'a>(call: &'a Call, member: &str) -> Result<&'a str, jsonrpc::Error> {
    call.name()
        .ok_or_else(|| jsonrpc::Error::invalid_params(format!("`{member}` must be a string")))
}

fn unknown(kind: &str, name: &str) -> Error {
    jsonrpc::Error::invalid_params(format!("unknown {kind}: {name:.200}")).into()
}
