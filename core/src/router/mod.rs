//! Typed tools, resources and prompts.
