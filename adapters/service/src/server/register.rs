//! Adding things to a server and taking them out again, before it runs or while it does.

use mcp_sansio::model::{
    CacheHint, Change, CompleteRequestParams, Prompt, Reference, Resource, ResourceTemplate, Tool,
};
use mcp_sansio::router::{
    IntoCompletion, IntoPromptResult, IntoResourceResult, IntoToolResult, Outcome, RegisterError,
    Result, Router,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::handler::{Job, erase};
use super::{Context, Handler, Server};

/// Defines `add_x(&self) -> Result`, and from the same signature the chaining `x(self) -> Self`.
macro_rules! registration {
    ($(
        $(#[$doc:meta])*
        fn $chain:ident / $add:ident [$($generics:tt)*] ($key:ident: $key_type:ty, $handler:ident: $handler_type:ty)
        announces $change:expr, |$router:ident| $body:expr;
    )*) => {$(
        $(#[$doc])*
        ///
        /// # Panics
        ///
        #[doc = concat!("Where [`", stringify!($add), "`](Self::", stringify!($add), ") gives an error, with its text.")]
        #[must_use]
        #[track_caller]
        pub fn $chain<$($generics)*>(self, $key: $key_type, $handler: $handler_type) -> Self {
            match self.$add($key, $handler) {
                Ok(()) => self,
                Err(error) => panic!("{error}"),
            }
        }

        #[doc = concat!("Like [`", stringify!($chain), "`](Self::", stringify!($chain), "), for a server that may be running.")]
        ///
        /// # Errors
        ///
        /// If there already is one of that name, or its definition is invalid or cannot be enforced.
        pub fn $add<$($generics)*>(&self, $key: $key_type, $handler: $handler_type) -> Result<(), RegisterError> {
            self.edit(|$router| $body.map(|()| $change))
        }
    )*};
}

impl Server {
    registration! {
        /// Adds a tool, given as a [`Tool`] or as a name and a description.
        ///
        /// The type of the handler's second argument gives the input schema; `()` means none.
        fn tool / add_tool [A: DeserializeOwned + JsonSchema + 'static, R: IntoToolResult + 'static] (tool: impl Into<Tool>, handler: impl Handler<A, R>)
        announces Some(Change::Tools),
        |router| router.add_tool_returning::<R, A>(tool, erase(handler, |result: R| result.into_tool_result()));

        /// Adds a resource, given as a [`Resource`] or as a URI and a name.
        fn resource / add_resource [R: IntoResourceResult + 'static] (resource: impl Into<Resource>, handler: impl Handler<(), R>)
        announces Some(Change::Resources),
        |router| {
            let run = erase(handler, |result: R| result.into_resource_result());
            router.add_resource(resource, move |cx| run(cx, ()))
        };

        /// Adds the resources whose URIs match an RFC 6570 template. Its variables are decoded
        /// into the handler's second argument.
        fn resource_template / add_resource_template [A: DeserializeOwned + JsonSchema + 'static, R: IntoResourceResult + 'static]
            (template: impl Into<ResourceTemplate>, handler: impl Handler<A, R>)
        announces Some(Change::Resources),
        |router| router.add_resource_template(template, erase(handler, |result: R| result.into_resource_result()));

        /// Adds a prompt, whose arguments are the fields of the handler's second argument.
        fn prompt / add_prompt [A: DeserializeOwned + JsonSchema + 'static, R: IntoPromptResult + 'static] (prompt: impl Into<Prompt>, handler: impl Handler<A, R>)
        announces Some(Change::Prompts),
        |router| router.add_prompt(prompt, erase(handler, |result: R| result.into_prompt_result()));

        /// Adds suggestions for the arguments of a prompt or the variables of a template.
        fn completion / add_completion [R: IntoCompletion + 'static] (target: Reference, handler: impl Handler<CompleteRequestParams, R>)
        announces None,
        |router| router.add_completion(target, erase(handler, |result: R| result.into_completion()));

        /// Adds a raw handler for a request or notification of any name, such as an extension's.
        ///
        /// The params are decoded into the handler's second argument, and the result must serialize
        /// as an object or be `()`. To take over a built-in method, see
        /// [`intercept`](Self::intercept).
        fn method / add_method [A: DeserializeOwned + 'static, R: Serialize + 'static] (method: impl Into<String>, handler: impl Handler<A, Result<R>>)
        announces None,
        |router| {
            let run = erase(handler, Outcome::raw);
            router.add_method(method, move |cx: Context| -> Job {
                // `()` decodes from null rather than from an object.
                let unit = || A::deserialize(serde::de::value::UnitDeserializer::<serde::de::value::Error>::new());
                match cx.params().or_else(|error| unit().map_err(|_| error)) {
                    Ok(params) => run(cx, params),
                    Err(error) => Box::pin(std::future::ready(Outcome::from(cx.reply_error(error)))),
                }
            })
        };

        /// Takes over a built-in method such as `tools/call`, as an extension may need to.
        ///
        /// The handler answers with one of the call's `reply` methods, or passes the call on with
        /// [`Context::proceed`].
        fn intercept / add_interceptor [R: Into<Outcome> + 'static] (method: impl Into<String>, handler: impl Handler<(), R>)
        announces None,
        |router| {
            let run = erase(handler, |result: R| result.into());
            router.add_method(method, move |cx| run(cx, ()))
        };
    }

    /// Removes a tool, and says whether there was one. Its running calls go on.
    pub fn remove_tool(&self, name: &str) -> bool {
        self.remove(Change::Tools, |router| router.remove_tool(name))
    }

    /// Removes a resource, and says whether there was one.
    pub fn remove_resource(&self, uri: &str) -> bool {
        self.remove(Change::Resources, |router| router.remove_resource(uri))
    }

    /// Removes a resource template with its completions, and says whether there was one.
    pub fn remove_resource_template(&self, uri_template: &str) -> bool {
        self.remove(Change::Resources, |router| {
            router.remove_resource_template(uri_template)
        })
    }

    /// Removes a prompt with its completions, and says whether there was one.
    pub fn remove_prompt(&self, name: &str) -> bool {
        self.remove(Change::Prompts, |router| router.remove_prompt(name))
    }

    /// Removes the completions of a prompt or a template, and says whether there were any.
    pub fn remove_completion(&self, target: &Reference) -> bool {
        self.0.router.write().remove_completion(target)
    }

    /// Removes a raw handler or an interceptor, and says whether there was one.
    pub fn remove_method(&self, method: &str) -> bool {
        self.0.router.write().remove_method(method)
    }

    /// Sets the most entries on one page of a list.
    #[must_use]
    pub fn page_size(self, entries: usize) -> Self {
        self.0.router.write().set_page_size(entries);
        self
    }

    /// Tells stateless clients for how long and how widely they may cache lists.
    #[must_use]
    pub fn list_cache(self, hint: CacheHint) -> Self {
        self.0.router.write().set_list_cache(hint);
        self
    }

    /// Tells them the same for resources whose results have no hint of their own.
    #[must_use]
    pub fn read_cache(self, hint: CacheHint) -> Self {
        self.0.router.write().set_read_cache(hint);
        self
    }

    fn remove(
        &self,
        change: Change,
        remove: impl FnOnce(&mut Router<Job, Context>) -> bool,
    ) -> bool {
        self.edit(|router| remove(router).then_some(Some(change)).ok_or(()))
            .is_ok()
    }

    fn edit<E>(
        &self,
        edit: impl FnOnce(&mut Router<Job, Context>) -> Result<Option<Change>, E>,
    ) -> Result<(), E> {
        let mut router = self.0.router.write();
        let before = router.capabilities().clone();
        let change = edit(&mut router)?;
        // Under the router's lock, so that two edits cannot reach the shards out of order.
        if *router.capabilities() != before {
            self.on_each_shard(|state| state.endpoint.set_capabilities(router.capabilities()));
        }
        drop(router);
        change.into_iter().for_each(|change| self.publish(change));
        Ok(())
    }
}
