//! Adding things to a router, and taking them out again.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::handler::{prompt_arguments, template_variables, tool_arguments};
use super::reply::Promised;
use super::schema::{Enforcer, Input};
use super::uri_template::UriTemplate;
use super::{Handler, IntoToolResult, RegisterError, Router};
use crate::model::header_params::HeaderParams;
use crate::model::{
    CompleteRequestParams, ListCapability, Prompt, Reference, Resource, ResourceTemplate,
    ResourcesCapability, Tool,
};
use crate::server::Call;

const LIST: ListCapability = ListCapability {
    list_changed: Some(true),
};
const RESOURCES: ResourcesCapability = ResourcesCapability {
    subscribe: Some(true),
    list_changed: Some(true),
};

impl<T, C: AsRef<Call>> Router<T, C> {
    /// Adds a tool. `A` gives its input schema unless it has one; use `()` for no arguments.
    ///
    /// # Errors
    ///
    /// If the name is taken, an `x-mcp-header` is invalid, or a schema cannot be enforced.
    /// Hand-written schemas and keywords such as `maximum` and `pattern` need the `validation`
    /// feature.
    pub fn add_tool<A: DeserializeOwned + JsonSchema>(
        &mut self,
        tool: impl Into<Tool>,
        handler: impl Fn(C, A) -> T + Send + Sync + 'static,
    ) -> Result<(), RegisterError> {
        self.add_tool_returning::<(), A>(tool, handler)
    }

    /// Adds a tool whose result will be an `R`, which gives its output schema unless it has one.
    ///
    /// # Errors
    ///
    /// As for [`add_tool`](Self::add_tool).
    pub fn add_tool_returning<R: IntoToolResult, A: DeserializeOwned + JsonSchema>(
        &mut self,
        tool: impl Into<Tool>,
        handler: impl Fn(C, A) -> T + Send + Sync + 'static,
    ) -> Result<(), RegisterError> {
        let mut tool = tool.into();
        let refuse = |problem| RegisterError::new("tool", &tool.name, problem);
        let input = Input::new::<A>(tool.input_schema.take()).map_err(refuse)?;
        let headers = HeaderParams::compile(input.schema()).map_err(refuse)?;
        tool.input_schema = Some(input.schema().clone());

        let output = match &tool.output_schema {
            Some(schema) => Some(Enforcer::written(schema)),
            None => {
                tool.output_schema = R::output_schema();
                tool.output_schema.as_mut().map(Enforcer::derived)
            }
        };
        let output = output
            .transpose()
            .map_err(|problem| refuse(format!("its output schema {problem}")))?;

        let promised = Promised {
            output,
            mime_type: None,
        };
        let decode = move |call: &Call| tool_arguments(call, &headers, &input);
        self.tools.insert(
            "tool",
            &tool.name,
            &tool,
            Handler::new(promised, decode, handler),
        )?;
        self.capabilities.tools = Some(LIST);
        Ok(())
    }

    /// Adds a resource with a fixed URI.
    ///
    /// # Errors
    ///
    /// If the URI is taken.
    pub fn add_resource(
        &mut self,
        resource: impl Into<Resource>,
        handler: impl Fn(C) -> T + Send + Sync + 'static,
    ) -> Result<(), RegisterError> {
        let resource = resource.into();
        let promised = Promised {
            output: None,
            mime_type: resource.mime_type.clone(),
        };
        let handler = Handler::new(promised, |_| Ok(()), move |cx, ()| handler(cx));
        self.resources
            .insert("resource", &resource.uri, &resource, handler)?;
        self.capabilities.resources = Some(RESOURCES);
        Ok(())
    }

    /// Adds the resources whose URIs match an RFC 6570 template. Its variables are decoded into the
    /// fields of `A`: strings, numbers, booleans, or lists for those marked with `*`.
    ///
    /// Values are percent-decoded, so any of them can hold `/` or `..`. Check one before using it
    /// as a path. Where several templates match, the one with the most literal text wins. URIs over
    /// 64 KiB match none.
    ///
    /// # Errors
    ///
    /// If the template is taken, is malformed, has a prefix modifier such as `{x:3}`, or lacks a
    /// variable that `A` requires.
    pub fn add_resource_template<A: DeserializeOwned + JsonSchema>(
        &mut self,
        template: impl Into<ResourceTemplate>,
        handler: impl Fn(C, A) -> T + Send + Sync + 'static,
    ) -> Result<(), RegisterError> {
        const KIND: &str = "resource template";
        let template = template.into();
        let refuse = |problem| RegisterError::new(KIND, &template.uri_template, problem);
        let pattern = Arc::new(UriTemplate::parse(&template.uri_template).map_err(refuse)?);
        let input = Input::new::<A>(None).map_err(refuse)?;
        if let Some(field) = input.required().find(|field| !pattern.has_variable(field)) {
            return Err(refuse(format!(
                "it has no variable for the field `{field}`"
            )));
        }

        let promised = Promised {
            output: None,
            mime_type: template.mime_type.clone(),
        };
        let matcher = Arc::clone(&pattern);
        let decode = move |call: &Call| template_variables(call, &matcher, &input);
        let entry = (pattern, Handler::new(promised, decode, handler));
        self.templates
            .insert(KIND, &template.uri_template, &template, entry)?;
        self.capabilities.resources = Some(RESOURCES);
        Ok(())
    }

    /// Adds a prompt. The fields of `A` are its arguments unless it lists some. Clients send
    /// strings, which are parsed for fields that are numbers or booleans.
    ///
    /// # Errors
    ///
    /// If the name is taken or the schema of `A` cannot be enforced.
    pub fn add_prompt<A: DeserializeOwned + JsonSchema>(
        &mut self,
        prompt: impl Into<Prompt>,
        handler: impl Fn(C, A) -> T + Send + Sync + 'static,
    ) -> Result<(), RegisterError> {
        let mut prompt = prompt.into();
        let input = Input::new::<A>(None)
            .map_err(|problem| RegisterError::new("prompt", &prompt.name, problem))?;
        let arguments = prompt
            .arguments
            .get_or_insert_with(|| input.prompt_arguments());
        let required = arguments
            .iter()
            .filter(|argument| argument.required == Some(true));
        let required: Vec<String> = required.map(|argument| argument.name.clone()).collect();

        let decode = move |call: &Call| prompt_arguments(call, &required, &input);
        let handler = Handler::new(Promised::default(), decode, handler);
        self.prompts
            .insert("prompt", &prompt.name, &prompt, handler)?;
        self.capabilities.prompts = Some(LIST);
        Ok(())
    }

    /// Adds suggestions for the arguments of a prompt or resource template. They go when it does.
    ///
    /// # Errors
    ///
    /// If `target` is not registered yet, or already has suggestions.
    pub fn add_completion(
        &mut self,
        target: Reference,
        handler: impl Fn(C, CompleteRequestParams) -> T + Send + Sync + 'static,
    ) -> Result<(), RegisterError> {
        let (kind, name, exists) = self.resolve(&target);
        let refuse = |problem| Err(RegisterError::new("a completion for", name, problem));
        if !exists {
            return refuse(format!("register the {kind} first"));
        }
        if self.completions.contains_key(&target) {
            return refuse(format!("the {kind} already has one"));
        }
        let handler = Handler::new(Promised::default(), |call| Ok(call.params()?), handler);
        self.completions.insert(target, handler);
        self.capabilities.completions.get_or_insert_default();
        Ok(())
    }

    /// Adds a handler for every request and notification with this method. It comes before the
    /// typed layer, so it can also take over a method such as `tools/call`.
    ///
    /// # Errors
    ///
    /// If the method already has a raw handler.
    pub fn add_method(
        &mut self,
        method: impl Into<String>,
        handler: impl Fn(C) -> T + Send + Sync + 'static,
    ) -> Result<(), RegisterError> {
        let method = method.into();
        if self.methods.contains_key(&method) {
            return Err(RegisterError::new(
                "method",
                &method,
                "it is already registered",
            ));
        }
        let handler = Handler::new(Promised::default(), |_| Ok(()), move |cx, ()| handler(cx));
        self.methods.insert(method, handler);
        Ok(())
    }

    /// Removes a tool, and says whether it was there. Calls that have been routed go on.
    pub fn remove_tool(&mut self, name: &str) -> bool {
        self.tools.remove(name)
    }

    /// Removes a resource, and says whether it was there.
    pub fn remove_resource(&mut self, uri: &str) -> bool {
        self.remove_completion(&Reference::resource(uri));
        self.resources.remove(uri)
    }

    /// Removes a resource template, and says whether it was there.
    pub fn remove_resource_template(&mut self, uri_template: &str) -> bool {
        self.remove_completion(&Reference::resource(uri_template));
        self.templates.remove(uri_template)
    }

    /// Removes a prompt, and says whether it was there.
    pub fn remove_prompt(&mut self, name: &str) -> bool {
        self.remove_completion(&Reference::prompt(name));
        self.prompts.remove(name)
    }

    /// Removes the suggestions for a prompt or template, and says whether it had any.
    pub fn remove_completion(&mut self, target: &Reference) -> bool {
        self.completions.remove(target).is_some()
    }

    /// Removes a raw handler, and says whether it was there.
    pub fn remove_method(&mut self, method: &str) -> bool {
        self.methods.remove(method).is_some()
    }
}

/// Defines the chaining form of each `add_` method.
macro_rules! chaining {
    ($($name:ident $(<$A:ident>)? = $add:ident($definition:ty, Fn($($argument:ty),+));)*) => {$(
        #[doc = concat!("[`", stringify!($add), "`](Self::", stringify!($add), ") for chaining.")]
        ///
        /// # Panics
        ///
        /// With the text of the [`RegisterError`], if there is one.
        #[must_use]
        #[track_caller]
        pub fn $name $(<$A: DeserializeOwned + JsonSchema>)? (
            mut self,
            definition: $definition,
            handler: impl Fn($($argument),+) -> T + Send + Sync + 'static,
        ) -> Self {
            match self.$add(definition, handler) {
                Ok(()) => self,
                Err(error) => panic!("{error}"),
            }
        }
    )*};
}

impl<T, C: AsRef<Call>> Router<T, C> {
    chaining! {
        tool<A> = add_tool(impl Into<Tool>, Fn(C, A));
        resource = add_resource(impl Into<Resource>, Fn(C));
        resource_template<A> = add_resource_template(impl Into<ResourceTemplate>, Fn(C, A));
        prompt<A> = add_prompt(impl Into<Prompt>, Fn(C, A));
        completion = add_completion(Reference, Fn(C, CompleteRequestParams));
        method = add_method(impl Into<String>, Fn(C));
    }
}
