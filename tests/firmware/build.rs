//! Derives the list of tools from their types, and links with cortex-m-rt's script.

extern crate alloc;

#[expect(dead_code, reason = "only the schemas are needed here")]
#[path = "src/tools/arguments.rs"]
mod arguments;

use std::path::Path;
use std::{env, fs, io};

use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::arguments::{ECHO, Echo, MEMORY, Memory, STREAM, Stream};

fn main() -> io::Result<()> {
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
    println!("cargo::rerun-if-changed=memory.x");

    let tools = [
        tool::<Echo>(ECHO),
        tool::<Memory>(MEMORY),
        tool::<Stream>(STREAM),
    ];
    let directory = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(
        Path::new(&directory).join("tools.json"),
        json!({ "tools": tools }).to_string(),
    )
}

fn tool<A: JsonSchema>((name, description): (&str, &str)) -> Value {
    json!({ "name": name, "description": description, "inputSchema": schemars::schema_for!(A) })
}
