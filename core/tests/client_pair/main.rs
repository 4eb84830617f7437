//! Our client and our server as a pair, on virtual time and a seeded network that cuts anywhere.
#![cfg(feature = "client")]

mod host;
mod user;
mod world;

use mcp_sansio::model::Revision;

use crate::world::World;

#[test]
fn on_a_sound_network_every_call_gets_its_result() {
    for &revision in Revision::ALL {
        for seed in 0..10 {
            let user = World::new(seed, revision, false).run();
            assert_eq!(user.errors, Vec::<String>::new(), "{revision}, seed {seed}");
            assert!(user.results > 0);
        }
    }
}

#[test]
fn with_cuts_anywhere_every_call_ends_and_none_runs_twice() {
    for &revision in Revision::ALL {
        let (mut results, mut errors, mut resumptions) = (0, 0, 0);
        for seed in 0..150 {
            println!("{revision}, seed {seed}");
            let mut world = World::new(seed, revision, true);
            let user = world.run();
            results += user.results;
            errors += user.errors.len();
            resumptions += world.resumptions;
        }
        // The faults must bite, and yet leave most calls alive.
        assert!(errors > 100 && results > errors, "{results} to {errors}");
        assert_eq!(resumptions > 100, !revision.is_stateless(), "{resumptions}");
    }
}
