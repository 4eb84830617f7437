//! The server under seeded clients and a faulty network, on virtual time.
//!
//! Each message must arrive once and in order or its caller be told, nothing may reach another
//! client, the budgets must hold throughout, and all tables must be empty in the end.
//! `MCP_SEEDS=0..100000` runs other seeds than the quick set, and `MCP_TRACE=1` prints the traffic.

mod client;
mod host;
mod job;
mod link;
mod message;
mod plan;
mod socket;
mod task;
mod wire;
mod world;

use std::{env, panic};

use crate::world::{Tally, World};

/// What the seeds must bring about between them, or they would prove too little.
const EXPECTED: &[&str] = &[
    "result",
    "result after a resume",
    "result of a batch",
    "result after a question",
    "resume during a replay",
    "resume refused",
    "gap",
    "cancelled",
    "blocked",
    "change",
    "note",
    "trespass refused",
    "status 408",
    "status 503",
    "Deleted",
    "Evicted",
    "Shutdown",
    "TimedOut",
];

#[test]
fn nothing_is_lost_in_silence_and_nothing_is_left_behind() {
    let seeds = env::var("MCP_SEEDS").unwrap_or("0..1000".into());
    let (first, end) = seeds.split_once("..").expect("MCP_SEEDS is FIRST..END");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let mut tally = Tally::new();
    for seed in seeds.clone() {
        let Ok(more) = panic::catch_unwind(|| World::new(seed).run()) else {
            panic!("seed {seed} failed");
        };
        for (what, count) in more {
            *tally.entry(what).or_default() += count;
        }
    }
    println!("{tally:#?}");
    if seeds.count() >= 1000 {
        for what in EXPECTED {
            assert!(tally.contains_key(*what), "no seed led to: {what}");
        }
    }
}

#[test]
fn a_seed_always_takes_the_same_course() {
    for seed in 0..5 {
        assert_eq!(World::new(seed).run(), World::new(seed).run());
    }
}
