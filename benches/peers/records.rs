//! The arguments and the result of `echo_records`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Table {
    pub records: Vec<Record>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Record {
    active: bool,
    id: u64,
    name: String,
    score: f64,
    tags: Vec<String>,
}
