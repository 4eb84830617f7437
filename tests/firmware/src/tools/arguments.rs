//! The tools' names, descriptions and argument types. The build script reads them too.

use alloc::string::String;

use schemars::JsonSchema;
use serde::Deserialize;

pub const ECHO: (&str, &str) = ("echo", "Answers with the text");
pub const MEMORY: (&str, &str) = ("memory", "Reports the use of RAM in bytes, as JSON");
pub const STREAM: (&str, &str) = ("stream", "Sends progress from 1 to count");

#[derive(Deserialize, JsonSchema)]
pub struct Echo {
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Memory {}

#[derive(Deserialize, JsonSchema)]
pub struct Stream {
    pub count: u64,
    pub delay_ms: Option<u64>,
}
